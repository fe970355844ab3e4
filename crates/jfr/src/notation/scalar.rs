//! Values without parts, read as their field's annotations say.

use std::cmp::Ordering;
use std::fmt::{self, Display, Formatter};
use std::hash::{Hash, Hasher};

use super::number::{Amount, Fixed, Shortest};
use super::time::{Moment, Span};
use crate::{Field, Header, Value};

/// What a number counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Unit {
    #[default]
    Plain,
    /// A length of time, in steps of so many nanoseconds, or in ticks.
    Span(Option<i64>),
    /// A moment, in steps of so many nanoseconds since the epoch, or in ticks.
    Moment(Option<i64>),
    /// A fraction of one, shown in percent.
    Share,
    Data {
        bits: bool,
        per_second: bool,
    },
    Address,
    Hertz,
}

/// How to read a field.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Meaning {
    pub unit: Unit,
    unsigned: bool,
}

impl Meaning {
    pub fn of(field: &Field) -> Self {
        let has = |name| field.annotations.get(name).is_some();
        let value = |name| field.annotations.value(name);
        let per_second = has("jdk.jfr.Frequency");
        let unit = match (value("jdk.jfr.Timespan"), value("jdk.jfr.Timestamp"), value("jdk.jfr.DataAmount")) {
            (Some("TICKS"), ..) => Unit::Span(None),
            (Some("NANOSECONDS"), ..) => Unit::Span(Some(1)),
            (Some("MICROSECONDS"), ..) => Unit::Span(Some(1_000)),
            (Some("MILLISECONDS"), ..) => Unit::Span(Some(1_000_000)),
            (Some("SECONDS"), ..) => Unit::Span(Some(1_000_000_000)),
            (_, Some("TICKS"), _) => Unit::Moment(None),
            (_, Some("MILLISECONDS_SINCE_EPOCH"), _) => Unit::Moment(Some(1_000_000)),
            (_, Some("NANOSECONDS_SINCE_EPOCH"), _) => Unit::Moment(Some(1)),
            _ if has("jdk.jfr.Percentage") => Unit::Share,
            (.., Some(unit @ ("BITS" | "BYTES"))) => Unit::Data { bits: unit == "BITS", per_second },
            _ if has("jdk.jfr.MemoryAddress") => Unit::Address,
            _ if per_second => Unit::Hertz,
            _ => Unit::Plain,
        };
        Self { unit, unsigned: has("jdk.jfr.Unsigned") }
    }

    /// `value` as a scalar, unless it is null, a string, an object or an array.
    #[inline]
    pub fn read(self, value: &Value, clock: &Header) -> Option<Scalar> {
        let integer = match *value {
            Value::Boolean(value) => return Some(Scalar::Boolean(value)),
            Value::Char(value) => return Some(Scalar::Char(value)),
            Value::Float(value) => return Some(Scalar::Float(value)),
            Value::Double(value) => return Some(Scalar::Double(value)),
            Value::Byte(value) if self.unsigned => value.cast_unsigned().into(),
            Value::Short(value) if self.unsigned => value.cast_unsigned().into(),
            Value::Int(value) if self.unsigned => value.cast_unsigned().into(),
            _ => value.as_i64()?,
        };
        let times = |step: i64| i128::from(integer) * i128::from(step);
        Some(match (self.unit, integer) {
            (Unit::Span(_), i64::MIN) => Scalar::Span(Span::UNKNOWN),
            (Unit::Span(_), i64::MAX) => Scalar::Span(Span::FOREVER),
            (Unit::Span(step), _) => Scalar::Span(Span(step.map_or_else(|| clock.nanos(integer).into(), times))),
            (Unit::Moment(_), i64::MIN) => Scalar::Moment(Moment::UNKNOWN),
            (Unit::Moment(step), _) => {
                Scalar::Moment(Moment(step.map_or_else(|| clock.epoch_nanos(integer).into(), times)))
            }
            _ if self.unsigned => Scalar::Integer(integer.cast_unsigned().into()),
            _ if matches!(value, Value::Int(i32::MIN) | Value::Long(i64::MIN)) => Scalar::Unset(integer),
            _ => Scalar::Integer(integer.into()),
        })
    }
}

