//! `spec.kubernetes`: the version, etcd, the controller manager, the scheduler and the proxy.

use super::{api_server, autoscalers, kubelet, releases};
use crate::{
    base::Duration,
    builtin::gardener::shoot::{
        facts::{DEFAULT_MAX_PODS, Stack},
        types::{KubeControllerManagerConfig, KubeProxyConfig, KubeSchedulerConfig, ShootSpec},
    },
    schema::{At, Version},
};

pub fn check(spec: At<ShootSpec>, old: Option<At<ShootSpec>>) {
    let (kubernetes, version) = (spec.kubernetes(), spec.effective_version());
    kubernetes.version().is_a_version();
    autoscalers::floors(kubernetes.etcd().main().autoscaling(), 0, 300);
    autoscalers::floors(kubernetes.etcd().events().autoscaling(), 0, 60);
    api_server::check(spec, old);
    room_for_pods(spec);
    releases::feature_gates(kubernetes.kube_controller_manager().feature_gates(), version);
    if spec.is_workerless() {
        return;
    }
    node_masks(kubernetes.kube_controller_manager(), spec.stack());
    controller_manager(kubernetes.kube_controller_manager(), version);
    scheduler(kubernetes.kube_scheduler(), version);
    proxy(kubernetes.kube_proxy());
    releases::feature_gates(kubernetes.kube_scheduler().feature_gates(), version);
    releases::feature_gates(kubernetes.kube_proxy().feature_gates(), version);
    kubelet::check(kubernetes.kubelet(), version);
    autoscalers::cluster(kubernetes.cluster_autoscaler(), version);
    autoscalers::vertical(kubernetes.vertical_pod_autoscaler());
}

fn room_for_pods(spec: At<ShootSpec>) {
    let mask = spec.kubernetes().kube_controller_manager().node_cidr_mask_size();
    let Some(&size) = mask.get() else { return };
    let largest =
        spec.pool_max_pods().fold(spec.kubernetes().kubelet().max_pods().or_zero().max(0), i32::max);
    let pods = if largest == 0 { DEFAULT_MAX_PODS } else { largest };
    let bits = if spec.stack() == Stack::Ipv6 { 128 } else { 32 };
    let addresses = (1i64 << (bits - i64::from(size)).clamp(0, 40)) - 2;
    if addresses < pods.into() {
        let addresses = addresses.max(0);
        mask.invalid(format_args!(
            "/{size} leaves a node {addresses} addresses for {pods} pods: lower it, or maxPods"
        ));
    }
}

fn node_masks(manager: At<KubeControllerManagerConfig>, stack: Stack) {
    let (mask, ipv6_mask) = (manager.node_cidr_mask_size(), manager.node_cidr_mask_size_ipv6());
    match stack {
        Stack::Ipv4 => mask.between(16, 28),
        Stack::Ipv6 => {
            mask.between(64, 124);
            mask.not_when(ipv6_mask.is_set(), "with IPv6 alone, set either this or nodeCIDRMaskSizeIPv6");
        }
        Stack::Dual => {}
    }
    if !ipv6_mask.not_when(stack == Stack::Ipv4, "needs IPv6 in spec.networking.ipFamilies") {
        ipv6_mask.between(64, 124);
    }
}

fn controller_manager(manager: At<KubeControllerManagerConfig>, version: Version) {
    let timeout = manager.pod_eviction_timeout();
    if !timeout.gone_since(33, version, "use kubeAPIServer.defaultNotReadyTolerationSeconds") {
        timeout.positive();
    }
    manager.node_monitor_grace_period().positive();
    let scaler = manager.horizontal_pod_autoscaler();
    scaler.tolerance().positive();
    scaler.initial_readiness_delay().positive();
    for period in [scaler.sync_period(), scaler.downscale_stabilization(), scaler.cpu_initialization_period()]
    {
        period.at_least(Duration::seconds(1));
    }
}

fn scheduler(scheduler: At<KubeSchedulerConfig>, version: Version) {
    scheduler.profile().one_of(&["balanced", "bin-packing"]);
    let volumes = scheduler.kube_max_pd_vols();
    if !volumes.gone_since(35, version, "remove it, since the CSI driver reports the limit") {
        volumes.check("a whole number from 1", |text| text.parse::<i64>().is_ok_and(|count| count >= 1));
    }
}

fn proxy(proxy: At<KubeProxyConfig>) {
    let mode = proxy.mode().one_of(&["IPTables", "NFTables", "IPVS"]);
    if mode.text() == "NFTables" && proxy.feature_gates().entry("NFTablesProxyMode").is_false() {
        mode.invalid("NFTables needs the feature gate NFTablesProxyMode, which is turned off");
    }
}
