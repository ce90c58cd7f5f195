//! An AWS Shoot's zones and images against its profile.

use serde_json::Value;

use super::types::Zone;
use crate::{
    base::{Cause, Object},
    builtin::{
        gardener::{
            profile::{DEFAULT_ARCHITECTURE, Profile, named, offered_names},
            shoot::{
                rules::update::matched_pools,
                types::{Shoot, Worker},
            },
        },
        typed::Case,
    },
    schema::{At, List, Seen},
};

pub fn check(case: &Case<Shoot>, zones: At<List<Zone>>, stored: At<List<Zone>>) {
    let (spec, profile) = (case.new.spec(), case.new.profile(case.circumstances));
    let offers = profile
        .as_ref()
        .and_then(|profile| profile.region(spec.region().text()))
        .map(|region| region.items("/zones"));
    let (mut seen, mut stored) = (Seen::default(), stored.each());
    for zone in zones.each() {
        let (name, is_repeat) = (zone.name(), seen.repeats(zone.name().text()));
        if stored.next().is_some_and(|stored| zone.same_as(stored)) {
            continue;
        } else if let Some(offers) = offers.filter(|offers| named(offers, name.text()).is_none()) {
            name.reject(
                Cause::NotSupported,
                format_args!("{} is no zone of this region: {}", name.quoted(), offered_names(offers)),
            );
        } else if is_repeat {
            name.repeated(name.quoted());
        }
    }
    let Some(profile) = profile
        .filter(|profile| profile.spec["providerConfig"].is_object() && !case.new.metadata().is_deleting())
    else {
        return;
    };
    for (pool, stored) in matched_pools(spec, case.old.map_or(spec.holding(None), |old| old.spec())) {
        let image = pool.machine().image();
        let is_unchanged = stored.is_some_and(|stored| {
            image.same_as(stored.machine().image())
                && pool.machine().r#type().same_as(stored.machine().r#type())
        });
        if image.is_set() && !is_unchanged && !has_ami(&profile, pool, spec.region().text()) {
            let (version, architecture) = (image.version().quoted(), pool.machine().architecture().quoted());
            image.invalid(format_args!(
                "the profile has no AMI of version {version} for {architecture} in {}",
                spec.region().quoted()
            ));
        }
    }
}

fn has_ami(profile: &Profile, pool: At<Worker>, region: &str) -> bool {
    let (machine, images) = (pool.machine(), profile.list("/providerConfig/machineImages"));
    let versions = images
        .iter()
        .filter(|image| image["name"] == machine.image().name().text())
        .flat_map(|image| image.items("/versions"));
    let machine_type = profile.machine_type(machine.r#type().text()).unwrap_or(&Value::Null);
    versions.filter(|version| version["version"] == machine.image().version().text()).any(|version| {
        let is_for_pool = |ami: &Value| {
            ami["name"] == region
                && ami.text("/architecture").unwrap_or(DEFAULT_ARCHITECTURE) == machine.architecture().text()
        };
        let has_flavor = |flavor: &Value| {
            profile.is_compatible(&flavor["capabilities"], machine_type)
                && named(flavor.items("/regions"), region).is_some()
        };
        version.items("/regions").iter().any(is_for_pool)
            || version.items("/capabilityFlavors").iter().any(has_flavor)
    })
}
