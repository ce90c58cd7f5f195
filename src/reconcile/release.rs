//! Release: a deleted parent's companions go, or stay without their marks.

use std::{collections::BTreeSet, time::Duration};

use serde_json::Value;

use super::pass::{Halt, Pass, Report};
use crate::{
    cluster::api::{CRDS, NAMESPACES, Query, Resource},
    companion::{Derivation, Owner, claim, condition::Progress, marks, release},
    config::is_builtin,
    object::{NAMESPACE, Object, ObjectRef},
};

/// Watches report what a release waits for. This is for the event that gets lost.
const RECHECK: Duration = Duration::from_secs(10);

impl Pass<'_> {
    /// Returns what the release still waits for. `None` means that the finalizer can go.
    pub async fn release(&mut self) -> Result<Option<Report>, Halt> {
        if self.kind.held_finalizers(&self.parent, &self.lookup.config).is_empty() {
            return Ok(None);
        }
        let derives = self.kind.derives(&self.lookup.config);
        match self.release_companions(!derives).await {
            // The chart takes a kind's permissions away with its switch. Its companions just stay.
            Err(Halt::Failed(cause)) if !derives => {
                tracing::warn!(parent = %self.key, cause, "companions of a kind that is switched off keep their marks");
                Ok(None)
            }
            Ok(waits) if !waits.is_empty() => {
                self.recheck_within(RECHECK);
                Ok(Some(Report::new(Progress::Terminating, waits)))
            }
            other => other.map(|_| None),
        }
    }

    /// Returns what it still waits for.
    async fn release_companions(&mut self, switched_off: bool) -> Result<Vec<String>, Halt> {
        let (parent, mut marked) = (self.parent.clone(), self.reconciler.marked_for(self.key));
        let hints = self.hints();
        let home = self.home_name(&hints, &marked);
        let owner = Owner { kind: self.kind, key: self.key, object: &parent, home: home.as_deref() };
        let home_id = owner.own_namespace().map(|home| NAMESPACE.named(None, home));
        self.verify_parent().await?;
        self.complete(&mut marked, &hints, home_id.as_ref()).await?;

        let found = home_id.as_ref().and_then(|id| self.lookup.found(id)).cloned();
        // Where another controller owns the home, only its keep mark counts.
        let is_derived = home_id.as_ref().is_some_and(|id| hints.gives(id));
        let own =
            found.as_ref().filter(|found| is_derived || owner.has_marked(found) || marks::is_kept(found));
        let leave_all = switched_off || self.crd_is_going().await?;
        if !leave_all && let Some(resident) = self.resident(&owner, found.as_ref()).await? {
            // This can last, and the home is in use meanwhile, so its companions and grants are kept right.
            let waits = format!("It waits until its namespace holds no Shoot, such as {resident}");
            return Ok([waits].into_iter().chain(self.converge().await?.problems).collect());
        }
        let is_side_effect = leave_all || self.goes_with_its_namespace(found.as_ref()).await?;
        let keep = release::keeps(&owner, own, is_side_effect);
        let fates = release::fates(&owner, &marked, keep, &self.lookup.own_namespace);
        for grant in fates.revoke {
            let goes_anyway =
                |home: &&Value| release::is_namespace(home) && grant.namespace() == Some(home.name());
            match self.revoke(grant).await {
                Err(Halt::Failed(_)) if fates.delete.iter().any(goes_anyway) => {}
                revoked => revoked?,
            }
        }
        for found in fates.give_back {
            self.give_back(found).await?;
        }
        for found in fates.unmark {
            self.unmark(found).await?;
        }
        // The home goes last: its keep mark is the reason for all this, should a pass be cut short.
        if let Some(home) = own.filter(|home| keep && marked.contains(home)) {
            self.unmark(home).await?;
        }
        Ok(self.delete_in_order(&fates.delete).await?.into_iter().collect())
    }

    /// Deleting a Project's namespace deletes the Shoots in it, which nobody means as "delete every control
    /// plane". A home that is going already was released before that.
    async fn goes_with_its_namespace(&self, home: Option<&Value>) -> Result<bool, Halt> {
        let Some(namespace) =
            self.parent.namespace().filter(|_| home.is_some_and(|home| !home.is_deleting()))
        else {
            return Ok(false);
        };
        let found = self.lookup.api.get_metadata(&NAMESPACES, namespace).await;
        Ok(found.map_err(Halt::at("read the parent's namespace"))?.is_none_or(|found| found.is_deleting()))
    }

    /// For a migration, which leaves the parent. Returns what it still waits for.
    pub async fn delete_companions(&mut self) -> Result<Option<String>, Halt> {
        let (mut marked, hints) = (self.reconciler.marked_for(self.key), self.hints());
        self.verify_parent().await?;
        self.complete(&mut marked, &hints, None).await?;
        let doomed = marked
            .iter()
            .filter(|found| !claim::is_protected(&ObjectRef::of(found), &self.lookup.own_namespace));
        let (borrowed, doomed): (Vec<_>, Vec<_>) =
            doomed.filter(|found| !release::is_namespace(found)).partition(|found| marks::is_borrowed(found));
        for found in borrowed {
            self.give_back(found).await?;
        }
        let waits = self.delete_in_order(&doomed).await?;
        if waits.is_some() {
            self.recheck_within(RECHECK);
        }
        Ok(waits)
    }

    /// Marks alone decide what is released. The derivation only says where else to look, since a
    /// cache lags and misses what has lost its label.
    fn hints(&mut self) -> Derivation {
        self.lookup.cluster_identity = Some("any".into());
        let mut hints = self.lookup.derive(self.kind, &self.parent);
        if hints.home.is_none() {
            (self.kind.lifecycle.derive)(&self.parent, &self.lookup.context(), &mut hints);
        }
        hints
    }

    fn home_name(&self, hints: &Derivation, marked: &[Value]) -> Option<String> {
        let built_in = |found: &&Value| found.annotation(marks::DEFINITION).is_none_or(is_builtin);
        let by_marks = || {
            marked
                .iter()
                .filter(|found| release::is_namespace(found) && !marks::is_pending(found))
                .find(built_in)
        };
        let recorded = self.parent.text("/status/technicalID").or(self.parent.text("/spec/namespace"));
        hints.home.clone().or_else(|| by_marks().map(Object::name).or(recorded).map(Into::into))
    }

    /// Reads the home and the hinted objects that the caches lack, and adds those with our marks.
    async fn complete(
        &mut self,
        marked: &mut Vec<Value>,
        hints: &Derivation,
        home: Option<&ObjectRef>,
    ) -> Result<(), Halt> {
        marked.retain(|found| Some(&ObjectRef::of(found)) != home);
        let known: BTreeSet<_> = marked.iter().map(ObjectRef::of).collect();
        let hinted = hints.companions.iter().map(|companion| &companion.id).chain(home);
        self.lookup.fetch(hinted.filter(|id| !known.contains(id)).cloned().collect()).await?;
        let ours = |found: &&Value| marks::parent_of(found) == Some(self.key.as_str());
        marked.extend(self.lookup.facts.values().flatten().filter(ours).cloned());
        // A group that is switched off is someone else's now, and its permissions may be gone.
        let builtins = &self.lookup.config.builtins;
        marked.retain(|found| {
            !found.annotation(marks::DEFINITION).is_some_and(|definition| builtins.disown(definition))
        });
        Ok(())
    }

    /// Removing a CRD deletes all its objects, which nobody means as "delete every namespace".
    async fn crd_is_going(&self) -> Result<bool, Halt> {
        let crd = self.lookup.api.get_metadata(&CRDS, &Resource::of_parent(self.kind).qualified_name()).await;
        Ok(crd.map_err(Halt::at("read the parent's CRD"))?.is_some_and(|crd| crd.is_deleting()))
    }

    /// The name of a parent that still lives in the home.
    async fn resident(&self, owner: &Owner<'_>, home: Option<&Value>) -> Result<Option<String>, Halt> {
        let anothers = home.and_then(marks::parent_of).is_some_and(|parent| parent != self.key.as_str());
        let kind = self.kind.lifecycle.home.as_ref().and_then(|home| home.residents);
        let Some((kind, home)) = kind.zip(owner.home).filter(|_| !anothers) else { return Ok(None) };
        let query = Query { namespace: Some(home), metadata_only: true, limit: Some(1), ..Query::default() };
        let residents = self
            .lookup
            .api
            .list(&Resource::of_parent(kind), query)
            .await
            .map_err(Halt::at("list its Shoots"))?;
        Ok(residents.first().map(|resident| resident.name().into()))
    }

    /// Deletes as far as it can without waiting, and returns what it waits for.
    async fn delete_in_order(&mut self, objects: &[&Value]) -> Result<Option<String>, Halt> {
        let mut left = objects.to_vec();
        while !left.is_empty() {
            let due = release::next_to_delete(&left);
            for found in &due {
                self.delete(found).await?;
            }
            let ids: BTreeSet<_> = due.iter().map(|found| ObjectRef::of(found)).collect();
            self.lookup.fetch(ids.clone()).await?;
            let lingers = |found: &&&Value| {
                self.lookup.found(&ObjectRef::of(found)).is_some_and(|live| live.uid() == found.uid())
            };
            if let Some(found) = due.iter().find(lingers) {
                return Ok(Some(format!("It waits until {} is gone", ObjectRef::of(found))));
            }
            let went = |found: &Value| ids.contains(&ObjectRef::of(found));
            left.retain(|found| {
                !went(found)
                    && found.namespace().is_none_or(|name| !ids.contains(&NAMESPACE.named(None, name)))
            });
        }
        Ok(None)
    }
}
