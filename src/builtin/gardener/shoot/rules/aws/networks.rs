//! `spec.provider.infrastructureConfig.networks`

use super::types::{InfrastructureConfig, IpamPool, Networks, Vpc, Zone};
use crate::{
    base::names::{self, SUBDOMAIN},
    builtin::gardener::shoot::{facts::Stack, types::ShootSpec},
    schema::{
        At, List, Seen, Text,
        cidr::{Disjoint, Range},
    },
};

const NEEDS_VPC_ID: &str = "belongs to an existing VPC: set networks.vpc.id";

impl At<'_, Zone> {
    /// The user brings its subnets, and Gardener makes none.
    fn is_own(self) -> bool {
        self.workers_subnet_id().is_set()
    }
}

pub fn check(config: At<InfrastructureConfig>, spec: At<ShootSpec>) {
    let networks = config.networks();
    let has_own_zone = networks.zones().each().any(At::is_own);
    zones(networks.zones(), has_own_zone);
    subnet_ids(networks);
    let vpc_range = vpc(networks.vpc(), spec);
    ranges(networks.zones(), vpc_range.as_ref(), spec);
    let endpoints = networks.vpc().gateway_endpoints();
    endpoints.not_when(
        has_own_zone && !endpoints.is_empty(),
        "cannot be managed for subnets of your own: remove them",
    );
    if let Some(group) = networks.nodes_security_group_id().if_set() {
        id(group, "sg-").not_when(!networks.vpc().id().is_set(), NEEDS_VPC_ID);
    }
    let file_system = config.elastic_file_system();
    if has_own_zone && file_system.enabled().is_true() && !file_system.id().is_set() {
        file_system.id().missing("is required with subnets of your own");
    }
}

/// Checks a field that is set.
pub fn id<'a>(field: At<'a, Text>, prefix: &str) -> At<'a, Text> {
    let is_tail =
        |tail: &str| !tail.is_empty() && tail.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
    if field
        .required()
        .get()
        .is_some_and(|text| text.len() > 255 || !text.strip_prefix(prefix).is_some_and(is_tail))
    {
        field.invalid(format_args!("{} must be an ID such as {prefix}0a1b2c3d", field.quoted()));
    }
    field
}

fn zones(zones: At<List<Zone>>, has_own_zone: bool) {
    match (zones.each().any(|zone| zone.workers().is_set()), has_own_zone) {
        (false, false) => zones.missing("needs at least one zone with workers or workersSubnetID"),
        (true, true) => zones.forbidden("use either workers or workersSubnetID, the same in all zones"),
        _ => {}
    }
    let mut addresses = Seen::default();
    for zone in zones.each() {
        if !zone.is_own() && !zone.workers().is_set() {
            zone.missing("needs workers or workersSubnetID");
        } else if zone.is_own() && zone.workers().is_set() {
            zone.workers().invalid("cannot be combined with workersSubnetID: keep one");
        }
        zone.name().check("at most 255 lower-case letters, digits or '-'", |name| {
            name.len() <= 255
                && names::is_made_of(name, "-")
                && !name.contains(|c: char| c.is_ascii_uppercase())
        });
        let address = zone.elastic_ip_allocation_id().unique(&mut addresses);
        if !address.is_empty() {
            id(address, "eipalloc-");
        }
        let has_gateway = zone.workers().is_set() && zone.public().is_set();
        address.not_when(!has_gateway, "is for the zone's NAT gateway, which needs workers and public");
    }
}

fn subnet_ids(networks: At<Networks>) {
    let zones = networks.zones().each();
    let any_public = zones.clone().any(|zone| zone.public_subnet_id().is_set());
    let any_internal = zones.clone().any(|zone| zone.internal_subnet_id().is_set());
    let (mut of_workers, mut of_balancers) = (Seen::default(), Seen::default());
    for zone in zones {
        let (public, internal) = (zone.public_subnet_id(), zone.internal_subnet_id());
        for (range, subnet, is_needed) in
            [(zone.public(), public, any_public), (zone.internal(), internal, any_internal)]
        {
            range.not_when(
                zone.is_own(),
                "Gardener makes no subnets in a zone with workersSubnetID: remove it",
            );
            subnet.not_when(!zone.is_own(), "needs workersSubnetID in the same zone");
            if zone.is_own() && is_needed && !subnet.is_set() {
                subnet.missing("is required, since another zone has one");
            }
        }
        if !zone.is_own() {
            continue;
        }
        let subnets = [
            zone.workers_subnet_id().unique(&mut of_workers),
            public.unique(&mut of_balancers),
            internal.unique(&mut of_balancers),
        ];
        for subnet in subnets.into_iter().filter_map(At::if_set) {
            id(subnet, "subnet-").not_when(!networks.vpc().id().is_set(), NEEDS_VPC_ID);
        }
        internal.check("another subnet than publicSubnetID", |_| !internal.same_as(public));
    }
}

/// Returns the range that everything must fit, if Gardener makes the VPC.
fn vpc<'a>(vpc: At<'a, Vpc>, spec: At<ShootSpec>) -> Option<Range<'a>> {
    let has_ipv6 = spec.networking().ip_families().has("IPv6");
    for endpoint in vpc.gateway_endpoints().each() {
        endpoint.is_a(&SUBDOMAIN);
    }
    ipam_pool(vpc.ipv6_ipam_pool(), has_ipv6);
    match (vpc.id().is_set(), vpc.cidr().is_set()) {
        (true, false) => _ = id(vpc.id(), "vpc-"),
        (false, true) if has_ipv6 => {}
        (false, true) => return vpc.cidr().clean_range(),
        _ => vpc.invalid("needs either id, for an existing VPC, or cidr, for a new one"),
    }
    None
}

fn ipam_pool(pool: At<IpamPool>, has_ipv6: bool) {
    let Some(block) = pool.cidr_block().if_set() else { return };
    if let Some(range) = block.clean_range() {
        block.check("a /56", |_| range.cidr.prefix_length() == 56);
    }
    if !has_ipv6 || pool.id().is_empty() {
        block.invalid("needs the pool's id, and IPv6 in spec.networking.ipFamilies");
    }
}

fn ranges<'a>(zones: At<'a, List<Zone>>, vpc: Option<&Range>, spec: At<ShootSpec>) {
    let networking = spec.networking();
    let (nodes, cluster) =
        (networking.nodes().range(), [networking.pods().range(), networking.services().range()]);
    let subnets = |zone: At<'a, Zone>| {
        let workers = if spec.stack() == Stack::Ipv6 { zone.workers().holding(None) } else { zone.workers() };
        [zone.public(), zone.internal(), workers].map(At::clean_range)
    };
    let subnets: Vec<_> = zones.each().map(subnets).collect();
    let mut earlier = Disjoint::default();
    for zone @ [_, _, workers] in &subnets {
        for subnet in zone.iter().flatten() {
            earlier.add(subnet);
            subnet.inside(vpc);
            cluster.iter().for_each(|range| subnet.apart_from(range.as_ref()));
        }
        workers.iter().for_each(|workers| workers.inside(nodes.as_ref()));
    }
    nodes.iter().for_each(|nodes| nodes.inside(vpc));
    cluster.iter().flatten().for_each(|range| range.apart_from(vpc));
}
