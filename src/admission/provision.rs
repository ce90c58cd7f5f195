//! Writes a parent's missing companions, marked as pending, before the parent is stored.

use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::Value;
use tokio::time::{sleep, timeout_at};

use super::{Call, answer::Refusal, is_trusted, ledger::Full, lookup, read_parent, validate::parse};
use crate::{
    cluster::{
        Replica,
        api::ApiError,
        lookup::{CONCURRENCY, Lookup, Unread},
        watch::Watch,
        write,
    },
    companion::{
        Companion, Derivation, Owner, ParentKey, Step,
        claim::{self, Action},
        marks,
    },
    config::is_builtin,
    kinds::gardener_project::{
        self,
        companions::{GARDEN, namespace_of},
    },
    object::{NAMESPACE, Object, ObjectRef},
    verdict::{Cause, Violation},
};

/// How often the cluster may change under one request.
const ATTEMPTS: u32 = 5;
const ONLY_TRUSTED: &str = "Only a user who may override companions.trellis.garden can take it";

/// Why an attempt ends early.
enum Stop {
    Refuse(Refusal),
    /// What was read, or presumed, no longer holds.
    Retry(ApiError, Refusal),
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
    /// This update takes a grant away. No companion may then refuse it, or whoever loses the grant could
    /// prevent that by taking a name or filling a quota.
    revokes: bool,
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
            revokes: false,
            unused_place: false,
        };
        provision.check_garden().await?;
        if !provision.has_work() {
            return Ok(Vec::new());
        }
        let outcome = provision.persist().await;
        if provision.unused_place {
            call.admission.ledger.forget(provision.key);
        }
        outcome.map(|()| provision.warnings)
    }

    /// Whoever has the Project of `garden` gets its grants there, and deletes it with the Project.
    async fn check_garden(&mut self) -> Result<(), Refusal> {
        let has_garden = |project| namespace_of(project) == Some(GARDEN);
        let takes_it = self.call.kind.id == gardener_project::KIND.id
            && has_garden(self.parent)
            && !self.old.is_some_and(has_garden);
        if takes_it && !self.is_trusted().await? {
            return Err(Refusal::forbidden(format!(
                "Namespace {GARDEN} is Gardener's own. {ONLY_TRUSTED}: choose another spec.namespace"
            )));
        }
        Ok(())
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
            self.revokes = derivation.revokes(&before);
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
        // Leaving this to the API server would store a parent without companions if the old one went first.
        if !surely_new && read_parent(&self.lookup.api, self.key).await?.is_some() {
            return Err(Refusal::already_exists(kind, parent.name()).into());
        }
        let Some(home) = derivation.home.as_deref().filter(|_| kind.id == gardener_project::KIND.id) else {
            return Ok(());
        };
        for rival in self.replica.projects_naming(home) {
            let key = ParentKey::of(kind, &rival);
            if key != *self.key
                && read_parent(&self.lookup.api, &key)
                    .await?
                    .is_some_and(|rival| namespace_of(&rival) == Some(home))
            {
                return Err(Refusal::conflict(format!(
                    "Namespace {home} belongs to {key}. Choose another spec.namespace"
                ))
                .into());
            }
        }
        Ok(())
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
                (Some(why), action) if !self.is_trusted().await? => {
                    let is_unmarked =
                        self.lookup.found(id).is_some_and(|found| marks::parent_of(found).is_none());
                    match id.is_namespace() && is_unmarked && action == Action::Leave {
                        true => format!("{name} {why}. {ONLY_TRUSTED}. {}", claim::how_to_give(owner, id)),
                        false => format!("{name} {why}. {ONLY_TRUSTED}"),
                    }
                }
                (_, Action::Terminating) => format!("{name} is still being deleted. Try again shortly"),
                (_, Action::Refuse(who)) if who.contains(marks::ADOPT_BY) => format!("{name} {who}"),
                (_, Action::Refuse(who)) => format!("{name} {who}. Choose another name"),
                (_, Action::Warn(why)) => {
                    self.warnings.push(format!("{name} {why}"));
                    continue;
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
            if companion.required && !self.revokes {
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
            None => Ok(*self.trusted.insert(is_trusted(&self.lookup.api, self.call.review).await?)),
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
                    Ok(written) => {
                        let wanted =
                            marks::pending(companion, owner, None, &self.requester, Timestamp::now());
                        let rewritten = marks::first_rewritten(&written, &wanted);
                        self.warnings.extend(rewritten.map(|key| marks::rewritten(&companion.id, key)));
                        self.lookup.facts.insert(companion.id.clone(), Some(written));
                    }
                    Err(error) => self.write_failed(companion, error)?,
                }
            }
        }
        Ok(())
    }

    fn write_failed(&mut self, companion: &Companion, error: ApiError) -> Result<(), Stop> {
        let what = companion.failed_to("create");
        let refusal = match error.unknown_field().filter(|_| !is_builtin(&companion.definition)) {
            Some(field) => {
                let message = format!("{what}: unknown field {field:?}. Correct the definition");
                Refusal::invalid(
                    self.call.kind,
                    self.call.review,
                    vec![Violation::new("spec", Cause::Invalid, message)],
                )
            }
            None => Refusal::failed(what, &error),
        };
        if !companion.required || self.revokes {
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
        let found = self.lookup.found(id);
        let object = marks::pending(companion, owner, found, &self.requester, Timestamp::now());
        let written = async {
            let resource = self.lookup.resource(id)?;
            if self.call.review.is_dry_run {
                // Where the Namespace does not exist yet, the API server can only check the fields' names.
                let namespace = id.namespace.as_deref().map(|name| NAMESPACE.named(None, name));
                let homeless =
                    namespace.is_some_and(|namespace| self.lookup.facts.get(&namespace) == Some(&None));
                if found.is_some() || (homeless && is_builtin(&companion.definition)) {
                    return Ok(Value::Null);
                }
                return match api.dry_run().create(&resource, &object).await {
                    Err(error) if homeless && error.unknown_field().is_none() => Ok(Value::Null),
                    tried => tried,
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
                if read_parent(&self.lookup.api, &key).await?.is_some() {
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
            Err(_) if self.is_trusted().await? => return Ok(()),
            Err(Full::Requester(count)) => (count, "of this user ", "perRequester"),
            Err(Full::Total(count)) => (count, "", "total"),
        };
        Err(Refusal::too_many(format!(
            "{count} parents {whose}have companions but were not stored, which is the cap pendingLimits.{key}. \
             Find what refuses them after Trellis, or wait until they are swept"
        )))
    }
}
