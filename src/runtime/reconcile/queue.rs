//! The parents that need a pass. Each is in it at most once, so it is bounded by their number.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use crate::model::ParentKey;

/// The most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// A confirmed companion was changed or deleted.
    Repair,
    /// A parent was changed or deleted.
    Changed,
    /// A parent was created. Its companions exist and nobody waits for their confirmation, so that
    /// gives way to a burst of creates, for which clients do wait.
    Created,
    /// An input, the source of a copy, or only a status has changed. It is not held to the rate of a rollout.
    Input,
    /// A resync found work. It runs at a bounded rate, and never beside a repair.
    Rollout,
    /// A look at the caches, which writes nothing: after a start, or a change of APIs.
    Resync,
}

/// A burst of creates has ended after this long without one.
const LULL: Duration = Duration::from_millis(100);
/// No new parent waits longer for a lull.
const LONGEST_DELAY: Duration = Duration::from_secs(5);

/// The counter keeps arrivals of one instant apart.
type Place = (Priority, Instant, u64);

#[derive(Default)]
struct State {
    /// One for each priority.
    line: [BTreeMap<Place, ParentKey>; Priority::Resync as usize + 1],
    places: HashMap<ParentKey, Place>,
    arrivals: u64,
    /// When admission, on any replica, was last seen at work.
    admitting: Option<Instant>,
    /// The priority that a pass came from, and the one it has been asked for since.
    running: HashMap<ParentKey, (Priority, Option<Priority>)>,
    timers: BTreeSet<(Instant, ParentKey)>,
    timed: HashMap<ParentKey, (Instant, Priority)>,
}

impl State {
    fn push(&mut self, key: &ParentKey, priority: Priority) {
        if let Some((_, again)) = self.running.get_mut(key) {
            *again = Some(again.map_or(priority, |asked| asked.min(priority)));
            return;
        }
        match self.places.get(key) {
            Some((queued, ..)) if *queued <= priority => return,
            Some(place) => drop(self.line[place.0 as usize].remove(place)),
            None => {}
        }
        self.arrivals += 1;
        let place = (priority, Instant::now(), self.arrivals);
        self.places.insert(key.clone(), place);
        self.line[priority as usize].insert(place, key.clone());
    }

    fn with_priority(&self, priority: Priority) -> impl Iterator<Item = &Place> {
        self.line[priority as usize].keys()
    }

    /// When the first new parent may have its pass.
    fn next_lull(&self) -> Option<Instant> {
        // Not every arrival in the line is a create: a pass's own write brings its parent back.
        let (_, first, _) = *self.with_priority(Priority::Created).next()?;
        Some(self.admitting.map_or(first, |admitting| admitting + LULL).min(first + LONGEST_DELAY))
    }

    /// Returns whether any timer was due.
    fn fire_timers(&mut self) -> bool {
        let mut fired = false;
        while self.timers.first().is_some_and(|(due, _)| *due <= Instant::now()) {
            if let Some((key, (_, priority))) =
                self.timers.pop_first().and_then(|(_, key)| self.timed.remove_entry(&key))
            {
                self.push(&key, priority);
                fired = true;
            }
        }
        fired
    }

    fn pop(&mut self, priorities: &[Priority], now: Instant) -> Option<(ParentKey, Priority)> {
        let repairing = self.running.values().any(|(priority, _)| *priority == Priority::Repair);
        let open = priorities.iter().filter(|priority| match priority {
            Priority::Rollout => !repairing,
            Priority::Created => self.next_lull().is_some_and(|lull| lull <= now),
            _ => true,
        });
        let place = *open.flat_map(|priority| self.with_priority(*priority)).next()?;
        let key = self.line[place.0 as usize].remove(&place)?;
        self.places.remove(&key);
        // The pass sets a new timer if it still needs one.
        if let Some((due, _)) = self.timed.remove(&key) {
            self.timers.remove(&(due, key.clone()));
        }
        self.running.insert(key.clone(), (place.0, None));
        Some((key, place.0))
    }
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    changed: Notify,
}

impl Queue {
    pub fn push(&self, key: &ParentKey, priority: Priority) {
        self.state.lock().push(key, priority);
        self.changed.notify_waiters();
    }

    /// A create is under way, so this is no lull.
    pub fn note_admission(&self) {
        self.state.lock().admitting = Some(Instant::now());
    }

