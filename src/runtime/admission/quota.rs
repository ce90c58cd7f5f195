//! The parents that this replica has written companions for, and has not yet seen stored.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    cluster::{Change, EventType},
    model::{ParentKey, ParentKind},
    runtime::{PendingLimits, state::ParentListener},
};

struct Entry {
    requester: String,
    since: Instant,
    /// When a live read last found it absent.
    checked: Option<Instant>,
}

pub struct PendingQuota {
    entries: Mutex<HashMap<ParentKey, Entry>>,
    limits: PendingLimits,
    /// After this long the sweep has it.
    grace: Duration,
}

/// The cap that was reached.
#[derive(Debug, PartialEq, Eq)]
pub enum Full {
    Requester(usize),
    Total(usize),
}

/// Whoever has one service account in a namespace can make more, so they all count as one requester.
fn counted_as(requester: &str) -> &str {
    let is_account = requester.starts_with("system:serviceaccount:");
    requester.rsplit_once(':').filter(|_| is_account).map_or(requester, |(namespace, _)| namespace)
}

impl PendingQuota {
    pub fn new(limits: PendingLimits, grace: Duration) -> Self {
        Self { entries: Mutex::default(), limits, grace }
    }

    pub fn contains(&self, key: &ParentKey) -> bool {
        self.entries.lock().contains_key(key)
    }

    /// Counts a parent in. A retry of the same name is not counted twice. Returns whether it is new.
    pub fn enter(&self, key: &ParentKey, requester: &str, dry_run: bool) -> Result<bool, Full> {
        let (mut entries, requester) = (self.entries.lock(), counted_as(requester));
        entries.retain(|_, entry| entry.since.elapsed() < self.grace);
        let others = || entries.iter().filter(|(other, _)| *other != key);
        if others().filter(|(_, entry)| entry.requester == requester).count() >= self.limits.per_requester {
            return Err(Full::Requester(self.limits.per_requester));
        } else if others().count() >= self.limits.total {
            return Err(Full::Total(self.limits.total));
        }
        let entry = Entry { requester: requester.into(), since: Instant::now(), checked: None };
        // A parent stays counted against the user who first asked for it. Otherwise a user at the cap could
        // have a second user send the same name, be refused, and so take the entry off the first one's count.
        let anothers = entries.get(key).is_some_and(|entry| entry.requester != requester);
        Ok(!dry_run && !anothers && entries.insert(key.clone(), entry).is_none())
    }

    pub fn forget(&self, key: &ParentKey) {
        self.entries.lock().remove(key);
    }

    /// A few old entries that may only look pending because the watch lags. The caller reads them live.
    pub fn doubtful(&self, requester: Option<&str>) -> Vec<ParentKey> {
        let mut entries = self.entries.lock();
        let due =
            |entry: &Entry| entry.checked.is_none_or(|checked| checked.elapsed() > Duration::from_secs(5));
        let mut oldest: Vec<_> = entries
            .iter_mut()
            .filter(|(_, entry)| {
                due(entry) && requester.is_none_or(|name| entry.requester == counted_as(name))
            })
            .collect();
        oldest.sort_by_key(|(_, entry)| entry.since);
        oldest.truncate(8);
        oldest.iter_mut().for_each(|(_, entry)| entry.checked = Some(Instant::now()));
        oldest.into_iter().map(|(key, _)| key.clone()).collect()
    }
}

impl ParentListener for PendingQuota {
    fn parent_changed(&self, kind: &ParentKind, change: &Change) {
        if change.event_type != EventType::Deleted {
            self.forget(&ParentKey::of(kind, &change.object));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cap_holds_and_a_retry_is_not_counted_twice() {
        let quota = PendingQuota::new(PendingLimits { per_requester: 1, total: 2 }, Duration::from_secs(120));
        let enter = |name: &str, requester| quota.enter(&ParentKey::from_mark(name), requester, false);
        assert_eq!(enter("a", "tenant"), Ok(true));
        assert_eq!(enter("a", "tenant"), Ok(false));
        assert_eq!(enter("a", "neighbour"), Ok(false));
        assert_eq!(enter("b", "tenant"), Err(Full::Requester(1)));
        assert_eq!(enter("b", "neighbour"), Ok(true));
        assert_eq!(enter("c", "third"), Err(Full::Total(2)));
        quota.forget(&ParentKey::from_mark("a"));
        assert_eq!(enter("c", "third"), Ok(true));
    }
}
