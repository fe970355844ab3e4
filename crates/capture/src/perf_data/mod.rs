//! Reads the files of `perf record`.
//!
//! Records are read in place, and every length is checked against the file, so a damaged or unfinished one gives what
//! it has.

mod bytes;
mod disk;
mod event;
mod file;
mod generated;
mod process;

use hashbrown::{HashMap, HashSet};
use jlume_linux::host;
use jlume_model::{Event, FrameId, Profile, Sample, StringId, Thread, Timestamp, Unit};
use jlume_unwind::{Arch, Region, Snapshot, StackCopy, Unwinder};

use self::bytes::Fields;
use self::disk::Disk;
use self::file::{File, Record, SAMPLE};
use self::process::Recorded;
use crate::recorder::Recorder;

const MMAP: u32 = 1;
const LOST: u32 = 2;
const COMM: u32 = 3;
const EXIT: u32 = 4;
const FORK: u32 = 7;
const MMAP2: u32 = 10;
const LOST_SAMPLES: u32 = 13;

/// In a call chain, the words from this one up say whose addresses follow.
const FIRST_MARKER: u64 = -4095i64 as u64;
const USER_MARKER: u64 = -512i64 as u64;
/// What follows is no address, but the key of a later record that has the callers in user mode.
const DEFERRED_MARKER: u64 = -640i64 as u64;
const USER_MODE: u16 = 2;
/// Beyond this many copied mappings, a forked process's frames go unnamed until it runs a program of its own.
const MOST_INHERITED: usize = 500_000;
/// The process whose mappings are the kernel's.
const KERNEL: u32 = u32::MAX;

/// A perf.data file cannot be read.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("its perf.data header is damaged or cut short; record it again")]
    Damaged,
    #[error("it was recorded on a big-endian machine; convert it there with `perf script`")]
    BigEndian,
    #[error(
        "its compressed records unpack to over 16 GiB, 5,000 times their size or one for each byte; convert it with \
         `perf script`"
    )]
    TooLarge,
    #[error("`perf record --threads` has put its samples in other files; convert the folder with `perf script`")]
    Split,
}

/// The profile in a perf.data file, named with the binaries and symbol maps of this machine.
pub fn read(bytes: &[u8]) -> Result<Profile, Error> {
    let mut file = File::parse(bytes)?;
    let unpacked = file.unpack()?;
    file.add_records(&unpacked);
    let mut reader = Reader::new(&mut file);
    let by_id: HashMap<u64, usize> = file
        .events
        .iter()
        .enumerate()
        .flat_map(|(index, event)| event.ids.iter().map(move |&id| (id, index)))
        .collect();
    let placed = file.records.iter().map(|record| {
        let is_sample = record.kind == SAMPLE;
        let event = file.events[0].id(record.body, is_sample).and_then(|id| by_id.get(&id).copied()).unwrap_or(0);
        (file.events[event].time(record.body, is_sample), event, record)
    });
    let mut placed: Vec<_> = placed.collect();
    placed.sort_by_key(|(time, ..)| *time);

    let mut tables = vec![Vec::new(); file.events.len()];
    let mut order = Vec::new();
    let (mut lost, mut lost_samples, mut damaged) = (0u64, 0u64, 0);
    for (time, event, record) in placed {
        let count = |offset| Fields::at(record.body, offset).and_then(|mut fields| fields.u64()).unwrap_or(0);
        match record.kind {
            SAMPLE => match reader.sample(&file.events[event], record, time) {
                Some(sample) => {
                    order.push((event, tables[event].len(), reader.kernel_addresses.len()));
                    tables[event].push(sample);
                }
                None => damaged += 1,
            },
            LOST => lost = lost.saturating_add(count(8)),
            LOST_SAMPLES => lost_samples = lost_samples.saturating_add(count(0)),
            _ => _ = reader.follow(record),
        }
    }

    reader.add_kernel_frames(&order, &mut tables);
    let mut profile = reader.recorder.profile;
    let times = tables.iter().flatten().filter_map(|sample: &Sample| sample.time);
    (profile.provenance.start, profile.provenance.end, profile.provenance.host) =
        (times.clone().min(), times.max(), file.host);
    for (event, samples) in file.events.iter().zip(tables).filter(|(_, samples)| !samples.is_empty()) {
        profile.table_mut(&Event::new(event.name(), Unit::Count)).samples.extend(samples);
    }
    // Newer versions of perf count the same losses both ways.
    profile.provenance.lose("by perf", lost.max(lost_samples));
    profile.provenance.lose("in damaged records", damaged);
    if file.is_cut {
        profile.provenance.note("The file is unfinished or cut short; what followed the cut is missing.");
    }
    profile.name_perf_events();
    Ok(profile)
}

