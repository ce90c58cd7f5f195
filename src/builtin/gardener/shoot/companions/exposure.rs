//! How a Shoot's API server is reached: its Service, and with SNI its hosts and routes.

use std::net::IpAddr;

use serde_json::{Value, json};

use super::{
    ControlPlane, ShootError, aws,
    groups::{API_SERVER_SERVICE_GROUP, READVERTISER_GROUP, ROUTING_GROUP},
    is_marked_for,
};
use crate::{
    base::{ApiKind, CONFIG_MAP, NAMESPACE, Object, SERVICE, names::is_subdomain, set, sha256},
    builtin::{
        BuiltinContext, BuiltinDesired, Settings, Shoots,
        gardener::{
            kinds::{DESTINATION_RULE, ENVOY_FILTER, GATEWAY, VIRTUAL_SERVICE},
            settings::{Exposure, IngressGateway},
        },
    },
    model::{Companion, Desired},
};

pub const NAME: &str = "kube-apiserver";
const ROUTES: [ApiKind; 3] = [GATEWAY, VIRTUAL_SERVICE, DESTINATION_RULE];

fn labels() -> Value {
    json!({"app": "kubernetes", "role": "apiserver"})
}

pub(super) fn derive(plane: &ControlPlane, context: &BuiltinContext, desired: &mut Desired) {
    let sni = context.settings.shoots.exposure == Exposure::Sni;
    let manages_routes = desired.begin(context, &ROUTING_GROUP);
    let routing = manages_routes && sni;
    if routing {
        route(plane, context, desired);
    } else if manages_routes && context.settings.shoots.exposure == Exposure::LoadBalancer {
        keep_routes_for_balancer(plane, context, desired);
    }
    if !desired.begin(context, &API_SERVER_SERVICE_GROUP) {
        return;
    }
    let read = |kind: ApiKind| context.inputs.found(&kind.named(Some(&plane.home), NAME));
    let balanced = routing && read(SERVICE).is_some_and(|service| service["spec"]["type"] == "LoadBalancer");
    if balanced
        && !ROUTES.into_iter().all(|kind| read(kind).is_some_and(|route| is_marked_for(plane.shoot, route)))
    {
        desired.wait(
            &API_SERVER_SERVICE_GROUP,
            format!("Service {NAME} keeps its load balancer until SNI can replace it"),
        );
        desired.settled.remove(READVERTISER_GROUP.definition);
    } else {
        desired.add(&API_SERVER_SERVICE_GROUP, service(&plane.home, context.settings));
    }
}

/// After a change from SNI, the routes are the only way in until the balancer has an address.
fn keep_routes_for_balancer(plane: &ControlPlane, context: &BuiltinContext, desired: &mut Desired) {
    // Whoever prunes has loaded all that is marked for the Shoot, so no route has to be fetched.
    let exists = |kind: ApiKind| {
        context
            .inputs
            .peek(&kind.named(Some(&plane.home), NAME))
            .found()
            .is_some_and(|route| is_marked_for(plane.shoot, route))
    };
    let has_address = || {
        context.inputs.found(&SERVICE.named(Some(&plane.home), NAME)).is_some_and(|service| {
            service["spec"]["type"] == "LoadBalancer"
                && !service.items("/status/loadBalancer/ingress").is_empty()
        })
    };
    if ROUTES.into_iter().any(exists) && !has_address() {
        desired.wait(
            &ROUTING_GROUP,
            format!("The SNI routes stay until the load balancer of Service {NAME} has an address"),
        );
    }
}

fn service(home: &str, settings: &Settings) -> Value {
    let kind = if settings.shoots.exposure == Exposure::LoadBalancer { "LoadBalancer" } else { "ClusterIP" };
    let port = json!({"name": NAME, "protocol": "TCP", "port": 443, "targetPort": 443});
    let fields = json!({"metadata": {"labels": labels()}, "spec": {"type": kind, "selector": labels(), "ports": [port]}});
    let mut service = SERVICE.object(Some(home), NAME, fields);
    if settings.shoots.exposure == Exposure::Sni {
        let gateway = settings.shoots.ingress_gateway.namespace.as_str();
        set(
            &mut service,
            &["metadata", "labels", "core.gardener.cloud/apiserver-exposure"],
            "gardener-managed",
        );
        set(&mut service, &["metadata", "annotations", "networking.istio.io/exportTo"], gateway);
    }
    if settings.has_aws_balancer() {
        set(
            &mut service,
            &["metadata", "annotations"],
            aws::balancer_annotations(&settings.aws.load_balancer),
        );
    }
    service
}

