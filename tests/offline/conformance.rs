//! Gardener's own verdicts and defaults. `tests/conformance/README.md` says where they come from.

use std::{collections::BTreeMap, fs, process::Command};

use serde_json::{Value, json};

use crate::support::{Folder, checkout, errors};

fn parse(name: &str, text: &str) -> Vec<Value> {
    let cases: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(!cases.is_empty(), "{name} has no case");
    cases
}

fn cases(name: &str) -> Vec<Value> {
    parse(name, &fs::read_to_string(checkout(&format!("tests/conformance/{name}.jsonl"))).unwrap())
}

fn check(folder: &Folder, case: &Value) -> Value {
    folder.write("new.json", case["object"].to_string());
    folder.write("old.json", case["oldObject"].to_string());
    folder.write(
        "context.json",
        json!({"apiVersion": "v1", "kind": "List", "items": case["context"].as_array().unwrap_or(&vec![])})
            .to_string(),
    );
    let old = if case["oldObject"].is_null() { "" } else { " --old old.json" };
    folder.run(&format!("check -o json --creator someone new.json context.json{old}")).results().remove(0)
}

/// Asserts that `differs` finds nothing in any case, but for those in `excused`, in which it must find something.
fn assert_agree(cases: &[Value], excused: &[&str], differs: impl Fn(&Value, &Value) -> Option<String>) {
    let folder = Folder::with(&[]);
    let judge = |case: &Value| match (
        differs(case, &check(&folder, case)),
        excused.contains(&case["id"].as_str().unwrap()),
    ) {
        (Some(difference), false) => Some(format!("{}: {difference}", case["id"])),
        (None, true) => Some(format!("{} needs no excuse", case["id"])),
        _ => None,
    };
    let differences: Vec<_> = cases.iter().filter_map(judge).collect();
    assert!(differences.is_empty(), "{} of {}:\n{}", differences.len(), cases.len(), differences.join("\n"));
}

#[test]
fn verdicts_are_gardeners() {
    assert_agree(&cases("validation"), &[], |case, result| {
        let agrees = result["allowed"] == case["allowed"] && errors(result) == errors(case);
        (!agrees).then(|| format!("wanted {:?}, got {}", errors(case), result["errors"]))
    });
}

/// Gardener stops at the first stage that fails, so Trellis may report more.
fn differs_from_whole(case: &Value, result: &Value) -> Option<String> {
    let wanted = if case["errors"].is_null() { Default::default() } else { errors(case) };
    if result["allowed"] != case["allowed"] || !wanted.is_subset(&errors(result)) {
        return Some(format!("wanted {} {wanted:?}, got {}", case["allowed"], result["errors"]));
    }
    let mut expected = case["expect"].as_object().into_iter().flatten();
    let (pointer, value) =
        expected.find(|(pointer, value)| result["object"].pointer(pointer) != Some(value))?;
    Some(format!("wanted {value} at {pointer}, got {:?}", result["object"].pointer(pointer)))
}

/// Each contradicts a difference that `docs/reference/gardener-rules.md` states.
const DIFFERENT_ON_PURPOSE: &[&str] = &[
    // The stored object breaks the rule too, and only new violations count.
    "generated/0504",
    "generated/0683",
    "generated/1090",
    "aws-overlay-without-enabled/false-admission-4",
    "aws-overlay-without-enabled/false-admission-5",
    "aws-overlay-without-enabled/false-admission-7",
    "aws-overlay-without-enabled/false-admission-9",
    "plugin-kubeconfig-reference/false-admission-5",
    "plugin-kubeconfig-reference/false-admission-9",
    "cloudprofile/volume/from:volume=10Gi_ssd/to:maximum=5",
    "cloudprofile/aws/from:imageVersion=2.1.9/to:maximum=5",
    // Gardener's defaults change the stored object, and it refuses that change. Trellis keeps what is stored.
    "generated/0146",
    "generated/1044",
    "spec-change-in-migration/false-admission-5",
    // Gardener misspells the path as `statusTaints.StatusTaints`.
    "old-version-taints/paths-1",
    "old-version-taints/paths-2",
    "old-version-taints/paths-3",
    // It is refused, but not also for `aesgcm`, whose rotation has a default.
    "plugin-names/paths-2",
];

#[test]
#[cfg_attr(not(has_upstream_data), ignore = "the cases with admission plugins are not beside the checkout")]
fn verdicts_are_those_of_gardener_with_its_plugins() {
    let whole = |name: &str| checkout(&format!("../shared/conformance/whole/{name}"));
    let generated = Command::new("gzip").arg("-dc").arg(whole("generated.jsonl.gz")).output().unwrap().stdout;
    let mut cases = parse("generated", &String::from_utf8(generated).unwrap());
    for name in ["rules.jsonl", "profiles.jsonl"] {
        cases.extend(parse(name, &fs::read_to_string(whole(name)).unwrap()));
    }
    assert_agree(&cases, DIFFERENT_ON_PURPOSE, differs_from_whole);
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
    assert_agree(&cases("defaults"), &[], |case, result| {
        let before = scalars(&case["object"]["spec"], "/spec".into());
        let mut changed = scalars(&result["object"]["spec"], "/spec".into());
        assert!(before.keys().all(|pointer| changed.contains_key(pointer)), "{} lost a field", case["id"]);
        let is_compared =
            |at: &str| !at.starts_with("/spec/maintenance/timeWindow") && !at.starts_with("/spec/createdBy");
        changed.retain(|at, value| before.get(at) != Some(value) && is_compared(at));
        let expected: BTreeMap<String, Value> = serde_json::from_value(case["expect"].clone()).unwrap();
        let wrong: Vec<_> = expected
            .keys()
            .chain(changed.keys())
            .filter(|at| expected.get(*at) != changed.get(*at))
            .collect();
        (!wrong.is_empty() || result["allowed"] != true).then(|| format!("{wrong:?} {}", result["errors"]))
    });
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
