use json_patch::PatchOperation;
use serde_json::{Value, json};

use super::{kind, project};
use crate::{
    base::set,
    model::{Inputs, ParentObject, ReviewInput},
};

fn with<T>(object: &Value, old: Option<&Value>, run: impl FnOnce(&ReviewInput) -> T) -> T {
    let tree = |tree| ParentObject::from_tree(std::borrow::Cow::Borrowed(tree));
    let (object, old, inputs) = (&tree(object), old.map(tree), &Inputs::default());
    run(&ReviewInput { old: old.as_ref(), ..ReviewInput::new(object, "", inputs) })
}

fn complaints(rules: &[&str], object: &Value, old: Option<&Value>) -> Vec<String> {
    let found = with(object, old, |input| kind("rules", rules).added_policies[0].validate(input));
    found.violations.iter().map(ToString::to_string).collect()
}

/// With a built-in default of `spec.purpose`.
fn defaulted(defaults: &[&str], object: &Value, old: Option<&Value>) -> Result<Value, String> {
    let builtin = json!([{"op": "add", "path": "/spec/purpose", "value": "evaluation"}]);
    let mut patch: Vec<PatchOperation> = serde_json::from_value(builtin).unwrap();
    patch.retain(|_| object["spec"]["purpose"].is_null());
    with(object, old, |input| kind("defaults", defaults).added_policies[0].add_defaults(input, &mut patch))
        .map_err(|violation| violation.to_string())?;
    let mut object = object.clone();
    json_patch::patch(&mut object, &patch).unwrap();
    Ok(object)
}

#[test]
fn every_broken_rule_is_reported_at_its_field() {
    let rules = [
        r#"name: size, expression: object.spec.size < 3, field: spec.size, message: "is ${object.spec.size}""#,
        "name: met, expression: object.spec.size == 3, field: spec.size, message: never",
        "name: other, selector: {matchLabels: {tier: large}}, expression: 'false', field: spec, message: never",
        "name: idle, when: creator == 'team-lead', expression: 'false', field: spec, message: never",
        "name: broken, expression: object.spec.owner == creator, field: spec.owner, message: never",
    ];
    assert_eq!(
        complaints(&rules, &project(), None),
        [
            r#"spec.size: is 3 (rule "size")"#,
            r#"spec.owner: rule "broken" failed: expression: no such key: "owner""#
        ]
    );
}

#[test]
fn a_rule_can_forbid_a_change() {
    let rule =
        ["name: fixed, when: oldObject != null, expression: object.spec.size == oldObject.spec.size, \
        field: spec.size, message: cannot change"];
    let mut grown = project();
    set(&mut grown, &["spec", "size"], 4);
    assert!(complaints(&rule, &grown, None).is_empty());
    assert_eq!(complaints(&rule, &grown, Some(&project())), [r#"spec.size: cannot change (rule "fixed")"#]);
}

#[test]
fn what_needs_an_unknown_creator_is_skipped() {
    let rule = ["name: who, expression: creator == 'team-lead', field: spec, message: not you"];
    let mut anonymous = project();
    set(&mut anonymous, &["metadata", "annotations"], Value::Null);
    assert_eq!(complaints(&rule, &project(), None).len(), 1);
    assert!(complaints(&rule, &anonymous, None).is_empty());
    let default = ["field: spec.owner, value: '${creator}'"];
    assert_eq!(defaulted(&default, &project(), None).unwrap()["spec"]["owner"], "tenant");
    assert_eq!(defaulted(&default, &anonymous, None).unwrap()["spec"].get("owner"), None);
}

#[test]
fn defaults_fill_only_what_the_client_left_out() {
    let defaults = [
        "field: spec.size, value: 1",
        "field: spec.size.unit, value: blocked",
        "field: spec.purpose, value: development",
        "field: spec.purpose, value: second",
        "field: 'spec.pools[*].max', value: '${object.spec.size}'",
        "field: spec.a.b.c, value: {of: '${object.spec.purpose}'}",
        r#"field: 'metadata.labels["example.com/team"]', value: 'of-${object.metadata.name}'"#,
    ];
    let once = defaulted(&defaults, &project(), None).unwrap();
    let pools = json!([{"name": "a", "max": 9}, {"name": "b", "max": 3}]);
    let nested = json!({"b": {"c": {"of": "development"}}});
    assert_eq!(once["spec"], json!({"size": 3, "purpose": "development", "pools": pools, "a": nested}));
    assert_eq!(once["metadata"]["labels"], json!({"tier": "small", "example.com/team": "of-demo"}));
    assert_eq!(defaulted(&defaults, &once, None).unwrap(), once);
}

#[test]
fn a_failing_default_refuses_a_create_but_not_an_update_that_it_predates() {
    let default = ["field: spec.zone, value: '${object.spec.region}'"];
    let refusal = r#"spec.zone: the default for it (defaults[0]) failed: value: no such key: "region""#;
    assert_eq!(defaulted(&default, &project(), None), Err(refusal.into()));
    assert!(defaulted(&default, &project(), Some(&project())).is_ok());
}
