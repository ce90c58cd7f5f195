//! Gardener's defaults for a Shoot.

use super::{
    facts::{self, DEFAULT_MAX_PODS, Stack},
    types::*,
};
use crate::{
    builtin::common::tolerations,
    schema::{At, Slot, Text},
};

pub fn defaults(shoot: &mut Slot<Shoot>) {
    let (in_garden, hour, has_workers, stack, max_pods) = shoot.read(|shoot| {
        let (meta, spec) = (shoot.metadata(), shoot.spec());
        let hour = maintenance_hour(meta.namespace().text(), meta.name().text());
        (meta.namespace().text() == "garden", hour, !spec.is_workerless(), spec.stack(), most_pods(spec))
    });
    let mut spec = shoot.spec();
    spec.purpose().fill("evaluation");
    spec.scheduler_name().fill("default-scheduler");
    networking(spec.networking());
    if in_garden {
        tolerations::add_protected(spec.tolerations());
    }
    maintenance(spec.maintenance(), hour, has_workers);
    addons(spec.addons(), has_workers);

    let mut kubernetes = spec.kubernetes();
    api_server(kubernetes.kube_api_server(), has_workers);
    if let Some(scaler) = kubernetes.cluster_autoscaler().if_set() {
        cluster_autoscaler(scaler);
    }
    if let Some(scaler) = kubernetes.vertical_pod_autoscaler().if_set() {
        vertical_pod_autoscaler(scaler);
    }
    if has_workers {
        controller_manager(kubernetes.kube_controller_manager(), stack, max_pods);
        kubernetes.kube_scheduler().profile().fill("balanced");
        proxy(kubernetes.kube_proxy());
        kubelet(kubernetes.kubelet());
        provider(spec.provider());
        core_dns(spec.system_components().core_dns().autoscaling().mode());
    }
}

