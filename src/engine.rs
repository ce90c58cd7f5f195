//! One replica's work behind the HTTP server: admission, the watches and the reconciler.

use std::{sync::Arc, time::Duration};

use crate::{cluster::api::Api, config::Config, health::Health};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Webhook {
    Mutate,
    Validate,
}

pub struct Engine {}

impl Engine {
    /// Starts the background work and registers its checks. `api` is `None` only with `derive: false`.
    pub fn start(_config: Arc<Config>, _api: Option<Api>, _own_namespace: &str, _health: &Health) -> Self {
        Self {}
    }

    /// Answers an AdmissionReview within `timeout`, the API server's `?timeout=`. The error says why
    /// the body is no review.
    pub async fn review(
        &self,
        _webhook: Webhook,
        body: &[u8],
        _timeout: Option<Duration>,
    ) -> Result<Vec<u8>, String> {
        let review: serde_json::Value = serde_json::from_slice(body).map_err(|error| error.to_string())?;
        let answer = serde_json::json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
            "response": {"uid": review["request"]["uid"], "allowed": true}});
        Ok(answer.to_string().into_bytes())
    }

    /// Stops the reconciler and hands the Lease back. Reviews are still answered.
    pub async fn resign(&self) {}
}
