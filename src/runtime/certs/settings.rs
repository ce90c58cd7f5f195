//! Lifetimes. Doc comments here become the reference.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::{Problems, Span};

const DAY: Duration = Duration::from_secs(24 * 3600);

/// The certificates that Trellis makes when it is given none, and the random validation path.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Certificates {
    /// How long a CA is valid. It is replaced after two thirds. At least six times `overlap`.
    pub ca_lifetime: Span,
    /// How long a serving certificate is valid. It is replaced after two thirds. From 5s.
    pub leaf_lifetime: Span,
    /// How long a random validation path is used. From 5s.
    pub path_lifetime: Span,
    /// How long a new CA is published before it signs. The old one stays three times as long. From 1s.
    pub overlap: Span,
}

impl Default for Certificates {
    fn default() -> Self {
        Self {
            ca_lifetime: Span(365 * DAY),
            leaf_lifetime: Span(7 * DAY),
            path_lifetime: Span(DAY),
            overlap: Span(Duration::from_secs(300)),
        }
    }
}

impl Certificates {
    pub fn check(&self, problems: &mut Problems) {
        let from = |least| Span(least)..=Span(3650 * DAY);
        problems.range("certificates.overlap", self.overlap, from(Duration::from_secs(1)));
        let least = Span(self.overlap.0.saturating_mul(6));
        if self.ca_lifetime < least {
            let message = format!(
                "{} is out of range: use at least {least}, six times certificates.overlap",
                self.ca_lifetime
            );
            problems.add("certificates.caLifetime", message);
        } else {
            problems.range("certificates.caLifetime", self.ca_lifetime, from(least.0));
        }
        problems.range("certificates.leafLifetime", self.leaf_lifetime, from(Duration::from_secs(5)));
        problems.range("certificates.pathLifetime", self.path_lifetime, from(Duration::from_secs(5)));
    }

    /// How often to look even if no watch fires: several times within the shortest step.
    pub fn period(&self) -> Duration {
        let shortest = self.overlap.0.min(self.leaf_lifetime.0 / 3).min(self.path_lifetime.0);
        (shortest / 4).min(Duration::from_secs(60))
    }
}
