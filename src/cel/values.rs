//! CEL values: to and from JSON, and what handling them costs.

use std::sync::Arc;

pub use cel::Value as Datum;
use cel::objects::{Key, Map, OptionalValue};
use serde_json::{Number, Value};

use super::ExpressionError;

/// The work of one definition, rule or default for one parent. One step is an operation, a value
/// that is passed or given, or `BYTES_PER_STEP` of text.
const STEPS: usize = 1_000_000;
const BYTES_PER_STEP: usize = 4;
const MAX_NESTING: usize = 64;

pub struct Budget(usize);

impl Default for Budget {
    fn default() -> Self {
        Self(STEPS)
    }
}

impl Budget {
    /// Once it has failed it always fails, so `||` cannot hide it.
    pub fn spend(&mut self, steps: usize) -> Result<(), ExpressionError> {
        self.0 = self.0.saturating_sub(steps);
        if self.0 == 0 { Err(format!("the work exceeds the limit of {STEPS} steps").into()) } else { Ok(()) }
    }

    pub fn spend_bytes(&mut self, bytes: usize) -> Result<(), ExpressionError> {
        self.spend(1 + bytes / BYTES_PER_STEP)
    }

    /// Pays for a value and all that it holds, and returns the price.
    pub fn weigh(&mut self, value: &Datum) -> Result<usize, ExpressionError> {
        let before = self.0;
        self.spend_bytes(match value {
            Datum::String(text) => text.len(),
            Datum::Bytes(bytes) => bytes.len(),
            _ => 0,
        })?;
        match value {
            Datum::List(items) => items.iter().try_for_each(|item| self.weigh(item).map(drop))?,
            Datum::Map(map) => {
                map.map
                    .iter()
                    .try_for_each(|(key, item)| self.weigh(&key.into()).and(self.weigh(item)).map(drop))?;
            }
            _ => as_optional(value).flatten().map_or(Ok(()), |inner| self.weigh(inner).map(drop))?,
        }
        Ok(before - self.0)
    }
}

/// A null field reads as absent, as it does once the API server has stored the object.
pub fn from_json(value: &Value) -> Datum {
    match value {
        Value::Null => Datum::Null,
        Value::Bool(truth) => Datum::Bool(*truth),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| Datum::Float(number.as_f64().unwrap_or_default()), Datum::Int)
        }
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => Datum::List(Arc::new(items.iter().map(from_json).collect())),
        Value::Object(fields) => {
            let present = fields.iter().filter(|(_, value)| !value.is_null());
            let map = present.map(|(key, value)| (Key::from(key.as_str()), from_json(value))).collect();
            Datum::Map(Map { map: Arc::new(map) })
        }
    }
}

pub fn to_json(value: &Datum, budget: &mut Budget, depth: usize) -> Result<Value, ExpressionError> {
    if depth > MAX_NESTING {
        return Err(format!("the result is nested more than {MAX_NESTING} deep").into());
    }
    budget.spend(1)?;
    Ok(match value {
        Datum::Null => Value::Null,
        Datum::Bool(truth) => (*truth).into(),
        Datum::Int(number) => (*number).into(),
        Datum::UInt(number) => (*number).into(),
        // The API server gives 2.0 back as 2, which would look like drift.
        Datum::Float(number) if number.fract() == 0.0 && number.abs() < 1e15 => (*number as i64).into(),
        Datum::Float(number) => Number::from_f64(*number).ok_or("the result is not a finite number")?.into(),
        Datum::String(text) => budget.spend_bytes(text.len()).map(|()| text.as_str().into())?,
        Datum::List(items) => {
            items.iter().map(|item| to_json(item, budget, depth + 1)).collect::<Result<_, _>>()?
        }
        Datum::Map(map) => {
            let mut fields = serde_json::Map::new();
            for (key, item) in sorted(map) {
                budget.weigh(&key.into())?;
                let item = to_json(item, budget, depth + 1)?;
                fields.extend((!item.is_null()).then(|| (key.to_string(), item)));
            }
            fields.into()
        }
        other => match as_optional(other) {
            Some(inner) => inner.map_or(Ok(Value::Null), |inner| to_json(inner, budget, depth + 1))?,
            None => {
                return Err(
                    format!("the result is of type {}: convert it with string()", type_name(other)).into()
                );
            }
        },
    })
}

pub fn sorted(map: &Map) -> Vec<(&Key, &Datum)> {
    let mut entries: Vec<_> = map.map.iter().collect();
    entries.sort_unstable_by_key(|(key, _)| *key);
    entries
}

pub fn optional(value: Option<Datum>) -> Datum {
    Datum::Opaque(Arc::new(value.map_or_else(OptionalValue::none, OptionalValue::of)))
}

/// `None` if the value is no optional.
pub fn as_optional(value: &Datum) -> Option<Option<&Datum>> {
    let Datum::Opaque(opaque) = value else { return None };
    opaque.downcast_ref::<OptionalValue>().map(OptionalValue::value)
}

/// A map's field or a list's item.
pub fn entry(from: &Datum, key: &Datum) -> Result<Option<Datum>, ExpressionError> {
    let item = |items: &[Datum], index: Option<usize>| index.and_then(|index| items.get(index)).cloned();
    match (from, key) {
        (Datum::Map(map), _) => {
            let key: Key = key.clone().try_into().map_err(|key| mismatch("a string as key", &key))?;
            Ok(map.get(&key).cloned())
        }
        (Datum::List(items), Datum::Int(index)) => Ok(item(items, usize::try_from(*index).ok())),
        (Datum::List(items), Datum::UInt(index)) => Ok(item(items, usize::try_from(*index).ok())),
        _ => Err(format!("cannot read {} from a value of type {}", shown(key), type_name(from)).into()),
    }
}

pub fn absent(key: &Datum) -> String {
    match key {
        Datum::String(_) => format!("no such key: {}", shown(key)),
        _ => format!("no such index: {}", shown(key)),
    }
}

fn shown(key: &Datum) -> String {
    match key {
        Datum::String(text) => crate::base::Quoted(text).to_string(),
        Datum::Int(index) => index.to_string(),
        Datum::UInt(index) => index.to_string(),
        other => format!("a key of type {}", type_name(other)),
    }
}

pub fn type_name(value: &Datum) -> String {
    match value {
        Datum::Opaque(opaque) => opaque.runtime_type_name().into(),
        other => other.type_of().to_string(),
    }
}

pub fn mismatch(wanted: &str, got: &Datum) -> String {
    format!("expected {wanted}, got a value of type {}", type_name(got))
}
