//! Answers reviews: defaults, verdicts, and the first write of each companion.
//!
//! A parent is allowed only once its required companions exist. A refusal by a rule writes nothing, and neither
//! does a dry run. Every answer comes before the API server's timeout, and says what failed.
//!
//! | Review of | Mutating webhook | Validating webhook |
//! |---|---|---|
//! | A parent | `mutate` | `validate`, then `provision` |
//! | Anything else | `workloads` | `pending` |
//!
//! The `gate` and the guard of `shared` companions are webhooks with paths of their own.

mod answer;
mod budget;
mod gate;
mod mutate;
mod pending;
mod prepare;
mod provision;
mod quota;
pub mod review;
mod shared;
mod tally;
mod validate;
mod workloads;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde_json::Value;
use tokio::time::{Instant, timeout_at};
use tracing::Instrument;

pub use self::review::NoReview;
use self::{
    answer::{Allowed, Refusal},
    budget::Budget,
    gate::Turns,
    quota::PendingQuota,
    review::{Operation, Review},
    tally::Tally,
};
use super::{
    Settings,
    resolver::{Freshness, Installation, Resolver},
    state::ClusterState,
};
use crate::{
    base::Violation,
    cluster::ApiError,
    model::{Catalog, Inputs, ParentKind, ParentObject, ReviewInput},
};

/// The chart's `timeoutSeconds`, for callers that name none.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Webhook {
    Mutate,
    Validate,
    Gate,
    Shared,
}

impl Webhook {
    const COUNT: usize = Self::Shared as usize + 1;

    fn name(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
            Self::Gate => "gate",
            Self::Shared => "shared",
        }
    }
}

pub struct Admission {
    installation: Arc<Installation>,
    /// `None` if no review reads the cluster.
    cluster: Option<Arc<ClusterState>>,
    quota: Arc<PendingQuota>,
    budget: Budget,
    tally: Tally,
    turns: Turns,
}

/// One review of a parent.
struct ParentReview<'a> {
    admission: &'a Admission,
    review: &'a Review<'a>,
    kind: &'a ParentKind,
    object: ParentObject<'a>,
    old: Option<ParentObject<'a>>,
    user: Option<ParentObject<'a>>,
    /// Every call to the API server ends by then, which leaves time to say what failed.
    deadline: Instant,
}

impl Admission {
    pub fn new(
        installation: Arc<Installation>,
        settings: &Settings,
        cluster: Option<Arc<ClusterState>>,
    ) -> Self {
        let quota = Arc::new(PendingQuota::new(settings.pending_limits.clone(), settings.pending_grace.0));
        let cluster = cluster.filter(|_| installation.catalog.reads_cluster);
        if let Some(cluster) = &cluster {
            cluster.listen(Arc::<PendingQuota>::downgrade(&quota));
        }
        Self {
            tally: Tally::new(&installation.catalog),
            installation,
            cluster,
            quota,
            budget: Budget::new(),
            turns: Turns::default(),
        }
    }

    pub async fn review(
        &self,
        webhook: Webhook,
        body: &[u8],
        timeout: Option<Duration>,
    ) -> Result<Vec<u8>, NoReview> {
        let started = Instant::now();
        let review = Review::parse(body)?;
        let deadline = started + timeout.unwrap_or(DEFAULT_TIMEOUT) * 4 / 5;
        let kind = self.catalog().find(&review.kind.group, &review.kind.kind).map(Arc::as_ref);
        let (uid, namespace, name) = (&*review.uid, &*review.namespace, &*review.name);
        // At the level `info` it would cost every review a noticeable share of its time.
        let span = tracing::debug_span!("review", ?webhook, uid, kind = &*review.kind.kind, namespace, name);
        let outcome = self.decide(webhook, kind, &review, deadline).instrument(span).await;
        self.tally.record(webhook, kind, &review, &outcome, started.elapsed());
        Ok(answer::encode(&review, &outcome))
    }

