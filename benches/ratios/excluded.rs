//! Objects of a parent's kind that its selector leaves out.

use serde_json::{Value, json};

use crate::{
    Plan,
    harness::{fixtures::*, *},
    load::{CLIENTS, in_parallel, wait_until_idle},
    measure::peak_mib,
    table::{Goal, Table},
};

/// Of each kind.
const PARENTS: usize = 50;

fn values() -> Value {
    let selected = json!({"selector": {"matchLabels": {"managed": "yes"}}});
    let define = |parent| json!({"parent": parent, "object": object(SERVICE_ACCOUNT, None, "for-${object.metadata.name}")});
    let companions = json!({"of-namespace": define("Namespace"), "of-config-map": define("ConfigMap")});
    json!({"config": {"parents": {"Namespace": selected, "ConfigMap": selected}, "companions": companions}})
}

pub fn run(plan: &Plan, table: &mut Table) {
    let cluster = Cluster::start();
    let mut trellis = cluster.run_trellis(values());
    // The note differs from object to object, so a cache could not share it.
    let create = |name: String, managed: &str| {
        let note: String =
            (0..200_usize).map(|_| format!("{:x}", cluster.serial().wrapping_mul(2_654_435_761))).collect();
        let metadata = json!({"metadata": {"labels": {"managed": managed}, "annotations": {"note": note}}});
        for object in [namespace(&name), config_map("default", &name)] {
            cluster.create(&with(object, metadata.clone())).ok();
        }
    };
    in_parallel(CLIENTS, PARENTS, |index| create(format!("parent-{index}"), "yes"));
    wait_until_idle(&trellis, 2 * PARENTS);
    let marked = format!("{}?labelSelector=app.kubernetes.io/managed-by=trellis", SERVICE_ACCOUNT.all());
    assert_eq!(cluster.list(marked).len(), 2 * PARENTS);
    let mut peak_after_restart = |meanwhile: &dyn Fn()| {
        trellis.restart();
        meanwhile();
        wait_until_idle(&trellis, 2 * PARENTS);
        peak_mib(trellis.pid()).unwrap()
    };
    let each = plan.scaled(5000);
    let without = peak_after_restart(&|| ());
    let arriving = peak_after_restart(&|| {
        drop(in_parallel(CLIENTS, each, |index| create(format!("other-{index}"), "no")))
    });
    let stored = peak_after_restart(&|| ());
    for (when, with) in [("while they are created", arriving), ("at a restart", stored)] {
        let what =
            format!("Peak memory with {} excluded Namespaces and ConfigMaps, {when} / with none", 2 * each);
        table.compare(&what, "MiB", [with, without], Goal::Ratio(1.1));
    }
}
