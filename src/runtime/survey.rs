//! How every parent and companion stands, and the plan that the reconciler would run. It writes nothing.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream};
use serde_json::Value;

use super::{
    executor::Executor,
    resolver::{CONCURRENCY, Caches, Installation, ReadError, Resolver},
};
use crate::{
    base::{ApiKind, NAMESPACES, Object, ObjectRef},
    cluster::{Api, ApiError, Query, Served, all_api_versions},
    model::{
        Action, Catalog, Companion, Desired, Parent, ParentKey, ParentKind, Step, is_builtin, marks,
        plan::{
            prune,
            repair::{self, RepairPlan, Situation, Verified},
        },
        state::State,
    },
};

#[derive(Default)]
pub struct Survey {
    pub parents: Vec<ParentReport>,
    /// Marked objects whose parent is not stored.
    pub orphans: Vec<(ParentKey, Value)>,
    /// Sentences on objects without a parent that another controller has not dealt with in time.
    pub overdue: Vec<String>,
    /// Namespaces that have outlived their parent.
    pub kept: Vec<Value>,
    /// How many of `Catalog::sni_route` there are.
    pub sni_routes: usize,
    /// Resources that could not be listed, each with its cause. The survey may be incomplete.
    pub unread: Vec<String>,
    /// The routes' API is among those.
    pub may_lack_routes: bool,
    served: Arc<Served>,
}

pub struct ParentReport {
    pub kind: Arc<ParentKind>,
    pub key: ParentKey,
    pub object: Value,
    pub desired: Desired,
    /// The grants that end before anything else is done.
    pub revocations: Vec<Step>,
    pub plan: RepairPlan,
}

impl ParentReport {
    pub fn companions(&self) -> impl Iterator<Item = (&Companion, &State)> {
        self.desired.companions.iter().zip(&self.plan.states)
    }
}

/// The parents as they were listed, which spares reading one again as another's input.
#[derive(Default)]
struct Listed {
    parents: BTreeMap<ObjectRef, Arc<Value>>,
    index: BTreeMap<(ApiKind, String), Vec<String>>,
}

impl Caches for Listed {
    fn object(&self, id: &ObjectRef) -> Option<Option<Arc<Value>>> {
        self.parents.get(id).cloned().map(Some)
    }

    fn indexed(&self, kind: &ApiKind, value: &str) -> Vec<String> {
        self.index.get(&(kind.clone(), value.into())).cloned().unwrap_or_default()
    }
}

fn undiscovered(error: ApiError) -> ReadError {
    ReadError { attempt: "discover the cluster's APIs".into(), error }
}

/// Surveys the cluster as a replica with this catalog and `pendingGrace` would find it.
pub async fn survey(
    api: &Api,
    catalog: Catalog,
    grace: Duration,
    own_namespace: &str,
) -> Result<Survey, ReadError> {
    let (mut survey, mut listed, mut parents) = (Survey::default(), Listed::default(), Vec::new());
    let served = Served::discover(api, &catalog.api_versions()).await.map_err(undiscovered)?;
    let mut marked = survey.list_marked(api, &served).await?;
    if let Some((kind, name)) = &catalog.sni_route {
        let is_route = |id: &ObjectRef| id.kind == *kind && id.name == *name;
        survey.sni_routes = marked.values().flatten().map(ObjectRef::of).filter(is_route).count();
        survey.may_lack_routes = survey.unread.iter().any(|resource| resource.contains(kind.group()));
    }
    let kept = Query { labels: Some(marks::KEPT_SELECTOR), metadata_only: true, ..Query::default() };
    // If this fails, so has the listing of marked Namespaces, which `unread` says.
    survey.kept = api.list(&NAMESPACES, kept).await.unwrap_or_default();
    for kind in &catalog.kinds {
        let failed = |error| ReadError { attempt: format!("list {}", kind.resource.qualified_name()), error };
        for parent in api.list(&kind.resource, Query::default()).await.map_err(failed)? {
            if let Some(value) = kind.hooks.index()(&parent) {
                listed
                    .index
                    .entry((kind.api().clone(), value.into()))
                    .or_default()
                    .push(parent.name().into());
                listed.parents.insert(ObjectRef::of(&parent), parent.clone().into());
            }
            parents.push((kind.clone(), parent));
        }
    }
    let (installation, served) = (Installation::new(catalog, own_namespace), Arc::new(served));
    for (kind, parent) in parents {
        let own = marked.remove(&ParentKey::of(&kind, &parent)).unwrap_or_default();
        let resolver = Resolver::new(&installation, api.dry_run(), served.clone(), &listed);
        survey.parents.push(report(resolver, kind, parent, &own, grace).await?);
    }
    for hook in &installation.catalog.cluster_hooks {
        let mut resolver = Resolver::new(&installation, api.dry_run(), served.clone(), &listed);
        survey.overdue.extend(
            resolver.resolve(|context| hook.plan(context)).await?.overdue.map(|(_, sentence)| sentence),
        );
    }
    survey.served = served;
    survey.orphans = marked
        .into_iter()
        .flat_map(|(key, objects)| objects.into_iter().map(move |object| (key.clone(), object)))
        .collect();
    Ok(survey)
}