/// Gardener draws the hour at random. A hash spreads as well, and a dry run agrees with the real call.
fn maintenance_hour(namespace: &str, name: &str) -> u64 {
    let bytes = namespace.bytes().chain([b'/']).chain(name.bytes());
    // FNV-1a, which unlike the standard hasher is the same in every release.
    bytes
        .fold(0xcbf2_9ce4_8422_2325, |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
        % 23
}

fn most_pods(spec: At<ShootSpec>) -> i32 {
    let shoot_level = spec.kubernetes().kubelet().max_pods().get().copied().unwrap_or(DEFAULT_MAX_PODS);
    spec.pool_max_pods().fold(shoot_level, i32::max)
}

fn networking(mut networking: Slot<Networking>) {
    let mut families = networking.ip_families();
    if families.get().is_none_or(|list| list.0.is_empty()) {
        families.overwrite(&["IPv4"][..]);
    }
}

fn maintenance(mut maintenance: Slot<Maintenance>, hour: u64, has_workers: bool) {
    let mut auto_update = maintenance.auto_update();
    if auto_update.get().is_none() {
        auto_update.kubernetes_version().fill(true);
    }
    if has_workers {
        auto_update.machine_image_version().fill(true);
    }
    if let Some(mut window) = maintenance.time_window().if_absent() {
        window.begin().fill(format!("{hour:02}0000+0000").as_str());
        window.end().fill(format!("{:02}0000+0000", hour + 1).as_str());
    }
    if let Some(mut rotation) = maintenance.auto_rotation().if_set()
        && let Some(mut credentials) = rotation.credentials().if_set()
    {
        rotation_period(credentials.observability());
        rotation_period(credentials.ssh_keypair());
        rotation_period(credentials.etcd_encryption_key());
    }
}

fn rotation_period(entry: Slot<MaintenanceRotationConfig>) {
    if let Some(mut entry) = entry.if_set() {
        entry.rotation_period().fill("168h0m0s");
    }
}

fn addons(addons: Slot<Addons>, has_workers: bool) {
    let Some(mut addons) = addons.if_set() else { return };
    if let Some(mut nginx) = addons.nginx_ingress().if_set() {
        nginx.external_traffic_policy().fill("Cluster");
    }
    let mut dashboard = addons.kubernetes_dashboard();
    if has_workers && dashboard.read(|dashboard| dashboard.enabled().is_true()) {
        dashboard.authentication_mode().fill("token");
    }
}

fn api_server(mut server: Slot<KubeApiServerConfig>, has_workers: bool) {
    let mut requests = server.requests();
    requests.max_non_mutating_inflight().fill(400);
    requests.max_mutating_inflight().fill(200);
    server.event_ttl().fill("1h0m0s");
    server.logging().verbosity().fill(2);
    server.encryption_config().provider().r#type().fill("aescbc");
    if has_workers {
        server.default_not_ready_toleration_seconds().fill(300);
        server.default_unreachable_toleration_seconds().fill(300);
    }
}

fn cluster_autoscaler(mut scaler: Slot<ClusterAutoscaler>) {
    scaler.scale_down_delay_after_add().fill("1h0m0s");
    scaler.scale_down_delay_after_delete().fill("0s");
    scaler.scale_down_delay_after_failure().fill("3m0s");
    scaler.scale_down_unneeded_time().fill("30m0s");
    scaler.scale_down_utilization_threshold().fill(0.5);
    scaler.scan_interval().fill("10s");
    scaler.expander().fill("least-waste");
    scaler.max_node_provision_time().fill("20m0s");
    scaler.max_graceful_termination_seconds().fill(600);
    scaler.ignore_daemonsets_utilization().fill(false);
    scaler.emit_per_node_group_metrics().fill(false);
    scaler.verbosity().fill(2);
    scaler.new_pod_scale_up_delay().fill("0s");
    let parallelism = scaler.max_empty_bulk_delete().get().copied().unwrap_or(10);
    scaler.max_scale_down_parallelism().fill(parallelism);
    scaler.max_drain_parallelism().fill(1);
    scaler.initial_node_group_backoff_duration().fill("5m0s");
    scaler.max_node_group_backoff_duration().fill("30m0s");
    scaler.node_group_backoff_reset_timeout().fill("3h0m0s");
    scaler.max_binpacking_time().fill("5m0s");
}

pub fn vertical_pod_autoscaler(mut scaler: Slot<VerticalPodAutoscaler>) {
    scaler.evict_after_oom_threshold().fill("10m0s");
    scaler.eviction_rate_burst().fill(1);
    scaler.eviction_rate_limit().fill(-1);
    scaler.eviction_tolerance().fill(0.5);
    scaler.recommendation_margin_fraction().fill(0.15);
    scaler.updater_interval().fill("1m0s");
    scaler.recommender_interval().fill("1m0s");
    scaler.target_cpu_percentile().fill(0.9);
    scaler.recommendation_lower_bound_cpu_percentile().fill(0.5);
    scaler.recommendation_upper_bound_cpu_percentile().fill(0.95);
    scaler.target_memory_percentile().fill(0.9);
    scaler.recommendation_lower_bound_memory_percentile().fill(0.5);
    scaler.recommendation_upper_bound_memory_percentile().fill(0.95);
    scaler.cpu_histogram_decay_half_life().fill("24h0m0s");
    scaler.memory_histogram_decay_half_life().fill("24h0m0s");
    scaler.memory_aggregation_interval().fill("24h0m0s");
    scaler.memory_aggregation_interval_count().fill(8);
    scaler.recommender_update_worker_count().fill(10);
}

fn controller_manager(mut manager: Slot<KubeControllerManagerConfig>, stack: Stack, max_pods: i32) {
    manager.node_monitor_grace_period().fill("40s");
    if stack != Stack::Ipv6 {
        // Room for twice the pods, so that an address is not reused at once.
        let bits = (2 * u64::from(max_pods.max(1).unsigned_abs())).next_power_of_two().ilog2();
        manager.node_cidr_mask_size().fill(32 - bits.cast_signed());
    } else if manager.node_cidr_mask_size_ipv6().get().is_none() {
        manager.node_cidr_mask_size().fill(64);
    }
    if stack == Stack::Dual {
        manager.node_cidr_mask_size_ipv6().fill(64);
    }
}

fn proxy(mut proxy: Slot<KubeProxyConfig>) {
    proxy.mode().fill("IPTables");
    proxy.enabled().fill(true);
}

fn kubelet(mut kubelet: Slot<KubeletConfig>) {
    kubelet.image_minimum_gc_age().fill("2m0s");
    kubelet.image_maximum_gc_age().fill("0s");
    kubelet.image_gc_high_threshold_percent().fill(50);
    kubelet.image_gc_low_threshold_percent().fill(40);
    let one_at_a_time = kubelet.max_parallel_image_pulls().get().is_none_or(|&pulls| pulls < 2);
    kubelet.serialize_image_pulls().fill(one_at_a_time);
    swap(kubelet);
}

fn swap(mut kubelet: Slot<KubeletConfig>) {
    kubelet.fail_swap_on().fill(true);
    if kubelet.read(|kubelet| {
        kubelet.fail_swap_on().is_false() && kubelet.feature_gates().entry("NodeSwap").is_true()
    }) {
        kubelet.memory_swap().swap_behavior().fill("LimitedSwap");
    }
}

fn provider(mut provider: Slot<Provider>) {
    if let Some(mut ssh) = provider.workers_settings().ssh_access().if_absent() {
        ssh.enabled().fill(true);
    }
    provider.workers().for_each(pool);
}

fn pool(mut pool: Slot<Worker>) {
    if let Some(mut cri) = pool.cri().if_absent() {
        cri.name().fill("containerd");
    }
    if let Some(mut components) = pool.system_components().if_absent() {
        components.allow().fill(true);
    }
    pool.update_strategy().fill("AutoRollingUpdate");
    let in_place = pool.update_strategy().get().is_some_and(|strategy| facts::is_in_place(strategy));
    if !pool.update_strategy().is("ManualInPlaceUpdate") {
        pool.max_surge().fill(i32::from(!in_place));
        pool.max_unavailable().fill(i32::from(in_place));
    }
    if in_place {
        pool.machine_controller_manager().disable_health_timeout().fill(true);
    }
    if let Some(mut kubernetes) = pool.kubernetes().if_set()
        && let Some(kubelet) = kubernetes.kubelet().if_set()
    {
        swap(kubelet);
    }
}

fn core_dns(mut mode: Slot<Text>) {
    if !mode.is("cluster-proportional") && !mode.is("horizontal") {
        mode.overwrite("horizontal");
    }
}
