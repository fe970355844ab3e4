//! What this user may do on this machine.

use jlume_linux::host::{self, Capability};
use jlume_linux::perf::{Attributes, EventCode, NamedEvent};

use super::{Check, Status};
use crate::{Error, kernel, sampler, stat};

const PARANOID: &str = "kernel/perf_event_paranoid";

pub(super) fn perf_sampler() -> Check {
    const NAME: &str = "perf sampler";
    let Err(error) = sampler::check_perf() else { return Check::new(NAME, Status::Ok, "perf_event_open is allowed") };
    let missing = |why: &dyn ToString| Check::new(NAME, Status::Missing, why.to_string());
    let mut check = match host::sysctl(PARANOID) {
        _ if !matches!(error, Error::PerfDenied(_)) => return missing(&error),
        None => return missing(&"this kernel, or the sandbox around jlume, has no perf_event_open"),
        Some(level @ 3..) if !host::has(Capability::SysAdmin) => {
            // Debian's and Ubuntu's levels above 2 may not yield to PERFMON.
            let check = missing(&format!("kernel.perf_event_paranoid is {level}"));
            return check.fix("host", "sudo sysctl kernel.perf_event_paranoid=2").needs_capability("SYS_ADMIN");
        }
        Some(_) if host::has_seccomp_filter() => missing(&"a seccomp filter denies perf_event_open"),
        Some(_) => return missing(&"a security module denies perf_event_open").fix("host", AUDIT_LOG),
    };
    check = check.fix("docker", "--cap-add PERFMON (before Docker 23: SYS_ADMIN)");
    check.fix("kubernetes", "securityContext: {capabilities: {add: [PERFMON]}}").fix("systemd", SYSTEMD_FILTER)
}

const AUDIT_LOG: &str = "allow what SELinux or AppArmor reports as denied in `sudo journalctl _TRANSPORT=audit`";
const SYSTEMD_FILTER: &str = "SystemCallFilter=@debug";

pub(super) fn ptrace_sampler() -> Check {
    const NAME: &str = "ptrace sampler";
    if sampler::check_ptrace().is_ok() {
        return Check::new(NAME, Status::Ok, "ptrace is allowed");
    }
    Check::new(NAME, Status::Missing, "a seccomp filter denies ptrace")
        .fix("docker", "--cap-add SYS_PTRACE")
        .fix("kubernetes", "securityContext: {capabilities: {add: [SYS_PTRACE]}}")
        .fix("systemd", SYSTEMD_FILTER)
}

pub(super) fn kernel_frames(perf: &Check) -> Check {
    const NAME: &str = "kernel frames";
    if !perf.works() {
        return Check::new(NAME, Status::Missing, "they need the perf sampler; a system call is one [kernel] frame");
    }
    if Attributes::new(EventCode::CPU_CLOCK).probe().is_err() {
        let level = host::sysctl(PARANOID).unwrap_or_default();
        let why = format!("kernel.perf_event_paranoid is {level}, so a system call is one [kernel] frame");
        return Check::new(NAME, Status::Missing, why)
            .fix("host", "sudo sysctl kernel.perf_event_paranoid=1, or run jlume as root")
            .needs_capability("PERFMON");
    }
    if kernel::has_names() {
        return Check::new(NAME, Status::Ok, "with names from /proc/kallsyms");
    }
    let check = Check::new(NAME, Status::Limited, "/proc/kallsyms hides the addresses, so they have no names");
    match host::sysctl("kernel/kptr_restrict") {
        Some(2..) => check.fix("host", "sudo sysctl kernel.kptr_restrict=1, and run jlume as root"),
        _ => check
            .fix("host", "sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1")
            .needs_capability("SYSLOG"),
    }
}

pub(super) fn hardware_counters(perf: &Check) -> Check {
    const NAME: &str = "hardware counters";
    if !perf.works() {
        return Check::new(NAME, Status::Missing, "they need the perf sampler");
    }
    match stat::availability(&NamedEvent::parse("cycles").expect("it is one of the kernel's generic events")) {
        Ok(event) => {
            Check::new(NAME, Status::Ok, format!("{} can be counted; `jlume events` lists the rest", event.name))
        }
        Err(why) => Check::new(NAME, Status::Missing, why),
    }
}

/// Whose memory can be read, which every sampler from outside needs.
pub(super) fn other_processes() -> Check {
    const NAME: &str = "other processes";
    let is_capable = host::has(Capability::SysPtrace);
    let yama = |check: Check| check.fix("host", "sudo sysctl kernel.yama.ptrace_scope=0, or run jlume as root");
    match host::sysctl("kernel/yama/ptrace_scope") {
        Some(3..) => Check::new(NAME, Status::Missing, "kernel.yama.ptrace_scope is 3, so no process can be read")
            .fix("host", "set kernel.yama.ptrace_scope=1 in /etc/sysctl.d, and reboot"),
        _ if is_capable => Check::new(NAME, Status::Ok, "those of every user can be read"),
        Some(2) => {
            yama(Check::new(NAME, Status::Missing, "kernel.yama.ptrace_scope is 2")).needs_capability("SYS_PTRACE")
        }
        Some(1) => {
            let why = "kernel.yama.ptrace_scope is 1, so only `jlume record -- COMMAND` can read one";
            yama(Check::new(NAME, Status::Limited, why)).needs_capability("SYS_PTRACE")
        }
        _ => {
            Check::new(NAME, Status::Limited, format!("only those of {} can be read", host::user_name(host::own_uid())))
                .fix("host", "run jlume as root, or as the process's user")
                .needs_capability("SYS_PTRACE")
        }
    }
}
