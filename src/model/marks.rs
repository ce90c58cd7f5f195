//! The labels and annotations that say whose a companion is.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    base::{NAME_LABEL, NAMESPACE, Object, ObjectRef, set, short_sha256},
    model::{Companion, Home, Inputs, Parent, ParentKey, ParentKind, Sharing, sharing},
};

pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// Selects every companion.
pub const SELECTOR: &str = "app.kubernetes.io/managed-by=trellis";
pub const PENDING: &str = "trellis.garden/pending";
pub const PENDING_SINCE: &str = "trellis.garden/pending-since";
/// The requester, while pending.
pub const PENDING_BY: &str = "trellis.garden/pending-by";
/// On a pending Namespace that nobody has written into. Only such a Namespace is ever swept.
pub const UNUSED: &str = "trellis.garden/unused";
pub const PARENT: &str = "trellis.garden/parent";
pub const PARENT_UID: &str = "trellis.garden/parent-uid";
pub const DEFINITION: &str = "trellis.garden/definition";
/// `<hash of the object's name>-<hash of what was derived>`. The first half tells a companion from a
/// user's copy of one. The second shows that the derivation has changed, also by losing a field.
pub const DIGEST: &str = "trellis.garden/digest";
/// Ends the digest of an object that has been adopted, and has not been given Trellis's fields yet.
pub const NOT_YET_WRITTEN: &str = "-adopted";
/// The object's own name, by which the guards, which cannot hash, tell a companion from a copy of its marks.
pub const COMPANION: &str = "trellis.garden/companion";
/// Where the order of deletion matters: a higher number goes first.
pub const ORDER: &str = "trellis.garden/order";
/// On an object that is about to become the tenant's, and that the guards therefore leave alone.
pub const ONCE: &str = "trellis.garden/once";
/// A label on a companion to which others may add, and an annotation with what is Trellis's. See `sharing`.
pub const SHARED: &str = "trellis.garden/shared";
pub const OUTLINE: &str = "trellis.garden/outline";
/// The keys that Trellis set besides its marks, for the guards.
const LABEL_KEYS: &str = "trellis.garden/labels";
const ANNOTATION_KEYS: &str = "trellis.garden/annotations";
/// On an object that existed before its parent had it.
pub const ADOPTED: &str = "trellis.garden/adopted";
/// On an adopted object that stays its maker's: the values that Trellis overwrote, as a merge patch.
pub const ORIGINAL: &str = "trellis.garden/original";

/// A label on a Namespace that has outlived its parent, and an annotation that names that parent.
pub const KEPT: &str = "trellis.garden/kept";
pub const KEPT_SELECTOR: &str = "trellis.garden/kept=true";
pub const KEPT_FROM: &str = "trellis.garden/kept-from";
/// The UID of the one parent that may take a kept Namespace back without a trusted user.
pub const KEPT_UID: &str = "trellis.garden/kept-uid";
/// A trusted user gives an existing Namespace to the parent that this annotation names.
pub const ADOPT_BY: &str = "trellis.garden/adopt-by";
/// On a parent whose home is marked `KEEP`: the UID of that home, or `name=UID,…` for a declared
/// kind. A backup of the parent carries it.
pub const KEPT_HOME: &str = "trellis.garden/kept-home";
/// On a parent: see `once`.
pub const WRITTEN: &str = "trellis.garden/written";
/// A label on a new Namespace whose companions are not all there yet. It selects the gate.
pub const PREPARING: &str = "trellis.garden/preparing";

/// On a Pod that the gate has held. Only a change makes the API server run its own admission plugins again.
pub const HELD: &str = "trellis.garden/held";

/// The labels and annotations that a companion may have from Trellis. The guards protect exactly these.
pub const LABELS: [&str; 3] = [MANAGED_BY, PENDING, SHARED];
pub const ANNOTATIONS: [&str; 15] = [
    PARENT,
    PARENT_UID,
    DEFINITION,
    DIGEST,
    COMPANION,
    ORDER,
    ONCE,
    OUTLINE,
    LABEL_KEYS,
    ANNOTATION_KEYS,
    PENDING_SINCE,
    PENDING_BY,
    UNUSED,
    ORIGINAL,
    ADOPTED,
];

pub const KEEP: &str = "trellis.garden/keep";
pub const PAUSED: &str = "trellis.garden/paused";
pub const CREATED_BY: &str = "trellis.garden/created-by";

/// A label or annotation that says whose an object is.
pub fn is_mark(key: &str) -> bool {
    key.starts_with("trellis.garden/") || key == MANAGED_BY
}

/// The definition is one of Trellis's own, not a user's.
pub fn is_builtin(definition: &str) -> bool {
    definition.starts_with("builtin:")
}

/// The definition that a marked object belongs to. Empty if the mark is missing.
pub fn definition_of(object: &Value) -> &str {
    object.annotation(DEFINITION).unwrap_or_default()
}

