//! Writing YAML that means the same to kubectl's YAML 1.1 reader as to a YAML 1.2 one.

use std::fmt::Write;

use serde_json::Value;

/// One document, without `---`.
pub fn to_yaml(value: &Value) -> String {
    let mut out = String::new();
    block(&mut out, value, 0);
    out
}

/// The cursor stands where the first line of the value begins.
fn block(out: &mut String, value: &Value, indent: usize) {
    let margin =
        |out: &mut String, position| out.push_str(&" ".repeat(if position == 0 { 0 } else { indent }));
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (position, (key, value)) in fields.iter().enumerate() {
                margin(out, position);
                scalar(out, key);
                let _ = match value {
                    Value::Object(inner) if !inner.is_empty() => write!(out, ":\n{:1$}", "", indent + 2),
                    Value::Array(inner) if !inner.is_empty() => write!(out, ":\n{:indent$}", ""),
                    _ => write!(out, ": "),
                };
                block(out, value, if value.is_array() { indent } else { indent + 2 });
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (position, item) in items.iter().enumerate() {
                margin(out, position);
                out.push_str("- ");
                block(out, item, indent + 2);
            }
        }
        Value::String(text) if indent > 0 && suits_literal(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.lines() {
                let _ = writeln!(out, "{:1$}{line}", "", if line.is_empty() { 0 } else { indent });
            }
        }
        Value::String(text) => {
            scalar(out, text);
            out.push('\n');
        }
        other => drop(writeln!(out, "{other}")),
    }
}

fn suits_literal(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\n'])
        && !text.ends_with("\n\n")
        && !text.contains(" \n")
        && !text.ends_with(' ')
        && text.bytes().all(|byte| matches!(byte, b'\n' | b' '..=b'~'))
}

fn scalar(out: &mut String, text: &str) {
    let is_word = |word: &&str| word.eq_ignore_ascii_case(text);
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && text.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'#')
        && !["y", "n", "yes", "no", "on", "off", "true", "false", "null"].iter().any(is_word);
    if is_plain {
        return out.push_str(text);
    }
    out.push('"');
    for c in text.chars() {
        let _ = match c {
            '"' | '\\' => write!(out, "\\{c}"),
            '\n' => write!(out, "\\n"),
            _ if c.is_control()
                || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}') =>
            {
                write!(out, "\\u{:04x}", u32::from(c))
            }
            _ => out.write_char(c),
        };
    }
    out.push('"');
}
