//! AWS settings on the control-plane workloads that others deploy into a Shoot's home.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::aws::BACKUP;
use crate::{
    base::{Object, names::is_label, set, sha256},
    builtin::{Settings, gardener::infrastructure::companions::cloud_config},
    model::drift::covers,
};

pub const CREDENTIALS: &str = "cloudprovider";
pub const CLOUD_CONFIG: &str = cloud_config::NAME;
/// The Deployments that read the credentials and the cloud provider's configuration.
pub const CONTROLLER_MANAGERS: [&str; 2] = ["cloud-controller-manager", "kube-controller-manager"];
const CONFIG_FOLDER: &str = "/etc/kubernetes/cloudprovider";
const BACKUP_FOLDER: &str = "/var/etcd-backup";

/// What the settings depend on.
pub struct Surroundings<'a> {
    pub settings: &'a Settings,
    /// The Shoot's provider. The seed's is in `config`.
    pub provider: Option<&'a str>,
    /// The Shoot's own place in the backup bucket. See [`backup_prefix`].
    pub backup_prefix: Option<&'a str>,
    pub credentials: Option<&'a Value>,
    pub cloud_config: Option<&'a Value>,
}

/// Where the etcd in this home keeps its snapshots. With the UID in it, a later Shoot of the same name
/// cannot restore them. `None` if the home does not record its Shoot's UID.
pub fn backup_prefix(home: &Value) -> Option<String> {
    let uid = home.annotation(super::UID).filter(|uid| is_label(uid))?;
    Some(format!("{}--{uid}/etcd-main", home.name()))
}

/// The settings include a backup, so the workload must not be stored without a prefix.
pub fn is_backed_up(workload: &Value, settings: &Settings) -> bool {
    settings.has_backup() && workload["kind"] == "StatefulSet" && workload.name() == "etcd-main"
}

pub fn secret_checksum(secret: &Value) -> String {
    let sorted: BTreeMap<_, _> = secret["data"].as_object().into_iter().flatten().collect();
    sha256(json!(sorted).to_string())
}

/// The pod annotations that roll the controller managers when what they read changes.
pub fn checksums(surroundings: &Surroundings) -> Vec<(&'static str, String)> {
    let text =
        surroundings.cloud_config.and_then(|config_map| config_map["data"][cloud_config::KEY].as_str());
    let secret =
        surroundings.credentials.map(|secret| ("checksum/secret-cloudprovider", secret_checksum(secret)));
    secret
        .into_iter()
        .chain(text.map(|text| ("checksum/configmap-cloud-provider-config", sha256(text.trim()))))
        .collect()
}

/// Brings the settings into a workload, and keeps all else. Doing it twice changes nothing. Returns a warning if
/// the workload has no container that Trellis knows.
pub fn configure(workload: &mut Value, surroundings: &Surroundings) -> Option<String> {
    let settings = surroundings.settings;
    let (kind, name) = (workload.text("/kind").unwrap_or_default().to_owned(), workload.name().to_owned());
    let backup_prefix = surroundings.backup_prefix.filter(|_| is_backed_up(workload, settings));
    let pod = workload.pointer_mut("/spec/template")?;
    let containers: &[&str] = match name.as_str() {
        "cloud-controller-manager" => &["aws-cloud-controller-manager", "cloud-controller-manager"],
        "etcd-main" => &["backup-restore"],
        name => &[name],
    };
    let configured = match (kind.as_str(), name.as_str()) {
        ("Deployment", name)
            if CONTROLLER_MANAGERS.contains(&name) && surroundings.provider == Some("aws") =>
        {
            controller_manager(pod, name, containers, surroundings)
        }
        ("Deployment", "kube-apiserver") if settings.has_readvertiser() => container(pod, containers)
            .map(|container| set_flag(container, "--endpoint-reconciler-type", "none")),
        _ => backup(pod, containers, backup_prefix?, settings),
    };
    configured.is_none().then(|| {
        format!(
            "{kind} {name} has no container named {}, so it gets no AWS settings",
            containers.join(" or ")
        )
    })
}

fn controller_manager(
    pod: &mut Value,
    name: &str,
    containers: &[&str],
    surroundings: &Surroundings,
) -> Option<()> {
    let container = container(pod, containers)?;
    if name == "cloud-controller-manager" {
        set_flag(container, "--cloud-provider", "aws");
        set_flag(container, "--cloud-config", &format!("{CONFIG_FOLDER}/{}", cloud_config::KEY));
        set_flag(container, "--configure-cloud-routes", "false");
    }
    // With a workload identity, the Secret has no static keys.
    for (variable, key) in
        [("AWS_ACCESS_KEY_ID", "accessKeyID"), ("AWS_SECRET_ACCESS_KEY", "secretAccessKey")]
    {
        let reference = json!({"name": CREDENTIALS, "key": key, "optional": true});
        put(container, "env", "name", json!({"name": variable, "valueFrom": {"secretKeyRef": reference}}));
    }
    put(container, "volumeMounts", "mountPath", json!({"name": CLOUD_CONFIG, "mountPath": CONFIG_FOLDER}));
    if let Some(spec) = pod.get_mut("spec") {
        put(spec, "volumes", "name", json!({"name": CLOUD_CONFIG, "configMap": {"name": CLOUD_CONFIG}}));
    }
    for (key, checksum) in checksums(surroundings) {
        set(pod, &["metadata", "annotations", key], checksum);
    }
    Some(())
}

