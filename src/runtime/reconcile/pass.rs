//! One pass over one parent: what it starts from, and its writes to the parent itself.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    Reconciler,
    memo::{Memo, Unlisted},
    queue::Priority,
    status::Report,
};
use crate::{
    base::{Object, short_sha256},
    cluster::ApiError,
    model::{Action, Operation, ParentKey, ParentKind, ParentWrite, Progress, Step, Work, marks},
    runtime::resolver::{Caches, ReadError, Resolver},
    telemetry::METRICS,
};

/// Why a pass ends early.
pub enum Halt {
    /// A resync, which writes nothing, has found something to write.
    Deferred,
    /// Something has changed since it was read.
    Stale,
    /// The rest has to wait for this long.
    TooEarly(Duration),
    Failed(String),
}

impl Halt {
    /// For `map_err`. `what` says which call failed.
    pub fn at(what: impl std::fmt::Display) -> impl FnOnce(ApiError) -> Self {
        move |error| {
            if error.is_conflict() { Self::Stale } else { Self::Failed(format!("cannot {what}: {error}")) }
        }
    }

    /// For `map_err` on the executor's result.
    pub fn of(step: &Step) -> impl FnOnce(ApiError) -> Self {
        move |error| match error.unknown_field() {
            _ if error.is_conflict() => Self::Stale,
            Some(field) => Self::Failed(format!("{}: unknown field {field:?}", step.failed())),
            None if step.action == Action::Revoke && error.code() == Some(403) => Self::Failed(format!(
                "{} is no longer derived but still in force: {error}. If definition {:?} was deleted, add it again \
                 with `retired: true`. If its role has changed, list the old one under `bind`",
                step.id, step.definition
            )),
            None => Self::Failed(format!("{}: {error}", step.failed())),
        }
    }
}

impl From<ReadError> for Halt {
    fn from(error: ReadError) -> Self {
        Self::Failed(error.to_string())
    }
}

pub struct Pass<'a> {
    pub(super) reconciler: &'a Reconciler,
    pub key: &'a ParentKey,
    pub kind: &'a ParentKind,
    pub parent: Arc<Value>,
    pub resolver: Resolver<'a>,
    pub memo: &'a mut Memo,
    pub(super) priority: Priority,
    /// It has been deleted, and had no finalizer to hold it. `parent` is how it was last seen.
    pub is_gone: bool,
    /// The API server has shown `parent` to be current.
    verified: bool,
    /// A call failed, so the pass is to be repeated.
    pub failed: bool,
    pub recheck: Option<Duration>,
}

impl<'a> Pass<'a> {
    /// `None` if the parent is not stored, and leaves nothing to do.
    pub(super) async fn new(
        reconciler: &'a Reconciler,
        key: &'a ParentKey,
        caches: &'a dyn Caches,
        priority: Priority,
        memo: &'a mut Memo,
    ) -> Result<Option<Self>, Halt> {
        let cluster = &reconciler.cluster;
        let Some((kind, id)) = cluster.catalog().locate(key) else { return Ok(None) };
        let (namespace, name) = (id.namespace.as_deref(), &id.name);
        let (parent, is_gone, verified) = match (
            cluster.parents(kind.api()).and_then(|watch| watch.cache.get(namespace, name)),
            &memo.unlisted,
        ) {
            (Some(listed), _) => {
                memo.unlisted = None;
                (Arc::new(listed), false, false)
            }
            (None, None) => return Ok(None),
            (None, Some(unlisted)) => {
                match (
                    cluster
                        .api
                        .get(&kind.resource, namespace, name)
                        .await
                        .map_err(Halt::at("read the parent"))?,
                    unlisted,
                ) {
                    (Some(live), _) => (Arc::new(live), false, true),
                    (None, Unlisted::Left(last)) if !kind.takes_finalizer() => (last.clone(), true, true),
                    (None, _) => return Ok(None),
                }
            }
        };
        let resolver = cluster.resolver(cluster.api.clone(), caches).await;
        Ok(Some(Self {
            reconciler,
            key,
            kind,
            parent,
            resolver,
            memo,
            priority,
            is_gone,
            verified,
            failed: false,
            recheck: None,
        }))
    }

    pub async fn run(&mut self) -> Result<(), Halt> {
        let (kind, derives) = (self.kind, self.kind.derives);
        self.memo.paused = derives && self.parent.flag(marks::PAUSED);
        self.count_broken_rules().await;
        match kind.hooks.operation(kind, &self.parent, Timestamp::now()).filter(|_| derives) {
            Some(operation) => self.operate(operation).await?,
            None if self.parent.is_deleting() || self.is_gone || (kind.is_declared() && !derives) => {
                self.finalize().await?
            }
            None if derives => {
                let converged = self.converge_living().await;
                let report = self.report_or_failure(converged)?;
                self.report(&report, None).await?;
            }
            None => self.confirm_underived().await?,
        }
        if self.recheck.is_none() && !self.failed && self.memo.unlisted.is_some() {
            *self.memo = Memo::default();
        }
        Ok(())
    }

    async fn count_broken_rules(&mut self) {
        let (kind, parent) = (self.kind, self.parent.clone());
        if let Ok(broken) = self.resolver.resolve(|context| kind.broken_rules(&parent, context.inputs)).await
        {
            self.memo.broken_rules =
                broken.into_iter().filter_map(|violation| Some(violation.rule?.name)).collect();
        }
    }

    /// An object that the kind's selectors no longer pick loses its companions, and then the finalizer.
    async fn converge_living(&mut self) -> Result<Report, Halt> {
        let (kind, parent) = (self.kind, self.parent.clone());
        if self.resolver.resolve(|context| kind.gives_companions_to(&parent, context)).await? {
            self.write_parent(vec![ParentWrite::Prepare]).await?;
            return self.converge().await;
        }
        let report = self.converge().await?;
        if report.is_pruning {
            self.recheck_within(Duration::from_secs(1));
        } else if report.progress == Progress::Ready {
            self.write_parent(vec![ParentWrite::RemoveFinalizers]).await?;
        }
        Ok(report)
    }

