//! DWARF call frame information: `.eh_frame` and `.debug_frame`.

use std::ops::Range;
use std::sync::OnceLock;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, Encoding, EndianSlice, EvaluationResult,
    Expression, Format, LittleEndian, RegisterRule, UnwindContext, UnwindExpression, UnwindSection, Value, Vendor,
};

use crate::Bytes;
use crate::arch::{Arch, Register, Registers};
use crate::walk::{End, Walk};

type Slice<'a> = EndianSlice<'a, LittleEndian>;

/// Part of a file, and its address in that file's terms.
#[derive(Clone)]
pub(super) struct Section {
    pub bytes: Range<usize>,
    pub address: u64,
}

/// One table of call frame information.
pub(super) struct Table {
    file: Bytes,
    frames: Section,
    is_eh_frame: bool,
    /// `.eh_frame_hdr`, which holds an index.
    header: Option<Section>,
    /// Where there is none: each entry's first address and offset, sorted.
    index: OnceLock<Vec<(u64, usize)>>,
}

/// How to get from one instruction's frame to its caller's.
#[derive(Debug)]
pub(super) struct Rule {
    /// The address at which the function starts, in the file's terms.
    pub function: u64,
    /// The caller's stack pointer.
    cfa: Formula,
    saved: Box<[(Register, Saved)]>,
    /// Whether this is the frame that the kernel makes for a signal handler.
    is_signal: bool,
}

#[derive(Debug)]
enum Formula {
    Sum(Register, i64),
    Expression(Box<[u8]>),
}

#[derive(Debug)]
enum Saved {
    AtCfa(i64),
    At(Formula),
    Is(Formula),
}

impl Table {
    /// The `.eh_frame` that an `.eh_frame_hdr` points to. `locate` finds the bytes from an address on.
    pub fn indexed(file: Bytes, header: Section, locate: impl Fn(u64) -> Option<Section>) -> Option<Self> {
        let bases = BaseAddresses::default().set_eh_frame_hdr(header.address);
        let parsed =
            EhFrameHdr::new((*file).as_ref().get(header.bytes.clone())?, LittleEndian).parse(&bases, 8).ok()?;
        let frames = locate(parsed.eh_frame_ptr().direct().ok()?)?;
        let header = parsed.table().map(|_| header);
        Some(Self { header, ..Self::plain(file, frames, true) })
    }

    pub fn plain(file: Bytes, frames: Section, is_eh_frame: bool) -> Self {
        Self { file, frames, is_eh_frame, header: None, index: OnceLock::new() }
    }

    /// The rule for the instruction at `address`.
    pub fn rule(&self, address: u64, arch: Arch) -> Option<Rule> {
        let bytes = (*self.file).as_ref().get(self.frames.bytes.clone())?;
        let vendor = if arch == Arch::Aarch64 { Vendor::AArch64 } else { Vendor::Default };
        if self.is_eh_frame {
            let mut section = EhFrame::new(bytes, LittleEndian);
            section.set_vendor(vendor);
            self.rule_in(&section, address, arch)
        } else {
            let mut section = DebugFrame::new(bytes, LittleEndian);
            section.set_vendor(vendor);
            self.rule_in(&section, address, arch)
        }
    }

