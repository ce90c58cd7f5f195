//! The leader's watches, what their caches can answer, and which parents each change puts into the queue.

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::{Reconciler, memo::Unlisted, queue::Priority};
use crate::{
    base::{ApiKind, Apis, FieldPaths, Object, ObjectRef},
    cluster::{Change, EventType, Listener, Served, Spec, Watch, version},
    model::{ParentKey, ParentKind, Question, Selection, Source, WatchedInput, marks},
    runtime::{resolver::Caches, state::ParentListener},
};

/// Catches what no watch reports. On a settled cluster it makes no call.
const RESYNC: Duration = Duration::from_secs(600);
const RETRY: Duration = Duration::from_secs(10);
/// These change without anything being wrong: a quota's status with each Pod, and the label as the gate opens.
const ROUTINE_FIELDS: FieldPaths = &[&["status"], &["metadata", "labels", marks::PREPARING]];

impl Reconciler {
    /// Keeps the watches in line with the served APIs, and resyncs all parents whenever those change.
    pub(super) async fn follow_watches(self: Arc<Self>) {
        self.cluster.listen(Arc::<Self>::downgrade(&self));
        let mut changes = self.cluster.served_changes();
        loop {
            changes.mark_unchanged();
            self.start_watches(&*self.cluster.served().await);
            self.first_listings().await;
            self.resync_all();
            let pause = if self.queue_strays().await { RESYNC } else { RETRY };
            let _ = timeout(pause, changes.changed()).await;
        }
    }

    fn start_watches(self: &Arc<Self>, served: &Served) {
        let (catalog, watcher) = (self.cluster.catalog(), &self.cluster.watcher);
        let companions = catalog.watched_companions().into_iter().filter_map(|kind| {
            let all =
                Spec::all(served.resource(&kind)?, marks::parent_of, self.listener(Self::companion_changed));
            Some((
                kind,
                Spec {
                    labels: Some(marks::SELECTOR.into()),
                    counts: marks::is_pending,
                    keeps: |object| !marks::is_copy(object),
                    ..all
                },
            ))
        });
        let inputs = catalog.watched_inputs().into_iter().filter_map(|input| {
            let is_in_own_namespace = input.shared && served.is_namespaced(&input.kind) == Some(true);
            let namespace = is_in_own_namespace.then_some(self.cluster.installation.own_namespace.as_str());
            let listener =
                self.listener(if input.shared { Self::shared_input_changed } else { Self::input_changed });
            let spec = Spec::named(served.resource(&input.kind)?, namespace, &input.name, listener);
            Some((input, spec))
        });
        self.companions.follow(watcher, companions);
        self.inputs.follow(watcher, inputs);
    }

    /// Weak, because the reconciler owns the watches.
    fn listener(self: &Arc<Self>, handle: fn(&Self, &Change)) -> Listener {
        let reconciler = Arc::downgrade(self);
        Arc::new(move |change| match (reconciler.upgrade(), change.event_type) {
            (None, _) | (_, EventType::Listed) => {}
            (Some(reconciler), EventType::Synced) => reconciler.resync_all(),
            (Some(reconciler), _) => handle(&reconciler, &change),
        })
    }

    /// Waits until each watch has listed or failed. A pass reads live what a cache does not have, so
    /// this only saves calls.
    pub(super) async fn first_listings(&self) {
        let served = self.cluster.served().await;
        let started = || {
            let mut kinds = self
                .cluster
                .catalog()
                .watched_companions()
                .into_iter()
                .filter(|kind| served.resource(kind).is_some());
            let parents =
                self.cluster.catalog().kinds.iter().filter_map(|kind| self.cluster.parents(kind.api()));
            kinds.all(|kind| self.companions.get(&kind).is_some())
                && self.cluster.has_listed_inputs()
                && self
                    .companions
                    .all()
                    .into_iter()
                    .chain(self.inputs.all())
                    .chain(parents)
                    .all(|watch| watch.has_started())
        };
        let listed = async {
            while !started() {
                sleep(Duration::from_millis(20)).await;
            }
        };
        let _ = timeout(Duration::from_secs(30), listed).await;
    }

