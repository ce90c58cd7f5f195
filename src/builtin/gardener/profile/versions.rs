//! The versions that a profile lists, of Kubernetes and of machine images.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::{base::Object, schema::Version};

/// A version that ends within this time gets a warning.
const NOTICE: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Unavailable,
    Preview,
    Supported,
    Deprecated,
    Expired,
}

/// One listed version.
#[derive(Clone, Copy)]
pub struct Offer<'a> {
    pub entry: &'a Value,
    pub(super) now: Timestamp,
}

fn time(object: &Value, pointer: &str) -> Option<Timestamp> {
    object.text(pointer)?.parse().ok()
}

impl<'a> Offer<'a> {
    pub fn version(self) -> &'a str {
        self.entry.text("/version").unwrap_or_default()
    }

    pub fn stage(self) -> Stage {
        let has_begun = |stage: &&Value| time(stage, "/startTime").is_none_or(|start| start <= self.now);
        let current = match self.entry.items("/lifecycle") {
            [] if self.end().is_some_and(|end| end <= self.now) => return Stage::Expired,
            [] => Some(self.entry),
            stages => stages.iter().rfind(has_begun),
        };
        match current.map(|stage| stage.text("/classification")) {
            None | Some(Some("unavailable")) => Stage::Unavailable,
            Some(Some("preview")) => Stage::Preview,
            Some(Some("deprecated")) => Stage::Deprecated,
            Some(Some("expired")) => Stage::Expired,
            Some(_) => Stage::Supported,
        }
    }

    pub fn is_active(self) -> bool {
        !matches!(self.stage(), Stage::Expired | Stage::Unavailable)
    }

    fn end(self) -> Option<Timestamp> {
        let expired =
            self.entry.items("/lifecycle").iter().find(|stage| stage["classification"] == "expired");
        expired.map_or_else(|| time(self.entry, "/expirationDate"), |stage| time(stage, "/startTime"))
    }

    /// Continues a sentence that starts with the version, if that ends soon or has ended.
    pub fn expiry_notice(self) -> Option<String> {
        let end = self.end().filter(|end| end.duration_since(self.now) <= NOTICE)?;
        Some(format!("{} on {}", if end <= self.now { "expired" } else { "expires" }, end.strftime("%F")))
    }

    pub fn begins_with(self, prefix: &[u64]) -> bool {
        numbers(self.version()).is_some_and(|mut own| {
            own.resize(3, 0);
            own.starts_with(prefix)
        })
    }

    /// Orders versions. A pre-release comes before its release.
    pub fn rank(self) -> (Option<Vec<u64>>, bool) {
        (numbers(self.version()), !self.version().contains('-'))
    }
}

/// The numbers before any pre-release or build. An empty text has none, and is a prefix of every version.
pub fn numbers(text: &str) -> Option<Vec<u64>> {
    let core = text.split(['-', '+']).next().filter(|core| !core.is_empty());
    core.map_or(text.is_empty().then(Vec::new), |core| {
        core.split('.').map(|part| part.parse().ok()).collect()
    })
}

pub fn is_newer(one: &str, other: &str) -> bool {
    let padded = |text: &str| {
        numbers(text.trim_start_matches('v')).map(|mut parts| {
            parts.resize(3, 0);
            parts
        })
    };
    padded(one).zip(padded(other)).is_some_and(|(one, other)| one > other)
}

/// Whether a version lies in a range such as `>= 1.30, < 1.34 || 1.35.x`. A comparison that cannot be read holds.
pub fn satisfies(version: Version, range: &str) -> bool {
    range.split("||").any(|alternative| {
        let alternative = alternative
            .split_once(" - ")
            .map_or_else(|| alternative.to_owned(), |(from, to)| format!(">={from} <={to}"));
        let mut operator = String::new();
        alternative.split([',', ' ']).all(|word| {
            let bound = word.trim_start_matches(['<', '>', '=', '!', '~', '^']);
            operator.push_str(word.strip_suffix(bound).unwrap_or_default());
            bound.is_empty() || compares(version, &std::mem::take(&mut operator), bound)
        })
    })
}

fn compares(version: Version, operator: &str, bound: &str) -> bool {
    let exact =
        bound.split('.').take_while(|part| !matches!(*part, "x" | "X" | "*")).collect::<Vec<_>>().join(".");
    let Some(bound) = Version::parse(&exact) else { return true };
    let (is_below, is_above) = (version.is_below(bound), bound.is_below(version));
    match operator {
        "<" => is_below,
        "<=" | "=<" => !is_above,
        ">" => is_above,
        ">=" | "=>" | "^" => !is_below,
        "~" | "~>" => !is_below && !version.is_ahead(bound, 1),
        "!=" => is_below || is_above,
        _ => !is_below && !is_above,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn ranges_have_the_meaning_of_gardeners_library() {
        let holds = |range| satisfies(Version::parse("1.33.5").unwrap(), range);
        for range in [
            "< 1.34",
            "<=1.33",
            ">= 1.30, < 1.34",
            ">=1.35 || 1.33.x",
            "1.32 - 1.33",
            "~1.33.2",
            "!= 1.33.4",
            "*",
        ] {
            assert!(holds(range), "{range}");
        }
        for range in ["> 1.33", "< 1.33.5", ">= 1.30 < 1.33", "1.34", "~1.32", "!=1.33"] {
            assert!(!holds(range), "{range}");
        }
    }

    #[test]
    fn the_notice_begins_thirty_days_before_the_end() {
        let notice = |entry: Value| {
            Offer { entry: &entry, now: "2026-01-01T00:00:00Z".parse().unwrap() }.expiry_notice()
        };
        assert_eq!(notice(json!({"expirationDate": "2026-01-31T00:00:01Z"})), None);
        assert_eq!(
            notice(json!({"expirationDate": "2026-01-31T00:00:00Z"})).unwrap(),
            "expires on 2026-01-31"
        );
        let stages = json!([{"classification": "supported"}, {"classification": "expired", "startTime": "2025-12-01T00:00:00Z"}]);
        assert_eq!(notice(json!({"lifecycle": stages})).unwrap(), "expired on 2025-12-01");
    }
}
