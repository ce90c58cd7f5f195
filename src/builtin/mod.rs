//! The parent kinds that come with Trellis, each with its settings.
//!
//! A kind is a folder with a [`BuiltinKind`] in it, and a line in [`KINDS`]. The rest of Trellis sees only the
//! catalog entry that is made from it, and the chart's table and the CRDs are generated from it too.

mod common;
pub mod gardener;
mod group;
mod isolation;
mod kind;
mod kubexcloud;
mod settings;
mod switches;
#[cfg(test)]
mod testing;
mod typed;

use std::sync::Arc;

pub use self::{
    common::metadata::generated_name,
    gardener::settings::{Aws, Infrastructures, Seed, Shoots},
    group::{BuiltinContext, BuiltinDesired, BuiltinGroup, NamedAccess},
    isolation::settings::Projects,
    kind::{BuiltinKind, Crd},
    settings::Settings,
    switches::Builtins,
    typed::Circumstances,
};
use crate::model::{Catalog, ParentKind};

pub static KINDS: [&BuiltinKind; 4] =
    [&kubexcloud::KIND, &gardener::project::KIND, &gardener::shoot::KIND, &gardener::infrastructure::KIND];

/// The catalog's entries, before a user's definitions are added to them.
pub fn kinds(settings: &Arc<Settings>) -> Vec<ParentKind> {
    KINDS.iter().map(|kind| kind.entry(settings)).collect()
}

pub fn catalog(settings: &Arc<Settings>, kinds: Vec<ParentKind>) -> Catalog {
    let kinds = kinds.into_iter().map(Arc::new).collect();
    let mut catalog =
        Catalog { kinds, derives: settings.derive, reads_cluster: settings.derive, ..Catalog::default() };
    gardener::register_hooks(settings, &mut catalog);
    catalog
}
