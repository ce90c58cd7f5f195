//! Gardener's own verdicts and defaults, where `../shared` lies beside the checkout.

use std::{collections::BTreeMap, fs, path::PathBuf};

use serde_json::Value;

use crate::support::{Folder, errors};

fn shared(path: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../shared").join(path);
    path.exists().then_some(path)
}

fn cases(name: &str) -> Vec<Value> {
    let text = shared(&format!("conformance/{name}.jsonl")).map(|path| fs::read_to_string(path).unwrap());
    text.unwrap_or_default().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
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
fn upstreams_examples_pass_but_for_placeholders() {
    let Some(examples) = shared("upstream/examples") else { return };
    let results = Folder::with(&[]).command("check -o json").arg(examples).output().unwrap();
    let results: Value = serde_json::from_slice(&results.stdout).unwrap();
    let refused = results["results"].as_array().unwrap().iter().filter(|result| result["allowed"] == false);
    let refused: Vec<_> = refused.map(|result| (result["name"].as_str().unwrap(), errors(result))).collect();
    let placeholders = ["spec.networking.type FieldValueInvalid", "spec.provider.type FieldValueInvalid"];
    assert_eq!(refused, [("crazy-botany", placeholders.map(String::from).into())]);
}
