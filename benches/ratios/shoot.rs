//! A realistic AWS Shoot, and twenty of its rules as a ValidatingAdmissionPolicy.

use serde_json::{Value, json};

use crate::{
    harness::{ADMISSION_POLICY, ADMISSION_POLICY_BINDING, SHOOT, fixtures, shared},
    support,
};

const AWS: &str = "aws.provider.extensions.gardener.cloud/v1alpha1";
const ZONES: [&str; 3] = ["us-east-2a", "us-east-2b", "us-east-2c"];

/// The review that lies beside the checkout, or else our own.
pub fn review() -> String {
    match shared("conformance/bench-shoot-review.json") {
        // Gardener refuses a new Shoot that names its profile twice, and a refusal would measure another path.
        Some(file) => {
            let review = serde_json::from_str(&std::fs::read_to_string(file).unwrap()).unwrap();
            fixtures::with(review, json!({"request": {"object": {"spec": {"cloudProfileName": null}}}}))
                .to_string()
        }
        None => support::review("0b6f2f0e-7c1a-4d0b-a3c5-6e1d9f4b2a77", realistic("dev", "orders")),
    }
}

/// Three zones, three pools and a tuned kubelet, in `garden-<project>`.
pub fn realistic(project: &str, name: &str) -> Value {
    let zone = |index: usize| {
        let block = |offset: usize, bits: u8| format!("10.180.{}.0/{bits}", index * 64 + offset);
        json!({"name": ZONES[index], "workers": block(0, 19), "public": block(32, 21), "internal": block(40, 21)})
    };
    let networks = json!({"vpc": {"cidr": "10.180.0.0/16"}, "zones": ([0, 1, 2].map(zone))});
    let provider = json!({
        "infrastructureConfig": {"apiVersion": AWS, "kind": "InfrastructureConfig", "networks": networks},
        "controlPlaneConfig": {"apiVersion": AWS, "kind": "ControlPlaneConfig", "storage": {"managedDefaultClass": true}},
        "workers": [pool("general", "m7i.xlarge"), pool("batch", "c7i.4xlarge"), pool("cache", "r7i.large")],
    });
    let thresholds = |memory: &str, disk: &str| json!({"memoryAvailable": memory, "imageFSAvailable": disk, "nodeFSAvailable": disk});
    let kubelet = json!({
        "maxPods": 100,
        "podPidsLimit": 2048,
        "imageGCHighThresholdPercent": 80,
        "imageGCLowThresholdPercent": 60,
        "containerLogMaxSize": "20Mi",
        "kubeReserved": {"cpu": "100m", "memory": "768Mi"},
        "evictionHard": thresholds("250Mi", "6%"),
        "evictionSoft": thresholds("500Mi", "12%"),
        "evictionSoftGracePeriod": thresholds("2m", "2m"),
    });
    let spec = json!({
        "region": "us-east-2",
        "purpose": "production",
        "dns": {"domain": format!("{name}.{project}.example.org")},
        "networking": {"type": "cilium", "nodes": "10.180.0.0/16", "pods": "172.16.0.0/13", "services": "172.24.0.0/16"},
        "provider": provider,
        "kubernetes": {
            "kubelet": kubelet,
            "kubeAPIServer": {"eventTTL": "2h", "requests": {"maxNonMutatingInflight": 600, "maxMutatingInflight": 300}},
            "clusterAutoscaler": {"scaleDownUnneededTime": "20m", "scaleDownUtilizationThreshold": 0.6},
        },
        "hibernation": {"schedules": [{"start": "30 21 * * 5", "end": "30 5 * * 1", "location": "America/Chicago"}]},
        "maintenance": {"timeWindow": {"begin": "020000-0600", "end": "040000-0600"}},
        "monitoring": {"alerting": {"emailReceivers": ["on-call@example.org"]}},
    });
    let metadata = json!({"labels": {"example.org/team": "orders", "example.org/stage": "production"}});
    fixtures::with(fixtures::aws_shoot(project, name), json!({"metadata": metadata, "spec": spec}))
}

