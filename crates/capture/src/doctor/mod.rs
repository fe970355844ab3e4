//! What can be sampled here, why the rest cannot, and how to change that. Nothing is written to a target.

mod machine;
mod target;

use jlume_linux::Process;

/// How well something works.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Fully.
    Ok,
    /// In part.
    Limited,
    /// Not at all.
    Missing,
}

/// One way to get what is missing.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Fix {
    /// Where it applies: `host`, `docker`, `kubernetes`, `systemd` or `jvm`.
    pub place: &'static str,
    /// The command, flag or setting.
    pub action: String,
}

/// One capability.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Check {
    /// What it is.
    pub name: &'static str,
    /// How well it works.
    pub status: Status,
    /// What was found, or why it does not work.
    pub detail: String,
    /// Any one of these gets it.
    pub fixes: Vec<Fix>,
}

impl Check {
    fn new(name: &'static str, status: Status, detail: impl ToString) -> Self {
        Self { name, status, detail: detail.to_string(), fixes: Vec::new() }
    }

    fn fix(mut self, place: &'static str, action: impl ToString) -> Self {
        self.fixes.push(Fix { place, action: action.to_string() });
        self
    }

    /// The fixes that give jlume's container a capability.
    fn needs_capability(self, name: &str) -> Self {
        self.fix("docker", format!("--cap-add {name}, and --user root for jlume"))
            .fix("kubernetes", format!("securityContext: {{runAsUser: 0, capabilities: {{add: [{name}]}}}}"))
    }

    fn works(&self) -> bool {
        self.status != Status::Missing
    }
}

/// Everything that was found.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Report {
    /// The sampler that `record` would choose, if any works.
    pub sampler: Option<&'static str>,
    /// What this user can do on this machine.
    pub machine: Vec<Check>,
    /// What can be done with the target, if there is one.
    pub target: Vec<Check>,
}

/// Tries each capability.
pub fn examine(process: Option<&Process>) -> Report {
    let (perf, ptrace) = (machine::perf_sampler(), machine::ptrace_sampler());
    let target = process.map(target::Checks::of);
    let (can_read, can_trace) = target.as_ref().map_or((true, true), |target| (target.can_read, target.can_trace));
    let samplers = [
        ("perf", can_read && perf.works()),
        ("ptrace", can_read && can_trace && ptrace.works()),
        ("jfr", target.as_ref().is_some_and(|target| target.can_attach)),
    ];
    let (kernel, counters) = (machine::kernel_frames(&perf), machine::hardware_counters(&perf));
    Report {
        sampler: samplers.into_iter().find(|(_, works)| *works).map(|(name, _)| name),
        machine: vec![perf, ptrace, kernel, counters, machine::other_processes()],
        target: target.map(|target| target.all).unwrap_or_default(),
    }
}
