//! What the reconciler remembers about one parent between passes. Losing it costs only extra calls.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::Instant;

use crate::object::ObjectRef;

/// This many repairs of one companion, each soon after the last, are a fight.
const FIGHT_REPAIRS: u32 = 10;
const SOON: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Memo {
    pub failures: u32,
    conflicts: u32,
    /// When the last failed pass ended.
    pub last_pass: Option<Instant>,
    /// Companions that the watch saw go.
    pub lost: Vec<ObjectRef>,
    /// Objects that look drifted but that a write would not change: their version, and what was wanted.
    pub verified: BTreeMap<ObjectRef, String>,
    /// A status write that the parent's CRD pruned: the version after it, and its plain fields.
    pub pruned_status: Option<String>,
    /// The checksums that the controller managers were last given.
    pub checksums: Option<String>,
    repairs: BTreeMap<ObjectRef, Repairs>,
}

struct Repairs {
    count: u32,
    /// The last repair, plus the pause that followed it.
    resumes: Instant,
}

fn doubling(first: Duration, times: u32, most: Duration) -> Duration {
    first.saturating_mul(1 << times.min(16)).min(most)
}

impl Memo {
    pub fn is_blank(&self) -> bool {
        let counts = self.failures == 0 && self.conflicts == 0;
        let lists = self.lost.is_empty() && self.verified.is_empty() && self.repairs.is_empty();
        counts && lists && self.pruned_status.is_none() && self.checksums.is_none()
    }

    pub fn after_success(&mut self) {
        (self.failures, self.conflicts) = (0, 0);
        self.lost.clear();
        self.repairs.retain(|_, repairs| repairs.resumes.elapsed() < SOON);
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

    /// Counts a repair. Returns whether the next one has to wait.
    pub fn repaired(&mut self, id: &ObjectRef, now: Instant) -> bool {
        let recent = self.repairs.get(id).filter(|repairs| now.duration_since(repairs.resumes) < SOON);
        let count = recent.map_or(1, |repairs| repairs.count.saturating_add(1));
        let pause = count
            .checked_sub(FIGHT_REPAIRS)
            .map(|over| doubling(Duration::from_secs(5), over, Duration::from_secs(300)));
        self.repairs.insert(id.clone(), Repairs { count, resumes: now + pause.unwrap_or_default() });
        pause.is_some()
    }

    /// How long repairs of this companion are still paused.
    pub fn truce(&self, id: &ObjectRef, now: Instant) -> Option<Duration> {
        Some(self.repairs.get(id)?.resumes.duration_since(now)).filter(|left| !left.is_zero())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::SERVICE;

    #[test]
    fn quick_repairs_become_a_fight_whose_pauses_grow_until_it_ends() {
        let (mut memo, id, mut now) = (Memo::default(), SERVICE.named(Some("home"), "vpn"), Instant::now());
        for _ in 1..FIGHT_REPAIRS {
            assert!(!memo.repaired(&id, now));
        }
        for seconds in [5, 10, 20] {
            assert!(memo.repaired(&id, now));
            assert_eq!(memo.truce(&id, now), Some(Duration::from_secs(seconds)));
            now += Duration::from_secs(seconds);
            assert_eq!(memo.truce(&id, now), None);
        }
        assert!(!memo.repaired(&id, now + SOON));
    }
}
