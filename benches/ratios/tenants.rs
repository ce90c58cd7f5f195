//! A tenant of one namespace and eight objects, beside a client that writes the same with no webhook.

use std::time::Instant;

use serde_json::{Value, json};

use crate::{
    Plan, Row,
    harness::{fixtures::*, *},
    load::{assert_ready, in_parallel, wait_until_idle, wait_until_quiet},
    measure::{family_cpu_seconds, interleave, milliseconds, percentile},
    table::{Goal, Table},
};

const PROJECTS: &str = "Project.cloud.kubexcloud.com";
const TEAMS: &str = "Team.acme.example";

/// The eight objects.
pub fn objects(namespace: Option<&str>) -> Vec<Value> {
    let policy = |direction| json!({"spec": {"podSelector": {}, "policyTypes": [direction]}});
    let bodies = [
        (NETWORK_POLICY, "ingress", policy("Ingress")),
        (RESOURCE_QUOTA, "quota", json!({"spec": {"hard": {"pods": "20"}}})),
        (
            LIMIT_RANGE,
            "limits",
            json!({"spec": {"limits": [{"type": "Container", "default": {"memory": "512Mi"}}]}}),
        ),
        (CONFIG_MAP, "settings", json!({"data": {"region": "north"}})),
        (SECRET, "token", json!({"data": {"key": "dmFsdWU="}})),
        (NETWORK_POLICY, "egress", policy("Egress")),
        (SERVICE_ACCOUNT, "deployer", json!({})),
        (ROLE_BINDING, "lead", binding(ROLE_BINDING, None, CLUSTER_ROLE, "view", "lead")),
    ];
    bodies.into_iter().map(|(kind, name, body)| with(body, object(kind, namespace, name))).collect()
}

fn values(port: u16) -> Value {
    let mut companions = Vec::new();
    for (prefix, parent) in [("project", PROJECTS), ("team", TEAMS), ("namespace", "Namespace")] {
        let define = |(index, object)| json!({"name": format!("{prefix}-{index}"), "parent": parent, "object": object});
        companions.extend(objects(None).into_iter().enumerate().map(define));
    }
    let parents = json!({
        TEAMS: {"clusterScoped": true, "homes": "['team-' + object.metadata.name]"},
        "Namespace": {"selector": {"matchLabels": {"gated": "yes"}}},
    });
    let config =
        json!({"builtins": {"isolationPolicy": false}, "parents": parents, "companions": companions});
    json!({"config": config, "webhook": {"url": format!("https://127.0.0.1:{port}")}})
}

fn write_directly(api: &Client, home: &str) {
    api.create(&namespace(home)).ok();
    objects(Some(home)).iter().for_each(|object| drop(api.create(object).ok()));
}

pub fn run(plan: &Plan, table: &mut Table) {
    let (hooked, bare, port) = (Cluster::start(), Cluster::start(), free_port());
    hooked.add_crd(&example("teams/crd.yaml"));
    hooked.install(values(port));
    let trellis = hooked.launch().port(port).start();
    for crd in documents(&helm_template(&json!({})).ok())
        .iter()
        .filter(|object| object["spec"]["group"] == "cloud.kubexcloud.com")
    {
        bare.add_crd(crd);
    }
    if plan.wants(Row::Tenant) {
        tenants(plan, table, [&hooked, &bare], &trellis);
    }
    if plan.wants(Row::Guards) {
        guards(plan, table, [&hooked, &bare]);
    }
}

