//! A Shoot whose control plane runs on one of its own pools.

use super::spec::{SECRET, WORKLOAD_IDENTITY, supported_kind};
use crate::{
    base::names::{LABEL, SUBDOMAIN},
    builtin::{
        gardener::shoot::types::{Backup, Shoot, ShootSpec, Worker},
        typed::Case,
    },
    schema::{At, IntOrString, Scope},
};

impl<'a> At<'a, ShootSpec> {
    pub fn control_plane_pool(self) -> Option<At<'a, Worker>> {
        self.provider().workers().each().find(|pool| pool.control_plane().is_set())
    }
}

pub fn check(case: &Case<Shoot>) {
    let (spec, namespace) = (case.new.spec(), case.new.metadata().namespace());
    let (pools, own) = (spec.provider().workers(), spec.control_plane_pool());
    let name = |pool: Option<At<Worker>>| pool.map(|pool| pool.name().text().to_owned());
    if case.old.is_some_and(|old| name(old.spec().control_plane_pool()) != name(own)) {
        pools.forbidden("the pool with controlPlane cannot be added, removed or renamed");
    }
    let Some(own) = own else { return };
    namespace.or_empty().check("garden, for a self-hosted Shoot", |name| name == "garden");
    spec.seed_name().check("left out, since a self-hosted Shoot has no seed", |_| false);
    spec.hibernation().not_when(true, "a self-hosted Shoot cannot hibernate: remove it");
    size(own, spec);
    let zones = own.zones().as_set();
    for (index, pool) in pools.each().filter(|pool| pool.control_plane().is_set()).enumerate() {
        if index > 0 {
            pool.control_plane().invalid("only one pool can run the control plane");
        }
        pool.control_plane().backup().if_set().inspect(|settings| backup(*settings, namespace.text()));
        exposure(pool);
    }
    for pool in pools
        .each()
        .filter(|pool| !pool.control_plane().is_set() && pool.system_components().allow().is_true())
    {
        if !pool.zones().as_set().is_subset(&zones) {
            pool.system_components()
                .invalid("can be allowed only in the zones of the pool with controlPlane");
        }
    }
    let has_credentials = spec.credentials_binding_name().is_set() || spec.secret_binding_name().is_set();
    for key in ["gardener.cloud/operation", "maintenance.gardener.cloud/operation"] {
        let operations = case.new.metadata().annotations().entry(key);
        let rolls_out = operations.text().split(';').any(|one| one.trim().starts_with("rollout-workers"));
        operations.not_when(
            rolls_out && !has_credentials,
            "without credentials, Gardener manages no machines that it could roll out",
        );
    }
}

fn size(pool: At<Worker>, spec: At<ShootSpec>) {
    let (availability, maximum) = (spec.control_plane().high_availability(), pool.maximum().or_zero());
    let wanted = if availability.is_set() { 3 } else { 1 };
    if pool.minimum().or_zero() != maximum || (!availability.is_set() && maximum != 1) {
        pool.minimum()
            .invalid(format_args!("must be {wanted}, like the maximum, in the pool with controlPlane"));
    }
    if maximum != wanted {
        pool.maximum().invalid(format_args!("must be {wanted} in the pool with controlPlane"));
    }
    if !availability.is_set() {
        return;
    }
    for count in [pool.max_surge(), pool.max_unavailable()]
        .into_iter()
        .filter(|count| count.get() != Some(&IntOrString::Int(1)))
    {
        count.invalid("must be 1 for a highly available control plane");
    }
    if availability.failure_tolerance().r#type().text() == "zone" && pool.zones().len() != 3 {
        pool.zones().invalid("needs 3 zones for the failure tolerance zone");
    }
}

fn backup(backup: At<Backup>, namespace: &str) {
    backup.provider().required();
    backup.region().required();
    let reference = backup.credentials_ref();
    if !reference.is_set() {
        return reference.missing("is required: name a Secret or a WorkloadIdentity");
    }
    let kind = (reference.api_version().required().text(), reference.kind().required().text());
    supported_kind(reference, kind, &[SECRET, WORKLOAD_IDENTITY]);
    for (field, format) in [(reference.name(), &SUBDOMAIN), (reference.namespace(), &LABEL)] {
        field.required();
        field.or_empty().is_a(format);
    }
    if reference.namespace().text() != namespace {
        reference.namespace().forbidden("must be the Shoot's own namespace");
    }
}

fn exposure(pool: At<Worker>) {
    let exposure = pool.control_plane().exposure();
    if exposure.extension().is_set() && exposure.dns().is_set() {
        exposure.invalid("use either extension or dns");
    }
    // Gardener reports the extension's type one level up.
    let report = crate::schema::Report::default();
    Scope::of("type", exposure.extension().r#type().get(), &report).root().is_a(&LABEL);
    exposure.relay(&report.take());
}
