//! Stands between Trellis and the real API server, records its calls and injects faults.

use std::{
    convert::Infallible,
    net::SocketAddr,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Request, Response};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    body::{Frame, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::broadcast};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{RUNTIME, client, eventually};

type Error = Box<dyn std::error::Error + Send + Sync>;
type Body = UnsyncBoxBody<Bytes, Error>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// `WATCH` for a watch.
    pub method: String,
    /// With its query.
    pub path: String,
    pub body: String,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Answer with this code. The API server never sees the call.
    Status(u16),
    /// Answer 429, with this many seconds in `Retry-After`.
    RetryAfter(u32),
    /// Never answer. The API server never sees the call.
    Hang,
    /// Pass the call on when the rule is released, even if the caller has left by then.
    Hold,
}

/// In force until it is dropped or released.
#[must_use = "the rule ends when it is dropped"]
pub struct Rule {
    state: Arc<RuleState>,
    _release: DropGuard,
}

struct RuleState {
    matches: Box<dyn Fn(&Call) -> bool + Send + Sync>,
    fault: Fault,
    limit: usize,
    hits: AtomicUsize,
    released: CancellationToken,
}

impl Rule {
    pub fn hits(&self) -> usize {
        self.state.hits.load(SeqCst)
    }

    #[track_caller]
    pub fn wait_for_hit(&self) {
        eventually("a call meets the proxy's rule", || self.hits() > 0);
    }

    pub fn release(self) {}
}

#[derive(Clone, Copy)]
enum Interruption {
    Stall,
    Reset,
    Expire,
}

struct Shared {
    upstream: kube::Client,
    calls: Mutex<Vec<Call>>,
    rules: Mutex<Vec<Arc<RuleState>>>,
    interruptions: broadcast::Sender<Interruption>,
}

pub struct Proxy {
    address: SocketAddr,
    shared: Arc<Shared>,
    _stop: DropGuard,
}

