//! What the reconciler remembers about one parent between passes. Losing it costs only extra calls.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde_json::Value;
use tokio::time::Instant;

use crate::{
    base::ObjectRef,
    model::{Progress, plan::repair::Verified},
};

/// The same write this many times, each soon after the last, means that someone keeps undoing it.
const FIGHT_REPEATS: u32 = 10;
const SOON: Duration = Duration::from_secs(10);

/// Why a parent that its watch does not list needs a pass.
#[derive(Clone)]
pub enum Unlisted {
    /// It has been deleted, or has lost the labels that the watch selects. This is how it was last seen.
    Left(Arc<Value>),
    /// It has companions or the finalizer, from a time when it was listed.
    Stray,
}

#[derive(Default)]
pub struct Memo {
    pub unlisted: Option<Unlisted>,
    /// The generation of a parent whose status would not keep the condition.
    pub unkept_condition: Option<Value>,
    /// For a parent without the condition: the problems that its last Event named.
    pub announced: Option<String>,
    /// When a Namespace whose gate is still closed was first seen to have all its companions.
    pub prepared: Option<Instant>,
    pub broken_rules: Vec<String>,
    pub failures: u32,
    conflicts: u32,
    /// When the last failed pass ended.
    pub last_pass: Option<Instant>,
    /// Companions that the watch saw go.
    pub lost: Vec<ObjectRef>,
    pub verified: Verified,
    /// A status write that the parent's CRD pruned: the version after it, and its plain fields.
    pub pruned_status: Option<String>,
    /// The fingerprint of the last `ParentHooks::upkeep` that succeeded.
    pub upkeep: Option<String>,
    /// For the gauges: why the parent is not ready, and whether it is paused.
    pub unready: Option<Progress>,
    pub paused: bool,
    /// The latest write of each sort, such as "update Service home/vpn".
    writes: BTreeMap<String, Repeats>,
}

struct Repeats {
    /// Stands for what was written. A write of something else is no repeat.
    content: String,
    count: u32,
    /// The last write, plus the pause that followed it.
    resumes: Instant,
}

fn doubling(first: Duration, times: u32, most: Duration) -> Duration {
    first.saturating_mul(1 << times.min(16)).min(most)
}

impl Memo {
    pub fn is_blank(&self) -> bool {
        let counts = self.failures == 0 && self.conflicts == 0;
        let lists = self.lost.is_empty() && self.verified.is_empty() && self.writes.is_empty();
        let gauged = self.unready.is_some() || self.paused || !self.broken_rules.is_empty();
        let declared = self.unlisted.is_none() && self.unkept_condition.is_none() && self.announced.is_none();
        counts
            && lists
            && declared
            && !gauged
            && self.prepared.is_none()
            && self.pruned_status.is_none()
            && self.upkeep.is_none()
    }

    /// Takes the memo out for a pass. What the gauges count stays behind, so that they do not flicker.
    pub fn lend(&mut self) -> Self {
        let shown = Self {
            failures: self.failures,
            unready: self.unready,
            paused: self.paused,
            broken_rules: self.broken_rules.clone(),
            ..Self::default()
        };
        std::mem::replace(self, shown)
    }

    pub fn after_success(&mut self) {
        (self.failures, self.conflicts, self.prepared) = (0, 0, None);
        self.lost.clear();
    }

    pub fn forget_old_writes(&mut self) {
        self.writes.retain(|_, repeats| repeats.resumes.elapsed() < SOON);
    }

    /// Trellis has removed this object itself, so writing it again later is no repeat.
    pub fn forget_writes_to(&mut self, id: &ObjectRef) {
        let target = format!(" {id}");
        self.writes.retain(|write, _| !write.ends_with(&target));
    }

    /// The last pass met nothing that it had not expected.
    pub fn is_untroubled(&self) -> bool {
        self.failures == 0
            && self.conflicts == 0
            && self.unready != Some(Progress::Failed)
            && self.lost.is_empty()
    }

    /// How often this write has been made in quick succession.
    pub fn repeats(&self, write: &str, content: &str) -> u32 {
        self.writes.get(write).filter(|last| last.content == content).map_or(0, |last| last.count)
    }

    pub fn is_failing(&self) -> bool {
        self.failures > 0 || self.unready == Some(Progress::Failed)
    }

    /// Returns how long to wait.
    pub fn after_failure(&mut self) -> Duration {
        self.failures = self.failures.saturating_add(1);
        self.last_pass = Some(Instant::now());
        doubling(Duration::from_millis(250), self.failures, Duration::from_secs(20))
    }

    pub fn after_conflict(&mut self) -> Duration {
        self.conflicts = self.conflicts.saturating_add(1);
        doubling(Duration::from_millis(10), self.conflicts, Duration::from_secs(10))
    }

    /// Counts a write. Returns whether it has become a fight, so that the next one has to wait.
    pub fn wrote(&mut self, write: &str, content: &str, now: Instant) -> bool {
        let is_repeat = |last: &&Repeats| last.content == content && now.duration_since(last.resumes) < SOON;
        let count = self.writes.get(write).filter(is_repeat).map_or(1, |last| last.count.saturating_add(1));
        let pause = count
            .checked_sub(FIGHT_REPEATS)
            .map(|over| doubling(Duration::from_secs(5), over, Duration::from_secs(300)));
        let resumes = now + pause.unwrap_or_default();
        self.writes.insert(write.into(), Repeats { content: content.into(), count, resumes });
        pause.is_some()
    }

    /// How long this write still has to wait. One with new content never does.
    pub fn backoff_remaining(&self, write: &str, content: &str, now: Instant) -> Option<Duration> {
        let last = self.writes.get(write).filter(|last| last.content == content)?;
        Some(last.resumes.duration_since(now)).filter(|left| !left.is_zero())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quick_repeats_become_a_fight_whose_pauses_grow_until_it_ends() {
        let (mut memo, mut now) = (Memo::default(), Instant::now());
        for _ in 1..FIGHT_REPEATS {
            assert!(!memo.wrote("update", "a", now));
        }
        for seconds in [5, 10, 20] {
            assert!(memo.wrote("update", "a", now));
            assert_eq!(memo.backoff_remaining("update", "a", now), Some(Duration::from_secs(seconds)));
            assert_eq!(memo.backoff_remaining("update", "b", now), None);
            now += Duration::from_secs(seconds);
            assert_eq!(memo.backoff_remaining("update", "a", now), None);
        }
        assert!(!memo.wrote("update", "a", now + SOON));
    }

    #[test]
    fn following_a_parent_that_changes_often_is_no_fight() {
        let mut memo = Memo::default();
        assert!((0..100).all(|version| !memo.wrote("update", &version.to_string(), Instant::now())));
    }
}