/// The parent that an object is marked for. Marks that were copied from another object do not count.
pub fn parent_of(object: &Value) -> Option<&str> {
    object.annotation(PARENT).filter(|_| !is_copy(object))
}

/// The object has marks that were made for another.
pub fn is_copy(object: &Value) -> bool {
    let (id, digest) =
        (ObjectRef::of(object), object.annotation(DIGEST).and_then(|digest| digest.split_once('-')));
    object.annotation(COMPANION).is_some_and(|made_for| made_for != id.path())
        || digest.is_some_and(|(made_for, _)| made_for != name_hash(&id))
}

/// The keys of the `labels` or `annotations` that Trellis derives anew with each write of this companion.
pub fn own_keys<'a>(found: &'a Value, section: &str) -> impl Iterator<Item = &'a str> {
    let (list, marks): (_, &[&str]) = match section {
        "labels" => (LABEL_KEYS, &[SHARED]),
        _ => (ANNOTATION_KEYS, &[LABEL_KEYS, ANNOTATION_KEYS, ORDER, ONCE, OUTLINE]),
    };
    let listed = found.annotation(list).into_iter().flat_map(|keys| keys.split(','));
    listed.chain(marks.iter().copied())
}

pub fn order_of(found: &Value) -> Option<usize> {
    found.annotation(ORDER)?.parse().ok()
}

/// Admission does not mark what it writes into a home that it has just made: that is pending for as long as the
/// home is. This gives the object whose pending marks count for `found`, if there is one.
pub fn pending_by_way_of<'a>(found: &'a Value, inputs: &'a Inputs) -> Option<&'a Value> {
    let home = || inputs.peek(&NAMESPACE.named(None, found.namespace()?)).found();
    Some(found)
        .filter(|found| is_pending(found))
        .or_else(|| home().filter(|home| is_pending_around(home, found)))
}

pub fn is_pending_around(home: &Value, found: &Value) -> bool {
    is_pending(home)
        && found.namespace() == Some(home.name())
        && ObjectRef::of(home).is_namespace()
        && parent_of(home) == parent_of(found)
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

/// Someone else made this companion, and Trellis only keeps some of its fields. It is never deleted.
pub fn is_borrowed(object: &Value) -> bool {
    // Format 1 has no `ORIGINAL`. What it adopted for a built-in came from the former controller.
    let for_definition =
        object.flag(ADOPTED) && definer(object).is_some() && !ObjectRef::of(object).is_namespace();
    object.annotation(ORIGINAL).is_some() || for_definition
}

/// The name of the user's definition that a marked object belongs to. `None` for a built-in.
pub fn definer(object: &Value) -> Option<&str> {
    object.annotation(DEFINITION).filter(|definition| !is_builtin(definition))
}

/// The first mark of `wanted` that `written` lacks or has with another value.
pub fn first_rewritten(written: &Value, wanted: &Value) -> Option<&'static str> {
    let label = [MANAGED_BY, PENDING].into_iter().find(|key| written.label(key) != wanted.label(key));
    let annotations = [PARENT, PARENT_UID, DEFINITION, DIGEST];
    label.or_else(|| annotations.into_iter().find(|key| written.annotation(key) != wanted.annotation(key)))
}

/// Says that [`first_rewritten`] has found `key`.
pub fn rewritten(id: &ObjectRef, key: &str) -> String {
    format!(
        "another webhook rewrites {key} on {id}, so Trellis can neither watch nor guard it. \
         Make that webhook leave the key alone"
    )
}

pub(super) fn name_hash(id: &ObjectRef) -> String {
    short_sha256(id.to_string(), 8)
}

pub(super) fn annotate(object: &mut Value, key: &str, value: impl Into<Value>) {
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
    let mut derived = companion.object.to_string();
    if companion.sharing == Sharing::Anything {
        derived.push_str(SHARED);
        set(&mut object, &["metadata", "labels", SHARED], "true");
    }
    if companion.sharing != Sharing::Nothing {
        annotate(&mut object, OUTLINE, sharing::outline(&companion.object).to_string());
    }
    if companion.is_ordered {
        annotate(&mut object, ORDER, companion.rank.to_string());
    }
    if companion.is_once {
        annotate(&mut object, ONCE, "true");
    }
    annotate(&mut object, DIGEST, format!("{}-{}", name_hash(&companion.id), short_sha256(derived, 16)));
    annotate(&mut object, COMPANION, companion.id.path());
    annotate(&mut object, DEFINITION, companion.definition.as_str());
    set(&mut object, &["metadata", "labels", MANAGED_BY], "trellis");
    object
}

/// The companion as it stands in the cluster once it is confirmed.
pub fn confirmed(companion: &Companion, kind: &ParentKind, parent: &Value) -> Value {
    let mut object = unowned(companion);
    annotate(&mut object, PARENT, ParentKey::of(kind, parent).as_str());
    if let Some(uid) = parent.uid() {
        annotate(&mut object, PARENT_UID, uid);
    }
    object
}