impl Proxy {
    pub(super) fn start(kubeconfig: &Path) -> Self {
        let mut config = client::load(kubeconfig);
        // The caller's own token is passed on.
        config.auth_info = Default::default();
        let shared = Arc::new(Shared {
            upstream: client::connect(config),
            calls: Mutex::default(),
            rules: Mutex::default(),
            interruptions: broadcast::channel(16).0,
        });
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let stop = CancellationToken::new();
        RUNTIME.spawn(stop.clone().run_until_cancelled_owned(accept(listener, shared.clone(), stop.clone())));
        Self { address, shared, _stop: stop.drop_guard() }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Faults calls with this method (`*` for any) whose path holds `path`.
    pub fn on(&self, method: &str, path: &str, fault: Fault) -> Rule {
        self.on_first(usize::MAX, method, path, fault)
    }

    /// Like `on`, for the first `limit` such calls.
    pub fn on_first(&self, limit: usize, method: &str, path: &str, fault: Fault) -> Rule {
        let (method, path) = (method.to_owned(), path.to_owned());
        self.when(limit, fault, move |call| {
            (method == "*" || method == call.method) && call.path.contains(&path)
        })
    }

    /// Of several rules that match a call, the oldest acts.
    pub fn when(
        &self,
        limit: usize,
        fault: Fault,
        matches: impl Fn(&Call) -> bool + Send + Sync + 'static,
    ) -> Rule {
        let (hits, released) = (AtomicUsize::new(0), CancellationToken::new());
        let state = Arc::new(RuleState { matches: Box::new(matches), fault, limit, hits, released });
        self.shared.rules.lock().push(state.clone());
        Rule { _release: state.released.clone().drop_guard(), state }
    }

    /// Every call since the start or `clear`, in order of arrival.
    pub fn calls(&self) -> Vec<Call> {
        self.shared.calls.lock().clone()
    }

    /// The calls that are neither reads nor watches.
    pub fn writes(&self) -> Vec<Call> {
        self.calls().into_iter().filter(|call| call.method != "GET" && call.method != "WATCH").collect()
    }

    pub fn clear(&self) {
        self.shared.calls.lock().clear();
    }

    /// The watches that are open now stay open and go silent.
    pub fn stall_watches(&self) {
        let _ = self.shared.interruptions.send(Interruption::Stall);
    }

    /// The watches that are open now lose their connections.
    pub fn reset_watches(&self) {
        let _ = self.shared.interruptions.send(Interruption::Reset);
    }

    /// The watches that are open now end with a 410 event.
    pub fn expire_watches(&self) {
        let _ = self.shared.interruptions.send(Interruption::Expire);
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>, stop: CancellationToken) {
    loop {
        let Ok((stream, _)) = listener.accept().await else { continue };
        let _ = stream.set_nodelay(true);
        let shared = shared.clone();
        let service = service_fn(move |request| handle(shared.clone(), request));
        let connection = http1::Builder::new().serve_connection(TokioIo::new(stream), service);
        tokio::spawn(stop.clone().run_until_cancelled_owned(connection));
    }
}

async fn handle(shared: Arc<Shared>, request: Request<Incoming>) -> Result<Response<Body>, Error> {
    let (mut head, body) = request.into_parts();
    head.headers.remove("host");
    let body = body.collect().await?.to_bytes();
    let path = head.uri.to_string();
    let is_watch = path.contains("watch=true") || path.contains("watch=1");
    let method = if is_watch { "WATCH".into() } else { head.method.to_string() };
    let call = Call { method, path, body: String::from_utf8_lossy(&body).into() };
    let rule = shared.rule_for(&call);
    shared.calls.lock().push(call);

    let interruptions = shared.interruptions.subscribe();
    let send = async move { shared.upstream.send(Request::from_parts(head, body.into())).await };
    let response = match rule.map(|rule| (rule.fault, rule.released.clone())) {
        None => send.await?,
        Some((Fault::Status(code), _)) => return Ok(answer(code, status(code).to_string().into())),
        Some((Fault::RetryAfter(seconds), _)) => {
            let mut busy = answer(429, status(429).to_string().into());
            busy.headers_mut().insert("retry-after", seconds.into());
            return Ok(busy);
        }
        Some((Fault::Hang, _)) => std::future::pending().await,
        Some((Fault::Hold, released)) => {
            let late = async move {
                released.cancelled().await;
                send.await
            };
            tokio::spawn(late).await??
        }
    };
    let response = response.map(|body| body.map_err(Error::from).boxed_unsync());
    Ok(if is_watch { response.map(|body| interruptible(body, interruptions)) } else { response })
}

impl Shared {
    fn rule_for(&self, call: &Call) -> Option<Arc<RuleState>> {
        let mut rules = self.rules.lock();
        rules.retain(|rule| !rule.released.is_cancelled() && rule.hits.load(SeqCst) < rule.limit);
        let rule = rules.iter().find(|rule| (rule.matches)(call))?;
        rule.hits.fetch_add(1, SeqCst);
        Some(rule.clone())
    }
}

fn interruptible(body: Body, interruptions: broadcast::Receiver<Interruption>) -> Body {
    let frames = stream::unfold(Some((body, interruptions)), |state| async {
        let (mut body, mut interruptions) = state?;
        let mut stalled = false;
        loop {
            tokio::select! {
                biased;
                interruption = interruptions.recv() => match interruption {
                    Ok(Interruption::Stall) => stalled = true,
                    Ok(Interruption::Expire) => return Some((Ok(Frame::data(expiry())), None)),
                    Ok(Interruption::Reset) | Err(_) => return Some((Err("reset".into()), None)),
                },
                frame = body.frame(), if !stalled => return Some((frame?, Some((body, interruptions)))),
            }
        }
    });
    StreamBody::new(frames.boxed()).boxed_unsync()
}

fn status(code: u16) -> Value {
    let reason = match code {
        403 => "Forbidden",
        404 => "NotFound",
        409 => "Conflict",
        410 => "Expired",
        429 => "TooManyRequests",
        _ => "InternalError",
    };
    let message = format!("injected {code}");
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message})
}

fn expiry() -> Bytes {
    format!("{}\n", json!({"type": "ERROR", "object": status(410)})).into()
}

fn answer(code: u16, body: Bytes) -> Response<Body> {
    let body = Full::new(body).map_err(|never: Infallible| match never {}).boxed_unsync();
    Response::builder().status(code).header("Content-Type", "application/json").body(body).unwrap()
}
