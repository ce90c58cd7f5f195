//! What a caller may take. Doc comments here become the reference.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Span;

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
        let seconds = |count| Span(Duration::from_secs(count));
        Self {
            body_bytes: 8 * MIB,
            buffered_bytes: 32 * MIB,
            connections: 768,
            concurrent_requests: 512,
            handshake_timeout: seconds(5),
            header_timeout: seconds(5),
            body_timeout: seconds(10),
            idle_timeout: seconds(120),
        }
    }
}

impl Limits {
    /// The error starts with the key's path.
    pub fn check(&self) -> Result<(), String> {
        let counts = [
            ("bodyBytes", self.body_bytes, 16 * 1024, 1024 * MIB),
            ("bufferedBytes", self.buffered_bytes, self.body_bytes, 2048 * MIB),
            ("connections", self.connections, 1, 1_000_000),
            ("concurrentRequests", self.concurrent_requests, 1, 1_000_000),
        ];
        for (key, value, least, most) in counts {
            if !(least..=most).contains(&value) {
                return Err(format!("limits.{key}: {value} is out of range: use {least} to {most}"));
            }
        }
        let times = [
            ("handshakeTimeout", self.handshake_timeout),
            ("headerTimeout", self.header_timeout),
            ("bodyTimeout", self.body_timeout),
            ("idleTimeout", self.idle_timeout),
        ];
        for (key, span) in times {
            if !(Duration::from_millis(100)..=Duration::from_secs(24 * 3600)).contains(&span.0) {
                return Err(format!(
                    "limits.{key}: {} is out of range: use 100ms to 24h",
                    String::from(span)
                ));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_value_is_named_by_its_path() {
        let base = Limits::default;
        assert_eq!(base().check(), Ok(()));
        for (limits, path) in [
            (Limits { body_bytes: 0, ..base() }, "limits.bodyBytes: "),
            (Limits { buffered_bytes: MIB, ..base() }, "limits.bufferedBytes: "),
            (Limits { connections: 0, ..base() }, "limits.connections: "),
            (Limits { concurrent_requests: usize::MAX, ..base() }, "limits.concurrentRequests: "),
            (Limits { idle_timeout: Span(Duration::MAX), ..base() }, "limits.idleTimeout: "),
        ] {
            assert!(limits.check().unwrap_err().starts_with(path), "{path}");
        }
    }
}