fn backup(pod: &mut Value, containers: &[&str], prefix: &str, settings: &Settings) -> Option<()> {
    let container = container(pod, containers)?;
    set_flag(container, "--schedule", &settings.aws.backup.schedule);
    set_flag(container, "--storage-provider", "S3");
    set_flag(container, "--store-prefix", prefix);
    put(container, "env", "name", json!({"name": "STORAGE_CONTAINER", "value": settings.aws.backup.bucket}));
    // Old versions of etcd-backup-restore read these variables. Current ones read the folder.
    set_secret_env(container, "AWS_REGION", BACKUP, "region");
    set_secret_env(container, "AWS_SECRET_ACCESS_KEY", BACKUP, "secretAccessKey");
    set_secret_env(container, "AWS_ACCESS_KEY_ID", BACKUP, "accessKeyID");
    put(container, "env", "name", json!({"name": "AWS_APPLICATION_CREDENTIALS", "value": BACKUP_FOLDER}));
    put(
        container,
        "volumeMounts",
        "mountPath",
        json!({"name": BACKUP, "mountPath": BACKUP_FOLDER, "readOnly": true}),
    );
    if let Some(spec) = pod.get_mut("spec") {
        put(spec, "volumes", "name", json!({"name": BACKUP, "secret": {"secretName": BACKUP}}));
    }
    Some(())
}

fn container<'a>(pod: &'a mut Value, names: &[&str]) -> Option<&'a mut Value> {
    let mut containers = pod.pointer_mut("/spec/containers")?.as_array_mut()?.iter_mut();
    containers.find(|container| names.iter().any(|name| container["name"] == *name))
}

fn set_secret_env(container: &mut Value, name: &str, secret: &str, key: &str) {
    put(
        container,
        "env",
        "name",
        json!({"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}),
    );
}

/// Puts `entry` into a list, in the place of those that have the same `key`.
fn put(parent: &mut Value, list: &str, key: &str, entry: Value) {
    let mut items = parent[list].as_array().cloned().unwrap_or_default();
    if !items.iter().any(|item| item[key] == entry[key]) {
        items.push(entry.clone());
    }
    for item in items.iter_mut().filter(|item| item[key] == entry[key] && !covers(item, &entry)) {
        item.clone_from(&entry);
    }
    set(parent, &[list], items);
}

/// Sets a flag wherever it stands, as `--flag=value` or `--flag value`. Otherwise it is appended.
fn set_flag(container: &mut Value, flag: &str, value: &str) {
    let setting = Value::from(format!("{flag}={value}"));
    let mut present = false;
    for list in ["command", "args"] {
        let Some(words) = container.get_mut(list).and_then(Value::as_array_mut) else { continue };
        let mut follows_bare_flag = false;
        words.retain_mut(|word| {
            let text = word.as_str().unwrap_or_default();
            let is_old_value = follows_bare_flag && !text.starts_with('-');
            follows_bare_flag = text == flag;
            if text.split('=').next() == Some(flag) {
                present = true;
                word.clone_from(&setting);
            }
            !is_old_value
        });
    }
    if !present {
        // A `command` of flags alone would replace the image's entrypoint.
        let list = if container.items("/command").is_empty() { "args" } else { "command" };
        let words =
            container[list].as_array().into_iter().flatten().cloned().chain([setting]).collect::<Value>();
        set(container, &[list], words);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_is_set_in_either_spelling_and_never_replaces_the_entrypoint() {
        let cases = [
            (json!({"command": ["run", "--a=1", "--ab=2"]}), json!({"command": ["run", "--a=x", "--ab=2"]})),
            (json!({"command": ["run", "--a", "1", "--b"]}), json!({"command": ["run", "--a=x", "--b"]})),
            (
                json!({"command": ["run"], "args": ["--a", "--b"]}),
                json!({"command": ["run"], "args": ["--a=x", "--b"]}),
            ),
            (json!({"command": ["run"]}), json!({"command": ["run", "--a=x"]})),
            (json!({}), json!({"args": ["--a=x"]})),
        ];
        for (mut container, expected) in cases {
            set_flag(&mut container, "--a", "x");
            assert_eq!(container, expected);
        }
    }

    #[test]
    fn a_literal_credential_is_replaced_and_the_api_servers_defaults_stay() {
        let mut container = json!({"env": [{"name": "KEY", "value": "literal"}, {"name": "OTHER"}]});
        set_secret_env(&mut container, "KEY", "secret", "key");
        assert_eq!(
            container["env"],
            json!([{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "secret", "key": "key"}}}, {"name": "OTHER"}])
        );
        let defaulted = json!({"volumes": [{"name": "v", "configMap": {"name": "c", "defaultMode": 420}}]});
        let mut spec = defaulted.clone();
        put(&mut spec, "volumes", "name", json!({"name": "v", "configMap": {"name": "c"}}));
        assert_eq!(spec, defaulted);
    }
}
