//! What becomes of the objects that are marked for a stored parent, but are no longer desired.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use serde_json::Value;

use super::{release::next_to_delete, repair::Situation, sweep::is_overdue};
use crate::{
    base::{Object, ObjectRef, VOLUME_CLAIM},
    model::{Action, Desired, Parent, ParentKind, PrunePolicy, Step, is_builtin, marks},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PruneAction {
    Prune,
    /// It is borrowed, so it only loses Trellis's fields and marks.
    GiveBack,
    Unmark,
    /// Its definition waits, fails, is switched off or was deleted, or its replacement cannot be written.
    Stay,
}

#[derive(Debug, Default)]
pub struct Pruning {
    /// Each object that is no longer desired, with what is in store for it sooner or later.
    pub surplus: Vec<(PruneAction, Value)>,
    /// What is to be written now, besides the [`revocations`].
    pub steps: Vec<Step>,
    /// Overdue leftovers of another create of this name, which never was stored. They are for the sweep.
    pub abandoned: Vec<Value>,
    /// Some object may be for an update that is still on its way, so is to be looked at again.
    pub awaits_update: bool,
    pub is_held_by_pause: bool,
}

/// Namespaces by name.
type Homes<'a> = BTreeMap<&'a str, &'a Value>;

fn fate(kind: &ParentKind, desired: &Desired, found: &Value, dropped_homes: &Homes) -> PruneAction {
    let (id, definition) = (ObjectRef::of(found), marks::definition_of(found));
    let holds_data = id.is_namespace() || id.kind == VOLUME_CLAIM;
    let is_deleted =
        || desired.has_all_definitions && desired.problems().all(|problem| problem.definition != definition);
    let is_in_dropped_home = found.namespace().is_some_and(|name| dropped_homes.contains_key(name));
    let goes = if marks::is_borrowed(found) { PruneAction::GiveBack } else { PruneAction::Prune };
    match desired.settled.get(definition) {
        // What is written once is the tenant's from the start.
        Some(PrunePolicy::Prune) if found.flag(marks::ONCE) && !marks::is_pending(found) => {
            PruneAction::Unmark
        }
        // A grant that is still pending was never in a stored parent's name, so there is nothing to keep.
        Some(PrunePolicy::Keep) if !(id.kind.is_grant() && marks::is_pending(found)) => PruneAction::Unmark,
        Some(_) if id.kind.is_grant() => goes,
        None if id.kind.is_grant() && (is_in_dropped_home || is_deleted()) => goes,
        Some(PrunePolicy::Prune) if holds_data || kind.is_kept(found) => PruneAction::Unmark,
        Some(PrunePolicy::Prune) => goes,
        _ => PruneAction::Stay,
    }
}

/// It may have been written for an update that is still on its way.
fn is_awaited(found: &Value, grace: Duration, now: Timestamp) -> bool {
    marks::is_pending(found) && !is_overdue(found, grace, now)
}

fn is_ending_grant(found: &Value, fate: PruneAction) -> bool {
    ObjectRef::of(found).kind.is_grant() && matches!(fate, PruneAction::Prune | PruneAction::GiveBack)
}

/// Ends the grants that are no longer desired. This needs no companion to be read and waits for no
/// replacement or pause, since the grant's holder could arrange for any of those to fail.
pub fn revocations(
    kind: &ParentKind,
    desired: &Desired,
    marked: &[Value],
    grace: Duration,
    now: Timestamp,
) -> Vec<Step> {
    let surplus = surplus(desired, marked);
    let dropped_homes = dropped_homes(kind, desired, &surplus);
    let is_due = |found: &&Value| {
        is_ending_grant(found, fate(kind, desired, found, &dropped_homes)) && !is_awaited(found, grace, now)
    };
    surplus.into_iter().filter(is_due).map(|grant| Step::ending(Action::Revoke, grant)).collect()
}

fn surplus<'a>(desired: &Desired, marked: &'a [Value]) -> Vec<&'a Value> {
    let given = desired.ids();
    marked.iter().filter(|found| !given.contains(&ObjectRef::of(found))).collect()
}

/// The pending `found` was written for a create of this name that was never stored, so it is not this
/// parent's. The home is the exception: whichever try made that, the parent lives in it now.
fn is_from_another_try(parent: &Parent, found: &Value) -> bool {
    let is_home = ObjectRef::of(found).is_namespace() && parent.homes.iter().any(|home| home == found.name());
    found.annotation(marks::PARENT_UID) != parent.object.uid() && !is_home
}

fn confirmation(parent: &Parent, found: &Value) -> Step {
    Step::on(Action::Confirm, found, marks::confirmation(parent.object))
}

/// For a kind that is switched off: what an older replica admitted must not stay pending.
pub fn confirmations(parent: &Parent, marked: &[Value]) -> Vec<Step> {
    let own = marked.iter().filter(|found| marks::is_pending(found) && !is_from_another_try(parent, found));
    own.map(|found| confirmation(parent, found)).collect()
}

