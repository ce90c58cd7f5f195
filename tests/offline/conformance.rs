//! Gardener's own verdicts and defaults. `tests/conformance/README.md` says where they come from.

use std::{collections::BTreeMap, fs};

use serde_json::Value;

use crate::support::{Folder, checkout, errors};

fn cases(name: &str) -> Vec<Value> {
    let text = fs::read_to_string(checkout(&format!("tests/conformance/{name}.jsonl"))).unwrap();
    let cases: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(!cases.is_empty(), "{name}.jsonl has no case");
    cases
}

fn check(folder: &Folder, case: &Value) -> Value {
    folder.write("new.json", case["object"].to_string());
    folder.write("old.json", case["oldObject"].to_string());
    let old = if case["oldObject"].is_null() { "" } else { " --old old.json" };
    folder.run(&format!("check -o json new.json{old}")).results().remove(0)
}

#[test]
fn verdicts_are_gardeners() {
    let folder = Folder::with(&[]);
    let differs = |case: &Value| {
        let result = check(&folder, case);
        let agrees = result["allowed"] == case["allowed"] && errors(&result) == errors(case);
        (!agrees).then(|| format!("{}: wanted {:?}, got {}", case["id"], errors(case), result["errors"]))
    };
    let differences: Vec<_> = cases("validation").iter().filter_map(differs).collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

fn scalars(value: &Value, pointer: String) -> BTreeMap<String, Value> {
    let child =
        |key: &str, value| scalars(value, format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")));
    match value {
        Value::Object(fields) => fields.iter().flat_map(|(key, value)| child(key, value)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(index, item)| child(&index.to_string(), item)).collect()
        }
        scalar => [(pointer, scalar.clone())].into(),
    }
}

#[test]
fn defaults_are_gardeners() {
    let folder = Folder::with(&[]);
    for case in cases("defaulting") {
        let before = scalars(&case["object"], String::new());
        let mut changed = scalars(&check(&folder, &case)["object"], String::new());
        assert!(before.keys().all(|pointer| changed.contains_key(pointer)), "{} lost a field", case["id"]);
        changed.retain(|at, value| {
            before.get(at) != Some(value) && !at.starts_with("/spec/maintenance/timeWindow")
        });
        assert_eq!(Value::from_iter(changed), case["expect"], "{}", case["id"]);
    }
}

#[test]
#[cfg_attr(not(has_upstream_data), ignore = "upstream's examples are not beside the checkout")]
fn upstreams_examples_pass_but_for_placeholders() {
    let examples = checkout("../shared/upstream/examples");
    let results = Folder::with(&[]).command("check -o json").arg(examples).output().unwrap();
    let results: Value = serde_json::from_slice(&results.stdout).unwrap();
    let refused = results["results"].as_array().unwrap().iter().filter(|result| result["allowed"] == false);
    let refused: Vec<_> = refused.map(|result| (result["name"].as_str().unwrap(), errors(result))).collect();
    let placeholders = ["spec.networking.type FieldValueInvalid", "spec.provider.type FieldValueInvalid"];
    assert_eq!(refused, [("crazy-botany", placeholders.map(String::from).into())]);
}
