//! How one companion of a stored parent stands.

use super::claim::Holder;
use crate::{
    base::Object,
    model::{Companion, Context, Desired, Parent, adoption, claim, drift, marks},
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
    /// Someone else has the name. The text continues a sentence that starts with that name.
    Taken(String),
}

/// `inputs` holds the companion's object, if it exists.
pub fn assess(parent: &Parent, companion: &Companion, desired: &Desired, context: &Context) -> State {
    if claim::is_protected(&companion.id, context.own_namespace) {
        return State::Taken(claim::PROTECTED.into());
    }
    let Some(found) = context.inputs.peek(&companion.id).found() else { return State::Missing };
    match claim::holder(parent, companion, found, context.inputs) {
        Holder::Other(who) | Holder::Clash(who) => State::Taken(who),
        _ if found.is_deleting() => State::Terminating,
        _ if desired.obsolete.contains(&companion.id) && !marks::is_borrowed(found) => State::Obsolete,
        Holder::Adoptable { .. } if adoption::binds_another_role(companion, found) => State::Obsolete,
        Holder::Adoptable { .. } => State::Adoptable,
        Holder::Parent => {
            let wanted = marks::confirmed(companion, parent.kind, parent.object);
            let outdated = found.annotation(marks::DIGEST) != wanted.annotation(marks::DIGEST);
            // An identity or a UID that an abandoned try wrote must be replaced before it is confirmed.
            if outdated && marks::is_pending(found) {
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
