//! What Trellis records in a parent's own labels and annotations, and who may change that.

use json_patch::{AddOperation, PatchOperation, RemoveOperation, jsonptr::PointerBuf};
use serde_json::{Map, Value};

use crate::{
    base::Object,
    model::{
        Inputs, ParentKind,
        marks::{CREATED_BY, PREPARING, WRITTEN},
    },
};

pub struct Records<'a> {
    pub creator: Option<&'a str>,
    pub warning: Option<String>,
    /// The value that each of these must have. `None` stands for no entry.
    labels: Vec<(&'static str, Option<&'a str>)>,
    annotations: Vec<(&'static str, Option<&'a str>)>,
}

impl<'a> Records<'a> {
    /// What the parent must say after this write. `None` if the object is no parent.
    pub fn for_write(
        kind: &ParentKind,
        object: &'a Value,
        old: Option<&'a Value>,
        requester: &'a str,
        inputs: &Inputs,
    ) -> Option<Self> {
        if !kind.selects(object, inputs) {
            return None;
        }
        // Only a trusted requester, such as a restore, may say something else. Leaving a record out says nothing.
        let settled = |key, recorded: Option<&'a str>| {
            object
                .annotation(key)
                .filter(|sent| Some(*sent) == recorded || inputs.is_trusted() == Some(true))
                .or(recorded)
        };
        // While it was no parent, nobody checked what it claimed.
        let stored = old.filter(|old| kind.selects(old, inputs));
        let creator = stored
            .map_or(Some(requester).filter(|name| !name.is_empty()), |stored| stored.annotation(CREATED_BY));
        let mut records = Self { creator: None, warning: None, labels: Vec::new(), annotations: Vec::new() };
        if kind.records_creator() {
            records.creator = settled(CREATED_BY, creator);
            records.annotations.push((CREATED_BY, records.creator));
            let is_ignored = object.annotation(CREATED_BY).is_some_and(|sent| Some(sent) != records.creator);
            records.warning = is_ignored
                .then(|| format!("{CREATED_BY} cannot be chosen or changed, so the value sent was ignored"));
        }
        records.annotations.push((WRITTEN, settled(WRITTEN, old.and_then(|old| old.annotation(WRITTEN)))));
        if kind.is_namespace() {
            let is_let_go = || object.label(PREPARING).is_none() && inputs.is_trusted() == Some(true);
            let is_gated = old.is_none_or(|old| old.label(PREPARING).is_some() && !is_let_go());
            records.labels.push((PREPARING, is_gated.then_some("true")));
        }
        Some(records)
    }

    pub fn patch(&self, object: &Value) -> Vec<PatchOperation> {
        let has_metadata = object["metadata"].is_object();
        let mut patch = [
            set_entries(object, "labels", &self.labels),
            set_entries(object, "annotations", &self.annotations),
        ]
        .concat();
        if !has_metadata && !patch.is_empty() {
            patch.insert(0, add(&["metadata"], Map::new().into()));
        }
        patch
    }
}

/// The JSON patch that gives some labels or annotations these values.
pub fn set_entries(object: &Value, section: &str, entries: &[(&str, Option<&str>)]) -> Vec<PatchOperation> {
    let found = &object["metadata"][section];
    let changed = entries.iter().filter(|(key, value)| found[key].as_str() != *value);
    if !found.is_object() {
        let whole: Map<_, _> = changed.map(|&(key, value)| (key.into(), value.into())).collect();
        return Vec::from_iter((!whole.is_empty()).then(|| add(&["metadata", section], whole.into())));
    }
    let operation = |&(key, value): &(&str, Option<&str>)| match value {
        Some(value) => add(&["metadata", section, key], value.into()),
        None => PatchOperation::Remove(RemoveOperation {
            path: PointerBuf::from_tokens(["metadata", section, key]),
        }),
    };
    changed.map(operation).collect()
}

pub fn add(path: &[&str], value: Value) -> PatchOperation {
    PatchOperation::Add(AddOperation { path: PointerBuf::from_tokens(path.iter().copied()), value })
}
