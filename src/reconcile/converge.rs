//! Confirm, adopt, repair and prune: brings a living parent's companions in line with the derivation.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;

use super::{
    pass::{Halt, Pass, Report},
    sweep,
};
use crate::{
    cluster::{api::Resource, write},
    companion::{
        Companion, Derivation, Owner, Step, claim,
        condition::{self, Progress},
        drift, marks, release,
        state::{self, State, Surplus},
    },
    metrics::METRICS,
    object::{Object, ObjectRef},
};

/// An object may need adopting, then updating, and may then give an input to another.
const ROUNDS: usize = 5;
/// For what no watch reports, such as someone freeing a taken name.
const RECHECK: Duration = Duration::from_secs(15);

/// How one companion stands after its turn.
enum Turn {
    InPlace,
    Written,
    Waits(String),
    Fails(String),
}

#[derive(Default)]
struct Round {
    in_place: Vec<ObjectRef>,
    waits: Vec<String>,
    fails: Vec<String>,
    wrote: bool,
}

impl Pass<'_> {
    pub async fn converge(&mut self) -> Result<Report, Halt> {
        let marked = self.reconciler.marked_for(self.key);
        self.lookup.facts.extend(marked.iter().map(|found| (ObjectRef::of(found), Some(found.clone()))));
        self.learn_context().await?;
        let (parent, reconciler) = (self.parent.clone(), self.reconciler);
        let mut rounds = 0;
        let (derivation, mut round) = loop {
            let derivation = self.lookup.derive_fully(self.kind, &parent, |id| reconciler.cached(id)).await?;
            self.reread_unmarked(&derivation).await?;
            let round = self.round(&parent, &derivation).await?;
            rounds += 1;
            match round.wrote {
                false => break (derivation, round),
                true if rounds == ROUNDS => return Err(Halt::Stale),
                true => {}
            }
        };
        let paused = parent.flag(marks::PAUSED);
        if !paused {
            let due: Vec<_> =
                marked.iter().filter(|found| state::may_prune(&derivation, &round.in_place, found)).collect();
            let pruned = self.prune(&parent, &derivation, &due).await;
            round.fails.extend(self.note_failure(pruned)?.err());
            let followed = self.follow_checksums(&derivation).await;
            round.fails.extend(self.note_failure(followed)?.err());
        }
        self.memo.verified.retain(|id, _| derivation.gives(id));
        round.fails.extend(derivation.failed.iter().map(|failure| failure.message.clone()));
        round.waits.extend(derivation.waiting.iter().map(|wait| wait.message.clone()));
        let progress = match (round.fails.is_empty(), round.waits.is_empty()) {
            (true, true) => Progress::Ready,
            _ if paused => Progress::Paused,
            (true, false) => Progress::Waiting,
            (false, _) => Progress::Failed,
        };
        if matches!(progress, Progress::Waiting | Progress::Failed) {
            self.recheck_within(RECHECK);
        }
        Ok(Report {
            progress,
            derivation,
            in_place: round.in_place,
            problems: [round.fails, round.waits].concat(),
        })
    }

    async fn learn_context(&mut self) -> Result<(), Halt> {
        let replica = &self.reconciler.replica;
        // A Shoot is often stored before the watch reports its Project.
        let unknown = self.lookup.project.is_none() && self.parent.text("/status/technicalID").is_none();
        if let Some(namespace) = self.parent.namespace().filter(|_| self.kind.lifecycle.in_project && unknown)
        {
            let project =
                replica.live_project(&replica.api, namespace).await.map_err(Halt::at("find the Project"))?;
            self.lookup.project = project.map(|project| project.name().into());
        }
        Ok(self.lookup.learn_identity(replica, self.kind).await?)
    }

    /// Adoption asks who wrote an object, which the caches do not keep.
    async fn reread_unmarked(&mut self, derivation: &Derivation) -> Result<(), Halt> {
        let unmarked = |id: &&ObjectRef| {
            self.lookup.found(id).is_some_and(|found| {
                marks::parent_of(found).is_none() && found.items("/metadata/managedFields").is_empty()
            })
        };
        let ids =
            derivation.companions.iter().map(|companion| &companion.id).filter(unmarked).cloned().collect();
        Ok(self.lookup.fetch(ids).await?)
    }

    /// A failed call goes into the status and the pass goes on. Any other halt ends it.
    fn note_failure<T>(&mut self, result: Result<T, Halt>) -> Result<Result<T, String>, Halt> {
        match result {
            Err(Halt::Failed(cause)) => {
                self.failed = true;
                Ok(Err(cause))
            }
            other => other.map(Ok),
        }
    }

    async fn round(&mut self, parent: &Value, derivation: &Derivation) -> Result<Round, Halt> {
        let owner =
            Owner { kind: self.kind, key: self.key, object: parent, home: derivation.home.as_deref() };
        let mut companions: Vec<_> = derivation.companions.iter().collect();
        // Within a step, what is missing comes before changes, such as dropping a load balancer.
        companions.sort_by_key(|companion| {
            (!companion.id.is_namespace(), companion.step(), self.lookup.found(&companion.id).is_some())
        });
        let (mut round, mut lost) = (Round::default(), BTreeSet::new());
        for companion in companions {
            let turn = match lost.contains(&companion.definition) {
                true => continue,
                false => self.turn(&owner, companion, derivation).await,
            };
            let settled = matches!(turn, Ok(Turn::InPlace));
            match self.note_failure(turn)?.unwrap_or_else(Turn::Fails) {
                Turn::InPlace => {}
                Turn::Written => round.wrote = true,
                Turn::Waits(why) => round.waits.push(why),
                Turn::Fails(why) => round.fails.push(why),
            }
            // Nothing goes into a home, or onto a host, that is not this parent's.
            let held = self
                .lookup
                .found(&companion.id)
                .is_some_and(|found| owner.has_marked(found) && !found.is_deleting());
            if companion.step() == Step::Claim && !held && !settled {
                if companion.id.is_namespace() && owner.own_namespace() == Some(&companion.id.name) {
                    break;
                }
                lost.insert(&companion.definition);
            }
            round.in_place.extend(settled.then(|| companion.id.clone()));
        }
        round.in_place.sort();
        Ok(round)
    }

    async fn turn(
        &mut self,
        owner: &Owner<'_>,
        companion: &Companion,
        derivation: &Derivation,
    ) -> Result<Turn, Halt> {
        let id = &companion.id;
        let state =
            state::assess(owner, companion, derivation, &self.lookup.facts, &self.lookup.own_namespace);
        let paused = owner.object.flag(marks::PAUSED);
        // A failed definition may be the one that gives the home its labels, such as Pod Security's.
        let incomplete = id.is_namespace() && derivation.refusals().next().is_some();
        let found = self.lookup.found(id).cloned().unwrap_or_default();
        let wanted = || marks::confirmed(companion, owner.kind, owner.object);
        match state {
            State::InPlace => Ok(Turn::InPlace),
            State::Drifted if self.memo.verified.get(id) == Some(&fingerprint(&found, &wanted())) => {
                Ok(Turn::InPlace)
            }
            State::Taken(who) => Ok(Turn::Fails(format!("{} {who}", claim::describe(companion)))),
            State::Terminating => Ok(Turn::Waits(format!("{id} is being deleted, and will be made anew"))),
            State::Unconfirmed => self.confirm(owner, &found).await,
            _ if paused => Ok(Turn::Waits(format!("{id} is not as derived, and repair is paused"))),
            State::Outdated | State::Drifted if incomplete => {
                Ok(Turn::Waits(format!("{id} stays as it is while a definition fails")))
            }
            State::Adoptable => self.adopt(owner, companion, &found).await,
            State::Missing => self.create(id, &wanted()).await,
            State::Obsolete => self.replace(id, &found, &wanted()).await,
            State::Outdated => self.update(id, &found, &wanted(), false).await,
            State::Drifted => self.update(id, &found, &wanted(), true).await,
        }
    }

    pub fn resource(&self, id: &ObjectRef) -> Result<Resource, Halt> {
        self.lookup.resource(id).map_err(Halt::at(format!("write {id}")))
    }

    fn written(&mut self, id: &ObjectRef, object: Value, action: &str) -> Turn {
        write::count(&id.kind, action);
        if let Some(watch) = self.reconciler.companions.get(&id.kind) {
            watch.cache.refresh(object.clone());
        }
        self.lookup.facts.insert(id.clone(), Some(object));
        Turn::Written
    }

    async fn merge(&mut self, found: &Value, patch: Value, action: &str) -> Result<Turn, Halt> {
        let id = ObjectRef::of(found);
        match self.lookup.api.merge(&self.resource(&id)?, found, patch).await {
            Err(error) if error.is_absent() => Err(Halt::Stale),
            merged => Ok(self.written(&id, merged.map_err(Halt::at(format!("{action} {id}")))?, action)),
        }
    }

    async fn confirm(&mut self, owner: &Owner<'_>, found: &Value) -> Result<Turn, Halt> {
        self.may_write()?;
        // Another UID may be that of a newer parent which the cache has not seen.
        if found.annotation(marks::PARENT_UID) != owner.object.uid() {
            self.verify_parent().await?;
        }
        self.merge(found, marks::confirmation(owner.object), "confirm").await
    }

    async fn adopt(&mut self, owner: &Owner<'_>, companion: &Companion, found: &Value) -> Result<Turn, Halt> {
        self.verify_parent().await?;
        let turn =
            self.merge(found, marks::adoption(owner, companion, found, &self.lookup.facts), "adopt").await?;
        self.reconciler.events.normal(owner.object, "Adopted", &format!("Adopted {}", companion.id));
        Ok(turn)
    }

    pub async fn unmark(&mut self, owner: &Owner<'_>, found: &Value) -> Result<(), Halt> {
        self.merge(found, marks::removal(owner, found), "unmark").await.map(drop)
    }

    pub async fn delete(&mut self, found: &Value) -> Result<(), Halt> {
        let id = ObjectRef::of(found);
        if !found.is_deleting() {
            self.lookup
                .api
                .delete(&self.resource(&id)?, found)
                .await
                .map_err(Halt::at(format!("delete {id}")))?;
            write::count(&id.kind, "delete");
        }
        Ok(())
    }

    async fn create(&mut self, id: &ObjectRef, wanted: &Value) -> Result<Turn, Halt> {
        let is_repair = self.memo.lost.contains(id) || condition::was_in_place(&self.parent, id);
        if let Some(truce) = self.truce(id) {
            return Ok(truce);
        }
        self.verify_parent().await?;
        let created = self
            .lookup
            .api
            .create(&self.resource(id)?, wanted)
            .await
            .map_err(Halt::at(format!("create {id}")))?;
        if is_repair {
            self.repaired(id, "deleted");
        }
        Ok(self.written(id, created, "create"))
    }

    async fn replace(&mut self, id: &ObjectRef, found: &Value, wanted: &Value) -> Result<Turn, Halt> {
        self.verify_parent().await?;
        let created = write::recreate(&self.lookup.api, &self.resource(id)?, found, wanted).await;
        Ok(self.written(id, created.map_err(Halt::at(format!("replace {id}")))?, "create"))
    }

    async fn update(
        &mut self,
        id: &ObjectRef,
        found: &Value,
        wanted: &Value,
        drifted: bool,
    ) -> Result<Turn, Halt> {
        if let Some(truce) = self.truce(id) {
            return Ok(truce);
        }
        self.verify_parent().await?;
        let (api, resource) = (self.lookup.api.clone(), self.resource(id)?);
        let failed = || Halt::at(format!("update {id}"));
        let live = api.get(&resource, id.namespace.as_deref(), &id.name).await.map_err(failed())?;
        let live =
            live.filter(|live| live.resource_version() == found.resource_version()).ok_or(Halt::Stale)?;
        if drifted && !write::would_change(&api, &resource, &live, wanted).await.map_err(failed())? {
            self.memo.verified.insert(id.clone(), fingerprint(&live, wanted));
            return Ok(Turn::InPlace);
        }
        let updated = write::update(&api, &resource, &live, wanted).await.map_err(failed())?;
        if !drift::is_as_derived(&updated, wanted) {
            self.memo.verified.insert(id.clone(), fingerprint(&updated, wanted));
        }
        // One that was stripped of all its marks comes back by way of adoption.
        if drifted || self.memo.lost.contains(id) {
            self.repaired(id, "changed");
        }
        Ok(self.written(id, updated, "update"))
    }

    fn truce(&mut self, id: &ObjectRef) -> Option<Turn> {
        let left = self.memo.truce(id, Instant::now())?;
        self.recheck_within(left);
        Some(Turn::Fails(format!("{id} keeps being changed by another controller, so repair is backing off")))
    }

    fn repaired(&mut self, id: &ObjectRef, how: &str) {
        METRICS.repairs.get_or_create(&[("kind", id.kind.kind.to_string())]).inc();
        self.reconciler.events.normal(&self.parent, "Repaired", &format!("Repaired {id}, which was {how}"));
        if self.memo.repaired(id, Instant::now()) {
            METRICS.fights.inc();
            let note = format!(
                "Something keeps changing {id}, so repair backs off. Its managedFields name the other writer"
            );
            self.reconciler.events.warning(&self.parent, "Fight", &note);
        }
    }

    async fn prune(
        &mut self,
        parent: &Value,
        derivation: &Derivation,
        marked: &[&Value],
    ) -> Result<(), Halt> {
        let owner =
            Owner { kind: self.kind, key: self.key, object: parent, home: derivation.home.as_deref() };
        let grace = self.lookup.config.pending_grace.0;
        let (mut doomed, mut abandoned) = (Vec::new(), Vec::new());
        for &found in marked {
            match state::surplus(derivation, found) {
                Surplus::Prune => doomed.push(found),
                Surplus::Unmark => {
                    self.verify_parent().await?;
                    self.unmark(&owner, found).await?;
                }
                // An incomplete derivation cannot say that it is not wanted.
                Surplus::Pending if !derivation.failed.is_empty() || derivation.home.is_none() => {}
                Surplus::Pending if release::is_overdue(found, grace, Timestamp::now()) => {
                    abandoned.push(found)
                }
                Surplus::Pending => self.recheck_within(grace / 2),
                Surplus::Stay => {}
            }
        }
        // The watch reports each deletion, which brings the next pass for what must go later.
        for found in release::next_to_delete(&doomed) {
            self.verify_parent().await?;
            self.delete(found).await?;
        }
        if !abandoned.is_empty() {
            self.verify_parent().await?;
            let held = sweep::discard(self.reconciler, self.key, &abandoned).await?;
            self.recheck_within(if held.is_some() { sweep::HOLD } else { RECHECK });
        }
        Ok(())
    }
}

fn fingerprint(found: &Value, wanted: &Value) -> String {
    format!(
        "{} {}",
        found.resource_version().unwrap_or_default(),
        wanted.annotation(marks::DIGEST).unwrap_or_default()
    )
}
