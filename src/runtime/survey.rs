//! How every parent and companion stands, and the plan that the reconciler would run. It writes nothing.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::{
    executor::Executor,
    listed::Listed,
    resolver::{CONCURRENCY, Installation, ReadError, Resolver},
};
use crate::{
    base::{NAMESPACES, Object, ObjectRef, Violation},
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

type Marked = BTreeMap<ParentKey, Vec<Value>>;

#[derive(Default)]
pub struct Survey {
    pub parents: Vec<ParentReport>,
    /// The rules that stored parents break.
    pub broken: Vec<(ParentKey, Violation)>,
    /// How many parents were looked at, those of kinds without companions included.
    pub examined: usize,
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

fn undiscovered(error: ApiError) -> ReadError {
    ReadError { attempt: "discover the cluster's APIs".into(), error }
}

/// What to look at.
#[derive(Clone, Copy, Default)]
pub struct Scope<'a> {
    /// Only the parents whose name, `kind/name` or name in the marks is this.
    pub name: Option<&'a str>,
    /// Only the parents that this label selector picks.
    pub labels: Option<&'a str>,
    pub companions: bool,
    pub rules: bool,
}

/// Is told what is being done, how much of it is finished, and how much there is.
pub type OnProgress<'a> = &'a dyn Fn(&str, usize, usize);

impl Scope<'_> {
    fn includes(&self, key: &ParentKey) -> bool {
        let Some((name, (id, .., own))) = self.name.zip(key.parts()) else { return self.name.is_none() };
        let is_kind = |word: &str| id.split('.').next().is_some_and(|kind| kind.eq_ignore_ascii_case(word));
        key.as_str() == name
            || own == name
            || name.split_once('/').is_some_and(|(kind, name)| is_kind(kind) && own == name)
    }

    fn is_narrowed(&self) -> bool {
        self.name.is_some() || self.labels.is_some()
    }
}

/// Surveys the cluster as a replica with this catalog and `pendingGrace` would find it.
pub async fn survey(
    api: &Api,
    catalog: Catalog,
    grace: Duration,
    own_namespace: &str,
    scope: Scope<'_>,
    progress: OnProgress<'_>,
) -> Result<Survey, ReadError> {
    let (mut survey, mut served) = (Survey::default(), Served::default());
    let api_versions = all_api_versions(api).await.map_err(undiscovered)?;
    survey.note_unanswered(served.update(api, &catalog.api_versions()).await);
    let mut marked = BTreeMap::new();
    if scope.companions {
        marked = survey.list_marked(api, &served, &api_versions, progress).await;
        survey.read_overview(api, &catalog, &marked).await;
    }
    let listed = Listed::read(api, &catalog, &served).await;
    let (listed, parents) = survey.list_parents(api, &catalog, &served, listed, &marked, scope).await?;
    let (installation, served) = (Installation::new(catalog, own_namespace), Arc::new(served));
    let resolver = || Resolver::new(&installation, api.dry_run(), served.clone(), &listed);
    let (total, resolver) = (parents.len(), &resolver);
    let examined = parents.into_iter().map(|(kind, parent)| {
        let (key, has_companions) = (ParentKey::of(&kind, &parent), scope.companions && kind.is_watched());
        let own = marked.remove(&key).unwrap_or_default();
        async move {
            let broken = if scope.rules {
                resolver().resolve(|context| kind.audit(&parent, context)).await?
            } else {
                Vec::new()
            };
            let report = if has_companions {
                Some(report(resolver(), kind, parent, &own, grace).await?)
            } else {
                None
            };
            let report = report.filter(|report| !report.desired.is_unselected || !own.is_empty());
            Ok::<_, ReadError>((key, broken, report))
        }
    });
    let mut examined = stream::iter(examined).buffered(CONCURRENCY);
    while let Some((key, broken, report)) = examined.try_next().await? {
        survey.examined += 1;
        progress("examining parents", survey.examined, total);
        survey.broken.extend(broken.into_iter().map(|violation| (key.clone(), violation)));
        survey.parents.extend(report);
    }
    drop(examined);
    for hook in installation.catalog.cluster_hooks.iter().filter(|_| scope.companions && !scope.is_narrowed())
    {
        survey.overdue.extend(
            resolver().resolve(|context| hook.plan(context)).await?.overdue.map(|(_, sentence)| sentence),
        );
    }
    marked.retain(|key, _| scope.labels.is_none() && scope.includes(key));
    survey.orphans = marked
        .into_iter()
        .flat_map(|(key, objects)| objects.into_iter().map(move |object| (key.clone(), object)))
        .collect();
    let is_included = |kept: &Value| {
        scope.includes(&ParentKey::from_mark(kept.annotation(marks::KEPT_FROM).unwrap_or_default()))
    };
    survey.kept.retain(|kept| scope.labels.is_none() && is_included(kept));
    Ok(Survey { served: served.clone(), ..survey })
}