/// A value without parts. It displays as Java's `toString`, with moments in UTC.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Scalar {
    Boolean(bool),
    Char(u16),
    Integer(i128),
    /// The least `int` or `long`, which writers use for no value.
    Unset(i64),
    Float(f32),
    Double(f64),
    Span(Span),
    Moment(Moment),
}

impl Scalar {
    /// Whether it is one of the values that stand for none.
    pub fn is_missing(self) -> bool {
        match self {
            Self::Unset(_) | Self::Span(Span::UNKNOWN) | Self::Moment(Moment::UNKNOWN) => true,
            _ => self.real().is_some_and(|real| real.is_nan() || real == f64::NEG_INFINITY),
        }
    }

    /// A number, or a span's nanoseconds.
    pub fn real(self) -> Option<f64> {
        match self {
            Self::Integer(integer) | Self::Span(Span(integer)) => Some(integer as f64),
            Self::Float(real) => Some(real.into()),
            Self::Double(real) => Some(real),
            _ => None,
        }
    }

    /// A number with its unit, unless it has none. `exact` keeps digits that people would skip.
    pub fn with_unit(self, unit: Unit, exact: bool) -> Option<String> {
        let real = self.real()?;
        let whole = if let Self::Integer(integer) = self { integer as i64 } else { real as i64 };
        Some(match unit {
            Unit::Share => format!("{}%", Fixed(100.0 * real, if exact { 9 } else { 2 })),
            Unit::Data { bits, per_second } if exact => {
                let (plural, rate) = (if whole > 1 { "s" } else { "" }, if per_second { "/s" } else { "" });
                format!("{whole} {}{plural}{rate}", if bits { "bit" } else { "byte" })
            }
            Unit::Data { bits, per_second } => Amount { count: whole, bits, per_second }.to_string(),
            Unit::Address => format!("0x{whole:08X}"),
            Unit::Hertz => format!("{self} Hz"),
            Unit::Plain | Unit::Span(_) | Unit::Moment(_) => return None,
        })
    }

    /// Its kind, and its place among others of that kind.
    fn rank(self) -> (u8, i128) {
        let ordered = |real: f64| {
            let magnitude = i128::from(real.abs().to_bits());
            if real < 0.0 { -magnitude } else { magnitude }
        };
        match self {
            Self::Boolean(value) => (0, value.into()),
            Self::Char(value) => (1, value.into()),
            Self::Integer(value) => (2, value),
            Self::Unset(value) => (2, value.into()),
            Self::Float(value) => (3, ordered(value.into())),
            Self::Double(value) => (3, ordered(value)),
            Self::Span(Span(nanos)) => (4, nanos),
            Self::Moment(Moment(nanos)) => (5, nanos),
        }
    }
}

impl Display for Scalar {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match *self {
            Self::Boolean(value) => value.fmt(out),
            Self::Char(unit) => char::from_u32(unit.into()).unwrap_or(char::REPLACEMENT_CHARACTER).fmt(out),
            Self::Integer(value) => out.write_str(itoa::Buffer::new().format(value)),
            Self::Unset(value) => value.fmt(out),
            Self::Float(value) => Shortest(value).fmt(out),
            Self::Double(value) => Shortest(value).fmt(out),
            Self::Span(span) => span.fmt(out),
            Self::Moment(Moment::UNKNOWN) => out.write_str("-999999999-01-01T00:00+18:00"),
            Self::Moment(moment) => moment.at_offset(0).fmt(out),
        }
    }
}

impl Ord for Scalar {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank().cmp(&other.rank())
    }
}

impl PartialOrd for Scalar {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        self.rank() == other.rank()
    }
}

impl Eq for Scalar {}

impl Hash for Scalar {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.rank().hash(state);
    }
}
