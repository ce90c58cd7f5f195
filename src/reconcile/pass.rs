//! One pass over one parent: what it starts from, and its writes to the parent itself.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Reconciler, memo::Memo, queue::Lane};
use crate::{
    cluster::{
        api::{ApiError, Resource},
        lookup::{Lookup, Unread},
    },
    companion::{
        Derivation, Operation, ParentKey,
        condition::{self, Observed, Progress, Status},
        marks,
    },
    digest::short_sha256,
    kinds::Kind,
    metrics::METRICS,
    object::{Object, ObjectRef, set},
};

/// Why a pass ends early.
pub enum Halt {
    /// A survey has found something to write.
    Deferred,
    /// Something has changed since it was read.
    Stale,
    Failed(String),
}

impl Halt {
    /// For `map_err`. `what` says which call failed.
    pub fn at(what: impl std::fmt::Display) -> impl FnOnce(ApiError) -> Self {
        move |error| {
            if error.is_conflict() { Self::Stale } else { Self::Failed(format!("cannot {what}: {error}")) }
        }
    }
}

impl From<Unread> for Halt {
    fn from(unread: Unread) -> Self {
        Self::Failed(unread.to_string())
    }
}

/// What a pass has to say in the status.
pub struct Report {
    pub progress: Progress,
    pub derivation: Derivation,
    pub in_place: Vec<ObjectRef>,
    pub problems: Vec<String>,
}

impl Report {
    pub fn new(progress: Progress, problems: Vec<String>) -> Self {
        Self { progress, derivation: Derivation::default(), in_place: Vec::new(), problems }
    }
}

pub struct Pass<'a> {
    pub(super) reconciler: &'a Reconciler,
    pub key: &'a ParentKey,
    pub kind: &'static Kind,
    pub parent: Arc<Value>,
    pub lookup: Lookup,
    pub memo: &'a mut Memo,
    lane: Lane,
    /// The API server has shown `parent` to be current.
    verified: bool,
    /// A call failed, so the pass is to be repeated.
    pub failed: bool,
    pub recheck: Option<Duration>,
}

impl<'a> Pass<'a> {
    /// `None` if the parent is not stored.
    pub(super) async fn new(
        reconciler: &'a Reconciler,
        key: &'a ParentKey,
        lane: Lane,
        memo: &'a mut Memo,
    ) -> Option<Self> {
        let replica = &reconciler.replica;
        let (kind, namespace, name) = key.parts()?;
        let parent = Arc::new(replica.parents(kind)?.cache.get(namespace, name)?);
        let project = namespace
            .filter(|_| kind.lifecycle.in_project)
            .and_then(|namespace| replica.cached_project(namespace));
        let lookup = Lookup::new(replica, replica.api.clone(), project).await;
        Some(Self {
            reconciler,
            key,
            kind,
            parent,
            lookup,
            memo,
            lane,
            verified: false,
            failed: false,
            recheck: None,
        })
    }

    pub async fn run(&mut self) -> Result<(), Halt> {
        let config = self.lookup.config.clone();
        let derives = self.kind.derives(&config);
        self.memo.paused = derives && self.parent.flag(marks::PAUSED);
        match (self.kind.lifecycle.operation)(&self.parent, &config).filter(|_| derives) {
            Some(Operation::WaitForState) => Ok(()),
            Some(operation) => self.operate(operation).await,
            None if self.parent.is_deleting() => self.finalize(derives).await,
            None if derives => {
                let kept_up = async {
                    self.prepare_parent().await?;
                    self.converge().await
                };
                let kept_up = kept_up.await;
                let report = self
                    .note_failure(kept_up)?
                    .unwrap_or_else(|cause| Report::new(Progress::Failed, vec![cause]));
                self.write_status(&report, |_, _| {}).await
            }
            None => self.confirm_underived().await,
        }
    }

