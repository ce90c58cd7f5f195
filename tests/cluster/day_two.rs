//! Getting answers from a running installation, from wherever kubectl works.

use std::{
    fs,
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use rustix::pty;
use serde_json::{Value, json};

use crate::{
    custom::{definition, labelled},
    harness::{fixtures::*, *},
    support::*,
};

const PROJECTS: &str = "Project.cloud.kubexcloud.com";

fn config(mode: &str, until: &str) -> Value {
    let rule = json!({"parent": PROJECTS, "mode": mode, "expression": "'owner' in object.metadata.labels", "field": "metadata.labels", "message": "needs an owner"});
    let note = definition("note", CONFIG_MAP, json!({"data": {"site": "${inputs.site.data.key}"}}));
    json!({
        "inputs": {"site": {"apiVersion": "v1", "kind": "ConfigMap", "namespace": "default", "name": "site"}},
        "companions": [note, with(definition("never", CONFIG_MAP, json!({})), json!({"when": "false"}))],
        "rules": {"owned": rule},
        "exceptions": {"legacy": {"parents": [format!("{PROJECTS}/legacy")], "rules": ["owned"], "companions": ["note"], "reason": "predates owners", "until": until}},
    })
}

#[test]
fn audit_why_and_status_give_answers_wherever_kubectl_works() {
    let cluster = Cluster::start();
    cluster.create(&config_map("default", "site")).ok();
    let trellis = cluster.run_trellis(brisk(config("Warn", "2999-01-01")));
    who_breaks_a_rule(&cluster, &trellis);
    one_object_is_explained(&cluster);
    progress_shows_only_on_a_terminal(&cluster);
    a_home_is_told_from_the_namespace_of_trellis(&cluster);
    it_is_a_kubectl_plugin_with_contexts_and_proxies(&cluster);
    retry_after_is_honoured(&cluster);
    a_certificate_of_version_1_is_named(&cluster);
    a_chart_makes_its_project_before_what_is_in_the_home(&cluster);
    an_api_that_is_down_is_named(&cluster);
}

fn json_of(output: &Output) -> Value {
    serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output}"))
}

fn who_breaks_a_rule(cluster: &Cluster, trellis: &Replica) {
    assert_eq!(cluster.trellis(&["audit"], "").code, 0);
    let warned = cluster.create(&kubexcloud_project("bare"));
    assert_eq!(warned.warnings, ["metadata.labels: needs an owner (rule \"owned\")"], "{warned}");
    assert_eq!(cluster.create(&kubexcloud_project("legacy")).warnings, [""; 0]);
    cluster.create_ready(&labelled("owned", json!({"owner": "web"})));
    assert_eq!(cluster.get(CONFIG_MAP.at("kxc-proj-legacy", "note")), None);
    eventually("the gauge counts it", || {
        trellis.metric("trellis_rule_violations", &[("rule", "owned")]) == 1.0
    });

    let audit = cluster.trellis(&["audit", "-o", "json"], "");
    let found = json_of(&audit);
    let breach = json!({"parent": format!("{PROJECTS}/bare"), "rule": "owned", "mode": "Warn", "field": "metadata.labels", "message": "needs an owner (rule \"owned\")"});
    assert_eq!(
        (audit.code, &found["violations"], &found["exceptions"][0]["reason"]),
        (1, &json!([breach]), &json!("predates owners"))
    );
    let stricter = cluster.file("values.json", brisk(config("Enforce", "2020-01-01")).to_string());
    for command in ["audit", "diff"] {
        cluster
            .trellis(&[command, "--values", stricter.to_str().unwrap()], "")
            .failed("2 of 3 parents break a rule.");
    }
    cluster.patch(KUBEXCLOUD_PROJECT.named("bare"), json!({"metadata": {"labels": {"owner": "ops"}}})).ok();
    trellis.wait_for_gauge("trellis_rule_violations", 0);
}

