mod builtin;
mod definitions;

use std::time::Duration;

use super::*;

fn error(text: &str) -> String {
    Config::parse(text, None).err().unwrap_or_else(|| panic!("it loads: {text}")).0
}

#[test]
fn nothing_and_what_helm_writes_for_nothing_give_the_defaults() {
    let defaults = serde_json::to_value(Config::parse("", None).unwrap()).unwrap();
    let unset = "mode: null\nshoots:\naws: {backup: {}}\nprojects: {alsoAllow: ~}\ncompanions: []";
    for text in ["{}\n", "null\n", "# a comment\n", "---\n", unset, &defaults.to_string()] {
        assert_eq!(serde_json::to_value(Config::parse(text, None).unwrap()).unwrap(), defaults, "{text}");
    }
}

#[test]
fn yaml_is_read_as_helm_reads_it() {
    let text = "derive: no\npendingGrace: 1h30m\nlimits: {bodyBytes: 8.388608e+06}\nclusterIdentity: \"on\"";
    let config = Config::parse(text, None).unwrap();
    assert_eq!((config.derive, config.pending_grace.0), (false, Duration::from_secs(5400)));
    assert_eq!((config.limits.body_bytes, config.cluster_identity.as_str()), (8 << 20, "on"));
}

#[test]
fn the_ingress_namespace_comes_from_the_file_then_the_environment() {
    let namespace =
        |text, variable| Config::parse(text, variable).map(|config| config.projects.ingress_namespace);
    assert_eq!(namespace("projects: {ingressNamespace: a}", Some("b")).unwrap(), "a");
    assert_eq!(namespace("", Some("b")).unwrap(), "b");
    assert_eq!(namespace("", Some("")).unwrap(), "kube-system");
    assert!(namespace("", Some("B b")).unwrap_err().0.starts_with("$INGRESS_NAMESPACE: \"B b\" must be"));
}

#[test]
fn a_mistake_is_reported_with_its_line_and_path() {
    for (text, expected) in [
        (
            "mode: Warn\nshoots:\n  exposure: sni",
            "line 3: shoots.exposure: must be one of ClusterIP, SNI, LoadBalancer",
        ),
        ("shoots:\n  exposur:", "line 2: shoots.exposur: unknown key: did you mean exposure?"),
        ("seed: {cloud: aws}", "line 1: seed.cloud: unknown key: the keys here are provider"),
        ("config:\n  mode: Warn", "line 1: config: this looks like the chart's values"),
        ("mode: Warn\nmode: Enforce", "line 2: \"mode\" is set twice"),
        ("- mode", "line 1: must be a map"),
        ("mode: Warn\n---\nmode: Enforce", "there are 2 documents"),
        ("derive: 'false'", "line 1: derive: must be true or false"),
        ("pendingGrace: 120", "line 1: pendingGrace: must be a duration"),
        ("pendingGrace: -1s", "line 1: pendingGrace: \"-1s\" is no duration"),
        ("pendingGrace: 999ms", "line 1: pendingGrace: 999ms is out of range: use 1s to 720h"),
        ("pendingGrace: 999999999999h", "line 1: pendingGrace: 999999999999h is out of range"),
        ("reconciler: {leaseDuration: 1s}", "line 1: reconciler.leaseDuration: 1s is out of range"),
        ("reconciler: {rolloutRate: 0}", "line 1: reconciler.rolloutRate: 0 is out of range"),
        ("pendingLimits: {total: -1}", "line 1: pendingLimits.total: must be a whole number"),
        ("projects:\n  alsoAllow:\n  - a\n  - B", "line 4: projects.alsoAllow[1]: \"B\" must be"),
        (
            "shoots: {defaultDomain: '*.example.com'}",
            "line 1: shoots.defaultDomain: \"*.example.com\" must be",
        ),
        ("shoots: {ingressGateway: {labels: {}}}", "line 1: shoots.ingressGateway.labels: must not be empty"),
        ("aws:\n  backup: {bucket: b, region: r}", "line 2: aws.backup.secretName: is required"),
        ("aws: {backup: {schedule: daily}}", "line 1: aws.backup.schedule: "),
        (
            "aws: {readvertiserImage: 'host:5000/r:v0.3.9@sha256:0'}",
            "line 1: aws.readvertiserImage: is too old",
        ),
        ("limits:\n  connections: 0", "line 2: limits.connections: 0 is out of range"),
        ("certificates:\n  overlap: 0s", "line 2: certificates.overlap: 0s is out of range"),
    ] {
        assert!(error(text).starts_with(expected), "{text}: {}", error(text));
    }
}