    /// Releases a deleted parent's companions. As long as the parent is there, its condition says why.
    async fn finalize(&mut self, derives: bool) -> Result<(), Halt> {
        let finalized = async {
            let waiting = self.release().await?;
            if waiting.is_none() {
                self.remove_finalizers().await?;
            }
            Ok(waiting)
        };
        let finalized = finalized.await;
        let problems = match self.note_failure(finalized)? {
            Ok(Some(waiting)) => waiting.problems,
            Err(cause) => vec![cause],
            Ok(None) => {
                // The answer to the write that removes the last finalizer still shows it.
                let ours = self.kind.held_finalizers(&self.parent, &self.lookup.config);
                let finalizers = self.parent.items("/metadata/finalizers").iter().filter_map(Value::as_str);
                let others: Vec<_> = finalizers.filter(|finalizer| !ours.contains(finalizer)).collect();
                if others.is_empty() {
                    return Ok(());
                }
                vec![format!("Its deletion waits for the finalizer {}", others.join(", "))]
            }
        };
        if derives {
            self.write_status(&Report::new(Progress::Terminating, problems), |_, _| {}).await
        } else {
            Ok(())
        }
    }

    /// A failed call goes into the status and the pass goes on. Any other halt ends it.
    pub fn note_failure<T>(&mut self, result: Result<T, Halt>) -> Result<Result<T, String>, Halt> {
        match result {
            Err(Halt::Failed(cause)) => {
                tracing::warn!(parent = %self.key, cause, "a call failed");
                self.failed = true;
                Ok(Err(cause))
            }
            other => other.map(Ok),
        }
    }

    /// Whether this write has to wait, because someone keeps undoing it.
    pub fn backs_off(&mut self, write: &str, content: &str) -> bool {
        let left = self.memo.backoff_remaining(write, content, Instant::now());
        left.inspect(|left| self.recheck_within(*left)).is_some()
    }

    /// Counts a write to `target`, and reports it once it has become a fight.
    pub fn note_write(&mut self, write: &str, content: &str, target: &dyn std::fmt::Display) {
        if self.memo.wrote(write, content, Instant::now()) {
            METRICS.fights.inc();
            let note = format!(
                "Something keeps changing {target}, so repair backs off. Its managedFields name the other \
                 writer, and `trellis doctor` finds a second Trellis"
            );
            self.reconciler.events.warning(&self.parent, "Fight", &note);
        }
    }

    pub fn recheck_within(&mut self, delay: Duration) {
        self.recheck = Some(self.recheck.map_or(delay, |earlier| earlier.min(delay)));
    }

    /// Call it before every write.
    pub fn may_write(&self) -> Result<(), Halt> {
        if self.lane == Lane::Survey { Err(Halt::Deferred) } else { Ok(()) }
    }

    /// Call it before a write that would be wrong if the cached parent were out of date.
    pub async fn verify_parent(&mut self) -> Result<(), Halt> {
        self.may_write()?;
        if !self.verified {
            let resource = Resource::of_parent(self.kind);
            let live = self.lookup.api.get(&resource, self.parent.namespace(), self.parent.name()).await;
            let live = live.map_err(Halt::at("read the parent"))?.ok_or(Halt::Stale)?;
            if live.resource_version() != self.parent.resource_version() {
                self.saw_parent(live);
                return Err(Halt::Stale);
            }
            self.verified = true;
        }
        Ok(())
    }

    fn saw_parent(&mut self, parent: Value) {
        if let Some(watch) = self.reconciler.replica.parents(self.kind) {
            watch.cache.refresh(parent.clone());
        }
        self.parent = Arc::new(parent);
        self.verified = true;
    }

    /// For what Trellis keeps on the parent, and another controller may keep taking away.
    pub async fn repair_parent(&mut self, write: &str, patch: Value) -> Result<(), Halt> {
        let content = short_sha256(patch.to_string(), 16);
        if !self.backs_off(write, &content) {
            self.patch_parent(patch).await?;
            self.note_write(write, &content, &write);
        }
        Ok(())
    }

    pub async fn patch_parent(&mut self, patch: Value) -> Result<(), Halt> {
        self.may_write()?;
        match self.lookup.api.merge(&Resource::of_parent(self.kind), &self.parent, patch).await {
            Err(error) if error.is_absent() => return Err(Halt::Stale),
            written => self.saw_parent(written.map_err(Halt::at("update the parent"))?),
        }
        Ok(())
    }

