//! Which companions admission writes, marked as pending, before the parent is stored.
//!
//! Every companion is decided on before the first is written, so that a refusal changes nothing.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::{
    base::{Object, ObjectRef, VOLUME_CLAIM, Violation, message_error},
    model::{
        Action, Companion, Context, DefinitionProblem, Desired, Inputs, Parent, PrunePolicy, Step, adoption,
        claim::{self, Holder},
        marks, once,
    },
};

/// Who asks for what.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub requester: &'a str,
    /// On an update, what belonged with the stored parent. On a create, the caller has made sure that no
    /// parent of this name is stored.
    pub before: Option<&'a Desired>,
    /// The companions that an earlier plan for this request has dealt with.
    pub handled: &'a [ObjectRef],
    /// The homes that an earlier plan for this request has created.
    pub new_homes: &'a [String],
}

#[derive(Debug, Default)]
pub struct AdmissionPlan {
    /// Every companion that was decided on.
    pub handled: Vec<ObjectRef>,
    /// The steps of one wave may run side by side, and each wave needs the one before.
    pub waves: Vec<Vec<Step>>,
    /// What a dry run says about each companion that is missing, the ones that wait for storage included.
    pub preview: Vec<String>,
    pub warnings: Vec<String>,
}

message_error! {
    /// A required companion's name cannot be had.
    NameConflict
}

/// The definitions that fail now and refuse the parent. A failure that the stored parent had too does not.
pub fn new_failures(desired: &Desired, before: Option<&Desired>) -> Vec<Violation> {
    let failed_before =
        |name: &str| before.is_some_and(|old| old.failed.iter().any(|old| old.definition == name));
    desired
        .refusals()
        .filter(|failure| !failed_before(&failure.definition) && !failure.is_transient)
        .map(DefinitionProblem::violation)
        .collect()
}

/// Whether an update calls for a plan at all. Most add nothing, which shows without reading the cluster.
pub fn adds_anything(desired: &Desired, before: &Desired) -> bool {
    desired.refusals().next().is_some() || !desired.ids().is_subset(&before.ids())
}

/// Only admission knows whether the requester may have a namespace, so not even a pause lets this pass unseen.
pub fn adds_home(desired: &Desired, before: &Desired) -> bool {
    let had = |home: &String| before.homes.as_ref().is_some_and(|homes| homes.contains(home));
    desired.homes.as_ref().is_some_and(|homes| !homes.iter().all(had))
}

enum Decision {
    Write(Action),
    /// A trusted requester takes a kept Namespace. The reconciler adopts it once it bears this parent's UID.
    Reserve,
    /// An earlier parent's object gets this one's UID, and no pending mark that would let the sweep delete it.
    Rebind,
    Leave,
    Warn(String),
    Refuse(String),
}

