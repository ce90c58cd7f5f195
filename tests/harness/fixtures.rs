//! Small valid objects. Change one with `with`.

use serde_json::{Value, json};

use super::{CONFIG_MAP, GARDENER_PROJECT, INFRASTRUCTURE, KUBEXCLOUD_PROJECT, Kind, NAMESPACE, SHOOT};

/// `object` after a JSON merge patch.
pub fn with(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

pub fn object(kind: Kind, namespace: Option<&str>, name: &str) -> Value {
    let object = json!({"apiVersion": kind.api_version, "kind": kind.kind});
    with(object, json!({"metadata": {"name": name, "namespace": namespace}}))
}

pub fn namespace(name: &str) -> Value {
    object(NAMESPACE, None, name)
}

pub fn config_map(namespace: &str, name: &str) -> Value {
    with(object(CONFIG_MAP, Some(namespace), name), json!({"data": {"key": "value"}}))
}

pub fn binding(kind: Kind, namespace: Option<&str>, role_kind: Kind, role: &str, user: &str) -> Value {
    let group = "rbac.authorization.k8s.io";
    let body = json!({
        "roleRef": {"apiGroup": group, "kind": role_kind.kind, "name": role},
        "subjects": [{"apiGroup": group, "kind": "User", "name": user}],
    });
    with(object(kind, namespace, &format!("{user}-{role}")), body)
}

/// Its home is `kxc-proj-<name>`.
pub fn kubexcloud_project(name: &str) -> Value {
    object(KUBEXCLOUD_PROJECT, None, name)
}

/// Its home is `garden-<name>`. The name has at most ten characters.
pub fn gardener_project(name: &str) -> Value {
    with(object(GARDENER_PROJECT, None, name), json!({"spec": {}}))
}

/// A `local` Shoot in `garden-<project>`. Its home is `shoot--<project>--<name>`.
pub fn shoot(project: &str, name: &str) -> Value {
    let worker = json!({
        "name": "main",
        "machine": {"type": "local", "image": {"name": "local", "version": "1.0.0"}},
        "minimum": 1,
        "maximum": 2,
    });
    let spec = json!({
        "cloudProfile": {"name": "local"},
        "credentialsBindingName": "local",
        "region": "local",
        "kubernetes": {"version": "1.33.0"},
        "networking": {"type": "calico", "nodes": "10.250.0.0/16"},
        "provider": {"type": "local", "workers": [worker]},
    });
    with(object(SHOOT, Some(&format!("garden-{project}")), name), json!({"spec": spec}))
}

pub fn aws_shoot(project: &str, name: &str) -> Value {
    let worker = json!({
        "name": "main",
        "machine": {"type": "m5.large", "image": {"name": "gardenlinux", "version": "1.0.0"}},
        "minimum": 1,
        "maximum": 2,
        "volume": {"size": "50Gi", "type": "gp3"},
        "zones": ["eu-west-1a"],
    });
    let spec = json!({
        "cloudProfile": {"name": "aws"},
        "credentialsBindingName": "aws",
        "region": "eu-west-1",
        "provider": {"type": "aws", "infrastructureConfig": aws_networks(), "workers": [worker]},
    });
    with(shoot(project, name), json!({"spec": spec}))
}

/// Of type `local`.
pub fn infrastructure(namespace: &str, name: &str) -> Value {
    let secret = json!({"name": "cloudprovider", "namespace": namespace});
    let spec = json!({"type": "local", "region": "local", "secretRef": secret});
    with(object(INFRASTRUCTURE, Some(namespace), name), json!({"spec": spec}))
}

pub fn aws_infrastructure(namespace: &str, name: &str) -> Value {
    let spec = json!({"type": "aws", "region": "eu-west-1", "providerConfig": aws_networks()});
    with(infrastructure(namespace, name), json!({"spec": spec}))
}

fn aws_networks() -> Value {
    let zone = json!({
        "name": "eu-west-1a",
        "workers": "10.250.0.0/19",
        "public": "10.250.96.0/22",
        "internal": "10.250.112.0/22",
    });
    json!({
        "apiVersion": "aws.provider.extensions.gardener.cloud/v1alpha1",
        "kind": "InfrastructureConfig",
        "networks": {"vpc": {"cidr": "10.250.0.0/16"}, "zones": [zone]},
    })
}

/// For `examples/teams`. Its homes are `<name>-<stage>`.
pub fn team(name: &str, stages: &[&str]) -> Value {
    with(object(super::TEAM, None, name), json!({"spec": {"lead": format!("{name}-lead"), "stages": stages}}))
}

pub fn pod(namespace: &str, name: &str) -> Value {
    with(
        object(super::POD, Some(namespace), name),
        json!({"spec": {"containers": [{"name": "main", "image": "example.com/main"}]}}),
    )
}

/// The first document of a file under `examples`.
pub fn example(path: &str) -> Value {
    super::documents(&std::fs::read_to_string(super::checkout("examples").join(path)).unwrap()).remove(0)
}
