//! What every replica knows about the cluster, leader or not: its APIs, its parents and its identity.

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
    api::{Api, ApiError, CRDS, NAMESPACES, Resource},
    cache::{Change, Happened, Indexer},
    discovery::{self, Served},
    identity::Identity,
    watch::{Spec, Watch, WatchSet, Watcher},
};
use crate::{
    config::Config,
    kinds::{
        KINDS, Kind,
        gardener_project::{self, companions as project},
    },
    object::{ApiKind, Object},
};

/// For aggregated APIs. A CRD's change is watched.
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(60);
/// Discovery trails a CRD's change by a moment, so it is asked again after these pauses.
const FOLLOW_UPS: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(2)];

pub trait ParentListener: Send + Sync {
    fn parent_changed(&self, kind: &'static Kind, change: &Change);
}

pub struct Replica {
    pub api: Api,
    pub config: Arc<Config>,
    pub own_namespace: String,
    pub watcher: Arc<Watcher>,
    /// Indexed by namespace: for a Gardener Project, the one in its spec.
    parents: WatchSet<ApiKind>,
    listeners: Arc<Mutex<Vec<Weak<dyn ParentListener>>>>,
    api_versions: BTreeSet<String>,
    /// `None` until the API server has answered once.
    served: sync::watch::Sender<Option<Arc<Served>>>,
    /// Keeps an older answer from replacing a newer one.
    discovering: sync::Mutex<()>,
    pub identity: Identity,
}

impl Replica {
    pub fn new(api: Api, config: Arc<Config>, own_namespace: &str) -> Self {
        Self {
            watcher: Arc::new(Watcher::new(api.clone())),
            identity: Identity::new(&config),
            api_versions: discovery::api_versions(&config),
            api,
            config,
            own_namespace: own_namespace.into(),
            parents: WatchSet::new(),
            listeners: Arc::default(),
            served: sync::watch::Sender::new(None),
            discovering: sync::Mutex::new(()),
        }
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
            if change.happened == Happened::Synced || (ours && change.happened != Happened::Listed) {
                changed.notify_one();
            }
        });
        self.watcher.start(Spec { metadata_only: true, ..Spec::all(CRDS, |_| None, listener) })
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
            self.parents
                .follow(&self.watcher, KINDS.iter().filter_map(|kind| self.parent_watch(kind, &served)));
            self.served.send_replace(Some(Arc::new(served)));
        }
        failures.is_empty()
    }

    fn parent_watch(&self, kind: &'static Kind, served: &Served) -> Option<(ApiKind, Spec)> {
        let listeners = self.listeners.clone();
        let listener = Arc::new(move |change: Change| {
            if change.happened == Happened::Synced {
                return;
            }
            let listening: Vec<_> = listeners.lock().iter().filter_map(Weak::upgrade).collect();
            listening.iter().for_each(|listener| listener.parent_changed(kind, &change));
        });
        let indexer: Indexer =
            if kind.namespaced { |parent| parent.namespace() } else { project::namespace_of };
        Some((kind.api.clone(), Spec::all(served.resource(&kind.api)?, indexer, listener)))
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
    pub fn parents(&self, kind: &Kind) -> Option<Arc<Watch>> {
        self.parents.get(&kind.api)
    }

    /// The Gardener Projects that name this namespace, as last seen.
    pub fn projects_naming(&self, namespace: &str) -> Vec<Value> {
        self.parents(&gardener_project::KIND).map(|watch| watch.cache.indexed(namespace)).unwrap_or_default()
    }

    /// The cached Project of a namespace, unless there is none or more than one.
    pub fn cached_project(&self, namespace: &str) -> Option<String> {
        match self.projects_naming(namespace).as_slice() {
            [project] => Some(project.name().into()),
            _ => None,
        }
    }

    /// Reads the Project of a namespace live: the cache lags, and may only suggest its name.
    pub async fn live_project(&self, api: &Api, namespace: &str) -> Result<Option<Value>, ApiError> {
        let projects = Resource::of_parent(&gardener_project::KIND);
        let named = async |name: &str| {
            let found = api.get(&projects, None, name).await?;
            Ok(found.filter(|found| project::namespace_of(found) == Some(namespace)))
        };
        if let Some(found) = named(&self.cached_project(namespace).unwrap_or_default()).await? {
            return Ok(Some(found));
        }
        let labelled = match self.config.derive {
            true => api.get(&NAMESPACES, None, namespace).await?.unwrap_or_default(),
            false => Value::Null,
        };
        let by_default = namespace.strip_prefix("garden-").unwrap_or(namespace);
        named(labelled.label(project::NAME).unwrap_or(by_default)).await
    }
}
