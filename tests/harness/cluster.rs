//! One throwaway control plane, and the chart on it.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    ops::Deref,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicUsize, Ordering},
};

use serde_json::{Value, json};

use super::{
    CONFIG_MAP, CRD, Client, Launch, Output, Proxy, Replica, SERVICE_ACCOUNT, TRELLIS_NAMESPACE, checkout,
    forwarder::Forwarder, program, run,
};

/// Derefs to the administrator's client, who is trusted.
pub struct Cluster {
    admin: Client,
    url: String,
    directory: PathBuf,
    script: Child,
    serial: AtomicUsize,
    pub(super) forwarder: Forwarder,
}

impl Cluster {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// `environment` is for `scripts/control-plane`, such as `SERVICE_RANGE`.
    pub fn start_with(environment: &[(&str, &str)]) -> Self {
        let directory = tempfile::Builder::new().prefix("trellis-").tempdir().unwrap().keep();
        let mut command = program(checkout("scripts/control-plane").to_str().unwrap());
        command.arg(&directory).envs(environment.iter().copied());
        let mut script = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut url = String::new();
        BufReader::new(script.stdout.take().unwrap()).read_line(&mut url).unwrap();
        assert!(url.starts_with("https://"), "the control plane did not start: {:?}", script.wait());
        Self {
            admin: Client::new(&directory.join("kubeconfig")),
            url: url.trim().into(),
            directory,
            script,
            serial: AtomicUsize::new(0),
            forwarder: Forwarder::start(),
        }
    }

    /// Kills the API server, and returns when the next one is ready.
    pub fn restart_api_server(&self) {
        self.order("restart");
    }

    pub fn snapshot_etcd(&self) {
        self.order("snapshot");
    }

    /// Puts etcd back to the snapshot, and restarts the API server and the controller manager.
    pub fn restore_etcd(&self) {
        self.order("restore");
    }

    fn order(&self, order: &str) {
        writeln!(self.script.stdin.as_ref().unwrap(), "{order}").unwrap();
        super::eventually(&format!("the {order} is done"), || fs::remove_file(self.directory.join("done")));
    }

    /// Writes an object straight into etcd, with its UID, `managedFields` and status, as if it had always been there.
    pub fn plant(&self, key: &str, object: &Value) {
        let mut etcdctl = program("etcdctl");
        etcdctl.current_dir(&self.directory).env("ETCDCTL_API", "3");
        run(etcdctl.args(["--endpoints", "unix://etcd:1", "put", key]), &object.to_string()).ok();
    }

    /// The parent of etcd, the API server and the controller manager.
    pub fn pid(&self) -> u32 {
        self.script.id()
    }

    /// The API server's.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Holds `ca.crt` and the programs' logs, and is removed with the cluster.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// The administrator's.
    pub fn kubeconfig(&self) -> PathBuf {
        self.directory.join("kubeconfig")
    }

    /// A number that this cluster has not given out before.
    pub fn serial(&self) -> usize {
        self.serial.fetch_add(1, Ordering::Relaxed)
    }

    /// A new file, whose name ends in `name`.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.directory.join(format!("{}-{name}", self.serial()));
        fs::write(&path, content).unwrap();
        path
    }

    /// A program that reaches this cluster as its administrator.
    pub fn command(&self, name: &str) -> Command {
        let mut command = program(name);
        command.env("KUBECONFIG", self.kubeconfig()).env("HOME", &self.directory);
        command.env("KUBECACHEDIR", self.directory.join("cache"));
        command
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str], stdin: &str) -> Output {
        run(self.command("kubectl").args(arguments), stdin)
    }

    #[track_caller]
    pub fn helm(&self, arguments: &[&str], stdin: &str) -> Output {
        run(self.command("helm").args(arguments), stdin)
    }

    /// One of Trellis's commands that end, such as `status`, as the administrator.
    #[track_caller]
    pub fn trellis(&self, arguments: &[&str], stdin: &str) -> Output {
        run(self.command(env!("CARGO_BIN_EXE_trellis")).args(arguments), stdin)
    }

    /// Leads to the running replicas, as a Service would. It is the default of `webhook.url`.
    pub fn webhook_url(&self) -> String {
        format!("https://{}", self.forwarder.address())
    }

    /// `helm upgrade --install`, with no waiting. Values are not carried over from an earlier call.
    pub fn try_install(&self, values: Value) -> Output {
        let url = format!("webhook: {{url: '{}'}}", self.webhook_url());
        let mut helm = self.command("helm");
        helm.args([
            "upgrade",
            "--install",
            "trellis",
            "charts/trellis",
            "--create-namespace",
            "--reset-values",
        ]);
        helm.args(["-n", TRELLIS_NAMESPACE, "-f"]).arg(self.file("values.yaml", url));
        run(helm.arg("-f-"), &values.to_string())
    }

    /// Installs or upgrades the chart, and waits until the API server uses all of it.
    #[track_caller]
    pub fn install(&self, values: Value) {
        self.try_install(values).ok();
        for crd in self.list(format!("{}?labelSelector=app.kubernetes.io/name=trellis", CRD.all())) {
            self.wait_until_served(&crd);
        }
        self.settle();
    }

    /// Installs the chart and starts one replica.
    #[track_caller]
    pub fn run_trellis(&self, values: Value) -> Replica<'_> {
        self.install(values);
        self.start_trellis()
    }

    /// Starts a replica and waits until it is ready.
    #[track_caller]
    pub fn start_trellis(&self) -> Replica<'_> {
        self.launch().start()
    }

    /// For a replica with a proxy, more flags or a port of its own.
    pub fn launch(&self) -> Launch<'_> {
        Launch::new(self)
    }

    /// A fault proxy in front of the API server. Give it to `Launch::through`.
    pub fn proxy(&self) -> Proxy {
        Proxy::start(&self.kubeconfig())
    }

    /// What the chart's ConfigMap holds now, as a file.
    pub fn config_file(&self) -> PathBuf {
        let map = self.must_get(CONFIG_MAP.at(TRELLIS_NAMESPACE, "trellis"));
        self.file("config.yaml", map["data"]["config.yaml"].as_str().unwrap())
    }

    /// A kubeconfig for a service account in Trellis's namespace, that leads to `server`.
    pub fn account_kubeconfig(&self, account: &str, server: &str) -> PathBuf {
        let path = format!("{}/token", SERVICE_ACCOUNT.at(TRELLIS_NAMESPACE, account));
        let request = json!({"spec": {"expirationSeconds": 86400}});
        let token = self.request("POST", &path, Some(("application/json", &request))).ok();
        let cluster = json!({"server": server, "certificate-authority": self.directory.join("ca.crt")});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token["status"]["token"]}}],
        });
        self.file("kubeconfig", config.to_string())
    }
}

impl Deref for Cluster {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.admin
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Waiting closes the script's input, which is its sign to stop.
        let _ = self.script.wait();
    }
}
