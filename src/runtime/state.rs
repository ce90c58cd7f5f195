//! What every replica knows about the cluster, leader or not: its APIs and its parents.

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
    cluster::{Api, Change, EventType, Served, Spec, Watch, WatchSet, Watcher},
    model::{Catalog, ParentKind},
};

/// For aggregated APIs. A CRD's change is watched.
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(60);
/// Discovery trails a CRD's change by a moment, so it is asked again after these pauses.
const FOLLOW_UPS: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(2)];

pub trait ParentListener: Send + Sync {
    fn parent_changed(&self, kind: &ParentKind, change: &Change);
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
    listeners: Arc<Mutex<Vec<Weak<dyn ParentListener>>>>,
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
            // A kind that is switched off is watched only to remove finalizers. If it never was on, the chart
            // grants no right to it.
            if kind.is_admitted || self.api.may_list(&kind.resource).await.unwrap_or(true) {
                parents.extend(self.parent_watch(kind, served));
            }
        }
        self.parents.follow(&self.watcher, parents);
        let inputs = self.catalog().admission_inputs.iter().filter_map(|input| {
            let spec = Spec::all(
                served.resource(&input.kind)?,
                |object| object.namespace().or(Some("")),
                Arc::new(drop),
            );
            Some((input.kind.clone(), spec))
        });
        self.inputs.follow(&self.watcher, inputs);
    }

    /// Each admission input has been listed, or has failed to be.
    pub fn has_listed_inputs(&self) -> bool {
        self.inputs.all().iter().all(|watch| watch.has_started())
    }

    fn parent_watch(&self, kind: &Arc<ParentKind>, served: &Served) -> Option<(ApiKind, Spec)> {
        let (listeners, changed) = (self.listeners.clone(), kind.clone());
        let listener = Arc::new(move |change: Change| {
            if change.event_type == EventType::Synced {
                return;
            }
            let listening: Vec<_> = listeners.lock().iter().filter_map(Weak::upgrade).collect();
            listening.iter().for_each(|listener| listener.parent_changed(&changed, &change));
        });
        Some((kind.api().clone(), Spec::all(served.resource(kind.api())?, kind.hooks.index(), listener)))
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
        parent.or_else(|| self.inputs.get(&id.kind)?.cache.get_shared(namespace, name)).map(Some)
    }

    fn indexed(&self, kind: &ApiKind, value: &str) -> Vec<String> {
        let watch = self.parents(kind).or_else(|| self.inputs.get(kind));
        watch.map(|watch| watch.cache.indexed_names(value)).unwrap_or_default()
    }
}
