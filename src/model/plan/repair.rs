//! What brings a stored parent's companions in line with what is desired.
//!
//! The reconciler runs this plan, and plans again until nothing is left to write. `status` and `diff` print it.

use std::{collections::BTreeMap, time::Duration};

use serde_json::{Value, json};

use super::prune::{self, Pruning};
use crate::{
    base::{NAMESPACE, Object, ObjectRef},
    model::{
        Action, Companion, Context, Desired, Inputs, Parent, Step, WritePhase, adoption, drift, marks,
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
}

#[derive(Debug, Default)]
pub struct RepairPlan {
    /// How each of the desired companions stands, in their order.
    pub states: Vec<State>,
    /// For the desired companions, in the order in which they must run.
    pub steps: Vec<Step>,
    /// For the rest. It runs only once `steps` have nothing more to write.
    pub pruning: Pruning,
    /// A merge patch for the parent's record of its home's keep mark.
    pub parent_patch: Option<Value>,
    pub in_place: Vec<ObjectRef>,
    /// The companions that depend on a name which the parent cannot get. Nothing is said or done about them.
    pub blocked: Vec<ObjectRef>,
    /// Sentences on companions that are not in place and get no step yet. They make the parent Waiting.
    pub waits: Vec<String>,
    /// The same for those that will get none until someone steps in. They make the parent Failed.
    pub fails: Vec<String>,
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
    // Within a phase, what is missing comes before changes, such as dropping a load balancer.
    ordered.sort_by_key(|(companion, _)| {
        (!companion.id.is_namespace(), companion.phase, found(companion).is_some())
    });

    let mut plan = RepairPlan::default();
    // The claims that the parent does not hold yet, each with whether a step is about to win it.
    let mut open_claims: Vec<(&Companion, bool)> = Vec::new();
    let is_home =
        |claim: &Companion| claim.id.is_namespace() && parent.home_namespace() == Some(&claim.id.name);
    for (companion, state) in ordered {
        // Nothing goes into a home, or onto a host, that is not this parent's. But a grant that is in force
        // already must go on losing those whose access ends.
        let is_in_force =
            companion.id.kind.is_grant() && found(companion).is_some_and(|found| parent.has_marked(found));
        let needed = || {
            let claims = open_claims.iter().filter(|_| !is_in_force);
            claims.filter(|(claim, _)| is_home(claim) || claim.definition == companion.definition)
        };
        if needed().any(|(_, has_step)| !has_step) {
            plan.blocked.push(companion.id.clone());
            continue;
        }
        let requires = needed().map(|(claim, _)| claim.id.clone()).collect();
        let step = plan.step_for(situation, companion, state, found(companion));
        let is_held = found(companion).is_some_and(|found| parent.has_marked(found) && !found.is_deleting());
        if companion.phase == WritePhase::Claim && !is_held {
            open_claims.push((companion, step.is_some()));
        }
        plan.steps.extend(step.map(|step| Step { requires, ..step }));
    }
    plan.record_keep(situation);
    plan.pruning = prune::plan(situation, &plan.in_place, &plan.steps);
    plan.is_held_by_pause |= plan.pruning.is_held_by_pause;
    plan.states = states;
    plan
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
            (State::InPlace, _) => self.in_place.push(id.clone()),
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
            (_, None) if parent.object.flag(marks::PAUSED) => {
                self.is_held_by_pause = true;
                self.waits.push(format!("{id} is not as derived, and repair is paused"));
            }
            // The definition that fails may be the one that gives the home its labels, such as Pod Security's.
            (State::Outdated | State::Drifted, _)
                if id.is_namespace() && desired.refusals().next().is_some() =>
            {
                self.waits.push(format!("{id} stays as it is while a definition fails"));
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
        let Some(id) = parent.home_namespace().map(|home| NAMESPACE.named(None, home)) else { return };
        let is_settled =
            |home: &&Value| parent.has_marked(home) && parent.has_bound(home) && !home.is_deleting();
        let is_written = self.steps.iter().any(|step| step.id == id);
        let Some(home) = context.inputs.peek(&id).found().filter(is_settled).filter(|_| !is_written) else {
            return;
        };
        let annotation = |key: &str, value: Option<&str>| json!({"metadata": {"annotations": {key: value}}});
        let recorded = parent.object.annotation(marks::KEPT_HOME);
        match (parent.kind.is_kept(home), recorded == home.uid()) {
            (true, false) => self.parent_patch = Some(annotation(marks::KEPT_HOME, home.uid())),
            // Someone has removed the mark from this very home.
            (false, true) => self.parent_patch = Some(annotation(marks::KEPT_HOME, None)),
            (false, false) if recorded.is_some() => {
                self.steps.push(Step::on(Action::Patch, home, annotation(marks::KEEP, Some("true"))));
            }
            _ => {}
        }
    }
}
