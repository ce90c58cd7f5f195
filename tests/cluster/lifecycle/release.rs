//! A home goes with its parent, and only then.

use serde_json::{Value, json};

use super::Sort;
use crate::{
    harness::{fixtures::*, *},
    support::*,
};

/// A stored parent with work in its home. Returns its path and the home.
fn lived_in(cluster: &Cluster, sort: Sort, name: &str) -> (String, Value) {
    cluster.create_ready(&sort.parent(name));
    cluster.create(&config_map(&format!("kxc-proj-{name}"), "work")).ok();
    (sort.kind().named(name), cluster.must_get(NAMESPACE.named(&format!("kxc-proj-{name}"))))
}

#[track_caller]
fn assert_kept(cluster: &Cluster, sort: Sort, (project, home): &(String, Value)) {
    cluster.wait_until_gone(project);
    let name = home["metadata"]["name"].as_str().unwrap();
    let home = cluster.assert_alive(home);
    assert_eq!(
        home["metadata"]["labels"],
        json!({"kubernetes.io/metadata.name": name, "trellis.garden/kept": "true"})
    );
    let parent = name.replace("kxc-proj-", &format!("{}/", sort.id()));
    let annotations = with(home["metadata"]["annotations"].clone(), json!({"trellis.garden/kept-uid": null}));
    assert_eq!(annotations, json!({"trellis.garden/kept-from": parent}));
    assert_eq!(cluster.must_get(NETWORK_POLICY.at(name, POLICY))["metadata"]["labels"], Value::Null);
    cluster.must_get(CONFIG_MAP.at(name, "work"));
}

for_both_sorts!(a_home_goes_with_its_parent_unless_anything_says_keep);

fn a_home_goes_with_its_parent_unless_anything_says_keep(sort: Sort) {
    let cluster = Cluster::start();
    let mut trellis = cluster.run_trellis(sort.prepare(&cluster));
    let [plain, on_home, on_parent, orphaned, while_down, with_crd] =
        ["plain", "on-home", "on-parent", "orphaned", "while-down", "with-crd"]
            .map(|name| lived_in(&cluster, sort, name));
    let copy =
        with(plain.1.clone(), json!({"metadata": {"name": "my-copy", "uid": null, "resourceVersion": null}}));
    let copy = cluster.create(&copy).ok();
    cluster.delete(&plain.0).ok();

    cluster
        .patch(path_of(&on_home.1), annotated("namespace.gardener.cloud/keep-after-project-deletion", "true"))
        .ok();
    cluster.patch(path_of(&on_home.1), json!({"metadata": {"annotations": {KEEP: "true", "namespace.gardener.cloud/keep-after-project-deletion": null}}})).ok();
    cluster.delete(&on_home.0).ok();
    cluster.patch(&on_parent.0, annotated(KEEP, "true")).ok();
    cluster.delete(&on_parent.0).ok();
    cluster.kubectl(&["delete", &sort.kind().crd_name(), "orphaned", "--cascade=orphan"], "").ok();
    for kept in [&on_home, &on_parent, &orphaned] {
        assert_kept(&cluster, sort, kept);
    }
    cluster.wait_until_gone(&plain.0);
    assert_eq!(cluster.get(path_of(&plain.1)), None, "the finalizer waits for the home");
    cluster.assert_alive(&copy);

    trellis.stop();
    cluster.patch(path_of(&while_down.1), annotated(KEEP, "true")).ok();
    cluster.delete(&while_down.0).ok();
    trellis.restart();
    assert_kept(&cluster, sort, &while_down);

    cluster.remove_parent_crd(&sort.kind().crd_name());
    assert_kept(&cluster, sort, &with_crd);
}

#[test]
fn a_project_waits_for_its_shoots_and_outlives_a_replace() {
    let cluster = Cluster::start();
    let mut trellis = cluster.run_trellis(brisk(json!({})));
    let (project, web) = (gardener_project("dev"), shoot("dev", "web"));
    assert_eq!(cluster.create_ready(&project)["status"]["phase"], "Ready");
    let stored = cluster.create_ready(&web);
    assert_eq!(
        (&stored["status"]["uid"], &stored["status"]["technicalID"]),
        (&json!(uid(&stored)), &json!("shoot--dev--web"))
    );
    cluster.create_ready(&infrastructure("shoot--dev--web", "web"));
    let homes = ["garden-dev", "shoot--dev--web"].map(|name| cluster.must_get(NAMESPACE.named(name)));

    for parent in [&project, &web] {
        let before = cluster.must_get(path_of(parent));
        cluster.kubectl(&["replace", "-f-"], &parent.to_string()).ok();
        let after = cluster.must_get(path_of(parent));
        assert_eq!(
            (&after["spec"], &after["metadata"]["finalizers"]),
            (&before["spec"], &json!([FINALIZER]))
        );
        assert_eq!(after["metadata"]["annotations"], before["metadata"]["annotations"]);
    }
    homes.iter().for_each(|home| drop(cluster.assert_alive(home)));

    cluster.kubectl(&["replace", "--force", "-f-"], &web.to_string()).ok();
    let fresh = cluster.must_get(NAMESPACE.named("shoot--dev--web"));
    assert!(uid(&fresh) != uid(&homes[1]) && !is_deleting(&fresh));
    assert_ne!(
        cluster.wait_until_ready(&web)["status"]["clusterIdentity"],
        stored["status"]["clusterIdentity"]
    );

    cluster.delete(format!("{}?propagationPolicy=Foreground", path_of(&project))).ok();
    let refused = cluster.create(&shoot("dev", "late"));
    assert_eq!(refused.causes(), [("metadata.namespace", "FieldValueForbidden")]);
    refused.refused(422, "takes no new Shoots");
    assert_eq!(
        cluster.wait_until_unready(&project, "Terminating", "such as web")["status"]["phase"],
        "Terminating"
    );
    cluster.wait_for(path_of(&project), "is left to Trellis", |found| {
        found["metadata"]["finalizers"] == json!([FINALIZER])
    });
    cluster.assert_alive(&homes[0]);
    cluster.assert_alive(&fresh);
    cluster.delete(path_of(&web)).ok();
    cluster.wait_until_gone(path_of(&project));
    assert_eq!(cluster.companions(&[NAMESPACE]), [] as [Value; 0]);

    // A group or a kind that is switched off holds up no deletion, and loses no namespace.
    let ((off, home), handed_over) =
        (lived_in(&cluster, Sort::BuiltIn, "off"), lived_in(&cluster, Sort::BuiltIn, "handed-over"));
    cluster.install(brisk(json!({"builtins": {"projectNamespace": false, "shootNamespace": false}})));
    trellis.restart();
    cluster.delete(&handed_over.0).ok();
    cluster.wait_until_gone(&handed_over.0);
    cluster.assert_alive(&handed_over.1);
    cluster.install(brisk(json!({"derive": false})));
    trellis.restart();
    cluster.delete(&off).ok();
    cluster.wait_until_gone(&off);
    cluster.assert_alive(&home);
    assert_eq!(cluster.create(&kubexcloud_project("bare")).ok()["metadata"]["finalizers"], Value::Null);
    assert_eq!(cluster.get(NAMESPACE.named("kxc-proj-bare")), None);
}
