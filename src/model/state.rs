//! How one companion of a stored parent stands.

use super::claim::Holder;
use crate::{
    base::Object,
    model::{Companion, Context, Desired, Parent, adoption, claim, drift, marks, once},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    InPlace,
    Missing,
    /// It is not bound to the stored parent yet: pending, or restored with the old UID.
    Unconfirmed,
    Adoptable,
    /// What is desired has changed since it was written.
    Outdated,
    /// It cannot be updated, so it is deleted and made anew.
    Obsolete,
    /// Someone seems to have changed it. A dry-run apply tells for sure.
    Drifted,
    Terminating,
    /// It was written once, and is the tenant's now, whether it still exists or not.
    HandedOver,
    /// It is to be written once and has been, but the parent's record or the object's marks do not show that yet.
    Written,
    /// Someone else has the name. The text continues a sentence that starts with that name.
    Taken(String),
}

/// `inputs` holds the companion's object, if it exists.
pub fn assess(parent: &Parent, companion: &Companion, desired: &Desired, context: &Context) -> State {
    if claim::is_protected(&companion.id, context.own_namespace) {
        return State::Taken(claim::PROTECTED.into());
    }
    let found = context.inputs.peek(&companion.id).found();
    if companion.is_once && once::is_recorded(parent.object, &companion.id) {
        return if found.is_some_and(|found| parent.has_marked(found)) {
            State::Written
        } else {
            State::HandedOver
        };
    }
    let Some(found) = found else { return State::Missing };
    match claim::holder(parent, companion, found, context.inputs) {
        _ if companion.is_once && claim::will_do_once(parent, companion, found) => State::Written,
        // Admission asks whether the requester is trusted, but it does not see every change of a declared parent.
        Holder::Adoptable { needs_trust: true } if parent.kind.is_declared() => State::Taken(format!(
            "was kept from an earlier parent. {}",
            claim::how_to_give(parent, &companion.id)
        )),
        Holder::Other(who) | Holder::Clash(who) => State::Taken(who),
        _ if found.is_deleting() => State::Terminating,
        _ if desired.obsolete.contains(&companion.id) && !marks::is_borrowed(found) => State::Obsolete,
        Holder::Adoptable { .. } if adoption::binds_another_role(companion, found) => State::Obsolete,
        Holder::Adoptable { .. } => State::Adoptable,
        Holder::Parent => {
            let wanted = marks::as_old_as(marks::confirmed(companion, parent.kind, parent.object), found);
            let outdated = [marks::DIGEST, marks::ORDER, marks::ONCE, marks::COMPANION]
                .iter()
                .any(|mark| found.annotation(mark) != wanted.annotation(mark));
            // An identity or a UID that an abandoned try wrote must be replaced before it is confirmed.
            if outdated && marks::pending_by_way_of(found, context.inputs).is_some() {
                State::Outdated
            } else if !parent.has_bound(found) {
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
