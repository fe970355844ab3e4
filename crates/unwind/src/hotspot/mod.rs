//! Frames, threads and objects of a HotSpot JVM, read from outside with the JVM's own tables.

mod activity;
mod anchor;
mod code_cache;
mod code_map;
mod compiled;
mod continuations;
mod flags;
mod guard;
mod heap;
mod inlining;
mod interpreter;
mod locks;
mod methods;
mod nmethod;
mod rationed;
mod read_ahead;
mod release;
mod sources;
mod structs;
mod stubs;
mod threads;
mod unmounted;

use hashbrown::HashMap;

use self::activity::ActivityLayout;
pub use self::activity::{Activity, Identity, Mode, Rest, Status};
use self::anchor::Anchor;
use self::code_cache::{CodeCache, Kind};
use self::continuations::ContinuationLayout;
pub use self::continuations::ENTER_CONTINUATION;
pub use self::flags::Flags;
pub use self::heap::Heap;
use self::interpreter::Interpreter;
use self::locks::Locks;
pub use self::locks::{Holder, Monitor};
use self::methods::Methods;
pub use self::read_ahead::ReadAhead;
pub use self::release::Release;
pub use self::sources::{Origin, external_name};
pub use self::structs::{Field, Structs};
use self::stubs::StubNames;
pub use self::threads::{JavaThread, Threads};
use crate::arch::{Conventions, Registers};
use crate::native::{Loaded, Space, follows_call};
pub use crate::objects::{Class, Held, Object};
use crate::walk::{End, Walk};
use crate::{Memory, ReadError, Target};

/// A JVM cannot be read.
#[derive(Clone, Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(
        "HotSpot {version} has a layout that jlume does not know (it lacks {missing}); try a newer jlume, or `--sampler jfr`"
    )]
    UnknownLayout { version: String, missing: String },
    #[error(
        "HotSpot {0} is newer than JDK {newest}, the last that jlume can read; try a newer jlume, or `--sampler jfr`",
        newest = Release::NEWEST.0
    )]
    TooNew(String),
    #[error("{0} is not a HotSpot JVM; jlume reads HotSpot and GraalVM native images")]
    NotHotSpot(String),
    #[error("cannot read the JVM's library {0}, from its file or from memory; try running jlume as root")]
    Unreadable(String),
    #[error(transparent)]
    Read(#[from] ReadError),
}

/// The stub through which native code calls Java.
struct Entry {
    return_address: u64,
    /// The offset of the anchor in the `JavaCallWrapper` that its frame points to.
    anchor: u64,
}

/// Where a step has taken a walk.
#[expect(clippy::large_enum_variant, reason = "it is only ever returned")]
pub(crate) enum Stepped {
    ToCaller,
    /// To native code that called Java, with the Java frame before that if there is one.
    OutOfJava(Option<Registers>),
}

/// Whether what a round of walks took from the caches was still true.
pub(crate) enum Freshness {
    Fresh,
    Stale {
        /// Whether something that has changed was still running shortly before.
        was_in_use: bool,
    },
}

/// One running JVM.
pub struct HotSpot {
    /// Its description of its own types.
    pub structs: Structs,
    /// Its JDK release.
    pub release: Release,
    /// Its flags.
    pub flags: Flags,
    /// Its threads.
    pub threads: Threads,
    /// Its objects.
    pub heap: Heap,
    conventions: Conventions,
    entry: Entry,
    anchor: Anchor,
    /// Without these three, stacks are still walked.
    activity: Option<ActivityLayout>,
    continuations: Option<ContinuationLayout>,
    locks: Option<Locks>,
    /// What each value of `VirtualThread.state` means, once one has been read.
    virtual_states: HashMap<u64, Status>,
    code: CodeCache,
    methods: Methods,
    interpreter: Interpreter,
    stub_names: StubNames,
    leaves: HashMap<u64, compiled::Leaf>,
    is_frugal: bool,
    has_coarse_code: bool,
    changes: u64,
}

impl HotSpot {
    /// The JVM in `library`, or `None` while it is still starting.
    pub(crate) fn open(
        library: &Loaded,
        path: &str,
        is_frugal: bool,
        target: &dyn Target,
    ) -> Result<Option<Self>, Error> {
        let structs = match Structs::read(library, path, target) {
            Ok(structs) if !structs.is_empty() => structs,
            // The library is being loaded, or the process has ended.
            Ok(_) | Err(Error::Read(_)) => return Ok(None),
            Err(error) => return Err(error),
        };
        match Self::from_structs(structs, library, is_frugal, target) {
            Err(Error::Read(_)) => Ok(None),
            result => result,
        }
    }

    fn from_structs(
        structs: Structs,
        library: &Loaded,
        is_frugal: bool,
        target: &dyn Target,
    ) -> Result<Option<Self>, Error> {
        // The interpreter is generated after the heap, the class space, the code cache and the call stub are set up.
        if structs.field(&["AbstractInterpreter::_code"])?.read(target, 0)? == 0 {
            return Ok(None);
        }
        let release = Release::read(&structs, target)?;
        let flags = Flags::read(&structs, target)?;
        let stub_list = library.module.private(StubNames::LIST_SYMBOL, target);
        Ok(Some(Self {
            entry: Entry {
                return_address: structs.field(&["StubRoutines::_call_stub_return_address"])?.read(target, 0)?,
                anchor: structs.field(&["JavaCallWrapper::_anchor"])?.offset & 0xffff,
            },
            conventions: target.arch().conventions(release.0),
            anchor: Anchor::new(&structs)?,
            code: CodeCache::new(&structs, release, is_frugal, target)?,
            activity: ActivityLayout::new(&structs).ok(),
            continuations: ContinuationLayout::new(&structs),
            locks: Locks::new(&structs),
            virtual_states: HashMap::new(),
            methods: Methods::new(&structs, release, is_frugal)?,
            interpreter: Interpreter::new(&structs)?,
            stub_names: StubNames::new(stub_list.map(|list| list.wrapping_add(library.bias))),
            threads: Threads::new(&structs)?,
            heap: Heap::new(&structs, &flags, release, target)?,
            leaves: HashMap::new(),
            is_frugal,
            has_coarse_code: false,
            changes: 0,
            structs,
            release,
            flags,
        }))
    }

