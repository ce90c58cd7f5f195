//! The labels and annotations that say whose a companion is.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Companion, Facts, Owner, ParentKey, isolation};
use crate::{
    config::Builtin,
    digest::short_sha256,
    kinds::Kind,
    object::{Object, ObjectRef, set},
};

pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// Selects every companion.
pub const SELECTOR: &str = "app.kubernetes.io/managed-by=trellis";
pub const PENDING: &str = "trellis.garden/pending";
pub const PENDING_SINCE: &str = "trellis.garden/pending-since";
/// The requester, while pending.
pub const PENDING_BY: &str = "trellis.garden/pending-by";
pub const PARENT: &str = "trellis.garden/parent";
pub const PARENT_UID: &str = "trellis.garden/parent-uid";
pub const DEFINITION: &str = "trellis.garden/definition";
/// `<hash of the object's name>-<hash of what was derived>`. The first half tells a companion from a
/// user's copy of one. The second shows that the derivation has changed, also by losing a field.
pub const DIGEST: &str = "trellis.garden/digest";
/// The keys that Trellis set besides its marks, for the guards.
const LABEL_KEYS: &str = "trellis.garden/labels";
const ANNOTATION_KEYS: &str = "trellis.garden/annotations";
/// On an object that existed before its parent had it.
pub const ADOPTED: &str = "trellis.garden/adopted";

pub const KEEP: &str = "trellis.garden/keep";
pub const UPSTREAM_KEEP: &str = "namespace.gardener.cloud/keep-after-project-deletion";
pub const PAUSED: &str = "trellis.garden/paused";
pub const CREATED_BY: &str = "trellis.garden/created-by";

/// The parent that an object is marked for. Marks that were copied from another object do not count.
pub fn parent_of(object: &Value) -> Option<&str> {
    let parent = object.annotation(PARENT)?;
    let made_for = object.annotation(DIGEST).and_then(|digest| digest.split_once('-'));
    made_for.is_none_or(|(name, _)| name == name_hash(&ObjectRef::of(object))).then_some(parent)
}

pub fn is_pending(object: &Value) -> bool {
    object.label(PENDING) == Some("true")
}

/// Never before the object was created, so that one from a backup gets its grace anew.
pub fn pending_since(object: &Value) -> Option<Timestamp> {
    let marked: Timestamp = object.annotation(PENDING_SINCE).filter(|_| is_pending(object))?.parse().ok()?;
    let created = object.text("/metadata/creationTimestamp").and_then(|time| time.parse().ok());
    Some(created.map_or(marked, |created| marked.max(created)))
}

pub fn is_kept(object: &Value) -> bool {
    object.flag(KEEP) || object.flag(UPSTREAM_KEEP)
}

/// It is one of a Shoot's built-in routes or host claims.
pub fn is_route(object: &Value) -> bool {
    object.annotation(DEFINITION) == Some(Builtin::Routing.definition())
}

fn name_hash(id: &ObjectRef) -> String {
    short_sha256(id.to_string(), 8)
}

fn annotate(object: &mut Value, key: &str, value: impl Into<Value>) {
    set(object, &["metadata", "annotations", key], value);
}

/// The companion with the marks that do not depend on a parent.
pub fn unowned(companion: &Companion) -> Value {
    let mut object = companion.object.clone();
    for (field, mark) in [("labels", LABEL_KEYS), ("annotations", ANNOTATION_KEYS)] {
        if let Some(map) = companion.object["metadata"][field].as_object().filter(|map| !map.is_empty()) {
            annotate(&mut object, mark, map.keys().map(String::as_str).collect::<Vec<_>>().join(","));
        }
    }
    let digest = format!("{}-{}", name_hash(&companion.id), short_sha256(companion.object.to_string(), 16));
    annotate(&mut object, DIGEST, digest);
    annotate(&mut object, DEFINITION, companion.definition.as_str());
    set(&mut object, &["metadata", "labels", MANAGED_BY], "trellis");
    object
}

/// The companion as it stands in the cluster once it is confirmed.
pub fn confirmed(companion: &Companion, kind: &Kind, parent: &Value) -> Value {
    let mut object = unowned(companion);
    annotate(&mut object, PARENT, ParentKey::of(kind, parent).as_str());
    if let Some(uid) = parent.uid() {
        annotate(&mut object, PARENT_UID, uid);
    }
    object
}

/// The companion as admission writes it.
pub fn pending(companion: &Companion, owner: &Owner, requester: &str, now: Timestamp) -> Value {
    let mut object = confirmed(companion, owner.kind, owner.object);
    mark_pending(&mut object, requester, now);
    object
}

/// The merge patch that starts the grace of `found` anew. One that is pending stays its requester's.
pub fn pending_anew(found: &Value, requester: &str, now: Timestamp) -> Value {
    let mut patch = Value::Null;
    mark_pending(&mut patch, found.annotation(PENDING_BY).unwrap_or(requester), now);
    patch
}

