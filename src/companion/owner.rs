//! Naming a parent.

use std::{fmt, sync::Arc};

use serde_json::Value;

use super::marks::parent_of;
use crate::{kinds::Kind, object::Object};

/// A parent's name as the marks give it: `<Kind>.<group>/[<namespace>/]<name>`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ParentKey(Arc<str>);

impl ParentKey {
    pub fn new(kind: &Kind, namespace: Option<&str>, name: &str) -> Self {
        Self(match namespace {
            Some(namespace) => format!("{}/{namespace}/{name}", kind.id).into(),
            None => format!("{}/{name}", kind.id).into(),
        })
    }

    pub fn of(kind: &Kind, parent: &Value) -> Self {
        Self::new(kind, parent.namespace().filter(|_| kind.namespaced), parent.name())
    }

    /// Any text will do: a mark may be a later version's, or damaged. See `parts`.
    pub fn from_mark(mark: impl Into<Arc<str>>) -> Self {
        Self(mark.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Kind, namespace and name. `None` if it names no possible parent.
    pub fn parts(&self) -> Option<(&'static Kind, Option<&str>, &str)> {
        let (id, rest) = self.0.split_once('/')?;
        let kind = Kind::by_id(id)?;
        let (namespace, name) = match rest.split_once('/') {
            Some((namespace, name)) => (Some(namespace), name),
            None => (None, rest),
        };
        let plausible = |part: &str| !matches!(part, "" | "." | "..") && !part.contains('/');
        (kind.namespaced == namespace.is_some() && plausible(name) && namespace.is_none_or(plausible))
            .then_some((kind, namespace, name))
    }
}

impl fmt::Display for ParentKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A parent, as the decisions about its companions see it.
#[derive(Clone, Copy)]
pub struct Owner<'a> {
    pub kind: &'static Kind,
    pub key: &'a ParentKey,
    pub object: &'a Value,
    pub home: Option<&'a str>,
}

impl Owner<'_> {
    pub fn has_marked(&self, object: &Value) -> bool {
        parent_of(object) == Some(self.key.as_str())
    }

    /// The name of the Namespace that goes with this parent.
    pub fn own_namespace(&self) -> Option<&str> {
        self.home.filter(|_| self.kind.lifecycle.home.is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_mark_names_no_parent() {
        for mark in [
            "",
            "Shoot.core.gardener.cloud/web",
            "Project.core.gardener.cloud/",
            "Pod/x",
            "Shoot.core.gardener.cloud/../x",
        ] {
            assert!(ParentKey::from_mark(mark).parts().is_none(), "{mark}");
        }
        let key = ParentKey::from_mark("Shoot.core.gardener.cloud/garden-dev/web");
        assert!(matches!(key.parts(), Some((_, Some("garden-dev"), "web"))));
    }
}
