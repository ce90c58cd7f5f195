//! Past each limit, the caller is told and others are still served.

use serde_json::json;
use tokio::net::TcpStream;

use crate::{
    PROTOCOLS, begin_upload, last_words, send,
    support::{Protocol, Workspace, until, valid_review},
};

const MIB: usize = 1024 * 1024;

fn padded_review(length: usize) -> String {
    let review = valid_review("large");
    " ".repeat(length - review.len()) + &review
}

#[tokio::test]
async fn takes_the_largest_review_and_refuses_one_byte_more() {
    let server = Workspace::new(json!({})).start(&[]).await;
    for protocol in PROTOCOLS {
        let mut connection = server.endpoint.connect(protocol).await.unwrap();
        connection.post("/validate", padded_review(8 * MIB)).await.unwrap().allowed("large");
    }
    let mut connection = server.endpoint.connect(Protocol::Http2).await.unwrap();
    let answer = connection.post("/validate", padded_review(8 * MIB + 1)).await.unwrap();
    answer.rejected(413, "limits.bodyBytes");
    connection.post("/validate", valid_review("next")).await.unwrap().allowed("next");

    let mut declared = server.endpoint.tls(Protocol::Http1).await.unwrap();
    send(&mut declared, format!("POST /mutate HTTP/1.1\r\nContent-Length: {}\r\n\r\n", 8 * MIB + 1)).await;
    assert!(last_words(declared).await.starts_with("HTTP/1.1 413"));

    let mut chunked = server.endpoint.tls(Protocol::Http1).await.unwrap();
    send(
        &mut chunked,
        format!("POST /mutate HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n{:x}\r\n", 9 * MIB),
    )
    .await;
    send(&mut chunked, " ".repeat(8 * MIB + 1)).await;
    assert!(last_words(chunked).await.starts_with("HTTP/1.1 413"));

    let mut headers = server.endpoint.tls(Protocol::Http1).await.unwrap();
    send(&mut headers, format!("POST /mutate HTTP/1.1\r\nPadding: {}\r\n\r\n", "x".repeat(17 * 1024))).await;
    assert!(last_words(headers).await.starts_with("HTTP/1.1 431"));
}

#[tokio::test]
async fn each_step_of_a_request_has_its_own_time_limit() {
    let only = async |key: &str| {
        let mut limits = json!({"handshakeTimeout": "1h", "headerTimeout": "1h", "bodyTimeout": "1h", "idleTimeout": "1h"});
        limits[key] = "1s".into();
        Workspace::new(json!({"limits": limits})).start(&[]).await
    };
    let handshake = async {
        let server = only("handshakeTimeout").await;
        assert_eq!(last_words(TcpStream::connect(server.endpoint.address).await.unwrap()).await, "");
        until("it is counted", async || server.rejections("handshake_timeout").await == 1).await;
    };
    let headers = async {
        let server = only("headerTimeout").await;
        let mut pooled = server.endpoint.connect(Protocol::Http1).await.unwrap();
        pooled.post("/validate", valid_review("a")).await.unwrap().allowed("a");
        let mut slow = server.endpoint.tls(Protocol::Http1).await.unwrap();
        send(&mut slow, "POST /validate HTTP/1.1\r\nHost: tre").await;
        assert_eq!(last_words(slow).await, "");
        assert_eq!(server.rejections("header_timeout").await, 1);
        // It has been idle for longer, which is no slow header.
        pooled.post("/validate", valid_review("b")).await.unwrap().allowed("b");
    };
    let body = async {
        let server = only("bodyTimeout").await;
        let said = last_words(begin_upload(&server.endpoint, 100).await).await;
        assert!(said.starts_with("HTTP/1.1 408") && said.contains("limits.bodyTimeout"), "{said}");
    };
    let idle = async {
        let server = only("idleTimeout").await;
        for protocol in PROTOCOLS {
            let connection = server.endpoint.connect(protocol).await.unwrap();
            until("the idle connection is closed", async || connection.is_closed()).await;
        }
    };
    tokio::join!(handshake, headers, body, idle);
}

#[tokio::test]
async fn idle_and_slow_connections_make_room_for_the_api_server() {
    let limits =
        json!({"connections": 8, "concurrentRequests": 1, "handshakeTimeout": "1h", "bodyTimeout": "1h"});
    let server = Workspace::new(json!({"limits": limits})).start(&[]).await;
    let mut pooled = server.endpoint.connect(Protocol::Http1).await.unwrap();
    let mut held = Vec::new();
    for _ in 0..10 {
        let silent = TcpStream::connect(server.endpoint.address).await.unwrap();
        let idle = server.endpoint.tls(Protocol::Http2).await.unwrap();
        held.push((silent, idle, begin_upload(&server.endpoint, 100).await));
        pooled.post("/validate", valid_review("pooled")).await.unwrap().allowed("pooled");
    }
    server.endpoint.post("/validate", valid_review("new")).await.unwrap().allowed("new");
    until("all but eight of 32 are closed", async || server.rejections("connections").await == 24).await;
    assert_eq!(last_words(held.remove(0).0).await, "");
}

#[tokio::test]
async fn stalled_uploads_give_their_memory_to_newer_ones() {
    let limits = json!({"bodyBytes": MIB, "bufferedBytes": 2 * MIB, "bodyTimeout": "1h"});
    let server = Workspace::new(json!({"limits": limits})).start(&[]).await;
    let mut stalled = Vec::new();
    for _ in 0..3 {
        let mut upload = begin_upload(&server.endpoint, MIB).await;
        send(&mut upload, " ".repeat(MIB - 1)).await;
        stalled.push(upload);
    }
    let said = last_words(stalled.remove(0)).await;
    assert!(said.starts_with("HTTP/1.1 429") && said.contains("retry-after: 1"), "{said}");
    assert!(said.contains("limits.bufferedBytes"), "{said}");
    // More than the whole budget, so each must have given its share back.
    for _ in 0..3 {
        server.endpoint.post("/validate", padded_review(MIB)).await.unwrap().allowed("large");
    }
}
