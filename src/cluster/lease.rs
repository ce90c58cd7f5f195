//! Leader election. Clocks are never compared: a Lease has run out when this process has seen it
//! unchanged for its duration.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use ring::rand::{SystemRandom, generate};
use serde_json::{Value, json};
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout, timeout_at},
};
use tokio_util::sync::CancellationToken;

use super::{
    api::{Api, ApiError},
    cache::{self, Change, EventType},
    watch::{Spec, Watcher},
};
use crate::{
    base::{LEASES, MUTATING, Object, REGISTRATION_NAME, set, short_sha256},
    telemetry::METRICS,
};

pub const NAME: &str = "trellis";
/// The version and configuration of the replica that started last. Replicas with another stand
/// back, so that old and new ones never undo each other during a rollout or a rollback.
const REVISION: &str = "trellis.garden/revision";
/// Set by `trellis cleanup`. It holds until Trellis is registered again.
const STOPPED: &str = "trellis.garden/stopped";

pub fn holder(lease: &Value) -> Option<&str> {
    lease.text("/spec/holderIdentity")
}

/// Tells how long a Lease has been free.
#[derive(Default)]
struct Observer(Option<(Value, Instant)>);

impl Observer {
    fn free_for(&mut self, lease: &Value) -> Option<Duration> {
        // A replica that has just started must wait a whole duration. The wait of the others begins anew with it, or an
        // outdated one would take the Lease first.
        let state = json!([lease["spec"], lease.annotation(REVISION)]);
        let since = match &self.0 {
            Some((seen, since)) if *seen == state => *since,
            _ => self.0.insert((state, Instant::now())).1,
        };
        let seconds =
            holder(lease).map_or(0, |_| lease["spec"]["leaseDurationSeconds"].as_u64().unwrap_or(15));
        since.elapsed().checked_sub(Duration::from_secs(seconds))
    }
}

pub struct Election {
    api: Api,
    watcher: Arc<Watcher>,
    namespace: String,
    identity: String,
    revision: String,
    duration: Duration,
    /// Someone else has written the Lease.
    disturbed: Arc<Notify>,
    announced: bool,
    observer: Observer,
    /// The version of the Lease that was last read or written.
    version: u64,
}

impl Election {
    /// `revision` stands for the version and configuration of this replica.
    pub fn new(
        api: Api,
        watcher: Arc<Watcher>,
        namespace: &str,
        revision: String,
        duration: Duration,
    ) -> Self {
        // A restarted container has the pod's name, but not its Lease.
        let random = generate::<[u8; 16]>(&SystemRandom::new()).map(|random| random.expose().to_vec());
        let suffix = short_sha256(random.unwrap_or_else(|_| Timestamp::now().to_string().into()), 12);
        let identity = format!("{}_{suffix}", std::env::var("POD_NAME").unwrap_or_else(|_| NAME.into()));
        Self {
            api,
            watcher,
            namespace: namespace.into(),
            identity,
            revision,
            duration,
            disturbed: Arc::default(),
            announced: false,
            observer: Observer::default(),
            version: 0,
        }
    }

    /// Runs `lead` whenever this replica holds the Lease, and drops it the moment it does not.
    pub async fn run<F: Future<Output = ()>>(mut self, stop: CancellationToken, lead: impl Fn() -> F) {
        let _watch = self.watch();
        while let Some((mut lease, acquired)) = stop.run_until_cancelled(self.acquire()).await {
            tracing::info!(identity = self.identity, "leading");
            METRICS.leader.set(1);
            let reason = tokio::select! {
                biased;
                () = stop.cancelled() => "shutting down",
                reason = self.hold(&mut lease, acquired) => reason,
                () = lead() => "the reconciler ended",
            };
            METRICS.leader.set(0);
            tracing::info!(reason, "no longer leading");
            if let Err(error) = self.release().await {
                tracing::warn!(%error, "cannot hand the Lease back, so it will run out");
            }
        }
    }