struct Reader {
    recorder: Recorder,
    disk: Disk,
    processes: HashMap<u32, Recorded>,
    thread_names: HashMap<u32, StringId>,
    /// The living threads of each process, which has its mappings until the last of them ends.
    threads: HashMap<u32, HashSet<u32>>,
    /// Whether the recording's kernel is the one that is running here.
    is_this_kernel: bool,
    /// If it is, one of its symbols and the address that this had.
    kernel_anchor: Option<(String, u64)>,
    /// The kernel addresses of all samples, innermost first. They are named last, while the symbols are being read.
    kernel_addresses: Vec<u64>,
    frames: Vec<FrameId>,
    /// How many mappings the living processes have copied from their parents.
    inherited: usize,
}

impl Reader {
    fn new(file: &mut File<'_>) -> Self {
        let is_here = file.host.is_none() || file.host == host::name();
        let arch = if file.machine.as_deref() == Some("aarch64") { Arch::Aarch64 } else { Arch::X86_64 };
        let disk = Disk { arch, is_here, build_ids: std::mem::take(&mut file.build_ids) };
        let is_this_kernel = is_here
            && file.kernel_release.as_ref().is_none_or(|release| Some(release) == host::kernel_release().as_ref());
        let (processes, thread_names, threads, kernel_anchor, kernel_addresses, frames) = Default::default();
        let (recorder, inherited) = (Recorder::new(false), 0);
        Self {
            recorder,
            disk,
            processes,
            thread_names,
            threads,
            is_this_kernel,
            kernel_anchor,
            kernel_addresses,
            frames,
            inherited,
        }
    }

    fn process(&mut self, pid: u32) -> &mut Recorded {
        self.processes.entry(pid).or_insert_with(|| Recorded::new(pid, Unwinder::new(self.recorder.modules.clone())))
    }

    fn threads(&mut self, pid: u32) -> &mut HashSet<u32> {
        self.threads.entry(pid).or_insert_with(|| [pid].into())
    }

    fn end(&mut self, pid: u32) {
        self.threads.remove(&pid);
        self.inherited -= self.processes.remove(&pid).map_or(0, |process| process.inherited);
    }

    /// Follows a record that tells of code or threads.
    fn follow(&mut self, record: &Record<'_>) -> Option<()> {
        // For mappings, that they are of data; for names, that they come from an `exec`.
        let is_flagged = record.misc >> 13 & 1 == 1;
        let mut fields = Fields(record.body);
        let (pid, second) = (fields.u32()?, fields.u32()?);
        match record.kind {
            MMAP | MMAP2 if !is_flagged => self.map(pid, record, fields)?,
            COMM => {
                self.thread_names.insert(second, self.recorder.profile.symbols.strings.intern(&fields.text()));
                if is_flagged {
                    self.end(pid);
                }
                self.threads(pid).insert(second);
            }
            EXIT => {
                let threads = self.threads(pid);
                threads.remove(&fields.u32()?);
                if threads.is_empty() {
                    self.end(pid);
                }
            }
            FORK => {
                let (tid, parent_tid) = (fields.u32()?, fields.u32()?);
                let name = self.thread_names.get(&parent_tid).copied();
                self.thread_names.extend(name.map(|name| (tid, name)));
                // perf's own records of processes that were already running have the flag, and mappings of their own.
                if pid != second && !is_flagged && self.inherited < MOST_INHERITED {
                    self.end(pid);
                    let mut child = Recorded::new(pid, self.process(second).unwinder.fork());
                    child.inherited = child.unwinder.regions();
                    self.inherited += child.inherited;
                    self.processes.insert(pid, child);
                }
                self.threads(pid).insert(tid);
            }
            _ => {}
        }
        Some(())
    }

