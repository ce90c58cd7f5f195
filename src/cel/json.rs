//! From a CEL value to the JSON that goes into an object.

use serde_json::{Number, Value};

use super::{Datum, ExpressionError, budget::Budget};

const MAX_NESTING: usize = 64;

/// An empty optional is null, and a map leaves out its null entries.
pub fn to_json(value: &Datum, budget: &mut Budget, depth: usize) -> Result<Value, ExpressionError> {
    if depth > MAX_NESTING {
        return Err(format!("the result is nested more than {MAX_NESTING} deep").into());
    }
    budget.spend_bytes(value.text_length())?;
    Ok(match value {
        Datum::Null | Datum::Optional(None) => Value::Null,
        Datum::Optional(Some(inner)) => to_json(inner, budget, depth + 1)?,
        Datum::Bool(truth) => (*truth).into(),
        Datum::Int(number) => (*number).into(),
        Datum::Uint(number) => (*number).into(),
        // The API server gives 2.0 back as 2, which would look like drift.
        Datum::Double(number) if number.fract() == 0.0 && number.abs() < 1e15 => (*number as i64).into(),
        Datum::Double(number) => Number::from_f64(*number).ok_or("the result is not a finite number")?.into(),
        Datum::String(text) => (&**text).into(),
        Datum::List(items) => {
            items.iter().map(|item| to_json(&item, budget, depth + 1)).collect::<Result<_, _>>()?
        }
        Datum::Map(map) => {
            let mut fields = serde_json::Map::new();
            for (key, item) in map.entries(budget)? {
                let key = to_json(&key, budget, depth)?;
                let key = key.as_str().map_or_else(|| key.to_string(), Into::into);
                let item = to_json(&item, budget, depth + 1)?;
                fields.extend((!item.is_null()).then_some((key, item)));
            }
            fields.into()
        }
        other => {
            return Err(format!("the result is of type {}: convert it with string()", other.kind()).into());
        }
    })
}

/// A copy that borrows nothing, for JSON that a function has just made.
pub fn owned(value: &Value) -> Datum<'static> {
    match value {
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(owned).collect(),
        Value::Object(fields) => {
            let present = fields.iter().filter(|(_, value)| !value.is_null());
            let entries = present.filter_map(|(key, value)| {
                Some((super::datum::Key::new(key.as_str().into()).ok()?, owned(value)))
            });
            Datum::Map(super::datum::Map::Built(std::sync::Arc::new(entries.collect())))
        }
        Value::Bool(truth) => (*truth).into(),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Datum::Int)
        }
        Value::Null => Datum::Null,
    }
}