pub fn plan(
    parent: &Parent,
    desired: &Desired,
    request: Request,
    context: &Context,
) -> Result<AdmissionPlan, NameConflict> {
    // No companion may refuse an update that takes a grant away. Otherwise whoever loses the grant could
    // prevent that, by taking a name or by filling a quota.
    let revokes = request.before.is_some_and(|before| desired.revokes(before));
    let mut known = request.before.map(Desired::ids).unwrap_or_default();
    known.extend(request.handled);
    let mut new: Vec<_> =
        desired.companions.iter().filter(|companion| !known.contains(&companion.id)).collect();
    new.sort_by_key(|companion| (companion.phase, companion.rank));
    let (mut plan, mut waves) = (AdmissionPlan::default(), BTreeMap::<_, Vec<_>>::new());
    let (mut new_homes, mut unwritten) = (BTreeSet::from_iter(request.new_homes), BTreeSet::new());
    // Nothing can be written into a Namespace before it is stored.
    let is_unstored = |id: &ObjectRef| request.before.is_none() && parent.contains(id);
    for companion in new {
        // A further home is the requester's own choice, and other objects may give access to it by its name.
        let is_chosen = parent.kind.is_declared() && parent.is_home(&companion.id);
        let (id, is_required) = (&companion.id, companion.required && (!revokes || is_chosen));
        plan.handled.push(id.clone());
        let found = context.inputs.peek(id).found();
        let is_homeless = id.enclosing().is_some_and(|home| {
            parent.is_home(&home)
                && request.before.is_some()
                && !new_homes.contains(&home.name)
                && !holds(parent, &home, context.inputs)
        });
        let decision = match is_homeless {
            true => Decision::Warn(format!("{id} waits until its Namespace is in place")),
            false => decide(parent, companion, found, request, context),
        };
        let is_late = !companion.before_storage
            || is_unstored(id)
            || companion.after.iter().any(|id| unwritten.contains(id));
        let step = match decision {
            Decision::Leave => continue,
            Decision::Refuse(problem) if is_required => return Err(problem.into()),
            Decision::Refuse(problem) | Decision::Warn(problem) => {
                plan.warnings.push(problem);
                None
            }
            Decision::Reserve => {
                let uid = json!({"metadata": {"annotations": {marks::KEPT_UID: parent.object.uid()}}});
                Some(Step::for_companion(Action::Patch, companion, found, uid))
            }
            Decision::Rebind => {
                Some(Step::for_companion(Action::Patch, companion, found, marks::confirmation(parent.object)))
            }
            Decision::Write(_) if is_late => {
                plan.preview.push(format!("would create {id} once the parent is stored"));
                None
            }
            Decision::Write(action) => {
                plan.preview.push(format!("would create {id}"));
                new_homes.extend((action == Action::Create && parent.is_home(id)).then_some(&id.name));
                // On an update the parent is stored, and would take an object without a pending mark for a leftover.
                let is_in_new_home = request.before.is_none()
                    && id.namespace.as_ref().is_some_and(|namespace| new_homes.contains(namespace));
                // What `keep` spares must show by itself that it never was a stored parent's.
                let is_kept = desired.settled.get(&companion.definition) == Some(&PrunePolicy::Keep);
                Some(write(
                    action,
                    parent,
                    companion,
                    is_in_new_home && !is_kept,
                    request.requester,
                    context.inputs,
                ))
            }
        };
        match step {
            Some(step) => {
                let step = Step { is_required, requires: companion.after.clone(), ..step };
                waves.entry((!parent.is_home(id), companion.phase, companion.rank)).or_default().push(step);
            }
            None => drop(unwritten.insert(id)),
        }
    }
    plan.waves = waves.into_values().collect();
    Ok(plan)
}

/// What goes into a home that this request has created is pending for as long as that home is. It needs no pending
/// mark of its own, and so no second write to take the mark off.
fn write(
    action: Action,
    parent: &Parent,
    companion: &Companion,
    is_in_new_home: bool,
    requester: &str,
    inputs: &Inputs,
) -> Step {
    let found = inputs.peek(&companion.id).found();
    let object = match (is_in_new_home && action == Action::Create) || action == Action::Seize {
        true => marks::confirmed(companion, parent.kind, parent.object),
        false => marks::pending(companion, parent, found, requester, inputs.now),
    };
    match found.filter(|_| action == Action::Seize) {
        Some(found) => {
            let patch = adoption::patch(parent, companion, found, inputs);
            Step { trial: Some(object), ..Step::for_companion(action, companion, Some(found), patch) }
        }
        None => Step::for_companion(action, companion, found, object),
    }
}

