//! Taking over an object that exists already, and giving it back.
//!
//! An adopted object either becomes Trellis's, or is only *borrowed*. Trellis keeps its own fields
//! right on a borrowed object, but never deletes it, makes it anew or overwrites its data.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::marks::annotate;
use crate::{
    base::{NAME_LABEL, Object, ObjectRef, SECRET, managed_fields, set},
    model::{Companion, Evidence, Inputs, Parent, Sharing, drift, is_builtin, marks, plan::pending, sharing},
};

/// The fields of a grant that say who may do what.
const GRANTING: [&str; 3] = ["subjects", "rules", "aggregationRule"];

/// By labels with this prefix Kyverno finds what it has generated, to change or delete it.
pub const KYVERNO_LABELS: &str = "generate.kyverno.io/";

/// Whose an unmarked object is once it has been adopted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// Trellis made it earlier, or the definition's `adopt` selects it.
    Own,
    /// The controller that a built-in replaces made it for this parent. It may be deleted.
    Inherited,
    Borrowed,
}

/// Whether the unmarked `found` may be adopted as `companion`.
pub fn evidence(parent: &Parent, companion: &Companion, found: &Value, inputs: &Inputs) -> Evidence {
    if companion.adopts(found) {
        return Evidence::Strong;
    } else if companion.id.is_namespace() {
        return namespace_evidence(parent, found);
    }
    // The last case is a companion that was kept, or stripped of every mark.
    let ours_once =
        is_written_by(found, managed_fields::MANAGER) && drift::body_covers(found, &companion.object);
    let inside = home_around(parent, companion, inputs).is_some();
    if parent.kind.is_declared() {
        let loses_nothing = || {
            let is_by_kubernetes = pending::is_platform_object(&[], found);
            let is_as_derived = match companion.sharing {
                Sharing::Nothing => drift::body_covers(found, &companion.object),
                _ => drift::body(&companion.object).all(|(key, field)| sharing::includes(&found[key], field)),
            };
            let mut replaced = original(companion, found);
            set(&mut replaced, &["metadata", "labels", marks::MANAGED_BY], Value::Null);
            (is_as_derived || is_by_kubernetes) && !has_value(&replaced)
        };
        let may_adopt = is_trellis_own(companion, found) || ours_once || loses_nothing();
        if may_adopt { Evidence::Strong } else { Evidence::None }
    } else if inside || is_by_former_controller(parent, found) || ours_once {
        Evidence::Strong
    } else {
        Evidence::None
    }
}

fn has_value(patch: &Value) -> bool {
    patch.as_object().map_or(!patch.is_null(), |fields| fields.values().any(has_value))
}

fn namespace_evidence(parent: &Parent, namespace: &Value) -> Evidence {
    let home = parent.kind.home.as_ref().filter(|_| parent.homes.iter().any(|home| home == namespace.name()));
    let is_selected = home.and_then(|home| home.adopt.as_ref()).is_some_and(|adopt| adopt.matches(namespace));
    let was_anothers =
        namespace.annotation(marks::KEPT_FROM).is_some_and(|former| former != parent.key.as_str());
    match home.map_or(Evidence::None, |home| (home.evidence)(parent.object, namespace)) {
        _ if namespace.annotation(marks::ADOPT_BY) == Some(parent.key.as_str()) => Evidence::Strong,
        _ if namespace.annotation(marks::KEPT_UID).is_some_and(|uid| Some(uid) == parent.object.uid()) => {
            Evidence::Strong
        }
        // One that was kept may still have the labels, and now holds an earlier parent's data.
        _ if is_selected && !was_kept(namespace) => Evidence::Strong,
        Evidence::None if was_kept(namespace) && !was_anothers => Evidence::Weak,
        evidence => evidence,
    }
}

/// The unmarked Namespace has been a parent's home before.
pub fn was_kept(namespace: &Value) -> bool {
    // Format 1 left no mark. But the API server credits this label to whoever created the Namespace.
    let mut creators = managed_fields::managers_of(namespace, &["metadata", "labels", NAME_LABEL]);
    namespace.annotation(marks::KEPT_FROM).is_some()
        || creators.any(|manager| manager == managed_fields::MANAGER)
}

