//! Whose an object is that has a companion's name.

use serde_json::Value;

use super::adoption::Ownership;
use crate::{
    base::{Object, ObjectRef, Quoted},
    model::{Companion, Evidence, Inputs, Parent, adoption, marks},
};

/// Continues a sentence that starts with the name of a Namespace for which [`is_protected`] holds.
pub const PROTECTED: &str = "belongs to the cluster or to Trellis itself";

pub const ONLY_TRUSTED: &str = "Only a user who may override companions.trellis.garden can take it";

/// Trellis never makes, marks or deletes these Namespaces.
pub fn is_protected(id: &ObjectRef, own_namespace: &str) -> bool {
    id.is_namespace() && (id.name == "default" || id.name.starts_with("kube-") || id.name == own_namespace)
}

/// Each text continues a sentence that starts with the object's name, such as "belongs to Team/dev".
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Holder {
    /// It is marked for this parent.
    Parent,
    Adoptable {
        needs_trust: bool,
    },
    /// It could be adopted, but that would lose someone's values.
    Clash(String),
    /// It is another parent's, or nothing shows whose it is.
    Other(String),
}

pub fn holder(parent: &Parent, companion: &Companion, found: &Value, inputs: &Inputs) -> Holder {
    let unless_clash = |holder| adoption::clash(companion, found).map_or(holder, Holder::Clash);
    match marks::parent_of(found) {
        Some(other) if other != parent.key.as_str() => Holder::Other(format!("belongs to {other}")),
        Some(_) if !marks::is_borrowed(found) => Holder::Parent,
        Some(_) if companion.adopts(found) => Holder::Adoptable { needs_trust: false },
        Some(_) => unless_clash(Holder::Parent),
        None => match adoption::evidence(parent, companion, found, inputs) {
            Evidence::None if is_in_tenants_reach(parent, &companion.id) => Holder::Clash(format!(
                "was not made by Trellis, and differs from what definition {:?} gives. Give that definition another \
                 object name, or the key `adopt`",
                companion.definition
            )),
            Evidence::None => Holder::Other(unclaimed(parent, companion, found)),
            evidence => {
                let adoptable = Holder::Adoptable { needs_trust: evidence == Evidence::Weak };
                let is_borrowed =
                    adoption::ownership(parent, companion, found, inputs) == Ownership::Borrowed;
                if is_borrowed { unless_clash(adoptable) } else { adoptable }
            }
        },
    }
}

/// The object lies where a declared parent's users work, so its name is theirs to take.
fn is_in_tenants_reach(parent: &Parent, id: &ObjectRef) -> bool {
    parent.kind.is_declared()
        && id.namespace.as_ref().is_some_and(|namespace| parent.homes.contains(namespace))
}

/// Whatever has the name of an object that is written only once stays as it is, unless it is another parent's.
pub fn will_do_once(parent: &Parent, companion: &Companion, found: &Value) -> bool {
    let is_in_home =
        companion.id.namespace.as_ref().is_some_and(|namespace| parent.homes.contains(namespace));
    parent.has_marked(found) || (marks::parent_of(found).is_none() && is_in_home && !companion.adopts(found))
}

fn unclaimed(parent: &Parent, companion: &Companion, found: &Value) -> String {
    if let Some(named) = found.annotation(marks::ADOPT_BY).filter(|_| companion.id.is_namespace()) {
        let (key, named) = (marks::ADOPT_BY, Quoted(named));
        return format!(
            "exists, and its annotation {key} is {named}. For this parent it would have to be {}",
            parent.key
        );
    }
    let why = match found.annotation(marks::KEPT_FROM) {
        Some(former) => format!("was kept when {former} was deleted"),
        None => "exists, and nothing shows that it is this parent's".into(),
    };
    if companion.id.is_namespace() { format!("{why}. {}", how_to_give(parent, &companion.id)) } else { why }
}

/// The command that gives a Namespace to a parent. Both names are DNS names, so a shell reads them as they are.
pub fn how_to_give(parent: &Parent, namespace: &ObjectRef) -> String {
    format!(
        "A trusted user can give it to this parent with `kubectl annotate namespace {} {}={}`",
        namespace.name,
        marks::ADOPT_BY,
        parent.key
    )
}
