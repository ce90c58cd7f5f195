//! The real binary, with certificate files and no cluster.

use std::{
    fs,
    net::SocketAddr,
    path::PathBuf,
    process::{Child, Command, ExitStatus},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{Ca, Endpoint, Pair, until};

/// A folder with `tls.crt`, `tls.key` and `config.yaml`.
pub struct Workspace {
    directory: tempfile::TempDir,
    pub ca: Ca,
}

/// Killed when dropped.
pub struct Standalone {
    pub workspace: Workspace,
    pub endpoint: Endpoint,
    admin: SocketAddr,
    process: Child,
}

impl Workspace {
    pub fn new(mut config: Value) -> Self {
        let workspace = Self { directory: tempfile::tempdir().unwrap(), ca: Ca::new("serving") };
        json_patch::merge(&mut config, &json!({"derive": false}));
        workspace.write("config.yaml", &config.to_string());
        workspace.write_pair(&workspace.ca.issue("127.0.0.1"));
        workspace
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Replaces the file in one step.
    pub fn write(&self, name: &str, content: &str) {
        fs::write(self.path("next"), content).unwrap();
        fs::rename(self.path("next"), self.path(name)).unwrap();
    }

    pub fn write_pair(&self, pair: &Pair) {
        self.write("tls.crt", &pair.certificate);
        self.write("tls.key", &pair.key);
    }

    /// It can find no cluster.
    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_trellis"));
        command.current_dir(self.path("")).env("HOME", self.path(""));
        for variable in ["KUBECONFIG", "KUBERNETES_SERVICE_HOST", "RUST_LOG"] {
            command.env_remove(variable);
        }
        command.args(["serve", "--config=config.yaml", "--tls-cert-file=tls.crt", "--tls-key-file=tls.key"]);
        command.args(["--listen=127.0.0.1:0", "--metrics-listen=127.0.0.1:0"]);
        command
    }

    pub async fn start(self, arguments: &[&str]) -> Standalone {
        let log = fs::File::create(self.path("log")).unwrap();
        let process = self.command().args(arguments).stderr(log).spawn().unwrap();
        let unknown = SocketAddr::from(([127, 0, 0, 1], 0));
        let endpoint = Endpoint::new(unknown, self.ca.pem());
        let mut server = Standalone { workspace: self, endpoint, admin: unknown, process };
        until("Trellis listens", async || {
            assert_eq!(server.process.try_wait().unwrap(), None, "{}", server.log());
            let log = server.log();
            let mut lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            let Some(line) = lines.find(|line| line["message"] == "serving") else { return false };
            server.endpoint.address = line["listen"].as_str().unwrap().parse().unwrap();
            server.admin = line["metrics_listen"].as_str().unwrap().parse().unwrap();
            true
        })
        .await;
        until("Trellis is ready", async || server.probe("/readyz").await.0 == 200).await;
        server
    }
}

impl Standalone {
    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.workspace.path("log")).unwrap()
    }

    pub fn terminate(&self) {
        kill_process(Pid::from_child(&self.process), Signal::TERM).unwrap();
    }

    pub async fn exit(&mut self) -> ExitStatus {
        until("Trellis ends", async || self.process.try_wait().unwrap().is_some()).await;
        self.process.wait().unwrap()
    }

    /// The code and text of a GET on the plain port.
    pub async fn probe(&self, path: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(self.admin).await.unwrap();
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).await.unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.into())
    }

    /// The value of a series, written with its labels.
    pub async fn metric(&self, series: &str) -> u64 {
        let metrics = self.probe("/metrics").await.1;
        metrics.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok()).unwrap_or(0)
    }

    pub async fn rejections(&self, reason: &str) -> u64 {
        self.metric(&format!("trellis_http_rejections_total{{reason=\"{reason}\"}}")).await
    }
}

impl Drop for Standalone {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
