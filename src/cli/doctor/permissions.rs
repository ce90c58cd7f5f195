//! Whether Trellis's service account may do what this configuration needs.

use futures::future::try_join_all;
use serde_json::json;

use super::{Fault, Finding, Installation, UPGRADE, unchecked};
use crate::{
    base::{DEPLOYMENTS, Object},
    cluster::{ApiError, Served},
    model::Permission,
    runtime::{self, certs::registration::Registration},
};

const ACCOUNT: &str = "trellis";

pub async fn check(installation: &Installation<'_>, registrations: &[Registration]) -> Vec<Finding> {
    let account = format!("ServiceAccount {}/{ACCOUNT}", installation.namespace);
    let lacking = match lacking(installation, registrations).await {
        Ok(lacking) if lacking.is_empty() => return vec![Ok(format!("{account} may do what it needs to"))],
        Ok(lacking) => lacking,
        Err(error) => return vec![Err(unchecked(&format!("the rights of {account}"), error))],
    };
    let fix = format!(
        "{UPGRADE}, which grants what `config` needs; a definition with an irregular plural needs the key \
         `resource`, and one with a computed role the key `bind`"
    );
    vec![Err(Fault::Permission.found(format!("{account} may not {}", lacking.join("; ")), fix))]
}

async fn lacking(
    installation: &Installation<'_>,
    registrations: &[Registration],
) -> Result<Vec<String>, ApiError> {
    let needs = runtime::permissions(&installation.catalog, has_own_ca(installation, registrations).await?);
    let mut lacking = Vec::new();
    for need in needs.into_iter().filter_map(|need| as_served(need, &installation.served)) {
        let answers =
            try_join_all(need.verbs.iter().map(|verb| is_allowed(installation, &need, verb))).await?;
        let denied = need.verbs.iter().zip(answers).filter(|(_, allowed)| !allowed);
        let denied: Vec<&str> = denied.map(|(verb, _)| *verb).collect();
        if !denied.is_empty() {
            lacking.push(format!("{} {}", denied.join(", "), target(&need, installation.namespace)));
        }
    }
    Ok(lacking)
}

/// Certificate files are a flag of the Deployment. Without a Deployment, the bundles have to tell.
async fn has_own_ca(
    installation: &Installation<'_>,
    registrations: &[Registration],
) -> Result<bool, ApiError> {
    let Some(deployment) =
        installation.api.get(&DEPLOYMENTS, Some(installation.namespace), "trellis").await?
    else {
        return Ok(!registrations.iter().flat_map(|found| &found.hooks).any(|hook| hook.has_foreign_ca()));
    };
    let containers = deployment.items("/spec/template/spec/containers");
    let mut arguments = containers.iter().flat_map(|container| container.items("/args"));
    Ok(!arguments.any(|argument| argument.as_str().is_some_and(|text| text.starts_with("--tls-cert-file"))))
}

/// With the plural that the cluster uses. `None` for a kind that it does not serve, which is not written either.
fn as_served(need: Permission, served: &Served) -> Option<Permission> {
    match served.knows(&need.resource.kind.api_version) {
        true => Some(Permission { resource: served.resource(&need.resource.kind)?, ..need }),
        false => Some(need),
    }
}

/// As `kubectl auth can-i` writes it.
fn target(need: &Permission, own_namespace: &str) -> String {
    let part = |lead, text: Option<&str>| text.map(|text| format!("{lead}{text}")).unwrap_or_default();
    [
        need.resource.qualified_name(),
        part("/", need.name.as_deref().or(need.subresource)),
        part(" in ", need.reach.namespace(own_namespace)),
    ]
    .concat()
}

async fn is_allowed(
    installation: &Installation<'_>,
    need: &Permission,
    verb: &str,
) -> Result<bool, ApiError> {
    let namespace = installation.namespace;
    let spec = json!({
        "user": format!("system:serviceaccount:{namespace}:{ACCOUNT}"),
        "groups": ["system:authenticated", "system:serviceaccounts", format!("system:serviceaccounts:{namespace}")],
        "resourceAttributes": {
            "verb": verb,
            "group": need.resource.kind.group(),
            "resource": need.resource.plural,
            "subresource": need.subresource,
            "name": need.name,
            "namespace": need.reach.namespace(namespace),
        },
    });
    installation.api.is_allowed(spec).await
}
