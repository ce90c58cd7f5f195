//! Someone else's admission webhook, beside Trellis's.

use std::{convert::Infallible, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use serde_json::{Value, json};
use tokio::{net::TcpListener, runtime::Runtime};
use tokio_rustls::TlsAcceptor;

use crate::{
    certificates::support::Ca,
    harness::{fixtures::*, *},
};

/// Gives the JSON patch for an object. A validating webhook's must be empty.
type Patcher = fn(&Value) -> Value;

/// It allows every create and update of one kind, until it is dropped.
pub struct Webhook<'a> {
    cluster: &'a Cluster,
    registration: String,
    _server: Runtime,
}

impl<'a> Webhook<'a> {
    #[expect(deprecated, reason = "ring is the provider that the rest of the program uses")]
    pub fn start(cluster: &'a Cluster, registration: Kind, kind: Kind, patcher: Patcher) -> Self {
        let ca = Ca::new("other");
        let pair = ca.issue("127.0.0.1");
        let certificate = CertificateDer::from_pem_slice(pair.certificate.as_bytes()).unwrap();
        let key = PrivateKeyDer::from_pem_slice(pair.key.as_bytes()).unwrap();
        let tls =
            rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
                .with_safe_default_protocol_versions()
                .unwrap()
                .with_no_client_auth()
                .with_single_cert(vec![certificate], key);
        let server =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = server.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        server.spawn(serve(listener, TlsAcceptor::from(Arc::new(tls.unwrap())), patcher));

        let group = kind.api_version.split_once('/').map_or("", |(group, _)| group);
        let webhook = json!({
            "name": "other.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(ca.pem())},
            "rules": [{"apiGroups": [group], "apiVersions": ["*"], "resources": [kind.plural], "operations": ["CREATE", "UPDATE"]}],
        });
        let registered =
            cluster.create(&with(object(registration, None, "other"), json!({"webhooks": [webhook]}))).ok();
        cluster.settle_webhooks();
        Self { cluster, registration: path_of(&registered), _server: server }
    }
}

impl Drop for Webhook<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.cluster.delete(&self.registration).ok();
            self.cluster.settle_webhooks();
        }
    }
}

async fn serve(listener: TcpListener, tls: TlsAcceptor, patcher: Patcher) {
    while let Ok((stream, _)) = listener.accept().await {
        let handshake = tls.accept(stream);
        tokio::spawn(async move {
            let service = service_fn(|request| answer(request, patcher));
            http1::Builder::new().serve_connection(TokioIo::new(handshake.await.ok()?), service).await.ok()
        });
    }
}

async fn answer(request: Request<Incoming>, patcher: Patcher) -> Result<Response<Full<Bytes>>, Infallible> {
    let mut review: Value = serde_json::from_slice(&request.collect().await.unwrap().to_bytes()).unwrap();
    let request = review["request"].take();
    review["response"] = json!({"uid": request["uid"], "allowed": true});
    let patch = tokio::task::spawn_blocking(move || patcher(&request["object"])).await.unwrap();
    if patch != json!([]) {
        review["response"]["patchType"] = "JSONPatch".into();
        review["response"]["patch"] = BASE64_STANDARD.encode(patch.to_string()).into();
    }
    Ok(Response::builder()
        .header("Content-Type", "application/json")
        .body(review.to_string().into())
        .unwrap())
}
