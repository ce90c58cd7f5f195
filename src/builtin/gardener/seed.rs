//! This cluster's own identity, and its delivery. They belong to no parent.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};

use super::{
    kinds::{MANAGED_RESOURCE, MANAGED_RESOURCES},
    project::companions::GARDEN,
    shoot::companions::identity::{NAME, config_map, delivery, of_cluster, unhealthy, value_of},
};
use crate::{
    base::{CONFIG_MAPS, NAMESPACE, Object, ObjectRef, Resource, SECRETS},
    builtin::{BuiltinGroup, Settings},
    model::{
        Action, ClusterHook, ClusterPlan, Companion, Context, Inputs, Permission, Reach, Singleton, Step,
        WatchedInput, drift, marks, plan::release::PATIENCE,
    },
};

pub static SEED_IDENTITY_GROUP: BuiltinGroup = BuiltinGroup {
    definition: "builtin:seedIdentity",
    is_replaceable: false,
    writes: &[SECRETS, MANAGED_RESOURCES],
    ..BuiltinGroup::PLAIN
};

/// `kube-system/cluster-identity`.
pub struct ClusterIdentity(pub Arc<Settings>);

impl Singleton for ClusterIdentity {
    fn id(&self) -> ObjectRef {
        of_cluster(&self.0)
    }

    fn is_eager(&self) -> bool {
        self.0.has_shoot_identities()
    }

    /// One that someone has deleted comes back as it was.
    fn object(&self, earlier: Option<&Value>, inputs: &Inputs) -> Option<Value> {
        let configured = Some(self.0.cluster_identity.as_str()).filter(|value| !value.is_empty());
        let by_default = || inputs.found(&NAMESPACE.named(None, "kube-system"))?.uid();
        let value = earlier.and_then(value_of).or(configured).or_else(by_default)?;
        let origin = earlier.and_then(|earlier| earlier.text("/data/origin")).unwrap_or("seed");
        Some(config_map(self.0.identity_namespace(), value, origin))
    }

    fn permissions(&self) -> Vec<Permission> {
        let needs =
            [Permission::new(&["create"], &CONFIG_MAPS), Permission::new(&["get"], &CONFIG_MAPS).named(NAME)];
        needs.map(|permission| permission.within(Reach::Namespace(self.0.identity_namespace().into()))).into()
    }
}

/// The Secret and the ManagedResource in `garden` that carry that identity.
pub struct IdentityDelivery(pub Arc<Settings>);

impl ClusterHook for IdentityDelivery {
    fn writes(&self) -> Vec<Resource> {
        SEED_IDENTITY_GROUP.writes.into()
    }

    fn reads(&self) -> Vec<WatchedInput> {
        vec![WatchedInput { kind: NAMESPACE, name: GARDEN.into(), shared: true }]
    }

    fn plan(&self, context: &Context) -> ClusterPlan {
        let inputs = context.inputs;
        // A pending `garden` may still be swept.
        let is_usable = |home: &Value| !home.is_deleting() && !marks::is_pending(home);
        let is_due = inputs.found(&NAMESPACE.named(None, GARDEN)).is_some_and(is_usable)
            && context.apis.serves(&MANAGED_RESOURCE);
        match is_due.then(|| inputs.found(&of_cluster(&self.0))).flatten().map(seed_companions) {
            None => ClusterPlan::default(),
            Some(companions) if companions.is_empty() => withdraw(inputs),
            Some(companions) => deliver(&companions, inputs),
        }
    }
}

fn is_ours(found: &Value) -> bool {
    marks::definition_of(found) == SEED_IDENTITY_GROUP.definition
}

