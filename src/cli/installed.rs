//! The configuration that the chart has installed.

use super::parse_config;
use crate::{base::CONFIG_MAPS, cluster::Api, config::Config};

/// Each with a sentence that names the ConfigMap.
pub enum Fault {
    Unread(String),
    Missing(String),
    Invalid(String),
}

pub async fn config(api: &Api, namespace: &str) -> Result<Config, Fault> {
    let name = format!("ConfigMap {namespace}/trellis");
    let found = api.get(&CONFIG_MAPS, Some(namespace), "trellis").await;
    let found = found.map_err(|error| Fault::Unread(format!("cannot read {name}: {error}")))?;
    let found = found.ok_or_else(|| Fault::Missing(format!("{name} does not exist")))?;
    let text = found["data"]["config.yaml"].as_str();
    let text = text.ok_or_else(|| Fault::Missing(format!("{name} has no config.yaml")))?;
    parse_config(text).map_err(|error| Fault::Invalid(format!("{name}: {error}")))
}
