//! The modules of one process, and steps through their frames.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;
use jlume_model::{Frame, FrameId, FrameKind, Function, Symbols};

use super::cfi::Rule;
use super::java_site::JavaSite;
use super::module::{Module, Modules};
use super::probes;
use crate::arch::{CALL_WINDOW, Machine, Point, Register, Registers, Verdict, explore, musl};
use crate::native_image::{self, Image};
use crate::rebuilt::Rebuilt;
use crate::walk::{End, Walk};
use crate::{Region, StackCopy, Target, cache_limit};

/// Enough instructions to get from anywhere in a large function to a return.
const SIMULATION_BUDGET: usize = 4000;
/// The cache of sites is emptied at this size.
const MOST_SITES: usize = 100_000;
/// A packed executable is the first code without a file, so later regions need not all be remembered.
const MOST_FILELESS: usize = 16;

/// What a library is to a Java program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// The JVM.
    Vm,
    /// The C library or the launcher, which start every thread.
    Starter,
    Other,
}

/// A module at its place in a process.
#[derive(Clone)]
pub(crate) struct Loaded {
    pub module: Arc<Module>,
    /// What loading added to the file's addresses.
    pub bias: u64,
}

#[derive(Clone)]
struct Mapped {
    region: Region,
    loaded: OnceCell<Option<Loaded>>,
}

impl Mapped {
    fn name(&self) -> &str {
        self.region.path.rsplit('/').next().unwrap_or_default()
    }

    fn role(&self) -> Role {
        match self.name() {
            "libjvm.so" => Role::Vm,
            name if ["libc.so", "libc-", "libpthread", "libjli.", "ld-musl"]
                .iter()
                .any(|stem| name.starts_with(stem)) =>
            {
                Role::Starter
            }
            _ => Role::Other,
        }
    }

    fn load(&self, modules: &Modules, target: &dyn Target) -> Option<&Loaded> {
        let load = || {
            let module = modules.open(&self.region, target)?;
            Some(Loaded { bias: module.bias(&self.region)?, module })
        };
        self.loaded.get_or_init(load).as_ref()
    }
}

/// What is known of one instruction.
struct Site {
    frame: FrameId,
    role: Role,
    rule: Option<Rule>,
    /// In a native image's Java code.
    java: Option<Box<JavaSite>>,
    /// How far the frame pointer is above the stack pointer, by a simulation from the function's start.
    frame_pointer: OnceCell<Option<u64>>,
}

/// The files that a process has mapped as code.
pub(crate) struct Space {
    pub modules: Modules,
    /// By first address; none overlap.
    mapped: BTreeMap<u64, Mapped>,
    sites: HashMap<u64, Site>,
    /// Code without a file that may turn out to be a packed executable's.
    fileless: Vec<Region>,
    /// Whether one of them was UPX's, and could not be read.
    has_lost_packed: bool,
    /// The kernel's page for uprobes.
    probes: Range<u64>,
}

impl Space {
    pub fn new(modules: Modules) -> Self {
        let (mapped, sites, fileless, has_lost_packed, probes) = Default::default();
        Self { modules, mapped, sites, fileless, has_lost_packed, probes }
    }

    /// The same mappings, for a child process.
    pub fn fork(&self) -> Self {
        Self { mapped: self.mapped.clone(), fileless: self.fileless.clone(), ..Self::new(self.modules.clone()) }
    }

    pub fn regions(&self) -> usize {
        self.mapped.len()
    }

    /// Records that `region` has replaced whatever was at its addresses.
    pub fn map(&mut self, region: Region) {
        // Changing the protection of part of a mapping reports that part again.
        let is_known = self.at(region.start).is_some_and(|Mapped { region: known, .. }| {
            known.file_id == region.file_id
                && known.end >= region.end
                && known.start.wrapping_sub(known.file_offset) == region.start.wrapping_sub(region.file_offset)
        });
        if is_known || region.start >= region.end {
            return;
        }
        while let Some(old) =
            self.mapped.range(..region.end).next_back().map(|(_, old)| old.region.start..old.region.end)
        {
            if old.end <= region.start {
                break;
            }
            self.mapped.remove(&old.start);
            self.sites.retain(|address, _| !old.contains(address));
        }
        self.fileless.retain(|old| old.end <= region.start || region.end <= old.start);
        if region.path == "[uprobes]" {
            self.probes = region.start..region.end;
        } else if native_image::may_be_unpacked(&region) {
            self.fileless.extend((self.fileless.len() < MOST_FILELESS).then_some(region));
        } else if region.file_id.1 != 0 || region.path == "[vdso]" {
            self.mapped.insert(region.start, Mapped { region, loaded: OnceCell::new() });
        }
    }

