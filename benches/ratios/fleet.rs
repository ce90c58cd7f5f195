//! Many existing Namespaces that get five objects each, one of them a copy.

use std::time::Instant;

use serde_json::{Value, json};

use crate::{
    Plan,
    harness::{fixtures::*, *},
    load::{CLIENTS, in_parallel, wait_until_idle},
    measure::{milliseconds, peak_mib, percentile},
    table::{Goal, Table},
    tenants,
};

/// As large as a pull secret with a few registries.
fn secret(namespace: &str, name: &str, version: usize) -> Value {
    let payload: String = (0..256)
        .map(|index: usize| format!("{:08x}", (index + version * 256).wrapping_mul(2_654_435_761) as u32))
        .collect();
    with(object(SECRET, Some(namespace), name), json!({"data": {"auth": payload}}))
}

/// Four objects that no controller works on, so that only the writes are measured.
fn objects(namespace: Option<&str>) -> impl Iterator<Item = Value> {
    tenants::objects(namespace).into_iter().filter(|object| {
        [NETWORK_POLICY.kind, LIMIT_RANGE.kind, CONFIG_MAP.kind].iter().any(|kind| object["kind"] == *kind)
    })
}

fn values() -> Value {
    let define =
        |(index, object)| json!({"name": format!("object-{index}"), "parent": "Namespace", "object": object});
    let source = json!({"apiVersion": "v1", "kind": "Secret", "namespace": "default", "name": "${object.metadata.labels.source}", "as": "pull"});
    let companions: Value = objects(None)
        .enumerate()
        .map(define)
        .chain([json!({"name": "pull", "parent": "Namespace", "copy": source})])
        .collect();
    let selector = json!({"matchExpressions": [{"key": "source", "operator": "Exists"}]});
    json!({"config": {"parents": {"Namespace": {"selector": selector}}, "companions": companions, "reconciler": {"rolloutRate": 100_000}}})
}

pub fn run(plan: &Plan, table: &mut Table) {
    let (cluster, tenth) = (Cluster::start(), plan.scaled(1000));
    let (all, repaired) = (tenth * 10, format!("n{}", tenth));
    for name in ["few", "many"] {
        cluster.create(&secret("default", name, 0)).ok();
    }
    in_parallel(CLIENTS, all + tenth, |index| {
        let source = (index < all).then_some(if index < tenth { "few" } else { "many" });
        cluster
            .create(&with(
                namespace(&format!("n{index}")),
                json!({"metadata": {"labels": {"source": source}}}),
            ))
            .ok();
    });
    let own = |index: usize| format!("n{}", all + index);
    cluster.wait_for(
        CONFIG_MAP.at(&own(tenth - 1), "kube-root-ca.crt"),
        "shows that the controllers are done",
        |_| true,
    );
    let by_clients = milliseconds(|| {
        in_parallel(CLIENTS, tenth, |index| {
            objects(Some(&own(index)))
                .chain([secret(&own(index), "pull", 0)])
                .for_each(|object| drop(cluster.create(&object).ok()));
        });
    });
    cluster.install(values());
    let (start, trellis) = (Instant::now(), cluster.start_trellis());
    let backfill = (wait_until_idle(&trellis, 2 * all) - start).as_secs_f64() * 1000.0;
    assert_eq!(trellis.metric("trellis_companion_writes_total", &[("action", "create")]), (5 * all) as f64);
    let what = format!(
        "Backfill of {all} Namespaces with no rate limit, for each / {CLIENTS} clients' writes to {tenth}"
    );
    table.compare(&what, "ms", [backfill / all as f64, by_clients / tenth as f64], Goal::Ratio(1.5));

    let rotate = |name: &str, copies: usize, meanwhile: &mut dyn FnMut()| {
        let updated =
            || trellis.metric("trellis_companion_writes_total", &[("kind", "Secret"), ("action", "update")]);
        let goal = updated() + copies as f64;
        milliseconds(|| {
            cluster.replace(&secret("default", name, 1)).ok();
            meanwhile();
            eventually("every copy is rotated", || updated() >= goal);
        })
    };
    let by_client = milliseconds(|| {
        (0..tenth).for_each(|index| drop(cluster.replace(&secret(&own(index), "pull", 1)).ok()))
    });
    let few = rotate("few", tenth, &mut || ());
    table.compare(
        &format!("A rotation reaches {tenth} copies / one client's writes"),
        "s",
        [few, by_client].map(|ms| ms / 1000.0),
        Goal::Ratio(1.5),
    );
    let mut repairs = Vec::new();
    let many = rotate("many", all - tenth, &mut || {
        for path in objects(Some(&repaired)).map(|object| path_of(&object)) {
            cluster.delete(&path).ok();
            repairs.push(milliseconds(|| drop(cluster.wait_for(&path, "is repaired", |_| true))));
        }
    });
    let what = format!("A rotation of {} copies, for each / of {tenth}", all - tenth);
    table.compare(&what, "ms", [many / (all - tenth) as f64, few / tenth as f64], Goal::Report);
    table.state("Repair during that rotation: median", "ms", percentile(&repairs, 50), Goal::Report);
    let what = format!("Peak memory through all that, with {} companions", 5 * all);
    table.state(&what, "MiB", peak_mib(trellis.pid()).unwrap(), Goal::AtMost(128.0));
}
