//! What each stack says, found in one pass over all of them.

use jlume_model::{FrameKind, StackId, StringId, Symbols};

use super::signs::Signs;
use crate::{Owner, Ownership};

/// Whose instructions a stack's innermost frame ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Code {
    #[default]
    Java,
    /// The JVM, and the libraries that it calls.
    Vm,
    Native,
    Kernel,
}

/// What one stack says.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    /// The innermost application method, and the stack of its caller.
    pub culprit: Option<StringId>,
    pub caller: Option<StackId>,
    /// The method that the culprit called.
    pub callee: Option<StringId>,
    /// The innermost Java method.
    pub method: Option<StringId>,
    /// How many application frames there are.
    pub depth: u8,
    /// The signs of all frames, and of the culprit's with those that it called.
    pub all: Signs,
    pub inner: Signs,
    pub code: Code,
    /// Whether a framework, and not merely its launcher, has called the application.
    pub is_dispatched: bool,
}

/// By stack index.
pub fn read(symbols: &Symbols, ownership: &Ownership) -> Vec<Reading> {
    let mut names: Vec<Option<(Signs, bool)>> = vec![None; symbols.strings.len()];
    let mut readings: Vec<Reading> = Vec::with_capacity(symbols.stacks.len());
    for (_, stack) in symbols.stacks.iter() {
        let frame = symbols[stack.frame];
        let name = symbols[frame.function].name;
        let owner = ownership.of(name);
        let (signs, is_glue) =
            *names[name.index()].get_or_insert_with(|| (Signs::of(&symbols[name], owner), is_glue(&symbols[name])));
        let mut it = stack.parent.map_or_else(Reading::default, |parent| readings[parent.index()]);
        (it.all, it.inner) = (it.all.with(signs), it.inner.with(signs));
        it.code = code(it, frame.kind, owner, signs);
        if owner == Owner::Application && !(signs.has(Signs::HELPER) && it.culprit.is_some()) {
            it.is_dispatched &= it.culprit.is_some() || !signs.has(Signs::MAIN);
            (it.culprit, it.caller, it.callee) = (Some(name), stack.parent, None);
            (it.depth, it.inner) = (it.depth.saturating_add(1), signs);
        } else if matches!(owner, Owner::Framework | Owner::Jdk) && !is_glue {
            it.callee = it.callee.or(Some(name));
            it.is_dispatched |= it.culprit.is_none() && (owner == Owner::Framework || signs.has(Signs::SERVER));
        }
        it.method = if owner == Owner::System { it.method } else { Some(name) };
        readings.push(it);
    }
    readings
}

/// Frames that only pass a call on.
fn is_glue(name: &str) -> bool {
    name.contains("$$Lambda") || name.starts_with("java.lang.invoke.") && !name.contains("$Lookup.")
}

fn code(caller: Reading, kind: FrameKind, owner: Owner, signs: Signs) -> Code {
    match kind {
        FrameKind::Kernel => Code::Kernel,
        FrameKind::Vm => Code::Vm,
        FrameKind::NativeMethod => Code::Native,
        _ if owner != Owner::System => Code::Java,
        _ if signs.has(Signs::SYSTEM_CALL) => Code::Kernel,
        // Without kinds, the JVM's stubs and runtime look like any native code, so only a JNI function counts.
        _ if signs.has(Signs::JNI) => Code::Native,
        FrameKind::Native if caller.code == Code::Java && caller.method.is_some() => Code::Native,
        _ => caller.code,
    }
}
