//! Address ranges.

use std::{
    collections::BTreeMap,
    fmt,
    net::{IpAddr, Ipv4Addr},
};

use super::{At, Text, at::rarely, names::split_at_first, numbers::split_number};

/// A range as it was written, host bits included.
#[derive(Clone, Copy)]
pub struct Cidr {
    /// IPv4 stands in the highest bits, so that both families are masked alike.
    address: u128,
    length: u8,
    is_ipv6: bool,
}

impl Cidr {
    pub fn parse(text: &str) -> Option<Self> {
        let (address, length) = split_at_first(text, b'/')?;
        let (length, "") = split_number(length)? else { return None };
        match address.parse().ok()? {
            IpAddr::V4(address) if length <= 32 => {
                Some(Self { address: u128::from(address.to_bits()) << 96, length, is_ipv6: false })
            }
            IpAddr::V6(address) if length <= 128 => {
                Some(Self { address: address.to_bits(), length, is_ipv6: true })
            }
            _ => None,
        }
    }

    pub fn is_ipv6(self) -> bool {
        self.is_ipv6
    }

    pub fn prefix_length(self) -> u8 {
        self.length
    }

    fn host_mask(self) -> u128 {
        u128::MAX.unbounded_shr(self.length.into())
    }

    pub fn holds(self, other: Self) -> bool {
        self.length <= other.length && self.overlaps(other)
    }

    pub fn overlaps(self, other: Self) -> bool {
        let shared = (self.address ^ other.address).leading_zeros();
        self.is_ipv6 == other.is_ipv6 && shared >= self.length.min(other.length).into()
    }
}

/// Without host bits, in the shortest spelling.
impl fmt::Display for Cidr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = self.address & !self.host_mask();
        let first = match self.is_ipv6 {
            true => IpAddr::V6(first.into()),
            false => IpAddr::V4(Ipv4Addr::from_bits((first >> 96) as u32)),
        };
        write!(f, "{first}/{}", self.length)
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
            Some(Range { cidr, .. }) if cidr.address & cidr.host_mask() != 0 => {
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
pub struct Disjoint<'a>(BTreeMap<(bool, u128), &'a Range<'a>>);

impl<'a> Disjoint<'a> {
    /// Refuses a range that overlaps an earlier one.
    pub fn add(&mut self, range: &'a Range<'a>) {
        let Cidr { address, is_ipv6, .. } = range.cidr;
        let hosts = range.cidr.host_mask();
        let (first, last) = ((is_ipv6, address & !hosts), (is_ipv6, address | hosts));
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
