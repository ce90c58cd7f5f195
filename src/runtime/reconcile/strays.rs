//! Finds the objects that were parents once, and that no watch lists now: their kind has left the configuration, or
//! they lost their labels while no leader was watching. Each needs one more pass, or it would keep the finalizer.

use std::pin::pin;

use futures::TryStreamExt;

use super::{Reconciler, memo::Unlisted, queue::Priority};
use crate::{
    base::Object,
    cluster::{ApiError, Query},
    model::{FINALIZER, ParentKey, ParentKind},
};

/// Some of this kind's objects may have marks or the finalizer, and not be in its cache.
pub fn may_have_strays(kind: &ParentKind) -> bool {
    if kind.derives { kind.label_query().is_some() } else { kind.is_former() }
}

impl Reconciler {
    /// Returns whether every kind could be listed.
    pub(super) async fn queue_strays(&self) -> bool {
        let mut is_complete = true;
        for kind in
            self.cluster.catalog().kinds.iter().filter(|kind| may_have_strays(kind) && kind.takes_finalizer())
        {
            if let Err(error) = self.queue_strays_of(kind).await {
                tracing::warn!(kind = kind.id, %error, "cannot look for objects that still have the finalizer");
                is_complete = false;
            }
        }
        is_complete
    }

    async fn queue_strays_of(&self, kind: &ParentKind) -> Result<(), ApiError> {
        let mut pages =
            pin!(self.cluster.api.pages(&kind.resource, Query { metadata_only: true, ..Query::default() }));
        while let Some(page) = pages.try_next().await? {
            let held = page
                .iter()
                .filter(|object| object.has_finalizer(FINALIZER))
                .map(|object| ParentKey::of(kind, object));
            held.filter(|key| !self.is_stored(key)).for_each(|key| self.queue_stray(&key));
        }
        Ok(())
    }

    pub(super) fn queue_stray(&self, key: &ParentKey) {
        self.memos.lock().entry(key.clone()).or_default().unlisted.get_or_insert(Unlisted::Stray);
        self.queue.push(key, Priority::Rollout);
    }
}
