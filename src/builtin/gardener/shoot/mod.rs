//! Gardener's Shoot.

pub mod companions;
mod complete;
mod defaults;
mod facts;
pub mod hooks;
mod offers;
mod plugin_defaults;
mod rules;
mod types;

use crate::{
    base::{ApiKind, Resource},
    builtin::{BuiltinKind, Crd, typed},
    schema::shape::Shaped,
};

pub const SHOOT: ApiKind = ApiKind::fixed("core.gardener.cloud/v1beta1", "Shoot");

pub static KIND: BuiltinKind = BuiltinKind {
    resource: Resource::of(SHOOT, "shoots"),
    namespaced: true,
    switch: Some(["shoots", "enabled"]),
    is_enabled: |settings| settings.shoots.enabled,
    crd: Crd {
        value: "shoots",
        file: "shoots",
        short_name: "sht",
        description: "A Kubernetes cluster. It gets the control-plane namespace `shoot--<project>--<name>`.",
        columns: &[
            ("Provider", ".spec.provider.type"),
            ("Region", ".spec.region"),
            ("Version", ".spec.kubernetes.version"),
            ("Home", ".status.technicalID"),
        ],
        shape: types::Shoot::SHAPE,
    },
    policy: typed::policy::<types::Shoot>,
    home: |settings| {
        (settings.shoots.home == super::settings::ShootHome::ControlPlane).then_some(companions::HOME)
    },
    groups: &companions::groups::GROUPS,
    generate: companions::generate,
    reads: companions::reads,
    hooks: |settings| Box::new(hooks::ShootHooks(settings.clone())),
};
