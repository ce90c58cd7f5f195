use serde_json::json;

use crate::harness::*;

#[test]
fn smoke() {
    let t = std::time::Instant::now();
    let cluster = Cluster::start();
    eprintln!("up {:?}", t.elapsed());
    cluster.install(json!({}));
    eprintln!("installed {:?}", t.elapsed());
    cluster.install_crds(&[Crds::Cilium, Crds::Istio, Crds::ManagedResource]);
    eprintln!("crds {:?}", t.elapsed());
    cluster.create(&fixtures::kubexcloud_project("dev")).refused(500, "parents.trellis.garden");
    let proxy = cluster.proxy();
    let client = Client::new(&cluster.account_kubeconfig("trellis", &proxy.url()));
    client.must_get(NAMESPACE.named("default"));
    client.request("GET", &POD.at("default", "x"), None).refused(403, TRELLIS_USER);
    let rule = proxy.on("GET", "/namespaces", Fault::Status(500));
    client.request("GET", &NAMESPACE.all(), None).refused(500, "injected");
    rule.release();
    std::thread::scope(|s| {
        let w = s.spawn(|| client.request("GET", "/api/v1/namespaces?watch=true", None));
        eventually("watch", || proxy.calls().iter().any(|c| c.method == "WATCH"));
        proxy.expire_watches();
        assert!(w.join().unwrap().to_string().contains("Expired"));
    });
}
