//! Whether more than one Trellis reconciles this cluster.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{Fault, Problem, unchecked};
use crate::{
    base::{LEASES, Object},
    cluster::{Api, Query, lease},
};

/// How far this machine's clock may be ahead of a replica's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(30);

/// Each installation has a Lease in its own namespace, so each elects a leader of its own.
pub async fn check(api: &Api) -> Option<Problem> {
    let by_name = format!("metadata.name={}", lease::NAME);
    let leases = match api.list(&LEASES, Query { fields: Some(&by_name), ..Query::default() }).await {
        Ok(leases) => leases,
        Err(error) => return Some(unchecked("other installations of Trellis", error)),
    };
    let namespaces: Vec<_> =
        leases.iter().filter(|lease| is_held(lease)).filter_map(Object::namespace).collect();
    (namespaces.len() > 1).then(|| {
        Fault::Misconfigured.found(
            format!(
                "Trellis runs in more than one namespace ({}), and each undoes the other's writes",
                namespaces.join(", ")
            ),
            "a cluster has one Trellis: scale the others' Deployments to 0",
        )
    })
}

fn is_held(lease: &Value) -> bool {
    let renewed = lease.text("/spec/renewTime").and_then(|time| time.parse::<Timestamp>().ok());
    let duration = SignedDuration::from_secs(lease["spec"]["leaseDurationSeconds"].as_i64().unwrap_or(0));
    lease::holder(lease).is_some()
        && renewed.is_some_and(|renewed| {
            Timestamp::now().duration_since(renewed) < duration.saturating_add(CLOCK_SKEW)
        })
}