fn route(plane: &ControlPlane, context: &BuiltinContext, desired: &mut Desired) {
    let shoots = &context.settings.shoots;
    let hosts = match hosts(plane, shoots) {
        Ok(hosts) => hosts,
        Err(message) => return desired.fail(&ROUTING_GROUP, message.0),
    };
    if hosts.is_empty() {
        let message = "SNI routing waits for a host: set spec.dns.domain, or configure shoots.defaultDomain or shoots.internalDomain";
        return desired.wait(&ROUTING_GROUP, message);
    }
    let (name, project) = (plane.shoot.name(), plane.project);
    let own_domains = [shoots.default_domain_of(name, project), shoots.internal_domain_of(name, project)];
    for host in &hosts {
        // The claim's own name is a hash, so a conflict is told by the host.
        let claim = Companion::new(ROUTING_GROUP.definition, claim(plane, host, context.own_namespace));
        let is_named_after_home =
            own_domains.iter().flatten().any(|own| host.strip_prefix("api.") == Some(own));
        desired.companions.push(Companion {
            alias: Some(format!("the host {host}")),
            is_named_after_home,
            ..claim
        });
    }
    if !ROUTES.iter().all(|kind| context.apis.serves(kind)) {
        let message =
            "SNI routing waits for Istio: its Gateway, VirtualService and DestinationRule are not served";
        return desired.wait(&ROUTING_GROUP, message);
    }
    for object in routes(&plane.home, &hosts, &shoots.ingress_gateway) {
        desired.add(&ROUTING_GROUP, object);
    }
    let gateway = &shoots.ingress_gateway.namespace;
    if context.inputs.found(&NAMESPACE.named(None, gateway)).is_none_or(Object::is_deleting) {
        desired.wait(&ROUTING_GROUP, format!("SNI routing waits for the gateway's Namespace {gateway}"));
    } else if shoots.proxy_protocol_filter {
        filter(&plane.home, context, desired);
    }
}

fn hosts(plane: &ControlPlane, shoots: &Shoots) -> Result<Vec<String>, ShootError> {
    let default = shoots.default_domain_of(plane.shoot.name(), plane.project);
    let internal = shoots.internal_domain_of(plane.shoot.name(), plane.project);
    let external = plane.shoot.text("/spec/dns/domain").or(default.as_deref());
    // Admission has the same rule, but a Shoot can be stored while the registration is off.
    if let Some(domain) =
        external.filter(|domain| ![default.as_deref(), internal.as_deref()].contains(&Some(domain)))
    {
        let host = format!("api.{domain}");
        let under = |parent: &&String| {
            !parent.is_empty() && (host == **parent || host.ends_with(&format!(".{parent}")))
        };
        if let Some(parent) = [&shoots.default_domain, &shoots.internal_domain].into_iter().find(under) {
            return Err(format!(
                "spec.dns.domain {domain:?} is not routed: under {parent} a Shoot has only its own name"
            )
            .into());
        }
    }
    let mut hosts: Vec<_> =
        external.into_iter().chain(internal.as_deref()).map(|domain| format!("api.{domain}")).collect();
    hosts.dedup();
    match hosts.iter().find(|host| !is_subdomain(host)) {
        Some(host) => Err(format!("{host:?} is not routed: it is no valid host name").into()),
        None => Ok(hosts),
    }
}

/// The API server lets only one of two creates have a name, which settles a race between replicas.
fn claim(plane: &ControlPlane, host: &str, own_namespace: &str) -> Value {
    let shoot = format!("{}/{}", plane.shoot.namespace().unwrap_or_default(), plane.shoot.name());
    CONFIG_MAP.object(
        Some(own_namespace),
        &format!("host-{}", sha256(host)),
        json!({"data": {"host": host, "shoot": shoot}}),
    )
}

fn destination(home: &str) -> String {
    format!("{NAME}.{home}.svc.cluster.local")
}

fn routes(home: &str, hosts: &[String], gateway: &IngressGateway) -> [Value; 3] {
    // Only the gateway needs to see a control plane, not the whole mesh.
    let export_to = [&gateway.namespace];
    let server = json!({"hosts": hosts, "port": {"number": 443, "name": "tls", "protocol": "TLS"}, "tls": {"mode": "PASSTHROUGH"}});
    let tls = json!({
        "match": [{"port": 443, "sniHosts": hosts}],
        "route": [{"destination": {"host": destination(home), "port": {"number": 443}}}],
    });
    let policy = json!({
        "connectionPool": {"tcp": {"maxConnections": 5000, "tcpKeepalive": {"time": "7200s", "interval": "75s"}}},
        "tls": {"mode": "DISABLE"},
    });
    [
        (GATEWAY, json!({"selector": gateway.labels, "servers": [server]})),
        (VIRTUAL_SERVICE, json!({"exportTo": export_to, "hosts": hosts, "gateways": [NAME], "tls": [tls]})),
        (
            DESTINATION_RULE,
            json!({"exportTo": export_to, "host": destination(home), "trafficPolicy": policy}),
        ),
    ]
    .map(|(kind, spec)| {
        kind.object(Some(home), NAME, json!({"metadata": {"labels": labels()}, "spec": spec}))
    })
}