    fn rule_in<'a, S: UnwindSection<Slice<'a>>>(&self, section: &S, address: u64, arch: Arch) -> Option<Rule> {
        let bases = BaseAddresses::default().set_eh_frame(self.frames.address);
        let offset = self.entry_offset(section, &bases, address)?;
        let entry = section.fde_from_offset(&bases, offset.into(), S::cie_from_offset).ok()?;
        let mut context = UnwindContext::new();
        let row = entry.unwind_info_for_address(section, &bases, &mut context, address).ok()?;
        let expression = |expression: &UnwindExpression<usize>| {
            Some(Formula::Expression(expression.get(section).ok()?.0.slice().into()))
        };
        let cfa = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => Formula::Sum(arch.dwarf_register(register.0)?, *offset),
            CfaRule::Expression(bytes) => expression(bytes)?,
        };
        let saved = row.registers().filter_map(|(register, rule)| {
            let saved = match rule {
                RegisterRule::Offset(offset) => Saved::AtCfa(*offset),
                RegisterRule::Expression(bytes) => Saved::At(expression(bytes)?),
                RegisterRule::ValExpression(bytes) => Saved::Is(expression(bytes)?),
                RegisterRule::Register(other) => Saved::Is(Formula::Sum(arch.dwarf_register(other.0)?, 0)),
                _ => return None,
            };
            let is_return_address = *register == entry.cie().return_address_register();
            Some((if is_return_address { Register::PC } else { arch.dwarf_register(register.0)? }, saved))
        });
        Some(Rule {
            function: entry.initial_address(),
            cfa,
            saved: saved.collect(),
            is_signal: entry.is_signal_trampoline(),
        })
    }

    fn entry_offset<'a, S: UnwindSection<Slice<'a>>>(
        &self,
        section: &S,
        bases: &BaseAddresses,
        address: u64,
    ) -> Option<usize> {
        if let Some(header) = &self.header {
            let bases = bases.clone().set_eh_frame_hdr(header.address);
            let header = EhFrameHdr::new((*self.file).as_ref().get(header.bytes.clone())?, LittleEndian);
            let entry = header.parse(&bases, 8).ok()?.table()?.lookup(address, &bases).ok()?.direct().ok()?;
            return usize::try_from(entry.checked_sub(self.frames.address)?).ok();
        }
        let index = self.index.get_or_init(|| {
            let mut entries = section.entries(bases);
            let mut index = Vec::new();
            while let Ok(Some(entry)) = entries.next() {
                if let CieOrFde::Fde(partial) = entry {
                    index.extend(
                        partial.parse(S::cie_from_offset).map(|entry| (entry.initial_address(), entry.offset())),
                    );
                }
            }
            index.sort_unstable();
            index
        });
        Some(index[index.partition_point(|entry| entry.0 <= address).checked_sub(1)?].1)
    }
}

impl Rule {
    /// Whether the frame is found from the frame pointer.
    pub fn needs_frame_pointer(&self) -> bool {
        matches!(self.cfa, Formula::Sum(Register::FP, _))
    }

    /// Moves the walk to the caller.
    pub fn step(&self, walk: &mut Walk<'_>) -> Result<(), End> {
        // A thread's first function says so by having no return address. A leaf leaves it in the link register.
        let link = walk.arch.link_register().and_then(|link| walk.registers.get(link));
        if link.is_none() && self.saved.iter().all(|(register, _)| *register != Register::PC) {
            let is_leaf = walk.interrupted && walk.arch.link_register().is_some();
            return Err(if is_leaf { End::NoUnwindInfo } else { End::Root });
        }
        let cfa = self.cfa.evaluate(walk, None).ok_or(End::NoUnwindInfo)?;
        let mut caller = walk.registers;
        walk.arch.forget_scratch(&mut caller);
        caller.set(Register::PC, link);
        caller.set_sp(cfa);
        for (register, saved) in &self.saved {
            let address = match saved {
                Saved::AtCfa(offset) => cfa.wrapping_add_signed(*offset),
                Saved::At(formula) => formula.evaluate(walk, Some(cfa)).ok_or(End::NoUnwindInfo)?,
                Saved::Is(formula) => {
                    caller.set(*register, formula.evaluate(walk, Some(cfa)));
                    continue;
                }
            };
            if *register == Register::PC {
                caller.set_pc(walk.word(address)?);
            } else if address >= walk.registers.sp() {
                // Epilogues keep the rule of a register that they have already popped.
                caller.set(*register, walk.stack.word(address));
            }
        }
        caller.set_pc(walk.arch.unsigned(caller.pc(), walk.stack.base));
        if caller.pc() == 0 {
            return Err(End::Root);
        }
        walk.return_to(caller)?;
        walk.interrupted = self.is_signal;
        Ok(())
    }
}

impl Formula {
    fn evaluate(&self, walk: &Walk<'_>, cfa: Option<u64>) -> Option<u64> {
        let registers: &Registers = &walk.registers;
        let bytes = match self {
            Self::Sum(register, offset) => return Some(registers.get(*register)?.wrapping_add_signed(*offset)),
            Self::Expression(bytes) => bytes,
        };
        let encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 4 };
        let mut evaluation = Expression(EndianSlice::new(bytes, LittleEndian)).evaluation(encoding);
        evaluation.set_max_iterations(64);
        cfa.into_iter().for_each(|cfa| evaluation.set_initial_value(cfa));
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => return evaluation.value_result()?.to_u64(u64::MAX).ok(),
                EvaluationResult::RequiresRegister { register, .. } => evaluation
                    .resume_with_register(Value::Generic(registers.get(walk.arch.dwarf_register(register.0)?)?)),
                EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                    evaluation.resume_with_memory(Value::Generic(walk.stack.word(address)?))
                }
                _ => return None,
            };
        }
    }
}
