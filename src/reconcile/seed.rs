//! This cluster's own identity, and its delivery. They have no parent, so they have a loop of their own.

use std::{sync::Arc, time::Duration};

use tokio::time::{sleep, timeout};

use super::Reconciler;
use crate::{
    cluster::{api::ApiError, write},
    companion::{Apis, Companion, Input, drift, marks},
    config::Config,
    kinds::shoot::{self, companions::identity},
    object::{MANAGED_RESOURCE, NAMESPACE, Object},
};

const HOME: &str = "garden";

pub fn input(config: &Config) -> Option<Input> {
    (!identity::seed_kinds(config).is_empty()).then(|| Input {
        kind: NAMESPACE,
        name: HOME.into(),
        shared: true,
    })
}

pub(super) async fn run(reconciler: Arc<Reconciler>) {
    loop {
        let pause = match converge(&reconciler).await {
            Ok(()) => Duration::from_secs(30),
            Err(error) => {
                tracing::warn!(%error, "cannot bring the cluster's own identity up to date");
                Duration::from_secs(5)
            }
        };
        let _ = timeout(pause, reconciler.seed_changed.notified()).await;
        // Bounds a fight with another writer.
        sleep(Duration::from_millis(500)).await;
    }
}

async fn converge(reconciler: &Reconciler) -> Result<(), ApiError> {
    let replica = &reconciler.replica;
    // In a pending `garden` these objects would look like someone's work, and stop the sweep.
    let home = reconciler.cached(&NAMESPACE.named(None, HOME)).flatten();
    let delivered = input(&replica.config).is_some()
        && home.is_some_and(|home| !home.is_deleting() && !marks::is_pending(&home))
        && replica.served().await.serves(&MANAGED_RESOURCE);
    if delivered || shoot::KIND.derives(&replica.config) {
        let own = replica.identity.ensure(&replica.api).await?;
        for companion in identity::seed_companions(&own).iter().filter(|_| delivered) {
            if !deliver(reconciler, companion).await? {
                break;
            }
        }
    }
    Ok(())
}

/// Returns whether the object is Trellis's. One that Gardener made is left to it.
async fn deliver(reconciler: &Reconciler, companion: &Companion) -> Result<bool, ApiError> {
    let (api, id, wanted) = (&reconciler.replica.api, &companion.id, marks::unowned(companion));
    if reconciler.cached(id).flatten().is_some_and(|found| drift::is_as_derived(&found, &wanted)) {
        return Ok(true);
    }
    let Some(resource) = reconciler.replica.served().await.resource(&id.kind) else { return Ok(false) };
    match api.get(&resource, id.namespace.as_deref(), &id.name).await? {
        None => {
            api.create(&resource, &wanted).await?;
            write::count(&id.kind, "create");
        }
        Some(live) if live.annotation(marks::DEFINITION) != Some(&companion.definition) => return Ok(false),
        Some(live) if !live.is_deleting() && write::would_change(api, &resource, &live, &wanted).await? => {
            write::update(api, &resource, &live, &wanted).await?;
            write::count(&id.kind, "update");
        }
        Some(_) => {}
    }
    Ok(true)
}
