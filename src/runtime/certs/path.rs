//! The path on which validation is served.
//!
//! A registration is stored before any API server uses it. So a replica that is called on a path
//! that it does not know reads the registration again before it refuses, and replicas need no other
//! agreement to change the path without a failed call.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use parking_lot::RwLock;
use percent_encoding::percent_decode_str;
use ring::rand::{SystemRandom, generate};
use time::OffsetDateTime;
use tokio::{
    sync::{Notify, watch},
    time::{Instant, timeout},
};

use super::CertificateError;
use crate::base::short_sha256;

const PLAIN: &str = "/validate";
const REREAD_TIMEOUT: Duration = Duration::from_secs(2);
const MOST_RETIRED: usize = 16;

pub struct ValidationPath {
    accepted: RwLock<Vec<Accepted>>,
    /// `/validate` is served although no registration names it.
    plain: AtomicBool,
    /// Asks for the registrations to be read.
    pub(super) reread: Notify,
    /// When the last finished attempt to read them began. `None` without a cluster.
    read_at: Option<watch::Sender<Instant>>,
}

struct Accepted {
    path: Vec<u8>,
    /// Set once the registration no longer names it.
    until: Option<Instant>,
}

impl ValidationPath {
    pub(super) fn new(has_cluster: bool) -> Self {
        let read_at = has_cluster.then(|| watch::Sender::new(Instant::now()));
        Self { accepted: RwLock::default(), plain: false.into(), reread: Notify::new(), read_at }
    }

    pub async fn accepts(&self, path: &str) -> bool {
        if self.knows(path) {
            return true;
        }
        let Some(read_at) = &self.read_at else { return false };
        let asked = Instant::now();
        self.reread.notify_one();
        let mut reads = read_at.subscribe();
        let _ = timeout(REREAD_TIMEOUT, reads.wait_for(|began| *began >= asked || self.knows(path))).await;
        self.knows(path)
    }

    fn knows(&self, path: &str) -> bool {
        if path == PLAIN && self.plain.load(Relaxed) {
            return true;
        }
        let path = std::borrow::Cow::from(percent_decode_str(path));
        let is_current = |entry: &Accepted| entry.until.is_none_or(|until| Instant::now() < until);
        self.accepted.read().iter().any(|entry| same(&entry.path, &path) && is_current(entry))
    }

    /// Paths that are no longer named stay for `overlap`, for API servers that lag.
    pub(super) fn set(&self, named: &[&str], overlap: Duration) {
        let now = Instant::now();
        let current = |path: &&str| Accepted { path: percent_decode_str(path).collect(), until: None };
        let mut next: Vec<Accepted> = named.iter().map(current).collect();
        let mut accepted = self.accepted.write();
        for Accepted { path, until } in accepted.drain(..) {
            let until = until.unwrap_or(now + overlap);
            if until > now && !next.iter().any(|entry| entry.path == path) {
                next.push(Accepted { path, until: Some(until) });
            }
        }
        next.truncate(named.len() + MOST_RETIRED);
        *accepted = next;
    }

    pub(super) fn allow_plain(&self, allowed: bool) {
        self.plain.store(allowed, Relaxed);
    }

    pub(super) fn was_read(&self, began: Instant) {
        if let Some(read_at) = &self.read_at {
            read_at.send_replace(began);
        }
    }
}

/// Takes the same time wherever the two differ.
fn same(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len() && a.iter().zip(b).fold(0, |sum, (a, b)| std::hint::black_box(sum | (a ^ b))) == 0
}

/// `/<unix time>-<random>/validate`. It carries its age, so nothing else has to be stored.
pub fn random(now: OffsetDateTime) -> Result<String, CertificateError> {
    let bytes = generate::<[u8; 32]>(&SystemRandom::new()).map_err(|_| "the system gave no random bytes")?;
    let secret = short_sha256(bytes.expose(), 32);
    Ok(format!("/{}-{secret}{PLAIN}", now.unix_timestamp()))
}

/// When a path that `random` gave was made.
pub fn made_at(path: &str) -> Option<OffsetDateTime> {
    let (time, secret) = path.strip_prefix('/')?.strip_suffix(PLAIN)?.split_once('-')?;
    OffsetDateTime::from_unix_timestamp(time.parse().ok()?).ok().filter(|_| secret.len() == 32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replaced_path_stays_for_the_overlap_only() {
        let gate = ValidationPath::new(false);
        let known = || ["/a/validate", "/b/validate", "/c%21/validate", PLAIN].map(|path| gate.knows(path));
        gate.set(&["/a/validate"], Duration::ZERO);
        gate.set(&["/b/validate"], Duration::ZERO);
        assert_eq!(known(), [false, true, false, false]);
        gate.set(&["/c!/validate"], Duration::from_secs(3600));
        assert_eq!(known(), [false, true, true, false]);
    }

    #[tokio::test]
    async fn an_unknown_path_waits_for_a_fresh_read() {
        let gate = ValidationPath::new(true);
        let keeper = async {
            gate.reread.notified().await;
            gate.set(&["/new/validate"], Duration::ZERO);
            gate.was_read(Instant::now());
        };
        let answers = tokio::join!(gate.accepts("/new/validate"), gate.accepts("/guess/validate"), keeper);
        assert_eq!(answers, (true, false, ()));
    }

    #[test]
    fn a_random_path_carries_its_age() {
        let now = OffsetDateTime::from_unix_timestamp(1_800_000_000).unwrap();
        assert_eq!(made_at(&random(now).unwrap()), Some(now));
        assert_ne!(random(now), random(now));
        assert_eq!([PLAIN, "/1-short/validate", "/"].map(made_at), [None; 3]);
    }
}
