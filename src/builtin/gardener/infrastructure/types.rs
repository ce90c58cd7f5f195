//! The fields of an Infrastructure.

use crate::{
    builtin::common::{Condition, LastError, LastOperation, Metadata, NamedResourceReference},
    schema::{Lazy, List, Opaque, Skipped, Text, shape::shapes},
};

shapes! {
    struct Infrastructure {
        /// The API group and version.
        api_version: Skipped,
        /// The kind.
        kind: Skipped,
        metadata: Metadata,
        /// What the provider is to set up.
        spec: Spec = zero,
        /// What controllers report.
        status: Lazy<Status>,
    }

    struct Spec {
        /// The provider. `local` and `aws` have companions. Required, and cannot be changed.
        r#type: Text = zero,
        /// The class of extension that is responsible.
        class: Text,
        /// The provider's region. Required, and cannot be changed.
        region: Text = zero,
        /// The Secret with the provider's credentials. Required.
        secret_ref: SecretReference = zero,
        /// Settings that only the provider reads.
        provider_config: Opaque,
        /// The public SSH key for the nodes, in base64.
        ssh_public_key: Text = zero,
    }

    struct SecretReference {
        /// The Secret's name.
        name: Text = zero,
        /// The Secret's namespace.
        namespace: Text = zero,
    }

    struct Status: Kept {
        /// `CompanionsReady` is Trellis's: it is `True` when all companions exist as derived.
        conditions: List<Condition>,
        /// The generation that this status describes.
        observed_generation: i64,
        /// The latest operation and how far it got.
        last_operation: LastOperation,
        /// Why the latest operation failed.
        last_error: LastError,
        /// What the provider set up, such as a VPC and its subnets.
        provider_status: Opaque,
        /// What the provider needs to restore it elsewhere.
        state: Opaque,
        /// Objects that `state` refers to.
        resources: List<NamedResourceReference>,
        /// The CIDR of the nodes.
        nodes_cidr as "nodesCIDR": Text,
        /// The CIDRs that outgoing traffic comes from.
        egress_cidrs as "egressCIDRs": List<Text>,
        /// The address ranges in use.
        networking: Ranges,
    }

    struct Ranges {
        /// The CIDRs of nodes.
        nodes: List<Text>,
        /// The CIDRs of pods.
        pods: List<Text>,
        /// The CIDRs of Services.
        services: List<Text>,
    }
}
