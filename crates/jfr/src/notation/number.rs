//! Numbers as Java writes them.

use std::fmt::{self, Display, Formatter, LowerExp, Write};
use std::str::FromStr;

/// The digits of a finite number and the power of ten of the first, as few as tell it from its neighbours.
fn shortest_digits<T: LowerExp + FromStr + PartialEq>(number: T) -> (Vec<u8>, i32) {
    let shortest = format!("{number:e}");
    // Java shows two digits at least, and of those that would do takes the nearest, or in a tie the even.
    let decimals = shortest.find('e').zip(shortest.find('.')).map_or(1, |(end, point)| end - point - 1);
    let nearest = format!("{number:.decimals$e}");
    let text = if nearest.parse().ok() == Some(number) { nearest } else { shortest };
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (mantissa.bytes().filter(u8::is_ascii_digit).collect(), exponent.parse().unwrap_or(0))
}

/// Writes `digits`, whose first stands for `10^exponent`, with this many decimals.
fn positional(out: &mut Formatter, digits: &[u8], exponent: i32, decimals: i32) -> fmt::Result {
    for power in (-decimals..=exponent.max(0)).rev() {
        if power == -1 {
            out.write_char('.')?;
        }
        let digit = usize::try_from(exponent - power).ok().and_then(|index| digits.get(index));
        out.write_char(digit.map_or('0', |&digit| digit.into()))?;
    }
    Ok(())
}

/// Writes the sign, or the whole of a number that has no digits, in which case it returns false.
fn sign(out: &mut Formatter, number: f64) -> Result<bool, fmt::Error> {
    if number.is_sign_negative() && !number.is_nan() {
        out.write_char('-')?;
    }
    if !number.is_finite() {
        out.write_str(if number.is_nan() { "NaN" } else { "Infinity" })?;
    }
    Ok(number.is_finite())
}

/// A `float` or `double` as its `toString` has it: `0.25`, `1.0E7`.
pub(crate) struct Shortest<T>(pub T);

impl<T: LowerExp + FromStr + PartialEq + Into<f64> + Copy> Display for Shortest<T> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        if !sign(out, self.0.into())? {
            return Ok(());
        }
        let (digits, exponent) = shortest_digits(self.0);
        let significant = digits.iter().rposition(|&digit| digit != b'0').unwrap_or(0) as i32;
        if (-3..7).contains(&exponent) {
            return positional(out, &digits, exponent, (significant - exponent).max(1));
        }
        positional(out, &digits, 0, significant.max(1))?;
        write!(out, "E{exponent}")
    }
}

/// A number with so many decimals. Java rounds the shortest decimal form half up, so 1.005 gives 1.01.
pub(crate) struct Fixed(pub f64, pub u8);

impl Display for Fixed {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        if !sign(out, self.0)? {
            return Ok(());
        }
        let (mut digits, mut exponent) = shortest_digits(self.0);
        let first_dropped = usize::try_from(exponent + 1 + i32::from(self.1)).ok();
        if let Some(kept) = first_dropped.filter(|&index| digits.get(index).is_some_and(|&digit| digit >= b'5')) {
            digits.truncate(digits[..kept].iter().rposition(|&digit| digit != b'9').map_or(0, |index| index + 1));
            match digits.last_mut() {
                Some(digit) => *digit += 1,
                None => (digits, exponent) = (vec![b'1'], exponent + 1),
            }
        }
        positional(out, &digits, exponent, self.1.into())
    }
}

/// A decimal number with commas between its thousands.
pub(crate) fn grouped(number: &str) -> String {
    let first = usize::from(number.starts_with('-'));
    let point = number.find('.').unwrap_or(number.len());
    let mut text = String::with_capacity(number.len() * 2);
    for (index, c) in number.char_indices() {
        if first < index && index < point && (point - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(c);
    }
    text
}

/// A number with commas between its thousands and three decimals at most.
pub(crate) fn grouped_fraction(number: f64) -> String {
    if number.is_infinite() {
        return if number < 0.0 { "-∞" } else { "∞" }.into();
    }
    let shortest = number.to_string();
    if shortest.split_once('.').is_none_or(|(_, decimals)| decimals.len() <= 3) {
        return grouped(&shortest);
    }
    grouped(format!("{number:.3}").trim_end_matches('0').trim_end_matches('.'))
}

/// An amount of data, or a rate of it, in powers of 1024: `17 bytes`, `1.5 MB`, `2.0 kbps`.
pub(crate) struct Amount {
    pub count: i64,
    pub bits: bool,
    pub per_second: bool,
}

impl Display for Amount {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let (one, many, scaled) = match (self.bits, self.per_second) {
            (false, false) => ("byte", "bytes", "B"),
            (false, true) => ("byte/s", "byte/s", "B/s"),
            (true, false) => ("bit", "bits", "bit"),
            (true, true) => ("bps", "bps", "bps"),
        };
        match self.count.unsigned_abs() {
            _ if self.count == i64::MIN => out.write_str("N/A"),
            1 => write!(out, "{} {one}", self.count),
            ..1024 => write!(out, "{} {many}", self.count),
            size => {
                let power = size.ilog2() / 10;
                let prefix = char::from(b"kMGTPE"[power as usize - 1]);
                write!(out, "{} {prefix}{scaled}", Fixed(self.count as f64 / (1u64 << (10 * power)) as f64, 1))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn rounding_carries_through_nines() {
        let cases =
            [(1.005, 2, "1.01"), (9.995, 2, "10.00"), (0.005, 2, "0.01"), (0.0004, 2, "0.00"), (99.5, 0, "100")];
        for (number, decimals, text) in cases {
            assert_eq!(Fixed(number, decimals).to_string(), text);
        }
    }

    #[test]
    fn of_two_shortest_forms_the_even_is_taken() {
        assert_eq!(Shortest(25_313.0 + 13.0 / 16.0_f32).to_string(), "25313.812");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_shortest_form_reads_back(double in prop::num::f64::NORMAL | prop::num::f64::SUBNORMAL, float in -1e8f32..1e8) {
            prop_assert_eq!(Shortest(double).to_string().parse(), Ok(double));
            prop_assert_eq!(Shortest(float).to_string().parse(), Ok(float));
        }

        #[test]
        fn a_fixed_form_is_within_half_its_last_place(number in -1e4..1e4, decimals in 0u8..7) {
            let read: f64 = Fixed(number, decimals).to_string().parse().unwrap();
            prop_assert!((read - number).abs() <= 0.5001 * 10f64.powi(-i32::from(decimals)));
        }
    }
}
