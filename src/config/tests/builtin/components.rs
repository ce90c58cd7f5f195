use super::*;

#[test]
fn versions_may_be_absent_or_partial() {
    let base = Trial::of(SHOOT);
    base.table(
        "spec.kubernetes",
        &[("version: '1.33'", ""), ("version: v1.33.1-rc.1", ""), ("version: 1.x", "version Invalid")],
    );
    base.at("spec", "kubernetes: null, addons: {}").assert("spec", "addons Forbidden");
    base.version("1.34").at(POOL, "kubernetes: {version: 1.34.9}").assert("", "");
}

#[test]
fn api_server() {
    const AT: &str = "spec.kubernetes.kubeAPIServer";
    let base = Trial::of(SHOOT);
    base.table(AT, &[
        ("admissionPlugins: [{name: Priority, disabled: true, config: {}}]", "admissionPlugins[0] Forbidden, admissionPlugins[0].config Forbidden"),
        ("admissionPlugins: [{}, {name: Priority, disabled: true}]", "admissionPlugins[0].name Required"),
        ("auditConfig: {auditPolicy: {configMapRef: {}}}", "auditConfig.auditPolicy.configMapRef.name Required"),
        ("structuredAuthentication: {}", "structuredAuthentication.configMapName Forbidden"),
        ("structuredAuthorization: {configMapName: a}, featureGates: {StructuredAuthorizationConfiguration: false}", "featureGates.StructuredAuthorizationConfiguration Forbidden, structuredAuthorization Forbidden, structuredAuthorization.kubeconfigs Required"),
        ("watchCacheSizes: {resources: [{resource: a.b, size: -1}]}", "watchCacheSizes.resources[0].resource Invalid, watchCacheSizes.resources[0].size Invalid"),
        ("requests: {maxMutatingInflight: 2501, maxNonMutatingInflight: 5000}", "requests.maxMutatingInflight Invalid"),
        ("eventTTL: 24h1s, tlsMinVersion: x", "eventTTL Invalid, tlsMinVersion NotSupported"),
        ("apiAudiences: [a, a, 'b,c']", "apiAudiences[1] Duplicate, apiAudiences[2] Invalid"),
        ("autoscaling: {}", "autoscaling.minAllowed Required"),
        ("autoscaling: {minAllowed: {memory: 190Mi, cpu: 0.02, gpu: 1}}", "autoscaling.minAllowed.memory Invalid, autoscaling.minAllowed.gpu NotSupported"),
    ]);
    base.table(&format!("{AT}.serviceAccountConfig"), &[
        ("maxTokenExpiration: 719h, issuer: 'https:a'", "maxTokenExpiration Forbidden, issuer Invalid"),
        ("issuer: 'https://a', acceptedIssuers: ['https://a', 'https://b', 'https://b', 'https://u@c']", "acceptedIssuers[0] Invalid, acceptedIssuers[2] Duplicate, acceptedIssuers[3] Invalid"),
    ]);
    base.table(
        &format!("{AT}.encryptionConfig"),
        &[
            (
                "resources: [secrets, a.extensions, b, b]",
                "resources[0] Forbidden, resources[1] Invalid, resources[3] Duplicate",
            ),
            ("provider: {type: aesgcm}", ""),
        ],
    );
    base.version("1.35.0")
        .table(AT, &[("enableAnonymousAuthentication: false", "enableAnonymousAuthentication Forbidden")]);
}

#[test]
fn controller_manager() {
    const AT: &str = "spec.kubernetes.kubeControllerManager";
    Trial::of(SHOOT).table(
        AT,
        &[
            ("nodeCIDRMaskSize: 25", ""),
            ("nodeCIDRMaskSize: 26", "nodeCIDRMaskSize Invalid"),
            (
                "nodeCIDRMaskSize: 15, nodeCIDRMaskSizeIPv6: 64",
                "nodeCIDRMaskSize Invalid, nodeCIDRMaskSizeIPv6 Forbidden",
            ),
            (
                "podEvictionTimeout: 1m, nodeMonitorGracePeriod: 0s",
                "podEvictionTimeout Forbidden, nodeMonitorGracePeriod Invalid",
            ),
            ("horizontalPodAutoscaler: {syncPeriod: 999ms}", "horizontalPodAutoscaler.syncPeriod Invalid"),
        ],
    );
    let ipv6 = Trial::of(SHOOT).at("spec.networking", "ipFamilies: [IPv6], nodes: null");
    ipv6.table(
        AT,
        &[(
            "nodeCIDRMaskSize: 64, nodeCIDRMaskSizeIPv6: 125",
            "nodeCIDRMaskSize Forbidden, nodeCIDRMaskSizeIPv6 Invalid",
        )],
    );
}

