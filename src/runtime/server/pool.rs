//! A bounded supply, of connections or of bytes, that slow holders cannot exhaust: when it runs out,
//! the holder that has been quiet longest loses its share. Refusing the newcomer instead would let
//! anyone lock the API server out by holding on.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::Notify;

pub struct Pool {
    capacity: usize,
    epoch: Instant,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    used: usize,
    next_id: u64,
    shares: BTreeMap<u64, (usize, Arc<Holder>)>,
}

#[derive(Default)]
struct Holder {
    pins: AtomicUsize,
    /// Microseconds after the pool's epoch.
    touched: AtomicU64,
    evicted: Notify,
}

/// A part of the supply, given back on drop.
pub struct Share {
    pool: Arc<Pool>,
    id: u64,
    holder: Arc<Holder>,
}

/// While it lives, its share cannot be evicted.
pub struct Pinned<'a>(&'a Share);

impl Pool {
    pub fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self { capacity, epoch: Instant::now(), ledger: Mutex::default() })
    }

    /// `None` if pinned shares leave no room.
    pub fn take(self: &Arc<Self>, amount: usize) -> Option<Share> {
        let holder = Arc::new(Holder { touched: self.now().into(), ..Holder::default() });
        let mut ledger = self.ledger.lock();
        let id = ledger.next_id;
        ledger.next_id += 1;
        ledger.shares.insert(id, (0, holder.clone()));
        ledger.grow(id, amount, self.capacity).then(|| Share { pool: self.clone(), id, holder })
    }

    pub fn evict_quietest(&self) {
        self.ledger.lock().evict_quietest();
    }

    fn now(&self) -> u64 {
        self.epoch.elapsed().as_micros().try_into().unwrap_or(u64::MAX)
    }
}

impl Ledger {
    /// False if the share itself had to go.
    fn grow(&mut self, id: u64, amount: usize, capacity: usize) -> bool {
        let Some((held, _)) = self.shares.get_mut(&id) else { return false };
        *held += amount;
        self.used += amount;
        while self.used > capacity {
            if self.evict_quietest().is_none_or(|evicted| evicted == id) {
                self.remove(id);
                return false;
            }
        }
        true
    }

    fn evict_quietest(&mut self) -> Option<u64> {
        let unpinned = self.shares.iter().filter(|(_, (_, holder))| holder.pins.load(Relaxed) == 0);
        let (&id, (_, holder)) = unpinned.min_by_key(|(_, (_, holder))| holder.touched.load(Relaxed))?;
        holder.evicted.notify_one();
        self.remove(id);
        Some(id)
    }

    fn remove(&mut self, id: u64) {
        if let Some((held, _)) = self.shares.remove(&id) {
            self.used -= held;
        }
    }
}

impl Share {
    /// False if this share is, or has to be, the one evicted.
    pub fn grow(&self, amount: usize) -> bool {
        self.pool.ledger.lock().grow(self.id, amount, self.pool.capacity)
    }

    pub fn touch(&self) {
        self.holder.touched.store(self.pool.now(), Relaxed);
    }

    pub fn quiet_for(&self) -> Duration {
        Duration::from_micros(self.pool.now().saturating_sub(self.holder.touched.load(Relaxed)))
    }

    pub fn pin(&self) -> Pinned<'_> {
        self.holder.pins.fetch_add(1, Relaxed);
        Pinned(self)
    }

    /// The holder must then let go of what the share stood for.
    pub async fn evicted(&self) {
        self.holder.evicted.notified().await;
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.pool.ledger.lock().remove(self.id);
    }
}

impl Drop for Pinned<'_> {
    fn drop(&mut self) {
        self.0.holder.pins.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn is_evicted(share: &Share) -> bool {
        share.evicted().now_or_never().is_some()
    }

    #[test]
    fn the_quietest_unpinned_share_makes_room() {
        let pool = Pool::new(3);
        let shares = [1, 1, 1].map(|amount| pool.take(amount).unwrap());
        let _busy = shares[0].pin();
        let newcomer = pool.take(1).unwrap();
        assert_eq!(shares.each_ref().map(is_evicted), [false, true, false]);
        assert!(!shares[1].grow(0));
        assert!(!is_evicted(&newcomer));
    }

    #[test]
    fn pinned_shares_turn_a_newcomer_away_until_they_are_dropped() {
        let pool = Pool::new(10);
        let first = pool.take(8).unwrap();
        let busy = first.pin();
        assert!(pool.take(3).is_none());
        assert!(!pool.take(2).unwrap().grow(1));
        drop(busy);
        drop(first);
        assert_eq!(pool.ledger.lock().used, 0);
        assert!(pool.take(10).is_some());
    }
}
