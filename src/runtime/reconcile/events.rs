//! Kubernetes Events, through a short queue and at a bounded rate. What does not fit is only logged.
//!
//! kube's `Recorder` is not used. It merges Events that differ only in their note, which is where the companion is
//! named, and it names an Event after its object, which fails for a RoleBinding such as `team:admins`.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};

use crate::{
    base::{EVENTS, Object, ObjectRef},
    cluster::{Api, ApiError},
};

const QUEUE: usize = 128;
/// Two a second, after a burst of fifty.
const GAP: Duration = Duration::from_millis(500);
const BURST: u32 = 50;
/// The API server's limit.
const NOTE_BYTES: usize = 1024;

pub struct Events(mpsc::Sender<Value>);

impl Events {
    /// The future sends them, for as long as it is polled.
    pub fn new(api: Api) -> (Self, impl Future<Output = ()>) {
        let (sender, mut receiver) = mpsc::channel::<Value>(QUEUE);
        let publish = async move {
            let mut spent_until = Instant::now();
            while let Some(event) = receiver.recv().await {
                spent_until = spent_until.max(Instant::now()) + GAP;
                if let Some(allowed) = spent_until.checked_sub(GAP * BURST) {
                    sleep_until(allowed).await;
                }
                if let Err(error) = api.create(&EVENTS, &event).await {
                    tracing::debug!(%error, "cannot record an Event");
                }
            }
        };
        (Self(sender), publish)
    }

    pub fn normal(&self, about: &Value, reason: &'static str, note: &str) {
        tracing::info!(object = %ObjectRef::of(about), reason, note, "event");
        self.record(about, "Normal", reason, note);
    }

    pub fn warning(&self, about: &Value, reason: &'static str, note: &str) {
        tracing::warn!(object = %ObjectRef::of(about), reason, note, "event");
        self.record(about, "Warning", reason, note);
    }

    fn record(&self, about: &Value, kind: &str, reason: &str, note: &str) {
        let _ = self.0.try_send(event(about, kind, reason, note));
    }
}

/// Writes an Event past the queue, for what must leave a trace.
pub async fn record_now(api: &Api, about: &Value, reason: &str, note: &str) -> Result<(), ApiError> {
    api.create(&EVENTS, &event(about, "Normal", reason, note)).await.map(drop)
}

fn event(about: &Value, kind: &str, reason: &str, note: &str) -> Value {
    let regarding = json!({
        "apiVersion": about["apiVersion"], "kind": about["kind"],
        "namespace": about.namespace(), "name": about.name(), "uid": about.uid(),
    });
    json!({
        "apiVersion": "events.k8s.io/v1", "kind": "Event",
        "metadata": {"generateName": "trellis-", "namespace": about.namespace().unwrap_or("default")},
        "eventTime": format!("{:.6}", Timestamp::now()),
        "reportingController": "trellis.garden/reconciler", "reportingInstance": "trellis",
        "type": kind, "action": "Reconcile", "reason": reason, "regarding": regarding,
        "note": note.get(..note.floor_char_boundary(NOTE_BYTES)),
    })
}
