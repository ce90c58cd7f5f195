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

use crate::companion::ParentKey;

/// The most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// A confirmed companion was changed or deleted.
    Repair,
    /// A parent was changed or deleted.
    Fresh,
    /// A parent was created. Its companions exist and nobody waits for their confirmation, so that
    /// gives way to a burst of creates, for which clients do wait.
    New,
    /// A survey found work. It runs at a bounded rate, and never beside a repair.
    Rollout,
    /// A look at the caches, which writes nothing: after a start, or a change of APIs.
    Survey,
}

/// A burst of creates has ended after this long without one.
const LULL: Duration = Duration::from_millis(100);
/// No new parent waits longer for a lull.
const LONGEST_DELAY: Duration = Duration::from_secs(5);

/// The counter keeps arrivals of one instant apart.
type Place = (Lane, Instant, u64);

#[derive(Default)]
struct State {
    /// One for each lane.
    line: [BTreeMap<Place, ParentKey>; Lane::Survey as usize + 1],
    places: HashMap<ParentKey, Place>,
    arrivals: u64,
    /// When admission, on any replica, was last seen at work.
    admitting: Option<Instant>,
    /// The lane that a pass came from, and the one it has been asked for since.
    running: HashMap<ParentKey, (Lane, Option<Lane>)>,
    timers: BTreeSet<(Instant, ParentKey)>,
    timed: HashMap<ParentKey, (Instant, Lane)>,
}

impl State {
    fn push(&mut self, key: &ParentKey, lane: Lane) {
        if let Some((_, again)) = self.running.get_mut(key) {
            *again = Some(again.map_or(lane, |asked| asked.min(lane)));
            return;
        }
        match self.places.get(key) {
            Some((queued, ..)) if *queued <= lane => return,
            Some(place) => drop(self.line[place.0 as usize].remove(place)),
            None => {}
        }
        self.arrivals += 1;
        let place = (lane, Instant::now(), self.arrivals);
        self.places.insert(key.clone(), place);
        self.line[lane as usize].insert(place, key.clone());
    }

    fn in_lane(&self, lane: Lane) -> impl DoubleEndedIterator<Item = &Place> {
        self.line[lane as usize].keys()
    }

    /// When the first new parent may have its pass.
    fn next_lull(&self) -> Option<Instant> {
        let (first, last) = (self.in_lane(Lane::New).next()?, self.in_lane(Lane::New).next_back()?);
        Some((self.admitting.unwrap_or(last.1).max(last.1) + LULL).min(first.1 + LONGEST_DELAY))
    }

    /// Returns whether any timer was due.
    fn fire_timers(&mut self) -> bool {
        let mut fired = false;
        while self.timers.first().is_some_and(|(due, _)| *due <= Instant::now()) {
            if let Some((key, (_, lane))) =
                self.timers.pop_first().and_then(|(_, key)| self.timed.remove_entry(&key))
            {
                self.push(&key, lane);
                fired = true;
            }
        }
        fired
    }

