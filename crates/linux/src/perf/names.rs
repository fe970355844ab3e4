//! Events by the names that `perf list` gives them.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use perf_event_open_sys::bindings as sys;

use super::event::{Attributes, EventCode};
use super::tracefs::Tracefs;

const PMUS: &str = "/sys/bus/event_source/devices";

// The position in each of these lists is the kernel's number. The first of several names is the one that is listed.
const HARDWARE: [&str; 10] = [
    "cycles|cpu-cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches|branch-instructions",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend|idle-cycles-frontend",
    "stalled-cycles-backend|idle-cycles-backend",
    "ref-cycles",
];
const SOFTWARE: [&str; 12] = [
    "cpu-clock",
    "task-clock",
    "page-faults|faults",
    "context-switches|cs",
    "cpu-migrations|migrations",
    "minor-faults",
    "major-faults",
    "alignment-faults",
    "emulation-faults",
    "",
    "",
    "cgroup-switches",
];
/// Each cache, and whether it has loads, stores and prefetches.
const CACHES: [(&str, [bool; 3]); 7] = [
    ("L1-dcache", [true, true, true]),
    ("L1-icache", [true, false, true]),
    ("LLC", [true, true, true]),
    ("dTLB", [true, true, true]),
    ("iTLB", [true, false, false]),
    ("branch", [true, false, false]),
    ("node", [true, true, true]),
];
const CACHE_RESULTS: [[&str; 2]; 3] =
    [["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

/// Where an event comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventGroup {
    /// The processor, under a name that all processors share.
    Hardware,
    /// The processor's caches, likewise.
    Cache,
    /// The kernel's own counts.
    Software,
    /// A named or raw event of one performance monitoring unit.
    Pmu,
    /// A place in the kernel.
    Tracepoint,
}

/// An event as the user named it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedEvent {
    /// The name as given, modifiers included.
    pub name: String,
    /// What the kernel is to count.
    pub code: EventCode,
    /// Where it comes from.
    pub group: EventGroup,
    /// Any of `u`, `k` and `h` for the modes to count in, and up to three `p` for precision.
    pub modifiers: String,
}

/// A name stands for no event.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum NameError {
    #[error("there is no event {0}; `jlume events` lists them")]
    Unknown(String),
    #[error("the PMU {pmu} has no event or term {term}; `jlume events` lists them")]
    Term { pmu: String, term: String },
    #[error("the value of {0} is no number, or too large for its field")]
    Value(String),
    #[error("tracepoints need root, to read /sys/kernel/tracing")]
    TracingDenied,
    #[error("tracepoints need tracefs: run as root, or mount -t tracefs none /sys/kernel/tracing")]
    NoTracing,
}

impl NamedEvent {
    /// Parses `cache-misses`, `cycles:u`, `r01c2`, `cpu/event=0x3c,umask=1/` or `sched:sched_switch`.
    pub fn parse(name: &str) -> Result<Self, NameError> {
        Self::parse_in(name, PMUS.as_ref())
    }

    fn parse_in(name: &str, pmus: &Path) -> Result<Self, NameError> {
        let is_modifiers = |text: &str| text.chars().all(|c| "ukhp".contains(c)) && text.matches('p').count() <= 3;
        let split = name.rsplit_once([':', '/']).filter(|(_, modifiers)| is_modifiers(modifiers));
        let (base, modifiers) = split.unwrap_or((name, ""));
        let raw = base.strip_prefix('r').and_then(|digits| u64::from_str_radix(digits, 16).ok());
        let (group, code) = if let Some(known) = find_generic(base) {
            known
        } else if let Some(config) = raw {
            (EventGroup::Pmu, code(sys::PERF_TYPE_RAW, config))
        } else if let Some((pmu, terms)) = base.trim_end_matches('/').split_once('/') {
            (EventGroup::Pmu, Pmu::find(pmus, pmu).ok_or_else(|| NameError::Unknown(name.to_owned()))?.encode(terms)?)
        } else if let Some((system, event)) = base.split_once(':').filter(|(system, _)| find_generic(system).is_none())
        {
            let found = Tracefs::open().map_err(tracing_error)?.tracepoint(system, event);
            let code = found.map_err(|error| match tracing_error(error) {
                NameError::NoTracing => NameError::Unknown(name.to_owned()),
                denied => denied,
            });
            (EventGroup::Tracepoint, code?)
        } else {
            let pmu = Pmu::all_in(pmus).into_iter().find(|pmu| pmu.events().iter().any(|event| event == base));
            (EventGroup::Pmu, pmu.ok_or_else(|| NameError::Unknown(name.to_owned()))?.encode(base)?)
        };
        Ok(Self { name: name.to_owned(), code, group, modifiers: modifiers.to_owned() })
    }

