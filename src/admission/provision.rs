//! Writes a parent's missing companions, marked as pending, before the parent is stored.

use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::Value;
use tokio::time::{sleep, timeout_at};

use super::{Call, answer::Refusal, ledger::Full, lookup, validate::parse};
use crate::{
    cluster::{
        Replica,
        api::{ApiError, Resource},
        lookup::{CONCURRENCY, Lookup, Unread},
        watch::Watch,
        write,
    },
    companion::{
        Companion, Derivation, Owner, ParentKey, Step,
        claim::{self, Action},
        marks,
    },
    kinds::gardener_project::{self, companions::namespace_of},
    object::{NAMESPACE, Object, ObjectRef},
    verdict::{Cause, Violation},
};

/// How often the cluster may change under one request.
const ATTEMPTS: u32 = 5;

/// Why an attempt ends early.
enum Stop {
    Refuse(Refusal),
    /// What was read, or presumed, no longer holds.
    Retry(ApiError, Refusal),
    /// A parent of this name is stored. The API server will say so itself.
    Duplicate,
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refuse(refusal)
    }
}

impl From<Unread> for Stop {
    fn from(unread: Unread) -> Self {
        Self::Refuse(unread.into())
    }
}

pub(super) struct Provision<'a> {
    call: &'a Call<'a>,
    replica: &'a Replica,
    lookup: Lookup,
    key: &'a ParentKey,
    parent: &'a Value,
    old: Option<&'a Value>,
    requester: String,
    /// The companions that this attempt is done with.
    handled: Vec<ObjectRef>,
    warnings: Vec<String>,
    trusted: Option<bool>,
    /// This request has a new place in the ledger, and nothing in the cluster yet.
    unused_place: bool,
}

