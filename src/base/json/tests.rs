//! serde_json is the reference.

use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::{RngSeed, TestRunner},
};
use serde_json::Value;

use crate::base::Cursor;

fn tree(cursor: &mut Cursor) -> Option<Value> {
    Some(match cursor.peek()? {
        b'{' => {
            let mut members = serde_json::Map::new();
            cursor
                .object(&mut |cursor, key| tree(cursor).map(|value| _ = members.insert(key.into(), value)))?;
            members.into()
        }
        b'[' => {
            let mut items = Vec::new();
            cursor.list(|cursor| tree(cursor).map(|item| items.push(item)))?;
            items.into()
        }
        b'"' => cursor.string()?.into(),
        b't' | b'f' => cursor.bool()?.into(),
        _ if cursor.is_null() => Value::Null,
        _ => cursor.number()?.parse().ok()?,
    })
}

fn assert_agrees(text: &str) {
    let mut read = None;
    let outcome = Cursor::whole(text, |cursor| tree(cursor).map(|value| read = Some(value)));
    assert_eq!(read.filter(|_| outcome.is_ok()), serde_json::from_str(text).ok(), "{text}");
    let is_json = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    assert_eq!(Cursor::whole(text, |json| json.value().map(drop)).is_ok(), is_json, "{text}");
    assert!(!is_json || Cursor::whole(text, |json| json.unchecked_value().map(drop)).is_ok(), "{text}");
}

fn any_value() -> impl Strategy<Value = Value> {
    let pieces = select(vec!["\\", "\"", "{", "}", "]", "\n", "é", "a", "fifteen letters"]);
    let text = prop::collection::vec(pieces, 0..12).prop_map(|pieces| pieces.concat());
    let leaves = prop_oneof![
        4 => text.clone().prop_map(Value::from),
        1 => any::<Option<bool>>().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => any::<f64>().prop_map(Value::from),
    ];
    leaves.prop_recursive(5, 40, 5, move |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            3 => prop::collection::vec((text.clone(), inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

#[test]
fn whole_and_damaged_texts_read_as_with_serde_json() {
    let settings = ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(8),
        failure_persistence: None,
        ..Default::default()
    };
    let damage =
        select(vec!["", ",", ":", "\"", "\\", "{", "}", "[", "]", "0", "-", ".", "e", " ", "\t", "\0"]);
    let run =
        TestRunner::new(settings).run(&(any_value(), any::<Index>(), damage), |(value, place, damage)| {
            for mut text in [value.to_string(), format!(" {value:#}\r\n")] {
                assert_agrees(&text);
                let start = text.floor_char_boundary(place.index(text.len()));
                assert_agrees(&text[..start]);
                text.replace_range(start..text.ceil_char_boundary(start + 1), damage);
                assert_agrees(&text);
            }
            Ok(())
        });
    run.unwrap();
}

#[test]
fn odd_texts_read_as_with_serde_json() {
    let texts = r#"-0 01 - 1. .5 1e 1E+2 1e-2 +1 1e999 nul nullx truefalse [1,] [,] {"a":1,} {"a"} {1:1} [} {] "\ud800" "\ud83d\ude00" "\x" "\u00" {"\u0061":1}"#;
    for text in texts.split(' ') {
        assert_agrees(text);
        // Only with this much after it does a string take the short way.
        assert_agrees(&format!("{text}{:40}", ""));
    }
}

#[test]
fn an_escape_holds_across_every_boundary_of_a_block() {
    for padding in 0..140 {
        for backslashes in 0..4 {
            let text = format!(r#"{}{}"}}"#, "a".repeat(padding), "\\".repeat(backslashes));
            assert_agrees(&serde_json::json!({"a": text, "b": {}}).to_string());
        }
    }
}

#[test]
fn depth_costs_no_stack() {
    let deep = "[{\"a\":".repeat(200_000) + "0" + &"}]".repeat(200_000);
    assert_eq!(Cursor::whole(&deep, |cursor| cursor.value().map(drop)), Ok(()));
    assert_eq!(Cursor::whole(&deep[1..], |cursor| cursor.unchecked_value().map(drop)), Err(deep.len() - 2));
}