    /// The code of an event that has this name on every machine.
    pub fn generic_code(name: &str) -> Option<EventCode> {
        find_generic(name).map(|(_, code)| code)
    }

    /// The name of a hardware, cache or software event.
    pub fn generic_name(code: EventCode) -> Option<String> {
        generic().find(|(.., known)| *known == code).and_then(|(names, ..)| Some(names.split('|').next()?.to_owned()))
    }

    /// The names in a list such as `cycles,cpu/event=0x3c,umask=1/,cs`.
    pub fn split(list: &str) -> impl Iterator<Item = &str> {
        let mut in_terms = false;
        let is_separator = move |c| {
            in_terms ^= c == '/';
            c == ',' && !in_terms
        };
        list.split(is_separator).map(str::trim).filter(|name| !name.is_empty())
    }

    /// Every event that has a name, less the tracepoints.
    pub fn all() -> Vec<Self> {
        let pmus = Pmu::all();
        let named = pmus.iter().flat_map(|pmu| pmu.events().into_iter().map(|event| format!("{}/{event}/", pmu.name)));
        let names = generic().filter_map(|(names, ..)| Some(names.split('|').next()?.to_owned())).chain(named);
        names.filter_map(|name| Self::parse(&name).ok()).collect()
    }

    /// The name of every tracepoint.
    pub fn tracepoints() -> Result<Vec<String>, NameError> {
        let list = Tracefs::open().and_then(|tracefs| tracefs.read("available_events")).map_err(tracing_error)?;
        let mut names: Vec<_> = list.lines().map(str::to_owned).collect();
        names.sort_unstable();
        Ok(names)
    }

    /// Whether the name says in which modes to count.
    pub fn has_modes(&self) -> bool {
        self.modifiers.contains(['u', 'k', 'h'])
    }

    /// Whether it counts nanoseconds.
    pub fn is_clock(&self) -> bool {
        self.code.kind == sys::PERF_TYPE_SOFTWARE && self.code.config[0] <= sys::PERF_COUNT_SW_TASK_CLOCK.into()
    }

    /// Whether it happens only in kernel mode, so that counting user mode gives a false 0.
    pub fn is_kernel_only(&self) -> bool {
        let scheduling = [
            sys::PERF_COUNT_SW_CONTEXT_SWITCHES,
            sys::PERF_COUNT_SW_CPU_MIGRATIONS,
            sys::PERF_COUNT_SW_CGROUP_SWITCHES,
        ];
        self.group == EventGroup::Tracepoint
            || scheduling.iter().any(|config| self.code == code(sys::PERF_TYPE_SOFTWARE, (*config).into()))
    }

    /// How to open it.
    pub fn attributes(&self) -> Attributes {
        let mut attributes = Attributes::new(self.code);
        let excludes = |mode| u64::from(self.has_modes() && !self.modifiers.contains(mode));
        attributes.0.set_exclude_user(excludes('u'));
        attributes.0.set_exclude_kernel(excludes('k'));
        attributes.0.set_exclude_hv(excludes('h'));
        attributes.0.set_precise_ip(self.modifiers.matches('p').count() as u64);
        attributes
    }

    /// The event once for each kind of core. On a processor with several kinds, one event counts on only one.
    pub fn on_each_kind_of_core(&self) -> Vec<Self> {
        let is_generic = matches!(self.group, EventGroup::Hardware | EventGroup::Cache);
        let cores: Vec<_> =
            Pmu::all().into_iter().filter(|pmu| is_generic && pmu.folder.join("cpus").exists()).collect();
        let on = |pmu: &Pmu| {
            let config = self.code.config[0] | u64::from(pmu.kind) << 32;
            Self { code: code(self.code.kind, config), ..self.clone() }
        };
        if cores.len() > 1 { cores.iter().map(on).collect() } else { vec![self.clone()] }
    }
}

fn code(kind: u32, config: u64) -> EventCode {
    EventCode { kind, config: [config, 0, 0] }
}