fn one_object_is_explained(cluster: &Cluster) {
    let said = cluster.trellis(&["why", "cm/note", "-n", "kxc-proj-owned"], "").ok();
    let lines = [
        "ConfigMap kxc-proj-owned/note",
        "  parent      Project.cloud.kubexcloud.com/owned (ready)",
        "  definition  note",
        "  state       ready",
        "  input       ConfigMap default/site (note)",
    ];
    assert_eq!(said.lines().collect::<Vec<_>>(), lines);
    assert!(cluster.trellis(&["why", "configmap/site"], "").ok().contains("is no companion"));
    let legacy = cluster.trellis(&["why", "project/legacy"], "").ok();
    assert!(
        legacy.contains("\"note\" gives nothing: the parent is exempt: predates owners")
            && legacy.contains("\"never\" gives nothing"),
        "{legacy}"
    );

    let names = |arguments: &[&str]| {
        let tree = json_of(&cluster.trellis(&[&["status", "-o", "json"], arguments].concat(), ""));
        tree["parents"]
            .as_array()
            .unwrap()
            .iter()
            .map(|parent| parent["parent"].as_str().unwrap().replace(PROJECTS, ""))
            .collect::<Vec<_>>()
    };
    assert_eq!([names(&["bare"]), names(&["-l", "owner=web"])], [["/bare"], ["/owned"]]);
    let status = cluster.trellis(&["status"], "").ok();
    assert!(status.contains("Exception legacy: ") && !status.contains("SNI"), "{status}");

    cluster.delete(CONFIG_MAP.at("default", "site")).ok();
    cluster
        .trellis(&["why", "project/owned"], "")
        .failed("definition \"note\" waits: ConfigMap default/site does not exist");
    cluster.trellis(&["why", "cm/other", "-n", "kxc-proj-owned"], "").failed("  definition \"note\" waits");
    cluster.create(&config_map("default", "site")).ok();
}

fn progress_shows_only_on_a_terminal(cluster: &Cluster) {
    let screen = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&screen).and_then(|()| pty::unlockpt(&screen)).unwrap();
    let terminal = pty::ptsname(&screen, []).unwrap().into_string().unwrap();
    let terminal = fs::File::options().write(true).open(terminal).unwrap();
    let mut status = cluster.command(env!("CARGO_BIN_EXE_trellis"));
    status.arg("status").env("TERM", "xterm").env_remove("NO_COLOR").stdout(Stdio::piped()).stderr(terminal);
    let running = status.spawn().unwrap();
    drop(status);
    let mut shown = Vec::new();
    // On Linux, reading ends with an error when the terminal is closed.
    let _ = io::copy(&mut fs::File::from(screen), &mut shown);
    let (shown, printed) = (String::from_utf8(shown).unwrap(), running.wait_with_output().unwrap().stdout);
    assert!(shown.contains("listing companions: 0 of ") && shown.ends_with("\x1b[2K"), "{shown:?}");
    assert!(printed.starts_with(PROJECTS.as_bytes()));
    assert_eq!(cluster.trellis(&["status"], "").stderr, "");
}

fn a_home_is_told_from_the_namespace_of_trellis(cluster: &Cluster) {
    let values = cluster.file("values.json", "{}");
    cluster
        .trellis(&["diff", "-n", "kxc-proj-owned", "--values", values.to_str().unwrap()], "")
        .failed("warning: kxc-proj-owned is a parent's home, but --namespace must name");
}

