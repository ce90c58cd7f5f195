//! Everything that a configuration has Trellis do, in a form that names no particular kind.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    base::{ApiKind, DEPLOYMENT, GRANTS, NAMESPACE, NAMESPACES, ObjectRef},
    model::{
        ClusterHook, ConditionUse, Generator, ParentKey, ParentKind, Permission, Singleton, Source,
        WatchedInput, WorkloadHook,
    },
};

#[derive(Default)]
pub struct Catalog {
    /// Also those that are switched off, since their finalizers must still be removed.
    pub kinds: Vec<Arc<ParentKind>>,
    pub cluster_hooks: Vec<Box<dyn ClusterHook>>,
    pub workload_hooks: Vec<Box<dyn WorkloadHook>>,
    /// What built-in kinds read in nearly every review, and what rarely changes. Every replica keeps it in a cache.
    /// There is at most one entry for a kind.
    pub admission_inputs: Vec<Source>,
    /// What the configuration has definitions, rules and defaults read.
    pub sources: Vec<Source>,
    pub singletons: Vec<Arc<dyn Singleton>>,
    /// The kind and name of the companions that `trellis_sni_routes` counts.
    pub sni_route: Option<(ApiKind, &'static str)>,
    /// Trellis writes companions. Otherwise it only defaults and validates.
    pub derives: bool,
    /// Answering a review may take calls to the API server.
    pub reads_cluster: bool,
}

fn without_repeats<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut unique = Vec::new();
    for item in items {
        if !unique.contains(&item) {
            unique.push(item);
        }
    }
    unique
}

impl Catalog {
    pub fn find(&self, group: &str, kind: &str) -> Option<&Arc<ParentKind>> {
        self.kinds.iter().find(|known| known.api().kind == kind && known.api().group() == group)
    }

    /// The kind and the name of the parent that a mark names. `None` if it names no possible parent.
    pub fn locate(&self, key: &ParentKey) -> Option<(&Arc<ParentKind>, ObjectRef)> {
        let (id, namespace, name) = key.parts()?;
        let kind = self.kinds.iter().find(|kind| kind.id == id && kind.namespaced == namespace.is_some())?;
        Some((kind, kind.api().named(namespace, name)))
    }

    /// Namespace, if Namespaces get companions.
    pub fn namespace_kind(&self) -> Option<&Arc<ParentKind>> {
        self.kinds.iter().find(|kind| kind.is_namespace() && kind.derives)
    }

    pub fn is_source(&self, id: &ObjectRef) -> bool {
        self.sources.iter().any(|source| source.covers(id))
    }

    pub fn is_admission_input(&self, id: &ObjectRef) -> bool {
        self.admission_inputs.iter().any(|input| input.covers(id))
    }

    /// The schema of a parent kind, if Trellis has it.
    pub fn schema(&self, kind: &ApiKind) -> Option<serde_json::Value> {
        self.kinds
            .iter()
            .find(|known| known.api().api_version == kind.api_version && known.api().kind == kind.kind)?
            .own_policy
            .schema()
    }

    /// The kinds that the webhook registrations must have a rule for.
    pub fn admitted(&self) -> impl Iterator<Item = &Arc<ParentKind>> {
        self.kinds.iter().filter(|kind| kind.is_admitted)
    }

    fn generators(&self) -> impl Iterator<Item = &dyn Generator> {
        self.kinds.iter().filter(|kind| kind.derives).flat_map(|kind| &kind.generators).map(Box::as_ref)
    }

    /// The kinds in which companions are watched for: those that are written, and every kind of grant,
    /// because a deleted definition's grants must be found although nothing names their kind any more.
    pub fn watched_companions(&self) -> Vec<ApiKind> {
        let written = self.generators().flat_map(Generator::writes);
        let by_hooks = self.cluster_hooks.iter().flat_map(|hook| hook.writes());
        let grants = GRANTS.iter().filter(|_| self.derives).cloned();
        without_repeats(written.chain(by_hooks).chain(grants).map(|resource| resource.kind))
    }

    pub fn watched_inputs(&self) -> Vec<WatchedInput> {
        let by_hooks = self.cluster_hooks.iter().flat_map(|hook| hook.reads());
        without_repeats(self.generators().flat_map(Generator::reads).chain(by_hooks))
    }

    /// The API versions that discovery asks about.
    pub fn api_versions(&self) -> BTreeSet<String> {
        let parents = self.kinds.iter().map(|kind| kind.api().clone());
        let inputs = self.watched_inputs().into_iter().map(|input| input.kind);
        let sources = self.admission_inputs.iter().chain(&self.sources);
        let inputs = inputs.chain(sources.map(|source| source.resource.kind.clone()));
        let kinds =
            self.watched_companions().into_iter().chain(parents).chain(inputs).chain([NAMESPACE, DEPLOYMENT]);
        kinds.map(|kind| kind.api_version.into_owned()).collect()
    }

    /// What parents, companions and inputs call for. The runtime needs a little more for itself.
    pub fn permissions(&self) -> Vec<Permission> {
        let mut all: Vec<_> =
            self.admission_inputs.iter().map(|input| Permission::read(&input.resource)).collect();
        all.extend(self.sources.iter().map(Source::permission));
        for kind in &self.kinds {
            if kind.is_admitted && kind.is_watched() {
                all.push(Permission::new(&["get", "list", "watch", "patch"], &kind.resource));
            } else if kind.is_former() {
                all.push(Permission::new(&["get", "list", "patch"], &kind.resource));
            }
            let has_condition = kind.derives && kind.condition_use() != ConditionUse::Never;
            all.extend(has_condition.then(|| Permission::status(&kind.resource)));
        }
        if self.derives {
            all.extend(GRANTS.iter().chain([&NAMESPACES]).map(Permission::read));
            let generators = || self.generators();
            let by_hooks = self.cluster_hooks.iter().flat_map(|hook| hook.writes());
            let written = generators().flat_map(|generator| generator.writes()).chain(by_hooks);
            all.extend(written.map(|resource| Permission::manage(&resource)));
            all.extend(generators().flat_map(|generator| generator.further_permissions()));
        }
        all.extend(self.singletons.iter().flat_map(|singleton| singleton.permissions()));
        without_repeats(all)
    }

    /// Parent kinds of which each has the next as a companion, and the last the first. Such parents would
    /// make each other without end.
    pub fn find_cycle(&self) -> Option<Vec<&str>> {
        self.kinds.iter().find_map(|start| self.path_back(&mut vec![start]))
    }

    fn path_back<'a>(&'a self, path: &mut Vec<&'a ParentKind>) -> Option<Vec<&'a str>> {
        let (first, last) = (*path.first()?, *path.last()?);
        let created =
            last.generators.iter().filter(|_| last.derives).flat_map(|generator| generator.creates());
        for next in created.filter_map(|kind| self.find(kind.group(), &kind.kind)) {
            if next.id == first.id {
                return Some(path.iter().map(|kind| kind.id.as_str()).collect());
            } else if path.iter().all(|kind| kind.id != next.id) {
                path.push(next);
                if let Some(cycle) = self.path_back(path) {
                    return Some(cycle);
                }
                path.pop();
            }
        }
        None
    }
}
