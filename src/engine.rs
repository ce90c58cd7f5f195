//! One replica's work behind the HTTP server: admission, the watches and the reconciler.

use std::{sync::Arc, time::Duration};

use tokio::{sync::Mutex, task::JoinHandle, time::sleep};
use tokio_util::sync::CancellationToken;

use crate::{
    admission::Admission,
    cluster::{Replica, api::Api, lease::Election},
    config::Config,
    health::Health,
    kinds::shoot,
    reconcile,
};

/// No API server waits longer for a webhook.
pub const LONGEST_REVIEW: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Webhook {
    Mutate,
    Validate,
}

pub struct Engine {
    admission: Admission,
    resigning: CancellationToken,
    election: Mutex<Option<JoinHandle<()>>>,
}

impl Engine {
    /// Starts the background work and registers its checks. `api` is `None` only with `derive: false`.
    pub fn start(config: Arc<Config>, api: Option<Api>, own_namespace: &str, health: &Health) -> Self {
        let replica = api.map(|api| Arc::new(Replica::new(api, config.clone(), own_namespace)));
        let admission = Admission::new(config, replica.clone());
        let resigning = CancellationToken::new();
        let election = replica.map(|replica| {
            add_checks(&replica, health);
            tokio::spawn(observe(replica.clone()));
            let election = Election::new(replica.clone());
            tokio::spawn(election.run(resigning.clone(), move || reconcile::run(replica.clone())))
        });
        Self { admission, resigning, election: Mutex::new(election) }
    }

    /// Answers an AdmissionReview within `timeout`, the API server's `?timeout=`. The error says why
    /// the body is no review.
    pub async fn review(
        &self,
        webhook: Webhook,
        body: &[u8],
        timeout: Option<Duration>,
    ) -> Result<Vec<u8>, String> {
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

fn add_checks(replica: &Arc<Replica>, health: &Health) {
    let asked = replica.clone();
    health.ready.add("discovery", move || match asked.has_discovered() || !asked.config.derive {
        true => Ok(()),
        false => Err("the API server has not said yet what it serves".into()),
    });
    let asked = replica.clone();
    health.ready.add("credentials", move || {
        match asked.api.is_unauthenticated() && asked.config.needs_cluster() {
            true => {
                Err("the API server answers 401, so the token is no longer valid: restart the pod".into())
            }
            false => Ok(()),
        }
    });
    let asked = replica.clone();
    health.healthy.add("watches", move || asked.watcher.report());
}

/// The background work of every replica.
async fn observe(replica: Arc<Replica>) {
    // Made ahead of the first Shoot, so that no dry run has to.
    let make_identity = async {
        while shoot::KIND.derives(&replica.config)
            && let Err(error) = replica.identity.ensure(&replica.api).await
        {
            tracing::warn!(%error, "cannot read or create kube-system/cluster-identity");
            sleep(Duration::from_secs(2)).await;
        }
    };
    tokio::join!(replica.follow_apis(), replica.watcher.clone().report_each_second(), make_identity);
}
