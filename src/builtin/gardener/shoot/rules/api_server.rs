//! `spec.kubernetes.kubeAPIServer`

use super::{autoscalers, releases};
use crate::{
    base::{
        Duration,
        names::{LABEL, SUBDOMAIN},
    },
    builtin::gardener::shoot::types::{
        AdmissionPlugin, KubeApiServerConfig, ServiceAccountConfig, ShootSpec, WatchCacheSizes,
    },
    schema::{At, List, Map, Opaque, Seen, Text, Version, decode::decode, shape::shapes},
};

const WEBHOOK_PLUGINS: [&str; 2] = ["MutatingAdmissionWebhook", "ValidatingAdmissionWebhook"];
const VITAL_PLUGINS: [&str; 5] =
    ["NamespaceLifecycle", "NodeRestriction", "PodSecurity", "Priority", "StorageObjectInUseProtection"];
const CONFIGURABLE_PLUGINS: [&str; 6] = [
    "EventRateLimit",
    "ImagePolicyWebhook",
    "PodNodeSelector",
    "PodSecurity",
    "PodTolerationRestriction",
    "ResourceQuota",
];
const NEVER_ENCRYPTED: [&str; 3] = ["apiserveripinfo", "serviceipallocations", "servicenodeportallocations"];

pub fn check(spec: At<ShootSpec>, old: Option<At<ShootSpec>>) {
    let (server, version) = (spec.kubernetes().kube_api_server(), spec.effective_version());
    server.enable_anonymous_authentication().gone_since(35, version, "use structuredAuthentication");
    plugins(server.admission_plugins(), version);
    releases::feature_gates(server.feature_gates(), version);
    releases::runtime_config(server.runtime_config(), version, !spec.is_workerless());
    if let Some(reference) = server.audit_config().audit_policy().config_map_ref().if_set() {
        reference.name().required().is_a(&SUBDOMAIN);
        if !reference.namespace().is_empty() {
            reference.namespace().is_a(&LABEL);
        }
    }
    structured(server);
    watch_caches(server.watch_cache_sizes(), version);
    server.logging().verbosity().not_negative();
    server.logging().http_access_verbosity().not_negative();
    server.default_not_ready_toleration_seconds().not_negative();
    server.default_unreachable_toleration_seconds().not_negative();
    server.requests().max_non_mutating_inflight().between(0, 5000);
    server.requests().max_mutating_inflight().between(0, 2500);
    server.event_ttl().between(Duration::ZERO, Duration::hours(24));
    server.tls_min_version().one_of(&["VersionTLS12", "VersionTLS13"]);
    for audience in server.api_audiences().each_unique() {
        audience.check("free of commas", |text| !text.contains(','));
    }
    let old_accounts = old.map(|old| old.kubernetes().kube_api_server().service_account_config());
    service_accounts(server.service_account_config(), old_accounts);
    encryption(spec);
    autoscalers::floors(server.autoscaling(), 20, 200);
}

fn plugins(plugins: At<List<AdmissionPlugin>>, version: Version) {
    for plugin in plugins.each() {
        let Some(name) = plugin.name().required().get() else { return };
        if !releases::admission_plugin(plugin.name(), version) {
            continue;
        } else if name == "PodSecurity" {
            pod_security(plugin.config());
        }
        let is_among = |names: &[&str]| WEBHOOK_PLUGINS.iter().chain(names).any(|known| known == name);
        if plugin.disabled().is_true() && is_among(&VITAL_PLUGINS) {
            plugin.forbidden(format_args!("{name} cannot be disabled: Gardener depends on it"));
        }
        plugin
            .config()
            .not_when(!is_among(&CONFIGURABLE_PLUGINS), "this plugin takes no configuration: remove it");
        let calls_out = is_among(&["ImagePolicyWebhook"]);
        plugin
            .kubeconfig_secret_name()
            .not_when(!calls_out, "only the webhook plugins take a kubeconfig: remove it");
    }
}

shapes! {
    struct PodSecurityConfiguration {
        api_version: Text,
        kind: Text,
        defaults: Map<Text>,
        exemptions: Map<List<Text>>,
    }
}

fn pod_security(config: At<Opaque>) {
    const GROUP: &str = "pod-security.admission.config.k8s.io/";
    let is_valid = |decoded: PodSecurityConfiguration| {
        let version = decoded.api_version.as_deref().and_then(|api_version| api_version.strip_prefix(GROUP));
        decoded.kind.as_deref() == Some("PodSecurityConfiguration")
            && matches!(version, Some("v1" | "v1beta1" | "v1alpha1"))
    };
    if config.get().is_some_and(|raw| !decode("", raw.json()).is_ok_and(is_valid)) {
        config.invalid(format_args!("must be a PodSecurityConfiguration of {GROUP}v1"));
    }
}

