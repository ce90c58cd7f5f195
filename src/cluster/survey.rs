//! How every parent and companion stands, by the reconciler's own decisions. It writes nothing.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::Value;

use super::{
    api::{Api, NAMESPACES, Query, Resource},
    discovery::{self, Served},
    identity::Identity,
    lookup::Lookup,
    write,
};
use crate::{
    companion::{
        Companion, Facts, Owner, ParentKey, Shortfall, marks,
        state::{self, State, Surplus},
    },
    config::Config,
    kinds::{
        KINDS, Kind,
        gardener_project::{self, companions::namespace_of},
        shoot::companions::{SNI_ROUTE, identity},
    },
    object::{Object, ObjectRef, VIRTUAL_SERVICE},
};

#[derive(Default)]
pub struct Survey {
    pub parents: Vec<ParentReport>,
    /// Marked objects whose parent is not stored.
    pub orphans: Vec<(ParentKey, Value)>,
    /// Namespaces that have outlived their parent.
    pub kept: Vec<Value>,
    /// Trellis's own VirtualServices that route to an API server.
    pub sni_routes: usize,
    /// Resources that could not be listed, each with its cause. The survey may be incomplete.
    pub unread: Vec<String>,
}

pub struct ParentReport {
    pub kind: &'static Kind,
    pub key: ParentKey,
    pub object: Value,
    pub companions: Vec<CompanionReport>,
    /// Marked objects that the derivation does not give.
    pub surplus: Vec<(Surplus, Value)>,
    pub waiting: Vec<Shortfall>,
    pub failed: Vec<Shortfall>,
}

pub struct CompanionReport {
    pub companion: Companion,
    pub state: State,
    pub live: Option<Value>,
}

/// Surveys the cluster as a replica with this configuration would find it.
pub async fn survey(api: &Api, config: Arc<Config>, own_namespace: &str) -> Result<Survey, String> {
    let mut survey = Survey::default();
    let served = Served::discover(api, &config).await.map_err(|error| error.to_string())?;
    let mut marked = survey.list_marked(api, &served).await?;
    let kept = Query { labels: Some(marks::KEPT_SELECTOR), metadata_only: true, ..Query::default() };
    // If this fails, so has the listing of marked Namespaces, which `unread` says.
    survey.kept = api.list(&NAMESPACES, kept).await.unwrap_or_default();
    let mut parents = Vec::new();
    for kind in KINDS {
        let resource = Resource::of_parent(kind);
        let found = api.list(&resource, Query::default()).await;
        let found = found.map_err(|error| format!("cannot list {}: {error}", resource.qualified_name()))?;
        parents.extend(found.into_iter().map(|parent| (kind, parent)));
    }
    let gardener = parents.iter().filter(|(kind, _)| kind.id == gardener_project::KIND.id);
    let projects: BTreeMap<String, String> = gardener
        .filter_map(|(_, project)| Some((namespace_of(project)?.into(), project.name().into())))
        .collect();
    let own_identity = Identity::new(&config).foresee(api).await;
    let own_identity =
        own_identity.map_err(|error| format!("cannot read the cluster's identity: {error}"))?;
    let mut lookup = Lookup {
        api: api.clone(),
        cluster_identity: identity::value_of(&own_identity).map(Into::into),
        config,
        own_namespace: own_namespace.into(),
        served: Arc::new(served),
        project: None,
        facts: Facts::new(),
    };
    for (kind, object) in parents {
        let key = ParentKey::of(kind, &object);
        lookup.project = object.namespace().and_then(|namespace| projects.get(namespace)).cloned();
        let own = marked.remove(&key).unwrap_or_default();
        survey.parents.push(report(&mut lookup, kind, key, object, own).await?);
    }
    survey.orphans = marked
        .into_iter()
        .flat_map(|(key, objects)| objects.into_iter().map(move |object| (key.clone(), object)))
        .collect();
    Ok(survey)
}

impl Survey {
    /// Lists every kind, since a deleted definition's kinds are known nowhere.
    async fn list_marked(
        &mut self,
        api: &Api,
        served: &Served,
    ) -> Result<BTreeMap<ParentKey, Vec<Value>>, String> {
        let mut others = Served::default();
        let api_versions = discovery::all_api_versions(api).await.map_err(|error| error.to_string())?;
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
                        self.sni_routes +=
                            usize::from(resource.kind == VIRTUAL_SERVICE && object.name() == SNI_ROUTE);
                        marked.entry(key).or_default().push(object);
                    }
                }
            }
        }
        Ok(marked)
    }
}

async fn report(
    lookup: &mut Lookup,
    kind: &'static Kind,
    key: ParentKey,
    object: Value,
    own: Vec<Value>,
) -> Result<ParentReport, String> {
    lookup.facts = own.iter().map(|found| (ObjectRef::of(found), Some(found.clone()))).collect();
    let derivation = lookup.derive_fully(kind, &object, |_| None).await.map_err(|error| error.to_string())?;
    let owner = Owner { kind, key: &key, object: &object, home: derivation.home.as_deref() };
    let mut companions = Vec::new();
    for companion in &derivation.companions {
        let mut state = state::assess(&owner, companion, &derivation, &lookup.facts, &lookup.own_namespace);
        let live = lookup.found(&companion.id).cloned();
        if let (State::Drifted, Some(live), Ok(resource)) = (&state, &live, lookup.resource(&companion.id)) {
            let wanted = marks::confirmed(companion, kind, &object);
            // A user who may only read cannot ask for the dry run, and is shown the suspicion.
            let is_futile =
                matches!(write::would_change(&lookup.api, &resource, live, &wanted).await, Ok(false));
            if is_futile && marks::first_rewritten(live, &wanted).is_none() {
                state = State::InPlace;
            }
        }
        companions.push(CompanionReport { companion: companion.clone(), state, live });
    }
    let surplus = own.into_iter().filter(|found| !derivation.gives(&ObjectRef::of(found)));
    // Whatever can be written will be, and the reconciler prunes only after that.
    let writable = companions.iter().filter(|report| !matches!(report.state, State::Taken(_)));
    let writable: Vec<_> = writable.map(|report| report.companion.id.clone()).collect();
    let fate = |found: &Value| match state::surplus(&derivation, found) {
        _ if !state::may_prune(&derivation, &writable, found) => Surplus::Stay,
        fate => fate,
    };
    let surplus = surplus.map(|found| (fate(&found), found)).collect();
    Ok(ParentReport {
        kind,
        key,
        object,
        companions,
        surplus,
        waiting: derivation.waiting,
        failed: derivation.failed,
    })
}