fn deliver(companions: &[Companion], inputs: &Inputs) -> ClusterPlan {
    let mut plan = ClusterPlan::default();
    // Where Gardener has made one of them, the delivery is left to Gardener.
    if companions.iter().filter_map(|companion| inputs.found(&companion.id)).any(|found| !is_ours(found)) {
        return plan;
    }
    for companion in companions {
        let (wanted, found) = (marks::unowned(companion), inputs.found(&companion.id));
        let action = match found {
            None => Action::Create,
            Some(found) if found.is_deleting() || drift::is_as_derived(found, &wanted) => continue,
            Some(_) => Action::Repair,
        };
        plan.steps.push(Step::for_companion(action, companion, found, wanted));
    }
    plan.overdue = inputs
        .found(&MANAGED_RESOURCE.named(Some(GARDEN), NAME))
        .and_then(|resource| overdue(resource, inputs));
    plan
}

/// The ManagedResource goes first, since its controller needs the Secret to finish. It is told to leave the
/// ConfigMap, which has another writer now.
fn withdraw(inputs: &Inputs) -> ClusterPlan {
    let [secret, resource] =
        delivery(GARDEN, NAME, &Value::Null, json!({})).map(|object| ObjectRef::of(&object));
    let found = |id: &ObjectRef| inputs.found(id).filter(|found| is_ours(found));
    let step = match (found(&resource), found(&secret)) {
        (Some(resource), _) if resource.is_deleting() => {
            return ClusterPlan { steps: Vec::new(), overdue: overdue(resource, inputs) };
        }
        (Some(resource), _) if resource["spec"]["keepObjects"] != true => {
            Some(Step::on(Action::Patch, resource, json!({"spec": {"keepObjects": true}})))
        }
        (resource, secret) => resource.or(secret).map(|found| Step::ending(Action::Delete, found)),
    };
    ClusterPlan { steps: step.into_iter().collect(), overdue: None }
}

/// The ManagedResource has been unhealthy, or deleted, for too long.
fn overdue(resource: &Value, inputs: &Inputs) -> Option<(Value, String)> {
    let changes = resource
        .items("/status/conditions")
        .iter()
        .filter_map(|condition| condition.text("/lastTransitionTime"));
    let since = resource
        .text("/metadata/deletionTimestamp")
        .or(changes.max())
        .or(resource.text("/metadata/creationTimestamp"))?;
    let waited = Duration::try_from(inputs.now.duration_since(since.parse().ok()?)).ok()?;
    let problem = if resource.is_deleting() { "is not gone".into() } else { unhealthy(resource)? };
    (waited >= PATIENCE).then(|| {
        (
            resource.clone(),
            format!(
                "{} {problem} after two minutes: check gardener-resource-manager",
                ObjectRef::of(resource)
            ),
        )
    })
}

/// This cluster's own delivery, from `kube-system/cluster-identity`.
fn seed_companions(own: &Value) -> Vec<Companion> {
    // A seed that is itself a Shoot gets its identity from above, and must not have two writers.
    let Some(identity) =
        value_of(own).filter(|_| own.text("/data/origin").is_none_or(|origin| origin == "seed"))
    else {
        return Vec::new();
    };
    let fields = json!({"metadata": {"labels": {"gardener.cloud/role": "seed-system-component"}}, "spec": {"class": "seed"}});
    let objects = delivery(GARDEN, NAME, &config_map("kube-system", identity, "seed"), fields);
    objects.into_iter().map(|object| Companion::new(SEED_IDENTITY_GROUP.definition, object)).collect()
}

#[cfg(test)]
mod tests {
    use base64::{Engine, prelude::BASE64_STANDARD};

    use super::*;

    #[test]
    fn a_seed_that_is_a_shoot_delivers_nothing_to_itself() {
        assert!(seed_companions(&config_map("kube-system", "from-above", "shoot")).is_empty());
    }

    #[test]
    fn the_payload_keeps_any_identity_as_text() {
        for identity in ["0644", "yes", "a: b\n---\nkind: Pod"] {
            let payload = config_map("kube-system", identity, "seed");
            let secret = &seed_companions(&payload)[0].object;
            let encoded = secret["data"]["configmap__kube-system__cluster-identity.yaml"].as_str().unwrap();
            assert_eq!(
                serde_saphyr::from_slice::<Value>(&BASE64_STANDARD.decode(encoded).unwrap()).unwrap(),
                payload
            );
        }
    }
}
