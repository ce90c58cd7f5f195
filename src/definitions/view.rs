//! A parent as expressions see it.

use std::cell::OnceCell;

use ::cel::objects::Map;
use serde_json::{Value, json};

use crate::{
    base::{Object, set},
    cel::{Datum, Expression, Fault, Scope, from_json},
    model::marks,
};

/// The reconciler's cache drops it.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub struct View<'a> {
    pub parent: &'a Value,
    /// A parent that predates Trellis has none.
    pub creator: Option<&'a str>,
    object: OnceCell<Datum>,
}

impl<'a> View<'a> {
    pub fn new(parent: &'a Value, requester: Option<&'a str>) -> Self {
        let creator =
            parent.annotation(marks::CREATED_BY).into_iter().chain(requester).find(|name| !name.is_empty());
        Self { parent, creator, object: OnceCell::new() }
    }

    /// A fresh budget, with `object` and `creator` set.
    pub fn scope(&self) -> Scope {
        Scope::new(self.object.get_or_init(|| stable_part(self.parent)), self.creator.unwrap_or(""))
    }
}

/// Leaves out what the API server and controllers change, so that repair derives what admission did.
pub fn stable_part(parent: &Value) -> Datum {
    let mut metadata = json!({"labels": {}, "annotations": {}});
    for key in ["name", "generateName", "namespace", "uid", "labels", "annotations"] {
        if let Some(value) = parent["metadata"].get(key).filter(|value| !value.is_null()) {
            set(&mut metadata, &[key], value.clone());
        }
    }
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.remove(LAST_APPLIED);
    }
    let fields = parent.as_object().into_iter().flatten();
    let rest =
        fields.filter(|(key, value)| !matches!(key.as_str(), "status" | "metadata") && !value.is_null());
    let all = rest.map(|(key, value)| (key.as_str(), value)).chain([("metadata", &metadata)]);
    Datum::Map(Map {
        map: std::sync::Arc::new(all.map(|(key, value)| (key.into(), from_json(value))).collect()),
    })
}

pub fn holds(when: Option<&Expression>, scope: &mut Scope) -> Result<bool, Fault> {
    when.map_or(Ok(true), |when| scope.holds(when).map_err(|message| Fault::new("when", message)))
}
