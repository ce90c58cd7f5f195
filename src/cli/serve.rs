//! `trellis serve`.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    process::ExitCode,
};

use tokio::{
    net::TcpListener,
    signal::unix::{Signal, SignalKind, signal},
};
use tracing_subscriber::{EnvFilter, filter::LevelFilter};

use super::{ClusterOptions, ConfigOptions, Outcome};
use crate::{
    base::{FormatError, Span},
    cli::CommandError,
    cluster::Api,
    config::Config,
    runtime::{
        certs::{self, Files},
        engine::{Engine, LONGEST_REVIEW},
        server::{Server, admin},
    },
    telemetry::Health,
};

/// Each worker has a heap of its own, and two answer more reviews than an API server can send.
const WORKERS: usize = 2;

/// Run the webhook and the reconciler
#[derive(clap::Args)]
pub struct Options {
    /// The configuration file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    cluster: ClusterOptions,
    /// Where to serve reviews, over TLS
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:10250", value_parser = address)]
    listen: SocketAddr,
    /// Where to serve /livez, /readyz, /healthz and /metrics, in plain HTTP
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8080", value_parser = address)]
    metrics_listen: SocketAddr,
    /// The serving certificate and its chain, in PEM. Without it, Trellis keeps a CA of its own
    #[arg(long, value_name = "FILE", requires = "tls_key_file")]
    tls_cert_file: Option<PathBuf>,
    /// The key of that certificate, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    tls_key_file: Option<PathBuf>,
    /// Accept only callers with a certificate from one of these CAs, in PEM
    #[arg(long, value_name = "FILE")]
    client_ca_file: Option<PathBuf>,
    /// How long to go on accepting connections after SIGTERM
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = span)]
    shutdown_delay: Span,
}

/// Also takes `:PORT` and `localhost:PORT`, as Go programs do.
fn address(text: &str) -> Result<SocketAddr, FormatError> {
    let full = match text.rsplit_once(':') {
        Some(("", port)) => format!("0.0.0.0:{port}"),
        Some(("localhost", port)) => format!("127.0.0.1:{port}"),
        _ => text.into(),
    };
    full.parse().map_err(|_| "write an IP address and a port, like 0.0.0.0:10250 or [::]:10250".into())
}

fn span(text: &str) -> Result<Span, FormatError> {
    Span::try_from(text.to_owned())
}

pub fn run(options: Options) -> Outcome {
    let config = ConfigOptions { config: options.config.clone(), values: Vec::new() }.load()?;
    start_logging();
    for warning in config.warnings() {
        tracing::warn!(warning, "the configuration is unwise");
    }
    let workers = std::thread::available_parallelism().map_or(1, usize::from).min(WORKERS);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build();
    let runtime = runtime.map_err(|error| format!("cannot start: {error}"))?;
    let outcome = runtime.block_on(serve(options, config));
    // A name look-up that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

fn start_logging() {
    let filter = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env_lossy();
    let logs = tracing_subscriber::fmt().json().flatten_event(true).with_writer(std::io::stderr);
    logs.log_internal_errors(false).with_env_filter(filter).init();
}

async fn serve(options: Options, config: Config) -> Outcome {
    let mut signals = Signals::new().map_err(|error| format!("cannot handle signals: {error}"))?;
    let api = connect(&options, &config).await?;
    let (listener, listen) = bind(options.listen, "--listen").await?;
    let (admin_listener, metrics_listen) = bind(options.metrics_listen, "--metrics-listen").await?;
    let (namespace, health) = (&options.cluster.namespace, Health::default());
    let files =
        Files { pair: options.tls_cert_file.zip(options.tls_key_file), client_ca: options.client_ca_file };
    let credentials =
        certs::start(files, &config.certificates, config.derive, api.clone(), namespace, &health)
            .map_err(|error| error.0)?;
    let engine = Engine::start(config.catalog(), config.settings(), api, namespace, &health);
    let server = Server::new(engine, credentials, config.limits.clone());
    let asked = server.clone();
    health.ready.add("server", move || asked.is_draining().then(|| "shutting down".into()));

    let serving = tokio::spawn(server.clone().serve(listener));
    tokio::spawn(admin::serve(admin_listener, health));
    tracing::info!(version = env!("CARGO_PKG_VERSION"), %listen, %metrics_listen, "serving");

    signals.next().await;
    tracing::info!("shutting down");
    let delay = options.shutdown_delay.0;
    let finish = async { tokio::join!(server.shut_down(delay), serving) };
    tokio::select! {
        finished = tokio::time::timeout(delay.saturating_add(LONGEST_REVIEW), finish) => {
            tracing::info!(drained = finished.is_ok(), "stopped");
            Ok(ExitCode::SUCCESS)
        }
        () = signals.next() => {
            tracing::warn!("aborted by a second signal");
            Ok(ExitCode::FAILURE)
        }
    }
}

/// Only defaulting and validating, with given certificates, needs no cluster. One that is
/// configured but unusable is still an error.
async fn connect(options: &Options, config: &Config) -> Result<Option<Api>, CommandError> {
    let is_set = |variable| std::env::var_os(variable).is_some_and(|value| !value.is_empty());
    let is_named = options.cluster.connection.kubeconfig.is_some()
        || options.cluster.connection.context.is_some()
        || is_set("KUBERNETES_SERVICE_HOST") && Path::new("/var/run/secrets/kubernetes.io").exists();
    match options.cluster.connect().await {
        Err(_) if !config.derive && options.tls_cert_file.is_some() && !is_named => {
            tracing::info!("found no cluster, so serving without one");
            Ok(None)
        }
        connected => connected.map(Some),
    }
}

async fn bind(address: SocketAddr, flag: &str) -> Result<(TcpListener, SocketAddr), CommandError> {
    let unusable = |error| format!("cannot listen on {address}: {error}; choose another with {flag}");
    let listener = TcpListener::bind(address).await.map_err(unusable)?;
    let bound = listener.local_addr().map_err(unusable)?;
    Ok((listener, bound))
}

struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    fn new() -> std::io::Result<Self> {
        Ok(Self { terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())? })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}
