//! The sweep: deletes what admission wrote for a parent that was never stored, and reports every
//! other companion that has no parent.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::future::try_join_all;
use jiff::Timestamp;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{Reconciler, gauge_value, pass::Halt};
use crate::{
    cluster::{
        api::{Api, ApiError, Query, Resource},
        write,
    },
    companion::{
        ParentKey, claim, marks,
        release::{self, Occupancy},
    },
    kinds::{KINDS, shoot::companions::SNI_ROUTE},
    metrics::METRICS,
    object::{Object, ObjectRef, VIRTUAL_SERVICE},
};

/// How long a Namespace that holds someone's work is left before it is looked at again.
pub const HOLD: Duration = Duration::from_secs(60);
/// More objects of one kind than a parent can have companions.
const PAGE: usize = 500;

/// What counts as someone's work, besides parents. Controllers stand before what they control.
pub const WORK: [Resource; 14] = [
    Resource::fixed("batch/v1", "CronJob", "cronjobs"),
    Resource::fixed("batch/v1", "Job", "jobs"),
    Resource::fixed("apps/v1", "Deployment", "deployments"),
    Resource::fixed("apps/v1", "ReplicaSet", "replicasets"),
    Resource::fixed("apps/v1", "StatefulSet", "statefulsets"),
    Resource::fixed("apps/v1", "DaemonSet", "daemonsets"),
    Resource::fixed("v1", "ReplicationController", "replicationcontrollers"),
    Resource::fixed("v1", "Pod", "pods"),
    Resource::fixed("v1", "PersistentVolumeClaim", "persistentvolumeclaims"),
    Resource::fixed("v1", "ConfigMap", "configmaps"),
    Resource::fixed("v1", "Secret", "secrets"),
    Resource::fixed("v1", "Service", "services"),
    Resource::fixed("v1", "ServiceAccount", "serviceaccounts"),
    Resource::fixed("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings"),
];

/// What is known about a parent that has companions but is not stored.
struct Absentee {
    since: Instant,
    /// Its turn comes no sooner. Those that waited longest go first, so none starves the others.
    next_turn: Instant,
    held: bool,
    reported: bool,
}

pub(super) async fn run(reconciler: Arc<Reconciler>) {
    let grace = reconciler.replica.config.pending_grace.0;
    let mut absentees = BTreeMap::new();
    loop {
        sleep((grace / 4).clamp(Duration::from_secs(1), Duration::from_secs(5))).await;
        report_totals(&reconciler);
        track(&reconciler, &mut absentees);
        sweep(&reconciler, &mut absentees).await;
    }
}

fn report_totals(reconciler: &Reconciler) {
    let pending = reconciler.companions.all().iter().map(|watch| watch.cache.count_pending()).sum();
    METRICS.pending_companions.set(gauge_value(pending));
    let mut routes = 0;
    if let Some(watch) = reconciler.companions.get(&VIRTUAL_SERVICE) {
        watch.cache.for_each_name(|_, name| routes += usize::from(name == SNI_ROUTE));
    }
    METRICS.sni_routes.set(gauge_value(routes));
}

fn track(reconciler: &Reconciler, absentees: &mut BTreeMap<ParentKey, Absentee>) {
    // While a kind's parents are still being listed, all of them would look absent.
    let listed = |key: &ParentKey| {
        key.parts()
            .and_then(|(kind, ..)| reconciler.replica.parents(kind))
            .is_none_or(|watch| watch.cache.is_synced())
    };
    let marks = reconciler.companions.all().into_iter().flat_map(|watch| watch.cache.index_values());
    let keys: BTreeSet<_> =
        marks.map(ParentKey::from_mark).filter(|key| !reconciler.is_stored(key) && listed(key)).collect();
    absentees.retain(|key, _| keys.contains(key));
    let now = Instant::now();
    for key in keys {
        absentees.entry(key).or_insert(Absentee { since: now, next_turn: now, held: false, reported: false });
    }
}

