//! The chart's table of built-in kinds, and the proof that the chart grants and registers what the catalog says.

use std::{collections::BTreeSet, process::Command};

use serde_json::{Value, json};

use crate::{
    base::{Object, Resource, yaml},
    builtin::{BuiltinGroup, BuiltinKind, KINDS, gardener::seed::SEED_IDENTITY_GROUP},
    config::Config,
    model::plan::sweep::GATE,
    runtime,
};

const NAMESPACE: &str = "ops";

fn group_name(group: &BuiltinGroup) -> &'static str {
    group.definition.trim_start_matches("builtin:")
}

fn parent_entry(kind: &BuiltinKind) -> Value {
    let api = &kind.resource.kind;
    json!({
        "kind": api.kind, "group": api.group(), "version": api.version(), "resource": kind.resource.plural,
        "file": kind.crd.file, "switch": kind.switch, "groups": kind.groups.iter().map(|group| group_name(group)).collect::<Value>(),
    })
}

fn group_entry(group: &BuiltinGroup) -> Value {
    let written = |resource: &Resource| format!("{}/{}", resource.kind.group(), resource.plural);
    let rules = group.accesses.iter().map(|access| {
        json!({"apiGroups": [access.resource.kind.group()], "resources": [access.resource.plural], "resourceNames": access.names, "verbs": access.verbs})
    });
    json!({"seedProvider": group.seed_provider, "writes": group.writes.iter().map(written).collect::<Value>(), "rules": rules.collect::<Value>()})
}

#[test]
fn the_charts_table_matches_the_built_in_kinds() {
    let groups = KINDS.iter().flat_map(|kind| kind.groups).copied().chain([&SEED_IDENTITY_GROUP]);
    let table = json!({
        "parents": KINDS.iter().map(|kind| (kind.crd.value, parent_entry(kind))).collect::<Value>(),
        "groups": groups.map(|group| (group_name(group), group_entry(group))).collect::<Value>(),
        "groupsWithoutParent": [group_name(&SEED_IDENTITY_GROUP)],
    });
    super::check(
        "charts/trellis/files/builtins.yaml",
        &format!("# Generated from src/builtin. Do not edit.\n{}", yaml::to_yaml(&table)),
    );
}

fn render(config: &Value, certificates: &str) -> Vec<Value> {
    let helm = r#"PATH="$(scripts/programs)" && exec helm template trellis charts/trellis --kube-version 1.34.0 "$@""#;
    let (config, mode) = (format!("config={config}"), format!("certificates.mode={certificates}"));
    let arguments = ["-c", helm, "-", "--namespace", NAMESPACE, "--set-json", &config, "--set", &mode];
    let output = Command::new("sh").args(arguments).current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    yaml::parse(&String::from_utf8(output.stdout).unwrap())
        .unwrap()
        .into_iter()
        .map(|document| document.value)
        .collect()
}

fn texts<'a>(object: &'a Value, list: &str) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
    object.items(list).iter().filter_map(Value::as_str)
}

/// The namespace, group, resource, name and verb. An empty namespace or name stands for all.
type Right = [String; 5];

fn granted(objects: &[Value]) -> BTreeSet<Right> {
    let is_for_trellis =
        |object: &&Value| object.items("/subjects").iter().any(|subject| subject["name"] == "trellis");
    let mut rights = BTreeSet::new();
    for binding in objects.iter().filter(is_for_trellis) {
        let is_bound = |role: &&Value| {
            role["kind"] == binding["roleRef"]["kind"]
                && role.name() == binding["roleRef"]["name"]
                && role.namespace() == binding.namespace()
        };
        for rule in objects.iter().filter(is_bound).flat_map(|role| role.items("/rules")) {
            let names: Vec<_> =
                texts(rule, "/resourceNames").chain(rule["resourceNames"].is_null().then_some("")).collect();
            for (group, resource) in texts(rule, "/apiGroups")
                .flat_map(|group| texts(rule, "/resources").map(move |resource| (group, resource)))
            {
                for (name, verb) in
                    names.iter().flat_map(|name| texts(rule, "/verbs").map(move |verb| (name, verb)))
                {
                    rights.insert(
                        [binding.namespace().unwrap_or_default(), group, resource, name, verb]
                            .map(Into::into),
                    );
                }
            }
        }
    }
    rights
}