impl Survey {
    /// What the API server would refuse of the planned writes, by a dry run of each. A user who may only read is
    /// told nothing.
    pub async fn refusals(
        &self,
        api: &Api,
        own_namespace: &str,
        progress: OnProgress<'_>,
    ) -> Vec<(&ParentReport, String)> {
        let writes =
            self.parents.iter().flat_map(|parent| parent.plan.steps.iter().map(move |step| (parent, step)));
        let writes = writes.filter(|(_, step)| !is_builtin(&step.definition));
        let total = writes.clone().count();
        let tried = writes.enumerate().map(async |(done, (parent, step))| {
            progress("trying writes", done, total);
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

    fn note_unanswered(&mut self, failures: Vec<(String, ApiError)>) {
        for sentence in failures.into_iter().map(|(api_version, error)| format!("{api_version}: {error}")) {
            if !self.unread.contains(&sentence) {
                self.unread.push(sentence);
            }
        }
    }

    /// Lists every kind, since a deleted definition's kinds are known nowhere.
    async fn list_marked(
        &mut self,
        api: &Api,
        served: &Served,
        api_versions: &BTreeSet<String>,
        progress: OnProgress<'_>,
    ) -> Marked {
        let mut others = Served::default();
        self.note_unanswered(others.update(api, api_versions).await);
        let (mut seen, mut marked) = (BTreeSet::new(), Marked::new());
        let resources: Vec<_> = served
            .listable()
            .chain(others.listable())
            .filter(|resource| seen.insert(resource.kind.clone()))
            .collect();
        for (done, resource) in resources.iter().enumerate() {
            progress("listing companions", done, resources.len());
            match api.list(resource, Query { labels: Some(marks::SELECTOR), ..Query::default() }).await {
                Err(error) => self.unread.push(format!("{}: {error}", resource.qualified_name())),
                Ok(objects) => {
                    for object in objects {
                        let Some(key) = marks::parent_of(&object).map(ParentKey::from_mark) else { continue };
                        marked.entry(key).or_default().push(object);
                    }
                }
            }
        }
        marked
    }

    async fn read_overview(&mut self, api: &Api, catalog: &Catalog, marked: &Marked) {
        if let Some((kind, name)) = &catalog.sni_route {
            let is_route = |id: &ObjectRef| id.kind == *kind && id.name == *name;
            self.sni_routes = marked.values().flatten().map(ObjectRef::of).filter(is_route).count();
            self.may_lack_routes = self.unread.iter().any(|resource| resource.contains(kind.group()));
        }
        let kept = Query { labels: Some(marks::KEPT_SELECTOR), metadata_only: true, ..Query::default() };
        // If this fails, so has the listing of marked Namespaces, which `unread` says.
        self.kept = api.list(&NAMESPACES, kept).await.unwrap_or_default();
    }

    async fn list_parents(
        &mut self,
        api: &Api,
        catalog: &Catalog,
        served: &Served,
        mut listed: Listed,
        marked: &Marked,
        scope: Scope<'_>,
    ) -> Result<(Listed, Vec<(Arc<ParentKind>, Value)>), ReadError> {
        let mut parents = Vec::new();
        for kind in catalog.kinds.iter().filter(|kind| kind.is_watched() || (scope.rules && kind.is_admitted))
        {
            let name = kind.resource.qualified_name();
            let failed = |error| ReadError { attempt: format!("list {name}"), error };
            // An object that has left the selector still has to lose its companions.
            let has_marked = marked.keys().any(|key| key.parts().is_some_and(|(id, ..)| id == kind.id));
            let labels: Vec<_> = kind
                .label_query()
                .filter(|_| !has_marked)
                .into_iter()
                .chain(scope.labels.map(Into::into))
                .collect();
            let labels = Some(labels.join(",")).filter(|labels| !labels.is_empty());
            self.unread.extend(
                served
                    .contradiction(&kind.resource, kind.namespaced)
                    .map(|mistake| format!("{name}: {mistake}")),
            );
            let all =
                match api.list(&kind.resource, Query { labels: labels.as_deref(), ..Query::default() }).await
                {
                    Err(error) if error.code().is_some_and(|code| code >= 500) => {
                        self.unread.push(format!("{name}: {error}"));
                        continue;
                    }
                    all => all.map_err(failed)?,
                };
            if !kind.is_declared() {
                // Other parents look these up, whichever of them are asked about.
                let whole = if scope.labels.is_some() {
                    Some(api.list(&kind.resource, Query::default()).await.map_err(failed)?)
                } else {
                    None
                };
                whole.as_ref().unwrap_or(&all).iter().for_each(|parent| listed.add_parent(kind, parent));
            }
            parents.extend(
                all.into_iter()
                    .filter(|parent| scope.includes(&ParentKey::of(kind, parent)))
                    .map(|parent| (kind.clone(), parent)),
            );
        }
        Ok((listed, parents))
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
    let parent = Parent::new(&kind, &key, &object, &desired);
    let situation = Situation {
        parent,
        desired: &desired,
        marked,
        context: resolver.context(),
        grace,
        verified: &Verified::default(),
        lost: &[],
    };
    let mut verified = Verified::default();
    let RepairPlan { steps, held_repairs, .. } = repair::plan(&situation);
    for step in steps.iter().filter(|step| step.action == Action::Repair).chain(&held_repairs) {
        let Ok(executor) = Executor::new(&resolver.api, &resolver.served, &step.id.kind) else { continue };
        // A user who may only read cannot ask for the dry run, and is shown the suspicion.
        if matches!(executor.is_futile(step).await, Ok(true)) {
            verified.insert(&step.seen, &step.body);
        }
    }
    let plan = repair::plan(&Situation { verified: &verified, ..situation });
    let revocations = prune::revocations(&kind, &desired, marked, grace, resolver.inputs.now);
    Ok(ParentReport { kind, key, object, desired, revocations, plan })
}