/// The parent's own Namespace, if the companion goes into it.
fn home_around<'a>(parent: &Parent, companion: &Companion, inputs: &'a Inputs) -> Option<&'a Value> {
    let id = companion.id.enclosing().filter(|id| parent.is_home(id))?;
    inputs.peek(&id).found().filter(|home| match marks::parent_of(home) {
        Some(_) => parent.has_marked(home),
        None => namespace_evidence(parent, home) != Evidence::None,
    })
}

fn is_written_by(found: &Value, manager: &str) -> bool {
    found.items("/metadata/managedFields").iter().any(|entry| entry["manager"] == manager)
}

fn is_by_former_controller(parent: &Parent, found: &Value) -> bool {
    parent.kind.conventions.former_managers.iter().any(|manager| is_written_by(found, manager))
}

/// Trellis made the object, and nobody else has written its content. Trellis's apply shows on a borrowed
/// object too, so for a definition only the entry of a create counts.
fn is_trellis_own(companion: &Companion, found: &Value) -> bool {
    let shows_it = |entry: &Value| {
        entry["manager"] == managed_fields::MANAGER
            && (entry["operation"] == "Update" || is_builtin(&companion.definition))
    };
    found.items("/metadata/managedFields").iter().any(shows_it) && !managed_fields::is_shared(found)
}

fn refers_to(parent: &Parent, reference: &Value) -> bool {
    let api_version = reference.text("/apiVersion").unwrap_or("");
    api_version.split('/').next() == Some(parent.kind.api().group())
        && reference["kind"] == *parent.kind.api().kind
        && reference["name"] == parent.object.name()
}

pub fn ownership(parent: &Parent, companion: &Companion, found: &Value, inputs: &Inputs) -> Ownership {
    if companion.adopts(found) {
        return Ownership::Own;
    } else if companion.id.is_namespace() {
        // The keep mark protects a Namespace.
        return Ownership::Inherited;
    } else if is_trellis_own(companion, found) {
        return Ownership::Own;
    }
    // Where no tenant works, a Secret is still only the former controller's if that made the home too.
    let in_closed_home = home_around(parent, companion, inputs).is_some_and(|home| {
        let was_adopted = home.flag(marks::ADOPTED) || (marks::parent_of(home).is_none() && !was_kept(home));
        parent.kind.home.as_ref().is_some_and(|home| home.is_closed_to_tenants)
            && (was_adopted || companion.id.kind != SECRET)
    });
    let referred = found.items("/metadata/ownerReferences").iter().any(|entry| refers_to(parent, entry));
    let by_former_controller = in_closed_home || referred || is_by_former_controller(parent, found);
    if is_builtin(&companion.definition) && by_former_controller {
        Ownership::Inherited
    } else {
        Ownership::Borrowed
    }
}

/// Why `companion` cannot be written onto a borrowed object without loss. The text continues a sentence
/// that starts with the object's name, and quotes no value.
pub fn clash(companion: &Companion, found: &Value) -> Option<String> {
    let (wanted, kind) = (&companion.object, &companion.id.kind);
    let differs = |path: &str| wanted.text(path).is_some_and(|value| found.text(path) != Some(value));
    let what = if binds_another_role(companion, found) {
        "another role".into()
    } else if !kind.holds_values() {
        return None;
    } else if differs("/type") {
        "another type".into()
    } else if let Some(key) = others_value(found, wanted) {
        format!("another value for the key {key:?}")
    } else if found["immutable"] == true && !drift::body_covers(found, wanted) {
        "immutable data".into()
    } else {
        return None;
    };
    let fix = match is_builtin(&companion.definition) {
        true => "Make it match what `trellis render` prints, or switch the built-in off".into(),
        false => {
            format!("Give definition {:?} another object name, or the key `adopt`", companion.definition)
        }
    };
    Some(format!("was not made by Trellis, and has {what}. {fix}"))
}

