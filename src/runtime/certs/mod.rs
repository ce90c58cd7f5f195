//! What lets the API server call this replica: a certificate that it trusts, and the validation path.
//!
//! ```text
//! files ------------------------------> leaf
//! Secret <-> keeper <-> registrations -> leaf (by `rotation`), validation path, readiness
//! ```

mod files;
mod keeper;
mod path;
pub mod registration;
mod rotation;
pub mod secret;
pub(super) mod settings;
mod x509;

use std::sync::Arc;

use arc_swap::{ArcSwap, ArcSwapOption};
use parking_lot::Mutex;
use rustls::{
    ServerConfig,
    crypto::CryptoProvider,
    server::{
        ClientHello, NoServerSessionStorage, ResolvesServerCert, WebPkiClientVerifier,
        danger::ClientCertVerifier,
    },
    sign::CertifiedKey,
};
use time::OffsetDateTime;

pub use self::files::Files;
use self::{files::Loader, keeper::Keeper, path::ValidationPath, settings::Certificates, x509::Leaf};
use crate::{
    base::message_error,
    cluster::{Api, ApiError},
    telemetry::{Checks, Health, METRICS},
};

message_error! {
    /// A certificate or key cannot be read, made or used.
    CertificateError
}

pub struct Credentials {
    tls: ArcSwap<ServerConfig>,
    leaf: Arc<CurrentLeaf>,
    pub path: ValidationPath,
}

/// Loads the files, starts the background work and registers its checks.
pub fn start(
    files: Files,
    settings: &Certificates,
    derives: bool,
    api: Option<Api>,
    namespace: &str,
    health: &Health,
) -> Result<Arc<Credentials>, CertificateError> {
    let leaf = Arc::<CurrentLeaf>::default();
    let tls = ArcSwap::new(tls_config(leaf.clone(), WebPkiClientVerifier::no_client_auth())?);
    let credentials = Arc::new(Credentials { tls, leaf, path: ValidationPath::new(api.is_some()) });
    // Until the registration is read. Without companions, a review has no effect to protect.
    credentials.path.allow_plain(files.pair.is_some() && !derives);
    let loader = Loader::new(files, credentials.clone())?;
    tokio::spawn(loader.run(Problem::new("certificate files", &health.healthy)));
    for checks in [&health.ready, &health.healthy] {
        let credentials = credentials.clone();
        checks.add("certificate", move || {
            Some(credentials.leaf()?.check_validity(OffsetDateTime::now_utc()).err()?.0)
        });
    }
    if let Some(api) = api {
        let keeper = Keeper::new(api, namespace, settings, credentials.clone());
        let standing = keeper.standing.clone();
        health.ready.add("registrations", move || standing.check_settled().err().map(|error| error.0));
        let watcher = keeper.watcher.clone();
        health.healthy.add("certificate watches", move || watcher.report());
        tokio::spawn(keeper.watcher.clone().report_each_second());
        tokio::spawn(keeper.run(Problem::new("registrations", &health.healthy)));
    }
    Ok(credentials)
}

impl Credentials {
    pub fn tls(&self) -> Arc<ServerConfig> {
        self.tls.load_full()
    }

    fn leaf(&self) -> Option<Arc<Leaf>> {
        self.leaf.0.load_full()
    }

    fn serve(&self, leaf: Leaf) {
        let end = leaf.certificate.not_after;
        self.leaf.0.store(Some(Arc::new(leaf)));
        let expiry = &METRICS.certificate_expiry_timestamp_seconds;
        expiry.get_or_create(&[("certificate", "serving")]).set(end.unix_timestamp());
        tracing::info!(until = %end, "serving a new certificate");
    }

    fn require_clients(&self, verifier: Arc<dyn ClientCertVerifier>) -> Result<(), CertificateError> {
        tls_config(self.leaf.clone(), verifier).map(|tls| self.tls.store(tls))
    }
}

/// The cryptography behind every TLS connection.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but it is what kube and rcgen use")]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn tls_config(
    leaf: Arc<CurrentLeaf>,
    clients: Arc<dyn ClientCertVerifier>,
) -> Result<Arc<ServerConfig>, CertificateError> {
    let builder =
        ServerConfig::builder_with_provider(provider().into()).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| format!("cannot set up TLS: {error}"))?;
    let mut config = builder.with_client_cert_verifier(clients).with_cert_resolver(leaf);
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    // The API server never resumes a session, and resuming would skip the client's certificate.
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Ok(Arc::new(config))
}

#[derive(Default)]
struct CurrentLeaf(ArcSwapOption<Leaf>);

impl ResolvesServerCert for CurrentLeaf {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.load().as_ref().map(|leaf| leaf.key.clone())
    }
}

impl std::fmt::Debug for CurrentLeaf {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("CurrentLeaf")
    }
}

/// What keeps a background task from its work. It shows in `/healthz`, and is logged when it changes.
struct Problem {
    subject: &'static str,
    current: Arc<Mutex<Option<String>>>,
}

impl Problem {
    fn new(subject: &'static str, checks: &Checks) -> Self {
        let current = Arc::new(Mutex::new(None));
        let shown = current.clone();
        checks.add(subject, move || shown.lock().clone());
        Self { subject, current }
    }

    fn report(&self, problem: Option<String>) {
        let before = std::mem::replace(&mut *self.current.lock(), problem.clone());
        METRICS.certificate_errors.inc_by(problem.is_some().into());
        match problem {
            _ if problem == before => {}
            Some(problem) => tracing::warn!(subject = self.subject, problem, "certificates need attention"),
            None => tracing::info!(subject = self.subject, "certificates are in order again"),
        }
    }
}

pub enum Failure {
    /// Another replica wrote first, which is no fault.
    Raced,
    Other(String),
}

impl Failure {
    fn of(attempt: String, error: ApiError) -> Self {
        if error.is_conflict() { Self::Raced } else { Self::Other(format!("{attempt}: {error}")) }
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Other(message)
    }
}

impl From<CertificateError> for Failure {
    fn from(error: CertificateError) -> Self {
        Self::Other(error.0)
    }
}
