//! Lifetimes. Doc comments here become the reference.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Span;

const DAY: Duration = Duration::from_secs(24 * 3600);

/// The certificates that Trellis makes when it is given none, and the random validation path.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// How long a CA is valid. It is replaced after two thirds. At least six times `overlap`.
    pub ca_lifetime: Span,
    /// How long a serving certificate is valid. It is replaced after two thirds. From 5s.
    pub leaf_lifetime: Span,
    /// How long a random validation path is used. From 5s.
    pub path_lifetime: Span,
    /// How long a new CA is published before it signs. The old one stays three times as long. From 1s.
    pub overlap: Span,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            ca_lifetime: Span(365 * DAY),
            leaf_lifetime: Span(7 * DAY),
            path_lifetime: Span(DAY),
            overlap: Span(Duration::from_secs(300)),
        }
    }
}

impl Settings {
    /// The error starts with the key's path.
    pub fn check(&self) -> Result<(), String> {
        let most = Span(3650 * DAY);
        for (key, span, least) in [
            ("overlap", self.overlap, Duration::from_secs(1)),
            ("caLifetime", self.ca_lifetime, self.overlap.0.saturating_mul(6)),
            ("leafLifetime", self.leaf_lifetime, Duration::from_secs(5)),
            ("pathLifetime", self.path_lifetime, Duration::from_secs(5)),
        ] {
            if !(least..=most.0).contains(&span.0) {
                let [span, least, most] = [span, Span(least), most].map(String::from);
                let why = if key == "caLifetime" { ", which is six times certificates.overlap," } else { "" };
                return Err(format!(
                    "certificates.{key}: {span} is out of range: use {least}{why} to {most}"
                ));
            }
        }
        Ok(())
    }

    /// How often to look even if no watch fires: several times within the shortest step.
    pub(super) fn period(&self) -> Duration {
        let shortest = self.overlap.0.min(self.leaf_lifetime.0 / 3).min(self.path_lifetime.0);
        (shortest / 4).min(Duration::from_secs(60))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_value_is_named_by_its_path() {
        let (base, seconds) = (Settings::default, |count| Span(Duration::from_secs(count)));
        assert_eq!(base().check(), Ok(()));
        for (settings, path) in [
            (Settings { overlap: seconds(0), ..base() }, "certificates.overlap: "),
            (Settings { ca_lifetime: seconds(1799), ..base() }, "certificates.caLifetime: "),
            (Settings { leaf_lifetime: seconds(u64::MAX), ..base() }, "certificates.leafLifetime: "),
            (Settings { path_lifetime: seconds(1), ..base() }, "certificates.pathLifetime: "),
        ] {
            assert!(settings.check().unwrap_err().starts_with(path), "{path}");
        }
    }
}
