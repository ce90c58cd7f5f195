//! The rules of Gardener's admission plugins that need no profile.

use super::{networking, stored_status, update::matched_pools};
use crate::{
    base::Object,
    builtin::{
        gardener::shoot::types::{Shoot, ShootSpec, Status},
        typed::Case,
    },
    schema::{At, Opaque, Scope, Seen},
};

const ISSUER: &str = "authentication.gardener.cloud/issuer";
const LIVE_MIGRATION: &str = "migration.gardener.cloud/live-migrate";

pub fn check(case: &Case<Shoot>) {
    let (spec, old) = (case.new.spec(), case.old.map(|old| old.spec()));
    networking::overlap(case);
    kubeconfig_references(spec);
    internal_versions(spec);
    zones(spec, old);
    let migrates = case.new.metadata().annotations().entry(LIVE_MIGRATION);
    migrates.not_when(
        matches!(migrates.text(), "1" | "t" | "T" | "true" | "TRUE" | "True"),
        "live migration is not enabled: remove it",
    );
}

/// Gardener stops at these before its static rules, or makes them part of those.
pub fn early(case: &Case<Shoot>) {
    let (spec, annotations) = (case.new.spec(), case.new.metadata().annotations());
    let (reference, legacy) = (spec.cloud_profile(), spec.cloud_profile_name());
    legacy.not_when(
        case.old.is_none() && reference.is_set() && !legacy.is_empty() && !spec.effective_version().since(34),
        "cannot be used beside spec.cloudProfile: remove it",
    );
    let issuer = annotations.entry(ISSUER);
    let has_own_issuer = spec.kubernetes().kube_api_server().service_account_config().issuer().is_set();
    issuer.not_when(
        issuer.text() == "managed" && has_own_issuer,
        "cannot be managed while serviceAccountConfig.issuer is set",
    );
    let Some(old) = case.old else { return };
    if old.metadata().annotations().entry(ISSUER).text() == "managed" && issuer.text() != "managed" {
        issuer.forbidden("must stay managed once it was");
    }
    if let Some((now, before)) = case.new.profile_id().zip(old.profile_id())
        && now.namespace.is_none()
        && before.namespace.is_none()
        && now != before
    {
        reference
            .forbidden(format_args!("cannot be changed from the CloudProfile {:?} to another", before.name));
    }
    let stored = stored_status(case);
    by_status(spec, old.spec(), Scope::of("status", stored.as_ref(), spec.report()).root());
}

fn by_status(spec: At<ShootSpec>, old: At<ShootSpec>, status: At<Status>) {
    if status.is_moving() && !spec.same_as(old) {
        spec.forbidden("cannot be changed while the control plane moves to another seed");
    }
    let enabled = spec.hibernation().enabled();
    let is_impossible = status
        .constraints()
        .each()
        .any(|one| one.r#type().text() == "HibernationPossible" && one.status().text() != "True");
    let falls_asleep = enabled.is_true() && !old.hibernation().enabled().is_true();
    enabled.not_when(
        falls_asleep && is_impossible,
        "the constraint HibernationPossible is not True: see status.constraints",
    );
}

fn kubeconfig_references(spec: At<ShootSpec>) {
    let references = spec.resources().each().map(|resource| resource.resource_ref());
    let secrets: Seen<_> = references
        .filter(|one| (one.api_version().text(), one.kind().text()) == super::spec::SECRET)
        .map(|one| one.name().text())
        .collect();
    for plugin in spec.kubernetes().kube_api_server().admission_plugins().each() {
        plugin
            .kubeconfig_secret_name()
            .check("the name of a Secret in spec.resources", |name| secrets.contains(&name));
    }
}

fn internal_versions(spec: At<ShootSpec>) {
    let check = |config: At<Opaque>| {
        let Some(tree) = config.get().filter(|raw| raw.json().contains("__internal")).map(Opaque::tree)
        else {
            return;
        };
        if tree.text("/kind").is_some()
            && tree.text("/apiVersion").and_then(|text| text.rsplit('/').next()) == Some("__internal")
        {
            config.invalid("must not use the version __internal: use a served one, such as v1alpha1");
        }
    };
    [
        spec.provider().infrastructure_config(),
        spec.provider().control_plane_config(),
        spec.networking().provider_config(),
    ]
    .into_iter()
    .for_each(check);
    for pool in spec.provider().workers().each() {
        check(pool.provider_config());
        check(pool.machine().image().provider_config());
        pool.cri().container_runtimes().each().for_each(|runtime| check(runtime.provider_config()));
    }
}

fn zones(spec: At<ShootSpec>, old: Option<At<ShootSpec>>) {
    for (pool, stored) in matched_pools(spec, old.unwrap_or(spec.holding(None))) {
        if stored.is_none_or(|stored| !pool.zones().same_as(stored.zones())) {
            pool.zones().each_unique().for_each(drop);
        }
    }
}
