//! Making, reading and verifying certificates. The time is always passed in.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose,
};
use rustls::{
    RootCertStore,
    client::{verify_server_cert_signed_by_trust_anchor, verify_server_name},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
    sign::CertifiedKey,
};
use time::OffsetDateTime;

use super::{CertificateError, provider};
use crate::base::short_sha256;

const CA_NAME: &str = "trellis-ca-";
/// Validity starts this much earlier, for API servers whose clock is behind.
const CLOCK_SKEW: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Certificate {
    /// First, so that certificates sort by it.
    pub not_after: OffsetDateTime,
    not_before: OffsetDateTime,
    der: Vec<u8>,
}

/// The CAs that a caller trusts.
pub type Bundle = BTreeSet<Certificate>;

impl Certificate {
    fn parse(der: &[u8]) -> Result<Self, CertificateError> {
        let (_, parsed) = x509_parser::parse_x509_certificate(der).map_err(|error| error.to_string())?;
        let validity = parsed.validity();
        let (not_before, not_after) = (validity.not_before.to_datetime(), validity.not_after.to_datetime());
        Ok(Self { not_after, not_before, der: der.into() })
    }

    /// Two thirds of its life are over. Its own lifetime counts if that is shorter, so replicas
    /// with different settings do not replace each other's CA without end.
    pub fn is_due(&self, lifetime: Duration, now: OffsetDateTime) -> bool {
        let own = Duration::try_from(self.not_after - self.not_before).unwrap_or_default();
        let usable = own.saturating_sub(CLOCK_SKEW).min(lifetime) * 2 / 3;
        now >= self.not_after || now - self.not_before >= CLOCK_SKEW + usable
    }

    pub fn is_own_ca(&self) -> bool {
        let parsed = x509_parser::parse_x509_certificate(&self.der);
        parsed.is_ok_and(|(_, parsed)| parsed.subject().to_string().starts_with(&format!("CN={CA_NAME}")))
    }

    fn pem(&self) -> String {
        let lines: Vec<String> = self.der.chunks(48).map(|chunk| BASE64_STANDARD.encode(chunk)).collect();
        format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
    }
}

/// Skips what is no certificate, as the API server does.
pub fn read_bundle(pem: &[u8]) -> Bundle {
    CertificateDer::pem_slice_iter(pem).filter_map(|der| Certificate::parse(&der.ok()?).ok()).collect()
}

pub fn write_bundle(bundle: &Bundle) -> String {
    bundle.iter().map(Certificate::pem).collect()
}

/// Every certificate of a file, in order. Unlike a bundle, it must be whole.
pub fn read_chain(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, CertificateError> {
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(chain) if chain.is_empty() => Err("it holds no PEM certificate".into()),
        Ok(chain) => Ok(chain),
        // The library's message quotes lines, and the file may hold a key.
        Err(_) => Err("its PEM is cut off or damaged".into()),
    }
}

/// A CA with its key.
pub struct Authority {
    pub certificate: Certificate,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    pub fn generate(lifetime: Duration, now: OffsetDateTime) -> Result<Self, rcgen::Error> {
        let key = KeyPair::generate()?;
        // Two CAs of one bundle must differ in name.
        let id = short_sha256(key.public_key_raw(), 12);
        let mut params = parameters(&format!("{CA_NAME}{id}"), Vec::new(), now, now + lifetime)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let certificate = Certificate::parse(params.self_signed(&key)?.der());
        let certificate = certificate.map_err(|_| rcgen::Error::CouldNotParseCertificate)?;
        Ok(Self { certificate, issuer: Issuer::new(params, key) })
    }

    /// `None` unless this is a CA and its own key.
    pub fn from_pem(certificate: &[u8], key: &[u8]) -> Option<Self> {
        let der = CertificateDer::from_pem_slice(certificate).ok()?;
        let key = KeyPair::from_pem(str::from_utf8(key).ok()?).ok()?;
        let (_, parsed) = x509_parser::parse_x509_certificate(&der).ok()?;
        if !parsed.is_ca() || *parsed.public_key().subject_public_key.data != *key.public_key_raw() {
            return None;
        }
        let issuer = Issuer::from_ca_cert_der(&der, key).ok()?;
        Some(Self { certificate: Certificate::parse(&der).ok()?, issuer })
    }

    /// The certificate and the key.
    pub fn to_pem(&self) -> (String, String) {
        (self.certificate.pem(), self.issuer.key().serialize_pem())
    }

    /// A serving certificate with a new key. It never outlives the CA.
    pub fn issue(
        &self,
        hosts: &BTreeSet<String>,
        lifetime: Duration,
        now: OffsetDateTime,
    ) -> Result<Leaf, CertificateError> {
        let sign = || {
            let key = KeyPair::generate()?;
            let end = (now + lifetime).min(self.certificate.not_after);
            let mut params = parameters("trellis", hosts.iter().cloned().collect(), now, end)?;
            params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
            params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
            params.use_authority_key_identifier_extension = true;
            Ok((params.signed_by(&key, &self.issuer)?, key))
        };
        let (certificate, key) = sign().map_err(|error: rcgen::Error| error.to_string())?;
        Leaf::new(vec![certificate.der().clone()], PrivateKeyDer::Pkcs8(key.serialize_der().into()))
    }
}

