//! Address ranges.

use std::{collections::BTreeMap, fmt, net::IpAddr};

use ipnet::IpNet;

use super::{At, Text, at::rarely};
use crate::base::{names::split_at_first, numbers::split_number};

/// A range as it was written, host bits included.
#[derive(Clone, Copy)]
pub struct Cidr(IpNet);

impl Cidr {
    /// ipnet's own parser takes `010.0.0.0/8`, which Go refuses, so the address is read by the standard library.
    pub fn parse(text: &str) -> Option<Self> {
        let (address, length) = split_at_first(text, b'/')?;
        let (length, "") = split_number(length)? else { return None };
        let (address, length): (IpAddr, u8) = (address.parse().ok()?, length);
        // To Go, `::ffff:10.0.0.0/104` is an IPv4 range.
        match (address.to_canonical(), length.checked_sub(96)) {
            (mapped @ IpAddr::V4(_), Some(length)) if address.is_ipv6() => IpNet::new(mapped, length),
            _ => IpNet::new(address, length),
        }
        .ok()
        .map(Self)
    }

    pub fn is_ipv6(self) -> bool {
        self.0.addr().is_ipv6()
    }

    pub fn prefix_length(self) -> u8 {
        self.0.prefix_len()
    }

    pub fn holds(self, other: Self) -> bool {
        self.0.contains(&other.0)
    }

    /// Two ranges are either nested or apart.
    pub fn overlaps(self, other: Self) -> bool {
        self.holds(other) || other.holds(self)
    }
}

/// Without host bits, in the shortest spelling.
impl fmt::Display for Cidr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.trunc().fmt(f)
    }
}

/// A field with a range that parses. The others are left out of every comparison.
#[derive(Clone, Copy)]
pub struct Range<'a> {
    pub at: At<'a, Text>,
    pub cidr: Cidr,
}

impl<'a> At<'a, Text> {
    pub fn range(self) -> Option<Range<'a>> {
        Some(Range { at: self, cidr: Cidr::parse(self.get()?)? })
    }

    /// Refuses what is no CIDR or has host bits set.
    pub fn clean_range(self) -> Option<Range<'a>> {
        let range = self.if_set()?.range();
        match range {
            None => self.invalid(format_args!("{} must be a CIDR such as 10.0.0.0/16", self.quoted())),
            Some(Range { cidr, .. }) if cidr.0.addr() != cidr.0.network() => {
                self.invalid(format_args!("{} has host bits set: write {cidr}", self.quoted()));
            }
            Some(_) => {}
        }
        range
    }
}

impl Range<'_> {
    pub fn apart_from(&self, other: Option<&Range>) {
        if let Some(other) = other.filter(|other| other.cidr.overlaps(self.cidr)) {
            rarely(|| self.at.invalid(format_args!("{} must not overlap {other}", self.cidr)));
        }
    }

    pub fn inside(&self, other: Option<&Range>) {
        if let Some(other) = other.filter(|other| !other.cidr.holds(self.cidr)) {
            rarely(|| self.at.invalid(format_args!("{} must lie inside {other}", self.cidr)));
        }
    }
}

impl fmt::Display for Range<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.cidr, self.at.field())
    }
}

/// Ranges that must not overlap. Two CIDRs are nested or apart, so only the outermost are kept,
/// by first address, and each new one is compared with its neighbours alone.
#[derive(Default)]
pub struct Disjoint<'a>(BTreeMap<IpAddr, &'a Range<'a>>);

impl<'a> Disjoint<'a> {
    /// Refuses a range that overlaps an earlier one.
    pub fn add(&mut self, range: &'a Range<'a>) {
        let (first, last) = (range.cidr.0.network(), range.cidr.0.broadcast());
        let neighbour = self.0.range(..=last).next_back().map(|(_, neighbour)| *neighbour);
        if let Some(neighbour) = neighbour.filter(|neighbour| neighbour.cidr.overlaps(range.cidr)) {
            range.apart_from(Some(neighbour));
            if neighbour.cidr.holds(range.cidr) {
                return;
            }
            self.0.extract_if(first..=last, |_, _| true).for_each(drop);
        }
        self.0.insert(first, range);
    }
}
