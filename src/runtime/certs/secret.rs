//! The Secret that replicas share: `ca.crt` and `ca.key`, in PEM.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use time::OffsetDateTime;

use super::{Failure, x509::Authority};
use crate::{
    base::{Object, Resource, set},
    cluster::Api,
};

pub const NAME: &str = crate::base::CA_SECRET_NAME;
pub static SECRETS: Resource = Resource::fixed("v1", "Secret", "secrets");

/// The stored CA, after replacing one that is missing, damaged or due. Of racing replicas one wins,
/// and the others get a conflict.
pub async fn load(api: &Api, namespace: &str, lifetime: Duration) -> Result<Authority, Failure> {
    let failed = |verb, error| Failure::of(format!("cannot {verb} Secret {namespace}/{NAME}"), error);
    let found = api.get(&SECRETS, Some(namespace), NAME).await.map_err(|error| failed("read", error))?;
    let now = OffsetDateTime::now_utc();
    let reason = match found.as_ref().map(read) {
        Some(Some(stored)) if !stored.certificate.is_due(lifetime, now) => return Ok(stored),
        Some(Some(_)) => "due",
        Some(None) => "damaged",
        None => "missing",
    };
    let fresh = Authority::generate(lifetime, now).map_err(|error| format!("cannot make a CA: {error}"))?;
    let (certificate, key) = fresh.to_pem();
    let mut secret = found.clone().unwrap_or_else(|| {
        let metadata =
            json!({"name": NAME, "namespace": namespace, "labels": {"app.kubernetes.io/name": "trellis"}});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
    });
    set(&mut secret, &["data", "ca.crt"], BASE64_STANDARD.encode(certificate));
    set(&mut secret, &["data", "ca.key"], BASE64_STANDARD.encode(key));
    let written = match found {
        Some(_) => api.replace(&SECRETS, &secret).await,
        None => api.create(&SECRETS, &secret).await,
    };
    written.map_err(|error| failed("write", error))?;
    tracing::info!(reason, "made a new CA");
    Ok(fresh)
}

fn read(secret: &Value) -> Option<Authority> {
    let entry = |pointer| BASE64_STANDARD.decode(secret.text(pointer)?).ok();
    Authority::from_pem(&entry("/data/ca.crt")?, &entry("/data/ca.key")?)
}
