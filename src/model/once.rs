//! A parent's record of the objects that were written once and must not be made again.
//!
//! It is an annotation of the parent, so it outlives a restart and is part of a backup.

use serde_json::{Value, json};

use crate::{
    base::{Object, ObjectRef},
    model::marks,
};

/// Beyond this the oldest entries are dropped, so that the annotation stays small.
const MOST_ENTRIES: usize = 4096;

fn entries(parent: &Value) -> impl Iterator<Item = &str> {
    parent.annotation(marks::WRITTEN).unwrap_or_default().split(',').filter(|entry| !entry.is_empty())
}

pub fn is_recorded(parent: &Value, id: &ObjectRef) -> bool {
    let hash = marks::name_hash(id);
    entries(parent).any(|entry| entry == hash)
}

/// The merge patch that adds these objects to the record.
pub fn record(parent: &Value, ids: &[ObjectRef]) -> Value {
    let all: Vec<String> = entries(parent).map(Into::into).chain(ids.iter().map(marks::name_hash)).collect();
    let newest = all.get(all.len().saturating_sub(MOST_ENTRIES)..).unwrap_or_default();
    json!({"metadata": {"annotations": {marks::WRITTEN: newest.join(",")}}})
}
