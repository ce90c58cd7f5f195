//! Which kinds the cluster serves, and where.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use serde_json::Value;

use super::api::{Api, ApiError};
use crate::base::{ApiKind, Apis, Object, Resource, group_version_path};

#[derive(Clone, Debug, PartialEq, Eq)]
struct Entry {
    plural: String,
    namespaced: bool,
    /// Not while its CRD is being deleted.
    creatable: bool,
    listable: bool,
    has_status: bool,
    /// What kubectl takes besides its plural and its kind.
    short_names: Vec<String>,
}

/// The kinds of some API versions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Served(BTreeMap<String, BTreeMap<String, Entry>>);

/// The preferred version of every group.
pub async fn all_api_versions(api: &Api) -> Result<BTreeSet<String>, ApiError> {
    let groups = api.get_path("/apis").await?.unwrap_or_default();
    let preferred =
        groups.items("/groups").iter().filter_map(|group| group.text("/preferredVersion/groupVersion"));
    Ok(preferred.chain(["v1"]).map(Into::into).collect())
}

impl Served {
    /// Fails unless each of these API versions gives an answer.
    pub async fn discover(api: &Api, api_versions: &BTreeSet<String>) -> Result<Self, ApiError> {
        let mut served = Self::default();
        let failure = served.update(api, api_versions).await.into_iter().next();
        failure.map_or(Ok(served), |(_, error)| Err(error))
    }

    /// Asks again, and returns the API versions that failed. What was known about those is kept: an
    /// error never means "not served".
    pub async fn update(&mut self, api: &Api, api_versions: &BTreeSet<String>) -> Vec<(String, ApiError)> {
        let ask = async |api_version: &String| {
            (api_version.clone(), api.get_path(&group_version_path(api_version)).await)
        };
        let mut failures = Vec::new();
        for (api_version, answer) in join_all(api_versions.iter().map(ask)).await {
            match answer {
                Ok(list) => drop(self.0.insert(api_version, entries(&list.unwrap_or_default()))),
                Err(error) => failures.push((api_version, error)),
            }
        }
        failures
    }

    /// Whether this API version has ever answered, if only with "not found".
    pub fn knows(&self, api_version: &str) -> bool {
        self.0.contains_key(api_version)
    }

    /// `None` if the kind is not served in this version.
    pub fn resource(&self, kind: &ApiKind) -> Option<Resource> {
        Some(Resource { kind: kind.clone(), plural: self.entry(kind)?.plural.clone().into() })
    }

    /// For a write, which fails as it would at the API server.
    pub fn require(&self, kind: &ApiKind) -> Result<Resource, ApiError> {
        let unserved = || {
            ApiError::status(404, "NotFound", format!("{} of {} is not served", kind.kind, kind.api_version))
        };
        self.resource(kind).ok_or_else(unserved)
    }

    pub fn listable(&self) -> impl Iterator<Item = Resource> {
        self.0.iter().flat_map(|(api_version, kinds)| {
            let listable = kinds.iter().filter(|(_, entry)| entry.listable);
            listable.map(|(kind, entry)| Resource {
                kind: ApiKind::new(api_version, kind),
                plural: entry.plural.clone().into(),
            })
        })
    }

    pub fn has_status(&self, kind: &ApiKind) -> bool {
        self.entry(kind).is_some_and(|entry| entry.has_status)
    }

    /// The resources that a word such as `cm`, `teams` or `Team.acme.example` names, as in kubectl.
    pub fn named(&self, word: &str) -> Vec<Resource> {
        let (name, group) = word.split_once('.').map_or((word, None), |(name, group)| (name, Some(group)));
        let is_meant = |resource: &Resource| {
            let short_names = self.entry(&resource.kind).into_iter().flat_map(|entry| &entry.short_names);
            let mut names = short_names.map(String::as_str).chain([&*resource.plural, &*resource.kind.kind]);
            group.is_none_or(|group| group == resource.kind.group())
                && names.any(|known| known.eq_ignore_ascii_case(name))
        };
        self.listable().filter(is_meant).collect()
    }

    /// How the cluster's kind differs from what the configuration says of it, with the fix.
    pub fn contradiction(&self, resource: &Resource, is_namespaced: bool) -> Option<String> {
        let (entry, id) = (self.entry(&resource.kind)?, resource.kind.id());
        if entry.plural != resource.plural {
            Some(format!("the plural of {id} is not {}: set `resource: {}`", resource.plural, entry.plural))
        } else if entry.namespaced != is_namespaced {
            let scope = if entry.namespaced { "namespaced" } else { "cluster-scoped" };
            Some(format!("{id} is {scope}: set `clusterScoped: {}`", !entry.namespaced))
        } else {
            None
        }
    }

    fn entry(&self, kind: &ApiKind) -> Option<&Entry> {
        self.0.get(&*kind.api_version)?.get(&*kind.kind)
    }
}

fn entries(list: &Value) -> BTreeMap<String, Entry> {
    let entry = |resource: &Value| {
        let allows = |verb: &str| resource.items("/verbs").iter().any(|allowed| allowed == verb);
        let plural = resource.text("/name").filter(|name| !name.contains('/'))?;
        let status = format!("{plural}/status");
        let entry = Entry {
            plural: plural.into(),
            has_status: list.items("/resources").iter().any(|other| other["name"] == status),
            short_names: resource
                .items("/shortNames")
                .iter()
                .filter_map(Value::as_str)
                .map(Into::into)
                .collect(),
            namespaced: resource["namespaced"] == true,
            creatable: allows("create"),
            listable: allows("list"),
        };
        Some((resource.text("/kind")?.into(), entry))
    };
    list.items("/resources").iter().filter_map(entry).collect()
}

impl Apis for Served {
    fn serves(&self, kind: &ApiKind) -> bool {
        self.entry(kind).is_some_and(|entry| entry.creatable)
    }

    fn is_namespaced(&self, kind: &ApiKind) -> Option<bool> {
        Some(self.entry(kind)?.namespaced)
    }
}
