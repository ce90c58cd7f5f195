//! The kubelet's settings, for a Shoot or for one pool.

use crate::{
    base::{Duration, Quantity},
    schema::{List, Map, Text, shape::shapes},
};

shapes! {
    struct KubeletConfig {
        /// Feature gates, by name.
        feature_gates: Map<bool>,
        /// Enforces CPU limits.
        cpu_cfs_quota as "cpuCFSQuota": bool,
        /// `none` or `static`.
        cpu_manager_policy: Text,
        /// Thresholds, as quantities or percentages, at which pods are evicted at once.
        eviction_hard: KubeletConfigEviction,
        /// The most seconds that a pod gets in a soft eviction.
        eviction_max_pod_grace_period: i32,
        /// How much an eviction frees at least.
        eviction_minimum_reclaim: KubeletConfigEvictionMinimumReclaim,
        /// How long pressure must be gone before the node says so.
        eviction_pressure_transition_period: Duration,
        /// Thresholds at which pods are evicted after a grace period.
        eviction_soft: KubeletConfigEviction,
        /// How long a soft threshold may be passed.
        eviction_soft_grace_period: KubeletConfigEvictionSoftGracePeriod,
        /// The most pods on a node.
        max_pods: i32,
        /// The most processes in a pod, from 100.
        pod_pids_limit: i64,
        /// Refuses to start on a node with swap.
        fail_swap_on: bool,
        /// Resources set aside for Kubernetes's own daemons.
        kube_reserved: KubeletConfigReserved,
        /// The disk usage at which images are removed.
        image_gc_high_threshold_percent as "imageGCHighThresholdPercent": i32,
        /// The disk usage at which removing them stops.
        image_gc_low_threshold_percent as "imageGCLowThresholdPercent": i32,
        /// Pulls one image at a time.
        serialize_image_pulls: bool,
        /// Image pulls per second.
        registry_pull_qps as "registryPullQPS": i32,
        /// Image pulls in a burst.
        registry_burst: i32,
        /// Gives every pod the runtime's seccomp profile.
        seccomp_default: bool,
        /// The size at which a container's log is rotated.
        container_log_max_size: Quantity,
        /// Log files kept for a container, from 2.
        container_log_max_files: i32,
        /// Fails on unexpected kernel settings instead of changing them.
        protect_kernel_defaults: bool,
        /// How long a stream may be idle, from 30s to 4h.
        streaming_connection_idle_timeout: Duration,
        /// Swap for workloads. Needs `failSwapOn: false`.
        memory_swap: MemorySwapConfiguration,
        /// How many images may be pulled at once.
        max_parallel_image_pulls: i32,
        /// How long an unused image is kept at least.
        image_minimum_gc_age as "imageMinimumGCAge": Duration,
        /// How long an unused image is kept at most. `0s` means no limit.
        image_maximum_gc_age as "imageMaximumGCAge": Duration,
        /// Kills one process, not the container, when memory runs out.
        single_process_oom_kill as "singleProcessOOMKill": bool,
        /// When credentials are checked for an image that is on the node. From Kubernetes 1.35.
        image_pull_credentials_verification_policy: Text,
        /// Images that the policy `NeverVerifyAllowlistedImages` exempts.
        preloaded_images_verification_allowlist: List<Text>,
    }

    struct KubeletConfigEviction {
        /// For free memory.
        memory_available: Text,
        /// For free space on the image file system.
        image_fs_available as "imageFSAvailable": Text,
        /// For free inodes on the image file system.
        image_fs_inodes_free as "imageFSInodesFree": Text,
        /// For free space on the node's file system.
        node_fs_available as "nodeFSAvailable": Text,
        /// For free inodes on the node's file system.
        node_fs_inodes_free as "nodeFSInodesFree": Text,
    }

    struct KubeletConfigEvictionMinimumReclaim {
        /// For free memory.
        memory_available: Quantity,
        /// For free space on the image file system.
        image_fs_available as "imageFSAvailable": Quantity,
        /// For free inodes on the image file system.
        image_fs_inodes_free as "imageFSInodesFree": Quantity,
        /// For free space on the node's file system.
        node_fs_available as "nodeFSAvailable": Quantity,
        /// For free inodes on the node's file system.
        node_fs_inodes_free as "nodeFSInodesFree": Quantity,
    }

    struct KubeletConfigEvictionSoftGracePeriod {
        /// For free memory.
        memory_available: Duration,
        /// For free space on the image file system.
        image_fs_available as "imageFSAvailable": Duration,
        /// For free inodes on the image file system.
        image_fs_inodes_free as "imageFSInodesFree": Duration,
        /// For free space on the node's file system.
        node_fs_available as "nodeFSAvailable": Duration,
        /// For free inodes on the node's file system.
        node_fs_inodes_free as "nodeFSInodesFree": Duration,
    }

    struct KubeletConfigReserved {
        /// Reserved CPU.
        cpu: Quantity,
        /// Reserved memory.
        memory: Quantity,
        /// Reserved disk space.
        ephemeral_storage: Quantity,
        /// Reserved process IDs.
        pid: Quantity,
    }

    struct MemorySwapConfiguration {
        /// `NoSwap` or `LimitedSwap`.
        swap_behavior: Text,
    }
}
