//! The one table of Kubernetes's own kinds.

use super::{ApiKind, Resource};

pub const NAMESPACE: ApiKind = ApiKind::fixed("v1", "Namespace");
pub const CONFIG_MAP: ApiKind = ApiKind::fixed("v1", "ConfigMap");
pub const SECRET: ApiKind = ApiKind::fixed("v1", "Secret");
pub const SERVICE: ApiKind = ApiKind::fixed("v1", "Service");
pub const SERVICE_ACCOUNT: ApiKind = ApiKind::fixed("v1", "ServiceAccount");
pub const JOB: ApiKind = ApiKind::fixed("batch/v1", "Job");
pub const LIMIT_RANGE: ApiKind = ApiKind::fixed("v1", "LimitRange");
pub const QUOTA: ApiKind = ApiKind::fixed("v1", "ResourceQuota");
pub const VOLUME_CLAIM: ApiKind = ApiKind::fixed("v1", "PersistentVolumeClaim");
pub const DEPLOYMENT: ApiKind = ApiKind::fixed("apps/v1", "Deployment");
pub const NETWORK_POLICY: ApiKind = ApiKind::fixed("networking.k8s.io/v1", "NetworkPolicy");

/// The API server gives every Namespace this label, with its name.
pub const NAME_LABEL: &str = "kubernetes.io/metadata.name";

pub const NAMESPACES: Resource = Resource::of(NAMESPACE, "namespaces");
pub const CONFIG_MAPS: Resource = Resource::of(CONFIG_MAP, "configmaps");
pub const SECRETS: Resource = Resource::of(SECRET, "secrets");
pub const SERVICES: Resource = Resource::of(SERVICE, "services");
pub const DEPLOYMENTS: Resource = Resource::of(DEPLOYMENT, "deployments");
pub const NETWORK_POLICIES: Resource = Resource::of(NETWORK_POLICY, "networkpolicies");
pub static EVENTS: Resource = Resource::fixed("events.k8s.io/v1", "Event", "events");
pub static LEASES: Resource = Resource::fixed("coordination.k8s.io/v1", "Lease", "leases");
pub static ACCESS_REVIEWS: Resource =
    Resource::fixed("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews");
pub static CRDS: Resource =
    Resource::fixed("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions");

const ADMISSION: &str = "admissionregistration.k8s.io/v1";
pub static MUTATING: Resource =
    Resource::fixed(ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations");
pub static VALIDATING: Resource =
    Resource::fixed(ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations");
/// The name of Trellis's own object of each of those two kinds.
pub const REGISTRATION_NAME: &str = "trellis";
/// The Secret in Trellis's namespace that holds its own CA.
pub const CA_SECRET_NAME: &str = "trellis-ca";

const RBAC: &str = "rbac.authorization.k8s.io/v1";
/// The kinds whose objects give someone rights.
pub static GRANTS: [Resource; 4] = [
    Resource::fixed(RBAC, "ClusterRoleBinding", "clusterrolebindings"),
    Resource::fixed(RBAC, "ClusterRole", "clusterroles"),
    Resource::fixed(RBAC, "RoleBinding", "rolebindings"),
    Resource::fixed(RBAC, "Role", "roles"),
];

/// Groups under `k8s.io` that come from CRDs.
pub const ADD_ON_GROUPS: [&str; 3] =
    ["gateway.networking.k8s.io", "snapshot.storage.k8s.io", "autoscaling.k8s.io"];

/// Kubernetes's own kinds without a namespace, by group, for when no cluster can be asked.
pub const CLUSTER_SCOPED: &[(&str, &[&str])] = &[
    ("", &["Namespace", "Node", "PersistentVolume"]),
    (
        "admissionregistration.k8s.io",
        &[
            "MutatingAdmissionPolicy",
            "MutatingAdmissionPolicyBinding",
            "MutatingWebhookConfiguration",
            "ValidatingAdmissionPolicy",
            "ValidatingAdmissionPolicyBinding",
            "ValidatingWebhookConfiguration",
        ],
    ),
    ("apiextensions.k8s.io", &["CustomResourceDefinition"]),
    ("apiregistration.k8s.io", &["APIService"]),
    ("certificates.k8s.io", &["CertificateSigningRequest", "ClusterTrustBundle"]),
    ("flowcontrol.apiserver.k8s.io", &["FlowSchema", "PriorityLevelConfiguration"]),
    ("networking.k8s.io", &["IPAddress", "IngressClass", "ServiceCIDR"]),
    ("node.k8s.io", &["RuntimeClass"]),
    ("rbac.authorization.k8s.io", &["ClusterRole", "ClusterRoleBinding"]),
    ("resource.k8s.io", &["DeviceClass", "ResourceSlice"]),
    ("scheduling.k8s.io", &["PriorityClass"]),
    (
        "storage.k8s.io",
        &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"],
    ),
];

/// What a cluster serves.
pub trait Apis: Sync {
    /// Objects of this kind can be created.
    fn serves(&self, kind: &ApiKind) -> bool;
    /// `None` where nothing is known about the kind.
    fn is_namespaced(&self, kind: &ApiKind) -> Option<bool>;

    /// The schema of a custom kind, where no API server will check objects against it.
    fn schema(&self, _kind: &ApiKind) -> Option<super::openapi::Schema<'_>> {
        None
    }
}

impl ApiKind {
    /// Every API server has this kind's group, with no CRD.
    pub fn is_of_kubernetes(&self) -> bool {
        let group = self.group();
        !group.contains('.') || (group.ends_with(".k8s.io") && !ADD_ON_GROUPS.contains(&group))
    }

    /// It is one of Kubernetes's own kinds, and has no namespace.
    pub fn is_cluster_scoped(&self) -> bool {
        CLUSTER_SCOPED.iter().any(|(group, kinds)| *group == self.group() && kinds.contains(&&*self.kind))
    }

    pub fn is_grant(&self) -> bool {
        GRANTS.iter().any(|grant| grant.kind == *self)
    }

    pub fn is_binding(&self) -> bool {
        self.is_grant() && self.kind.ends_with("Binding")
    }

    /// Deleting an object of this kind may lose data that its manifest does not hold. Any custom kind may.
    pub fn may_hold_data(&self) -> bool {
        let holders = [
            "Namespace",
            "PersistentVolume",
            "PersistentVolumeClaim",
            "StatefulSet",
            "CustomResourceDefinition",
        ];
        !self.is_of_kubernetes() || holders.contains(&&*self.kind)
    }

    /// Objects of this kind are maps of values, which may exist nowhere else.
    pub fn holds_values(&self) -> bool {
        *self == CONFIG_MAP || *self == SECRET
    }

    /// The name of its resource by the usual English rules, which the chart applies too.
    pub fn usual_plural(&self) -> String {
        let kind = self.kind.to_lowercase();
        match kind.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'i', 'o', 'u'])) {
            Some(stem) => format!("{stem}ies"),
            None if kind == "endpoints" => kind,
            None if ["s", "x", "z", "ch", "sh"].iter().any(|end| kind.ends_with(end)) => format!("{kind}es"),
            None => format!("{kind}s"),
        }
    }
}
