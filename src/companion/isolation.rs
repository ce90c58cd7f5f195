//! The policies that both kinds of Project give their namespace.

use serde_json::{Value, json};

use super::{Context, Derivation, marks};
use crate::{
    config::{Builtin, Config, PolicyKind, Projects},
    object::{ApiKind, CILIUM_POLICY, NAMESPACE, NETWORK_POLICY, Object},
};

const NAME: &str = "allow-from-same-namespace-and-ingress";

/// The kinds of a Project's built-in companions.
pub fn project_kinds(config: &Config) -> Vec<ApiKind> {
    let namespace = config.builtins.project_namespace.then_some(NAMESPACE);
    let policies = config.builtins.isolation_policy.then_some([NETWORK_POLICY, CILIUM_POLICY]);
    namespace.into_iter().chain(policies.into_iter().flatten()).collect()
}

/// Admits traffic from the home itself and the configured sources. Egress stays open.
pub fn derive(context: &Context, derivation: &mut Derivation, home: &str, wanted: bool) {
    let projects = &context.config.projects;
    if !derivation.begin(context, Builtin::IsolationPolicy) || !projects.isolate || !wanted {
        return;
    }
    let sources = sources(context.config, home);
    // Cilium's CRD does not show that Cilium enforces, so its policy never stands alone.
    derivation.add(Builtin::IsolationPolicy, network_policy(home, &sources, projects));
    if projects.policy_kind == PolicyKind::Auto && context.apis.serves(&CILIUM_POLICY) {
        derivation.add(Builtin::IsolationPolicy, cilium_policy(home, &sources, projects));
    }
}

/// It is a parent's isolation policy, of either kind.
pub fn is_policy(object: &Value) -> bool {
    marks::parent_of(object).is_some()
        && object.annotation(marks::DEFINITION) == Some(Builtin::IsolationPolicy.definition())
}

fn sources<'a>(config: &'a Config, home: &'a str) -> Vec<&'a str> {
    let mut sources = vec![home];
    for source in [&config.projects.ingress_namespace].into_iter().chain(&config.projects.also_allow) {
        if !sources.contains(&source.as_str()) {
            sources.push(source);
        }
    }
    sources
}

fn cilium_policy(home: &str, sources: &[&str], projects: &Projects) -> Value {
    // The colon matters: Cilium accepts `k8s.` too, and then matches no pod.
    let from_namespace =
        |source| json!({"fromEndpoints": [{"matchLabels": {"k8s:io.kubernetes.pod.namespace": source}}]});
    let (ranges, entities) = (&projects.allow_cidrs, &projects.allow_entities);
    let peers = sources
        .iter()
        .map(from_namespace)
        .chain((!ranges.is_empty()).then(|| json!({"fromCIDR": ranges})))
        .chain((!entities.is_empty()).then(|| json!({"fromEntities": entities})));
    let specs: Value = peers.map(|peer| json!({"endpointSelector": {}, "ingress": [peer]})).collect();
    CILIUM_POLICY.object(Some(home), NAME, json!({"specs": specs}))
}

fn network_policy(home: &str, sources: &[&str], projects: &Projects) -> Value {
    let peer = |source: &&str| match *source == home {
        true => json!({"podSelector": {}}),
        false => json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": source}}}),
    };
    let ranges = projects.allow_cidrs.iter().map(|cidr| json!({"ipBlock": {"cidr": cidr}}));
    let ingress = json!([{"from": sources.iter().map(peer).chain(ranges).collect::<Value>()}]);
    NETWORK_POLICY.object(
        Some(home),
        NAME,
        json!({"spec": {"podSelector": {}, "policyTypes": ["Ingress"], "ingress": ingress}}),
    )
}
