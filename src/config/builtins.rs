//! The groups of built-in companions. Doc comments here become the reference.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The definition is one of Trellis's own, not a user's.
pub fn is_builtin(definition: &str) -> bool {
    definition.starts_with("builtin:")
}

macro_rules! builtins {
    ($($(#[$doc:meta])* $variant:ident $field:ident $key:literal,)*) => {
        /// Switches for the groups of built-in companions. Trellis neither writes nor prunes a group
        /// that is off, so that another controller can own it.
        #[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct Builtins {
            $($(#[$doc])* #[serde(rename = $key)] pub $field: bool,)*
        }

        impl Default for Builtins {
            fn default() -> Self {
                Self { $($field: true,)* }
            }
        }

        impl Builtins {
            /// A companion's mark names a group that is switched off.
            pub fn disown(&self, definition: &str) -> bool {
                Builtin::all().any(|builtin| builtin.definition() == definition && !self.has(builtin))
            }

            pub fn has(&self, builtin: Builtin) -> bool {
                match builtin {
                    $(Builtin::$variant => self.$field,)*
                }
            }
        }

        /// A group of built-in companions.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
        pub enum Builtin {
            $(#[serde(rename = $key)] $variant,)*
        }

        impl Builtin {
            pub fn all() -> impl Iterator<Item = Self> {
                [$(Self::$variant),*].into_iter()
            }

            /// What stands in the mark of its companions. A user's definition cannot have such a name.
            pub fn definition(self) -> &'static str {
                match self {
                    $(Self::$variant => concat!("builtin:", $key),)*
                }
            }
        }
    };
}

builtins! {
    /// A Project's Namespace.
    ProjectNamespace project_namespace "projectNamespace",
    /// A Project's NetworkPolicy, and its CiliumNetworkPolicy.
    IsolationPolicy isolation_policy "isolationPolicy",
    /// A Shoot's control-plane Namespace.
    ShootNamespace shoot_namespace "shootNamespace",
    /// A Shoot's ConfigMap `cluster-identity`.
    ClusterIdentity cluster_identity "clusterIdentity",
    /// The Secret and ManagedResource that carry the identity into a Shoot.
    IdentityDelivery identity_delivery "identityDelivery",
    /// The Secret and ManagedResource in `garden` for this cluster's own identity.
    SeedIdentity seed_identity "seedIdentity",
    /// A Shoot's Service `kube-apiserver`.
    ApiServerService api_server_service "apiServerService",
    /// A Shoot's Istio objects and host claims.
    Routing routing "routing",
    /// A Shoot's Deployment `aws-lb-readvertiser`.
    Readvertiser readvertiser "readvertiser",
    /// A Shoot's Secret `etcd-backup`.
    Backup backup "backup",
    /// The AWS settings on a Shoot's control-plane workloads.
    Workloads workloads "workloads",
    /// The NetworkPolicy, Service and `lastOperation` of an Infrastructure of type `local`.
    LocalInfrastructure local_infrastructure "localInfrastructure",
    /// The ConfigMap `cloud-provider-config` of an Infrastructure of type `aws`.
    CloudProviderConfig cloud_provider_config "cloudProviderConfig",
}
