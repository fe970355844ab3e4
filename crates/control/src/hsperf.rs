//! The counters that a JVM keeps in its `hsperfdata` file, as `jstat` shows them. Reading costs the JVM nothing.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use jlume_linux::Process;

/// The largest file that a JVM makes, by the range of `-XX:PerfDataMemorySize`.
const MAX_SIZE: u64 = 2 << 20;

/// Why there are no counters.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(
        "the process publishes no JVM counters; a JVM does unless it has -XX:-UsePerfData, -XX:+PerfDisableSharedMem, \
         a read-only /tmp or a user id without a name, and a native image if it is built with \
         --enable-monitoring=jvmstat"
    )]
    Absent,
    #[error("the JVM's counters are not ready, as it is still starting")]
    Starting,
    #[error("the JVM's counter file is damaged")]
    Damaged,
    #[error("cannot read the JVM's counters: {0}")]
    Io(#[from] io::Error),
}

/// A process's counter file. It stays readable, with the last values, after the process has ended.
#[derive(Debug)]
pub struct PerfData(File);

impl PerfData {
    /// Opens the file that the process has mapped, so never a stale one that bears its id.
    pub fn open(process: &Process) -> Result<Self, Error> {
        let own_name = format!("/{}", process.inner_thread_id(process.pid())?);
        let is_own =
            |path: &str| path.contains("/hsperfdata_") && path.trim_end_matches(" (deleted)").ends_with(&own_name);
        let mapping = process.mappings()?.into_iter().find(|mapping| is_own(&mapping.path)).ok_or(Error::Absent)?;
        Ok(Self(process.open_mapped(&mapping)?))
    }

    /// The present values.
    pub fn read(&self) -> Result<Counters, Error> {
        let mut bytes = vec![0; self.0.metadata()?.len().min(MAX_SIZE) as usize];
        self.0.read_exact_at(&mut bytes, 0)?;
        Counters::parse(&bytes)
    }
}

/// One counter's value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Counter {
    /// A count, a size in bytes, or anything else that is no time.
    Number(i64),
    /// A time in ticks of `sun.os.hrt.frequency`.
    Ticks(i64),
    /// Text, cut by the JVM to about 1,024 bytes. Command lines and flags may hold secrets.
    Text(String),
}

/// Every counter at one moment, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counters(pub BTreeMap<String, Counter>);

impl Counters {
    /// Reads the bytes of a counter file.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        const LITTLE_ENDIAN: u8 = 1;
        match *bytes {
            [0xca, 0xfe, 0xc0, 0xc0, LITTLE_ENDIAN, 2, _, 1, ..] => Self::entries(bytes).ok_or(Error::Damaged),
            [0xca, 0xfe, 0xc0, 0xc0, LITTLE_ENDIAN, 2, _, 0, ..] | [0, 0, 0, 0, ..] => Err(Error::Starting),
            _ => Err(Error::Damaged),
        }
    }

    fn entries(bytes: &[u8]) -> Option<Self> {
        const UNIT_TICKS: u8 = 3;
        let word = |bytes: &[u8], at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or(&[])).into();
        let mut counters = BTreeMap::new();
        let mut rest = bytes.get(word(bytes, 24)?..)?;
        for _ in 0..word(bytes, 28)? {
            let entry = match word(rest, 0)? {
                // The JVM counts an entry before it writes it.
                0 => break,
                length => rest.split_off(..length)?,
            };
            let (name, data) = (entry.get(word(entry, 4)?..)?, entry.get(word(entry, 16)?..)?);
            let counter = match (entry[12], word(entry, 8)?) {
                (b'J', 0) if entry[14] == UNIT_TICKS => Counter::Ticks(i64::from_le_bytes(*data.first_chunk()?)),
                (b'J', 0) => Counter::Number(i64::from_le_bytes(*data.first_chunk()?)),
                (b'B', length) => Counter::Text(text(data.get(..length)?)),
                _ => continue,
            };
            counters.insert(text(name), counter);
        }
        Some(Self(counters))
    }

    /// A count or a size.
    pub fn number(&self, name: &str) -> Option<u64> {
        let (Counter::Number(number) | Counter::Ticks(number)) = self.0.get(name)? else { return None };
        (*number).try_into().ok()
    }

    /// A time.
    pub fn duration(&self, name: &str) -> Option<Duration> {
        let nanos = u128::from(self.number(name)?) * 1_000_000_000;
        let nanos = nanos.checked_div(self.number("sun.os.hrt.frequency")?.into())?;
        nanos.try_into().ok().map(Duration::from_nanos)
    }

    /// A text.
    pub fn text(&self, name: &str) -> Option<&str> {
        if let Counter::Text(text) = self.0.get(name)? { Some(text) } else { None }
    }

    /// The figures that most people want.
    pub fn figures(&self) -> Figures {
        // Collectors are numbered with gaps: Shenandoah's and ZGC's pauses have 0 and 2, or 2 alone.
        let collectors = (0..4).filter_map(|index| {
            let name = |part: &str| format!("sun.gc.collector.{index}.{part}");
            Some(Collector {
                name: self.text(&name("name"))?.to_owned(),
                count: self.number(&name("invocations"))?,
                time: self.duration(&name("time"))?,
            })
        });
        let generations = || (0..2).map(|index| format!("sun.gc.generation.{index}"));
        let spaces =
            generations().flat_map(|generation| (0..3).map(move |index| format!("{generation}.space.{index}")));
        let sum = |names: Vec<String>, part: &str| {
            names.iter().filter_map(|name| self.number(&format!("{name}.{part}"))).reduce(u64::saturating_add)
        };
        let classes =
            |names: [&str; 2]| names.into_iter().filter_map(|name| self.number(name)).reduce(u64::saturating_add);
        Figures {
            java_version: self.text("java.property.java.version").map(str::to_owned),
            vm_name: self.text("java.property.java.vm.name").map(str::to_owned),
            collectors: collectors.collect(),
            heap_used: sum(spaces.collect(), "used"),
            heap_committed: sum(generations().collect(), "capacity"),
            heap_max: self.heap_max(),
            metaspace_used: self.number("sun.gc.metaspace.used"),
            compilations: self.number("sun.ci.totalCompiles"),
            compile_time: self.duration("java.ci.totalTime"),
            safepoints: self.number("sun.rt.safepoints"),
            safepoint_time: self.duration("sun.rt.safepointTime"),
            safepoint_sync_time: self.duration("sun.rt.safepointSyncTime"),
            classes_loaded: classes(["java.cls.loadedClasses", "java.cls.sharedLoadedClasses"]),
            classes_unloaded: classes(["java.cls.unloadedClasses", "java.cls.sharedUnloadedClasses"]),
            threads_live: self.number("java.threads.live"),
            threads_daemon: self.number("java.threads.daemon"),
            threads_peak: self.number("java.threads.livePeak"),
            threads_started: self.number("java.threads.started"),
        }
    }

    /// Under G1, ZGC and Shenandoah each generation may grow to the whole heap. The other collectors split it.
    fn heap_max(&self) -> Option<u64> {
        let limits = (0..2).filter_map(|index| self.number(&format!("sun.gc.generation.{index}.maxCapacity")));
        let has_regions =
            self.text("sun.gc.policy.name").is_none_or(|name| name == "GarbageFirst" || name.contains("Shenandoah"));
        if has_regions { limits.max() } else { limits.reduce(u64::saturating_add) }
    }
}

