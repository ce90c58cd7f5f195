//! kubexcloud's Project.

pub mod companions;

use super::Kind;
use crate::object::ApiKind;

pub static KIND: Kind = Kind {
    id: "Project.cloud.kubexcloud.com",
    api: ApiKind::fixed("cloud.kubexcloud.com/v1alpha1", "Project"),
    plural: "projects",
    namespaced: false,
    enabled: |config| config.projects.kubexcloud,
    lifecycle: &companions::LIFECYCLE,
};