    /// Whether a sample has landed in code that was compiled without DebugNonSafepoints.
    pub fn has_coarse_code(&self) -> bool {
        self.has_coarse_code
    }

    /// Its version, such as `21.0.5+11`.
    pub fn version(&self) -> String {
        let own = &self.structs.version;
        // JDK 8 update 472 calls itself 25.472-b08.
        own.strip_prefix("25.")
            .filter(|_| self.release.0 == 8)
            .map_or_else(|| own.clone(), |update| format!("8u{update}"))
    }

    /// Asks for stacks to be walked sooner after they are copied, as when code changes.
    pub fn ask_for_haste(&mut self) {
        self.changes += 1;
    }

    pub(crate) fn code_changes(&self) -> u64 {
        self.changes + self.code.newest_compilation
    }

    /// Ignores the records that DebugNonSafepoints adds, so that attribution without them can be judged against the
    /// truth. Needs JDK 11.
    #[doc(hidden)]
    pub fn hide_non_safepoint_records(&mut self) {
        self.code.hide_non_safepoint_records();
    }

    /// Whether `address` is reserved for generated code.
    #[inline]
    pub(crate) fn contains(&self, address: u64) -> bool {
        self.code.contains(address)
    }

    /// Adds the Java frames or the stub at the walk's pc, and moves to the caller.
    pub(crate) fn step(&mut self, walk: &mut Walk<'_>, space: &Space) -> Result<Stepped, End> {
        let pc = walk.registers.pc();
        if pc == self.entry.return_address {
            return self.step_entry(walk);
        }
        let blob = self.code.blob(pc, walk.target).ok_or(End::CodeReplaced);
        blob.iter().for_each(|blob| self.note_monitors(blob, walk));
        let stepped = blob.and_then(|blob| match &blob.kind {
            Kind::Method(wrapper) if wrapper.records.is_empty() && self.continuations.is_some() => {
                let sp = walk.registers.sp();
                self.step_compiled(&blob, wrapper, walk).inspect(|()| self.note_continuation(sp, walk))
            }
            Kind::Method(nmethod) => self.step_compiled(&blob, nmethod, walk),
            Kind::Interpreter => self.step_interpreted(&blob, walk, space),
            _ => self.step_stub(&blob, walk, space),
        });
        match stepped {
            Ok(()) => Ok(Stepped::ToCaller),
            Err(End::CodeReplaced | End::BadFrame | End::BetweenFrames) if self.has_ended(walk.target) => {
                Err(End::ProcessEnded)
            }
            Err(end) => {
                self.changes += u64::from(end == End::CodeReplaced);
                Err(end)
            }
        }
    }

    fn has_ended(&self, memory: &dyn Memory) -> bool {
        memory.word(self.entry.return_address).is_err()
    }

    /// Whether a Java method can return to `address`. Stale words on the stack seldom pass.
    fn is_java_return(&mut self, address: u64, target: &dyn Target) -> bool {
        if address == self.entry.return_address {
            return true;
        }
        let Some(blob) = self.contains(address).then(|| self.code.blob(address, target)).flatten() else {
            return false;
        };
        match &blob.kind {
            Kind::Method(nmethod) => {
                nmethod.record_at((address - blob.instructions.start) as u32).is_some()
                    || nmethod.deopt_handlers.contains(&address)
                    // The wrapper that enters a continuation.
                    || nmethod.records.is_empty() && follows_call(address, target)
            }
            Kind::Interpreter => self.interpreter.is_return_entry(address, target),
            Kind::Continuation => true,
            Kind::Stub => blob.name.starts_with("upcall_stub") && follows_call(address, target),
            _ => false,
        }
    }

    /// Checks what this round of walks took from the caches, drops what has changed, and starts the next round.
    pub(crate) fn confirm(&mut self, memory: &dyn Memory) -> Freshness {
        let (blobs, methods) =
            (std::mem::take(&mut self.code.unconfirmed), std::mem::take(&mut self.methods.unconfirmed));
        self.code.round += 1;
        self.methods.round += 1;
        let guards = blobs.iter().flat_map(|blob| &blob.guards).chain(methods.iter().flat_map(|method| &method.guards));
        let broken = guard::broken(guards, memory);
        if broken.is_empty() || self.has_ended(memory) {
            return Freshness::Fresh;
        }
        self.changes += 1;
        let mut was_in_use = false;
        for blob in blobs.iter().filter(|blob| blob.guards.iter().any(|guard| broken.contains(guard))) {
            was_in_use |= blob.uses.is_steady();
            self.code.forget(&blob.addresses);
        }
        let mut has_stale_names = false;
        for method in methods.iter().filter(|method| method.guards.iter().any(|guard| broken.contains(guard))) {
            was_in_use |= method.uses.is_steady();
            has_stale_names = true;
            self.methods.forget(method);
        }
        if has_stale_names {
            // Any scope that this round decoded may have been given one of those names.
            self.leaves.clear();
            self.code.forget_decoded_in(self.code.round - 1);
        }
        Freshness::Stale { was_in_use }
    }
}