impl Provision<'_> {
    /// Returns the warnings.
    pub(super) async fn run(
        call: &Call<'_>,
        replica: &Replica,
        project: Option<String>,
    ) -> Result<Vec<String>, Refusal> {
        let (parent, old) = (parse(call.review.object())?, call.review.old().map(parse).transpose()?);
        let mut provision = Provision {
            call,
            replica,
            lookup: lookup(replica, call.deadline, project).await?,
            key: &ParentKey::of(call.kind, &parent),
            parent: &parent,
            old: old.as_ref(),
            requester: call.review.username(),
            handled: Vec::new(),
            warnings: Vec::new(),
            trusted: None,
            unused_place: false,
        };
        if !provision.has_work() {
            return Ok(Vec::new());
        }
        let outcome = provision.persist().await;
        if provision.unused_place {
            call.admission.ledger.forget(provision.key);
        }
        outcome.map(|()| provision.warnings)
    }

    /// Most updates add nothing, which shows without any call.
    fn has_work(&self) -> bool {
        let Some(old) = self.old else { return true };
        let kind = self.call.kind;
        let migrated = old["status"]["lastOperation"]["type"] == "Migrate";
        if old.is_deleting() || self.parent.flag(marks::PAUSED) || migrated {
            return false;
        }
        let (before, after) = (self.lookup.derive(kind, old), self.lookup.derive(kind, self.parent));
        after.refusals().next().is_some()
            || after.companions.iter().any(|companion| !before.gives(&companion.id))
    }

    async fn persist(&mut self) -> Result<(), Refusal> {
        let mut attempt = 0;
        loop {
            attempt += 1;
            match self.attempt(attempt == 1).await {
                Ok(()) => return Ok(()),
                Err(Stop::Duplicate) => {
                    self.warnings.clear();
                    return Ok(());
                }
                Err(Stop::Retry(error, _)) if attempt < ATTEMPTS => {
                    if !error.is_conflict() {
                        // A CRD may have gone a moment ago.
                        let _ = timeout_at(self.call.deadline, self.replica.discover()).await;
                        self.lookup.served = self.replica.served().await;
                    }
                    if attempt > 1 {
                        sleep(Duration::from_millis(10) * attempt).await;
                    }
                }
                Err(Stop::Refuse(refusal) | Stop::Retry(_, refusal)) => return Err(refusal),
            }
        }
    }

    async fn attempt(&mut self, first: bool) -> Result<(), Stop> {
        let kind = self.call.kind;
        self.lookup.facts.clear();
        self.handled.clear();
        self.warnings.clear();
        self.lookup.learn_identity(self.replica, kind).await?;
        if first && self.old.is_none() {
            self.presume_new_home();
        }
        let project = self.lookup.project.clone();
        let reads = self.lookup.derive_fully(kind, self.parent, |_| None);
        let (confirmed, derivation) = tokio::join!(self.call.confirm_project(project.as_deref()), reads);
        let mut derivation = confirmed.map(|()| derivation)??;
        // A write can give an input, such as a cluster IP, that lets more be derived.
        loop {
            let before = self.old.map(|old| self.lookup.derive(kind, old)).unwrap_or_default();
            if self.handled.is_empty() {
                self.check_name(&derivation).await?;
                self.check_derivable(&derivation, &before)?;
            }
            let owner = Owner { kind, key: self.key, object: self.parent, home: derivation.home.as_deref() };
            let is_new = |companion: &&Companion| {
                !before.gives(&companion.id) && !self.handled.contains(&companion.id)
            };
            let due: Vec<_> = derivation.companions.iter().filter(is_new).collect();
            self.handled.extend(due.iter().map(|companion| companion.id.clone()));
            let writes = self.plan(&owner, &due).await?;
            self.write(&owner, &writes).await?;
            if writes.is_empty() || derivation.waiting.is_empty() || self.call.review.is_dry_run {
                let shortfalls = derivation.waiting.iter().chain(&derivation.failed);
                self.warnings.extend(shortfalls.map(|shortfall| shortfall.message.clone()));
                return Ok(());
            }
            derivation = self.lookup.derive_fully(kind, self.parent, |_| None).await?;
        }
    }

    /// Where everything goes into a new Namespace, creating that is also the check that its name is
    /// free. That saves a read; a conflict leads to an attempt that reads first.
    fn presume_new_home(&mut self) {
        let derivation = self.lookup.derive(self.call.kind, self.parent);
        let Some(home) = derivation.home.as_deref().map(|home| NAMESPACE.named(None, home)) else { return };
        let contained =
            |companion: &Companion| companion.id == home || companion.id.namespace == derivation.home;
        if derivation.gives(&home) && derivation.companions.iter().all(contained) {
            self.lookup.facts.insert(home, None);
        }
    }

    /// On a create: stops if the parent exists already, or another Project names its namespace.
    async fn check_name(&self, derivation: &Derivation) -> Result<(), Stop> {
        let (kind, parent) = (self.call.kind, self.parent);
        if self.old.is_some() {
            return Ok(());
        }
        let unseen =
            |watch: &Watch| watch.is_fresh() && !watch.cache.contains(parent.namespace(), parent.name());
        let surely_new = self.replica.parents(kind).is_some_and(|watch| unseen(&watch))
            && (self.unused_place || !self.call.admission.ledger.contains(self.key))
            && derivation.companions.iter().all(|companion| self.lookup.found(&companion.id).is_none());
        if !surely_new && self.read_parent(self.key).await?.is_some() {
            return Err(Stop::Duplicate);
        }
        let Some(home) = derivation.home.as_deref().filter(|_| kind.id == gardener_project::KIND.id) else {
            return Ok(());
        };
        for rival in self.replica.projects_naming(home) {
            let key = ParentKey::of(kind, &rival);
            if key != *self.key
                && self.read_parent(&key).await?.is_some_and(|rival| namespace_of(&rival) == Some(home))
            {
                return Err(Refusal::conflict(format!(
                    "Namespace {home} belongs to {key}. Choose another spec.namespace"
                ))
                .into());
            }
        }
        Ok(())
    }

    async fn read_parent(&self, key: &ParentKey) -> Result<Option<Value>, Refusal> {
        let Some((kind, namespace, name)) = key.parts() else { return Ok(None) };
        let found = self.lookup.api.get(&Resource::of_parent(kind), namespace, name).await;
        found.map_err(|error| Refusal::failed(format!("cannot read {key}"), &error))
    }

    /// A failure that the stored parent had too is only a warning.
    fn check_derivable(&self, derivation: &Derivation, before: &Derivation) -> Result<(), Refusal> {
        let new = derivation
            .refusals()
            .filter(|failure| !before.failed.iter().any(|old| old.definition == failure.definition));
        let violations: Vec<_> =
            new.map(|failure| Violation::new("spec", Cause::Invalid, &failure.message)).collect();
        if violations.is_empty() {
            Ok(())
        } else {
            Err(Refusal::invalid(self.call.kind, self.call.review, violations))
        }
    }

    /// Decides on every companion before the first is written, so that a refusal changes nothing.
    async fn plan<'c>(
        &mut self,
        owner: &Owner<'_>,
        due: &[&'c Companion],
    ) -> Result<Vec<&'c Companion>, Stop> {
        let mut writes = Vec::new();
        for &companion in due {
            let id = &companion.id;
            if self.lacks_home(owner, id) {
                self.warnings.push(format!("{id} waits until its Namespace is in place"));
                continue;
            }
            let request = claim::Request {
                requester: &self.requester,
                parent_stored: self.old.is_some(),
                own_namespace: &self.replica.own_namespace,
            };
            let decision = claim::decide(owner, companion, &self.lookup.facts, request);
            let already_ours = self
                .lookup
                .found(id)
                .is_some_and(|found| found.annotation(marks::PARENT_UID) == self.parent.uid());
            let name = claim::describe(companion);
            let problem = match (decision.refusal_if_untrusted, decision.action) {
                (Some(why), _) if !self.is_trusted().await? => {
                    format!(
                        "{name} {why}. Only a user who may override companions.trellis.garden can take it"
                    )
                }
                (_, Action::Terminating) => format!("{name} is still being deleted. Try again shortly"),
                (_, Action::Refuse(who)) => {
                    format!("{name} {who}. Choose another name, or have that removed")
                }
                (_, Action::Leave) => continue,
                (_, Action::TakeOver) if already_ours => continue,
                (_, Action::Create | Action::TakeOver) => {
                    if self.call.review.is_dry_run {
                        let when = if companion.before_storage { "" } else { " once the parent is stored" };
                        self.warnings.push(format!("would create {id}{when}"));
                    }
                    writes.extend(Some(companion).filter(|companion| companion.before_storage));
                    continue;
                }
            };
            if companion.required {
                return Err(Refusal::conflict(problem).into());
            }
            self.warnings.push(problem);
        }
        Ok(writes)
    }

    /// On an update: the object would go into a home that is missing or is another's.
    fn lacks_home(&self, owner: &Owner, id: &ObjectRef) -> bool {
        let Some(home) =
            owner.own_namespace().filter(|home| self.old.is_some() && id.namespace.as_deref() == Some(home))
        else {
            return false;
        };
        let found = self.lookup.found(&NAMESPACE.named(None, home));
        !found.is_some_and(|found| owner.has_marked(found) && !found.is_deleting())
    }

    async fn is_trusted(&mut self) -> Result<bool, Refusal> {
        match self.trusted {
            Some(trusted) => Ok(trusted),
            None => Ok(*self.trusted.insert(self.call.is_trusted(&self.lookup.api).await?)),
        }
    }

    async fn write(&mut self, owner: &Owner<'_>, writes: &[&Companion]) -> Result<(), Stop> {
        if !writes.is_empty() && self.old.is_none() {
            self.take_place().await?;
        }
        let dry_run = self.call.review.is_dry_run;
        for step in Step::ALL {
            let mut calls = Vec::new();
            for &companion in writes.iter().filter(|companion| companion.step() == step) {
                calls.push(self.write_one(owner, companion));
            }
            // Every write of a step runs to its end, so that none lands after the answer.
            let results: Vec<_> = stream::iter(calls).buffered(CONCURRENCY).collect().await;
            self.unused_place &=
                results.iter().all(|(_, result)| result.as_ref().is_err_and(ApiError::is_conflict));
            for (companion, result) in results {
                match result {
                    Ok(_) if dry_run => {}
                    Ok(written) => drop(self.lookup.facts.insert(companion.id.clone(), Some(written))),
                    Err(error) => self.write_failed(companion, error)?,
                }
            }
        }
        Ok(())
    }

    fn write_failed(&mut self, companion: &Companion, error: ApiError) -> Result<(), Stop> {
        let refusal = Refusal::failed(format!("cannot create {}", companion.id), &error);
        if !companion.required {
            self.warnings.push(format!("{}; Trellis keeps trying", refusal.message()));
            return Ok(());
        }
        Err(if matches!(error.code(), Some(404 | 405 | 409)) {
            Stop::Retry(error, refusal)
        } else {
            Stop::Refuse(refusal)
        })
    }

    async fn write_one<'c>(
        &self,
        owner: &Owner<'_>,
        companion: &'c Companion,
    ) -> (&'c Companion, Result<Value, ApiError>) {
        let (id, api) = (&companion.id, &self.lookup.api);
        let object = marks::pending(companion, owner, &self.requester, Timestamp::now());
        let written = async {
            let resource = self.lookup.resource(id)?;
            let found = self.lookup.found(id);
            if self.call.review.is_dry_run {
                // The API server can try only what goes into a Namespace that exists.
                let namespace = id.namespace.as_deref().map(|name| NAMESPACE.named(None, name));
                let testable = found.is_none()
                    && namespace.is_none_or(|namespace| self.lookup.facts.get(&namespace) != Some(&None));
                return if testable {
                    api.dry_run().create(&resource, &object).await
                } else {
                    Ok(Value::Null)
                };
            }
            let (written, action) = match found {
                Some(found) => (write::update(api, &resource, found, &object).await?, "take-over"),
                None => (api.create(&resource, &object).await?, "create"),
            };
            write::count(&id.kind, action);
            Ok(written)
        };
        (companion, written.await)
    }

    /// Keeps a requester whose parents are never stored from filling the cluster with leftovers.
    async fn take_place(&mut self) -> Result<(), Refusal> {
        let (ledger, dry_run) = (&self.call.admission.ledger, self.call.review.is_dry_run);
        let mut entered = ledger.enter(self.key, &self.requester, dry_run);
        if let Err(full) = &entered {
            for key in ledger.doubtful(matches!(full, Full::Requester(_)).then_some(&self.requester)) {
                if self.read_parent(&key).await?.is_some() {
                    ledger.forget(&key);
                }
            }
            entered = ledger.enter(self.key, &self.requester, dry_run);
        }
        let (count, whose, key) = match entered {
            Ok(is_new) => {
                self.unused_place |= is_new;
                return Ok(());
            }
            Err(Full::Requester(count)) => (count, "of this user ", "perRequester"),
            Err(Full::Total(count)) => (count, "", "total"),
        };
        Err(Refusal::too_many(format!(
            "{count} parents {whose}have companions but were not stored, which is the cap pendingLimits.{key}. \
             Find what refuses them after Trellis, or wait until they are swept"
        )))
    }
}
