//! What goes, what stays and in which order, when a parent is deleted.
//!
//! Marks alone decide what is released. What the generators give only says where else to look, since a
//! cache lags, and misses what has lost its label. The planners here must be given live answers.

use std::{cmp::Reverse, collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    base::{CRDS, NAMESPACE, Object, ObjectRef},
    model::{Action, Context, Desired, Inputs, Parent, ParentKind, Question, Step, claim, marks},
};

#[derive(Debug)]
pub enum ReleasePlan {
    /// Nothing is released while this other parent lives in the home.
    WaitFor(ObjectRef),
    Release(Release),
}

#[derive(Debug, Default)]
pub struct Release {
    /// Revocations, and what stays without its marks.
    pub steps: Vec<Step>,
    /// Each wave starts when the objects of the one before are gone.
    pub deletions: Vec<Vec<Step>>,
}

/// The names of a deleted parent's homes. `hints` is what the generators give for it.
pub fn home_names(kind: &ParentKind, parent: &Value, hints: &Desired, cached: &[Value]) -> Vec<String> {
    let is_home =
        |found: &&Value| is_namespace(found) && !marks::is_pending(found) && marks::definer(found).is_none();
    let by_marks = cached.iter().filter(is_home).map(Object::name).chain(kind.hooks.recorded_home(parent));
    let most = if kind.is_declared() { usize::MAX } else { 1 };
    hints.homes.clone().unwrap_or_else(|| by_marks.take(most).map(Into::into).collect())
}

/// `cached` are the objects that the caches have marked for the parent.
pub fn plan(parent: &Parent, hints: &Desired, cached: &[Value], context: &Context) -> ReleasePlan {
    let (kind, inputs) = (parent.kind, context.inputs);
    let home_ids: Vec<_> = parent.own_homes().iter().map(|home| NAMESPACE.named(None, home)).collect();
    let marked = all_marked(parent, hints, cached, &home_ids, inputs);
    let homes: Vec<_> = home_ids.iter().filter_map(|id| inputs.found(id)).collect();
    // Removing a CRD deletes all its objects, which nobody means as "delete every namespace".
    let crd = CRDS.kind.named(None, &kind.resource.qualified_name());
    let leaves_all =
        !kind.derives || (kind.takes_finalizer() && inputs.found(&crd).is_some_and(Object::is_deleting));
    if !leaves_all && let Some(resident) = resident(parent, homes.first().copied(), inputs) {
        return ReleasePlan::WaitFor(resident);
    }
    // Where another controller owns the home, only its keep mark counts.
    let is_own =
        |home: &&Value| hints.gives(&ObjectRef::of(home)) || parent.has_marked(home) || kind.is_kept(home);
    let kept_homes: BTreeSet<_> = homes
        .iter()
        .copied()
        .filter(is_own)
        .filter(|home| is_doubtful(parent, home))
        .map(Object::name)
        .collect();
    let keeps_all = leaves_all
        || kind.is_kept(parent.object)
        || parent.object.has_finalizer("orphan")
        || goes_with_its_namespace(parent, &homes, inputs)
        || (!kept_homes.is_empty() && kept_homes.len() == homes.len());
    ReleasePlan::Release(sort_out(parent, &marked, keeps_all, kept_homes, context))
}

/// Deletes the companions of a parent that stays, but no Namespace.
pub fn withdrawal(parent: &Parent, hints: &Desired, cached: &[Value], inputs: &Inputs) -> Release {
    let marked = all_marked(parent, hints, cached, &[], inputs);
    let (borrowed, own): (Vec<_>, Vec<_>) =
        marked.into_iter().filter(|found| !is_namespace(found)).partition(|found| marks::is_borrowed(found));
    let steps = borrowed.into_iter().map(|found| Step::ending(Action::GiveBack, found)).collect();
    Release { steps, deletions: waves(parent.kind, own) }
}

