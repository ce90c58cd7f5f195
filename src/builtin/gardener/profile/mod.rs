//! CloudProfiles: what a provider offers. They are read as they are, so a field of the wrong type counts as absent.

mod merge;
mod versions;

use std::borrow::Cow;

use jiff::Timestamp;
use serde_json::Value;

pub use self::versions::{Offer, Stage, is_newer, numbers, satisfies};
use crate::{
    base::{ApiKind, Object, ObjectRef, Resource},
    model::{Inputs, Question},
};

pub const CLOUD_PROFILE: ApiKind = ApiKind::fixed("core.gardener.cloud/v1beta1", "CloudProfile");
pub const NAMESPACED_PROFILE: ApiKind =
    ApiKind::fixed("core.gardener.cloud/v1beta1", "NamespacedCloudProfile");
pub const RESOURCES: [Resource; 2] = [
    Resource::of(CLOUD_PROFILE, "cloudprofiles"),
    Resource::of(NAMESPACED_PROFILE, "namespacedcloudprofiles"),
];

const ARCHITECTURE: &str = "architecture";
pub const DEFAULT_ARCHITECTURE: &str = "amd64";

/// Asks for the CloudProfiles' names. For a create, an empty cache is not believed, since a profile and a Shoot
/// often come in one `kubectl apply`.
pub fn question(is_create: bool) -> Question {
    if is_create {
        Question::AnyIn(CLOUD_PROFILE, String::new())
    } else {
        Question::Indexed(CLOUD_PROFILE, String::new())
    }
}

/// Where there is no cluster to ask: says that these are all the profiles.
pub fn assume<'a>(profiles: impl Iterator<Item = &'a std::sync::Arc<Value>>, inputs: &mut Inputs) {
    let mut names = Vec::new();
    for profile in profiles {
        names.push(profile.name().to_owned());
        inputs.answer_shared(ObjectRef::of(profile), Some(profile.clone()));
    }
    for is_create in [true, false] {
        inputs.answer_selection(question(is_create), names.clone());
    }
}

/// The entry of a list that has this name.
pub fn named<'a>(list: &'a [Value], name: &str) -> Option<&'a Value> {
    list.iter().find(|entry| entry["name"] == name)
}

pub fn texts(list: &[Value]) -> impl Iterator<Item = &str> {
    list.iter().filter_map(Value::as_str)
}

/// A list for a message: what the profile does offer.
pub fn offered<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const MOST: usize = 12;
    let names: Vec<_> = names.into_iter().collect();
    match (names.iter().take(MOST).copied().collect::<Vec<_>>().join(", "), names.len().saturating_sub(MOST))
    {
        (shown, _) if shown.is_empty() => "the profile offers none".into(),
        (shown, 0) => format!("the profile offers {shown}"),
        (shown, more) => format!("the profile offers {shown} and {more} more"),
    }
}

/// The same for entries that have a name. Those that are marked as unusable are left out.
pub fn offered_names(list: &[Value]) -> String {
    offered(list.iter().filter(|entry| entry["usable"] != false).filter_map(|entry| entry.text("/name")))
}

pub struct Profile<'a> {
    pub spec: Cow<'a, Value>,
    /// The name of the CloudProfile that it is, or that it extends.
    pub root: &'a str,
    pub now: Timestamp,
}

impl<'a> Profile<'a> {
    /// `None` if it does not exist, or has not been fetched.
    pub fn find(id: &ObjectRef, inputs: &'a Inputs) -> Option<Self> {
        let (found, now) = (inputs.found(id)?, inputs.now);
        if id.kind == CLOUD_PROFILE {
            return Some(Self { spec: Cow::Borrowed(&found["spec"]), root: found.name(), now });
        }
        let (root, merged) = (found.text("/spec/parent/name")?, &found["status"]["cloudProfileSpec"]);
        // Only a Gardener writes that status.
        let spec = match merged.text("/type") {
            Some(_) => Cow::Borrowed(merged),
            None => Cow::Owned(merge::merged(
                &inputs.found(&CLOUD_PROFILE.named(None, root))?["spec"],
                &found["spec"],
            )),
        };
        Some(Self { spec, root, now })
    }

    pub fn list(&self, pointer: &str) -> &[Value] {
        self.spec.items(pointer)
    }

    pub fn machine_type(&self, name: &str) -> Option<&Value> {
        named(self.list("/machineTypes"), name)
    }

    pub fn region(&self, name: &str) -> Option<&Value> {
        named(self.list("/regions"), name)
    }

    fn offers<'s>(&'s self, list: &'s [Value]) -> impl Iterator<Item = Offer<'s>> + Clone {
        list.iter().map(|entry| Offer { entry, now: self.now })
    }

    pub fn kubernetes_versions(&self) -> impl Iterator<Item = Offer<'_>> + Clone {
        self.offers(self.list("/kubernetes/versions"))
    }

    pub fn image_versions(&self, name: &str) -> impl Iterator<Item = Offer<'_>> + Clone + use<'_> {
        self.offers(named(self.list("/machineImages"), name).map_or(&[], |image| image.items("/versions")))
    }

    pub fn image(&self, name: &str, version: &str) -> Option<Offer<'_>> {
        self.image_versions(name).find(|offer| offer.version() == version)
    }

    pub fn has_capabilities(&self) -> bool {
        !self.list("/machineCapabilities").is_empty()
    }

    /// A capability that `given` leaves out has all the values that the profile defines.
    fn values<'s>(&'s self, given: &'s Value, capability: &str) -> &'s [Value] {
        let defined =
            || named(self.list("/machineCapabilities"), capability).map(|defined| defined.items("/values"));
        given[capability].as_array().map(Vec::as_slice).or_else(defined).unwrap_or_default()
    }

    pub fn architecture_of<'s>(&'s self, machine_type: &'s Value) -> &'s str {
        let by_capability = texts(self.values(&machine_type["capabilities"], ARCHITECTURE))
            .next()
            .filter(|_| self.has_capabilities());
        let stated = texts(machine_type.items("/capabilities/architecture"))
            .next()
            .or(machine_type.text("/architecture"));
        stated.or(by_capability).unwrap_or(DEFAULT_ARCHITECTURE)
    }

    pub fn has_architecture(&self, image: Offer, architecture: &str) -> bool {
        let (flavors, listed) =
            (image.entry.items("/capabilityFlavors"), image.entry.items("/architectures"));
        let has_it =
            |given: &Value| texts(self.values(given, ARCHITECTURE)).any(|value| value == architecture);
        match (self.has_capabilities(), flavors, listed) {
            (true, [_, ..], _) => flavors.iter().any(has_it),
            (_, _, [_, ..]) => texts(listed).any(|value| value == architecture),
            (true, ..) => has_it(&Value::Null),
            (false, ..) => architecture == DEFAULT_ARCHITECTURE,
        }
    }

    /// The two share a value in every capability.
    pub fn is_compatible(&self, flavor: &Value, machine_type: &Value) -> bool {
        self.list("/machineCapabilities").iter().filter_map(|defined| defined.text("/name")).all(
            |capability| {
                let of_machine = self.values(&machine_type["capabilities"], capability);
                self.values(flavor, capability).iter().any(|value| of_machine.contains(value))
            },
        )
    }

    pub fn fits(&self, image: Offer, machine_type: &Value) -> bool {
        let flavors = image.entry.items("/capabilityFlavors");
        flavors.is_empty() || flavors.iter().any(|flavor| self.is_compatible(flavor, machine_type))
    }
}
