//! The sweep: deletes what admission wrote for a parent that was never stored, ends the grants
//! of a parent that has vanished, and reports every other companion that has no parent.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{Reconciler, events, gauge_value, pass::Halt};
use crate::{
    certs::registration,
    cluster::{
        api::{NAMESPACES, Resource},
        watch::Spec,
        write,
    },
    companion::{
        ParentKey, marks, release,
        sweep::{is_overdue, is_restored, may_sweep, reason_to_spare},
    },
    kinds::shoot::companions::SNI_ROUTE,
    metrics::METRICS,
    object::{Object, ObjectRef, VIRTUAL_SERVICE},
};

/// How long a leftover that was spared is left before it is looked at again.
pub const HOLD: Duration = Duration::from_secs(60);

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
    let kept = reconciler.replica.config.derive.then(|| {
        reconciler.replica.watcher.start(Spec {
            name: "namespaces/kept".into(),
            labels: Some(marks::KEPT_SELECTOR),
            metadata_only: true,
            ..Spec::all(NAMESPACES, |_| None, Arc::new(drop))
        })
    });
    loop {
        sleep((grace / 4).clamp(Duration::from_secs(1), Duration::from_secs(5))).await;
        let mut kept_count = 0;
        kept.iter().for_each(|watch| watch.cache.for_each_name(|_, _| kept_count += 1));
        METRICS.kept_namespaces.set(kept_count);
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
            marked.iter().partition(|found| may_sweep(found, &marked));
        // One that is not overdue means that a retry is under way.
        let overdue = !pending.is_empty()
            && pending.iter().all(|found| is_overdue(found, config.pending_grace.0, Timestamp::now()));
        let has_vanished = absentee.since.elapsed() > config.pending_grace.0;
        let is_due = |found: &&Value| has_vanished && ObjectRef::of(found).kind.is_grant();
        let grants: Vec<_> = confirmed.iter().copied().filter(is_due).collect();
        if (overdue || !grants.is_empty()) && budget > 0 && absentee.next_turn <= Instant::now() {
            budget -= 1;
            sweep_one(reconciler, key, if overdue { &pending } else { &[] }, &grants, absentee).await;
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

async fn sweep_one(
    reconciler: &Reconciler,
    key: &ParentKey,
    pending: &[&Value],
    grants: &[&Value],
    absentee: &mut Absentee,
) {
    let Some((kind, namespace, name)) = key.parts() else { return };
    let swept = async {
        let parent = reconciler.replica.api.get(&Resource::of_parent(kind), namespace, name).await;
        if parent.map_err(Halt::at("read the parent"))?.is_some() {
            return Err(Halt::Stale);
        }
        let spared = discard(reconciler, key, pending).await?;
        revoke_orphaned(reconciler, key, grants).await.map(|()| spared)
    };
    let swept = swept.await;
    let pause = HOLD.min(reconciler.replica.config.pending_grace.0 * 2);
    absentee.next_turn = Instant::now() + if grants.is_empty() { Duration::ZERO } else { pause };
    match swept {
        Ok(Some((found, why))) => {
            if !absentee.held {
                let note = format!("{key} is not stored, but {} stays: {why}", ObjectRef::of(found));
                reconciler.events.warning(found, "NotSwept", &note);
            }
            absentee.held = true;
            absentee.next_turn = Instant::now() + pause;
        }
        Ok(None) => absentee.held = false,
        Err(Halt::Failed(cause)) => tracing::warn!(parent = %key, cause, "cannot sweep"),
        Err(Halt::Stale | Halt::Deferred) => {}
    }
}

/// The object with its `managedFields`, unless it has changed since it was cached.
async fn read_live(reconciler: &Reconciler, found: &Value) -> Result<(Resource, Value), Halt> {
    let (replica, id) = (&reconciler.replica, ObjectRef::of(found));
    let resource = replica.served().await.resource(&id.kind).ok_or(Halt::Stale)?;
    let live = replica.api.get(&resource, found.namespace(), found.name()).await;
    let live = live.map_err(Halt::at(format!("read {id}")))?;
    Ok((
        resource,
        live.filter(|live| live.resource_version() == found.resource_version()).ok_or(Halt::Stale)?,
    ))
}

/// Someone has removed the parent's finalizer and deleted it. A grant from a backup waits for its parent.
async fn revoke_orphaned(reconciler: &Reconciler, key: &ParentKey, grants: &[&Value]) -> Result<(), Halt> {
    for grant in grants {
        let (id, (resource, live)) = (ObjectRef::of(grant), read_live(reconciler, grant).await?);
        if !is_restored(&live) {
            write::revoke(&reconciler.replica.api, &resource, &live)
                .await
                .map_err(Halt::at(format!("revoke {id}")))?;
            reconciler.events.normal(grant, "Revoked", &format!("Revoked {id}, since {key} is gone"));
        }
    }
    Ok(())
}

/// Deletes overdue pending objects that no stored parent wants. Each deletion holds only for the
/// version that was seen, so a retry that has taken one over wins. If one has to stay, all but the grants
/// do, and it is returned with the reason.
pub(super) async fn discard<'a>(
    reconciler: &Reconciler,
    key: &ParentKey,
    pending: &[&'a Value],
) -> Result<Option<(&'a Value, &'static str)>, Halt> {
    let (grants, others): (Vec<_>, Vec<_>) =
        pending.iter().copied().partition(|found| ObjectRef::of(found).kind.is_grant());
    delete(reconciler, key, &grants).await?;
    let mut due = release::next_to_delete(&others);
    due.retain(|found| !found.is_deleting());
    if due.is_empty() {
        return Ok(None);
    }
    let replica = &reconciler.replica;
    let registration = replica.api.get(&registration::VALIDATING, None, registration::NAME).await;
    let registration = registration.map_err(Halt::at("read the registration"))?;
    for &found in &due {
        let (_, live) = read_live(reconciler, found).await?;
        if let Some(why) = reason_to_spare(&live, registration.as_ref(), &replica.own_namespace) {
            return Ok(Some((found, why)));
        }
    }
    delete(reconciler, key, &due).await.map(|()| None)
}

async fn delete(reconciler: &Reconciler, key: &ParentKey, doomed: &[&Value]) -> Result<(), Halt> {
    let (api, served) = (&reconciler.replica.api, reconciler.replica.served().await);
    for found in doomed {
        let id = ObjectRef::of(found);
        let Some(resource) = served.resource(&id.kind) else { continue };
        write::delete(api, &resource, found).await.map_err(Halt::at(format!("delete {id}")))?;
        tracing::info!(parent = %key, companion = %id, "swept");
        METRICS.sweeps.get_or_create(&[("kind", id.kind.kind.to_string())]).inc();
        let requester = found.annotation(marks::PENDING_BY).unwrap_or_default();
        let note =
            format!("Deleted {id}. It was made for {key}, whose create by {requester:?} did not go through");
        if let Err(error) = events::record_now(api, found, "Swept", &note).await {
            tracing::warn!(%error, note, "cannot record an Event");
        }
    }
    Ok(())
}
