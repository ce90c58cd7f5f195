use proptest::prelude::*;
use serde_json::{Value, json};

use super::{kind, project};
use crate::{
    base::{ApiKind, Apis, set},
    definitions::fuzz_template,
    model::{Companion, Context, DefinitionProblem, Desired, Inputs, PrunePolicy},
};

const ISOLATION: &str = "builtin:isolationPolicy";

/// Serves all but `Unserved`, and knows the scope of `Tenant` alone.
struct Served;

impl Apis for Served {
    fn serves(&self, kind: &ApiKind) -> bool {
        kind.kind != "Unserved"
    }

    fn is_namespaced(&self, kind: &ApiKind) -> Option<bool> {
        (kind.kind == "Tenant").then_some(false)
    }
}

fn builtins() -> Desired {
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "home", "labels": {"own": "1"}}});
    let policy = json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy",
        "metadata": {"name": "isolation", "namespace": "home"}});
    Desired {
        homes: Some(vec!["home".into()]),
        companions: vec![
            Companion::new("builtin:projectNamespace", namespace),
            Companion::new(ISOLATION, policy),
        ],
        settled: [(ISOLATION.into(), PrunePolicy::Prune)].into(),
        ..Desired::default()
    }
}

fn derive_onto(mut desired: Desired, definitions: &[&str], parent: &Value) -> Desired {
    let context = Context { own_namespace: "trellis-system", apis: &Served, inputs: &Inputs::default() };
    let kind = kind("companions", definitions);
    kind.generators[1].generate(&kind, parent, &context, &mut desired);
    desired
}

fn derived(definitions: &[&str]) -> Desired {
    derive_onto(builtins(), definitions, &project())
}

/// A definition `own` of a ConfigMap.
fn config_map(keys: &str, rest: &str) -> String {
    format!("name: own, {keys} object: {{apiVersion: v1, kind: ConfigMap, {rest}}}")
}

fn given(desired: &Desired) -> Vec<String> {
    desired.companions.iter().map(|companion| companion.id.to_string()).collect()
}

fn messages(problems: &[DefinitionProblem]) -> Vec<&str> {
    problems.iter().map(|problem| problem.message.as_str()).collect()
}

const BINDING: &str = "object: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: 'a@b:c'}, \
    roleRef: {kind: ClusterRole, name: admin}, subjects: [{name: '${creator}'}]}";

#[test]
fn a_whole_expression_keeps_its_type_and_text_is_interpolated() {
    let data = r#"metadata: {name: "${object.metadata.name}-x", namespace: "${home}"}, data: {
        whole: "${object.spec.size}", list: "${object.spec.pools.map(p, p.name)}", gone: "${object.?none}",
        text: "${home}/${object.spec.size}/${1 < 2}", escaped: "$${home} $$ $", braces: "${{'}': '{'}['}']}${r'\\'}",
        items: [1, "${null}"]}"#;
    let desired = derived(&[&config_map("", &data.replace('\n', " "))]);
    let data = json!({"whole": 3, "list": ["a", "b"], "text": "home/3/true", "escaped": "${home} $$ $",
        "braces": "{\\", "items": [1]});
    let metadata = json!({"name": "demo-x", "namespace": "home"});
    assert_eq!(
        desired.companions[2].object,
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
    );
    assert_eq!(desired.settled["own"], PrunePolicy::Prune);
}

#[test]
fn a_definition_that_does_not_match_is_settled_and_empty() {
    for (keys, count, leftovers) in [
        ("selector: {matchLabels: {tier: small}},", 3, PrunePolicy::Prune),
        ("selector: {matchLabels: {tier: large}},", 2, PrunePolicy::Prune),
        (
            "selector: {matchExpressions: [{key: tier, operator: NotIn, values: [small]}]},",
            2,
            PrunePolicy::Prune,
        ),
        ("selector: {matchExpressions: [{key: none, operator: DoesNotExist}]},", 3, PrunePolicy::Prune),
        ("when: '${home != \"home\"}',", 2, PrunePolicy::Prune),
        ("retired: true,", 2, PrunePolicy::Prune),
        ("retired: true, keep: true,", 2, PrunePolicy::Keep),
    ] {
        let desired = derived(&[&config_map(keys, "metadata: {name: a}")]);
        assert_eq!((desired.companions.len(), desired.settled["own"]), (count, leftovers), "{keys}");
    }
}

