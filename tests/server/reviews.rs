//! Routes, probes, logs, and bodies that are no reviews.

use serde_json::{Value, json};
use tokio::{process::Command, time::timeout};

use crate::{
    PROTOCOLS, last_words, send,
    support::{PATIENCE, Protocol, Workspace, review, valid_review},
};

#[tokio::test]
async fn answers_reviews_on_both_protocols_and_logs_none_that_it_allows() {
    let server = Workspace::new(json!({})).start(&[]).await;
    let log = server.log();
    for protocol in PROTOCOLS {
        let mut connection = server.endpoint.connect(protocol).await.unwrap();
        for path in ["/mutate", "/validate", "/validate?timeout=10s"] {
            let answer = connection.post(path, valid_review(path)).await.unwrap();
            answer.allowed(path);
            assert_eq!(answer.headers["content-type"], "application/json");
        }
    }
    assert_eq!(server.log(), log);
    for line in log.lines() {
        assert_eq!(serde_json::from_str::<Value>(line).unwrap()["level"], "INFO", "{line}");
    }
    for probe in ["/livez", "/readyz", "/healthz"] {
        assert_eq!(server.probe(probe).await, (200, "ok\n".into()));
    }
    assert_eq!(server.probe("/validate").await.0, 404);
}

#[tokio::test]
async fn says_what_is_wrong_with_a_request_that_is_no_review() {
    let server = Workspace::new(json!({})).start(&[]).await;
    let nested = "[".repeat(100_000).into_bytes();
    for protocol in PROTOCOLS {
        let connect = async || server.endpoint.connect(protocol).await.unwrap();
        for body in [&b""[..], b"{", b"[]", b"{}", b"\xff\xfe", br#"{"request":{"uid":7}}"#, &nested] {
            let answer = connect().await.post("/validate", body.to_vec()).await.unwrap();
            answer.rejected(400, "cannot read the review: ");
        }
        for path in ["/", "/guess/validate", "/validate/", "/metrics"] {
            connect().await.post(path, valid_review("a")).await.unwrap().rejected(404, "registration");
        }
        let answer = connect().await.send("GET", "/mutate", "".into()).await.unwrap();
        answer.rejected(405, "POST");
    }
    let mut stream = server.endpoint.tls(Protocol::Http1).await.unwrap();
    send(&mut stream, "this is no HTTP\r\n\r\n").await;
    assert!(last_words(stream).await.starts_with("HTTP/1.1 400"));
    assert_eq!(server.rejections("path").await, 8);
    server.endpoint.post("/validate", valid_review("a")).await.unwrap().allowed("a");
}

#[tokio::test]
async fn refuses_an_unreadable_object_with_the_uid_of_its_review() {
    let server = Workspace::new(json!({})).start(&[]).await;
    let shoot = |spec: Value| {
        let metadata = json!({"name": "a", "namespace": "garden-dev"});
        json!({"apiVersion": "core.gardener.cloud/v1beta1", "kind": "Shoot", "metadata": metadata, "spec": spec})
    };
    let mistyped = review("mistyped", shoot(json!({"provider": {"workers": "many"}})));
    let response = server.endpoint.post("/validate", mistyped).await.unwrap().response("mistyped");
    assert_eq!(response["allowed"], false);
    assert_eq!(response["status"]["details"]["causes"][0]["field"], "spec.provider.workers", "{response}");

    let crowded = review("crowded", shoot(json!({"unknown": vec![json!({"a": 0}); 60_000]})));
    let response = server.endpoint.post("/mutate", crowded).await.unwrap().response("crowded");
    assert_eq!((&response["allowed"], &response["status"]["code"]), (&json!(false), &json!(413)));

    let deep = "[".repeat(50_000) + &"]".repeat(50_000);
    let nested = review("nested", shoot(json!({"provider": {"workers": "DEEP"}}))).replace("\"DEEP\"", &deep);
    for path in ["/mutate", "/validate"] {
        let response = server.endpoint.post(path, nested.clone()).await.unwrap().response("nested");
        assert!(path == "/mutate" || response["allowed"] == false, "{response}");
    }
}

#[tokio::test]
async fn does_not_start_on_bad_settings_and_names_the_place() {
    for (file, content, message) in [
        ("config.yaml", "derive: false\nlimits: {connections: 0}", "limits.connections: 0 is out of range"),
        (
            "config.yaml",
            "derive: false\ncertificates: {caLifetime: 1m}",
            "certificates.caLifetime: 1m is out",
        ),
        ("config.yaml", "derive: true", "found no cluster, so pass --kubeconfig"),
        ("tls.crt", "", "cannot use tls.crt: it holds no PEM certificate"),
        ("tls.key", "", "cannot use tls.key: it holds no unencrypted PEM key"),
    ] {
        let workspace = Workspace::new(json!({}));
        workspace.write(file, content);
        let run = Command::from(workspace.command()).kill_on_drop(true).output();
        let output = timeout(PATIENCE, run).await.expect(message).unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && said.contains(message), "{message}: {said}");
    }
}
