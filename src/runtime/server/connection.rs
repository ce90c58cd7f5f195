//! One connection, from its handshake to its end.

use std::{
    convert::Infallible,
    io,
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::{Duration, Instant},
};

use http::{HeaderValue, Request, Version, header};
use hyper::{
    body::Incoming,
    server::conn::{http1, http2},
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    sync::Notify,
    time::{sleep, timeout},
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use super::{
    Server, count_rejection,
    pool::Share,
    request::{self, Reply},
};

const HEADER_BYTES: u16 = 16 * 1024;
const READ_BUFFER_BYTES: usize = 64 * 1024;
const WINDOW_BYTES: u32 = 256 * 1024;
const STREAMS: u32 = 250;
/// How long a peer gets to read our last words.
const LINGER: Duration = Duration::from_secs(1);

struct Connection {
    server: Arc<Server>,
    share: Share,
    running: AtomicUsize,
    used: AtomicBool,
    first_request: Notify,
    /// When the first byte came of an HTTP/1.1 request whose headers are not complete.
    headers_since: Mutex<Option<Instant>>,
    /// The last answer may have left a body unread.
    refused: AtomicBool,
}

pub async fn serve(server: Arc<Server>, socket: TcpStream, share: Share) {
    let connection = Arc::new(Connection {
        server,
        share,
        running: AtomicUsize::new(0),
        used: AtomicBool::new(false),
        first_request: Notify::new(),
        headers_since: Mutex::new(None),
        refused: AtomicBool::new(false),
    });
    // Boxed, so that a connection holds only the state of the step that it is in.
    let talk = async {
        match Box::pin(connection.handshake(socket)).await {
            Some(stream) if stream.get_ref().1.alpn_protocol() == Some(b"h2") => {
                Box::pin(connection.http2(stream)).await
            }
            Some(stream) => Box::pin(connection.http1(stream)).await,
            None => {}
        }
    };
    tokio::select! {
        biased;
        () = talk => {}
        () = connection.share.evicted() => count_rejection("connections"),
    }
}

impl Connection {
    async fn handshake(&self, socket: TcpStream) -> Option<TlsStream<TcpStream>> {
        let acceptor = TlsAcceptor::from(self.server.credentials.tls());
        match timeout(self.server.limits.handshake_timeout.0, acceptor.accept(socket)).await {
            Ok(Ok(stream)) => return Some(stream),
            Ok(Err(error)) => {
                tracing::debug!(%error, "handshake failed");
                count_rejection("handshake");
            }
            Err(_) => count_rejection("handshake_timeout"),
        }
        None
    }

    /// An idle HTTP/1.1 connection cannot be told anything, and closing it races with its next
    /// request. So while draining, only the answers say `Connection: close`.
    async fn http1(self: &Arc<Self>, mut stream: TlsStream<TcpStream>) {
        let http = http1::Builder::new()
            .auto_date_header(false)
            .max_buf_size(READ_BUFFER_BYTES)
            .max_header_size(HEADER_BYTES.into())
            .serve_connection(
                TokioIo::new(Watched { stream: &mut stream, connection: self }),
                service_fn(|request| self.clone().answer(request)),
            );
        let leave = self.server.closing.cancelled();
        let ended = self.drive(http, leave, http1::Connection::graceful_shutdown).await;
        if ended && self.refused.load(Relaxed) {
            // Closing with unread input resets the connection, which can destroy the answer.
            let _ = timeout(LINGER, tokio::io::copy(stream.get_mut().0, &mut tokio::io::sink())).await;
        }
    }

    async fn http2(self: &Arc<Self>, stream: TlsStream<TcpStream>) {
        let http = http2::Builder::new(TokioExecutor::new())
            .auto_date_header(false)
            .max_concurrent_streams(STREAMS)
            .max_header_list_size(HEADER_BYTES.into())
            .initial_connection_window_size(WINDOW_BYTES)
            .initial_stream_window_size(WINDOW_BYTES)
            .serve_connection(TokioIo::new(stream), service_fn(|request| self.clone().answer(request)));
        let came_late = self.server.is_draining();
        let leave = async {
            self.server.draining.cancelled().await;
            if came_late {
                // A GOAWAY before the first request would only make the client dial again.
                self.server.closing.run_until_cancelled(self.first_request.notified()).await;
            }
        };
        self.drive(http, leave, http2::Connection::graceful_shutdown).await;
    }

    /// Runs `http` until it ends, which gives true, or until it is overdue.
    async fn drive<H: Future<Output = hyper::Result<()>>>(
        &self,
        http: H,
        leave: impl Future<Output = ()>,
        tell_to_leave: fn(Pin<&mut H>),
    ) -> bool {
        let (mut http, mut overdue) = (pin!(http), pin!(self.overdue()));
        let result = tokio::select! {
            biased;
            result = &mut http => Some(result),
            () = leave => {
                tell_to_leave(http.as_mut());
                tokio::select! {
                    result = http => Some(result),
                    () = overdue => None,
                }
            }
            () = &mut overdue => None,
        };
        if let Some(Err(error)) = &result {
            tracing::debug!(%error, "connection failed");
            if error.is_parse() {
                count_rejection("malformed");
                self.refused.store(true, Relaxed);
            }
        }
        result.is_some()
    }

    /// Looks now and then, which costs a request nothing, unlike a timer of its own.
    async fn overdue(&self) {
        let (header_timeout, idle_timeout) =
            (self.server.limits.header_timeout.0, self.server.limits.idle_timeout.0);
        loop {
            sleep((header_timeout.min(idle_timeout) / 4).min(LINGER)).await;
            if self.running.load(Relaxed) > 0 {
                continue;
            }
            if self.headers_since.lock().is_some_and(|since| since.elapsed() > header_timeout) {
                return count_rejection("header_timeout");
            }
            if self.share.quiet_for() > if self.server.closing.is_cancelled() { LINGER } else { idle_timeout }
            {
                return;
            }
        }
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Reply, Infallible> {
        let _running = Running::start(&self);
        let version = request.version();
        let mut reply = request::answer(&self.server, &self.share, request).await;
        let refused = !reply.status().is_success();
        self.refused.store(refused, Relaxed);
        if version != Version::HTTP_2 && self.server.is_draining() {
            reply.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        Ok(reply)
    }
}

/// Counts a request until it is answered, or dropped because the caller hung up.
struct Running<'a>(&'a Connection);

impl<'a> Running<'a> {
    fn start(connection: &'a Connection) -> Self {
        connection.running.fetch_add(1, Relaxed);
        connection.share.touch();
        *connection.headers_since.lock() = None;
        if !connection.used.swap(true, Relaxed) {
            connection.first_request.notify_one();
        }
        Self(connection)
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.share.touch();
        self.0.running.fetch_sub(1, Relaxed);
    }
}

/// Notes when a request begins. hyper's own header timeout would count idle time too.
struct Watched<'a> {
    stream: &'a mut TlsStream<TcpStream>,
    connection: &'a Connection,
}

impl AsyncRead for Watched<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buf.filled().len();
        let poll = Pin::new(&mut *self.stream).poll_read(cx, buf);
        if buf.filled().len() > before && self.connection.running.load(Relaxed) == 0 {
            self.connection.headers_since.lock().get_or_insert_with(Instant::now);
        }
        poll
    }
}

impl AsyncWrite for Watched<'_> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.stream).poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream).poll_shutdown(cx)
    }
}
