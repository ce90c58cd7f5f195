use serde_json::{Value, json};

use crate::{
    base::{CRDS, NAMESPACE},
    model::{
        Group, Question, marks,
        plan::release::{self, ReleasePlan},
        testing::*,
    },
};

const DELETED: &str = "Revoke lead | Delete delivery | Delete team-dev | Delete host";
const KEPT: &str =
    "Revoke lead, Unmark note, Unmark host, Unmark delivery, Unmark isolation, Unmark route, Unmark team-dev";

fn plan(world: &World, cached: &[Value]) -> ReleasePlan {
    release::plan(&world.parent(), &world.desired, cached, &context(&world.inputs))
}

fn outcome_from(world: &World, cached: &[Value]) -> String {
    match plan(world, cached) {
        ReleasePlan::WaitFor(resident) => format!("wait for {resident}"),
        ReleasePlan::Release(plan) => {
            [&plan.steps].into_iter().chain(&plan.deletions).map(summary).collect::<Vec<_>>().join(" | ")
        }
    }
}

fn outcome(world: &World) -> String {
    outcome_from(world, &world.marked())
}

#[test]
fn companions_go_in_order_even_if_the_caches_lack_them() {
    assert_eq!(outcome(&World::settled()), DELETED);
    assert_eq!(outcome_from(&World::settled(), &[]), DELETED);
}

#[test]
fn any_doubt_keeps_all_but_the_grants() {
    let going = json!({"metadata": {"deletionTimestamp": NOW}});
    let home = |key, value: &str| World::settled().changed("team-dev", annotated(key, value));
    let mut switched_off = World::settled();
    switched_off.kind.derives = false;
    let doubts = [
        home(marks::KEEP, "true"),
        home("example.com/keep", "1"),
        home(marks::PARENT_UID, "an-earlier-parent"),
        World::settled().with_parent(annotated(marks::KEEP, "true")),
        World::settled().with_parent(annotated(marks::KEPT_HOME, "before-the-restore")),
        World::settled().with_parent(json!({"metadata": {"finalizers": ["orphan"]}})),
        World::settled().with(CRDS.kind.object(None, "teams.example.com", going.clone())),
        World::settled()
            .with_parent(json!({"metadata": {"namespace": "org"}}))
            .with(NAMESPACE.object(None, "org", going)),
        switched_off,
    ];
    for (row, world) in doubts.iter().enumerate() {
        assert_eq!(outcome(world), KEPT, "row {row}");
    }
    let unmarked = World::settled().changed("team-dev", annotated(marks::PARENT, Value::Null));
    assert_eq!(outcome(&unmarked), KEPT.replace(", Unmark team-dev", ""));
}

#[test]
fn a_resident_holds_it_up() {
    let mut world = World::settled();
    world.inputs.answer_selection(Question::AnyIn(MEMBER, "team-dev".into()), vec!["first".into()]);
    assert_eq!(outcome(&world), "wait for Member team-dev/first");
}

#[test]
fn what_is_not_this_parents_to_delete_stays() {
    let marks = World::new().confirmed("team-dev");
    let namespace = |name: &str| {
        with(
            marks.clone(),
            json!({"metadata": {"name": name, "annotations": {marks::DIGEST: null, marks::COMPANION: null}}}),
        )
    };
    let strays = World::settled().with(namespace("stray")).with(namespace("kube-system"));
    assert_eq!(outcome(&strays), DELETED.replace("lead", "lead, Unmark stray"));

    let mut disowned = World::settled();
    disowned.kind.groups.push(Group { definition: "builtin:routing", is_on: false, is_replaceable: true });
    assert_eq!(outcome(&disowned), DELETED.replace(" | Delete host", ""));

    let borrowed = annotated(marks::ORIGINAL, "{}");
    let world = World::settled().changed("note", borrowed.clone()).changed("host", borrowed);
    let ReleasePlan::Release(plan) = plan(&world, &world.marked()) else {
        panic!("nothing lives in the home")
    };
    assert_eq!(summary(&plan.steps), "Revoke lead, GiveBack note, GiveBack host");
    assert_eq!(summary(plan.steps.iter().filter(|step| step.is_required)), "GiveBack host");
}

#[test]
fn a_wait_for_a_deletion_times_out_after_two_minutes() {
    let deleted = serde_json::json!({"kind": "Delivery", "metadata": {"name": "it", "deletionTimestamp": "2026-01-01T12:00:00Z", "finalizers": ["a/b"]}});
    let at = |time: &str| {
        crate::model::plan::release::lingering(&deleted, &[], format!("2026-01-01T{time}Z").parse().unwrap())
    };
    assert_eq!(at("12:01:59"), "It waits until Delivery it is gone");
    assert_eq!(
        at("12:02:00"),
        "TimedOut: Delivery it is not gone two minutes after its deletion. Check the controller of its finalizer a/b"
    );
}
