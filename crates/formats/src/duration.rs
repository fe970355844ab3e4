//! Durations as users write them.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

/// Parses `30s`, `1m30s`, `500ms`, `2h`, `7d` or plain seconds.
pub fn parse(text: &str) -> Result<Duration, String> {
    let with_units = || {
        let span: Span = text.parse().ok()?;
        span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
    };
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    // Ten years is far from where adding to an `Instant` overflows.
    let duration = seconds.or_else(with_units).filter(|duration| duration.as_secs() < 10 * 366 * 86_400);
    duration.ok_or_else(|| "write a duration such as 30s, 1m30s, 500ms or 2h, or plain seconds".to_owned())
}

/// Like [`parse`], and refuses zero.
pub fn parse_positive(text: &str) -> Result<Duration, String> {
    Some(parse(text)?).filter(|duration| !duration.is_zero()).ok_or_else(|| "it must be longer than zero".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_units_and_plain_seconds() {
        let cases = [("30s", 30_000), ("1m", 60_000), ("500ms", 500), ("2.5", 2500), ("1m30s", 90_000), ("0", 0)];
        for (text, millis) in cases.into_iter().chain([("1.5s", 1500), ("1d", 86_400_000)]) {
            assert_eq!(parse(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "-1", "-5s", "nan", "inf", "1e18", "5x", "0s"] {
            assert!(parse_positive(text).is_err(), "{text}");
        }
    }
}
