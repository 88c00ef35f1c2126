//! Sizes and durations, as users write them.

use std::{fmt, str::FromStr, time::Duration};

/// Text that is not the size or duration that was wanted.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {wanted}")]
pub struct BadQuantity {
    text: String,
    wanted: &'static str,
}

/// A number of bytes, written like `128MiB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub usize);

impl FromStr for Size {
    type Err = BadQuantity;

    fn from_str(text: &str) -> Result<Self, BadQuantity> {
        let bytes = scaled(text, |unit| match unit {
            "" | "b" => Some(1),
            "k" | "kib" => Some(1 << 10),
            "m" | "mib" => Some(1 << 20),
            "g" | "gib" => Some(1 << 30),
            "t" | "tib" => Some(1 << 40),
            "kb" => Some(1_000),
            "mb" => Some(1_000_000),
            "gb" => Some(1_000_000_000),
            "tb" => Some(1_000_000_000_000),
            _ => None,
        });
        let size = bytes.and_then(|bytes| bytes.try_into().ok()).map(Size);
        size.ok_or_else(|| BadQuantity { text: text.into(), wanted: "a size, such as 128MiB or 2GiB" })
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
        match units.into_iter().find(|&(_, scale)| self.0 >= scale) {
            Some((unit, scale)) => write!(f, "{}{unit}", (self.0 as f64 * 10.0 / scale as f64).round() / 10.0),
            None => write!(f, "{}B", self.0),
        }
    }
}

/// Reads a duration such as `500ms`, `5m` or `2 hours`. The result's nanoseconds fit an `i64`.
pub fn parse_duration(text: &str) -> Result<Duration, BadQuantity> {
    const SECOND: u64 = 1_000_000_000;
    let nanos = scaled(text, |unit| match unit {
        "ns" | "nanosecond" | "nanoseconds" => Some(1),
        "us" | "microsecond" | "microseconds" => Some(1_000),
        "ms" | "millisecond" | "milliseconds" => Some(1_000_000),
        "s" | "sec" | "secs" | "second" | "seconds" => Some(SECOND),
        "m" | "min" | "mins" | "minute" | "minutes" => Some(60 * SECOND),
        "h" | "hour" | "hours" => Some(3_600 * SECOND),
        "d" | "day" | "days" => Some(86_400 * SECOND),
        "w" | "week" | "weeks" => Some(7 * 86_400 * SECOND),
        _ => None,
    });
    let duration = nanos.filter(|&nanos| i64::try_from(nanos).is_ok()).map(Duration::from_nanos);
    duration.ok_or_else(|| BadQuantity { text: text.into(), wanted: "a duration, such as 500ms, 5m or 2h" })
}

/// A decimal number times its unit's scale, worked out in integers so that `0.1s` is exact.
fn scaled(text: &str, scale_of: impl Fn(&str) -> Option<u64>) -> Option<u64> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let scale = scale_of(&unit.trim_start().to_ascii_lowercase())?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let divisor = 10u128.checked_pow(fraction.len().try_into().ok()?)?;
    (digits.checked_mul(scale.into())? / divisor).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_read_and_print() {
        assert_eq!("128MiB".parse(), Ok(Size(128 << 20)));
        assert_eq!("1.5 gb".parse(), Ok(Size(1_500_000_000)));
        assert_eq!(Size(1536 << 20).to_string(), "1.5GiB");
        assert_eq!(Size(64 << 20).to_string(), "64MiB");
        for bad in ["", "MiB", "-1MiB", "1.2.3MiB", "12 apples", "99999999999999TiB"] {
            assert!(bad.parse::<Size>().is_err(), "{bad}");
        }
    }

    #[test]
    fn durations_are_exact_and_need_a_unit() {
        assert_eq!(parse_duration("0.1s"), Ok(Duration::from_millis(100)));
        assert_eq!(parse_duration("2 HOURS"), Ok(Duration::from_secs(7200)));
        for bad in ["5", "1 month", "400000d", "-5m"] {
            assert!(parse_duration(bad).is_err(), "{bad}");
        }
    }
}
