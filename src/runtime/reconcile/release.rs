//! Runs the release plan: a deleted parent's companions go, or stay without their marks.

use std::time::Duration;

use serde_json::Value;

use super::pass::{Halt, Pass};
use crate::{
    base::{Object, ObjectRef},
    model::{
        Context, Desired, Parent, Step,
        plan::release::{self, Release, ReleasePlan},
    },
    runtime::resolver::Freshness,
};

/// Watches report what a release waits for. This is for the event that gets lost.
const RECHECK: Duration = Duration::from_secs(10);

impl Pass<'_> {
    /// Returns sentences on what the release still waits for. If there are none, the finalizer can go.
    pub async fn release(&mut self) -> Result<Vec<String>, Halt> {
        if !self.has_anything_to_release() {
            return Ok(Vec::new());
        }
        match self.release_companions().await {
            // The chart takes a kind's permissions away with its switch. Its companions just stay.
            Err(Halt::Failed(cause)) if !self.kind.derives => {
                tracing::warn!(parent = %self.key, cause, "companions of a kind that is switched off keep their marks");
                Ok(Vec::new())
            }
            released => released,
        }
    }

    fn has_anything_to_release(&mut self) -> bool {
        if self.kind.takes_finalizer() {
            return !self.kind.held_finalizers(&self.parent).is_empty();
        }
        // What is inside a Namespace that is the parent goes with it.
        let (hints, cached) = (self.hints(), self.reconciler.marked_for(self.key));
        let parent = Parent::new(self.kind, self.key, &self.parent, &hints);
        cached.iter().any(|found| !parent.contains(&ObjectRef::of(found)))
            || hints.ids().into_iter().any(|id| !parent.contains(id))
    }

    /// Derives from the caches alone, only to learn which names to check. A missing input must not block a deletion.
    fn hints(&self) -> Desired {
        self.resolver.anew(Freshness::Cached).estimate(|context| self.kind.generate(&self.parent, context))
    }

    async fn release_companions(&mut self) -> Result<Vec<String>, Halt> {
        match self.plan_live(release::plan).await? {
            ReleasePlan::Release(release) => Ok(self.run_release(release).await?.into_iter().collect()),
            // This can last, and the home is in use meanwhile, so its companions and grants are kept right.
            ReleasePlan::WaitFor(resident) => {
                self.recheck_within(RECHECK);
                let waits = format!(
                    "It waits until its namespace holds no {}, such as {}",
                    resident.kind.kind, resident.name
                );
                Ok([waits].into_iter().chain(self.converge().await?.problems).collect())
            }
        }
    }

    /// Deletes the companions of a parent that stays. Returns what it still waits for.
    pub async fn withdraw(&mut self) -> Result<Option<String>, Halt> {
        let release = self
            .plan_live(|parent, hints, cached, context| {
                release::withdrawal(parent, hints, cached, context.inputs)
            })
            .await?;
        self.run_release(release).await
    }

    async fn plan_live<T>(
        &mut self,
        plan: impl Fn(&Parent, &Desired, &[Value], &Context) -> T,
    ) -> Result<T, Halt> {
        self.verify_parent().await?;
        let (kind, object, cached) = (self.kind, &*self.parent, self.reconciler.marked_for(self.key));
        let hints = self.hints();
        let homes = release::home_names(kind, object, &hints, &cached);
        let parent = Parent { kind, key: self.key, object, homes: &homes };
        Ok(self
            .resolver
            .anew(Freshness::Live)
            .resolve(|context| plan(&parent, &hints, &cached, context))
            .await?)
    }

    /// Goes as far as it can without waiting, and returns what it waits for.
    async fn run_release(&mut self, release: Release) -> Result<Option<String>, Halt> {
        for step in &release.steps {
            match self.run_step(step).await {
                Err(Halt::Failed(_)) if !step.is_required => {}
                done => drop(done?),
            }
        }
        for wave in &release.deletions {
            for step in wave {
                self.run_step(step).await?;
            }
            let ids: Vec<_> = wave.iter().map(|step| step.id.clone()).collect();
            self.resolver.read_again(ids).await?;
            let inputs = &self.resolver.inputs;
            let lingering =
                |step: &Step| inputs.peek(&step.id).found().filter(|live| live.uid() == step.seen.uid());
            if let Some(waits) = wave.iter().find_map(lingering).map(|live| {
                release::lingering(live, &self.reconciler.marked_for(self.key), jiff::Timestamp::now())
            }) {
                self.recheck_within(RECHECK);
                return Ok(Some(waits));
            }
        }
        Ok(None)
    }
}
