use serde_json::json;

use super::*;

fn one(text: &str) -> Document {
    parse(text).unwrap().remove(0)
}

#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    for (text, expected) in [
        ("[yes, Off, y, yEs, 'yes', !!str no, ~]", json!([true, false, true, "yEs", "yes", "no", null])),
        ("[0644, 0o17, -0x1F, 0b11, 1_000, 089, +1]", json!([420, 15, -31, 3, 1000, 89, 1])),
        (
            "[1.0, 1e3, .5, 123e4567, 1.2.3, -infinity]",
            json!([1, 1000, 0.5, "123e4567", "1.2.3", "-infinity"]),
        ),
        (
            "[2030-01-01, 12:30, 220000+0100, !!binary aGk=]",
            json!(["2030-01-01", "12:30", "220000+0100", "hi"]),
        ),
        ("[18446744073709551615, -9223372036854775808]", json!([u64::MAX, i64::MIN])),
        ("{on: 1, 0x10: 2}", json!({"true": 1, "16": 2})),
        (r#"{"a": 1.0, "b": "\ud83c\udf31"}"#, json!({"a": 1, "b": "🌱"})),
    ] {
        assert_eq!(one(text).value, expected, "{text}");
    }
}

#[test]
fn later_keys_and_merges_win() {
    let document = one("- &p {a: 1, b: 1}\n- &q {a: 2, c: 2}\n- {b: 0, <<: [*p, *q], c: 3}\n- {d: 1, d: 2}");
    assert_eq!(
        [&document.value[2], &document.value[3]],
        [&json!({"a": 1, "b": 1, "c": 3}), &json!({"d": 2})]
    );
    assert_eq!(document.duplicates.iter().map(|(key, _)| key).collect::<Vec<_>>(), ["d"]);
}

#[test]
fn limits_and_mistakes_are_named_with_their_line() {
    let doubling = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
    let laughs = format!("a0: &a0 x\n{}", doubling.collect::<String>());
    let nest = |inner: &str| format!("{}{inner}{}", "[".repeat(60), "]".repeat(60));
    for (text, line, reason) in [
        (laughs.as_str(), 17, "limit of 16 MiB"),
        (&nest(&nest("")), 1, "limit of 100 levels"),
        (&format!("a: &a {}\nb: {}", nest(""), nest("*a")), 2, "limit of 100 levels"),
        ("a:\u{a0}1\nb: 2", 2, "no-break space"),
        ("a: &a [*a]", 1, "its own anchor"),
        ("a: 1\nb: .inf", 2, "put it in quotes"),
        ("a: {{ .Values.a }}", 1, "template"),
    ] {
        let error = parse(text).err().unwrap();
        assert!(error.line == line && error.message.contains(reason), "{error}");
    }
}

#[test]
fn files_split_at_markers_and_between_json_values() {
    let pieces = |text: &'static str| split(text).into_iter().map(|range| &text[range]).collect::<Vec<_>>();
    assert_eq!(pieces("a: |\n  ---\n--- # b\n----: 1\n"), ["a: |\n  ---\n", "--- # b\n----: 1\n"]);
    assert_eq!(pieces("a: 1\n...\n%YAML 1.1\n---\nb: 1"), ["a: 1\n...\n", "%YAML 1.1\n---\nb: 1"]);
    assert_eq!(pieces("{}\n{\"a\": 1}\n{\"b\""), ["{}", "\n{\"a\": 1}", "\n{\"b\""]);
    assert_eq!(pieces("{}\n---\n{}"), ["{}\n", "---\n{}"]);
}

#[test]
fn a_path_leads_to_its_value_or_the_nearest_key() {
    let text = "ä: 1\nlist:\n- name: first\n  map: {a.b/c: 2, a: {b: 3}}\n";
    let document = one(text);
    for (path, expected) in [
        ("list[0].name", "first"),
        ("list[0].map[a.b/c]", "2"),
        ("list[0].map.a.b/c", "2"),
        ("list[0].map.a.b", "3"),
        ("list[0].map.absent.deeper", "map"),
        ("list[0]", "name"),
        ("list[7]", "list"),
    ] {
        assert_eq!(&text[document.locate(path)], expected, "{path}");
    }
    assert_eq!(line_column(text, document.locate("ä").start), (1, 4));
}

#[test]
fn written_yaml_reads_back_the_same() {
    let texts = [
        "",
        "yes",
        "y",
        "0644",
        "1e3",
        "null",
        "a: b",
        "a #b",
        "- a",
        "a:",
        "<<",
        "a\nb",
        "a\n\nb\n",
        " a\nb",
        "a\n\n",
        "a\n---\n",
        "\u{1b}\u{85}\u{2028}é\"\\",
        "220000+0100",
    ];
    let keyed: Value = texts.iter().map(|text| (*text, *text)).collect();
    let value =
        json!({"texts": texts, "keyed": keyed, "nested": [[1, [0.5]], {"a": [], "b": {}, "c": [null]}]});
    assert_eq!(one(&to_yaml(&value)).value, value);
}
