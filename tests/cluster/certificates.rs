//! The CA, the leaves and the validation path, against an API server that calls through them.

#[path = "../server/support/mod.rs"]
pub mod support;

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use self::support::{Ca, Endpoint, valid_review};
use crate::harness::*;

const REGISTRATIONS: [Kind; 2] = [MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS];
const SERVICE_HOST: &str = "local.trellis-system.svc";

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

fn decode(value: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(value.as_str().unwrap_or_default()).unwrap()).unwrap()
}

fn client_config(api: &Client, kind: Kind) -> Value {
    api.must_get(kind.named("trellis"))["webhooks"][0]["clientConfig"].take()
}

fn bundle(api: &Client) -> String {
    decode(&client_config(api, VALIDATING_WEBHOOKS)["caBundle"])
}

fn service_path(api: &Client) -> String {
    client_config(api, VALIDATING_WEBHOOKS)["service"]["path"].as_str().unwrap().into()
}

fn ca_secret() -> String {
    SECRET.at(TRELLIS_NAMESPACE, "trellis-ca")
}

/// Waits until the Secret holds a CA other than `old`, and both registrations hold that one alone.
fn sole_ca_after(api: &Client, old: &str) -> String {
    eventually("one new CA is published", || {
        let stored = decode(&api.get(ca_secret())?["data"]["ca.crt"]);
        let is_alone = |kind| decode(&client_config(api, kind)["caBundle"]) == stored;
        (stored != old && REGISTRATIONS.into_iter().all(is_alone)).then_some(stored)
    })
}

/// Sets a field of every webhook's `clientConfig`, or with an empty `field` all of it.
pub fn set_client_config(api: &Client, kind: Kind, field: &str, value: &Value) {
    let count = api.must_get(kind.named("trellis"))["webhooks"].as_array().unwrap().len();
    let step = |index| json!({"op": "add", "path": format!("/webhooks/{index}/clientConfig{field}"), "value": value});
    api.patch(kind.named("trellis"), (0..count).map(step).collect()).ok();
}

/// Points the registrations at a Service that leads to the replicas. With no nodes, it is an alias.
fn use_service(cluster: &Cluster, bundle: Option<&str>) {
    let alias = json!({"spec": {"type": "ExternalName", "externalName": "127.0.0.1"}});
    cluster.create(&fixtures::with(fixtures::object(SERVICE, Some(TRELLIS_NAMESPACE), "local"), alias)).ok();
    let port: u16 = cluster.webhook_url().rsplit_once(':').unwrap().1.parse().unwrap();
    let bundle = bundle.map(|pem| BASE64_STANDARD.encode(pem));
    for (kind, path) in [(MUTATING_WEBHOOKS, Some("/mutate")), (VALIDATING_WEBHOOKS, None)] {
        let service = json!({"namespace": TRELLIS_NAMESPACE, "name": "local", "port": port, "path": path});
        set_client_config(cluster, kind, "", &json!({"service": service, "caBundle": bundle}));
    }
}

fn validate(endpoint: &Endpoint, path: &str) -> u16 {
    block_on(endpoint.post(path, valid_review("a"))).unwrap().code
}

fn create_project(api: &Client) -> Answer {
    let metadata = json!({"metadata": {"name": null, "generateName": "steady-"}});
    api.create(&fixtures::with(fixtures::kubexcloud_project(""), metadata))
}

/// Runs `work` while Projects are created, and fails if one is not. The API server keeps its
/// connections, so each replica is also called on new ones, with a registration that lags a round.
/// Returns how many leaves each replica served.
fn with_steady_calls(cluster: &Cluster, replicas: &[Replica], work: impl FnOnce()) -> Vec<usize> {
    struct Done<'a>(&'a AtomicBool);
    impl Drop for Done<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let (api, done) = (Client::clone(cluster), AtomicBool::new(false));
    let addresses: Vec<_> = replicas.iter().map(Replica::address).collect();
    let call = || {
        let mut leaves = vec![BTreeSet::new(); addresses.len()];
        while !done.load(Relaxed) {
            let config = client_config(&api, VALIDATING_WEBHOOKS);
            create_project(&api).ok();
            for (address, leaves) in addresses.iter().zip(&mut leaves) {
                let mut endpoint = Endpoint::new(*address, decode(&config["caBundle"]));
                if let Some(path) = config["service"]["path"].as_str() {
                    endpoint.host = SERVICE_HOST.into();
                    assert_eq!(validate(&endpoint, path), 200);
                }
                leaves.insert(block_on(endpoint.leaf()).unwrap().to_vec());
            }
            thread::sleep(Duration::from_millis(100));
        }
        leaves.iter().map(BTreeSet::len).collect()
    };
    thread::scope(|scope| {
        let calls = scope.spawn(call);
        let done = Done(&done);
        work();
        drop(done);
        calls.join().unwrap()
    })
}

