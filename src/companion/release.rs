//! What goes, what stays and in which order, when a parent is deleted or was never stored.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use serde_json::Value;

use super::{Owner, claim, isolation, marks};
use crate::{
    config::is_builtin,
    object::{CONFIG_MAP, MANAGED_RESOURCE, Object, ObjectRef},
};

/// Whether a deleted parent's companions stay. `home` is its own Namespace, read live.
pub fn keeps(owner: &Owner, home: Option<&Value>, crd_is_going: bool) -> bool {
    // A home that was never bound to this very parent may hold an earlier one's data.
    let doubtful = |home: &Value| {
        let earlier = !marks::is_pending(home) && home.annotation(marks::PARENT_UID) != owner.object.uid();
        marks::is_kept(home) || !owner.has_marked(home) || earlier
    };
    crd_is_going
        || marks::is_kept(owner.object)
        || owner.object.has_finalizer("orphan")
        || home.is_some_and(doubtful)
}

#[derive(Default)]
pub struct Fates<'a> {
    pub delete: Vec<&'a Value>,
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
        let defined = found.annotation(marks::DEFINITION).is_some_and(|name| !is_builtin(name));
        let bound = found.annotation(marks::PARENT_UID) == owner.object.uid();
        let stray = id.is_namespace() && !is_home && !(defined && bound);
        if claim::is_protected(&id, own_namespace) || (is_home && keep) || (stray && marks::is_pending(found))
        {
            continue;
        }
        let stays = !id.kind.is_grant() && (keep || stray || marks::is_kept(found));
        if stays { fates.unmark.push(found) } else { fates.delete.push(found) }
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

/// Whether `found`, one of an absent parent's `marked` objects, may go once it is overdue. A confirmed
/// Namespace always stays, and so must its isolation.
pub fn may_sweep(found: &Value, marked: &[Value]) -> bool {
    let is_lasting_home = |home: &Value| {
        is_namespace(home) && !marks::is_pending(home) && found.namespace() == Some(home.name())
    };
    marks::is_pending(found) && !(isolation::is_policy(found) && marked.iter().any(is_lasting_home))
}

/// Pending for longer than `grace`. One whose time cannot be read never is.
pub fn is_overdue(object: &Value, grace: Duration, now: Timestamp) -> bool {
    let age =
        marks::pending_since(object).and_then(|since| Duration::try_from(now.duration_since(since)).ok());
    age.is_some_and(|age| age > grace)
}

/// Tells others' work in a pending Namespace from what Trellis and Kubernetes put there.
#[derive(Default)]
pub struct Occupancy {
    /// UIDs of our objects, and of what they control.
    ours: BTreeSet<String>,
}

impl Occupancy {
    /// Show it controllers before what they control.
    pub fn is_foreign(&mut self, parent: &str, object: &Value) -> bool {
        let standard = matches!(
            (object.text("/kind"), object.name()),
            (Some("ServiceAccount"), "default") | (Some("ConfigMap"), "kube-root-ca.crt")
        );
        let controlled = object
            .items("/metadata/ownerReferences")
            .iter()
            .any(|reference| reference.text("/uid").is_some_and(|uid| self.ours.contains(uid)));
        let ours = controlled || (marks::parent_of(object) == Some(parent) && marks::is_pending(object));
        if ours {
            self.ours.extend(object.uid().map(Into::into));
        }
        !ours && !standard
    }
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
        for (keep, deleted) in [(false, vec!["kxc-proj-dev", "grant"]), (true, vec!["grant"])] {
            let fates = fates(&case.owner(), &marked, keep, "trellis-system");
            assert_eq!(names(&fates.delete), deleted);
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

    #[test]
    fn a_pending_policy_is_swept_only_with_its_namespace() {
        let case = Case::kubexcloud("dev");
        let pending =
            |kind| marks::pending(&case.companion(kind), &case.owner(), "tenant", Timestamp::UNIX_EPOCH);
        assert!(may_sweep(&pending("NetworkPolicy"), &[pending("Namespace")]));
        assert!(!may_sweep(&pending("NetworkPolicy"), &[case.confirmed("Namespace")]));
        assert!(!may_sweep(&case.confirmed("NetworkPolicy"), &[pending("Namespace")]));
    }

    #[test]
    fn a_restored_or_unreadable_pending_mark_is_not_overdue() {
        let now: Timestamp = "2026-01-01T12:00:00Z".parse().unwrap();
        let overdue = |since: &str, created: &str| {
            let metadata = json!({"creationTimestamp": created, "labels": {marks::PENDING: "true"}, "annotations": {marks::PENDING_SINCE: since}});
            is_overdue(&json!({"metadata": metadata}), Duration::from_secs(120), now)
        };
        assert!(overdue("2026-01-01T11:00:00Z", "2026-01-01T11:00:00Z"));
        assert!(!overdue("2026-01-01T11:00:00Z", "2026-01-01T11:59:00Z"));
        assert!(!overdue("yesterday", "2026-01-01T11:00:00Z"));
    }
}
