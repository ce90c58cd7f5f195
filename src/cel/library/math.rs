//! CEL's `math` library, which Kubernetes does not have.

use std::cmp::Ordering;

use super::lists::extreme;
use crate::cel::{Datum, ExpressionError, budget::Budget, datum::Outcome};

overloads! { budget;
    "math.greatest" (Dyn numbers) -> Dyn { among(numbers, Ordering::Greater, budget)? }
    "math.least" (Dyn numbers) -> Dyn { among(numbers, Ordering::Less, budget)? }
    "math.ceil" (Double x) -> Double { x.ceil() }
    "math.floor" (Double x) -> Double { x.floor() }
    "math.round" (Double x) -> Double { x.round() }
    "math.trunc" (Double x) -> Double { x.trunc() }
    "math.isInf" (Double x) -> Bool { x.is_infinite() }
    "math.isNaN" (Double x) -> Bool { x.is_nan() }
    "math.isFinite" (Double x) -> Bool { x.is_finite() }
    "math.sqrt" (Double x) -> Double { x.sqrt() }
    "math.sqrt" (Int x) -> Double { (*x as f64).sqrt() }
    "math.sqrt" (Uint x) -> Double { (*x as f64).sqrt() }
    "math.abs" (Int x) -> Int { x.checked_abs().ok_or("`math.abs` overflows")? }
    "math.abs" (Uint x) -> Uint { *x }
    "math.abs" (Double x) -> Double { x.abs() }
    "math.sign" (Int x) -> Int { x.signum() }
    "math.sign" (Uint x) -> Uint { u64::from(*x > 0) }
    "math.sign" (Double x) -> Double { if *x == 0.0 { 0.0 } else { x.signum() } }
    "math.bitAnd" (Int a, Int b) -> Int { a & b }
    "math.bitAnd" (Uint a, Uint b) -> Uint { a & b }
    "math.bitOr" (Int a, Int b) -> Int { a | b }
    "math.bitOr" (Uint a, Uint b) -> Uint { a | b }
    "math.bitXor" (Int a, Int b) -> Int { a ^ b }
    "math.bitXor" (Uint a, Uint b) -> Uint { a ^ b }
    "math.bitNot" (Int x) -> Int { !x }
    "math.bitNot" (Uint x) -> Uint { !x }
    "math.bitShiftLeft" (Int x, Int by) -> Int { x.unbounded_shl(distance(*by)?) }
    "math.bitShiftLeft" (Uint x, Int by) -> Uint { x.unbounded_shl(distance(*by)?) }
    "math.bitShiftRight" (Int x, Int by) -> Int { x.cast_unsigned().unbounded_shr(distance(*by)?).cast_signed() }
    "math.bitShiftRight" (Uint x, Int by) -> Uint { x.unbounded_shr(distance(*by)?) }
}

fn distance(by: i64) -> Result<u32, ExpressionError> {
    Ok(u32::try_from(by.min(64)).or(Err("a shift must not be negative"))?)
}

fn among<'a>(numbers: &Datum<'a>, beyond: Ordering, budget: &mut Budget) -> Outcome<'a> {
    match if let Datum::List(list) = numbers { extreme(list, beyond, budget)? } else { numbers.clone() } {
        number @ (Datum::Int(_) | Datum::Uint(_) | Datum::Double(_)) => Ok(number),
        other => Err(other.mismatch("a number")),
    }
}
