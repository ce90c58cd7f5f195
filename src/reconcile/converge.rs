//! Brings a living parent's companions in line with the derivation, and says how they stand.

use std::{collections::BTreeSet, time::Duration};

use serde_json::Value;

use super::{
    pass::{Halt, Pass, Report},
    writes::Turn,
};
use crate::{
    companion::{
        Companion, Derivation, Owner, Step, claim,
        condition::Progress,
        drift, marks,
        state::{self, KeepRecord, State},
    },
    object::{NAMESPACE, Object, ObjectRef},
};

/// An object may need adopting, then updating, and may then give an input to another.
const ROUNDS: usize = 5;
/// For what no watch reports, such as someone freeing a taken name.
pub const RECHECK: Duration = Duration::from_secs(15);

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
        let (mut rounds, mut unrevoked) = (0, Vec::new());
        let (derivation, mut round) = loop {
            let derivation = self.lookup.derive_fully(self.kind, &parent, |id| reconciler.cached(id)).await?;
            if rounds == 0 {
                // Grants end first, so that nothing else that goes wrong in this pass holds that up.
                unrevoked = self.revoke_underived(&derivation, &marked).await?;
            }
            self.read_managers(&derivation).await?;
            let round = self.round(&parent, &derivation).await?;
            rounds += 1;
            match round.wrote {
                false => break (derivation, round),
                true if rounds == ROUNDS => return Err(Halt::Stale),
                true => {}
            }
        };
        round.fails.extend(unrevoked);
        let owner =
            Owner { kind: self.kind, key: self.key, object: &parent, home: derivation.home.as_deref() };
        let paused = parent.flag(marks::PAUSED);
        let pruned = self.prune(&owner, &derivation, &round.in_place, &marked).await;
        round.fails.extend(self.note_failure(pruned)?.err());
        let recorded = self.record_keep(&owner).await;
        round.fails.extend(self.note_failure(recorded)?.err());
        if !paused {
            let followed = self.follow_checksums(&derivation).await;
            round.fails.extend(self.note_failure(followed)?.err());
        }
        self.memo.verified.retain(|id, _| derivation.gives(id));
        round.fails.extend(derivation.failed.iter().map(|failure| failure.message.clone()));
        round.waits.extend(derivation.waiting.iter().map(|wait| wait.message.clone()));
        let progress = match (round.fails.is_empty(), round.waits.is_empty()) {
            (true, true) => Progress::Ready,
            (true, false) if paused => Progress::Paused,
            (true, false) => Progress::Waiting,
            (false, _) => Progress::Failed,
        };
        if progress != Progress::Ready {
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

    /// Adopting an object, and changing borrowed data, depend on who wrote what. The caches do not keep that.
    async fn read_managers(&mut self, derivation: &Derivation) -> Result<(), Halt> {
        let needs_them = |companion: &&Companion| {
            self.lookup.found(&companion.id).is_some_and(|found| {
                let differs =
                    || companion.id.kind.holds_values() && !drift::body_covers(found, &companion.object);
                found.items("/metadata/managedFields").is_empty()
                    && (marks::parent_of(found).is_none() || (marks::is_borrowed(found) && differs()))
            })
        };
        let ids =
            derivation.companions.iter().filter(needs_them).map(|companion| companion.id.clone()).collect();
        Ok(self.lookup.fetch(ids).await?)
    }

    async fn record_keep(&mut self, owner: &Owner<'_>) -> Result<(), Halt> {
        let id = owner.own_namespace().map(|home| NAMESPACE.named(None, home));
        let is_bound =
            |home: &&Value| owner.has_marked(home) && state::is_bound(owner, home) && !home.is_deleting();
        let Some(home) = id.and_then(|id| self.lookup.found(&id).filter(is_bound).cloned()) else {
            return Ok(());
        };
        match state::keep_record(owner.object, &home) {
            Some(KeepRecord::UpdateParent(patch)) => {
                self.repair_parent("the parent's annotations", patch).await
            }
            Some(KeepRecord::MarkHome(patch)) => {
                self.verify_parent().await?;
                // The next pass records this home on the parent.
                self.recheck_within(Duration::ZERO);
                self.merge(&home, patch, "update").await.map(drop)
            }
            None => Ok(()),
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
        let found = self.lookup.found(id).cloned().unwrap_or_default();
        // A grant that is not as derived may name someone whose access has ended, so a pause does not hold it.
        let may_grant_more = id.kind.is_grant() && owner.has_marked(&found);
        let paused = owner.object.flag(marks::PAUSED) && !may_grant_more;
        // A failed definition may be the one that gives the home its labels, such as Pod Security's.
        let incomplete = id.is_namespace() && derivation.refusals().next().is_some();
        match state {
            State::InPlace => Ok(Turn::InPlace),
            State::Taken(who) => {
                // A borrowed binding cannot take another role, and must not go on granting the old one.
                if may_grant_more {
                    self.revoke(&found).await?;
                }
                Ok(Turn::Fails(format!("{} {who}", claim::describe(companion))))
            }
            State::Terminating if may_grant_more && !marks::is_borrowed(&found) => {
                self.finish_deletion(&found).await
            }
            State::Terminating if !may_grant_more => {
                Ok(Turn::Waits(format!("{id} is being deleted, and will be made anew")))
            }
            State::Drifted | State::Terminating if self.is_verified(owner, companion, &found) => {
                Ok(Turn::InPlace)
            }
            State::Unconfirmed => self.repair(owner, companion, &found, state).await,
            _ if paused => Ok(Turn::Waits(format!("{id} is not as derived, and repair is paused"))),
            State::Outdated | State::Drifted if incomplete => {
                Ok(Turn::Waits(format!("{id} stays as it is while a definition fails")))
            }
            state => self.repair(owner, companion, &found, state).await,
        }
    }
}
