//! What an update may not change.

use crate::{
    builtin::{
        common::metadata::FROZEN_BY_DELETION,
        gardener::{
            profile::is_newer,
            shoot::types::{Shoot, ShootSpec, Status, Worker},
        },
    },
    schema::{At, Text, Version},
};

pub const FROZEN_IN_PLACE: &str =
    "cannot be changed in a pool that is updated in place: add a new pool instead";

pub fn check(shoot: At<Shoot>, old: At<ShootSpec>, status: At<Status>) {
    let spec = shoot.spec();
    if shoot.metadata().is_deleting() && !spec.same_as(old) {
        spec.forbidden(FROZEN_BY_DELETION);
    } else {
        fields(spec, old);
    }
    encryption(spec, old, status);
    hibernation(spec, old, status);
    high_availability(spec, old, status);
}

/// Each pool, with the stored one of its name.
pub fn matched_pools<'a>(
    spec: At<'a, ShootSpec>,
    old: At<'a, ShootSpec>,
) -> impl Iterator<Item = (At<'a, Worker>, Option<At<'a, Worker>>)> {
    let stored = old.pools_by_name();
    spec.provider().workers().each().map(move |pool| (pool, stored.get(pool.name().text()).copied()))
}

fn fields(spec: At<ShootSpec>, old: At<ShootSpec>) {
    spec.region().or_empty().frozen(old.region().or_empty());
    control_plane_zones(spec, old);
    bindings(spec, old);
    dns(spec, old);
    version(spec.kubernetes().version(), old.kubernetes().version());
    let [manager, old_manager] =
        [spec.kubernetes().kube_controller_manager(), old.kubernetes().kube_controller_manager()];
    manager.node_cidr_mask_size().frozen(old_manager.node_cidr_mask_size());
    manager.node_cidr_mask_size_ipv6().frozen_once_set(old_manager.node_cidr_mask_size_ipv6());
    if spec.is_workerless() != old.is_workerless() {
        return spec
            .provider()
            .workers()
            .forbidden("a Shoot cannot change between having workers and having none");
    }
    spec.provider().r#type().or_empty().frozen(old.provider().r#type().or_empty());
    pools(spec, old);
    node_local_dns(spec, old);
    networking(spec, old);
    spec.scheduler_name().frozen(old.scheduler_name());
}

