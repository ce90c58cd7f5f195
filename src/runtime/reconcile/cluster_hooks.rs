//! Runs the catalog's hooks for objects that belong to no parent.

use std::{sync::Arc, time::Duration};

use tokio::time::{sleep, timeout};

use super::{Reconciler, pass::Halt};
use crate::{runtime::executor, telemetry::METRICS};

pub(super) async fn run(reconciler: Arc<Reconciler>) {
    let mut reported = Vec::new();
    loop {
        let pause = match converge(&reconciler, &mut reported).await {
            Ok(()) => Duration::from_secs(30),
            Err(Halt::Stale | Halt::Deferred) => Duration::ZERO,
            Err(Halt::TooEarly(left)) => left,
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

/// `reported` holds the sentences that have had their Event.
async fn converge(reconciler: &Reconciler, reported: &mut Vec<String>) -> Result<(), Halt> {
    let (cluster, mut overdue) = (&reconciler.cluster, Vec::new());
    let mut resolver = cluster.resolver(cluster.api.clone(), reconciler).await;
    cluster.installation.singletons.ensure_eager(&cluster.api, &resolver.served).await?;
    for hook in &cluster.catalog().cluster_hooks {
        let plan = resolver.resolve(|context| hook.plan(context)).await?;
        for step in &plan.steps {
            executor::run(&cluster.api, &resolver.served, step).await.map_err(Halt::of(step))?;
        }
        overdue.extend(plan.overdue);
    }
    for (object, sentence) in overdue.iter().filter(|(_, sentence)| !reported.contains(sentence)) {
        reconciler.events.warning(object, "TimedOut", sentence);
    }
    METRICS.cluster_objects_overdue.set(super::gauge_value(overdue.len()));
    *reported = overdue.into_iter().map(|(_, sentence)| sentence).collect();
    Ok(())
}
