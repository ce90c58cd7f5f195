//! What a Shoot without workers must leave out. The other modules skip these fields for it.

use crate::{builtin::gardener::shoot::types::ShootSpec, schema::At};

pub fn check(spec: At<ShootSpec>) {
    let (provider, networking, kubernetes) = (spec.provider(), spec.networking(), spec.kubernetes());
    let manager = kubernetes.kube_controller_manager();
    refuse(spec.secret_binding_name());
    refuse(spec.credentials_binding_name());
    refuse(spec.addons());
    refuse(spec.system_components());
    refuse(provider.infrastructure_config());
    refuse(provider.control_plane_config());
    refuse(provider.workers_settings());
    refuse(networking.r#type());
    refuse(networking.provider_config());
    refuse(networking.pods());
    refuse(networking.nodes());
    refuse(kubernetes.kube_scheduler());
    refuse(kubernetes.kube_proxy());
    refuse(kubernetes.kubelet());
    refuse(kubernetes.cluster_autoscaler());
    refuse(kubernetes.vertical_pod_autoscaler());
    refuse(manager.node_cidr_mask_size());
    refuse(manager.node_cidr_mask_size_ipv6());
    refuse(manager.horizontal_pod_autoscaler());
    refuse(manager.pod_eviction_timeout());
    refuse(manager.node_monitor_grace_period());
    refuse(spec.maintenance().auto_update().machine_image_version());
    refuse(spec.maintenance().auto_rotation().credentials().ssh_keypair());
}

fn refuse<T>(field: At<T>) {
    field.not_when(
        true,
        "has no meaning for a Shoot without workers: remove it, or add spec.provider.workers",
    );
}
