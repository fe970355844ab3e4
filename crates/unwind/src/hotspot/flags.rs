//! The JVM's `-XX` flags.

use hashbrown::HashMap;

use super::Error;
use super::structs::{Structs, c_string};
use crate::Memory;

/// Several times as many as any JDK has.
const MOST_FLAGS: u64 = 10_000;

/// The address of each flag's value.
pub struct Flags(HashMap<String, u64>);

impl Flags {
    pub(super) fn read(structs: &Structs, memory: &dyn Memory) -> Result<Self, Error> {
        let owner = if structs.find(&["JVMFlag::flags"]).is_some() { "JVMFlag" } else { "Flag" };
        let field = |name: &str| structs.field(&[&format!("{owner}::{name}")]);
        let (name, address, size) = (field("_name")?, field("_addr")?, structs.size(owner)?);
        let count = field("numFlags")?.read(memory, 0)?.min(MOST_FLAGS);
        let table = memory.bytes(field("flags")?.read(memory, 0)?, (count * size) as usize)?;
        let flags = table.chunks_exact(size as usize).filter_map(|flag| {
            Some((c_string(memory, name.get(flag).filter(|&name| name != 0)?).ok()?, address.get(flag)?))
        });
        Ok(Self(flags.collect()))
    }

    /// Where the flag's value is.
    pub fn address(&self, name: &str) -> Option<u64> {
        self.0.get(name).copied()
    }

    /// Whether this JVM has the boolean flag, and has it on.
    pub fn is_on(&self, name: &str, memory: &dyn Memory) -> bool {
        self.address(name).is_some_and(|address| memory.uint(address, 1) == Ok(1))
    }
}
