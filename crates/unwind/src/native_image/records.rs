//! Frame records: for each call site, the chain of inlined methods and their lines.

use std::num::NonZeroU32;

use super::names::MethodId;

/// No compiler inlines deeper. It ends a chain that loops.
const MAX_INLINED: usize = 1024;

/// The first value of a record that also describes local variables, in code that can be deoptimised.
const LONG_FORM: i64 = -1;

/// The fields of one frame, which is how the releases differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layout {
    /// Class, name, line: GraalVM 22.
    Bare,
    /// Then a method id: 23.0.
    WithId,
    /// A bytecode index before that id: 23.1 and 24.0.
    WithIndexAndId,
    /// A row of the method table, line, bytecode index: from 24.1.
    Row,
}

/// One frame of a record.
#[derive(Clone, Copy, Debug)]
pub(super) struct RecordFrame {
    pub method: MethodId,
    pub line: Option<NonZeroU32>,
}

/// All records of an image.
#[derive(Debug)]
pub(super) struct Records {
    pub bytes: Vec<u8>,
    pub layout: Layout,
    /// The method table, in [`Layout::Row`].
    pub rows: Vec<MethodId>,
}

impl Records {
    /// Shows the frames of the record at `place` to `visit`, innermost first; a record in the long form has none.
    /// Returns `None` if the record is malformed.
    #[inline]
    pub fn decode(&self, place: u32, mut visit: impl FnMut(RecordFrame) -> Option<()>) -> Option<()> {
        let mut main = self.at(place.into())?;
        let mut successor = None;
        for depth in 0..MAX_INLINED {
            let (frame, is_last, next) = match successor {
                Some(place) => self.shared_frame(place)?,
                None => match main.signed()? {
                    LONG_FORM => return (depth == 0).then_some(()),
                    pointer @ ..0 => self.shared_frame(-2 - pointer)?,
                    first => self.frame(first, &mut main)?,
                },
            };
            visit(frame)?;
            if is_last {
                return next.is_none().then_some(());
            }
            successor = next;
        }
        None
    }

    fn at(&self, place: i64) -> Option<Varints<'_>> {
        self.bytes.get(usize::try_from(place).ok()?..).map(Varints)
    }

    #[inline]
    fn shared_frame(&self, place: i64) -> Option<(RecordFrame, bool, Option<i64>)> {
        let mut input = self.at(place)?;
        self.frame(input.signed()?, &mut input)
    }

    /// A frame, whether it is the last, and the place of its successor if it names one.
    #[inline]
    fn frame(&self, first: i64, input: &mut Varints) -> Option<(RecordFrame, bool, Option<i64>)> {
        let first = u32::try_from(first).ok()?;
        let (method, line, has_successor) = if self.layout == Layout::Row {
            (*self.rows.get(first as usize).filter(|_| first != 0)?, input.signed()?, input.signed()? < 0)
        } else {
            let (name, line) = (input.signed()?, input.signed()?);
            for _ in 0..self.layout as usize {
                input.unsigned()?;
            }
            let method = MethodId { class: first, name: u32::try_from(if name < 0 { !name } else { name }).ok()? };
            (method, line, name < 0)
        };
        let successor = if has_successor { Some(input.signed()?) } else { None };
        // Lines are stored with an addend that keeps them from zero, so that their sign can mark the last frame.
        let stored = u32::try_from(line.unsigned_abs()).ok().filter(|stored| *stored != 0)?;
        let addend = if self.layout == Layout::Bare { 2 } else { 3 };
        Some((RecordFrame { method, line: NonZeroU32::new(stored.saturating_sub(addend)) }, line < 0, successor))
    }
}

/// Numbers in the UNSIGNED5 coding of Pack200, widened to 64 bits.
struct Varints<'a>(&'a [u8]);

impl Varints<'_> {
    #[inline]
    fn unsigned(&mut self) -> Option<u64> {
        let mut value = 0u64;
        for shift in (0..=60).step_by(6) {
            let byte = *self.0.split_off_first()?;
            value = value.wrapping_add(u64::from(byte) << shift);
            if byte < 192 {
                break;
            }
        }
        Some(value)
    }

    #[inline]
    fn signed(&mut self) -> Option<i64> {
        self.unsigned().map(|value| (value >> 1).cast_signed() ^ -(value & 1).cast_signed())
    }
}
