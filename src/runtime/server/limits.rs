//! What a caller may take. Doc comments here become the reference.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::{MAX_COUNT, Problems, Span};

const MIB: usize = 1024 * 1024;

/// Limits of the HTTPS server, on each replica.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Limits {
    /// The largest review, in bytes. The API server takes objects of up to 3 MiB, and an update holds two.
    pub body_bytes: usize,
    /// All reviews in memory together, in bytes. Past it, the oldest unfinished upload is refused.
    pub buffered_bytes: usize,
    /// Open connections. Past it, the one that has been quiet longest is closed.
    pub connections: usize,
    /// Reviews being answered at once. Keep it below `connections`.
    pub concurrent_requests: usize,
    /// Time to finish the TLS handshake.
    pub handshake_timeout: Span,
    /// Time from the first byte of an HTTP/1.1 request to the end of its headers.
    pub header_timeout: Span,
    /// Time from the end of the headers to the end of the body.
    pub body_timeout: Span,
    /// Time that a connection may go without a request. Keep it above 90s, so that the API server
    /// is the one to close.
    pub idle_timeout: Span,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: 8 * MIB,
            buffered_bytes: 32 * MIB,
            connections: 768,
            concurrent_requests: 512,
            handshake_timeout: Span::seconds(5),
            header_timeout: Span::seconds(5),
            body_timeout: Span::seconds(10),
            idle_timeout: Span::seconds(120),
        }
    }
}

impl Limits {
    pub fn check(&self, problems: &mut Problems) {
        problems.range("limits.bodyBytes", self.body_bytes, 16 * 1024..=1024 * MIB);
        problems.range("limits.bufferedBytes", self.buffered_bytes, self.body_bytes..=2048 * MIB);
        problems.range("limits.connections", self.connections, 1..=MAX_COUNT);
        problems.range("limits.concurrentRequests", self.concurrent_requests, 1..=MAX_COUNT);
        for (path, span) in [
            ("limits.handshakeTimeout", self.handshake_timeout),
            ("limits.headerTimeout", self.header_timeout),
            ("limits.bodyTimeout", self.body_timeout),
            ("limits.idleTimeout", self.idle_timeout),
        ] {
            problems.range(path, span, Span(Duration::from_millis(100))..=Span::seconds(24 * 3600));
        }
    }
}
