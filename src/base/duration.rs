//! Durations as Go writes them.

use std::fmt;

use super::numbers::{split_decimal, split_number, split_sign};

const SECOND: i64 = 1_000_000_000;

/// Nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Duration(i64);

impl Duration {
    pub const ZERO: Self = Self(0);
    pub const WANTED: &str = "a duration such as 30s, 5m or 1h30m (there is no unit for days)";

    pub const fn seconds(seconds: i64) -> Self {
        Self(seconds * SECOND)
    }

    pub const fn minutes(minutes: i64) -> Self {
        Self::seconds(minutes * 60)
    }

    pub const fn hours(hours: i64) -> Self {
        Self::minutes(hours * 60)
    }

    pub const fn nanoseconds(self) -> i64 {
        self.0
    }

    /// `None` if it is negative.
    pub fn unsigned(self) -> Option<std::time::Duration> {
        self.0.try_into().ok().map(std::time::Duration::from_nanos)
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (negative, mut rest) = split_sign(text);
        if rest == "0" {
            return Some(Self::ZERO);
        }
        let mut total = 0i128;
        loop {
            let (nanoseconds, after) = match split_number::<u32>(rest) {
                Some((whole, after)) if !after.starts_with('.') => {
                    split_unit(after).map(|(unit, after)| (i128::from(whole) * unit, after))?
                }
                _ => split_any_term(rest)?,
            };
            (total, rest) = (total.checked_add(nanoseconds)?, after);
            if rest.is_empty() {
                return i64::try_from(if negative { -total } else { total }).ok().map(Self);
            }
        }
    }
}

/// A number, which may be huge or have a fraction, with its unit: the nanoseconds, and what follows.
#[cold]
fn split_any_term(text: &str) -> Option<(i128, &str)> {
    let (whole, fraction, rest) = split_decimal(text)?;
    let (unit, rest) = split_unit(rest)?;
    let whole = if whole.is_empty() { 0 } else { whole.parse::<u64>().ok()? };
    let part = fraction.bytes().rev().fold(0, |sum, digit| (sum + i128::from(digit - b'0') * unit) / 10);
    Some((i128::from(whole) * unit + part, rest))
}

#[inline]
fn split_unit(text: &str) -> Option<(i128, &str)> {
    let (nanoseconds, length) = match text.as_bytes() {
        [b'n', b's', ..] => (1, 2),
        [b'u', b's', ..] => (1_000, 2),
        // The micro sign, and the Greek letter.
        [0xc2, 0xb5, b's', ..] | [0xce, 0xbc, b's', ..] => (1_000, 3),
        [b'm', b's', ..] => (1_000_000, 2),
        [b's', ..] => (SECOND, 1),
        [b'm', ..] => (60 * SECOND, 1),
        [b'h', ..] => (3600 * SECOND, 1),
        _ => return None,
    };
    Some((nanoseconds.into(), text.get(length..)?))
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, nanos) = (if self.0 < 0 { "-" } else { "" }, self.0.unsigned_abs());
        let (minutes, rest) = (nanos / 60_000_000_000, nanos % 60_000_000_000);
        f.write_str(sign)?;
        for (count, unit) in [(minutes / 60, "h"), (minutes % 60, "m")] {
            if count > 0 {
                write!(f, "{count}{unit}")?;
            }
        }
        if rest > 0 || minutes == 0 { write!(f, "{}s", rest as f64 / 1e9) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_go_reads() {
        for (text, nanos) in [
            ("0", 0),
            ("-0", 0),
            ("1h30m", 5400 * SECOND),
            ("1.5h", 5400 * SECOND),
            ("-.5s", -SECOND / 2),
            ("+2.s1µs", 2 * SECOND + 1000),
            ("9223372036854775807ns", i64::MAX),
            ("-9223372036854775808ns", i64::MIN),
        ] {
            assert_eq!(Duration::parse(text), Some(Duration(nanos)), "{text}");
        }
        for text in
            ["", "-", "1", "00", "1d", "h", ".s", "1h 2m", "1h-2m", "9223372036854775808ns", "3000000h"]
        {
            assert_eq!(Duration::parse(text), None, "{text}");
        }
    }

    #[test]
    fn prints_without_empty_units() {
        for text in ["0s", "720h", "1h30m", "-1m0.5s"] {
            assert_eq!(Duration::parse(text).unwrap().to_string(), text);
        }
    }
}
