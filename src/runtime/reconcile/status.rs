//! Says what a pass has found: in the parent's status, or in Events where that has no room for it.

use serde_json::{Value, json};

use super::pass::{Halt, Pass};
use crate::{
    base::{Object, ObjectRef, set, short_sha256},
    cluster::ApiError,
    model::{ConditionUse, Desired, Observed, Progress, Status, condition},
};

const WRITE: &str = "the parent's status";
/// If another controller removes the condition this often, Trellis gives way.
const MOST_REWRITES: u32 = 3;

/// What a pass has to say in the status.
pub struct Report {
    pub progress: Progress,
    pub desired: Desired,
    pub in_place: Vec<ObjectRef>,
    pub problems: Vec<String>,
    /// Some object that is no longer desired was still there.
    pub is_pruning: bool,
}

impl Report {
    pub fn new(progress: Progress, problems: Vec<String>) -> Self {
        Self { progress, desired: Desired::default(), in_place: Vec::new(), problems, is_pruning: false }
    }
}

impl Pass<'_> {
    /// Writes the status if it differs. With the parent as an operation `started` from, it also ends that operation.
    pub async fn report(&mut self, report: &Report, started: Option<&Value>) -> Result<(), Halt> {
        let (parent, hooks) = (self.parent.clone(), &self.kind.hooks);
        self.memo.unready = Some(report.progress).filter(|progress| *progress != Progress::Ready);
        if !self.has_condition() {
            return self.announce(report);
        }
        self.resolver.inputs.now = jiff::Timestamp::now();
        let Report { progress, desired, in_place, problems, .. } = report;
        let observed = Observed {
            parent: &parent,
            progress: *progress,
            desired,
            inputs: &self.resolver.inputs,
            in_place,
            problems,
        };
        let mut status = Status::new(&observed);
        hooks.status(&observed, &mut status);
        if self.kind.is_namespace() && condition::find(&parent, condition::READY).is_none() {
            status.omit_if_idle(&observed);
        }
        let conclusion =
            started.map(|started| hooks.conclude(started, &observed, &mut status)).unwrap_or_default();
        let (recheck, patch) = (status.recheck, status.patch());
        if let Some(delay) = recheck {
            self.recheck_within(delay);
        }
        self.write_parent(conclusion.before_status).await?;
        if let Some(patch) = patch {
            self.write_status(report, patch).await?;
        }
        self.write_parent(conclusion.after_status).await
    }

    fn has_condition(&self) -> bool {
        match self.kind.condition_use() {
            ConditionUse::Always => true,
            ConditionUse::Never => false,
            // The namespace controller rewrites the conditions of a Namespace that is going.
            ConditionUse::IfKept => {
                let is_going = self.is_gone || (self.parent.is_deleting() && !self.kind.takes_finalizer());
                let is_unkept =
                    self.memo.unkept_condition.as_ref() == Some(&self.parent["metadata"]["generation"]);
                !is_going && !is_unkept && self.resolver.served.has_status(self.kind.api())
            }
        }
    }

    /// One Event for each change of what is wrong.
    fn announce(&mut self, report: &Report) -> Result<(), Halt> {
        let (events, problems) =
            (&self.reconciler.events, Some(report.problems.join(". ")).filter(|said| !said.is_empty()));
        match &problems {
            _ if problems == self.memo.announced => {}
            Some(note) if report.progress == Progress::Failed || self.failed => {
                events.warning(&self.parent, "CompanionsFailed", note)
            }
            Some(note) => events.normal(&self.parent, "CompanionsWaiting", note),
            None => events.normal(&self.parent, "CompanionsReady", "All companions are in place"),
        }
        self.memo.announced = problems;
        Ok(())
    }

    /// The status is another controller's, and its schema or its writer will not have the condition.
    fn give_way(&mut self, report: &Report) -> Result<(), Halt> {
        self.memo.unkept_condition = Some(self.parent["metadata"]["generation"].clone());
        self.announce(report)
    }

    async fn write_status(&mut self, report: &Report, patch: Value) -> Result<(), Halt> {
        let parent = self.parent.clone();
        let mut fields = patch.clone();
        set(&mut fields, &["conditions"], Value::Null);
        let attempt = |parent: &Value| format!("{} {fields}", parent["metadata"]["resourceVersion"]);
        if self.memo.pruned_status == Some(attempt(&parent)) {
            return Ok(());
        }
        let said = json!([
            parent["metadata"]["generation"],
            format!("{:?}", report.progress),
            report.problems,
            report.in_place.len()
        ]);
        let content = short_sha256(said.to_string(), 16);
        let is_optional = self.kind.condition_use() == ConditionUse::IfKept;
        if is_optional && self.memo.repeats(WRITE, &content) >= MOST_REWRITES {
            return self.give_way(report);
        } else if self.backs_off(WRITE, &content) {
            self.memo.unready = Some(Progress::Failed);
            return Ok(());
        }
        match self.try_patch_status(patch).await? {
            Err(error) if is_optional && error.code() == Some(422) => return self.give_way(report),
            written => written.map_err(Halt::at("write the status"))?,
        }
        self.note_write(WRITE, &content, &WRITE);
        let is_dropped = condition::find(&self.parent, condition::READY).is_none();
        if is_optional && is_dropped && !report.desired.is_unselected {
            return self.give_way(report);
        }
        let message =
            |parent| condition::find(parent, condition::READY).map(|condition| condition["message"].clone());
        if (report.progress == Progress::Failed || self.failed) && message(&parent) != message(&self.parent) {
            self.reconciler.events.warning(&parent, "CompanionsFailed", &report.problems.join(". "));
        }
        // Someone else's CRD has no room for it. Writing it again would change nothing.
        self.memo.pruned_status = (is_dropped && !is_optional).then(|| attempt(&self.parent));
        Ok(())
    }

    pub async fn patch_status(&mut self, status: Value) -> Result<(), Halt> {
        self.try_patch_status(status).await?.map_err(Halt::at("write the status"))
    }

    async fn try_patch_status(&mut self, status: Value) -> Result<Result<(), ApiError>, Halt> {
        self.may_write()?;
        Ok(match self.resolver.api.merge_status(&self.kind.resource, &self.parent, status).await {
            // The parent is gone, or its CRD has no status.
            Err(error) if error.is_absent() => Ok(()),
            written => written.map(|parent| self.saw_parent(parent)),
        })
    }
}
