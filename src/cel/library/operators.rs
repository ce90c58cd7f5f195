//! Operators, and the functions of optionals.

use std::cmp::Ordering;

use crate::cel::{
    Datum, ExpressionError,
    budget::Budget,
    compare::{equal, position, required_order},
    datum::Outcome,
};

overloads! { budget;
    "!" (Bool a) -> Bool { !a }
    "-" (Int a) -> Int { a.checked_neg().ok_or("`-` overflows")? }
    "-" (Double a) -> Double { -a }
    "+" (Int a, Int b) -> Int { a.checked_add(*b).ok_or("`+` overflows")? }
    "+" (Uint a, Uint b) -> Uint { a.checked_add(*b).ok_or("`+` overflows")? }
    "+" (Double a, Double b) -> Double { a + b }
    "-" (Int a, Int b) -> Int { a.checked_sub(*b).ok_or("`-` overflows")? }
    "-" (Uint a, Uint b) -> Uint { a.checked_sub(*b).ok_or("`-` overflows")? }
    "-" (Double a, Double b) -> Double { a - b }
    "*" (Int a, Int b) -> Int { a.checked_mul(*b).ok_or("`*` overflows")? }
    "*" (Uint a, Uint b) -> Uint { a.checked_mul(*b).ok_or("`*` overflows")? }
    "*" (Double a, Double b) -> Double { a * b }
    "/" (Int a, Int b) -> Int { a.checked_div(*b).ok_or_else(|| undividable(*b == 0))? }
    "/" (Uint a, Uint b) -> Uint { a.checked_div(*b).ok_or_else(|| undividable(true))? }
    "/" (Double a, Double b) -> Double { a / b }
    "%" (Int a, Int b) -> Int { a.checked_rem(*b).ok_or_else(|| undividable(*b == 0))? }
    "%" (Uint a, Uint b) -> Uint { a.checked_rem(*b).ok_or_else(|| undividable(true))? }
    "+" (String a, String b) -> String { [&**a, b].concat() }
    "+" (Bytes a, Bytes b) -> Bytes { Datum::Bytes([&**a, b].concat().into()) }
    "+" (List a, List b) -> List { budget.spend(a.len() + b.len())?; a.iter().chain(b.iter()).collect::<Datum>() }

    "==" (Dyn a, Dyn b) -> Bool { equal(a, b, budget)? }
    "!=" (Dyn a, Dyn b) -> Bool { !equal(a, b, budget)? }
    "<" (Dyn a, Dyn b) -> Bool { ordered(a, b, Ordering::is_lt, budget)? }
    "<=" (Dyn a, Dyn b) -> Bool { ordered(a, b, Ordering::is_le, budget)? }
    ">" (Dyn a, Dyn b) -> Bool { ordered(a, b, Ordering::is_gt, budget)? }
    ">=" (Dyn a, Dyn b) -> Bool { ordered(a, b, Ordering::is_ge, budget)? }
    "in" (Dyn item, List list) -> Bool { position(list.iter(), item, budget)?.is_some() }
    "in" (Dyn key, Map map) -> Bool { map.get(key).is_some() }

    "size" | ".size" (String text) -> Int { text.chars().count() }
    "size" | ".size" (Bytes bytes) -> Int { bytes.len() }
    "size" | ".size" (List list) -> Int { list.len() }
    "size" | ".size" (Map map) -> Int { map.entries(budget)?.len() }

    "optional.of" (Dyn value) -> Optional { Some(value.clone()) }
    "optional.ofNonZeroValue" (Dyn value) -> Optional { (!is_zero(value, budget)?).then(|| value.clone()) }
    "optional.none" () -> Optional { Datum::Optional(None) }
    ".hasValue" (Optional value) -> Bool { value.is_some() }
    ".value" (Optional value) -> Dyn { value.as_deref().cloned().ok_or("the optional has no value")? }
    "optional.unwrap" | ".unwrapOpt" (List list) -> List {
        budget.spend(list.len())?;
        let inner = |item| match item {
            Datum::Optional(inner) => inner.map(|inner| Ok(std::sync::Arc::unwrap_or_clone(inner))),
            other => Some(Err(other.mismatch("an optional"))),
        };
        list.iter().filter_map(inner).collect::<Outcome>()?
    }
}

fn undividable(is_by_zero: bool) -> &'static str {
    if is_by_zero { "division by zero" } else { "the division overflows" }
}

fn ordered(
    left: &Datum,
    right: &Datum,
    holds: fn(Ordering) -> bool,
    budget: &mut Budget,
) -> Result<bool, ExpressionError> {
    required_order(left, right, budget).map(holds)
}

fn is_zero(value: &Datum, budget: &mut Budget) -> Result<bool, ExpressionError> {
    Ok(match value {
        Datum::Null | Datum::Bool(false) | Datum::Duration(0) => true,
        Datum::String(_) | Datum::Bytes(_) => value.text_length() == 0,
        Datum::List(list) => list.len() == 0,
        Datum::Map(map) => map.entries(budget)?.is_empty(),
        Datum::Timestamp(moment) => moment.is_first(),
        number => number.whole_number() == Some(0),
    })
}