/// A binding's role cannot be changed. Trellis may not even mark one whose role it may not bind.
pub fn binds_another_role(companion: &Companion, found: &Value) -> bool {
    let differs =
        |path: &&str| companion.object.text(path).is_some_and(|value| found.text(path) != Some(value));
    companion.id.kind.is_grant() && ["/roleRef/kind", "/roleRef/name"].iter().any(differs)
}

/// The first key of a Secret or ConfigMap whose value would change, and that is not Trellis's alone.
fn others_value<'a>(found: &Value, wanted: &'a Value) -> Option<&'a str> {
    ["data", "binaryData"].into_iter().find_map(|section| {
        let is_ours = |key: &str| {
            managed_fields::managers_of(found, &[section, key]).collect::<BTreeSet<_>>()
                == [managed_fields::MANAGER].into()
        };
        let changes = |key: &str, value: &Value| found[section].get(key).is_some_and(|old| old != value);
        let mut entries = wanted[section].as_object()?.iter();
        entries.find(|(key, value)| changes(key, value) && !is_ours(key)).map(|(key, _)| key.as_str())
    })
}

/// The merge patch that adopts `found`. An owner reference to the parent goes, or the garbage collector
/// would bypass the safeguards of release.
pub fn patch(parent: &Parent, companion: &Companion, found: &Value, inputs: &Inputs) -> Value {
    let (dropped, others): (Vec<_>, Vec<_>) =
        found.items("/metadata/ownerReferences").iter().partition(|entry| refers_to(parent, entry));
    let mut patch = marks::confirmation(parent.object);
    annotate(&mut patch, marks::PARENT, parent.key.as_str());
    annotate(&mut patch, marks::DEFINITION, companion.definition.as_str());
    annotate(&mut patch, marks::DIGEST, marks::name_hash(&companion.id) + marks::NOT_YET_WRITTEN);
    annotate(&mut patch, marks::COMPANION, companion.id.path());
    // Anyone may set these on an object that is no companion. They must not pass for Trellis's record.
    for section in ["labels", "annotations"] {
        let forged =
            marks::own_keys(&Value::Null, section).filter(|key| !found["metadata"][section][key].is_null());
        forged.for_each(|key| set(&mut patch, &["metadata", section, key], Value::Null));
    }
    let labels = found["metadata"]["labels"].as_object().into_iter().flat_map(Map::keys);
    let of_homes = parent.kind.home.as_ref().and_then(|home| home.adopt.as_ref());
    let is_selected = companion.adopts(found)
        || (companion.id.is_namespace() && of_homes.is_some_and(|adopt| adopt.matches(found)));
    for key in labels.filter(|key| key.starts_with(KYVERNO_LABELS) && is_selected) {
        set(&mut patch, &["metadata", "labels", key], Value::Null);
    }
    if !dropped.is_empty() {
        set(&mut patch, &["metadata", "ownerReferences"], json!((!others.is_empty()).then_some(others)));
    }
    let ownership = ownership(parent, companion, found, inputs);
    let original = (ownership == Ownership::Borrowed).then(|| original(companion, found).to_string());
    annotate(&mut patch, marks::ORIGINAL, original);
    let mut is_adopted = ownership != Ownership::Own;
    if companion.id.is_namespace() {
        set(&mut patch, &["metadata", "labels", marks::KEPT], Value::Null);
        annotate(&mut patch, marks::KEPT_FROM, Value::Null);
        annotate(&mut patch, marks::KEPT_UID, Value::Null);
        annotate(&mut patch, marks::ADOPT_BY, Value::Null);
        if is_adopted && !dropped.iter().any(|reference| reference.text("/uid") == parent.object.uid()) {
            annotate(&mut patch, marks::KEEP, "true");
        }
        // One that was kept, or has only lost its marks, must not lose its isolation.
        let isolates = |found: &Value| {
            parent.has_marked(found) && parent.kind.isolates(found) && !marks::is_pending(found)
        };
        let was_isolated = was_kept(found) || inputs.known().any(isolates);
        is_adopted &= found.flag(marks::ADOPTED) || !was_isolated;
    }
    annotate(&mut patch, marks::ADOPTED, is_adopted.then_some("true"));
    patch
}

