//! The schemas of Kubernetes's own kinds.
//!
//! `kubernetes.txt` is what kube-apiserver publishes, less its descriptions: a name and a schema on each line. A
//! kind's name is `<apiVersion>/<Kind>`. A line is parsed when it is first needed.

use std::{
    collections::BTreeMap,
    sync::{LazyLock, OnceLock},
};

use serde_json::Value;

use super::{Mistake, Schema};
use crate::base::{ApiKind, closest};

pub const RELEASE: &str = "Kubernetes 1.34";

static TABLE: LazyLock<BTreeMap<&str, (&str, OnceLock<Value>)>> = LazyLock::new(|| {
    let entries = include_str!("kubernetes.txt").lines().filter_map(|line| line.split_once('\t'));
    entries.map(|(name, json)| (name, (json, OnceLock::new()))).collect()
});

pub(super) fn definition(name: &str) -> Option<Schema<'static>> {
    TABLE
        .get(name)
        .map(|(json, parsed)| Schema(parsed.get_or_init(|| serde_json::from_str(json).unwrap_or_default())))
}

/// Every kind that Kubernetes itself serves.
pub fn kinds() -> impl Iterator<Item = ApiKind> {
    TABLE.keys().filter_map(|name| name.rsplit_once('/')).map(|(version, kind)| ApiKind::new(version, kind))
}

/// `Ok(None)` for a custom kind. It fails if the group is Kubernetes's own, and has no such kind.
pub fn of_kubernetes(kind: &ApiKind) -> Result<Option<Schema<'static>>, Mistake> {
    if let Some(schema) = definition(&format!("{}/{}", kind.api_version, kind.kind)) {
        return Ok(Some(schema));
    }
    let kinds = || TABLE.keys().filter_map(|name| name.rsplit_once('/'));
    let is_of_group =
        |api_version: &str| api_version.rsplit_once('/').map_or("", |(group, _)| group) == kind.group();
    if kind.group().contains('.') && !kinds().any(|(api_version, _)| is_of_group(api_version)) {
        return Ok(None);
    }
    let served_as = kinds()
        .filter(|(_, name)| *name == kind.kind)
        .max_by_key(|(version, _)| (is_of_group(version), *version));
    let (path, advice) = match (served_as, closest(&kind.kind, kinds().map(|(_, name)| name))) {
        (Some((api_version, _)), _) => ("apiVersion", format!(": did you mean {api_version}?")),
        (None, near) => ("kind", near.map(|near| format!(": did you mean {near}?")).unwrap_or_default()),
    };
    Err(Mistake {
        path: path.into(),
        message: format!("{RELEASE} has no {} in {}{advice}", kind.kind, kind.api_version),
    })
}
