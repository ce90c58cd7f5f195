//! A Project's isolation does not depend on whether Cilium enforces.

use serde_json::json;

use crate::{
    harness::{fixtures::*, *},
    support::*,
};

#[test]
fn the_network_policy_stays_while_ciliums_comes_and_goes() {
    let cluster = Cluster::start();
    let projects = json!({"allowCIDRs": ["192.0.2.0/24"], "allowEntities": ["ingress", "remote-node"]});
    let mut trellis = cluster.run_trellis(brisk(json!({"projects": projects})));
    let project = cluster.create_ready(&kubexcloud_project("dev"));
    let cilium = CILIUM_POLICY.at("kxc-proj-dev", POLICY);
    let policy = cluster.must_get(NETWORK_POLICY.at("kxc-proj-dev", POLICY));
    assert_eq!(policy["spec"]["ingress"][0]["from"][2], json!({"ipBlock": {"cidr": "192.0.2.0/24"}}));
    assert_eq!(cluster.get(VALIDATING_WEBHOOKS.named("trellis-cilium")), None);

    cluster.install_crds(&[Crds::Cilium]);
    let specs = cluster.wait_for(&cilium, "is added", |_| true)["specs"].clone();
    assert_eq!(specs[2]["ingress"], json!([{"fromCIDR": ["192.0.2.0/24"]}]));
    assert_eq!(specs[3]["ingress"], json!([{"fromEntities": ["ingress", "remote-node"]}]));
    cluster.create(&kubexcloud_project("new")).ok();
    for kind in [NETWORK_POLICY, CILIUM_POLICY] {
        cluster.must_get(kind.at("kxc-proj-new", POLICY));
    }

    trellis.stop();
    cluster.remove_crds(&[Crds::Cilium]);
    cluster.must_get(NETWORK_POLICY.at("kxc-proj-new", POLICY));
    trellis.restart();
    cluster.wait_for(path_of(&project), "no longer counts on Cilium", |found| {
        let ready = condition(found, "CompanionsReady");
        ready["status"] == "True" && !ready.to_string().contains("Cilium")
    });

    cluster.install_crds(&[Crds::Cilium]);
    cluster.wait_for(&cilium, "is back", |_| true);
    cluster.install(brisk(json!({"projects": with(projects, json!({"policyKind": "NetworkPolicy"}))})));
    trellis.restart();
    cluster.wait_until_gone(&cilium);
    assert_eq!(cluster.must_get(path_of(&policy)), policy);
}