#[test]
fn all_mistakes_of_one_stage_are_reported_together() {
    assert_eq!(
        error("mod: Warn\nshoots: {enabled: 1}").lines().filter(|line| line.contains("line ")).count(),
        2
    );
}

#[test]
fn newer_and_unversioned_readvertisers_are_accepted() {
    for image in ["r:0.4.0", "r:0.10.0", "r:1.0.0", "r:latest", "host:0.1/r", "r@sha256:0.1"] {
        assert!(Config::parse(&format!("aws: {{readvertiserImage: '{image}'}}"), None).is_ok(), "{image}");
    }
}

#[test]
fn a_short_grace_is_a_warning() {
    let warnings = |text| Config::parse(text, None).unwrap().warnings();
    assert!(warnings("pendingGrace: 60s").is_empty());
    assert!(warnings("pendingGrace: 1s")[0].starts_with("pendingGrace is below"));
}

#[test]
fn a_kind_that_trellis_or_the_cluster_lives_on_is_refused_or_warned_of() {
    for (kind, fix) in [
        ("Pod", "use their Deployment"),
        ("Event", "use the object that the Event is about"),
        ("Event.events.k8s.io", "use the object that the Event is about"),
        ("Lease.coordination.k8s.io", "use the object that holds the Lease"),
    ] {
        let error = error(&format!("parents: [{{kind: {kind}}}]"));
        assert!(
            error.starts_with(&format!("line 1: parents[0].kind: {kind} cannot be a parent"))
                && error.contains(fix),
            "{error}"
        );
    }
    let warnings = |text| Config::parse(text, None).unwrap().warnings();
    assert!(
        warnings("parents: [{kind: Node}]")[0]
            .contains("parents[0].kind: while Trellis is down no node could join")
    );
    assert!(warnings("parents: [{kind: Node, failurePolicy: Ignore}]").is_empty());
}

const CUSTOM: &str = "\
companions:
- name: first
  parent: Project.cloud.kubexcloud.com
  home: {labels: {a: b}}
- name: second
  parent: Shoot.core.gardener.cloud
  when: 'true'
  object:
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: fixed
      labels: {example.com/k: v}
    data: {list: [one]}
  checkSchema: false
rules:
- {name: rule, parent: Shoot.core.gardener.cloud, expression: 'false', field: spec.a, message: text}
defaults:
- {parent: Shoot.core.gardener.cloud, field: spec.b, value: 1, checkSchema: false}
";

