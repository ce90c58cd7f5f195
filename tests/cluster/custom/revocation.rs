//! Access that is no longer derived ends, whatever a tenant does.

use serde_json::{Value, json};

use super::{definition, labelled, viewer};
use crate::{
    harness::{fixtures::*, *},
    support::*,
};

const HOME: &str = "kxc-proj-dev";

/// One binding that names the user in the annotation `lead`, with the role in `role`.
fn lead() -> Value {
    let role = "${object.metadata.annotations.?role.orValue('view')}";
    let keys = json!({"required": false, "bind": ["view", "edit"], "object": {"roleRef": {"name": role}}});
    with(viewer("lead", "${object.metadata.annotations.lead}"), keys)
}

fn on_label(name: &str, definition: Value) -> Value {
    with(definition, json!({"selector": {"matchLabels": {name: "yes"}}}))
}

#[test]
fn no_pause_finalizer_quota_or_failure_keeps_a_grant() {
    let cluster = Cluster::start();
    let note = on_label("note", definition("note", CONFIG_MAP, json!({})));
    let definitions = [on_label("guest", viewer("guest", "guest")), lead(), note];
    let mut trellis = cluster.run_trellis(brisk(json!({"companions": definitions})));
    let project = with(labelled("dev", json!({"guest": "yes"})), annotated("lead", "first"));
    let path = path_of(&cluster.create_ready(&project));
    let expect = |user: &str, access: bool| {
        eventually(&format!("{user} has access: {access}"), || cluster.has_access(user, HOME) == access);
    };
    expect("guest", true);

    let tenant = cluster.writer("tenant");
    let hold = |name: &str| {
        tenant
            .patch(ROLE_BINDING.at(HOME, name), json!({"metadata": {"finalizers": ["example.com/mine"]}}))
            .ok()
    };
    hold("guest");
    let old_lead = hold("lead");
    // The update that revokes also brings a companion, which this quota refuses.
    let full = json!({"spec": {"hard": {"configmaps": "0"}}});
    let quota = tenant.create(&with(object(RESOURCE_QUOTA, Some(HOME), "full"), full)).ok();
    cluster.wait_for(path_of(&quota), "is in force", |quota| !quota["status"]["used"].is_null());
    let revoking = json!({"metadata": {"labels": {"guest": null, "note": "yes"}}});
    cluster.patch(&path, revoking).ok();
    expect("guest", false);
    tenant.delete(path_of(&quota)).ok();

    tenant.patch(&path, annotated(PAUSED, "true")).ok();
    trellis.wait_for_gauge("trellis_parents_paused", 1);
    cluster.patch(&path, annotated("lead", "second")).ok();
    expect("first", false);
    cluster.patch(&path, annotated("role", "edit")).ok();
    eventually("the binding to the old role is gone", || {
        cluster.get(path_of(&old_lead)).is_none_or(|now| uid(&now) != uid(&old_lead))
    });
    let resumed = json!({"metadata": {"labels": {"guest": "yes"}, "annotations": {PAUSED: null}}});
    cluster.patch(&path, resumed).ok();
    expect("guest", true);
    expect("second", true);
    tenant.patch(&path, annotated(PAUSED, "true")).ok();
    cluster.patch(&path, json!({"metadata": {"labels": {"guest": null}}})).ok();
    expect("guest", false);
    tenant.patch(&path, annotated("role", "unlisted")).ok();
    expect("second", false);

    cluster.patch(&path, json!({"metadata": {"annotations": {PAUSED: null, "role": null}}})).ok();
    expect("second", true);
    cluster.drop_unreleased(&mut trellis, &project);
    expect("second", false);
    cluster.wait_for_event("Revoked", "RoleBinding kxc-proj-dev/lead");
    cluster.must_get(NETWORK_POLICY.at(HOME, POLICY));
}

#[test]
fn a_deleted_or_renamed_definitions_grant_ends_or_the_parent_says_why_not() {
    let cluster = Cluster::start();
    let values = |definitions: Value| brisk(json!({"companions": definitions}));
    let mut trellis = cluster.run_trellis(values(json!([viewer("before", "contractor")])));
    let project = cluster.create_ready(&kubexcloud_project("dev"));
    eventually("the grant holds", || cluster.has_access("contractor", HOME));

    cluster.install(values(json!([viewer("after", "successor")])));
    trellis.restart();
    eventually("only the new one holds", || {
        cluster.has_access("successor", HOME) && !cluster.has_access("contractor", HOME)
    });

    cluster.install(values(json!([])));
    trellis.restart();
    let cause = "RoleBinding kxc-proj-dev/after is no longer derived but still in force";
    cluster.wait_until_unready(&project, "Failed", cause);
    cluster.wait_for_event("CompanionsFailed", cause);
    trellis.wait_for_gauge("trellis_parents_failing", 1);
    let status = cluster.trellis(&["status"], "").ok();
    assert!(status.contains("/dev  failed") && status.contains(cause), "{status}");

    // The cure that the message names.
    cluster.install(values(json!([with(viewer("after", "successor"), json!({"retired": true}))])));
    trellis.restart();
    cluster.wait_until_ready(&project);
    assert_eq!(cluster.list(ROLE_BINDING.within(HOME)), [] as [Value; 0]);
}

#[test]
fn a_project_that_waits_for_its_shoots_still_loses_a_member() {
    let cluster = Cluster::start();
    let member = with(lead(), json!({"parent": "Project.core.gardener.cloud"}));
    let _trellis = cluster.run_trellis(brisk(json!({"companions": [member]})));
    let project = cluster.create_ready(&with(gardener_project("dev"), annotated("lead", "first")));
    cluster.create_ready(&shoot("dev", "web"));
    cluster.delete(path_of(&project)).ok();
    cluster.wait_until_unready(&project, "Terminating", "such as web");
    cluster.patch(path_of(&project), annotated("lead", "second")).ok();
    eventually("the binding follows", || {
        cluster.has_access("second", "garden-dev") && !cluster.has_access("first", "garden-dev")
    });
}
