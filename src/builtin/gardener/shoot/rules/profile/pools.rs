//! Each pool against the profile.

use serde_json::Value;

use super::kubernetes_version;
use crate::{
    base::{Cause, Object, Quantity},
    builtin::gardener::{
        profile::{Offer, Profile, Stage, is_newer, named, offered, offered_names, satisfies},
        shoot::{
            rules::update::matched_pools,
            types::{KubeletConfig, ShootSpec, Worker},
        },
    },
    schema::{At, Text},
};

struct Pool<'a> {
    now: At<'a, Worker>,
    /// Absent for a new pool.
    stored: At<'a, Worker>,
    profile: &'a Profile<'a>,
    region: &'a Value,
    machine_type: Option<&'a Value>,
    image: Option<Offer<'a>>,
}

pub fn check(spec: At<ShootSpec>, old: At<ShootSpec>, profile: &Profile) {
    let region = profile.region(spec.region().text()).unwrap_or(&Value::Null);
    let mut kubelet = spec.kubernetes().kubelet();
    for (now, stored) in matched_pools(spec, old) {
        let (machine, stored) = (now.machine(), stored.unwrap_or(now.holding(None)));
        let image = profile.image(machine.image().name().text(), machine.image().version().text());
        let pool = Pool {
            now,
            stored,
            profile,
            region,
            machine_type: profile.machine_type(machine.r#type().text()),
            image,
        };
        if pool.has_usable_type() && pool.has_usable_image() {
            pool.runtimes();
            pool.kubelet_version(spec);
        }
        pool.volume();
        // Gardener carries one pool's settings on to the next pool that has none.
        kubelet = now.kubernetes().kubelet().if_set().unwrap_or(kubelet);
        now.kubernetes().if_set().inspect(|_| pool.reservations(kubelet));
        let (version, before) = (
            now.kubernetes().version(),
            stored.kubernetes().version().if_set().unwrap_or(old.kubernetes().version()),
        );
        if version.is_set() && !version.same_as(before) {
            kubernetes_version(version, profile, !stored.is_set());
        }
        pool.zones();
    }
}

impl Pool<'_> {
    fn architecture(&self) -> &str {
        self.now.machine().architecture().text()
    }

    /// A pool that was stored without an architecture has not changed it by getting one.
    fn changes_architecture(&self) -> bool {
        self.stored
            .machine()
            .architecture()
            .get()
            .map_or(!self.stored.is_set(), |stored| stored != self.architecture())
    }

    fn changes_image(&self) -> bool {
        !self.stored.is_set() || !self.now.machine().image().same_as(self.stored.machine().image())
    }

    /// Says why a listed machine or volume type cannot be used. `unavailable` is the zones' list of such types.
    fn obstacle(&self, entry: &Value, unavailable: &str) -> Option<String> {
        let lacks_it = |zone: &At<Text>| {
            named(self.region.items("/zones"), zone.text())
                .is_some_and(|zone| zone.items(unavailable).contains(&entry["name"]))
        };
        let in_zone = || {
            self.now
                .zones()
                .each()
                .find(lacks_it)
                .map(|zone| format!("is not available in the zone {}", zone.quoted()))
        };
        (entry["usable"] == false).then(|| "is marked as unusable".into()).or_else(in_zone)
    }

    fn has_usable_type(&self) -> bool {
        let field = self.now.machine().r#type();
        if field.same_as(self.stored.machine().r#type()) && !self.changes_architecture() {
            return true;
        }
        let others = || offered_names(self.profile.list("/machineTypes"));
        let Some(machine_type) = self.machine_type else {
            field.reject(Cause::NotSupported, format_args!("{} is not listed: {}", field.quoted(), others()));
            return false;
        };
        let architecture =
            Some(self.profile.architecture_of(machine_type)).filter(|own| *own != self.architecture());
        let obstacle = architecture
            .map(|own| format!("has the architecture {own}"))
            .or_else(|| self.obstacle(machine_type, "/unavailableMachineTypes"));
        obstacle
            .inspect(|why| field.invalid(format_args!("{} {why}: {}", field.quoted(), others())))
            .is_none()
    }

    fn has_usable_image(&self) -> bool {
        let field = self.now.machine().image();
        let others = || {
            offered(
                self.profile
                    .image_versions(field.name().text())
                    .filter(|offer| offer.is_active())
                    .map(Offer::version),
            )
        };
        if field.is_set() && (self.changes_image() || self.changes_architecture()) {
            let Some(image) = self.image else {
                let message = format_args!(
                    "{} is not listed for {}: {}",
                    field.version().quoted(),
                    field.name().quoted(),
                    others()
                );
                field.version().reject(Cause::NotSupported, message);
                return false;
            };
            if let Some(why) = self.image_obstacle(image) {
                field.invalid(format_args!("version {} {why}: {}", field.version().quoted(), others()));
                return false;
            }
        }
        let misfit = self
            .image
            .zip(self.machine_type)
            .filter(|(image, machine_type)| !self.profile.fits(*image, machine_type));
        misfit
            .inspect(|_| field.version().invalid("has no flavor with the capabilities of this machine type"))
            .is_none()
    }

    fn image_obstacle(&self, image: Offer) -> Option<String> {
        let (stored, updates) = (self.stored.machine().image(), &image.entry["inPlaceUpdates"]);
        let before = stored.version().text();
        let moves_up = self.stored.is_set() && !is_newer(before, image.version());
        let can_update =
            || updates.text("/minVersionForUpdate").is_some_and(|least| !is_newer(least, before));
        Some(if !self.profile.has_architecture(image, self.architecture()) {
            format!("lacks the architecture {}", self.architecture())
        } else if !(image.is_active() || (image.stage() == Stage::Expired && moves_up)) {
            "has expired or is not available yet".into()
        } else if self.now.is_in_place() && updates["supported"] != true {
            "cannot be updated in place".into()
        } else {
            (self.now.is_in_place() && self.stored.is_set() && !can_update())
                .then(|| format!("cannot be reached in place from {before:?}"))?
        })
    }

    fn runtimes(&self) {
        let cri = self.now.cri();
        let Some(image) = self.image.filter(|_| self.changes_image() || !cri.same_as(self.stored.cri()))
        else {
            return;
        };
        let offers = image.entry.items("/cri");
        let by_default = (offers.is_empty() && cri.name().text() == "containerd").then_some(&Value::Null);
        let Some(offer) = named(offers, cri.name().text()).or(by_default) else {
            return cri.name().invalid(format_args!(
                "{} does not come with this image: {}",
                cri.name().quoted(),
                offered_names(offers)
            ));
        };
        let types = || offer.items("/containerRuntimes").iter().filter_map(|runtime| runtime.text("/type"));
        for field in cri
            .container_runtimes()
            .each()
            .map(|runtime| runtime.r#type())
            .filter(|field| types().all(|known| known != field.text()))
        {
            field.invalid(format_args!(
                "{} does not come with this image: {}",
                field.quoted(),
                offered(types())
            ));
        }
    }

    fn kubelet_version(&self, spec: At<ShootSpec>) {
        let version = self.now.kubernetes().version().as_version().unwrap_or(spec.effective_version());
        if let Some(range) = self
            .image
            .and_then(|image| image.entry.text("/kubeletVersionConstraint"))
            .filter(|range| !satisfies(version, range))
        {
            self.now.machine().image().invalid(format_args!("needs a kubelet {range}, not {version}"));
        }
    }

    fn volume(&self) {
        let (volume, types) = (self.now.volume(), self.profile.list("/volumeTypes"));
        let Some(field) = volume.r#type().if_set() else { return };
        let entry = named(types, field.text());
        if !field.same_as(self.stored.volume().r#type()) {
            match entry.map(|entry| self.obstacle(entry, "/unavailableVolumeTypes")) {
                None => {
                    return field.reject(
                        Cause::NotSupported,
                        format_args!("{} is not listed: {}", field.quoted(), offered_names(types)),
                    );
                }
                Some(Some(why)) => {
                    return field.invalid(format_args!("{} {why}: {}", field.quoted(), offered_names(types)));
                }
                Some(None) => {}
            }
        }
        let storage = self
            .machine_type
            .map(|machine_type| &machine_type["storage"])
            .filter(|storage| storage["type"] == field.text());
        let least = storage
            .into_iter()
            .chain(entry)
            .filter_map(|entry| Some((Quantity::from_json(&entry["minSize"])?, &entry["minSize"])))
            .max_by_key(|(least, _)| *least);
        if let Some((_, least)) =
            least.filter(|(least, _)| Quantity::parse(volume.size().text()).is_some_and(|size| size < *least))
        {
            volume.size().invalid(format_args!("{} must be at least {least}", volume.size().quoted()));
        }
    }

    fn reservations(&self, kubelet: At<KubeletConfig>) {
        let (reserved, machine_type) = (kubelet.kube_reserved(), self.machine_type.unwrap_or(&Value::Null));
        for (resource, amount) in [("cpu", reserved.cpu()), ("memory", reserved.memory())] {
            if let Some((amount, _)) = amount
                .get()
                .zip(Quantity::from_json(&machine_type[resource]))
                .filter(|(amount, all)| *amount >= all)
            {
                self.now.kubernetes().kubelet().invalid(format_args!(
                    "kubeReserved.{resource} of {amount} must be less than the machine's {}",
                    machine_type[resource]
                ));
            }
        }
    }

    fn zones(&self) {
        let (zones, offers) = (self.now.zones(), self.region.items("/zones"));
        if zones.same_as(self.stored.zones()) {
            return;
        }
        let cause = if offers.is_empty() { Cause::Invalid } else { Cause::NotSupported };
        for zone in zones.each().filter(|zone| named(offers, zone.text()).is_none()) {
            zone.reject(
                cause,
                format_args!("{} is no zone of this region: {}", zone.quoted(), offered_names(offers)),
            );
        }
    }
}