impl Survey {
    /// What the API server would refuse of the planned writes, by a dry run of each. A user who may only read is
    /// told nothing.
    pub async fn refusals(&self, api: &Api, own_namespace: &str) -> Vec<(&ParentReport, String)> {
        let writes =
            self.parents.iter().flat_map(|parent| parent.plan.steps.iter().map(move |step| (parent, step)));
        let tried = writes.filter(|(_, step)| !is_builtin(&step.definition)).map(async |(parent, step)| {
            let is_homeless = parent.plan.steps.iter().any(|other| {
                other.action == Action::Create
                    && other.id.is_namespace()
                    && step.id.namespace.as_ref() == Some(&other.id.name)
            });
            let executor = Executor::new(api, &self.served, &step.id.kind).ok()?;
            let error = match step.action {
                Action::Create if is_homeless => {
                    executor.try_elsewhere(&step.body, own_namespace).await.err()?
                }
                Action::Create => executor.try_create(&step.body).await.err()?,
                Action::Update | Action::Repair | Action::Adopt => {
                    let wanted =
                        step.trial.as_ref().or((step.action != Action::Adopt).then_some(&step.body))?;
                    executor.try_update(&step.seen, wanted).await.err()?
                }
                _ => return None,
            };
            let is_verdict = matches!(error.code(), Some(400 | 403 | 422)) || error.unknown_field().is_some();
            (is_verdict && !error.to_string().contains("User \""))
                .then(|| (parent, format!("{}: {error}", step.failed())))
        });
        stream::iter(tried).buffered(CONCURRENCY).filter_map(std::future::ready).collect().await
    }

    /// Lists every kind, since a deleted definition's kinds are known nowhere.
    async fn list_marked(
        &mut self,
        api: &Api,
        served: &Served,
    ) -> Result<BTreeMap<ParentKey, Vec<Value>>, ReadError> {
        let mut others = Served::default();
        let api_versions = all_api_versions(api).await.map_err(undiscovered)?;
        let failures = others.update(api, &api_versions).await;
        self.unread
            .extend(failures.into_iter().map(|(api_version, error)| format!("{api_version}: {error}")));
        let (mut seen, mut marked) = (BTreeSet::new(), BTreeMap::<_, Vec<_>>::new());
        let resources: Vec<_> = served
            .listable()
            .chain(others.listable())
            .filter(|resource| seen.insert(resource.kind.clone()))
            .collect();
        for resource in resources {
            match api.list(&resource, Query { labels: Some(marks::SELECTOR), ..Query::default() }).await {
                Err(error) => self.unread.push(format!("{}: {error}", resource.qualified_name())),
                Ok(objects) => {
                    for object in objects {
                        let Some(key) = marks::parent_of(&object).map(ParentKey::from_mark) else { continue };
                        marked.entry(key).or_default().push(object);
                    }
                }
            }
        }
        Ok(marked)
    }
}

async fn report(
    mut resolver: Resolver<'_>,
    kind: Arc<ParentKind>,
    object: Value,
    marked: &[Value],
    grace: Duration,
) -> Result<ParentReport, ReadError> {
    marked.iter().for_each(|found| resolver.inputs.add(found.clone()));
    let (key, desired) = (ParentKey::of(&kind, &object), resolver.derive_and_read(&kind, &object).await?);
    let parent = Parent { kind: &kind, key: &key, object: &object, home: desired.home.as_deref() };
    let situation = Situation {
        parent,
        desired: &desired,
        marked,
        context: resolver.context(),
        grace,
        verified: &Verified::default(),
    };
    let mut verified = Verified::default();
    for step in repair::plan(&situation).steps.iter().filter(|step| step.action == Action::Repair) {
        let Ok(executor) = Executor::new(&resolver.api, &resolver.served, &step.id.kind) else { continue };
        // A user who may only read cannot ask for the dry run, and is shown the suspicion.
        let is_futile = matches!(executor.would_change(&step.seen, &step.body).await, Ok(false));
        if is_futile && marks::first_rewritten(&step.seen, &step.body).is_none() {
            verified.insert(&step.seen, &step.body);
        }
    }
    let plan = repair::plan(&Situation { verified: &verified, ..situation });
    let revocations = prune::revocations(&kind, &desired, marked, grace, resolver.inputs.now);
    Ok(ParentReport { kind, key, object, desired, revocations, plan })
}
