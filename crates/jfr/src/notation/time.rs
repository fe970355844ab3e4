//! Lengths of time and moments as Java writes them.

use std::fmt::{self, Display, Formatter};

use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::number::Fixed;

const MILLISECOND: i128 = 1_000_000;
const SECOND: i128 = 1_000 * MILLISECOND;
const MINUTE: i128 = 60 * SECOND;
const HOUR: i128 = 60 * MINUTE;
const DAY: i128 = 24 * HOUR;

/// A length of time in nanoseconds. It displays in ISO 8601: `PT1M0.25S`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Span(pub i128);

impl Span {
    /// The least that `java.time.Duration` holds, which stands for no value.
    pub const UNKNOWN: Self = Self(i64::MIN as i128 * SECOND);
    /// The most that it holds, which stands for no limit.
    pub const FOREVER: Self = Self(i64::MAX as i128 * SECOND + SECOND - 1);

    /// Three significant digits up to a minute, and two units above: `0.0125 ms`, `1.50 s`, `3 h 20 m`.
    /// Milliseconds get `decimals` instead, if given.
    pub fn rounded(self, decimals: Option<u8>) -> String {
        let nanos = self.0.abs();
        let step = match nanos {
            ..MINUTE => 10i128.pow(nanos.max(100).ilog10() - 2),
            MINUTE..HOUR => SECOND,
            HOUR..DAY => MINUTE,
            _ => HOUR,
        };
        let nanos = (nanos + step / 2) / step * step;
        let sign = if self.0 < 0 { "-" } else { "" };
        let digits = nanos.max(100).ilog10() as u8 + 1;
        match nanos {
            ..1 => "0 s".into(),
            1..SECOND => format!("{sign}{} ms", Fixed(nanos as f64 / 1e6, decimals.unwrap_or(9 - digits))),
            SECOND..MINUTE => format!("{sign}{} s", Fixed(nanos as f64 / 1e9, 12 - digits)),
            MINUTE..HOUR => format!("{sign}{} m {} s", nanos / MINUTE, nanos % MINUTE / SECOND),
            HOUR..DAY => format!("{sign}{} h {} m", nanos / HOUR, nanos % HOUR / MINUTE),
            _ => format!("{sign}{} d {} h", nanos / DAY, nanos % DAY / HOUR),
        }
    }
}

impl Display for Span {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let (sign, nanos) = (if self.0 < 0 { "-" } else { "" }, self.0.abs());
        out.write_str("PT")?;
        for (count, unit) in [(nanos / HOUR, 'H'), (nanos % HOUR / MINUTE, 'M')] {
            if count != 0 {
                write!(out, "{sign}{count}{unit}")?;
            }
        }
        if nanos % MINUTE == 0 && nanos != 0 {
            return Ok(());
        }
        let seconds = format!("{}.{:09}", nanos % MINUTE / SECOND, nanos % SECOND);
        write!(out, "{sign}{}S", seconds.trim_end_matches('0').trim_end_matches('.'))
    }
}

/// Nanoseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Moment(pub i128);

impl Moment {
    /// Stands for no value.
    pub const UNKNOWN: Self = Self(i128::MIN);

    /// What a clock `offset` seconds ahead of UTC shows.
    pub fn at_offset(self, offset: i32) -> Clock {
        // A field can hold years that the calendar library cannot, but the calendar repeats every 400 years.
        const CYCLE: i128 = 146_097 * DAY;
        let local = self.0.saturating_add(i128::from(offset) * SECOND);
        let in_cycle = jiff::Timestamp::from_nanosecond(local.rem_euclid(CYCLE)).unwrap_or_default();
        let civil = Offset::UTC.to_datetime(in_cycle);
        Clock { year: i128::from(civil.year()) + 400 * local.div_euclid(CYCLE), civil, offset }
    }
}

/// A date and time of day. It displays in ISO 8601, without the parts that are zero: `2025-03-01T09:30+01:00`.
pub(crate) struct Clock {
    year: i128,
    civil: DateTime,
    offset: i32,
}

impl Clock {
    /// `2025-03-01`.
    pub fn date(&self) -> String {
        let sign = match self.year {
            ..0 => "-",
            0..=9999 => "",
            _ => "+",
        };
        format!("{sign}{:04}-{:02}-{:02}", self.year.abs(), self.civil.month(), self.civil.day())
    }

    /// `09:30:00`, and so many decimals, cut off and not rounded.
    pub fn time(&self, decimals: usize) -> String {
        format!("{:.decimals$}", self.civil.time())
    }
}

impl Display for Clock {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let nanos = self.civil.subsec_nanosecond();
        let decimals = [0, 3, 6].into_iter().find(|&decimals| nanos % 10i32.pow(9 - decimals) == 0).unwrap_or(9);
        let time = self.time(decimals as usize);
        let time = if decimals == 0 { time.strip_suffix(":00").unwrap_or(&time) } else { &time };
        write!(out, "{}T{time}", self.date())?;
        let (sign, seconds) = (if self.offset < 0 { '-' } else { '+' }, self.offset.unsigned_abs());
        match seconds % 60 {
            _ if seconds == 0 => out.write_str("Z"),
            0 => write!(out, "{sign}{:02}:{:02}", seconds / 3600, seconds / 60 % 60),
            rest => write!(out, "{sign}{:02}:{:02}:{rest:02}", seconds / 3600, seconds / 60 % 60),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moments_beyond_the_year_9999_have_a_date() {
        let last = Moment(i128::from(i64::MAX) * MILLISECOND);
        assert_eq!(last.at_offset(0).to_string(), "+292278994-08-17T07:12:55.807Z");
        assert_eq!(Moment(0).at_offset(-12_600).to_string(), "1969-12-31T20:30-03:30");
    }
}
