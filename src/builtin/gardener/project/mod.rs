//! Gardener's Project.

pub mod companions;
mod defaults;
mod hooks;
pub mod lookup;
mod members;
mod owner;
mod rules;
mod types;

use crate::{
    base::{ApiKind, Resource},
    builtin::{BuiltinKind, Crd, isolation, typed},
    schema::shape::Shaped,
};

pub const PROJECT: ApiKind = ApiKind::fixed("core.gardener.cloud/v1beta1", "Project");

pub static KIND: BuiltinKind = BuiltinKind {
    resource: Resource::of(PROJECT, "projects"),
    namespaced: false,
    switch: Some(["projects", "gardener"]),
    is_enabled: |settings| settings.projects.gardener,
    crd: Crd {
        value: "gardenerProjects",
        file: "gardener-projects",
        short_name: "gproj",
        description: "A team. It gets an isolated namespace for its Shoots.",
        columns: &[
            ("Namespace", ".spec.namespace"),
            ("Owner", ".spec.owner.name"),
            ("Phase", ".status.phase"),
        ],
        shape: types::Project::SHAPE,
    },
    policy: typed::policy::<types::Project>,
    home: |_| Some(companions::HOME),
    groups: &isolation::GROUPS,
    generate: companions::generate,
    reads: |_| Vec::new(),
    hooks: |settings| Box::new(hooks::ProjectHooks(settings.clone())),
};