fn tolerance(spec: At<'_, ShootSpec>) -> At<'_, Text> {
    spec.control_plane().high_availability().failure_tolerance().r#type()
}

fn control_plane_zones(spec: At<ShootSpec>, old: At<ShootSpec>) {
    let (zones, stored) = (spec.control_plane().zones(), old.control_plane().zones());
    let widens = tolerance(spec).text() == "zone"
        && tolerance(old).text() != "zone"
        && !stored.is_empty()
        && stored.as_set().is_subset(&zones.as_set());
    if !zones.is_empty() && !zones.same_as(stored) && !widens {
        zones.forbidden("can only be emptied, or extended when the failure tolerance becomes zone");
    }
}

fn bindings(spec: At<ShootSpec>, old: At<ShootSpec>) {
    let binding = spec.credentials_binding_name();
    if old.credentials_binding_name().is_set() && binding.is_empty() {
        binding.forbidden("cannot be removed: keep it, or name another binding");
    }
    let migrates = !spec.secret_binding_name().is_set() && !binding.is_empty();
    if !migrates {
        spec.secret_binding_name().frozen(old.secret_binding_name());
    }
}

fn dns(spec: At<ShootSpec>, old: At<ShootSpec>) {
    let (dns, old) = (spec.dns(), old.dns());
    if old.is_set() && !dns.is_set() {
        return dns.invalid("cannot be removed once it is set");
    }
    dns.domain().frozen_once_set(old.domain());
    let (primary, old_primary) = (dns.primary(), old.primary());
    let changes_type = old_primary.r#type().is_set() && !primary.r#type().same_as(old_primary.r#type());
    if spec.seed_name().is_set() && old_primary.is_set() && (!primary.is_set() || changes_type) {
        dns.providers().forbidden("the primary provider and its type must stay once the Shoot has a seed");
    }
}

fn version(field: At<Text>, old: At<Text>) {
    let Some(before) = old.as_version() else { return };
    match field.as_version() {
        None if field.is_empty() => {
            field.invalid(format_args!("cannot be removed: keep {before}, or upgrade"))
        }
        Some(now) if now.is_below(before) => {
            field.forbidden(format_args!("cannot go down from {before} to {now}"))
        }
        Some(now) if now.is_ahead(before, 2) => {
            field.forbidden(format_args!(
                "cannot skip from {before} to {now}: upgrade one minor version at a time"
            ));
        }
        _ => {}
    }
}

fn pools(spec: At<ShootSpec>, old: At<ShootSpec>) {
    let running = |pool: At<Worker>, spec: At<ShootSpec>| {
        pool.kubernetes().version().as_version().or_else(|| spec.kubernetes().version().as_version())
    };
    for (pool, stored) in matched_pools(spec, old) {
        let stored = stored.unwrap_or(pool);
        if pool.is_in_place() != stored.is_in_place() {
            pool.update_strategy()
                .invalid("cannot change between rolling and in-place: add a new pool instead");
        }
        if pool.is_in_place() && stored.is_in_place() {
            in_place(pool, stored, running(pool, spec).zip(running(stored, old)));
        }
        if let Some((now, before)) = running(pool, spec).zip(running(stored, old))
            && now.is_below(before)
        {
            pool.kubernetes()
                .version()
                .forbidden(format_args!("the pool cannot go down from {before} to {now}"));
        }
    }
}

/// Such a pool keeps its machines, so whatever would need new ones is frozen. `versions` are the new and the stored one.
fn in_place(pool: At<Worker>, stored: At<Worker>, versions: Option<(Version, Version)>) {
    let (image, old_image) = (pool.machine().image(), stored.machine().image());
    pool.machine().r#type().frozen(stored.machine().r#type());
    pool.cri().name().frozen(stored.cri().name());
    if image.is_set() && old_image.is_set() {
        image.name().frozen(old_image.name());
    }
    if !pool.volume().same_as(stored.volume()) {
        pool.volume().invalid(FROZEN_IN_PLACE);
    }
    let is_lower =
        is_newer(old_image.version().text(), image.version().text()) && !image.version().is_empty();
    image.version().not_when(is_lower, "cannot go down in a pool that is updated in place");
    if let Some((now, before)) = versions.filter(|(now, before)| now.is_ahead(*before, 2)) {
        pool.kubernetes()
            .version()
            .forbidden(format_args!("a pool that is updated in place cannot skip from {before} to {now}"));
    }
}

fn node_local_dns(spec: At<ShootSpec>, old: At<ShootSpec>) {
    let (cache, was_on) = (
        spec.system_components().node_local_dns(),
        old.system_components().node_local_dns().enabled().is_true(),
    );
    let is_old = |pool: At<Worker>| {
        !pool.kubernetes().version().as_version().unwrap_or(spec.effective_version()).since(34)
    };
    let (proxy, mut pools) =
        (spec.kubernetes().kube_proxy(), spec.provider().workers().each().filter(|pool| pool.is_in_place()));
    if cache.enabled().is_true() != was_on
        && pools.any(|pool| is_old(pool) || (proxy.enabled().is_true() && proxy.mode().text() == "IPVS"))
    {
        cache.forbidden(
            "cannot be switched while a pool is updated in place, below Kubernetes 1.34 or with IPVS",
        );
    }
}

fn networking(spec: At<ShootSpec>, old: At<ShootSpec>) {
    let (networking, old) = (spec.networking(), old.networking());
    networking.r#type().frozen(old.r#type());
    networking.pods().frozen_once_set(old.pods());
    networking.services().frozen_once_set(old.services());
    let (now, before) = (networking.ip_families().items(), old.ip_families().items());
    let can_switch = |families: &[Text]| families == ["IPv4"] || families == ["IPv4", "IPv6"];
    if now != before && !(can_switch(now) && can_switch(before)) {
        networking.ip_families().forbidden("can only change from [IPv4] to [IPv4, IPv6] and back");
    }
}

fn encryption(spec: At<ShootSpec>, old: At<ShootSpec>, status: At<Status>) {
    let config = spec.kubernetes().kube_api_server().encryption_config();
    let cipher = config.provider().r#type();
    let old_cipher = old.kubernetes().kube_api_server().encryption_config().provider().r#type();
    let active_cipher = status.credentials().encryption_at_rest().provider().r#type();
    let obstacle = if old.awaits_encryption(status) || old_cipher.text() != active_cipher.text() {
        Some("until a Gardener reports the present settings in status.credentials.encryptionAtRest")
    } else if !matches!(
        status.credentials().rotation().etcd_encryption_key().phase().text(),
        "" | "Completed"
    ) {
        Some("while the encryption key is being rotated")
    } else {
        spec.hibernation().enabled().is_true().then_some("while the Shoot is hibernated")
    };
    let resources_change = spec.encrypted_resources() != old.encrypted_resources();
    if let Some(obstacle) = obstacle.filter(|_| resources_change) {
        config.resources().forbidden(format_args!("cannot be changed {obstacle}"));
    }
    let obstacle = obstacle
        .or((!status.is_ready()).then_some("before the Shoot has been created"))
        .or(resources_change.then_some("together with the resources: change one after the other"));
    if let Some(obstacle) = obstacle.filter(|_| !cipher.same_as(old_cipher)) {
        cipher.forbidden(format_args!("cannot be changed {obstacle}"));
    }
}

fn hibernation(spec: At<ShootSpec>, old: At<ShootSpec>, status: At<Status>) {
    let enabled = spec.hibernation().enabled();
    if !enabled.is_true() || old.hibernation().enabled().is_true() {
        return;
    }
    let rotation = status.credentials().rotation();
    let is_rotating = matches!(rotation.etcd_encryption_key().phase().text(), "Preparing" | "Completing")
        || matches!(
            rotation.service_account_key().phase().text(),
            "Preparing" | "PreparingWithoutWorkersRollout" | "Completing"
        );
    enabled.not_when(is_rotating, "the Shoot must stay awake until the running key rotation pauses or ends");
    enabled.not_when(
        old.awaits_encryption(status),
        "the Shoot must stay awake until a Gardener reports its encrypted resources in the status",
    );
}

fn high_availability(spec: At<ShootSpec>, old: At<ShootSpec>, status: At<Status>) {
    if !old.control_plane().high_availability().is_set() {
        if spec.control_plane().high_availability().is_set() && spec.is_hibernated(status) {
            tolerance(spec).forbidden("cannot be added while the Shoot is hibernated: wake it first");
        }
    } else if spec.seed_name().is_set() {
        tolerance(spec).frozen(tolerance(old));
    }
}
