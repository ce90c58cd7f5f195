//! What a copy takes from its source.

use serde_json::{Value, json};

use crate::{
    base::{Object, ObjectRef, SERVICE, SERVICE_ACCOUNT, VOLUME_CLAIM, set},
    model::{adoption::KYVERNO_LABELS, drift, marks},
};

/// By these labels a deployment tool finds its objects. It would prune a copy that had them.
const TOOLS_LABELS: [&str; 7] = [
    "helm.sh/",
    "meta.helm.sh/",
    "helm.toolkit.fluxcd.io/",
    "kustomize.toolkit.fluxcd.io/",
    "argocd.argoproj.io/",
    "applyset.kubernetes.io/",
    KYVERNO_LABELS,
];
/// Argo CD tracks by this label unless it is told otherwise.
const INSTANCE: &str = "app.kubernetes.io/instance";

/// The source's content and labels under another name. Annotations and owners stay behind.
pub fn of(source: &Value, name: &str) -> Value {
    let is_tools = |key: &str| {
        marks::is_mark(key) || key == INSTANCE || TOOLS_LABELS.iter().any(|prefix| key.starts_with(prefix))
    };
    let labels =
        source["metadata"]["labels"].as_object().into_iter().flatten().filter(|(key, _)| !is_tools(key));
    let body = drift::body(source).map(|(key, field)| (key, field.clone())).collect();
    let kind = ObjectRef::of(source).kind;
    let mut copy = kind.object(None, name, body);
    set(
        &mut copy,
        &["metadata", "labels"],
        labels.map(|(key, value)| (key, value.clone())).collect::<Value>(),
    );
    // What the cluster has assigned to the source cannot be had twice.
    let assigned = match () {
        _ if kind == SERVICE_ACCOUNT => json!({"secrets": null}),
        _ if kind == VOLUME_CLAIM => json!({"spec": {"volumeName": null}}),
        _ if kind == SERVICE => service_without_addresses(source),
        _ => json!({}),
    };
    json_patch::merge(&mut copy, &assigned);
    copy
}

fn service_without_addresses(source: &Value) -> Value {
    let without_node_port = |port: &Value| {
        let mut port = port.clone();
        json_patch::merge(&mut port, &json!({"nodePort": null}));
        port
    };
    let ports: Vec<_> = source.items("/spec/ports").iter().map(without_node_port).collect();
    let headless = source.text("/spec/clusterIP").filter(|address| *address == "None");
    let ports = (!ports.is_empty()).then_some(ports);
    json!({"spec": {"clusterIP": headless, "clusterIPs": null, "healthCheckNodePort": null, "ports": ports}})
}