    fn resync_all(&self) {
        for kind in self.cluster.catalog().kinds.iter().map(|kind| kind.api()) {
            let push = |namespace: Option<&str>, name: &str| {
                self.queue.push(&ParentKey::new(kind, namespace, name), Priority::Resync)
            };
            self.cluster.parents(kind).inspect(|parents| parents.cache.for_each_name(push));
        }
        self.hooks_due.notify_one();
    }

    /// The objects that are marked for a parent, as last seen.
    pub(super) fn marked_for(&self, key: &ParentKey) -> Vec<Value> {
        self.companions.all().iter().flat_map(|watch| watch.cache.indexed(key.as_str())).collect()
    }

    /// The watch of the input that this object is, if it is one.
    fn input_watch(&self, id: &ObjectRef) -> Option<Arc<Watch>> {
        let shared = id
            .namespace
            .as_ref()
            .is_none_or(|namespace| *namespace == self.cluster.installation.own_namespace);
        self.inputs.get(&WatchedInput { kind: id.kind.clone(), name: id.name.clone(), shared })
    }

    pub(super) fn caches_for<'a>(&'a self, parent: &'a ParentKey) -> impl Caches {
        Recording { reconciler: self, parent }
    }

    pub(super) fn is_stored(&self, key: &ParentKey) -> bool {
        let Some((_, id)) = self.cluster.catalog().locate(key) else { return false };
        self.cluster
            .parents(&id.kind)
            .is_some_and(|watch| watch.cache.contains(id.namespace.as_deref(), &id.name))
    }

    fn companion_changed(&self, change: &Change) {
        let now = marks::parent_of(&change.object);
        if now.is_none() {
            self.hooks_due.notify_one();
        }
        let priority = match change.event_type {
            EventType::Added if marks::is_pending(&change.object) => {
                self.queue.note_admission();
                Priority::Created
            }
            // Admission marks nothing as pending that it puts into a new home.
            EventType::Added => Priority::Created,
            EventType::Changed if change.object.is_deleting() => Priority::Changed,
            EventType::Changed if change.is_only_in(ROUTINE_FIELDS) => Priority::Input,
            _ => Priority::Repair,
        };
        let keys =
            now.map(ParentKey::from_mark).into_iter().chain(change.was.clone().map(ParentKey::from_mark));
        // A companion whose parent is not stored is the sweep's business.
        for key in keys.filter(|key| self.is_stored(key)) {
            if change.event_type == EventType::Deleted {
                let (mut memos, id) = (self.memos.lock(), ObjectRef::of(&change.object));
                let lost = &mut memos.entry(key.clone()).or_default().lost;
                if !lost.contains(&id) {
                    lost.push(id);
                }
            }
            self.queue.push(&key, priority);
        }
    }

    fn wake(&self, question: &Question, priority: Priority) {
        self.dependents.of(question).iter().for_each(|parent| self.queue.push(parent, priority));
    }

    fn input_changed(&self, change: &Change) {
        self.wake(&Question::Object(ObjectRef::of(&change.object)), Priority::Changed);
    }

    /// It may have thousands of dependents, so their writes go at the rate of a rollout.
    fn shared_input_changed(&self, change: &Change) {
        self.wake(&Question::Object(ObjectRef::of(&change.object)), Priority::Resync);
        self.hooks_due.notify_one();
    }
}

