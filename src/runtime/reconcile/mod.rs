//! The Lease holder's work: confirm, repair, release and sweep.
//!
//! The `watches` put parents into the `queue`. A worker takes one, and makes a `Pass` over it: that has the model
//! plan (`converge`, `release`), runs the plan's `steps`, and writes the `status`. No parent has two passes at once.
//! The `sweep` and the `cluster_hooks` run beside the workers.

mod cluster_hooks;
mod converge;
mod dependents;
mod events;
mod memo;
mod pass;
mod queue;
mod release;
mod status;
mod steps;
mod strays;
mod sweep;
mod watches;

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    task::JoinSet,
    time::{Instant, MissedTickBehavior, interval, sleep},
};
use tracing::Instrument;

use self::{
    dependents::Dependents,
    events::Events,
    memo::Memo,
    pass::{Halt, Pass},
    queue::{Priority, Queue},
};
use super::state::ClusterState;
use crate::{
    base::ApiKind,
    cluster::WatchSet,
    model::{ParentKey, Progress, WatchedInput},
    telemetry::METRICS,
};

/// What each worker takes. One is kept free for repairs, whatever else is queued.
const WORKERS: [&[Priority]; 6] = [
    &[Priority::Repair],
    &[Priority::Repair, Priority::Changed, Priority::Created, Priority::Input],
    &[Priority::Repair, Priority::Changed, Priority::Created, Priority::Input],
    &[Priority::Repair, Priority::Changed, Priority::Created, Priority::Input],
    &[Priority::Repair, Priority::Changed, Priority::Created, Priority::Input],
    &[Priority::Resync],
];
/// A rollout gets a worker for this many parents a second of its rate, within these bounds.
const RATE_PER_WORKER: usize = 25;
const ROLLOUT_WORKERS: (usize, usize) = (2, 24);
const RETRY_PAUSE: Duration = Duration::from_millis(250);

struct Reconciler {
    cluster: Arc<ClusterState>,
    queue: Queue,
    /// By label, indexed by parent.
    companions: WatchSet<ApiKind>,
    inputs: WatchSet<WatchedInput>,
    dependents: Dependents,
    /// Only for the few parents that have something to remember.
    memos: Mutex<HashMap<ParentKey, Memo>>,
    events: Events,
    /// Something that a cluster hook reads or writes has changed.
    hooks_due: Notify,
    /// When the next parent of a rollout may start.
    next_rollout: Mutex<Instant>,
}

/// Reconciles until it is dropped, which stops every task at once.
pub async fn run(cluster: Arc<ClusterState>) {
    let (events, publish) = Events::new(cluster.api.clone());
    let reconciler = Arc::new(Reconciler {
        cluster,
        queue: Queue::default(),
        companions: WatchSet::new(),
        inputs: WatchSet::new(),
        dependents: Dependents::default(),
        memos: Mutex::default(),
        events,
        hooks_due: Notify::new(),
        next_rollout: Mutex::new(Instant::now()),
    });
    let _gauges = LeaderGauges;
    let mut tasks = JoinSet::new();
    tasks.spawn(publish);
    tasks.spawn(reconciler.clone().follow_watches());
    reconciler.first_listings().await;
    let rate = reconciler.cluster.settings.reconciler.rollout_rate as usize;
    let rollout_workers = (rate / RATE_PER_WORKER).clamp(ROLLOUT_WORKERS.0, ROLLOUT_WORKERS.1);
    for priorities in
        WORKERS.into_iter().chain(std::iter::repeat_n(&[Priority::Rollout][..], rollout_workers))
    {
        tasks.spawn(reconciler.clone().work(priorities));
    }
    tasks.spawn(reconciler.clone().report_queue());
    tasks.spawn(sweep::run(reconciler.clone()));
    tasks.spawn(cluster_hooks::run(reconciler));
    // No task ends by itself. If one does, the election starts the reconciler anew.
    let ended = tasks.join_next().await;
    tracing::error!(?ended, "a task of the reconciler ended");
    tasks.abort_all();
    sleep(Duration::from_secs(1)).await;
}

/// A former leader must not go on reporting what it last saw.
struct LeaderGauges;

impl Drop for LeaderGauges {
    fn drop(&mut self) {
        let metrics = &*METRICS;
        let gauges = [
            &metrics.parents_lagging,
            &metrics.parents_failing,
            &metrics.parents_waiting,
            &metrics.parents_terminating,
            &metrics.parents_paused,
            &metrics.kept_namespaces,
            &metrics.pending_companions,
            &metrics.orphaned_companions,
            &metrics.sni_routes,
            &metrics.cluster_objects_overdue,
        ];
        for gauge in gauges {
            gauge.set(0);
        }
        metrics.rule_violations.clear();
    }
}

fn gauge_value(count: usize) -> i64 {
    i64::try_from(count).unwrap_or(i64::MAX)
}

