//! Gardener's kinds, and what Trellis does for Gardener beyond their companions.

pub mod infrastructure;
mod kinds;
pub mod profile;
pub mod project;
pub mod seed;
pub mod settings;
pub mod shoot;

use std::sync::Arc;

use self::{
    kinds::{MANAGED_RESOURCE, VIRTUAL_SERVICE},
    shoot::companions::{
        SNI_ROUTE,
        groups::{ROUTING, WORKLOADS_GROUP},
    },
};
use crate::{
    base::{CONFIG_MAP, NAMESPACES, NETWORK_POLICY},
    builtin::Settings,
    model::{Catalog, Conventions, DeletePhase, Order, Source, WritePhase},
};

pub const KEEP_ANNOTATION: &str = "namespace.gardener.cloud/keep-after-project-deletion";

/// These hold for the companions of every built-in kind.
pub static CONVENTIONS: Conventions = Conventions {
    keep_annotations: &[KEEP_ANNOTATION],
    former_managers: &["gardener-extension-provider-local"],
    orders: &[
        // It names its Secret. Its controller runs in the home, and needs that Secret to finish a deletion.
        Order {
            kind: MANAGED_RESOURCE,
            definition: None,
            write: WritePhase::Refer,
            delete: DeletePhase::Early,
        },
        // The claim on a host, which is free again only when no route has it.
        Order {
            kind: CONFIG_MAP,
            definition: Some(ROUTING),
            write: WritePhase::Claim,
            delete: DeletePhase::Late,
        },
        // Its name is fixed, so it settles which Infrastructure has the namespace.
        Order {
            kind: NETWORK_POLICY,
            definition: Some(infrastructure::companions::LOCAL),
            write: WritePhase::Claim,
            delete: DeletePhase::WithHome,
        },
    ],
};

pub(super) fn register_hooks(settings: &Arc<Settings>, catalog: &mut Catalog) {
    if settings.shoots.enabled {
        catalog.admission_inputs.extend(profile::RESOURCES.map(Source::all));
        catalog.reads_cluster = true;
    }
    if shoot::KIND.derives(settings) {
        // This is the gateway's Namespace, which each create would otherwise have to read.
        let namespace =
            shoot::companions::reads(settings).into_iter().find(|input| input.kind == NAMESPACES.kind);
        catalog
            .admission_inputs
            .extend(namespace.map(|input| Source { name: Some(input.name), ..Source::all(NAMESPACES) }));
    }
    catalog.sni_route = Some((VIRTUAL_SERVICE, SNI_ROUTE));
    if shoot::KIND.derives(settings) && WORKLOADS_GROUP.applies(settings) {
        catalog.workload_hooks.push(Box::new(shoot::hooks::ShootHooks(settings.clone())));
    }
    let delivers_identity = settings.derive && seed::SEED_IDENTITY_GROUP.applies(settings);
    if delivers_identity {
        catalog.cluster_hooks.push(Box::new(seed::IdentityDelivery(settings.clone())));
    }
    if delivers_identity || settings.has_shoot_identities() {
        catalog.singletons.push(Arc::new(seed::ClusterIdentity(settings.clone())));
    }
}
