//! Samples of a JVM saved with the memory that walking them reads, so that any machine can walk them again.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use jlume_capture::Live;
use jlume_linux::Process;
use jlume_model::Symbols;
use jlume_testkit::Jdk;
use jlume_unwind::{
    Arch, Bytes, End, Memory, Modules, ReadError, Region, Registers, Snapshot, StackCopy, Target, Unwinder,
};
use nix::sys::ptrace;
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use object::{Object, ObjectSection};

use crate::recording::let_run;
use crate::stacks::{chain, is_in_chain};

const PAGE: u64 = 4096;
const LEAST_SAMPLES: usize = 300;

pub struct Replay {
    arch: Arch,
    /// The call chain as the JVM itself told it.
    chain: String,
    /// Where the JVM's library is: start, end and file offset.
    library: [u64; 3],
    /// That file, blank but for its headers and its exported names.
    file: Arc<Vec<u8>>,
    pages: RefCell<BTreeMap<u64, Vec<u8>>>,
    samples: Vec<(Registers, Vec<u8>)>,
    /// While recording, where new pages come from.
    live: Option<Live>,
}

impl Replay {
    /// Steps workloads/Chain.java through whole rounds, and takes a sample at each instruction.
    pub fn of_every_instruction(jdk: &Jdk, flags: &[&str]) -> Self {
        let (program, chain) = chain(jdk, flags);
        let_run(program.pid(), 0.3);
        let process = Process::open(program.pid()).unwrap();
        let main = process.threads().unwrap().into_iter().filter(|&tid| tid != program.pid()).min().unwrap();
        let tid = Pid::from_raw(main.cast_signed());
        ptrace::seize(tid, ptrace::Options::empty()).and_then(|()| ptrace::interrupt(tid)).unwrap();
        let (mut samples, mut seen) = (Vec::new(), HashSet::new());
        // A replay has no libraries but the JVM's.
        let generated: Vec<_> =
            process.mappings().unwrap().into_iter().filter(|map| map.executable && map.path.is_empty()).collect();
        let is_generated = |pc| generated.iter().any(|map| (map.start..map.end).contains(&pc));
        // A poll for a safepoint faults. The thread then leaves generated code for the signal handler, and again for
        // the JVM from a stub, whose return address is on no stack until then.
        let (mut exits_to_skip, mut was_generated) = (0u8, false);
        // The thread may spend its first steps in the JVM, or in one loop.
        for step in 0..100_000 {
            if step >= 2500 && samples.len() >= LEAST_SAMPLES {
                break;
            }
            let stop = waitpid(tid, Some(WaitPidFlag::__WALL)).unwrap();
            let fault = matches!(stop, WaitStatus::Stopped(_, Signal::SIGSEGV)).then_some(Signal::SIGSEGV);
            let registers = registers(tid);
            let is_generated = is_generated(registers.pc());
            let has_left = std::mem::replace(&mut was_generated, is_generated) && !is_generated;
            exits_to_skip = if fault.is_some() { 2 } else { exits_to_skip.saturating_sub(has_left.into()) };
            if is_generated && exits_to_skip == 0 && seen.insert((registers.pc(), registers.sp())) {
                let mut stack = vec![0; 1 << 13];
                // The stack ends a few pages above the chain.
                while process.read(registers.sp(), &mut stack).is_err() {
                    stack.truncate(stack.len() - 512);
                }
                samples.push((registers, stack));
            }
            ptrace::step(tid, fault).unwrap();
        }
        waitpid(tid, Some(WaitPidFlag::__WALL)).unwrap();
        // It must not run again: a step over `popf` leaves the trap flag set.
        program.signal(Signal::SIGSTOP);
        ptrace::detach(tid, None).unwrap();
        Self::record(process, chain, samples)
    }

    /// Checks that every sample gives the chain, whole.
    pub fn check(&self) {
        let walks = self.walk();
        let is_right = |(java, end): &(Vec<String>, End)| {
            *end == End::Root && is_in_chain(&java.iter().map(String::as_str).collect::<Vec<_>>(), &self.chain)
        };
        let wrong: Vec<_> = self
            .samples
            .iter()
            .map(|(r, _)| format!("pc {:x} sp {:x} fp {:x?}", r.pc(), r.sp(), r.fp()))
            .zip(&walks)
            .filter(|(_, walk)| !is_right(walk))
            .collect();
        assert!(
            walks.len() >= LEAST_SAMPLES && wrong.is_empty(),
            "{} of {}: {:?}",
            wrong.len(),
            walks.len(),
            &wrong[..wrong.len().min(8)]
        );
    }

    fn record(process: Process, chain: String, samples: Vec<(Registers, Vec<u8>)>) -> Self {
        let library = process
            .mappings()
            .unwrap()
            .into_iter()
            .find(|map| map.executable && map.path.ends_with("libjvm.so"))
            .unwrap();
        let whole = std::fs::read(&library.path).unwrap();
        let (elf, mut file) = (object::File::parse(&*whole).unwrap(), vec![0; whole.len()]);
        let sections =
            [".dynsym", ".dynstr", ".shstrtab"].map(|name| elf.section_by_name(name).unwrap().file_range().unwrap());
        let section_headers = u64::from_le_bytes(*whole[40..].first_chunk().unwrap());
        for (start, len) in
            sections.into_iter().chain([(0, PAGE), (section_headers, whole.len() as u64 - section_headers)])
        {
            file[start as usize..][..len as usize].copy_from_slice(&whole[start as usize..][..len as usize]);
        }
        let (library, live) = ([library.start, library.end, library.file_offset], Some(Live::new(process)));
        let replay =
            Self { arch: Arch::HOST, chain, library, file: file.into(), pages: RefCell::default(), samples, live };
        replay.walk();
        replay
    }

