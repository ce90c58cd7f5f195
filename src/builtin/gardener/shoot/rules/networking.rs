//! `spec.networking`

use crate::{
    base::names::VALUE,
    builtin::{
        gardener::shoot::{
            facts::Stack,
            types::{Shoot, ShootSpec},
        },
        typed::Case,
    },
    schema::At,
};

const FAMILIES: [&str; 2] = ["IPv4", "IPv6"];

pub fn check(spec: At<ShootSpec>) {
    let networking = spec.networking();
    if !spec.is_workerless() {
        networking.r#type().required().is_a(&VALUE);
    }
    let families = networking.ip_families();
    for family in families.each_unique() {
        family.one_of(&FAMILIES);
    }
    if FAMILIES.iter().filter(|family| families.has(family)).count() != families.len() {
        return;
    }
    for range in
        [networking.nodes(), networking.pods(), networking.services()].into_iter().filter_map(At::clean_range)
    {
        match (spec.stack(), range.cidr.is_ipv6()) {
            (Stack::Ipv4, true) => _ = range.at.check("an IPv4 range, as ipFamilies says", |_| false),
            (Stack::Ipv6, false) => _ = range.at.check("an IPv6 range, as ipFamilies says", |_| false),
            _ => {}
        }
    }
}

pub fn overlap(case: &Case<Shoot>) {
    let networking = case.new.spec().networking();
    if !networking.ip_families().has("IPv4") {
        return;
    }
    let (nodes, pods) = (networking.nodes().range(), networking.pods().range());
    if let Some(services) = networking.services().range() {
        services.apart_from(pods.as_ref());
        services.apart_from(nodes.as_ref());
    }
    if let Some(pods) = pods {
        pods.apart_from(nodes.as_ref());
    }
}