#[test]
fn a_mistake_in_a_definition_is_reported_with_its_line_and_path() {
    Config::parse(CUSTOM, None).unwrap();
    let when = "when: 'true'";
    for (right, wrong, expected) in [
        ("fixed", "${object.}", "line 12: companions[1].object.metadata.name: invalid expression"),
        ("fixed", "${home", "line 12: companions[1].object.metadata.name: `${` has no closing"),
        ("fixed", "Fixed", "line 12: companions[1].object.metadata.name: \"Fixed\" must be"),
        ("one", "'${item}'", "line 14: companions[1].object.data.list[0]: `item` does not exist here"),
        (
            "list:",
            "'${home}':",
            "line 14: companions[1].object.data: the key \"${home}\" holds an expression",
        ),
        (
            "k: v",
            "k: '${hom}'",
            "line 13: companions[1].object.metadata.labels.example.com/k: unknown variable",
        ),
        ("k: v", "k: 1", "line 13: companions[1].object.metadata.labels.example.com/k: the value of"),
        (
            "example.com/k",
            "trellis.garden/k",
            "line 13: companions[1].object.metadata.labels.trellis.garden/k: is one",
        ),
        (
            "labels: {example.com/k: v}",
            "namespace: Other",
            "line 13: companions[1].object.metadata.namespace: \"Other\" must be",
        ),
        (
            "labels: {example.com/k: v}",
            "finalizers: [a]",
            "line 13: companions[1].object.metadata.finalizers: cannot",
        ),
        ("ConfigMap", "${home}", "line 10: companions[1].object.kind: must be like ConfigMap"),
        ("v1", "../v1", "line 9: companions[1].object.apiVersion: must be like v1"),
        ("second", "first", "line 5: companions[1].name: an earlier entry"),
        ("Project.cloud.kubexcloud.com", "Project", "line 3: companions[0].parent: must be one of"),
        ("  home: {labels: {a: b}}\n", "", "line 2: companions[0]: needs `object`"),
        (
            "Project.cloud.kubexcloud.com",
            "Infrastructure.extensions.gardener.cloud",
            "line 4: companions[0].home: ",
        ),
        (when, "when: 1 +", "line 7: companions[1].when: invalid expression"),
        (when, "forEach: '[1]'", "line 12: companions[1].object.metadata.name: must differ for each item"),
        (when, "replaces: isolationPolicy", "line 7: companions[1].replaces: this is no group"),
        (when, "replaces: shootNamespace", "line 7: companions[1].replaces: must be one of"),
        (when, "bind: [admin]", "line 7: companions[1].bind: is only for"),
        ("'false'", "home == ''", "line 17: rules[0].expression: `home` does not exist here"),
        (", message: text", "", "line 17: rules[0].message: is required"),
        ("spec.a", "spec..a", "line 17: rules[0].field: \"spec..a\" is no field path"),
        ("spec.b", "metadata.name", "line 19: defaults[0].field: must be under spec"),
        ("spec.b", "'spec.b[0].c'", "line 19: defaults[0].field: can reach into a list only"),
    ] {
        let error = error(&CUSTOM.replacen(right, wrong, 1));
        assert!(error.starts_with(expected), "{wrong}: {error}");
    }
}

#[test]
fn every_amount_out_of_range_is_named_at_once() {
    let text = "certificates: {overlap: 0s, leafLifetime: 99999h, pathLifetime: 1s}
limits: {bufferedBytes: 1048576, connections: 0, concurrentRequests: 2000000, idleTimeout: 25h}";
    let error = Config::parse(text, None).unwrap_err();
    for fault in [
        "certificates.overlap: 0s is out of range: use 1s to 87600h",
        "certificates.leafLifetime: 99999h",
        "certificates.pathLifetime: 1s",
        "limits.bufferedBytes: 1048576 is out of range: use 8388608 to",
        "limits.connections: 0",
        "limits.concurrentRequests: 2000000",
        "limits.idleTimeout: 25h is out of range: use 100ms to 24h",
    ] {
        assert!(error.0.contains(fault), "{fault}: {error}");
    }
}

#[test]
fn parents_that_would_make_each_other_are_refused() {
    let gives = |name: &str, parent: &str, api_version: &str| {
        format!(
            "- {{name: {name}, parent: {parent}, object: {{apiVersion: {api_version}, kind: Project, metadata: {{name: x}}}}}}\n"
        )
    };
    let there = gives("there", "Project.cloud.kubexcloud.com", "core.gardener.cloud/v1beta1");
    let back = gives("back", "Project.core.gardener.cloud", "cloud.kubexcloud.com/v1alpha1");
    Config::parse(&format!("companions:\n{there}"), None).unwrap();
    assert_eq!(
        error(&format!("companions:\n{there}{back}")),
        "line 1: companions: Project.cloud.kubexcloud.com and Project.core.gardener.cloud would make each other \
         without end: remove one of those definitions"
    );
}