/// The values of `found` that writing `companion` replaces. Data is never replaced, so never copied.
fn original(companion: &Companion, found: &Value) -> Value {
    let mut wanted = companion.object.clone();
    set(&mut wanted, &["metadata", "labels", marks::MANAGED_BY], "trellis");
    if companion.id.kind.holds_values() {
        wanted = json!({"metadata": wanted["metadata"]});
    }
    if companion.sharing != Sharing::Nothing {
        // Trellis adds its entries to a list, and replaces none.
        drop_lists(&mut wanted);
    }
    let mut original = replaced(found, &wanted).unwrap_or_else(|| json!({}));
    // Whom Trellis names now, it may drop later. Giving the grant back must not bring them in again.
    for field in GRANTING.into_iter().filter(|_| companion.id.kind.is_grant()) {
        if let Some(Value::Array(items)) = original.get_mut(field) {
            items.retain(|item| {
                !wanted.items(&format!("/{field}")).iter().any(|named| drift::covers(item, named))
            });
        }
    }
    original
}

fn drop_lists(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| {
            drop_lists(field);
            !field.is_array() && field.as_object().is_none_or(|inner| !inner.is_empty())
        });
    }
}

fn replaced(found: &Value, wanted: &Value) -> Option<Value> {
    match (found, wanted) {
        (Value::Null, _) => None,
        // An empty map, such as `podSelector: {}`, replaces the whole value.
        (Value::Object(_), Value::Object(fields)) if !fields.is_empty() => {
            let changed =
                fields.iter().filter_map(|(key, value)| Some((key.clone(), replaced(&found[key], value)?)));
            Some(changed.collect::<Map<_, _>>()).filter(|changed| !changed.is_empty()).map(Value::Object)
        }
        _ => (!drift::covers(found, wanted) || wanted.is_object() && found != wanted).then(|| found.clone()),
    }
}

