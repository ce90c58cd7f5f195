//! Gardener's Project.

pub mod companions;
mod defaults;
mod members;
mod rules;
mod types;

use super::{Kind, review::Rules};
use crate::{object::ApiKind, rules::shape::Shaped};

pub static KIND: Kind = Kind {
    id: "Project.core.gardener.cloud",
    api: ApiKind::fixed("core.gardener.cloud/v1beta1", "Project"),
    plural: "projects",
    namespaced: false,
    enabled: |config| config.projects.gardener,
    lifecycle: &companions::LIFECYCLE,
    shape: types::Project::SHAPE,
    rules: Rules::of::<types::Project>(),
};
