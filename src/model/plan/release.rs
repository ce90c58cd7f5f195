//! What goes, what stays and in which order, when a parent is deleted.
//!
//! Marks alone decide what is released. What the generators give only says where else to look, since a
//! cache lags, and misses what has lost its label. The planners here must be given live answers.

use std::{collections::BTreeSet, time::Duration};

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

/// The name of a deleted parent's home. `hints` is what the generators give for it.
pub fn home_name(kind: &ParentKind, parent: &Value, hints: &Desired, cached: &[Value]) -> Option<String> {
    let is_home =
        |found: &&Value| is_namespace(found) && !marks::is_pending(found) && marks::definer(found).is_none();
    let by_marks = || cached.iter().find(is_home).map(Object::name);
    hints.home.clone().or_else(|| by_marks().or(kind.hooks.recorded_home(parent)).map(Into::into))
}

/// `cached` are the objects that the caches have marked for the parent.
pub fn plan(parent: &Parent, hints: &Desired, cached: &[Value], context: &Context) -> ReleasePlan {
    let (kind, inputs) = (parent.kind, context.inputs);
    let home_id = parent.home_namespace().map(|home| NAMESPACE.named(None, home));
    let marked = all_marked(parent, hints, cached, home_id.as_ref(), inputs);
    let home = home_id.as_ref().and_then(|id| inputs.found(id));
    // Removing a CRD deletes all its objects, which nobody means as "delete every namespace".
    let crd = CRDS.kind.named(None, &kind.resource.qualified_name());
    let leaves_all = !kind.derives || inputs.found(&crd).is_some_and(Object::is_deleting);
    if !leaves_all && let Some(resident) = resident(parent, home, inputs) {
        return ReleasePlan::WaitFor(resident);
    }
    // Where another controller owns the home, only its keep mark counts.
    let is_given = home_id.as_ref().is_some_and(|id| hints.gives(id));
    let own_home = home.filter(|home| is_given || parent.has_marked(home) || kind.is_kept(home));
    let keeps =
        leaves_all || goes_with_its_namespace(parent, home, inputs) || is_to_be_kept(parent, own_home);
    ReleasePlan::Release(sort_out(parent, &marked, keeps, context.own_namespace))
}

/// Deletes the companions of a parent that stays, but no Namespace.
pub fn withdrawal(parent: &Parent, hints: &Desired, cached: &[Value], inputs: &Inputs) -> Release {
    let marked = all_marked(parent, hints, cached, None, inputs);
    let (borrowed, own): (Vec<_>, Vec<_>) =
        marked.into_iter().filter(|found| !is_namespace(found)).partition(|found| marks::is_borrowed(found));
    let steps = borrowed.into_iter().map(|found| Step::ending(Action::GiveBack, found)).collect();
    Release { steps, deletions: waves(parent.kind, own) }
}

/// The cached objects, and the hinted ones that the caches lack. The home is always read anew.
fn all_marked<'a>(
    parent: &Parent,
    hints: &Desired,
    cached: &'a [Value],
    home: Option<&ObjectRef>,
    inputs: &'a Inputs,
) -> Vec<&'a Value> {
    let mut marked: Vec<_> = cached.iter().filter(|found| Some(&ObjectRef::of(found)) != home).collect();
    let known: BTreeSet<_> = marked.iter().map(|found| ObjectRef::of(found)).collect();
    let hinted: BTreeSet<_> = hints.companions.iter().map(|companion| &companion.id).chain(home).collect();
    let unknown = hinted.into_iter().filter(|id| !known.contains(id));
    marked.extend(unknown.filter_map(|id| inputs.found(id)).filter(|found| parent.has_marked(found)));
    marked.retain(|found| !parent.kind.disowns(found));
    marked
}

fn resident(parent: &Parent, home: Option<&Value>, inputs: &Inputs) -> Option<ObjectRef> {
    let is_anothers = home.is_some_and(|home| marks::parent_of(home).is_some() && !parent.has_marked(home));
    let kind = parent.kind.home.as_ref()?.residents.as_ref().filter(|_| !is_anothers)?;
    let names = inputs.select(Question::AnyIn(kind.clone(), parent.home?.into()))?;
    Some(kind.named(parent.home, names.first()?))
}