/// The events that the kernel names alike on every machine.
fn generic() -> impl Iterator<Item = (String, EventGroup, EventCode)> {
    let numbered = |names: &'static [&str], group, kind| {
        let named = names.iter().zip(0..).filter(|(names, _)| !names.is_empty());
        named.map(move |(names, config)| ((*names).to_owned(), group, code(kind, config)))
    };
    let caches = CACHES.into_iter().zip(0..).flat_map(|((cache, has), number)| {
        let results =
            (0..3).filter(move |operation| has[*operation]).flat_map(|operation| [(operation, 0), (operation, 1)]);
        results.map(move |(operation, result)| {
            let code = code(sys::PERF_TYPE_HW_CACHE, (number | operation << 8 | result << 16) as u64);
            (format!("{cache}-{}", CACHE_RESULTS[operation][result]), EventGroup::Cache, code)
        })
    });
    let hardware = numbered(&HARDWARE, EventGroup::Hardware, sys::PERF_TYPE_HARDWARE);
    hardware.chain(caches).chain(numbered(&SOFTWARE, EventGroup::Software, sys::PERF_TYPE_SOFTWARE))
}

fn find_generic(name: &str) -> Option<(EventGroup, EventCode)> {
    static EVENTS: LazyLock<Vec<(String, EventGroup, EventCode)>> = LazyLock::new(|| generic().collect());
    let found = EVENTS.iter().find(|(names, ..)| names.split('|').any(|known| known.eq_ignore_ascii_case(name)));
    found.map(|(_, group, code)| (*group, *code))
}

fn tracing_error(error: io::Error) -> NameError {
    if error.kind() == ErrorKind::PermissionDenied { NameError::TracingDenied } else { NameError::NoTracing }
}

/// A performance monitoring unit, as sysfs describes it.
#[derive(Debug)]
pub struct Pmu {
    /// Its name, such as `cpu`.
    pub name: String,
    kind: u32,
    folder: PathBuf,
}

impl Pmu {
    /// Those of this machine.
    pub fn all() -> Vec<Self> {
        Self::all_in(PMUS.as_ref())
    }

    fn all_in(root: &Path) -> Vec<Self> {
        entries(root).iter().filter_map(|name| Self::find(root, name)).collect()
    }

    fn find(root: &Path, name: &str) -> Option<Self> {
        let folder = root.join(name);
        Some(Self { name: name.to_owned(), kind: read(&folder.join("type"))?.parse().ok()?, folder })
    }

    /// Whether it is the processor cores' own, which takes raw events such as `r01c2`.
    pub fn is_core(&self) -> bool {
        self.kind == sys::PERF_TYPE_RAW || self.folder.join("cpus").exists()
    }

    /// The terms of its raw events, such as `event` and `umask`.
    pub fn terms(&self) -> Vec<String> {
        entries(&self.folder.join("format"))
    }

    fn events(&self) -> Vec<String> {
        // Files such as `energy-pkg.scale` describe an event.
        entries(&self.folder.join("events")).into_iter().filter(|name| !name.contains('.')).collect()
    }

    fn encode(&self, terms: &str) -> Result<EventCode, NameError> {
        let mut code = code(self.kind, 0);
        for term in terms.split(',').filter(|term| !term.is_empty()) {
            let expansion = read(&self.folder.join("events").join(term));
            // An event's file has `?` for a term that the user is to give.
            for term in expansion.as_deref().unwrap_or(term).split(',').filter(|term| !term.ends_with("=?")) {
                self.set(term, &mut code.config)?;
            }
        }
        Ok(code)
    }

    /// Puts a term's value in the bits that its format file names, such as `config:0-7,32-35`, lowest first.
    fn set(&self, term: &str, config: &mut [u64; 3]) -> Result<(), NameError> {
        const FIELDS: [&str; 3] = ["config", "config1", "config2"];
        let (name, value) = term.split_once('=').unwrap_or((term, "1"));
        let value = value.strip_prefix("0x").map_or_else(|| value.parse(), |digits| u64::from_str_radix(digits, 16));
        let mut value = value.map_err(|_| NameError::Value(name.to_owned()))?;
        let unknown = || NameError::Term { pmu: self.name.clone(), term: name.to_owned() };
        let format = read(&self.folder.join("format").join(name)).unwrap_or_else(|| format!("{name}:0-63"));
        let (field, ranges) = format.split_once(':').ok_or_else(unknown)?;
        let field = &mut config[FIELDS.iter().position(|name| *name == field).ok_or_else(unknown)?];
        for range in ranges.split(',') {
            let (low, high) = range.split_once('-').unwrap_or((range, range));
            let (low, high): (u32, u32) = low.parse().ok().zip(high.parse().ok()).ok_or_else(unknown)?;
            for bit in low..=high.min(63) {
                *field = *field & !(1 << bit) | (value & 1) << bit;
                value >>= 1;
            }
        }
        if value == 0 { Ok(()) } else { Err(NameError::Value(name.to_owned())) }
    }
}

