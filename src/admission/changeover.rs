//! The validating webhook for the deletion of Cilium's CRD. The API server deletes every Cilium policy
//! with it, so each gets its NetworkPolicy first.
//!
//! Those are pending, like all that admission writes: the reconciler confirms them once the CRD is gone,
//! and sweeps them if something else refuses the deletion.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::{
    Admission,
    answer::{Allowed, Refusal},
    review::{Operation, Review},
    validate::parse,
};
use crate::{
    cluster::{
        Replica,
        api::{Api, ApiError, CRDS, NAMESPACES, Query, Resource},
        lookup::CONCURRENCY,
        write,
    },
    companion::{Owner, ParentKey, isolation, kinds_in_use, marks, release},
    config::PolicyKind,
    object::{CILIUM_POLICY, NETWORK_POLICY, Object, ObjectRef},
};

static CILIUM_POLICIES: Resource = Resource::of(CILIUM_POLICY, "ciliumnetworkpolicies");
static NETWORK_POLICIES: Resource = Resource::of(NETWORK_POLICY, "networkpolicies");
/// A further round finds the Projects that were created during the one before.
const ROUNDS: usize = 3;

impl Admission {
    pub(super) async fn change_over(
        &self,
        review: &Review<'_>,
        deadline: Instant,
    ) -> Result<Allowed, Refusal> {
        let applies = review.operation == Operation::Delete
            && (&*review.kind.group, &*review.kind.kind) == (CRDS.kind.group(), &*CRDS.kind.kind)
            && self.config.projects.isolate
            && kinds_in_use(&self.config).contains(&CILIUM_POLICY);
        let Some((replica, crd)) = self.replica.as_deref().filter(|_| applies).zip(review.old()) else {
            return Ok(Allowed::default());
        };
        if !parse(crd).map(|crd| crd.name() == CILIUM_POLICIES.qualified_name() && !crd.is_deleting())? {
            return Ok(Allowed::default());
        }
        if review.is_dry_run {
            let warning = "would create a NetworkPolicy for each of Trellis's Cilium policies first";
            return Ok(Allowed { warnings: vec![warning.into()], ..Allowed::default() });
        }
        let changeover =
            Changeover { replica, api: replica.api.until(deadline), requester: review.username() };
        let _alone = timeout_at(deadline, self.changing_over.lock()).await.map_err(|_| out_of_time())?;
        let started = Instant::now();
        for _ in 0..ROUNDS {
            if changeover.round().await? == 0 {
                return Ok(Allowed::default());
            }
        }
        // With a short grace, it may be the sweep that keeps making work.
        let is_fresh = started.elapsed() < self.config.pending_grace.0 / 2;
        if is_fresh { Ok(Allowed::default()) } else { Err(out_of_time()) }
    }
}

fn out_of_time() -> Refusal {
    Refusal::too_many(
        "not every namespace has a NetworkPolicy yet in place of its Cilium policy. Try again to go on, \
         or set projects.policyKind: NetworkPolicy and wait until trellis_parents_lagging is 0"
            .into(),
    )
}

fn failed(what: impl std::fmt::Display) -> impl FnOnce(ApiError) -> Refusal {
    move |error| match error {
        ApiError::Timeout => out_of_time(),
        error => Refusal::failed(format!("a namespace would lose its isolation: cannot {what}"), &error),
    }
}

struct Changeover<'a> {
    replica: &'a Replica,
    api: Api,
    requester: String,
}

