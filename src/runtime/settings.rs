//! The configuration's keys for admission and the reconciler. Doc comments here become the reference.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::{MAX_COUNT, Problems, Span, names::Format};

/// How long the API server may take to store a parent after admitting it.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const DAY: u64 = 24 * 3600;
const KIND_AND_NAME: Format = Format {
    wanted: "a kind and a name, such as ConfigMap/istio-ca-root-cert",
    holds: |text| {
        text.split_once('/')
            .is_some_and(|(kind, name)| kind.starts_with(char::is_uppercase) && !name.is_empty())
    },
};

/// What the runtime needs besides the catalog.
#[derive(Clone, Debug)]
pub struct Settings {
    pub pending_grace: Span,
    pub pending_limits: PendingLimits,
    pub reconciler: Reconciler,
    /// Stands for the version and the whole configuration, so that old and new replicas can tell each other apart.
    pub revision: String,
}

impl Settings {
    pub fn check(&self, problems: &mut Problems) {
        problems.range("pendingGrace", self.pending_grace, Span::seconds(1)..=Span::seconds(30 * DAY));
        problems.range(
            "reconciler.leaseDuration",
            self.reconciler.lease_duration,
            Span::seconds(2)..=Span::seconds(3600),
        );
        problems.range("pendingLimits.perRequester", self.pending_limits.per_requester, 1..=MAX_COUNT);
        problems.range("pendingLimits.total", self.pending_limits.total, 1..=MAX_COUNT);
        problems.range("reconciler.rolloutRate", self.reconciler.rollout_rate as usize, 1..=MAX_COUNT);
        problems.range("reconciler.sweepLimit", self.reconciler.sweep_limit, 1..=MAX_COUNT);
        for (index, object) in self.reconciler.platform_objects.iter().enumerate() {
            problems.format(&format!("reconciler.platformObjects[{index}]"), object, &KIND_AND_NAME);
        }
    }

    pub fn warning(&self) -> Option<&'static str> {
        (self.pending_grace.0 < REQUEST_TIMEOUT).then_some(
            "pendingGrace is below the API server's request timeout of 60s: the companions of a slow create may be swept",
        )
    }
}

/// Caps on parents that have companions but are not stored yet, counted on each replica.
/// Trusted users pass them.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct PendingLimits {
    /// For one user, or for all service accounts of one namespace.
    pub per_requester: usize,
    /// For all users together.
    pub total: usize,
}

impl Default for PendingLimits {
    fn default() -> Self {
        Self { per_requester: 100, total: 500 }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Reconciler {
    /// How long after a leader's death another replica takes over. From 2s.
    pub lease_duration: Span,
    /// Parents per second that a backfill or a changed configuration may write for.
    pub rollout_rate: u32,
    /// Parents whose leftovers one pass of the sweep may delete.
    pub sweep_limit: usize,
    /// What your platform puts into every namespace, each as `Kind/name`. These do not keep the sweep
    /// from deleting a pending Namespace. Yours replace the default.
    pub platform_objects: Vec<String>,
}

impl Default for Reconciler {
    fn default() -> Self {
        let platform_objects =
            ["ConfigMap/istio-ca-root-cert", "ConfigMap/istio-ca-crl", "ConfigMap/openshift-service-ca.crt"];
        Self {
            lease_duration: Span(Duration::from_secs(15)),
            rollout_rate: 50,
            sweep_limit: 50,
            platform_objects: platform_objects.map(Into::into).into(),
        }
    }
}