#[test]
fn scheduler_proxy_and_autoscalers() {
    let base = Trial::of(SHOOT);
    base.table("spec.kubernetes", &[
        ("kubeScheduler: {profile: x, kubeMaxPDVols: '0'}", "kubeScheduler.profile NotSupported, kubeScheduler.kubeMaxPDVols Invalid"),
        ("kubeProxy: {mode: NFTables, featureGates: {NFTablesProxyMode: false}}", "kubeProxy.mode Invalid, kubeProxy.featureGates.NFTablesProxyMode Forbidden"),
        ("etcd: {main: {autoscaling: {minAllowed: {memory: 60M}}}, events: {autoscaling: {minAllowed: {memory: 60M}}}}", "etcd.main.autoscaling.minAllowed.memory Invalid"),
    ]);
    base.table(
        "spec.kubernetes.clusterAutoscaler",
        &[
            (
                "expander: 'priority, random', scanInterval: -1s",
                "expander NotSupported, scanInterval Invalid",
            ),
            (
                "maxEmptyBulkDelete: 2, maxScaleDownParallelism: 3",
                "maxEmptyBulkDelete Forbidden, maxEmptyBulkDelete Invalid",
            ),
            ("ignoreTaints: [a], statusTaints: [b, b]", "ignoreTaints Forbidden, statusTaints[1] Duplicate"),
        ],
    );
    base.table(
        "spec.kubernetes.verticalPodAutoscaler",
        &[
            (
                "evictionTolerance: 1, targetCPUPercentile: 1, recommenderUpdateWorkerCount: 0",
                "evictionTolerance Invalid, recommenderUpdateWorkerCount Invalid",
            ),
            (
                "featureGates: {A: true, B: true}, maxAllowed: {cpu: -1}",
                "featureGates.A Invalid, maxAllowed.cpu Invalid",
            ),
        ],
    );
}

#[test]
fn kubelet() {
    const AT: &str = "spec.kubernetes.kubelet";
    const POLICY: &str = "imagePullCredentialsVerificationPolicy: NeverVerifyAllowlistedImages";
    let base = Trial::of(SHOOT).version("1.35.0");
    base.table(
        AT,
        &[
            (
                "evictionHard: {memoryAvailable: 101%, imageFSAvailable: 1Gi, nodeFSInodesFree: x}",
                "evictionHard.memoryAvailable Invalid",
            ),
            (
                "evictionSoftGracePeriod: {nodeFSAvailable: -1s}, podPidsLimit: 99",
                "evictionSoftGracePeriod.nodeFSAvailable Invalid, podPidsLimit Invalid",
            ),
            ("imageMinimumGCAge: -999ms, imageMaximumGCAge: -1s", "imageMaximumGCAge Invalid"),
            ("imageGCLowThresholdPercent: 50", "imageGCLowThresholdPercent Forbidden"),
            ("maxParallelImagePulls: 2, serializeImagePulls: true", "maxParallelImagePulls Forbidden"),
            ("memorySwap: {}", "memorySwap Forbidden"),
            ("preloadedImagesVerificationAllowlist: [a]", "preloadedImagesVerificationAllowlist Forbidden"),
        ],
    );
    for (pattern, is_valid) in
        [("reg.example:5000/a/b", true), ("a/*", true), ("a:1", false), ("/*", false), ("a*", false)]
    {
        let listed = base.at(AT, &format!("{POLICY}, preloadedImagesVerificationAllowlist: ['{pattern}']"));
        listed.assert(AT, if is_valid { "" } else { "preloadedImagesVerificationAllowlist[0] Invalid" });
    }
    base.at(AT, POLICY).table(
        &format!("{POOL}.kubernetes"),
        &[
            ("version: 1.34.0", "kubelet.imagePullCredentialsVerificationPolicy Forbidden"),
            ("version: 1.34.0, kubelet: {containerLogMaxFiles: 1}", "kubelet.containerLogMaxFiles Invalid"),
        ],
    );
}
