//! Certificate files, and their reloading.

use std::{fs, process::Command};

use serde_json::json;

use crate::support::{Ca, Endpoint, Pair, Protocol, Workspace, until, valid_review};

const EXPIRY: &str = "trellis_certificate_expiry_timestamp_seconds{certificate=\"serving\"}";

#[tokio::test]
async fn a_new_pair_is_served_and_a_broken_one_leaves_the_last_good_one() {
    let server = Workspace::new(json!({})).start(&[]).await;
    let (workspace, endpoint) = (&server.workspace, &server.endpoint);
    let mut pooled = endpoint.connect(Protocol::Http2).await.unwrap();
    let (first, next) = (endpoint.leaf().await.unwrap(), workspace.ca.issue_until("127.0.0.1", 2200));
    assert_eq!(server.metric(EXPIRY).await, 4_102_444_800);

    for (broken, problem) in [
        (Pair { key: workspace.ca.issue("127.0.0.1").key, ..next.clone() }, "the key does not belong"),
        (Pair { certificate: next.certificate[..200].into(), ..next.clone() }, "cut off or damaged"),
        (workspace.ca.issue_until("127.0.0.1", 2001), "expired on 2001-01-01"),
    ] {
        // Never a good pair on the way.
        workspace.write("tls.key", "");
        workspace.write_pair(&broken);
        until(
            problem,
            async || matches!(server.probe("/healthz").await, (503, text) if text.contains(problem)),
        )
        .await;
        assert_eq!(endpoint.leaf().await.unwrap(), first);
        assert_eq!(server.probe("/readyz").await.0, 200);
    }
    assert!(server.metric("trellis_certificate_errors_total").await >= 3);

    workspace.write_pair(&next);
    until("it is healthy", async || server.probe("/healthz").await.0 == 200).await;
    assert_eq!(endpoint.leaf().await.unwrap(), next.der().0[0]);
    assert_eq!(server.metric(EXPIRY).await, 7_258_118_400);
    pooled.post("/validate", valid_review("a")).await.unwrap().allowed("a");
}

#[tokio::test]
async fn only_callers_of_the_current_client_ca_are_served() {
    let (first, second) = (Ca::new("first"), Ca::new("second"));
    let workspace = Workspace::new(json!({}));
    workspace.write("clients.crt", &first.pem());
    let server = workspace.start(&["--client-ca-file=clients.crt"]).await;
    let is_served = async |ca: Option<&Ca>| {
        let caller = Endpoint { client: ca.map(|ca| ca.issue("kube-apiserver")), ..server.endpoint.clone() };
        caller.post("/validate", valid_review("a")).await.inspect(|answer| answer.allowed("a")).is_ok()
    };
    let served =
        async || [is_served(None).await, is_served(Some(&first)).await, is_served(Some(&second)).await];
    assert_eq!(served().await, [false, true, false]);
    until("both failed at the handshake", async || server.rejections("handshake").await == 2).await;

    server.workspace.write("clients.crt", "");
    until("the empty file is reported", async || server.probe("/healthz").await.1.contains("clients.crt"))
        .await;
    assert_eq!(served().await, [false, true, false]);

    server.workspace.write("clients.crt", &second.pem());
    until("the new CA is loaded", async || server.probe("/healthz").await.0 == 200).await;
    assert_eq!(served().await, [false, false, true]);
}

#[tokio::test]
async fn serves_with_the_development_certificates() {
    let workspace = Workspace::new(json!({}));
    let mut generate = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/certs/generate"));
    let output = generate.arg(workspace.path("")).arg("trellis.example").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let bundle = fs::read_to_string(workspace.path("ca.crt")).unwrap();
    let server = workspace.start(&[]).await;
    for host in ["127.0.0.1", "localhost", "trellis.example"] {
        let endpoint =
            Endpoint { host: host.into(), ..Endpoint::new(server.endpoint.address, bundle.clone()) };
        endpoint.post("/validate", valid_review("a")).await.unwrap().allowed("a");
    }
}
