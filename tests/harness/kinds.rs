//! Where the API server keeps each kind.

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
}

impl Kind {
    /// The path of all objects of this kind.
    pub fn all(self) -> String {
        format!("{}/{}", root(self.api_version), self.plural)
    }

    /// The path of the objects in one namespace.
    pub fn within(self, namespace: &str) -> String {
        format!("{}/namespaces/{namespace}/{}", root(self.api_version), self.plural)
    }

    /// The path of a cluster-scoped object.
    pub fn named(self, name: &str) -> String {
        format!("{}/{name}", self.all())
    }

    /// The path of a namespaced object.
    pub fn at(self, namespace: &str, name: &str) -> String {
        format!("{}/{name}", self.within(namespace))
    }
}

macro_rules! kinds {
    ($($name:ident $api_version:literal $kind:literal $plural:literal,)*) => {
        $(pub const $name: Kind = Kind { api_version: $api_version, kind: $kind, plural: $plural };)*
        const KINDS: &[Kind] = &[$($name),*];
    };
}

kinds! {
    KUBEXCLOUD_PROJECT "cloud.kubexcloud.com/v1alpha1" "Project" "projects",
    GARDENER_PROJECT "core.gardener.cloud/v1beta1" "Project" "projects",
    SHOOT "core.gardener.cloud/v1beta1" "Shoot" "shoots",
    INFRASTRUCTURE "extensions.gardener.cloud/v1alpha1" "Infrastructure" "infrastructures",
    CLOUD_PROFILE "core.gardener.cloud/v1beta1" "CloudProfile" "cloudprofiles",
    NAMESPACED_PROFILE "core.gardener.cloud/v1beta1" "NamespacedCloudProfile" "namespacedcloudprofiles",
    TEAM "acme.example/v1" "Team" "teams",
    JOB "batch/v1" "Job" "jobs",
    DISRUPTION_BUDGET "policy/v1" "PodDisruptionBudget" "poddisruptionbudgets",
    NAMESPACE "v1" "Namespace" "namespaces",
    CONFIG_MAP "v1" "ConfigMap" "configmaps",
    SECRET "v1" "Secret" "secrets",
    SERVICE "v1" "Service" "services",
    SERVICE_ACCOUNT "v1" "ServiceAccount" "serviceaccounts",
    POD "v1" "Pod" "pods",
    RESOURCE_QUOTA "v1" "ResourceQuota" "resourcequotas",
    LIMIT_RANGE "v1" "LimitRange" "limitranges",
    INGRESS "networking.k8s.io/v1" "Ingress" "ingresses",
    EVENT "events.k8s.io/v1" "Event" "events",
    LEASE "coordination.k8s.io/v1" "Lease" "leases",
    DEPLOYMENT "apps/v1" "Deployment" "deployments",
    STATEFUL_SET "apps/v1" "StatefulSet" "statefulsets",
    NETWORK_POLICY "networking.k8s.io/v1" "NetworkPolicy" "networkpolicies",
    ROLE "rbac.authorization.k8s.io/v1" "Role" "roles",
    ROLE_BINDING "rbac.authorization.k8s.io/v1" "RoleBinding" "rolebindings",
    CLUSTER_ROLE "rbac.authorization.k8s.io/v1" "ClusterRole" "clusterroles",
    CLUSTER_ROLE_BINDING "rbac.authorization.k8s.io/v1" "ClusterRoleBinding" "clusterrolebindings",
    CRD "apiextensions.k8s.io/v1" "CustomResourceDefinition" "customresourcedefinitions",
    MUTATING_WEBHOOKS "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "mutatingwebhookconfigurations",
    VALIDATING_WEBHOOKS "admissionregistration.k8s.io/v1" "ValidatingWebhookConfiguration" "validatingwebhookconfigurations",
    ADMISSION_POLICY "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicy" "validatingadmissionpolicies",
    ADMISSION_POLICY_BINDING "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicyBinding" "validatingadmissionpolicybindings",
    CILIUM_POLICY "cilium.io/v2" "CiliumNetworkPolicy" "ciliumnetworkpolicies",
    GATEWAY "networking.istio.io/v1beta1" "Gateway" "gateways",
    VIRTUAL_SERVICE "networking.istio.io/v1beta1" "VirtualService" "virtualservices",
    DESTINATION_RULE "networking.istio.io/v1beta1" "DestinationRule" "destinationrules",
    ENVOY_FILTER "networking.istio.io/v1alpha3" "EnvoyFilter" "envoyfilters",
    MANAGED_RESOURCE "resources.gardener.cloud/v1alpha1" "ManagedResource" "managedresources",
}

fn root(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

/// The path to create this object at. A kind that is not listed above has a plain plural.
pub fn collection_of(object: &Value) -> String {
    let kind = object["kind"].as_str().expect("the object has a kind");
    let known = KINDS.iter().find(|known| known.kind == kind);
    let plural = known.map_or_else(|| format!("{}s", kind.to_lowercase()), |known| known.plural.into());
    let root = root(object["apiVersion"].as_str().expect("the object has an apiVersion"));
    match object["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("{root}/namespaces/{namespace}/{plural}"),
        None => format!("{root}/{plural}"),
    }
}

pub fn path_of(object: &Value) -> String {
    format!(
        "{}/{}",
        collection_of(object),
        object["metadata"]["name"].as_str().expect("the object has a name")
    )
}
