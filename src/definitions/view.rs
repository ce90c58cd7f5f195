//! A parent and its inputs as expressions see them.

use std::cell::OnceCell;

use serde_json::Value;

use crate::{
    base::{LAST_APPLIED, Object, ObjectRef, SECRET},
    cel::{Datum, Scope, Variable},
    model::marks,
};

/// The fields that hold a Secret's values.
pub const SECRET_FIELDS: [&str; 2] = ["data", "stringData"];

/// The fields of a parent's `metadata` that expressions see. The last two always exist.
pub const METADATA: [&str; 7] =
    ["name", "generateName", "namespace", "uid", "ownerReferences", "labels", "annotations"];

/// A Secret's values may go only into a Secret. No other place can leak them, because it is never shown them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sight {
    Public,
    /// For a Secret's data, and for conditions, which give nothing away but true or false.
    WithSecrets,
}

pub struct View<'a> {
    pub parent: &'a Value,
    /// A parent that predates Trellis has none.
    pub creator: Option<&'a str>,
    /// One for each `Sight`.
    object: [OnceCell<Datum<'a>>; 2],
}

pub fn is_secret(object: &Value) -> bool {
    object["kind"] == *SECRET.kind && ObjectRef::of(object).kind == SECRET
}

impl<'a> View<'a> {
    pub fn new(parent: &'a Value, creator: Option<&'a str>) -> Self {
        Self { parent, creator: creator.filter(|name| !name.is_empty()), object: Default::default() }
    }

    /// With the creator that admission has recorded.
    pub fn recorded(parent: &'a Value, requester: Option<&'a str>) -> Self {
        Self::new(parent, parent.annotation(marks::CREATED_BY).filter(|name| !name.is_empty()).or(requester))
    }

    /// A fresh budget, with `object` and `creator` set.
    pub fn scope(&self, sight: Sight) -> Scope<'a> {
        let mut scope = Scope::default();
        let sight = if is_secret(self.parent) { sight } else { Sight::Public };
        scope.set(
            Variable::Object,
            self.object[sight as usize].get_or_init(|| stable_part(self.parent, sight)).clone(),
        );
        scope.set(Variable::Creator, self.creator.unwrap_or("").into());
        scope
    }
}

fn fields(object: &Value) -> impl Iterator<Item = (&str, Datum<'_>)> {
    let present = object.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    present.map(|(key, value)| (key.as_str(), value.into()))
}

fn visible<'a>(object: &'a Value, sight: Sight, has_status: bool, shows: fn(&str) -> bool) -> Datum<'a> {
    let metadata = &object["metadata"];
    // A label that comes and goes must not make repair derive anything else than admission did.
    let is_shown = |key: &str| key != LAST_APPLIED && key != marks::PREPARING;
    let keyed = ["labels", "annotations"]
        .map(|section| (section, Datum::record(fields(&metadata[section]).filter(|(key, _)| is_shown(key)))));
    let metadata = Datum::record(fields(metadata).filter(|(key, _)| shows(key)).chain(keyed));
    let hides_values = sight == Sight::Public && is_secret(object);
    let is_hidden =
        |key: &str| (key == "status" && !has_status) || (hides_values && SECRET_FIELDS.contains(&key));
    Datum::record(fields(object).filter(|(key, _)| !is_hidden(key)).chain([("metadata", metadata)]))
}

/// Leaves out what the API server and controllers change, so that repair derives what admission did.
pub fn stable_part(parent: &Value, sight: Sight) -> Datum<'_> {
    visible(parent, sight, false, |key| METADATA.contains(&key))
}

/// All of an input that a cache keeps.
pub fn of_input(object: &Value, sight: Sight) -> Datum<'_> {
    visible(object, sight, true, |key| key != "managedFields")
}

/// `request`. `user` is the review's `userInfo`.
pub fn request(is_update: bool, user: Option<&Value>) -> Datum<'_> {
    let always =
        [("username", Datum::from("")), ("groups", Datum::from_iter([""; 0])), ("extra", Datum::record([]))];
    let user = Datum::record(always.into_iter().chain(user.into_iter().flat_map(fields)));
    Datum::record([("operation", if is_update { "UPDATE" } else { "CREATE" }.into()), ("userInfo", user)])
}
