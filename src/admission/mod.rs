//! Answering reviews: defaults, verdicts, and the first write of each companion.

mod answer;
mod budget;
mod ledger;
mod mutate;
mod pending;
mod provision;
pub mod review;
mod tally;
mod validate;
mod workloads;

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use self::{
    answer::{Allowed, Refusal},
    budget::Budget,
    ledger::Ledger,
    review::Review,
    tally::Tally,
};
use crate::{
    cluster::{
        Replica,
        api::{Api, ApiError, Resource},
        lookup::Lookup,
    },
    companion::ParentKey,
    config::Config,
    engine::Webhook,
    kinds::{Kind, Subject},
    object::Object,
};

/// The chart's `timeoutSeconds`, for callers that name none.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Admission {
    config: Arc<Config>,
    replica: Option<Arc<Replica>>,
    ledger: Arc<Ledger>,
    budget: Budget,
    tally: Tally,
}

/// One review of a parent.
struct Call<'a> {
    admission: &'a Admission,
    review: &'a Review<'a>,
    kind: &'static Kind,
    /// Every call to the API server ends by then, which leaves time to say what failed.
    deadline: Instant,
}

impl Admission {
    pub fn new(config: Arc<Config>, replica: Option<Arc<Replica>>) -> Self {
        let ledger = Arc::new(Ledger::new(&config));
        if let Some(replica) = &replica {
            replica.listen(Arc::<Ledger>::downgrade(&ledger));
        }
        Self { config, replica, ledger, budget: Budget::new(), tally: Tally::default() }
    }

    pub async fn review(
        &self,
        webhook: Webhook,
        body: &[u8],
        timeout: Option<Duration>,
    ) -> Result<Vec<u8>, String> {
        let started = Instant::now();
        let review = Review::parse(body)?;
        let deadline = started + timeout.unwrap_or(DEFAULT_TIMEOUT) * 4 / 5;
        let kind = Kind::find(&review.kind.group, &review.kind.kind);
        let outcome = self.decide(webhook, kind, &review, deadline).await;
        self.tally.record(webhook, kind, &review, &outcome, started.elapsed());
        Ok(answer::encode(&review, &outcome))
    }

    async fn decide(
        &self,
        webhook: Webhook,
        kind: Option<&'static Kind>,
        review: &Review<'_>,
        deadline: Instant,
    ) -> Result<Allowed, Refusal> {
        if !review.sub_resource.is_empty() {
            return Ok(Allowed::default());
        }
        let _share = self.budget.reserve(review, self.config.needs_cluster(), deadline).await?;
        let call = kind.filter(|kind| (kind.enabled)(&self.config)).map(|kind| Call {
            admission: self,
            review,
            kind,
            deadline,
        });
        match (call, webhook) {
            (Some(call), Webhook::Mutate) => call.mutate().await,
            (Some(call), Webhook::Validate) => call.validate().await,
            (None, Webhook::Mutate) => Box::pin(self.configure_workload(review, deadline)).await,
            (None, Webhook::Validate) => {
                Box::pin(self.guard_pending_namespace(review, deadline)).await.map(|()| Allowed::default())
            }
        }
    }
}

/// Its calls end by `deadline`, and so does the wait for the first discovery.
async fn lookup(replica: &Replica, deadline: Instant, project: Option<String>) -> Result<Lookup, Refusal> {
    let lookup = timeout_at(deadline, Lookup::new(replica, replica.api.until(deadline), project)).await;
    lookup.map_err(|_| Refusal::failed("cannot discover the cluster's APIs", &ApiError::Timeout))
}

impl Call<'_> {
    fn config(&self) -> &Config {
        &self.admission.config
    }

    /// The cluster, unless Trellis only defaults and validates.
    fn deriving(&self) -> Option<(&Replica, Api)> {
        self.config().derive.then(|| self.cluster())?
    }

    fn cluster(&self) -> Option<(&Replica, Api)> {
        let replica = self.admission.replica.as_deref()?;
        Some((replica, replica.api.until(self.deadline)))
    }

    fn subject<'a>(
        &'a self,
        object: &'a str,
        project: Option<&'a str>,
        creator: Option<&'a str>,
    ) -> Subject<'a> {
        Subject {
            object,
            old: self.review.old(),
            project,
            creator,
            seed: &self.review.uid,
            config: self.config(),
        }
    }

    /// The name of the Project that owns the parent's namespace, from the cache if it is there.
    async fn project_name(&self) -> Result<Option<String>, Refusal> {
        match self.cluster().and_then(|(replica, _)| replica.cached_project(&self.review.namespace)) {
            Some(name) => Ok(Some(name)),
            None => Ok(self.live_project().await?.map(|project| project.name().into())),
        }
    }

    async fn live_project(&self) -> Result<Option<Value>, Refusal> {
        let Some((replica, api)) = self.cluster() else { return Ok(None) };
        let project = Box::pin(replica.live_project(&api, &self.review.namespace)).await;
        project.map_err(|error| {
            Refusal::failed(format!("cannot find the Project of namespace {}", self.review.namespace), &error)
        })
    }
}

/// Whether the requester may `override` `companions.trellis.garden`.
async fn is_trusted(api: &Api, review: &Review<'_>) -> Result<bool, Refusal> {
    let user = review.user();
    let attributes = json!({"verb": "override", "group": "trellis.garden", "resource": "companions"});
    let spec = json!({
        "user": user["username"], "uid": user["uid"], "groups": user["groups"], "extra": user["extra"],
        "resourceAttributes": attributes,
    });
    api.is_allowed(spec)
        .await
        .map_err(|error| Refusal::failed("cannot check the requester's permissions", &error))
}

/// `None` if it is not stored.
async fn read_parent(api: &Api, key: &ParentKey) -> Result<Option<Value>, Refusal> {
    let Some((kind, namespace, name)) = key.parts() else { return Ok(None) };
    let found = api.get(&Resource::of_parent(kind), namespace, name).await;
    found.map_err(|error| Refusal::failed(format!("cannot read {key}"), &error))
}
