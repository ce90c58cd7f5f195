//! CEL against recorded answers. It stands here because the core reads no file.

use serde_json::{Value, json};

use crate::cel::{function_names, tests::run};

fn cases(path: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap();
    let cases: Vec<_> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(!cases.is_empty(), "{path} has no case");
    cases
}

#[test]
fn recorded_answers_are_the_api_servers() {
    let differs = |case: &Value| {
        let answer = run(case["expr"].as_str().unwrap());
        let is_same_number = |value: &Value| value.is_number() && value.as_f64() == case["value"].as_f64();
        let agrees = answer.as_ref().map_or(case["error"] == true, |value| {
            case["error"] != true && (*value == case["value"] || is_same_number(value))
        });
        (!agrees).then(|| format!("{case}: {answer:?}"))
    };
    let differences: Vec<_> = cases("tests/conformance/cel.jsonl").iter().filter_map(differs).collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
#[cfg_attr(not(has_upstream_data), ignore = "cel-spec's tests are not beside the checkout")]
fn nearly_all_of_cel_specs_tests_pass() {
    let cases = cases("../shared/upstream/cel-spec.jsonl");
    let fails = |case: &&Value| match case["holds"].as_str() {
        Some(holds) => run(holds) != Ok(json!(true)),
        None => run(&format!("type({}\n) == int", case["expr"].as_str().unwrap())).is_ok(),
    };
    let failed: Vec<_> = cases.iter().filter(fails).map(ToString::to_string).collect();
    println!("{}\n{} of {} pass", failed.join("\n"), cases.len() - failed.len(), cases.len());
    assert!(cases.len() - failed.len() >= 1580);
}

#[test]
fn the_api_server_is_asked_about_every_function_that_it_has() {
    let read =
        |path: &str| std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let (asked, manual) = (read("tests/cluster/cel.txt"), read("docs/reference/expressions.md"));
    let is_called = |name: &&str| {
        asked.contains(&format!("{name}(")) || !name.contains(char::is_alphabetic) || *name == "in"
    };
    let is_an_addition = |name: &&str| {
        name.starts_with("math.") || manual.contains(&format!("`{}", name.trim_start_matches('.')))
    };
    let unasked: Vec<_> = function_names().filter(|name| !is_called(name) && !is_an_addition(name)).collect();
    assert_eq!(unasked, [""; 0]);
}
