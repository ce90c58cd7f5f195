//! Prometheus metrics. Label values come from fixed lists or the configuration, never from a request.

use std::sync::LazyLock;

use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::Registry,
};

/// Label names with values from a fixed list.
type Fixed<const N: usize> = [(&'static str, &'static str); N];
/// Label names with values that the configuration can add to.
type Configured<const N: usize> = [(&'static str, String); N];

macro_rules! metrics {
    ($($field:ident: $type:ty = $new:expr, $help:literal;)*) => {
        pub struct Metrics {
            registry: Registry,
            $(#[doc = $help] pub $field: $type,)*
        }

        pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
            let mut registry = Registry::with_prefix("trellis");
            $(
                let $field: $type = $new;
                registry.register(stringify!($field), $help, $field.clone());
            )*
            Metrics { registry, $($field,)* }
        });
    };
}

fn seconds() -> Histogram {
    Histogram::new([0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0])
}

metrics! {
    admission_reviews: Family<Configured<4>, Counter> = Family::default(),
        "Reviews answered, by `webhook`, `kind`, `operation` and `outcome` (allowed, refused or failed)";
    admission_duration_seconds: Family<Configured<2>, Histogram, fn() -> Histogram> = Family::new_with_constructor(seconds),
        "Time to answer a review, by `webhook` and `kind`";
    http_rejections: Family<Fixed<1>, Counter> = Family::default(),
        "Connections and requests turned away before a review was read, by `reason`";
    api_requests: Family<Fixed<2>, Counter> = Family::default(),
        "Calls to the API server, by `verb` and `outcome` (ok, absent, conflict, refused or failed)";
    companion_writes: Family<Configured<2>, Counter> = Family::default(),
        "Writes to companions, by `kind` and `action` (create, take-over, confirm, adopt, update, delete or unmark)";
    repairs: Family<Configured<1>, Counter> = Family::default(),
        "Companions that were put back after someone deleted or changed them, by `kind`";
    sweeps: Family<Configured<1>, Counter> = Family::default(),
        "Companions that were deleted because their parent was never stored, by `kind`";
    fights: Counter = Counter::default(),
        "Times that repair backed off because another controller kept undoing a write";
    reconciles: Family<Fixed<1>, Counter> = Family::default(),
        "Passes over one parent, by `outcome` (ok, deferred or failed)";
    parents_lagging: Gauge = Gauge::default(),
        "Parents that a backfill or a changed configuration has not reached yet";
    parents_failing: Gauge = Gauge::default(),
        "Parents whose companions cannot be written or released, whatever the cause";
    parents_waiting: Gauge = Gauge::default(),
        "Parents whose companions wait for an input";
    parents_terminating: Gauge = Gauge::default(),
        "Parents whose deletion waits";
    parents_paused: Gauge = Gauge::default(),
        "Parents with the annotation `trellis.garden/paused`";
    rule_violations: Family<Configured<1>, Gauge> = Family::default(),
        "Stored parents that break a rule of yours, by `rule`. A kind under `parents` that has no companions is not watched, and so not counted";
    kept_namespaces: Gauge = Gauge::default(),
        "Namespaces that were kept when their parent was deleted";
    pending_companions: Gauge = Gauge::default(),
        "Companions that are not confirmed yet";
    orphaned_companions: Gauge = Gauge::default(),
        "Companions without a parent that Trellis will not delete";
    cluster_objects_overdue: Gauge = Gauge::default(),
        "Objects without a parent, such as this cluster's identity delivery, that their controller has not applied or removed in time";
    sni_routes: Gauge = Gauge::default(),
        "VirtualServices of Trellis that route to a Shoot's API server";
    leader: Gauge = Gauge::default(),
        "1 on the replica that holds the Lease. Only it reports on parents and companions";
    watch_staleness_seconds: Family<Configured<1>, Gauge> = Family::default(),
        "Time since a watch last heard from the API server, by `watch`";
    certificate_expiry_timestamp_seconds: Family<Fixed<1>, Gauge> = Family::default(),
        "When a certificate in use ends, by `certificate` (serving or ca)";
    certificate_errors: Counter = Counter::default(),
        "Failed attempts to load, renew or publish a certificate";
}

impl Metrics {
    /// The OpenMetrics text format.
    pub fn render(&self) -> String {
        let mut text = String::new();
        // Writing to a String cannot fail.
        let _ = encode(&mut text, &self.registry);
        text
    }
}
