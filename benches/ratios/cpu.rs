//! Server CPU for one review, beside the echo server's: TLS, HTTP/1.1.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use futures::future::join_all;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::{
    Plan, Row,
    harness::{self, fixtures},
    load::wait_until_idle,
    measure::{cpu_seconds, interleave},
    shoot,
    support::{self, Connection, Endpoint, Protocol, Workspace},
    table::{Goal, Table},
};

const CONNECTIONS: usize = 16;
const ROUNDS: usize = 20;

const SHOOT: &str = "Shoot.core.gardener.cloud";
const VALIDATE: &str = "/validate?timeout=10s";

pub fn run(plan: &Plan, table: &mut Table) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let trellis = runtime.block_on(Workspace::new(json!({})).start(&[]));
    let (mut echo, echo_endpoint) = start_echo(&trellis.workspace.path(""), &trellis.endpoint);
    let (plain, review) = ((&trellis.endpoint, trellis.pid()), Bytes::from(shoot::review()));
    for (row, path, what, goal) in [
        (Row::Validate, VALIDATE, "Server CPU to validate an AWS Shoot, with derive off / echo", 3.0),
        (Row::Default, "/mutate?timeout=10s", "Server CPU to default it / echo", 4.0),
    ] {
        if plan.wants(row) {
            let each = compare(&runtime, plan, [plain, (&echo_endpoint, echo.id())], path, &review);
            table.compare(what, "µs", each, Goal::Ratio(goal));
        }
    }
    echo.wait().unwrap();

    let rule = |parent| json!({"rules": [{"name": "region", "parent": parent, "expression": "object.spec.region != 'mars'", "field": "spec.region", "message": "is too far"}]});
    let default =
        json!({"defaults": [{"parent": SHOOT, "field": "spec.exposureClassName", "value": "public"}]});
    let cases = [
        (rule("Project.core.gardener.cloud"), "Validating it beside a rule for another kind / without", 1.05),
        (rule(SHOOT), "Validating it with one rule / without", 2.5),
        (default, "Validating it with one default / without", 2.5),
    ];
    for (config, what, goal) in cases.into_iter().filter(|_| plan.wants(Row::Configured)) {
        let configured = runtime.block_on(Workspace::new(config).start(&[]));
        let review = runtime.block_on(mutated(&configured.endpoint, &review));
        let each =
            compare(&runtime, plan, [(&configured.endpoint, configured.pid()), plain], VALIDATE, &review);
        table.compare(what, "µs", each, Goal::Ratio(goal));
    }
}

