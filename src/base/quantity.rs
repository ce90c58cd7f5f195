//! Kubernetes quantities, compared exactly.

use std::fmt;

use serde_json::Value;

use super::numbers::{split_decimal, split_number, split_sign};

const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// Billionths. As in Kubernetes, finer values are rounded away from zero and huge ones are capped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(i128);

impl Quantity {
    pub const WANTED: &str = "a quantity such as 100m, 2 or 512Mi";

    pub const fn milli(count: i128) -> Self {
        Self(count * 1_000_000)
    }

    pub const fn mega(count: i128) -> Self {
        Self::milli(count * 1_000_000_000)
    }

    pub const fn billionths(self) -> i128 {
        self.0
    }

    pub const fn is_whole(self) -> bool {
        self.0 % 1_000_000_000 == 0
    }

    pub fn parse(text: &str) -> Option<Self> {
        // Most are a small whole number with a suffix.
        let plain = split_number::<u32>(text).and_then(|(count, suffix)| {
            let (factor, exponent) = named_scale(suffix)?;
            (factor * i128::from(count)).checked_mul(10i128.pow(u32::try_from(exponent + 9).ok()?))
        });
        plain.map(Self).or_else(|| Self::parse_any(text))
    }

    #[cold]
    fn parse_any(text: &str) -> Option<Self> {
        let (negative, rest) = split_sign(text);
        let (whole, fraction, suffix) = split_decimal(rest)?;
        let (factor, exponent) = named_scale(suffix)
            .or_else(|| Some((1, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into())))?;
        // Long multiplication, from the last digit. `place` is the power of ten, in billionths.
        let mut place = exponent + 9 - i64::try_from(fraction.len()).ok()?;
        let mut digits = whole.bytes().chain(fraction.bytes()).rev().map(|digit| i128::from(digit - b'0'));
        let (mut total, mut carry, mut inexact) = (0i128, 0, false);
        while let Some(digit) = digits.next().or((carry > 0).then_some(0)) {
            let product = digit * factor + carry;
            carry = product / 10;
            match (product % 10, u32::try_from(place)) {
                (0, _) => {}
                (digit, Ok(power)) => {
                    total = total.saturating_add(10i128.saturating_pow(power).saturating_mul(digit))
                }
                (_, Err(_)) => inexact = true,
            }
            place += 1;
        }
        let total = total.saturating_add(inexact.into());
        Some(Self(if negative { -total } else { total }))
    }

    /// A string or a number.
    pub fn from_json(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Self::parse(text.trim()),
            Value::Number(number) => Self::parse(&number.to_string()),
            _ => None,
        }
    }
}

/// A factor and a power of ten.
fn named_scale(suffix: &str) -> Option<(i128, i64)> {
    let place = |suffixes: &[&str], first| {
        suffixes.iter().zip(0..).find(|(known, _)| known.bytes().next() == first).map(|(_, place)| place)
    };
    match suffix.as_bytes() {
        [first, b'i'] => place(&BINARY_SUFFIXES, Some(*first)).map(|place| (1024 << (10 * place), 0)),
        short @ ([] | [_]) => {
            place(&DECIMAL_SUFFIXES, short.first().copied()).map(|place| (1, 3 * place - 9))
        }
        _ => None,
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimal = DECIMAL_SUFFIXES.iter().zip(0..).map(|(suffix, power)| (1000i128.pow(power), suffix));
        let binary =
            BINARY_SUFFIXES.iter().zip(1..).map(|(suffix, power)| (1_000_000_000 << (10 * power), suffix));
        match decimal.chain(binary).filter(|(unit, _)| self.0 != 0 && self.0 % unit == 0).max() {
            Some((unit, suffix)) => write!(f, "{}{suffix}", self.0 / unit),
            None => f.write_str("0"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quantity(text: &str) -> Quantity {
        Quantity::parse(text).unwrap()
    }

    #[test]
    fn compares_by_value() {
        for (one, other) in
            [("1Gi", "1024Mi"), ("0.5Ki", "512"), ("1e3", "1k"), ("+.1", "100m"), ("0.1n", "1n")]
        {
            assert_eq!(quantity(one), quantity(other), "{one}");
        }
        let rising =
            ["-1e99", "-1e-99", "0e99", "190Mi", "200M", "9007199254740992", "9007199254740993", "1E", "1Ei"];
        assert!(rising.map(quantity).is_sorted_by(|one, other| one < other));
        assert_eq!(quantity("200M"), Quantity::mega(200));
    }

    #[test]
    fn the_shortcut_for_whole_numbers_changes_no_value() {
        for suffix in DECIMAL_SUFFIXES.iter().chain(&BINARY_SUFFIXES).chain(&["e3", "E-2", "i", "ki"]) {
            for text in ["0", "007", "4294967295"].map(|count| format!("{count}{suffix}")) {
                assert_eq!(Quantity::parse(&text), Quantity::parse_any(&text), "{text}");
            }
        }
    }

    #[test]
    fn refuses_what_is_no_quantity() {
        for text in ["", "Gi", "1GB", "1 Gi", "1K", "1e", "1e1.5", "--1", "1.2.3", "5%"] {
            assert_eq!(Quantity::parse(text), None, "{text}");
        }
    }

    #[test]
    fn prints_in_the_largest_whole_unit() {
        for text in ["0", "20m", "190Mi", "-200M", "3"] {
            assert_eq!(quantity(text).to_string(), text);
        }
    }
}
