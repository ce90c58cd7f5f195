use serde_json::{Value, json};

use super::*;

fn run(source: &str) -> Result<Value, ExpressionError> {
    let object = json!({
        "metadata": {"name": "démo", "labels": {"b": "2", "a": "1", "d": "4", "c": "3"}},
        "spec": {"size": 3, "gone": null, "members": [{"name": "x", "role": "admin"}, {"name": "y"}]},
    });
    Scope::new(&from_json(&object), "tenant").json(&Expression::compile(source)?)
}

#[test]
fn expressions_mean_what_they_do_in_kubernetes() {
    for (source, expected) in [
        ("object.spec.size * 2 + 1", json!(7)),
        ("object.spec.size == 3.0 && 2u < 3", json!(true)),
        ("size(object.metadata.name)", json!(4)),
        ("creator.upperAscii()", json!("TENANT")),
        (
            "[has(object.spec.size), has(object.spec.gone), has(object.?no.deeper)]",
            json!([true, false, false]),
        ),
        ("object.?no.deeper.orValue('else')", json!("else")),
        ("object.spec.?size.orValue(0)", json!(3)),
        ("object.spec.members[?5].hasValue()", json!(false)),
        ("object.spec.members.map(m, [?m.?role])", json!([["admin"], []])),
        ("{?'a': object.?no, 'b': optional.of(1), 'c': null}", json!({"b": 1})),
        ("object.metadata.labels.map(key, key)", json!(["a", "b", "c", "d"])),
        ("[1, 2, 3].map(x, x > 1, [10, 20].map(y, x * y))", json!([[20, 40], [30, 60]])),
        ("[1, 2].map(object, object + 1).filter(x, x > 2)", json!([3])),
        ("[1, 2, 2].exists_one(x, x == 1)", json!(true)),
        ("[0, 1].exists(x, 1 / x == 1)", json!(true)),
        ("[0, 2].all(x, 1 / x == 1)", json!(false)),
        ("object.no || true", json!(true)),
        ("'a' in object.metadata.labels && !(4 in [1, 2])", json!(true)),
        ("'team-a'.matches('^team-') && matches('a', creator) == false", json!(true)),
        ("quantity('1Gi').isGreaterThan(quantity('1G'))", json!(true)),
        ("cidr('10.0.0.0/8').containsIP(ip('10.1.2.3'))", json!(true)),
        ("sets.contains([1, 2], [2]) && semver('1.2.3').minor() == 2", json!(true)),
        ("url('https://example.com:8/a').getHostname()", json!("example.com")),
        ("'%s-%d'.format(['a', 1]).split('-').join('+').replace('a', 'b')", json!("b+1")),
        ("base64.encode(b'hi') + sha256('').substring(0, 4)", json!("aGk=e3b0")),
        (
            r#"['\"\'', "\'\"", r'\d\', """a"b""", '\\é\n'] // it's"#,
            json!(["\"'", "'\"", "\\d\\", "a\"b", "\\é\n"]),
        ),
        ("[string(has(object.metadata)), bool('False'), bool(true)]", json!(["true", false, true])),
        ("[2.0, 2.5]", json!([2, 2.5])),
        ("lists.range(20000).map(x, x).size()", json!(20000)),
    ] {
        assert_eq!(run(source), Ok(expected), "{source}");
    }
}

#[test]
fn mistakes_that_need_no_object_fail_to_compile() {
    for (source, expected) in [
        (" ", "is empty"),
        ("object.", "invalid expression"),
        ("1 +", "invalid expression"),
        ("a b c )", "invalid expression"),
        ("'open", "invalid expression"),
        ("objekt.spec", "unknown variable `objekt`"),
        ("[1].map(x, x) + [x]", "unknown variable `x`"),
        ("creator.shout()", "unknown function `shout`"),
        ("creator.matches('(')", "invalid regular expression"),
        ("object.status.ready", "cannot read `status`"),
        ("object[?'status']", "cannot read `status`"),
        ("Pod{name: 'a'}", "no message types"),
        (&format!("{}1{}", "(".repeat(2000), ")".repeat(2000)), "invalid expression"),
        (&format!("1{}", "+1".repeat(2000)), "at most 64 operations"),
        (&format!("object{}", ".a".repeat(2000)), "at most 64 operations"),
        (&"1".repeat(5000), "at most 4096 bytes"),
    ] {
        let error = Expression::compile(source).unwrap_err();
        assert!(error.0.contains(expected), "{source:.40}: {error}");
    }
}

#[test]
fn a_failure_says_why_without_printing_the_object() {
    for (source, expected) in [
        ("object.spec.tier", "no such key: \"tier\""),
        ("object.spec.members[2]", "no such index: 2"),
        ("object.spec.size.unit", "cannot read \"unit\" from a value of type int"),
        ("object.spec + 1", "`+` does not apply to (map, int)"),
        ("int(object.spec)", "`int` does not apply to (map)"),
        ("1 / 0", "division by zero"),
        ("9223372036854775807 + 1", "`+` overflows"),
        ("creator ? 1 : 2", "expected true or false, got a value of type string"),
        ("[0].all(x, 1 / x == 1)", "division by zero"),
        ("'%s'.format([object.spec])", "`format` cannot print a map"),
        ("[object.spec].join()", "`join` takes a list of strings"),
        ("string(quantity('1e-2000000000'))", "the quantity's exponent is out of range"),
        ("'%.99999f'.format([1.0])", "`format` cannot handle these values"),
        ("duration('1s')", "the result is of type duration: convert it with string()"),
    ] {
        assert_eq!(run(source), Err(expected.into()), "{source}");
    }
}

#[test]
fn work_is_bounded_however_it_grows() {
    let text = "lists.range(5000).map(x, 'abcdefgh').join()";
    for source in [
        "lists.range(9999999999999)".into(),
        "lists.range(999).all(a, lists.range(999).all(b, lists.range(999).all(c, true))) || true".into(),
        format!("['ab']{}", ".map(s, s + s)".repeat(40)),
        format!("[[1]]{}", ".map(l, [l, l])".repeat(40)),
        format!("[{text}].map(s, s.replace('', s))"),
        format!("[{text}].map(s, s.split('').join(s))"),
        "lists.range(100000).distinct()".into(),
    ] {
        assert_eq!(run(&source), Err("the work exceeds the limit of 1000000 steps".into()), "{source}");
    }
}

#[test]
fn the_deepest_expression_fits_a_small_stack() {
    let source = format!("[1]{}", ".map(x, [x][0])".repeat(57));
    let thread = std::thread::Builder::new().stack_size(512 << 10).spawn(move || run(&source));
    assert_eq!(thread.unwrap().join().unwrap(), Ok(json!([1])));
}