    fn pop(&mut self, lanes: &[Lane], now: Instant) -> Option<(ParentKey, Lane)> {
        let repairing = self.running.values().any(|(lane, _)| *lane == Lane::Repair);
        let open = lanes.iter().filter(|lane| match lane {
            Lane::Rollout => !repairing,
            Lane::New => self.next_lull().is_some_and(|lull| lull <= now),
            _ => true,
        });
        let place = *open.flat_map(|lane| self.in_lane(*lane)).next()?;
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
    pub fn push(&self, key: &ParentKey, lane: Lane) {
        self.state.lock().push(key, lane);
        self.changed.notify_waiters();
    }

    /// A create is under way, so this is no lull.
    pub fn note_admission(&self) {
        self.state.lock().admitting = Some(Instant::now());
    }

    /// Of two timers for one parent, the earlier stays.
    pub fn push_after(&self, key: &ParentKey, lane: Lane, delay: Duration) {
        let due = Instant::now() + delay;
        let mut state = self.state.lock();
        match state.timed.get(key) {
            Some((earlier, _)) if *earlier <= due => return,
            Some(&(later, _)) => drop(state.timers.remove(&(later, key.clone()))),
            None => {}
        }
        state.timed.insert(key.clone(), (due, lane));
        state.timers.insert((due, key.clone()));
        self.changed.notify_waiters();
    }

    /// Waits for a parent in one of these lanes. Nobody else gets it until `done`.
    pub async fn take(&self, lanes: &[Lane]) -> (ParentKey, Lane) {
        loop {
            let changed = self.changed.notified();
            let next_timer = {
                let mut state = self.state.lock();
                if state.fire_timers() {
                    self.changed.notify_waiters();
                }
                if let Some(taken) = state.pop(lanes, Instant::now()) {
                    return taken;
                }
                let lull = state.next_lull().filter(|_| lanes.contains(&Lane::New));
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
        if let Some((_, Some(lane))) = state.running.remove(key) {
            state.push(key, lane);
        }
        self.changed.notify_waiters();
    }

    /// Queued or running.
    pub fn len(&self, lane: Lane) -> usize {
        let state = self.state.lock();
        state.line[lane as usize].len() + state.running.values().filter(|(from, _)| *from == lane).count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: &[Lane] = &[Lane::Repair, Lane::Fresh, Lane::Rollout, Lane::Survey];

    fn pop(queue: &Queue) -> Option<(String, Lane)> {
        queue.state.lock().pop(ALL, Instant::now()).map(|(key, lane)| (key.to_string(), lane))
    }

    #[test]
    fn a_flood_for_one_parent_is_one_entry_in_its_most_urgent_lane() {
        let queue = Queue::default();
        queue.push(&ParentKey::from_mark("first"), Lane::Fresh);
        for lane in [Lane::Survey, Lane::Repair, Lane::Fresh].repeat(1000) {
            queue.push(&ParentKey::from_mark("flooded"), lane);
        }
        assert_eq!(pop(&queue), Some(("flooded".into(), Lane::Repair)));
        assert_eq!(pop(&queue), Some(("first".into(), Lane::Fresh)));
        assert_eq!(pop(&queue), None);
    }

    #[test]
    fn a_new_parent_waits_for_a_lull_but_not_for_ever() {
        let (mut state, start) = (State::default(), Instant::now());
        let mut arrive = |after: Duration, name: &str| {
            state.line[Lane::New as usize].insert((Lane::New, start + after, 0), ParentKey::from_mark(name));
            state.next_lull().map(|lull| lull - start)
        };
        assert_eq!(arrive(Duration::ZERO, "first"), Some(LULL));
        assert_eq!(arrive(LULL / 2, "second"), Some(LULL + LULL / 2));
        state.admitting = Some(start + LULL);
        assert_eq!(state.next_lull(), Some(start + 2 * LULL));
        state.admitting = Some(start + LONGEST_DELAY);
        assert_eq!(state.next_lull(), Some(start + LONGEST_DELAY));
        assert_eq!(state.pop(&[Lane::New], start + LULL), None);
        assert_eq!(state.pop(&[Lane::New], start + LONGEST_DELAY).unwrap().0.as_str(), "first");
    }

    #[test]
    fn a_running_parent_waits_for_its_pass_and_a_rollout_for_repairs() {
        let (queue, key) = (Queue::default(), ParentKey::from_mark("repaired"));
        queue.push(&key, Lane::Repair);
        queue.push(&ParentKey::from_mark("rolled"), Lane::Rollout);
        assert!(pop(&queue).is_some());
        queue.push(&key, Lane::Fresh);
        assert_eq!(pop(&queue), None);
        queue.done(&key);
        assert_eq!(pop(&queue), Some(("repaired".into(), Lane::Fresh)));
        assert_eq!(pop(&queue), Some(("rolled".into(), Lane::Rollout)));
    }
}
