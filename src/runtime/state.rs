//! What every replica knows about the cluster, leader or not: its APIs, its parents and their inputs.

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::{
    sync::{self, Notify},
    time::{sleep, timeout},
};

use super::{
    Settings,
    resolver::{Caches, Installation, Resolver},
};
use crate::{
    base::{ApiKind, CRDS, Object, ObjectRef},
    cluster::{Api, Change, EventType, Served, Spec, Watch, WatchSet, Watcher, version},
    model::{Catalog, ParentKind, Selection, Source},
};

/// For aggregated APIs. A CRD's change is watched.
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(60);
/// Discovery trails a CRD's change by a moment, so it is asked again after these pauses.
const FOLLOW_UPS: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(2)];

pub trait ParentListener: Send + Sync {
    fn parent_changed(&self, kind: &ParentKind, change: &Change);

    fn source_changed(&self, _source: &Source, _change: &Change) {}
}

type Listeners = Mutex<Vec<Weak<dyn ParentListener>>>;

fn living(listeners: &Listeners) -> Vec<Arc<dyn ParentListener>> {
    listeners.lock().iter().filter_map(Weak::upgrade).collect()
}

fn by_namespace(object: &Value) -> Option<&str> {
    object.namespace().or(Some(""))
}

pub struct ClusterState {
    pub api: Api,
    pub installation: Arc<Installation>,
    pub settings: Settings,
    pub watcher: Arc<Watcher>,
    /// Each is indexed by its kind's `ParentHooks::index`.
    parents: WatchSet<ApiKind>,
    /// The catalog's admission inputs, each indexed by its namespace.
    inputs: WatchSet<ApiKind>,
    /// Each is indexed by its namespace too.
    sources: WatchSet<Source>,
    listeners: Arc<Listeners>,
    api_versions: BTreeSet<String>,
    /// `None` until the API server has answered once.
    served: sync::watch::Sender<Option<Arc<Served>>>,
    /// Keeps an older answer from replacing a newer one.
    discovering: sync::Mutex<()>,
}

impl ClusterState {
    pub fn new(api: Api, installation: Arc<Installation>, settings: Settings) -> Self {
        Self {
            watcher: Arc::new(Watcher::new(api.clone())),
            api_versions: installation.catalog.api_versions(),
            api,
            installation,
            settings,
            parents: WatchSet::new(),
            inputs: WatchSet::new(),
            sources: WatchSet::new(),
            listeners: Arc::default(),
            served: sync::watch::Sender::new(None),
            discovering: sync::Mutex::new(()),
        }
    }

    pub fn catalog(&self) -> &Catalog {
        &self.installation.catalog
    }

    /// Waits for the first discovery.
    pub async fn resolver<'a>(&'a self, api: Api, caches: &'a dyn Caches) -> Resolver<'a> {
        Resolver::new(&self.installation, api, self.served().await, caches)
    }

    /// Keeps the knowledge of APIs current, for as long as the process runs.
    pub async fn follow_apis(&self) {
        let crd_changed = Arc::new(Notify::new());
        let _crds = self.watch_crds(crd_changed.clone());
        let mut follow_ups = [].iter();
        loop {
            let pause = match self.discover().await {
                true => follow_ups.next().copied().unwrap_or(DISCOVERY_INTERVAL),
                false => Duration::from_secs(1),
            };
            if timeout(pause, crd_changed.notified()).await.is_ok() {
                follow_ups = FOLLOW_UPS.iter();
            }
        }
    }

    fn watch_crds(&self, changed: Arc<Notify>) -> Arc<Watch> {
        let groups: BTreeSet<String> =
            self.api_versions.iter().filter_map(|version| Some(version.split_once('/')?.0.into())).collect();
        let listener = Arc::new(move |change: Change| {
            let ours = change.object.name().split_once('.').is_some_and(|(_, group)| groups.contains(group));
            if change.event_type == EventType::Synced || (ours && change.event_type != EventType::Listed) {
                changed.notify_one();
            }
        });
        self.watcher.start(Spec { metadata_only: true, ..Spec::all(CRDS.clone(), |_| None, listener) })
    }

    /// Asks the API server what it serves. Returns whether every answer came.
    pub async fn discover(&self) -> bool {
        let _alone = self.discovering.lock().await;
        let known = self.served.borrow().clone();
        let mut served = known.as_deref().cloned().unwrap_or_default();
        let failures = served.update(&self.api, &self.api_versions).await;
        if let Some((api_version, error)) = failures.first() {
            tracing::warn!(api_version, %error, "discovery failed");
        }
        // Someone else's aggregated API may be down. Kubernetes's own groups must answer.
        let built_in = |api_version: &&String| !api_version.contains('.') || api_version.contains(".k8s.io/");
        let usable = self.api_versions.iter().filter(built_in).all(|api_version| served.knows(api_version));
        if usable && known.as_deref() != Some(&served) {
            self.start_watches(&served).await;
            self.served.send_replace(Some(Arc::new(served)));
        }
        failures.is_empty()
    }

