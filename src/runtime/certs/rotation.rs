//! Which CA signs and which are published, decided without I/O.
//!
//! The Secret holds only the newest CA. A replica publishes it beside the one that it signs with,
//! changes over after `overlap`, and drops all others once no bundle has changed for three times that.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use time::OffsetDateTime;

use super::{
    CertificateError,
    settings::Certificates,
    x509::{Authority, Bundle, Certificate, Leaf},
};

/// Beside the CAs that this replica needs.
const MOST_OTHERS: usize = 8;

pub struct Rotation {
    settings: Certificates,
    newest: Option<Arc<Authority>>,
    signer: Option<Arc<Authority>>,
    /// Since when every bundle has held `newest`.
    published_since: Option<OffsetDateTime>,
    /// What the bundles held when they last held anything, and since when.
    seen: (Bundle, OffsetDateTime),
    /// The last leaf, its CA and its names.
    issued: Option<(Certificate, Certificate, BTreeSet<String>)>,
}

impl Rotation {
    pub fn new(settings: Certificates) -> Self {
        let seen = (Bundle::new(), OffsetDateTime::UNIX_EPOCH);
        Self { settings, newest: None, signer: None, published_since: None, seen, issued: None }
    }

    /// Takes the CA that the Secret holds.
    pub fn adopt(&mut self, stored: Authority, now: OffsetDateTime) {
        if self.newest.as_ref().is_none_or(|newest| newest.certificate != stored.certificate) {
            self.newest = Some(Arc::new(stored));
            self.published_since = None;
            self.seen.1 = now;
        }
    }

    /// Takes the bundles that the registrations hold.
    pub fn observe(&mut self, bundles: &[&Bundle], now: OffsetDateTime) {
        let holds_newest = |bundle: &&Bundle| {
            self.newest.as_ref().is_some_and(|newest| bundle.contains(&newest.certificate))
        };
        let published = !bundles.is_empty() && bundles.iter().all(holds_newest);
        self.published_since = published.then(|| self.published_since.unwrap_or(now));
        let all: Bundle = bundles.iter().copied().flatten().cloned().collect();
        if !all.is_empty() && all != self.seen.0 {
            self.seen = (all, now);
        }
    }

    /// What a registration that holds `found` should hold.
    pub fn bundle(&self, found: &Bundle, now: OffsetDateTime) -> Bundle {
        let own = [&self.newest, &self.signer].into_iter().flatten().map(|ca| ca.certificate.clone());
        let mut needed: Bundle = own.collect();
        let is_settled = self.published_for(3 * self.settings.overlap.0, now)
            && now - self.seen.1 >= 3 * self.settings.overlap.0;
        if is_settled {
            return needed;
        }
        if needed.is_subset(found) {
            return found.clone();
        }
        // Another replica may still sign with one of these.
        let others: Vec<_> = found.union(&self.seen.0).filter(|ca| ca.not_after > now).collect();
        needed.extend(others.into_iter().rev().take(MOST_OTHERS).cloned());
        needed
    }

    /// A new leaf, if the last one is due or no longer fits.
    pub fn renew(
        &mut self,
        hosts: &BTreeSet<String>,
        now: OffsetDateTime,
    ) -> Result<Option<Leaf>, CertificateError> {
        let is_unusable = self.signer.as_ref().is_none_or(|signer| signer.certificate.not_after <= now);
        if is_unusable || self.published_for(self.settings.overlap.0, now) {
            self.signer.clone_from(&self.newest);
        }
        let Some(signer) = self.signer.as_ref().filter(|_| !hosts.is_empty()) else { return Ok(None) };
        let lifetime = self.settings.leaf_lifetime.0;
        if let Some((leaf, ca, named)) = &self.issued {
            let cannot_extend = leaf.not_after == ca.not_after;
            if *ca == signer.certificate && named == hosts && (cannot_extend || !leaf.is_due(lifetime, now)) {
                return Ok(None);
            }
        }
        let leaf = signer.issue(hosts, lifetime, now)?;
        self.issued = Some((leaf.certificate.clone(), signer.certificate.clone(), hosts.clone()));
        Ok(Some(leaf))
    }

    pub fn signer(&self) -> Option<&Certificate> {
        self.signer.as_ref().map(|signer| &signer.certificate)
    }

    fn published_for(&self, time: Duration, now: OffsetDateTime) -> bool {
        self.published_since.is_some_and(|since| now - since >= time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One replica and one bundle, with the default overlap of five minutes.
    struct ClusterState {
        rotation: Rotation,
        bundle: Bundle,
    }

    fn minute(count: i64) -> OffsetDateTime {
        OffsetDateTime::from_unix_timestamp(1_800_000_000 + count * 60).unwrap()
    }

    impl ClusterState {
        fn new() -> Self {
            Self { rotation: Rotation::new(Certificates::default()), bundle: Bundle::new() }
        }

        fn store_ca(&mut self, at: i64) -> Certificate {
            let ca = Authority::generate(Certificates::default().ca_lifetime.0, minute(at)).unwrap();
            let certificate = ca.certificate.clone();
            self.rotation.adopt(ca, minute(at));
            certificate
        }

        /// True if it made a leaf.
        fn pass(&mut self, at: i64) -> bool {
            self.rotation.observe(&[&self.bundle], minute(at));
            let leaf = self.rotation.renew(&["hook.ops.svc".into()].into(), minute(at)).unwrap();
            self.bundle = self.rotation.bundle(&self.bundle, minute(at));
            self.rotation.observe(&[&self.bundle], minute(at));
            leaf.is_some()
        }
    }

    #[test]
    fn a_new_ca_is_published_then_signs_then_stands_alone() {
        let mut replica = ClusterState::new();
        let old = replica.store_ca(0);
        assert!(replica.pass(0));
        let new = replica.store_ca(100);
        for (at, renews, signer, published) in [
            (100, false, &old, vec![&old, &new]),
            (104, false, &old, vec![&old, &new]),
            (105, true, &new, vec![&old, &new]),
            (114, false, &new, vec![&old, &new]),
            (115, false, &new, vec![&new]),
        ] {
            assert_eq!(replica.pass(at), renews, "minute {at}");
            assert_eq!(replica.rotation.signer(), Some(signer), "minute {at}");
            assert_eq!(Vec::from_iter(&replica.bundle), published, "minute {at}");
        }
    }

    #[test]
    fn a_bundle_wiped_in_a_rotation_gets_back_the_ca_that_others_may_use() {
        let mut replica = ClusterState::new();
        let old = replica.store_ca(0);
        replica.pass(0);
        let new = replica.store_ca(100);
        replica.pass(100);
        replica.pass(105);
        replica.bundle.clear();
        replica.pass(106);
        assert_eq!(replica.bundle, [old, new].into());
    }

    #[test]
    fn a_ca_that_could_not_be_published_does_not_sign() {
        let mut replica = ClusterState::new();
        let old = replica.store_ca(0);
        replica.pass(0);
        replica.store_ca(100);
        for at in [100, 200, 7000] {
            replica.bundle = [old.clone()].into();
            // Two thirds of the leaf's seven days end at minute 6720.
            assert_eq!(replica.pass(at), at == 7000);
            assert_eq!(replica.rotation.signer(), Some(&old));
        }
    }
}