fn mark_pending(object: &mut Value, requester: &str, now: Timestamp) {
    set(object, &["metadata", "labels", PENDING], "true");
    annotate(object, PENDING_SINCE, format!("{now:.3}"));
    annotate(object, PENDING_BY, requester);
}

/// The merge patch that binds a companion to its stored parent.
pub fn confirmation(parent: &Value) -> Value {
    json!({"metadata": {
        "labels": {MANAGED_BY: "trellis", PENDING: null},
        "annotations": {PENDING_SINCE: null, PENDING_BY: null, PARENT_UID: parent.uid()},
    }})
}

/// The merge patch that adopts `found`. Upstream's owner reference goes, or the garbage collector
/// would bypass the safeguards of release.
pub fn adoption(owner: &Owner, companion: &Companion, found: &Value, facts: &Facts) -> Value {
    let parent = owner.object;
    let to_parent = |reference: &&Value| {
        let api_version = reference.text("/apiVersion").unwrap_or("");
        api_version.split('/').next() == Some(owner.kind.api.group())
            && reference["kind"] == *owner.kind.api.kind
            && reference["name"] == parent.name()
    };
    let (dropped, others): (Vec<_>, Vec<_>) =
        found.items("/metadata/ownerReferences").iter().partition(to_parent);
    let mut patch = confirmation(parent);
    annotate(&mut patch, PARENT, owner.key.as_str());
    annotate(&mut patch, DEFINITION, companion.definition.as_str());
    annotate(&mut patch, DIGEST, format!("{}-adopted", name_hash(&companion.id)));
    if !dropped.is_empty() {
        set(&mut patch, &["metadata", "ownerReferences"], json!((!others.is_empty()).then_some(others)));
    }
    if companion.id.is_namespace() {
        // One that has only lost its marks must not lose its isolation with them.
        let isolates =
            |found: &Value| owner.has_marked(found) && isolation::is_policy(found) && !is_pending(found);
        if !facts.values().flatten().any(isolates) {
            annotate(&mut patch, ADOPTED, "true");
        }
        if !dropped.iter().any(|reference| reference.text("/uid") == parent.uid()) {
            annotate(&mut patch, KEEP, "true");
        }
    } else {
        annotate(&mut patch, ADOPTED, "true");
    }
    patch
}

/// The merge patch that leaves a companion to its users.
pub fn removal(owner: &Owner, found: &Value) -> Value {
    let mut labels = vec![MANAGED_BY, PENDING];
    let mut annotations = vec![
        PENDING_SINCE,
        PENDING_BY,
        PARENT,
        PARENT_UID,
        DEFINITION,
        DIGEST,
        LABEL_KEYS,
        ANNOTATION_KEYS,
        ADOPTED,
        KEEP,
    ];
    if let Some(home) = owner.kind.lifecycle.home.as_ref().filter(|_| ObjectRef::of(found).is_namespace()) {
        labels.extend(home.project_labels);
        annotations.extend(home.project_annotations);
    }
    let nulls = |keys: Vec<&str>| keys.into_iter().map(|key| (key, Value::Null)).collect::<Value>();
    json!({"metadata": {"labels": nulls(labels), "annotations": nulls(annotations)}})
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::companion::testing::Case;

    #[test]
    fn a_copy_under_another_name_is_not_marked() {
        let case = Case::kubexcloud("dev");
        let mut namespace = case.confirmed("Namespace");
        assert_eq!(parent_of(&namespace), Some("Project.cloud.kubexcloud.com/dev"));
        namespace["metadata"]["name"] = "my-copy".into();
        assert_eq!(parent_of(&namespace), None);
    }

    /// Stored companions carry this value, so a later version must compute the same.
    #[test]
    fn the_name_half_of_the_digest_is_fixed() {
        let namespace = Case::kubexcloud("dev").confirmed("Namespace");
        let expected = &crate::digest::sha256("Namespace kxc-proj-dev")[..8];
        assert_eq!(namespace.annotation(DIGEST).unwrap().split_once('-').unwrap().0, expected);
    }

    #[test]
    fn only_a_reference_to_this_very_parent_spares_an_adopted_namespace_the_keep_mark() {
        let case = Case::kubexcloud("dev");
        let keep = |uid: &str| {
            let reference = json!({"apiVersion": "cloud.kubexcloud.com/v1alpha1", "kind": "Project", "name": "dev", "uid": uid});
            let found = json!({"metadata": {"ownerReferences": [reference, {"kind": "Other"}]}});
            let patch = adoption(&case.owner(), &case.companion("Namespace"), &found, &case.facts);
            assert_eq!(patch["metadata"]["ownerReferences"], json!([{"kind": "Other"}]));
            patch.flag(KEEP)
        };
        assert!(!keep(case.parent.uid().unwrap()));
        assert!(keep("an-earlier-parent"));
    }
}
