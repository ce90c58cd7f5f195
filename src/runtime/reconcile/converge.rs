//! Brings a living parent's companions in line with what is desired, and says how they stand.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::{
    pass::{Halt, Pass},
    queue::Priority,
    status::Report,
    steps::Failures,
    sweep::{self, HOLD},
};
use crate::{
    base::{LIMIT_RANGE, Object},
    model::{
        Companion, DefinitionProblem, Desired, Parent, Progress, Step, marks,
        plan::{
            prune::{self, PruneAction, Pruning},
            repair::{self, RepairPlan, Situation},
        },
    },
};

/// An object may need adopting, then updating, and may then give an input to another.
const ROUNDS: usize = 10;
/// For what no watch reports, such as someone freeing a taken name.
const RECHECK: Duration = Duration::from_secs(15);
/// The API server looks for a new namespace's account `default` ten times, at most 200 ms apart.
const LONGEST_WAIT_FOR_ACCOUNT: Duration = Duration::from_secs(2);

impl Pass<'_> {
    pub async fn converge(&mut self) -> Result<Report, Halt> {
        let (marked, mut failures) = (self.reconciler.marked_for(self.key), Failures::default());
        let (desired, mut plan) = self.repair(&marked, &mut failures).await?;
        self.prune(&plan.pruning, &mut failures).await?;
        let object = self.parent.clone();
        let rest = self.upkeep(&object, &desired).await;
        self.note_failure(rest, &mut failures.sentences)?;
        self.memo.verified.forget_all_but(&desired);

        let message = |problem: &DefinitionProblem| problem.message.clone();
        let fails: Vec<_> = plan
            .fails
            .into_iter()
            .chain(failures.sentences)
            .chain(desired.failed.iter().map(message))
            .collect();
        let waits: Vec<_> = plan.waits.into_iter().chain(desired.waiting.iter().map(message)).collect();
        let progress = match (fails.is_empty(), waits.is_empty()) {
            (true, true) => Progress::Ready,
            (true, false) if object.flag(marks::PAUSED) => Progress::Paused,
            (true, false) => Progress::Waiting,
            (false, _) => Progress::Failed,
        };
        if progress != Progress::Ready {
            self.recheck_within(RECHECK);
        }
        plan.in_place.sort();
        let is_pruning = plan.pruning.surplus.iter().any(|(fate, _)| *fate != PruneAction::Stay);
        Ok(Report {
            progress,
            desired,
            in_place: plan.in_place,
            problems: [fails, waits].concat(),
            is_pruning,
        })
    }

    /// Plans and writes until nothing is left that can be written, and returns the last plan. Each write changes
    /// the inputs, so it plans again. A companion that is missing from its cache is read live.
    async fn repair(
        &mut self,
        marked: &[Value],
        failures: &mut Failures,
    ) -> Result<(Desired, RepairPlan), Halt> {
        let (kind, grace) = (self.kind, self.reconciler.cluster.settings.pending_grace.0);
        marked.iter().for_each(|found| self.resolver.inputs.add(found.clone()));
        for round in 0..ROUNDS {
            let object = &*self.parent.clone();
            let desired = self.resolver.resolve(|context| kind.derive(object, context)).await?;
            if round == 0 {
                // Grants end first, so that nothing else that goes wrong in this pass holds that up.
                self.remove(
                    &prune::revocations(kind, &desired, marked, grace, self.resolver.inputs.now),
                    failures,
                )
                .await?;
            }
            let unwritten: Vec<_> =
                desired.companions.iter().filter(|companion| self.is_likely_new(companion)).collect();
            self.resolver.presume_absent(unwritten.into_iter().map(|companion| &companion.id));
            self.resolver.read_companions(&desired).await?;
            self.resolver.read_again(repair::lacking_managers(&desired, &self.resolver.inputs)).await?;
            let parent = Parent::new(kind, self.key, object, &desired);
            let (context, verified, lost) = (self.resolver.context(), &self.memo.verified, &self.memo.lost);
            let mut plan = repair::plan(&Situation {
                parent,
                desired: &desired,
                marked,
                context,
                grace,
                verified,
                lost,
            });
            if self.run_steps(&plan.steps, Some(&desired), failures).await?
                || self.rule_out_drift(&plan.held_repairs).await?
            {
                continue;
            }
            if plan.opens_gate {
                self.wait_for_early_pods(&desired)?;
            }
            let Some(patch) = plan.parent_patch.take() else { return Ok((desired, plan)) };
            let patched = self.repair_parent("the parent's annotations", patch).await;
            if self.note_failure(patched, &mut failures.sentences)? != Some(true) {
                return Ok((desired, plan));
            }
        }
        Err(Halt::Stale)
    }

    /// The API server looks for LimitRanges, then waits for the account `default`, and only then asks whether the gate
    /// applies. A Pod that has found no LimitRange must still find the gate closed, or it would get no defaults.
    fn wait_for_early_pods(&mut self, desired: &Desired) -> Result<(), Halt> {
        if desired.companions.iter().all(|companion| companion.id.kind != LIMIT_RANGE) {
            return Ok(());
        }
        let waited = self.memo.prepared.get_or_insert_with(Instant::now).elapsed();
        LONGEST_WAIT_FOR_ACCOUNT.checked_sub(waited).map_or(Ok(()), |left| Err(Halt::TooEarly(left)))
    }

    /// If no cache has this companion, then it has most likely never been written, and a read would only confirm
    /// that. Should the name be taken after all, the create fails, and the next pass reads.
    fn is_likely_new(&self, companion: &Companion) -> bool {
        let is_first_write = match self.priority {
            Priority::Resync | Priority::Rollout => true,
            Priority::Created => !companion.before_storage,
            _ => false,
        };
        is_first_write
            && self.memo.is_untroubled()
            && !companion.id.is_namespace()
            && self.reconciler.companions.get(&companion.id.kind).is_some_and(|watch| watch.is_fresh())
    }

    async fn remove(&mut self, steps: &[Step], failures: &mut Failures) -> Result<(), Halt> {
        steps.iter().for_each(|step| self.memo.forget_writes_to(&step.id));
        self.run_steps(steps, None, failures).await.map(drop)
    }

    async fn prune(&mut self, pruning: &Pruning, failures: &mut Failures) -> Result<(), Halt> {
        if pruning.awaits_update {
            self.recheck_within(self.reconciler.cluster.settings.pending_grace.0 / 2);
        }
        self.remove(&pruning.steps, failures).await?;
        if !pruning.abandoned.is_empty() {
            self.verify_parent().await?;
            let spared = sweep::discard(self.reconciler, self.kind, self.key, &pruning.abandoned).await;
            let spared = self.note_failure(spared, &mut failures.sentences)?.flatten();
            self.recheck_within(if spared.is_some() { HOLD } else { RECHECK });
        }
        Ok(())
    }

    async fn upkeep(&mut self, object: &Value, desired: &Desired) -> Result<(), Halt> {
        if object.flag(marks::PAUSED) {
            return Ok(());
        }
        let parent = Parent::new(self.kind, self.key, object, desired);
        let done = self.memo.upkeep.as_deref();
        if let Some(upkeep) =
            self.resolver.resolve(|context| parent.kind.hooks.upkeep(&parent, context.inputs, done)).await?
        {
            for step in &upkeep.steps {
                self.run_step(step).await?;
            }
            self.memo.upkeep = Some(upkeep.fingerprint);
        }
        Ok(())
    }

    /// The whole pass of a kind that is switched off.
    pub async fn confirm_underived(&mut self) -> Result<(), Halt> {
        let parent = Parent { kind: self.kind, key: self.key, object: &self.parent, homes: &[] };
        for step in prune::confirmations(&parent, &self.reconciler.marked_for(self.key)) {
            self.run_step(&step).await?;
        }
        Ok(())
    }
}
