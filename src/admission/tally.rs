//! Counts and times each review, and logs those that are refused.

use std::{sync::OnceLock, time::Duration};

use prometheus_client::metrics::{counter::Counter, histogram::Histogram};

use super::{
    answer::{Allowed, Refusal},
    review::{Operation, Review},
};
use crate::{
    engine::Webhook,
    kinds::{KINDS, Kind},
    metrics::METRICS,
};

const OUTCOMES: [&str; 3] = ["allowed", "refused", "failed"];

type Series = OnceLock<(Counter, Histogram)>;
type ByOperation = [[Series; OUTCOMES.len()]; Operation::Other as usize + 1];

/// The series that were used, by webhook, kind, operation and outcome. Finding them by their labels
/// would cost each review two hashes and two locks.
#[derive(Default)]
pub struct Tally([[ByOperation; KINDS.len() + 1]; 2]);

impl Tally {
    pub fn record(
        &self,
        webhook: Webhook,
        kind: Option<&'static Kind>,
        review: &Review,
        outcome: &Result<Allowed, Refusal>,
        took: Duration,
    ) {
        let kind_id = kind.map_or("other", |kind| kind.id);
        let place = KINDS.iter().position(|known| known.id == kind_id).unwrap_or(KINDS.len());
        let result = outcome.as_ref().err().map_or(0, |refusal| if refusal.code < 500 { 1 } else { 2 });
        let (reviews, durations) = self.0[webhook as usize][place][review.operation as usize][result]
            .get_or_init(|| {
                let webhook = ("webhook", if webhook == Webhook::Mutate { "mutate" } else { "validate" });
                let kind = ("kind", kind_id);
                let labels =
                    [webhook, kind, ("operation", review.operation.name()), ("outcome", OUTCOMES[result])];
                let reviews = METRICS.admission_reviews.get_or_create(&labels).clone();
                (reviews, METRICS.admission_duration_seconds.get_or_create(&[webhook, kind]).clone())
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
