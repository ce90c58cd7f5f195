//! What the defaults and several rules ask about a Shoot.

use std::collections::BTreeSet;

use super::types::{Networking, Shoot, ShootSpec, Status, Worker};
use crate::schema::{At, Version, decode::decode_leniently};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stack {
    Ipv4,
    Ipv6,
    /// Both families, or a list that is refused anyway.
    Dual,
}

impl Stack {
    pub fn of(networking: Option<&Networking>) -> Self {
        match networking
            .and_then(|networking| networking.ip_families.as_ref())
            .map_or(&[][..], |list| &list.0)
        {
            [] => Self::Ipv4,
            [only] if only == "IPv4" => Self::Ipv4,
            [only] if only == "IPv6" => Self::Ipv6,
            _ => Self::Dual,
        }
    }
}

pub const DEFAULT_MAX_PODS: i32 = 110;

pub fn is_in_place(strategy: &str) -> bool {
    matches!(strategy, "AutoInPlaceUpdate" | "ManualInPlaceUpdate")
}

impl<'a> At<'a, ShootSpec> {
    pub fn is_workerless(self) -> bool {
        self.provider().workers().is_empty()
    }

    pub fn effective_version(self) -> Version {
        self.kubernetes().version().as_version().unwrap_or(Version::ASSUMED)
    }

    pub fn stack(self) -> Stack {
        Stack::of(self.networking().get())
    }

    /// The `maxPods` that pools set for themselves.
    pub fn pool_max_pods(self) -> impl Iterator<Item = i32> {
        self.provider()
            .workers()
            .each()
            .filter_map(|pool| pool.kubernetes().kubelet().max_pods().get().copied())
    }

    pub fn encrypted_resources(self) -> BTreeSet<&'a str> {
        self.kubernetes().kube_api_server().encryption_config().resources().as_set()
    }

    pub fn is_hibernated(self, status: At<Status>) -> bool {
        self.hibernation().enabled().is_true() || status.hibernated().is_true()
    }

    /// The spec names other resources to encrypt than the status reports.
    pub fn awaits_encryption(self, status: At<Status>) -> bool {
        self.encrypted_resources() != status.credentials().encryption_at_rest().resources().as_set()
    }
}

impl At<'_, Worker> {
    pub fn is_in_place(self) -> bool {
        is_in_place(self.update_strategy().text())
    }
}

impl At<'_, Shoot> {
    pub fn decoded_status(self) -> Option<Status> {
        self.status().get().map(|raw| decode_leniently::<Status>(raw.json()).0)
    }
}

impl At<'_, Status> {
    /// The control plane is on its way to another seed.
    pub fn is_moving(self) -> bool {
        let (operation, state) =
            (self.last_operation().r#type().text(), self.last_operation().state().text());
        operation == "Migrate" || (operation == "Restore" && state != "Succeeded")
    }

    /// A Gardener has created the cluster.
    pub fn is_ready(self) -> bool {
        let last = self.last_operation();
        matches!(
            (last.r#type().text(), last.state().text()),
            ("Reconcile", _) | ("Create" | "Restore", "Succeeded")
        )
    }
}
