//! Semantic versions.

use std::sync::Arc;

use semver::Version;

use super::not_a;
use crate::cel::{Datum, datum::Outcome};

overloads! { budget;
    "semver" (String text) -> Semver { version(text, false)? }
    "semver" (String text, Bool normalizes) -> Semver { version(text, *normalizes)? }
    "isSemver" (String text) -> Bool { version(text, false).is_ok() }
    "isSemver" (String text, Bool normalizes) -> Bool { version(text, *normalizes).is_ok() }
    ".major" (Semver version) -> Int { version.major.cast_signed() }
    ".minor" (Semver version) -> Int { version.minor.cast_signed() }
    ".patch" (Semver version) -> Int { version.patch.cast_signed() }
    ".isLessThan" (Semver a, Semver b) -> Bool { a.cmp_precedence(b).is_lt() }
    ".isGreaterThan" (Semver a, Semver b) -> Bool { a.cmp_precedence(b).is_gt() }
    ".compareTo" (Semver a, Semver b) -> Int { a.cmp_precedence(b) as i64 }
}

fn version<'a>(text: &str, normalizes: bool) -> Outcome<'a> {
    let parsed = if normalizes { Version::parse(&normalized(text)) } else { Version::parse(text) };
    Ok(Datum::Semver(Arc::new(parsed.ok().ok_or_else(not_a(text, "a version such as 1.2.3"))?)))
}

/// Drops a leading `v` and leading zeros, and adds the parts that are missing.
fn normalized(text: &str) -> String {
    let unpadded = |part: &str| match part.trim_start_matches('0') {
        _ if part.len() <= 1 => part.into(),
        rest if rest.starts_with(|c: char| c.is_ascii_digit()) => rest.into(),
        rest => format!("0{rest}"),
    };
    let mut parts: Vec<String> =
        text.strip_prefix('v').unwrap_or(text).splitn(3, '.').map(unpadded).collect();
    parts.resize(3, "0".into());
    parts.join(".")
}
