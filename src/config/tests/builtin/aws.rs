use super::*;

const CONFIG: &str = "spec.provider.infrastructureConfig";
const NETWORKS: &str = "spec.provider.infrastructureConfig.networks";

pub fn shoot() -> Trial {
    let header = "apiVersion: aws.provider.extensions.gardener.cloud/v1alpha1, kind: InfrastructureConfig";
    let zones =
        "zones: [{name: a, workers: 10.8.0.0/20, public: 10.8.16.0/20}, {name: b, workers: 10.8.32.0/20}]";
    let pool = Trial::of(SHOOT).at(POOL, "zones: [a], volume: {type: gp3, size: 20Gi}");
    pool.at("spec.provider", "type: aws")
        .at(CONFIG, header)
        .at(NETWORKS, "vpc: {cidr: 10.8.0.0/16}")
        .at(NETWORKS, zones)
}

#[test]
fn configurations_decode_strictly() {
    shoot().table(
        "spec.provider",
        &[
            ("", ""),
            ("infrastructureConfig: null", "infrastructureConfig Required"),
            ("infrastructureConfig: {kind: Other}", "infrastructureConfig Invalid"),
            (
                "controlPlaneConfig: {kind: Other}, infrastructureConfig: {networks: null}",
                "controlPlaneConfig Invalid",
            ),
        ],
    );
    let message = &shoot().at(NETWORKS, "zone: []").verdict().violations[0].message;
    assert_eq!(message, "networks.zone: unknown field: did you mean \"zones\"?");
}

#[test]
fn ranges() {
    shoot().table(
        &format!("{NETWORKS}.zones[1]"),
        &[
            ("public: 10.8.17.0/24", "public Invalid"),
            ("internal: 10.8.32.0/24", "workers Invalid"),
            // It swallows both earlier subnets, and then the zone's own.
            ("public: 10.8.0.0/18", "public Invalid, workers Invalid"),
            ("internal: 10.9.0.0/24, name: B", "internal Invalid, name Invalid"),
            ("workers: null", "Required"),
            ("elasticIPAllocationID: x", "elasticIPAllocationID Invalid, elasticIPAllocationID Forbidden"),
        ],
    );
    shoot().table(
        NETWORKS,
        &[
            ("vpc: {id: vpc-1}", "vpc Invalid"),
            ("vpc: {cidr: 10.8.0.0/17}", "spec.networking.nodes Invalid"),
            ("vpc: {ipv6IpamPool: {cidrBlock: 'fd00::/56'}}", "vpc.ipv6IpamPool.cidrBlock Invalid"),
            ("nodesSecurityGroupID: sg-1", "nodesSecurityGroupID Forbidden"),
        ],
    );
    shoot().table(
        "spec.networking",
        &[
            ("nodes: null", "nodes Required"),
            ("ipFamilies: [IPv4, IPv6]", ""),
            (
                "ipFamilies: [IPv4, IPv6], providerConfig: {overlay: {enabled: true}}",
                "providerConfig.overlay.enabled Invalid",
            ),
        ],
    );
}

#[test]
fn subnets_of_ones_own() {
    let zones = "zones: [{name: a, workersSubnetID: subnet-1}, {name: b, workersSubnetID: subnet-2}]";
    let base = shoot().at(NETWORKS, "vpc: {cidr: null, id: vpc-1}").at(NETWORKS, zones);
    base.assert("", "");
    base.table(
        CONFIG,
        &[
            ("networks: {vpc: {gatewayEndpoints: [s3]}}", "networks.vpc.gatewayEndpoints Forbidden"),
            ("elasticFileSystem: {enabled: true}", "elasticFileSystem.id Required"),
        ],
    );
    for (change, expected) in [
        (
            "workersSubnetID: subnet-1, public: 10.8.0.0/24",
            "zones[1].workersSubnetID Duplicate, zones[1].public Forbidden",
        ),
        ("publicSubnetID: subnet-3", "zones[0].publicSubnetID Required"),
        ("workers: 10.8.0.0/24", "zones Forbidden, zones[1].workers Invalid"),
    ] {
        base.at(&format!("{NETWORKS}.zones[1]"), change).assert(NETWORKS, expected);
    }
}

#[test]
fn tags_and_pools() {
    shoot().table(
        &format!("{CONFIG}.ignoreTags"),
        &[
            ("keys: [Na, Name, '', gardener.cloud/a]", "keys[1] Invalid, keys[2] Required, keys[3] Invalid"),
            ("keyPrefixes: [Names, kube, 'a*']", "keyPrefixes[1] Invalid, keyPrefixes[2] Invalid"),
        ],
    );
    let volumes: Vec<_> = (0..12).map(|index| format!("{{name: d{index}, type: gp3, size: 1Gi}}")).collect();
    shoot().table(
        POOL,
        &[
            ("volume: null, zones: null", "volume Required, zones Required"),
            ("volume: {type: io1}, zones: [c]", "providerConfig Required, zones[0] Invalid"),
            (&format!("dataVolumes: [{}]", volumes.join(",")), "dataVolumes TooMany"),
        ],
    );
}

#[test]
fn updates() {
    let base = shoot().at(CONFIG, "dualStack: {enabled: true}").stored();
    base.table(
        CONFIG,
        &[
            ("dualStack: null", "dualStack.enabled Forbidden"),
            ("dualStack: null, networks: {zones: []}", "networks.zones Forbidden"),
            ("networks: {vpc: {cidr: 10.0.0.0/8}}", "networks.vpc.cidr Invalid"),
        ],
    );
    base.table(
        &format!("{NETWORKS}.zones[0]"),
        &[("internal: 10.8.64.0/20", ""), ("public: null", "public Invalid")],
    );
    base.table(POOL, &[("zones: [a, b]", ""), ("zones: [b, a]", "zones Invalid")]);
}
