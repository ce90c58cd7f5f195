//! The webhook registrations, as far as they say how Trellis is called.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::x509::{Bundle, Certificate, read_bundle, write_bundle};
use crate::base::{Object, Resource, VALIDATING, set};

pub struct Registration {
    pub resource: &'static Resource,
    pub object: Value,
    pub hooks: Vec<Hook>,
}

/// One entry of `webhooks`.
#[derive(Clone, PartialEq)]
pub struct Hook {
    /// The name that the API server expects in the certificate.
    pub host: String,
    /// The namespace and name of the Service, unless there is a URL.
    pub service: Option<(String, String)>,
    pub path: Option<String>,
    pub bundle: Bundle,
}

impl Registration {
    pub fn new(resource: &'static Resource, object: Value) -> Self {
        let hooks = object.items("/webhooks").iter().map(|hook| Hook::new(&hook["clientConfig"])).collect();
        Self { resource, object, hooks }
    }

    pub fn validates(&self) -> bool {
        *self.resource == VALIDATING
    }

    /// A merge patch that changes only the `caBundle` and `path` in which `wanted` differs. The API
    /// server gives the writer only the fields that changed, so Helm keeps all others.
    pub fn patch(&self, wanted: &[Hook]) -> Value {
        let mut webhooks = self.object.items("/webhooks").to_vec();
        for ((webhook, found), wanted) in webhooks.iter_mut().zip(&self.hooks).zip(wanted) {
            if wanted.bundle != found.bundle {
                set(
                    webhook,
                    &["clientConfig", "caBundle"],
                    BASE64_STANDARD.encode(write_bundle(&wanted.bundle)),
                );
            }
            if wanted.path != found.path {
                set(webhook, &["clientConfig", "service", "path"], wanted.path.clone());
            }
        }
        json!({"webhooks": webhooks})
    }
}

impl std::fmt::Display for Registration {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.resource.kind.named(None, self.object.name()).fmt(f)
    }
}

/// A message that can be logged or passed around.
pub fn without_paths<'a>(message: String, hooks: impl IntoIterator<Item = &'a Hook>) -> String {
    let paths = hooks.into_iter().filter_map(|hook| hook.path.as_deref());
    let secret = paths.filter(|path| path.strip_suffix("/validate").is_some_and(|secret| !secret.is_empty()));
    secret.fold(message, |message, path| message.replace(path, "/<secret>/validate"))
}

impl Hook {
    /// Its bundle holds CAs, and Trellis made none of them.
    pub fn has_foreign_ca(&self) -> bool {
        !self.bundle.is_empty() && !self.bundle.iter().any(Certificate::is_own_ca)
    }

    fn new(client: &Value) -> Self {
        let pem = client.text("/caBundle").and_then(|encoded| BASE64_STANDARD.decode(encoded).ok());
        let bundle = read_bundle(&pem.unwrap_or_default());
        if let Some((namespace, name)) = client.text("/service/namespace").zip(client.text("/service/name")) {
            return Self {
                host: format!("{name}.{namespace}.svc"),
                service: Some((namespace.into(), name.into())),
                path: client.text("/service/path").map(Into::into),
                bundle,
            };
        }
        let url = client.text("/url").and_then(|url| url::Url::parse(url).ok());
        let host =
            url.as_ref().and_then(url::Url::host_str).unwrap_or_default().trim_matches(['[', ']']).into();
        Self { host, service: None, path: url.map(|url| url.path().into()), bundle }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_and_paths_come_from_services_and_urls() {
        for (client, host, path) in [
            (json!({"service": {"namespace": "ops", "name": "hook"}}), "hook.ops.svc", None),
            (json!({"url": "https://Hook.example:8443/s3/validate"}), "hook.example", Some("/s3/validate")),
            (json!({"url": "https://[::1]:8443/validate", "caBundle": "?"}), "::1", Some("/validate")),
        ] {
            let hook = Hook::new(&client);
            assert_eq!((&*hook.host, hook.path.as_deref()), (host, path));
        }
    }
}
