//! The cluster autoscaler, the vertical pod autoscaler, and the control plane's own autoscaling.

use crate::{
    base::{Cause, Quantity, Quoted, names::KEY},
    builtin::gardener::shoot::types::{
        ClusterAutoscaler, ControlPlaneAutoscaling, ShootSpec, VerticalPodAutoscaler,
    },
    schema::{At, Map, Text, Version},
};

const RESERVED_TAINT: &str = "node.gardener.cloud/critical-components-not-ready";
const EXPANDERS: [&str; 5] = ["least-waste", "most-pods", "priority", "random", "least-nodes"];
const VPA_GATES: [&str; 3] = ["CPUStartupBoost", "InPlace", "PerVPAConfig"];

/// The least CPU in `m` and memory in `M` that a component may be scaled down to.
pub fn floors(autoscaling: At<ControlPlaneAutoscaling>, cpu: i128, memory: i128) {
    let least = autoscaling.min_allowed();
    if autoscaling.is_set() && least.pairs().is_empty() {
        least.missing("needs cpu, memory or both");
    }
    cpu_and_memory(least, Quantity::milli(cpu), Quantity::mega(memory));
}

/// Warnings. Gardener admits such an amount, but the autoscaler in the seed refuses it.
pub fn fractions(spec: At<ShootSpec>) -> impl Iterator<Item = String> {
    let (kubernetes, etcd) = (spec.kubernetes(), spec.kubernetes().etcd());
    let floors = [
        kubernetes.kube_api_server().autoscaling(),
        kubernetes.cluster_autoscaler().autoscaling(),
        etcd.main().autoscaling(),
        etcd.events().autoscaling(),
    ];
    let amounts = floors
        .into_iter()
        .map(|floor| floor.min_allowed())
        .chain([kubernetes.vertical_pod_autoscaler().max_allowed()]);
    amounts.flat_map(At::entries).filter(|(resource, amount)| *resource == "memory" && !amount.or_zero().is_whole()).map(|(_, amount)| {
        format!("{}: {} is no whole number of bytes, which the seed's autoscaler refuses: m means milli, and M mega", amount.field(), amount.or_zero())
    })
}

fn cpu_and_memory(amounts: At<Map<Quantity>>, least_cpu: Quantity, least_memory: Quantity) {
    for (resource, amount) in amounts.entries() {
        match resource {
            "cpu" => amount.at_least(least_cpu),
            "memory" => amount.at_least(least_memory),
            _ => {
                amount.reject(Cause::NotSupported, "only cpu and memory are supported");
                amount.not_negative();
            }
        }
    }
}

pub fn taint_key(key: At<Text>) {
    key.or_empty()
        .is_a(&KEY)
        .not_when(key.text() == RESERVED_TAINT, "Gardener reserves this taint: use another key");
}

pub fn cluster(scaler: At<ClusterAutoscaler>, version: Version) {
    scaler.scale_down_delay_after_add().not_negative();
    scaler.scale_down_delay_after_delete().not_negative();
    scaler.scale_down_delay_after_failure().not_negative();
    scaler.scale_down_unneeded_time().not_negative();
    scaler.scan_interval().not_negative();
    scaler.max_node_provision_time().not_negative();
    scaler.new_pod_scale_up_delay().not_negative();
    scaler.initial_node_group_backoff_duration().not_negative();
    scaler.max_node_group_backoff_duration().not_negative();
    scaler.node_group_backoff_reset_timeout().not_negative();
    scaler.max_binpacking_time().not_negative();
    scaler.max_graceful_termination_seconds().not_negative();
    scaler.max_scale_down_parallelism().not_negative();
    scaler.max_drain_parallelism().not_negative();
    scaler.verbosity().not_negative();
    scaler.scale_down_utilization_threshold().between(0.0, 1.0);
    expander(scaler.expander());

    let (bulk, parallelism) = (scaler.max_empty_bulk_delete(), scaler.max_scale_down_parallelism().or_zero());
    bulk.gone_since(33, version, "use maxScaleDownParallelism");
    bulk.not_negative();
    bulk.must_be(format_args!("{parallelism}, as maxScaleDownParallelism is"), |bulk| bulk == parallelism);

    for taints in [scaler.startup_taints(), scaler.status_taints()] {
        taints.not_when(!version.since(29), "needs Kubernetes 1.29 or newer");
    }
    scaler.ignore_taints().gone_since(32, version, "use startupTaints or statusTaints");
    for taints in [scaler.startup_taints(), scaler.status_taints(), scaler.ignore_taints()] {
        taints.each_unique().for_each(taint_key);
    }
    floors(scaler.autoscaling(), 10, 30);
}

fn expander(expander: At<Text>) {
    if let Some(part) = expander.get().and_then(|text| text.split(',').find(|part| !EXPANDERS.contains(part)))
    {
        let message = format_args!(
            "{} is not supported: join any of {} by commas alone",
            Quoted(part),
            EXPANDERS.join(", ")
        );
        expander.reject(Cause::NotSupported, message);
    }
}

pub fn vertical(scaler: At<VerticalPodAutoscaler>) {
    scaler.evict_after_oom_threshold().not_negative();
    scaler.updater_interval().not_negative();
    scaler.recommender_interval().not_negative();
    scaler.cpu_histogram_decay_half_life().not_negative();
    scaler.memory_histogram_decay_half_life().not_negative();
    scaler.memory_aggregation_interval().not_negative();
    scaler.eviction_rate_burst().not_negative();
    scaler.memory_aggregation_interval_count().not_negative();
    for fraction in [scaler.eviction_tolerance(), scaler.recommendation_margin_fraction()] {
        fraction.must_be("at least 0 and below 1", |value| (0.0..1.0).contains(&value));
    }
    scaler.target_cpu_percentile().between(0.0, 1.0);
    scaler.recommendation_lower_bound_cpu_percentile().between(0.0, 1.0);
    scaler.recommendation_upper_bound_cpu_percentile().between(0.0, 1.0);
    scaler.target_memory_percentile().between(0.0, 1.0);
    scaler.recommendation_lower_bound_memory_percentile().between(0.0, 1.0);
    scaler.recommendation_upper_bound_memory_percentile().between(0.0, 1.0);
    scaler.recommender_update_worker_count().positive();
    cpu_and_memory(scaler.max_allowed(), Quantity::default(), Quantity::default());
    if let Some((_, gate)) = scaler.feature_gates().entries().find(|(name, _)| !VPA_GATES.contains(name)) {
        gate.invalid(format_args!("is no feature gate of the autoscaler: it has {}", VPA_GATES.join(", ")));
    }
}
