//! What users write to name objects that are to be read or copied. Doc comments become the reference.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    base::{ApiKind, Resource, SECRET, Selector},
    cel::{Expression, Text},
    model::Source,
};

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Reference {
    /// As in a manifest, such as `v1`.
    pub api_version: String,
    /// As in a manifest, such as `ConfigMap`.
    pub kind: String,
    /// The kind's plural, for the chart's permissions, where it is irregular.
    pub resource: Option<String>,
    /// A literal, or a `${…}` that gives the parent's namespace or a home. Leave it out for a cluster-scoped kind.
    pub namespace: Option<Text>,
    /// The values that a computed `namespace` may have instead.
    #[serde(default)]
    pub namespaces: Vec<String>,
    /// One object. It may hold `${…}`.
    pub name: Option<Text>,
    /// All objects with these labels. Together with `name`: that one object, if it has them.
    pub selector: Option<Selector>,
    /// Only in `copy`: the name of the copy, if it differs from the source's. It may hold `${…}`.
    pub r#as: Option<Text>,
    /// Only in `copy`: the namespace of the copy, if that is not the home. It may hold `${…}`.
    pub into: Option<Text>,
}

impl Reference {
    pub fn api(&self) -> ApiKind {
        ApiKind::new(&self.api_version, &self.kind)
    }

    pub fn is_secret(&self) -> bool {
        self.api() == SECRET
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = (&'static str, &Text)> {
        let all =
            [("namespace", &self.namespace), ("name", &self.name), ("as", &self.r#as), ("into", &self.into)];
        all.into_iter().filter_map(|(key, text)| Some((key, text.as_ref()?)))
    }

    /// Each expression, with its path, which starts with `prefix`.
    pub(super) fn expressions(&self, prefix: &str) -> Vec<(String, &Expression)> {
        let of = |(key, text): (&str, _)| {
            let path = format!("{prefix}{key}");
            Text::expressions(text).map(move |expression| (path.clone(), expression))
        };
        self.texts().flat_map(of).collect()
    }

    /// Which object it names depends on the parent, so a tenant may be able to make it absent.
    pub(super) fn is_computed(&self) -> bool {
        [&self.namespace, &self.name].into_iter().flatten().any(|text| text.literal().is_none())
    }

    /// What must be watched, and so may be read: as little as covers every value that it can have.
    pub(super) fn sources(&self) -> Vec<Source> {
        let namespaces = match self.namespace.as_ref().map(Text::literal) {
            Some(Some(literal)) => vec![Some(literal.to_owned())],
            Some(None) if !self.namespaces.is_empty() => self.namespaces.iter().cloned().map(Some).collect(),
            _ => vec![None],
        };
        let source = |namespace| Source {
            resource: Resource::new(self.api(), self.resource.as_deref()),
            namespace,
            name: self.name.as_ref().and_then(Text::literal).map(Into::into),
            selector: self.selector.clone().unwrap_or_default(),
        };
        namespaces.into_iter().map(source).collect()
    }
}
