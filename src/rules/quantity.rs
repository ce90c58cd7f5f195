//! Kubernetes quantities, compared exactly.

use std::fmt;

use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use super::duration::{split_decimal, split_sign};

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

    pub fn parse(text: &str) -> Option<Self> {
        let (negative, rest) = split_sign(text);
        let (whole, fraction, suffix) = split_decimal(rest)?;
        let (factor, exponent) = scale_of(suffix)?;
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
fn scale_of(suffix: &str) -> Option<(i128, i64)> {
    if let Some((_, exponent)) =
        DECIMAL_SUFFIXES.iter().zip((-9..).step_by(3)).find(|(known, _)| **known == suffix)
    {
        return Some((1, exponent));
    }
    if let Some(position) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((1024 << (10 * position), 0));
    }
    Some((1, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into()))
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

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Self::from_json(&Value::deserialize(input)?).ok_or_else(|| de::Error::custom("malformed quantity"))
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
