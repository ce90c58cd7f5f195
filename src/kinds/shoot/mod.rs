//! Gardener's Shoot.

pub mod companions;
mod complete;
mod defaults;
mod facts;
mod rules;
mod types;

use super::{Kind, review::Rules};
use crate::{object::ApiKind, rules::shape::Shaped};

pub static KIND: Kind = Kind {
    id: "Shoot.core.gardener.cloud",
    api: ApiKind::fixed("core.gardener.cloud/v1beta1", "Shoot"),
    plural: "shoots",
    namespaced: true,
    enabled: |config| config.shoots.enabled,
    lifecycle: &companions::LIFECYCLE,
    shape: types::Shoot::SHAPE,
    rules: Rules::of::<types::Shoot>(),
};
