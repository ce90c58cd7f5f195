//! What counts as served where there is no cluster to ask.

use crate::{
    base::{ApiKind, Apis},
    model::Catalog,
};

pub struct OfflineApis {
    /// Each parent kind, with whether it is namespaced.
    parents: Vec<(ApiKind, bool)>,
    /// What is served besides those and Kubernetes's own kinds, each as `group/version` or `group/version/Kind`.
    /// `None` stands for everything.
    listed: Option<Vec<String>>,
}

impl OfflineApis {
    pub fn new(catalog: &Catalog, listed: Option<Vec<String>>) -> Self {
        Self {
            parents: catalog.kinds.iter().map(|kind| (kind.api().clone(), kind.namespaced)).collect(),
            listed,
        }
    }
}

impl Apis for OfflineApis {
    fn serves(&self, kind: &ApiKind) -> bool {
        // As in a cluster, any served version of a kind will do.
        let names_it = |entry: &String| {
            let mut parts = entry.split('/');
            parts.next() == Some(kind.group()) && parts.nth(1).is_none_or(|name| name == kind.kind)
        };
        self.is_namespaced(kind).is_some()
            || self.listed.as_ref().is_none_or(|listed| listed.iter().any(names_it))
    }

    fn is_namespaced(&self, kind: &ApiKind) -> Option<bool> {
        let parent =
            self.parents.iter().find(|(parent, _)| parent == kind).map(|(_, namespaced)| *namespaced);
        parent.or_else(|| kind.is_of_kubernetes().then(|| !kind.is_cluster_scoped()))
    }
}