/// An HTTP proxy that tunnels to the cluster, whatever it is asked for. Gives its URL and its count of tunnels.
fn start_tunnel(cluster: &Cluster) -> (String, Arc<AtomicUsize>) {
    let (listener, count) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    let (url, counted, target) = (
        format!("http://{}", listener.local_addr().unwrap()),
        count.clone(),
        cluster.url().replace("https://", ""),
    );
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            counted.fetch_add(1, Relaxed);
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(&target).unwrap();
            for (mut from, mut to) in
                [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
            {
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    (url, count)
}

fn it_is_a_kubectl_plugin_with_contexts_and_proxies(cluster: &Cluster) {
    let plugins = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_trellis"), plugins.path().join("kubectl-trellis"))
        .unwrap();
    let plugin = |arguments: &[&str]| {
        let mut shell = cluster.command("sh");
        run(
            shell
                .args(["-c", "PATH=$0:$PATH exec kubectl trellis \"$@\""])
                .arg(plugins.path())
                .args(arguments),
            "",
        )
    };
    assert!(plugin(&["audit", "--help"]).ok().contains("Usage: kubectl trellis audit"));
    let context = cluster.kubectl(&["config", "current-context"], "").ok();
    plugin(&["audit", "--context", context.trim()]).ok();
    plugin(&["audit", "--context", "elsewhere"]).failed("cannot use the context \"elsewhere\"");

    let (url, tunnels) = start_tunnel(cluster);
    let is_tunnelled = |kubeconfig: &Value, variables: &[(&str, &str)]| {
        let (mut command, before) = (cluster.command(env!("CARGO_BIN_EXE_trellis")), tunnels.load(Relaxed));
        for name in ["NO_PROXY", "no_proxy", "HTTPS_PROXY", "https_proxy"] {
            command.env_remove(name);
        }
        command.env("KUBECONFIG", cluster.file("kubeconfig", kubeconfig.to_string()));
        run(command.arg("audit").envs(variables.iter().copied()), "").ok();
        tunnels.load(Relaxed) > before
    };
    let plain = json_of(&cluster.kubectl(&["config", "view", "--raw", "--flatten", "-o", "json"], ""));
    let (mut proxied, mut far) = (plain.clone(), plain.clone());
    proxied["clusters"][0]["cluster"]["proxy-url"] = url.as_str().into();
    json_patch::merge(
        &mut far["clusters"][0]["cluster"],
        &json!({"server": "https://cluster.invalid", "tls-server-name": "127.0.0.1"}),
    );
    assert!(is_tunnelled(&proxied, &[]) && is_tunnelled(&far, &[("HTTPS_PROXY", &url)]));
    assert!(!is_tunnelled(&plain, &[("HTTPS_PROXY", &url), ("NO_PROXY", "127.0.0.1")]));
}

fn retry_after_is_honoured(cluster: &Cluster) {
    let proxy = cluster.proxy();
    let kubeconfig = cluster.account_kubeconfig("trellis", &proxy.url());
    let audit = || {
        let config = cluster.config_file();
        cluster.trellis(
            &["audit", "--config", config.to_str().unwrap(), "--kubeconfig", kubeconfig.to_str().unwrap()],
            "",
        )
    };
    let briefly = proxy.on_first(1, "GET", "/projects", Fault::RetryAfter(1));
    audit().ok();
    // That is past the call's deadline, so it is not sent again.
    let for_long = proxy.on("GET", "/projects", Fault::RetryAfter(3600));
    audit().failed("injected 429");
    assert_eq!((briefly.hits(), for_long.hits()), (1, 1));
}

fn a_certificate_of_version_1_is_named(cluster: &Cluster) {
    let mut kubeconfig =
        json_of(&cluster.kubectl(&["config", "view", "--raw", "--flatten", "-o", "json"], ""));
    let key = cluster.file("client.key", rcgen::KeyPair::generate().unwrap().serialize_pem());
    kubeconfig["users"][0]["user"] =
        json!({"client-certificate": checkout("tests/cluster/x509-version-1.crt"), "client-key": key});
    let kubeconfig = cluster.file("kubeconfig", kubeconfig.to_string());
    cluster
        .trellis(&["status", "--kubeconfig", kubeconfig.to_str().unwrap()], "")
        .failed("is X.509 version 1");
}

fn a_chart_makes_its_project_before_what_is_in_the_home(cluster: &Cluster) {
    for chart in ["project", "contents"] {
        cluster.helm(&["upgrade", "--install", chart, &format!("examples/two-charts/{chart}")], "").ok();
    }
    cluster.must_get(CONFIG_MAP.at("kxc-proj-shop", "settings"));
    let manual = fs::read_to_string(checkout("docs/how-to/gitops.md")).unwrap();
    let wait = manual.lines().find(|line| line.starts_with("kubectl wait")).unwrap();
    run(cluster.command("sh").args(["-c", wait]), "").ok();
}

fn an_api_that_is_down_is_named(cluster: &Cluster) {
    let spec = json!({"group": "net.example.com", "version": "v3", "groupPriorityMinimum": 1, "versionPriority": 1,
        "insecureSkipTLSVerify": true, "service": {"namespace": "default", "name": "absent"}});
    cluster.create(&json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v3.net.example.com"}, "spec": spec})).ok();
    eventually("it is down", || cluster.request("GET", "/apis/net.example.com/v3", None).code == 503);
    let widget = Kind { api_version: "net.example.com/v3", kind: "Widget", plural: "widgets" };
    let values = json!({"config": {"companions": [with(definition("extra", widget, json!({})), json!({"required": false}))]}});
    let values = cluster.file("values.json", values.to_string());
    for command in ["status", "diff"] {
        let said = cluster.trellis(&[command, "--values", values.to_str().unwrap()], "");
        assert!(
            said.code < 2 && said.stdout.contains("net.example.com/v3: ") && said.stdout.contains("/owned"),
            "{said}"
        );
    }
}
