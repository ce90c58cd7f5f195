//! The validating webhook for parents: all rules first, then the companions.

use serde_json::json;

use super::{
    ParentReview,
    answer::{Allowed, Refusal},
    provision::Provision,
    resolver,
    review::Operation,
    tree,
};
use crate::{
    base::{Object, Verdict},
    model::{Objection, marks},
    runtime::{
        resolver::{Freshness, Resolver},
        state::ClusterState,
    },
};

impl ParentReview<'_> {
    pub(super) async fn validate(&self) -> Result<Allowed, Refusal> {
        match (self.review.operation, self.admission.deriving()) {
            (Operation::Create | Operation::Update, Some(cluster)) => {
                Box::pin(self.validate_in(cluster)).await
            }
            (Operation::Create | Operation::Update, None) => {
                let creator = self.creator();
                let verdict = self
                    .evaluate(
                        |inputs| self.kind.verdict(&self.input(creator.as_deref(), inputs)),
                        |verdict| !verdict.violations.is_empty(),
                    )
                    .await?;
                self.allow_if_valid(verdict)
            }
            (Operation::Delete, Some(cluster)) => Box::pin(self.record_keep(cluster)).await,
            _ => Ok(Allowed::default()),
        }
    }

    fn allow_if_valid(&self, Verdict { violations, warnings }: Verdict) -> Result<Allowed, Refusal> {
        if violations.is_empty() {
            Ok(Allowed { patch: Vec::new(), warnings })
        } else {
            Err(self.invalid(violations))
        }
    }

    /// The objects that the rules read come from a cache, which lags. So no refusal of a create, and none that may
    /// rest on a source, stands until the API server has shown that the cache was right. If it was not, the review starts over.
    async fn validate_in(&self, cluster: &ClusterState) -> Result<Allowed, Refusal> {
        let mut resolver = resolver(cluster, self.review, self.deadline).await?;
        let outcome = self.judge_and_provision(cluster, &mut resolver).await;
        let reads_caches = self.old.is_none() || !cluster.catalog().sources.is_empty();
        let may_be_wrong =
            reads_caches && outcome.as_ref().is_err_and(|refusal| matches!(refusal.code, 409 | 422));
        if may_be_wrong && matches!(resolver.find_outdated(true).await, Ok(Some(_))) {
            return self.judge_and_provision(cluster, &mut resolver.anew(Freshness::Live)).await;
        }
        outcome
    }

    async fn judge_and_provision<'r>(
        &self,
        cluster: &ClusterState,
        resolver: &mut Resolver<'r>,
    ) -> Result<Allowed, Refusal> {
        let creator = self.creator();
        let mut verdict = resolver
            .resolve(|context| self.kind.verdict(&self.input(creator.as_deref(), context.inputs)))
            .await?;
        let (mut forbidden, mut conflict) = (None, None);
        for objection in resolver
            .resolve(|context| {
                self.kind.hooks.objections(&self.input(None, context.inputs), &|| self.review.user())
            })
            .await?
        {
            match objection {
                Objection::Invalid(violation) => verdict.violations.push(violation),
                Objection::Forbidden(why) => forbidden = Some(Refusal::forbidden(why)),
                Objection::Conflict(why) => conflict = Some(why),
            }
        }
        let mut allowed = self.allow_if_valid(verdict)?;
        forbidden.map_or(Ok(()), Err)?;
        // The webhook for pending namespaces has the same path as that for parents, so its check is made here.
        if self.old.is_none() && self.kind.namespaced && !self.kind.hooks.lives_in_a_parents_home() {
            Box::pin(self.admission.guard_pending_namespace(self.review, self.deadline)).await?;
        }
        if self.kind.derives || !self.kind.is_declared() {
            allowed.warnings.extend(Box::pin(Provision::run(self, cluster, resolver, conflict)).await?);
        }
        Ok(allowed)
    }

    /// For a deletion with `--cascade=orphan`. The garbage collector drops its `orphan` finalizer at once, so the
    /// wish is written onto the parent. That makes the API server review the deletion again, with nothing to do.
    async fn record_keep(&self, cluster: &ClusterState) -> Result<Allowed, Refusal> {
        let is_orphaning = self.review.orphans_dependents() && !self.review.is_dry_run;
        let Some(old) = self.old.as_ref().filter(|_| is_orphaning) else { return Ok(Allowed::default()) };
        let (api, old, kind) = (cluster.api.until(self.deadline), tree(old)?, self.kind);
        let failed = |error| Refusal::failed("cannot record that the companions are to be kept", &error);
        while let Some(parent) = api.get(&kind.resource, old.namespace(), old.name()).await.map_err(failed)? {
            let releases = !kind.held_finalizers(&parent).is_empty() || !parent.is_deleting();
            if parent.uid() != old.uid() || kind.is_kept(&parent) || !releases {
                break;
            }
            match api
                .merge(&kind.resource, &parent, json!({"metadata": {"annotations": {marks::KEEP: "true"}}}))
                .await
            {
                Err(error) if error.is_conflict() || error.is_absent() => {}
                Err(error) => return Err(failed(error)),
                Ok(_) => break,
            }
        }
        Ok(Allowed::default())
    }
}
