//! Whether Trellis's service account may do what this configuration needs.

use futures::future::try_join_all;
use serde_json::json;

use super::{Fault, Finding, Installation, UPGRADE, unchecked};
use crate::{
    certs::{registration, registration::Registration, secret},
    cluster::api::{ACCESS_REVIEWS, ApiError, Resource},
    companion::{Apis, inputs_in_use, kinds_in_use, kinds_watched},
    config::Config,
    custom,
    kinds::{
        KINDS,
        shoot::{
            self,
            companions::{identity, workloads::CONTROLLER_MANAGERS},
        },
    },
    object::Object,
};

const ACCOUNT: &str = "trellis";
const RBAC: &str = "rbac.authorization.k8s.io";

/// Verbs on one resource, in all namespaces unless it names one.
struct Need {
    verbs: &'static [&'static str],
    group: String,
    resource: String,
    subresource: Option<&'static str>,
    name: Option<String>,
    namespace: Option<String>,
}

fn need(verbs: &'static [&'static str], group: &str, resource: &str) -> Need {
    Need {
        verbs,
        group: group.into(),
        resource: resource.into(),
        subresource: None,
        name: None,
        namespace: None,
    }
}

impl Need {
    fn named(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    fn within(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// As `kubectl auth can-i` writes it.
    fn target(&self) -> String {
        let part = |lead, text: Option<&str>| text.map(|text| format!("{lead}{text}")).unwrap_or_default();
        [
            self.resource.clone(),
            part(".", Some(&*self.group).filter(|group| !group.is_empty())),
            part("/", self.name.as_deref().or(self.subresource)),
            part(" in ", self.namespace.as_deref()),
        ]
        .concat()
    }
}

pub async fn check(installation: &Installation<'_>, registrations: &[Registration]) -> Vec<Finding> {
    let account = format!("ServiceAccount {}/{ACCOUNT}", installation.namespace);
    let lacking = match lacking(installation, registrations).await {
        Ok(lacking) if lacking.is_empty() => return vec![Ok(format!("{account} may do what it needs to"))],
        Ok(lacking) => lacking,
        Err(error) => return vec![Err(unchecked(&format!("the rights of {account}"), error))],
    };
    let fix = format!(
        "{UPGRADE}, which grants what `config` needs; a definition with an irregular plural needs the key \
         `resource`, and one with a computed role the key `bind`"
    );
    vec![Err(Fault::Permission.found(format!("{account} may not {}", lacking.join("; ")), fix))]
}

async fn lacking(
    installation: &Installation<'_>,
    registrations: &[Registration],
) -> Result<Vec<String>, ApiError> {
    let mut needs = own_needs(installation.namespace, has_own_ca(installation, registrations).await?);
    needs.extend(parent_needs(installation));
    needs.extend(companion_needs(installation));
    needs.extend(upkeep_needs(&installation.config));
    let mut lacking = Vec::new();
    for need in &needs {
        let answers =
            try_join_all(need.verbs.iter().map(|verb| is_allowed(installation, need, verb))).await?;
        let denied = need.verbs.iter().zip(answers).filter(|(_, allowed)| !allowed);
        let denied: Vec<&str> = denied.map(|(verb, _)| *verb).collect();
        if !denied.is_empty() {
            lacking.push(format!("{} {}", denied.join(", "), need.target()));
        }
    }
    Ok(lacking)
}

/// Certificate files are a flag of the Deployment. Without a Deployment, the bundles have to tell.
async fn has_own_ca(
    installation: &Installation<'_>,
    registrations: &[Registration],
) -> Result<bool, ApiError> {
    let deployments = Resource::fixed("apps/v1", "Deployment", "deployments");
    let Some(deployment) =
        installation.api.get(&deployments, Some(installation.namespace), "trellis").await?
    else {
        return Ok(!registrations.iter().flat_map(|found| &found.hooks).any(|hook| hook.has_foreign_ca()));
    };
    let containers = deployment.items("/spec/template/spec/containers");
    let mut arguments = containers.iter().flat_map(|container| container.items("/args"));
    Ok(!arguments.any(|argument| argument.as_str().is_some_and(|text| text.starts_with("--tls-cert-file"))))
}

fn own_needs(namespace: &str, has_own_ca: bool) -> Vec<Need> {
    let registrations = [&registration::MUTATING, &registration::VALIDATING].map(|resource| {
        let is_written = has_own_ca || *resource == registration::VALIDATING;
        let verbs: &[_] =
            if is_written { &["get", "list", "watch", "patch"] } else { &["get", "list", "watch"] };
        need(verbs, resource.kind.group(), &resource.plural).named(registration::NAME)
    });
    let secret = [
        need(&["create"], "", "secrets").within(namespace),
        need(&["get", "list", "watch", "update"], "", "secrets").named(secret::NAME).within(namespace),
    ];
    registrations.into_iter().chain(secret.into_iter().filter(|_| has_own_ca)).collect()
}

fn parent_needs(Installation { config, namespace, .. }: &Installation) -> Vec<Need> {
    if !config.derive {
        return Vec::new();
    }
    let mut needs = vec![
        need(&["create"], "coordination.k8s.io", "leases").within(namespace),
        need(&["get", "list", "watch", "update"], "coordination.k8s.io", "leases")
            .named("trellis")
            .within(namespace),
        need(&["create"], ACCESS_REVIEWS.kind.group(), &ACCESS_REVIEWS.plural),
        need(&["create"], "events.k8s.io", "events"),
        need(&["get", "list", "watch"], "apiextensions.k8s.io", "customresourcedefinitions"),
    ];
    for kind in KINDS {
        needs.push(need(&["get", "list", "watch", "patch"], kind.api.group(), kind.plural));
        if (kind.enabled)(config) {
            needs.push(Need {
                subresource: Some("status"),
                ..need(&["patch"], kind.api.group(), kind.plural)
            });
        }
    }
    needs
}

/// A kind that is not served has no plural to ask about, and is not written either.
fn companion_needs(Installation { config, served, namespace, .. }: &Installation) -> Vec<Need> {
    let (mut needs, written) = (Vec::new(), kinds_in_use(config));
    for Resource { kind, plural } in kinds_watched(config).iter().filter_map(|kind| served.resource(kind)) {
        if !written.contains(&kind) {
            needs.push(need(&["get", "list", "watch"], kind.group(), &plural));
            continue;
        }
        needs.push(need(&["get", "list", "watch", "create", "patch", "delete"], kind.group(), &plural));
        if kind.is_grant() && plural.ends_with("roles") {
            needs.push(need(&["escalate"], RBAC, &plural));
        }
    }
    for input in inputs_in_use(config) {
        let Some(Resource { kind, plural }) = served.resource(&input.kind) else { continue };
        let at_home = input.shared && served.is_namespaced(&kind) == Some(true);
        needs.push(Need {
            namespace: at_home.then(|| namespace.to_string()),
            ..need(&["get", "list", "watch"], kind.group(), &plural).named(&input.name)
        });
    }
    let roles = custom::bound_roles(config).into_iter().filter(|_| config.derive);
    needs.extend(roles.map(|role| need(&["bind"], RBAC, role.resource).named(&role.name)));
    needs
}

/// What the reconciler reads and writes besides parents and companions.
fn upkeep_needs(config: &Config) -> Vec<Need> {
    let (mut needs, shoots) = (Vec::new(), shoot::KIND.derives(config));
    if config.derive {
        needs.push(need(&["get", "list", "watch"], "", "namespaces"));
    }
    if shoots || (config.derive && config.builtins.seed_identity) {
        needs.push(need(&["create"], "", "configmaps").within("kube-system"));
        needs.push(need(&["get"], "", "configmaps").named(identity::NAME).within("kube-system"));
    }
    if shoots && config.builtins.workloads {
        needs.extend(
            CONTROLLER_MANAGERS.map(|name| need(&["get", "patch"], "apps", "deployments").named(name)),
        );
    }
    needs
}

async fn is_allowed(installation: &Installation<'_>, need: &Need, verb: &str) -> Result<bool, ApiError> {
    let namespace = installation.namespace;
    let spec = json!({
        "user": format!("system:serviceaccount:{namespace}:{ACCOUNT}"),
        "groups": ["system:authenticated", "system:serviceaccounts", format!("system:serviceaccounts:{namespace}")],
        "resourceAttributes": {
            "verb": verb,
            "group": need.group,
            "resource": need.resource,
            "subresource": need.subresource,
            "name": need.name,
            "namespace": need.namespace,
        },
    });
    installation.api.is_allowed(spec).await
}
