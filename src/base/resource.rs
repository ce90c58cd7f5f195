//! Where the API server keeps a kind.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::base::{ApiKind, Object};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// A kind, and where the API server keeps it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

    /// Without a `plural`, the usual one.
    pub fn new(kind: ApiKind, plural: Option<&str>) -> Self {
        Self { plural: plural.map_or_else(|| kind.usual_plural(), Into::into).into(), kind }
    }

    /// `<plural>.<group>`, which is also the name of its CRD.
    pub fn qualified_name(&self) -> String {
        match self.kind.group() {
            "" => self.plural.to_string(),
            group => format!("{}.{group}", self.plural),
        }
    }

    pub fn collection(&self, namespace: Option<&str>) -> String {
        let root = group_version_path(&self.kind.api_version);
        match namespace {
            Some(namespace) => format!("{root}/namespaces/{}/{}", escape(namespace), self.plural),
            None => format!("{root}/{}", self.plural),
        }
    }

    pub fn item(&self, namespace: Option<&str>, name: &str) -> String {
        format!("{}/{}", self.collection(namespace), escape(name))
    }

    pub fn item_of(&self, object: &Value) -> String {
        self.item(object.namespace(), object.name())
    }
}

pub fn group_version_path(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}

pub fn escape(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, RESERVED)
}