    fn watch(&self) -> impl Sized + use<> {
        let (disturbed, identity, revision) =
            (self.disturbed.clone(), self.identity.clone(), self.revision.clone());
        let listener = Arc::new(move |change: Change| {
            let lease = &change.object;
            let renewal = holder(lease) == Some(&identity) && lease.annotation(REVISION) == Some(&revision);
            if !renewal || lease.annotation(STOPPED).is_some() || change.event_type == EventType::Deleted {
                disturbed.notify_one();
            }
        });
        self.watcher.start(Spec::named(LEASES.clone(), Some(&self.namespace), NAME, listener))
    }

    /// Returns at the next regular turn, or when there is news.
    async fn next_turn(&self) {
        let _ = timeout(self.duration / 6, self.disturbed.notified()).await;
    }

    async fn read(&mut self, api: &Api) -> Result<Option<Value>, ApiError> {
        let lease = api.get(&LEASES, Some(&self.namespace), NAME).await?;
        self.note_version(lease.as_ref().unwrap_or(&Value::Null));
        Ok(lease)
    }

    /// The Lease changes all the time, so it is the first object to show that etcd was restored.
    fn note_version(&mut self, lease: &Value) {
        let version = cache::version(lease);
        if version < std::mem::replace(&mut self.version, version) {
            tracing::warn!(
                "the Lease is older than before, as after a restore of etcd, so all is listed anew"
            );
            self.watcher.relist();
            // The revision in it is from the past, and no reason to stand back.
            self.announced = false;
        }
    }

    /// Returns the Lease, and a time no later than its start.
    async fn acquire(&mut self) -> (Value, Instant) {
        loop {
            let started = Instant::now();
            match self.try_acquire().await {
                Ok(Some(lease)) => return (lease, started),
                Err(error) if error.is_conflict() => sleep(Duration::from_millis(20)).await,
                Err(error) => {
                    tracing::warn!(%error, "cannot take part in the election");
                    self.next_turn().await;
                }
                Ok(None) => self.next_turn().await,
            }
        }
    }

    async fn try_acquire(&mut self) -> Result<Option<Value>, ApiError> {
        let api = &self.api.clone();
        let Some(mut lease) = self.read(api).await? else {
            // A replica that has seen a Lease cannot know that its holder has noticed the deletion.
            if self.observer.0.is_some()
                && self.observer.free_for(&Value::Null).is_none_or(|free| free < self.duration)
            {
                return Ok(None);
            }
            let mut lease = LEASES.kind.object(Some(&self.namespace), NAME, json!({}));
            self.take(&mut lease);
            let created = api.create(&LEASES, &lease).await?;
            self.announced = true;
            return Ok(Some(created));
        };
        if lease.annotation(STOPPED).is_some() && api.get(&MUTATING, None, REGISTRATION_NAME).await?.is_none()
        {
            return Ok(None);
        }
        let current = lease.annotation(REVISION) == Some(&self.revision);
        self.announced |= current;
        // An outdated replica leads only if no current one is there to do it.
        let patience = if current || !self.announced { Duration::ZERO } else { self.duration * 2 };
        let free = self.observer.free_for(&lease).is_some_and(|free| free >= patience);
        if free {
            self.take(&mut lease);
        } else if self.announced {
            return Ok(None);
        }
        set(&mut lease, &["metadata", "annotations", REVISION], self.revision.as_str());
        let written = api.replace(&LEASES, &lease).await?;
        self.announced = true;
        Ok(free.then_some(written))
    }

    fn take(&self, lease: &mut Value) {
        let now = format!("{:.6}", Timestamp::now());
        let transitions =
            lease["spec"]["leaseTransitions"].as_i64().map_or(0, |count| count.saturating_add(1));
        let spec = json!({
            "holderIdentity": self.identity, "leaseDurationSeconds": self.duration.as_secs(),
            "acquireTime": now, "renewTime": now, "leaseTransitions": transitions,
        });
        json_patch::merge(
            lease,
            &json!({"metadata": {"annotations": {REVISION: self.revision, STOPPED: null}}, "spec": spec}),
        );
    }

