//! The reconciler's writes to one companion. Each one backs off when someone keeps undoing it.

use serde_json::Value;

use super::pass::{Halt, Pass};
use crate::{
    cluster::{
        api::{ApiError, Resource},
        write,
    },
    companion::{Companion, Owner, adoption, condition, drift, marks, state::State},
    metrics::METRICS,
    object::{Object, ObjectRef},
};

/// How one companion stands after its turn.
pub enum Turn {
    InPlace,
    Written,
    Waits(String),
    Fails(String),
}

/// For `map_err`. The message names the definition, since the mistake may be there.
fn failed(companion: &Companion, verb: &str) -> impl FnOnce(ApiError) -> Halt {
    let what = companion.failed_to(verb);
    move |error| match error.unknown_field() {
        _ if error.is_conflict() => Halt::Stale,
        Some(field) => Halt::Failed(format!("{what}: unknown field {field:?}")),
        None => Halt::Failed(format!("{what}: {error}")),
    }
}

fn fingerprint(found: &Value, wanted: &Value) -> String {
    format!(
        "{} {}",
        found.resource_version().unwrap_or_default(),
        wanted.annotation(marks::DIGEST).unwrap_or_default()
    )
}

impl Pass<'_> {
    /// Makes the one write that `state` calls for.
    pub async fn repair(
        &mut self,
        owner: &Owner<'_>,
        companion: &Companion,
        found: &Value,
        state: State,
    ) -> Result<Turn, Halt> {
        let (id, wanted) = (&companion.id, marks::confirmed(companion, owner.kind, owner.object));
        let (write, content) =
            (format!("{state:?} {id}"), wanted.annotation(marks::DIGEST).unwrap_or_default());
        if self.backs_off(&write, content) {
            return Ok(Turn::Fails(format!(
                "{id} keeps being changed by another controller, so repair is backing off"
            )));
        }
        let turn = match state {
            State::Unconfirmed => self.confirm(owner, found).await?,
            State::Adoptable => self.adopt(owner, companion, found, &wanted).await?,
            State::Missing => self.create(companion, &wanted).await?,
            State::Obsolete => self.replace(companion, found, &wanted).await?,
            state => self.update(companion, found, &wanted, state != State::Outdated).await?,
        };
        if matches!(turn, Turn::Written) {
            self.note_write(&write, content, id);
        }
        Ok(turn)
    }

    /// It looks drifted, but the API server has shown that a write would not change it.
    pub fn is_verified(&self, owner: &Owner<'_>, companion: &Companion, found: &Value) -> bool {
        let wanted = || marks::confirmed(companion, owner.kind, owner.object);
        self.memo.verified.get(&companion.id).is_some_and(|known| *known == fingerprint(found, &wanted()))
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

    pub async fn merge(&mut self, found: &Value, patch: Value, action: &str) -> Result<Turn, Halt> {
        let id = ObjectRef::of(found);
        match self.lookup.api.merge(&self.resource(&id)?, found, patch).await {
            Err(error) if error.is_absent() => Err(Halt::Stale),
            merged => Ok(self.written(&id, merged.map_err(Halt::at(format!("{action} {id}")))?, action)),
        }
    }

    pub async fn confirm(&mut self, owner: &Owner<'_>, found: &Value) -> Result<Turn, Halt> {
        self.may_write()?;
        // Another UID may be that of a newer parent which the cache has not seen.
        if found.annotation(marks::PARENT_UID) != owner.object.uid() {
            self.verify_parent().await?;
        }
        self.merge(found, marks::confirmation(owner.object), "confirm").await
    }

    async fn adopt(
        &mut self,
        owner: &Owner<'_>,
        companion: &Companion,
        found: &Value,
        wanted: &Value,
    ) -> Result<Turn, Halt> {
        self.verify_parent().await?;
        let patch = adoption::patch(owner, companion, found, &self.lookup.facts);
        // Someone else's object gets no marks unless Trellis's fields can follow.
        if marks::is_borrowed(&patch) {
            let tried = self.lookup.api.dry_run().apply(&self.resource(&companion.id)?, wanted).await;
            tried.map_err(failed(companion, "adopt"))?;
        }
        let turn = self.merge(found, patch, "adopt").await?;
        self.reconciler.events.normal(owner.object, "Adopted", &format!("Adopted {}", companion.id));
        Ok(turn)
    }

    pub async fn unmark(&mut self, found: &Value) -> Result<(), Halt> {
        self.merge(found, marks::removal(found), "unmark").await.map(drop)
    }

    pub async fn give_back(&mut self, found: &Value) -> Result<(), Halt> {
        let id = ObjectRef::of(found);
        match write::give_back(&self.lookup.api, &self.resource(&id)?, found).await {
            Err(error) if error.is_absent() => Ok(()),
            given_back => given_back.map(drop).map_err(Halt::at(format!("give back {id}"))),
        }
    }

    pub async fn delete(&mut self, found: &Value) -> Result<(), Halt> {
        let id = ObjectRef::of(found);
        write::delete(&self.lookup.api, &self.resource(&id)?, found)
            .await
            .map_err(Halt::at(format!("delete {id}")))
    }

    pub async fn revoke(&mut self, grant: &Value) -> Result<(), Halt> {
        self.verify_parent().await?;
        let id = ObjectRef::of(grant);
        match write::revoke(&self.lookup.api, &self.resource(&id)?, grant).await {
            Err(error) if error.is_absent() => Ok(()),
            Err(error) if error.code() == Some(403) => Err(Halt::Failed(format!(
                "{id} is no longer derived but still in force: {error}. If definition {:?} was deleted, add it \
                 again with `retired: true`",
                grant.annotation(marks::DEFINITION).unwrap_or_default()
            ))),
            revoked => revoked.map_err(Halt::at(format!("revoke {id}"))),
        }
    }

    /// A finalizer holds this grant in its old form. Once it is gone, it is made anew.
    pub async fn finish_deletion(&mut self, grant: &Value) -> Result<Turn, Halt> {
        self.revoke(grant).await?;
        self.lookup.facts.insert(ObjectRef::of(grant), None);
        Ok(Turn::Written)
    }

    async fn create(&mut self, companion: &Companion, wanted: &Value) -> Result<Turn, Halt> {
        let id = &companion.id;
        let is_repair = self.memo.lost.contains(id) || condition::was_in_place(&self.parent, id);
        self.verify_parent().await?;
        let created =
            self.lookup.api.create(&self.resource(id)?, wanted).await.map_err(failed(companion, "create"))?;
        if is_repair {
            self.repaired(id, "deleted");
        }
        Ok(self.written(id, created, "create"))
    }

    async fn replace(&mut self, companion: &Companion, found: &Value, wanted: &Value) -> Result<Turn, Halt> {
        self.verify_parent().await?;
        let created = write::recreate(&self.lookup.api, &self.resource(&companion.id)?, found, wanted).await;
        Ok(self.written(&companion.id, created.map_err(failed(companion, "replace"))?, "create"))
    }

    async fn update(
        &mut self,
        companion: &Companion,
        found: &Value,
        wanted: &Value,
        drifted: bool,
    ) -> Result<Turn, Halt> {
        self.verify_parent().await?;
        let id = &companion.id;
        let (api, resource, failed) =
            (self.lookup.api.clone(), self.resource(id)?, || failed(companion, "update"));
        let live = api.get(&resource, id.namespace.as_deref(), &id.name).await.map_err(failed())?;
        let live =
            live.filter(|live| live.resource_version() == found.resource_version()).ok_or(Halt::Stale)?;
        let is_futile =
            drifted && !write::would_change(&api, &resource, &live, wanted).await.map_err(failed())?;
        let now = match is_futile {
            true => live,
            false => write::update(&api, &resource, &live, wanted).await.map_err(failed())?,
        };
        if let Some(key) = marks::first_rewritten(&now, wanted) {
            return Ok(Turn::Fails(marks::rewritten(id, key)));
        } else if !drift::is_as_derived(&now, wanted) {
            self.memo.verified.insert(id.clone(), fingerprint(&now, wanted));
        }
        if is_futile {
            return Ok(Turn::InPlace);
        }
        // One that was stripped of all its marks comes back by way of adoption.
        if drifted || self.memo.lost.contains(id) {
            self.repaired(id, "changed");
        }
        Ok(self.written(id, now, "update"))
    }

    fn repaired(&mut self, id: &ObjectRef, how: &str) {
        METRICS.repairs.get_or_create(&[("kind", id.kind.kind.to_string())]).inc();
        self.reconciler.events.normal(&self.parent, "Repaired", &format!("Repaired {id}, which was {how}"));
    }
}
