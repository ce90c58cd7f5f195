//! A Shoot against what its profile offers. Only what an update changes is checked, so a changed profile never
//! invalidates a stored Shoot.

mod pools;

use super::update::matched_pools;
use crate::{
    base::{Cause, Object},
    builtin::{
        gardener::{
            profile::{self, Offer, Profile, named, offered, offered_names},
            shoot::{
                offers,
                types::{Shoot, ShootSpec},
            },
        },
        typed::Case,
    },
    schema::{At, Text},
};

fn stored_spec<'a>(case: &Case<'a, Shoot>) -> At<'a, ShootSpec> {
    case.old.map_or(case.new.spec().holding(None), |old| old.spec())
}

/// Says why the profile is missing, or could not complete a version or an image.
pub fn completion(case: &Case<Shoot>) {
    let Some(id) = case.circumstances.has_profiles.then(|| case.new.profile_id()).flatten() else { return };
    let (spec, old, inputs) = (case.new.spec(), stored_spec(case), case.circumstances.inputs);
    let Some(profile) = Profile::find(&id, inputs) else {
        if case.old.and_then(At::profile_id).as_ref() != Some(&id) {
            let names = inputs.select(profile::question(case.old.is_none())).unwrap_or_default();
            let hint = match id.namespace {
                Some(_) => "create it and its parent first".into(),
                None => format!(
                    "create it first, or use another, such as {}",
                    names.iter().take(5).cloned().collect::<Vec<_>>().join(", ")
                ),
            };
            spec.cloud_profile()
                .name()
                .invalid(format_args!("{} {:?} does not exist: {hint}", id.kind.kind, id.name));
        }
        return;
    };
    if case.new.metadata().is_deleting() {
        return;
    }
    let version = |field: At<Text>, stored: Option<At<Text>>| {
        if !offers::is_complete(field.text()) && stored.is_none_or(|stored| stored.text() != field.text()) {
            offers::kubernetes_version(&profile, field.text()).err().inspect(|why| field.invalid(why));
        }
    };
    version(spec.kubernetes().version(), old.if_set().map(|old| old.kubernetes().version()));
    for (pool, stored) in matched_pools(spec, old) {
        pool.kubernetes()
            .version()
            .if_set()
            .inspect(|own| version(*own, stored.map(|stored| stored.kubernetes().version())));
        if stored.is_none_or(|stored| !pool.machine().image().same_as(stored.machine().image())) {
            offers::image(&profile, pool).err().inspect(|why| pool.invalid(why));
        }
    }
}