/// In-cluster clients send no usable SNI, so the gateway picks the control plane by the Service's IP.
fn filter(home: &str, context: &BuiltinContext, desired: &mut Desired) {
    let gateway = &context.settings.shoots.ingress_gateway;
    let service = context.inputs.found(&SERVICE.named(Some(home), NAME));
    let address = service.and_then(|service| service.text("/spec/clusterIP")?.parse::<IpAddr>().ok());
    let waits = |what: &str| format!("EnvoyFilter {home} waits for {what}");
    let address = match address {
        _ if !context.apis.serves(&ENVOY_FILTER) => {
            return desired.wait(&ROUTING_GROUP, waits("Istio to serve its kind"));
        }
        None => return desired.wait(&ROUTING_GROUP, waits("the cluster IP of Service kube-apiserver")),
        Some(address) => address,
    };
    let cluster = format!("outbound|443||{}", destination(home));
    let proxy = json!({
        "name": "envoy.filters.network.tcp_proxy",
        "typed_config": {
            "@type": "type.googleapis.com/envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy",
            "stat_prefix": cluster,
            "cluster": cluster,
        },
    });
    let range = json!({"address_prefix": address, "prefix_len": if address.is_ipv4() { 32 } else { 128 }});
    let patch = json!({
        "applyTo": "FILTER_CHAIN",
        "match": {"context": "ANY", "listener": {"portNumber": 8443}},
        "patch": {
            "operation": "ADD",
            "value": {"filters": [proxy], "filter_chain_match": {"destination_port": 443, "prefix_ranges": [range]}},
        },
    });
    let spec = json!({"workloadSelector": {"labels": gateway.labels}, "configPatches": [patch]});
    desired.add(&ROUTING_GROUP, ENVOY_FILTER.object(Some(&gateway.namespace), home, json!({"spec": spec})));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::builtin::testing::Case;

    const SNI: &str = "shoots: {exposure: SNI, defaultDomain: example.com, internalDomain: example.net, proxyProtocolFilter: true}";

    fn found_service(spec: Value) -> Value {
        SERVICE.object(Some("shoot--dev--web"), NAME, json!({"spec": spec}))
    }

    #[test]
    fn the_filter_waits_for_the_real_address_of_either_family() {
        let case = || {
            Case::shoot(json!({})).configured(SNI).serving_all().with(NAMESPACE.object(
                None,
                "istio-ingress",
                json!({}),
            ))
        };
        assert!(case().derive().waiting[0].message.contains("cluster IP"));
        for (address, length) in [("10.96.0.17", 32), ("fd00::17", 128)] {
            let filter =
                case().with(found_service(json!({"clusterIP": address}))).companion("EnvoyFilter").object;
            let ranges =
                &filter["spec"]["configPatches"][0]["patch"]["value"]["filter_chain_match"]["prefix_ranges"];
            assert_eq!(*ranges, json!([{"address_prefix": address, "prefix_len": length}]));
        }
    }

    #[test]
    fn a_stored_shoot_gets_no_route_for_anothers_name_or_a_wildcard() {
        for domain in ["web.prod.example.com", "web.prod.internal.example.net", "*.example.org"] {
            let desired =
                Case::shoot(json!({"dns": {"domain": domain}})).configured(SNI).serving_all().derive();
            assert!(desired.failed[0].message.contains("is not routed"), "{domain}");
            assert!(!desired.companions.iter().any(|companion| companion.definition == "builtin:routing"));
        }
    }

    #[test]
    fn a_load_balancer_stays_until_routes_can_replace_it() {
        let case =
            Case::shoot(json!({})).configured(SNI).with(found_service(json!({"type": "LoadBalancer"})));
        let desired = case.derive();
        assert!(!desired.companions.iter().any(|companion| companion.id.kind == SERVICE));
        assert!(!desired.settled.contains_key("builtin:apiServerService"));
        let served = case.serving_all();
        assert!(!served.derive().companions.iter().any(|companion| companion.id.kind == SERVICE));
        let routes = ROUTES.map(|kind| served.confirmed(&kind.kind));
        assert_eq!(
            routes.into_iter().fold(served, Case::with).companion("Service").object["spec"]["type"],
            "ClusterIP"
        );
    }
}