/// The cached objects, and the hinted ones that the caches lack. The homes are always read anew.
fn all_marked<'a>(
    parent: &Parent,
    hints: &Desired,
    cached: &'a [Value],
    homes: &[ObjectRef],
    inputs: &'a Inputs,
) -> Vec<&'a Value> {
    let mut marked: Vec<_> = cached.iter().filter(|found| !homes.contains(&ObjectRef::of(found))).collect();
    let known: BTreeSet<_> = marked.iter().map(|found| ObjectRef::of(found)).collect();
    let hinted: BTreeSet<_> = hints.companions.iter().map(|companion| &companion.id).chain(homes).collect();
    // What is inside a Namespace that is the parent goes with it.
    let unknown = hinted.into_iter().filter(|id| !known.contains(id) && !parent.contains(id));
    marked.extend(unknown.filter_map(|id| inputs.found(id)).filter(|found| parent.has_marked(found)));
    // A parent without a finalizer may have a successor already.
    let is_successors = |found: &Value| {
        !parent.kind.takes_finalizer() && found.annotation(marks::PARENT_UID) != parent.object.uid()
    };
    marked.retain(|found| {
        !parent.kind.disowns(found) && !parent.contains(&ObjectRef::of(found)) && !is_successors(found)
    });
    marked
}

fn resident(parent: &Parent, home: Option<&Value>, inputs: &Inputs) -> Option<ObjectRef> {
    let is_anothers = home.is_some_and(|home| marks::parent_of(home).is_some() && !parent.has_marked(home));
    let kind = parent.kind.home.as_ref()?.residents.as_ref().filter(|_| !is_anothers)?;
    let home = parent.homes.first()?;
    let names = inputs.select(Question::AnyIn(kind.clone(), home.clone()))?;
    Some(kind.named(Some(home), names.first()?))
}

/// Deleting a namespace deletes the parents in it, which nobody means as "delete each of their homes".
/// A home that is going already was released before that.
fn goes_with_its_namespace(parent: &Parent, homes: &[&Value], inputs: &Inputs) -> bool {
    let namespace = parent.object.namespace().filter(|_| homes.iter().any(|home| !home.is_deleting()));
    namespace.is_some_and(|name| inputs.found(&NAMESPACE.named(None, name)).is_none_or(Object::is_deleting))
}

fn is_doubtful(parent: &Parent, home: &Value) -> bool {
    // A home that is marked with another UID may hold an earlier parent's data.
    let is_earlier = !marks::is_pending(home) && !parent.has_bound(home);
    let replaces_kept =
        marks::kept_home(parent.object, home.name()).is_some_and(|uid| Some(uid) != home.uid());
    parent.kind.is_kept(home) || !parent.has_marked(home) || is_earlier || replaces_kept
}

fn sort_out<'a>(
    parent: &Parent,
    marked: &[&'a Value],
    keeps_all: bool,
    mut kept_homes: BTreeSet<&'a str>,
    context: &Context,
) -> Release {
    // Of Namespaces, only the homes and those of a user's definition are known to go with this parent.
    let is_stray = |found: &Value| {
        let is_defined =
            marks::definer(found).is_some() && found.annotation(marks::PARENT_UID) == parent.object.uid();
        is_namespace(found) && !parent.is_home(&ObjectRef::of(found)) && !is_defined
    };
    kept_homes.extend(marked.iter().copied().filter(|found| is_stray(found)).map(Object::name));
    let is_held_up = marked.iter().any(|found| is_overdue(found, context.inputs.now));
    let (mut steps, mut doomed, mut last) = (Vec::new(), Vec::new(), Vec::new());
    for &found in marked {
        let id = ObjectRef::of(found);
        let namespace = if id.is_namespace() { Some(id.name.as_str()) } else { found.namespace() };
        let keeps = keeps_all || namespace.is_some_and(|name| kept_homes.contains(name));
        // A grant outlasts the objects that work with it, but its holder must not keep it by holding one of those up.
        let is_in_use =
            !keeps && !is_held_up && marks::order_of(found).is_some() && !marks::is_borrowed(found);
        if claim::is_protected(&id, context.own_namespace) || (is_stray(found) && marks::is_pending(found)) {
            continue;
        } else if id.kind.is_grant() && !is_in_use {
            steps.insert(0, Step::ending(Action::Revoke, found));
        } else if id.kind.is_grant() {
            doomed.push(found);
        } else if id.is_namespace() && keeps {
            last.push(Step::unmark(parent.kind, found));
        } else if keeps || parent.kind.is_kept(found) || (found.flag(marks::ONCE) && !parent.is_in_home(&id))
        {
            steps.push(Step::unmark(parent.kind, found));
        } else if marks::is_borrowed(found) {
            steps.push(Step::ending(Action::GiveBack, found));
        } else {
            doomed.push(found);
        }
    }
    // What is inside a Namespace that goes cannot hold up the release.
    let going: BTreeSet<_> =
        doomed.iter().filter(|found| is_namespace(found)).map(|found| found.name()).collect();
    for step in &mut steps {
        step.is_required = !step.id.namespace.as_deref().is_some_and(|namespace| going.contains(namespace));
    }
    // A home comes last: its keep mark is the reason for all this, should a pass be cut short.
    steps.extend(last);
    Release { steps, deletions: waves(parent.kind, doomed) }
}

