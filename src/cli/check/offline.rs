//! What counts as served where there is no cluster to ask.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{
    base::{
        ApiKind, Apis, CRDS, Object, ObjectRef,
        openapi::{self, Schema},
    },
    model::Catalog,
};

pub struct OfflineApis {
    /// Each parent kind, with whether it is namespaced.
    parents: Vec<(ApiKind, bool)>,
    /// What is served besides those and Kubernetes's own kinds, each as `group/version` or `group/version/Kind`.
    /// `None` stands for everything.
    listed: Option<Vec<String>>,
    /// From CRDs among the files: each kind's schema, and whether it is namespaced.
    custom: BTreeMap<ApiKind, (Value, bool)>,
}

impl OfflineApis {
    pub fn new(catalog: &Catalog, listed: Option<Vec<String>>) -> Self {
        Self {
            parents: catalog.kinds.iter().map(|kind| (kind.api().clone(), kind.namespaced)).collect(),
            listed,
            custom: BTreeMap::new(),
        }
    }

    /// `written` are the kinds that definitions give. Of those, a parent kind brings its own schema.
    pub fn add_schemas(&mut self, catalog: &Catalog, written: &BTreeSet<ApiKind>, objects: Vec<Value>) {
        for parent in catalog.kinds.iter().filter(|parent| written.contains(parent.api())) {
            self.custom.extend(
                parent.own_policy.schema().map(|schema| (parent.api().clone(), (schema, parent.namespaced))),
            );
        }
        for crd in objects.iter().filter(|object| ObjectRef::of(object).kind == CRDS.kind) {
            let mut versions: Vec<_> = openapi::of_crd(crd).collect();
            let name = crd.text("/spec/names/kind").unwrap_or_default();
            // Kinds compare without their version, so the one that is in use must come last.
            let in_use = || {
                written
                    .iter()
                    .chain(self.parents.iter().map(|(kind, _)| kind))
                    .filter(|kind| kind.kind == name)
            };
            versions.sort_by_key(|(version, _)| in_use().any(|kind| kind.api_version == *version));
            if let Some((api_version, schema)) = versions.pop() {
                self.custom.insert(
                    ApiKind::new(&api_version, name),
                    (schema.clone(), crd["spec"]["scope"] != "Cluster"),
                );
            }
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
        let custom = self.custom.get(kind).map(|(_, namespaced)| *namespaced);
        parent.or(custom).or_else(|| kind.is_of_kubernetes().then(|| !kind.is_cluster_scoped()))
    }

    fn schema(&self, kind: &ApiKind) -> Option<Schema<'_>> {
        self.custom.get(kind).map(|(schema, _)| Schema(schema))
    }
}
