//! The least that a webhook can do: echo the uid.

use std::{fs, path::Path, sync::Arc};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use crate::support::{Pair, provider};

#[derive(Deserialize)]
struct Review<'a> {
    #[serde(borrow)]
    request: Envelope<'a>,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    uid: &'a str,
}

/// Prints its address, and ends when its input is closed.
pub fn serve(directory: &Path) {
    let read = |name| fs::read_to_string(directory.join(name)).unwrap();
    let (chain, key) = Pair { certificate: read("tls.crt"), key: read("tls.key") }.der();
    let tls = rustls::ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let tls = tls.unwrap().with_no_client_auth().with_single_cert(chain, key).unwrap();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
    runtime.spawn(accept(Arc::new(tls).into()));
    std::io::copy(&mut std::io::stdin(), &mut std::io::sink()).unwrap();
}

async fn accept(acceptor: TlsAcceptor) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    println!("{}", listener.local_addr().unwrap());
    loop {
        let (socket, _) = listener.accept().await.unwrap();
        socket.set_nodelay(true).unwrap();
        let stream = TokioIo::new(acceptor.accept(socket).await.unwrap());
        tokio::spawn(
            http1::Builder::new().auto_date_header(false).serve_connection(stream, service_fn(answer)),
        );
    }
}

async fn answer(request: Request<Incoming>) -> hyper::Result<Response<Full<Bytes>>> {
    let body = request.into_body().collect().await?.to_bytes();
    let uid = serde_json::from_slice::<Review>(&body).unwrap().request.uid;
    let text = format!(
        r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{{"uid":"{uid}","allowed":true}}}}"#
    );
    Ok(Response::builder().header("Content-Type", "application/json").body(text.into()).unwrap())
}
