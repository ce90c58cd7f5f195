//! Server CPU for one review, beside the echo server's: TLS, HTTP/1.1, `derive: false`.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use bytes::Bytes;
use futures::future::join_all;
use serde_json::{Value, json};

use crate::{
    Plan, Row,
    measure::{cpu_seconds, interleave},
    shoot,
    support::{Connection, Endpoint, Protocol, Workspace},
    table::{Goal, Table},
};

const CONNECTIONS: usize = 16;
const ROUNDS: usize = 20;

pub fn run(plan: &Plan, table: &mut Table) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let trellis = runtime.block_on(Workspace::new(json!({})).start(&[]));
    let mut echo = Command::new(std::env::current_exe().unwrap());
    echo.arg("--echo").arg(trellis.workspace.path(""));
    let mut echo = echo.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let address = BufReader::new(echo.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let echo_endpoint = Endpoint { address: address.parse().unwrap(), ..trellis.endpoint.clone() };
    let mut servers =
        [(&trellis.endpoint, trellis.pid()), (&echo_endpoint, echo.id())].map(|(endpoint, pid)| {
            let connect = |_| runtime.block_on(endpoint.connect(Protocol::Http1)).unwrap();
            ((0..CONNECTIONS).map(connect).collect::<Vec<_>>(), pid)
        });

    let review = Bytes::from(shoot::review());
    let uid = serde_json::from_slice::<Value>(&review).unwrap()["request"]["uid"].take();
    let each = plan.scaled(400);
    for (row, path, what, goal) in [
        (Row::Validate, "/validate?timeout=10s", "Server CPU to validate an AWS Shoot / echo", 2.5),
        (Row::Default, "/mutate?timeout=10s", "Server CPU to default it / echo", 4.0),
    ] {
        if !plan.wants(row) {
            continue;
        }
        // A refusal would measure another path.
        runtime.block_on(trellis.endpoint.post(path, review.clone())).unwrap().allowed(uid.as_str().unwrap());
        let seconds = interleave(ROUNDS, |side, _| {
            let (connections, pid) = &mut servers[side];
            let before = cpu_seconds(*pid);
            runtime.block_on(join_all(connections.iter_mut().map(|one| repeat(one, path, &review, each))));
            vec![cpu_seconds(*pid) - before]
        });
        let requests = (ROUNDS * CONNECTIONS * each) as f64;
        let each = seconds.map(|rounds| rounds.iter().sum::<f64>() * 1e6 / requests);
        table.compare(what, "µs", each, Goal::Ratio(goal));
    }
    echo.wait().unwrap();
}

async fn repeat(connection: &mut Connection, path: &str, review: &Bytes, count: usize) {
    for _ in 0..count {
        let answer = connection.post(path, review.clone()).await.unwrap();
        assert_eq!(answer.code, 200, "{answer:?}");
    }
}
