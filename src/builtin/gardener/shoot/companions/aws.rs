//! What a Shoot gets from a seed on AWS: load balancer settings, the readvertiser and backup credentials.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{
    ControlPlane, exposure,
    groups::{BACKUP_GROUP, READVERTISER_GROUP},
    workloads::secret_checksum,
};
use crate::{
    base::{DEPLOYMENT, Object, SECRET, SERVICE},
    builtin::{
        BuiltinContext, BuiltinDesired,
        gardener::settings::{BalancerType, LoadBalancer},
    },
    model::{Desired, marks},
};

/// The Deployment, its container and its Secret.
pub const READVERTISER: &str = "aws-lb-readvertiser";
pub const BACKUP: &str = "etcd-backup";

pub fn balancer_annotations(balancer: &LoadBalancer) -> Value {
    let classic = [
        ("connection-idle-timeout", "3600"),
        ("backend-protocol", "ssl"),
        ("ssl-ports", "443"),
        ("healthcheck-timeout", "5"),
        ("healthcheck-interval", "30"),
        ("healthcheck-healthy-threshold", "2"),
        ("healthcheck-unhealthy-threshold", "2"),
        ("ssl-negotiation-policy", "ELBSecurityPolicy-TLS-1-2-2017-01"),
    ];
    // Without a scheme, that controller makes an internal balancer. Instances are reachable with any network plugin.
    let nlb = [("type", "external"), ("nlb-target-type", "instance"), ("scheme", "internet-facing")];
    let settings = if balancer.r#type == BalancerType::Nlb { &nlb[..] } else { &classic };
    let own = settings.iter().map(|(key, value)| {
        (format!("service.beta.kubernetes.io/aws-load-balancer-{key}"), (*value).to_owned())
    });
    own.chain(balancer.annotations.clone()).collect()
}

pub(super) fn derive(plane: &ControlPlane, context: &BuiltinContext, desired: &mut Desired) {
    if desired.begin(context, &READVERTISER_GROUP) && context.settings.has_readvertiser() {
        readvertiser(plane, context, desired);
    }
    if desired.begin(context, &BACKUP_GROUP) && context.settings.has_backup() {
        backup(&plane.home, context, desired);
    }
}

/// Whether the image's tag is below 0.4.0. `None` if it has no tag that is a version.
pub fn is_outdated_image(image: &str) -> Option<bool> {
    // A registry's port and a digest have colons too.
    let (_, tag) = image.split('@').next()?.rsplit('/').next()?.split_once(':')?;
    let tag = tag.strip_prefix('v').unwrap_or(tag);
    let (release, early) = tag.split_once('-').map_or((tag, false), |(release, _)| (release, true));
    let mut numbers: Vec<u64> = release.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    if numbers.len() > 3 {
        return None;
    }
    numbers.resize(3, 0);
    Some(numbers[..] < [0, 4, 0][..] || (numbers == [0, 4, 0] && early))
}

fn readvertiser(plane: &ControlPlane, context: &BuiltinContext, desired: &mut Desired) {
    let (home, image) = (Some(plane.home.as_str()), context.settings.aws.readvertiser_image.as_str());
    let waits = |what: &str| format!("Deployment {READVERTISER} waits for {what}");
    let service = context.inputs.found(&SERVICE.named(home, exposure::NAME));
    let ingress = service.and_then(|service| service.items("/status/loadBalancer/ingress").last());
    let Some(address) = ingress.and_then(|ingress| ingress.text("/ip").or(ingress.text("/hostname"))) else {
        return desired.wait(&READVERTISER_GROUP, waits("the load balancer's address"));
    };
    let Some(secret) = context.inputs.found(&SECRET.named(home, READVERTISER)) else {
        return desired.wait(&READVERTISER_GROUP, waits(&format!("Secret {READVERTISER}")));
    };
    let id = DEPLOYMENT.named(home, READVERTISER);
    if let Some(found) = context.inputs.found(&id) {
        let containers = found.items("/spec/template/spec/containers");
        let running = containers
            .iter()
            .find(|container| container["name"] == READVERTISER)
            .and_then(|found| found.text("/image"));
        match running.and_then(is_outdated_image) {
            _ if running == Some(image) => {}
            Some(true) => drop(desired.obsolete.insert(id)),
            None if marks::parent_of(found).is_none() => {
                let message = format!(
                    "{id} has no container {READVERTISER} with a version as its tag, so Trellis cannot tell whether to update it. Set its image to {image}"
                );
                return desired.fail(&READVERTISER_GROUP, message);
            }
            _ => {}
        }
    }
    let replicas = u8::from(plane.shoot["spec"]["hibernation"]["enabled"] != true);
    let spec = readvertiser_spec(image, address, replicas, &secret_checksum(secret));
    let fields = json!({"metadata": {"labels": readvertiser_labels()}, "spec": spec});
    desired.add(&READVERTISER_GROUP, DEPLOYMENT.object(home, READVERTISER, fields));
}