    /// Renews the Lease until that fails, and says why. It gives up a third of the duration before
    /// another replica may take over.
    async fn hold(&mut self, lease: &mut Value, mut renewed: Instant) -> &'static str {
        loop {
            let deadline = renewed + self.duration * 2 / 3;
            let turn = async {
                self.next_turn().await;
                let started = Instant::now();
                let api = self.api.until(started + self.duration / 3);
                (started, self.renew(&api, lease).await)
            };
            match timeout_at(deadline, turn).await {
                Err(_) => return "the Lease could not be renewed in time",
                Ok((_, Ok(Some(reason)))) => return reason,
                Ok((started, Ok(None))) => renewed = started,
                Ok((_, Err(error))) => tracing::warn!(%error, "cannot renew the Lease"),
            }
        }
    }

    /// Returns the reason to step down, if there is one.
    async fn renew(&mut self, api: &Api, lease: &mut Value) -> Result<Option<&'static str>, ApiError> {
        loop {
            if holder(lease) != Some(&self.identity) {
                return Ok(Some("the Lease was taken away"));
            } else if lease.annotation(STOPPED).is_some() {
                return Ok(Some("cleanup asked to stop"));
            } else if lease.annotation(REVISION).is_some_and(|revision| revision != self.revision) {
                return Ok(Some("a replica with another version or configuration has started"));
            }
            set(lease, &["spec", "renewTime"], format!("{:.6}", Timestamp::now()));
            match api.replace(&LEASES, lease).await {
                Ok(written) => break *lease = written,
                Err(error) if error.is_conflict() || error.is_absent() => {
                    *lease = self.read(api).await?.unwrap_or_default()
                }
                Err(error) => return Err(error),
            }
        }
        self.note_version(lease);
        Ok(None)
    }

    async fn release(&mut self) -> Result<(), ApiError> {
        let api = self.api.until(Instant::now() + Duration::from_secs(2));
        while let Some(mut lease) =
            self.read(&api).await?.filter(|lease| holder(lease) == Some(&self.identity))
        {
            set(&mut lease, &["spec", "holderIdentity"], Value::Null);
            match api.replace(&LEASES, &lease).await {
                Err(error) if error.is_conflict() => {}
                written => return written.map(drop),
            }
        }
        Ok(())
    }
}

/// Tells every replica to stop reconciling, and waits until none does. Delete the registration first.
pub async fn stop_reconciler(api: &Api, namespace: &str) -> Result<(), ApiError> {
    let mut observer = Observer::default();
    loop {
        let found = api.get(&LEASES, Some(namespace), NAME).await?;
        let mut lease = found.clone().unwrap_or_else(|| LEASES.kind.object(Some(namespace), NAME, json!({})));
        if lease.annotation(STOPPED).is_none() {
            set(&mut lease, &["metadata", "annotations", STOPPED], "true");
            let written = if found.is_some() {
                api.replace(&LEASES, &lease).await
            } else {
                api.create(&LEASES, &lease).await
            };
            match written {
                // Without its namespace, no replica can have a Lease.
                Err(error) if error.is_absent() && found.is_none() => return Ok(()),
                Err(error) if !error.is_conflict() => return Err(error),
                _ => {}
            }
        } else if observer.free_for(&lease).is_some() {
            return Ok(());
        }
        sleep(Duration::from_millis(100)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_for_a_lease_begins_anew_when_another_revision_is_announced() {
        let lease = |revision| {
            let spec = json!({"holderIdentity": "dead", "leaseDurationSeconds": 15});
            json!({"metadata": {"annotations": {REVISION: revision}}, "spec": spec})
        };
        let mut observer = Observer::default();
        observer.free_for(&lease("old"));
        observer.0.as_mut().unwrap().1 -= Duration::from_secs(20);
        assert!(observer.free_for(&lease("old")) >= Some(Duration::from_secs(5)));
        assert_eq!(observer.free_for(&lease("new")), None);
    }
}