    /// Makes a module of each `wanted` region without a file that holds an unpacked executable. Each is tried once.
    fn adopt_unpacked(&mut self, wanted: impl Fn(&Region) -> bool, target: &dyn Target) {
        for region in self.fileless.extract_if(.., |region| wanted(region)) {
            let loaded = Rebuilt::read(&region, target).and_then(|rebuilt| {
                let image = Image::in_memory(&rebuilt, target)?;
                Some(Loaded { module: Arc::new(Module::unpacked(rebuilt.file, image)?), bias: rebuilt.bias })
            });
            self.has_lost_packed |= loaded.is_none() && native_image::is_from_upx(&region);
            if loaded.is_some() {
                let region = Region { path: "executable".to_owned(), ..region };
                self.mapped.insert(region.start, Mapped { region, loaded: loaded.into() });
            }
        }
    }

    /// The regions that have room for an image's code.
    fn large(&self) -> impl Iterator<Item = &Mapped> {
        self.mapped.values().filter(|mapped| mapped.region.end - mapped.region.start >= native_image::MIN_CODE_BYTES)
    }

    /// Reads the tables of every native image now, and not at its first sample.
    pub fn prepare_images(&mut self, target: &dyn Target) {
        self.adopt_unpacked(|_| true, target);
        for loaded in self.large().filter_map(|mapped| mapped.load(&self.modules, target)) {
            loaded.module.image();
        }
    }

    /// The native images among the modules that have been opened, each with its name and bias.
    pub fn images(&self) -> impl Iterator<Item = (&str, u64, &Image)> {
        static LOST: Image = Image { version: None, tables: Err(native_image::Error::Packed) };
        let opened = self.large().filter_map(|mapped| {
            let loaded = mapped.loaded.get()?.as_ref()?;
            Some((mapped.name(), loaded.bias, loaded.module.image()?))
        });
        opened.chain(self.has_lost_packed.then_some(("executable", 0, &LOST)))
    }

    /// The names of the modules that have been read from memory, for lack of their files.
    pub fn rebuilt(&self) -> impl Iterator<Item = &str> {
        let is_rebuilt = |loaded: &Option<Loaded>| loaded.as_ref().is_some_and(|loaded| loaded.module.is_rebuilt());
        self.mapped.values().filter(move |mapped| mapped.loaded.get().is_some_and(is_rebuilt)).map(Mapped::name)
    }

    fn at(&self, address: u64) -> Option<&Mapped> {
        self.mapped.range(..=address).next_back().map(|(_, mapped)| mapped).filter(|mapped| address < mapped.region.end)
    }

    /// Whether a file is mapped at `address`.
    pub fn contains(&self, address: u64) -> bool {
        self.sites.contains_key(&address) || self.at(address).is_some()
    }

    /// Each mapped library that is a JVM, with its path, and its module if the file can be read.
    pub fn jvms(&self, target: &dyn Target) -> impl Iterator<Item = (&str, Option<&Loaded>)> {
        let jvms = self.mapped.values().filter(|mapped| mapped.role() == Role::Vm);
        jvms.map(|mapped| (mapped.region.path.as_str(), mapped.load(&self.modules, target)))
    }

    /// Whether `address` is in a module, just after a call.
    pub fn is_return_address(&self, address: u64, target: &dyn Target) -> bool {
        self.at(address).is_some() && follows_call(address, target)
    }

    /// The frame of the instruction at `address`.
    pub fn frame(&mut self, address: u64, target: &dyn Target, symbols: &mut Symbols) -> Option<FrameId> {
        self.site(address, target, symbols).map(|site| site.frame)
    }

