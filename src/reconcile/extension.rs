//! A pass over a parent for which Trellis is the Gardener extension. The order of its steps is the contract.

use jiff::Timestamp;

use super::pass::{Halt, Pass, Report};
use crate::{
    companion::{Operation, condition::Progress, marks},
    kinds::infrastructure::companions::contract::{self, ANNOTATION},
    object::Object,
};

impl Pass<'_> {
    pub async fn operate(&mut self, operation: Operation) -> Result<(), Halt> {
        let held = !self.kind.held_finalizers(&self.parent, &self.lookup.config).is_empty();
        if operation == Operation::Delete && !held {
            return Ok(());
        }
        let paused = self.parent.flag(marks::PAUSED) && !self.parent.is_deleting();
        let due = contract::is_due(&self.parent, operation) && !paused;
        if matches!(operation, Operation::Create | Operation::Reconcile | Operation::Restore) {
            self.prepare_parent().await?;
        }
        // Before the trigger goes, so that a crash cannot lose it.
        if due && let Some(status) = contract::start(&self.parent, operation, Timestamp::now()) {
            self.patch_status(status).await?;
        }
        if contract::is_triggered(&self.parent) && !paused {
            self.remove_annotation(ANNOTATION).await?;
        }
        let worked = self.work(operation, paused).await;
        let report =
            self.note_failure(worked)?.unwrap_or_else(|cause| Report::new(Progress::Failed, vec![cause]));
        let succeeded = report.progress != Progress::Failed
            && (report.problems.is_empty() || report.progress != Progress::Terminating);
        if due && succeeded && self.parent.annotation(ANNOTATION) == Some("restore") {
            self.remove_annotation(ANNOTATION).await?;
        }
        self.report(operation, &report, due, succeeded).await?;
        if succeeded
            && matches!(operation, Operation::Migrate | Operation::Migrated | Operation::Delete)
            && !paused
        {
            let migrating = self.parent.annotation(ANNOTATION) == Some("migrate");
            self.remove_finalizers().await?;
            if migrating {
                self.remove_annotation(ANNOTATION).await?;
            }
        }
        Ok(())
    }

    async fn work(&mut self, operation: Operation, paused: bool) -> Result<Report, Halt> {
        let migrated = || {
            Report::new(
                Progress::Migrated,
                vec!["It has migrated, and gets no companions until it is restored".into()],
            )
        };
        Ok(match operation {
            Operation::Migrate if paused => {
                Report::new(Progress::Paused, vec!["The migration waits while it is paused".into()])
            }
            Operation::Migrate => match self.delete_companions().await? {
                Some(waits) => Report::new(Progress::Terminating, vec![waits]),
                None => migrated(),
            },
            Operation::Migrated | Operation::WaitForState => migrated(),
            Operation::Delete => {
                self.release().await?.unwrap_or_else(|| Report::new(Progress::Terminating, Vec::new()))
            }
            Operation::Create | Operation::Reconcile | Operation::Restore => self.converge().await?,
        })
    }

    async fn report(
        &mut self,
        operation: Operation,
        report: &Report,
        due: bool,
        succeeded: bool,
    ) -> Result<(), Halt> {
        let error = (report.progress == Progress::Failed).then(|| report.problems.join(". "));
        let finished = due && (succeeded || error.is_some());
        self.write_status(report, |observed, status| {
            if finished {
                contract::finish(
                    observed.parent,
                    operation,
                    error.as_deref().map_or(Ok(()), Err),
                    observed.now,
                    status,
                );
            }
            if finished || !due {
                status.set("observedGeneration", observed.generation());
            }
        })
        .await
    }
}
