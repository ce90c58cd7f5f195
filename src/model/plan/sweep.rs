//! What becomes of companions whose parent is not stored. The planner must be given live answers.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::release::{is_namespace, next_to_delete};
use crate::{
    base::{Object, ObjectRef, REGISTRATION_NAME, VALIDATING, managed_fields},
    model::{Action, Context, Inputs, ParentKind, Step, claim, marks},
};

/// The webhook that sees every write into a pending Namespace.
pub const PENDING_WEBHOOK: &str = "pending.trellis.garden";
/// The API server stamps a new object's fields before admission, and the object itself after it.
const LONGEST_ADMISSION: SignedDuration = SignedDuration::from_secs(34);

/// Whether `found`, one of an absent parent's `marked` objects, may go once it is overdue. A confirmed
/// Namespace always stays, and so must its isolation.
pub fn may_sweep(kind: &ParentKind, found: &Value, marked: &[Value]) -> bool {
    let is_lasting_home = |home: &Value| {
        is_namespace(home) && !marks::is_pending(home) && found.namespace() == Some(home.name())
    };
    let is_pending =
        marks::is_pending(found) || marked.iter().any(|home| marks::is_pending_around(home, found));
    is_pending && !(kind.isolates(found) && marked.iter().any(is_lasting_home))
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

fn written(managed_fields_entry: &Value) -> Option<Timestamp> {
    managed_fields_entry.text("/time")?.parse().ok()
}

/// Trellis has not written this object since it was created, so its marks come from a backup. Some
/// backup tools restore `managedFields` too, which is why their times count. `live` must have them.
fn is_restored(live: &Value) -> bool {
    let is_recent = |entry: &Value| {
        written(entry)
            .zip(created(live))
            .is_some_and(|(written, created)| created.duration_since(written) <= LONGEST_ADMISSION)
    };
    let is_ours = |entry: &Value| {
        entry["manager"] == managed_fields::MANAGER || entry["manager"] == managed_fields::PATCH_MANAGER
    };
    !live.items("/metadata/managedFields").iter().any(|entry| is_ours(entry) && is_recent(entry))
}

/// The registration has had the webhook for pending namespaces ever since `namespace` was created. If
/// anyone but Trellis has changed it meanwhile, nobody can tell.
fn was_watched_over(namespace: &Value, inputs: &Inputs) -> bool {
    inputs.found(&VALIDATING.kind.named(None, REGISTRATION_NAME)).is_some_and(|registration| {
        let is_that_webhook =
            |hook: &Value| hook["name"] == PENDING_WEBHOOK && hook["failurePolicy"] == "Fail";
        let entries = registration.items("/metadata/managedFields").iter();
        let changes = entries.filter(|entry| entry["manager"] != managed_fields::PATCH_MANAGER).map(written);
        registration.items("/webhooks").iter().any(is_that_webhook)
            && changes.chain([created(registration)]).all(|changed| changed <= created(namespace))
    })
}

fn reason_to_spare(kind: &ParentKind, live: &Value, context: &Context) -> Option<&'static str> {
    if kind.is_kept(live) || claim::is_protected(&ObjectRef::of(live), context.own_namespace) {
        Some("it is to be kept")
    } else if is_restored(live) {
        Some("it was restored from a backup")
    } else if is_namespace(live) && !live.flag(marks::UNUSED) {
        Some("it may hold someone's work")
    } else if is_namespace(live) && !was_watched_over(live, context.inputs) {
        Some("Trellis may not have been asked about every write into it")
    } else {
        None
    }
}

#[derive(Debug, Default)]
pub struct SweepPlan {
    /// Each deletion holds only for the version that was seen, so a retry that has taken the object over wins.
    pub steps: Vec<Step>,
    /// The object that has to stay, and why. All others stay with it, except the grants.
    pub spared: Option<(Value, &'static str)>,
}

/// Deletes overdue `pending` objects that no stored parent wants.
pub fn plan(kind: &ParentKind, pending: &[Value], context: &Context) -> SweepPlan {
    let delete = |found| Step::ending(Action::Delete, found);
    let (grants, others): (Vec<_>, Vec<_>) =
        pending.iter().partition(|found| ObjectRef::of(found).kind.is_grant());
    let mut plan = SweepPlan { steps: grants.into_iter().map(delete).collect(), spared: None };
    // What is inside a Namespace goes or stays with it, whatever order its definitions ask for.
    let is_inside = |found: &Value| {
        marks::order_of(found).is_some() && others.iter().any(|home| marks::is_pending_around(home, found))
    };
    let others: Vec<_> = others.iter().copied().filter(|found| !is_inside(found)).collect();
    let mut due = next_to_delete(kind, &others);
    due.retain(|found| !found.is_deleting());
    let live: Vec<_> = due.iter().filter_map(|found| unchanged(found, context.inputs)).collect();
    plan.spared = live.iter().find_map(|&live| Some((live.clone(), reason_to_spare(kind, live, context)?)));
    if plan.spared.is_none() && live.len() == due.len() {
        plan.steps.extend(live.into_iter().map(delete));
    }
    plan
}

/// Ends the confirmed `grants` of a parent that vanished because its finalizer was removed. A grant from
/// a backup waits for its parent.
pub fn revocations(grants: &[Value], inputs: &Inputs) -> Vec<Step> {
    let live = grants.iter().filter_map(|grant| unchanged(grant, inputs));
    live.filter(|live| !is_restored(live)).map(|live| Step::ending(Action::Revoke, live)).collect()
}

/// The object with its `managedFields`, unless it has changed since it was cached.
fn unchanged<'a>(cached: &Value, inputs: &'a Inputs) -> Option<&'a Value> {
    inputs.found(&ObjectRef::of(cached)).filter(|live| live.resource_version() == cached.resource_version())
}
