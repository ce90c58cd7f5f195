//! Certificates from files, reloaded while the server runs.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use rustls::{
    RootCertStore,
    pki_types::{PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};
use time::OffsetDateTime;

use super::{
    CertificateError, Credentials, Problem, provider,
    x509::{Leaf, read_chain},
};

/// Polling sees every way to replace a file, the kubelet's swap of a link included.
const PERIOD: Duration = Duration::from_millis(500);

pub struct Files {
    /// The certificate and the key.
    pub pair: Option<(PathBuf, PathBuf)>,
    pub client_ca: Option<PathBuf>,
}

pub struct Loader {
    files: Files,
    credentials: Arc<Credentials>,
    loaded_pair: Option<(Vec<u8>, Vec<u8>)>,
    loaded_client_ca: Option<Vec<u8>>,
}

impl Loader {
    /// Fails unless every file is usable now.
    pub fn new(files: Files, credentials: Arc<Credentials>) -> Result<Self, CertificateError> {
        let mut loader = Self { files, credentials, loaded_pair: None, loaded_client_ca: None };
        loader.load().map(|()| loader)
    }

    pub async fn run(mut self, problem: Problem) {
        while self.files.pair.is_some() || self.files.client_ca.is_some() {
            tokio::time::sleep(PERIOD).await;
            problem.report(self.load().err().map(|error| format!("{error}; the last good one stays in use")));
        }
    }

    fn load(&mut self) -> Result<(), CertificateError> {
        self.load_pair().and(self.load_client_ca())
    }

    fn load_pair(&mut self) -> Result<(), CertificateError> {
        let Some((certificate, key)) = &self.files.pair else { return Ok(()) };
        let pem = (read(certificate)?, read(key)?);
        if self.loaded_pair.as_ref() == Some(&pem) {
            return Ok(());
        }
        let chain = read_chain(&pem.0).map_err(unusable(certificate))?;
        let private = PrivateKeyDer::from_pem_slice(&pem.1)
            .map_err(|_| unusable(key)("it holds no unencrypted PEM key".into()))?;
        let leaf = Leaf::new(chain, private).map_err(unusable(certificate))?;
        leaf.check_validity(OffsetDateTime::now_utc()).map_err(unusable(certificate))?;
        self.credentials.serve(leaf);
        // The registrations may not trust the new one.
        self.credentials.path.reread.notify_one();
        self.loaded_pair = Some(pem);
        Ok(())
    }

    fn load_client_ca(&mut self) -> Result<(), CertificateError> {
        let Some(file) = &self.files.client_ca else { return Ok(()) };
        let pem = read(file)?;
        if self.loaded_client_ca.as_ref() == Some(&pem) {
            return Ok(());
        }
        let mut roots = RootCertStore::empty();
        for root in read_chain(&pem).map_err(unusable(file))? {
            roots.add(root).map_err(|error| unusable(file)(error.to_string().into()))?;
        }
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider().into()).build();
        self.credentials
            .require_clients(verifier.map_err(|error| unusable(file)(error.to_string().into()))?)?;
        tracing::info!(file = %file.display(), "loaded the client CAs");
        self.loaded_client_ca = Some(pem);
        Ok(())
    }
}

fn read(file: &Path) -> Result<Vec<u8>, CertificateError> {
    std::fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()).into())
}

fn unusable(file: &Path) -> impl Fn(CertificateError) -> CertificateError {
    move |why| format!("cannot use {}: {why}", file.display()).into()
}
