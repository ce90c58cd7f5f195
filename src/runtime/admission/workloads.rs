//! The mutating webhook for workloads that someone else writes into a home.

use tokio::time::Instant;

use super::{
    Admission,
    answer::{Allowed, Refusal},
    resolver,
    review::Review,
    tree,
};
use crate::model::{Configured, ParentObject};

impl Admission {
    pub(super) async fn configure_workload(
        &self,
        review: &Review<'_>,
        deadline: Instant,
    ) -> Result<Allowed, Refusal> {
        let hook = self.catalog().workload_hooks.iter().find(|hook| hook.group() == review.kind.group);
        let Some((hook, cluster)) = hook.zip(self.deriving()).filter(|_| review.operation.writes_object())
        else {
            return Ok(Allowed::default());
        };
        let object = ParentObject::from_text(review.object());
        let before = tree(&object)?;
        let mut resolver = resolver(cluster, review, deadline).await?;
        let after =
            resolver.resolve(|context| hook.configure(&review.namespace, before, context.inputs)).await?;
        let Configured { workload, warnings } = after.map_err(|error| Refusal::conflict(error.0))?;
        Ok(Allowed { patch: json_patch::diff(before, &workload).0, warnings })
    }
}
