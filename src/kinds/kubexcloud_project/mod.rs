//! kubexcloud's Project.

pub mod companions;
mod rules;
mod types;

use super::{Kind, review::Rules};
use crate::{object::ApiKind, rules::shape::Shaped};

pub static KIND: Kind = Kind {
    id: "Project.cloud.kubexcloud.com",
    api: ApiKind::fixed("cloud.kubexcloud.com/v1alpha1", "Project"),
    plural: "projects",
    namespaced: false,
    enabled: |config| config.projects.kubexcloud,
    lifecycle: &companions::LIFECYCLE,
    shape: types::Project::SHAPE,
    rules: Rules::of::<types::Project>(),
};
