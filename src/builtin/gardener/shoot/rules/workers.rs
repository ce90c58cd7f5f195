//! `spec.provider.workers`

use std::collections::BTreeMap;

use super::{autoscalers, kubelet};
use crate::{
    base::{
        Cause,
        names::{self, LABEL, VALUE},
    },
    builtin::{
        common::labels,
        gardener::shoot::types::{ShootSpec, Taint, Worker},
    },
    schema::{At, IntOrString, List, Map, Seen, Text},
};

const LONGEST_NAME: usize = 15;

pub fn check(spec: At<ShootSpec>, old: Option<At<ShootSpec>>) {
    let stored = old.into_iter().flat_map(|old| old.provider().workers().each());
    let stored: Seen<_> = stored.map(|pool| pool.name().text()).collect();
    let inherited = kubelet::Inherited::new(spec.kubernetes().kubelet());
    let mut seen = Seen::default();
    for pool in spec.provider().workers().each() {
        pool.name().or_empty().is_a(&LABEL).at_most_long(LONGEST_NAME).unique(&mut seen);
        pool.machine().r#type().required();
        pool.machine().architecture().one_of(&["amd64", "arm64"]);
        size(pool);
        rollout(pool, stored.contains(&pool.name().text()));
        labels::labels(pool.labels());
        labels::annotations(pool.annotations());
        taints(pool.taints());
        kubernetes(pool, spec, &inherited);
        if pool.ca_bundle().get().is_some_and(|bundle| !starts_with_certificate(bundle)) {
            pool.ca_bundle().invalid("must begin with an X.509 certificate in PEM");
        }
        volumes(pool);
        runtimes(pool);
        pool.priority().at_least(-1);
        sysctls(pool.sysctls());
        autoscaler(pool);
        machines(pool);
    }
    system_pools(spec.provider().workers());
}

fn size(pool: At<Worker>) {
    pool.minimum().not_negative();
    pool.maximum().not_negative();
    let (minimum, maximum) = (pool.minimum().or_zero(), pool.maximum().or_zero());
    if maximum < minimum {
        pool.maximum().forbidden(format_args!("must be at least the minimum ({minimum}), not {maximum}"));
    }
}

fn rollout(pool: At<Worker>, is_stored: bool) {
    let strategy =
        pool.update_strategy().one_of(&["AutoRollingUpdate", "AutoInPlaceUpdate", "ManualInPlaceUpdate"]);
    if pool.is_in_place() && !is_stored {
        strategy.invalid("in-place updates are not enabled: use AutoRollingUpdate");
    }
    let (surge, unavailable) = (pool.max_surge(), pool.max_unavailable());
    let counts = [surge, unavailable].map(node_count);
    if strategy.text() == "ManualInPlaceUpdate" {
        for field in [surge, unavailable].into_iter().filter_map(At::if_set) {
            field.invalid("has no meaning with ManualInPlaceUpdate: remove it");
        }
    } else if counts == [0, 0] {
        unavailable.invalid("cannot be 0 while maxSurge is 0: no node could ever be replaced");
    }
    if let Some(IntOrString::Text(text)) = unavailable.get() {
        unavailable
            .holding(Some(text))
            .check("at most 100%", |text| kubelet::percent(text).unwrap_or(0) <= 100);
    }
}

/// Checks a number or a percentage, and returns what it counts as.
fn node_count(field: At<IntOrString>) -> i128 {
    match field.get() {
        None => 0,
        Some(IntOrString::Int(count)) => {
            field.holding(Some(count)).not_negative();
            (*count).into()
        }
        Some(IntOrString::Text(text)) => {
            let share = kubelet::percent(text);
            field
                .holding(Some(text))
                .check("a percentage such as 25%, or a number without quotes", |_| share.is_some());
            share.map_or_else(|| text.parse().unwrap_or(0), i128::from)
        }
    }
}

fn taints(taints: At<List<Taint>>) {
    let mut seen = Seen::default();
    for taint in taints.each() {
        autoscalers::taint_key(taint.key());
        taint.value().is_a(&VALUE);
        taint.effect().required().one_of(&["NoSchedule", "PreferNoSchedule", "NoExecute"]);
        if seen.repeats((taint.key().text(), taint.effect().text())) {
            taint.repeated(format_args!(
                "{} with the effect {}",
                taint.key().quoted(),
                taint.effect().quoted()
            ));
        }
    }
}

fn kubernetes(pool: At<Worker>, spec: At<ShootSpec>, inherited: &kubelet::Inherited) {
    let Some(own) = pool.kubernetes().if_set() else { return };
    own.version().is_a_version();
    let control_plane = spec.effective_version();
    let version = own.version().as_version().unwrap_or(control_plane);
    if control_plane.is_below(version) {
        own.version()
            .forbidden(format_args!("must be at most the Shoot's version ({control_plane}), not {version}"));
    } else if control_plane.is_ahead(version, 4) {
        own.version()
            .forbidden(format_args!("{version} must be at most three minor versions below {control_plane}"));
    }
    match own.kubelet().if_set() {
        Some(settings) => kubelet::check(settings, version),
        None => inherited.check(own.kubelet(), version),
    }
}

