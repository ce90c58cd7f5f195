//! A parent as expressions see it.

use std::cell::OnceCell;

use serde_json::Value;

use crate::{
    base::Object,
    cel::{Datum, Expression, Fault, Scope, Variable},
    model::marks,
};

/// The reconciler's cache drops it.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub struct View<'a> {
    pub parent: &'a Value,
    /// A parent that predates Trellis has none.
    pub creator: Option<&'a str>,
    object: OnceCell<Datum<'a>>,
}

impl<'a> View<'a> {
    pub fn new(parent: &'a Value, requester: Option<&'a str>) -> Self {
        let creator =
            parent.annotation(marks::CREATED_BY).into_iter().chain(requester).find(|name| !name.is_empty());
        Self { parent, creator, object: OnceCell::new() }
    }

    /// A fresh budget, with `object` and `creator` set.
    pub fn scope(&self) -> Scope<'a> {
        let mut scope = Scope::default();
        scope.set(Variable::Object, self.object.get_or_init(|| stable_part(self.parent)).clone());
        scope.set(Variable::Creator, self.creator.unwrap_or("").into());
        scope
    }
}

/// The fields of `metadata` that expressions see. The last two always exist.
pub const METADATA: [&str; 6] = ["name", "generateName", "namespace", "uid", "labels", "annotations"];

fn fields(object: &Value) -> impl Iterator<Item = (&str, Datum<'_>)> {
    let present = object.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    present.map(|(key, value)| (key.as_str(), value.into()))
}

/// Leaves out what the API server and controllers change, so that repair derives what admission did.
pub fn stable_part(parent: &Value) -> Datum<'_> {
    let metadata = &parent["metadata"];
    let keyed = ["labels", "annotations"].map(|section| {
        (section, Datum::record(fields(&metadata[section]).filter(|(key, _)| *key != LAST_APPLIED)))
    });
    let metadata = Datum::record(fields(metadata).filter(|(key, _)| METADATA.contains(key)).chain(keyed));
    Datum::record(fields(parent).filter(|(key, _)| *key != "status").chain([("metadata", metadata)]))
}

pub fn holds(when: Option<&Expression>, scope: &mut Scope) -> Result<bool, Fault> {
    when.map_or(Ok(true), |when| scope.holds(when).map_err(|message| Fault::new("when", message)))
}
