//! Writing what a pass has found into the parent's status.

use serde_json::{Value, json};

use super::pass::{Halt, Pass};
use crate::{
    base::{ObjectRef, set, short_sha256},
    model::{Desired, Observed, Progress, Status, condition},
};

/// What a pass has to say in the status.
pub struct Report {
    pub progress: Progress,
    pub desired: Desired,
    pub in_place: Vec<ObjectRef>,
    pub problems: Vec<String>,
}

impl Report {
    pub fn new(progress: Progress, problems: Vec<String>) -> Self {
        Self { progress, desired: Desired::default(), in_place: Vec::new(), problems }
    }
}

impl Pass<'_> {
    /// Writes the status if it differs. With the parent as an operation `started` from, it also ends that operation.
    pub async fn report(&mut self, report: &Report, started: Option<&Value>) -> Result<(), Halt> {
        let (parent, hooks) = (self.parent.clone(), &self.kind.hooks);
        self.memo.unready = Some(report.progress).filter(|progress| *progress != Progress::Ready);
        self.resolver.inputs.now = jiff::Timestamp::now();
        let Report { progress, desired, in_place, problems } = report;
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

    async fn write_status(&mut self, report: &Report, patch: Value) -> Result<(), Halt> {
        let parent = self.parent.clone();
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
        match self.resolver.api.merge_status(&self.kind.resource, &self.parent, status).await {
            // The parent is gone, or its CRD has no status.
            Err(error) if error.is_absent() => {}
            written => self.saw_parent(written.map_err(Halt::at("write the status"))?),
        }
        Ok(())
    }
}
