//! Completing a Shoot's versions and images from its profile.
//!
//! What cannot be completed is left as it is, and `rules::profile` says why.

use super::types::{Shoot, ShootSpec, Worker};
use crate::{
    base::{FieldPaths, FormatError, Object, ObjectRef, Quoted, pick},
    builtin::{
        Circumstances,
        gardener::profile::{
            CLOUD_PROFILE, DEFAULT_ARCHITECTURE, NAMESPACED_PROFILE, Offer, Profile, Stage, is_newer,
            numbers, offered, offered_names,
        },
    },
    model::ReviewInput,
    schema::{At, Slot, Text},
};

fn profile_id(kind: &str, name: &str, namespace: &str) -> Option<ObjectRef> {
    match kind {
        _ if name.is_empty() => None,
        "" | "CloudProfile" => Some(CLOUD_PROFILE.named(None, name)),
        "NamespacedCloudProfile" => Some(NAMESPACED_PROFILE.named(Some(namespace), name)),
        _ => None,
    }
}

/// Asks for the profile that a Shoot names, before the Shoot is decoded. Asking only afterwards would have it
/// decoded twice.
pub fn ask_for_profile(input: &ReviewInput) {
    const CHOICE: FieldPaths = &[
        &["spec", "cloudProfile", "kind"],
        &["spec", "cloudProfile", "name"],
        &["spec", "cloudProfileName"],
    ];
    let picked = pick(input.object.text(), CHOICE).unwrap_or_default();
    let text = |index: usize| serde_json::from_str::<&str>((*picked.get(index)?)?).ok();
    let (kind, name) = (text(0).unwrap_or_default(), text(1).or(text(2)).unwrap_or_default());
    if let Some(id) = profile_id(kind, name, input.namespace) {
        input.inputs.get(&id);
    }
}

impl<'a> At<'a, Shoot> {
    pub fn profile_id(self) -> Option<ObjectRef> {
        let (reference, legacy) = (self.spec().cloud_profile(), self.spec().cloud_profile_name());
        let name = if reference.is_set() { reference.name().text() } else { legacy.text() };
        profile_id(reference.kind().text(), name, self.metadata().namespace().text())
    }

    pub fn profile<'c>(self, circumstances: &Circumstances<'c>) -> Option<Profile<'c>> {
        Profile::find(&circumstances.has_profiles.then(|| self.profile_id())??, circumstances.inputs)
    }
}

impl<'a> At<'a, ShootSpec> {
    /// Each pool by its name. Of two with one name, the first.
    pub fn pools_by_name(self) -> std::collections::HashMap<&'a str, At<'a, Worker>> {
        self.provider().workers().each().rev().map(|pool| (pool.name().text(), pool)).collect()
    }
}

pub fn is_complete(version: &str) -> bool {
    version.matches('.').count() >= 2
}

/// The highest supported version that begins with `given`.
pub fn kubernetes_version<'p>(profile: &'p Profile, given: &str) -> Result<&'p str, FormatError> {
    let supported = profile.kubernetes_versions().filter(|offer| offer.stage() == Stage::Supported);
    let prefix = numbers(given).filter(|_| !given.contains(['-', '+']));
    let matching =
        supported.clone().filter(|offer| prefix.as_ref().is_some_and(|prefix| offer.begins_with(prefix)));
    matching.max_by_key(|offer| offer.rank()).map(Offer::version).ok_or_else(|| {
        format!("{} matches no supported version: {}", Quoted(given), offered(supported.map(Offer::version)))
            .into()
    })
}

