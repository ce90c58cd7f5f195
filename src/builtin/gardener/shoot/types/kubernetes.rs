//! `spec.kubernetes`

use super::{ControlPlaneAutoscaling, KubeApiServerConfig, KubeletConfig};
use crate::{
    base::{Duration, Quantity},
    schema::{List, Map, Text, shape::shapes},
};

shapes! {
    struct Kubernetes {
        /// The cluster autoscaler.
        cluster_autoscaler: ClusterAutoscaler,
        /// The API server.
        kube_api_server as "kubeAPIServer": KubeApiServerConfig,
        /// The controller manager.
        kube_controller_manager: KubeControllerManagerConfig,
        /// The scheduler.
        kube_scheduler: KubeSchedulerConfig,
        /// The network proxy on each node.
        kube_proxy: KubeProxyConfig,
        /// The kubelet of every pool that has no settings of its own.
        kubelet: KubeletConfig,
        /// The Kubernetes version, such as `1.34.2`. It can rise by one minor version at a time.
        version: Text = zero,
        /// The vertical pod autoscaler.
        vertical_pod_autoscaler: VerticalPodAutoscaler,
        /// The cluster's two etcds.
        etcd: Etcd,
    }

    struct ClusterAutoscaler {
        /// The pause in scaling down after a node was added.
        scale_down_delay_after_add: Duration,
        /// The pause in scaling down after a node was removed.
        scale_down_delay_after_delete: Duration,
        /// The pause in scaling down after it failed.
        scale_down_delay_after_failure: Duration,
        /// How long a node must be unneeded before it goes.
        scale_down_unneeded_time: Duration,
        /// The load, from 0 to 1, under which a node may go.
        scale_down_utilization_threshold: f64,
        /// How often the cluster is examined.
        scan_interval: Duration,
        /// How the pool to grow is chosen: `least-waste`, `most-pods`, `priority`, `random` or `least-
        /// nodes`, joined by commas.
        expander: Text,
        /// How long to wait for a new node.
        max_node_provision_time: Duration,
        /// How long to wait for a node's pods to end.
        max_graceful_termination_seconds: i32,
        /// Refused from Kubernetes 1.32: use `startupTaints`.
        ignore_taints: List<Text>,
        /// How old a pod must be to cause a new node.
        new_pod_scale_up_delay: Duration,
        /// Refused from Kubernetes 1.33: use `maxScaleDownParallelism`.
        max_empty_bulk_delete: i32,
        /// Leaves DaemonSets out of a node's load.
        ignore_daemonsets_utilization: bool,
        /// The log level.
        verbosity: i32,
        /// Keys of taints that mark a node as still starting.
        startup_taints: List<Text>,
        /// Keys of taints that only report a node's state.
        status_taints: List<Text>,
        /// How many nodes may go at once.
        max_scale_down_parallelism: i32,
        /// How many nodes may be drained at once.
        max_drain_parallelism: i32,
        /// The first pause after a pool failed to grow.
        initial_node_group_backoff_duration: Duration,
        /// The longest such pause.
        max_node_group_backoff_duration: Duration,
        /// How long after the last failure the pause starts over.
        node_group_backoff_reset_timeout: Duration,
        /// Adds metrics for each pool.
        emit_per_node_group_metrics: bool,
        /// How long one pool's packing may be computed.
        max_binpacking_time: Duration,
        /// Bounds for this component's own autoscaling.
        autoscaling: ControlPlaneAutoscaling,
    }

    struct KubeControllerManagerConfig {
        /// Feature gates, by name.
        feature_gates: Map<bool>,
        /// The horizontal pod autoscaler.
        horizontal_pod_autoscaler: HorizontalPodAutoscalerConfig,
        /// The prefix length of each node's pod range. Defaults to fit `maxPods`, and cannot be changed.
        node_cidr_mask_size as "nodeCIDRMaskSize": i32,
        /// Refused from Kubernetes 1.33: use the API server's toleration seconds.
        pod_eviction_timeout: Duration,
        /// How long a node may be silent before it counts as unhealthy.
        node_monitor_grace_period: Duration,
        /// The prefix length of each node's IPv6 pod range, from 64 to 124.
        node_cidr_mask_size_ipv6 as "nodeCIDRMaskSizeIPv6": i32,
    }

    struct HorizontalPodAutoscalerConfig {
        /// How long after a pod's start its CPU samples may be skipped.
        cpu_initialization_period: Duration,
        /// How long a lower recommendation must last.
        downscale_stabilization: Duration,
        /// How long after a pod's start its readiness counts as initial.
        initial_readiness_delay: Duration,
        /// How often replicas are computed.
        sync_period: Duration,
        /// The smallest change of the ratio that causes scaling.
        tolerance: f64,
    }

    struct KubeSchedulerConfig {
        /// Feature gates, by name.
        feature_gates: Map<bool>,
        /// Deprecated, and refused from Kubernetes 1.35: the most volumes on a node.
        kube_max_pd_vols as "kubeMaxPDVols": Text,
        /// `balanced` (the default) or `bin-packing`.
        profile: Text,
    }

    struct KubeProxyConfig {
        /// Feature gates, by name.
        feature_gates: Map<bool>,
        /// `IPTables` (the default), `NFTables` or `IPVS`.
        mode: Text,
        /// Turns it on.
        enabled: bool,
    }

    struct VerticalPodAutoscaler {
        /// Turns it on.
        enabled: bool = zero,
        /// A pod that runs out of memory this soon after its start is evicted.
        evict_after_oom_threshold as "evictAfterOOMThreshold": Duration,
        /// Evictions in a burst.
        eviction_rate_burst: i32,
        /// Evictions per second. -1 means no limit.
        eviction_rate_limit: f64,
        /// The share of replicas that may be evicted at once.
        eviction_tolerance: f64,
        /// The safety margin on a recommendation.
        recommendation_margin_fraction: f64,
        /// How often the updater runs.
        updater_interval: Duration,
        /// How often the recommender runs.
        recommender_interval: Duration,
        /// The percentile of CPU usage that is recommended.
        target_cpu_percentile as "targetCPUPercentile": f64,
        /// The percentile of CPU usage for the lower bound.
        recommendation_lower_bound_cpu_percentile as "recommendationLowerBoundCPUPercentile": f64,
        /// The percentile of CPU usage for the upper bound.
        recommendation_upper_bound_cpu_percentile as "recommendationUpperBoundCPUPercentile": f64,
        /// The percentile of memory usage that is recommended.
        target_memory_percentile: f64,
        /// The percentile of memory usage for the lower bound.
        recommendation_lower_bound_memory_percentile: f64,
        /// The percentile of memory usage for the upper bound.
        recommendation_upper_bound_memory_percentile: f64,
        /// The time in which a CPU sample loses half its weight.
        cpu_histogram_decay_half_life: Duration,
        /// The time in which a memory sample loses half its weight.
        memory_histogram_decay_half_life: Duration,
        /// The interval of which the memory peak is taken.
        memory_aggregation_interval: Duration,
        /// How many such intervals are kept.
        memory_aggregation_interval_count: i64,
        /// Feature gates, by name.
        feature_gates: Map<bool>,
        /// The most `cpu` and `memory` that is recommended.
        max_allowed: Map<Quantity>,
        /// Workers that write recommendations.
        recommender_update_worker_count: i64,
    }

    struct Etcd {
        /// The etcd that holds everything but Events.
        main: EtcdConfig,
        /// The etcd that holds Events.
        events: EtcdConfig,
    }

    struct EtcdConfig {
        /// Bounds for this component's own autoscaling.
        autoscaling: ControlPlaneAutoscaling,
    }
}
