//! What weights mean, and how people read them.

use jlume_model::{Event, Unit};

/// A weight as people read it: `1,234`, `3.2 MiB`, `14.0 ms`.
pub fn amount(value: u64, unit: Unit) -> String {
    let (step, names): (f64, &[&str]) = match unit {
        Unit::Bytes => (1024.0, &["B", "KiB", "MiB", "GiB", "TiB"]),
        Unit::Nanoseconds => (1000.0, &["ns", "µs", "ms", "s"]),
        Unit::Billionths => return (value as f64 / 1e9).to_string(),
        Unit::Samples | Unit::Count | Unit::Ratio => return grouped(value),
    };
    let power = (value.max(1).ilog(step as u64) as usize).min(names.len() - 1);
    format!("{:.*} {}", power.min(1), value as f64 / step.powi(power as i32), names[power])
}

/// A number with commas between thousands.
pub fn grouped(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}

/// The seconds that a weight of 1 stands for.
pub fn seconds(event: &Event) -> Option<f64> {
    match event.unit {
        Unit::Samples => event.period.map(|period| period.as_secs_f64()).filter(|period| *period > 0.0),
        Unit::Nanoseconds => Some(1e-9),
        _ => None,
    }
}
