//! What brings a stored parent's companions in line with what is desired.
//!
//! The reconciler runs this plan, and plans again until nothing is left to write. `status` and `diff` print it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde_json::{Value, json};

use super::{
    in_force,
    prune::{self, Pruning},
};
use crate::{
    base::{NAMESPACE, Object, ObjectRef, set},
    model::{
        Action, Companion, Context, Desired, Inputs, Parent, Step, WritePhase, adoption, drift, marks, once,
        state::{self, State},
    },
};

/// Objects that look drifted, but for which a dry run has shown that a write would change nothing.
#[derive(Debug, Default)]
pub struct Verified(BTreeMap<ObjectRef, String>);

impl Verified {
    fn fingerprint(found: &Value, wanted: &Value) -> String {
        let (version, digest) = (found.resource_version(), wanted.annotation(marks::DIGEST));
        format!("{} {}", version.unwrap_or_default(), digest.unwrap_or_default())
    }

    pub fn insert(&mut self, found: &Value, wanted: &Value) {
        self.0.insert(ObjectRef::of(found), Self::fingerprint(found, wanted));
    }

    fn contains(&self, id: &ObjectRef, found: &Value, wanted: impl FnOnce() -> Value) -> bool {
        self.0.get(id).is_some_and(|known| *known == Self::fingerprint(found, &wanted()))
    }