fn waves(kind: &ParentKind, mut left: Vec<&Value>) -> Vec<Vec<Step>> {
    let mut waves = Vec::new();
    while !left.is_empty() {
        let ending = |found: &Value| {
            Step::ending(
                if ObjectRef::of(found).kind.is_grant() { Action::Revoke } else { Action::Delete },
                found,
            )
        };
        let wave: Vec<_> = next_to_delete(kind, &left).into_iter().map(ending).collect();
        let going: BTreeSet<_> = wave.iter().map(|step| &step.id).collect();
        let goes = |id: ObjectRef| going.contains(&id);
        left.retain(|found| {
            !goes(ObjectRef::of(found))
                && !found.namespace().is_some_and(|name| goes(NAMESPACE.named(None, name)))
        });
        waves.push(wave);
    }
    waves
}

/// The objects to delete now. When they are gone, ask again with what is left.
pub(super) fn next_to_delete<'a>(kind: &ParentKind, objects: &[&'a Value]) -> Vec<&'a Value> {
    let turn = |object: &Value| (kind.delete_phase(object), Reverse(marks::order_of(object)));
    let first = objects.iter().map(|object| turn(object)).min();
    let mut due: Vec<_> = objects.iter().copied().filter(|object| Some(turn(object)) == first).collect();
    // What is inside a Namespace goes with it. The Namespace comes first: if its precondition fails,
    // nothing else has been touched.
    let namespaces: BTreeSet<_> =
        due.iter().filter(|object| is_namespace(object)).map(|object| object.name()).collect();
    due.retain(|object| object.namespace().is_none_or(|namespace| !namespaces.contains(namespace)));
    due.sort_by_key(|object| !is_namespace(object));
    due
}

/// How long another controller gets to apply or to remove an object before that is reported.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// It was deleted at least `PATIENCE` ago.
fn is_overdue(object: &Value, now: Timestamp) -> bool {
    let deleted = object.text("/metadata/deletionTimestamp").and_then(|time| time.parse::<Timestamp>().ok());
    deleted.is_some_and(|deleted| {
        Duration::try_from(now.duration_since(deleted)).is_ok_and(|waited| waited >= PATIENCE)
    })
}

/// What to say while a deleted object is still there. For a Namespace, that names the one of the `marked` objects
/// inside it that a finalizer holds.
pub fn lingering(live: &Value, marked: &[Value], now: Timestamp) -> String {
    let holds_it_up = |found: &&Value| {
        is_namespace(live)
            && found.namespace() == Some(live.name())
            && !found.items("/metadata/finalizers").is_empty()
    };
    let live = marked.iter().find(holds_it_up).unwrap_or(live);
    let id = ObjectRef::of(live);
    let lists = ["/metadata/finalizers", "/spec/finalizers"].into_iter().flat_map(|list| live.items(list));
    match is_overdue(live, now) {
        true => format!(
            "TimedOut: {id} is not gone two minutes after its deletion. Check the controller of its finalizer {}",
            lists.filter_map(Value::as_str).collect::<Vec<_>>().join(", ")
        ),
        false => format!("It waits until {id} is gone"),
    }
}

pub fn is_namespace(object: &Value) -> bool {
    ObjectRef::of(object).is_namespace()
}
