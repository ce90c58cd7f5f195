//! From one type to another, and encodings.

use base64::{
    Engine,
    alphabet::STANDARD,
    engine::{DecodePaddingMode, GeneralPurpose, general_purpose::PAD},
};

use super::not_a;
use crate::{
    base::{sha256, yaml},
    cel::{Datum, ExpressionError, json},
};

const OUT_OF_RANGE: &str = "the number is out of range for that type";
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    PAD.with_decode_padding_mode(DecodePaddingMode::Indifferent).with_decode_allow_trailing_bits(true),
);

overloads! { budget;
    "dyn" (Dyn value) -> Dyn { value.clone() }
    "type" (Dyn value) -> Type { Datum::Type(value.kind()) }

    "int" (Int number) -> Int { *number }
    "int" (Uint number) -> Int { i64::try_from(*number).or(Err(OUT_OF_RANGE))? }
    "int" (Double number) -> Int { (number.abs() < i64::MAX as f64).then_some(*number as i64).ok_or(OUT_OF_RANGE)? }
    "int" (String text) -> Int { text.parse::<i64>().ok().ok_or_else(not_a(text, "a whole number"))? }
    "uint" (Uint number) -> Uint { *number }
    "uint" (Int number) -> Uint { u64::try_from(*number).or(Err(OUT_OF_RANGE))? }
    "uint" (Double number) -> Uint { (0.0..u64::MAX as f64).contains(number).then_some(*number as u64).ok_or(OUT_OF_RANGE)? }
    "uint" (String text) -> Uint {
        text.parse::<u64>().ok().filter(|_| !text.starts_with('+')).ok_or_else(not_a(text, "a whole number without a sign"))?
    }
    "double" (Double number) -> Double { *number }
    "double" (Int number) -> Double { *number as f64 }
    "double" (Uint number) -> Double { *number as f64 }
    "double" (String text) -> Double {
        let is_in_range = |number: &f64| number.is_finite() || !text.contains(|c: char| c.is_ascii_digit());
        text.parse::<f64>().ok().filter(is_in_range).ok_or_else(not_a(text, "a number"))?
    }
    "bool" (Bool truth) -> Bool { *truth }
    "bool" (String text) -> Bool {
        match &**text {
            "1" | "t" | "T" | "true" | "TRUE" | "True" => true,
            "0" | "f" | "F" | "false" | "FALSE" | "False" => false,
            _ => Err(not_a(text, "true or false")())?,
        }
    }
    "bytes" (Bytes bytes) -> Bytes { Datum::Bytes(bytes.clone()) }
    "bytes" (String text) -> Bytes { Datum::Bytes(text.as_bytes().into()) }
    "string" (String text) -> String { Datum::String(text.clone()) }
    "string" (Bool truth) -> String { truth.to_string() }
    "string" (Int number) -> String { number.to_string() }
    "string" (Uint number) -> String { number.to_string() }
    "string" (Double number) -> String { shortest(*number) }
    "string" (Bytes bytes) -> String { text_of(bytes)? }

    "base64.encode" (Bytes bytes) -> String { BASE64.encode(bytes) }
    "base64.decode" (String text) -> Bytes {
        Datum::Bytes(BASE64.decode(text.replace(['\r', '\n'], "")).or(Err("the text is not base64"))?.into())
    }
    "jsonpatch.escapeKey" (String key) -> String { key.replace('~', "~0").replace('/', "~1") }
    "sha256" (String text) -> String { sha256(text.as_bytes()) }
    "fromYaml" (String text) -> Dyn {
        budget.spend(text.len())?;
        let documents = yaml::parse(text).map_err(|error| format!("`fromYaml` failed at line {}", error.line))?;
        match documents.as_slice() {
            [] => Datum::Null,
            [only] => {
                // Aliases can make the value much larger than its text.
                json::to_json(&Datum::from(&only.value), budget, 0)?;
                json::owned(&only.value)
            }
            _ => Err("`fromYaml` takes one document")?,
        }
    }
}

pub(super) fn text_of(bytes: &[u8]) -> Result<&str, ExpressionError> {
    Ok(std::str::from_utf8(bytes).or(Err("the bytes are not UTF-8"))?)
}

/// As Go's `%g` prints it.
pub(super) fn shortest(number: f64) -> String {
    let scientific = format!("{number:e}");
    match scientific
        .split_once('e')
        .and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)))
    {
        Some((_, -4..=5)) => number.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None if number.is_nan() => "NaN".into(),
        None => if number > 0.0 { "+Inf" } else { "-Inf" }.into(),
    }
}