fn spawn_racing(cluster: &Cluster) -> [Replica<'_>; 2] {
    [(); 2].map(|()| cluster.launch().arg("--shutdown-delay=3s").spawn())
}

/// The API server speaks HTTP/1.1 to a Service and HTTP/2 to a loopback URL, so both tests do this.
fn restart_with_no_failed_call(cluster: &Cluster, replicas: &mut [Replica]) {
    with_steady_calls(cluster, &[], || replicas.iter_mut().for_each(Replica::restart));
}

#[test]
fn two_replicas_rotate_leaves_ca_and_path_with_no_failed_call() {
    let cluster = Cluster::start();
    let lifetimes =
        json!({"caLifetime": "45s", "leafLifetime": "18s", "pathLifetime": "5s", "overlap": "5s"});
    cluster.install(json!({"config": {"certificates": lifetimes}}));
    use_service(&cluster, None);
    let mut replicas = spawn_racing(&cluster);
    replicas.iter_mut().for_each(Replica::wait_until_ready);
    let (first_ca, first_path) = (sole_ca_after(&cluster, ""), service_path(&cluster));
    let expiry =
        || replicas[0].metric("trellis_certificate_expiry_timestamp_seconds", &[("certificate", "ca")]);
    let first_expiry = expiry();

    let leaves = with_steady_calls(&cluster, &replicas, || drop(sole_ca_after(&cluster, &first_ca)));

    assert!(leaves.iter().all(|count| *count >= 3), "{leaves:?}");
    assert!(expiry() > first_expiry && first_expiry > 0.0);
    for replica in &replicas {
        let endpoint =
            Endpoint { host: SERVICE_HOST.into(), ..Endpoint::new(replica.address(), bundle(&cluster)) };
        assert_eq!([&first_path, "/validate", "/"].map(|path| validate(&endpoint, path)), [404; 3]);
        assert!(!replica.logs().contains(first_path.split('/').nth(1).unwrap()));
    }
    restart_with_no_failed_call(&cluster, &mut replicas);
    // Owning a field would make a server-side apply by Helm conflict.
    cluster.wait_for(VALIDATING_WEBHOOKS.named("trellis"), "has no field of Trellis's", |registration| {
        !registration["metadata"]["managedFields"].to_string().contains("trellis-patch")
    });
}

#[test]
fn heals_its_secret_and_its_registrations() {
    let cluster = Cluster::start();
    let url = format!("{}/s3cret", cluster.webhook_url());
    let values = json!({"webhook": {"url": url}, "config": {"certificates": {"overlap": "3s"}}});
    let unregister = || REGISTRATIONS.map(|kind| cluster.delete(kind.named("trellis")).ok());
    cluster.install(values.clone());
    unregister();
    let mut replicas = spawn_racing(&cluster);
    eventually(
        "it says that it is not registered",
        || matches!(replicas[0].probe("/readyz"), Some((503, text)) if text.contains("none is named trellis")),
    );
    assert_eq!(cluster.get(ca_secret()), None);
    cluster.install(values.clone());
    replicas.iter_mut().for_each(Replica::wait_until_ready);
    let mut ca = sole_ca_after(&cluster, "");
    let endpoint = Endpoint::new(replicas[0].address(), ca.clone());
    assert_eq!(["/s3cret/validate", "/validate"].map(|path| validate(&endpoint, path)), [200, 404]);
    assert_eq!(cluster.must_get(ca_secret())["metadata"]["labels"].get("app.kubernetes.io/managed-by"), None);

    with_steady_calls(&cluster, &replicas, || {
        cluster.install(values.clone());
        cluster.delete(ca_secret()).ok();
        ca = sole_ca_after(&cluster, &ca);
        cluster.patch(ca_secret(), json!({"stringData": {"ca.key": "damaged"}})).ok();
        ca = sole_ca_after(&cluster, &ca);
    });

    restart_with_no_failed_call(&cluster, &mut replicas);

    let assert_healed = || {
        assert_eq!(sole_ca_after(&cluster, ""), ca);
        cluster.settle_webhooks();
        create_project(&cluster).ok();
    };
    for wiped in ["", "bm8gUEVN"] {
        for kind in REGISTRATIONS {
            set_client_config(&cluster, kind, "/caBundle", &wiped.into());
        }
        assert_healed();
    }
    eventually("it is ready again", || replicas[0].probe("/readyz").unwrap().0 == 200);
    unregister();
    eventually("it misses them", || replicas[0].probe("/healthz").unwrap().1.contains("none is named"));
    cluster.install(values);
    assert_healed();
}

