//! The AWS provider's rules, for a Shoot of type `aws` with workers.

mod networks;
mod offers;
mod types;
mod worker_config;

use serde_json::Value;

use self::types::{ControlPlaneConfig, IgnoreTags, InfrastructureConfig, Zone};
use super::{
    releases,
    update::{FROZEN_IN_PLACE, matched_pools},
};
use crate::{
    base::{Cause, names},
    builtin::{
        gardener::shoot::types::{Shoot, ShootSpec, Worker},
        typed::Case,
    },
    schema::{At, List, Opaque, Scope, Seen, Text, decode::decode, shape::Shaped},
};

pub const API_VERSION: &str = "aws.provider.extensions.gardener.cloud/v1alpha1";
const CONFIG_PATH: &str = "spec.provider.infrastructureConfig";
const MAX_DATA_VOLUMES: usize = 11;
const RESERVED_TAG_PREFIXES: [&str; 2] = ["kubernetes.io", "gardener.cloud"];

fn aws_spec(shoot: At<'_, Shoot>) -> Option<At<'_, ShootSpec>> {
    Some(shoot.spec()).filter(|spec| spec.provider().r#type().text() == "aws" && !spec.is_workerless())
}

/// `header` gives the decoded `apiVersion` and `kind`. With `is_lenient` they may be left out, as the defaults add them.
fn decoded<T: Shaped>(
    field: At<Opaque>,
    kind: &str,
    is_lenient: bool,
    header: fn(&T) -> [&Option<Text>; 2],
) -> Option<T> {
    let is_right =
        |(given, wanted): (&Option<Text>, &str)| given.as_deref().map_or(is_lenient, |text| text == wanted);
    match decode::<T>("", field.get()?.json()) {
        Ok(config) if header(&config).into_iter().zip([API_VERSION, kind]).all(is_right) => {
            return Some(config);
        }
        Ok(_) => field.invalid(format_args!("must have apiVersion {API_VERSION} and kind {kind}")),
        Err(faults) => faults.into_iter().for_each(|fault| field.invalid(fault)),
    }
    None
}

fn infrastructure_config(spec: At<ShootSpec>, is_create: bool) -> Option<InfrastructureConfig> {
    let field = spec.provider().infrastructure_config();
    if !field.is_set() {
        field.missing("is required on AWS, with the VPC and its zones");
    }
    decoded(field, "InfrastructureConfig", is_create, |config: &InfrastructureConfig| {
        [&config.api_version, &config.kind]
    })
}

fn stored_config(case: &Case<Shoot>) -> Option<InfrastructureConfig> {
    decode("", case.old?.spec().provider().infrastructure_config().get()?.json()).ok()
}

pub fn config_update(case: &Case<Shoot>) {
    let Some(spec) = aws_spec(case.new).filter(|_| case.old.is_some()) else { return };
    let Some((config, stored)) = infrastructure_config(spec, false).zip(stored_config(case)) else { return };
    let [config, stored] = [&config, &stored].map(|config| Scope::new(CONFIG_PATH, config, spec.report()));
    frozen_config(config.root(), stored.root());
}

fn frozen_config(config: At<InfrastructureConfig>, old: At<InfrastructureConfig>) {
    fn kept<T: Shaped>(field: At<T>, old: At<T>) {
        if old.is_set() && !field.same_as(old) {
            field.invalid("cannot be changed or removed once it is set");
        }
    }
    let (networks, old_networks) = (config.networks(), old.networks());
    networks.vpc().id().frozen(old_networks.vpc().id());
    networks.vpc().cidr().frozen(old_networks.vpc().cidr());
    networks.nodes_security_group_id().frozen(old_networks.nodes_security_group_id());
    config.enable_dedicated_tenancy_for_vpc().frozen(old.enable_dedicated_tenancy_for_vpc());
    kept(networks.vpc().ipv6_ipam_pool(), old_networks.vpc().ipv6_ipam_pool());
    kept(config.elastic_file_system(), old.elastic_file_system());
    if networks.zones().len() < old_networks.zones().len() {
        return networks.zones().forbidden("zones cannot be removed, only appended");
    }
    for (zone, old) in networks.zones().each().zip(old_networks.zones().each()) {
        zone.name().or_empty().frozen(old.name().or_empty());
        zone.workers_subnet_id().frozen(old.workers_subnet_id());
        zone.workers().frozen_once_set(old.workers());
        zone.public().frozen_once_set(old.public());
        zone.internal().frozen_once_set(old.internal());
        zone.public_subnet_id().frozen_once_set(old.public_subnet_id());
        zone.internal_subnet_id().frozen_once_set(old.internal_subnet_id());
    }
    if old.dual_stack().enabled().is_true() && !config.dual_stack().enabled().is_true() {
        config.dual_stack().enabled().forbidden("cannot be turned off again");
    }
}

pub fn pool_update(case: &Case<Shoot>) {
    let Some((spec, old)) = aws_spec(case.new).zip(case.old) else { return };
    for (pool, stored) in matched_pools(spec, old.spec()) {
        if stored.is_some_and(|stored| !pool.zones().items().starts_with(stored.zones().items())) {
            pool.zones().invalid("a pool's zones cannot be removed or reordered, only appended");
        }
        let Some(stored) = stored.filter(|stored| stored.is_in_place() && pool.is_in_place()) else {
            continue;
        };
        if !pool.provider_config().same_as(stored.provider_config()) {
            pool.provider_config().invalid(FROZEN_IN_PLACE);
        }
        if !pool.data_volumes().same_as(stored.data_volumes()) {
            pool.data_volumes().invalid(FROZEN_IN_PLACE);
        }
    }
}

pub fn check(case: &Case<Shoot>) {
    let Some(spec) = aws_spec(case.new) else { return };
    let Some(config) = infrastructure_config(spec, case.old.is_none()) else { return };
    if let Some(field) = spec.provider().control_plane_config().if_set() {
        let Some(config) = decoded(field, "ControlPlaneConfig", false, |config: &ControlPlaneConfig| {
            [&config.api_version, &config.kind]
        }) else {
            return;
        };
        control_plane(Scope::new("spec.provider.controlPlaneConfig", &config, spec.report()).root(), spec);
    }
    let stored = stored_config(case);
    let [config, stored] =
        [Some(&config), stored.as_ref()].map(|config| Scope::of(CONFIG_PATH, config, spec.report()));
    let config = config.root();
    offers::check(case, config.networks().zones(), stored.root().networks().zones());
    let primary = spec.dns().primary();
    if primary.r#type().text() == "aws-route53"
        && !primary.credentials_ref().is_set()
        && !primary.secret_name().is_set()
    {
        primary.credentials_ref().missing("is required for aws-route53");
    }
    shoot_networking(spec);
    networks::check(config, spec);
    ignored_tags(config.ignore_tags());
    pools(spec.provider().workers(), config.networks().zones());
}

fn shoot_networking(spec: At<ShootSpec>) {
    let networking = spec.networking();
    if networking.ip_families().has("IPv4") && !networking.nodes().is_set() {
        networking.nodes().missing("is required on AWS with IPv4");
    }
    let overlay = networking
        .provider_config()
        .get()
        .map(Opaque::tree)
        .unwrap_or_default()
        .get_mut("overlay")
        .map(Value::take)
        .unwrap_or_default();
    let enabled = Scope::of("spec.networking.providerConfig.overlay.enabled", None::<&bool>, spec.report());
    match (overlay["enabled"].as_bool(), networking.ip_families().has("IPv6")) {
        (None, _) if overlay.is_object() => {
            enabled.root().missing("is required in an overlay: set true or false")
        }
        (None, true) => networking
            .ip_families()
            .invalid("IPv6 on AWS needs spec.networking.providerConfig.overlay.enabled: false"),
        (Some(true), true) => enabled.root().invalid("must be false with IPv6"),
        _ => {}
    }
}

fn control_plane(config: At<ControlPlaneConfig>, spec: At<ShootSpec>) {
    releases::feature_gates(config.cloud_controller_manager().feature_gates(), spec.effective_version());
    if let Some(class) = config.load_balancer_controller().ingress_class_name().if_set() {
        class.required().check("at most 253 lower-case letters, digits, '.' or '-'", |name| {
            name.len() <= 253
                && names::is_made_of(name, ".-")
                && !name.contains(|c: char| c.is_ascii_uppercase())
        });
    }
}

fn ignored_tags(tags: At<IgnoreTags>) {
    let check = |tag: At<Text>, is_prefix: bool| {
        let Some(text) = tag.required().get() else { return };
        tag.check("at most 128 letters, digits, spaces or _+-=.:/@", |text| {
            text.len() <= 128 && names::is_made_of(text, " _+-=.:/@")
        });
        let covers =
            |reserved: &str| if is_prefix { reserved.starts_with(text.as_str()) } else { reserved == text };
        if covers("Name")
            || RESERVED_TAG_PREFIXES.iter().any(|reserved| text.starts_with(reserved) || covers(reserved))
        {
            tag.invalid(format_args!(
                "{} must not match Name, kubernetes.io or gardener.cloud tags",
                tag.quoted()
            ));
        }
    };
    tags.keys().each().for_each(|key| check(key, false));
    tags.key_prefixes().each().for_each(|prefix| check(prefix, true));
}

fn pools(pools: At<List<Worker>>, zones: At<List<Zone>>) {
    let known: Seen<_> = zones.each().map(|zone| zone.name().text()).collect();
    for pool in pools.each() {
        volumes(pool);
        worker_config::check(pool);
        if pool.zones().is_empty() {
            pool.zones().missing("needs at least one zone on AWS");
        }
        for zone in pool.zones().each() {
            zone.check("one of the zones in infrastructureConfig.networks.zones", |name| {
                known.contains(&name)
            });
        }
    }
}

fn volumes(pool: At<Worker>) {
    if !pool.volume().is_set() {
        return pool.volume().missing("is required on AWS, with a type and a size");
    }
    let mut types = pool.data_volumes().each().map(|volume| volume.r#type()).chain([pool.volume().r#type()]);
    for field in types.clone().filter(|field| !field.is_set()) {
        field.missing("is required on AWS, such as gp3");
    }
    if types.any(|field| field.text() == "io1") && !pool.provider_config().is_set() {
        pool.provider_config().missing("is required for a volume of type io1, to give its iops");
    }
    let count = pool.data_volumes().len();
    if count > MAX_DATA_VOLUMES {
        pool.data_volumes()
            .reject(Cause::TooMany, format_args!("has {count} volumes: use at most {MAX_DATA_VOLUMES}"));
    }
}
