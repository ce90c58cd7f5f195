//! The configuration file. Doc comments here become the reference.

mod builtins;
mod certificates;
mod check;
mod limits;
mod load;
mod schema;
mod span;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{
    builtins::{Builtin, Builtins, is_builtin},
    certificates::Certificates,
    check::{Problems, conforms},
    limits::Limits,
    span::Span,
};
use crate::custom;

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    /// `Warn` admits invalid specs, with warnings. Rules that protect a home or a host still refuse.
    pub mode: Mode,
    /// How long a companion may wait for its parent to be stored before it is swept. From 1s; keep
    /// it above the API server's request timeout of 60s.
    pub pending_grace: Span,
    pub pending_limits: PendingLimits,
    /// `false`: only default and validate. No companions and no finalizers. Only a Shoot's Project is
    /// looked up, and only if a domain is set.
    pub derive: bool,
    /// Used only to create `kube-system/cluster-identity`. Empty means the UID of `kube-system`.
    pub cluster_identity: String,
    /// Projects, and the isolation of their namespaces.
    pub projects: Projects,
    pub infrastructures: Infrastructures,
    /// Shoots, and the way to their API servers.
    pub shoots: Shoots,
    pub seed: Seed,
    pub aws: Aws,
    pub builtins: Builtins,
    pub reconciler: Reconciler,
    pub certificates: Certificates,
    pub limits: Limits,
    /// Companions of your own.
    pub companions: Vec<custom::Definition>,
    /// Rules of your own. They are reported with the built-in violations.
    pub rules: Vec<custom::Rule>,
    /// Defaults of your own. They apply in order, and take precedence over the built-in ones.
    pub defaults: Vec<custom::FieldDefault>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            mode: Mode::Enforce,
            pending_grace: Span(Duration::from_secs(120)),
            pending_limits: PendingLimits::default(),
            derive: true,
            cluster_identity: String::new(),
            projects: Projects::default(),
            infrastructures: Infrastructures::default(),
            shoots: Shoots::default(),
            seed: Seed::default(),
            aws: Aws::default(),
            builtins: Builtins::default(),
            reconciler: Reconciler::default(),
            certificates: Certificates::default(),
            limits: Limits::default(),
            companions: Vec::new(),
            rules: Vec::new(),
            defaults: Vec::new(),
        }
    }
}

impl Config {
    /// Answering a review takes calls to the API server.
    pub fn needs_cluster(&self) -> bool {
        self.derive || self.shoots.has_domains()
    }

    /// The API server's load balancer is one of AWS.
    pub fn has_aws_balancer(&self) -> bool {
        self.seed.provider == "aws" && self.shoots.exposure == Exposure::LoadBalancer
    }

    pub fn has_readvertiser(&self) -> bool {
        self.builtins.readvertiser && self.has_aws_balancer() && !self.aws.readvertiser_image.is_empty()
    }

    pub fn has_backup(&self) -> bool {
        self.seed.provider == "aws" && !self.aws.backup.secret_name.is_empty()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Mode {
    Enforce,
    Warn,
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

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Infrastructures {
    /// Handle Infrastructures.
    pub enabled: bool,
}

impl Default for Infrastructures {
    fn default() -> Self {
        Self { enabled: true }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Shoots {
    /// Handle Shoots.
    pub enabled: bool,
    /// How each Shoot's API server is reached.
    pub exposure: Exposure,
    /// Defaults `spec.dns.domain` to `<shoot>.<project>.<defaultDomain>`.
    pub default_domain: String,
    /// Gives each Shoot the host `api.<shoot>.<project>.internal.<internalDomain>`. `internal.` is
    /// left out if the domain already contains `internal`.
    pub internal_domain: String,
    pub ingress_gateway: IngressGateway,
    /// With SNI, add the EnvoyFilter that routes PROXY-protocol traffic on gateway port 8443.
    pub proxy_protocol_filter: bool,
}

impl Default for Shoots {
    fn default() -> Self {
        Self {
            enabled: true,
            exposure: Exposure::ClusterIp,
            default_domain: String::new(),
            internal_domain: String::new(),
            ingress_gateway: IngressGateway::default(),
            proxy_protocol_filter: false,
        }
    }
}

impl Shoots {
    /// The Shoot's own name under `defaultDomain`.
    pub fn default_domain_of(&self, shoot: &str, project: &str) -> Option<String> {
        let domain = &self.default_domain;
        (!domain.is_empty()).then(|| format!("{shoot}.{project}.{domain}"))
    }

    pub fn has_domains(&self) -> bool {
        !self.default_domain.is_empty() || !self.internal_domain.is_empty()
    }

    /// The Shoot's own name under `internalDomain`.
    pub fn internal_domain_of(&self, shoot: &str, project: &str) -> Option<String> {
        let domain = &self.internal_domain;
        let infix = if domain.contains("internal") { "" } else { "internal." };
        (!domain.is_empty()).then(|| format!("{shoot}.{project}.{infix}{domain}"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Exposure {
    #[serde(rename = "ClusterIP")]
    ClusterIp,
    #[serde(rename = "SNI")]
    Sni,
    LoadBalancer,
}

/// Istio's ingress gateway, for SNI.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct IngressGateway {
    /// Where its pods run.
    pub namespace: String,
    /// The labels of its pods. Yours replace the default; they are not merged with it.
    pub labels: BTreeMap<String, String>,
}

impl Default for IngressGateway {
    fn default() -> Self {
        Self { namespace: "istio-ingress".into(), labels: [("istio".into(), "ingressgateway".into())].into() }
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Seed {
    /// Where this cluster runs. `aws` enables the load balancer annotations, readvertiser and backup.
    pub provider: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Aws {
    /// The image of `aws-lb-readvertiser`, 0.4.0 or newer. There is no readvertiser unless it is set.
    pub readvertiser_image: String,
    pub backup: Backup,
}

/// Backup of each Shoot's main etcd to S3. Set `bucket`, `region` and `secretName` together.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Backup {
    /// The S3 bucket.
    pub bucket: String,
    /// The bucket's region.
    pub region: String,
    /// A Secret in Trellis's namespace, with the keys `accessKeyID` and `secretAccessKey`.
    pub secret_name: String,
    /// A cron expression.
    pub schedule: String,
}

impl Default for Backup {
    fn default() -> Self {
        let schedule = "0 */24 * * *".into();
        Self { bucket: String::new(), region: String::new(), secret_name: String::new(), schedule }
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