#[test]
fn stays_ready_and_renews_its_leaf_while_the_api_server_is_away() {
    let cluster = Cluster::start();
    cluster.install(json!({"config": {"derive": false, "certificates": {"leafLifetime": "15s"}}}));
    let proxy = cluster.proxy();
    let replica = cluster.launch().through(&proxy).start();
    let endpoint = Endpoint::new(replica.address(), bundle(&cluster));
    let outage = proxy.on("GET", "", Fault::Status(503));
    proxy.reset_watches();
    eventually("it reports the outage", || replica.probe("/healthz").unwrap().1.contains("cannot read"));
    let first = block_on(endpoint.leaf()).unwrap();
    eventually("the leaf is renewed", || {
        assert_eq!(replica.probe("/readyz").unwrap().0, 200);
        block_on(endpoint.leaf()).unwrap() != first
    });
    outage.release();
    eventually("it is healthy", || replica.probe("/healthz").unwrap().0 == 200);
}

#[test]
fn with_given_files_it_writes_only_the_path_and_is_ready_once_they_are_trusted() {
    let cluster = Cluster::start();
    cluster.install(json!({"config": {"limits": {"concurrentRequests": 1}}}));
    let (ca, stranger) = (Ca::new("given"), Ca::new("stranger").pem());
    use_service(&cluster, Some(&stranger));
    let (pair, proxy) = (ca.issue(SERVICE_HOST), cluster.proxy());
    let launch = cluster.launch().through(&proxy);
    let launch = launch.arg("--tls-cert-file").arg(cluster.file("tls.crt", pair.certificate));
    let mut replica = launch.arg("--tls-key-file").arg(cluster.file("tls.key", pair.key)).spawn();
    eventually(
        "it says that it is not trusted",
        || matches!(replica.probe("/readyz"), Some((503, text)) if text.contains("caBundle lacks the CA")),
    );
    assert_eq!(bundle(&cluster), stranger);

    let trusted = BASE64_STANDARD.encode(ca.pem()).into();
    for kind in REGISTRATIONS {
        set_client_config(&cluster, kind, "/caBundle", &trusted);
    }
    replica.wait_until_ready();
    create_project(&cluster).ok();
    assert_eq!(cluster.get(ca_secret()), None);
    let endpoint = Endpoint { host: SERVICE_HOST.into(), ..Endpoint::new(replica.address(), ca.pem()) };
    assert_eq!(validate(&endpoint, "/validate"), 404);

    // With no watch to tell it, the first call on a new path makes it look.
    proxy.stall_watches();
    let path = "/4102444800-0123456789abcdef0123456789abcdef/validate";
    set_client_config(&cluster, VALIDATING_WEBHOOKS, "/service/path", &path.into());
    assert_eq!(validate(&endpoint, path), 200);

    // Only a review that waits for the API server stays long enough to fill the one slot.
    let held = proxy.on("POST", "/api/v1/namespaces", Fault::Hold);
    let api = Client::clone(&cluster);
    let waiting = thread::spawn(move || create_project(&api));
    held.wait_for_hit();
    block_on(endpoint.post(path, valid_review("a"))).unwrap().rejected(429, "limits.concurrentRequests");
    held.release();
    waiting.join().unwrap().ok();
}

#[test]
fn the_certificate_mode_changes_there_and_back_with_no_force_and_no_failed_call() {
    let cluster = Cluster::start();
    let own = cluster.run_trellis(json!({}));
    let ca = Ca::new("given");
    let values = json!({"certificates": {"mode": "ExistingSecret", "secretName": "mine"}, "webhook": {"caBundle": ca.pem()}});
    cluster.install(values.clone());
    create_project(&cluster).ok();
    let pair = ca.issue("127.0.0.1");
    let launch = cluster.launch().arg("--tls-cert-file").arg(cluster.file("tls.crt", pair.certificate));
    let given = launch.arg("--tls-key-file").arg(cluster.file("tls.key", pair.key)).start();
    drop(own);
    create_project(&cluster).ok();
    cluster.install(values);
    assert_eq!(bundle(&cluster).trim(), ca.pem().trim());

    cluster.install(json!({}));
    create_project(&cluster).ok();
    let _own = cluster.start_trellis();
    drop(given);
    create_project(&cluster).ok();
    // AKS leaves a registration with this annotation alone. A selector of its own would conflict with Helm's.
    for kind in REGISTRATIONS {
        assert_eq!(
            cluster.must_get(kind.named("trellis"))["metadata"]["annotations"]["admissions.enforcer/disabled"],
            "true"
        );
    }
}
