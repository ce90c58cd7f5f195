//! Cluster identities, and the ManagedResources that deliver them.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    ControlPlane,
    groups::{CLUSTER_IDENTITY_GROUP, IDENTITY_DELIVERY_GROUP},
};
use crate::{
    base::{CONFIG_MAP, NAMESPACE, Object, ObjectRef, SECRET},
    builtin::{BuiltinContext, BuiltinDesired, gardener::kinds::MANAGED_RESOURCE},
    model::{Desired, Observed, Progress, Status, condition, marks, plan::release::PATIENCE},
};

/// The ConfigMap's name, and its key.
pub const NAME: &str = "cluster-identity";
const DELIVERY: &str = "shoot-core-cluster-identity";
const APPLIED: &str = "ClusterIdentityApplied";

pub fn config_map(namespace: &str, identity: &str, origin: &str) -> Value {
    CONFIG_MAP.object(
        Some(namespace),
        NAME,
        json!({"immutable": true, "data": {NAME: identity, "origin": origin}}),
    )
}

/// The ConfigMap with this cluster's own identity.
pub fn of_cluster(settings: &crate::builtin::Settings) -> ObjectRef {
    CONFIG_MAP.named(Some(settings.identity_namespace()), NAME)
}

pub fn value_of(config_map: &Value) -> Option<&str> {
    config_map.text("/data/cluster-identity")
}

pub(super) fn derive(plane: &ControlPlane, context: &BuiltinContext, desired: &mut Desired) {
    let stored = desired.begin(context, &CLUSTER_IDENTITY_GROUP);
    let delivered =
        desired.begin(context, &IDENTITY_DELIVERY_GROUP) && context.apis.serves(&MANAGED_RESOURCE);
    if !stored && !delivered {
        return;
    }
    // An identity that was ever confirmed never changes, so a new one is the last resort.
    let found = stored.then(|| context.inputs.found(&CONFIG_MAP.named(Some(&plane.home), NAME))).flatten();
    let is_unconfirmed = |found| marks::pending_by_way_of(found, context.inputs).is_some();
    let confirmed = plane
        .shoot
        .text("/status/clusterIdentity")
        .or(found.filter(|found| !is_unconfirmed(found)).and_then(value_of));
    let garden = || context.inputs.found(&of_cluster(context.settings)).and_then(value_of);
    let new = || Some(format!("{}-{}-{}", plane.home, plane.uid?, garden()?));
    let Some(identity) = confirmed.map(String::from).or_else(new) else {
        let waits = |what: &str| {
            format!(
                "{what} waits for the Shoot's UID and for {}/{NAME}",
                context.settings.identity_namespace()
            )
        };
        if stored {
            desired.wait(&CLUSTER_IDENTITY_GROUP, waits("ConfigMap cluster-identity"));
        }
        if delivered {
            desired.wait(&IDENTITY_DELIVERY_GROUP, waits("ManagedResource shoot-core-cluster-identity"));
        }
        return;
    };
    if stored {
        desired.add(&CLUSTER_IDENTITY_GROUP, config_map(&plane.home, &identity, "shoot"));
    }
    if delivered {
        let fields = json!({
            "metadata": {"labels": {"origin": "gardener"}},
            "spec": {"injectLabels": {"shoot.gardener.cloud/no-cleanup": "true"}},
        });
        for object in delivery(&plane.home, DELIVERY, &config_map("kube-system", &identity, "shoot"), fields)
        {
            desired.add(&IDENTITY_DELIVERY_GROUP, object);
        }
    }
    desired.status.insert("clusterIdentity".into(), identity.into());
}

/// The Secret that holds `payload`, and the ManagedResource that applies it.
pub fn delivery(namespace: &str, name: &str, payload: &Value, mut fields: Value) -> [Value; 2] {
    let secret_name = format!("managedresource-{name}");
    let manifest = crate::base::yaml::to_yaml(payload);
    let data = json!({"configmap__kube-system__cluster-identity.yaml": BASE64_STANDARD.encode(manifest)});
    json_patch::merge(
        &mut fields,
        &json!({"spec": {"secretRefs": [{"name": secret_name}], "keepObjects": false}}),
    );
    [
        SECRET.object(Some(namespace), &secret_name, json!({"type": "Opaque", "data": data})),
        MANAGED_RESOURCE.object(Some(namespace), name, fields),
    ]
}

pub fn status(observed: &Observed, status: &mut Status) {
    if !matches!(observed.progress, Progress::Ready | Progress::Waiting | Progress::Failed) {
        return;
    }
    let Some(home) = observed.desired.home() else { return };
    // These never change once written, so they wait until the home is known to be this Shoot's.
    let namespace = NAMESPACE.named(None, home);
    if observed.in_place.contains(&namespace) || !observed.desired.gives(&namespace) {
        for (field, value) in &observed.desired.status {
            status.set(field, value.clone());
        }
    }
    let resource = MANAGED_RESOURCE.named(Some(home), DELIVERY);
    if observed.desired.gives(&resource) {
        report_delivery(observed, observed.inputs.peek(&resource).found(), status);
    } else {
        status.remove_condition(APPLIED);
    }
}

fn report_delivery(observed: &Observed, resource: Option<&Value>, status: &mut Status) {
    let Some(problem) = resource.map_or(Some("does not exist".into()), unhealthy) else {
        return status.condition(
            APPLIED,
            true,
            "Applied",
            &format!("ManagedResource {DELIVERY} is applied and healthy."),
        );
    };
    let failing = condition::find(observed.parent, APPLIED).filter(|condition| condition["status"] != "True");
    let since =
        failing.and_then(|condition| condition.text("/lastTransitionTime")?.parse::<Timestamp>().ok());
    let waited = since
        .and_then(|since| Duration::try_from(observed.inputs.now.duration_since(since)).ok())
        .unwrap_or_default();
    status.recheck = PATIENCE.checked_sub(waited).filter(|left| !left.is_zero());
    let message = format!("ManagedResource {DELIVERY} {problem}.");
    match status.recheck {
        Some(_) => status.condition(APPLIED, false, "Waiting", &message),
        None => {
            let message =
                format!("Not applied within two minutes: check gardener-resource-manager. {message}");
            status.condition(APPLIED, false, "TimedOut", &message);
        }
    }
}

pub fn unhealthy(resource: &Value) -> Option<String> {
    if resource["status"]["observedGeneration"] != resource["metadata"]["generation"] {
        return Some("has not been observed by its controller".into());
    }
    let holds =
        |kind: &&str| condition::find(resource, kind).is_some_and(|condition| condition["status"] == "True");
    ["ResourcesApplied", "ResourcesHealthy"]
        .into_iter()
        .find(|kind| !holds(kind))
        .map(|kind| format!("lacks {kind}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::builtin::testing::Case;

    fn identity(case: &Case) -> Value {
        case.derive().status["clusterIdentity"].clone()
    }

    #[test]
    fn a_confirmed_identity_outranks_a_new_one_and_the_status_outranks_both() {
        let mut found = config_map("shoot--dev--web", "confirmed", "shoot");
        let mut case = Case::shoot(json!({})).with(found.clone());
        assert_eq!(identity(&case), "confirmed");
        case.parent["status"] = json!({"clusterIdentity": "recorded"});
        assert_eq!(identity(&case), "recorded");
        found["metadata"]["labels"] = json!({marks::PENDING: "true"});
        assert_eq!(identity(&Case::shoot(json!({})).with(found)), "shoot--dev--web-parent-uid-my-garden");
    }
}