/// `folder` has the certificate that `like` trusts.
fn start_echo(folder: &Path, like: &Endpoint) -> (Child, Endpoint) {
    let mut echo = Command::new(std::env::current_exe().unwrap());
    let mut echo =
        echo.arg("--echo").arg(folder).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let address = BufReader::new(echo.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (echo, Endpoint { address: address.parse().unwrap(), ..like.clone() })
}

/// With `derive` on, a create writes companions. So this is an update that adds none.
pub fn run_installed(plan: &Plan, table: &mut Table) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let files = runtime.block_on(Workspace::new(json!({})).start(&[]));
    let (mut echo, echo_endpoint) = start_echo(&files.workspace.path(""), &files.endpoint);
    let cluster = harness::Cluster::start();
    let rule = |expression: &str| json!({"parent": SHOOT, "expression": expression, "field": "spec", "message": "is not allowed"});
    let rules = json!({
        "region": rule("object.spec.region != 'mars'"),
        "team": rule("'example.org/team' in object.metadata.labels"),
        "size": rule("object.spec.provider.workers.all(pool, pool.maximum <= 50)"),
        "encrypted": rule("object.spec.provider.workers.all(pool, pool.volume.encrypted)"),
        "domain": rule("object.spec.dns.domain.endsWith('.example.org')"),
    });
    for (rules, what, goal) in [
        (
            json!({}),
            "Server CPU to validate its update, as installed, with a CloudProfile / echo",
            Goal::Report,
        ),
        (rules, "The same with five rules / echo", Goal::Ratio(6.0)),
    ] {
        let trellis = cluster.run_trellis(json!({"config": {"rules": rules}}));
        let given = [fixtures::gardener_project("dev"), shoot::profile(), shoot::realistic("dev", "orders")];
        given.iter().for_each(|object| drop(cluster.apply(object).ok()));
        wait_until_idle(&trellis, 2);
        let old = fixtures::with(
            cluster.must_get(harness::path_of(&given[2])),
            json!({"metadata": {"managedFields": null}}),
        );
        let new =
            fixtures::with(old.clone(), json!({"spec": {"kubernetes": {"kubelet": {"podPidsLimit": 4096}}}}));
        let review: Value = serde_json::from_str(&support::review("update", new)).unwrap();
        let review = fixtures::with(
            review,
            json!({"request": {"operation": "UPDATE", "oldObject": old, "dryRun": false}}),
        );
        let registration = cluster.must_get(harness::VALIDATING_WEBHOOKS.named("trellis"));
        let bundle = BASE64_STANDARD
            .decode(registration["webhooks"][0]["clientConfig"]["caBundle"].as_str().unwrap())
            .unwrap();
        let endpoint = Endpoint::new(trellis.address(), String::from_utf8(bundle).unwrap());
        let servers = [(&endpoint, trellis.pid()), (&echo_endpoint, echo.id())];
        table.compare(
            what,
            "µs",
            compare(&runtime, &plan.quartered(), servers, VALIDATE, &review.to_string().into()),
            goal,
        );
    }
    echo.wait().unwrap();
}

/// The review as the API server sends it for validation, which is after the defaults.
async fn mutated(endpoint: &Endpoint, review: &Bytes) -> Bytes {
    let mut parsed: Value = serde_json::from_slice(review).unwrap();
    let uid = parsed["request"]["uid"].as_str().unwrap().to_owned();
    let response = endpoint.post("/mutate", review.clone()).await.unwrap().response(&uid);
    let patch = BASE64_STANDARD.decode(response["patch"].as_str().unwrap()).unwrap();
    json_patch::patch(
        &mut parsed["request"]["object"],
        &serde_json::from_slice::<json_patch::Patch>(&patch).unwrap(),
    )
    .unwrap();
    parsed.to_string().into()
}

/// Microseconds of each server's CPU for one review. Each is given with its process ID.
fn compare(
    runtime: &Runtime,
    plan: &Plan,
    servers: [(&Endpoint, u32); 2],
    path: &str,
    review: &Bytes,
) -> [f64; 2] {
    // A refusal would measure another path.
    let uid = serde_json::from_slice::<Value>(review).unwrap()["request"]["uid"].take();
    runtime.block_on(servers[0].0.post(path, review.clone())).unwrap().allowed(uid.as_str().unwrap());
    let mut servers = servers.map(|(endpoint, pid)| {
        let connect = |_| runtime.block_on(endpoint.connect(Protocol::Http1)).unwrap();
        ((0..CONNECTIONS).map(connect).collect::<Vec<_>>(), pid)
    });
    let each = plan.scaled(400);
    let seconds = interleave(ROUNDS, |side, _| {
        let (connections, pid) = &mut servers[side];
        let before = cpu_seconds(*pid);
        runtime.block_on(join_all(connections.iter_mut().map(|one| repeat(one, path, review, each))));
        vec![cpu_seconds(*pid) - before]
    });
    seconds.map(|rounds| rounds.iter().sum::<f64>() * 1e6 / (ROUNDS * CONNECTIONS * each) as f64)
}

async fn repeat(connection: &mut Connection, path: &str, review: &Bytes, count: usize) {
    for _ in 0..count {
        let answer = connection.post(path, review.clone()).await.unwrap();
        assert_eq!(answer.code, 200, "{answer:?}");
    }
}
