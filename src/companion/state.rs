//! How a stored parent's companions stand. The reconciler acts on this; `status` and `diff` print it.

use serde_json::{Value, json};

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
        Holder::Other(who) | Holder::Clash(who) => State::Taken(who),
        _ if found.is_deleting() => State::Terminating,
        _ if derivation.obsolete.contains(&companion.id) && !marks::is_borrowed(found) => State::Obsolete,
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
    /// It is borrowed, so it only loses Trellis's fields and marks.
    GiveBack,
    Unmark,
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
    let (id, definition) = (ObjectRef::of(found), found.annotation(marks::DEFINITION).unwrap_or_default());
    let holds_data = id.is_namespace() || id.kind == VOLUME_CLAIM;
    let is_deleted = || {
        derivation.has_all_definitions && derivation.waiting.iter().all(|wait| wait.definition != definition)
    };
    let goes = if marks::is_borrowed(found) { Surplus::GiveBack } else { Surplus::Prune };
    match derivation.settled.get(definition) {
        Some(Leftovers::Keep) => Surplus::Unmark,
        Some(Leftovers::Prune | Leftovers::RevokeGrants) if id.kind.is_grant() => goes,
        None if id.kind.is_grant() && is_deleted() => goes,
        None | Some(Leftovers::RevokeGrants) => Surplus::Stay,
        Some(Leftovers::Prune) if holds_data || marks::is_kept(found) => Surplus::Unmark,
        Some(Leftovers::Prune) => goes,
    }
}

/// The pending `found` was written for a create of this name that was never stored, so it is not this
/// parent's. Its home is the exception: whichever try made that, the parent lives in it now.
pub fn is_from_another_try(owner: &Owner, found: &Value) -> bool {
    let is_home = ObjectRef::of(found).is_namespace() && owner.home == Some(found.name());
    found.annotation(marks::PARENT_UID) != owner.object.uid() && !is_home
}

/// What keeps a home's keep mark and its parent's record of it in step.
#[derive(Debug, PartialEq)]
pub enum KeepRecord {
    /// A merge patch for the parent.
    UpdateParent(Value),
    /// A merge patch for the home, which has taken the place of one that was to be kept.
    MarkHome(Value),
}

/// A parent that is restored before its home gets a new Namespace, and the restore then skips the old
/// one with its keep mark. So the parent records that mark, too.
pub fn keep_record(parent: &Value, home: &Value) -> Option<KeepRecord> {
    let annotation = |key: &str, value: Option<&str>| json!({"metadata": {"annotations": {key: value}}});
    let recorded = parent.annotation(marks::KEPT_HOME);
    match (marks::is_kept(home), recorded == home.uid()) {
        (true, true) => None,
        (true, false) => Some(KeepRecord::UpdateParent(annotation(marks::KEPT_HOME, home.uid()))),
        // Someone has removed the mark from this very home.
        (false, true) => Some(KeepRecord::UpdateParent(annotation(marks::KEPT_HOME, None))),
        (false, false) => recorded.map(|_| KeepRecord::MarkHome(annotation(marks::KEEP, Some("true")))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        companion::{Shortfall, testing::Case},
        object::GRANTS,
    };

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
            let found = marks::pending(
                &rival.companion(kind),
                &rival.owner(),
                None,
                "tenant",
                jiff::Timestamp::UNIX_EPOCH,
            );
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
        let old = Case::kubexcloud("dev").serving_all().confirmed("CiliumNetworkPolicy");
        let derivation = case.derive();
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

    #[test]
    fn a_grant_ends_unless_its_definition_waits_or_says_keep() {
        let settled = [("failing", Leftovers::RevokeGrants), ("keeping", Leftovers::Keep)];
        let derivation = Derivation {
            settled: settled.map(|(name, leftovers)| (name.into(), leftovers)).into(),
            waiting: vec![Shortfall { definition: "waiting".into(), message: String::new() }],
            has_all_definitions: true,
            ..Derivation::default()
        };
        let fate = |annotations: Value| {
            let grant =
                GRANTS[0].object(Some("home"), "grant", json!({"metadata": {"annotations": annotations}}));
            surplus(&derivation, &grant)
        };
        assert_eq!(fate(json!({marks::DEFINITION: "deleted", marks::KEEP: "true"})), Surplus::Prune);
        assert_eq!(fate(json!({marks::DEFINITION: "deleted", marks::ADOPTED: "true"})), Surplus::GiveBack);
        assert_eq!(fate(json!({marks::DEFINITION: "failing"})), Surplus::Prune);
        assert_eq!(fate(json!({marks::DEFINITION: "waiting"})), Surplus::Stay);
        assert_eq!(fate(json!({marks::DEFINITION: "keeping"})), Surplus::Unmark);
    }
}
