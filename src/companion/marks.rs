//! The labels and annotations that say whose a companion is.

use serde_json::Value;

use super::Companion;
use crate::kinds::Kind;

pub const CREATED_BY: &str = "trellis.garden/created-by";

/// The companion as it stands in the cluster once it is confirmed.
pub fn confirmed(companion: &Companion, _kind: &Kind, _parent: &Value) -> Value {
    companion.object.clone()
}
