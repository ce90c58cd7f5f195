//! SIGTERM.

use serde_json::json;
use tokio::net::TcpStream;

use crate::{
    PROTOCOLS, begin_upload, last_words, send,
    support::{Protocol, Workspace, until, valid_review},
};

#[tokio::test]
async fn tells_pooled_connections_to_leave_while_it_still_accepts_until_a_second_signal() {
    let mut server = Workspace::new(json!({})).start(&["--shutdown-delay=1h"]).await;
    let mut http1 = server.endpoint.connect(Protocol::Http1).await.unwrap();
    let mut http2 = server.endpoint.connect(Protocol::Http2).await.unwrap();
    for connection in [&mut http1, &mut http2] {
        let answer = connection.post("/validate", valid_review("before")).await.unwrap();
        assert!(!answer.headers.contains_key("connection"), "{answer:?}");
    }

    server.terminate();
    until("it is unready", async || server.probe("/readyz").await == (503, "server: shutting down\n".into()))
        .await;
    assert_eq!(server.probe("/livez").await.0, 200);
    until("GOAWAY has ended the HTTP/2 connection", async || http2.is_closed()).await;
    let answer = http1.post("/validate", valid_review("pooled")).await.unwrap();
    answer.allowed("pooled");
    assert_eq!(answer.headers["connection"], "close");
    for protocol in PROTOCOLS {
        let mut late = server.endpoint.connect(protocol).await.unwrap();
        late.post("/validate", valid_review("late")).await.unwrap().allowed("late");
        until("the late connection is told to leave", async || late.is_closed()).await;
    }

    server.terminate();
    assert_eq!(server.exit().await.code(), Some(1));
}

#[tokio::test]
async fn a_running_request_finishes_after_the_listener_has_closed() {
    let workspace = Workspace::new(json!({"limits": {"bodyTimeout": "1h"}}));
    let mut server = workspace.start(&["--shutdown-delay=0s"]).await;
    let review = valid_review("running");
    let mut running = begin_upload(&server.endpoint, review.len()).await;
    // It never answers the ping that follows GOAWAY, and must not hold up the exit.
    let _deaf = server.endpoint.tls(Protocol::Http2).await.unwrap();
    let idle = server.endpoint.connect(Protocol::Http1).await.unwrap();

    server.terminate();
    until("the listener is closed", async || TcpStream::connect(server.endpoint.address).await.is_err())
        .await;
    until("the idle connection is closed", async || idle.is_closed()).await;
    send(&mut running, review).await;
    let said = last_words(running).await;
    assert!(said.starts_with("HTTP/1.1 200") && said.contains(r#""uid":"running""#), "{said}");
    assert_eq!(server.exit().await.code(), Some(0));
    assert!(server.log().contains(r#""drained":true"#), "{}", server.log());
}