    fn map(&mut self, pid: u32, record: &Record<'_>, mut fields: Fields<'_>) -> Option<()> {
        let (start, len, file_offset) = (fields.u64()?, fields.u64()?, fields.u64()?);
        let identity = if record.kind == MMAP2 { fields.bytes(32)? } else { &[] };
        let path = fields.text();
        if let Some(symbol) = path.strip_prefix("[kernel.kallsyms]").filter(|_| pid == KERNEL && self.is_this_kernel) {
            self.kernel_anchor = Some((symbol.to_owned(), file_offset));
            self.recorder.kernel.prepare();
        }
        if let Some(id) = identity
            .first()
            .filter(|_| record.misc >> 14 & 1 == 1)
            .and_then(|&len| identity.get(4..4 + usize::from(len)))
        {
            self.disk.build_ids.insert(path.clone(), id.to_vec());
        }
        let is_file = path.starts_with('/')
            && !["//", "/dev/zero", "/anon_hugepage"].iter().any(|anonymous| path.starts_with(anonymous));
        self.process(pid).map(Region {
            start,
            end: start.checked_add(len)?,
            file_offset,
            file_id: (0, is_file.into()),
            path,
        });
        Some(())
    }

    /// `order` has each sample's event and row, and where its kernel addresses end.
    fn add_kernel_frames(&mut self, order: &[(usize, usize, usize)], tables: &mut [Vec<Sample>]) {
        let Self { recorder: Recorder { kernel, profile, .. }, kernel_anchor, kernel_addresses, frames, .. } = self;
        // The kernel may have moved since, at a restart.
        let anchor = kernel_anchor.as_ref().filter(|_| !kernel_addresses.is_empty());
        let shift = anchor.and_then(|(symbol, then)| Some(kernel.address_of(symbol)?.wrapping_sub(*then)));
        let mut start = 0;
        for &(event, row, end) in order {
            frames.clear();
            for address in &kernel_addresses[std::mem::replace(&mut start, end)..end] {
                kernel.push(shift.map(|shift| address.wrapping_add(shift)), frames, &mut profile.symbols);
            }
            let stack = &mut tables[event][row].stack;
            *stack = frames.iter().rev().fold(*stack, |parent, &frame| Some(profile.symbols.push(parent, frame)));
        }
    }

    fn sample(&mut self, event: &event::Event, record: &Record<'_>, time: Option<u64>) -> Option<Sample> {
        let sample = event.sample(record.body)?;
        let (pid, at) = (sample.pid.unwrap_or(0), time.unwrap_or(0));
        self.process(pid);
        let Self { recorder, disk, processes, frames, kernel_addresses, .. } = self;
        let (process, symbols) = (processes.get_mut(&pid)?, &mut recorder.profile.symbols);
        let word = |word: &[u8; 8]| u64::from_le_bytes(*word);
        let registers =
            (0..64).filter(|number| event.register_mask >> number & 1 == 1).zip(sample.registers.iter().map(word));
        let registers = disk.arch.perf_registers(registers).filter(|_| !sample.stack.is_empty());
        let has_chain = sample.chain.iter().any(|address| word(address) < FIRST_MARKER);
        let (mut is_user, mut is_return_address) = (record.misc & 7 == USER_MODE, false);
        frames.clear();
        let deferred = sample.chain.iter().position(|address| word(address) == DEFERRED_MARKER);
        let chain = &sample.chain[..deferred.unwrap_or(sample.chain.len())];
        for address in chain.iter().map(word).chain(sample.ip.filter(|_| !has_chain)) {
            if address >= FIRST_MARKER {
                (is_user, is_return_address) = (address == USER_MARKER, false);
                continue;
            }
            let address = address.wrapping_sub(std::mem::replace(&mut is_return_address, true).into());
            match (is_user, registers) {
                (true, Some(_)) => {}
                (true, None) => process.extend(address, at, disk, symbols, frames),
                (false, _) => kernel_addresses.push(address),
            }
        }
        let snapshot = registers
            .map(|registers| Snapshot::interrupted(registers, StackCopy { base: registers.sp(), bytes: sample.stack }));
        let reason = snapshot.and_then(|snapshot| process.walk(snapshot, at, disk, symbols, frames).reason());
        let is_unread = deferred.is_some() || event.has_branch_callers();
        let reason = reason.or(is_unread.then_some("callers that only perf script reads"));
        let name = sample.tid.and_then(|tid| {
            if tid == 0 { Some(symbols.strings.intern("swapper")) } else { self.thread_names.get(&tid).copied() }
        });
        let thread = sample
            .tid
            .map(|_| symbols.threads.intern(Thread { name, os_id: sample.tid, pid: sample.pid, ..Thread::default() }));
        let stack = recorder.stack(sample.tid.unwrap_or(0), reason, frames.iter().rev().copied());
        Some(Sample { thread, time: time.map(Timestamp::from_nanos), ..Sample::new(stack, sample.period.unwrap_or(1)) })
    }
}
