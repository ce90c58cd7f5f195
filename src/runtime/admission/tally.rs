//! Counts and times each review, and logs those that are refused.

use std::{sync::OnceLock, time::Duration};

use prometheus_client::metrics::{counter::Counter, histogram::Histogram};

use super::{
    Webhook,
    answer::{Allowed, Refusal},
    review::{Operation, Review},
};
use crate::{
    model::{Catalog, ParentKind},
    telemetry::METRICS,
};

const OTHER: &str = "other";
const OUTCOMES: [&str; 3] = ["allowed", "refused", "failed"];

type Series = OnceLock<(Counter, Histogram)>;
type ByOperation = [[Series; OUTCOMES.len()]; Operation::Other as usize + 1];

/// The series that were used, by kind, webhook, operation and outcome. Finding them by their labels
/// would cost each review two hashes and two locks.
pub struct Tally {
    /// The catalog's kinds, and last of all `OTHER`.
    by_kind: Vec<(String, [ByOperation; Webhook::COUNT])>,
}

impl Tally {
    pub fn new(catalog: &Catalog) -> Self {
        let ids = catalog.kinds.iter().map(|kind| kind.id.as_str()).chain([OTHER]);
        Self { by_kind: ids.map(|id| (id.into(), Default::default())).collect() }
    }

    pub fn record(
        &self,
        webhook: Webhook,
        kind: Option<&ParentKind>,
        review: &Review,
        outcome: &Result<Allowed, Refusal>,
        took: Duration,
    ) {
        let kind_id = kind.map_or(OTHER, |kind| &kind.id);
        let Some((_, series)) = self.by_kind.iter().find(|(id, _)| id == kind_id) else { return };
        let result = outcome.as_ref().err().map_or(0, |refusal| if refusal.code < 500 { 1 } else { 2 });
        let (reviews, durations) =
            series[webhook as usize][review.operation as usize][result].get_or_init(|| {
                let webhook = ("webhook", webhook.name());
                let kind = ("kind", kind_id);
                let labels =
                    [webhook, kind, ("operation", review.operation.name()), ("outcome", OUTCOMES[result])];
                let owned = |(name, value): (&'static str, &str)| (name, value.to_owned());
                let reviews = METRICS.admission_reviews.get_or_create(&labels.map(owned)).clone();
                (
                    reviews,
                    METRICS.admission_duration_seconds.get_or_create(&[webhook, kind].map(owned)).clone(),
                )
            });
        reviews.inc();
        durations.observe(took.as_secs_f64());
        if let Err(refusal) = outcome {
            let (namespace, name) = (&*review.namespace, &*review.name);
            tracing::info!(
                kind = kind_id,
                namespace,
                name,
                code = refusal.code,
                cause = &*refusal.summary(),
                "refused"
            );
        }
    }
}
