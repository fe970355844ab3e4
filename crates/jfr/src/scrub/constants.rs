//! Finds the constants that a chunk's remaining events need, so that all others can be left out.

use crate::encode::{Output, PoolOutput};
use crate::reader::MAX_DEPTH;
use crate::reader::input::{Input, encoding};
use crate::{Chunk, Field, Kind, Type, TypeIndex};

pub(super) struct Constants<'c> {
    chunk: &'c Chunk<'c>,
    /// By type and slot, the key of each constant that is needed.
    needed: Vec<Vec<Option<u64>>>,
    /// Needed constants whose own references are still to be followed.
    pending: Vec<(TypeIndex, usize)>,
}

impl<'c> Constants<'c> {
    pub fn new(chunk: &'c Chunk<'c>) -> Self {
        let needed = chunk.metadata().types.iter().map(|ty| vec![None; chunk.pool(ty.index).len()]).collect();
        Self { chunk, needed, pending: Vec::new() }
    }

    /// Lets `keep` keep the constants of one event, and takes that back if it fails.
    #[inline]
    pub fn all_or_none<T>(&mut self, keep: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let before = self.pending.len();
        let kept = keep(self);
        if kept.is_none() {
            self.pending.drain(before..).for_each(|(ty, slot)| self.needed[ty][slot] = None);
        }
        kept
    }

    /// Keeps what the value of `field` at `input` refers to, and passes it. `None` means damage.
    pub fn keep_field(&mut self, input: &mut Input, field: &Field, depth: u32) -> Option<()> {
        let ty = &self.chunk.metadata()[field.ty];
        if !field.is_pooled && ty.kind != Kind::String && ty.fields.is_empty() {
            return self.chunk.metadata().skip_field(input, field, depth);
        }
        for _ in 0..if field.is_array { input.count()? } else { 1 } {
            if field.is_pooled {
                self.keep(ty.index, input.varint()?);
            } else {
                self.keep_value(input, ty, depth)?;
            }
        }
        Some(())
    }

    fn keep_value(&mut self, input: &mut Input, ty: &Type, depth: u32) -> Option<()> {
        match ty.kind {
            Kind::String if input.clone().byte()? == encoding::POOLED => {
                input.byte();
                self.keep(ty.index, input.varint()?);
                Some(())
            }
            Kind::Struct if depth < MAX_DEPTH => {
                ty.fields.iter().try_for_each(|field| self.keep_field(input, field, depth + 1))
            }
            _ => self.chunk.metadata().skip_value(input, ty, depth),
        }
    }

    #[inline]
    fn keep(&mut self, ty: TypeIndex, key: u64) {
        if let Some(slot) = self.chunk.pool(ty).slot(key)
            && self.needed[ty][slot].replace(key).is_none()
        {
            self.pending.push((ty, slot));
        }
    }

    /// Writes a checkpoint that has the kept constants and all that they refer to.
    pub fn write(mut self, out: &mut Output) {
        let (chunk, metadata) = (self.chunk, self.chunk.metadata());
        while let Some((ty, slot)) = self.pending.pop() {
            // The pool holds only values that could be passed whole.
            self.keep_value(&mut Input::new(chunk.bytes(), chunk.pool(ty).range(slot).start), &metadata[ty], 0);
        }
        let pool = |(ty, keys): (&Type, &Vec<Option<u64>>)| {
            let mut pool = PoolOutput::default();
            for (slot, key) in keys.iter().enumerate().filter_map(|(slot, key)| Some((slot, (*key)?))) {
                pool.add(key).raw(&chunk.bytes()[chunk.pool(ty.index).range(slot)]);
            }
            (ty.id, pool)
        };
        let pools: Vec<_> = metadata.types.iter().zip(&self.needed).map(pool).collect();
        out.checkpoint(chunk.header().start_ticks.cast_unsigned(), pools.iter().map(|(id, pool)| (*id, pool)));
    }
}
