//! `trellis serve` as a process, with the chart's configuration and service account.

use std::{
    ffi::{OsStr, OsString},
    fs,
    io::{Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    path::PathBuf,
    process::{Child, ExitStatus, Stdio},
    sync::atomic::{AtomicU32, Ordering},
};

use rustix::process::{Pid, Signal, kill_process};

use super::{Cluster, PATIENCE, Proxy, TRELLIS_NAMESPACE, eventually, program};

/// A port below the range that the kernel hands out, so that nothing takes it before it is used.
pub fn free_port() -> u16 {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let next = || (std::process::id() % 20 * 450 + TRIED.fetch_add(1, Ordering::Relaxed)) % 9000 + 11000;
    let ports = std::iter::repeat_with(next).take(9000).map(|port| u16::try_from(port).unwrap());
    ports.into_iter().find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

/// How to start a replica.
#[derive(Clone)]
pub struct Launch<'a> {
    cluster: &'a Cluster,
    server: String,
    port: u16,
    namespace: String,
    arguments: Vec<OsString>,
    environment: Vec<(String, String)>,
}

impl<'a> Launch<'a> {
    pub(super) fn new(cluster: &'a Cluster) -> Self {
        let (server, port) = (cluster.url().into(), free_port());
        let namespace = TRELLIS_NAMESPACE.into();
        Self { cluster, server, port, namespace, arguments: Vec::new(), environment: Vec::new() }
    }

    /// Its calls to the API server go through the proxy.
    pub fn through(self, proxy: &Proxy) -> Self {
        Self { server: proxy.url(), ..self }
    }

    /// For a `webhook.url` that names the replica itself, with no forwarder between.
    pub fn port(self, port: u16) -> Self {
        Self { port, ..self }
    }

    /// For a second installation. It needs rights on a Lease and a Secret there.
    pub fn namespace(self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    /// `--shutdown-delay` is 0s unless it is given.
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.arguments.push(argument.as_ref().into());
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Starts it, and waits until it is ready and the API server has the CA that it published.
    #[track_caller]
    pub fn start(self) -> Replica<'a> {
        let mut replica = self.spawn();
        replica.wait_until_ready();
        replica.launch.cluster.settle_webhooks();
        replica
    }

    /// Starts it with no waiting. It gets no calls before `wait_until_ready`.
    pub fn spawn(self) -> Replica<'a> {
        let mut replica = Replica {
            name: format!("trellis-{}", self.cluster.serial()),
            log: self.cluster.file("trellis.log", ""),
            metrics_port: free_port(),
            process: None,
            launch: self,
        };
        replica.spawn();
        replica
    }
}

/// Killed when dropped. A failing test shows the end of its log.
pub struct Replica<'a> {
    launch: Launch<'a>,
    name: String,
    log: PathBuf,
    metrics_port: u16,
    process: Option<Child>,
}