impl ParentListener for Reconciler {
    fn parent_changed(&self, kind: &ParentKind, change: &Change) {
        let priority = match change.event_type {
            EventType::Listed | EventType::Synced => Priority::Resync,
            EventType::Added => {
                self.queue.note_admission();
                Priority::Created
            }
            EventType::Changed if change.is_only_in(ROUTINE_FIELDS) => Priority::Input,
            EventType::Changed | EventType::Deleted => Priority::Changed,
        };
        let (parent, api) = (&change.object, kind.api());
        let key = ParentKey::of(kind, parent);
        // To a watch with a selector, an object that loses its labels looks deleted.
        let needs_last_pass = kind.is_declared() && (!kind.takes_finalizer() || kind.label_query().is_some());
        if change.event_type == EventType::Deleted && needs_last_pass {
            self.memos.lock().entry(key.clone()).or_default().unlisted =
                Some(Unlisted::Left(parent.clone().into()));
        }
        self.queue.push(&key, priority);
        // One parent can be another's input.
        self.wake(&Question::Object(ObjectRef::of(parent)), Priority::Resync);
        for value in kind.hooks.index()(parent).into_iter().chain(change.was.as_deref()) {
            self.wake(&Question::Indexed(api.clone(), value.into()), Priority::Resync);
        }
        if let Some(namespace) = parent.namespace().filter(|_| change.event_type == EventType::Deleted) {
            self.wake(&Question::AnyIn(api.clone(), namespace.into()), Priority::Changed);
        }
    }

    fn source_changed(&self, source: &Source, change: &Change) {
        if change.event_type == EventType::Synced {
            return self.resync_all();
        }
        let id = ObjectRef::of(&change.object);
        let selection = Selection {
            kind: id.kind.clone(),
            namespace: id.namespace.clone(),
            selector: source.selector.clone(),
        };
        [Question::Object(id), Question::Matching(selection)]
            .iter()
            .for_each(|question| self.wake(question, Priority::Input));
    }
}

impl Caches for Reconciler {
    /// A companion that is missing from its cache may only have lost its label, so that cache never says "absent".
    fn object(&self, id: &ObjectRef) -> Option<Option<Arc<Value>>> {
        let get = |watch: Arc<Watch>| watch.cache.get(id.namespace.as_deref(), &id.name).map(Arc::new);
        let input = self.input_watch(id).filter(|watch| watch.cache.is_synced()).map(get);
        let input = input.or_else(|| self.cluster.source(id));
        // Either watch may be the one that has woken the parent.
        let both = self.companions.get(&id.kind).and_then(get).into_iter().chain(input.clone().flatten());
        both.max_by_key(|object| version(object)).map(Some).or(input).or_else(|| self.cluster.object(id))
    }

    fn matching(&self, selection: &Selection) -> Option<Vec<Arc<Value>>> {
        self.cluster.matching(selection)
    }

    fn indexed(&self, kind: &ApiKind, value: &str) -> Vec<String> {
        self.cluster.indexed(kind, value)
    }
}

/// The reconciler's caches, recording one parent as a dependent of all that it asks for.
struct Recording<'a> {
    reconciler: &'a Reconciler,
    parent: &'a ParentKey,
}

impl Caches for Recording<'_> {
    fn object(&self, id: &ObjectRef) -> Option<Option<Arc<Value>>> {
        self.reconciler.object(id)
    }

    fn indexed(&self, kind: &ApiKind, value: &str) -> Vec<String> {
        self.reconciler.indexed(kind, value)
    }

    fn matching(&self, selection: &Selection) -> Option<Vec<Arc<Value>>> {
        self.reconciler.matching(selection)
    }

    /// A question that no watch can report on would only take memory.
    fn note(&self, question: &Question) {
        let is_watched = match question {
            Question::Object(id) => {
                self.reconciler.input_watch(id).is_some()
                    || self.reconciler.cluster.parents(&id.kind).is_some()
                    || self.reconciler.cluster.catalog().is_source(id)
            }
            Question::Indexed(..) | Question::AnyIn(..) | Question::Matching(_) => true,
            Question::May(_) => false,
        };
        if is_watched {
            self.reconciler.dependents.record(self.parent, question);
        }
    }
}
