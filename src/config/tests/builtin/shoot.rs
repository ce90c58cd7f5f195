use super::*;

#[test]
fn metadata() {
    Trial::of(SHOOT).table(
        "metadata",
        &[
            ("name: ''", "name Required"),
            ("name: a--b, namespace: Dev", "name Invalid, namespace Invalid"),
            ("namespace: null", "namespace Required"),
            ("labels: {a: 'b c'}, annotations: {'a b': c}", "labels Invalid, annotations Invalid"),
            ("annotations: {Example.COM/Key: 'any text'}", ""),
            (&format!("annotations: {{a: {}}}", "x".repeat(256 * 1024)), "annotations TooLong"),
            (
                "finalizers: [orphan, foregroundDeletion, gardener]",
                "finalizers Invalid, finalizers[2] Forbidden",
            ),
        ],
    );
}

#[test]
fn top_of_the_spec() {
    Trial::of(SHOOT).table(
        "spec",
        &[
            ("cloudProfile: null, region: ''", "cloudProfile.name Required, region Required"),
            (
                "cloudProfile: {kind: Other}, cloudProfileName: x",
                "cloudProfile.kind NotSupported, cloudProfileName Forbidden",
            ),
            ("credentialsBindingName: null", "secretBindingName Required"),
            ("secretBindingName: x", "secretBindingName Forbidden"),
            ("purpose: infrastructure, seedName: ''", "purpose NotSupported, seedName Invalid"),
            ("exposureClassName: A, schedulerName: a.b", "exposureClassName Invalid, schedulerName Invalid"),
            ("tolerations: [{key: a, value: b}, {key: a}]", ""),
            (
                "tolerations: [{key: a}, {key: a, value: b}, {}]",
                "tolerations[1] Duplicate, tolerations[2].key Required",
            ),
            (
                "extensions: [{type: a}, {type: a}, {type: A}]",
                "extensions[1].type Duplicate, extensions[2].type Invalid",
            ),
            (
                "resources: [{name: a, resourceRef: {apiVersion: v1, kind: Pod, name: b}}]",
                "resources[0].resourceRef NotSupported",
            ),
            (
                "resources: [{name: a, resourceRef: {apiVersion: a/b/c, kind: Secret, name: b}}]",
                "resources[0].resourceRef Invalid",
            ),
            (
                "controlPlane: {highAvailability: {}}",
                "controlPlane.highAvailability.failureTolerance.type NotSupported",
            ),
            (
                "controlPlane: {zones: [a, b, a]}",
                "controlPlane.zones Invalid, controlPlane.zones[2] Duplicate",
            ),
            (
                "monitoring: {alerting: {emailReceivers: [a@b.de, a@b]}}",
                "monitoring.alerting.emailReceivers[1] Invalid",
            ),
        ],
    );
    let base = Trial::of(SHOOT);
    base.table(
        "spec.seedSelector",
        &[
            ("matchExpressions: [{key: a, operator: In}]", "matchExpressions[0].values Required"),
            (
                "matchExpressions: [{key: a, operator: Exists, values: [b]}]",
                "matchExpressions[0].values Forbidden",
            ),
            (
                "matchExpressions: [{}]",
                "matchExpressions[0].key Invalid, matchExpressions[0].operator Invalid",
            ),
        ],
    );
    let suffixes =
        [("commonSuffixes: [a.b., .a.b., com]", "commonSuffixes[1] Duplicate, commonSuffixes[2] Invalid")];
    base.table("spec.systemComponents.coreDNS.rewriting", &suffixes);
    base.with("metadata: {namespace: garden}, spec: {purpose: infrastructure}").assert("", "");
}

#[test]
fn addons() {
    let base = Trial::of(SHOOT).at("spec.addons.nginxIngress", "enabled: true");
    base.table(
        "spec.addons.nginxIngress",
        &[
            (
                "loadBalancerSourceRanges: ['fd00::/8', 'FD00::/8', 10.0.0.1/8]",
                "loadBalancerSourceRanges[1] Invalid, loadBalancerSourceRanges[2] Invalid",
            ),
            (
                "config: {..a: b}, externalTrafficPolicy: x",
                "config[..a] Invalid, externalTrafficPolicy NotSupported",
            ),
            ("enabled: false, externalTrafficPolicy: x", ""),
        ],
    );
    base.at("spec", "purpose: testing").assert("spec", "addons Forbidden");
    base.version("1.35.0")
        .at("spec.addons.nginxIngress", "externalTrafficPolicy: x")
        .assert("spec", "addons Forbidden");
}

#[test]
fn without_workers() {
    let base = Trial::of(SHOOT)
        .at("spec", "provider: {workers: null}, networking: null, credentialsBindingName: null");
    base.table(
        "spec",
        &[
            ("", ""),
            (
                "kubernetes: {kubelet: {maxPods: -1}}, addons: {}",
                "kubernetes.kubelet Forbidden, addons Forbidden",
            ),
            ("networking: {pods: x}", "networking.pods Forbidden, networking.pods Invalid"),
        ],
    );
    let mask = [
        ("nodeCIDRMaskSize: 8", "nodeCIDRMaskSize Forbidden"),
        ("nodeCIDRMaskSize: 28", "nodeCIDRMaskSize Forbidden, nodeCIDRMaskSize Invalid"),
    ];
    base.table("spec.kubernetes.kubeControllerManager", &mask);
}