/// A Namespace among the companions as the Namespace definitions will see it, for where it is not stored.
pub fn as_stored_namespace(companion: &Companion, kind: &ParentKind, parent: &Value) -> Value {
    let mut namespace = confirmed(companion, kind, parent);
    set(&mut namespace, &["metadata", "labels", NAME_LABEL], companion.id.name.as_str());
    namespace
}

/// `wanted` without the marks that `found` predates and can do without, so that an upgrade rewrites nothing.
pub fn as_old_as(mut wanted: Value, found: &Value) -> Value {
    // Operators copy the marks of their own kinds, so there the guards need `COMPANION`.
    let is_needed = definer(&wanted).is_some() && !ObjectRef::of(&wanted).kind.is_of_kubernetes();
    if let Some(Value::Object(annotations)) = wanted.pointer_mut("/metadata/annotations")
        && !is_needed
        && found.annotation(COMPANION).is_none()
    {
        annotations.retain(|key, _| key != COMPANION && key != OUTLINE);
    }
    wanted
}

/// The companion as admission writes it. `found` is the leftover of an earlier try, if there is one.
pub fn pending(
    companion: &Companion,
    parent: &Parent,
    found: Option<&Value>,
    requester: &str,
    now: Timestamp,
) -> Value {
    let mut object = confirmed(companion, parent.kind, parent.object);
    set(&mut object, &["metadata", "labels", PENDING], "true");
    annotate(&mut object, PENDING_SINCE, format!("{now:.3}"));
    annotate(&mut object, PENDING_BY, requester);
    if companion.id.is_namespace() && found.is_none_or(|found| found.flag(UNUSED)) {
        annotate(&mut object, UNUSED, "true");
    }
    object
}

/// Nothing but the marks that say whose `found` is. Applying this removes Trellis's other fields.
pub fn only(found: &Value) -> Value {
    let present = |key| Some((key, found.annotation(key)?));
    let annotations: Value =
        [PARENT, PARENT_UID, DEFINITION, DIGEST].into_iter().filter_map(present).collect();
    json!({"metadata": {"labels": {MANAGED_BY: "trellis"}, "annotations": annotations}})
}

/// The merge patch that binds a companion to its stored parent.
pub fn confirmation(parent: &Value) -> Value {
    json!({"metadata": {
        "labels": {MANAGED_BY: "trellis", PENDING: null},
        "annotations": {PENDING_SINCE: null, PENDING_BY: null, UNUSED: null, PARENT_UID: parent.uid()},
    }})
}

/// The UID that this home had when the parent last saw it marked `KEEP`.
pub fn kept_home<'a>(parent: &'a Value, home: &str) -> Option<&'a str> {
    parent.annotation(KEPT_HOME)?.split(',').find_map(|entry| match entry.split_once('=') {
        Some((name, uid)) => (name == home).then_some(uid),
        None => Some(entry),
    })
}

/// The merge patch that leaves a companion to its users. A Namespace remembers whose it was.
pub fn removal(found: &Value, home: Option<&Home>) -> Value {
    let mut labels = LABELS.to_vec();
    let mut annotations: Vec<_> =
        ANNOTATIONS.into_iter().filter(|key| *key != ADOPTED).chain([KEEP, ADOPT_BY]).collect();
    let kept_from = parent_of(found).filter(|_| ObjectRef::of(found).is_namespace());
    match kept_from {
        // `ADOPTED` stays, so that a Namespace that was never isolated is not isolated when it returns.
        Some(_) => home.into_iter().for_each(|home| {
            labels.extend(home.claiming_labels);
            annotations.extend(home.claiming_annotations);
        }),
        None => annotations.push(ADOPTED),
    }
    let nulls = |keys: Vec<&str>| keys.into_iter().map(|key| (key, Value::Null)).collect::<Value>();
    let mut patch = json!({"metadata": {"labels": nulls(labels), "annotations": nulls(annotations)}});
    if let Some(parent) = kept_from {
        set(&mut patch, &["metadata", "labels", KEPT], "true");
        annotate(&mut patch, KEPT_FROM, parent);
        annotate(&mut patch, KEPT_UID, found.annotation(PARENT_UID));
    }
    patch
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::testing::World;

    #[test]
    fn a_copy_under_another_name_is_not_marked() {
        let mut namespace = World::new().confirmed("team-dev");
        assert_eq!(parent_of(&namespace), Some("Team.example.com/dev"));
        namespace["metadata"]["name"] = "my-copy".into();
        assert_eq!(parent_of(&namespace), None);
    }

    #[test]
    fn what_format_1_adopted_for_a_definition_is_borrowed() {
        let borrowed = |kind: &str, definition: &str| {
            let annotations = json!({ADOPTED: "true", DEFINITION: definition});
            is_borrowed(&json!({"apiVersion": "v1", "kind": kind, "metadata": {"annotations": annotations}}))
        };
        assert!(borrowed("ConfigMap", "settings"));
        assert!(!borrowed("Service", "builtin:localInfrastructure"));
        assert!(!borrowed("Namespace", "stages"));
    }
}
