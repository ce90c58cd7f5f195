//! Gardener's extension contract: which operation is due, and how it is reported.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    base::Object,
    model::{Status, condition},
};

pub const FINALIZER: &str = "extensions.gardener.cloud/infrastructure";
pub const ANNOTATION: &str = "gardener.cloud/operation";

/// Starts each description, and so tells our operations from another extension's.
const SIGNATURE: &str = "Trellis: ";

/// The operations of the contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperationType {
    WaitForState,
    Migrate,
    Migrated,
    Delete,
    Restore,
    Create,
    Reconcile,
}

impl OperationType {
    pub fn has_companions(self) -> bool {
        !matches!(self, Self::WaitForState | Self::Migrate | Self::Migrated)
    }
}

fn last<'a>(object: &'a Value, field: &str) -> Option<&'a str> {
    object["status"]["lastOperation"][field].as_str()
}

pub fn operation(object: &Value) -> OperationType {
    let succeeded = last(object, "state") == Some("Succeeded");
    match (object.annotation(ANNOTATION), last(object, "type")) {
        (Some("wait-for-state"), _) => OperationType::WaitForState,
        (Some("migrate"), _) => OperationType::Migrate,
        _ if object.is_deleting() => OperationType::Delete,
        (Some("restore"), _) => OperationType::Restore,
        (_, None) => OperationType::Create,
        (_, Some("Create")) if !succeeded => OperationType::Create,
        (_, Some("Restore")) if !succeeded => OperationType::Restore,
        (_, Some("Migrate")) if !succeeded => OperationType::Migrate,
        (_, Some("Migrate")) => OperationType::Migrated,
        _ => OperationType::Reconcile,
    }
}

/// The operation is to be reported. Repairs between operations are not.
pub fn is_due(object: &Value, operation: OperationType) -> bool {
    match operation {
        OperationType::WaitForState | OperationType::Migrated => false,
        OperationType::Reconcile => is_triggered(object) || last(object, "state") != Some("Succeeded"),
        _ => true,
    }
}

/// `None` if there was no operation yet.
pub fn is_reported_by_trellis(object: &Value) -> Option<bool> {
    Some(last(object, "description")?.starts_with(SIGNATURE))
}

pub fn is_triggered(object: &Value) -> bool {
    object.annotation(ANNOTATION) == Some("reconcile")
}

fn last_operation(
    operation: OperationType,
    state: &str,
    progress: u8,
    description: &str,
    now: Timestamp,
) -> Value {
    json!({
        "type": format!("{operation:?}"), "state": state, "progress": progress,
        "description": format!("{SIGNATURE}{description}"), "lastUpdateTime": condition::rfc3339(now),
    })
}

/// The status patch that starts an operation. A retry has none, or it would flap with each failure.
pub fn start(object: &Value, operation: OperationType, now: Timestamp) -> Option<Value> {
    let retry =
        last(object, "type") == Some(&format!("{operation:?}")) && last(object, "state") != Some("Succeeded");
    (!retry).then(|| json!({"lastOperation": last_operation(operation, "Processing", 1, "The operation has started.", now)}))
}

pub fn finish(
    object: &Value,
    operation: OperationType,
    error: Option<&str>,
    now: Timestamp,
    status: &mut Status,
) {
    match error {
        None => {
            status.set(
                "lastOperation",
                last_operation(operation, "Succeeded", 100, "The operation has succeeded.", now),
            );
            status.set("lastError", Value::Null);
        }
        Some(error)
            if last(object, "state") == Some("Error")
                && object.text("/status/lastError/description") == Some(error) => {}
        Some(error) => {
            status.set("lastOperation", last_operation(operation, "Error", 50, error, now));
            status.set("lastError", json!({"description": error, "lastUpdateTime": condition::rfc3339(now)}));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_matching_row_wins() {
        use OperationType::*;
        let rows = [
            ("wait-for-state", true, "Create", "Succeeded", WaitForState),
            ("migrate", true, "Create", "Succeeded", Migrate),
            ("restore", true, "Migrate", "Succeeded", Delete),
            ("restore", false, "Migrate", "Succeeded", Restore),
            ("reconcile", false, "Migrate", "Succeeded", Migrated),
            ("", false, "Migrate", "Error", Migrate),
            ("", false, "Restore", "Processing", Restore),
            ("", false, "Create", "Error", Create),
            ("reconcile", false, "Create", "Succeeded", Reconcile),
        ];
        for (annotation, deleting, kind, state, expected) in rows {
            let object = json!({
                "metadata": {"annotations": {ANNOTATION: annotation}, "deletionTimestamp": deleting.then_some("now")},
                "status": {"lastOperation": {"type": kind, "state": state}},
            });
            assert_eq!(operation(&object), expected, "{object}");
        }
        assert_eq!(operation(&json!({})), Create);
    }
}
