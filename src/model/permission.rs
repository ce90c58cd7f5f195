//! What Trellis's service account must be allowed to do.

use crate::base::Resource;

const READ: &[&str] = &["get", "list", "watch"];
const MANAGE: &[&str] = &["get", "list", "watch", "create", "patch", "delete"];

/// The namespaces in which a permission is needed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reach {
    Cluster,
    OwnNamespace,
    Namespace(String),
}

impl Reach {
    /// `None` stands for all of them.
    pub fn namespace<'a>(&'a self, own_namespace: &'a str) -> Option<&'a str> {
        match self {
            Self::Cluster => None,
            Self::OwnNamespace => Some(own_namespace),
            Self::Namespace(name) => Some(name),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Permission {
    pub verbs: &'static [&'static str],
    pub resource: Resource,
    pub subresource: Option<&'static str>,
    /// Only the object of this name.
    pub name: Option<String>,
    pub reach: Reach,
}

impl Permission {
    pub fn new(verbs: &'static [&'static str], resource: &Resource) -> Self {
        Self { verbs, resource: resource.clone(), subresource: None, name: None, reach: Reach::Cluster }
    }

    pub fn read(resource: &Resource) -> Self {
        Self::new(READ, resource)
    }

    /// All that it takes to have companions of this kind.
    pub fn manage(resource: &Resource) -> Self {
        Self::new(MANAGE, resource)
    }

    pub fn status(resource: &Resource) -> Self {
        Self { subresource: Some("status"), ..Self::new(&["patch"], resource) }
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    pub fn within(self, reach: Reach) -> Self {
        Self { reach, ..self }
    }
}
