//! Names for kernel addresses.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use jlume_model::{FrameId, FrameKind, Symbols};

/// No kernel function is longer, so an address further past a symbol is in code that has none.
const LONGEST_FUNCTION: u64 = 1 << 17;

/// How long the first samples may wait for the symbols. Others grow stale meanwhile, so after that frames go unnamed
/// until the symbols are there.
const LONGEST_WAIT: Duration = Duration::from_millis(70);

/// Modules come and go, so a new capture takes no table that is older than this.
const LONGEST_SHARING: Duration = Duration::from_secs(300);

/// The functions in `/proc/kallsyms`.
#[derive(Default)]
struct Table {
    /// Each address with the place of its name in `names`, by address.
    functions: Vec<(u64, u32, u32)>,
    names: String,
}

impl Table {
    /// The table takes megabytes and a tenth of a second to read, so captures that run together use the same.
    fn shared() -> Arc<Self> {
        static NEWEST: Mutex<Option<(Weak<Table>, Instant)>> = Mutex::new(None);
        let mut newest = NEWEST.lock().unwrap_or_else(PoisonError::into_inner);
        let fresh = newest.as_ref().filter(|(_, read)| read.elapsed() < LONGEST_SHARING);
        fresh.and_then(|(table, _)| table.upgrade()).unwrap_or_else(|| {
            let table = Arc::new(Self::read());
            *newest = Some((Arc::downgrade(&table), Instant::now()));
            table
        })
    }

    fn read() -> Self {
        let mut table = Self::default();
        let Ok(file) = File::open("/proc/kallsyms") else { return table };
        let (mut reader, mut line) = (BufReader::with_capacity(1 << 16, file), String::new());
        while reader.read_line(&mut line).is_ok_and(|len| len > 0) {
            table.add(&line);
            line.clear();
        }
        table.functions.sort_by_key(|function| function.0);
        table
    }

    fn add(&mut self, line: &str) -> Option<()> {
        let mut fields = line.split_ascii_whitespace();
        let (address, kind, name) = (fields.next()?, fields.next()?, fields.next()?);
        // Without privilege every address reads as zero. `__pfx_` marks the padding before a function.
        if matches!(kind, "t" | "T" | "w" | "W") && !name.starts_with("__pfx_") {
            let address = u64::from_str_radix(address, 16).ok().filter(|&address| address != 0)?;
            self.functions.push((address, self.names.len() as u32, name.len() as u32));
            self.names.push_str(name);
        }
        Some(())
    }

    fn find(&self, address: u64) -> Option<&str> {
        let after = self.functions.partition_point(|function| function.0 <= address);
        let (start, name, len) = self.functions[after.checked_sub(1)?];
        (address - start < LONGEST_FUNCTION).then(|| &self.names[name as usize..][..len as usize])
    }
}

/// Whether this user is told where the kernel's functions are.
pub(crate) fn has_names() -> bool {
    !Table::read().functions.is_empty()
}

/// The frames of kernel addresses.
#[derive(Default)]
pub(crate) struct KernelFrames {
    reading: Option<(Receiver<Arc<Table>>, Instant)>,
    table: Option<Arc<Table>>,
    frames: HashMap<u64, FrameId>,
}

impl KernelFrames {
    /// Starts to read the symbols in the background.
    pub fn prepare(&mut self) {
        if self.reading.is_none() {
            let (sender, receiver) = channel();
            let _ = thread::Builder::new().spawn(move || sender.send(Table::shared()).is_ok());
            self.reading = Some((receiver, Instant::now() + LONGEST_WAIT));
        }
    }

    /// Adds the frames of a call chain, innermost first.
    pub fn extend(&mut self, chain: impl Iterator<Item = u64>, frames: &mut Vec<FrameId>, symbols: &mut Symbols) {
        for (depth, address) in chain.enumerate() {
            // A return address may be the first byte of the next function.
            self.push(Some(address.wrapping_sub(u64::from(depth > 0))), frames, symbols);
        }
    }

    /// Adds the frame of one instruction. Those that have no name, or no known address, make one frame together.
    pub fn push(&mut self, address: Option<u64>, frames: &mut Vec<FrameId>, symbols: &mut Symbols) {
        let named = address.and_then(|address| self.frame(address, symbols));
        frames.extend(named.or_else(|| {
            Some(symbols.frame("[kernel]", FrameKind::Kernel)).filter(|frame| frames.last() != Some(frame))
        }));
    }

    /// Waits for the symbols, if they are being read.
    pub fn wait(&mut self) {
        if self.table.is_none() {
            self.table = self.reading.as_ref().and_then(|(receiver, _)| receiver.recv().ok());
        }
    }

    /// Where a function is. This waits for the symbols.
    pub fn address_of(&mut self, name: &str) -> Option<u64> {
        self.wait();
        let Table { functions, names } = self.table.as_deref()?;
        functions
            .iter()
            .find(|&&(_, start, len)| names[start as usize..][..len as usize] == *name)
            .map(|function| function.0)
    }

    fn frame(&mut self, address: u64, symbols: &mut Symbols) -> Option<FrameId> {
        if let Some(frame) = self.frames.get(&address) {
            return Some(*frame);
        }
        if self.table.is_none() {
            let (receiver, deadline) = self.reading.as_ref()?;
            self.table = receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok();
        }
        let name = jlume_model::names::native_symbol(self.table.as_ref()?.find(address)?);
        let frame = symbols.frame(&name, FrameKind::Kernel);
        self.frames.insert(address, frame);
        Some(frame)
    }
}
