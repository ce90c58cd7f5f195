//! Reading the configuration. Each mistake is reported with its line and path.

use serde_json::{Value, json};

use super::{Config, origins::Origins, schema};
use crate::base::{
    Problems, Quoted, closest, conforms, message_error, names,
    yaml::{self, Document},
};

message_error! {
    /// The mistakes in a configuration, each on a line of its own.
    ConfigError
}

/// More would bury the first.
const MAX_REPORTED: usize = 20;

/// The lists that may also be written as a map, so that several values files merge. With each, the field that
/// an entry's key stands for.
pub const KEYED_LISTS: [(&str, &str); 5] = [
    ("parents", "kind"),
    ("exceptions", "name"),
    ("companions", "name"),
    ("rules", "name"),
    ("defaults", "name"),
];

/// Keys of the chart's values that the configuration does not have.
const OF_THE_CHART: [&str; 6] = ["config", "guards", "image", "crds", "replicas", "webhook"];

impl Config {
    /// `ingress_namespace` is the value of `$INGRESS_NAMESPACE`.
    pub fn parse(text: &str, ingress_namespace: Option<&str>) -> Result<Self, ConfigError> {
        Self::load(vec![(String::new(), text.into())], false, ingress_namespace)
    }

    /// Each file is a name and a text. If they `are_values`, they are the chart's, and merge as in Helm.
    pub fn load(
        files: Vec<(String, String)>,
        are_values: bool,
        ingress_namespace: Option<&str>,
    ) -> Result<Self, ConfigError> {
        let (mut origins, mut merged) = (Origins { are_values, ..Origins::default() }, json!({}));
        for (name, text) in files {
            let named = |error: String| if name.is_empty() { error } else { format!("{name}: {error}") };
            let Some(mut document) = only_document(&text).map_err(|error| named(error.0))? else { continue };
            let value = document.value.take();
            let is_bare = || {
                Self::schema()["properties"].as_object().is_some_and(|keys| {
                    keys.keys().any(|key| key != "certificates" && value.get(key).is_some())
                })
            };
            if are_values && (!value.is_object() || is_bare()) {
                return Err(named("this is not the chart's values: put the configuration under `config`, or give it to --config".into()).into());
            }
            if let Some(mistake) = are_values.then(|| not_values(&value)).flatten() {
                return Err(named(mistake).into());
            }
            merge(&mut merged, value);
            origins.files.push((name, text, document));
        }
        let document = if are_values { merged["config"].take() } else { merged };
        let mut config =
            Self::from_document(document, &mut origins).map_err(|problems| report(&problems, &origins))?;
        config.origins = origins.into();
        if config.projects.ingress_namespace.is_empty() {
            let fallback = ingress_namespace.filter(|name| !name.is_empty()).unwrap_or("kube-system");
            conforms(fallback, &names::LABEL).map_err(|reason| format!("$INGRESS_NAMESPACE: {reason}"))?;
            config.projects.ingress_namespace = fallback.into();
        }
        Ok(config)
    }

    fn from_document(document: Value, origins: &mut Origins) -> Result<Self, Problems> {
        let (mut problems, mut document) =
            (Problems::default(), if document.is_null() { json!({}) } else { document });
        if let Some(key) = OF_THE_CHART.iter().find(|key| !origins.are_values && document.get(key).is_some())
        {
            problems.add(key, "this looks like the chart's values: give it to --values, or give only what stands under `config`");
            return Err(problems);
        }
        for (section, key_field) in KEYED_LISTS {
            origins.keys.extend(
                document.get_mut(section).and_then(|list| unkey(list, key_field)).map(|keys| (section, keys)),
            );
        }
        schema::tidy(&mut document, &Self::schema(), "", &mut problems);
        if !problems.0.is_empty() {
            return Err(problems);
        }
        // It needs the right to write Secrets, which a cluster without Shoots should not grant unasked.
        if document["shoots"]["enabled"] == false && document["builtins"]["seedIdentity"].is_null() {
            crate::base::set(&mut document, &["builtins", "seedIdentity"], false);
        }
        match serde_path_to_error::deserialize::<_, Self>(document) {
            Ok(config) => {
                config.check(&mut problems);
                if problems.0.is_empty() {
                    return Ok(config);
                }
            }
            Err(error) => problems.add(&error.path().to_string(), error.inner()),
        }
        Err(problems)
    }
}

/// Keys of the chart are not checked here, so these two would pass for values that configure nothing.
fn not_values(file: &Value) -> Option<String> {
    if file.get("apiVersion").is_some() && file.get("kind").is_some() {
        return Some("this is a manifest, and -f takes the chart's values: give manifests without -f".into());
    }
    let is_misspelt = |key: &&String| *key != "config" && closest(key, ["config"].into_iter()).is_some();
    let key = file.as_object()?.keys().find(is_misspelt)?;
    Some(format!("{}: unknown key: did you mean \"config\"?", Quoted(key)))
}

fn only_document(text: &str) -> Result<Option<Document>, ConfigError> {
    let mut documents = yaml::parse(text).map_err(|error| error.to_string())?;
    if documents.len() > 1 {
        return Err(format!("there are {} documents: a configuration is one", documents.len()).into());
    } else if let Some((key, place)) = documents.first().and_then(|document| document.duplicates.first()) {
        return Err(format!(
            "line {}: {} is set twice: keep one",
            yaml::line_column(text, place.start).0,
            Quoted(key)
        )
        .into());
    }
    Ok(documents.pop())
}

/// Maps merge, and anything else replaces. Unlike in a merge patch a null stays, as it does under Helm's `config`.
fn merge(earlier: &mut Value, later: Value) {
    match (earlier, later) {
        (Value::Object(fields), Value::Object(more)) => {
            more.into_iter().for_each(|(key, value)| merge(fields.entry(key).or_insert(Value::Null), value));
        }
        (earlier, later) => *earlier = later,
    }
}

/// Turns a map into the list of its entries, in the order of their keys, and returns those. A null entry is left out.
fn unkey(list: &mut Value, key_field: &str) -> Option<Vec<String>> {
    let entries = std::mem::take(list.as_object_mut()?).into_iter().filter(|(_, entry)| !entry.is_null());
    let (keys, mut entries): (Vec<_>, Vec<_>) = entries.unzip();
    for (key, entry) in
        keys.iter().zip(&mut entries).filter(|(_, entry)| entry.is_object() && entry[key_field].is_null())
    {
        entry[key_field] = key.as_str().into();
    }
    *list = entries.into();
    Some(keys)
}

pub(super) fn report(problems: &Problems, origins: &Origins) -> ConfigError {
    let mut shown: Vec<_> = problems.0.iter().take(MAX_REPORTED).collect();
    shown.sort_by_cached_key(|(path, _)| origins.locate(path));
    let lines = shown.into_iter().map(|(path, message)| origins.describe(path, message));
    let rest = problems.0.len().saturating_sub(MAX_REPORTED);
    lines.chain((rest > 0).then(|| format!("and {rest} more"))).collect::<Vec<_>>().join("\n  ").into()
}
