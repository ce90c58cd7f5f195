//! Taking over what others made, and what a restore brings back.

use serde_json::{Value, json};

use crate::{
    harness::{fixtures::*, *},
    support::*,
};

fn labelled(name: &str, labels: Value) -> Value {
    with(namespace(name), json!({"metadata": {"labels": labels}}))
}

#[test]
fn what_upstream_made_is_adopted_in_place() {
    let cluster = Cluster::start();
    cluster.install_crds(&[Crds::Cilium]);
    cluster.install(brisk(json!({})));
    // As kubexcloud's operator and Gardener's local provider leave things.
    let (old, bare, local) = cluster.unregistered(|| {
        let old = cluster.create(&kubexcloud_project("old")).ok();
        (
            old,
            cluster.create(&gardener_project("bare")).ok(),
            cluster.create(&infrastructure("default", "local")).ok(),
        )
    });
    let reference = json!({"apiVersion": old["apiVersion"], "kind": "Project", "name": "old", "uid": uid(&old), "controller": true});
    let owned = json!({"metadata": {"ownerReferences": [reference]}});
    let home = cluster
        .create(&with(labelled("kxc-proj-old", json!({"app": "kxc", "project_cr": "old"})), owned.clone()))
        .ok();
    let dotted = json!({"specs": [{"endpointSelector": {}, "ingress": [{"fromEndpoints": [{"matchLabels": {"k8s.io.kubernetes.pod.namespace": "x"}}]}]}]});
    let policy =
        cluster.create(&with(with(object(CILIUM_POLICY, Some("kxc-proj-old"), POLICY), dotted), owned)).ok();
    let spec = json!({"spec": {"selector": {"app": "machine"}, "ports": [{"name": "vpn", "port": 4314, "targetPort": 30123}]}});
    let path =
        format!("{}?fieldManager=gardener-extension-provider-local", SERVICE.at("default", "vpn-shoot"));
    let service = with(object(SERVICE, Some("default"), "vpn-shoot"), spec);
    let service = cluster.request("PATCH", &path, Some(("application/apply-patch+yaml", &service))).ok();

    let _trellis = cluster.start_trellis();
    assert_eq!(cluster.wait_until_ready(&old)["metadata"]["finalizers"], json!([FINALIZER]));
    assert_eq!(cluster.wait_until_ready(&bare)["spec"]["namespace"], "garden-bare");
    cluster.wait_until_ready(&local);
    for before in [&home, &policy, &service] {
        let now = cluster.must_get(path_of(before));
        assert_eq!((uid(&now), label(&now, "app.kubernetes.io/managed-by")), (uid(before), Some("trellis")));
        assert!(
            now["metadata"]["ownerReferences"].is_null() && annotation(&now, "trellis.garden/keep").is_none(),
            "{now}"
        );
    }
    assert!(
        cluster.must_get(path_of(&policy))["specs"].to_string().contains("k8s:io.kubernetes.pod.namespace")
    );
    assert_eq!(cluster.must_get(path_of(&service))["spec"]["clusterIP"], service["spec"]["clusterIP"]);
    cluster.delete(path_of(&old)).ok();

    // Without upstream's owner reference, a namespace is kept, and a Gardener one is not isolated.
    let labels = json!({"gardener.cloud/role": "project", "project.gardener.cloud/name": "dev"});
    let garden = cluster.create(&labelled("garden-dev", labels)).ok();
    let plane = cluster.create(&labelled("shoot--dev--web", json!({"gardener.cloud/role": "shoot"}))).ok();
    let identity = json!({"data": {"cluster-identity": "from-gardener", "key": null}});
    cluster.create(&with(config_map("shoot--dev--web", "cluster-identity"), identity)).ok();
    let tenant = cluster.tenant("tenant");
    let project = tenant.create(&gardener_project("dev")).ok();
    cluster.wait_until_ready(&project);
    assert_eq!(annotation(&cluster.assert_alive(&garden), "trellis.garden/keep"), Some("true"));
    assert_eq!(cluster.get(CILIUM_POLICY.at("garden-dev", POLICY)), None);
    tenant.create(&shoot("dev", "web")).refused(409, "override companions.trellis.garden");
    let web = cluster.create_ready(&shoot("dev", "web"));
    assert_eq!(web["status"]["clusterIdentity"], "from-gardener");
    for (parent, home) in [(&web, &plane), (&project, &garden)] {
        cluster.delete(path_of(parent)).ok();
        cluster.wait_until_gone(path_of(parent));
        assert_eq!(annotation(&cluster.assert_alive(home), "trellis.garden/parent"), None);
    }
    cluster.wait_until_gone(path_of(&home));
}

#[test]
fn a_restore_with_new_uids_rebinds_everything_and_keeps_every_identity() {
    let kinds = [NAMESPACE, CONFIG_MAP, SERVICE, NETWORK_POLICY];
    let originals = [
        kubexcloud_project("shop"),
        gardener_project("dev"),
        shoot("dev", "web"),
        infrastructure("shoot--dev--web", "web"),
    ];
    let (parents, companions) = {
        let cluster = Cluster::start();
        let _trellis = cluster.run_trellis(brisk(json!({})));
        (originals.map(|parent| cluster.create_ready(&parent)), cluster.companions(&kinds))
    };

    let cluster = Cluster::start();
    let trellis = cluster.run_trellis(brisk(json!({})));
    let restored: Vec<_> =
        companions.iter().map(|companion| cluster.create(&restorable(companion)).ok()).collect();
    // The sweep has had its chance once it has taken something that is younger.
    cluster.refuse_labelled(KUBEXCLOUD_PROJECT);
    cluster.create(&doomed(kubexcloud_project("younger"))).refused(500, "refuser");
    eventually("the younger one is swept", || trellis.metric("trellis_sweeps_total", &[]) == 1.0);
    eventually("the others are reported", || {
        trellis.metric("trellis_orphaned_companions", &[]) == restored.len() as f64
    });
    cluster.wait_for_event("Orphaned", "Shoot.core.gardener.cloud/garden-dev/web is not stored");

    cluster.tenant("tenant").create(&kubexcloud_project("shop")).refused(409, "left from an earlier parent");
    let stored = parents.each_ref().map(|parent| cluster.create_ready(&restorable(parent)));
    for field in ["uid", "technicalID", "clusterIdentity"] {
        assert_eq!(stored[2]["status"][field], parents[2]["status"][field]);
    }
    for before in &restored {
        let now = cluster.must_get(path_of(before));
        assert_eq!((uid(&now), &now["data"]), (uid(before), &before["data"]));
        assert!(
            stored.iter().any(|parent| annotation(&now, "trellis.garden/parent-uid") == Some(uid(parent))),
            "{now}"
        );
    }
    eventually("no orphan is left", || trellis.metric("trellis_orphaned_companions", &[]) == 0.0);
    assert_eq!(trellis.metric("trellis_sweeps_total", &[]), 1.0);
}
