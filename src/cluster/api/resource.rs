//! Where the API server keeps a kind.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::{
    kinds::Kind,
    object::{ApiKind, Object},
};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// A kind, and where the API server keeps it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    pub kind: ApiKind,
    pub plural: std::borrow::Cow<'static, str>,
}

impl Resource {
    pub const fn fixed(api_version: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self::of(ApiKind::fixed(api_version, kind), plural)
    }

    pub const fn of(kind: ApiKind, plural: &'static str) -> Self {
        Self { kind, plural: std::borrow::Cow::Borrowed(plural) }
    }

    pub fn of_parent(kind: &Kind) -> Self {
        Self { kind: kind.api.clone(), plural: kind.plural.into() }
    }

    /// `<plural>.<group>`, which is also the name of its CRD.
    pub fn qualified_name(&self) -> String {
        match self.kind.group() {
            "" => self.plural.to_string(),
            group => format!("{}.{group}", self.plural),
        }
    }

    pub(super) fn collection(&self, namespace: Option<&str>) -> String {
        let root = group_version_path(&self.kind.api_version);
        match namespace {
            Some(namespace) => format!("{root}/namespaces/{}/{}", escape(namespace), self.plural),
            None => format!("{root}/{}", self.plural),
        }
    }

    pub(super) fn item(&self, namespace: Option<&str>, name: &str) -> String {
        format!("{}/{}", self.collection(namespace), escape(name))
    }

    pub(super) fn item_of(&self, object: &Value) -> String {
        self.item(object.namespace(), object.name())
    }
}

pub const NAMESPACES: Resource = Resource::fixed("v1", "Namespace", "namespaces");
pub const CONFIG_MAPS: Resource = Resource::fixed("v1", "ConfigMap", "configmaps");
pub const ACCESS_REVIEWS: Resource =
    Resource::fixed("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews");
pub const CRDS: Resource =
    Resource::fixed("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions");

pub fn group_version_path(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}

pub(super) fn escape(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, RESERVED)
}
