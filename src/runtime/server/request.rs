//! One request: its route, its body within the limits, and the engine's answer.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};

use super::{Server, count_rejection, pool::Share};
use crate::{
    base,
    runtime::{admission::Webhook, engine::LONGEST_REVIEW},
};

pub type Reply = Response<Full<Bytes>>;

/// A body's first buffer. Every request is charged for it, which bounds their number too.
const FIRST_BUFFER_BYTES: usize = 16 * 1024;

/// Why a request gets no review back.
enum Rejection {
    Path,
    Method,
    TooLarge(usize),
    BodyTimeout,
    BuffersFull,
    Overloaded,
    Malformed(String),
}

pub async fn answer(server: &Server, connection: &Share, request: Request<Incoming>) -> Reply {
    match review(server, connection, request).await {
        Ok(answer) => reply(StatusCode::OK, "application/json", answer),
        Err(rejection) => rejection.into_reply(),
    }
}

async fn review(
    server: &Server,
    connection: &Share,
    request: Request<Incoming>,
) -> Result<Vec<u8>, Rejection> {
    let (head, body) = request.into_parts();
    let buffer = server.buffers.take(FIRST_BUFFER_BYTES).ok_or(Rejection::BuffersFull)?;
    let receive = async {
        let webhook = match head.uri.path() {
            "/mutate" => Webhook::Mutate,
            "/gate" => Webhook::Gate,
            "/shared" => Webhook::Shared,
            path if server.credentials.path.accepts(path).await => Webhook::Validate,
            _ => return Err(Rejection::Path),
        };
        if head.method != Method::POST {
            return Err(Rejection::Method);
        }
        Ok((webhook, read(body, &buffer, server.limits.body_bytes).await?))
    };
    let (webhook, body) = tokio::select! {
        biased;
        received = receive => received?,
        () = buffer.evicted() => return Err(Rejection::BuffersFull),
        () = tokio::time::sleep(server.limits.body_timeout.0) => return Err(Rejection::BodyTimeout),
    };
    // Only a complete review takes a slot, so slow senders cannot use them up.
    let _slot = server.reviews.try_acquire().map_err(|_| Rejection::Overloaded)?;
    let _pinned = (connection.pin(), buffer.pin());
    let timeout = head.uri.query().and_then(timeout_of);
    server.engine.review(webhook, &body, timeout).await.map_err(|error| Rejection::Malformed(error.0))
}

/// Memory is charged as bytes arrive, so that a mere `Content-Length` displaces nobody.
async fn read(mut body: Incoming, buffer: &Share, limit: usize) -> Result<Bytes, Rejection> {
    let declared = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
    let most = declared.unwrap_or(limit);
    if most > limit {
        return Err(Rejection::TooLarge(limit));
    }
    let mut charged = most.min(FIRST_BUFFER_BYTES);
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| Rejection::Malformed(error.to_string()))?;
        let Ok(chunk) = frame.into_data() else { continue };
        if bytes.is_empty() && chunk.len() == most && most == charged {
            return Ok(chunk);
        }
        let needed = bytes.len() + chunk.len();
        if needed > most {
            return Err(Rejection::TooLarge(limit));
        }
        if needed > charged {
            let capacity = needed.max(charged * 2).min(most);
            if !buffer.grow(capacity - charged) {
                return Err(Rejection::BuffersFull);
            }
            charged = capacity;
        }
        bytes.reserve_exact(charged - bytes.len());
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes.into())
}

/// The API server's `?timeout=10s`.
fn timeout_of(query: &str) -> Option<Duration> {
    let text = query.split(['&']).find_map(|pair| pair.strip_prefix("timeout="))?;
    let timeout = base::Duration::parse(text)?.unsigned()?;
    (!timeout.is_zero()).then(|| timeout.min(LONGEST_REVIEW))
}

impl Rejection {
    fn into_reply(self) -> Reply {
        let busy = |key| format!("Trellis is at its limits.{key}: try again, or raise it");
        let (status, reason, message) = match &self {
            Self::Path => (
                StatusCode::NOT_FOUND,
                "path",
                "Trellis serves /mutate, /gate and /shared, and validation on the path that its registration names".into(),
            ),
            Self::Method => (StatusCode::METHOD_NOT_ALLOWED, "method", "send the review with POST".into()),
            Self::TooLarge(limit) => (
                StatusCode::PAYLOAD_TOO_LARGE,
                "body_bytes",
                format!("the review is larger than limits.bodyBytes, which is {limit}"),
            ),
            Self::BodyTimeout => (
                StatusCode::REQUEST_TIMEOUT,
                "body_timeout",
                "the review did not arrive within limits.bodyTimeout".into(),
            ),
            Self::BuffersFull => (StatusCode::TOO_MANY_REQUESTS, "buffered_bytes", busy("bufferedBytes")),
            Self::Overloaded => {
                (StatusCode::TOO_MANY_REQUESTS, "concurrent_requests", busy("concurrentRequests"))
            }
            Self::Malformed(why) => {
                let why: String = why.chars().take(500).collect();
                (StatusCode::BAD_REQUEST, "malformed", format!("cannot read the review: {why}"))
            }
        };
        count_rejection(reason);
        let mut reply = plain(status, message);
        let advice = match self {
            Self::Method => Some((header::ALLOW, "POST")),
            // The API server's client then sends the review again by itself.
            Self::BuffersFull | Self::Overloaded => Some((header::RETRY_AFTER, "1")),
            _ => None,
        };
        reply.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        reply
    }
}

pub fn plain(status: StatusCode, text: String) -> Reply {
    reply(status, "text/plain; charset=utf-8", text + "\n")
}

pub fn reply(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()));
    *reply.status_mut() = status;
    reply.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    reply
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_timeout_comes_from_the_query_and_is_bounded() {
        for (query, seconds) in [
            ("timeout=10s", Some(10)),
            ("a=b&timeout=3s", Some(3)),
            ("timeout=1000000h", Some(30)),
            ("timeout=0s", None),
            ("timeout=-1s", None),
            ("timeout=soon", None),
            ("mytimeout=1s", None),
        ] {
            assert_eq!(timeout_of(query), seconds.map(Duration::from_secs), "{query}");
        }
    }
}