impl Replica<'_> {
    /// Where it serves TLS.
    pub fn address(&self) -> SocketAddr {
        ([127, 0, 0, 1], self.launch.port).into()
    }

    pub fn metrics_address(&self) -> SocketAddr {
        ([127, 0, 0, 1], self.metrics_port).into()
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("the replica runs").id()
    }

    fn spawn(&mut self) {
        let Launch { cluster, server, namespace, arguments, environment, .. } = &self.launch;
        let mut command = program(env!("CARGO_BIN_EXE_trellis"));
        command.args(["serve", "--namespace", namespace]).args(arguments);
        command.arg("--config").arg(cluster.config_file());
        command.arg("--kubeconfig").arg(cluster.account_kubeconfig("trellis", server));
        command.arg(format!("--listen={}", self.address()));
        command.arg(format!("--metrics-listen={}", self.metrics_address()));
        if !arguments.iter().any(|argument| argument.to_string_lossy().starts_with("--shutdown-delay")) {
            command.arg("--shutdown-delay=0s");
        }
        command.env("POD_NAME", &self.name).envs(environment.iter().cloned());
        let log = fs::File::options().append(true).open(&self.log).unwrap();
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        self.process = Some(command.spawn().unwrap());
        fs::write(self.pid_file(), "").unwrap();
    }

    /// Has the control plane kill the process if the test's own is killed.
    fn pid_file(&self) -> PathBuf {
        self.launch.cluster.directory().join("children").join(self.pid().to_string())
    }

    /// Waits for `/readyz`, and then routes calls to it.
    #[track_caller]
    pub fn wait_until_ready(&mut self) {
        eventually("Trellis is ready", || {
            let exit = self.process.as_mut().expect("the replica runs").try_wait().unwrap();
            assert_eq!(exit, None, "Trellis ended");
            match self.probe("/readyz") {
                Some((200, _)) => Ok(()),
                other => Err(format!("{other:?}")),
            }
        });
        self.route(true);
    }

    /// Whether new connections to the cluster's `webhook_url` may go to it.
    pub fn route(&self, routed: bool) {
        self.launch.cluster.forwarder.route(self.address(), routed);
    }

    /// Such as `Signal::TERM`, `STOP` or `CONT`. Does not wait.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.process.as_ref().expect("the replica runs")), signal).unwrap();
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        let process = self.process.as_mut().expect("the replica runs");
        let status = eventually("Trellis ends", || process.try_wait().unwrap());
        self.kill();
        status
    }

    /// Ends it as Kubernetes does: no new connections, then SIGTERM.
    #[track_caller]
    pub fn stop(&mut self) -> ExitStatus {
        self.route(false);
        self.signal(Signal::TERM);
        self.wait_for_exit()
    }

    /// SIGKILL, if it still runs.
    pub fn kill(&mut self) {
        self.route(false);
        if self.process.is_some() {
            let _ = fs::remove_file(self.pid_file());
        }
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Stops it if it runs, and starts it with what the ConfigMap holds now. Its log goes on.
    #[track_caller]
    pub fn restart(&mut self) {
        if self.process.is_some() {
            self.stop();
        }
        self.spawn();
        self.wait_until_ready();
        self.launch.cluster.settle_webhooks();
    }

    pub fn logs(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into()
    }

    /// The code and text of a GET on the plain port, if it answers.
    pub fn probe(&self, path: &str) -> Option<(u16, String)> {
        let mut stream = TcpStream::connect(self.metrics_address()).ok()?;
        stream.set_read_timeout(Some(PATIENCE)).ok()?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: trellis\r\n\r\n").as_bytes()).ok()?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer).ok()?;
        let (head, body) = answer.split_once("\r\n\r\n")?;
        Some((head.split(' ').nth(1)?.parse().ok()?, body.into()))
    }

    pub fn metrics(&self) -> String {
        self.probe("/metrics").expect("Trellis serves metrics").1
    }

    /// The sum of the samples that have these labels: `metric("trellis_repairs_total", &[("kind", "Service")])`.
    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let matches = |series: &str| {
            series.split('{').next() == Some(name)
                && labels.iter().all(|(label, value)| series.contains(&format!("{label}=\"{value}\"")))
        };
        let metrics = self.metrics();
        let samples = metrics.lines().filter_map(|line| line.rsplit_once(' '));
        samples.filter(|(series, _)| matches(series)).map(|(_, value)| value.parse::<f64>().unwrap()).sum()
    }

    #[track_caller]
    pub fn wait_for_gauge(&self, name: &str, value: usize) {
        eventually(&format!("{name} is {value}"), || {
            let now = self.metric(name, &[]);
            if now == value as f64 { Ok(()) } else { Err(now) }
        });
    }
}

impl Drop for Replica<'_> {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let logs = self.logs();
            let lines: Vec<_> = logs.lines().collect();
            eprintln!(
                "--- the end of {}'s log\n{}",
                self.name,
                lines[lines.len().saturating_sub(40)..].join("\n")
            );
        }
    }
}