    async fn decide(
        &self,
        webhook: Webhook,
        kind: Option<&ParentKind>,
        review: &Review<'_>,
        deadline: Instant,
    ) -> Result<Allowed, Refusal> {
        if !review.sub_resource.is_empty() {
            return Ok(Allowed::default());
        }
        let _share = self.budget.reserve(review, self.cluster.is_some(), deadline).await?;
        let parent = kind.filter(|kind| kind.is_admitted).map(|kind| ParentReview {
            admission: self,
            review,
            kind,
            object: ParentObject::from_text(review.object()),
            old: review.old().map(ParentObject::from_text),
            user: review.user_info.map(ParentObject::from_text),
            deadline,
        });
        match (&parent, webhook) {
            (_, Webhook::Gate) => Box::pin(self.hold(review, deadline)).await,
            (_, Webhook::Shared) => shared::guard(review).map(|()| Allowed::default()),
            (Some(parent), _) if let Some(refusal) = parent.wrong_scope() => Err(refusal),
            (Some(parent), Webhook::Mutate) => parent.mutate().await,
            (Some(parent), Webhook::Validate) => parent.validate().await,
            (None, Webhook::Mutate) => Box::pin(self.configure_workload(review, deadline)).await,
            (None, Webhook::Validate) => {
                Box::pin(self.guard_pending_namespace(review, deadline)).await.map(|()| Allowed::default())
            }
        }
    }

    fn catalog(&self) -> &Catalog {
        &self.installation.catalog
    }

    /// The cluster, unless Trellis only defaults and validates.
    fn deriving(&self) -> Option<&ClusterState> {
        self.cluster.as_deref().filter(|_| self.catalog().derives)
    }
}

/// Its calls end by `deadline`, and so does the wait for the first discovery.
async fn resolver<'a>(
    cluster: &'a ClusterState,
    review: &Review<'a>,
    deadline: Instant,
) -> Result<Resolver<'a>, Refusal> {
    let resolver = timeout_at(deadline, cluster.resolver(cluster.api.until(deadline), cluster)).await;
    let mut resolver =
        resolver.map_err(|_| Refusal::failed("cannot discover the cluster's APIs", &ApiError::Timeout))?;
    resolver.requester = review.user_info;
    resolver.lists_anew = review.operation == Operation::Create;
    Ok(resolver)
}

/// The tree of an object under review, which must be a JSON object.
fn tree<'a>(object: &'a ParentObject) -> Result<&'a Value, Refusal> {
    Some(object.tree())
        .filter(|tree| tree.is_object())
        .ok_or_else(|| Refusal::unreadable("it is no JSON object"))
}

impl ParentReview<'_> {
    fn input<'a>(&'a self, creator: Option<&'a str>, inputs: &'a Inputs) -> ReviewInput<'a> {
        let (namespace, name_entropy) = (&*self.review.namespace, &*self.review.uid);
        // The API server gives a Namespace's own name as its namespace.
        let new =
            ReviewInput::new(&self.object, if self.kind.is_namespace() { "" } else { namespace }, inputs);
        ReviewInput { old: self.old.as_ref(), creator, name_entropy, user: self.user.as_ref(), ..new }
    }

    /// Marks with the wrong scope would name no parent, so nothing could ever release them.
    fn wrong_scope(&self) -> Option<Refusal> {
        let (kind, has_namespace) = (self.kind, !self.review.namespace.is_empty());
        let is_wrong =
            kind.is_declared() && kind.derives && !kind.is_namespace() && kind.namespaced != has_namespace;
        (is_wrong && self.review.operation == Operation::Create).then(|| {
            let fix = format!("set `clusterScoped: {}` for it under `parents`", !has_namespace);
            Refusal::forbidden(format!("Trellis's configuration has the wrong scope for {}: {fix}", kind.id))
        })
    }

    /// The requester of a create, where a user's rule or default may read it.
    fn creator(&self) -> Option<String> {
        (self.old.is_none() && !self.kind.added_policies.is_empty()).then(|| self.review.username())
    }

    /// Evaluates with the cluster's answers. Without a cluster, every input is absent. A result that `refuses` stands
    /// only once the API server has shown that the caches were right.
    async fn evaluate<T>(
        &self,
        evaluate: impl Fn(&Inputs) -> T,
        refuses: fn(&T) -> bool,
    ) -> Result<T, Refusal> {
        let Some(cluster) = &self.admission.cluster else {
            return Ok(Inputs::at(jiff::Timestamp::now()).resolve_offline(
                &BTreeMap::new(),
                |_, _| None,
                evaluate,
            ));
        };
        let in_cluster = async {
            let mut resolver = resolver(cluster, self.review, self.deadline).await?;
            let result = resolver.resolve(|context| evaluate(context.inputs)).await?;
            if refuses(&result) && matches!(resolver.find_outdated(true).await, Ok(Some(_))) {
                return Ok(resolver
                    .anew(Freshness::Live)
                    .resolve(|context| evaluate(context.inputs))
                    .await?);
            }
            Ok(result)
        };
        Box::pin(in_cluster).await
    }

    fn invalid(&self, violations: Vec<Violation>) -> Refusal {
        Refusal::invalid(self.kind, self.review, violations)
    }
}
