//! Runs the catalog's hooks for objects that belong to no parent.

use std::{sync::Arc, time::Duration};

use tokio::time::{sleep, timeout};

use super::{Reconciler, pass::Halt};
use crate::runtime::executor;

pub(super) async fn run(reconciler: Arc<Reconciler>) {
    loop {
        let pause = match converge(&reconciler).await {
            Ok(()) => Duration::from_secs(30),
            Err(Halt::Stale | Halt::Deferred) => Duration::ZERO,
            Err(Halt::Failed(cause)) => {
                tracing::warn!(cause, "cannot bring the cluster's own objects up to date");
                Duration::from_secs(5)
            }
        };
        let _ = timeout(pause, reconciler.hooks_due.notified()).await;
        // Bounds a fight with another writer.
        sleep(Duration::from_millis(500)).await;
    }
}

async fn converge(reconciler: &Reconciler) -> Result<(), Halt> {
    let cluster = &reconciler.cluster;
    let mut resolver = cluster.resolver(cluster.api.clone(), reconciler).await;
    cluster.installation.singletons.ensure_eager(&cluster.api, &resolver.served).await?;
    for hook in &cluster.catalog().cluster_hooks {
        for step in resolver.resolve(|context| hook.plan(context)).await? {
            executor::run(&cluster.api, &resolver.served, &step).await.map_err(Halt::of(&step))?;
        }
    }
    Ok(())
}
