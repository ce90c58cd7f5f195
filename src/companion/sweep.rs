//! What may be deleted of the companions that admission wrote for a parent that was never stored.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{claim, drift, isolation, marks, release::is_namespace};
use crate::{
    config::Config,
    object::{Object, ObjectRef},
};

/// The webhook that sees every write into a pending Namespace.
pub const GATE: &str = "pending.trellis.garden";
/// The API server stamps a new object's fields before admission, and the object itself after it.
const LONGEST_ADMISSION: SignedDuration = SignedDuration::from_secs(34);

/// Whether `found`, one of an absent parent's `marked` objects, may go once it is overdue. A confirmed
/// Namespace always stays, and so must its isolation.
pub fn may_sweep(found: &Value, marked: &[Value]) -> bool {
    let is_lasting_home = |home: &Value| {
        is_namespace(home) && !marks::is_pending(home) && found.namespace() == Some(home.name())
    };
    marks::is_pending(found) && !(isolation::is_policy(found) && marked.iter().any(is_lasting_home))
}

/// Pending for longer than `grace`. One whose time cannot be read never is.
pub fn is_overdue(object: &Value, grace: Duration, now: Timestamp) -> bool {
    let age =
        marks::pending_since(object).and_then(|since| Duration::try_from(now.duration_since(since)).ok());
    age.is_some_and(|age| age > grace)
}

fn created(object: &Value) -> Option<Timestamp> {
    object.text("/metadata/creationTimestamp")?.parse().ok()
}

/// Trellis has not written this object since it was created, so its marks come from a backup. Some
/// backup tools restore `managedFields` too, which is why their times count. `live` must have them.
pub fn is_restored(live: &Value) -> bool {
    let is_recent = |entry: &Value| {
        let written = entry.text("/time").and_then(|time| time.parse::<Timestamp>().ok());
        written
            .zip(created(live))
            .is_some_and(|(written, created)| created.duration_since(written) <= LONGEST_ADMISSION)
    };
    let is_ours =
        |entry: &Value| entry["manager"] == drift::MANAGER || entry["manager"] == drift::PATCH_MANAGER;
    !live.items("/metadata/managedFields").iter().any(|entry| is_ours(entry) && is_recent(entry))
}

/// Why an overdue pending object stays. `registration` is Trellis's validating one, if it exists.
pub fn reason_to_spare(
    live: &Value,
    registration: Option<&Value>,
    own_namespace: &str,
) -> Option<&'static str> {
    let is_gate = |hook: &Value| hook["name"] == GATE && hook["failurePolicy"] == "Fail";
    let was_gated = registration.is_some_and(|registration| {
        registration.items("/webhooks").iter().any(is_gate) && created(registration) <= created(live)
    });
    if marks::is_kept(live) || claim::is_protected(&ObjectRef::of(live), own_namespace) {
        Some("it is to be kept")
    } else if is_restored(live) {
        Some("it was restored from a backup")
    } else if is_namespace(live) && !live.flag(marks::UNUSED) {
        Some("it may hold someone's work")
    } else if is_namespace(live) && !was_gated {
        Some("Trellis has not been asked about every write into it")
    } else {
        None
    }
}

/// A platform puts this object into every namespace, so it is nobody's work. One with a finalizer does
/// not pass for that: it could keep the Namespace from ever going.
pub fn is_platform_object(config: &Config, object: &Value) -> bool {
    let name = format!("{}/{}", object.text("/kind").unwrap_or_default(), object.name());
    let of_kubernetes = ["ServiceAccount/default", "ConfigMap/kube-root-ca.crt"].contains(&name.as_str());
    (of_kubernetes || config.reconciler.platform_objects.contains(&name))
        && object.items("/metadata/finalizers").is_empty()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::companion::testing::Case;

    #[test]
    fn a_pending_policy_is_swept_only_with_its_namespace() {
        let case = Case::kubexcloud("dev");
        let pending = |kind| {
            marks::pending(&case.companion(kind), &case.owner(), None, "tenant", Timestamp::UNIX_EPOCH)
        };
        assert!(may_sweep(&pending("NetworkPolicy"), &[pending("Namespace")]));
        assert!(!may_sweep(&pending("NetworkPolicy"), &[case.confirmed("Namespace")]));
        assert!(!may_sweep(&case.confirmed("NetworkPolicy"), &[pending("Namespace")]));
    }

    #[test]
    fn a_restored_or_unreadable_pending_mark_is_not_overdue() {
        let now: Timestamp = "2026-01-01T12:00:00Z".parse().unwrap();
        let overdue = |since: &str, created: &str| {
            let metadata = json!({"creationTimestamp": created, "labels": {marks::PENDING: "true"}, "annotations": {marks::PENDING_SINCE: since}});
            is_overdue(&json!({"metadata": metadata}), Duration::from_secs(120), now)
        };
        assert!(overdue("2026-01-01T11:00:00Z", "2026-01-01T11:00:00Z"));
        assert!(!overdue("2026-01-01T11:00:00Z", "2026-01-01T11:59:00Z"));
        assert!(!overdue("yesterday", "2026-01-01T11:00:00Z"));
    }

    #[test]
    fn a_namespace_is_swept_only_if_it_is_known_to_be_unused() {
        let case = Case::kubexcloud("dev");
        let at = |time: &str| format!("2026-01-01T{time}Z");
        let reason = |metadata: Value, registered: &str, policy: &str| {
            let mut live = marks::pending(
                &case.companion("Namespace"),
                &case.owner(),
                None,
                "tenant",
                Timestamp::UNIX_EPOCH,
            );
            let written = json!([{"manager": "trellis", "time": at("12:00:00")}]);
            json_patch::merge(
                &mut live,
                &json!({"metadata": {"creationTimestamp": at("12:00:01"), "managedFields": written}}),
            );
            json_patch::merge(&mut live, &json!({"metadata": metadata}));
            let registration = json!({
                "metadata": {"creationTimestamp": at(registered)},
                "webhooks": [{"name": GATE, "failurePolicy": policy}],
            });
            reason_to_spare(&live, Some(&registration), "trellis-system").unwrap_or("swept")
        };
        let changed = |metadata| reason(metadata, "11:00:00", "Fail");
        assert_eq!(changed(json!({})), "swept");
        assert!(changed(json!({"annotations": {marks::UNUSED: null}})).contains("someone's work"));
        assert!(changed(json!({"creationTimestamp": at("13:00:00")})).contains("restored"));
        assert!(
            changed(json!({"managedFields": [{"manager": "velero", "time": at("12:00:01")}]}))
                .contains("restored")
        );
        assert!(reason(json!({}), "12:30:00", "Fail").contains("every write"));
        assert!(reason(json!({}), "11:00:00", "Ignore").contains("every write"));
    }
}
