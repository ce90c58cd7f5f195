//! kubexcloud's Project: the smallest kind, and the one to copy for a new one.

mod companions;
mod rules;
mod types;

use super::{isolation, kind::Plain, typed};
use crate::{
    base::Resource,
    builtin::{BuiltinKind, Crd},
    schema::shape::Shaped,
};

pub static KIND: BuiltinKind = BuiltinKind {
    resource: Resource::fixed("cloud.kubexcloud.com/v1alpha1", "Project", "projects"),
    namespaced: false,
    switch: Some(["projects", "kubexcloud"]),
    is_enabled: |settings| settings.projects.kubexcloud,
    crd: Crd {
        value: "kubexcloudProjects",
        file: "kubexcloud-projects",
        short_name: "kxcproj",
        description: "A tenant. It gets the isolated namespace `kxc-proj-<name>`.",
        columns: &[],
        shape: types::Project::SHAPE,
    },
    policy: typed::policy::<types::Project>,
    home: |_| Some(companions::HOME),
    groups: &isolation::GROUPS,
    generate: companions::generate,
    reads: |_| Vec::new(),
    hooks: |_| Box::new(Plain),
};
