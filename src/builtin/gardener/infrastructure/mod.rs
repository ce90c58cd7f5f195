//! Gardener's Infrastructure.

pub mod companions;
mod contract;
mod hooks;
mod rules;
mod types;

use crate::{
    base::Resource,
    builtin::{BuiltinKind, Crd, typed},
    schema::shape::Shaped,
};

pub static KIND: BuiltinKind = BuiltinKind {
    resource: Resource::fixed("extensions.gardener.cloud/v1alpha1", "Infrastructure", "infrastructures"),
    namespaced: true,
    switch: Some(["infrastructures", "enabled"]),
    is_enabled: |settings| settings.infrastructures.enabled,
    crd: Crd {
        value: "infrastructures",
        file: "infrastructures",
        short_name: "infra",
        description: "The networks and other resources that a Shoot needs from its provider.",
        columns: &[
            ("Type", ".spec.type"),
            ("Region", ".spec.region"),
            ("Status", ".status.lastOperation.state"),
        ],
        shape: types::Infrastructure::SHAPE,
    },
    policy: typed::policy::<types::Infrastructure>,
    home: |_| None,
    groups: &[&companions::LOCAL_INFRASTRUCTURE_GROUP, &companions::CLOUD_PROVIDER_CONFIG_GROUP],
    generate: companions::generate,
    reads: |_| Vec::new(),
    hooks: |settings| Box::new(hooks::InfrastructureHooks(settings.clone())),
};
