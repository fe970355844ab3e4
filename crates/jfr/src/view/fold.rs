//! How many values become one. Each chunk folds its own, and the results are merged in the order of the file.

use std::collections::BTreeSet;

use super::cell::Cell;
use crate::notation::Scalar;
use crate::notation::time::{Moment, Span};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fold {
    Count,
    Sum,
    Mean,
    Least,
    Most,
    /// The value below which this share of them lies.
    Quantile(f64),
    /// The value of the event that ended first.
    First,
    Last,
    /// The last less the first.
    Change,
    /// How many differ.
    Distinct,
    /// Those that differ.
    Set,
}

/// When an event ended, in nanoseconds since the epoch, and a value of it.
type Timed = (i64, Cell);

/// A fold under way.
#[derive(Clone, Debug, Default)]
pub(super) enum Tally {
    #[default]
    Empty,
    Count(usize),
    Sum(Scalar, usize),
    One(Timed),
    Ends(Box<[Timed; 2]>),
    Values(Vec<Scalar>),
    Set(BTreeSet<Cell>),
}

impl Fold {
    /// Whether it asks when events ended.
    pub fn is_timed(self) -> bool {
        matches!(self, Self::First | Self::Last | Self::Change)
    }

    #[inline]
    pub fn add(self, tally: &mut Tally, time: i64, cell: Cell) {
        let number = if let Cell::Scalar(scalar) = cell { cell.real().map(|_| scalar) } else { None };
        match (self, &mut *tally, number) {
            (Self::Count, Tally::Count(count), _) => *count += 1,
            (Self::Count, ..) => *tally = Tally::Count(1),
            (Self::Sum | Self::Mean, _, Some(number)) => self.merge(tally, Tally::Sum(number, 1)),
            (Self::Quantile(_), Tally::Values(values), Some(number)) => values.push(number),
            (Self::Quantile(_), _, Some(number)) => *tally = Tally::Values(vec![number]),
            (Self::Sum | Self::Mean | Self::Quantile(_), _, None) => {}
            (Self::Distinct | Self::Set, Tally::Set(set), _) => drop(set.insert(cell)),
            (Self::Distinct | Self::Set, ..) => *tally = Tally::Set([cell].into()),
            (Self::Least | Self::Most | Self::Change, ..) if cell == Cell::Missing => {}
            _ => self.merge(tally, Tally::One((time, cell))),
        }
    }

    /// Takes in a tally of events that come later in the file.
    #[inline]
    pub fn merge(self, tally: &mut Tally, later: Tally) {
        match (&mut *tally, later) {
            (Tally::Empty, later) => *tally = later,
            (Tally::Count(count), Tally::Count(more)) => *count += more,
            (Tally::Sum(sum, count), Tally::Sum(more, others)) => {
                (*sum, *count) = (combine(*sum, more, 1), *count + others)
            }
            (Tally::Values(values), Tally::Values(more)) => values.extend(more),
            (Tally::Set(set), Tally::Set(more)) => set.extend(more),
            (Tally::One(kept), Tally::One(new)) => match self {
                Self::Change if new.0 < kept.0 => *tally = Tally::Ends([new, kept.clone()].into()),
                Self::Change => *tally = Tally::Ends([kept.clone(), new].into()),
                Self::First if new.0 < kept.0 => *kept = new,
                Self::Last if new.0 >= kept.0 => *kept = new,
                Self::Least if new.1 < kept.1 => *kept = new,
                Self::Most if new.1 > kept.1 => *kept = new,
                _ => {}
            },
            (Tally::Ends(ends), Tally::One(new)) if new.0 < ends[0].0 => ends[0] = new,
            (Tally::Ends(ends), Tally::One(new)) if new.0 >= ends[1].0 => ends[1] = new,
            (_, Tally::Ends(ends)) => ends.into_iter().for_each(|end| self.merge(tally, Tally::One(end))),
            _ => {}
        }
    }

    pub fn finish(self, tally: Tally) -> Cell {
        Cell::Scalar(match (self, tally) {
            (Self::Count | Self::Distinct, Tally::Empty) => return Cell::count(0),
            (_, Tally::Empty) => return Cell::Missing,
            (_, Tally::Count(count)) => return Cell::count(count),
            (Self::Distinct, Tally::Set(set)) => return Cell::count(set.len()),
            (_, Tally::Set(set)) => return Cell::List(set.into_iter().collect()),
            (Self::Mean, Tally::Sum(sum, count)) => like(sum, sum.real().unwrap_or(0.0) / count as f64, f64::round),
            (_, Tally::Sum(sum, _)) => sum,
            (Self::Quantile(share), Tally::Values(values)) => quantile(values, share),
            (_, Tally::Values(_)) => return Cell::Missing,
            // What began and never ended.
            (Self::Change, Tally::One((_, Cell::Scalar(Scalar::Moment(_))))) => Scalar::Span(Span::FOREVER),
            (Self::Change, Tally::One((_, Cell::Scalar(only)))) => combine(only, only, -1),
            (_, Tally::One((_, cell))) => return cell,
            (_, Tally::Ends(ends)) => match *ends {
                [(_, Cell::Scalar(first)), (_, Cell::Scalar(last))] => combine(last, first, -1),
                _ => return Cell::Missing,
            },
        })
    }
}

/// `left + sign * right`.
#[inline]
fn combine(left: Scalar, right: Scalar, sign: i8) -> Scalar {
    let whole = |left: i128, right: i128| left.saturating_add(i128::from(sign) * right);
    match (left, right) {
        (Scalar::Integer(left), Scalar::Integer(right)) => Scalar::Integer(whole(left, right)),
        (Scalar::Span(Span(left)), Scalar::Span(Span(right)))
        | (Scalar::Moment(Moment(left)), Scalar::Moment(Moment(right))) => Scalar::Span(Span(whole(left, right))),
        _ => Scalar::Double(left.real().unwrap_or(0.0) + f64::from(sign) * right.real().unwrap_or(0.0)),
    }
}

/// `real` as a span if `example` is one, made `whole`.
fn like(example: Scalar, real: f64, whole: fn(f64) -> f64) -> Scalar {
    if let Scalar::Span(_) = example { Scalar::Span(Span(whole(real) as i128)) } else { Scalar::Double(real) }
}

/// Interpolates at rank `(n + 1) * share` among `n` values, of which there is one at least.
fn quantile(mut values: Vec<Scalar>, share: f64) -> Scalar {
    let rank = ((values.len() + 1) as f64 * share).clamp(1.0, values.len() as f64);
    let (_, &mut below, above) = values.select_nth_unstable(rank as usize - 1);
    let [low, high] = [below, *above.iter().min().unwrap_or(&below)].map(|value| value.real().unwrap_or(0.0));
    like(below, low + rank.fract() * (high - low), f64::trunc)
}
