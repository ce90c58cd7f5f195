use serde_json::{Value, json};

use crate::{
    base::NAMESPACE,
    model::{
        Desired, claim, marks,
        plan::admission::{self, Request},
        testing::*,
    },
};

/// The waves and warnings, or the refusal.
fn outcome(mut world: World, trusted: bool, before: Option<&Desired>) -> String {
    world.inputs.answer_access(crate::model::Access::OVERRIDE, trusted);
    let request = Request { requester: "tenant", before, handled: &[], new_homes: &[] };
    match admission::plan(&world.parent(), &world.desired, request, &context(&world.inputs)) {
        Ok(plan) => plan.waves.iter().map(summary).chain(plan.warnings).collect::<Vec<_>>().join(" | "),
        Err(conflict) => format!("refused: {conflict}"),
    }
}

#[test]
fn claims_come_first_and_a_grant_waits_for_storage() {
    assert_eq!(
        outcome(World::new(), false, None),
        "Create team-dev | Create host | Create isolation, Create route, Create note | Create delivery"
    );
}

#[test]
fn an_existing_home_goes_only_to_whom_it_is_due() {
    let world = World::new();
    let bare = |metadata: Value| NAMESPACE.object(None, "team-dev", json!({"metadata": metadata}));
    let marked = |key: &str, value: &str| bare(json!({"annotations": {key: value}}));
    let leftover = world.pending("team-dev", "earlier", "11:59:00");
    let (take, leave) = ("TakeOver team-dev | Create host", "Create host |");
    let cases = [
        (leftover.clone(), take, take),
        (with(leftover, annotated(marks::PENDING_BY, "neighbour")), "pending for another user", take),
        (world.pending("team-dev", "this", "11:59:00"), leave, leave),
        (
            with(world.confirmed("team-dev"), annotated(marks::PARENT_UID, "earlier")),
            "left from an earlier parent",
            leave,
        ),
        (bare(json!({"labels": {"team": "dev"}})), leave, leave),
        (marked(marks::ADOPT_BY, "Team.example.com/dev"), leave, leave),
        (
            marked(marks::ADOPT_BY, "Team.example.com/ops"),
            "is \"Team.example.com/ops\"",
            "have to be Team.example.com/dev",
        ),
        (bare(json!({})), "nothing shows", "adopt-by=Team.example.com/dev`"),
        (marked(marks::KEPT_FROM, "Team.example.com/dev"), "was kept from an earlier parent", leave),
        (marked(marks::KEPT_FROM, "Team.example.com/ops"), "was kept when", "was kept when"),
        (marked(marks::PARENT, "Team.example.com/ops"), "belongs to Team.example.com/ops", "belongs to"),
        (bare(json!({"deletionTimestamp": NOW})), "still being deleted", "still being deleted"),
    ];
    for (home, untrusted, trusted) in cases {
        for (is_trusted, expected) in [(false, untrusted), (true, trusted)] {
            let outcome = outcome(World::new().with(home.clone()), is_trusted, None);
            let is_refusal =
                outcome.starts_with("refused") && outcome.contains(expected) && !expected.contains("Create");
            assert!(outcome.starts_with(expected) || is_refusal, "{home}: {outcome}");
        }
    }
}

#[test]
fn outside_the_home_only_the_former_controllers_object_is_taken() {
    let written_by = |manager: &str| {
        let world =
            World::new().tenants("host", json!({"metadata": {"managedFields": [{"manager": manager}]}}));
        outcome(world, true, None)
    };
    assert!(written_by("old-operator").starts_with("Create team-dev |"));
    assert!(written_by("kubectl").starts_with("refused: ConfigMap trellis-system/host exists"));
}

#[test]
fn an_update_writes_only_what_it_adds_and_is_not_refused_if_it_revokes() {
    let before = World::new().undesired("note").desired;
    assert_eq!(outcome(World::settled().changed("note", Value::Null), false, Some(&before)), "Create note");
    let homeless = World::settled().changed("note", Value::Null).changed("team-dev", Value::Null);
    assert!(outcome(homeless, false, Some(&before)).ends_with("waits until its Namespace is in place"));
    let clash = World::settled().tenants("note", json!({"data": {"key": "theirs"}}));
    assert!(
        outcome(clash, false, Some(&before)).starts_with("ConfigMap team-dev/note was not made by Trellis")
    );

    let going = || World::settled().changed("note", json!({"metadata": {"deletionTimestamp": NOW}}));
    assert!(outcome(going(), false, Some(&before)).starts_with("refused"));
    assert!(
        outcome(going().undesired("lead"), false, Some(&before))
            .starts_with("ConfigMap team-dev/note is still")
    );
}

#[test]
fn system_namespaces_are_protected() {
    let protected = |name| claim::is_protected(&NAMESPACE.named(None, name), "ops");
    assert!(protected("default") && protected("kube-new") && protected("ops"));
    assert!(!protected("ops-dev"));
}
