//! Reading the configuration. Each mistake is reported with its line and path.

use serde_json::Value;

use super::{Config, schema};
use crate::base::{
    Problems, Quoted, conforms, message_error, names,
    yaml::{self, Document},
};

message_error! {
    /// The mistakes in a configuration, each on a line of its own.
    ConfigError
}

/// More would bury the first.
const MAX_REPORTED: usize = 20;

impl Config {
    /// `ingress_namespace` is the value of `$INGRESS_NAMESPACE`.
    pub fn parse(text: &str, ingress_namespace: Option<&str>) -> Result<Self, ConfigError> {
        let mut documents = yaml::parse(text).map_err(|error| error.to_string())?;
        if documents.len() > 1 {
            return Err(format!("there are {} documents: a configuration is one", documents.len()).into());
        }
        let mut config =
            documents.pop().map_or_else(|| Ok(Self::default()), |document| read(text, &document))?;
        if config.projects.ingress_namespace.is_empty() {
            let fallback = ingress_namespace.filter(|name| !name.is_empty()).unwrap_or("kube-system");
            conforms(fallback, &names::LABEL).map_err(|reason| format!("$INGRESS_NAMESPACE: {reason}"))?;
            config.projects.ingress_namespace = fallback.into();
        }
        Ok(config)
    }

    fn from_document(mut document: Value) -> Result<Self, Problems> {
        let mut problems = Problems::default();
        if document.get("config").is_some() {
            problems
                .add("config", "this looks like the chart's values: give only what stands under `config`");
            return Err(problems);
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

fn read(text: &str, document: &Document) -> Result<Config, ConfigError> {
    let line_at = |offset| yaml::line_column(text, offset).0;
    if let Some((key, place)) = document.duplicates.first() {
        return Err(format!("line {}: {} is set twice: keep one", line_at(place.start), Quoted(key)).into());
    }
    Config::from_document(document.value.clone())
        .map_err(|problems| report(&problems, |path| line_at(document.locate_key(path).start)).into())
}

fn report(problems: &Problems, line_of: impl Fn(&str) -> usize) -> String {
    let mut located: Vec<_> =
        problems.0.iter().take(MAX_REPORTED).map(|problem| (line_of(&problem.0), problem)).collect();
    located.sort_by_key(|(line, _)| *line);
    let lines = located.into_iter().map(|(line, (path, message))| {
        let separator = if path.is_empty() { "" } else { ": " };
        format!("line {line}: {path}{separator}{message}").replace(char::is_control, " ")
    });
    let rest = problems.0.len().saturating_sub(MAX_REPORTED);
    lines.chain((rest > 0).then(|| format!("and {rest} more"))).collect::<Vec<_>>().join("\n  ")
}