/// `in_place` and `writes` say how the desired companions stand.
pub(super) fn plan(situation: &Situation, in_place: &[ObjectRef], writes: &[Step]) -> Pruning {
    let Situation { parent, desired, marked, context, grace, .. } = situation;
    let is_paused = parent.object.flag(marks::PAUSED);
    // If anything is unknown, nobody can say that a leftover is not wanted.
    let is_complete = desired.failed.is_empty() && desired.homes.is_some();
    let (mut pruning, mut deletions, surplus) = (Pruning::default(), Vec::new(), surplus(desired, marked));
    let dropped_homes = dropped_homes(parent.kind, desired, &surplus);
    let (in_place, written) = (in_place.iter().collect(), writes.iter().map(|step| &step.id).collect());
    let mut replacements = BTreeMap::new();
    for &found in &surplus {
        let (id, definition) = (ObjectRef::of(found), marks::definition_of(found));
        let dropped_home = dropped_homes
            .get(id.namespace.as_deref().unwrap_or(&id.name))
            .filter(|_| id.is_namespace() || id.namespace.is_some());
        let is_awaited = is_awaited(dropped_home.unwrap_or(&found), *grace, context.inputs.now);
        // Nobody has worked in a home that a refused update left, so it is swept with all that is in it.
        let is_unused = dropped_home.is_some_and(|home| marks::is_pending(home) && home.flag(marks::UNUSED));
        let fate = match dropped_home.is_some() && !id.kind.is_grant() {
            true => PruneAction::Unmark,
            false => fate(parent.kind, desired, found, &dropped_homes),
        };
        let requires = match id.kind.is_grant() || dropped_home.is_some() {
            true => Some(Vec::new()),
            false => replacements
                .entry(definition)
                .or_insert_with(|| unwritten_replacements(desired, definition, &in_place, &written))
                .clone(),
        };
        // The home's marks are what shows that its contents are to stay, so they go last.
        let has_contents = || {
            surplus
                .iter()
                .any(|other| other.namespace() == Some(&id.name) && !ObjectRef::of(other).kind.is_grant())
        };
        pruning.surplus.push((requires.as_ref().map_or(PruneAction::Stay, |_| fate), found.clone()));
        pruning.awaits_update |= is_awaited;
        if is_ending_grant(found, fate)
            || (id.is_namespace() && dropped_home.is_some() && !is_unused && has_contents())
        {
            continue;
        } else if is_unused || (marks::is_pending(found) && is_from_another_try(parent, found)) {
            pruning.abandoned.extend((is_complete && !is_paused && !is_awaited).then(|| found.clone()));
        } else if marks::is_pending(found) && fate == PruneAction::Stay {
            // A replica with another configuration wrote it. It is this parent's, so must not stay pending.
            pruning.steps.push(confirmation(parent, found));
        } else if let Some(requires) = requires.filter(|_| !is_awaited) {
            match fate {
                PruneAction::Stay => {}
                _ if is_paused => pruning.is_held_by_pause = true,
                PruneAction::Prune => {
                    deletions.push(Step { requires, ..Step::ending(Action::Delete, found) })
                }
                PruneAction::GiveBack => {
                    pruning.steps.push(Step { requires, ..Step::ending(Action::GiveBack, found) })
                }
                PruneAction::Unmark => {
                    pruning.steps.push(Step { requires, ..Step::unmark(parent.kind, found) })
                }
            }
        }
    }
    // The watch reports each deletion, which brings the next pass for what must go later.
    let doomed: Vec<_> = deletions.iter().map(|step| &step.seen).collect();
    let due: BTreeSet<_> = next_to_delete(parent.kind, &doomed).into_iter().map(ObjectRef::of).collect();
    pruning.steps.extend(deletions.into_iter().filter(|step| due.contains(&step.id)));
    pruning
}

/// The Namespaces that a declared parent's `homes` no longer lists, by name. Each is kept, with what is in it.
fn dropped_homes<'a>(kind: &ParentKind, desired: &Desired, surplus: &[&'a Value]) -> Homes<'a> {
    let is_home = |found: &&Value| ObjectRef::of(found).is_namespace() && marks::definer(found).is_none();
    let homes =
        surplus.iter().copied().filter(is_home).filter(|_| kind.is_declared() && desired.homes.is_some());
    homes.map(|home| (home.name(), home)).collect()
}

/// The companions that take the place of a definition's leftovers and still have to be written. A built-in may be
/// replaced by any definition. `None` if one of them cannot be written at present.
fn unwritten_replacements(
    desired: &Desired,
    definition: &str,
    in_place: &BTreeSet<&ObjectRef>,
    written: &BTreeSet<&ObjectRef>,
) -> Option<Vec<ObjectRef>> {
    let replacements =
        desired.companions.iter().filter(|other| is_builtin(definition) || other.definition == definition);
    let unwritten = replacements.map(|companion| &companion.id).filter(|id| !in_place.contains(id));
    unwritten.map(|id| written.contains(id).then(|| id.clone())).collect()
}
