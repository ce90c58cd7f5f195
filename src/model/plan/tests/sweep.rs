use serde_json::{Value, json};

use crate::{
    base::{Object, ObjectRef, REGISTRATION_NAME, VALIDATING},
    model::{
        Catalog, marks,
        plan::{
            pending::{self, Passage},
            sweep,
        },
        testing::*,
    },
};

fn at(time: &str) -> String {
    format!("2026-01-01T{time}Z")
}

/// What a create that was never stored has left.
fn leftovers() -> World {
    let registration = json!({
        "metadata": {"creationTimestamp": at("10:00:00")},
        "webhooks": [{"name": sweep::PENDING_WEBHOOK, "failurePolicy": "Fail"}],
    });
    let world = World::new().with(VALIDATING.kind.object(None, REGISTRATION_NAME, registration));
    ["team-dev", "isolation", "lead"].iter().fold(world, |world, name| {
        let leftover = world.pending(name, "never-stored", "11:00:00");
        world.with(leftover)
    })
}

#[test]
fn a_namespace_is_swept_only_if_it_is_known_to_be_unused() {
    let home = |patch| leftovers().changed("team-dev", patch);
    let registration = |patch| leftovers().changed(REGISTRATION_NAME, patch);
    let written = |manager: &str, time| json!({"metadata": {"managedFields": [{"manager": manager, "time": at(time)}]}});
    let cases = [
        (leftovers(), None),
        (registration(written("trellis-patch", "11:30:00")), None),
        (home(annotated(marks::KEEP, "true")), Some("to be kept")),
        (home(annotated(marks::UNUSED, Value::Null)), Some("someone's work")),
        (home(json!({"metadata": {"creationTimestamp": at("11:30:00")}})), Some("restored")),
        (home(written("velero", "11:00:00")), Some("restored")),
        (registration(Value::Null), Some("every write")),
        (registration(written("helm", "11:30:00")), Some("every write")),
        (registration(json!({"metadata": {"creationTimestamp": at("11:30:00")}})), Some("every write")),
        (
            registration(json!({"webhooks": [{"name": sweep::PENDING_WEBHOOK, "failurePolicy": "Ignore"}]})),
            Some("every write"),
        ),
    ];
    for (row, (world, reason)) in cases.into_iter().enumerate() {
        let plan = sweep::plan(&world.kind, &world.marked(), &context(&world.inputs));
        let expected = if reason.is_some() { "Delete lead" } else { "Delete lead, Delete team-dev" };
        assert_eq!(summary(&plan.steps), expected, "row {row}");
        assert!(plan.spared.map_or("", |(_, why)| why).contains(reason.unwrap_or_default()), "row {row}");
    }
}

#[test]
fn a_pending_policy_is_swept_only_with_its_namespace() {
    let world = World::new();
    let pending = |name| world.pending(name, "never-stored", "11:00:00");
    assert!(sweep::may_sweep(&world.kind, &pending("isolation"), &[pending("team-dev")]));
    assert!(!sweep::may_sweep(&world.kind, &pending("isolation"), &[world.confirmed("team-dev")]));
    assert!(
        sweep::may_sweep(&world.kind, &world.confirmed("note"), &[pending("team-dev")]),
        "it is pending with its home"
    );
    assert!(
        !sweep::may_sweep(&world.kind, &world.confirmed("host"), &[pending("team-dev")]),
        "it is outside the home"
    );
}

#[test]
fn a_restored_or_unreadable_pending_mark_is_not_overdue() {
    let overdue = |patch| {
        let found = with(World::new().pending("note", "any", "11:00:00"), patch);
        sweep::is_overdue(&found, std::time::Duration::from_secs(120), NOW.parse().unwrap())
    };
    assert!(overdue(json!({})));
    assert!(!overdue(json!({"metadata": {"creationTimestamp": at("11:59:00")}})));
    assert!(!overdue(annotated(marks::PENDING_SINCE, "yesterday")));
}

#[test]
fn an_orphaned_grant_ends_unless_it_is_from_a_backup() {
    let revoked = |world: World| {
        let grants: Vec<_> = world.marked().into_iter().filter(|found| found.name() == "lead").collect();
        summary(&sweep::revocations(&grants, &world.inputs))
    };
    assert_eq!(revoked(leftovers()), "Revoke lead");
    assert_eq!(revoked(leftovers().changed("lead", json!({"metadata": {"managedFields": null}}))), "");
}

#[test]
fn only_a_stored_parent_or_trust_opens_a_pending_namespace() {
    let catalog = Catalog { kinds: vec![team_kind().into()], ..Catalog::default() };
    let passage = |mut world: World, stored_uid: Option<&str>, trusted| {
        let stored = stored_uid.map(|uid| with(world.object.clone(), json!({"metadata": {"uid": uid}})));
        world.inputs.answer(ObjectRef::of(&world.object), stored);
        world.inputs.answer_access(crate::model::Access::OVERRIDE, trusted);
        match pending::plan(&catalog, "team-dev", &context(&world.inputs)) {
            Passage::Allow => "allow".into(),
            Passage::AllowAfter(step) => summary([&*step]),
            Passage::Refuse(_) => "refuse".into(),
        }
    };
    assert_eq!(passage(World::settled(), None, false), "allow");
    assert_eq!(passage(leftovers(), None, false), "refuse");
    assert_eq!(passage(leftovers(), None, true), "Patch team-dev");
    assert_eq!(passage(leftovers(), Some("never-stored"), false), "Confirm team-dev");
    assert_eq!(passage(leftovers(), Some("a-rival"), false), "Patch team-dev");
    let used = || leftovers().changed("team-dev", annotated(marks::UNUSED, Value::Null));
    assert_eq!([passage(used(), None, true), passage(used(), None, false)], ["allow", "refuse"]);
}
