//! IP addresses and ranges. An IPv4 address inside an IPv6 one is refused, since it could be read either way.

use std::net::IpAddr;

use ipnet::IpNet;

use super::not_a;
use crate::cel::{Datum, ExpressionError};

overloads! { budget;
    "ip" (String text) -> Ip { Datum::Ip(address(text)?) }
    "isIP" (String text) -> Bool { address(text).is_ok() }
    "isIPv4" (String text) -> Bool { address(text).is_ok_and(|ip| ip.is_ipv4()) }
    "isIPv6" (String text) -> Bool { address(text).is_ok_and(|ip| ip.is_ipv6()) }
    "ip.isCanonical" (String text) -> Bool { address(text)?.to_string() == **text }
    "string" (Ip ip) -> String { ip.to_string() }
    ".family" (Ip ip) -> Int { if ip.is_ipv4() { 4_i64 } else { 6 } }
    ".isUnspecified" (Ip ip) -> Bool { ip.is_unspecified() }
    ".isLoopback" (Ip ip) -> Bool { ip.is_loopback() }
    ".isLinkLocalUnicast" (Ip ip) -> Bool { is_link_local(*ip) }
    ".isLinkLocalMulticast" (Ip ip) -> Bool {
        match ip {
            IpAddr::V4(ip) => matches!(ip.octets(), [224, 0, 0, _]),
            IpAddr::V6(ip) => ip.segments()[0] & 0xff0f == 0xff02,
        }
    }
    ".isGlobalUnicast" (Ip ip) -> Bool {
        !(ip.is_unspecified() || ip.is_loopback() || ip.is_multicast() || is_link_local(*ip) || *ip == IpAddr::from([255; 4]))
    }

    "cidr" (String text) -> Cidr { Datum::Cidr(range(text)?) }
    "isCIDR" (String text) -> Bool { range(text).is_ok() }
    "isCIDRv4" (String text) -> Bool { range(text).is_ok_and(|range| range.addr().is_ipv4()) }
    "isCIDRv6" (String text) -> Bool { range(text).is_ok_and(|range| range.addr().is_ipv6()) }
    "string" (Cidr range) -> String { range.to_string() }
    ".ip" (Cidr range) -> Ip { Datum::Ip(range.addr()) }
    ".masked" (Cidr range) -> Cidr { Datum::Cidr(range.trunc()) }
    ".prefixLength" (Cidr range) -> Int { i64::from(range.prefix_len()) }
    ".containsIP" (Cidr outer, Ip ip) -> Bool { outer.contains(ip) }
    ".containsIP" (Cidr outer, String text) -> Bool { outer.contains(&address(text)?) }
    ".containsCIDR" (Cidr outer, Cidr inner) -> Bool { outer.contains(inner) }
    ".containsCIDR" (Cidr outer, String text) -> Bool { outer.contains(&range(text)?) }
}

fn address(text: &str) -> Result<IpAddr, ExpressionError> {
    text.parse().ok().filter(|ip: &IpAddr| *ip == ip.to_canonical()).ok_or_else(not_a(text, "an IP address"))
}

fn range(text: &str) -> Result<IpNet, ExpressionError> {
    let parsed = text.split_once('/').and_then(|(ip, length)| {
        IpNet::new(address(ip).ok()?, length.parse().ok().filter(|bits: &u8| bits.to_string() == length)?)
            .ok()
    });
    parsed.ok_or_else(not_a(text, "a range such as 10.0.0.0/8"))
}

fn is_link_local(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    }
}