fn parameters(
    name: &str,
    hosts: Vec<String>,
    now: OffsetDateTime,
    end: OffsetDateTime,
) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    (params.not_before, params.not_after) = (now - CLOCK_SKEW, end);
    Ok(params)
}

/// A serving certificate with its chain and key.
pub struct Leaf {
    pub certificate: Certificate,
    pub key: Arc<CertifiedKey>,
}

impl Leaf {
    pub fn new(
        chain: Vec<CertificateDer<'static>>,
        key: PrivateKeyDer<'static>,
    ) -> Result<Self, CertificateError> {
        let key = CertifiedKey::from_der(chain, key, &provider()).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => "the key does not belong to the certificate".into(),
            error => error.to_string(),
        })?;
        let certificate = Certificate::parse(key.end_entity_cert().map_err(|error| error.to_string())?)?;
        Ok(Self { certificate, key: Arc::new(key) })
    }

    pub fn check_validity(&self, now: OffsetDateTime) -> Result<(), CertificateError> {
        let end = self.certificate.not_after;
        if now > end {
            Err(format!("the serving certificate expired on {}", end.date()).into())
        } else {
            Ok(())
        }
    }

    /// Why an API server that trusts `bundle` would refuse this leaf for `host`. Go accepts more
    /// than webpki does, so only what both refuse counts.
    pub fn check_trust(
        &self,
        bundle: &Bundle,
        host: &str,
        now: OffsetDateTime,
    ) -> Result<(), CertificateError> {
        let Some((leaf, intermediates)) = self.key.cert.split_first() else { return Ok(()) };
        let Ok(parsed) = ParsedCertificate::try_from(leaf) else { return Ok(()) };
        if ServerName::try_from(host).is_ok_and(|name| verify_server_name(&parsed, &name).is_err()) {
            return Err(format!("the serving certificate does not name {host}").into());
        }
        if bundle.contains(&self.certificate) {
            return Ok(());
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(bundle.iter().map(|root| root.der.as_slice().into()));
        let now = UnixTime::since_unix_epoch(Duration::from_secs(now.unix_timestamp().unsigned_abs()));
        let algorithms = provider().signature_verification_algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, algorithms) {
            Err(rustls::Error::InvalidCertificate(
                rustls::CertificateError::UnknownIssuer | rustls::CertificateError::BadSignature,
            )) => Err("its caBundle lacks the CA of the serving certificate".into()),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    fn now() -> OffsetDateTime {
        OffsetDateTime::from_unix_timestamp(1_800_000_000).unwrap()
    }

    fn authority(hours: u32) -> Authority {
        Authority::generate(hours * HOUR, now()).unwrap()
    }

    #[test]
    fn a_stored_ca_signs_leaves_that_only_its_bundle_trusts() {
        let (original, other) = (authority(9), authority(9));
        let (certificate, key) = original.to_pem();
        let stored = Authority::from_pem(certificate.as_bytes(), key.as_bytes()).unwrap();
        let hosts = ["trellis.trellis-system.svc", "127.0.0.1", "::1"].map(String::from).into();
        let leaf = stored.issue(&hosts, 100 * HOUR, now()).unwrap();
        assert!(stored.certificate.is_own_ca() && !leaf.certificate.is_own_ca());
        assert_eq!(leaf.certificate.not_after, now() + 9 * HOUR);
        let bundle = read_bundle(format!("junk\n{certificate}").as_bytes());
        for host in &hosts {
            assert_eq!(leaf.check_trust(&bundle, host, now()), Ok(()));
        }
        assert!(
            leaf.check_trust(&bundle, "other.svc", now()).unwrap_err().0.contains("does not name other.svc")
        );
        let untrusted = leaf.check_trust(&[other.certificate].into(), "::1", now());
        assert!(untrusted.unwrap_err().0.contains("lacks the CA"));
    }

    #[test]
    fn a_ca_with_another_key_is_damaged() {
        let ((certificate, _), (_, key)) = (authority(9).to_pem(), authority(9).to_pem());
        assert!(Authority::from_pem(certificate.as_bytes(), key.as_bytes()).is_none());
    }

    #[test]
    fn renewal_is_due_after_two_thirds_of_the_shorter_lifetime() {
        let certificate = authority(9).certificate;
        for (configured, age, due) in
            [(9, 5, false), (9, 6, true), (900, 5, false), (3, 1, false), (3, 2, true)]
        {
            assert_eq!(certificate.is_due(configured * HOUR, now() + age * HOUR), due, "{configured} {age}");
        }
    }
}
