//! What goes, what stays and in which order, when a parent is deleted.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Owner, claim, marks};
use crate::object::{CONFIG_MAP, MANAGED_RESOURCE, Object, ObjectRef};

/// Whether a deleted parent's companions stay. `home` is its own Namespace, read live. `is_side_effect`
/// says that nobody deleted this very parent: it goes with its CRD or with the namespace that it is in.
pub fn keeps(owner: &Owner, home: Option<&Value>, is_side_effect: bool) -> bool {
    // A home that was never bound to this very parent may hold an earlier one's data.
    let doubtful = |home: &Value| {
        let earlier = !marks::is_pending(home) && home.annotation(marks::PARENT_UID) != owner.object.uid();
        let replaces_kept =
            owner.object.annotation(marks::KEPT_HOME).is_some_and(|uid| Some(uid) != home.uid());
        marks::is_kept(home) || !owner.has_marked(home) || earlier || replaces_kept
    };
    is_side_effect
        || marks::is_kept(owner.object)
        || owner.object.has_finalizer("orphan")
        || home.is_some_and(doubtful)
}

#[derive(Default)]
pub struct Fates<'a> {
    /// Grants, which end whatever else stays.
    pub revoke: Vec<&'a Value>,
    pub delete: Vec<&'a Value>,
    /// Borrowed objects, which only lose Trellis's fields and marks.
    pub give_back: Vec<&'a Value>,
    /// Without the home, which the caller unmarks last.
    pub unmark: Vec<&'a Value>,
}

/// Sorts a deleted parent's marked objects. `keep` is the answer of `keeps`.
pub fn fates<'a>(owner: &Owner, marked: &'a [Value], keep: bool, own_namespace: &str) -> Fates<'a> {
    let mut fates = Fates::default();
    for found in marked {
        let id = ObjectRef::of(found);
        let is_home = id.is_namespace() && owner.own_namespace() == Some(&id.name);
        // Of Namespaces, only the home and those of a user's definition are known to go with this parent.
        let defined = marks::definer(found).is_some();
        let bound = found.annotation(marks::PARENT_UID) == owner.object.uid();
        let stray = id.is_namespace() && !is_home && !(defined && bound);
        if claim::is_protected(&id, own_namespace) || (is_home && keep) || (stray && marks::is_pending(found))
        {
            continue;
        }
        if id.kind.is_grant() {
            fates.revoke.push(found);
        } else if keep || stray || marks::is_kept(found) {
            fates.unmark.push(found);
        } else if marks::is_borrowed(found) {
            fates.give_back.push(found);
        } else {
            fates.delete.push(found);
        }
    }
    fates
}

/// The objects to delete now. When they are gone, ask again with what is left.
pub fn next_to_delete<'a>(objects: &[&'a Value]) -> Vec<&'a Value> {
    let rank = |object: &Value| match ObjectRef::of(object).kind {
        // Its controller runs in the home, and needs the Secret to finish.
        kind if kind == MANAGED_RESOURCE => 0,
        // A host is free only when no route has it.
        kind if kind == CONFIG_MAP && marks::is_route(object) => 2,
        _ => 1,
    };
    let first = objects.iter().map(|object| rank(object)).min();
    let mut due: Vec<_> = objects.iter().copied().filter(|object| Some(rank(object)) == first).collect();
    // What is inside a Namespace goes with it. The Namespace comes first: if its precondition fails,
    // nothing else has been touched.
    let namespaces: BTreeSet<_> =
        due.iter().filter(|object| is_namespace(object)).map(|object| object.name()).collect();
    due.retain(|object| object.namespace().is_none_or(|namespace| !namespaces.contains(namespace)));
    due.sort_by_key(|object| !is_namespace(object));
    due
}

pub fn is_namespace(object: &Value) -> bool {
    ObjectRef::of(object).is_namespace()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::companion::testing::Case;

    #[test]
    fn any_doubt_keeps_the_home() {
        let case = Case::kubexcloud("dev");
        let kept = |annotations: Value| {
            let mut home = case.confirmed("Namespace");
            json_patch::merge(&mut home, &json!({"metadata": {"annotations": annotations}}));
            keeps(&case.owner(), Some(&home), false)
        };
        assert!(!kept(json!({})));
        assert!(kept(json!({marks::KEEP: "true"})));
        assert!(kept(json!({marks::UPSTREAM_KEEP: "1"})));
        assert!(kept(json!({marks::PARENT: null})));
        assert!(kept(json!({marks::PARENT_UID: "an-earlier-parent"})));
        assert!(keeps(&case.owner(), None, true));
    }

    #[test]
    fn grants_always_go_and_a_stray_namespace_never_does() {
        let case = Case::kubexcloud("dev");
        let namespace = |name: &str| {
            let mut namespace = case.confirmed("Namespace");
            namespace["metadata"]["name"] = name.into();
            namespace
        };
        let grant = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": {"name": "grant"}});
        let marked = [namespace("kxc-proj-dev"), namespace("stray"), namespace("kube-system"), grant];
        let names =
            |objects: &[&Value]| objects.iter().map(|object| object.name().to_owned()).collect::<Vec<_>>();
        for (keep, deleted) in [(false, vec!["kxc-proj-dev"]), (true, vec![])] {
            let fates = fates(&case.owner(), &marked, keep, "trellis-system");
            assert_eq!(names(&fates.delete), deleted);
            assert_eq!(names(&fates.revoke), ["grant"]);
            assert_eq!(names(&fates.unmark), ["stray"]);
        }
    }

    #[test]
    fn a_shoot_goes_from_its_managed_resource_to_its_hosts() {
        let case = Case::shoot(json!({"dns": {"domain": "shop.example.org"}}))
            .configured("shoots: {exposure: SNI}")
            .serving_all();
        let mut left: Vec<_> = case
            .derive()
            .companions
            .iter()
            .map(|companion| marks::confirmed(companion, case.kind, &case.parent))
            .collect();
        let mut order = Vec::new();
        while !left.is_empty() {
            let due: Vec<_> = next_to_delete(&left.iter().collect::<Vec<_>>()).into_iter().cloned().collect();
            left.retain(|object| {
                !due.iter().any(|gone| gone == object || object.namespace() == Some(gone.name()))
            });
            order.push(due.iter().map(|object| object["kind"].clone()).collect::<Value>());
        }
        assert_eq!(json!(order), json!([["ManagedResource"], ["Namespace"], ["ConfigMap"]]));
    }
}
