//! The gate: holds a create inside a new Namespace until that Namespace's companions exist.
//!
//! Nothing can be written into a Namespace before it is stored, so its own admission cannot keep the promise. The
//! label `trellis.garden/preparing` selects this webhook, and goes when the companions are there.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use json_patch::PatchOperation;
use parking_lot::Mutex;
use tokio::{
    sync,
    time::{Instant, sleep, timeout_at},
};

use super::{
    Admission,
    answer::{Allowed, Refusal},
    prepare, resolver,
    review::Review,
    tree,
};
use crate::{
    base::{LIMIT_RANGE, Object},
    model::{Context, ParentObject, marks, plan::in_force, records},
    runtime::{resolver::Freshness, state::ClusterState},
};

/// Lets one held write for each Namespace do the work, while the others wait. It has an entry for each Namespace
/// with a review under way.
#[derive(Default)]
pub struct Turns(Mutex<HashMap<String, Weak<sync::Mutex<()>>>>);

impl Turns {
    fn of(&self, namespace: &str) -> Arc<sync::Mutex<()>> {
        let mut turns = self.0.lock();
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(namespace).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(namespace.into(), Arc::downgrade(&turn));
        turn
    }
}

impl Admission {
    pub(super) async fn hold(&self, review: &Review<'_>, deadline: Instant) -> Result<Allowed, Refusal> {
        let Some(cluster) = self.deriving().filter(|_| !review.is_dry_run) else {
            return Ok(Allowed::default());
        };
        let late =
            |_| Refusal::unavailable(&format!("Namespace {} is still being prepared", review.namespace));
        let turn = timeout_at(deadline, self.turns.of(&review.namespace).lock_owned()).await.map_err(late)?;
        // Its own calls end by the deadline, with a better message.
        let warnings = timeout_at(deadline + Duration::from_millis(100), open(cluster, review, deadline))
            .await
            .map_err(late)??;
        drop(turn);
        let is_pod = review.kind.group.is_empty() && review.kind.kind == "Pod";
        let patch = if is_pod { complete_pod(cluster, review, deadline).await? } else { Vec::new() };
        Ok(Allowed { patch, warnings })
    }
}

/// The API server has applied LimitRanges to this Pod before it called the gate, and so may have found none.
async fn complete_pod(
    cluster: &ClusterState,
    review: &Review<'_>,
    deadline: Instant,
) -> Result<Vec<PatchOperation>, Refusal> {
    let object = ParentObject::from_text(review.object());
    let pod = tree(&object)?;
    let mut patch = records::set_entries(pod, "annotations", &[(marks::HELD, Some(&review.uid))]);
    if cluster.catalog().watched_companions().contains(&LIMIT_RANGE) {
        // With any other freshness, a list that fails would pass for an empty one.
        let mut resolver = resolver(cluster, review, deadline).await?.anew(Freshness::Live);
        let complete =
            |context: &Context| in_force::with_default_resources(pod, &review.namespace, context.inputs);
        patch.extend(json_patch::diff(pod, &resolver.resolve(complete).await?).0);
    }
    Ok(patch)
}

async fn open(
    cluster: &ClusterState,
    review: &Review<'_>,
    deadline: Instant,
) -> Result<Vec<String>, Refusal> {
    let resolver = resolver(cluster, review, deadline).await?;
    while let Some(namespace) = prepare::read(&resolver, &review.namespace)
        .await?
        .filter(|found| found.label(marks::PREPARING).is_some())
    {
        match cluster.catalog().namespace_kind() {
            Some(kind) => return prepare::namespace(&resolver, kind, &namespace).await,
            // A rollout is under way, and only a newer replica knows the definitions.
            None => sleep(Duration::from_millis(100)).await,
        }
    }
    Ok(Vec::new())
}