async fn sweep(reconciler: &Reconciler, absentees: &mut BTreeMap<ParentKey, Absentee>) {
    let config = &reconciler.replica.config;
    let (mut budget, mut orphans) = (config.reconciler.sweep_limit, 0);
    let mut order: Vec<_> = absentees.iter_mut().collect();
    order.sort_by_key(|(_, absentee)| absentee.next_turn);
    for (key, absentee) in order {
        let marked = reconciler.marked_for(key);
        let (pending, confirmed): (Vec<_>, Vec<_>) =
            marked.iter().partition(|found| release::may_sweep(found, &marked));
        // One that is not overdue means that a retry is under way.
        let overdue = !pending.is_empty()
            && pending
                .iter()
                .all(|found| release::is_overdue(found, config.pending_grace.0, Timestamp::now()));
        if overdue && budget > 0 && absentee.next_turn <= Instant::now() {
            budget -= 1;
            sweep_one(reconciler, key, &pending, absentee).await;
        }
        orphans += if absentee.held { marked.len() } else { 0 };
        // A moment without a parent is normal: two watches do not run in step.
        let lasting: Vec<_> = confirmed
            .into_iter()
            .filter(|found| !found.is_deleting() && absentee.since.elapsed() > Duration::from_secs(1))
            .collect();
        orphans += if absentee.held { 0 } else { lasting.len() };
        if let Some(found) =
            lasting.iter().min_by_key(|found| !release::is_namespace(found)).filter(|_| !absentee.reported)
        {
            absentee.reported = true;
            let note =
                format!("{key} is not stored. Its companions stay, since it may be about to be restored");
            reconciler.events.warning(found, "Orphaned", &note);
        }
        tokio::task::yield_now().await;
    }
    METRICS.orphaned_companions.set(gauge_value(orphans));
}

async fn sweep_one(reconciler: &Reconciler, key: &ParentKey, pending: &[&Value], absentee: &mut Absentee) {
    let Some((kind, namespace, name)) = key.parts() else { return };
    let swept = match reconciler.replica.api.get(&Resource::of_parent(kind), namespace, name).await {
        Ok(Some(_)) => Err(Halt::Stale),
        Ok(None) => discard(reconciler, key, pending).await,
        Err(error) => Err(Halt::at("read the parent")(error)),
    };
    absentee.next_turn = Instant::now();
    match swept {
        Ok(Some((home, why))) => {
            if !absentee.held {
                reconciler.events.warning(
                    home,
                    "NotSwept",
                    &format!("{key} was never stored, but this Namespace stays: {why}"),
                );
            }
            absentee.held = true;
            absentee.next_turn += HOLD.min(reconciler.replica.config.pending_grace.0 * 2);
        }
        Ok(None) => absentee.held = false,
        Err(Halt::Failed(cause)) => tracing::warn!(parent = %key, cause, "cannot sweep"),
        Err(Halt::Stale | Halt::Deferred) => {}
    }
}

/// Deletes overdue pending objects that no stored parent wants. Each deletion holds only for the
/// version that was seen, so a retry that has taken one over wins. Returns a Namespace that stays, and why.
pub(super) async fn discard<'a>(
    reconciler: &Reconciler,
    key: &ParentKey,
    pending: &[&'a Value],
) -> Result<Option<(&'a Value, String)>, Halt> {
    let replica = &reconciler.replica;
    let mut held = None;
    for &home in pending.iter().filter(|found| release::is_namespace(found) && !found.is_deleting()) {
        let why = if marks::is_kept(home) || claim::is_protected(&ObjectRef::of(home), &replica.own_namespace)
        {
            Some("it is to be kept".into())
        } else {
            let work = foreign_work(&replica.api, key, home.name())
                .await
                .map_err(Halt::at(format!("look into Namespace {}", home.name())))?;
            work.map(|id| format!("it holds {id}"))
        };
        held = held.or(why.map(|why| (home, why)));
    }
    let doomed = match held {
        Some(_) => pending.iter().copied().filter(|found| ObjectRef::of(found).kind.is_grant()).collect(),
        None => release::next_to_delete(pending),
    };
    let served = replica.served().await;
    for found in doomed.into_iter().filter(|found| !found.is_deleting()) {
        let id = ObjectRef::of(found);
        let Some(resource) = served.resource(&id.kind) else { continue };
        replica.api.delete(&resource, found).await.map_err(Halt::at(format!("delete {id}")))?;
        tracing::info!(parent = %key, companion = %id, "swept");
        write::count(&id.kind, "delete");
        METRICS.sweeps.get_or_create(&[("kind", id.kind.kind.to_string())]).inc();
    }
    Ok(held)
}

/// The first object in the namespace that neither Trellis nor Kubernetes put there.
async fn foreign_work(api: &Api, key: &ParentKey, namespace: &str) -> Result<Option<ObjectRef>, ApiError> {
    let parents = KINDS.into_iter().filter(|kind| kind.namespaced).map(Resource::of_parent);
    let resources: Vec<_> = WORK.into_iter().chain(parents).collect();
    let query =
        Query { namespace: Some(namespace), metadata_only: true, limit: Some(PAGE), ..Query::default() };
    let lists = try_join_all(resources.iter().map(|resource| api.list(resource, query))).await?;
    let mut occupancy = Occupancy::default();
    let unread = lists.iter().find_map(|list| list.get(PAGE - 1));
    Ok(lists
        .iter()
        .flatten()
        .find(|object| occupancy.is_foreign(key.as_str(), object))
        .or(unread)
        .map(ObjectRef::of))
}