fn read(path: &Path) -> Option<String> {
    fs::read_to_string(path).ok().map(|text| text.trim().to_owned())
}

/// The sorted names in a folder; none if it cannot be read.
fn entries(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// The fields that `perf stat -vv` prints for its first attempt to open `name`, with this sysfs.
    fn perf_fields(name: &str, sysfs: &Path) -> [u64; 8] {
        let mut perf = Command::new("perf");
        let output = perf.env("SYSFS_PATH", sysfs).args(["stat", "-vv", "-e", name, "true"]).output().unwrap();
        let text = String::from_utf8_lossy(&output.stderr);
        let block = text.split("perf_event_attr:").nth(1).unwrap_or_else(|| panic!("{name}: {text}"));
        let labels = [
            "type ",
            "config ",
            "config1 }",
            "config2 }",
            "exclude_user",
            "exclude_kernel",
            "exclude_hv",
            "precise_ip",
        ];
        labels.map(|label| {
            let lines = block.lines().skip(1).take_while(|line| !line.starts_with('-'));
            let value =
                lines.filter_map(|line| line.split_once(&format!(" {label}"))?.1.split_whitespace().next()).next();
            value.map_or(0, |text| {
                text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16)).unwrap()
            })
        })
    }

    /// A sysfs with one PMU, whose event number is in two pieces as AMD's is.
    fn sysfs() -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("type", "4"),
            ("format/event", "config:0-7,32-35"),
            ("format/umask", "config:8-15"),
            ("format/edge", "config:18"),
            ("format/ldlat", "config1:0-15"),
            ("events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"),
        ] {
            let path = root.path().join("bus/event_source/devices/cpu").join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        root
    }

    #[test]
    fn encodings_are_those_of_perf() {
        if Command::new("perf").arg("version").output().is_err() {
            return jlume_testkit::skip("perf is not installed");
        }
        let sysfs = sysfs();
        let pmus = sysfs.path().join("bus/event_source/devices");
        let others = "cycles:u,cs:k,instructions:upp,r1a8,r01c2:u,cpu/event=0x1d3,umask=4,edge/,cpu/mem-loads/u,\
                      cpu/mem-loads,edge/,mem-loads,cpu/config=0x1234,config2=5/";
        let names: Vec<_> = generic().map(|(names, ..)| names).collect();
        for name in names.iter().flat_map(|names| names.split('|')).chain(NamedEvent::split(others)) {
            let event = NamedEvent::parse_in(name, &pmus).unwrap();
            let (attributes, [config, config1, config2]) = (event.attributes().0, event.code.config);
            let (user, kernel, hv) = (attributes.exclude_user(), attributes.exclude_kernel(), attributes.exclude_hv());
            let ours = [event.code.kind.into(), config, config1, config2, user, kernel, hv, attributes.precise_ip()];
            assert_eq!(ours, perf_fields(name, sysfs.path()), "{name}");
        }
        if jlume_testkit::as_root() {
            let event = NamedEvent::parse("sched:sched_switch").unwrap();
            assert_eq!([event.code.kind.into(), event.code.config[0]], perf_fields(&event.name, "/sys".as_ref())[..2]);
        }
    }

    #[test]
    fn mistakes_are_named() {
        let sysfs = sysfs();
        let error = |name| NamedEvent::parse_in(name, &sysfs.path().join("bus/event_source/devices")).unwrap_err();
        assert!(matches!(error("cylces"), NameError::Unknown(_)));
        assert!(matches!(error("cycles:z"), NameError::Unknown(_)));
        assert!(matches!(error("cpu/umask=0x100/"), NameError::Value(_)));
        assert!(matches!(error("cpu/mask=1/"), NameError::Term { .. }));
    }
}
