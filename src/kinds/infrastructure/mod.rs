//! Gardener's Infrastructure.

pub mod companions;
mod rules;
mod types;

use super::{Kind, review::Rules};
use crate::{object::ApiKind, rules::shape::Shaped};

pub static KIND: Kind = Kind {
    id: "Infrastructure.extensions.gardener.cloud",
    api: ApiKind::fixed("extensions.gardener.cloud/v1alpha1", "Infrastructure"),
    plural: "infrastructures",
    namespaced: true,
    enabled: |config| config.infrastructures.enabled,
    lifecycle: &companions::LIFECYCLE,
    shape: types::Infrastructure::SHAPE,
    rules: Rules::of::<types::Infrastructure>(),
};
