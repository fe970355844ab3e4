//! What the scheduler knows of another process's threads. Asking never wakes or stops one.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use crate::{Process, host};

/// Where a thread that cannot run entered the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sleep {
    /// Why it cannot run.
    pub cause: Cause,
    /// Its stack pointer in user mode.
    pub sp: u64,
    /// Its instruction pointer in user mode.
    pub pc: u64,
}

/// What a thread is asleep in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A call that waits for another thread or a signal.
    Wait,
    /// A call that waits for time to pass.
    Timer,
    /// Any other system call.
    Io,
    /// No system call: a page fault, or a stop between two instructions.
    Trap,
}

/// One thread's `syscall` file, which can be read again and again.
pub struct SleepProbe(File);

impl SleepProbe {
    /// Where the thread sleeps, or `None` if it is running or waiting for a CPU.
    pub fn read(&self) -> io::Result<Option<Sleep>> {
        read_line(&self.0, parse_sleep)
    }

    /// The number of the system call that it sleeps in.
    pub(crate) fn call(&self) -> Option<i64> {
        read_line(&self.0, |line| line.split(' ').next()?.parse().ok()).ok()?
    }
}

/// How a thread has been scheduled since it started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Turns {
    /// Its time on a CPU. For one that is on a CPU now, that is up to the scheduler's last tick.
    pub running: Duration,
    /// The time for which it has waited for a CPU, up to when it last got one.
    pub waiting: Duration,
    /// How often it has got one.
    pub count: u64,
}

impl Process {
    /// The probe of one of its threads. Reading it takes the same rights as reading the memory.
    pub fn sleep_probe(&self, tid: u32) -> io::Result<SleepProbe> {
        self.proc_file(&format!("task/{tid}/syscall")).map(SleepProbe)
    }

    /// The probe that gives [`Self::turns`] several times faster.
    pub fn turns_probe(&self, tid: u32) -> io::Result<TurnsProbe> {
        self.proc_file(&format!("task/{tid}/schedstat")).map(TurnsProbe)
    }

    /// How often one of its threads has gone to sleep or been stopped.
    pub fn sleeps(&self, tid: u32) -> Option<u64> {
        let status = self.proc_text(&format!("task/{tid}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"))?.trim().parse().ok()
    }

    /// How one of its threads has been scheduled. Where the kernel does not keep that, only `running` is not zero.
    pub fn turns(&self, tid: u32) -> io::Result<Turns> {
        if let Some(turns) = self.turns_probe(tid).ok().and_then(|probe| probe.read()) {
            return Ok(turns);
        }
        self.thread_stat(tid).map(|stat| Turns { running: host::ticks(stat.utime + stat.stime), ..Turns::default() })
    }
}

/// One thread's `schedstat` file, which can be read again and again.
pub struct TurnsProbe(pub(crate) File);

impl TurnsProbe {
    /// `None` if the thread has ended or has never run, or the kernel does not keep the figures. It does not allocate.
    pub fn read(&self) -> Option<Turns> {
        let turns = read_line(&self.0, |line| {
            let mut numbers = line.split_ascii_whitespace().map_while(|number| number.parse().ok());
            let (running, waiting) = (Duration::from_nanos(numbers.next()?), Duration::from_nanos(numbers.next()?));
            Some(Turns { running, waiting, count: numbers.next()? })
        });
        turns.ok()?.filter(|turns| turns.count > 0)
    }
}

fn read_line<T>(file: &File, parse: impl Fn(&str) -> Option<T>) -> io::Result<Option<T>> {
    let mut bytes = [0; 256];
    let len = file.read_at(&mut bytes, 0)?;
    Ok(str::from_utf8(&bytes[..len]).ok().and_then(parse))
}

/// The line is `running`, or the call's number, its arguments if there is a call, and the two pointers.
fn parse_sleep(line: &str) -> Option<Sleep> {
    let mut fields = line.split_ascii_whitespace();
    let cause = match fields.next()?.parse().ok()? {
        ..0 => Cause::Trap,
        // The kernel resumes a timed wait that a stop has interrupted through `restart_syscall`.
        libc::SYS_futex | libc::SYS_rt_sigtimedwait | libc::SYS_rt_sigsuspend | libc::SYS_restart_syscall => {
            Cause::Wait
        }
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep => Cause::Timer,
        _ => Cause::Io,
    };
    let mut pointer = || u64::from_str_radix(fields.next_back()?.strip_prefix("0x")?, 16).ok();
    Some(Sleep { cause, pc: pointer()?, sp: pointer()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_three_forms_of_a_syscall_file_are_told_apart() {
        assert_eq!(parse_sleep("running\n"), None);
        assert_eq!(
            parse_sleep("-1 0x7ffd10 0x401000\n"),
            Some(Sleep { cause: Cause::Trap, sp: 0x7ffd10, pc: 0x401000 })
        );
        let futex = format!("{} 0x1 0x2 0x3 0x4 0x5 0x6 0x7ffd10 0x401000\n", libc::SYS_futex);
        assert_eq!(parse_sleep(&futex), Some(Sleep { cause: Cause::Wait, sp: 0x7ffd10, pc: 0x401000 }));
    }
}
