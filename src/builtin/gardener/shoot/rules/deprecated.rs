//! Warnings about fields that still work, but not for long.

use crate::{builtin::gardener::shoot::types::ShootSpec, schema::At};

pub fn warnings(spec: At<ShootSpec>) -> Vec<String> {
    let (kubernetes, version) = (spec.kubernetes(), spec.effective_version());
    let server = kubernetes.kube_api_server();
    let mut warnings = Vec::new();
    // From `minor` on the field is refused, which needs no warning.
    let mut warn = |field: Option<String>, minor: u32, advice: &str| {
        let field = field.filter(|_| !version.since(minor));
        warnings
            .extend(field.map(|field| format!("{field} is deprecated and ends with 1.{minor}: {advice}")));
    };
    warn(used(spec.cloud_profile_name()), 34, "use spec.cloudProfile");
    warn(used(spec.secret_binding_name()), 34, "use spec.credentialsBindingName");
    warn(used(spec.addons()), 35, "install the add-ons yourself");
    warn(
        spec.dns().providers().each().find_map(|provider| used(provider.secret_name())),
        35,
        "use credentialsRef",
    );
    warn(used(server.enable_anonymous_authentication()), 35, "remove it");
    warn(used(server.watch_cache_sizes().default()), 35, "remove it");
    warn(used(kubernetes.kube_scheduler().kube_max_pd_vols()), 35, "remove it");
    warn(used(kubernetes.kube_controller_manager().pod_eviction_timeout()), 33, "remove it");
    warn(used(kubernetes.cluster_autoscaler().max_empty_bulk_delete()), 33, "use maxScaleDownParallelism");
    warnings
}

fn used<T>(field: At<T>) -> Option<String> {
    field.if_set().map(At::field)
}