fn readvertiser_labels() -> Value {
    json!({"garden.sapcloud.io/role": "controlplane", "app": READVERTISER})
}

fn readvertiser_spec(image: &str, address: &str, replicas: u8, checksum: &str) -> Value {
    let folder = format!("/var/lib/{READVERTISER}");
    let container = json!({
        "name": READVERTISER,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "args": [format!("--kubeconfig={folder}/kubeconfig"), format!("--elb-dns-name={address}"), "--refresh-period=5"],
        "resources": {"requests": {"cpu": "5m", "memory": "10Mi"}, "limits": {"cpu": "20m", "memory": "20Mi"}},
        "volumeMounts": [{"name": READVERTISER, "mountPath": folder}],
    });
    json!({
        "replicas": replicas,
        "revisionHistoryLimit": 0,
        "selector": {"matchLabels": {"app": READVERTISER}},
        "template": {
            "metadata": {"labels": readvertiser_labels(), "annotations": {"checksum/secret-aws-lb-readvertiser": checksum}},
            "spec": {
                "tolerations": [{"effect": "NoExecute", "operator": "Exists"}],
                "containers": [container],
                "volumes": [{"name": READVERTISER, "secret": {"secretName": READVERTISER}}],
            },
        },
    })
}

fn backup(home: &str, context: &BuiltinContext, desired: &mut Desired) {
    let settings = &context.settings.aws.backup;
    let id = SECRET.named(Some(context.own_namespace), &settings.secret_name);
    let Some(source) = context.inputs.found(&id) else {
        return desired.wait(&BACKUP_GROUP, format!("Secret {BACKUP} waits for its source, {id}"));
    };
    let (Some(key), Some(secret)) = (source.text("/data/accessKeyID"), source.text("/data/secretAccessKey"))
    else {
        let missing =
            if source.text("/data/accessKeyID").is_none() { "accessKeyID" } else { "secretAccessKey" };
        return desired
            .fail(&BACKUP_GROUP, format!("Secret {BACKUP} cannot be made: {id} lacks the key {missing}"));
    };
    let data = json!({"region": BASE64_STANDARD.encode(&settings.region), "accessKeyID": key, "secretAccessKey": secret});
    desired.add(&BACKUP_GROUP, SECRET.object(Some(home), BACKUP, json!({"type": "Opaque", "data": data})));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_the_tag_after_the_last_slash_without_the_digest() {
        let cases = [
            ("registry:5000/readvertiser:0.3.9", Some(true)),
            ("readvertiser:v0.3.0@sha256:00", Some(true)),
            ("readvertiser:0.4.0-dev", Some(true)),
            ("readvertiser:0.4", Some(false)),
            ("readvertiser:v0.10.0", Some(false)),
            ("registry:5000/readvertiser", None),
            ("readvertiser@sha256:0123", None),
            ("readvertiser:latest", None),
        ];
        for (image, expected) in cases {
            assert_eq!(is_outdated_image(image), expected, "{image}");
        }
    }
}