pub fn check(case: &Case<Shoot>) {
    let Some(profile) = case.new.profile(case.circumstances) else { return };
    let (spec, old) = (case.new.spec(), stored_spec(case));
    if let Some(why) = case.old.and_then(|stored| switch_obstacle(case, stored, &profile)) {
        return spec.cloud_profile().forbidden(why);
    }
    if !spec.kubernetes().version().same_as(old.kubernetes().version()) {
        kubernetes_version(spec.kubernetes().version(), &profile, !old.is_set());
    }
    region(spec, old, &profile);
    let zones = spec.control_plane().zones();
    let may_pin = profile.spec["controlPlane"]["allowZonePinning"] == true;
    zones.not_when(
        !zones.is_empty() && old.control_plane().zones().is_empty() && !may_pin,
        "the profile does not set controlPlane.allowZonePinning",
    );
    let least = |spec: At<ShootSpec>| {
        spec.provider().workers().each().map(|pool| i64::from(pool.minimum().or_zero())).sum::<i64>()
    };
    if let Some(limit) =
        profile.spec["limits"]["maxNodesTotal"].as_i64().filter(|limit| least(spec) > least(old).max(*limit))
    {
        spec.provider().workers().forbidden(format_args!(
            "the minimums add up to {} nodes: the profile allows {limit}",
            least(spec)
        ));
    }
    let (provider, offered_type) = (spec.provider().r#type(), profile.spec.text("/type").unwrap_or_default());
    if provider.text() != offered_type {
        return provider
            .invalid(format_args!("{} must be the profile's type, {offered_type:?}", provider.quoted()));
    }
    pools::check(spec, old, &profile);
}

fn switch_obstacle(case: &Case<Shoot>, stored: At<Shoot>, profile: &Profile) -> Option<String> {
    let before =
        (stored.profile_id() != case.new.profile_id()).then(|| stored.profile(case.circumstances))??;
    if before.root != profile.root {
        return Some(format!(
            "can only be changed among the CloudProfile {:?} and those that extend it",
            before.root
        ));
    }
    case.new.spec().provider().workers().each().find_map(|pool| {
        let (machine, volume) = (pool.machine(), pool.volume().r#type().text());
        let has_image = |profile: &Profile| {
            profile.image(machine.image().name().text(), machine.image().version().text()).is_some()
        };
        let lacking = if profile.machine_type(machine.r#type().text()).is_none() {
            "machine type"
        } else if !volume.is_empty() && named(profile.list("/volumeTypes"), volume).is_none() {
            "volume type"
        } else {
            (has_image(&before) && !has_image(profile)).then_some("image version")?
        };
        Some(format!("the new profile lacks the {lacking} of the pool {}", pool.name().quoted()))
    })
}

/// A running cluster may pass through an expired version on its way up.
fn kubernetes_version(field: At<Text>, profile: &Profile, is_new: bool) {
    let usable = profile.kubernetes_versions().filter(|offer| !is_new || offer.is_active());
    if usable.clone().all(|offer| offer.version() != field.text()) {
        let what = if profile.kubernetes_versions().any(|offer| offer.version() == field.text()) {
            "has expired or is not available yet"
        } else {
            "is not listed"
        };
        field.reject(
            Cause::NotSupported,
            format_args!("{} {what}: {}", field.quoted(), offered(usable.map(Offer::version))),
        );
    }
}

fn region(spec: At<ShootSpec>, old: At<ShootSpec>, profile: &Profile) {
    let (field, region) = (spec.region(), profile.region(spec.region().text()));
    let unknown = || format!("{} is not listed: {}", field.quoted(), offered_names(profile.list("/regions")));
    if region.is_none() && !field.same_as(old.region()) {
        field.reject(Cause::NotSupported, unknown());
    }
    let names = |spec| {
        At::<ShootSpec>::access_restrictions(spec)
            .each()
            .map(|one| one.name().text())
            .collect::<std::collections::BTreeSet<_>>()
    };
    if names(spec) == names(old) {
        return;
    }
    let Some(offers) = region.map(|region| region.items("/accessRestrictions")) else {
        return field.invalid(unknown());
    };
    for restriction in
        spec.access_restrictions().each().filter(|one| named(offers, one.name().text()).is_none())
    {
        restriction.reject(
            Cause::NotSupported,
            format_args!(
                "{} is not available in this region: {}",
                restriction.name().quoted(),
                offered_names(offers)
            ),
        );
    }
}

/// For each version in use that ends within 30 days.
pub fn warnings(case: &Case<Shoot>) -> Vec<String> {
    let (spec, Some(profile)) = (case.new.spec(), case.new.profile(case.circumstances)) else {
        return Vec::new();
    };
    let of_kubernetes =
        |field: At<'_, Text>| profile.kubernetes_versions().find(|offer| offer.version() == field.text());
    let notice = |field: At<Text>, offer: Option<Offer>| {
        offer?
            .expiry_notice()
            .map(|ending| format!("{}: {} {ending}: upgrade it", field.field(), field.quoted()))
    };
    let of_pools = spec.provider().workers().each().flat_map(|pool| {
        let (version, image) = (pool.kubernetes().version(), pool.machine().image());
        [
            version.if_set().and_then(|version| notice(version, of_kubernetes(version))),
            notice(image.version(), profile.image(image.name().text(), image.version().text())),
        ]
    });
    [notice(spec.kubernetes().version(), of_kubernetes(spec.kubernetes().version()))]
        .into_iter()
        .chain(of_pools)
        .flatten()
        .collect()
}
