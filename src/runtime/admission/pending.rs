//! The validating webhook for writes into a Namespace that is still pending. `plan::pending` says why.

use tokio::time::Instant;

use super::{Admission, answer::Refusal, resolver, review::Review, tree};
use crate::{
    model::{
        ParentObject,
        plan::pending::{self, Passage},
    },
    runtime::{executor, resolver::Freshness},
};

impl Admission {
    /// Allows the write only once the sweep is sure to spare the Namespace.
    pub(super) async fn guard_pending_namespace(
        &self,
        review: &Review<'_>,
        deadline: Instant,
    ) -> Result<(), Refusal> {
        let applies = review.operation.writes_object() && !review.namespace.is_empty();
        let Some(cluster) = self.deriving().filter(|_| applies) else { return Ok(()) };
        let object = ParentObject::from_text(review.object());
        if pending::is_platform_object(&cluster.settings.reconciler.platform_objects, tree(&object)?) {
            return Ok(());
        }
        loop {
            let mut resolver = resolver(cluster, review, deadline).await?.anew(Freshness::Live);
            let step = match resolver
                .resolve(|context| pending::plan(self.catalog(), &review.namespace, context))
                .await?
            {
                Passage::Refuse(why) => return Err(Refusal::forbidden(why)),
                Passage::AllowAfter(step) if !review.is_dry_run => step,
                Passage::Allow | Passage::AllowAfter(_) => return Ok(()),
            };
            // The sweep deletes only the version that it has seen, so whichever of the two writes first wins.
            match executor::run(&resolver.api, &resolver.served, &step).await {
                Err(error) if error.is_conflict() => {}
                Err(error) => {
                    return Err(Refusal::failed(format!("cannot record that {} is in use", step.id), &error));
                }
                Ok(_) => return Ok(()),
            }
        }
    }
}