/// The merge patch that puts back what adoption overwrote. Whoever the grant names now loses it,
/// even if the object named them before.
pub fn restoration(found: &Value) -> Value {
    let recorded = found.annotation(marks::ORIGINAL).and_then(|text| serde_json::from_str(text).ok());
    let mut patch = recorded.filter(Value::is_object).unwrap_or_else(|| json!({}));
    if let Some(outline) = sharing::recorded(found) {
        let mut removal = sharing::patch(found, &json!({}), &outline);
        // The marks go last.
        set(&mut removal, &["metadata", "annotations", marks::OUTLINE], found.annotation(marks::OUTLINE));
        json_patch::merge(&mut removal, &patch);
        return removal;
    } else if ObjectRef::of(found).kind.is_grant() {
        for field in GRANTING.into_iter().filter(|field| !found[field].is_null()) {
            let pointer = format!("/{field}");
            let ungranted = |item: &&Value| !found.items(&pointer).contains(item);
            let left: Vec<_> = patch.items(&pointer).iter().filter(ungranted).cloned().collect();
            set(&mut patch, &[field], json!((!left.is_empty()).then_some(left)));
        }
    }
    patch
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{base::ApiKind, model::testing::World};

    fn defined(kind: &str, body: Value) -> Companion {
        let api_version = if kind == "RoleBinding" { "rbac.authorization.k8s.io/v1" } else { "v1" };
        let kind = ApiKind::new(api_version, kind);
        Companion::new("mine", kind.object(Some("team-dev"), "it", body))
    }

    #[test]
    fn only_a_reference_to_this_very_parent_spares_an_adopted_namespace_the_keep_mark() {
        let world = World::new();
        let keep = |uid: &str| {
            let reference =
                json!({"apiVersion": "example.com/v1", "kind": "Team", "name": "dev", "uid": uid});
            let found = json!({"metadata": {"ownerReferences": [reference, {"kind": "Other"}]}});
            let patch = patch(&world.parent(), world.companion("team-dev"), &found, &world.inputs);
            assert_eq!(patch["metadata"]["ownerReferences"], json!([{"kind": "Other"}]));
            patch.flag(marks::KEEP)
        };
        assert!(!keep(world.object.uid().unwrap()));
        assert!(keep("an-earlier-parent"));
    }

    #[test]
    fn a_value_clashes_unless_it_is_equal_absent_or_trellis_alone_set_it() {
        let wanted = defined("Secret", json!({"type": "Opaque", "data": {"a": "bmV3"}}));
        let owned_by = |managers: &[&str]| {
            let entry = |manager| json!({"manager": manager, "fieldsV1": {"f:data": {"f:a": {}}}});
            let metadata = json!({"managedFields": managers.iter().map(entry).collect::<Value>()});
            json!({"type": "Opaque", "data": {"a": "b2xk"}, "metadata": metadata})
        };
        let cases = [
            (json!({"type": "Opaque", "data": {"a": "bmV3", "b": "b2xk"}}), None),
            (json!({"type": "Opaque", "data": {"b": "b2xk"}}), None),
            (owned_by(&["trellis"]), None),
            (owned_by(&["trellis", "kubectl"]), Some("another value for the key \"a\"")),
            (owned_by(&[]), Some("another value for the key \"a\"")),
            (json!({"type": "kubernetes.io/tls"}), Some("another type")),
            (json!({"type": "Opaque", "immutable": true}), Some("immutable data")),
        ];
        for (found, expected) in cases {
            let why = clash(&wanted, &found);
            let what =
                why.as_deref().map(|why| why.split_once("has ").unwrap().1.split_once(". ").unwrap().0);
            assert_eq!(what, expected, "{found}");
        }
    }

    #[test]
    fn what_was_overwritten_is_recorded_but_never_data() {
        let quota = defined("ResourceQuota", json!({"spec": {"hard": {"pods": "20", "cpu": "1"}}}));
        let found = json!({"spec": {"hard": {"pods": "5", "services": "3"}}});
        assert_eq!(original(&quota, &found), json!({"spec": {"hard": {"pods": "5"}}}));
        let secret = defined("Secret", json!({"data": {"a": "bmV3"}}));
        let labels = json!({"labels": {marks::MANAGED_BY: "Helm"}});
        assert_eq!(
            original(&secret, &json!({"metadata": labels, "data": {"a": "b2xk"}})),
            json!({"metadata": labels})
        );
    }

    #[test]
    fn a_subject_that_trellis_names_is_not_recorded() {
        let grant = defined("RoleBinding", json!({"subjects": [{"name": "bob"}]}));
        let found = json!({"subjects": [{"name": "alice"}, {"name": "bob", "apiGroup": "defaulted"}]});
        assert_eq!(original(&grant, &found), json!({"subjects": [{"name": "alice"}]}));
    }

    #[test]
    fn what_was_borrowed_and_kept_is_borrowed_again() {
        let world = World::new();
        let written = |operation: &str| {
            let entry = json!({"manager": "trellis", "operation": operation, "fieldsV1": {"f:data": {}}});
            let found = json!({"metadata": {"managedFields": [entry]}});
            ownership(&world.parent(), world.companion("note"), &found, &world.inputs)
        };
        assert_eq!([written("Update"), written("Apply")], [Ownership::Own, Ownership::Borrowed]);
    }

    #[test]
    fn a_grant_that_is_given_back_names_nobody_whom_trellis_named() {
        let given_back = |original: Value| {
            let mut found = defined("RoleBinding", json!({"subjects": [{"name": "contractor"}]})).object;
            annotate(&mut found, marks::ORIGINAL, original.to_string());
            restoration(&found)
        };
        assert_eq!(given_back(json!({})), json!({"subjects": null}));
        let both = json!({"subjects": [{"name": "contractor"}, {"name": "friend"}]});
        assert_eq!(given_back(both), json!({"subjects": [{"name": "friend"}]}));
    }
}
