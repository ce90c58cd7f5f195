//! A Shoot's control plane: identity delivery, SNI and AWS. The tests play the other controllers.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    harness::{fixtures::*, *},
    support::*,
};

const HOME: &str = "shoot--dev--web";
const API: &str = "kube-apiserver";

fn secret(namespace: &str, name: &str, data: Value) -> Value {
    with(object(SECRET, Some(namespace), name), json!({"stringData": data}))
}

fn decoded(value: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap()).unwrap()
}

fn sha256(text: &str) -> String {
    ring::digest::digest(&ring::digest::SHA256, text.as_bytes())
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

fn workload(kind: Kind, namespace: &str, name: &str, container: Value) -> Value {
    let labels = json!({"app": name});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [container, {"name": "sidecar", "image": "sidecar"}]}});
    with(
        object(kind, Some(namespace), name),
        json!({"spec": {"replicas": 0, "selector": {"matchLabels": labels}, "template": pod}}),
    )
}

fn first_container(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]["containers"][0]
}

#[test]
fn the_identity_is_delivered_reported_and_withdrawn_first() {
    let cluster = Cluster::start();
    cluster.install_crds(&[Crds::ManagedResource]);
    let trellis = cluster.run_trellis(json!({"config": {"clusterIdentity": "my-garden"}}));
    cluster.create(&gardener_project("dev")).ok();
    let web = cluster.create(&shoot("dev", "web")).ok();
    let (name, key) =
        ("managedresource-shoot-core-cluster-identity", "configmap__kube-system__cluster-identity.yaml");
    let resource = MANAGED_RESOURCE.at(HOME, "shoot-core-cluster-identity");
    let spec = json!({"secretRefs": [{"name": name}], "injectLabels": {"shoot.gardener.cloud/no-cleanup": "true"}, "keepObjects": false});
    assert_eq!(cluster.must_get(&resource)["spec"], spec);
    let payload = &documents(&decoded(&cluster.must_get(SECRET.at(HOME, name))["data"][key]))[0];
    assert_eq!(
        payload["data"],
        json!({"cluster-identity": format!("{HOME}-{}-my-garden", uid(&web)), "origin": "shoot"})
    );
    assert_eq!(payload["metadata"], json!({"name": "cluster-identity", "namespace": "kube-system"}));

    let applied = |reason: &str| {
        cluster.wait_for(path_of(&web), reason, |found| {
            condition(found, "ClusterIdentityApplied")["reason"] == reason
        })
    };
    applied("Waiting");
    // Its two minutes count from the condition's own time.
    let long_ago = json!([{"op": "replace", "path": "/status/conditions/1/lastTransitionTime", "value": "2020-01-01T00:00:00Z"}]);
    cluster.patch(format!("{}/status", path_of(&web)), long_ago).ok();
    applied("TimedOut");
    let healthy_but_old = ["ResourcesApplied", "ResourcesHealthy"].map(|kind| {
        let time = "2026-01-01T00:00:00Z";
        json!({"type": kind, "status": "True", "reason": "Done", "message": "", "lastTransitionTime": time, "lastUpdateTime": time})
    });
    cluster
        .patch(
            format!("{resource}/status"),
            json!({"status": {"observedGeneration": 1, "conditions": healthy_but_old}}),
        )
        .ok();
    assert_eq!(condition(&applied("Applied"), "ClusterIdentityApplied")["status"], "True");

    cluster.create(&namespace("garden")).ok();
    let own = MANAGED_RESOURCE.at("garden", "cluster-identity");
    assert_eq!(cluster.wait_for(&own, "exists", |_| true)["spec"]["class"], "seed");
    let payload = &documents(&decoded(
        &cluster.must_get(SECRET.at("garden", "managedresource-cluster-identity"))["data"][key],
    ))[0];
    assert_eq!(payload["data"], json!({"cluster-identity": "my-garden", "origin": "seed"}));
    cluster.delete(&own).ok();
    cluster.wait_for(&own, "is repaired", |_| true);
    let failing = healthy_but_old.map(|condition| with(condition, json!({"status": "False"})));
    cluster
        .patch(format!("{own}/status"), json!({"status": {"observedGeneration": 1, "conditions": failing}}))
        .ok();
    cluster.wait_for_event("TimedOut", "ManagedResource garden/cluster-identity");
    trellis.wait_for_gauge("trellis_cluster_objects_overdue", 1);

    cluster
        .patch(
            &resource,
            json!({"metadata": {"finalizers": ["resources.gardener.cloud/gardener-resource-manager"]}}),
        )
        .ok();
    cluster.delete(path_of(&web)).ok();
    cluster.wait_until_unready(&web, "Terminating", "until ManagedResource");
    assert!(
        is_deleting(&cluster.must_get(&resource)) && !is_deleting(&cluster.must_get(NAMESPACE.named(HOME)))
    );
    cluster.must_get(SECRET.at(HOME, name));
    cluster.patch(&resource, json!({"metadata": {"finalizers": null}})).ok();
    cluster.wait_until_gone(path_of(&web));
    assert_eq!(cluster.get(NAMESPACE.named(HOME)), None);
}

