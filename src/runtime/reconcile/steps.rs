//! Has the executor run a plan's steps, and keeps the caches, Events and counters in line with what it did.

use serde_json::Value;

use super::{
    pass::{Halt, Pass},
    queue::Priority,
};
use crate::{
    base::{Object, ObjectRef, short_sha256},
    model::{Action, Desired, Step, condition, drift, marks},
    runtime::executor::{self, Executor, Outcome},
    telemetry::METRICS,
};

/// The steps that have failed in this pass. They are not tried again before the next.
#[derive(Default)]
pub struct Failures {
    ids: Vec<ObjectRef>,
    pub sentences: Vec<String>,
}

enum Effect {
    Done,
    /// Another controller keeps the step from having its effect. The sentence says how.
    Hindered(String),
}

impl Pass<'_> {
    /// Runs each step whose requirements are met. Returns whether any has succeeded. `desired` is given for
    /// steps that keep a companion as desired, which back off when someone keeps undoing them.
    pub async fn run_steps(
        &mut self,
        steps: &[Step],
        desired: Option<&Desired>,
        failures: &mut Failures,
    ) -> Result<bool, Halt> {
        let mut succeeded = Vec::new();
        for step in steps {
            if failures.ids.contains(&step.id) || step.requires.iter().any(|id| !succeeded.contains(&id)) {
                continue;
            }
            let result = match desired.filter(|_| step.action != Action::Revoke) {
                Some(desired) => self.maintain(step, desired).await,
                None => self.run_step(step).await.map(|_| Effect::Done),
            };
            match self.note_failure(result, &mut failures.sentences)? {
                Some(Effect::Done) => succeeded.push(&step.id),
                Some(Effect::Hindered(sentence)) => {
                    failures.ids.push(step.id.clone());
                    failures.sentences.push(sentence);
                }
                None => failures.ids.push(step.id.clone()),
            }
        }
        Ok(!succeeded.is_empty())
    }

    pub async fn run_step(&mut self, step: &Step) -> Result<Outcome, Halt> {
        if self.holds_for_cached_parent(step) {
            self.may_write()?
        } else {
            self.verify_parent().await?
        }
        let outcome =
            executor::run(&self.resolver.api, &self.resolver.served, step).await.map_err(Halt::of(step))?;
        if let Some((watch, object)) =
            self.reconciler.companions.get(&step.id.kind).zip(outcome.object.as_ref())
        {
            watch.cache.refresh(object.clone());
        }
        self.resolver.inputs.answer(step.id.clone(), outcome.object.clone());
        Ok(outcome)
    }

    /// A paused parent must not report a companion that only looks changed. Returns whether there was such a one.
    pub async fn rule_out_drift(&mut self, held_repairs: &[Step]) -> Result<bool, Halt> {
        let mut has_any = false;
        for repair in held_repairs {
            self.may_write()?;
            let executor = Executor::new(&self.resolver.api, &self.resolver.served, &repair.id.kind);
            // If the API server cannot tell, the suspicion stands until the next pass.
            if let Ok(executor) = executor
                && matches!(executor.is_futile(repair).await, Ok(true))
            {
                self.memo.verified.insert(&repair.seen, &repair.body);
                has_any = true;
            }
        }
        Ok(has_any)
    }

    /// Whether the step may run without a fresh read of the parent.
    fn holds_for_cached_parent(&self, step: &Step) -> bool {
        let is_bulk = matches!(self.priority, Priority::Input | Priority::Rollout);
        match step.action {
            Action::Confirm => step.seen.annotation(marks::PARENT_UID) == self.parent.uid(),
            Action::Activate => true,
            _ if step.id.is_namespace() || !self.is_parent_fresh() => false,
            // These lose nothing. If the parent has just changed, its next pass follows and mends them.
            Action::Create if self.priority == Priority::Created => true,
            Action::Create | Action::Update => is_bulk && !step.id.kind.is_grant(),
            _ => false,
        }
    }

    /// Runs a step that keeps a companion as desired, unless someone keeps undoing it.
    async fn maintain(&mut self, step: &Step, desired: &Desired) -> Result<Effect, Halt> {
        let (id, write) = (&step.id, format!("{:?} {}", step.action, step.id));
        let content = short_sha256(step.body.to_string(), 16);
        if self.backs_off(&write, &content) {
            return Ok(Effect::Hindered(format!(
                "{id} keeps being changed by another controller, so repair is backing off"
            )));
        }
        let Outcome { object, was_futile, rewritten } = self.run_step(step).await?;
        if !was_futile {
            self.note_write(&write, &content, id);
        }
        if let Some(sentence) = rewritten {
            return Ok(Effect::Hindered(sentence));
        }
        let is_settled =
            |object: &Value| was_futile || object.is_deleting() || !drift::is_as_derived(object, &step.body);
        let was_lost = self.memo.lost.contains(id);
        if let Some(object) = object
            .filter(|object| matches!(step.action, Action::Update | Action::Repair) && is_settled(object))
        {
            // It still looks drifted, but another write would change nothing. This version is not tried again.
            self.memo.verified.insert(&object, &step.body);
        }
        match step.action {
            Action::Create if was_lost || condition::was_complete(&self.parent, desired) => {
                self.repaired(id, "deleted")
            }
            // One that was stripped of all its marks comes back by way of adoption.
            Action::Update if was_lost => self.repaired(id, "changed"),
            Action::Repair if !was_futile => self.repaired(id, "changed"),
            Action::Adopt => self.reconciler.events.normal(&self.parent, "Adopted", &format!("Adopted {id}")),
            _ => {}
        }
        Ok(Effect::Done)
    }

    fn repaired(&mut self, id: &ObjectRef, how: &str) {
        METRICS.repairs.get_or_create(&[("kind", id.kind.kind.to_string())]).inc();
        self.reconciler.events.normal(&self.parent, "Repaired", &format!("Repaired {id}, which was {how}"));
    }
}