fn starts_with_certificate(bundle: &str) -> bool {
    let first = x509_parser::pem::Pem::iter_from_buffer(bundle.as_bytes()).next();
    matches!(first, Some(Ok(block)) if block.label == "CERTIFICATE" && block.parse_x509().is_ok())
}

fn volumes(pool: At<Worker>) {
    let size = |size: At<Text>| {
        size.or_empty().check("a whole number of Gi, such as 50Gi", |text| {
            text.strip_suffix("Gi").is_some_and(names::is_digits)
        });
    };
    let name = |name: At<Text>| _ = name.required().is_a(&LABEL).at_most_long(LONGEST_NAME);
    match pool.volume().if_set() {
        Some(volume) => {
            size(volume.size());
            volume.name().if_set().into_iter().for_each(name);
        }
        None if pool.data_volumes().is_empty() => {}
        None => pool.volume().missing("is required when there are data volumes"),
    }
    let mut seen = Seen::default();
    for volume in pool.data_volumes().each() {
        size(volume.size());
        name(volume.name());
        volume.name().or_empty().unique(&mut seen);
    }
    pool.kubelet_data_volume_name().check("the name of one of the dataVolumes", |name| seen.contains(&name));
}

fn runtimes(pool: At<Worker>) {
    pool.cri().name().or_empty().one_of(&["containerd"]);
    let mut seen = Seen::default();
    for runtime in pool.cri().container_runtimes().each() {
        runtime.r#type().required();
        runtime.r#type().or_empty().unique(&mut seen);
    }
}

fn sysctls(sysctls: At<Map<Text>>) {
    for (key, value) in sysctls.entries() {
        if !is_sysctl(key) {
            value.invalid("the key must be a kernel setting such as net.ipv4.ip_forward");
        }
        if key.len() > 4086 {
            value.reject(Cause::TooLong, "the key must have at most 4086 bytes");
        }
        value.required();
    }
}

fn is_sysctl(key: &str) -> bool {
    let is_part = |part: &str| (1..=255).contains(&part.len()) && names::is_made_of(part, "_/-");
    let mut parts = key.rsplit('.');
    parts.next().is_some_and(|last| is_part(last) && last.ends_with(|c: char| c.is_ascii_alphanumeric()))
        && parts.all(|part| part == "*" || (is_part(part) && !part.starts_with(['_', '/'])))
}

fn autoscaler(pool: At<Worker>) {
    let options = pool.cluster_autoscaler();
    options.scale_down_utilization_threshold().between(0.0, 1.0);
    options.scale_down_gpu_utilization_threshold().between(0.0, 1.0);
    options.scale_down_unneeded_time().not_negative();
    options.scale_down_unready_time().not_negative();
    options.max_node_provision_time().not_negative();
}

fn machines(pool: At<Worker>) {
    const IN_PLACE_ONLY: &str = "is only for pools that are updated in place: remove it";
    let settings = pool.machine_controller_manager();
    settings.machine_drain_timeout().not_negative();
    settings.machine_health_timeout().not_negative();
    settings.machine_creation_timeout().not_negative();
    settings.machine_preserve_timeout().not_negative();
    settings.max_evict_retries().not_negative();
    if !settings.in_place_update_timeout().not_when(!pool.is_in_place(), IN_PLACE_ONLY) {
        settings.in_place_update_timeout().not_negative();
    }
    let no_timeout = settings.disable_health_timeout();
    no_timeout.not_when(no_timeout.is_true() && !pool.is_in_place(), IN_PLACE_ONLY);
    // System components need one machine that works.
    let maximum = pool.maximum().or_zero();
    let spared = i32::from(maximum > 0 && pool.system_components().allow().is_true());
    settings.auto_preserve_failed_machine_max().between(0, maximum - spared);
}

/// System components must be able to run in every zone of some pool, for each set of zones.
fn system_pools(pools: At<List<Worker>>) {
    let allowing = pools
        .each()
        .filter(|pool| pool.system_components().allow().is_true() && pool.maximum().or_zero() != 0);
    let reaches = |pool: At<Worker>| {
        usize::try_from(pool.maximum().or_zero()).is_ok_and(|maximum| maximum >= pool.zones().len())
    };
    match allowing.clone().map(reaches).min() {
        None => return pools.forbidden("one pool must allow system components and have a maximum above 0"),
        Some(true) => return,
        Some(false) => {}
    }
    let mut groups = BTreeMap::new();
    for pool in allowing {
        let (last, any_reaches) = groups.entry(pool.zones().as_set()).or_insert((pool, false));
        (*last, *any_reaches) = (pool, *any_reaches || reaches(pool));
    }
    for (pool, _) in groups.into_values().filter(|(_, any_reaches)| !any_reaches) {
        let zones = pool.zones().len();
        pool.maximum().forbidden(format_args!(
            "must be at least {zones}, so that system components can run in each zone"
        ));
    }
}
