//! Permissions follow the configuration. That they suffice shows in every test that runs Trellis.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{example_values, find, read, render};

/// Each cluster-wide right as `verb resource[.group][:name]`.
fn rights(values: Value) -> BTreeSet<String> {
    let texts = |list: &Value| serde_json::from_value(list.clone()).unwrap_or_else(|_| vec![String::new()]);
    let mut rights = BTreeSet::new();
    for rule in find(&render(values), "ClusterRole", "trellis")["rules"].as_array().unwrap() {
        let group = rule["apiGroups"][0].as_str().unwrap();
        for resource in texts(&rule["resources"]) {
            let resource = format!("{resource}.{group}");
            for name in texts(&rule["resourceNames"]) {
                let target = format!("{}:{name}", resource.trim_end_matches('.'));
                let verbs = texts(&rule["verbs"]).into_iter();
                rights.extend(verbs.map(|verb| format!("{verb} {}", target.trim_end_matches(':'))));
            }
        }
    }
    rights
}

fn with_verb<'a>(rights: &'a BTreeSet<String>, verb: &str) -> Vec<&'a str> {
    rights.iter().filter_map(|right| right.strip_prefix(verb)?.strip_prefix(' ')).collect()
}

#[test]
fn what_is_switched_off_is_not_granted() {
    let validating = rights(json!({"config": {"derive": false}}));
    assert_eq!(with_verb(&validating, "delete"), [""; 0]);
    assert_eq!(with_verb(&validating, "create"), ["events.events.k8s.io"]);

    let off = json!({"enabled": false});
    let projects = rights(
        json!({"config": {"shoots": off, "infrastructures": off, "builtins": {"seedIdentity": false}}}),
    );
    let policies = ["ciliumnetworkpolicies.cilium.io", "namespaces", "networkpolicies.networking.k8s.io"];
    assert_eq!(with_verb(&projects, "delete"), policies);
    assert!(!projects.iter().any(|right| right.contains("secrets")), "{projects:?}");

    let seed = rights(example_values("seed"));
    assert_eq!(with_verb(&seed, "delete"), ["networkpolicies.networking.k8s.io", "services"]);
    assert!(!seed.iter().any(|right| right.contains("secrets")), "{seed:?}");
    assert_eq!(with_verb(&rights(example_values("garden")), "delete"), [""; 0]);
    assert!(!rights(example_values("standalone")).contains("create secrets"));
}

#[test]
fn definitions_get_exactly_what_they_need() {
    let rbac = "rbac.authorization.k8s.io";
    let definition = |name: &str, api_version: &str, kind: &str, more: Value| {
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
        let definition = json!({"name": name, "parent": "Project.core.gardener.cloud", "object": object});
        crate::harness::fixtures::with(definition, more)
    };
    let role = |kind: &str, name: &str| json!({"roleRef": {"kind": kind, "name": name}});
    let version = format!("{rbac}/v1");
    let companions = json!([
        definition("quota", "v1", "ResourceQuota", json!({"retired": true})),
        definition("ingress", "networking.k8s.io/v1", "Ingress", json!({})),
        definition("policy", "example.com/v1", "Policy", json!({})),
        definition("relay", "example.com/v1", "Relay", json!({})),
        definition("index", "example.com/v1", "Index", json!({"resource": "indices"})),
        definition("admin", &version, "RoleBinding", json!({"object": role("ClusterRole", "admin")})),
        definition("member", &version, "RoleBinding", json!({"object": role("Role", "${item}"), "bind": ["a", "b"]})),
        definition("role", &version, "Role", json!({})),
        {"name": "labels", "parent": "Project.core.gardener.cloud", "home": {"labels": {"team": "a"}}},
    ]);
    let mut garden = example_values("garden");
    let before = rights(garden.clone());
    garden["config"]["companions"] = companions;
    let added = &rights(garden) - &before;

    let resources = [
        "indices.example.com".into(),
        "ingresses.networking.k8s.io".into(),
        "policies.example.com".into(),
        "relays.example.com".into(),
        "resourcequotas".into(),
        format!("rolebindings.{rbac}"),
        format!("roles.{rbac}"),
    ];
    let verbs = ["get", "list", "watch", "create", "patch", "delete"];
    let mut expected: BTreeSet<_> =
        resources.iter().flat_map(|resource| verbs.map(|verb| format!("{verb} {resource}"))).collect();
    expected.extend([
        format!("bind clusterroles.{rbac}:admin"),
        format!("bind roles.{rbac}:a"),
        format!("bind roles.{rbac}:b"),
        format!("escalate roles.{rbac}"),
        "patch resourcequotas/status".into(),
    ]);
    assert_eq!(added, &expected - &before);
}

#[test]
fn no_right_is_a_wildcard_and_the_docs_explain_each_resource() {
    let rights = rights(json!({"config": {"seed": {"provider": "aws"}}}));
    let manual = read("docs/concepts/security.md");
    for right in &rights {
        assert!(!right.contains('*'), "{right}");
        let resource = right.split([' ', '.', ':', '/']).nth(1).unwrap();
        assert!(
            manual.contains(&format!("`{resource}`")),
            "docs/concepts/security.md does not explain {right}"
        );
    }
}

#[test]
fn rights_registrations_and_guards_match_their_snapshot() {
    let values = json!({"config": {"seed": {"provider": "aws"}}, "guards": {"parentDeletion": true}});
    let mut lines: Vec<_> = rights(values.clone()).into_iter().collect();
    for object in render(values) {
        let name = &object["metadata"]["name"];
        let webhooks = object["webhooks"].as_array().into_iter().flatten();
        let registered = webhooks.map(|hook| (&hook["name"], &hook["rules"]));
        for (name, rules) in registered.chain([(name, &object["spec"]["matchConstraints"]["resourceRules"])])
        {
            lines.extend(
                rules
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(|rule| format!("{} {name} {rule}", object["kind"])),
            );
        }
    }
    // Helm 3 and Helm 4 print the kinds in different orders.
    lines.sort();
    crate::snapshot::assert_snapshot("chart.txt", &(lines.join("\n") + "\n"));
}
