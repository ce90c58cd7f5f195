use serde_json::{Value, json};

use crate::{
    base::{Object, Selector},
    model::{
        DefinitionProblem, PrunePolicy, marks,
        plan::{prune, repair},
        testing::*,
    },
};

/// Revocations, steps and pruning, then the sentences.
fn outcome(world: &World) -> String {
    let marked = world.marked();
    let situation = world.situation(&marked);
    let revocations =
        prune::revocations(&world.kind, &world.desired, &marked, situation.grace, world.inputs.now);
    let plan = repair::plan(&situation);
    let steps = summary(revocations.iter().chain(&plan.steps).chain(&plan.pruning.steps));
    let abandoned = plan.pruning.abandoned.iter().map(|found| format!("sweep {}", found.name()));
    let all = [steps].into_iter().chain(abandoned).chain(plan.fails).chain(plan.waits);
    all.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" | ")
}

#[track_caller]
fn table(rows: Vec<(World, &str)>) {
    for (row, (world, expected)) in rows.iter().enumerate() {
        assert_eq!(outcome(world), *expected, "row {row}");
    }
}

fn paused(world: World) -> World {
    world.with_parent(annotated(marks::PAUSED, "true"))
}

fn settled_as(definition: &str, policy: Option<PrunePolicy>, mut world: World) -> World {
    world.desired.settled.remove(definition);
    world.desired.settled.extend(policy.map(|policy| (definition.into(), policy)));
    world
}

fn waiting(definition: &str, world: World) -> World {
    let mut world = settled_as(definition, None, world);
    world.desired.waiting.push(DefinitionProblem::new(definition, String::new()));
    world
}

#[test]
fn each_difference_has_its_step() {
    let note = |patch| World::settled().changed("note", patch);
    let pending = |name, uid| World::settled().with(World::new().pending(name, uid, "11:59:00"));
    table(vec![
        (World::settled(), ""),
        (note(json!({"metadata": {"labels": {"theirs": "stays"}}})), ""),
        (note(Value::Null), "Create note"),
        (note(json!({"data": {"key": "changed"}})), "Repair note"),
        (note(json!({"metadata": {"labels": null}})), "Repair note"),
        (note(annotated(marks::DIGEST, Value::Null)), "Update note"),
        (note(annotated(marks::PARENT_UID, "before-the-restore")), "Confirm note"),
        (pending("note", "this"), "Confirm note"),
        // What a rival create wrote is rewritten before it is confirmed.
        (pending("note", "rival").changed("note", annotated(marks::DIGEST, Value::Null)), "Update note"),
        (note(annotated(marks::PARENT, "Other/x")), "ConfigMap team-dev/note belongs to Other/x"),
        (
            note(json!({"metadata": {"deletionTimestamp": NOW}})),
            "ConfigMap team-dev/note is being deleted, and will be made anew",
        ),
        (World::settled().tenants("note", json!({"data": {"theirs": "1"}})), "Adopt note"),
        (paused(note(Value::Null)), "ConfigMap team-dev/note is not as derived, and repair is paused"),
        (paused(pending("note", "this")), "Confirm note"),
    ]);
}

#[test]
fn nothing_goes_into_a_home_or_onto_a_host_that_is_not_held() {
    let without =
        |names: &[&str]| names.iter().fold(World::settled(), |world, name| world.changed(name, Value::Null));
    let anothers = annotated(marks::PARENT, "Other/x");
    table(vec![
        (without(&["team-dev", "note"]), "Create team-dev, Create note[team-dev]"),
        (without(&["host", "route", "note"]), "Create host, Create route[host], Create note"),
        (without(&["note"]).changed("team-dev", anothers.clone()), "Namespace team-dev belongs to Other/x"),
        (
            without(&["route", "note"]).changed("host", anothers),
            "Create note | ConfigMap trellis-system/host belongs to Other/x",
        ),
    ]);
}