/// Deleting a namespace deletes the parents in it, which nobody means as "delete each of their homes".
/// A home that is going already was released before that.
fn goes_with_its_namespace(parent: &Parent, home: Option<&Value>, inputs: &Inputs) -> bool {
    let namespace = parent.object.namespace().filter(|_| home.is_some_and(|home| !home.is_deleting()));
    namespace.is_some_and(|name| inputs.found(&NAMESPACE.named(None, name)).is_none_or(Object::is_deleting))
}

fn is_to_be_kept(parent: &Parent, home: Option<&Value>) -> bool {
    let is_doubtful = |home: &Value| {
        // A home that was never bound to this very parent may hold an earlier one's data.
        let is_earlier = !marks::is_pending(home) && !parent.has_bound(home);
        let replaces_kept =
            parent.object.annotation(marks::KEPT_HOME).is_some_and(|uid| Some(uid) != home.uid());
        parent.kind.is_kept(home) || !parent.has_marked(home) || is_earlier || replaces_kept
    };
    parent.kind.is_kept(parent.object)
        || parent.object.has_finalizer("orphan")
        || home.is_some_and(is_doubtful)
}

fn sort_out(parent: &Parent, marked: &[&Value], keeps: bool, own_namespace: &str) -> Release {
    let (mut steps, mut doomed, mut kept_home) = (Vec::new(), Vec::new(), None);
    for &found in marked {
        let id = ObjectRef::of(found);
        let is_home = id.is_namespace() && parent.home_namespace() == Some(&id.name);
        // Of Namespaces, only the home and those of a user's definition are known to go with this parent.
        let is_defined =
            marks::definer(found).is_some() && found.annotation(marks::PARENT_UID) == parent.object.uid();
        let is_stray = id.is_namespace() && !is_home && !is_defined;
        if claim::is_protected(&id, own_namespace) || (is_stray && marks::is_pending(found)) {
            continue;
        } else if id.kind.is_grant() {
            steps.insert(0, Step::ending(Action::Revoke, found));
        } else if is_home && keeps {
            kept_home = Some(Step::unmark(parent.kind, found));
        } else if keeps || is_stray || parent.kind.is_kept(found) {
            steps.push(Step::unmark(parent.kind, found));
        } else if marks::is_borrowed(found) {
            steps.push(Step::ending(Action::GiveBack, found));
        } else {
            doomed.push(found);
        }
    }
    // What is inside a Namespace that goes cannot hold up the release.
    for step in &mut steps {
        let is_around =
            |found: &&Value| is_namespace(found) && step.id.namespace.as_deref() == Some(found.name());
        step.is_required = !doomed.iter().any(is_around);
    }
    // The home comes last: its keep mark is the reason for all this, should a pass be cut short.
    steps.extend(kept_home);
    Release { steps, deletions: waves(parent.kind, doomed) }
}

fn waves(kind: &ParentKind, mut left: Vec<&Value>) -> Vec<Vec<Step>> {
    let mut waves = Vec::new();
    while !left.is_empty() {
        let wave: Vec<_> = next_to_delete(kind, &left)
            .into_iter()
            .map(|found| Step::ending(Action::Delete, found))
            .collect();
        let goes = |id: ObjectRef| wave.iter().any(|step| step.id == id);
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
    let first = objects.iter().map(|object| kind.delete_phase(object)).min();
    let mut due: Vec<_> =
        objects.iter().copied().filter(|object| Some(kind.delete_phase(object)) == first).collect();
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

/// What to say while a deleted object is still there.
pub fn lingering(live: &Value, now: Timestamp) -> String {
    let (id, deleted) = (ObjectRef::of(live), live.text("/metadata/deletionTimestamp"));
    let is_overdue = deleted.and_then(|time| time.parse::<Timestamp>().ok()).is_some_and(|deleted| {
        Duration::try_from(now.duration_since(deleted)).is_ok_and(|waited| waited >= PATIENCE)
    });
    let lists = ["/metadata/finalizers", "/spec/finalizers"].into_iter().flat_map(|list| live.items(list));
    match is_overdue {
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
