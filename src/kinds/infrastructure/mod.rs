//! Gardener's Infrastructure.

pub mod companions;

use super::Kind;
use crate::object::ApiKind;

pub static KIND: Kind = Kind {
    id: "Infrastructure.extensions.gardener.cloud",
    api: ApiKind::fixed("extensions.gardener.cloud/v1alpha1", "Infrastructure"),
    plural: "infrastructures",
    namespaced: true,
    enabled: |config| config.infrastructures.enabled,
    lifecycle: &companions::LIFECYCLE,
};