/// A typed view of the counters. Counts and times are totals since the JVM started; sizes are present bytes. What a
/// JVM does not publish is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Figures {
    /// Such as `21.0.5` or `1.8.0_472`.
    pub java_version: Option<String>,
    /// Such as `OpenJDK 64-Bit Server VM`, or `Substrate VM` for a native image.
    pub vm_name: Option<String>,
    /// The kinds of collection, young ones first.
    pub collectors: Vec<Collector>,
    /// Heap in use. Some collectors update it only when they collect.
    pub heap_used: Option<u64>,
    /// Heap that the JVM has taken from the system.
    pub heap_committed: Option<u64>,
    /// The most that the heap may grow to.
    pub heap_max: Option<u64>,
    /// Class metadata in use, as of the last collection.
    pub metaspace_used: Option<u64>,
    /// Methods that the JIT has compiled.
    pub compilations: Option<u64>,
    /// The time that its threads took for them.
    pub compile_time: Option<Duration>,
    /// Times that the JVM stopped the application.
    pub safepoints: Option<u64>,
    /// How long it was stopped, collections included.
    pub safepoint_time: Option<Duration>,
    /// The part of that spent waiting for threads to stop.
    pub safepoint_sync_time: Option<Duration>,
    /// Classes ever loaded.
    pub classes_loaded: Option<u64>,
    /// Classes ever unloaded.
    pub classes_unloaded: Option<u64>,
    /// Platform threads now.
    pub threads_live: Option<u64>,
    /// Those of them that are daemons.
    pub threads_daemon: Option<u64>,
    /// The most that there have been at once.
    pub threads_peak: Option<u64>,
    /// Platform threads ever started.
    pub threads_started: Option<u64>,
}

/// One kind of collection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Collector {
    /// Such as `G1 young collection pauses`.
    pub name: String,
    /// How many there have been. ZGC and Shenandoah count each pause of a cycle.
    pub count: u64,
    /// How long they took.
    pub time: Duration,
}

impl Figures {
    /// Collections of all kinds.
    pub fn gc_count(&self) -> Option<u64> {
        self.collectors.iter().map(|collector| collector.count).reduce(u64::saturating_add)
    }

    /// The time that they took: `jstat`'s `GCT`.
    pub fn gc_time(&self) -> Option<Duration> {
        self.collectors.iter().map(|collector| collector.time).reduce(Duration::saturating_add)
    }
}
