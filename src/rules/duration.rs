//! Durations as Go writes them.

use std::fmt;

use serde::{Deserialize, Deserializer, de};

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

    pub fn parse(text: &str) -> Option<Self> {
        let (negative, mut rest) = split_sign(text);
        if rest == "0" {
            return Some(Self::ZERO);
        }
        let mut total = 0i128;
        loop {
            let (whole, fraction, after) = split_decimal(rest)?;
            let unit_end = after.find(|c: char| c == '.' || c.is_ascii_digit()).unwrap_or(after.len());
            let (unit, after) = after.split_at_checked(unit_end)?;
            let unit = i128::from(nanoseconds_of(unit)?);
            let whole = if whole.is_empty() { 0 } else { whole.parse::<u64>().ok()? };
            let part =
                fraction.bytes().rev().fold(0, |sum, digit| (sum + i128::from(digit - b'0') * unit) / 10);
            total = total.checked_add(i128::from(whole) * unit + part)?;
            rest = after;
            if rest.is_empty() {
                return i64::try_from(if negative { -total } else { total }).ok().map(Self);
            }
        }
    }
}

fn nanoseconds_of(unit: &str) -> Option<i64> {
    Some(match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => SECOND,
        "m" => 60 * SECOND,
        "h" => 3600 * SECOND,
        _ => return None,
    })
}

/// Whether there is a minus, and what follows the sign.
pub(super) fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

/// The digits before the point, those after it, and the rest. There is at least one digit.
pub(super) fn split_decimal(text: &str) -> Option<(&str, &str, &str)> {
    fn digits(text: &str) -> (&str, &str) {
        text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
    }
    let (whole, rest) = digits(text);
    let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), digits);
    (!whole.is_empty() || !fraction.is_empty()).then_some((whole, fraction, rest))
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

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(input)?).ok_or_else(|| de::Error::custom("malformed duration"))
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
