//! Deriving companions without a cluster.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    companion::{self, Apis, Context, Derivation, Facts},
    kinds::{KINDS, Kind},
    object::{ApiKind, ObjectRef},
};

/// Groups under `k8s.io` that come from CRDs.
const ADD_ON_GROUPS: [&str; 3] =
    ["gateway.networking.k8s.io", "snapshot.storage.k8s.io", "autoscaling.k8s.io"];
const CLUSTER_SCOPED: [&str; 18] = [
    "APIService",
    "CSIDriver",
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "FlowSchema",
    "IngressClass",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PriorityClass",
    "PriorityLevelConfiguration",
    "RuntimeClass",
    "StorageClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
];

pub enum OfflineApis {
    All,
    /// Kubernetes's own, the parents', and these: each `group/version` or `group/version/Kind`.
    Listed(Vec<String>),
}

fn is_built_in(kind: &ApiKind) -> bool {
    let group = kind.group();
    !group.contains('.') || (group.ends_with(".k8s.io") && !ADD_ON_GROUPS.contains(&group))
}

impl Apis for OfflineApis {
    fn serves(&self, kind: &ApiKind) -> bool {
        let Self::Listed(listed) = self else { return true };
        // As in a cluster, any served version of a kind will do.
        let names_it = |entry: &String| {
            let mut parts = entry.split('/');
            parts.next() == Some(kind.group()) && parts.nth(1).is_none_or(|name| name == kind.kind)
        };
        is_built_in(kind) || KINDS.iter().any(|parent| parent.api == *kind) || listed.iter().any(names_it)
    }

    fn is_namespaced(&self, kind: &ApiKind) -> Option<bool> {
        let parent = Kind::find(kind.group(), &kind.kind).map(|parent| parent.namespaced);
        parent.or_else(|| is_built_in(kind).then(|| !CLUSTER_SCOPED.contains(&&*kind.kind)))
    }
}

/// Answers the derivation's look-ups from `known`. What is not there does not exist.
pub fn derive(
    kind: &Kind,
    parent: &Value,
    context: Context,
    known: &BTreeMap<ObjectRef, Value>,
) -> Derivation {
    let mut facts = Facts::new();
    loop {
        let derivation = companion::derive(kind, parent, &Context { facts: &facts, ..context });
        let answered = facts.len();
        facts.extend(derivation.needs.iter().map(|id| (id.clone(), known.get(id).cloned())));
        if facts.len() == answered {
            return derivation;
        }
    }
}
