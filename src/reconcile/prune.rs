//! What becomes of the objects that are marked for a living parent but no longer derived.

use jiff::Timestamp;
use serde_json::Value;

use super::{
    converge::RECHECK,
    pass::{Halt, Pass},
    sweep::{self, HOLD},
};
use crate::{
    companion::{
        Derivation, Owner, marks, release,
        state::{self, Surplus},
        sweep::is_overdue,
    },
    object::{Object, ObjectRef},
};

impl Pass<'_> {
    /// Ends the grants that are no longer derived, paused or not. Returns why any is still in force.
    pub async fn revoke_underived(
        &mut self,
        derivation: &Derivation,
        marked: &[Value],
    ) -> Result<Vec<String>, Halt> {
        let mut failures = Vec::new();
        for found in marked {
            let id = ObjectRef::of(found);
            let ends = || matches!(state::surplus(derivation, found), Surplus::Prune | Surplus::GiveBack);
            if id.kind.is_grant() && !derivation.gives(&id) && ends() && !self.is_awaited(found) {
                let revoked = self.revoke(found).await;
                failures.extend(self.note_failure(revoked)?.err());
            }
        }
        Ok(failures)
    }

    /// It may have been written for an update that is still on its way.
    fn is_awaited(&mut self, found: &Value) -> bool {
        let grace = self.lookup.config.pending_grace.0;
        let awaited = marks::is_pending(found) && !is_overdue(found, grace, Timestamp::now());
        if awaited {
            self.recheck_within(grace / 2);
        }
        awaited
    }

    /// Deals with all that `revoke_underived` has left.
    pub async fn prune(
        &mut self,
        owner: &Owner<'_>,
        derivation: &Derivation,
        in_place: &[ObjectRef],
        marked: &[Value],
    ) -> Result<(), Halt> {
        let paused = owner.object.flag(marks::PAUSED);
        let is_complete = derivation.failed.is_empty() && derivation.home.is_some();
        let (mut doomed, mut abandoned) = (Vec::new(), Vec::new());
        for found in marked.iter().filter(|found| !derivation.gives(&ObjectRef::of(found))) {
            let (is_pending, is_grant) = (marks::is_pending(found), ObjectRef::of(found).kind.is_grant());
            let fate = state::surplus(derivation, found);
            let is_revoked = is_grant && matches!(fate, Surplus::Prune | Surplus::GiveBack);
            if is_pending && !is_revoked && state::is_from_another_try(owner, found) {
                // An incomplete derivation cannot say that it is not wanted.
                abandoned.extend((is_complete && !paused && !self.is_awaited(found)).then_some(found));
            } else if is_pending && fate == Surplus::Stay {
                // A replica with another configuration wrote it. It is this parent's, so must not stay pending.
                self.confirm(owner, found).await?;
            } else if !is_revoked
                && !paused
                && state::may_prune(derivation, in_place, found)
                && !self.is_awaited(found)
            {
                match fate {
                    Surplus::Prune => doomed.push(found),
                    Surplus::GiveBack => {
                        self.verify_parent().await?;
                        self.give_back(found).await?;
                    }
                    Surplus::Unmark => {
                        self.verify_parent().await?;
                        self.unmark(found).await?;
                    }
                    Surplus::Stay => {}
                }
            }
        }
        // The watch reports each deletion, which brings the next pass for what must go later.
        for found in release::next_to_delete(&doomed) {
            self.verify_parent().await?;
            self.delete(found).await?;
        }
        if !abandoned.is_empty() {
            self.verify_parent().await?;
            let spared = sweep::discard(self.reconciler, self.key, &abandoned).await?;
            self.recheck_within(if spared.is_some() { HOLD } else { RECHECK });
        }
        Ok(())
    }

    /// For a kind that is switched off: what an older replica admitted must not stay pending.
    pub async fn confirm_underived(&mut self) -> Result<(), Halt> {
        let parent = self.parent.clone();
        let owner = Owner { kind: self.kind, key: self.key, object: &parent, home: None };
        for found in self.reconciler.marked_for(self.key) {
            if marks::is_pending(&found) && !state::is_from_another_try(&owner, &found) {
                self.confirm(&owner, &found).await?;
            }
        }
        Ok(())
    }
}