fn decide(
    parent: &Parent,
    companion: &Companion,
    found: Option<&Value>,
    request: Request,
    context: &Context,
) -> Decision {
    let (id, name, is_update) = (&companion.id, || companion.describe(), request.before.is_some());
    if companion.is_once && once::is_recorded(parent.object, id) {
        return Decision::Leave;
    } else if claim::is_protected(id, context.own_namespace) {
        return Decision::Refuse(format!("{} {}. Choose another name", name(), claim::PROTECTED));
    }
    let Some(found) = found else { return Decision::Write(Action::Create) };
    if found.is_deleting() {
        return Decision::Refuse(format!("{} is still being deleted. Try again shortly", name()));
    }
    // A built-in kind's home never changes, so whoever may update the parent has it already.
    let is_trusted = || {
        (is_update && !(parent.kind.is_declared() && id.is_namespace()))
            || context.inputs.is_trusted() == Some(true)
    };
    let if_trusted = |decision, why: &str, advice: String| match is_trusted() {
        true => decision,
        false => Decision::Refuse(format!("{} {why}. {}{advice}", name(), claim::ONLY_TRUSTED)),
    };
    let pending = marks::pending_by_way_of(found, context.inputs);
    match claim::holder(parent, companion, found, context.inputs) {
        // The API server has asked a second time about the same request, or an update brings an object back.
        Holder::Parent if found.annotation(marks::PARENT_UID) == parent.object.uid() => Decision::Leave,
        // The earlier parent had no finalizer, so its release may be under way. This write and that one conflict.
        Holder::Parent if !parent.kind.takes_finalizer() && !id.is_namespace() => {
            let holds_data = id.kind == VOLUME_CLAIM || marks::is_borrowed(found);
            if holds_data && pending.is_none() { Decision::Rebind } else { Decision::Write(Action::TakeOver) }
        }
        Holder::Parent if pending.is_none() => if_trusted(
            Decision::Leave,
            "is left from an earlier parent of this name, and may hold its data",
            String::new(),
        ),
        Holder::Parent
            if pending
                .is_some_and(|pending| pending.annotation(marks::PENDING_BY) == Some(request.requester)) =>
        {
            Decision::Write(Action::TakeOver)
        }
        Holder::Parent => if_trusted(
            Decision::Write(Action::TakeOver),
            "is pending for another user's request for this name",
            String::new(),
        ),
        _ if marks::parent_of(found).is_none() && is_in_unused_home(parent, id, context.inputs) => {
            Decision::Write(Action::Seize)
        }
        _ if companion.is_once && claim::will_do_once(parent, companion, found) => Decision::Leave,
        Holder::Adoptable { needs_trust: true } => {
            let why = match found.annotation(marks::KEPT_FROM) {
                Some(_) => "was kept from an earlier parent, and may hold its data",
                None => "exists, and would be adopted",
            };
            let taken = if parent.kind.is_declared() { Decision::Reserve } else { Decision::Leave };
            if_trusted(taken, why, format!(". {}", claim::how_to_give(parent, id)))
        }
        Holder::Adoptable { needs_trust: false } => Decision::Leave,
        // A refusal would let a tenant's object keep an operator from changing the parent.
        Holder::Clash(why) => Decision::Warn(format!("{} {why}", name())),
        // The text already says how the parent can be given this Namespace.
        Holder::Other(why) if id.is_namespace() && marks::parent_of(found).is_none() => {
            Decision::Refuse(format!("{} {why}", name()))
        }
        Holder::Other(why) => Decision::Refuse(format!("{} {why}. Choose another name", name())),
    }
}

/// The home exists, and is this parent's.
fn holds(parent: &Parent, home: &ObjectRef, inputs: &Inputs) -> bool {
    inputs.peek(home).found().is_some_and(|found| parent.has_marked(found) && !found.is_deleting())
}

/// Nobody has worked in the object's home yet, so only Kubernetes or the platform can have put it there.
fn is_in_unused_home(parent: &Parent, id: &ObjectRef, inputs: &Inputs) -> bool {
    let home = id.enclosing().and_then(|home| inputs.peek(&home).found());
    home.is_some_and(|home| parent.has_marked(home) && marks::is_pending(home) && home.flag(marks::UNUSED))
}
