//! The configuration file, and its compilation into a `Catalog` and the runtime's settings.
//!
//! A configuration that loads has passed every check that needs no cluster, and each mistake is reported
//! with its line. Doc comments on the keys become the reference.

mod compile;
mod load;
mod origins;
mod schema;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::load::ConfigError;
#[cfg(test)]
pub use self::load::KEYED_LISTS;
use crate::{
    base::Span,
    builtin::{Aws, Builtins, Infrastructures, Projects, Seed, Shoots},
    definitions::{DeclaredParent, Definition, Exception, FieldDefault, FormerParent, Reference, Rule},
    model::Mode,
    runtime::{Certificates, Limits, PendingLimits, Reconciler},
};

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
    /// An existing namespace for that ConfigMap, where `kube-system` cannot be written, as on GKE Autopilot. Empty
    /// means `kube-system`.
    pub cluster_identity_namespace: String,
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
    /// Further kinds of parent. It is a list, or a map from any name to an entry. `Namespace` needs no entry.
    pub parents: Vec<DeclaredParent>,
    /// Kinds that were under `parents`, and whose objects may still have Trellis's finalizer. Trellis removes it.
    /// `helm upgrade` fills this in by itself.
    pub former_parents: Vec<FormerParent>,
    /// Objects that expressions read as `inputs.<name>`. Trellis watches them.
    pub inputs: BTreeMap<String, Reference>,
    /// Companions of your own. Like `rules`, `defaults` and `exceptions`, it is a list, or a map from each name to
    /// its entry.
    pub companions: Vec<Definition>,
    /// Rules of your own. They are reported with the built-in violations.
    pub rules: Vec<Rule>,
    /// Defaults of your own. They apply in order, and take precedence over the built-in ones.
    pub defaults: Vec<FieldDefault>,
    /// Named parents that some of your rules or definitions do not apply to.
    pub exceptions: Vec<Exception>,
    #[serde(skip)]
    pub origins: std::sync::Arc<origins::Origins>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            mode: Mode::Enforce,
            pending_grace: Span(Duration::from_secs(120)),
            pending_limits: PendingLimits::default(),
            derive: true,
            cluster_identity: String::new(),
            cluster_identity_namespace: String::new(),
            projects: Projects::default(),
            infrastructures: Infrastructures::default(),
            shoots: Shoots::default(),
            seed: Seed::default(),
            aws: Aws::default(),
            builtins: Builtins::default(),
            reconciler: Reconciler::default(),
            certificates: Certificates::default(),
            limits: Limits::default(),
            parents: Vec::new(),
            former_parents: Vec::new(),
            inputs: BTreeMap::new(),
            exceptions: Vec::new(),
            companions: Vec::new(),
            rules: Vec::new(),
            defaults: Vec::new(),
            origins: Default::default(),
        }
    }
}
