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

use super::{Reconciler, events, gauge_value, pass::Halt, strays::may_have_strays};
use crate::{
    base::{NAMESPACES, Object, ObjectRef},
    cluster::Spec,
    model::{
        ParentKey, ParentKind, marks,
        plan::{
            release,
            sweep::{self, is_overdue, may_sweep},
        },
    },
    runtime::{
        executor,
        resolver::{Freshness, Resolver},
    },
    telemetry::METRICS,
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
    let grace = reconciler.cluster.settings.pending_grace.0;
    let mut absentees = BTreeMap::new();
    let kept = reconciler.cluster.catalog().derives.then(|| {
        reconciler.cluster.watcher.start(Spec {
            name: "namespaces/kept".into(),
            labels: Some(marks::KEPT_SELECTOR.into()),
            metadata_only: true,
            ..Spec::all(NAMESPACES, |_| None, Arc::new(drop))
        })
    });
    loop {
        sleep((grace / 4).clamp(Duration::from_secs(1), Duration::from_secs(5))).await;
        METRICS.kept_namespaces.set(gauge_value(kept.as_ref().map_or(0, |watch| watch.cache.count())));
        report_totals(&reconciler);
        track(&reconciler, &mut absentees);
        sweep(&reconciler, &mut absentees).await;
    }
}

fn report_totals(reconciler: &Reconciler) {
    let pending = reconciler.companions.all().iter().map(|watch| watch.cache.count()).sum();
    METRICS.pending_companions.set(gauge_value(pending));
    let mut routes = 0;
    if let Some((kind, route)) = &reconciler.cluster.catalog().sni_route
        && let Some(watch) = reconciler.companions.get(kind)
    {
        watch.cache.for_each_name(|_, name| routes += usize::from(name == *route));
    }
    METRICS.sni_routes.set(gauge_value(routes));
}

fn track(reconciler: &Reconciler, absentees: &mut BTreeMap<ParentKey, Absentee>) {
    // While a kind's parents are still being listed, all of them would look absent.
    let listed = |key: &ParentKey| {
        reconciler
            .cluster
            .catalog()
            .locate(key)
            .and_then(|(kind, _)| reconciler.cluster.parents(kind.api()))
            .is_none_or(|watch| watch.cache.is_synced())
    };
    let marks = reconciler.companions.all().into_iter().flat_map(|watch| watch.cache.index_values());
    let keys: BTreeSet<_> =
        marks.map(ParentKey::from_mark).filter(|key| !reconciler.is_stored(key) && listed(key)).collect();
    absentees.retain(|key, _| keys.contains(key));
    let now = Instant::now();
    for key in keys {
        let kind = reconciler.cluster.catalog().locate(&key).map(|(kind, _)| kind);
        if !absentees.contains_key(&key) && kind.is_some_and(|kind| may_have_strays(kind)) {
            reconciler.queue_stray(&key);
        }
        absentees.entry(key).or_insert(Absentee { since: now, next_turn: now, held: false, reported: false });
    }
}