/// It offers what that Shoot and `fixtures::aws_shoot` ask for.
pub fn profile() -> Value {
    let spec = json!({
        "type": "aws",
        "regions": [
            {"name": "us-east-2", "zones": ZONES.map(|name| json!({"name": name}))},
            {"name": "eu-west-1", "zones": [{"name": "eu-west-1a"}]},
        ],
        "kubernetes": {"versions": (0..12).map(|patch| json!({"version": format!("1.33.{patch}")})).collect::<Value>()},
        "machineTypes": (["m7i.xlarge", "c7i.4xlarge", "r7i.large", "m5.large"].map(|name| json!({"name": name, "cpu": "4", "memory": "16Gi"}))),
        "machineImages": [{"name": "gardenlinux", "versions": (["1592.9.0", "1.0.0"].map(|version| json!({"version": version, "cri": [{"name": "containerd"}]})))}],
        "volumeTypes": [{"name": "gp3", "class": "standard"}],
    });
    fixtures::with(fixtures::object(crate::harness::CLOUD_PROFILE, None, "aws"), json!({"spec": spec}))
}

fn pool(name: &str, machine: &str) -> Value {
    json!({
        "name": name,
        "machine": {"type": machine, "architecture": "amd64", "image": {"name": "gardenlinux", "version": "1592.9.0"}},
        "cri": {"name": "containerd"},
        "minimum": 3,
        "maximum": 12,
        "maxSurge": 3,
        "maxUnavailable": 0,
        "zones": ZONES,
        "volume": {"type": "gp3", "size": "60Gi", "encrypted": true},
        "dataVolumes": [{"name": "scratch", "type": "gp3", "size": "120Gi", "encrypted": true}],
        "labels": {"example.org/pool": name},
        "taints": [{"key": "example.org/pool", "value": name, "effect": "PreferNoSchedule"}],
        "providerConfig": {"apiVersion": AWS, "kind": "WorkerConfig", "volume": {"iops": 4000, "throughput": 200}},
    })
}

const RULES: [&str; 20] = [
    "object.metadata.name.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",
    "!object.metadata.name.contains('--')",
    "object.spec.region != ''",
    "object.spec.provider.type != ''",
    "object.spec.kubernetes.version.matches('^[0-9]+[.][0-9]+([.][0-9]+)?$')",
    "object.spec.purpose in ['evaluation', 'testing', 'development', 'production', 'infrastructure']",
    "!format.dns1123Subdomain().validate(object.spec.dns.domain).hasValue()",
    "variables.ranges.all(r, isCIDR(r))",
    "variables.ranges.all(r, cidr(r) == cidr(r).masked())",
    "variables.ranges.all(a, variables.ranges.exists_one(b, cidr(a).containsCIDR(b)))",
    "variables.workers.all(w, w.name.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'))",
    "variables.workers.all(w, size(w.name) <= 15)",
    "variables.workers.all(w, variables.workers.exists_one(other, other.name == w.name))",
    "variables.workers.all(w, w.minimum >= 0 && w.maximum >= w.minimum)",
    "variables.workers.all(w, w.machine.type != '' && w.machine.image.name != '')",
    "variables.workers.all(w, isQuantity(w.volume.size))",
    "variables.workers.all(w, w.zones.all(z, variables.networks.zones.exists(known, known.name == z)))",
    "variables.workers.all(w, w.taints.all(t, t.effect in ['NoSchedule', 'PreferNoSchedule', 'NoExecute']))",
    "variables.networks.zones.all(z, [z.workers, z.public, z.internal].all(r, cidr(variables.networks.vpc.cidr).containsCIDR(r)))",
    "object.spec.kubernetes.kubelet.imageGCLowThresholdPercent < object.spec.kubernetes.kubelet.imageGCHighThresholdPercent",
];

/// The policy and its binding.
pub fn policy() -> [Value; 2] {
    let variables = [
        ("workers", "object.spec.provider.workers"),
        ("networks", "object.spec.provider.infrastructureConfig.networks"),
        (
            "ranges",
            "[object.spec.networking.nodes, object.spec.networking.pods, object.spec.networking.services]",
        ),
    ];
    let shoots = json!({
        "apiGroups": ["core.gardener.cloud"],
        "apiVersions": ["*"],
        "resources": [SHOOT.plural],
        "operations": ["CREATE"],
    });
    let spec = json!({
        "matchConstraints": {"resourceRules": [shoots]},
        "variables": variables.map(|(name, expression)| json!({"name": name, "expression": expression})),
        "validations": RULES.map(|expression| json!({"expression": expression})),
    });
    let binding = json!({"policyName": "shoots", "validationActions": ["Deny"]});
    [(ADMISSION_POLICY, spec), (ADMISSION_POLICY_BINDING, binding)]
        .map(|(kind, spec)| fixtures::with(fixtures::object(kind, None, "shoots"), json!({"spec": spec})))
}
