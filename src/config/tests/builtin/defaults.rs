use serde_json::json;

use super::*;
use crate::base::Object;

fn defaulted(trial: &Trial, pointer: &str) -> Value {
    trial.defaulted().pointer(pointer).cloned().unwrap_or_default()
}

#[test]
fn the_node_mask_follows_pods_and_families() {
    let masks = |trial: Trial| {
        let manager = defaulted(&trial, "/spec/kubernetes/kubeControllerManager");
        json!([manager["nodeCIDRMaskSize"], manager["nodeCIDRMaskSizeIPv6"]])
    };
    let base = Trial::of(SHOOT);
    assert_eq!(masks(base.at("spec.kubernetes.kubelet", "maxPods: 64")), json!([25, null]));
    assert_eq!(masks(base.at(POOL, "kubernetes: {kubelet: {maxPods: 257}}")), json!([22, null]));
    assert_eq!(masks(base.at("spec.networking", "ipFamilies: [IPv6, IPv4]")), json!([24, 64]));
    assert_eq!(masks(base.at("spec.networking", "ipFamilies: [IPv6]")), json!([64, null]));
}

#[test]
fn zero_values_and_given_objects_are_kept() {
    let given = Trial::of(SHOOT)
        .at(POOL, "maxSurge: 0, systemComponents: {}")
        .at("spec.maintenance", "autoUpdate: {}");
    let pool = defaulted(&given, "/spec/provider/workers/0");
    assert_eq!(
        [&pool["maxSurge"], &pool["systemComponents"], &pool["cri"]],
        [&json!(0), &json!({}), &json!({"name": "containerd"})]
    );
    assert_eq!(defaulted(&given, "/spec/maintenance/autoUpdate"), json!({"machineImageVersion": true}));
}

#[test]
fn garden_tolerates_protected_seeds() {
    let protected = json!({"key": "seed.gardener.cloud/protected"});
    let shoot = Trial::of(SHOOT).with("metadata: {namespace: garden}, spec: {tolerations: [{key: a}]}");
    assert_eq!(defaulted(&shoot, "/spec/tolerations"), json!([{"key": "a"}, protected]));
    let project = Trial::of(PROJECT).at("spec", "namespace: garden");
    assert_eq!(
        defaulted(&project, "/spec/tolerations"),
        json!({"defaults": [protected], "whitelist": [protected]})
    );
}

#[test]
fn an_absent_object_is_added_by_one_operation() {
    let patch = Trial::of(PROJECT).run(ParentKind::defaults).unwrap();
    assert_eq!(json!(patch), json!([{"op": "add", "path": "/spec", "value": {"namespace": "garden-dev"}}]));
}

#[test]
fn maintenance_windows_spread_by_name() {
    let window = |index| {
        let shoot = Trial::of(SHOOT).at("metadata", &format!("name: s{index}"));
        shoot.assert("", "");
        defaulted(&shoot, "/spec/maintenance/timeWindow/begin").as_str().unwrap().to_owned()
    };
    assert_eq!(
        (0..200).map(window).collect::<BTreeSet<_>>(),
        (0..23).map(|hour| format!("{hour:02}0000+0000")).collect()
    );
}

#[test]
fn generated_names_fit_their_limits() {
    for (prefix, kept, length) in
        [("a-", "a-", 7), ("team-a-", "team-a-", 10), ("far-too-long-", "far-too", 10)]
    {
        let project = Trial::of(PROJECT).at("metadata", &format!("name: null, generateName: {prefix}"));
        let object = project.defaulted();
        assert!(object.name().starts_with(kept) && object.name().len() == length, "{}", object.name());
        assert_eq!(object["spec"]["namespace"], format!("garden-{}", object.name()));
        project.assert("", "");
    }
    let shoot = Trial::of(SHOOT).at("metadata", "name: null, generateName: a-rather-long-prefix-");
    assert_eq!(Trial { project: Some("dev"), ..shoot }.defaulted().name().len(), 18);
}

#[test]
fn an_update_may_omit_what_was_defaulted() {
    let project = Trial::of(PROJECT).at("spec", "namespace: garden-x").stored().with("spec: null");
    assert_eq!(defaulted(&project, "/spec/namespace"), "garden-x");

    let first =
        Trial { project: Some("dev"), config: "shoots: {defaultDomain: old.example}", ..Trial::of(SHOOT) };
    let first = first.at("spec.maintenance.timeWindow", "begin: 013000+0100, end: 023000+0100").stored();
    let later = Trial { config: "shoots: {defaultDomain: new.example}", ..first };
    let later = later.at("spec", "maintenance: null, kubernetes: {kubelet: {maxPods: 200}}");
    later.assert("", "");
    assert_eq!(defaulted(&later, "/spec/dns/domain"), "web.dev.old.example");
    assert_eq!(defaulted(&later, "/spec/maintenance/timeWindow/begin"), "013000+0100");
    assert_eq!(defaulted(&later, "/spec/kubernetes/kubeControllerManager/nodeCIDRMaskSize"), 24);
}

#[test]
fn the_domain_needs_a_project_and_a_living_shoot() {
    let known =
        Trial { project: Some("dev"), config: "shoots: {defaultDomain: example.com}", ..Trial::of(SHOOT) };
    assert_eq!(defaulted(&known, "/spec/dns/domain"), "web.dev.example.com");
    let unmanaged = known.at("spec.dns", "providers: [{type: unmanaged, primary: true}]");
    for trial in [known.with(DELETING), unmanaged, Trial { project: None, ..known }] {
        assert_eq!(defaulted(&trial, "/spec/dns/domain"), Value::Null);
    }
}

#[test]
fn builtin_defaults_follow_the_users() {
    let config = "defaults:
- {parent: Shoot.core.gardener.cloud, field: spec.kubernetes.kubelet.maxPods, value: 300}
- {parent: Shoot.core.gardener.cloud, field: spec.maintenance.autoUpdate.machineImageVersion, value: false}";
    let shoot = Trial { config, ..Trial::of(SHOOT) };
    shoot.assert("", "");
    assert_eq!(defaulted(&shoot, "/spec/kubernetes/kubeControllerManager/nodeCIDRMaskSize"), 22);
    assert_eq!(
        defaulted(&shoot, "/spec/maintenance/autoUpdate"),
        json!({"kubernetesVersion": true, "machineImageVersion": false})
    );
    assert_eq!(Trial { object: shoot.defaulted(), ..shoot }.run(ParentKind::defaults), Ok(Vec::new()));
}