fn tenants(plan: &Plan, table: &mut Table, [hooked, bare]: [&Cluster; 2], trellis: &Replica) {
    let project = |name: &str| drop(hooked.create(&kubexcloud_project(name)).ok());
    let declared = |name: &str| drop(hooked.create(&team(name, &[])).ok());
    let by_client = |name: &str| {
        bare.create(&kubexcloud_project(name)).ok();
        write_directly(bare, &format!("kxc-proj-{name}"));
    };
    let gated = |name: &str| {
        hooked.create(&with(namespace(name), json!({"metadata": {"labels": {"gated": "yes"}}}))).ok();
        hooked.create(&config_map(name, "first")).ok();
    };
    let ungated = |name: &str| {
        write_directly(bare, name);
        bare.create(&config_map(name, "first")).ok();
    };
    type Create<'a> = &'a (dyn Fn(&str) + Sync);
    let one_at_a_time: [(_, [Create; 2], _); 2] = [
        ("Create a tenant of nine objects, 1 at a time: median / own writes", [&project, &by_client], 0.6),
        ("A Namespace with those eight, and its first write: median / own writes", [&gated, &ungated], 1.5),
    ];
    for (what, sides, goal) in one_at_a_time {
        let times = interleave(8, |side, _| {
            let times = in_parallel(1, plan.scaled(12), |_| sides[side](&format!("n{}", hooked.serial())));
            wait_until_idle(trellis, 1);
            times
        });
        table.compare(what, "ms", times.each_ref().map(|times| percentile(times, 50)), Goal::Ratio(goal));
    }

    // These two share a control plane, so they can take turns with every create, which cancels more noise.
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..12 {
        let sides: [Create; 2] = [&declared, &project];
        let create = |side: usize, _| vec![milliseconds(|| sides[side](&format!("n{}", hooked.serial())))];
        times.iter_mut().zip(interleave(plan.scaled(24), create)).for_each(|(all, more)| all.extend(more));
        wait_until_idle(trellis, 1);
    }
    let medians = times.each_ref().map(|times| percentile(times, 50));
    table.compare("That tenant as a declared parent: median / as a Project", "ms", medians, Goal::Ratio(1.0));

    let writes = || {
        ["create", "patch", "delete"]
            .map(|verb| trellis.metric("trellis_api_requests_total", &[("verb", verb), ("outcome", "ok")]))
            .iter()
            .sum::<f64>()
    };
    let (count, before) = (plan.scaled(300), writes());
    let seconds = interleave(2, |side, _| {
        let start = Instant::now();
        in_parallel(16, count, |_| [&project as Create, &by_client][side](&format!("n{}", hooked.serial())));
        let end = if side == 0 { wait_until_idle(trellis, 1) } else { Instant::now() };
        wait_until_quiet([hooked, bare][side]);
        vec![(end - start).as_secs_f64()]
    });
    assert_ready(hooked, KUBEXCLOUD_PROJECT, hooked.list(KUBEXCLOUD_PROJECT.all()).len());
    let what =
        format!("{count} such tenants, 16 at a time without a pause, until all are Ready / own writes");
    table.compare(&what, "s", seconds.map(|rounds| rounds.iter().sum::<f64>() / 2.0), Goal::Ratio(1.4));
    let each = (writes() - before) / (3 * count) as f64 + 1.0;
    table.state("Writes for one, with its quota and the parent's own", "", each, Goal::AtMost(13.0));
}

/// As a user whom the guards check.
fn guards(plan: &Plan, table: &mut Table, clusters: [&Cluster; 2]) {
    let annotations: Value = (0..10_000).map(|index| (format!("k{index}"), "v")).collect();
    let heavy = with(config_map("default", "heavy"), json!({"metadata": {"annotations": annotations}}));
    clusters.iter().for_each(|cluster| cluster.bind("tenant", None, "edit"));
    let count = plan.scaled(10);
    let cpu = interleave(4, |side, _| {
        let (api, before) =
            (clusters[side].as_user("tenant").dry_run(), family_cpu_seconds(clusters[side].pid()));
        (0..count).for_each(|_| drop(api.create(&heavy).ok()));
        vec![(family_cpu_seconds(clusters[side].pid()) - before) * 1000.0 / count as f64]
    });
    let what = "The control plane's CPU for an object with 10,000 annotations / without guards";
    table.compare(what, "ms", cpu.map(|rounds| rounds.iter().sum::<f64>() / 4.0), Goal::Report);
}