fn structured(server: At<KubeApiServerConfig>) {
    fn configured<T>(parent: At<T>, config_map: At<Text>, gate: At<bool>) {
        if parent.is_set() && config_map.is_empty() {
            config_map.forbidden("must name a ConfigMap, unless its parent is left out");
        }
        if parent.is_set() && gate.is_false() {
            parent.forbidden(format_args!("cannot be used while {} is false", gate.field()));
        }
    }
    let (gates, authentication) = (server.feature_gates(), server.structured_authentication());
    let authorization = server.structured_authorization();
    configured(
        authentication,
        authentication.config_map_name(),
        gates.entry("StructuredAuthenticationConfiguration"),
    );
    configured(
        authorization,
        authorization.config_map_name(),
        gates.entry("StructuredAuthorizationConfiguration"),
    );
    if !authorization.config_map_name().is_empty() && authorization.kubeconfigs().is_empty() {
        authorization.kubeconfigs().missing("needs a kubeconfig for each webhook of the configuration");
    }
}

fn has_upper_case(text: &str) -> bool {
    text.chars().any(char::is_uppercase)
}

fn watch_caches(sizes: At<WatchCacheSizes>, version: Version) {
    if !sizes.default().gone_since(35, version, "remove it, since the cache sizes itself") {
        sizes.default().not_negative();
    }
    let is_plain = |text: &str| !has_upper_case(text) && !text.contains([',', ' ', '#']);
    for entry in sizes.resources().each() {
        let wanted = "lower case, without commas, dots, spaces or '#'";
        entry.resource().required().check(wanted, |text| is_plain(text) && !text.contains('.'));
        entry.api_group().check("lower case, without commas, spaces or '#'", is_plain);
        entry.size().not_negative();
    }
}

fn service_accounts(config: At<ServiceAccountConfig>, old: Option<At<ServiceAccountConfig>>) {
    const ISSUER: &str = "an https URL with a host, and without user, query or fragment";
    let expiration = config.max_token_expiration();
    expiration.not_negative();
    let (given, allowed) = (expiration.or_zero(), Duration::hours(720)..=Duration::hours(2160));
    if given > Duration::ZERO && !allowed.contains(&given) {
        expiration.forbidden(format_args!("must be from 720h to 2160h, not {given}"));
    }
    config.issuer().check(ISSUER, is_issuer);
    if old.is_some_and(|old| config.accepted_issuers().same_as(old.accepted_issuers())) {
        return;
    }
    let mut seen = Seen::default();
    for accepted in config.accepted_issuers().each() {
        accepted.check(ISSUER, is_issuer);
        if accepted.same_as(config.issuer()) {
            accepted.invalid("is the issuer, which is always accepted: remove it here");
        } else {
            accepted.unique(&mut seen);
        }
    }
}

fn is_issuer(text: &str) -> bool {
    // The `url` crate mends what Go refuses, such as a missing `//`, so the text is examined too.
    let authority = text.split_once("://").and_then(|(_, rest)| rest.split(['/', '?', '#']).next());
    let Ok(url) = url::Url::parse(text) else { return false };
    url.scheme() == "https"
        && authority.is_some_and(|authority| !authority.is_empty() && !authority.contains(['@', ' ', '\\']))
        && !text.starts_with(' ')
        && text
            .split('%')
            .skip(1)
            .all(|rest| rest.get(..2).is_some_and(|code| code.bytes().all(|byte| byte.is_ascii_hexdigit())))
        && !text.contains(|c: char| c.is_ascii_control())
        && [url.query(), url.fragment()].into_iter().flatten().all(str::is_empty)
}

fn encryption(spec: At<ShootSpec>) {
    let config = spec.kubernetes().kube_api_server().encryption_config();
    for resource in config.resources().each_unique() {
        let text = resource.text();
        let wanted = "a lower-case <plural> or <plural>.<group>, without '*'";
        resource.check(wanted, |text| !has_upper_case(text) && !text.contains('*') && !text.ends_with('.'));
        if NEVER_ENCRYPTED.contains(&text)
            || matches!(text.split_once('.'), Some((_, "events.k8s.io" | "extensions")))
        {
            resource.invalid(format_args!("{} cannot be encrypted: remove it", resource.quoted()));
        }
        resource.not_when(
            matches!(text, "secrets" | "secrets."),
            "Secrets are always encrypted: remove this entry",
        );
    }
    let cipher = config.provider().r#type().one_of(&["aescbc", "aesgcm", "secretbox"]);
    let period = spec.maintenance().auto_rotation().credentials().etcd_encryption_key().rotation_period();
    cipher.not_when(
        cipher.text() == "aesgcm" && period.or_zero() == Duration::ZERO,
        "aesgcm needs a rotating key: set spec.maintenance.autoRotation.credentials.etcdEncryptionKey",
    );
}