impl Reconciler {
    async fn work(self: Arc<Self>, priorities: &'static [Priority]) {
        loop {
            let (key, priority) = self.queue.take(priorities).await;
            if priority == Priority::Rollout {
                self.pace_rollout().await;
            }
            let started = Instant::now();
            self.reconcile(&key, priority).instrument(tracing::info_span!("reconcile", parent = %key)).await;
            self.queue.done(&key);
            if priority == Priority::Rollout {
                // An API server that cannot keep up with the rate must still have time for others.
                sleep((started.elapsed() / 2).min(RETRY_PAUSE)).await;
            }
            // A pass that finds nothing to do never waits, and would keep reviews from their turn.
            tokio::task::yield_now().await;
        }
    }

    async fn pace_rollout(&self) {
        let gap = Duration::from_secs(1) / self.cluster.settings.reconciler.rollout_rate.max(1);
        let start = {
            let mut next = self.next_rollout.lock();
            let start = Instant::now().max(*next);
            *next = start + gap;
            start
        };
        tokio::time::sleep_until(start).await;
    }

    async fn reconcile(&self, key: &ParentKey, priority: Priority) {
        let mut memo = self.memos.lock().get_mut(key).map(Memo::lend).unwrap_or_default();
        // A failure's own status write must not bring the parent straight back.
        if memo.failures > 0 && memo.last_pass.is_some_and(|last| last.elapsed() < RETRY_PAUSE) {
            self.queue.push_after(key, priority, RETRY_PAUSE);
            return self.remember(key, memo);
        }
        // The pass asks its questions anew.
        self.dependents.forget(key);
        let caches = self.caches_for(key);
        let (result, recheck, failed) = match Pass::new(self, key, &caches, priority, &mut memo).await {
            Ok(Some(mut pass)) => (pass.run().await, pass.recheck, pass.failed),
            Ok(None) => return self.remember(key, Memo::default()),
            Err(halt) => (Err(halt), None, true),
        };
        let retry_priority = match priority {
            Priority::Resync => Priority::Rollout,
            Priority::Created => Priority::Changed,
            priority => priority,
        };
        let outcome = match result {
            Err(Halt::Deferred) => {
                self.queue.push(key, Priority::Rollout);
                "deferred"
            }
            Err(Halt::Stale) => {
                self.queue.push_after(key, retry_priority, memo.after_conflict());
                "deferred"
            }
            Err(Halt::TooEarly(left)) => {
                self.queue.push_after(key, retry_priority, left);
                "deferred"
            }
            Ok(()) if !failed => {
                memo.after_success();
                "ok"
            }
            Ok(()) | Err(Halt::Failed(_)) => {
                if let Err(Halt::Failed(cause)) = result {
                    tracing::warn!(parent = %key, cause, "a pass failed");
                }
                self.queue.push_after(key, Priority::Changed.max(retry_priority), memo.after_failure());
                "failed"
            }
        };
        if let Some(delay) = recheck {
            self.queue.push_after(key, Priority::Changed, delay);
        }
        // No later pass would drop what the release of a deleted parent has asked.
        if !self.is_stored(key) {
            self.dependents.forget(key);
        }
        METRICS.reconciles.get_or_create(&[("outcome", outcome)]).inc();
        self.remember(key, memo);
    }

    fn remember(&self, key: &ParentKey, mut memo: Memo) {
        let mut memos = self.memos.lock();
        // A watch may have noted a deletion during the pass.
        if let Some(noted) = memos.remove(key) {
            memo.lost.extend(noted.lost.into_iter().filter(|_| self.is_stored(key)));
            memo.unlisted = noted.unlisted.or(memo.unlisted);
        }
        if !memo.is_blank() {
            memos.insert(key.clone(), memo);
        }
    }

    async fn report_queue(self: Arc<Self>) {
        let mut ticks = interval(Duration::from_millis(250));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let policies = self
            .cluster
            .catalog()
            .admitted()
            .filter(|kind| kind.is_watched())
            .flat_map(|kind| &kind.added_policies);
        let rules: Vec<_> = policies.flat_map(|policy| policy.rule_names()).collect();
        loop {
            ticks.tick().await;
            METRICS.parents_lagging.set(gauge_value(self.queue.len(Priority::Rollout)));
            let mut memos = self.memos.lock();
            memos.retain(|_, memo| {
                memo.forget_old_writes();
                !memo.is_blank()
            });
            let count =
                |holds: fn(&Memo) -> bool| gauge_value(memos.values().filter(|memo| holds(memo)).count());
            METRICS.parents_failing.set(count(Memo::is_failing));
            METRICS.parents_waiting.set(count(|memo| memo.unready == Some(Progress::Waiting)));
            METRICS.parents_terminating.set(count(|memo| memo.unready == Some(Progress::Terminating)));
            METRICS.parents_paused.set(count(|memo| memo.paused));
            let mut broken: HashMap<_, _> = rules.iter().map(|rule| (*rule, 0)).collect();
            memos
                .values()
                .flat_map(|memo| &memo.broken_rules)
                .for_each(|rule| broken.get_mut(rule.as_str()).into_iter().for_each(|count| *count += 1));
            for (rule, count) in broken {
                METRICS.rule_violations.get_or_create(&[("rule", rule.into())]).set(count);
            }
        }
    }
}