/// The image's name and version, for a pool that leaves one of them open.
pub fn image<'p>(profile: &'p Profile, pool: At<Worker>) -> Result<Option<(&'p str, &'p str)>, FormatError> {
    let (machine, images) = (pool.machine(), profile.list("/machineImages"));
    let (name, version, architecture) =
        (machine.image().name().text(), machine.image().version().text(), machine.architecture().text());
    let machine_type = profile.machine_type(machine.r#type().text());
    let is_known = images.iter().any(|image| image["name"] == name);
    if !name.is_empty() && !is_known {
        return Err(format!("its image {} is unknown: {}", Quoted(name), offered_names(images)).into());
    } else if is_complete(version) || profile.image(name, version).is_some() {
        return Ok(None);
    }
    let fits = |offer: Offer| machine_type.map(|machine_type| profile.fits(offer, machine_type));
    let suits = |name: &&str| {
        profile
            .image_versions(name)
            .any(|offer| profile.has_architecture(offer, architecture) || fits(offer) == Some(true))
    };
    let mut names = images.iter().filter_map(|image| image.text("/name"));
    let chosen = if name.is_empty() { names.find(suits) } else { names.find(|known| *known == name) };
    let chosen = chosen
        .ok_or_else(|| format!("no image of the profile has the architecture {}", Quoted(architecture)))?;
    let prefix = numbers(version.strip_prefix('v').unwrap_or(version));
    let usable = profile.image_versions(chosen).filter(|&offer| {
        let updates_in_place = !pool.is_in_place() || offer.entry["inPlaceUpdates"]["supported"] == true;
        profile.has_architecture(offer, architecture)
            && fits(offer) != Some(false)
            && offer.stage() != Stage::Preview
            && updates_in_place
    });
    let matching =
        usable.clone().filter(|offer| prefix.as_ref().is_some_and(|prefix| offer.begins_with(prefix)));
    match matching.max_by_key(|offer| (offer.stage() != Stage::Deprecated, offer.rank())) {
        Some(offer) => Ok(Some((chosen, offer.version()))),
        None => Err(format!(
            "no version of the image {chosen} for {} matches {}: {}",
            Quoted(architecture),
            Quoted(version),
            offered(usable.map(Offer::version))
        )
        .into()),
    }
}

/// An update that leaves the version or an image open keeps the stored one, with or without a profile.
pub fn carry_over(mut spec: Slot<ShootSpec>, old: At<ShootSpec>) {
    let stored = old.kubernetes().version();
    if !stored.is_empty() && spec.read(|spec| spec.kubernetes().version().is_empty()) {
        spec.kubernetes().version().overwrite(stored.text());
    }
    if spec.read(|spec| spec.is_workerless()) {
        return;
    }
    let pools = old.pools_by_name();
    spec.provider().workers().for_each(|mut pool| {
        let Some(stored) = pool.read(|pool| pools.get(pool.name().text()).map(|stored| stored.machine()))
        else {
            return;
        };
        let (keeps_type, keeps_image) = pool.read(|pool| {
            let image = pool.machine().image();
            let is_open = image.name().same_as(stored.image().name()) && image.version().is_empty();
            (pool.machine().r#type().same_as(stored.r#type()), !image.is_set() || is_open)
        });
        if let Some(architecture) = stored.architecture().get().filter(|_| keeps_type) {
            pool.machine().architecture().fill(architecture.as_str());
        }
        if keeps_image && !stored.image().version().is_empty() {
            pool.machine().image().name().fill(stored.image().name().text());
            pool.machine().image().version().overwrite(stored.image().version().text());
        }
    });
}

/// What the stored Shoot has left open stays open: it was stored before there was a profile.
pub fn complete(mut spec: Slot<ShootSpec>, old: Option<At<ShootSpec>>, profile: &Profile) {
    complete_version(spec.kubernetes().version(), old.map(|old| old.kubernetes().version()), profile);
    if spec.read(|spec| spec.is_workerless()) {
        return;
    }
    let pools = old.map(At::pools_by_name).unwrap_or_default();
    spec.provider().workers().for_each(|mut pool| {
        let stored = pool.read(|pool| pools.get(pool.name().text()).copied());
        if pool.read(|pool| pool.kubernetes().version().is_set()) {
            complete_version(
                pool.kubernetes().version(),
                stored.map(|stored| stored.kubernetes().version()),
                profile,
            );
        }
        let machine_type = pool.read(|pool| profile.machine_type(pool.machine().r#type().text()));
        pool.machine()
            .architecture()
            .fill(machine_type.map_or(DEFAULT_ARCHITECTURE, |known| profile.architecture_of(known)));
        let is_as_stored = |pool: At<Worker>| {
            stored.is_some_and(|stored| pool.machine().image().same_as(stored.machine().image()))
        };
        if let Some((name, version)) =
            pool.read(|pool| (!is_as_stored(pool)).then(|| image(profile, pool).ok())??)
        {
            pool.machine().image().name().overwrite(name);
            pool.machine().image().version().overwrite(version);
        }
    });
}

fn complete_version(mut field: Slot<Text>, stored: Option<At<Text>>, profile: &Profile) {
    let (given, stored) = (field.get().cloned().unwrap_or_default(), stored.map(At::text));
    if is_complete(&given) || stored == Some(&given) {
        return;
    }
    // A manifest that says `1.33` must go on working when the profile has moved on from the stored patch.
    let stored = stored.filter(|stored| stored.starts_with(&format!("{given}.")));
    let offered = kubernetes_version(profile, &given)
        .ok()
        .filter(|offered| stored.is_none_or(|stored| !is_newer(stored, offered)));
    if let Some(version) = offered.or(stored) {
        field.overwrite(version);
    }
}
