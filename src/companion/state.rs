//! How a stored parent's companions stand. The reconciler acts on this; `status` and `diff` print it.

use serde_json::Value;

use super::{
    Companion, Derivation, Facts, Leftovers, Owner,
    claim::{self, Holder},
    drift, marks,
};
use crate::{
    config::is_builtin,
    object::{Object, ObjectRef, VOLUME_CLAIM},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    InPlace,
    Missing,
    /// It is not bound to the stored parent yet: pending, or restored with the old UID.
    Unconfirmed,
    Adoptable,
    /// The derivation has changed since it was written.
    Outdated,
    /// It cannot be updated, so it is deleted and made anew.
    Obsolete,
    /// Someone seems to have changed it. A dry-run apply tells for sure.
    Drifted,
    Terminating,
    /// Someone else has the name, in words that follow it.
    Taken(String),
}

/// `facts` holds the companion's id, if it exists.
pub fn assess(
    owner: &Owner,
    companion: &Companion,
    derivation: &Derivation,
    facts: &Facts,
    own_namespace: &str,
) -> State {
    if claim::is_protected(&companion.id, own_namespace) {
        return State::Taken("belongs to the cluster or to Trellis itself".into());
    }
    let Some(found) = facts.get(&companion.id).and_then(Option::as_ref) else { return State::Missing };
    let holder = claim::holder(owner, companion, found, facts);
    match holder {
        Holder::Other(who) => State::Taken(who),
        _ if found.is_deleting() => State::Terminating,
        _ if derivation.obsolete.contains(&companion.id) => State::Obsolete,
        Holder::Adoptable { .. } => State::Adoptable,
        Holder::Parent => {
            let wanted = marks::confirmed(companion, owner.kind, owner.object);
            let outdated = found.annotation(marks::DIGEST) != wanted.annotation(marks::DIGEST);
            // An identity or a UID that an abandoned try wrote must be replaced before it is confirmed.
            if outdated && marks::is_pending(found) {
                State::Outdated
            } else if !is_bound(owner, found) {
                State::Unconfirmed
            } else if outdated {
                State::Outdated
            } else if drift::is_as_derived(found, &wanted) {
                State::InPlace
            } else {
                State::Drifted
            }
        }
    }
}

/// A marked object is confirmed for this very parent.
pub fn is_bound(owner: &Owner, found: &Value) -> bool {
    !marks::is_pending(found) && found.annotation(marks::PARENT_UID) == owner.object.uid()
}

/// What becomes of a marked object that the derivation does not give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Surplus {
    Prune,
    Unmark,
    /// It may be for an update that is still on its way, so only the sweep's rules apply.
    Pending,
    /// Its definition waits, fails, is switched off or was deleted.
    Stay,
}

/// The derivation does not give this marked object, and what takes its place is there. A built-in one
/// may be replaced by any definition. A grant never waits, or its holder could arrange to keep it.
pub fn may_prune(derivation: &Derivation, in_place: &[ObjectRef], found: &Value) -> bool {
    let (id, definition) = (ObjectRef::of(found), found.annotation(marks::DEFINITION).unwrap_or_default());
    let may_replace = |companion: &&Companion| is_builtin(definition) || companion.definition == definition;
    let replaced =
        || derivation.companions.iter().filter(may_replace).all(|companion| in_place.contains(&companion.id));
    !derivation.gives(&id) && (id.kind.is_grant() || replaced())
}

pub fn surplus(derivation: &Derivation, found: &Value) -> Surplus {
    let id = ObjectRef::of(found);
    let holds_data = id.is_namespace() || id.kind == VOLUME_CLAIM;
    match found.annotation(marks::DEFINITION).and_then(|definition| derivation.settled.get(definition)) {
        _ if marks::is_pending(found) => Surplus::Pending,
        None => Surplus::Stay,
        Some(Leftovers::Prune) if !holds_data && (id.kind.is_grant() || !marks::is_kept(found)) => {
            Surplus::Prune
        }
        Some(_) => Surplus::Unmark,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::companion::testing::Case;

    #[test]
    fn each_difference_has_its_state() {
        let case = Case::kubexcloud("dev");
        let companion = case.companion("NetworkPolicy");
        let state = |change: Value| {
            let mut found = case.confirmed("NetworkPolicy");
            json_patch::merge(&mut found, &change);
            let facts = [(companion.id.clone(), Some(found))].into();
            assess(&case.owner(), &companion, &case.derive(), &facts, "trellis-system")
        };
        let annotated = |key: &str, value: &str| json!({"metadata": {"annotations": {key: value}}});
        assert_eq!(state(json!({"metadata": {"labels": {"theirs": "stays"}}})), State::InPlace);
        assert_eq!(state(json!({"metadata": {"labels": null}})), State::Drifted);
        assert_eq!(state(json!({"spec": {"ingress": [{}]}})), State::Drifted);
        assert_eq!(state(annotated(marks::PARENT_UID, "before-the-restore")), State::Unconfirmed);
        assert_eq!(state(annotated(marks::PARENT, "Other/x")), State::Taken("belongs to Other/x".into()));
    }

    #[test]
    fn what_a_rival_create_wrote_is_rewritten_before_it_is_confirmed() {
        let (case, mut rival) = (Case::shoot(json!({})), Case::shoot(json!({})));
        rival.parent["metadata"]["uid"] = "never-stored".into();
        for kind in ["Namespace", "ConfigMap"] {
            let found =
                marks::pending(&rival.companion(kind), &rival.owner(), "tenant", jiff::Timestamp::UNIX_EPOCH);
            let facts = [(ObjectRef::of(&found), Some(found))].into();
            assert_eq!(
                assess(&case.owner(), &case.companion(kind), &case.derive(), &facts, "trellis-system"),
                State::Outdated
            );
        }
    }

    #[test]
    fn a_policy_waits_for_its_successor_but_a_grant_does_not() {
        let case = Case::kubexcloud("dev");
        let (old, derivation) = (case.confirmed("NetworkPolicy"), case.serving_all().derive());
        let all: Vec<_> = derivation.companions.iter().map(|companion| companion.id.clone()).collect();
        assert!(!may_prune(&derivation, &all[..1], &old));
        assert!(may_prune(&derivation, &all, &old));
        let grant = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": old["metadata"]});
        assert!(may_prune(&derivation, &[], &grant));
    }

    #[test]
    fn only_settled_definitions_are_pruned_and_never_their_data() {
        let derivation =
            Derivation { settled: [("quota".into(), Leftovers::Prune)].into(), ..Derivation::default() };
        let fate = |kind: &str, definition: &str| {
            let metadata = json!({"annotations": {marks::DEFINITION: definition}});
            surplus(&derivation, &json!({"apiVersion": "v1", "kind": kind, "metadata": metadata}))
        };
        assert_eq!(fate("ResourceQuota", "quota"), Surplus::Prune);
        assert_eq!(fate("ResourceQuota", "deleted"), Surplus::Stay);
        assert_eq!(fate("Namespace", "quota"), Surplus::Unmark);
        assert_eq!(fate("PersistentVolumeClaim", "quota"), Surplus::Unmark);
    }
}