#[test]
fn a_failure_names_the_definition_gives_nothing_and_ends_only_grants() {
    let each = "metadata: {name: 'n-${item}'}";
    for (keys, rest, expected) in [
        (
            "when: object.spec.size,",
            "metadata: {name: a}",
            "when: expected true or false, got a value of type int",
        ),
        ("", "metadata: {name: a}, l: [{k: '${object.no}'}]", "object.l[0].k: no such key: \"no\""),
        (
            "",
            "metadata: {name: 'a${object.spec}'}",
            "object.metadata.name: a list or a map cannot stand inside a text",
        ),
        ("", "metadata: {name: '${\"../../x\"}'}", "object.metadata.name: \"../../x\" must be at most 253"),
        (
            "",
            "metadata: {name: a, labels: {k: '${\"a b\"}'}}",
            "object.metadata.labels: for \"k\", the value \"a b\"",
        ),
        (
            "",
            "metadata: {name: a, labels: {k: '${1}'}}",
            "object.metadata.labels: the value of \"k\" must be a string",
        ),
        ("forEach: creator,", each, "forEach: expected a list or a map"),
        (
            "forEach: '[1, null]',",
            each,
            "item 1: object.metadata.name: an expression inside a text has no value",
        ),
        ("forEach: '[1, 1]',", each, "two items give ConfigMap home/n-1"),
        (
            "forEach: lists.range(257),",
            each,
            "it gives 257 objects, and all definitions together may give 256",
        ),
    ] {
        let desired = derived(&[&config_map(keys, rest)]);
        let message = &desired.failed[0].message;
        assert!(message.starts_with(&format!("definition \"own\" failed: {expected}")), "{message}");
        assert_eq!((desired.companions.len(), desired.settled["own"]), (2, PrunePolicy::RevokeGrants));
        let optional = derived(&[&config_map(&format!("required: false, {keys}"), rest)]);
        assert_eq!((optional.failed.len(), messages(&optional.waiting)), (0, vec![message.as_str()]));
    }
}

#[test]
fn two_givers_of_one_object_are_a_failure() {
    let first = config_map("", "metadata: {name: a}");
    let policy = "name: mine, object: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: isolation}}";
    assert_eq!(
        messages(&derived(&[&first, &first.replace("own", "second"), policy]).failed),
        [
            r#"definition "second" failed: "own" gives ConfigMap home/a too"#,
            r#"definition "mine" failed: "builtin:isolationPolicy" gives NetworkPolicy home/isolation too"#
        ]
    );
}

