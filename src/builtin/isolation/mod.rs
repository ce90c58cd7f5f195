//! What both kinds of Project give: a Namespace, and the policies that isolate it.

pub mod settings;

use serde_json::{Value, json};

use self::settings::PolicyKind;
use crate::{
    base::{ApiKind, NAMESPACES, NETWORK_POLICIES, NETWORK_POLICY, Resource},
    builtin::{BuiltinContext, BuiltinDesired, BuiltinGroup, Projects},
    model::Desired,
};

const NAME: &str = "allow-from-same-namespace-and-ingress";
const CILIUM_POLICY: ApiKind = ApiKind::fixed("cilium.io/v2", "CiliumNetworkPolicy");

pub static PROJECT_NAMESPACE_GROUP: BuiltinGroup = BuiltinGroup {
    is_replaceable: false,
    definition: "builtin:projectNamespace",
    writes: &[NAMESPACES],
    ..BuiltinGroup::PLAIN
};
static ISOLATION_POLICY_GROUP: BuiltinGroup = BuiltinGroup {
    definition: DEFINITION,
    writes: &[NETWORK_POLICIES, Resource::of(CILIUM_POLICY, "ciliumnetworkpolicies")],
    ..BuiltinGroup::PLAIN
};
pub static GROUPS: [&BuiltinGroup; 2] = [&PROJECT_NAMESPACE_GROUP, &ISOLATION_POLICY_GROUP];
pub const DEFINITION: &str = "builtin:isolationPolicy";

/// Admits traffic from the home itself and the configured sources. Egress stays open.
pub fn derive(context: &BuiltinContext, desired: &mut Desired, home: &str, wanted: bool) {
    let projects = &context.settings.projects;
    if !desired.begin(context, &ISOLATION_POLICY_GROUP) || !projects.isolate || !wanted {
        return;
    }
    let sources = sources(projects, home);
    // Cilium's CRD does not show that Cilium enforces, so its policy never stands alone.
    desired.add(&ISOLATION_POLICY_GROUP, network_policy(home, &sources, projects));
    if projects.policy_kind == PolicyKind::Auto && context.apis.serves(&CILIUM_POLICY) {
        desired.add(&ISOLATION_POLICY_GROUP, cilium_policy(home, &sources, projects));
    }
}

fn sources<'a>(projects: &'a Projects, home: &'a str) -> Vec<&'a str> {
    let mut sources = vec![home];
    for source in [&projects.ingress_namespace].into_iter().chain(&projects.also_allow) {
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
