//! `'…'.format([…])`, in the version that Kubernetes has.

use super::{
    conversions::{shortest, text_of},
    time::seconds_text,
};
use crate::cel::{Datum, ExpressionError, budget::Budget, datum::List};

type Printed = Result<String, ExpressionError>;

const MAX_PRECISION: usize = 1000;

overloads! { budget;
    ".format" (String text, List values) -> String { format(text, values, budget)? }
}

fn format(mut rest: &str, values: &List, budget: &mut Budget) -> Printed {
    let (mut printed, mut values) = (String::new(), values.iter());
    while let Some((before, after)) = rest.split_once('%') {
        printed += before;
        if let Some(after) = after.strip_prefix('%') {
            printed.push('%');
            rest = after;
            continue;
        }
        let (precision, after) = match after.strip_prefix('.') {
            Some(digits) => {
                crate::base::numbers::split_number::<usize>(digits).ok_or("`format` needs digits after %.")?
            }
            None => (6, after),
        };
        let mut chars = after.chars();
        let verb = chars.next().ok_or("the text for `format` ends in a lone %")?;
        let value = values.next().ok_or("`format` has more clauses than values")?;
        if precision > MAX_PRECISION {
            return Err(format!("`format` prints at most {MAX_PRECISION} digits").into());
        }
        let clause = clause(verb, precision, &value, budget)?;
        budget.spend_bytes(clause.len())?;
        printed += &clause;
        rest = chars.as_str();
    }
    Ok(printed + rest)
}

fn clause(verb: char, precision: usize, value: &Datum, budget: &mut Budget) -> Printed {
    let whole = value.whole_number().filter(|_| !matches!(value, Datum::Double(_)));
    let (sign, size) =
        whole.map_or(("", 0), |number| (if number < 0 { "-" } else { "" }, number.unsigned_abs()));
    let hexadecimal = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    Ok(match (verb, value) {
        ('s', _) => plain(value, budget)?,
        ('X', _) => clause('x', precision, value, budget)?.to_uppercase(),
        ('d', _) if whole.is_some() => format!("{sign}{size}"),
        ('b', _) if whole.is_some() => format!("{sign}{size:b}"),
        ('o', _) if whole.is_some() => format!("{sign}{size:o}"),
        ('x', _) if whole.is_some() => format!("{sign}{size:x}"),
        ('b', Datum::Bool(truth)) => u8::from(*truth).to_string(),
        ('x', Datum::String(text)) => hexadecimal(text.as_bytes()),
        ('x', Datum::Bytes(bytes)) => hexadecimal(bytes),
        ('f' | 'e', Datum::String(text))
            if let ("NaN" | "Infinity" | "-Infinity", Ok(number)) = (&**text, text.parse()) =>
        {
            clause(verb, precision, &Datum::Double(number), budget)?
        }
        ('f' | 'e', Datum::Double(number)) if !number.is_finite() => {
            shortest(*number).replace("+Inf", "∞").replace("Inf", "∞")
        }
        ('f', Datum::Double(number)) => grouped(*number, precision),
        ('e', Datum::Double(number)) => scientific(*number, precision),
        ('d' | 'b' | 'o' | 'x' | 'f' | 'e', _) => {
            return Err(format!("`format` cannot print a value of type {} with %{verb}", value.kind()).into());
        }
        _ => return Err(format!("`format` has no clause that starts with {verb:?}").into()),
    })
}

/// Kubernetes prints for American readers, with a comma after the thousands.
fn grouped(number: f64, precision: usize) -> String {
    let mut text = format!("{:.precision$}", number.abs());
    let whole_digits = text.find('.').unwrap_or(text.len());
    (1..whole_digits).rev().filter(|at| (whole_digits - at) % 3 == 0).for_each(|at| text.insert(at, ','));
    if number < 0.0 { format!("-{text}") } else { text }
}

/// There the precision is the least width, and the digits are always six.
fn scientific(number: f64, width: usize) -> String {
    let text = format!("{number:.6e}");
    let (digits, exponent) = text.split_once('e').unwrap_or_default();
    let (sign, exponent) = exponent.strip_prefix('-').map_or(("", exponent), |size| ("⁻", size));
    let raised = |digit: char| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit.to_digit(10)? as usize);
    let exponent: String = format!("{exponent:0>2}").chars().filter_map(raised).collect();
    format!("{:>width$}", format!("{digits}×10{sign}{exponent}"))
}

fn plain(value: &Datum, budget: &mut Budget) -> Printed {
    budget.spend_bytes(value.text_length())?;
    Ok(match value {
        Datum::Null => "null".into(),
        Datum::Bool(truth) => truth.to_string(),
        Datum::Int(number) => number.to_string(),
        Datum::Uint(number) => number.to_string(),
        Datum::Double(number) => shortest(*number),
        Datum::String(text) => text.to_string(),
        Datum::Bytes(bytes) => text_of(bytes)?.into(),
        Datum::Timestamp(moment) => moment.to_string(),
        Datum::Duration(nanoseconds) => seconds_text(*nanoseconds),
        Datum::Type(kind) => kind.name().into(),
        Datum::List(list) => {
            let items = list.iter().map(|item| nested(&item, budget)).collect::<Result<Vec<_>, _>>()?;
            format!("[{}]", items.join(", "))
        }
        Datum::Map(map) => {
            let entries = map.entries(budget)?;
            let entries =
                entries.iter().map(|(key, value)| Ok((nested(key, budget)?, nested(value, budget)?)));
            let mut entries = entries.collect::<Result<Vec<_>, ExpressionError>>()?;
            entries.sort();
            format!(
                "{{{}}}",
                entries.iter().map(|(key, value)| format!("{key}:{value}")).collect::<Vec<_>>().join(", ")
            )
        }
        other => return Err(format!("`format` cannot print a value of type {}", other.kind()).into()),
    })
}

/// Inside a list or a map, a value is written as in an expression.
fn nested(value: &Datum, budget: &mut Budget) -> Printed {
    let text = plain(value, budget)?;
    Ok(match value {
        Datum::String(_) => go_quoted(&text),
        Datum::Bytes(_) => format!("b{}", go_quoted(&text)),
        Datum::Timestamp(_) | Datum::Duration(_) => format!("{}({text:?})", value.kind()),
        Datum::Double(number) if number.is_finite() => format!("{number:.6}"),
        Datum::Double(_) => format!("{text:?}"),
        _ => text,
    })
}

fn go_quoted(text: &str) -> String {
    let escaped = super::strings::quoted(text);
    let spell = |c: char| match u32::from(c) {
        code if c.is_ascii_control() => format!("\\x{code:02x}"),
        code if c.is_control() || (c.is_whitespace() && c != ' ') => format!("\\u{code:04x}"),
        _ => c.into(),
    };
    escaped.chars().map(spell).collect()
}
