//! Quantities, such as `500m` and `1Gi`.

use std::sync::Arc;

use super::not_a;
use crate::{
    base::{Quantity, numbers::split_sign},
    cel::{Datum, datum::Outcome},
};

const BILLION: i128 = 1_000_000_000;
const TOO_LARGE: &str = "the quantity is too large";

pub struct Amount {
    pub nanos: i128,
    /// Kubernetes holds a short quantity as a number times this power of ten, and goes by that to say whether it is
    /// an integer. So `1000m` is none. `None` for a long one, which never is.
    scale: Option<i32>,
}

overloads! { budget;
    "isQuantity" (String text) -> Bool { exact(text).is_some() }
    "quantity" (String text) -> Quantity {
        let nanos = exact(text).ok_or_else(not_a(text, Quantity::WANTED))?;
        let cap = if text.ends_with('i') { i128::from(i64::MAX) * BILLION } else { i128::MAX };
        if nanos.abs() == i128::MAX && cap == i128::MAX { Err(TOO_LARGE)? }
        Datum::Quantity(Arc::new(Amount { nanos: nanos.clamp(-cap, cap), scale: scale(text) }))
    }
    "sign" | ".sign" (Quantity amount) -> Int { amount.nanos.signum() as i64 }
    ".isInteger" (Quantity amount) -> Bool { amount.integer().is_some() }
    ".asInteger" (Quantity amount) -> Int { amount.integer().ok_or("the quantity is no integer: use asApproximateFloat")? }
    ".asApproximateFloat" (Quantity amount) -> Double {
        let scale = amount.scale.unwrap_or(-9).min(29);
        let digits = (amount.nanos / 10_i128.pow((scale + 9).unsigned_abs())) as f64;
        digits * format!("1e{scale}").parse::<f64>().unwrap_or(f64::NAN)
    }
    ".isLessThan" (Quantity a, Quantity b) -> Bool { a.nanos < b.nanos }
    ".isGreaterThan" (Quantity a, Quantity b) -> Bool { a.nanos > b.nanos }
    ".compareTo" (Quantity a, Quantity b) -> Int { a.nanos.cmp(&b.nanos) as i64 }
    ".add" (Quantity a, Quantity b) -> Quantity { a.plus(b.nanos, b.scale)? }
    ".sub" (Quantity a, Quantity b) -> Quantity { a.plus(-b.nanos, b.scale)? }
    ".add" (Quantity a, Int b) -> Quantity { a.plus(i128::from(*b) * BILLION, Some(0))? }
    ".sub" (Quantity a, Int b) -> Quantity { a.plus(-i128::from(*b) * BILLION, Some(0))? }
}

/// In billionths. Kubernetes takes a sign or a suffix with no digits for zero.
fn exact(text: &str) -> Option<i128> {
    let rest = split_sign(text).1;
    let without_digits = || Quantity::parse(&format!("0{rest}")).filter(|_| !text.is_empty());
    Quantity::parse(text).or_else(without_digits).map(Quantity::billionths)
}

fn scale(text: &str) -> Option<i32> {
    let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
    let rest = split_sign(text).1.trim_start_matches('0');
    let (whole, rest) = rest.split_at(digits(rest));
    let rest = rest.strip_prefix('.').unwrap_or(rest);
    let (fraction, suffix) = rest.split_at(digits(rest));
    let (whole, unit) = (whole.len().max(1), Quantity::parse(&format!("1{suffix}"))?.billionths());
    if suffix.ends_with('i') {
        return (fraction.is_empty() && whole + (unit / BILLION).ilog2() as usize * 3 / 10 <= 14)
            .then_some(0);
    }
    let exponent = suffix.strip_prefix(['e', 'E']).and_then(|digits| digits.parse().ok());
    let scale = exponent
        .unwrap_or(unit.ilog10().cast_signed() - 9)
        .checked_sub(i32::try_from(fraction.len()).ok()?)?;
    (whole + fraction.len() <= 18 && scale >= -9).then_some(scale)
}

impl Amount {
    fn integer(&self) -> Option<i64> {
        i64::try_from(self.nanos / BILLION).ok().filter(|_| self.scale.is_some_and(|scale| scale >= 0))
    }

    fn plus<'a>(&self, nanos: i128, scale: Option<i32>) -> Outcome<'a> {
        let total = self.nanos.checked_add(nanos).filter(|total| *total > i128::MIN).ok_or(TOO_LARGE)?;
        let scale = self.scale.zip(scale).map(|(own, other)| match (self.nanos, nanos) {
            (_, 0) => own,
            (0, _) => other,
            _ => own.min(other),
        });
        let is_short =
            |scale: &i32| i64::try_from(total / 10_i128.saturating_pow((scale + 9).unsigned_abs())).is_ok();
        Ok(Datum::Quantity(Arc::new(Self { nanos: total, scale: scale.filter(is_short) })))
    }
}
