//! The configuration's key `projects`. Doc comments here become the reference.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    base::{
        Problems,
        names::{self, Format},
    },
    schema::cidr::Cidr,
};

const RANGE: Format = Format {
    wanted: "an address range without host bits, such as 10.0.0.0/16 or 2001:db8::/32",
    holds: |text| Cidr::parse(text).is_some_and(|range| range.to_string() == text),
};

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Projects {
    /// Handle Projects of `cloud.kubexcloud.com`.
    pub kubexcloud: bool,
    /// Handle Projects of `core.gardener.cloud`.
    pub gardener: bool,
    /// Give each Project's namespace the isolation policy. `garden` never gets it.
    pub isolate: bool,
    /// Isolate adopted Gardener namespaces too. This can cut traffic that flows today.
    pub isolate_adopted: bool,
    /// The namespace that may reach every Project. Empty means `$INGRESS_NAMESPACE`, then `kube-system`.
    pub ingress_namespace: String,
    /// More source namespaces, such as `monitoring`.
    pub also_allow: Vec<String>,
    /// Source address ranges, such as those of load balancers or of nodes with host-network controllers.
    #[serde(rename = "allowCIDRs")]
    pub allow_cidrs: Vec<String>,
    /// Cilium's names for sources that are no pods, such as `ingress`, `host` and `remote-node`.
    pub allow_entities: Vec<Entity>,
    /// `Auto` adds Cilium's policy beside the NetworkPolicy where it is served. `NetworkPolicy` never does.
    pub policy_kind: PolicyKind,
}

impl Default for Projects {
    fn default() -> Self {
        Self {
            kubexcloud: true,
            gardener: true,
            isolate: true,
            isolate_adopted: false,
            ingress_namespace: String::new(),
            also_allow: Vec::new(),
            allow_cidrs: Vec::new(),
            allow_entities: Vec::new(),
            policy_kind: PolicyKind::Auto,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Entity {
    All,
    World,
    Cluster,
    Host,
    Init,
    Ingress,
    Unmanaged,
    RemoteNode,
    Health,
    None,
    KubeApiserver,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum PolicyKind {
    Auto,
    NetworkPolicy,
}

impl Projects {
    pub fn check(&self, problems: &mut Problems) {
        problems.format_if_set("projects.ingressNamespace", &self.ingress_namespace, &names::LABEL);
        for (index, namespace) in self.also_allow.iter().enumerate() {
            problems.format(&format!("projects.alsoAllow[{index}]"), namespace, &names::LABEL);
        }
        for (index, range) in self.allow_cidrs.iter().enumerate() {
            problems.format(&format!("projects.allowCIDRs[{index}]"), range, &RANGE);
        }
    }

    pub fn warning(&self) -> Option<&'static str> {
        let is_idle = !self.allow_entities.is_empty() && self.policy_kind != PolicyKind::Auto;
        is_idle.then_some("projects.allowEntities has no effect unless projects.policyKind is Auto")
    }
}
