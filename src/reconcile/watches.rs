//! The leader's watches, and which parents each change puts into the queue.

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::{Reconciler, queue::Lane};
use crate::{
    cluster::{
        ParentListener,
        cache::{Change, Happened},
        discovery::Served,
        watch::{Listener, Spec},
    },
    companion::{Apis, Input, ParentKey, inputs_in_use, kinds_watched, marks},
    kinds::{KINDS, Kind, gardener_project, shoot},
    object::{NAMESPACE, Object, ObjectRef},
};

/// Catches what no watch reports. On a settled cluster it makes no call.
const RESURVEY: Duration = Duration::from_secs(600);

impl Reconciler {
    /// Keeps the watches in line with the served APIs, and surveys all parents whenever those change.
    pub(super) async fn follow_watches(self: Arc<Self>) {
        self.replica.listen(Arc::<Self>::downgrade(&self));
        let mut changes = self.replica.served_changes();
        loop {
            changes.mark_unchanged();
            self.start_watches(&*self.replica.served().await);
            self.first_listings().await;
            self.survey_all();
            let _ = timeout(RESURVEY, changes.changed()).await;
        }
    }

    fn start_watches(self: &Arc<Self>, served: &Served) {
        let (config, watcher) = (&self.replica.config, &self.replica.watcher);
        let companions = kinds_watched(config).into_iter().filter_map(|kind| {
            let listener = self.listener(Self::companion_changed);
            Some((
                kind.clone(),
                Spec {
                    labels: Some(marks::SELECTOR),
                    ..Spec::all(served.resource(&kind)?, marks::parent_of, listener)
                },
            ))
        });
        let inputs =
            inputs_in_use(config).into_iter().chain(super::seed::input(config)).filter_map(|input| {
                let in_own = input.shared && served.is_namespaced(&input.kind) == Some(true);
                let listener = self.listener(if input.shared {
                    Self::shared_input_changed
                } else {
                    Self::input_changed
                });
                let spec = Spec::named(
                    served.resource(&input.kind)?,
                    in_own.then_some(&self.replica.own_namespace),
                    &input.name,
                    listener,
                );
                Some((input, spec))
            });
        self.companions.follow(watcher, companions);
        self.inputs.follow(watcher, inputs);
    }

    /// Weak, because the reconciler owns the watches.
    fn listener(self: &Arc<Self>, handle: fn(&Self, &Change)) -> Listener {
        let reconciler = Arc::downgrade(self);
        Arc::new(move |change| match (reconciler.upgrade(), change.happened) {
            (None, _) | (_, Happened::Listed) => {}
            (Some(reconciler), Happened::Synced) => reconciler.survey_all(),
            (Some(reconciler), _) => handle(&reconciler, &change),
        })
    }

    /// Waits until each watch has listed or failed. A pass reads live what a cache does not have, so
    /// this only saves calls.
    pub(super) async fn first_listings(&self) {
        let served = self.replica.served().await;
        let started = || {
            let mut kinds = kinds_watched(&self.replica.config)
                .into_iter()
                .filter(|kind| served.resource(kind).is_some());
            let parents = KINDS.iter().filter_map(|kind| self.replica.parents(kind));
            kinds.all(|kind| self.companions.get(&kind).is_some())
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

    fn survey_all(&self) {
        KINDS.into_iter().for_each(|kind| self.survey(kind));
        self.seed_changed.notify_one();
    }

    fn survey(&self, kind: &'static Kind) {
        if let Some(parents) = self.replica.parents(kind) {
            parents.cache.for_each_name(|namespace, name| {
                self.queue.push(&ParentKey::new(kind, namespace, name), Lane::Survey)
            });
        }
    }

    /// The objects that are marked for a parent, as last seen.
    pub(super) fn marked_for(&self, key: &ParentKey) -> Vec<Value> {
        self.companions.all().iter().flat_map(|watch| watch.cache.indexed(key.as_str())).collect()
    }

    /// `None` if the API server has to be asked. A companion that is missing from its cache may
    /// only have lost its label.
    pub(super) fn cached(&self, id: &ObjectRef) -> Option<Option<Value>> {
        let (namespace, name) = (id.namespace.as_deref(), id.name.as_str());
        let shared = namespace.is_none_or(|namespace| namespace == self.replica.own_namespace);
        let input = self.inputs.get(&Input { kind: id.kind.clone(), name: name.into(), shared });
        let companion = self.companions.get(&id.kind).and_then(|watch| watch.cache.get(namespace, name));
        companion
            .map(Some)
            .or_else(|| Some(input.filter(|watch| watch.cache.is_synced())?.cache.get(namespace, name)))
    }

    pub(super) fn is_stored(&self, key: &ParentKey) -> bool {
        let Some((kind, namespace, name)) = key.parts() else { return false };
        self.replica.parents(kind).is_some_and(|watch| watch.cache.contains(namespace, name))
    }

    fn companion_changed(&self, change: &Change) {
        let now = marks::parent_of(&change.object);
        if now.is_none() {
            self.seed_changed.notify_one();
        }
        let lane = match change.happened {
            Happened::Added if marks::is_pending(&change.object) => {
                self.queue.note_admission();
                Lane::New
            }
            Happened::Added => Lane::Fresh,
            Happened::Changed if change.object.is_deleting() => Lane::Fresh,
            _ => Lane::Repair,
        };
        let keys =
            now.map(ParentKey::from_mark).into_iter().chain(change.was.clone().map(ParentKey::from_mark));
        // A companion whose parent is not stored is the sweep's business.
        for key in keys.filter(|key| self.is_stored(key)) {
            if change.happened == Happened::Deleted {
                let (mut memos, id) = (self.memos.lock(), ObjectRef::of(&change.object));
                let lost = &mut memos.entry(key.clone()).or_default().lost;
                if !lost.contains(&id) {
                    lost.push(id);
                }
            }
            self.queue.push(&key, lane);
        }
    }

    fn input_changed(&self, change: &Change) {
        let home = change
            .object
            .namespace()
            .zip(self.companions.get(&NAMESPACE))
            .and_then(|(name, watch)| watch.cache.get(None, name));
        if let Some(parent) = home.as_ref().and_then(marks::parent_of) {
            self.queue.push(&ParentKey::from_mark(parent), Lane::Fresh);
        }
    }

    fn shared_input_changed(&self, _: &Change) {
        self.survey(&shoot::KIND);
        self.seed_changed.notify_one();
    }

    fn push_all(&self, kind: &'static Kind, namespace: Option<&str>, lane: Lane) {
        if let Some((namespace, parents)) = namespace.zip(self.replica.parents(kind)) {
            parents
                .cache
                .indexed(namespace)
                .iter()
                .for_each(|parent| self.queue.push(&ParentKey::of(kind, parent), lane));
        }
    }
}

impl ParentListener for Reconciler {
    fn parent_changed(&self, kind: &'static Kind, change: &Change) {
        let lane = match change.happened {
            Happened::Listed | Happened::Synced => Lane::Survey,
            Happened::Added => Lane::New,
            Happened::Changed | Happened::Deleted => Lane::Fresh,
        };
        self.queue.push(&ParentKey::of(kind, &change.object), lane);
        // A deleted Project waits for its Shoots, and a Shoot for its Project.
        if kind.lifecycle.in_project && change.happened == Happened::Deleted {
            self.push_all(&gardener_project::KIND, change.object.namespace(), Lane::Fresh);
        } else if kind.id == gardener_project::KIND.id && change.was.is_none() {
            self.push_all(
                &shoot::KIND,
                gardener_project::companions::namespace_of(&change.object),
                Lane::Survey,
            );
        }
    }
}
