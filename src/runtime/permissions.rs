//! All that Trellis's service account must be allowed to do. `doctor` asks for each, and a test holds the
//! chart's roles against them.

use super::certs::secret;
use crate::{
    base::{
        ACCESS_REVIEWS, CRDS, EVENTS, LEASES, MUTATING, REGISTRATION_NAME, Resource, SECRETS, VALIDATING,
    },
    cluster::lease,
    model::{Catalog, Permission, Reach},
};

/// `has_own_ca`: Trellis makes its certificates itself.
pub fn permissions(catalog: &Catalog, has_own_ca: bool) -> Vec<Permission> {
    let own_object = |resource: &Resource, name: &str| {
        let kept_up = Permission::new(&["get", "list", "watch", "update"], resource).named(name);
        // RBAC cannot limit a create to a name.
        [Permission::new(&["create"], resource), kept_up]
            .map(|permission| permission.within(Reach::OwnNamespace))
    };
    let registration = |resource: &Resource, is_written: bool| match is_written {
        true => Permission::new(&["get", "list", "watch", "patch"], resource).named(REGISTRATION_NAME),
        false => Permission::read(resource).named(REGISTRATION_NAME),
    };
    // The validating registration also holds the secret path.
    let mut all = vec![registration(&MUTATING, has_own_ca), registration(&VALIDATING, true)];
    all.extend(own_object(&SECRETS, secret::NAME).into_iter().filter(|_| has_own_ca));
    all.extend(own_object(&LEASES, lease::NAME));
    all.extend([Permission::new(&["create"], &EVENTS), Permission::read(&CRDS)]);
    all.extend(catalog.derives.then(|| Permission::new(&["create"], &ACCESS_REVIEWS)));
    all.extend(catalog.permissions());
    all
}
