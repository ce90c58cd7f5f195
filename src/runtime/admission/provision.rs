//! Runs the admission plan: writes a parent's missing companions, marked as pending, before it is stored.

use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::Value;
use tokio::time::{sleep, timeout_at};

use super::{ParentReview, answer::Refusal, prepare, quota::Full, tree};
use crate::{
    base::{Cause, NAMESPACE, Object, ObjectRef, Violation},
    cluster::{ApiError, Watch},
    model::{
        Action, Answer, Desired, Parent, ParentKey, Step, is_builtin, marks,
        plan::{
            admission::{self, Request},
            in_force,
        },
    },
    runtime::{
        executor::{self, Executor, Outcome},
        resolver::{CONCURRENCY, Freshness, ReadError, Resolver},
        state::ClusterState,
    },
};

/// How often the cluster may change under one request.
pub(super) const ATTEMPTS: u32 = 5;

/// Why an attempt ends early.
pub(super) enum Stop {
    Refuse(Refusal),
    /// What was read, or presumed, no longer holds. The refusal is for when no attempt is left.
    Retry(ApiError, Refusal),
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refuse(refusal)
    }
}

impl From<ReadError> for Stop {
    fn from(error: ReadError) -> Self {
        Self::Refuse(error.into())
    }
}

pub(super) struct Provision<'a, 'r> {
    review: &'a ParentReview<'a>,
    cluster: &'a ClusterState,
    resolver: &'a mut Resolver<'r>,
    key: &'a ParentKey,
    parent: &'a Value,
    old: Option<&'a Value>,
    requester: &'a str,
    /// An `Objection::Conflict`. It is raised only after the check for a duplicate, which clients act on.
    conflict: Option<String>,
    warnings: Vec<String>,
    /// This request added an entry to the `PendingQuota` and has written nothing. If it ends that way, the entry
    /// is removed.
    is_counted_in_vain: bool,
    attempts: u32,
    /// The optional companions that this attempt could not write.
    unwritten: Vec<ObjectRef>,
}

