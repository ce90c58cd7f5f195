//! kube's watcher, with deadlines and a pulse, feeding a `Cache`.

mod adapter;

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    time::Duration,
};

use futures::StreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use parking_lot::{Mutex, RwLock};
use serde_json::Value;
use tokio::{
    sync::watch::{Receiver, Sender},
    time::{Instant, sleep},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use self::adapter::{Raw, guarded};
use super::{
    api::{Api, describe},
    cache::{Cache, Change, EventType, Indexer},
};
use crate::{
    base::{Resource, decode},
    telemetry::METRICS,
};

/// The API server ends each watch after this long, so a silent connection shows.
const WATCH_SECONDS: u32 = 15;
const STALE_AFTER: Duration = Duration::from_secs(30);
/// Small pages keep a listing from raising the peak memory.
const PAGE_SIZE: u32 = 200;

pub type Listener = Arc<dyn Fn(Change) + Send + Sync>;

pub struct Spec {
    /// For metrics and health.
    pub name: String,
    pub resource: Resource,
    pub namespace: Option<String>,
    pub labels: Option<String>,
    pub only_named: Option<String>,
    pub metadata_only: bool,
    pub indexer: Indexer,
    /// Picks the objects for `Cache::count`.
    pub counts: fn(&Value) -> bool,
    /// An object for which this does not hold counts as deleted.
    pub keeps: fn(&Value) -> bool,
    pub listener: Listener,
}

impl Spec {
    pub fn all(resource: Resource, indexer: Indexer, listener: Listener) -> Self {
        let name = resource.qualified_name();
        Self {
            name,
            resource,
            namespace: None,
            labels: None,
            only_named: None,
            metadata_only: false,
            indexer,
            counts: |_| true,
            keeps: |_| true,
            listener,
        }
    }

    pub fn named(resource: Resource, namespace: Option<&str>, name: &str, listener: Listener) -> Self {
        Self {
            name: format!("{}/{name}", resource.qualified_name()),
            namespace: namespace.map(Into::into),
            only_named: Some(name.into()),
            ..Self::all(resource, |_| None, listener)
        }
    }
}

/// When a watch last heard from the API server, and what went wrong since.
struct Pulse {
    name: String,
    last: Mutex<(Instant, Option<String>)>,
}

impl Pulse {
    fn beat(&self) {
        *self.last.lock() = (Instant::now(), None);
    }

    fn silence(&self) -> Duration {
        self.last.lock().0.elapsed()
    }
}

/// A running watch. Dropping it stops it.
pub struct Watch {
    pub cache: Cache,
    pulse: Arc<Pulse>,
    _running: DropGuard,
}

impl Watch {
    /// The cache is complete and, as far as can be known, current.
    pub fn is_fresh(&self) -> bool {
        let (heard, error) = &*self.pulse.last.lock();
        self.cache.is_synced() && error.is_none() && heard.elapsed() < STALE_AFTER
    }

    /// There is no point in waiting for its first listing any longer.
    pub fn has_started(&self) -> bool {
        self.cache.is_synced() || self.pulse.last.lock().1.is_some()
    }
}

/// Starts watches, and reports on all that run.
pub struct Watcher {
    api: Api,
    pulses: Mutex<Vec<(String, Weak<Pulse>)>>,
    relist: Sender<()>,
}

impl Watcher {
    pub fn new(api: Api) -> Self {
        Self { api, pulses: Mutex::default(), relist: Sender::new(()) }
    }

    /// Makes every watch list anew, for when etcd has gone back in time.
    pub fn relist(&self) {
        self.relist.send_replace(());
    }

    pub fn start(&self, spec: Spec) -> Arc<Watch> {
        let pulse = Arc::new(Pulse { name: spec.name.clone(), last: Mutex::new((Instant::now(), None)) });
        self.pulses.lock().push((spec.name.clone(), Arc::downgrade(&pulse)));
        let stop = CancellationToken::new();
        let cache = Cache::new(spec.resource.kind.clone(), spec.indexer, spec.counts);
        let client = guarded(self.api.client().clone(), pulse.clone(), spec.metadata_only);
        let watch = Arc::new(Watch { cache, pulse, _running: stop.clone().drop_guard() });
        tokio::spawn(stop.run_until_cancelled_owned(run(
            client,
            spec,
            Arc::downgrade(&watch),
            self.relist.subscribe(),
        )));
        watch
    }

    pub async fn report_each_second(self: Arc<Self>) {
        loop {
            self.report();
            sleep(Duration::from_secs(1)).await;
        }
    }

    /// Updates the staleness metric, and names the stale watches.
    pub fn report(&self) -> Option<String> {
        let gauges = &METRICS.watch_staleness_seconds;
        let mut stale = Vec::new();
        self.pulses.lock().retain(|(name, pulse)| {
            let label = [("watch", name.clone())];
            let Some(pulse) = pulse.upgrade() else {
                gauges.remove(&label);
                return false;
            };
            let silence = pulse.silence();
            gauges.get_or_create(&label).set(i64::try_from(silence.as_secs()).unwrap_or(i64::MAX));
            if silence > STALE_AFTER {
                let cause = pulse.last.lock().1.clone().unwrap_or_else(|| "no answer".into());
                stale.push(format!("{} is stale for {}s ({cause})", pulse.name, silence.as_secs()));
            }
            true
        });
        (!stale.is_empty()).then(|| stale.join("; "))
    }
}

/// Watches that come and go with the APIs that the cluster serves.
pub struct WatchSet<K>(RwLock<BTreeMap<K, Arc<Watch>>>);

impl<K: Ord + Clone> WatchSet<K> {
    pub fn new() -> Self {
        Self(RwLock::default())
    }

    /// Starts the wanted watches that do not run yet, and stops all others.
    pub fn follow(&self, watcher: &Watcher, wanted: impl IntoIterator<Item = (K, Spec)>) {
        let mut running = self.0.write();
        let keep_or_start = |(key, spec): (K, Spec)| {
            let watch = running.get(&key).cloned().unwrap_or_else(|| watcher.start(spec));
            (key, watch)
        };
        *running = wanted.into_iter().map(keep_or_start).collect();
    }

    pub fn get(&self, key: &K) -> Option<Arc<Watch>> {
        self.0.read().get(key).cloned()
    }

    pub fn find(&self, is_wanted: impl Fn(&K) -> bool) -> Vec<(K, Arc<Watch>)> {
        self.0
            .read()
            .iter()
            .filter(|(key, _)| is_wanted(key))
            .map(|(key, watch)| (key.clone(), watch.clone()))
            .collect()
    }

    pub fn all(&self) -> Vec<Arc<Watch>> {
        self.0.read().values().cloned().collect()
    }
}

async fn run(client: kube::Client, spec: Spec, watch: Weak<Watch>, mut relist: Receiver<()>) {
    let api: kube::Api<Raw> = match &spec.namespace {
        Some(namespace) => kube::Api::namespaced_with(client, namespace, &spec.resource),
        None => kube::Api::all_with(client, &spec.resource),
    };
    let config = watcher::Config {
        label_selector: spec.labels.clone(),
        field_selector: spec.only_named.as_ref().map(|name| format!("metadata.name={name}")),
        ..watcher::Config::default().timeout(WATCH_SECONDS).page_size(PAGE_SIZE)
    };
    let mut events = watcher(api.clone(), config.clone()).boxed();
    let (mut failures, mut last_failure) = (0_u32, Instant::now());
    loop {
        let event = tokio::select! {
            event = events.next() => event,
            Ok(()) = relist.changed() => {
                events = watcher(api.clone(), config.clone()).boxed();
                continue;
            }
        };
        let Some((event, watch)) = event.zip(watch.upgrade()) else { return };
        let Err(error) = event.map(|event| record(&watch.cache, event, &spec)) else { continue };
        failures = if last_failure.elapsed() > STALE_AFTER { 1 } else { failures.saturating_add(1) };
        last_failure = Instant::now();
        let cause = describe(&error);
        if failures.is_power_of_two() {
            tracing::warn!(watch = spec.name, cause, "a watch failed");
        }
        watch.pulse.last.lock().1 = Some(cause);
        drop(watch);
        // kube would resume at the last version. But etcd may have been restored while the API server
        // was away, and a watch from a version that it has not reached is silent, with no error.
        if !is_throttled(&error) || failures % 8 == 0 {
            events = watcher(api.clone(), config.clone()).boxed();
        }
        sleep(Duration::from_millis(100 << failures.min(5))).await;
    }
}

fn is_throttled(error: &watcher::Error) -> bool {
    use watcher::Error::{WatchFailed, WatchStartFailed};
    matches!(error, WatchFailed(kube::Error::Api(status)) | WatchStartFailed(kube::Error::Api(status)) if status.code == 429)
}

fn record(cache: &Cache, event: Event<Raw>, Spec { listener, keeps, .. }: &Spec) {
    // The items of a list do not say what they are.
    let parse = |raw: Raw| Some(cache.with_type(decode(raw.json.get().as_bytes()).ok()?));
    let change = match event {
        Event::Init => return cache.begin_listing(),
        Event::InitDone => {
            cache.end_listing(&**listener);
            Some(Change { event_type: EventType::Synced, object: Value::Null, was: None, before: None })
        }
        Event::InitApply(raw) => parse(raw).filter(keeps).and_then(|object| cache.put(object, true)),
        Event::Apply(raw) => parse(raw).and_then(|object| match keeps(&object) {
            true => cache.put(object, false),
            false => cache.delete(object).filter(|change| change.was.is_some()),
        }),
        Event::Delete(raw) => parse(raw).and_then(|object| cache.delete(object)),
    };
    if let Some(change) = change {
        listener(change);
    }
}
