//! `spec.dns`

use super::spec::{SECRET, WORKLOAD_IDENTITY, supported_kind};
use crate::{
    base::names::SUBDOMAIN,
    builtin::gardener::shoot::types::{Dns, DnsProvider, ShootSpec},
    schema::{At, Seen, Version},
};

const INTERNAL_SECRET: (&str, &str) = ("core.gardener.cloud/v1beta1", "InternalSecret");

impl<'a> At<'a, Dns> {
    pub fn primary(self) -> At<'a, DnsProvider> {
        self.providers().each().find(|provider| provider.primary().is_true()).unwrap_or(self.holding(None))
    }
}

pub fn check(spec: At<ShootSpec>) {
    let dns = spec.dns();
    dns.domain().is_a(&SUBDOMAIN);
    if !dns.domain().is_set() && dns.primary().r#type().get().is_some_and(|kind| kind != "unmanaged") {
        dns.domain().missing("is required when the primary provider manages DNS");
    }
    let (mut seen, mut has_primary) = (Seen::default(), false);
    for provider in dns.providers().each() {
        let credentials = credentials(provider, spec.effective_version());
        let (kind, is_primary) = (provider.r#type(), provider.primary().is_true());
        if kind.get().zip(credentials).is_some_and(|pair| seen.repeats(pair)) {
            provider.invalid(format_args!(
                "an earlier provider has the type {} and the same credentials: keep one",
                kind.quoted()
            ));
        } else if is_primary && std::mem::replace(&mut has_primary, true) {
            provider.primary().forbidden("only one provider can be primary");
        } else if credentials.is_some() && kind.text() == "unmanaged" {
            provider.credentials_ref().invalid("an unmanaged provider takes no credentials: remove them");
        } else if credentials.is_some() && !kind.is_set() {
            kind.missing("is required for a provider with credentials");
        } else if credentials.is_none() && !is_primary {
            provider.credentials_ref().missing("is required for a provider that is not primary");
        }
    }
}

/// Checks the credentials, and returns their `apiVersion` and `kind`, and their name.
fn credentials(provider: At<'_, DnsProvider>, version: Version) -> Option<((&str, &str), &str)> {
    let (secret, reference) = (provider.secret_name(), provider.credentials_ref());
    let is_gone = secret.gone_since(35, version, "use credentialsRef");
    let (kind, name) = if reference.is_set() {
        ((reference.api_version().required().text(), reference.kind().required().text()), reference.name())
    } else if secret.is_set() && !is_gone {
        // Gardener turns a lone `secretName` into a reference, and reports on that.
        (SECRET, reference.name().holding(secret.get()))
    } else {
        return None;
    };
    name.required();
    name.or_empty().is_a(&SUBDOMAIN);
    supported_kind(reference, kind, &[SECRET, INTERNAL_SECRET, WORKLOAD_IDENTITY]);
    let contradicts = if kind == SECRET { secret.text() != name.text() } else { !secret.is_empty() };
    secret.not_when(contradicts && !is_gone, "names other credentials than credentialsRef: remove it");
    Some((kind, name.text()))
}