    fn site(&mut self, address: u64, target: &dyn Target, symbols: &mut Symbols) -> Option<&Site> {
        if !self.sites.contains_key(&address) {
            self.adopt_unpacked(|region| (region.start..region.end).contains(&address), target);
            let site = self.describe(address, target, symbols)?;
            if self.sites.len() >= cache_limit(MOST_SITES, self.modules.is_frugal) {
                self.sites.clear();
            }
            self.sites.insert(address, site);
        }
        self.sites.get(&address)
    }

    fn describe(&self, address: u64, target: &dyn Target, symbols: &mut Symbols) -> Option<Site> {
        let mapped = self.at(address)?;
        let loaded = mapped.load(&self.modules, target);
        let in_file = loaded.map(|loaded| (&loaded.module, address.wrapping_sub(loaded.bias)));
        let java_name = || in_file.and_then(|(module, address)| module.java_name(address, target));
        if let Some(java) = loaded.and_then(|loaded| JavaSite::describe(loaded, address, symbols, java_name)) {
            return Some(Site {
                frame: java.frame,
                role: Role::Other,
                rule: None,
                java: Some(Box::new(java)),
                frame_pointer: OnceCell::new(),
            });
        }
        let rule = in_file.and_then(|(module, address)| module.rule(address, target));
        if let Some(name) = java_name() {
            return Some(Site {
                frame: symbols.frame(&name, FrameKind::Compiled),
                role: Role::Other,
                rule,
                java: None,
                frame_pointer: OnceCell::new(),
            });
        }
        let library = mapped.name().trim_matches(['[', ']']);
        let name = in_file.and_then(|(module, address)| module.function_name(address, target)).unwrap_or_else(|| {
            rule.as_ref().map_or_else(|| format!("[{library}]"), |rule| format!("{library}+{:#x}", rule.function))
        });
        let (name, module) = (symbols.strings.intern(&name), Some(symbols.strings.intern(mapped.name())));
        let function = symbols.functions.intern(Function { name, descriptor: None, module });
        let role = mapped.role();
        let kind = if role == Role::Vm { FrameKind::Vm } else { FrameKind::Native };
        Some(Site {
            frame: symbols.frames.intern(Frame { function, line: None, kind }),
            role,
            rule,
            java: None,
            frame_pointer: OnceCell::new(),
        })
    }

    /// Adds the current frame and moves to its caller. `is_generated` says whether an address is in code that a runtime
    /// has generated.
    pub fn step(&mut self, walk: &mut Walk<'_>, is_generated: &dyn Fn(u64) -> bool) -> (Role, Result<(), End>) {
        // A return address may be the first byte of the next function.
        let address = walk.registers.pc().wrapping_sub(u64::from(!walk.interrupted));
        let Some(site) = self.site(address, walk.target, walk.symbols) else {
            if let Some(frames) = walk.target.generated_frames(address, walk.symbols) {
                walk.frames.extend(frames);
                return (Role::Other, walk.caller_by_frame_pointer().and_then(|caller| walk.return_to(caller)));
            }
            if self.probes.contains(&walk.registers.pc()) {
                let is_caller = |caller: &Registers, target: &dyn Target| self.is_caller(caller, is_generated, target);
                return (Role::Other, probes::step(&self.probes, walk, is_caller));
            }
            if !walk.interrupted && !follows_call(walk.registers.pc(), walk.target) {
                return (Role::Other, Err(End::BadFrame));
            }
            walk.push_named("[unknown]", FrameKind::Unknown);
            return (Role::Other, self.step_without_table(walk, is_generated));
        };
        if let Some(java) = &site.java {
            return (site.role, java.step(walk));
        }
        walk.frames.push(site.frame);
        let role = site.role;
        if walk.registers.fp().is_none() && site.rule.as_ref().is_some_and(Rule::needs_frame_pointer) {
            return (role, self.step_without_frame_pointer(address, walk, is_generated));
        }
        match site.rule.as_ref().map(|rule| rule.step(walk)) {
            None | Some(Err(End::NoUnwindInfo)) => (role, self.step_without_table(walk, is_generated)),
            Some(result) => (role, result),
        }
    }