impl Changeover<'_> {
    /// Returns how many NetworkPolicies it created.
    async fn round(&self) -> Result<usize, Refusal> {
        let mut covered = HashSet::new();
        let mut pages = self.isolating(&NETWORK_POLICIES);
        while let Some(page) = pages.try_next().await? {
            let holds: Vec<_> = page.iter().map(|policy| self.hold(policy)).collect();
            let held: Vec<_> = stream::iter(holds).buffer_unordered(CONCURRENCY).try_collect().await?;
            covered.extend(held.into_iter().flatten());
        }
        let (mut created, mut pages) = (0, self.isolating(&CILIUM_POLICIES));
        while let Some(page) = pages.try_next().await? {
            let open =
                page.iter().filter(|policy| policy.namespace().is_some_and(|home| !covered.contains(home)));
            let creates: Vec<_> = open.map(|policy| self.succeed(policy)).collect();
            let new: Vec<_> = stream::iter(creates).buffer_unordered(CONCURRENCY).try_collect().await?;
            created += new.into_iter().filter(|&new| new).count();
        }
        Ok(created)
    }

    /// The isolation policies of one kind, read live: only the leader has a cache of them.
    fn isolating<'a>(&'a self, resource: &'a Resource) -> stream::BoxStream<'a, Result<Vec<Value>, Refusal>> {
        let query = Query { labels: Some(marks::SELECTOR), metadata_only: true, ..Query::default() };
        let ours = |page: Vec<Value>| page.into_iter().filter(isolation::is_policy).collect();
        let pages = self.api.pages(resource, query).map_ok(ours);
        pages.map_err(|error| failed(format!("list {}", resource.plural))(error)).boxed()
    }

    /// Keeps the reconciler from removing a NetworkPolicy for a while. Returns its namespace, unless it is gone.
    async fn hold(&self, listed: &Value) -> Result<Option<String>, Refusal> {
        let (id, grace) = (ObjectRef::of(listed), self.replica.config.pending_grace.0);
        let prefers_cilium = self.replica.config.projects.policy_kind == PolicyKind::Auto;
        let mut current = Some(listed.clone());
        while let Some(policy) = current {
            let lasts = match marks::is_pending(&policy) {
                true => !release::is_overdue(&policy, grace / 2, Timestamp::now()),
                false => !prefers_cilium || !self.is_reconciled(&policy).await?,
            };
            if lasts {
                return Ok(id.namespace);
            }
            let patch = marks::pending_anew(&policy, &self.requester, Timestamp::now());
            match self.api.merge(&NETWORK_POLICIES, &policy, patch).await {
                Err(error) if error.is_conflict() || error.is_absent() => {}
                merged => {
                    return merged.map(|_| id.namespace.clone()).map_err(failed(format!("update {id}")));
                }
            }
            let read = self.api.get(&NETWORK_POLICIES, id.namespace.as_deref(), &id.name).await;
            current = read.map_err(failed(format!("read {id}")))?;
        }
        Ok(None)
    }

    /// Creates the NetworkPolicy that follows a Cilium policy. Returns whether it was missing.
    async fn succeed(&self, policy: &Value) -> Result<bool, Refusal> {
        let key = ParentKey::from_mark(marks::parent_of(policy).unwrap_or_default());
        let (Some((kind, _, name)), Some(home)) = (key.parts(), policy.namespace()) else { return Ok(false) };
        let parent = json!({"metadata": {"name": name, "uid": policy.annotation(marks::PARENT_UID)}});
        let owner = Owner { kind, key: &key, object: &parent, home: Some(home) };
        let successor = isolation::without_cilium(&self.replica.config, home);
        let object = match marks::is_pending(policy) || self.is_reconciled(policy).await? {
            true => {
                let requester = policy.annotation(marks::PENDING_BY).unwrap_or(&self.requester);
                marks::pending(&successor, &owner, requester, Timestamp::now())
            }
            false => marks::confirmed(&successor, kind, &parent),
        };
        match self.api.create(&NETWORK_POLICIES, &object).await {
            Ok(_) => write::count(&NETWORK_POLICY, "create"),
            Err(error) if error.is_conflict() => {
                return self.is_own(&successor.id).await.map(|is_own| !is_own);
            }
            Err(_) if self.is_going(home).await => return Ok(false),
            Err(error) => return Err(failed(format!("create {}", successor.id))(error)),
        }
        Ok(true)
    }

    /// Refuses if someone else's policy has the name, since that may let anything in. False if it has gone.
    async fn is_own(&self, id: &ObjectRef) -> Result<bool, Refusal> {
        let found = self.api.get(&NETWORK_POLICIES, id.namespace.as_deref(), &id.name).await;
        match found.map_err(failed(format!("read {id}")))? {
            Some(found) if !isolation::is_policy(&found) => Err(Refusal::conflict(format!(
                "{id} is not Trellis's, so it cannot follow the Cilium policy there. Delete it, \
                 or set projects.policyKind: NetworkPolicy to have it adopted"
            ))),
            found => Ok(found.is_some()),
        }
    }

    /// Whether the reconciler looks after this policy. If not, nobody would confirm a pending one.
    async fn is_reconciled(&self, policy: &Value) -> Result<bool, Refusal> {
        let key = ParentKey::from_mark(marks::parent_of(policy).unwrap_or_default());
        let parts = key.parts().filter(|(kind, ..)| kind.derives(&self.replica.config));
        let Some((kind, namespace, name)) = parts else { return Ok(false) };
        let parent = match self.replica.parents(kind).and_then(|watch| watch.cache.get(namespace, name)) {
            None => {
                let found = self.api.get(&Resource::of_parent(kind), namespace, name).await;
                found.map_err(failed(format!("read {key}")))?
            }
            cached => cached,
        };
        Ok(parent.is_some_and(|parent| !parent.is_deleting()))
    }

    /// A namespace that is being deleted takes no new object.
    async fn is_going(&self, namespace: &str) -> bool {
        let found = self.api.get_metadata(&NAMESPACES, namespace).await;
        found.is_ok_and(|found| found.is_none_or(|namespace| namespace.is_deleting()))
    }
}
