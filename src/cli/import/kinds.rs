//! Finds the kind that a policy means. A policy may give no group, or only a plural, and never gives a scope.

use serde_json::Value;

use super::Translated;
use crate::base::{ApiKind, CRDS, Object, ObjectRef, Quoted, openapi};

#[derive(Clone, Debug)]
pub struct Kind {
    pub api: ApiKind,
    pub plural: String,
    /// `None` for a custom kind whose CRD was not given.
    pub is_namespaced: Option<bool>,
    /// What was taken from the policy's own text, for want of a CRD.
    pub inference: Option<String>,
}

impl Kind {
    /// The plural, if the configuration must spell it out.
    pub fn irregular_plural(&self) -> Option<&str> {
        (self.plural != self.api.usual_plural()).then_some(&self.plural)
    }

    fn unknown(api: ApiKind, inference: Option<String>) -> Self {
        Self { plural: api.usual_plural(), api, is_namespaced: None, inference }
    }
}

/// Kubernetes's own kinds, and those of the CRDs that were given.
pub struct Kinds(Vec<Kind>);

const GIVE_CRD: &str = "give its CustomResourceDefinition among the files";

impl Kinds {
    pub fn new(documents: &[Value]) -> Self {
        let mut own: Vec<_> = openapi::kinds().collect();
        // The core group has the first claim on a name, and then the newest version.
        own.sort_by(|one, other| one.group().cmp(other.group()).then(other.version().cmp(one.version())));
        let own = own
            .into_iter()
            .map(|api| Kind { is_namespaced: Some(!api.is_cluster_scoped()), ..Kind::unknown(api, None) });
        let declared = documents.iter().filter(|one| ObjectRef::of(one).kind == CRDS.kind).flat_map(|crd| {
            let text = |pointer| crd.text(pointer).unwrap_or("");
            let mut versions: Vec<_> =
                crd.items("/spec/versions").iter().filter(|one| one["served"] != false).collect();
            versions.sort_by_key(|version| version["storage"] != true);
            versions.into_iter().map(move |version| Kind {
                api: ApiKind::new(
                    &format!("{}/{}", text("/spec/group"), version.text("/name").unwrap_or("")),
                    text("/spec/names/kind"),
                ),
                plural: text("/spec/names/plural").into(),
                is_namespaced: Some(text("/spec/scope") != "Cluster"),
                inference: None,
            })
        });
        Self(own.chain(declared).collect())
    }

    pub fn exact(&self, api: ApiKind) -> Kind {
        match self.0.iter().find(|known| known.api == api) {
            Some(known) => Kind { api, ..known.clone() },
            None => Kind::unknown(api, None),
        }
    }

    /// `written` is `Kind`, `version/Kind` or `group/version/Kind`.
    pub fn by_name(&self, written: &str, policy: &Value) -> Translated<Kind> {
        let (group, version, name) = split(written)?;
        if let Some((group, version)) = group.zip(version) {
            return Ok(self.exact(ApiKind::new(&api_version(group, version), name)));
        }
        let fits = |api: &ApiKind| {
            api.kind == name
                && group.is_none_or(|group| group == api.group())
                && version.is_none_or(|version| version == api.version())
        };
        let mut known = self.0.iter().filter(|known| fits(&known.api));
        if let Some(first) = known.next() {
            return match known.find(|other| other.api != first.api && !other.api.is_of_kubernetes()) {
                Some(other) => Err(format!(
                    "the kind {name} may be {} or {}: write its group",
                    first.api.id(),
                    other.api.id()
                )
                .into()),
                None => Ok(first.clone()),
            };
        }
        let api = typed_maps(policy).into_iter().find(fits);
        let api = api.ok_or_else(|| {
            format!("the group and version of the kind {} are not known: {GIVE_CRD}", Quoted(written))
        })?;
        let inference = format!(
            "The policy matches {name} without a group. {} is what it names for that kind elsewhere.",
            api.api_version
        );
        Ok(Kind::unknown(api, Some(inference)))
    }

    pub fn by_plural(&self, group: &str, version: &str, plural: &str, policy: &Value) -> Translated<Kind> {
        if group == "*" || plural.contains(['*', '/']) {
            return Err(format!(
                "{} is a wildcard or a subresource, and Trellis needs whole kinds by name",
                Quoted(&format!("{group}/{version}/{plural}"))
            )
            .into());
        }
        if let Some(known) = self.0.iter().find(|known| known.api.group() == group && known.plural == plural)
        {
            let version = if version == "*" { known.api.version() } else { version };
            return Ok(Kind {
                api: ApiKind::new(&api_version(group, version), &known.api.kind),
                ..known.clone()
            });
        }
        let text = policy.to_string();
        let words = text
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| word.starts_with(|c: char| c.is_ascii_uppercase()));
        let mut spelt = words
            .map(|word| ApiKind::new(&api_version(group, version), word))
            .filter(|api| api.usual_plural() == plural);
        match spelt.next().filter(|first| version != "*" && spelt.all(|other| other == *first)) {
            Some(api) => {
                let inference = format!(
                    "The kind of the resource {plural} is taken to be {}, as the policy spells it.",
                    api.kind
                );
                Ok(Kind::unknown(api, Some(inference)))
            }
            None => Err(format!(
                "the kind of the resource {} is not known: {GIVE_CRD}",
                Quoted(&format!("{plural}.{group}"))
            )
            .into()),
        }
    }
}

/// Whether an entry of `kinds` covers this kind.
pub fn covers(written: &str, api: &ApiKind) -> bool {
    written == "*"
        || split(written)
            .is_ok_and(|(group, _, name)| name == api.kind && group.is_none_or(|group| group == api.group()))
}

/// The group and the version, each unless it is open, and the kind.
fn split(written: &str) -> Translated<(Option<&str>, Option<&str>, &str)> {
    let is_name =
        |name: &str| name.starts_with(|c: char| c.is_ascii_uppercase()) && !name.contains(['*', '?', '.']);
    let given = |part| Some(part).filter(|part| *part != "*");
    match written.split('/').collect::<Vec<_>>()[..] {
        [name] if is_name(name) => Ok((None, None, name)),
        [version, name] if is_name(name) && !is_name(version) => Ok((None, given(version), name)),
        [group, version, name] if is_name(name) => Ok((given(group), given(version), name)),
        _ => Err(format!(
            "{} is a wildcard or a subresource, and Trellis needs whole kinds by name",
            Quoted(written)
        )
        .into()),
    }
}

fn api_version(group: &str, version: &str) -> String {
    if group.is_empty() { version.into() } else { format!("{group}/{version}") }
}

/// The type of each map that has one, such as an owner reference.
fn typed_maps(value: &Value) -> Vec<ApiKind> {
    let own =
        value.text("/apiVersion").zip(value.text("/kind")).map(|(version, kind)| ApiKind::new(version, kind));
    let inner = value
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.values())
        .chain(value.as_array().into_iter().flatten());
    own.into_iter().chain(inner.flat_map(typed_maps)).collect()
}
