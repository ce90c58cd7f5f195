//! The cluster goes back in time under a running Trellis, or stops knowing its token.

use std::time::Duration;

use serde_json::json;

use super::Sort;
use crate::{
    harness::{fixtures::*, *},
    support::*,
};

for_both_sorts!(it_recovers_within_a_minute_from_a_restore_of_etcd_and_is_not_ready_with_a_dead_token);

fn it_recovers_within_a_minute_from_a_restore_of_etcd_and_is_not_ready_with_a_dead_token(sort: Sort) {
    let cluster = Cluster::start();
    let trellis = cluster.run_trellis(with(
        sort.prepare(&cluster),
        json!({"config": {"pendingGrace": null, "reconciler": null}}),
    ));
    let [repaired, released] = ["repaired", "released"].map(|name| cluster.create_ready(&sort.parent(name)));
    cluster.snapshot_etcd();
    let phantom = cluster.create_ready(&sort.parent("phantom"));
    // The watches get so far ahead that the restored etcd does not catch up with them by itself.
    for round in 0..400 {
        cluster.patch(NAMESPACE.named("kxc-proj-phantom"), annotated("round", round.to_string())).ok();
    }
    for path in [path_of(&phantom), NETWORK_POLICY.at("kxc-proj-phantom", POLICY)] {
        cluster.patch(path, annotated("round", "last")).ok();
    }
    cluster.restore_etcd();

    assert_eq!(cluster.get(path_of(&phantom)), None);
    let policy = NETWORK_POLICY.at("kxc-proj-repaired", POLICY);
    cluster.delete(&policy).ok();
    cluster.delete(path_of(&released)).ok();
    eventually("a create passes", || cluster.create(&sort.parent("phantom")).result());
    eventually_within(Duration::from_secs(60), "it confirms, repairs and releases again", || {
        !is_pending(&cluster.must_get(NAMESPACE.named("kxc-proj-phantom")))
            && cluster.get(&policy).is_some()
            && cluster.get(path_of(&released)).is_none()
    });
    cluster.wait_until_ready(&repaired);

    assert_eq!(trellis.probe("/readyz").unwrap().0, 200);
    cluster.delete(SERVICE_ACCOUNT.at(TRELLIS_NAMESPACE, "trellis")).ok();
    eventually("it is not ready", || {
        let (code, problems) = trellis.probe("/readyz").unwrap();
        code == 503 && problems.contains("credentials: the API server answers 401")
    });
}