impl<'r> Provision<'_, 'r> {
    /// Returns the warnings.
    pub(super) async fn run(
        review: &ParentReview<'_>,
        cluster: &ClusterState,
        resolver: &mut Resolver<'r>,
        conflict: Option<String>,
    ) -> Result<Vec<String>, Refusal> {
        if review.old.as_ref().is_some_and(|old| review.kind.derives_alike(old, &review.object)) {
            return Ok(Vec::new());
        }
        let (parent, old) = (tree(&review.object)?, review.old.as_ref().map(tree).transpose()?);
        let (key, requester) = (&ParentKey::of(review.kind, parent), &review.review.username());
        let mut provision = Provision {
            review,
            cluster,
            resolver,
            key,
            parent,
            old,
            requester,
            conflict,
            warnings: Vec::new(),
            is_counted_in_vain: false,
            attempts: 0,
            unwritten: Vec::new(),
        };
        if !provision.has_work() {
            return Ok(Vec::new());
        }
        if provision.resolver.freshness == Freshness::Cached {
            provision.resolver.freshness = Freshness::CachedSources;
        }
        let outcome = provision.run_with_retries().await;
        if provision.is_counted_in_vain {
            review.admission.quota.forget(key);
        }
        outcome.map(|()| provision.warnings)
    }

    /// What would belong with this version of the parent, as far as that can be told without a call.
    fn estimate(&mut self, parent: &Value) -> Desired {
        self.resolver.estimate(|context| self.review.kind.derive(parent, context))
    }

    fn has_work(&mut self) -> bool {
        let (kind, parent) = (self.review.kind, self.parent);
        let Some(old) = self.old else {
            return self.resolver.estimate(|context| kind.gives_companions_to(parent, context));
        };
        let is_paused = parent.flag(marks::PAUSED);
        let chooses_homes = kind.is_declared() && kind.home.is_some();
        if old.is_deleting() || !kind.hooks.provisions_updates(old) || (is_paused && !chooses_homes) {
            return false;
        }
        let adds = if is_paused { admission::adds_home } else { admission::adds_anything };
        let desired = self.resolver.estimate_with_sources(|context| kind.derive(parent, context));
        desired.is_none_or(|desired| adds(&desired, &self.estimate(old)))
    }

    async fn run_with_retries(&mut self) -> Result<(), Refusal> {
        if self.old.is_none() {
            self.presume_new_home();
        }
        loop {
            self.attempts += 1;
            let attempt = self.attempts;
            match self.attempt().await {
                Ok(()) => return Ok(()),
                Err(Stop::Retry(error, _)) if attempt < ATTEMPTS => {
                    if !error.is_conflict() {
                        // A CRD may have gone a moment ago.
                        let _ = timeout_at(self.review.deadline, self.cluster.discover()).await;
                        self.resolver.served = self.cluster.served().await;
                    }
                    if attempt > 1 {
                        sleep(Duration::from_millis(10) * attempt).await;
                    }
                    self.resolver.forget_live_reads();
                    self.warnings.clear();
                    self.unwritten.clear();
                }
                Err(Stop::Refuse(refusal) | Stop::Retry(_, refusal)) => return Err(refusal),
            }
        }
    }

    /// A parent's only home is written first, so creating it is also the check that its name is free. That saves
    /// reading it and what goes with it; a conflict leads to an attempt that reads first.
    fn presume_new_home(&mut self) {
        if self.review.kind.is_namespace() {
            return self.resolver.inputs.answer(ObjectRef::of(self.parent), None);
        }
        let desired = self.estimate(self.parent);
        let Some(home) = desired.home().map(|home| NAMESPACE.named(None, home)) else { return };
        let mut namespaces = desired.companions.iter().map(|one| &one.id).filter(|id| id.is_namespace());
        if namespaces.next() == Some(&home) && namespaces.next().is_none() {
            // A dry run does not try to create these, so it has to read them.
            let implied = desired
                .companions
                .iter()
                .filter(|one| one.is_named_after_home && !self.review.review.is_dry_run);
            let implied = implied.map(|one| one.id.clone());
            implied.chain([home]).for_each(|id| self.resolver.inputs.answer(id, None));
        }
    }

    async fn attempt(&mut self) -> Result<(), Stop> {
        let (kind, is_dry_run) = (self.review.kind, self.review.review.is_dry_run);
        let mut desired = self.derive_and_verify().await?;
        let mut before = self.old.map(|old| self.estimate(old));
        if before.is_none() {
            self.check_name(&desired).await?;
        }
        self.refuse_failures(&desired, before.as_ref())?;
        let (mut handled, mut new_homes) = (Vec::new(), Vec::new());
        // A write can give an input, such as a cluster IP, that lets more be derived.
        loop {
            let parent = Parent::new(kind, self.key, self.parent, &desired);
            let request = Request {
                requester: self.requester,
                before: before.as_ref(),
                handled: &handled,
                new_homes: &new_homes,
            };
            let plan =
                self.resolver.resolve(|context| admission::plan(&parent, &desired, request, context)).await?;
            let plan = plan.map_err(|conflict| Refusal::conflict(conflict.0))?;
            handled.extend(plan.handled);
            self.warnings
                .extend(plan.warnings.into_iter().chain(plan.preview.into_iter().filter(|_| is_dry_run)));
            if !plan.waves.is_empty() && self.old.is_none() {
                self.count_against_quota().await?;
            }
            for wave in &plan.waves {
                self.write(wave).await?;
            }
            let created = plan
                .waves
                .iter()
                .flatten()
                .filter(|step| step.action == Action::Create && parent.is_home(&step.id));
            new_homes.extend(created.map(|step| step.id.name.clone()));
            if plan.waves.is_empty() || desired.waiting.is_empty() || is_dry_run {
                break;
            }
            desired = self.resolver.derive_and_read(kind, self.parent).await?;
            before = self.old.map(|old| self.estimate(old));
        }
        self.warnings.extend(desired.problems().map(|problem| problem.message.clone()));
        desired.companions.retain(|companion| handled.contains(&companion.id));
        match is_dry_run {
            true => self.preview_namespaces(&desired).await,
            false => self.bring_into_force(&desired).await,
        }
    }

    fn refuse_failures(&self, desired: &Desired, before: Option<&Desired>) -> Result<(), Refusal> {
        // An update goes through, so that an API that is down cannot keep anyone from taking a grant away.
        if let Some(unread) = desired.refusals().find(|failure| failure.is_transient && before.is_none()) {
            return Err(Refusal::unavailable(&unread.message));
        }
        let failures = admission::new_failures(desired, before);
        if failures.is_empty() { Ok(()) } else { Err(self.review.invalid(failures)) }
    }

    /// What it takes, beyond storing the `new` companions, for the promise to hold.
    async fn bring_into_force(&mut self, new: &Desired) -> Result<(), Stop> {
        let parent = Parent::new(self.review.kind, self.key, self.parent, new);
        self.write(&in_force::activations(&parent, new, &self.resolver.inputs)).await?;
        let found =
            new.companions.iter().filter_map(|companion| self.resolver.inputs.peek(&companion.id).found());
        let written: Vec<_> = found.filter(|found| parent.has_marked(found)).collect();
        let (resolver, kind, mut preparations) =
            (&*self.resolver, self.cluster.catalog().namespace_kind(), Vec::new());
        for (namespace, kind) in written
            .iter()
            .filter(|found| ObjectRef::of(found).is_namespace() && marks::is_pending(found))
            .filter_map(|found| Some((*found, kind?)))
        {
            preparations.push(prepare::namespace(resolver, kind, namespace));
        }
        let prepared: Vec<_> = stream::iter(preparations).buffered(CONCURRENCY).collect().await;
        let warnings = prepared.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
        let late = prepare::await_grants(resolver, &written).await;
        self.warnings.extend(warnings.into_iter().chain(late));
        Ok(())
    }

    /// For a dry run: what the Namespace definitions would give to each new Namespace.
    async fn preview_namespaces(&mut self, new: &Desired) -> Result<(), Stop> {
        let Some(kind) = self.cluster.catalog().namespace_kind() else { return Ok(()) };
        for home in new.companions.iter().filter(|companion| companion.id.is_namespace()) {
            if self.resolver.inputs.peek(&home.id) == Answer::Absent {
                let namespace = marks::as_stored_namespace(home, self.review.kind, self.parent);
                let desired = self.resolver.resolve(|context| kind.derive(&namespace, context)).await?;
                self.refuse_failures(&desired, None)?;
                self.warnings.extend(
                    desired.companions.iter().map(|companion| format!("would create {}", companion.id)),
                );
            }
        }
        Ok(())
    }

    /// On a create, what the rules took from a cache is read again beside the other reads.
    async fn derive_and_verify(&mut self) -> Result<Desired, Refusal> {
        let (outdated, is_create) = (self.resolver.find_outdated(false), self.old.is_none());
        let outdated = async { if is_create { outdated.await } else { Ok(None) } };
        let (outdated, desired) =
            tokio::join!(outdated, self.resolver.derive_and_read(self.review.kind, self.parent));
        match outdated? {
            Some(id) => Err(Refusal::conflict(format!("{id} has just changed. Try again"))),
            None => Ok(desired?),
        }
    }

    /// Refuses a create if the parent exists already. Leaving that to the API server would store a parent
    /// without companions, if the old one were deleted in between.
    async fn check_name(&self, desired: &Desired) -> Result<(), Refusal> {
        let (kind, parent) = (self.review.kind, self.parent);
        let is_unseen =
            |watch: &Watch| watch.is_fresh() && !watch.cache.contains(parent.namespace(), parent.name());
        let is_surely_new = self.cluster.parents(kind.api()).is_some_and(|watch| is_unseen(&watch))
            && (self.is_counted_in_vain || !self.review.admission.quota.contains(self.key))
            && desired
                .companions
                .iter()
                .all(|companion| self.resolver.inputs.peek(&companion.id).found().is_none());
        if !is_surely_new && self.is_stored(self.key).await? {
            return Err(Refusal::already_exists(kind, parent.name()));
        }
        self.conflict.clone().map_or(Ok(()), |why| Err(Refusal::conflict(why)))
    }

    async fn is_stored(&self, key: &ParentKey) -> Result<bool, Refusal> {
        let Some((kind, id)) = self.cluster.catalog().locate(key) else { return Ok(false) };
        let found = self.resolver.api.get(&kind.resource, id.namespace.as_deref(), &id.name).await;
        Ok(found.map_err(|error| Refusal::failed(format!("cannot read {key}"), &error))?.is_some())
    }

    async fn write(&mut self, wave: &[Step]) -> Result<(), Stop> {
        let (wave, skipped): (Vec<_>, Vec<_>) =
            wave.iter().partition(|step| step.requires.iter().all(|id| !self.unwritten.contains(id)));
        for step in skipped {
            self.warnings.push(format!("{} waits for what it comes after", step.id));
            self.unwritten.push(step.id.clone());
        }
        let mut calls = Vec::new();
        wave.iter().for_each(|step| calls.push(self.write_one(step)));
        // Every write of a wave runs to its end, so that none lands after the answer.
        let results: Vec<_> = stream::iter(calls).buffered(CONCURRENCY).collect().await;
        self.is_counted_in_vain &=
            results.iter().all(|result| result.as_ref().is_err_and(ApiError::is_conflict));
        for (step, result) in wave.iter().zip(results) {
            match result {
                Ok(outcome) => {
                    self.warnings.extend(outcome.rewritten);
                    outcome.object.into_iter().for_each(|written| self.resolver.inputs.add(written));
                }
                Err(error) => self.write_failed(step, error)?,
            }
        }
        Ok(())
    }

    async fn write_one(&self, step: &Step) -> Result<Outcome, ApiError> {
        let Resolver { api, served, inputs, .. } = &*self.resolver;
        if !self.review.review.is_dry_run {
            return executor::run(api, served, step).await;
        }
        let executor = Executor::new(api, served, &step.id.kind)?;
        let is_homeless = step
            .id
            .namespace
            .as_deref()
            .is_some_and(|name| inputs.peek(&NAMESPACE.named(None, name)) == Answer::Absent);
        let own_namespace = &self.cluster.installation.own_namespace;
        // Such as a claim on a host. Its name has been found free, and nothing else about it is the requester's.
        let is_bookkeeping =
            is_builtin(&step.definition) && step.id.namespace.as_ref() == Some(own_namespace);
        match step.action {
            Action::Create if !is_homeless && !is_bookkeeping => executor.try_create(&step.body).await?,
            Action::Create if !is_builtin(&step.definition) => {
                executor.try_elsewhere(&step.body, own_namespace).await?;
            }
            _ => {}
        }
        Ok(Outcome::default())
    }

    fn write_failed(&mut self, step: &Step, error: ApiError) -> Result<(), Stop> {
        let refusal = match error.unknown_field().filter(|_| !is_builtin(&step.definition)) {
            Some(field) => {
                let message = format!("{}: unknown field {field:?}. Correct the definition", step.failed());
                self.review.invalid(vec![Violation::new("spec", Cause::Invalid, message)])
            }
            None => Refusal::failed(step.failed(), &error),
        };
        let may_be_won = error.is_conflict() && self.attempts < ATTEMPTS;
        if !step.is_required && !may_be_won {
            self.unwritten.push(step.id.clone());
            self.warnings.push(format!("{}; Trellis keeps trying", refusal.message()));
            return Ok(());
        }
        Err(if matches!(error.code(), Some(404 | 405 | 409)) {
            Stop::Retry(error, refusal)
        } else {
            Stop::Refuse(refusal)
        })
    }

    /// Keeps a requester whose parents are never stored from filling the cluster with leftovers.
    async fn count_against_quota(&mut self) -> Result<(), Refusal> {
        let (quota, is_dry_run) = (&self.review.admission.quota, self.review.review.is_dry_run);
        let mut entered = quota.enter(self.key, self.requester, is_dry_run);
        if let Err(full) = &entered {
            for key in quota.doubtful(matches!(full, Full::Requester(_)).then_some(self.requester)) {
                if self.is_stored(&key).await? {
                    quota.forget(&key);
                }
            }
            entered = quota.enter(self.key, self.requester, is_dry_run);
        }
        let (count, whose, key) = match entered {
            Ok(is_new) => {
                self.is_counted_in_vain |= is_new;
                return Ok(());
            }
            Err(_) if self.resolver.resolve(|context| context.inputs.is_trusted()).await? == Some(true) => {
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