#[test]
fn sni_waits_for_istio_guards_its_hosts_and_migrates() {
    let cluster = Cluster::start();
    let shoots = json!({
        "exposure": "SNI", "defaultDomain": "example.com", "internalDomain": "example.net", "proxyProtocolFilter": true,
        "ingressGateway": {"namespace": "edge", "labels": {"app": "edge"}},
    });
    let exposed =
        |exposure: &str| brisk(json!({"shoots": with(shoots.clone(), json!({"exposure": exposure}))}));
    cluster.install(exposed("SNI"));
    let proxy = cluster.proxy();
    let mut trellis = cluster.launch().through(&proxy).start();
    cluster.create(&gardener_project("dev")).ok();
    let answer = cluster.create(&shoot("dev", "web"));
    assert!(
        answer.warnings.iter().any(|warning| warning.contains("waits for Istio")),
        "{:?}",
        answer.warnings
    );
    let web = answer.ok();
    assert_eq!(web["spec"]["dns"]["domain"], "web.dev.example.com");
    cluster.wait_until_unready(&web, "Waiting", "waits for Istio");
    cluster.install_crds(&[Crds::Istio]);
    cluster.wait_until_unready(&web, "Waiting", "Namespace edge");
    cluster.create(&namespace("edge")).ok();
    cluster.wait_until_ready(&web);
    let hosts = json!(["api.web.dev.example.com", "api.web.dev.internal.example.net"]);
    let server = json!({"hosts": hosts, "port": {"number": 443, "name": "tls", "protocol": "TLS"}, "tls": {"mode": "PASSTHROUGH"}});
    assert_eq!(
        cluster.must_get(GATEWAY.at(HOME, API))["spec"],
        json!({"selector": {"app": "edge"}, "servers": [server]})
    );
    let route = cluster.must_get(VIRTUAL_SERVICE.at(HOME, API));
    assert_eq!(
        (&route["spec"]["tls"][0]["match"][0]["sniHosts"], &route["spec"]["exportTo"]),
        (&hosts, &json!(["edge"]))
    );
    assert_eq!(
        cluster.must_get(DESTINATION_RULE.at(HOME, API))["spec"]["host"],
        "kube-apiserver.shoot--dev--web.svc.cluster.local"
    );

    let at =
        |name: &str, domain: &str| with(shoot("dev", name), json!({"spec": {"dns": {"domain": domain}}}));
    let shop = cluster.create(&at("shop", "shop.example.org")).ok();
    let filtered = |home: &str| {
        let filter = cluster.get(ENVOY_FILTER.at("edge", home)).unwrap_or_default();
        let range =
            &filter["spec"]["configPatches"][0]["patch"]["value"]["filter_chain_match"]["prefix_ranges"][0];
        *range
            == json!({"address_prefix": cluster.get(SERVICE.at(home, API)).unwrap_or_default()["spec"]["clusterIP"], "prefix_len": 32})
    };
    assert!(filtered("shoot--dev--shop"), "the filter is there when the create returns");
    cluster.delete(SERVICE.at(HOME, API)).ok();
    eventually("the filter follows the new cluster IP", || filtered(HOME));
    cluster
        .create(&at("thief", "shop.example.org"))
        .refused(409, "the host api.shop.example.org belongs to Shoot.core.gardener.cloud/garden-dev/shop");
    assert_eq!(cluster.get(NAMESPACE.named("shoot--dev--thief")), None);
    for domain in ["web.dev.example.com", "future.dev.example.com", "web.dev.internal.example.net"] {
        assert_eq!(
            cluster.create(&at("thief", domain)).causes().iter().map(|cause| cause.0).collect::<Vec<_>>(),
            ["spec.dns.domain"]
        );
    }
    eventually("the routes are counted", || trellis.metric("trellis_sni_routes", &[]) == 2.0);
    cluster.delete(path_of(&shop)).ok();
    cluster.wait_until_gone(path_of(&shop));
    assert_eq!(cluster.get(ENVOY_FILTER.at("edge", "shoot--dev--shop")), None);
    cluster.dry_run().create(&at("next", "shop.example.org")).ok();

    let service = cluster.must_get(SERVICE.at(HOME, API));
    let mut migrate = |exposure: &str, done: &dyn Fn(&Value) -> bool, first: &str, then: &str| {
        cluster.install(exposed(exposure));
        proxy.clear();
        trellis.restart();
        cluster.wait_for(SERVICE.at(HOME, API), "has migrated", done);
        eventually("the routes follow", || {
            trellis.metric("trellis_sni_routes", &[]) == f64::from(u8::from(exposure == "SNI"))
                && cluster.get(GATEWAY.at(HOME, API)).is_some() == (exposure == "SNI")
        });
        let writes = lasting_writes(&proxy);
        let position = |part: &str| writes.iter().position(|write| write.contains(part)).unwrap();
        assert!(position(first) < position(then), "{writes:?}");
    };
    let balanced = |found: &Value| {
        found["spec"]["type"] == "LoadBalancer" && annotation(found, "networking.istio.io/exportTo").is_none()
    };
    let give_address = |found: &Value| {
        let is_balanced = balanced(found);
        if is_balanced {
            cluster.wait_until_unready(&web, "Waiting", "address");
            cluster.must_get(GATEWAY.at(HOME, API));
            let status = json!({"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}});
            cluster.patch(format!("{}/status", path_of(found)), status).ok();
        }
        is_balanced
    };
    migrate("LoadBalancer", &give_address, "/services/", "/gateways");
    eventually("the hosts are free", || cluster.companions(&[CONFIG_MAP, ENVOY_FILTER]).len() == 1);
    migrate("SNI", &|found| found["spec"]["type"] == "ClusterIP", "/virtualservices", "/services/");
    let now = cluster.must_get(SERVICE.at(HOME, API));
    assert_eq!(
        (uid(&now), &now["spec"], &now["metadata"]["labels"]),
        (uid(&service), &service["spec"], &service["metadata"]["labels"])
    );

    cluster.remove_crds(&[Crds::Istio]);
    cluster.delete(path_of(&web)).ok();
    cluster.wait_until_gone(path_of(&web));
    assert_eq!(cluster.companions(&[CONFIG_MAP]), [] as [Value; 0]);
}

fn aws_seed() -> Value {
    let backup = json!({"bucket": "backups", "region": "eu-west-1", "secretName": "backup-source"});
    let aws = json!({"readvertiserImage": "registry.example.com:5000/readvertiser:0.9.0", "backup": backup});
    json!({"config": {"seed": {"provider": "aws"}, "shoots": {"exposure": "LoadBalancer"}, "aws": aws}})
}

#[test]
fn a_seed_on_aws_adds_the_balancer_readvertiser_and_backup_and_leaks_nothing() {
    let cluster = Cluster::start();
    cluster.install(aws_seed());
    let trellis = cluster.launch().env("RUST_LOG", "debug").start();
    let values = ["first-key-id", "first-secret", "second-secret"];
    let source = secret(
        TRELLIS_NAMESPACE,
        "backup-source",
        json!({"accessKeyID": values[0], "secretAccessKey": values[1]}),
    );
    cluster.create(&source).ok();
    cluster.create(&gardener_project("dev")).ok();
    let answers = [cluster.dry_run().create(&shoot("dev", "web")), cluster.create(&shoot("dev", "web"))];
    let web = answers[1].clone().ok();
    let backup = SECRET.at(HOME, "etcd-backup");
    let copied =
        |found: &Value| ["region", "accessKeyID", "secretAccessKey"].map(|key| decoded(&found["data"][key]));
    assert_eq!(copied(&cluster.must_get(&backup)), ["eu-west-1", values[0], values[1]]);
    let service = cluster.must_get(SERVICE.at(HOME, API));
    let keys = service["metadata"]["annotations"].as_object().unwrap().keys();
    assert_eq!(
        keys.filter(|key| key.starts_with("service.beta.kubernetes.io/aws-load-balancer-")).count(),
        8
    );

    let name = "aws-lb-readvertiser";
    let old = cluster
        .create(&workload(
            DEPLOYMENT,
            HOME,
            name,
            json!({"name": name, "image": "registry:5000/readvertiser:v0.3.0"}),
        ))
        .ok();
    cluster.wait_until_unready(&web, "Waiting", "the load balancer's address");
    let ingress = json!([{"ip": "192.0.2.1"}, {"hostname": "lb.example.com"}]);
    cluster
        .patch(
            format!("{}/status", path_of(&service)),
            json!({"status": {"loadBalancer": {"ingress": ingress}}}),
        )
        .ok();
    cluster.wait_until_unready(&web, "Waiting", "Secret aws-lb-readvertiser");
    cluster.create(&secret(HOME, name, json!({"kubeconfig": "one"}))).ok();
    cluster.wait_until_ready(&web);
    let new = cluster.must_get(path_of(&old));
    assert!(uid(&new) != uid(&old) && new["spec"]["replicas"] == 1);
    assert_eq!(first_container(&new)["args"][1], "--elb-dns-name=lb.example.com");
    cluster.apply(&secret(HOME, name, json!({"kubeconfig": "two"}))).ok();
    let checksum = json!({"checksum/secret-aws-lb-readvertiser": sha256(r#"{"kubeconfig":"dHdv"}"#)});
    cluster.wait_for(path_of(&old), "rolls", |found| {
        found["spec"]["template"]["metadata"]["annotations"] == checksum
    });
    let sleeper = cluster.patch(
        format!("{}/status", path_of(&web)),
        json!({"status": {"credentials": {"encryptionAtRest": {"provider": {"type": "aescbc"}}}}}),
    );
    sleeper.ok();
    cluster.patch(path_of(&web), json!({"spec": {"hibernation": {"enabled": true}}})).ok();
    cluster
        .wait_for(path_of(&old), "sleeps", |found| found["spec"]["replicas"] == 0 && uid(found) == uid(&new));

    cluster.patch(path_of(&source), json!({"stringData": {"secretAccessKey": values[2]}})).ok();
    cluster.wait_for(&backup, "follows its source", |found| copied(found)[2] == values[2]);
    // Someone else's refusal may quote what it refuses.
    let quoting =
        json!({"expression": "false", "messageExpression": "'no: ' + string(object.data.secretAccessKey)"});
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"], "resourceNames": ["etcd-backup"], "operations": ["CREATE"]});
    let policy = json!({"spec": {"matchConstraints": {"resourceRules": [rule]}, "validations": [quoting]}});
    cluster.create(&with(object(ADMISSION_POLICY, None, "quoting"), policy)).ok();
    cluster
        .create(&with(
            object(ADMISSION_POLICY_BINDING, None, "quoting"),
            json!({"spec": {"policyName": "quoting", "validationActions": ["Deny"]}}),
        ))
        .ok();
    cluster.settle_policies();
    let refused = cluster.create(&shoot("dev", "refused"));
    refused.refused(403, "cannot create Secret shoot--dev--refused/etcd-backup");
    cluster.patch(path_of(&source), json!({"data": {"accessKeyID": null}})).ok();
    let failed = cluster.wait_until_unready(&web, "Failed", "lacks the key accessKeyID");
    assert_eq!(copied(&cluster.must_get(&backup)), ["eu-west-1", values[0], values[2]]);
    cluster.wait_for_event("CompanionsFailed", "lacks the key");

    let config = cluster.config_file();
    let input = [source, gardener_project("dev"), shoot("dev", "web")]
        .map(|object| object.to_string())
        .join("\n---\n");
    let rendered = cluster.trellis(&["render", "--config", config.to_str().unwrap(), "-"], &input);
    let status = cluster.trellis(&["status", "-o", "json"], "");
    assert!(rendered.stdout.contains(HOME) && status.stdout.contains("etcd-backup"));
    let said = format!(
        "{answers:?} {refused:?} {failed} {:?} {} {rendered:?} {status:?}",
        cluster.list(EVENT.all()),
        trellis.logs()
    );
    for value in values {
        assert!(
            !said.contains(value) && !said.contains(&BASE64_STANDARD.encode(value)),
            "{value} has leaked"
        );
    }
}

#[test]
fn aws_workloads_get_their_settings_and_roll_with_their_inputs() {
    let cluster = Cluster::start();
    let _trellis = cluster.run_trellis(aws_seed());
    for parent in [
        gardener_project("dev"),
        aws_shoot("dev", "web"),
        shoot("dev", "local"),
        aws_infrastructure(HOME, "web"),
    ] {
        cluster.create(&parent).ok();
    }
    let infrastructure = aws_infrastructure(HOME, "web");
    cluster.wait_until_unready(&infrastructure, "Waiting", "status.providerStatus");
    let report = |vpc: &str| {
        let status = json!({"vpc": {"id": vpc, "subnets": [{"id": "subnet-1", "purpose": "public", "zone": "eu-west-1a"}]}});
        cluster
            .patch(
                format!("{}/status", path_of(&infrastructure)),
                json!({"status": {"providerStatus": status}}),
            )
            .ok();
        let has = |found: &Value| {
            found["data"]["cloudprovider.conf"].as_str().unwrap().contains(&format!("VPC={vpc:?}"))
        };
        let found = cluster.wait_for(CONFIG_MAP.at(HOME, "cloud-provider-config"), "has the VPC", has);
        sha256(found["data"]["cloudprovider.conf"].as_str().unwrap().trim())
    };
    let config_checksum = report("vpc-1");
    assert_eq!(cluster.wait_until_ready(&infrastructure)["status"]["lastOperation"], Value::Null);
    cluster.create(&secret(HOME, "cloudprovider", json!({"accessKeyID": "a"}))).ok();

    let plain = |name: &str| json!({"name": name, "image": "image", "command": ["run", "--v=2"], "env": [{"name": "THEIRS", "value": "stays"}]});
    let deploy = |namespace: &str, name: &str| {
        cluster.create(&workload(DEPLOYMENT, namespace, name, plain(name))).ok()
    };
    let names = |container: &Value| {
        container["env"].as_array().unwrap().iter().map(|env| env["name"].clone()).collect::<Value>()
    };
    let cloud = deploy(HOME, "cloud-controller-manager");
    let flags = [
        "--cloud-provider=aws",
        "--cloud-config=/etc/kubernetes/cloudprovider/cloudprovider.conf",
        "--configure-cloud-routes=false",
    ];
    assert_eq!(first_container(&cloud)["command"], json!([["run", "--v=2"].as_slice(), &flags].concat()));
    let kube = deploy(HOME, "kube-controller-manager");
    assert_eq!(first_container(&kube)["command"], json!(["run", "--v=2"]));
    for manager in [&cloud, &kube] {
        let (container, pod) = (first_container(manager), &manager["spec"]["template"]);
        assert_eq!(names(container), json!(["THEIRS", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]));
        assert_eq!(
            container["env"][1]["valueFrom"]["secretKeyRef"],
            json!({"name": "cloudprovider", "key": "accessKeyID", "optional": true})
        );
        assert_eq!(
            container["volumeMounts"],
            json!([{"name": "cloud-provider-config", "mountPath": "/etc/kubernetes/cloudprovider"}])
        );
        assert_eq!(
            pod["metadata"]["annotations"]["checksum/configmap-cloud-provider-config"],
            config_checksum
        );
        assert!(pod["spec"]["containers"][1]["env"].is_null());
        let again = cluster.patch(path_of(manager), json!({"metadata": {"labels": {"touched": "yes"}}})).ok();
        assert_eq!(again["spec"], manager["spec"]);
    }
    let config_checksum = report("vpc-\"2\"");
    cluster.apply(&secret(HOME, "cloudprovider", json!({"accessKeyID": "b"}))).ok();
    let checksums = json!({"checksum/configmap-cloud-provider-config": config_checksum, "checksum/secret-cloudprovider": sha256(r#"{"accessKeyID":"Yg=="}"#)});
    for manager in [&cloud, &kube] {
        cluster.wait_for(path_of(manager), "rolls", |found| {
            found["spec"]["template"]["metadata"]["annotations"] == checksums
        });
    }

    // These two follow the seed's provider, and the controller managers the Shoot's.
    assert_eq!(
        first_container(&deploy("shoot--dev--local", API))["command"][2],
        "--endpoint-reconciler-type=none"
    );
    let etcd = cluster
        .create(&workload(STATEFUL_SET, "shoot--dev--local", "etcd-main", plain("backup-restore")))
        .ok();
    let prefix = |name: &str| {
        let shoot = cluster.must_get(SHOOT.at("garden-dev", name));
        format!("--store-prefix=shoot--dev--{name}--{}/etcd-main", uid(&shoot))
    };
    assert_eq!(
        first_container(&etcd)["command"],
        json!(["run", "--v=2", "--schedule=0 */24 * * *", "--storage-provider=S3", prefix("local")])
    );
    // A prefix that the workload brings is replaced, or it could name another Shoot's.
    let mut greedy = plain("backup-restore");
    greedy["command"] = json!(["run", prefix("local")]);
    let other = cluster.create(&workload(STATEFUL_SET, HOME, "etcd-main", greedy)).ok();
    assert_eq!(first_container(&other)["command"][1], prefix("web"));
    let folder = &first_container(&etcd)["env"][5]["value"];
    assert_eq!(
        first_container(&etcd)["volumeMounts"],
        json!([{"name": "etcd-backup", "mountPath": folder, "readOnly": true}])
    );
    assert_eq!(etcd["spec"]["template"]["spec"]["volumes"][0]["secret"]["secretName"], "etcd-backup");
    assert_eq!(
        names(first_container(&etcd)),
        json!([
            "THEIRS",
            "STORAGE_CONTAINER",
            "AWS_REGION",
            "AWS_SECRET_ACCESS_KEY",
            "AWS_ACCESS_KEY_ID",
            "AWS_APPLICATION_CREDENTIALS"
        ])
    );
    for (namespace, name) in
        [("shoot--dev--local", "cloud-controller-manager"), ("garden-dev", API), (HOME, "kube-scheduler")]
    {
        assert_eq!(first_container(&deploy(namespace, name))["command"], json!(["run", "--v=2"]));
    }
}

#[test]
fn the_filter_takes_an_ipv6_cluster_ip() {
    let cluster = Cluster::start_with(&[("SERVICE_RANGE", "fd00:96::/112")]);
    cluster.install_crds(&[Crds::Istio]);
    let shoots = json!({"exposure": "SNI", "defaultDomain": "example.com", "proxyProtocolFilter": true});
    let _trellis = cluster.run_trellis(json!({"config": {"shoots": shoots}}));
    for object in [namespace("istio-ingress"), gardener_project("dev"), shoot("dev", "web")] {
        cluster.create(&object).ok();
    }
    let address = &cluster.must_get(SERVICE.at(HOME, API))["spec"]["clusterIP"];
    assert!(address.as_str().unwrap().starts_with("fd00:96:"), "{address}");
    let filter = cluster.must_get(ENVOY_FILTER.at("istio-ingress", HOME));
    let matched = &filter["spec"]["configPatches"][0]["patch"]["value"]["filter_chain_match"];
    assert_eq!(matched["prefix_ranges"], json!([{"address_prefix": address, "prefix_len": 128}]));
}
