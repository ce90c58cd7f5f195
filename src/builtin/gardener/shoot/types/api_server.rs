//! `spec.kubernetes.kubeAPIServer`

use crate::{
    base::{Duration, Quantity},
    builtin::common::ObjectReference,
    schema::{List, Map, Opaque, Text, shape::shapes},
};

shapes! {
    struct KubeApiServerConfig {
        /// Feature gates, by name.
        feature_gates: Map<bool>,
        /// Admission plugins to turn on, turn off or configure.
        admission_plugins: List<AdmissionPlugin>,
        /// The audiences that tokens may be issued for.
        api_audiences: List<Text>,
        /// Audit logging.
        audit_config: AuditConfig,
        /// APIs to turn on or off.
        runtime_config: Map<bool>,
        /// Service account tokens.
        service_account_config: ServiceAccountConfig,
        /// The sizes of the watch caches.
        watch_cache_sizes: WatchCacheSizes,
        /// Limits on concurrent requests.
        requests: ApiServerRequests,
        /// Deprecated, and refused from Kubernetes 1.35: use `structuredAuthentication`.
        enable_anonymous_authentication: bool,
        /// How long Events are kept, up to 24h.
        event_ttl as "eventTTL": Duration,
        /// Log levels.
        logging: ApiServerLogging,
        /// How long pods stay on a node that is not ready.
        default_not_ready_toleration_seconds: i64,
        /// How long pods stay on a node that is unreachable.
        default_unreachable_toleration_seconds: i64,
        /// Encryption of resources in etcd.
        encryption_config: EncryptionConfig,
        /// The authentication configuration.
        structured_authentication: StructuredAuthentication,
        /// The authorization configuration.
        structured_authorization: StructuredAuthorization,
        /// Bounds for this component's own autoscaling.
        autoscaling: ControlPlaneAutoscaling,
        /// `VersionTLS12` or `VersionTLS13`.
        tls_min_version: Text,
    }

    struct AdmissionPlugin {
        /// The name.
        name: Text = zero,
        /// The plugin's configuration.
        config: Opaque,
        /// Turns it off.
        disabled: bool,
        /// The entry of `spec.resources` with the plugin's kubeconfig.
        kubeconfig_secret_name: Text,
    }

    struct AuditConfig {
        /// The audit policy.
        audit_policy: AuditPolicy,
    }

    struct AuditPolicy {
        /// The ConfigMap that holds it.
        config_map_ref: ObjectReference,
    }

    struct ServiceAccountConfig {
        /// The `https` URL of the tokens' issuer.
        issuer: Text,
        /// Extends the life of projected tokens.
        extend_token_expiration: bool,
        /// The longest life of a token, from 720h to 2160h.
        max_token_expiration: Duration,
        /// Further issuers whose tokens are accepted.
        accepted_issuers: List<Text>,
    }

    struct WatchCacheSizes {
        /// Deprecated, and refused from Kubernetes 1.35: the size for all other resources.
        default: i32,
        /// Sizes for single resources.
        resources: List<ResourceWatchCacheSize>,
    }

    struct ResourceWatchCacheSize {
        /// The resource's API group.
        api_group: Text,
        /// The resource's plural.
        resource: Text = zero,
        /// The size of its cache.
        size: i32 = zero,
    }

    struct ApiServerRequests {
        /// Reads at once, up to 5000.
        max_non_mutating_inflight: i32,
        /// Writes at once, up to 2500.
        max_mutating_inflight: i32,
    }

    struct ApiServerLogging {
        /// The log level.
        verbosity: i32,
        /// The log level of the access log.
        http_access_verbosity: i32,
    }

    struct EncryptionConfig {
        /// Resources to encrypt besides Secrets, as `<plural>.<group>`.
        resources: List<Text>,
        /// The cipher.
        provider: EncryptionProvider = zero,
    }

    struct EncryptionProvider {
        /// `aescbc` (the default), `aesgcm` or `secretbox`.
        r#type: Text,
    }

    struct StructuredAuthentication {
        /// The ConfigMap that holds it.
        config_map_name: Text = zero,
    }

    struct StructuredAuthorization {
        /// The ConfigMap that holds it.
        config_map_name: Text = zero,
        /// The kubeconfig of each authorization webhook.
        kubeconfigs: List<AuthorizerKubeconfigReference>,
    }

    struct AuthorizerKubeconfigReference {
        /// The authorizer's name in the configuration.
        authorizer_name: Text = zero,
        /// The Secret that holds its kubeconfig.
        secret_name: Text = zero,
    }

    struct ControlPlaneAutoscaling {
        /// The least `cpu` and `memory` to request.
        min_allowed: Map<Quantity>,
    }
}