fn needed(config: &Config, has_own_ca: bool) -> BTreeSet<Right> {
    let mut rights = BTreeSet::new();
    for need in runtime::permissions(&config.catalog(), has_own_ca) {
        let resource = [Some(&*need.resource.plural), need.subresource]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("/");
        let (namespace, name) =
            (need.reach.namespace(NAMESPACE).unwrap_or_default(), need.name.as_deref().unwrap_or_default());
        rights.extend(
            need.verbs
                .iter()
                .map(|verb| [namespace, need.resource.kind.group(), &resource, name, verb].map(Into::into)),
        );
    }
    rights
}

fn configurations() -> Vec<Value> {
    let defined = |name: &str, api_version: &str, kind: &str, mut fields: Value| {
        json_patch::merge(
            &mut fields,
            &json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}),
        );
        json!({"name": name, "parent": "Project.cloud.kubexcloud.com", "object": fields})
    };
    let rbac = "rbac.authorization.k8s.io/v1";
    let companions = [
        defined("quota", "v1", "ResourceQuota", json!({})),
        defined("ingress", "networking.k8s.io/v1", "Ingress", json!({})),
        defined("policy", "example.com/v1", "Policy", json!({})),
        defined("role", rbac, "Role", json!({})),
        defined("binding", rbac, "RoleBinding", json!({"roleRef": {"kind": "ClusterRole", "name": "view"}})),
    ];
    let mut all = vec![
        json!({}),
        json!({"derive": false}),
        json!({"seed": {"provider": "aws"}}),
        json!({"companions": companions}),
    ];
    let switches: Vec<_> = KINDS.iter().filter_map(|kind| kind.switch).collect();
    let mut none = json!({"builtins": {"seedIdentity": false}});
    for [section, key] in &switches {
        all.push(json!({*section: {*key: false}}));
        crate::base::set(&mut none, &[section, key], false);
    }
    // Each group alone shows a permission that another would otherwise cover.
    let off: Value = serde_json::to_value(Config::default().builtins)
        .unwrap()
        .as_object()
        .unwrap()
        .keys()
        .map(|key| (key, false))
        .collect();
    for group in off.as_object().unwrap().keys() {
        let mut alone = json!({"seed": {"provider": "aws"}, "builtins": off});
        alone["builtins"][group] = true.into();
        all.push(alone);
    }
    all.into_iter().chain([none]).collect()
}

#[test]
fn the_chart_grants_and_registers_exactly_what_the_catalog_calls_for() {
    let cases = configurations()
        .into_iter()
        .map(|config| (config, "SelfManaged"))
        .chain([(json!({}), "CertManager")]);
    for (given, certificates) in cases {
        let (config, objects) =
            (Config::parse(&given.to_string(), None).unwrap(), render(&given, certificates));
        let (granted, needed) = (granted(&objects), needed(&config, certificates == "SelfManaged"));
        let (surplus, lacking): (Vec<_>, Vec<_>) =
            (granted.difference(&needed).collect(), needed.difference(&granted).collect());
        assert!(
            surplus.is_empty() && lacking.is_empty(),
            "{given}\nsurplus: {surplus:?}\nlacking: {lacking:?}"
        );

        let admitted: BTreeSet<_> =
            config.catalog().admitted().map(|kind| kind.resource.qualified_name()).collect();
        for registration in objects.iter().filter(|object| !object["webhooks"].is_null()) {
            let rules = registration
                .items("/webhooks")
                .iter()
                .filter(|hook| hook["name"] != GATE)
                .take(1)
                .flat_map(|hook| hook.items("/rules"));
            let registered = rules.map(|rule| {
                format!(
                    "{}.{}",
                    rule["resources"][0].as_str().unwrap(),
                    rule["apiGroups"][0].as_str().unwrap()
                )
            });
            assert_eq!(registered.collect::<BTreeSet<_>>(), admitted, "{given}");
        }
    }
}