async fn sweep(reconciler: &Reconciler, absentees: &mut BTreeMap<ParentKey, Absentee>) {
    let settings = &reconciler.cluster.settings;
    let (mut budget, mut orphans) = (settings.reconciler.sweep_limit, 0);
    let mut order: Vec<_> = absentees.iter_mut().collect();
    order.sort_by_key(|(_, absentee)| absentee.next_turn);
    for (key, absentee) in order {
        let (marked, located) = (reconciler.marked_for(key), reconciler.cluster.catalog().locate(key));
        // A mark that names no known kind may be a later version's, so its object is only reported.
        let is_sweepable =
            |found: &Value| located.as_ref().is_some_and(|(kind, _)| may_sweep(kind, found, &marked));
        let (pending, confirmed): (Vec<_>, Vec<_>) = marked.iter().cloned().partition(is_sweepable);
        // One that is not overdue means that a retry is under way.
        let is_due = |found: &Value| {
            !marks::is_pending(found) || is_overdue(found, settings.pending_grace.0, Timestamp::now())
        };
        let overdue = pending.iter().any(marks::is_pending) && pending.iter().all(is_due);
        let has_vanished = absentee.since.elapsed() > settings.pending_grace.0;
        let is_due = |found: &&Value| has_vanished && ObjectRef::of(found).kind.is_grant();
        let grants: Vec<_> = confirmed.iter().filter(is_due).cloned().collect();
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
    pending: &[Value],
    grants: &[Value],
    absentee: &mut Absentee,
) {
    let Some((kind, id)) = reconciler.cluster.catalog().locate(key) else { return };
    let served = reconciler.cluster.served().await;
    // With a wrong version, plural or scope in the configuration, every parent of the kind would look absent.
    if kind.is_declared()
        && (served.resource(kind.api()).is_none()
            || served.contradiction(&kind.resource, kind.namespaced).is_some())
    {
        return;
    }
    let swept = async {
        let parent = reconciler.cluster.api.get(&kind.resource, id.namespace.as_deref(), &id.name).await;
        if parent.map_err(Halt::at("read the parent"))?.is_some() {
            return Err(Halt::Stale);
        }
        let spared = discard(reconciler, kind, key, pending).await?;
        revoke_orphaned(reconciler, key, grants).await.map(|()| spared)
    };
    let swept = swept.await;
    let pause = HOLD.min(reconciler.cluster.settings.pending_grace.0 * 2);
    absentee.next_turn = Instant::now() + if grants.is_empty() { Duration::ZERO } else { pause };
    match swept {
        Ok(Some((found, why))) => {
            if !absentee.held {
                let note = format!("{key} is not stored, but {} stays: {why}", ObjectRef::of(&found));
                reconciler.events.warning(&found, "NotSwept", &note);
            }
            absentee.held = true;
            absentee.next_turn = Instant::now() + pause;
        }
        Ok(None) => absentee.held = false,
        Err(Halt::Failed(cause)) => tracing::warn!(parent = %key, cause, "cannot sweep"),
        Err(Halt::Stale | Halt::Deferred | Halt::TooEarly(_)) => {}
    }
}

async fn live_resolver(reconciler: &Reconciler) -> Resolver<'_> {
    reconciler.cluster.resolver(reconciler.cluster.api.clone(), reconciler).await.anew(Freshness::Live)
}

/// Someone has removed the parent's finalizer and deleted it.
async fn revoke_orphaned(reconciler: &Reconciler, key: &ParentKey, grants: &[Value]) -> Result<(), Halt> {
    let mut resolver = live_resolver(reconciler).await;
    for step in resolver.resolve(|context| sweep::revocations(grants, context.inputs)).await? {
        executor::run(&resolver.api, &resolver.served, &step).await.map_err(Halt::of(&step))?;
        reconciler.events.normal(&step.seen, "Revoked", &format!("Revoked {}, since {key} is gone", step.id));
    }
    Ok(())
}

/// Deletes overdue pending objects that no stored parent wants. Returns the one that has to stay, and why.
pub(super) async fn discard(
    reconciler: &Reconciler,
    kind: &ParentKind,
    key: &ParentKey,
    pending: &[Value],
) -> Result<Option<(Value, &'static str)>, Halt> {
    // Grants need no read, so they go even if reading another leftover fails.
    let (grants, others): (Vec<_>, Vec<_>) =
        pending.iter().cloned().partition(|found| ObjectRef::of(found).kind.is_grant());
    discard_together(reconciler, kind, key, &grants).await?;
    discard_together(reconciler, kind, key, &others).await
}

async fn discard_together(
    reconciler: &Reconciler,
    kind: &ParentKind,
    key: &ParentKey,
    pending: &[Value],
) -> Result<Option<(Value, &'static str)>, Halt> {
    let mut resolver = live_resolver(reconciler).await;
    let plan = resolver.resolve(|context| sweep::plan(kind, pending, context)).await?;
    for step in &plan.steps {
        let id = &step.id;
        let by = step
            .seen
            .annotation(marks::PENDING_BY)
            .map(|requester| format!(" by {requester:?}"))
            .unwrap_or_default();
        executor::run(&resolver.api, &resolver.served, step).await.map_err(Halt::of(step))?;
        tracing::info!(parent = %key, companion = %id, "swept");
        METRICS.sweeps.get_or_create(&[("kind", id.kind.kind.to_string())]).inc();
        let note = format!("Deleted {id}. It was made for {key}, whose create{by} did not go through");
        if let Err(error) = events::record_now(&resolver.api, &step.seen, "Swept", &note).await {
            tracing::warn!(%error, note, "cannot record an Event");
        }
    }
    Ok(plan.spared)
}
