//! User-defined companions, rules and defaults.

use json_patch::PatchOperation;
use serde_json::Value;

use crate::{
    companion::{Context, Derivation},
    config::Config,
    kinds::{Kind, Subject},
    object::ApiKind,
    verdict::Violation,
};

#[derive(Clone, Debug, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
pub struct Definition {}

#[derive(Clone, Debug, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
pub struct Rule {}

#[derive(Clone, Debug, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
pub struct FieldDefault {}

/// Adds to what the built-in derivation gave.
pub fn derive(_kind: &Kind, _parent: &Value, _context: &Context, _derivation: &mut Derivation) {}

/// The kinds of object that the definitions for this parent kind make, retired ones included.
pub fn companion_kinds(_kind: &Kind, _config: &Config) -> Vec<ApiKind> {
    Vec::new()
}

/// Appends the user's defaults to `patch`, which holds the built-in ones for `subject.object`.
pub fn add_defaults(
    _kind: &Kind,
    _subject: &Subject,
    _patch: &mut Vec<PatchOperation>,
) -> Result<(), Violation> {
    Ok(())
}

/// What the user's rules say about one defaulted object.
pub fn violations(_kind: &Kind, _subject: &Subject) -> Vec<Violation> {
    Vec::new()
}