    /// Gives a parent that admission has not seen its finalizer, before it gets any companion.
    pub async fn prepare_parent(&mut self) -> Result<(), Halt> {
        let lifecycle = self.kind.lifecycle;
        let mut patch = (lifecycle.backfill)(&self.parent);
        let missing = (lifecycle.finalizer)(&self.parent, &self.lookup.config)
            .filter(|wanted| !self.parent.has_finalizer(wanted));
        if let Some(finalizer) = missing {
            let finalizers: Value =
                self.parent.items("/metadata/finalizers").iter().cloned().chain([finalizer.into()]).collect();
            set(patch.get_or_insert_default(), &["metadata", "finalizers"], finalizers);
        }
        match patch {
            Some(patch) => self.repair_parent("the parent's finalizers", patch).await,
            None => Ok(()),
        }
    }

    pub async fn remove_finalizers(&mut self) -> Result<(), Halt> {
        match self.kind.finalizer_removal(&self.parent, &self.lookup.config) {
            Some(patch) => self.patch_parent(patch).await,
            None => Ok(()),
        }
    }

    pub async fn remove_annotation(&mut self, key: &str) -> Result<(), Halt> {
        self.patch_parent(json!({"metadata": {"annotations": {key: null}}})).await
    }

    /// Writes the status if it differs. `more` adds to it.
    pub async fn write_status(
        &mut self,
        report: &Report,
        more: impl FnOnce(&Observed, &mut Status) + Send,
    ) -> Result<(), Halt> {
        let parent = self.parent.clone();
        self.memo.unready = Some(report.progress).filter(|progress| *progress != Progress::Ready);
        let observed = Observed {
            parent: &parent,
            progress: report.progress,
            derivation: &report.derivation,
            facts: &self.lookup.facts,
            in_place: &report.in_place,
            problems: &report.problems,
            now: Timestamp::now(),
        };
        let mut status = Status::new(&observed);
        (self.kind.lifecycle.status)(&observed, &mut status);
        more(&observed, &mut status);
        let (recheck, patch) = (status.recheck, status.patch());
        if let Some(delay) = recheck {
            self.recheck_within(delay);
        }
        let Some(patch) = patch else { return Ok(()) };
        let mut fields = patch.clone();
        set(&mut fields, &["conditions"], Value::Null);
        let attempt = |parent: &Value| format!("{} {fields}", parent["metadata"]["resourceVersion"]);
        if self.memo.pruned_status == Some(attempt(&parent)) {
            return Ok(());
        }
        let write = "the parent's status";
        let said = json!([
            parent["metadata"]["generation"],
            format!("{:?}", report.progress),
            report.problems,
            report.in_place.len()
        ]);
        let content = short_sha256(said.to_string(), 16);
        if self.backs_off(write, &content) {
            self.memo.unready = Some(Progress::Failed);
            return Ok(());
        }
        self.patch_status(patch).await?;
        self.note_write(write, &content, &write);
        let message =
            |parent| condition::find(parent, condition::READY).map(|condition| condition["message"].clone());
        if (report.progress == Progress::Failed || self.failed) && message(&parent) != message(&self.parent) {
            self.reconciler.events.warning(&parent, "CompanionsFailed", &report.problems.join(". "));
        }
        // Someone else's CRD has no room for it. Writing it again would change nothing.
        let pruned = condition::find(&self.parent, condition::READY).is_none();
        self.memo.pruned_status = pruned.then(|| attempt(&self.parent));
        Ok(())
    }

    pub async fn patch_status(&mut self, status: Value) -> Result<(), Halt> {
        self.may_write()?;
        match self.lookup.api.merge_status(&Resource::of_parent(self.kind), &self.parent, status).await {
            // The parent is gone, or its CRD has no status.
            Err(error) if error.is_absent() => {}
            written => self.saw_parent(written.map_err(Halt::at("write the status"))?),
        }
        Ok(())
    }
}
