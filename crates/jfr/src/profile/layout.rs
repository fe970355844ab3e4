//! Reading a few chosen fields of a type at the speed of code written for it.

use crate::reader::input::Input;
use crate::{Field, Kind, Metadata, Type};

#[derive(Clone, Copy)]
enum Step<'c> {
    Varint,
    Byte,
    Float,
    Skip(&'c Field),
}

/// How to get `N` numbers out of a value: integers and pool keys as stored, booleans as 0 or 1, floats as their bits.
pub(super) struct Layout<'c, const N: usize> {
    metadata: &'c Metadata,
    /// Each with the slot that it fills, or `N`.
    steps: Vec<(Step<'c>, usize)>,
    fields: [Option<&'c Field>; N],
}

impl<'c, const N: usize> Layout<'c, N> {
    /// Chooses the fields with these names. One that the type lacks, or that is no number, reads as 0.
    pub fn new(metadata: &'c Metadata, ty: &'c Type, names: [&str; N]) -> Self {
        let mut fields = [None; N];
        let mut steps = Vec::new();
        for field in &ty.fields {
            let step = match field.kind {
                _ if field.is_varint() => Step::Varint,
                Kind::Boolean | Kind::Byte if !field.is_array => Step::Byte,
                Kind::Float if !field.is_array => Step::Float,
                _ => Step::Skip(field),
            };
            let slot = names.iter().position(|name| *name == &*field.name).filter(|_| !matches!(step, Step::Skip(_)));
            slot.inspect(|slot| fields[*slot] = Some(field));
            steps.push((step, slot.unwrap_or(N)));
        }
        Self { metadata, steps, fields }
    }

    /// Stops reading after the last chosen field.
    pub fn trimmed(mut self) -> Self {
        self.steps.truncate(self.steps.iter().rposition(|(_, slot)| *slot < N).map_or(0, |last| last + 1));
        self
    }

    /// The field that fills a slot.
    #[inline]
    pub fn field(&self, slot: usize) -> Option<&'c Field> {
        self.fields[slot]
    }

    #[inline]
    pub fn read(&self, input: &mut Input) -> Option<[u64; N]> {
        let mut values = [0; N];
        for &(step, slot) in &self.steps {
            let value = match step {
                Step::Varint => input.varint()?,
                Step::Byte => input.byte()?.into(),
                Step::Float => u32::from_be_bytes(input.array()?).into(),
                Step::Skip(field) => self.metadata.skip_field(input, field, 0).map(|()| 0)?,
            };
            if let Some(slot) = values.get_mut(slot) {
                *slot = value;
            }
        }
        Some(values)
    }
}