#[test]
fn the_scope_comes_from_the_cluster_then_the_definition_then_the_known_kinds() {
    let object = |name: &str, keys: &str, api: &str, kind: &str| {
        format!("name: {name}, {keys} object: {{apiVersion: {api}, kind: {kind}, metadata: {{name: x}}}}")
    };
    let desired = derived(&[
        &object("a", "", "example.com/v1", "Tenant"),
        &object("b", "clusterScoped: true,", "example.com/v1", "Said"),
        &object("c", "", "scheduling.k8s.io/v1", "PriorityClass"),
        &object("d", "", "example.com/v1", "Other"),
        &object("e", "", "example.com/v1", "Unserved"),
    ]);
    assert_eq!(given(&desired)[2..], ["Tenant x", "Said x", "PriorityClass x", "Other home/x"]);
    assert_eq!(
        messages(&desired.failed),
        [r#"definition "e" failed: the cluster does not serve Unserved of example.com/v1"#]
    );
}

#[test]
fn a_grant_waits_for_storage_unless_it_says_otherwise() {
    let early = |keys: &str| derived(&[&format!("name: own, {keys} {BINDING}")]).companions[2].before_storage;
    assert_eq!((early(""), early("beforeStorage: true,")), (false, true));
}

#[test]
fn a_computed_role_must_be_listed() {
    let computed =
        format!("name: own, bind: [view], {}", BINDING.replace("name: admin", "name: '${creator}'"));
    let expected = r#"definition "own" failed: object.roleRef.name: "tenant" is not listed in `bind`"#;
    assert_eq!(messages(&derived(&[&computed]).failed), [expected]);
    let needs = kind("companions", &[&computed, &format!("name: fixed, {BINDING}")]).generators[1]
        .further_permissions();
    let mut roles: Vec<_> = needs
        .iter()
        .filter(|need| need.verbs == ["bind"])
        .map(|need| (&*need.resource.plural, need.name.as_deref().unwrap()))
        .collect();
    roles.sort_unstable();
    assert_eq!(roles, [("clusterroles", "admin"), ("clusterroles", "view")]);
}

#[test]
fn nothing_is_granted_to_an_unknown_creator() {
    let mut backfilled = project();
    set(&mut backfilled, &["metadata", "annotations", "trellis.garden/created-by"], "");
    let open = derive_onto(builtins(), &[&format!("name: own, {BINDING}")], &backfilled);
    assert_eq!((open.companions.len(), open.failed.len(), open.settled.get("own")), (2, 0, None));
    assert!(open.waiting[0].message.contains("it needs `creator`"));
    let guarded =
        derive_onto(builtins(), &[&format!("name: own, when: size(creator) > 0, {BINDING}")], &backfilled);
    assert_eq!((guarded.companions.len(), guarded.waiting.len()), (2, 0));
}

#[test]
fn an_unknown_home_is_waited_for() {
    let desired = derive_onto(Desired::default(), &[&config_map("", "metadata: {name: a}")], &project());
    assert_eq!(messages(&desired.waiting), [r#"definition "own" waits: the home is not known yet"#]);
    assert!(desired.companions.is_empty() && desired.settled.is_empty());
}

#[test]
fn a_builtin_gives_way_only_to_a_replacement_that_works() {
    let outcome = |keys: &str, name: &str| {
        let desired = derived(&[&format!(
            "name: own, replaces: isolationPolicy, {keys} \
             object: {{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {{name: '{name}'}}}}"
        )]);
        (
            desired.companions.get(1).map(|policy| policy.definition.clone()),
            desired.settled.contains_key(ISOLATION),
        )
    };
    assert_eq!(outcome("", "isolation"), (Some("own".into()), true));
    assert_eq!(outcome("when: 'false',", "isolation"), (Some(ISOLATION.into()), true));
    assert_eq!(outcome("required: false,", "${object.no}"), (Some(ISOLATION.into()), true));
    assert_eq!(outcome("", "${object.no}"), (None, false));
}

#[test]
fn a_home_gains_labels_but_keeps_its_own() {
    let desired = derived(&[
        "name: a, home: {labels: {tier: '${object.metadata.labels.tier}'}, annotations: '${object.metadata.annotations}'}",
        "name: b, home: {labels: {also: x, own: '2'}}",
    ]);
    assert_eq!(
        desired.companions[0].object["metadata"],
        json!({"name": "home", "labels": {"own": "1", "tier": "small"}})
    );
    let expected =
        r#"definition "b" failed: home.labels: Trellis or an earlier definition sets "own" already"#;
    assert_eq!(messages(&desired.failed), [expected]);
}

#[test]
fn storing_a_parent_changes_nothing_that_expressions_see() {
    let definition = config_map("", "metadata: {name: a}, all: '${object}'");
    let mut stored = project();
    set(&mut stored, &["metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"], "{}");
    set(&mut stored, &["status", "phase"], "Ready");
    for key in ["resourceVersion", "generation", "managedFields", "creationTimestamp", "finalizers"] {
        set(&mut stored, &["metadata", key], "1");
    }
    assert_eq!(derive_onto(builtins(), &[&definition], &stored).companions[2].object["all"], project());
}

#[test]
fn string_data_becomes_data() {
    let secret =
        "name: own, object: {apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {k: '${home}'}}";
    let object = &derived(&[secret]).companions[2].object;
    assert_eq!((object.get("stringData"), &object["data"]), (None, &json!({"k": "aG9tZQ=="})));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_parents_text_stays_text(text in r#"(\$\{home\}|\n---\n|namespace: x|["'{}\\$:#]|\PC){0,12}"#) {
        let mut parent = project();
        set(&mut parent, &["spec", "note"], text.as_str());
        let definition = config_map("", "metadata: {name: a}, data: {k: '<${object.spec.note}>'}");
        let object = &derive_onto(builtins(), &[&definition], &parent).companions[2].object;
        prop_assert_eq!(&object["metadata"], &json!({"name": "a", "namespace": "home"}));
        prop_assert_eq!(&object["data"], &json!({"k": format!("<{text}>")}));
    }

    #[test]
    fn no_template_panics(text in r#"\$\{(object|spec|\.map\(x,|size|1|é|[-.,?:(){}\[\]'"\\r+! ]){0,12}\}"#) {
        fuzz_template(&text);
    }
}
