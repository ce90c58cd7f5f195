//! When the create returns, the companions exist. When it is refused, nothing has changed.

use std::{fs, sync::Barrier, thread};

use serde_json::{Value, json};

use crate::{
    harness::{fixtures::*, *},
    support::*,
};

const QUICKSTART: &str = "examples/quickstart.yaml";

/// Applies the quickstart while the reconciler cannot lead, so that all that exists is admission's work.
fn apply_quickstart<'a>(cluster: &'a Cluster, proxy: &Proxy, values: Value) -> (Replica<'a>, Rule) {
    cluster.install(values);
    let leaderless = proxy.on("*", "/leases", Fault::Status(500));
    let trellis = cluster.launch().through(proxy).start();
    cluster.kubectl(&["apply", "-f", QUICKSTART], "").ok();
    (trellis, leaderless)
}

#[test]
fn the_quickstart_applies_at_once_and_again_without_a_diff() {
    let cluster = Cluster::start();
    let proxy = cluster.proxy();
    let (_trellis, leaderless) = apply_quickstart(&cluster, &proxy, json!({}));

    let home = cluster.must_get(NAMESPACE.named("kxc-proj-sample"));
    assert_eq!((label(&home, "app"), label(&home, "project_cr")), (Some("kxc"), Some("sample")));
    assert!(is_pending(&home) && home["metadata"]["ownerReferences"].is_null());
    assert_eq!(annotation(&home, "trellis.garden/parent"), Some("Project.cloud.kubexcloud.com/sample"));
    let ingress =
        json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}}});
    let isolation = json!({"podSelector": {}, "policyTypes": ["Ingress"], "ingress": [{"from": [{"podSelector": {}}, ingress]}]});
    for home in ["kxc-proj-sample", "garden-dev"] {
        assert_eq!(cluster.must_get(NETWORK_POLICY.at(home, POLICY))["spec"], isolation);
    }
    assert_eq!(cluster.must_get(GARDENER_PROJECT.named("dev"))["spec"]["namespace"], "garden-dev");
    assert_eq!(
        label(&cluster.must_get(NAMESPACE.named("garden-dev")), "project.gardener.cloud/name"),
        Some("dev")
    );

    let shoot = cluster.must_get(SHOOT.at("garden-dev", "web"));
    assert_eq!(shoot["metadata"]["finalizers"], json!([FINALIZER]));
    let garden = uid(&cluster.must_get(NAMESPACE.named("kube-system"))).to_owned();
    assert_eq!(
        cluster.must_get(CONFIG_MAP.at("kube-system", "cluster-identity"))["data"]["cluster-identity"],
        garden
    );
    let identity = cluster.must_get(CONFIG_MAP.at("shoot--dev--web", "cluster-identity"));
    assert_eq!(
        identity["data"],
        json!({"cluster-identity": format!("shoot--dev--web-{}-{garden}", uid(&shoot)), "origin": "shoot"})
    );
    assert_eq!(identity["immutable"], true);
    assert_eq!(
        annotation(&cluster.must_get(NAMESPACE.named("shoot--dev--web")), "shoot.gardener.cloud/uid"),
        Some(uid(&shoot))
    );
    let vpn = cluster.must_get(SERVICE.at("shoot--dev--web", "vpn-shoot"));
    assert_eq!(
        vpn["spec"]["ports"],
        json!([{"name": "vpn", "protocol": "TCP", "port": 4314, "targetPort": 30123}])
    );
    assert_eq!(
        cluster.must_get(NETWORK_POLICY.at("shoot--dev--web", "allow-to-worker-nodes"))["spec"]["policyTypes"],
        json!(["Egress"])
    );

    leaderless.release();
    let mut parents = documents(&fs::read_to_string(checkout(QUICKSTART)).unwrap());
    parents.retain(|object| object["kind"] != "CloudProfile");
    let generations = || {
        parents
            .iter()
            .map(|parent| cluster.wait_until_ready(parent)["metadata"]["generation"].clone())
            .collect::<Value>()
    };
    assert_eq!(generations(), json!([1, 1, 1, 1]));
    cluster.kubectl(&["diff", "-f", QUICKSTART], "").ok();
    cluster.kubectl(&["apply", "-f", QUICKSTART], "").ok();
    // The list of workers has defaults in it, so its first owner does not give it up unasked.
    cluster.kubectl(&["apply", "--server-side", "--force-conflicts", "-f", QUICKSTART], "").ok();
    cluster.kubectl(&["apply", "--server-side", "-f", QUICKSTART], "").ok();
    cluster.kubectl(&["diff", "--server-side", "-f", QUICKSTART], "").ok();
    assert_eq!(generations(), json!([1, 1, 1, 1]));
}

