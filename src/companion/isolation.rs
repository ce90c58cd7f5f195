//! The policy that both kinds of Project give their namespace.

use serde_json::{Value, json};

use super::{Companion, Context, Derivation, marks};
use crate::{
    config::{Builtin, Config, PolicyKind},
    object::{ApiKind, CILIUM_POLICY, NAMESPACE, NETWORK_POLICY, Object},
};

const NAME: &str = "allow-from-same-namespace-and-ingress";

/// The kinds of a Project's built-in companions.
pub fn project_kinds(config: &Config) -> Vec<ApiKind> {
    let namespace = config.builtins.project_namespace.then_some(NAMESPACE);
    let policies = config.builtins.isolation_policy.then_some([NETWORK_POLICY, CILIUM_POLICY]);
    namespace.into_iter().chain(policies.into_iter().flatten()).collect()
}

/// Admits traffic from the home itself and the configured namespaces. Egress stays open.
pub fn derive(context: &Context, derivation: &mut Derivation, home: &str, wanted: bool) {
    let projects = &context.config.projects;
    if !derivation.begin(context, Builtin::IsolationPolicy) || !projects.isolate || !wanted {
        return;
    }
    let cilium = projects.policy_kind == PolicyKind::Auto && context.apis.serves(&CILIUM_POLICY);
    let policy = if cilium { cilium_policy } else { network_policy };
    derivation.add(Builtin::IsolationPolicy, policy(home, &sources(context.config, home)));
}

/// What [`derive`] gives for an isolated home once Cilium is gone.
pub fn without_cilium(config: &Config, home: &str) -> Companion {
    Companion::new(Builtin::IsolationPolicy.definition(), network_policy(home, &sources(config, home)))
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

fn cilium_policy(home: &str, sources: &[&str]) -> Value {
    // The colon matters: Cilium accepts `k8s.` too, and then matches no pod.
    let rule = |source| {
        json!({
            "endpointSelector": {},
            "ingress": [{"fromEndpoints": [{"matchLabels": {"k8s:io.kubernetes.pod.namespace": source}}]}],
        })
    };
    CILIUM_POLICY.object(Some(home), NAME, json!({"specs": sources.iter().map(rule).collect::<Value>()}))
}

fn network_policy(home: &str, sources: &[&str]) -> Value {
    let peer = |source: &&str| match *source == home {
        true => json!({"podSelector": {}}),
        false => json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": source}}}),
    };
    let ingress = json!([{"from": sources.iter().map(peer).collect::<Value>()}]);
    NETWORK_POLICY.object(
        Some(home),
        NAME,
        json!({"spec": {"podSelector": {}, "policyTypes": ["Ingress"], "ingress": ingress}}),
    )
}
