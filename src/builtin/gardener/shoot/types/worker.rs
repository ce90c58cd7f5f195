//! `spec.provider.workers`

use super::KubeletConfig;
use crate::{
    base::Duration,
    builtin::common::ObjectReference,
    schema::{IntOrString, List, Map, Opaque, Text, shape::shapes},
};

shapes! {
    struct Worker {
        /// Annotations for the pool's nodes.
        annotations: Map<Text>,
        /// PEM certificates that the nodes trust.
        ca_bundle: Text,
        /// The container runtime interface.
        cri: Cri,
        /// The pool's own version and kubelet.
        kubernetes: WorkerKubernetes,
        /// Labels for the pool's nodes.
        labels: Map<Text>,
        /// The pool's name, of at most 15 characters.
        name: Text = zero,
        /// The machine type and image.
        machine: Machine = zero,
        /// The most nodes.
        maximum: i32 = zero,
        /// The fewest nodes.
        minimum: i32 = zero,
        /// Extra nodes during an update: a number or a percentage.
        max_surge: IntOrString,
        /// Missing nodes during an update: a number or a percentage.
        max_unavailable: IntOrString,
        /// Settings that only the responsible extension reads.
        provider_config: Opaque,
        /// Taints for the pool's nodes.
        taints: List<Taint>,
        /// The root disk.
        volume: Volume,
        /// Further disks.
        data_volumes: List<DataVolume>,
        /// The data volume that holds the kubelet's state.
        kubelet_data_volume_name: Text,
        /// The zones that the pool is spread over.
        zones: List<Text>,
        /// Whether system components may run here. At least one pool must allow it.
        system_components: WorkerSystemComponents,
        /// Timeouts and limits for the pool's machines.
        machine_controller_manager: MachineControllerManagerSettings,
        /// Kernel settings.
        sysctls: Map<Text>,
        /// The autoscaler's settings for this pool.
        cluster_autoscaler: ClusterAutoscalerOptions,
        /// The pool's rank for the `priority` expander.
        priority: i32,
        /// `AutoRollingUpdate` (the default), `AutoInPlaceUpdate` or `ManualInPlaceUpdate`.
        update_strategy: Text,
        /// Makes this pool run the control plane of a self-hosted Shoot.
        control_plane: WorkerControlPlane,
    }

    struct Cri {
        /// Only `containerd`.
        name: Text = zero,
        /// Further runtimes, such as gVisor.
        container_runtimes: List<ContainerRuntime>,
    }

    struct ContainerRuntime {
        /// The runtime's name.
        r#type: Text = zero,
        /// Settings that only the responsible extension reads.
        provider_config: Opaque,
    }

    struct WorkerKubernetes {
        /// Replaces the Shoot's kubelet settings; the two are not merged.
        kubelet: KubeletConfig,
        /// At most the Shoot's version, and at most three minor versions below it.
        version: Text,
    }

    struct Machine {
        /// The provider's machine type. Required.
        r#type: Text = zero,
        /// The operating system.
        image: ShootMachineImage,
        /// `amd64` or `arm64`.
        architecture: Text,
    }

    struct ShootMachineImage {
        /// The name.
        name: Text = zero,
        /// Settings that only the responsible extension reads.
        provider_config: Opaque,
        /// The image's version.
        version: Text,
    }

    struct Taint {
        /// The key.
        key: Text = zero,
        /// The value.
        value: Text = zero,
        /// `NoSchedule`, `PreferNoSchedule` or `NoExecute`.
        effect: Text = zero,
        /// When the taint was added.
        time_added: Text,
    }

    struct Volume {
        /// The name.
        name: Text,
        /// The provider's disk type.
        r#type: Text,
        /// The size in `Gi`, such as `50Gi`.
        size: Text = zero,
        /// Encrypts the disk.
        encrypted: bool,
    }

    struct DataVolume {
        /// The name.
        name: Text = zero,
        /// The provider's disk type.
        r#type: Text,
        /// The size in `Gi`, such as `50Gi`.
        size: Text = zero,
        /// Encrypts the disk.
        encrypted: bool,
    }

    struct WorkerSystemComponents {
        /// Allows system components.
        allow: bool = zero,
    }

    struct MachineControllerManagerSettings {
        /// How long a machine may take to drain.
        machine_drain_timeout: Duration,
        /// How long a machine may be unhealthy before it is replaced.
        machine_health_timeout: Duration,
        /// How long a machine may take to join.
        machine_creation_timeout: Duration,
        /// Attempts to evict a pod before it is deleted.
        max_evict_retries: i32,
        /// Conditions that make a machine unhealthy.
        node_conditions: List<Text>,
        /// How long an in-place update may take.
        in_place_update_timeout: Duration,
        /// Never replaces an unhealthy machine. Only for in-place pools.
        disable_health_timeout: bool,
        /// How long a preserved machine is kept.
        machine_preserve_timeout: Duration,
        /// How many failed machines are kept for inspection.
        auto_preserve_failed_machine_max: i32,
    }

    struct ClusterAutoscalerOptions {
        /// The load, from 0 to 1, under which a node may go.
        scale_down_utilization_threshold: f64,
        /// The GPU load, from 0 to 1, under which a node may go.
        scale_down_gpu_utilization_threshold: f64,
        /// How long a node must be unneeded before it goes.
        scale_down_unneeded_time: Duration,
        /// How long an unready node must be unneeded before it goes.
        scale_down_unready_time: Duration,
        /// How long to wait for a new node.
        max_node_provision_time: Duration,
    }

    struct WorkerControlPlane {
        /// Where etcd is backed up.
        backup: Backup,
        /// How the API server is reached.
        exposure: Exposure,
    }

    struct Backup {
        /// The storage provider.
        provider: Text = zero,
        /// Settings that only the responsible extension reads.
        provider_config: Opaque,
        /// The storage region.
        region: Text,
        /// The object that holds the credentials.
        credentials_ref: ObjectReference,
    }

    struct Exposure {
        /// Exposure by an extension.
        extension: ExtensionExposure,
        /// Exposure through DNS.
        dns: DnsExposure,
    }

    struct ExtensionExposure {
        /// The extension's name.
        r#type: Text,
        /// Settings that only the responsible extension reads.
        provider_config: Opaque,
    }

    struct DnsExposure {}
}
