//! `kube-system/cluster-identity`, which is created if it is absent and never changed.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;

use super::api::{Api, ApiError, CONFIG_MAPS, NAMESPACES};
use crate::{config::Config, kinds::shoot::companions::identity, object::Object};

const NAMESPACE: &str = "kube-system";
/// How long a read is relied on.
const LIFETIME: Duration = Duration::from_secs(30);

pub struct Identity {
    configured: String,
    known: Mutex<Option<(Instant, Arc<Value>)>>,
}

async fn read(api: &Api) -> Result<Option<Value>, ApiError> {
    api.get(&CONFIG_MAPS, Some(NAMESPACE), identity::NAME).await
}

impl Identity {
    pub fn new(config: &Config) -> Self {
        Self { configured: config.cluster_identity.clone(), known: Mutex::new(None) }
    }

    /// The ConfigMap, after creating it if it is absent.
    pub async fn ensure(&self, api: &Api) -> Result<Arc<Value>, ApiError> {
        let known = self.known.lock().clone();
        if let Some((_, config_map)) = known.as_ref().filter(|(read, _)| read.elapsed() < LIFETIME) {
            return Ok(config_map.clone());
        }
        let config_map = Arc::new(match read(api).await? {
            Some(found) => found,
            None => {
                let wanted = self.wanted(api, known.as_ref().map(|(_, earlier)| &**earlier)).await?;
                match api.create(&CONFIG_MAPS, &wanted).await {
                    Err(error) if error.is_conflict() => read(api).await?.ok_or(error)?,
                    created => created?,
                }
            }
        });
        *self.known.lock() = Some((Instant::now(), config_map.clone()));
        Ok(config_map)
    }

    /// The ConfigMap that the cluster has, or will get. It writes nothing.
    pub async fn foresee(&self, api: &Api) -> Result<Value, ApiError> {
        match read(api).await? {
            Some(found) => Ok(found),
            None => self.wanted(api, None).await,
        }
    }

    /// One that someone has deleted comes back as it was.
    async fn wanted(&self, api: &Api, earlier: Option<&Value>) -> Result<Value, ApiError> {
        let configured = Some(self.configured.as_str()).filter(|value| !value.is_empty());
        let value = match earlier.and_then(identity::value_of).or(configured) {
            Some(value) => value.to_owned(),
            None => {
                let namespace = api.get(&NAMESPACES, None, NAMESPACE).await?.unwrap_or_default();
                let missing = || ApiError::Transport(format!("it has no namespace {NAMESPACE}"));
                namespace.uid().ok_or_else(missing)?.into()
            }
        };
        let origin = earlier.and_then(|earlier| earlier.text("/data/origin")).unwrap_or("seed");
        Ok(identity::config_map(NAMESPACE, &value, origin))
    }
}
