//! One replica's work behind the HTTP server: admission, the watches and the reconciler.

use std::{sync::Arc, time::Duration};

use tokio::{sync::Mutex, task::JoinHandle, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{
    Settings,
    admission::{Admission, NoReview, Webhook},
    reconcile,
    resolver::Installation,
    state::ClusterState,
};
use crate::{
    cluster::{Api, lease::Election},
    model::Catalog,
    telemetry::Health,
};

/// No API server waits longer for a webhook.
pub const LONGEST_REVIEW: Duration = Duration::from_secs(30);

pub struct Engine {
    admission: Admission,
    resigning: CancellationToken,
    election: Mutex<Option<JoinHandle<()>>>,
}

impl Engine {
    /// Starts the background work and registers its checks. `api` is `None` only with `derive: false`.
    pub fn start(
        catalog: Catalog,
        settings: Settings,
        api: Option<Api>,
        own_namespace: &str,
        health: &Health,
    ) -> Self {
        let installation = Arc::new(Installation::new(catalog, own_namespace));
        let cluster = api.map(|api| Arc::new(ClusterState::new(api, installation.clone(), settings.clone())));
        let admission = Admission::new(installation, &settings, cluster.clone());
        let resigning = CancellationToken::new();
        let election = cluster.map(|cluster| {
            add_checks(&cluster, health);
            tokio::spawn(observe(cluster.clone()));
            let (api, watcher, duration) =
                (cluster.api.clone(), cluster.watcher.clone(), settings.reconciler.lease_duration.0);
            let election = Election::new(api, watcher, own_namespace, settings.revision, duration);
            tokio::spawn(election.run(resigning.clone(), move || reconcile::run(cluster.clone())))
        });
        Self { admission, resigning, election: Mutex::new(election) }
    }

    /// Answers an AdmissionReview within `timeout`, the API server's `?timeout=`.
    pub async fn review(
        &self,
        webhook: Webhook,
        body: &[u8],
        timeout: Option<Duration>,
    ) -> Result<Vec<u8>, NoReview> {
        self.admission.review(webhook, body, timeout).await
    }

    /// Stops the reconciler and hands the Lease back. Reviews are still answered.
    pub async fn resign(&self) {
        self.resigning.cancel();
        if let Some(election) = self.election.lock().await.take() {
            let _ = election.await;
        }
    }
}

fn add_checks(cluster: &Arc<ClusterState>, health: &Health) {
    let asked = cluster.clone();
    health.ready.add("discovery", move || {
        let is_lacking = asked.catalog().reads_cluster && !asked.has_discovered();
        is_lacking.then(|| "the API server has not said yet what it serves".into())
    });
    let asked = cluster.clone();
    health
        .ready
        .add("inputs", move || (!asked.has_listed_inputs()).then(|| "they are still being listed".into()));
    let asked = cluster.clone();
    health.ready.add("credentials", move || {
        let is_refused = asked.catalog().reads_cluster && asked.api.is_unauthenticated();
        is_refused
            .then(|| "the API server answers 401, so the token is no longer valid: restart the pod".into())
    });
    let asked = cluster.clone();
    health.healthy.add("watches", move || asked.watcher.report());
}

/// The background work of every replica.
async fn observe(cluster: Arc<ClusterState>) {
    let make_singletons = async {
        let served = cluster.served().await;
        while let Err(error) = cluster.installation.singletons.ensure_eager(&cluster.api, &served).await {
            tracing::warn!(%error, "an input that every replica needs is missing");
            sleep(Duration::from_secs(2)).await;
        }
    };
    tokio::join!(cluster.follow_apis(), cluster.watcher.clone().report_each_second(), make_singletons);
}