    /// Each sample's Java frames with their lines, outermost first, and how its walk ended.
    fn walk(&self) -> Vec<(Vec<String>, End)> {
        let [start, end, file_offset] = self.library;
        let (mut unwinder, mut symbols) = (Unwinder::new(Modules::default()), Symbols::default());
        unwinder.map(Region { start, end, file_offset, file_id: (1, 1), path: "/libjvm.so".to_owned() });
        let snapshots = self
            .samples
            .iter()
            .map(|(registers, bytes)| Snapshot::interrupted(*registers, StackCopy { base: registers.sp(), bytes }));
        let walks = unwinder.walk(&snapshots.collect::<Vec<_>>(), self, &mut symbols);
        let text = |&frame: &jlume_model::FrameId| {
            symbols[frame].line.map_or(symbols.name(frame).to_owned(), |line| format!("{}:{line}", symbols.name(frame)))
        };
        let java = |frames: &[jlume_model::FrameId]| {
            frames.iter().rev().filter(|&&frame| symbols[frame].kind.is_java()).map(text).collect()
        };
        walks.iter().map(|(frames, end)| (java(frames), end)).collect()
    }

    /// The file is a gzip stream of lists, each its length and then its items; an item is a word or a list of bytes.
    pub fn save(&self, path: &Path) {
        let mut out = GzEncoder::new(std::fs::File::create(path).unwrap(), Compression::default());
        let words = |words: &[u64]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
        let mut put = |bytes: &[u8]| out.write_all(&[&words(&[bytes.len() as u64]), bytes].concat()).unwrap();
        put(self.chain.as_bytes());
        put(&words(&self.library));
        put(&self.file);
        put(&words(&self.pages.borrow().keys().copied().collect::<Vec<_>>()));
        self.pages.borrow().values().for_each(|page| put(page));
        for (registers, stack) in &self.samples {
            put(&words(
                &(0..).map_while(|number| registers.get(self.arch.dwarf_register(number)?)).collect::<Vec<_>>(),
            ));
            put(stack);
        }
        out.finish().unwrap();
    }

    pub fn load(path: &Path, arch: Arch) -> Self {
        let mut input = GzDecoder::new(std::fs::File::open(path).unwrap());
        let mut items = std::iter::from_fn(|| {
            let mut len = [0; 8];
            input.read_exact(&mut len).ok()?;
            let mut bytes = vec![0; u64::from_le_bytes(len) as usize];
            input.read_exact(&mut bytes).ok().map(|()| bytes)
        });
        let words =
            |bytes: Vec<u8>| bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect::<Vec<_>>();
        let [chain, library, file, addresses] = std::array::from_fn(|_| items.next().unwrap());
        let pages = words(addresses).into_iter().zip(&mut items).collect::<BTreeMap<_, _>>().into();
        let samples = std::iter::from_fn(|| Some((by_dwarf_number(arch, words(items.next()?)), items.next()?)));
        let (chain, library) = (String::from_utf8(chain).unwrap(), words(library).try_into().unwrap());
        Self { arch, chain, library, file: file.into(), pages, samples: samples.collect(), live: None }
    }
}

fn registers(tid: Pid) -> Registers {
    let r = ptrace::getregs(tid).unwrap();
    #[cfg(target_arch = "aarch64")]
    let values = r.regs.into_iter().chain([r.sp, r.pc]);
    #[cfg(target_arch = "x86_64")]
    let values = [
        r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15,
        r.rip,
    ];
    by_dwarf_number(Arch::HOST, values)
}

fn by_dwarf_number(arch: Arch, values: impl IntoIterator<Item = u64>) -> Registers {
    let mut registers = Registers::default();
    (0..).zip(values).for_each(|(number, value)| registers.set(arch.dwarf_register(number).unwrap(), Some(value)));
    registers
}

impl Memory for Replay {
    fn read(&self, mut address: u64, mut buffer: &mut [u8]) -> Result<(), ReadError> {
        let mut pages = self.pages.borrow_mut();
        while !buffer.is_empty() {
            let start = address & !(PAGE - 1);
            if let Some(live) = self.live.as_ref().filter(|_| !pages.contains_key(&start)) {
                pages.insert(start, live.bytes(start, PAGE as usize)?);
            }
            address += buffer
                .write(&pages.get(&start).ok_or(ReadError { address })?[(address - start) as usize..])
                .unwrap() as u64;
        }
        Ok(())
    }
}

impl Target for Replay {
    fn arch(&self) -> Arch {
        self.arch
    }

    fn mapped_file(&self, _: &Region) -> Option<Bytes> {
        Some(self.file.clone())
    }

    fn debug_file(&self, _: &str) -> Option<Bytes> {
        None
    }
}