    /// The pass of a kind that has a protocol of its own.
    async fn operate(&mut self, Operation { first, work }: Operation) -> Result<(), Halt> {
        let started = self.parent.clone();
        self.write_parent(first).await?;
        let worked = match work {
            Work::Nothing => return Ok(()),
            Work::Converge => self.converge().await,
            Work::Release => self.release().await.map(|waits| Report::new(Progress::Terminating, waits)),
            Work::Withdraw(progress, message) => self.withdraw().await.map(|waits| match waits {
                Some(waits) => Report::new(Progress::Terminating, vec![waits]),
                None => Report::new(progress, vec![message.into()]),
            }),
            Work::Report(progress, message) => Ok(Report::new(progress, vec![message.into()])),
        };
        let report = self.report_or_failure(worked)?;
        self.report(&report, Some(&started)).await
    }

    /// Releases a deleted parent's companions. As long as the parent is there, its condition says why.
    async fn finalize(&mut self) -> Result<(), Halt> {
        let finalized = async {
            let waits = self.release().await?;
            if waits.is_empty() && !self.is_gone {
                self.write_parent(vec![ParentWrite::RemoveFinalizers]).await?;
            }
            Ok(waits)
        };
        let finalized = finalized.await;
        let mut problems = Vec::new();
        let waits = self.note_failure(finalized, &mut problems)?;
        problems.extend(waits.into_iter().flatten());
        let others = self.kind.others_finalizers(&self.parent);
        if problems.is_empty() && !others.is_empty() && !self.kind.is_declared() {
            problems.push(format!("Its deletion waits for the finalizer {}", others.join(", ")));
        }
        if self.kind.derives && !problems.is_empty() {
            self.report(&Report::new(Progress::Terminating, problems), None).await?;
        } else if self.kind.is_declared() {
            self.memo.unready = None;
        }
        Ok(())
    }

    fn report_or_failure(&mut self, result: Result<Report, Halt>) -> Result<Report, Halt> {
        let mut failures = Vec::new();
        Ok(self
            .note_failure(result, &mut failures)?
            .unwrap_or_else(|| Report::new(Progress::Failed, failures)))
    }

    /// A failed call is added to `failures`, for the status, and the pass goes on. Any other halt ends it.
    pub fn note_failure<T>(
        &mut self,
        result: Result<T, Halt>,
        failures: &mut Vec<String>,
    ) -> Result<Option<T>, Halt> {
        match result {
            Err(Halt::Failed(cause)) => {
                tracing::warn!(parent = %self.key, cause, "a call failed");
                self.failed = true;
                failures.push(cause);
                Ok(None)
            }
            other => other.map(Some),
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
        if self.priority == Priority::Resync { Err(Halt::Deferred) } else { Ok(()) }
    }

    /// Call it before a write that would be wrong if the cached parent were out of date.
    pub async fn verify_parent(&mut self) -> Result<(), Halt> {
        self.may_write()?;
        if !self.verified {
            let live =
                self.resolver.api.get(&self.kind.resource, self.parent.namespace(), self.parent.name()).await;
            let live = live.map_err(Halt::at("read the parent"))?.ok_or(Halt::Stale)?;
            if live.resource_version() != self.parent.resource_version() {
                self.saw_parent(live);
                return Err(Halt::Stale);
            }
            self.verified = true;
        }
        Ok(())
    }

    pub fn saw_parent(&mut self, parent: Value) {
        if let Some(watch) = self.reconciler.cluster.parents(self.kind.api()) {
            watch.cache.refresh(parent.clone());
        }
        self.parent = Arc::new(parent);
        self.verified = true;
    }

    /// Its watch is current, as far as can be known.
    pub fn is_parent_fresh(&self) -> bool {
        self.reconciler.cluster.parents(self.kind.api()).is_some_and(|watch| watch.is_fresh())
    }

    /// For what Trellis keeps on the parent, and another controller may keep taking away. Returns whether it wrote.
    pub async fn repair_parent(&mut self, write: &str, patch: Value) -> Result<bool, Halt> {
        let content = short_sha256(patch.to_string(), 16);
        if self.backs_off(write, &content) {
            return Ok(false);
        }
        self.patch_parent(patch).await?;
        self.note_write(write, &content, &write);
        Ok(true)
    }

    async fn patch_parent(&mut self, patch: Value) -> Result<(), Halt> {
        self.may_write()?;
        match self.resolver.api.merge(&self.kind.resource, &self.parent, patch).await {
            Err(error) if error.is_absent() => return Err(Halt::Stale),
            written => self.saw_parent(written.map_err(Halt::at("update the parent"))?),
        }
        Ok(())
    }

    pub async fn write_parent(&mut self, writes: Vec<ParentWrite>) -> Result<(), Halt> {
        for write in writes {
            match write {
                ParentWrite::Prepare => {
                    if let Some(patch) = self.kind.preparation(&self.parent) {
                        self.repair_parent("the parent's finalizers", patch).await?;
                    }
                }
                ParentWrite::RemoveFinalizers => {
                    if let Some(patch) = self.kind.finalizer_removal(&self.parent) {
                        self.patch_parent(patch).await?;
                    }
                }
                ParentWrite::RemoveAnnotation(key) => {
                    self.patch_parent(json!({"metadata": {"annotations": {key: null}}})).await?
                }
                ParentWrite::Status(status) => self.patch_status(status).await?,
            }
        }
        Ok(())
    }
}
