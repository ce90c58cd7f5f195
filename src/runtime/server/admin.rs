//! Probes and metrics, in plain HTTP.

use std::{convert::Infallible, future::ready, time::Duration};

use http::{Method, Request, StatusCode};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

use super::{
    accept,
    pool::Pool,
    request::{Reply, plain, reply},
};
use crate::telemetry::{Checks, Health, METRICS};

const CONNECTIONS: usize = 64;
/// A connection carries one request, within this time.
const TIMEOUT: Duration = Duration::from_secs(10);
const BUFFER_BYTES: usize = 16 * 1024;
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub async fn serve(listener: TcpListener, health: Health) {
    let connections = Pool::new(CONNECTIONS);
    loop {
        let (socket, share) = accept(&listener, &connections).await;
        let health = health.clone();
        let service = service_fn(move |request| ready(Ok::<_, Infallible>(answer(&request, &health))));
        let http = http1::Builder::new()
            .keep_alive(false)
            .max_buf_size(BUFFER_BYTES)
            .serve_connection(TokioIo::new(socket), service);
        tokio::spawn(async move {
            tokio::select! {
                _ = tokio::time::timeout(TIMEOUT, http) => {}
                () = share.evicted() => {}
            }
        });
    }
}

fn answer(request: &Request<Incoming>, health: &Health) -> Reply {
    if ![Method::GET, Method::HEAD].contains(request.method()) {
        return plain(StatusCode::METHOD_NOT_ALLOWED, "use GET".into());
    }
    match request.uri().path() {
        "/livez" => plain(StatusCode::OK, "ok".into()),
        "/readyz" => report(&health.ready),
        "/healthz" => report(&health.healthy),
        "/metrics" => reply(StatusCode::OK, OPEN_METRICS, METRICS.render()),
        _ => plain(StatusCode::NOT_FOUND, "try /livez, /readyz, /healthz or /metrics".into()),
    }
}

fn report(checks: &Checks) -> Reply {
    match checks.problems() {
        problems if problems.is_empty() => plain(StatusCode::OK, "ok".into()),
        problems => plain(StatusCode::SERVICE_UNAVAILABLE, problems.join("\n")),
    }
}
