//! Whether someone may write into a Namespace that is still pending.
//!
//! The sweep deletes such a Namespace if its parent is never stored. It must not delete anyone's work with
//! it, and a creator who was refused must not be able to keep it.

use serde_json::{Value, json};

use crate::{
    base::{NAMESPACE, Object},
    model::{Action, Catalog, Context, ParentKey, Step, marks},
};

#[derive(Debug, PartialEq)]
pub enum Passage {
    Allow,
    /// Allow the write once this step has made sure that the sweep spares the Namespace.
    AllowAfter(Box<Step>),
    Refuse(String),
}

/// A platform puts this object into every namespace, so it is nobody's work. `listed` has more of them, each
/// as `Kind/name`. One with a finalizer does not pass for that: it could keep the Namespace from ever going.
pub fn is_platform_object(listed: &[String], object: &Value) -> bool {
    let name = format!("{}/{}", object.text("/kind").unwrap_or_default(), object.name());
    let of_kubernetes = ["ServiceAccount/default", "ConfigMap/kube-root-ca.crt"].contains(&name.as_str());
    (of_kubernetes || listed.contains(&name)) && object.items("/metadata/finalizers").is_empty()
}

pub fn plan(catalog: &Catalog, namespace: &str, context: &Context) -> Passage {
    let (id, inputs) = (NAMESPACE.named(None, namespace), context.inputs);
    let Some(found) = inputs.found(&id).filter(|found| marks::is_pending(found)) else {
        return Passage::Allow;
    };
    let Some(key) = marks::parent_of(found).map(ParentKey::from_mark) else { return Passage::Allow };
    let stored = catalog.locate(&key).and_then(|(kind, parent)| Some((kind, inputs.found(&parent)?)));
    // Another try at the same name may have made the Namespace that the stored parent lives in. And a declared
    // parent's update may have been refused, so that its new home is none.
    let is_home = stored.is_some_and(|(kind, parent)| {
        kind.derive(parent, context).homes.iter().flatten().any(|home| home == namespace)
    });
    if let Some((_, parent)) = stored.filter(|(kind, parent)| {
        parent.uid() == found.annotation(marks::PARENT_UID)
            && (is_home || kind.home.is_none() || !kind.is_declared() || marks::definer(found).is_some())
    }) {
        // The pending label goes, so later writes are not reviewed.
        return Passage::AllowAfter(Step::on(Action::Confirm, found, marks::confirmation(parent)).into());
    }
    if !is_home && (inputs.is_incomplete() || inputs.is_trusted() != Some(true)) {
        return Passage::Refuse(format!(
            "{id} was made for {key}, whose create did not go through, so nothing can be written into it. \
             Create that first"
        ));
    }
    let in_use = json!({"metadata": {"annotations": {marks::UNUSED: null}}});
    match found.flag(marks::UNUSED) {
        true => Passage::AllowAfter(Step::on(Action::Patch, found, in_use).into()),
        false => Passage::Allow,
    }
}
