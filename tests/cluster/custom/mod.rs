//! User-defined companions, rules and defaults, from Helm values alone.

mod changes;
mod inputs;
mod neighbours;
mod ownership;
mod recipes;
mod revocation;

use serde_json::{Value, json};

use crate::harness::{fixtures::*, *};

const PROJECTS: &str = "Project.cloud.kubexcloud.com";

/// A definition for Projects, of an object with a fixed name.
pub fn definition(name: &str, kind: Kind, body: Value) -> Value {
    json!({"name": name, "parent": PROJECTS, "object": with(object(kind, None, name), body)})
}

/// A definition that binds `user` to the role `view`.
pub fn viewer(name: &str, user: &str) -> Value {
    let binding = binding(ROLE_BINDING, None, CLUSTER_ROLE, "view", user);
    definition(name, ROLE_BINDING, with(binding, json!({"metadata": {"name": name}})))
}

pub fn labelled(name: &str, labels: Value) -> Value {
    with(kubexcloud_project(name), json!({"metadata": {"labels": labels}}))
}

pub fn is_confirmed(companion: &Value) -> bool {
    let labels = &companion["metadata"]["labels"];
    labels["app.kubernetes.io/managed-by"] == "trellis" && labels["trellis.garden/pending"].is_null()
}

fn readiness(parent: &Value) -> &Value {
    let mut conditions = parent["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == "CompanionsReady").unwrap_or(&Value::Null)
}

#[track_caller]
pub fn wait_until_ready(cluster: &Cluster, project: &str) {
    cluster.wait_for(KUBEXCLOUD_PROJECT.named(project), "is ready", |parent| {
        readiness(parent)["status"] == "True"
    });
}

const PRIORITY_CLASS: Kind =
    Kind { api_version: "scheduling.k8s.io/v1", kind: "PriorityClass", plural: "priorityclasses" };
const WIDGET: Kind = Kind { api_version: "example.com/v1", kind: "Widget", plural: "widgetry" };

fn definitions() -> Value {
    let note = "${object.metadata.annotations.?note.orValue('')}";
    let notes = json!({
        "metadata": {
            "name": "${object.metadata.annotations.?name.orValue('notes')}",
            "labels": "${object.metadata.labels}",
            "annotations": "${object.metadata.annotations}",
        },
        "data": {"whole": note, "inside": format!("<{note}>"), "escaped": "$${home}"},
    });
    let priority = json!({"metadata": {"name": "${home}"}, "value": "${size(object.metadata.name)}"});
    let rules =
        json!({"rules": [{"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["deletecollection"]}]});
    let secret = json!({"stringData": {"home": "${home}"}});
    let optional =
        json!({"required": false, "resource": WIDGET.plural, "selector": {"matchLabels": {"widget": "yes"}}});
    let of = |parent: Kind, name| {
        let parent = format!("{}.{}", parent.kind, parent.api_version.split('/').next().unwrap());
        with(
            definition(name, CONFIG_MAP, json!({"data": {"of": "${object.kind}"}})),
            json!({"parent": parent}),
        )
    };
    json!([
        definition("notes", CONFIG_MAP, notes),
        definition("priority", PRIORITY_CLASS, priority),
        definition("janitor", ROLE, rules),
        definition("token", SECRET, secret),
        with(definition("widget", WIDGET, json!({})), optional),
        of(GARDENER_PROJECT, "gardener"),
        of(SHOOT, "shoot"),
        of(INFRASTRUCTURE, "infrastructure"),
    ])
}

#[test]
fn any_kind_of_object_follows_any_kind_of_parent() {
    let cluster = Cluster::start();
    let trellis = cluster.run_trellis(json!({"config": {"companions": definitions()}}));
    a_parents_text_arrives_as_text(&cluster);
    a_failing_expression_refuses_only_its_parent(&cluster);
    a_dry_run_names_the_objects_and_writes_none(&cluster);
    a_cluster_scoped_object_is_repaired_and_released(&cluster);
    an_optional_object_follows_when_its_kind_is_served(&cluster);
    every_kind_of_parent_gets_its_objects(&cluster);
    assert_eq!(trellis.metric("trellis_repairs_total", &[("kind", "Secret")]), 0.0);
}

fn annotated(name: &str, annotations: Value) -> Value {
    with(kubexcloud_project(name), json!({"metadata": {"annotations": annotations}}))
}

fn a_parents_text_arrives_as_text(cluster: &Cluster) {
    let note = "a\"b'c\\\n  namespace: default\n---\nkind: Secret\n${home} $${x} {{ .Values }} \", \"namespace\": \"default";
    let parent =
        annotated("text", json!({"note": note, "namespace": "default", "trellis.garden/parent": "other"}));
    let labels = json!({"namespace": "default", "app.kubernetes.io/managed-by": "Helm"});
    cluster.create(&with(parent, json!({"metadata": {"labels": labels}}))).ok();
    let notes = cluster.must_get(CONFIG_MAP.at("kxc-proj-text", "notes"));
    assert_eq!(notes["data"], json!({"whole": note, "inside": format!("<{note}>"), "escaped": "${home}"}));
    assert_eq!(notes["metadata"]["annotations"]["note"], note);
    assert_eq!(notes["metadata"]["annotations"]["trellis.garden/parent"], format!("{PROJECTS}/text"));
    assert_eq!(notes["metadata"]["labels"]["app.kubernetes.io/managed-by"], "trellis");
    assert_eq!(cluster.list(format!("{}?fieldSelector=metadata.name=notes", CONFIG_MAP.all())).len(), 1);
    wait_until_ready(cluster, "text");
}

fn a_failing_expression_refuses_only_its_parent(cluster: &Cluster) {
    let answer = cluster.create(&annotated("astray", json!({"name": "../../default/configmaps/x"})));
    assert!(
        !answer.is_ok() && answer.message().contains("\"notes\" failed: object.metadata.name"),
        "{answer}"
    );
    assert_eq!(cluster.get(NAMESPACE.named("kxc-proj-astray")), None);
    cluster.create(&annotated("astray", json!({"name": "fine"}))).ok();
    cluster.must_get(CONFIG_MAP.at("kxc-proj-astray", "fine"));
}

fn a_dry_run_names_the_objects_and_writes_none(cluster: &Cluster) {
    let answer = cluster.dry_run().create(&kubexcloud_project("dry"));
    assert!(
        answer.is_ok() && answer.warnings.concat().contains("PriorityClass kxc-proj-dry"),
        "{:?}",
        answer.warnings
    );
    assert_eq!(cluster.get(PRIORITY_CLASS.named("kxc-proj-dry")), None);
}

fn a_cluster_scoped_object_is_repaired_and_released(cluster: &Cluster) {
    let path = PRIORITY_CLASS.named("kxc-proj-wide");
    cluster.create(&kubexcloud_project("wide")).ok();
    let first = cluster.must_get(&path);
    assert_eq!(first["value"], 4);
    assert_eq!(cluster.must_get(SECRET.at("kxc-proj-wide", "token"))["data"]["home"], "a3hjLXByb2otd2lkZQ==");
    // The chart has given Trellis `escalate`: it does not hold this right itself.
    cluster.wait_for(ROLE.at("kxc-proj-wide", "janitor"), "is confirmed", is_confirmed);
    cluster.wait_for(&path, "is confirmed", is_confirmed);
    cluster.delete(&path).ok();
    cluster.wait_for(&path, "is back", |class| class["metadata"]["uid"] != first["metadata"]["uid"]);
    cluster.delete(KUBEXCLOUD_PROJECT.named("wide")).ok();
    cluster.wait_until_gone(&path);
}

fn an_optional_object_follows_when_its_kind_is_served(cluster: &Cluster) {
    let answer = cluster.create(&labelled("early", json!({"widget": "yes"})));
    assert!(
        answer.is_ok() && answer.warnings.concat().contains("does not serve Widget"),
        "{:?}",
        answer.warnings
    );
    cluster.wait_for(KUBEXCLOUD_PROJECT.named("early"), "names the definition", |parent| {
        readiness(parent)["message"].as_str().is_some_and(|message| message.contains("\"widget\""))
    });
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let names = json!({"kind": WIDGET.kind, "plural": WIDGET.plural});
    let spec = json!({"group": "example.com", "scope": "Cluster", "names": names, "versions": [version]});
    cluster.create(&with(object(CRD, None, "widgetry.example.com"), json!({"spec": spec}))).ok();
    cluster.wait_for(WIDGET.named("widget"), "is confirmed", is_confirmed);
    wait_until_ready(cluster, "early");
}

fn every_kind_of_parent_gets_its_objects(cluster: &Cluster) {
    for (parent, home, name) in [
        (gardener_project("dev"), "garden-dev", "gardener"),
        (shoot("dev", "one"), "shoot--dev--one", "shoot"),
        (infrastructure("shoot--dev--one", "one"), "shoot--dev--one", "infrastructure"),
    ] {
        cluster.create(&parent).ok();
        assert_eq!(cluster.must_get(CONFIG_MAP.at(home, name))["data"]["of"], parent["kind"]);
    }
}
