//! The groups of a Shoot's companions, and the permissions that each needs.

use super::{
    aws::READVERTISER,
    exposure,
    workloads::{CLOUD_CONFIG, CONTROLLER_MANAGERS, CREDENTIALS},
};
use crate::{
    base::{CONFIG_MAPS, DEPLOYMENTS, NAMESPACES, Resource, SECRETS, SERVICES},
    builtin::{
        BuiltinGroup, NamedAccess,
        gardener::kinds::{DESTINATION_RULE, ENVOY_FILTER, GATEWAY, MANAGED_RESOURCES, VIRTUAL_SERVICE},
    },
};

const READ: &[&str] = &["get", "list", "watch"];
/// Routes and the readvertiser need this Service's addresses, whoever makes it.
const API_SERVER_SERVICE: NamedAccess =
    NamedAccess { verbs: &["get"], resource: SERVICES, names: &[exposure::NAME] };

pub static GROUPS: [&BuiltinGroup; 8] = [
    &SHOOT_NAMESPACE_GROUP,
    &CLUSTER_IDENTITY_GROUP,
    &IDENTITY_DELIVERY_GROUP,
    &API_SERVER_SERVICE_GROUP,
    &ROUTING_GROUP,
    &READVERTISER_GROUP,
    &BACKUP_GROUP,
    &WORKLOADS_GROUP,
];

pub static SHOOT_NAMESPACE_GROUP: BuiltinGroup = BuiltinGroup {
    is_replaceable: false,
    definition: "builtin:shootNamespace",
    writes: &[NAMESPACES],
    ..BuiltinGroup::PLAIN
};
pub static CLUSTER_IDENTITY_GROUP: BuiltinGroup =
    BuiltinGroup { definition: "builtin:clusterIdentity", writes: &[CONFIG_MAPS], ..BuiltinGroup::PLAIN };
pub static IDENTITY_DELIVERY_GROUP: BuiltinGroup = BuiltinGroup {
    definition: "builtin:identityDelivery",
    writes: &[SECRETS, MANAGED_RESOURCES],
    ..BuiltinGroup::PLAIN
};
pub static API_SERVER_SERVICE_GROUP: BuiltinGroup =
    BuiltinGroup { definition: "builtin:apiServerService", writes: &[SERVICES], ..BuiltinGroup::PLAIN };

pub const ROUTING: &str = "builtin:routing";
pub static ROUTING_GROUP: BuiltinGroup = BuiltinGroup {
    accesses: &[API_SERVER_SERVICE],
    definition: ROUTING,
    writes: &[
        CONFIG_MAPS,
        Resource::of(GATEWAY, "gateways"),
        Resource::of(VIRTUAL_SERVICE, "virtualservices"),
        Resource::of(DESTINATION_RULE, "destinationrules"),
        Resource::of(ENVOY_FILTER, "envoyfilters"),
    ],
    ..BuiltinGroup::PLAIN
};

pub static READVERTISER_GROUP: BuiltinGroup = BuiltinGroup {
    seed_provider: Some("aws"),
    accesses: &[API_SERVER_SERVICE, NamedAccess { verbs: READ, resource: SECRETS, names: &[READVERTISER] }],
    definition: "builtin:readvertiser",
    writes: &[DEPLOYMENTS],
    ..BuiltinGroup::PLAIN
};
pub static BACKUP_GROUP: BuiltinGroup = BuiltinGroup {
    seed_provider: Some("aws"),
    definition: "builtin:backup",
    writes: &[SECRETS],
    ..BuiltinGroup::PLAIN
};

/// It has no companions: the checksums on the controller managers follow their credentials and configuration.
pub static WORKLOADS_GROUP: BuiltinGroup = BuiltinGroup {
    is_replaceable: false,
    accesses: &[
        NamedAccess { verbs: READ, resource: SECRETS, names: &[CREDENTIALS] },
        NamedAccess { verbs: READ, resource: CONFIG_MAPS, names: &[CLOUD_CONFIG] },
        NamedAccess { verbs: &["get", "patch"], resource: DEPLOYMENTS, names: &CONTROLLER_MANAGERS },
    ],
    definition: "builtin:workloads",
    writes: &[],
    ..BuiltinGroup::PLAIN
};