#[test]
fn with_cilium_admission_creates_what_render_prints() {
    let cluster = Cluster::start();
    cluster.install_crds(&[Crds::Cilium, Crds::Istio, Crds::ManagedResource]);
    let shoots = json!({"exposure": "SNI", "defaultDomain": "example.com"});
    let config =
        json!({"clusterIdentity": "my-garden", "projects": {"ingressNamespace": "edge"}, "shoots": shoots});
    let proxy = cluster.proxy();
    let (_trellis, leaderless) = apply_quickstart(&cluster, &proxy, json!({"config": config}));

    let rule = |source| json!({"endpointSelector": {}, "ingress": [{"fromEndpoints": [{"matchLabels": {"k8s:io.kubernetes.pod.namespace": source}}]}]});
    for home in ["kxc-proj-sample", "garden-dev"] {
        assert_eq!(
            cluster.must_get(CILIUM_POLICY.at(home, POLICY))["specs"],
            json!([rule(home), rule("edge")])
        );
        cluster.must_get(NETWORK_POLICY.at(home, POLICY));
    }

    let kinds = [
        NAMESPACE,
        CONFIG_MAP,
        SECRET,
        SERVICE,
        NETWORK_POLICY,
        CILIUM_POLICY,
        GATEWAY,
        VIRTUAL_SERVICE,
        DESTINATION_RULE,
        MANAGED_RESOURCE,
    ];
    let created = cluster.companions(&kinds);
    // Only the UIDs come from the cluster.
    let sent = documents(&fs::read_to_string(checkout(QUICKSTART)).unwrap());
    let with_uid = |parent: &Value| {
        with(parent.clone(), json!({"metadata": {"uid": uid(&cluster.must_get(path_of(parent)))}}))
    };
    let input =
        json!({"apiVersion": "v1", "kind": "List", "items": sent.iter().map(with_uid).collect::<Value>()});
    let (config, versions) =
        (cluster.config_file(), "cilium.io/v2,networking.istio.io/v1beta1,resources.gardener.cloud/v1alpha1");
    let arguments = [
        "render",
        "--as=admin",
        "--config",
        config.to_str().unwrap(),
        "--api-versions",
        versions,
        "-o",
        "json",
        "-",
    ];
    let rendered: Value =
        serde_json::from_str(&cluster.trellis(&arguments, &input.to_string()).ok()).unwrap();
    let rendered = rendered["items"].as_array().unwrap();
    assert_eq!(rendered.len(), sent.len() - 1 + created.len(), "all but the CloudProfile");
    for object in rendered {
        let live = cluster.must_get(path_of(object));
        assert_eq!(
            with(live.clone(), object.clone()),
            live,
            "render has more than, or differs from, the cluster"
        );
        if object["kind"] != "Service" && object["kind"] != "Namespace" {
            assert_eq!((&object["spec"], &object["data"]), (&live["spec"], &live["data"]));
        }
    }
    leaderless.release();
}

