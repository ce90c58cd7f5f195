//! Runs the release plan: a deleted parent's companions go, or stay without their marks.

use std::time::Duration;

use serde_json::Value;

use super::pass::{Halt, Pass};
use crate::{
    base::Object,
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
        if self.kind.held_finalizers(&self.parent).is_empty() {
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
        // This derives from the caches alone, only to learn which names to check. A missing input must not block
        // a deletion.
        let hints = self.resolver.anew(Freshness::Cached).estimate(|context| kind.generate(object, context));
        let home = release::home_name(kind, object, &hints, &cached);
        let parent = Parent { kind, key: self.key, object, home: home.as_deref() };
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
            if let Some(waits) =
                wave.iter().find_map(lingering).map(|live| release::lingering(live, jiff::Timestamp::now()))
            {
                self.recheck_within(RECHECK);
                return Ok(Some(waits));
            }
        }
        Ok(None)
    }
}