    /// Of two timers for one parent, the earlier stays.
    pub fn push_after(&self, key: &ParentKey, priority: Priority, delay: Duration) {
        let due = Instant::now() + delay;
        let mut state = self.state.lock();
        match state.timed.get(key) {
            Some((earlier, _)) if *earlier <= due => return,
            Some(&(later, _)) => drop(state.timers.remove(&(later, key.clone()))),
            None => {}
        }
        state.timed.insert(key.clone(), (due, priority));
        state.timers.insert((due, key.clone()));
        self.changed.notify_waiters();
    }

    /// Waits for a parent in one of these priorities. Nobody else gets it until `done`.
    pub async fn take(&self, priorities: &[Priority]) -> (ParentKey, Priority) {
        loop {
            let changed = self.changed.notified();
            let next_timer = {
                let mut state = self.state.lock();
                if state.fire_timers() {
                    self.changed.notify_waiters();
                }
                if let Some(taken) = state.pop(priorities, Instant::now()) {
                    return taken;
                }
                let lull = state.next_lull().filter(|_| priorities.contains(&Priority::Created));
                state.timers.first().map(|(due, _)| *due).into_iter().chain(lull).min()
            };
            match next_timer {
                Some(due) => drop(timeout_at(due, changed).await),
                None => changed.await,
            }
        }
    }

    pub fn done(&self, key: &ParentKey) {
        let mut state = self.state.lock();
        if let Some((_, Some(priority))) = state.running.remove(key) {
            state.push(key, priority);
        }
        self.changed.notify_waiters();
    }

    /// Queued or running.
    pub fn len(&self, priority: Priority) -> usize {
        let state = self.state.lock();
        state.line[priority as usize].len()
            + state.running.values().filter(|(from, _)| *from == priority).count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: &[Priority] = &[Priority::Repair, Priority::Changed, Priority::Rollout, Priority::Resync];

    fn pop(queue: &Queue) -> Option<(String, Priority)> {
        queue.state.lock().pop(ALL, Instant::now()).map(|(key, priority)| (key.to_string(), priority))
    }

    #[test]
    fn a_flood_for_one_parent_is_one_entry_in_its_most_urgent_priority() {
        let queue = Queue::default();
        queue.push(&ParentKey::from_mark("first"), Priority::Changed);
        for priority in [Priority::Resync, Priority::Repair, Priority::Changed].repeat(1000) {
            queue.push(&ParentKey::from_mark("flooded"), priority);
        }
        assert_eq!(pop(&queue), Some(("flooded".into(), Priority::Repair)));
        assert_eq!(pop(&queue), Some(("first".into(), Priority::Changed)));
        assert_eq!(pop(&queue), None);
    }

    #[test]
    fn a_new_parent_waits_for_a_lull_but_not_for_ever() {
        let (mut state, start) = (State::default(), Instant::now());
        state.admitting = Some(start);
        let mut arrive = |after: Duration, name: &str| {
            state.line[Priority::Created as usize]
                .insert((Priority::Created, start + after, 0), ParentKey::from_mark(name));
            state.next_lull().map(|lull| lull - start)
        };
        assert_eq!(arrive(Duration::ZERO, "first"), Some(LULL));
        assert_eq!(arrive(LULL / 2, "back after its own write"), Some(LULL));
        state.admitting = Some(start + LULL);
        assert_eq!(state.next_lull(), Some(start + 2 * LULL));
        state.admitting = Some(start + LONGEST_DELAY);
        assert_eq!(state.next_lull(), Some(start + LONGEST_DELAY));
        assert_eq!(state.pop(&[Priority::Created], start + LULL), None);
        assert_eq!(state.pop(&[Priority::Created], start + LONGEST_DELAY).unwrap().0.as_str(), "first");
    }

    #[test]
    fn a_running_parent_waits_for_its_pass_and_a_rollout_for_repairs() {
        let (queue, key) = (Queue::default(), ParentKey::from_mark("repaired"));
        queue.push(&key, Priority::Repair);
        queue.push(&ParentKey::from_mark("rolled"), Priority::Rollout);
        assert!(pop(&queue).is_some());
        queue.push(&key, Priority::Changed);
        assert_eq!(pop(&queue), None);
        queue.done(&key);
        assert_eq!(pop(&queue), Some(("repaired".into(), Priority::Changed)));
        assert_eq!(pop(&queue), Some(("rolled".into(), Priority::Rollout)));
    }
}