#[test]
fn sixteen_clients_use_each_new_namespace_at_once() {
    let cluster = Cluster::start();
    let _trellis = cluster.run_trellis(json!({}));
    thread::scope(|scope| {
        for client in 0..16 {
            let cluster = &cluster;
            scope.spawn(move || {
                for name in (0..10).map(|index| format!("p{client}-{index}")) {
                    cluster.create(&kubexcloud_project(&name)).ok();
                    cluster.create(&config_map(&format!("kxc-proj-{name}"), "work")).ok();
                    cluster.must_get(NETWORK_POLICY.at(&format!("kxc-proj-{name}"), POLICY));
                }
            });
        }
    });
    assert_eq!(cluster.list(format!("{}?fieldSelector=metadata.name=work", CONFIG_MAP.all())).len(), 160);
}

#[test]
fn others_objects_and_crds_are_admitted_intact() {
    let cluster = Cluster::start();
    // Someone else's CRDs: one keeps fields that Trellis does not know, and prunes its status.
    cluster.install_crds(&[Crds::Infrastructure]);
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}, "status": {"type": "object"}}});
    let version = json!({"name": "v1alpha1", "served": true, "storage": true, "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema}});
    let spec = json!({"group": "cloud.kubexcloud.com", "scope": "Cluster", "names": {"kind": "Project", "plural": "projects"}, "versions": [version]});
    let crd =
        cluster.create(&with(object(CRD, None, "projects.cloud.kubexcloud.com"), json!({"spec": spec}))).ok();
    cluster.wait_until_served(&crd);
    cluster.install(with(
        brisk(json!({})),
        json!({"crds": {"kubexcloudProjects": false, "infrastructures": false}}),
    ));
    let proxy = cluster.proxy();
    let _trellis = cluster.launch().through(&proxy).start();

    let unknown = json!({"future": {"large": 9007199254740993_u64, "list": [{"a": "b"}]}});
    assert_eq!(
        cluster.create(&with(kubexcloud_project("odd"), json!({"spec": unknown}))).ok()["spec"],
        unknown
    );
    let local = cluster.create(&infrastructure("kxc-proj-odd", "local")).ok();
    cluster.wait_for(path_of(&local), "has succeeded", |found| {
        found["status"]["lastOperation"]["state"] == "Succeeded"
    });
    cluster.wait_for(NAMESPACE.named("kxc-proj-odd"), "is confirmed", |home| !is_pending(home));
    wait_for_rest(&proxy);
}

#[test]
#[cfg_attr(not(has_upstream_data), ignore = "upstream's examples are not beside the checkout")]
fn upstreams_examples_are_admitted() {
    let cluster = Cluster::start();
    cluster.install_crds(&[Crds::Infrastructure]);
    let _trellis = cluster.run_trellis(json!({"crds": {"infrastructures": false}}));
    let examples = shared("upstream/examples").unwrap();
    let read = |name: &str| {
        // The harness's YAML reader buffers only so many comments.
        let text = fs::read_to_string(examples.join(format!("{name}.yaml"))).unwrap();
        documents(
            &text.lines().filter(|line| !line.trim_start().starts_with('#')).collect::<Vec<_>>().join("\n"),
        )
    };
    let apply =
        |object: &Value| cluster.kubectl(&["create", "--validate=strict", "-f-"], &object.to_string());
    for name in ["shoot--foobar--aws", "shoot--foo--bar"] {
        cluster.create(&namespace(name)).ok();
    }
    let parents = [
        "kubexcloud-project",
        "gardener-project-dev",
        "gardener-project-local",
        "gardener-project-garden",
        "aws-infrastructure",
        "gcp-infrastructure",
    ];
    for object in parents
        .into_iter()
        .flat_map(read)
        .filter(|object| object["kind"] == "Project" || object["kind"] == "Infrastructure")
    {
        apply(&object).ok();
    }
    let shoots = [
        "aws-shoot-three-zones",
        "local-shoot",
        "local-shoot-2021",
        "local-shoot-ipv6",
        "local-shoot-managedseed",
        "local-shoot-workerless",
    ];
    for (index, shoot) in shoots.into_iter().flat_map(read).enumerate() {
        // Three of them have the same name.
        apply(&with(shoot, json!({"metadata": {"name": format!("example-{index}")}}))).ok();
    }
    let refused = cluster.create(&read("gardener-shoot-full")[0]);
    assert_eq!(
        refused.causes(),
        [("spec.networking.type", "FieldValueInvalid"), ("spec.provider.type", "FieldValueInvalid")]
    );
    assert_eq!(cluster.get(NETWORK_POLICY.at("garden", POLICY)), None);
}

#[test]
fn dry_runs_duplicates_and_refusals_change_nothing() {
    let cluster = Cluster::start();
    cluster.install(brisk(json!({"pendingGrace": "2m"})));
    let proxy = cluster.proxy();
    let _trellis = cluster.launch().through(&proxy).start();
    let first = [gardener_project("dev"), shoot("dev", "web"), infrastructure("shoot--dev--web", "first")];
    first.iter().for_each(|parent| drop(cluster.create_ready(parent)));
    let foreign =
        ["kxc-proj-taken", "shoot--dev--taken", "plain"].map(|name| cluster.create(&namespace(name)).ok());
    wait_for_rest(&proxy);
    let kinds = [NAMESPACE, CONFIG_MAP, SERVICE, NETWORK_POLICY];
    let before = cluster.companions(&kinds);

    let dry = cluster.dry_run().create(&shoot("dev", "dry"));
    for companion in [
        "Namespace shoot--dev--dry",
        "ConfigMap shoot--dev--dry/cluster-identity",
        "Service shoot--dev--dry/kube-apiserver",
    ] {
        assert!(dry.warnings.contains(&format!("would create {companion}")), "{:?}", dry.warnings);
    }
    dry.ok();

    let networking = json!({"pods": "10.250.0.0/17", "nodes": "10.250.0.1/16"});
    let invalid = with(shoot("dev", "bad"), json!({"spec": {"region": null, "networking": networking}}));
    assert_eq!(
        cluster.create(&invalid).causes(),
        [("spec.networking.nodes", "FieldValueInvalid"), ("spec.region", "FieldValueRequired")]
    );
    cluster.kubectl(&["create", "-f-"], &invalid.to_string()).failed("The Shoot \"bad\" is invalid");
    cluster
        .kubectl(
            &["create", "-f-"],
            &with(shoot("dev", "typo"), json!({"spec": {"regoin": "x"}})).to_string(),
        )
        .failed("spec.regoin");
    assert_eq!(
        cluster.create(&kubexcloud_project("with.dot")).causes(),
        [("metadata.name", "FieldValueInvalid")]
    );
    let homeless = with(shoot("dev", "lost"), json!({"metadata": {"namespace": "plain"}}));
    assert_eq!(cluster.create(&homeless).causes(), [("metadata.namespace", "FieldValueForbidden")]);
    assert_eq!(
        cluster.patch(path_of(&first[1]), json!({"spec": {"region": "other"}})).causes(),
        [("spec.region", "FieldValueInvalid")]
    );

    let elsewhere = with(gardener_project("dev"), json!({"spec": {"namespace": "garden-elsewhere"}}));
    for duplicate in first.iter().chain([&elsewhere]) {
        assert_eq!(cluster.create(duplicate).body["reason"], "AlreadyExists");
    }
    for client in [cluster.dry_run(), cluster.clone()] {
        client.create(&kubexcloud_project("taken")).refused(409, "Namespace kxc-proj-taken exists");
        client.create(&shoot("dev", "taken")).refused(409, "Namespace shoot--dev--taken exists");
        let second = infrastructure("shoot--dev--web", "second");
        client
            .create(&second)
            .refused(409, "belongs to Infrastructure.extensions.gardener.cloud/shoot--dev--web/first");
        let rival = with(gardener_project("rival"), json!({"spec": {"namespace": "garden-dev"}}));
        client.create(&rival).refused(409, "belongs to Project.core.gardener.cloud/dev");
    }
    assert_eq!(cluster.companions(&kinds), before);
    foreign.iter().for_each(|namespace| assert_eq!(cluster.must_get(path_of(namespace)), *namespace));

    let generated = with(gardener_project("x"), json!({"metadata": {"name": null, "generateName": "gen-"}}));
    let generated = cluster.create(&generated).ok();
    assert_eq!(
        generated["spec"]["namespace"],
        format!("garden-{}", generated["metadata"]["name"].as_str().unwrap())
    );
    cluster.must_get(NAMESPACE.named(generated["spec"]["namespace"].as_str().unwrap()));
}

#[test]
fn of_two_that_race_for_a_name_exactly_one_wins() {
    let cluster = Cluster::start();
    cluster.install_crds(&[Crds::Istio]);
    let _one = cluster.run_trellis(json!({"config": {"shoots": {"exposure": "SNI"}}}));
    let _two = cluster.start_trellis();
    cluster.create(&gardener_project("dev")).ok();
    let race = |rivals: [Value; 2], companion: String| {
        let start = Barrier::new(2);
        let run = |rival| {
            start.wait();
            cluster.create(rival)
        };
        let mut answers = thread::scope(|scope| {
            rivals.each_ref().map(|rival| scope.spawn(|| run(rival))).map(|racer| racer.join().unwrap())
        });
        answers.sort_by_key(|answer| answer.code);
        let [won, lost] = answers;
        let winner = won.ok();
        lost.refused(409, &format!("/{}.", winner["metadata"]["name"].as_str().unwrap()));
        let companion = companion.replace("WINNER", winner["metadata"]["name"].as_str().unwrap());
        assert_eq!(annotation(&cluster.must_get(companion), "trellis.garden/parent-uid"), Some(uid(&winner)));
    };
    for round in 0..8 {
        let (home, names) = (format!("garden-race{round}"), [format!("a{round}"), format!("b{round}")]);
        race(
            names.each_ref().map(|name| with(gardener_project(name), json!({"spec": {"namespace": home}}))),
            NAMESPACE.named(&home),
        );
        race(names.each_ref().map(|name| infrastructure(&home, name)), SERVICE.at(&home, "vpn-shoot"));
        let domain = json!({"spec": {"dns": {"domain": format!("shop{round}.example.org")}}});
        race(
            names.each_ref().map(|name| with(shoot("dev", name), domain.clone())),
            GATEWAY.at("shoot--dev--WINNER", "kube-apiserver"),
        );
    }
    assert_eq!(cluster.list(GATEWAY.all()).len(), 8);
}

#[test]
fn a_write_that_fails_or_hangs_refuses_the_parent_and_a_retry_passes() {
    let cluster = Cluster::start();
    cluster.install(json!({"config": {"pendingLimits": {"perRequester": 2, "total": 3}}}));
    let proxy = cluster.proxy();
    let _trellis = cluster.launch().through(&proxy).start();
    for (name, fault, cause) in
        [("fails", Fault::Status(500), "Try again"), ("hangs", Fault::Hang, "did not answer in time")]
    {
        let rule = proxy.on("POST", "/networkpolicies", fault);
        // Trellis's own words show that it answered before the API server gave up on it.
        let answer = cluster.create(&kubexcloud_project(name));
        answer.refused(503, &format!("cannot create NetworkPolicy kxc-proj-{name}/{POLICY}"));
        answer.refused(503, cause);
        assert_eq!(cluster.get(KUBEXCLOUD_PROJECT.named(name)), None);
        let left = cluster.must_get(NAMESPACE.named(&format!("kxc-proj-{name}")));
        rule.release();
        let stored = cluster.create(&kubexcloud_project(name)).ok();
        assert_eq!(annotation(&cluster.assert_alive(&left), "trellis.garden/parent-uid"), Some(uid(&stored)));
        cluster.must_get(NETWORK_POLICY.at(&format!("kxc-proj-{name}"), POLICY));
    }
    let throttled = proxy.on_first(2, "POST", "/networkpolicies", Fault::Status(429));
    cluster.create_ready(&kubexcloud_project("throttled"));
    assert_eq!(throttled.hits(), 2);

    let (tenant, neighbour) = (cluster.tenant("tenant"), cluster.tenant("neighbour"));
    cluster.refuse_labelled(KUBEXCLOUD_PROJECT);
    for name in ["one", "two"] {
        tenant.create(&doomed(kubexcloud_project(name))).refused(500, "refuser");
    }
    tenant.create(&kubexcloud_project("three")).refused(429, "pendingLimits.perRequester");
    neighbour.create(&kubexcloud_project("one")).refused(409, "pending for another user's request");
    neighbour.create(&doomed(kubexcloud_project("four"))).refused(500, "refuser");
    neighbour.create(&kubexcloud_project("five")).refused(429, "pendingLimits.total");
    assert_eq!(cluster.get(NAMESPACE.named("kxc-proj-five")), None);
    tenant.create(&kubexcloud_project("one")).ok();
}

#[test]
fn warn_mode_admits_invalid_specs_but_protects_homes() {
    let cluster = Cluster::start();
    let mut trellis = cluster.run_trellis(json!({"config": {"mode": "Warn"}}));
    let project = cluster.create(&gardener_project("dev")).ok();
    let odd = with(shoot("dev", "odd"), json!({"spec": {"purpose": "fun"}}));
    let answer = cluster.create(&odd);
    assert!(answer.warnings.iter().any(|warning| warning.contains("spec.purpose")), "{:?}", answer.warnings);
    answer.ok();
    cluster.must_get(NAMESPACE.named("shoot--dev--odd"));
    let moved = cluster.patch(path_of(&project), json!({"spec": {"namespace": "garden-moved"}}));
    assert_eq!(moved.causes(), [("spec.namespace", "FieldValueInvalid")]);
    assert_eq!(
        cluster.create(&kubexcloud_project("with.dot")).causes(),
        [("metadata.name", "FieldValueInvalid")]
    );

    cluster.install(json!({}));
    trellis.restart();
    // Only new violations count, so the stored Shoot is not trapped.
    cluster.patch(path_of(&odd), json!({"metadata": {"labels": {"still": "editable"}}})).ok();
    assert_eq!(
        cluster.patch(path_of(&odd), json!({"spec": {"seedName": ""}})).causes(),
        [("spec.seedName", "FieldValueInvalid")]
    );
}

#[test]
fn a_stale_cache_never_decides_on_a_shoots_project() {
    let cluster = Cluster::start();
    cluster.install(json!({}));
    let proxy = cluster.proxy();
    let _trellis = cluster.launch().through(&proxy).start();
    let project = cluster.create_ready(&gardener_project("dev"));
    let _no_new_watches = proxy.on("WATCH", "/", Fault::Hang);
    proxy.stall_watches();

    cluster.delete(path_of(&project)).ok();
    let refused = cluster.create(&shoot("dev", "late"));
    assert_eq!(refused.causes(), [("metadata.namespace", "FieldValueForbidden")]);
    refused.refused(422, "takes no new Shoots");
    assert_eq!(cluster.get(NAMESPACE.named("shoot--dev--late")), None);

    cluster.patch(path_of(&project), json!({"metadata": {"finalizers": null}})).ok();
    cluster.create(&shoot("dev", "late")).refused(422, "create the Project first");
    let heir = with(gardener_project("ops"), json!({"spec": {"namespace": "garden-dev"}}));
    cluster.unregistered(|| cluster.create(&heir).ok());
    let relabelled = json!({"metadata": {"labels": {"project.gardener.cloud/name": "ops"}}});
    cluster.patch(NAMESPACE.named("garden-dev"), relabelled).ok();
    cluster.create(&shoot("dev", "late")).ok();
    cluster.must_get(NAMESPACE.named("shoot--ops--late"));
    assert_eq!(cluster.get(NAMESPACE.named("shoot--dev--late")), None);
}
