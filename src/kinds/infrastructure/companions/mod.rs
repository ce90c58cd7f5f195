//! An Infrastructure's companions, by its type.

pub mod cloud_config;
pub mod contract;

use serde_json::{Value, json};

use super::KIND;
use crate::{
    companion::{Context, Derivation, FINALIZER, Lifecycle, marks},
    config::{Builtin, Config},
    custom,
    object::{ApiKind, CONFIG_MAP, NETWORK_POLICY, Object, SERVICE},
};

pub static LIFECYCLE: Lifecycle = Lifecycle {
    derive,
    kinds,
    finalizer,
    borrowed_finalizer,
    operation: |infrastructure, config| {
        is_local(infrastructure, config).then(|| contract::operation(infrastructure))
    },
    // `observedGeneration` belongs to the type's extension.
    status: |_, _| {},
    ..Lifecycle::PLAIN
};

/// Trellis is this Infrastructure's extension.
fn is_local(infrastructure: &Value, config: &Config) -> bool {
    config.builtins.local_infrastructure && infrastructure.text("/spec/type") == Some("local")
}

fn kinds(config: &Config) -> Vec<ApiKind> {
    let local = config.builtins.local_infrastructure.then_some([NETWORK_POLICY, SERVICE]);
    local.into_iter().flatten().chain(config.builtins.cloud_provider_config.then_some(CONFIG_MAP)).collect()
}

fn finalizer(infrastructure: &Value, config: &Config) -> Option<&'static str> {
    if is_local(infrastructure, config) {
        return contract::operation(infrastructure).has_companions().then_some(contract::FINALIZER);
    }
    let aws = config.builtins.cloud_provider_config && infrastructure.text("/spec/type") == Some("aws");
    (aws || !custom::companion_kinds(&KIND, config).is_empty()).then_some(FINALIZER)
}

/// Every extension uses this finalizer's name. With the kind switched off it is ours only if the
/// last operation was Trellis's, or Trellis has admitted it and there was none yet.
fn borrowed_finalizer(infrastructure: &Value, config: &Config) -> Option<&'static str> {
    let handled = KIND.derives(config)
        || contract::is_reported_by_trellis(infrastructure)
            .unwrap_or_else(|| infrastructure.annotation(marks::CREATED_BY).is_some());
    (handled && is_local(infrastructure, config)).then_some(contract::FINALIZER)
}

fn derive(infrastructure: &Value, context: &Context, derivation: &mut Derivation) {
    let Some(home) = infrastructure.namespace() else { return derivation.fail_whole("it has no namespace") };
    derivation.home = Some(home.into());
    match infrastructure.text("/spec/type") {
        Some("local") if derivation.begin(context, Builtin::LocalInfrastructure) => {
            derivation.add(Builtin::LocalInfrastructure, worker_policy(home));
            derivation.add(Builtin::LocalInfrastructure, vpn_service(home));
        }
        Some("aws") if derivation.begin(context, Builtin::CloudProviderConfig) => {
            cloud_config::derive(infrastructure, home, derivation);
        }
        _ => {}
    }
}

fn worker_policy(home: &str) -> Value {
    let spec = json!({
        "podSelector": {"matchLabels": {"networking.gardener.cloud/to-shoot-networks": "allowed"}},
        "policyTypes": ["Egress"],
        "egress": [{"to": [{"podSelector": {"matchLabels": {"app": "machine"}}}]}],
    });
    NETWORK_POLICY.object(Some(home), "allow-to-worker-nodes", json!({"spec": spec}))
}

fn vpn_service(home: &str) -> Value {
    let port = json!({"name": "vpn", "protocol": "TCP", "port": 4314, "targetPort": 30123});
    SERVICE.object(
        Some(home),
        "vpn-shoot",
        json!({"spec": {"type": "ClusterIP", "selector": {"app": "machine"}, "ports": [port]}}),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_real_providers_finalizer_is_never_taken_for_ours() {
        let switched_off = Config { derive: false, ..Config::default() };
        let ours = |status: Value| {
            let metadata = json!({"annotations": {marks::CREATED_BY: "gardenlet"}});
            borrowed_finalizer(
                &json!({"metadata": metadata, "spec": {"type": "local"}, "status": status}),
                &switched_off,
            )
            .is_some()
        };
        assert!(ours(Value::Null));
        assert!(ours(
            contract::start(&Value::Null, crate::companion::Operation::Create, jiff::Timestamp::UNIX_EPOCH)
                .unwrap()
        ));
        assert!(!ours(json!({"lastOperation": {"description": "Successfully reconciled Infrastructure"}})));
    }
}