    pub fn forget_all_but(&mut self, desired: &Desired) {
        self.0.retain(|id, _| desired.gives(id));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// All that is known about one stored parent.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub parent: Parent<'a>,
    pub desired: &'a Desired,
    /// The objects that are marked for the parent.
    pub marked: &'a [Value],
    /// Its inputs hold the object, or the absence, of every desired companion.
    pub context: Context<'a>,
    /// How long a pending object may wait for the update that it was written for.
    pub grace: Duration,
    pub verified: &'a Verified,
    /// Companions that were seen being deleted.
    pub lost: &'a [ObjectRef],
}

#[derive(Debug, Default)]
pub struct RepairPlan {
    /// How each of the desired companions stands, in their order.
    pub states: Vec<State>,
    /// For the desired companions, in the order in which they must run.
    pub steps: Vec<Step>,
    /// For the rest. It runs only once `steps` have nothing more to write.
    pub pruning: Pruning,
    /// A merge patch for the parent's own marks. It is due once `steps` have nothing more to write.
    pub parent_patch: Option<Value>,
    pub in_place: Vec<ObjectRef>,
    /// The companions that depend on a name which the parent cannot get. Nothing is said or done about them.
    pub blocked: Vec<ObjectRef>,
    /// Sentences on companions that are not in place and get no step yet. They make the parent Waiting.
    pub waits: Vec<String>,
    /// The same for those that will get none until someone steps in. They make the parent Failed.
    pub fails: Vec<String>,
    /// Why required companions are not in place, and get no step.
    pub required_problems: Vec<String>,
    /// The repairs that a pause holds back. A dry run may show that they would change nothing.
    pub held_repairs: Vec<Step>,
    /// `parent_patch` takes away the label that selects the gate.
    pub opens_gate: bool,
    /// There would be more steps if the parent were not paused.
    pub is_held_by_pause: bool,
}

/// Adopting an object, and changing borrowed data, depend on who wrote what. These objects must be read
/// again with their `managedFields`, which caches do not keep.
pub fn lacking_managers(desired: &Desired, inputs: &Inputs) -> Vec<ObjectRef> {
    let needs_them = |companion: &&Companion| {
        inputs.peek(&companion.id).found().is_some_and(|found| {
            let differs =
                || companion.id.kind.holds_values() && !drift::body_covers(found, &companion.object);
            found.items("/metadata/managedFields").is_empty()
                && (marks::parent_of(found).is_none() || (marks::is_borrowed(found) && differs()))
        })
    };
    desired.companions.iter().filter(needs_them).map(|companion| companion.id.clone()).collect()
}

pub fn plan(situation: &Situation) -> RepairPlan {
    let Situation { parent, desired, context, .. } = situation;
    let found = |companion: &Companion| context.inputs.peek(&companion.id).found();
    let states: Vec<_> = desired.companions.iter().map(|companion| state_of(situation, companion)).collect();
    let mut ordered: Vec<_> = desired.companions.iter().zip(&states).collect();
    // Within a rank, what is missing comes before changes, such as dropping a load balancer.
    ordered.sort_by_key(|(companion, _)| {
        (!companion.id.is_namespace(), companion.phase, companion.rank, found(companion).is_some())
    });

    let has_taken_home = parent.kind.is_declared()
        && ordered.iter().any(|(home, state)| parent.is_home(&home.id) && matches!(state, State::Taken(_)));
    let (mut plan, mut written_once) = (RepairPlan::default(), Vec::new());
    // The companions that the parent does not hold yet, each with whether a step is about to win it.
    let (mut unheld, mut open_claims) = (BTreeMap::new(), Vec::<&Companion>::new());
    for (companion, state) in ordered {
        let (id, is_marked) = (&companion.id, found(companion).is_some_and(|found| parent.has_marked(found)));
        let claims =
            open_claims.iter().filter(|claim| needs_claim(parent, companion, claim)).map(|claim| &claim.id);
        // A grant that is in force already must go on losing those whose access ends.
        // One outside the homes may give access to any of them, so it ends when one of them is someone else's.
        let may_open_anothers = has_taken_home && !parent.is_in_home(id);
        let is_in_force = id.kind.is_grant()
            && is_marked
            && !may_open_anothers
            && companion.after.iter().all(|role| !role.kind.is_grant());
        let needed: BTreeSet<_> =
            claims.chain(&companion.after).filter(|id| !is_in_force && unheld.contains_key(id)).collect();
        if needed.iter().any(|id| unheld.get(id) == Some(&false)) {
            plan.blocked.push(id.clone());
            unheld.insert(id, false);
            plan.required_problems
                .extend(companion.required.then(|| format!("{id} waits for what it comes after")));
            // A binding must not stay on a role that has become someone else's.
            let is_unsafe = (id.kind.is_grant() && may_open_anothers)
                || (id.kind.is_binding() && needed.iter().any(|needed| needed.kind.is_grant()));
            let ending = found(companion).filter(|_| is_marked && is_unsafe);
            plan.steps.extend(ending.map(|grant| Step::ending(Action::Revoke, grant)));
            continue;
        }
        let requires = needed.into_iter().cloned().collect();
        let problems = (plan.waits.len(), plan.fails.len());
        let step = plan.step_for(situation, companion, state, found(companion));
        if companion.required && !is_paused(parent) {
            plan.required_problems.extend(
                plan.waits.iter().skip(problems.0).chain(plan.fails.iter().skip(problems.1)).cloned(),
            );
        }
        if *state == State::Written && !once::is_recorded(parent.object, id) {
            written_once.push(id.clone());
        }
        let is_held = (is_marked && found(companion).is_some_and(|found| !found.is_deleting()))
            || matches!(state, State::Written | State::HandedOver);
        if !is_held {
            unheld.insert(id, step.as_ref().is_some_and(|step| step.action != Action::Revoke));
            open_claims.extend((companion.phase == WritePhase::Claim).then_some(companion));
        }
        plan.steps.extend(step.map(|step| Step { requires, ..step }));
    }
    if !written_once.is_empty() {
        plan.patch_parent(once::record(parent.object, &written_once));
    }
    plan.record_keep(situation);
    plan.open_gate(situation);
    plan.pruning = prune::plan(situation, &plan.in_place, &plan.steps);
    plan.is_held_by_pause |= plan.pruning.is_held_by_pause;
    plan.states = states;
    plan
}

/// A pause begins only once the gate is open. Otherwise a Namespace that is created paused would get nothing.
fn is_paused(parent: &Parent) -> bool {
    parent.object.flag(marks::PAUSED)
        && !(parent.kind.is_namespace() && parent.object.label(marks::PREPARING).is_some())
}

/// Nothing goes into a home, or onto a host, that is not this parent's. An object outside the homes may name any of
/// them, so it needs them all.
fn needs_claim(parent: &Parent, companion: &Companion, claim: &Companion) -> bool {
    match parent.is_home(&claim.id) {
        true if parent.is_in_home(&companion.id) => companion.id.namespace.as_ref() == Some(&claim.id.name),
        true => !parent.is_home(&companion.id),
        false => {
            claim.definition == companion.definition || companion.id.enclosing().as_ref() == Some(&claim.id)
        }
    }
}

fn state_of(situation: &Situation, companion: &Companion) -> State {
    let Situation { parent, desired, context, verified, .. } = situation;
    let is_verified = || {
        let wanted = || marks::confirmed(companion, parent.kind, parent.object);
        context
            .inputs
            .peek(&companion.id)
            .found()
            .is_some_and(|found| verified.contains(&companion.id, found, wanted))
    };
    match state::assess(parent, companion, desired, context) {
        State::Drifted | State::Terminating if is_verified() => State::InPlace,
        State::Missing if companion.is_once && situation.lost.contains(&companion.id) => State::Written,
        state => state,
    }
}

impl RepairPlan {
    /// The one write that `state` calls for. If there is none, this notes why.
    fn step_for(
        &mut self,
        situation: &Situation,
        companion: &Companion,
        state: &State,
        found: Option<&Value>,
    ) -> Option<Step> {
        let (Situation { parent, desired, context, .. }, id) = (situation, &companion.id);
        let wanted = || marks::confirmed(companion, parent.kind, parent.object);
        let step = |action, body| Some(Step::for_companion(action, companion, found, body));
        // A grant that is not as desired may name someone whose access has ended, so a pause does not hold it.
        let own_grant = found.filter(|found| id.kind.is_grant() && parent.has_marked(found));
        match (state, own_grant) {
            (State::InPlace | State::HandedOver, _) => self.in_place.push(id.clone()),
            // The marks go only once the record is there, so that a pass which is cut short loses nothing.
            (State::Written, _) => {
                self.in_place.push(id.clone());
                let marked = found.filter(|_| once::is_recorded(parent.object, id));
                return marked.map(|marked| Step::unmark(parent.kind, marked));
            }
            (State::Taken(who), _) => {
                self.fails.push(format!("{} {who}", companion.describe()));
                // A borrowed binding cannot take another role, and must not go on granting the old one.
                return own_grant.map(|grant| Step::ending(Action::Revoke, grant));
            }
            // A finalizer holds it in its old form. If it is Trellis's own, it is made anew once it is gone.
            (State::Terminating, Some(grant)) if marks::is_borrowed(grant) => {
                return step(Action::Repair, wanted());
            }
            (State::Terminating, Some(grant)) => return Some(Step::ending(Action::Revoke, grant)),
            (State::Terminating, None) => {
                self.waits.push(format!("{id} is being deleted, and will be made anew"))
            }
            (State::Unconfirmed, _) => return step(Action::Confirm, marks::confirmation(parent.object)),
            (_, None) if is_paused(parent) => {
                self.is_held_by_pause = true;
                self.held_repairs.extend(step(Action::Repair, wanted()).filter(|_| *state == State::Drifted));
                self.waits.push(format!("{id} is not as derived, and repair is paused"));
            }
            // The definition that fails may be the one that gives the home its labels, such as Pod Security's.
            (State::Outdated | State::Drifted, _)
                if id.is_namespace()
                    && (desired.lacks_home_metadata || desired.refusals().next().is_some()) =>
            {
                let state = if desired.refusals().next().is_some() { "fails" } else { "waits" };
                self.waits.push(format!("{id} stays as it is while a definition {state}"));
            }
            (State::Adoptable, _) => {
                let patch = adoption::patch(parent, companion, found?, context.inputs);
                // Someone else's object gets no marks unless Trellis's fields can follow.
                let trial = marks::is_borrowed(&patch).then(wanted);
                return step(Action::Adopt, patch).map(|step| Step { trial, ..step });
            }
            (State::Missing, _) => return step(Action::Create, wanted()),
            (State::Obsolete, _) => return step(Action::Replace, wanted()),
            (State::Outdated, _) => return step(Action::Update, wanted()),
            (State::Drifted, _) => return step(Action::Repair, wanted()),
        }
        None
    }