#[test]
fn dns() {
    Trial::of(SHOOT).table("spec.dns", &[
        ("domain: A.b", "domain Invalid"),
        ("providers: [{primary: true, type: t}]", "domain Required"),
        ("providers: [{primary: true}, {primary: true}]", "providers[1].primary Forbidden"),
        ("providers: [{type: t, secretName: s}, {type: t, credentialsRef: {apiVersion: v1, kind: Secret, name: s}}]", "providers[1] Invalid"),
        ("providers: [{type: unmanaged, secretName: s}]", "providers[0].credentialsRef Invalid"),
        ("providers: [{secretName: s}, {type: t}]", "providers[0].type Required, providers[1].credentialsRef Required"),
        ("providers: [{type: t, secretName: s, credentialsRef: {apiVersion: v1, kind: Pod, name: s}}]", "providers[0].secretName Forbidden, providers[0].credentialsRef NotSupported"),
    ]);
}

#[test]
fn networking() {
    Trial::of(SHOOT).table(
        "spec.networking",
        &[
            ("type: null", "type Required"),
            ("ipFamilies: [IPv4, IPv4, x], pods: x", "ipFamilies[1] Duplicate, ipFamilies[2] NotSupported"),
            (
                "pods: 10.0.0.1/8, services: 010.0.0.0/8, nodes: 'fd00::/64'",
                "pods Invalid, services Invalid, nodes Invalid",
            ),
            ("pods: 10.0.0.0/8, services: 10.8.1.0/24", "pods Invalid, services Invalid"),
            // Overlap is a later stage.
            ("pods: 10.0.0.0/8, type: ''", "type Required"),
            ("ipFamilies: [IPv6], nodes: 'fd00::/64', pods: 'fd00::/64'", ""),
        ],
    );
}

#[test]
fn pools() {
    let base = Trial::of(SHOOT);
    base.table(
        POOL,
        &[
            (
                "name: Sixteen-letters-, machine: {type: '', architecture: x}",
                "name Invalid, name TooLong, machine.type Required, machine.architecture NotSupported",
            ),
            ("minimum: 4", "maximum Forbidden"),
            ("maxSurge: '2', maxUnavailable: 101%", "maxSurge Invalid, maxUnavailable Invalid"),
            ("maxSurge: 0%", "maxUnavailable Invalid"),
            ("updateStrategy: ManualInPlaceUpdate, maxSurge: 1", "updateStrategy Invalid, maxSurge Invalid"),
            (
                "taints: [{key: a, effect: NoExecute}, {key: a, effect: NoExecute}, {key: b}]",
                "taints[1] Duplicate, taints[2].effect Required",
            ),
            (
                "taints: [{key: node.gardener.cloud/critical-components-not-ready, effect: x}]",
                "taints[0].key Forbidden, taints[0].effect NotSupported",
            ),
            ("kubernetes: {version: 1.31.0}", ""),
            ("kubernetes: {version: 1.30.9}", "kubernetes.version Forbidden"),
            ("kubernetes: {version: 1.34.4}", "kubernetes.version Forbidden"),
            ("caBundle: x, priority: -2", "caBundle Invalid, priority Invalid"),
            ("volume: {size: 1Ti, name: ''}", "volume.size Invalid, volume.name Required"),
            (
                "dataVolumes: [{name: d, size: 1Gi}, {name: d, size: 1Gi}], kubeletDataVolumeName: e",
                "volume Required, dataVolumes[1].name Duplicate, kubeletDataVolumeName Invalid",
            ),
            (
                "cri: {containerRuntimes: [{}]}",
                "cri.name NotSupported, cri.containerRuntimes[0].type Required",
            ),
            ("sysctls: {net.*.rp_filter: '1', _a.b: '1', c: ''}", "sysctls._a.b Invalid, sysctls.c Required"),
            (
                "clusterAutoscaler: {scaleDownGpuUtilizationThreshold: 1.1}",
                "clusterAutoscaler.scaleDownGpuUtilizationThreshold Invalid",
            ),
            (
                "machineControllerManager: {autoPreserveFailedMachineMax: 3}",
                "machineControllerManager.autoPreserveFailedMachineMax Invalid",
            ),
            (
                "machineControllerManager: {disableHealthTimeout: true}",
                "machineControllerManager.disableHealthTimeout Forbidden",
            ),
            ("systemComponents: {allow: false}", "spec.provider.workers Forbidden"),
            ("zones: [a, b, c, d]", "maximum Forbidden"),
        ],
    );
    let mut signed = base;
    let certificate = rcgen::generate_simple_self_signed(["example.com".into()]).unwrap().cert.pem();
    signed.object["spec"]["provider"]["workers"][0]["caBundle"] = format!("# ours\n{certificate}").into();
    signed.assert("", "");
}

#[test]
fn maintenance_and_hibernation() {
    Trial::of(SHOOT).table("spec.maintenance", &[
        ("timeWindow: {begin: 233000+0000, end: 010000+0100}", ""),
        ("timeWindow: {begin: 010000+0000, end: 020000+0100}", "timeWindow Invalid"),
        ("timeWindow: {begin: 240000+0000, end: 010000+0000}", "timeWindow Invalid"),
        ("autoRotation: {credentials: {sshKeypair: {rotationPeriod: 29m}, observability: {rotationPeriod: 0s}}}", "autoRotation.credentials.sshKeypair.rotationPeriod Invalid"),
    ]);
    Trial::of(SHOOT).table(
        "spec.hibernation",
        &[
            (
                "schedules: [{start: '@daily', location: Asia/Tokyo}, {end: '@daily'}, {}]",
                "schedules[1].end Duplicate, schedules[2] Required",
            ),
            (
                "schedules: [{start: '0 0 * * 7', location: asia/tokyo}]",
                "schedules[0].start Invalid, schedules[0].location Invalid",
            ),
        ],
    );
}
