//! Judging parents offline, with what the input says about each other.

use std::{
    collections::{BTreeMap, HashMap},
    io::Write,
    path::PathBuf,
};

use serde_json::Value;

use super::{
    offline::{self, OfflineApis},
    parallel,
    reading::{Contents, Parent, Reading},
};
use crate::{
    cli::{load_config, printable},
    companion::{Context, Derivation, Facts, Shortfall, marks},
    config::{Builtin, Config, is_builtin},
    kinds::{self, Kind, Subject, gardener_project, shoot},
    manifest::{Inputs, Piece},
    object::{self, Object, ObjectRef},
    rules::{decode::unknown_fields, names},
    verdict::{Cause, Verdict, Violation},
};

/// The options that `check` and `render` share.
#[derive(clap::Args)]
pub struct Sources {
    /// Files, folders, or - for standard input
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,
    /// Trellis's configuration
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The namespace of objects that name none
    #[arg(long, short, value_name = "NS", value_parser = label)]
    namespace: Option<String>,
    /// The project of Shoots whose Project is not in the input
    #[arg(long, value_name = "NAME", value_parser = label)]
    project: Option<String>,
    /// The user who creates the objects, for your own companions, rules and defaults
    #[arg(long, value_name = "USER")]
    creator: Option<String>,
    /// Trellis's own namespace
    #[arg(long, value_name = "NS", default_value = "trellis-system", value_parser = label)]
    trellis_namespace: String,
    /// Pass over documents without apiVersion or kind in named files too, as in folders
    #[arg(long)]
    skip_non_manifests: bool,
}

fn label(text: &str) -> Result<String, String> {
    if names::is_label(text) { Ok(text.into()) } else { Err(format!("it must be {}", names::LABEL.wanted)) }
}

pub struct Session<'a> {
    sources: &'a Sources,
    pub config: Config,
    apis: OfflineApis,
    /// The name of the first Gardener Project that claims each namespace.
    projects: HashMap<String, String>,
    stored: Option<BTreeMap<ObjectRef, Value>>,
    is_one_document: bool,
}

pub struct Judged {
    pub kind: &'static Kind,
    /// Defaulted, unless it cannot be decoded.
    pub object: Value,
    pub verdict: Verdict,
    /// How many of the violations, at the front, are unknown fields.
    pub unknown: usize,
}

impl<'a> Session<'a> {
    pub fn new(
        sources: &'a Sources,
        inputs: &Inputs,
        old: Option<&PathBuf>,
        apis: OfflineApis,
    ) -> Result<Self, String> {
        let config = load_config(sources.config.as_deref())?;
        let mut session =
            Self { sources, config, apis, projects: HashMap::new(), stored: None, is_one_document: false };
        for warning in session.config.warnings() {
            let _ = writeln!(std::io::stderr(), "warning: {}", printable(&warning));
        }
        session.stored = old.map(|old| session.read_stored(old)).transpose()?;
        (session.projects, session.is_one_document) = session.survey(inputs)?;
        Ok(session)
    }

    /// A first pass, since a Shoot may come before its Project. Few documents need parsing for it.
    fn survey(&self, inputs: &Inputs) -> Result<(HashMap<String, String>, bool), String> {
        let (mut projects, mut documents) = (HashMap::new(), 0);
        let mut note = |claims: Vec<(String, String)>| {
            claims.into_iter().for_each(|(namespace, name)| _ = projects.entry(namespace).or_insert(name));
            Ok(())
        };
        let pieces = inputs.pieces().flatten().filter(|piece| !piece.is_blank()).inspect(|_| documents += 1);
        let claims = |piece| {
            self.read(&piece)
                .parents
                .iter()
                .filter_map(|parent| self.claim(&parent.id(), &parent.value))
                .collect()
        };
        parallel::in_order(pieces.filter(|piece| piece.text().contains("Project")), claims, &mut note)?;
        note(self.stored.iter().flatten().filter_map(|(id, parent)| self.claim(id, parent)).collect())?;
        Ok((projects, documents == 1))
    }

    fn read_stored(&self, path: &PathBuf) -> Result<BTreeMap<ObjectRef, Value>, String> {
        let mut stored = BTreeMap::new();
        for piece in Inputs::open(std::slice::from_ref(path)).pieces() {
            let contents =
                self.read(&piece.map_err(|(file, reason)| format!("cannot read {file}: {reason}"))?);
            if let Some(problem) = contents.problems.first() {
                return Err(problem.to_string());
            }
            stored.extend(contents.parents.into_iter().map(|parent| (parent.id(), parent.value)));
        }
        Ok(stored)
    }

    /// A Gardener Project's namespace and name.
    fn claim(&self, id: &ObjectRef, parent: &Value) -> Option<(String, String)> {
        if id.kind != gardener_project::KIND.api || id.name.is_empty() {
            return None;
        }
        let stored = self.stored.as_ref().and_then(|stored| stored.get(id));
        let given = parent.text("/spec/namespace").or_else(|| stored?.text("/spec/namespace"));
        Some((
            given.map_or_else(|| gardener_project::companions::default_namespace(&id.name), Into::into),
            id.name.clone(),
        ))
    }

    /// Leaves out the kinds that the configuration turns off.
    pub fn read(&self, piece: &Piece) -> Contents {
        let Sources { namespace, skip_non_manifests, .. } = self.sources;
        let mut contents =
            Reading { namespace: namespace.as_deref(), skips_non_manifests: *skip_non_manifests }.read(piece);
        contents.parents.retain(|parent| (parent.kind.enabled)(&self.config));
        contents
    }

