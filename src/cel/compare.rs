//! Equality and order. Numbers of different types compare by their value.

use std::cmp::Ordering;

use super::{Datum, ExpressionError, budget::Budget};

/// `None` if the two have no order, as with a text and a number, or NaN.
pub fn order(left: &Datum, right: &Datum) -> Option<Ordering> {
    use Datum::{Bool, Bytes, Double, Duration, Int, String, Timestamp, Uint};
    match (left, right) {
        (Int(_) | Uint(_), Int(_) | Uint(_)) => Some(left.whole_number().cmp(&right.whole_number())),
        (Double(left), Double(right)) => left.partial_cmp(right),
        (Double(left), Int(_) | Uint(_)) => left.partial_cmp(&(right.whole_number()? as f64)),
        (Int(_) | Uint(_), Double(_)) => order(right, left).map(Ordering::reverse),
        (Bool(left), Bool(right)) => Some(left.cmp(right)),
        (String(left), String(right)) => Some(str::cmp(left, right)),
        (Bytes(left), Bytes(right)) => Some(left.cmp(right)),
        (Timestamp(left), Timestamp(right)) => Some(left.nanoseconds().cmp(&right.nanoseconds())),
        (Duration(left), Duration(right)) => Some(left.cmp(right)),
        _ => None,
    }
}

pub fn required_order(left: &Datum, right: &Datum, budget: &mut Budget) -> Result<Ordering, ExpressionError> {
    budget.spend_bytes(left.text_length().min(right.text_length()))?;
    order(left, right)
        .ok_or_else(|| format!("these values have no order: {} and {}", left.kind(), right.kind()).into())
}

pub fn equal<'a>(left: &Datum<'a>, right: &Datum<'a>, budget: &mut Budget) -> Result<bool, ExpressionError> {
    use Datum::{Cidr, Format, Ip, List, Map, Null, Optional, Quantity, Semver, Type, Url};
    budget.spend_bytes(left.text_length().min(right.text_length()))?;
    Ok(match (left, right) {
        (Null, Null) | (Optional(None), Optional(None)) => true,
        (Optional(Some(left)), Optional(Some(right))) => equal(left, right, budget)?,
        (List(left), List(right)) => {
            left.len() == right.len() && all(left.iter().zip(right.iter()), |(a, b)| equal(&a, &b, budget))?
        }
        (Map(left), Map(right)) => {
            let entries = left.entries(budget)?;
            entries.len() == right.entries(budget)?.len()
                && all(entries, |(key, value)| {
                    budget.spend_bytes(key.text_length())?;
                    right.get(&key).map_or(Ok(false), |other| equal(&value, &other, budget))
                })?
        }
        (Type(left), Type(right)) => left == right,
        (Url(left), Url(right)) => left == right,
        (Ip(left), Ip(right)) => left == right,
        (Cidr(left), Cidr(right)) => left == right,
        (Quantity(left), Quantity(right)) => left.nanos == right.nanos,
        (Semver(left), Semver(right)) => left.cmp_precedence(right).is_eq(),
        (Format(left), Format(right)) => left.name == right.name,
        // Kubernetes's own types refuse to be compared with another type.
        (Url(_) | Ip(_) | Cidr(_) | Quantity(_) | Semver(_) | Format(_), other) if !matches!(other, Null) => {
            return Err(other.mismatch(&format!("a value of type {}", left.kind())));
        }
        _ => order(left, right) == Some(Ordering::Equal),
    })
}

/// Stops at the first item for which `holds` is false or fails.
pub fn all<T>(
    items: impl IntoIterator<Item = T>,
    holds: impl FnMut(T) -> Result<bool, ExpressionError>,
) -> Result<bool, ExpressionError> {
    items.into_iter().map(holds).find(|held| *held != Ok(true)).unwrap_or(Ok(true))
}

pub fn position<'a>(
    items: impl IntoIterator<Item = Datum<'a>>,
    wanted: &Datum<'a>,
    budget: &mut Budget,
) -> Result<Option<usize>, ExpressionError> {
    for (index, item) in items.into_iter().enumerate() {
        if equal(wanted, &item, budget)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}