    /// A parent that is restored before its home gets a new Namespace, and the restore then skips the old
    /// one with its keep mark. So the parent records which home had that mark, and a new home inherits it.
    fn record_keep(&mut self, Situation { parent, context, .. }: &Situation) {
        let mut entries = Vec::new();
        for name in parent.own_homes() {
            let (id, recorded) = (NAMESPACE.named(None, name), marks::kept_home(parent.object, name));
            let is_settled =
                |home: &&Value| parent.has_marked(home) && parent.has_bound(home) && !home.is_deleting();
            let is_written = self.steps.iter().any(|step| step.id == id);
            let uid = match context.inputs.peek(&id).found().filter(is_settled).filter(|_| !is_written) {
                Some(home) if parent.kind.is_kept(home) => home.uid(),
                // Someone has removed the mark from this very home.
                Some(home) if recorded == home.uid() => None,
                Some(home) if recorded.is_some() => {
                    let keep = json!({"metadata": {"annotations": {marks::KEEP: "true"}}});
                    self.steps.push(Step::on(Action::Patch, home, keep));
                    recorded
                }
                _ => recorded,
            };
            entries.extend(
                uid.map(|uid| if parent.kind.is_declared() { format!("{name}={uid}") } else { uid.into() }),
            );
        }
        let record = Some(entries.join(",")).filter(|record| !record.is_empty());
        if !parent.own_homes().is_empty() && record.as_deref() != parent.object.annotation(marks::KEPT_HOME) {
            self.patch_parent(json!({"metadata": {"annotations": {marks::KEPT_HOME: record}}}));
        }
    }

    /// A new Namespace loses the label that holds writes into it once its required companions are in force.
    fn open_gate(&mut self, Situation { parent, desired, context, .. }: &Situation) {
        if !parent.kind.is_namespace() || parent.object.label(marks::PREPARING).is_none() {
            return;
        }
        if self.steps.iter().all(|step| !step.is_required) {
            self.steps.extend(in_force::activations(parent, desired, context.inputs));
        }
        let is_complete =
            self.steps.iter().all(|step| !step.is_required) && self.required_problems.is_empty();
        self.opens_gate = is_complete && desired.failed.is_empty();
        if self.opens_gate {
            self.patch_parent(json!({"metadata": {"labels": {marks::PREPARING: null}}}));
        }
    }

    fn patch_parent(&mut self, more: Value) {
        let patch = self.parent_patch.get_or_insert_default();
        for section in ["labels", "annotations"] {
            for (key, value) in more["metadata"][section].as_object().into_iter().flatten() {
                set(patch, &["metadata", section, key], value.clone());
            }
        }
    }
}