#[test]
fn only_adopt_takes_what_would_be_lost() {
    let adopting = |mut world: World| {
        world.desired.companions.iter_mut().for_each(|companion| companion.adopt = Some(Selector::default()));
        world
    };
    let valued = || World::settled().tenants("note", json!({"data": {"key": "theirs"}}));
    let other_role = || World::settled().tenants("lead", json!({"roleRef": {"name": "edit"}}));
    assert!(
        outcome(&valued())
            .starts_with("ConfigMap team-dev/note was not made by Trellis, and has another value")
    );
    assert!(
        outcome(&other_role())
            .starts_with("RoleBinding team-dev/lead was not made by Trellis, and has another role")
    );
    table(vec![(adopting(valued()), "Adopt note"), (adopting(other_role()), "Replace lead")]);
}

#[test]
fn what_is_no_longer_desired_goes_only_when_that_is_safe() {
    let without_note = || World::settled().undesired("note");
    let leftover =
        |name, uid, time| World::settled().with(World::new().pending(name, uid, time)).undesired(name);
    let replaced = |note| World::settled().undesired("isolation").changed("note", note);
    table(vec![
        (without_note(), "Delete note"),
        (without_note().changed("note", annotated(marks::ORIGINAL, "{}")), "GiveBack note"),
        (without_note().changed("note", annotated("example.com/keep", "true")), "Unmark note"),
        (settled_as("notes", Some(PrunePolicy::Keep), without_note()), "Unmark note"),
        (settled_as("notes", Some(PrunePolicy::RevokeGrants), without_note()), ""),
        (settled_as("notes", None, without_note()), ""),
        (paused(without_note()), ""),
        (World::settled().undesired("team-dev"), "Unmark team-dev"),
        (World::settled().undesired("host").undesired("route"), "Delete route"),
        // A built-in waits for whatever may be its replacement.
        (replaced(Value::Null), "Create note, Delete isolation[note]"),
        (replaced(annotated(marks::PARENT, "Other/x")), "ConfigMap team-dev/note belongs to Other/x"),
        (leftover("note", "this", "11:59:00"), ""),
        (leftover("note", "this", "11:00:00"), "Delete note"),
        (leftover("note", "never-stored", "11:00:00"), "sweep note"),
        // An older replica wrote the home, which this one leaves to another controller.
        (
            settled_as("builtin:namespace", None, leftover("team-dev", "earlier", "11:00:00")),
            "Confirm team-dev",
        ),
    ]);
}

#[test]
fn a_grant_ends_whatever_else_holds() {
    let without = || World::settled().undesired("lead");
    let pending = |time| World::settled().with(World::new().pending("lead", "this", time)).undesired("lead");
    let lead = |patch| paused(World::settled().changed("lead", patch));
    table(vec![
        (paused(without()), "Revoke lead"),
        (without().changed("lead", annotated(marks::KEEP, "true")), "Revoke lead"),
        (settled_as("leads", None, without()), "Revoke lead"),
        (settled_as("leads", Some(PrunePolicy::RevokeGrants), without()), "Revoke lead"),
        (waiting("leads", without()), ""),
        (settled_as("leads", Some(PrunePolicy::Keep), without()), "Unmark lead"),
        (settled_as("leads", Some(PrunePolicy::Keep), pending("11:00:00")), "Revoke lead"),
        (pending("11:59:00"), ""),
        (lead(annotated(marks::DIGEST, Value::Null)), "Update lead"),
        (lead(json!({"metadata": {"deletionTimestamp": NOW}})), "Revoke lead"),
    ]);
}

#[test]
fn the_parent_records_its_homes_keep_mark_and_a_new_home_inherits_it() {
    let recorded = |is_kept: bool, record: Option<&str>| {
        let home = annotated(marks::KEEP, is_kept.then_some("true"));
        let world =
            World::settled().changed("team-dev", home).with_parent(annotated(marks::KEPT_HOME, record));
        let plan = repair::plan(&world.situation(&world.marked()));
        (summary(&plan.steps), plan.parent_patch)
    };
    assert_eq!(recorded(true, None), (String::new(), Some(annotated(marks::KEPT_HOME, "team-dev"))));
    assert_eq!(recorded(true, Some("team-dev")), (String::new(), None));
    assert_eq!(
        recorded(false, Some("team-dev")),
        (String::new(), Some(annotated(marks::KEPT_HOME, Value::Null)))
    );
    assert_eq!(recorded(false, Some("before-the-restore")), ("Patch team-dev".into(), None));
}
