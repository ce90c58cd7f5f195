//! Metrics and health checks. Any layer that does I/O may report here, and this imports none of them.

mod health;
mod metrics;

pub use self::{
    health::{Checks, Health},
    metrics::METRICS,
};
