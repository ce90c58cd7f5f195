//! The custom kinds among a Shoot's companions.

use crate::base::{ApiKind, Resource};

pub const MANAGED_RESOURCE: ApiKind = ApiKind::fixed("resources.gardener.cloud/v1alpha1", "ManagedResource");
pub const MANAGED_RESOURCES: Resource = Resource::of(MANAGED_RESOURCE, "managedresources");
pub const GATEWAY: ApiKind = ApiKind::fixed("networking.istio.io/v1beta1", "Gateway");
pub const VIRTUAL_SERVICE: ApiKind = ApiKind::fixed("networking.istio.io/v1beta1", "VirtualService");
pub const DESTINATION_RULE: ApiKind = ApiKind::fixed("networking.istio.io/v1beta1", "DestinationRule");
pub const ENVOY_FILTER: ApiKind = ApiKind::fixed("networking.istio.io/v1alpha3", "EnvoyFilter");
