//! Trellis as the Gardener extension of a `local` Infrastructure: its finalizer, and each operation's writes.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::contract::{self, ANNOTATION, OperationType};
use crate::{
    base::Object,
    builtin::Settings,
    model::{
        Conclusion, FINALIZER, Observed, Operation, ParentHooks, ParentKind, ParentWrite, Progress, Status,
        Work, marks,
    },
};

const MIGRATED: &str = "It has migrated, and gets no companions until it is restored";

pub struct InfrastructureHooks(pub Arc<Settings>);

impl InfrastructureHooks {
    /// `None` unless Trellis is this Infrastructure's extension.
    fn operation_type(&self, infrastructure: &Value) -> Option<OperationType> {
        let is_local =
            self.0.builtins.local_infrastructure && infrastructure.text("/spec/type") == Some("local");
        is_local.then(|| contract::operation(infrastructure))
    }
}

/// A pause does not hold up a deletion.
fn is_paused(infrastructure: &Value) -> bool {
    infrastructure.flag(marks::PAUSED) && !infrastructure.is_deleting()
}

impl ParentHooks for InfrastructureHooks {
    fn finalizer(&self, kind: &ParentKind, infrastructure: &Value) -> Option<&'static str> {
        if let Some(operation) = self.operation_type(infrastructure) {
            return operation.has_companions().then_some(contract::FINALIZER);
        }
        let is_aws =
            self.0.builtins.cloud_provider_config && infrastructure.text("/spec/type") == Some("aws");
        (is_aws || kind.has_defined_companions()).then_some(FINALIZER)
    }

    /// Every extension uses this finalizer's name. With the kind switched off it is ours only if the
    /// last operation was Trellis's, or Trellis has admitted it and there was none yet.
    fn shared_finalizer(&self, kind: &ParentKind, infrastructure: &Value) -> Option<&'static str> {
        let is_handled = kind.derives
            || contract::is_reported_by_trellis(infrastructure)
                .unwrap_or_else(|| infrastructure.annotation(marks::CREATED_BY).is_some());
        (is_handled && self.operation_type(infrastructure).is_some()).then_some(contract::FINALIZER)
    }

    fn has_companions(&self, infrastructure: &Value) -> bool {
        self.operation_type(infrastructure).is_none_or(OperationType::has_companions)
    }

    /// After a migration, it is the restore that brings the companions back.
    fn provisions_updates(&self, stored: &Value) -> bool {
        stored.text("/status/lastOperation/type") != Some("Migrate")
    }

    /// `observedGeneration` belongs to the type's extension.
    fn status(&self, _: &Observed, _: &mut Status) {}

    fn operation(&self, kind: &ParentKind, infrastructure: &Value, now: Timestamp) -> Option<Operation> {
        let (operation, is_paused) = (self.operation_type(infrastructure)?, is_paused(infrastructure));
        let work = match operation {
            OperationType::WaitForState => Work::Nothing,
            OperationType::Delete if kind.held_finalizers(infrastructure).is_empty() => Work::Nothing,
            OperationType::Delete => Work::Release,
            OperationType::Migrate if is_paused => {
                Work::Report(Progress::Paused, "The migration waits while it is paused")
            }
            OperationType::Migrate => Work::Withdraw(Progress::Migrated, MIGRATED),
            OperationType::Migrated => Work::Report(Progress::Migrated, MIGRATED),
            OperationType::Create | OperationType::Reconcile | OperationType::Restore => Work::Converge,
        };
        let mut first = Vec::from_iter((work == Work::Converge).then_some(ParentWrite::Prepare));
        if work != Work::Nothing && !is_paused {
            // The start is recorded before the trigger goes, so that a crash cannot lose the operation.
            let start = contract::start(infrastructure, operation, now)
                .filter(|_| contract::is_due(infrastructure, operation));
            first.extend(start.map(ParentWrite::Status));
            first.extend(
                contract::is_triggered(infrastructure).then_some(ParentWrite::RemoveAnnotation(ANNOTATION)),
            );
        }
        Some(Operation { first, work })
    }

    fn conclude(&self, started: &Value, observed: &Observed, status: &mut Status) -> Conclusion {
        let (operation, is_paused) = (contract::operation(started), is_paused(started));
        let is_due = contract::is_due(started, operation) && !is_paused;
        let error = (observed.progress == Progress::Failed).then(|| observed.problems.join(". "));
        let still_waits = observed.progress == Progress::Terminating && !observed.problems.is_empty();
        let has_succeeded = error.is_none() && !still_waits;
        let is_finished = is_due && !still_waits;
        if is_finished {
            contract::finish(observed.parent, operation, error.as_deref(), observed.inputs.now, status);
        }
        if is_finished || !is_due {
            status.set("observedGeneration", observed.generation());
        }
        let remove = |value| {
            (started.annotation(ANNOTATION) == Some(value))
                .then_some(ParentWrite::RemoveAnnotation(ANNOTATION))
        };
        let mut conclusion = Conclusion::default();
        conclusion.before_status.extend(remove("restore").filter(|_| is_due && has_succeeded));
        let lets_go =
            matches!(operation, OperationType::Migrate | OperationType::Migrated | OperationType::Delete);
        if has_succeeded && lets_go && !is_paused {
            conclusion.after_status.push(ParentWrite::RemoveFinalizers);
            conclusion.after_status.extend(remove("migrate"));
        }
        conclusion
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_real_providers_finalizer_is_never_taken_for_ours() {
        let switched_off =
            super::super::KIND.entry(&Arc::new(Settings { derive: false, ..Settings::default() }));
        let is_ours = |status: Value| {
            let metadata = json!({"annotations": {marks::CREATED_BY: "gardenlet"}});
            let infrastructure = json!({"metadata": metadata, "spec": {"type": "local"}, "status": status});
            switched_off.hooks.shared_finalizer(&switched_off, &infrastructure).is_some()
        };
        assert!(is_ours(Value::Null));
        assert!(is_ours(
            contract::start(&Value::Null, OperationType::Create, Timestamp::UNIX_EPOCH).unwrap()
        ));
        assert!(!is_ours(
            json!({"lastOperation": {"description": "Successfully reconciled Infrastructure"}})
        ));
    }
}