    /// Steps out of a function that keeps a frame pointer, which the kernel does not tell of a sleeping thread.
    fn step_without_frame_pointer(
        &mut self,
        address: u64,
        walk: &mut Walk<'_>,
        is_generated: &dyn Fn(u64) -> bool,
    ) -> Result<(), End> {
        let Some(Site { rule: Some(rule), frame_pointer, .. }) = self.sites.get(&address) else {
            return Err(End::BadFrame);
        };
        let (pc, sp) = (walk.registers.pc(), walk.registers.sp());
        let distance = frame_pointer.get_or_init(|| {
            let Loaded { module, bias } = self.at(address)?.load(&self.modules, walk.target)?;
            let entry = Registers::new(rule.function.wrapping_add(*bias), 1 << 40, None);
            let machine = Machine::new(walk.arch, entry, StackCopy { base: 0, bytes: &[] });
            explore(module.code(rule.function, *bias)?, machine, SIMULATION_BUDGET, |machine, point| match point {
                Point::Call(next) if next == pc => {
                    let Machine { registers, .. } = machine;
                    registers.fp().and_then(|fp| fp.checked_sub(registers.sp())).filter(|&bytes| bytes < 1 << 24).into()
                }
                _ => Verdict::GoOn,
            })
        });
        // The frame is larger than that if the function has aligned it, so there must be a caller.
        let is_whole = |fp: &u64| {
            walk.stack.word(fp.wrapping_add(8)).is_some_and(|pc| self.contains(pc.wrapping_sub(1)) || is_generated(pc))
        };
        match distance.map(|distance| sp.wrapping_add(distance)).filter(is_whole) {
            Some(fp) => {
                walk.registers.set(Register::FP, Some(fp));
                rule.step(walk)
            }
            None => self.step_without_table(walk, is_generated),
        }
    }

    fn is_caller(&self, caller: &Registers, is_generated: &dyn Fn(u64) -> bool, target: &dyn Target) -> bool {
        (self.at(caller.pc()).is_some() || is_generated(caller.pc())) && follows_call(caller.pc(), target)
    }

    /// Finds the caller from the instructions, or failing that from the frame pointer.
    fn step_without_table(&self, walk: &mut Walk<'_>, is_generated: &dyn Fn(u64) -> bool) -> Result<(), End> {
        if let Some(interrupted) = musl::interrupted_by_signal(&walk.registers, &walk.stack, walk.target) {
            return walk.return_to(interrupted).map(|()| walk.interrupted = true);
        }
        let pc = walk.registers.pc();
        let is_caller = |caller: &Registers| self.is_caller(caller, is_generated, walk.target);
        let loaded = self.at(pc).and_then(|mapped| mapped.load(&self.modules, walk.target));
        let code = loaded.and_then(|loaded| loaded.module.code(pc.wrapping_sub(loaded.bias), loaded.bias));
        let simulated = code.and_then(|code| {
            explore(code, walk.machine(), SIMULATION_BUDGET, |machine, point| match point {
                Point::Return(Some(pc)) => Some(machine.registers_at(pc)).filter(is_caller).into(),
                // A tail call through the procedure linkage table.
                Point::Jump(_) => machine.caller().filter(is_caller).into(),
                _ => Verdict::GoOn,
            })
        });
        let caller = simulated.or_else(|| walk.caller_of_c_by_frame_pointer().filter(is_caller));
        match caller {
            Some(caller) => walk.return_to(caller),
            None if musl::starts_thread(walk.registers.sp(), &walk.stack, walk.target) => Err(End::Root),
            None => Err(End::NoUnwindInfo),
        }
    }
}

/// Whether the instruction before `address` is a call.
pub(crate) fn follows_call(address: u64, target: &dyn Target) -> bool {
    let mut before = [0; CALL_WINDOW];
    target.read(address.wrapping_sub(CALL_WINDOW as u64), &mut before).is_ok() && target.arch().ends_in_call(&before)
}
