use serde_json::{Value, json};

use super::*;

pub fn run(source: &str) -> Result<Value, ExpressionError> {
    let object = json!({
        "metadata": {"name": "démo", "labels": {"b": "2", "a": "1", "d": "4", "c": "3"}},
        "spec": {"size": 3, "gone": null, "members": [{"name": "x", "role": "admin"}, {"name": "y"}]},
    });
    let mut scope = Scope::default();
    scope.set(Variable::Object, (&object).into());
    scope.set(Variable::Creator, "tenant".into());
    scope.json(&Expression::compile(source)?)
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
        ("['bb', 'a', 'ccc'].sortBy(s, size(s))", json!(["a", "bb", "ccc"])),
        ("[3, 1, 2, 1].sort().distinct().reverse().slice(0, 2)", json!([3, 2])),
        ("[[[1]], [], [[2]]].flatten() + [[[3]]].flatten(2)", json!([[1], [2], 3])),
        ("cel.bind(n, object.spec.size, n * n) + cel.bind(unused, 1 / 0, 1)", json!(10)),
        ("fromYaml('{pods: 20, on: yes}')", json!({"pods": 20, "true": true})),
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
        ("1 + 'a'", "`+` does not apply to (int, string)"),
        ("1 == 'a'", "`==` compares a value of type int with one of type string"),
        ("object.?spec.size == 3", "of type optional with one of type int"),
        ("'a' < 1", "`<` does not apply to (string, int)"),
        ("creator ? 1 : 2", "expected a value of type bool, got one of type string"),
        ("creator.trim('-')", "the number of arguments of `trim` is 0, not 1"),
        ("creator.startWith('a')", "did you mean `startsWith`?"),
        ("[1].map(x)", "`map` does not take 1 arguments"),
        ("duration('1h 900h')", "is not a duration"),
        ("Pod{name: 'a'}", "no message types"),
        (&format!("{}1{}", "(".repeat(2000), ")".repeat(1999)), "invalid expression"),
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
        ("dyn(creator) ? 1 : 2", "expected true or false, got a value of type string"),
        ("[0].all(x, 1 / x == 1)", "division by zero"),
        ("[object.spec].join()", "`join` takes a list of strings"),
        ("quantity('1e2000000000')", "the quantity is too large"),
        ("'%.99999f'.format([1.0])", "`format` prints at most 1000 digits"),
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
        r"lists.range(150).map(i, 'a'.find(r'^\pL{1,20}$' + string(i)))".into(),
        format!("[{text}].map(s, s.findAll('.*z|.'))"),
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

#[test]
fn a_written_pattern_is_compiled_once_and_so_is_cheap() {
    assert_eq!(run(r"lists.range(20000).map(i, 'abc'.find(r'^\w{1,20}$')).size()"), Ok(json!(20000)));
}
