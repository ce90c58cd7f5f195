//! The configuration's key `builtins`. Doc comments here become the reference.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::builtin::BuiltinGroup;

macro_rules! builtins {
    ($($(#[$doc:meta])* $field:ident $key:literal,)*) => {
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
            /// A group that has no switch is always on.
            pub fn has(&self, group: &BuiltinGroup) -> bool {
                match group.definition {
                    $(concat!("builtin:", $key) => self.$field,)*
                    _ => true,
                }
            }
        }
    };
}

builtins! {
    /// A Project's Namespace.
    project_namespace "projectNamespace",
    /// A Project's NetworkPolicy, and its CiliumNetworkPolicy.
    isolation_policy "isolationPolicy",
    /// A Shoot's control-plane Namespace.
    shoot_namespace "shootNamespace",
    /// A Shoot's ConfigMap `cluster-identity`.
    cluster_identity "clusterIdentity",
    /// The Secret and ManagedResource that carry the identity into a Shoot.
    identity_delivery "identityDelivery",
    /// The Secret and ManagedResource in `garden` for this cluster's own identity. With Shoots switched off, it is
    /// on only if you say so.
    seed_identity "seedIdentity",
    /// A Shoot's Service `kube-apiserver`.
    api_server_service "apiServerService",
    /// A Shoot's Istio objects and host claims.
    routing "routing",
    /// A Shoot's Deployment `aws-lb-readvertiser`.
    readvertiser "readvertiser",
    /// A Shoot's Secret `etcd-backup`.
    backup "backup",
    /// The AWS settings on a Shoot's control-plane workloads.
    workloads "workloads",
    /// The NetworkPolicy, Service and `lastOperation` of an Infrastructure of type `local`.
    local_infrastructure "localInfrastructure",
    /// The ConfigMap `cloud-provider-config` of an Infrastructure of type `aws`.
    cloud_provider_config "cloudProviderConfig",
}