    async fn start_watches(&self, served: &Served) {
        let mut parents = Vec::new();
        for kind in self.catalog().kinds.iter().filter(|kind| served.resource(kind.api()).is_some()) {
            if let Some(mistake) = served.contradiction(&kind.resource, kind.namespaced) {
                tracing::error!(
                    kind = kind.id,
                    mistake,
                    "a kind under `parents` differs from the cluster's, so it is left alone"
                );
                continue;
            }
            // A kind that is switched off is watched only to remove finalizers. If it never was on, the chart
            // grants no right to it.
            if kind.is_watched()
                && (kind.is_admitted || self.api.may_list(&kind.resource).await.unwrap_or(true))
            {
                parents.extend(self.parent_watch(kind, served));
            }
        }
        self.parents.follow(&self.watcher, parents);
        let inputs = self.catalog().admission_inputs.iter().filter_map(|input| {
            let all = Spec::all(served.resource(&input.resource.kind)?, by_namespace, Arc::new(drop));
            // The leader has a watch of its own on such an object, under the plain name.
            let name =
                input.name.as_ref().map_or(all.name.clone(), |name| format!("{}/admission/{name}", all.name));
            Some((input.resource.kind.clone(), Spec { name, only_named: input.name.clone(), ..all }))
        });
        self.inputs.follow(&self.watcher, inputs);
        self.sources.follow(
            &self.watcher,
            self.catalog().sources.iter().filter_map(|source| self.source_watch(source, served)),
        );
    }

    /// Each admission input and source has been listed, or has failed to be.
    pub fn has_listed_inputs(&self) -> bool {
        self.inputs.all().iter().chain(&self.sources.all()).all(|watch| watch.has_started())
    }

    fn parent_watch(&self, kind: &Arc<ParentKind>, served: &Served) -> Option<(ApiKind, Spec)> {
        let (listeners, changed) = (self.listeners.clone(), kind.clone());
        let listener = Arc::new(move |change: Change| {
            if change.event_type != EventType::Synced {
                living(&listeners).iter().for_each(|listener| listener.parent_changed(&changed, &change));
            }
        });
        let all = Spec::all(served.resource(kind.api())?, kind.hooks.index(), listener);
        // A watch of companions of the same kind has the plain name.
        let name = if kind.is_declared() { format!("{}/parents", all.name) } else { all.name.clone() };
        Some((kind.api().clone(), Spec { name, labels: kind.label_query(), ..all }))
    }

    fn source_watch(&self, source: &Source, served: &Served) -> Option<(Source, Spec)> {
        let (listeners, changed) = (self.listeners.clone(), source.clone());
        let listener = Arc::new(move |change: Change| {
            living(&listeners).iter().for_each(|listener| listener.source_changed(&changed, &change));
        });
        let all = Spec::all(served.resource(&source.resource.kind)?, by_namespace, listener);
        let (namespace, only_named, labels) =
            (source.namespace.clone(), source.name.clone(), source.selector.query());
        let parts = [&namespace, &only_named, &labels].into_iter().flatten();
        let name = parts.fold(format!("{}/inputs", all.name), |name, part| format!("{name}/{part}"));
        Some((source.clone(), Spec { name, namespace, only_named, labels, ..all }))
    }

    /// What the watches of sources have seen of an object: `Some(None)` if it did not exist a moment ago.
    pub fn source(&self, id: &ObjectRef) -> Option<Option<Arc<Value>>> {
        let mut watches = self.sources.find(|source| source.covers(id));
        watches.retain(|(_, watch)| watch.is_fresh());
        let get = |(source, watch): &(Source, Arc<Watch>)| match (&source.namespace, &source.name) {
            (Some(_), Some(_)) => watch.cache.get_shared(id.namespace.as_deref(), &id.name),
            // There may be one for each parent, which must not all stay parsed.
            _ => watch.cache.get(id.namespace.as_deref(), &id.name).map(Arc::new),
        };
        let found = watches.iter().filter_map(get).max_by_key(|object| version(object));
        (found.is_some() || watches.iter().any(|(source, _)| source.selector.is_empty())).then_some(found)
    }

    /// It hears of parents for as long as it lives.
    pub fn listen(&self, listener: Weak<dyn ParentListener>) {
        let mut listeners = self.listeners.lock();
        listeners.retain(|listener| listener.strong_count() > 0);
        listeners.push(listener);
    }

    pub fn has_discovered(&self) -> bool {
        self.served.borrow().is_some()
    }

    /// Waits for the first discovery.
    pub async fn served(&self) -> Arc<Served> {
        loop {
            if let Some(served) = self.served.borrow().clone() {
                return served;
            }
            sleep(Duration::from_millis(20)).await;
        }
    }

    pub fn served_changes(&self) -> sync::watch::Receiver<Option<Arc<Served>>> {
        self.served.subscribe()
    }

    /// `None` if the kind is not served.
    pub fn parents(&self, kind: &ApiKind) -> Option<Arc<Watch>> {
        self.parents.get(kind)
    }
}

impl Caches for ClusterState {
    /// An object that is not in its cache may have been created a moment ago, so this never says "absent".
    fn object(&self, id: &ObjectRef) -> Option<Option<Arc<Value>>> {
        let (namespace, name) = (id.namespace.as_deref(), &id.name);
        let parent = self.parents(&id.kind).and_then(|watch| watch.cache.get(namespace, name)).map(Arc::new);
        let newest = parent.into_iter().chain(self.source(id).flatten()).max_by_key(|object| version(object));
        let input =
            || self.inputs.get(&id.kind).filter(|watch| watch.is_fresh())?.cache.get_shared(namespace, name);
        newest.or_else(input).map(Some)
    }

    fn matching(&self, selection: &Selection) -> Option<Vec<Arc<Value>>> {
        let (source, watch) = self
            .sources
            .find(|source| source.answers(selection))
            .into_iter()
            .find(|(_, watch)| watch.is_fresh())?;
        let namespace = selection.namespace.as_deref().unwrap_or_default();
        Some(match source.namespace == selection.namespace {
            true => watch.cache.indexed_shared(namespace),
            false => watch.cache.indexed(namespace).into_iter().map(Arc::new).collect(),
        })
    }

    fn indexed(&self, kind: &ApiKind, value: &str) -> Vec<String> {
        let watch = self.parents(kind).or_else(|| self.inputs.get(kind));
        watch.map(|watch| watch.cache.indexed_names(value)).unwrap_or_default()
    }
}
