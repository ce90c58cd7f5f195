//! Kubernetes versions. One may be partial, such as `1.34`, and then only the parts that are given are compared.

use std::fmt;

use super::{At, Text, at::rarely};
use crate::base::numbers::split_number;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    major: u32,
    minor: Option<u32>,
    patch: Option<u32>,
}

const ASSUMED_MINOR: u32 = 36;
/// The Shoot's version is read again for each pool.
const LONGEST: usize = 128;

impl Version {
    /// Stands in where no version is given.
    pub const ASSUMED: Self = Self { major: 1, minor: Some(ASSUMED_MINOR), patch: None };

    pub fn parse(text: &str) -> Option<Self> {
        let text = Some(text).filter(|text| text.len() <= LONGEST)?;
        let (major, mut rest) = split_number(text.strip_prefix('v').unwrap_or(text))?;
        let mut version = Self { major, minor: None, patch: None };
        for part in [&mut version.minor, &mut version.patch] {
            if let Some(after) = rest.strip_prefix('.') {
                (*part, rest) = split_number(after).map(|(number, rest)| (Some(number), rest))?;
            }
        }
        matches!(rest.as_bytes(), [] | [b'-' | b'+', ..]).then_some(version)
    }

    /// Of Kubernetes 1. A later major version counts as the highest minor one.
    pub fn minor(self) -> u32 {
        match self.major {
            0 => 0,
            1 => self.minor.unwrap_or(ASSUMED_MINOR),
            _ => u32::MAX,
        }
    }

    /// At least 1.`minor`.
    pub fn since(self, minor: u32) -> bool {
        (self.major, self.minor.unwrap_or(ASSUMED_MINOR)) >= (1, minor)
    }

    pub fn is_below(self, other: Self) -> bool {
        let pairs =
            [Some((self.major, other.major)), self.minor.zip(other.minor), self.patch.zip(other.patch)];
        pairs.into_iter().flatten().find(|(own, other)| own != other).is_some_and(|(own, other)| own < other)
    }

    /// It is `minors` or more minor versions above `other`.
    pub fn is_ahead(self, other: Self, minors: u32) -> bool {
        let by_minor =
            self.minor.zip(other.minor).is_some_and(|(own, other)| own.saturating_sub(other) >= minors);
        self.major > other.major || (self.major == other.major && by_minor)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.major)?;
        [self.minor, self.patch].into_iter().flatten().try_for_each(|part| write!(f, ".{part}"))
    }
}

impl At<'_, Text> {
    pub fn as_version(self) -> Option<Version> {
        Version::parse(self.text())
    }

    pub fn is_a_version(self) {
        self.check("a version such as 1.34.2", |text| text.is_empty() || Version::parse(text).is_some());
    }
}

impl<T> At<'_, T> {
    /// Refuses a field that Kubernetes 1.`minor` no longer has, and says whether it did.
    #[inline(always)]
    pub fn gone_since(self, minor: u32, version: Version, advice: &str) -> bool {
        let refused = self.is_set() && version.since(minor);
        if refused {
            rarely(move || {
                self.forbidden(format_args!("is not supported from Kubernetes 1.{minor}: {advice}"))
            });
        }
        refused
    }
}
