//! The guard of companions to which others may add. An admission policy cannot walk an object of unknown shape.

use super::{answer::Refusal, review::Review};
use crate::model::{ParentObject, marks, sharing};

pub(super) fn guard(review: &Review) -> Result<(), Refusal> {
    let (old, new) =
        (ParentObject::from_text(review.old().unwrap_or("null")), ParentObject::from_text(review.object()));
    match marks::parent_of(old.tree()).zip(sharing::first_harmed(old.tree(), new.tree())) {
        Some((parent, field)) => Err(Refusal::forbidden(format!(
            "Trellis keeps this object for {parent}, so what it has set in {field} cannot be changed or removed: add to it instead"
        ))),
        None => Ok(()),
    }
}
