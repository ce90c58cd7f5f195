//! What it takes for a stored quota, LimitRange or binding to have its effect.

use serde_json::{Map, Value, json};

use crate::{
    base::{LIMIT_RANGE, Object, QUOTA, Resource, Selector, set},
    model::{Action, Companion, Desired, Inputs, Parent, Selection, Step, role_of},
};

/// The API server enforces a quota by its status, which a busy controller writes late. So Trellis writes the first
/// one. It counts only the parent's own objects, and the controller then corrects it.
pub fn activations(parent: &Parent, desired: &Desired, inputs: &Inputs) -> Vec<Step> {
    let activation = |quota: &Companion| {
        let found = inputs.peek(&quota.id).found().filter(|found| parent.has_marked(found))?;
        let hard = found["spec"]["hard"].as_object().filter(|_| found["status"]["hard"].is_null())?;
        let beside = desired.companions.iter().filter(|other| {
            other.id.namespace == quota.id.namespace && inputs.peek(&other.id).found().is_some()
        });
        let resources: Vec<_> =
            beside.map(|other| Resource::new(other.id.kind.clone(), None).qualified_name()).collect();
        let count = |name: &str| {
            resources.iter().filter(|resource| *resource == name.trim_start_matches("count/")).count()
        };
        let used: Map<_, _> =
            hard.keys().map(|name| (name.clone(), count(name).to_string().into())).collect();
        Some(Step::for_companion(Action::Activate, quota, Some(found), json!({"hard": hard, "used": used})))
    };
    desired.companions.iter().filter(|companion| companion.id.kind == QUOTA).filter_map(activation).collect()
}

/// The Pod with the defaults of its namespace's LimitRanges. The API server takes those from a cache, which may not
/// have a LimitRange that was written a moment ago, and it remembers for a while that it has found none.
pub fn with_default_resources(pod: &Value, namespace: &str, inputs: &Inputs) -> Value {
    let all =
        Selection { kind: LIMIT_RANGE, namespace: Some(namespace.into()), selector: Selector::default() };
    let ranges = inputs.matching(&all).unwrap_or_default();
    let limits = ranges.iter().flat_map(|range| range.items("/spec/limits"));
    let mut defaults = Vec::new();
    for limit in limits.filter(|limit| limit["type"] == "Container") {
        for (section, field) in [("limits", "default"), ("requests", "defaultRequest")] {
            let quantities = limit[field].as_object().into_iter().flatten();
            defaults.extend(quantities.map(|(resource, quantity)| (section, resource, quantity)));
        }
    }
    let mut pod = pod.clone();
    for list in ["/spec/containers", "/spec/initContainers"] {
        for container in pod.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            for &(section, resource, quantity) in &defaults {
                if container["resources"][section][resource].is_null() {
                    set(container, &["resources", section, resource], quantity.clone());
                }
            }
        }
    }
    pod
}

/// The `spec` of an access review that is allowed once the authorizer has seen this binding. `None` if the binding
/// allows nothing that can be asked about, or its role has not been fetched.
pub fn probe(binding: &Value, inputs: &Inputs) -> Option<Value> {
    let subject = binding.items("/subjects").first()?;
    let rules = inputs.found(&role_of(binding)?)?.items("/rules");
    let has_verb = |rule: &Value, verb: &str| rule.items("/verbs").iter().any(|listed| listed == verb);
    // A right to write is the least likely to come from another binding too.
    let about_resources = rules.iter().filter(|rule| !rule.items("/resources").is_empty());
    let rule = about_resources.max_by_key(|rule| (has_verb(rule, "*"), has_verb(rule, "create")))?;
    let resource = rule["resources"][0].as_str()?;
    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let attributes = json!({
        "namespace": binding.namespace(), "group": rule["apiGroups"][0], "resource": resource,
        "subresource": subresource, "name": rule["resourceNames"][0], "verb": rule["verbs"][0],
    });
    let name = subject.text("/name")?;
    Some(match subject.text("/kind")? {
        "Group" => json!({"groups": [name], "resourceAttributes": attributes}),
        "User" => json!({"user": name, "resourceAttributes": attributes}),
        _ => {
            let namespace = subject.text("/namespace").or(binding.namespace())?;
            json!({"user": format!("system:serviceaccount:{namespace}:{name}"), "resourceAttributes": attributes})
        }
    })
}
