//! An Infrastructure's companions, by its type.

pub mod cloud_config;

use serde_json::{Value, json};

use crate::{
    base::{CONFIG_MAPS, NETWORK_POLICIES, NETWORK_POLICY, Object, SERVICE, SERVICES},
    builtin::{BuiltinContext, BuiltinDesired, BuiltinGroup},
    model::Desired,
};

pub const LOCAL: &str = "builtin:localInfrastructure";
pub static LOCAL_INFRASTRUCTURE_GROUP: BuiltinGroup =
    BuiltinGroup { definition: LOCAL, writes: &[NETWORK_POLICIES, SERVICES], ..BuiltinGroup::PLAIN };
pub static CLOUD_PROVIDER_CONFIG_GROUP: BuiltinGroup =
    BuiltinGroup { definition: "builtin:cloudProviderConfig", writes: &[CONFIG_MAPS], ..BuiltinGroup::PLAIN };

pub fn generate(infrastructure: &Value, context: &BuiltinContext, desired: &mut Desired) {
    let Some(home) = infrastructure.namespace() else { return desired.fail_whole("it has no namespace") };
    desired.homes = Some(vec![home.into()]);
    match infrastructure.text("/spec/type") {
        Some("local") if desired.begin(context, &LOCAL_INFRASTRUCTURE_GROUP) => {
            desired.add(&LOCAL_INFRASTRUCTURE_GROUP, worker_policy(home));
            desired.add(&LOCAL_INFRASTRUCTURE_GROUP, vpn_service(home));
        }
        Some("aws") if desired.begin(context, &CLOUD_PROVIDER_CONFIG_GROUP) => {
            cloud_config::derive(infrastructure, home, context, desired);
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