    fn project_of(&self, kind: &Kind, parent: &Value) -> Option<&str> {
        let found = parent.namespace().and_then(|namespace| self.projects.get(namespace));
        found.or(self.sources.project.as_ref()).map(String::as_str).filter(|_| kind.id == shoot::KIND.id)
    }

    /// One object against one stored object is an update, whatever their names.
    fn stored_of(&self, parent: &Parent, is_alone: bool) -> Option<&Value> {
        let stored = self.stored.as_ref()?;
        let only = stored.first_key_value().filter(|(id, _)| stored.len() == 1 && id.kind == parent.kind.api);
        stored.get(&parent.id()).or(only.filter(|_| is_alone && self.is_one_document).map(|(_, old)| old))
    }

    /// `is_alone`: its document holds no other parent.
    pub fn judge(&self, parent: &mut Parent, is_alone: bool) -> Judged {
        let (kind, old) = (parent.kind, self.stored_of(parent, is_alone));
        let mut given = parent.value.take();
        let mut violations = unknown_fields(&given, kind.shape);
        let unknown = violations.len();
        if let Some(old) = old {
            adopt_server_fields(&mut given, old);
        }
        let (json, old_json) = (given.to_string(), old.map(Value::to_string));
        let subject = Subject {
            object: &json,
            old: old_json.as_deref(),
            project: self.project_of(kind, &given),
            creator: self.sources.creator.as_deref(),
            seed: &json,
            config: &self.config,
        };
        let Verdict { violations: found, mut warnings } = kind.verdict(&subject);
        violations.extend(found);
        let is_homeless = |violation: &&mut Violation| {
            violation.field == "metadata.namespace" && violation.cause == Cause::Required
        };
        if let Some(violation) = violations.iter_mut().find(is_homeless) {
            violation.message = "is required: set it, or pass -n".into();
        }
        if let Ok(patch) = kind.defaults(&subject) {
            // The patch was made for this very object.
            let _ = json_patch::patch_unsafe(&mut given, &patch);
        }
        if self.stored.is_some() && old.is_none() {
            warnings.push("--old has no object of this name, so it was checked as a new one".into());
        }
        warnings.extend(self.rival(kind, &given));
        if violations.is_empty() && !self.config.companions.is_empty() {
            violations.extend(self.failed_definitions(kind, &given));
        }
        Judged { kind, object: given, verdict: Verdict { violations, warnings }, unknown }
    }

    /// Only a warning: the files may be meant for different clusters.
    fn rival(&self, kind: &Kind, project: &Value) -> Option<String> {
        let namespace = project.text("/spec/namespace").filter(|_| kind.id == gardener_project::KIND.id)?;
        let first = self.projects.get(namespace).filter(|first| *first != project.name())?;
        Some(format!(
            "spec.namespace: the Project {first:?} claims it too, and a cluster admits only one of them"
        ))
    }

    fn failed_definitions(&self, kind: &Kind, parent: &Value) -> Vec<Violation> {
        let failed = self.derive(kind, &mut parent.clone(), &BTreeMap::new()).failed.into_iter();
        let users = failed.filter(|shortfall| !is_builtin(&shortfall.definition));
        users.map(|shortfall| Violation::new("metadata.name", Cause::Invalid, shortfall.message)).collect()
    }

    /// Completes `parent` with what admission would have added by now.
    pub fn derive(&self, kind: &Kind, parent: &mut Value, known: &BTreeMap<ObjectRef, Value>) -> Derivation {
        if let Some(prefix) = parent.text("/metadata/generateName").filter(|_| parent.name().is_empty()) {
            let name = kinds::generated_name(prefix, &parent.to_string(), 63);
            object::set(parent, &["metadata", "name"], name);
        }
        if !self.config.derive {
            return Derivation::default();
        }
        if let Some(creator) =
            self.sources.creator.as_deref().filter(|_| parent.annotation(marks::CREATED_BY).is_none())
        {
            object::set(parent, &["metadata", "annotations", marks::CREATED_BY], creator);
        }
        let context = Context {
            config: &self.config,
            own_namespace: &self.sources.trellis_namespace,
            apis: &self.apis,
            project: self.project_of(kind, parent),
            cluster_identity: Some(self.config.cluster_identity.as_str())
                .filter(|identity| !identity.is_empty()),
            facts: &Facts::new(),
        };
        let derivation = offline::derive(kind, parent, context, known);
        if kind.id == shoot::KIND.id && context.project.is_none() && derivation.home.is_none() {
            let message =
                "its companions need its project: add the Project to the input, or pass --project".into();
            let waiting =
                vec![Shortfall { definition: Builtin::ShootNamespace.definition().into(), message }];
            return Derivation { waiting, ..Derivation::default() };
        }
        derivation
    }
}

/// A manifest in git lacks what a cluster wrote into the stored object, and `kubectl apply` keeps that.
fn adopt_server_fields(manifest: &mut Value, stored: &Value) {
    let came_from_cluster = stored.uid().is_some() || stored.text("/metadata/creationTimestamp").is_some();
    if !came_from_cluster || !manifest["metadata"].is_object() {
        return;
    }
    for field in ["uid", "resourceVersion", "creationTimestamp", "deletionTimestamp"] {
        if manifest["metadata"][field].is_null() && !stored["metadata"][field].is_null() {
            object::set(manifest, &["metadata", field], stored["metadata"][field].clone());
        }
    }
}
