//! Gardener's Shoot.

pub mod companions;

use super::Kind;
use crate::object::ApiKind;

pub static KIND: Kind = Kind {
    id: "Shoot.core.gardener.cloud",
    api: ApiKind::fixed("core.gardener.cloud/v1beta1", "Shoot"),
    plural: "shoots",
    namespaced: true,
    enabled: |config| config.shoots.enabled,
    lifecycle: &companions::LIFECYCLE,
};
