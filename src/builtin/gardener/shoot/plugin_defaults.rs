//! The defaults of Gardener's admission plugins and of the AWS extension.
//!
//! A stored Shoot may be older than they are, so an update only gets back what the stored Shoot has.

use serde_json::{Value, json};

use super::{
    defaults, offers,
    rules::aws::API_VERSION,
    types::{Shoot, ShootSpec},
};
use crate::{
    base::{Duration, set},
    builtin::Circumstances,
    schema::{At, Opaque, Scope, Slot},
};

const KEY_ROTATION_HOURS: i64 = 672;

pub fn apply(shoot: &mut Slot<Shoot>, old: Option<At<Shoot>>, circumstances: &Circumstances) {
    let stored = old;
    let (old, is_deleting) = (old.map(|old| old.spec()), shoot.read(|shoot| shoot.metadata().is_deleting()));
    let is_as_stored =
        |shoot: &Slot<Shoot>| old.is_some_and(|old| shoot.read(|shoot| shoot.spec().same_as(old)));
    if is_as_stored(shoot) {
        return;
    }
    let (has_workers, is_aws) =
        shoot.read(|shoot| (!shoot.spec().is_workerless(), shoot.spec().provider().r#type().text() == "aws"));
    old.inspect(|old| offers::carry_over(shoot.spec(), *old));
    key_rotation(shoot.spec(), old);
    profile_kind(shoot.spec(), stored);
    if has_workers {
        node_settings(shoot.spec(), old);
    }
    if has_workers && is_aws {
        aws(shoot.spec(), old);
    }
    if !is_deleting
        && !is_as_stored(shoot)
        && let Some(profile) = shoot.read(|shoot| shoot.profile(circumstances))
    {
        offers::complete(shoot.spec(), old, &profile);
    }
}

/// As in Gardener, a Shoot that moves to another seed must be sent exactly as it is stored.
fn profile_kind(mut spec: Slot<ShootSpec>, old: Option<At<Shoot>>) {
    let is_carried_over = |old: At<Shoot>| {
        let is_moving =
            || Scope::of("status", old.decoded_status().as_ref(), old.report()).root().is_moving();
        old.spec().cloud_profile().kind().is_set() && !is_moving()
    };
    let lacks_it = spec.read(|spec| spec.cloud_profile().is_set() && !spec.cloud_profile().kind().is_set());
    if lacks_it && old.is_none_or(is_carried_over) {
        spec.cloud_profile().kind().fill("CloudProfile");
    }
}

fn key_rotation(mut spec: Slot<ShootSpec>, old: Option<At<ShootSpec>>) {
    let was_defaulted = |old: At<ShootSpec>| {
        old.maintenance().auto_rotation().credentials().etcd_encryption_key().rotation_period().or_zero()
            == Duration::hours(KEY_ROTATION_HOURS)
    };
    if old.is_none_or(was_defaulted) {
        spec.maintenance()
            .auto_rotation()
            .credentials()
            .etcd_encryption_key()
            .rotation_period()
            .fill("672h0m0s");
    }
}

fn node_settings(mut spec: Slot<ShootSpec>, old: Option<At<ShootSpec>>) {
    let (mut kubernetes, old) = (spec.kubernetes(), old.map(|old| old.kubernetes()));
    if old.is_none_or(|old| old.vertical_pod_autoscaler().enabled().is_true())
        && let Some(mut scaler) = kubernetes.vertical_pod_autoscaler().if_absent()
    {
        scaler.enabled().fill(true);
        defaults::vertical_pod_autoscaler(scaler);
    }
    let stored = old.map(|old| old.kubelet().kube_reserved());
    if stored.is_none_or(|stored| stored.cpu().is_set()) {
        kubernetes.kubelet().kube_reserved().cpu().fill("80m");
    }
    if stored.is_none_or(|stored| stored.memory().is_set()) {
        kubernetes.kubelet().kube_reserved().memory().fill("1Gi");
    }
    if stored.is_none_or(|stored| stored.pid().is_set()) {
        kubernetes.kubelet().kube_reserved().pid().fill("20k");
    }
}

fn tree(config: At<Opaque>) -> Value {
    config.get().map(Opaque::tree).unwrap_or_default()
}

/// Changes a provider's configuration. One that is no JSON object is left for the rules to refuse.
fn edit(mut config: Slot<Opaque>, change: impl FnOnce(&mut Value)) {
    let before = config.get().map_or_else(|| json!({}), Opaque::tree);
    let mut after = before.clone();
    change(&mut after);
    if before.is_object() && after != before {
        config.overwrite(&after);
    }
}

/// Leaves a value of the wrong type as it is, also on the way.
fn put(config: &mut Value, path: &[&str], value: impl Into<Value>, replaces: bool) {
    let found = path
        .iter()
        .try_fold(&*config, |found, key| (found.is_object() || found.is_null()).then(|| &found[key]));
    if found.is_some_and(|found| found.is_null() || (replaces && found.is_boolean())) {
        set(config, path, value);
    }
}

fn name_type(config: &mut Value, kind: &str) {
    for (key, value) in [("apiVersion", API_VERSION), ("kind", kind)] {
        if config[key].is_null() {
            set(config, &[key], value);
        }
    }
}

fn aws(mut spec: Slot<ShootSpec>, old: Option<At<ShootSpec>>) {
    let (mut overlay, has_ipv6) =
        (Value::Null, spec.read(|spec| spec.networking().ip_families().has("IPv6")));
    let default_overlay = old.map_or_else(
        || json!({"enabled": false}),
        |old| tree(old.networking().provider_config())["overlay"].clone(),
    );
    edit(spec.networking().provider_config(), |config| {
        if !default_overlay.is_null() {
            put(config, &["overlay"], default_overlay, false);
        }
        overlay = config["overlay"]["enabled"].clone();
    });

    let stored = old.map(|old| tree(old.provider().control_plane_config()));
    let had_defaults = stored
        .as_ref()
        .is_none_or(|stored| stored["cloudControllerManager"]["useCustomRouteController"].is_boolean());
    let is_changed = old.is_none_or(|old| {
        spec.read(|spec| {
            let (networking, config) = (spec.networking(), spec.provider().control_plane_config());
            !networking.provider_config().same_as(old.networking().provider_config())
                || !networking.ip_families().same_as(old.networking().ip_families())
                || !config.same_as(old.provider().control_plane_config())
        })
    });
    if had_defaults || is_changed {
        edit(spec.provider().control_plane_config(), |config| {
            name_type(config, "ControlPlaneConfig");
            put(config, &["cloudControllerManager", "useCustomRouteController"], overlay == false, true);
            if has_ipv6 {
                put(config, &["loadBalancerController", "enabled"], true, true);
            }
            if config["storage"].is_object() {
                put(config, &["storage", "managedDefaultClass"], true, false);
            }
        });
    }

    let is_new_cache = old
        .map(|old| old.system_components().node_local_dns())
        .is_none_or(|old| !old.enabled().is_true() || old.force_tcp_to_upstream_dns().is_set());
    if is_new_cache && spec.read(|spec| spec.system_components().node_local_dns().enabled().is_true()) {
        spec.system_components().node_local_dns().force_tcp_to_upstream_dns().fill(false);
    }

    // On a create no rule reads this default, and parsing the configuration for it would be most of the cost.
    let customizer = old.map_or(spec.is_noted().then_some(false), |old| {
        tree(old.provider().infrastructure_config())["enableMTUCustomizer"].as_bool()
    });
    if let Some((customizer, config)) = customizer.zip(spec.provider().infrastructure_config().if_set()) {
        edit(config, |config| {
            name_type(config, "InfrastructureConfig");
            put(config, &["enableMTUCustomizer"], customizer, false);
        });
    }
}
