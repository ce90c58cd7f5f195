//! Judging parents offline, with what the input says about each other.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
    io::Write,
    path::PathBuf,
    sync::Arc,
};

use json_patch::PatchOperation;
use serde_json::{Value, json};

use super::{
    offline::OfflineApis,
    parallel,
    reading::{Contents, Parent, Reading},
    stored::{adopt_server_fields, as_stored},
};
use crate::{
    base::{
        ApiKind, Apis, CRDS, Cause, FormatError, Object, ObjectRef, Verdict, Violation, names, openapi, set,
    },
    builtin::{
        self,
        gardener::{
            profile::{self, CLOUD_PROFILE, NAMESPACED_PROFILE},
            project::{self, PROJECT, lookup},
            shoot::SHOOT,
        },
    },
    cli::{
        CommandError, ConfigOptions, DEFAULT_NAMESPACE,
        manifests::{InputFiles, Piece},
        printable,
    },
    config::Config,
    model::{
        Catalog, Context, DefinitionProblem, Desired, Inputs, ParentKind, ParentObject, ReviewInput,
        is_builtin, marks,
    },
};

/// The options that `check`, `render` and `test` share.
#[derive(clap::Args)]
pub struct Sources {
    #[command(flatten)]
    pub config: ConfigOptions,
    /// The namespace of objects that name none
    #[arg(long, short, value_name = "NS", value_parser = label)]
    namespace: Option<String>,
    /// The project of Shoots whose Project is not in the input
    #[arg(long, value_name = "NAME", value_parser = label)]
    project: Option<String>,
    /// The user who creates the objects, for a Project's owner and your own companions, rules and defaults
    #[arg(long, value_name = "USER", visible_alias = "as")]
    creator: Option<String>,
    /// A group of that user. Give it once for each group
    #[arg(long, value_name = "GROUP")]
    as_group: Vec<String>,
    /// Trellis's own namespace
    #[arg(long, value_name = "NS", default_value = DEFAULT_NAMESPACE, value_parser = label)]
    trellis_namespace: String,
    /// Pass over documents without apiVersion or kind in named files too, as in folders
    #[arg(long)]
    skip_non_manifests: bool,
}

fn label(text: &str) -> Result<String, FormatError> {
    if names::is_label(text) {
        Ok(text.into())
    } else {
        Err(format!("it must be {}", names::LABEL.wanted).into())
    }
}

pub struct Session<'a> {
    sources: &'a Sources,
    pub config: Config,
    catalog: Catalog,
    apis: OfflineApis,
    /// The name of the first Gardener Project that claims each namespace.
    projects: HashMap<String, String>,
    /// The CloudProfiles and NamespacedCloudProfiles in the files. Of two with one name, the first.
    profiles: BTreeMap<ObjectRef, Arc<Value>>,
    /// The objects in the files that the configuration has as inputs or copies.
    readable: BTreeMap<ObjectRef, Arc<Value>>,
    /// The requester's `userInfo`.
    pub user: Option<Value>,
    stored: Option<BTreeMap<ObjectRef, Value>>,
    is_one_document: bool,
}

pub struct Judged {
    pub kind: Arc<ParentKind>,
    /// Defaulted, unless it cannot be decoded.
    pub object: Value,
    pub verdict: Verdict,
    /// How many of the violations, at the front, are unknown fields.
    pub unknown: usize,
}

pub struct Family {
    pub kind: Arc<ParentKind>,
    pub parent: Value,
    pub desired: Desired,
}

impl<'a> Session<'a> {
    /// Without `api_versions`, every API counts as served.
    pub fn new(
        sources: &'a Sources,
        inputs: &InputFiles,
        old: Option<&PathBuf>,
        api_versions: Option<Vec<String>>,
    ) -> Result<Self, CommandError> {
        let config = sources.config.load()?;
        let catalog = config.catalog();
        let mut session = Self {
            sources,
            apis: OfflineApis::new(&catalog, api_versions),
            config,
            catalog,
            projects: HashMap::new(),
            profiles: BTreeMap::new(),
            readable: BTreeMap::new(),
            user: (sources.creator.is_some() || !sources.as_group.is_empty()).then(|| {
                let groups: Vec<_> =
                    sources.as_group.iter().map(String::as_str).chain(["system:authenticated"]).collect();
                json!({"username": sources.creator, "groups": groups})
            }),
            stored: None,
            is_one_document: false,
        };
        session.stored = old.map(|old| session.read_stored(old)).transpose()?;
        (session.projects, session.is_one_document) = session.survey(inputs)?;
        session.profiles = session.read_profiles(inputs)?;
        session.readable = session.read_sources(inputs);
        if !session.config.companions.is_empty()
            || session.catalog.kinds.iter().any(|kind| !kind.added_policies.is_empty())
        {
            let pieces = inputs.pieces().flatten().filter(|piece| piece.text().contains(&*CRDS.kind.kind));
            let crds: Vec<_> = pieces.flat_map(|piece| session.read(&piece).others).collect();
            session.apis.add_schemas(&session.catalog, &session.config.kinds_of_objects(), crds);
        }
        Ok(session)
    }

    /// Holds the configuration against the CRDs among the files. Returns lines on what is doubtful or unchecked.
    pub fn remarks(&self) -> Result<Vec<String>, CommandError> {
        let schemas = |kind: &ApiKind| {
            self.apis.schema(kind).map(|schema| schema.0.clone()).or_else(|| self.catalog.schema(kind))
        };
        let more = self.config.check_against(&self.catalog, &schemas).map_err(|error| error.0)?;
        let warnings =
            self.config.warnings().into_iter().chain(more).map(|warning| format!("warning: {warning}"));
        let is_unchecked = |kind: &ApiKind| {
            self.apis.schema(kind).is_none() && matches!(openapi::of_kubernetes(kind), Ok(None))
        };
        let notes = self.config.kinds_of_objects().into_iter().filter(is_unchecked).map(|kind| {
            format!(
                "note: objects of the kind {} in {} were not checked: add its CRD to the files",
                kind.kind, kind.api_version
            )
        });
        Ok(warnings.chain(notes).map(|line| printable(&line)).collect())
    }

    pub fn print_remarks(&self) -> Result<(), CommandError> {
        self.remarks()?.iter().for_each(|line| drop(writeln!(std::io::stderr(), "{line}")));
        Ok(())
    }

    fn read_profiles(&self, inputs: &InputFiles) -> Result<BTreeMap<ObjectRef, Arc<Value>>, CommandError> {
        let mut profiles = BTreeMap::new();
        let pieces = inputs.pieces().flatten().filter(|piece| piece.text().contains("CloudProfile"));
        parallel::in_order(
            pieces,
            |piece| self.read(&piece).others,
            |objects| {
                for mut object in objects {
                    let (kind, namespace) = (
                        ObjectRef::of(&object).kind,
                        object.namespace().or(self.sources.namespace.as_deref()).map(str::to_owned),
                    );
                    if kind == CLOUD_PROFILE || kind == NAMESPACED_PROFILE {
                        set(
                            &mut object,
                            &["metadata", "namespace"],
                            namespace.filter(|_| kind == NAMESPACED_PROFILE),
                        );
                        profiles.entry(ObjectRef::of(&object)).or_insert(Arc::new(object));
                    }
                }
                Ok(())
            },
        )?;
        Ok(profiles)
    }

    /// Of two with one name, the first.
    fn read_sources(&self, inputs: &InputFiles) -> BTreeMap<ObjectRef, Arc<Value>> {
        let may_have_one = |piece: &Piece| {
            self.catalog.sources.iter().any(|source| piece.text().contains(&*source.resource.kind.kind))
        };
        let mut readable = BTreeMap::new();
        for contents in inputs.pieces().flatten().filter(may_have_one).map(|piece| self.read(&piece)) {
            for object in
                contents.others.into_iter().chain(contents.parents.into_iter().map(|parent| parent.value))
            {
                let is_namespaced = self.apis.is_namespaced(&ObjectRef::of(&object).kind) == Some(true);
                let object = as_stored(
                    object,
                    is_namespaced.then(|| self.sources.namespace.as_deref().unwrap_or("default")),
                );
                if self.catalog.is_source(&ObjectRef::of(&object)) {
                    readable.entry(ObjectRef::of(&object)).or_insert(Arc::new(object));
                }
            }
        }
        readable
    }

    fn requester(&self) -> Option<&str> {
        self.user.as_ref()?.text("/username")
    }

    /// A first pass, since a Shoot may come before its Project. Few documents need parsing for it.
    fn survey(&self, inputs: &InputFiles) -> Result<(HashMap<String, String>, bool), CommandError> {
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

    fn read_stored(&self, path: &PathBuf) -> Result<BTreeMap<ObjectRef, Value>, CommandError> {
        let mut stored = BTreeMap::new();
        for piece in InputFiles::open(std::slice::from_ref(path)).pieces() {
            let contents =
                self.read(&piece.map_err(|(file, reason)| format!("cannot read {file}: {reason}"))?);
            if let Some(problem) = contents.problems.first() {
                return Err(problem.to_string().into());
            }
            stored.extend(contents.parents.into_iter().map(|parent| (parent.id(), parent.value)));
        }
        Ok(stored)
    }

    /// A Gardener Project's namespace and name.
    fn claim(&self, id: &ObjectRef, parent: &Value) -> Option<(String, String)> {
        if id.kind != PROJECT || id.name.is_empty() {
            return None;
        }
        let stored = self.stored.as_ref().and_then(|stored| stored.get(id));
        let given = parent.text("/spec/namespace").or_else(|| stored?.text("/spec/namespace"));
        Some((
            given.map_or_else(|| project::companions::default_namespace(&id.name), Into::into),
            id.name.clone(),
        ))
    }

    /// Leaves out the kinds that the configuration turns off.
    pub fn read(&self, piece: &Piece) -> Contents {
        let Sources { namespace, skip_non_manifests, .. } = self.sources;
        let mut contents = Reading {
            catalog: &self.catalog,
            namespace: namespace.as_deref(),
            skips_non_manifests: *skip_non_manifests,
        }
        .read(piece);
        contents.parents.retain(|parent| parent.kind.is_admitted);
        contents
    }

    fn project_of(&self, shoot: &Value) -> Option<&str> {
        let found = shoot.namespace().and_then(|namespace| self.projects.get(namespace));
        found.or(self.sources.project.as_ref()).map(String::as_str)
    }

    /// What the files and flags say about a parent's surroundings.
    fn inputs(&self, kind: &ParentKind, parent: &Value) -> Inputs {
        let mut inputs = Inputs::at(jiff::Timestamp::now());
        if let Some(project) = self.project_of(parent).filter(|_| *kind.api() == SHOOT) {
            lookup::assume(parent.namespace().unwrap_or_default(), project, &mut inputs);
        }
        if *kind.api() == SHOOT {
            profile::assume(self.profiles.values(), &mut inputs);
        }
        inputs
    }

    /// One object against one stored object is an update, whatever their names.
    fn stored_of(&self, parent: &Parent, is_alone: bool) -> Option<&Value> {
        let stored = self.stored.as_ref()?;
        let only =
            stored.first_key_value().filter(|(id, _)| stored.len() == 1 && id.kind == *parent.kind.api());
        stored.get(&parent.id()).or(only.filter(|_| is_alone && self.is_one_document).map(|(_, old)| old))
    }

    /// `is_alone`: its document holds no other parent.
    pub fn judge(&self, parent: &mut Parent, is_alone: bool) -> Judged {
        let (kind, old) = (parent.kind.clone(), self.stored_of(parent, is_alone));
        let mut given = parent.value.take();
        let mut violations = kind.own_policy.unknown_fields(&given);
        let unknown = violations.len();
        if let Some(old) = old {
            adopt_server_fields(&mut given, old);
        }
        let (Verdict { violations: found, mut warnings }, defaults) = self.review(&kind, &given, old);
        violations.extend(found);
        let is_homeless = |violation: &&mut Violation| {
            violation.field == "metadata.namespace" && violation.cause == Cause::Required
        };
        if let Some(violation) = violations.iter_mut().find(is_homeless) {
            violation.message = "is required: set it, or pass -n".into();
        }
        if let Ok(patch) = defaults {
            // The patch was made for this very object.
            let _ = json_patch::patch_unsafe(&mut given, &patch);
        }
        if self.stored.is_some() && old.is_none() {
            warnings.push("--old has no object of this name, so it was checked as a new one".into());
        }
        warnings.extend(self.rival(&kind, &given));
        if violations.is_empty() && (kind.has_defined_companions() || self.catalog.namespace_kind().is_some())
        {
            for Family { desired, .. } in self.families(&kind, given.clone(), &BTreeMap::new()) {
                let failures = desired
                    .refusals()
                    .filter(|failure| kind.is_declared() || !is_builtin(&failure.definition));
                violations.extend(failures.map(|failure| Violation {
                    message: self.config.explain(failure),
                    ..failure.violation()
                }));
            }
        }
        Judged { kind, object: given, verdict: Verdict { violations, warnings }, unknown }
    }

    /// The verdict, and the patch with the defaults.
    fn review(
        &self,
        kind: &ParentKind,
        given: &Value,
        old: Option<&Value>,
    ) -> (Verdict, Result<Vec<PatchOperation>, Violation>) {
        let (object, old) = (
            &ParentObject::from_tree(Cow::Borrowed(given)),
            old.map(Cow::Borrowed).map(ParentObject::from_tree),
        );
        let (namespace, creator) = (given.namespace().unwrap_or_default(), self.requester());
        let user = self.user.as_ref().map(|user| ParentObject::from_tree(Cow::Borrowed(user)));
        self.inputs(kind, given).resolve_offline(
            &self.readable,
            |_, _| None,
            |inputs| {
                let new = ReviewInput::new(object, namespace, inputs);
                let input = ReviewInput {
                    old: old.as_ref(),
                    creator,
                    name_entropy: object.text(),
                    user: user.as_ref(),
                    ..new
                };
                (kind.verdict(&input), kind.defaults(&input))
            },
        )
    }

    /// Only a warning: the files may be meant for different clusters.
    fn rival(&self, kind: &ParentKind, project: &Value) -> Option<String> {
        let namespace = project.text("/spec/namespace").filter(|_| *kind.api() == PROJECT)?;
        let first = self.projects.get(namespace).filter(|first| *first != project.name())?;
        Some(format!(
            "spec.namespace: the Project {first:?} claims it too, and a cluster admits only one of them"
        ))
    }

    /// What the create of a parent gives: its own family, and then that of each Namespace in it.
    pub fn families(
        &self,
        kind: &Arc<ParentKind>,
        mut parent: Value,
        known: &BTreeMap<ObjectRef, Value>,
    ) -> Vec<Family> {
        let (desired, mut homes) = (self.derive(kind, &mut parent, known), Vec::new());
        if let Some(namespace_kind) = self.catalog.namespace_kind() {
            for home in desired.companions.iter().filter(|companion| companion.id.is_namespace()) {
                let namespace = marks::as_stored_namespace(home, kind, &parent);
                homes.push(Family {
                    kind: namespace_kind.clone(),
                    desired: self.generate(namespace_kind, &namespace, known),
                    parent: namespace,
                });
            }
        }
        [Family { kind: kind.clone(), parent, desired }].into_iter().chain(homes).collect()
    }

    /// Completes `parent` with what admission would have added by now.
    fn derive(&self, kind: &ParentKind, parent: &mut Value, known: &BTreeMap<ObjectRef, Value>) -> Desired {
        if let Some(prefix) = parent.text("/metadata/generateName").filter(|_| parent.name().is_empty()) {
            let name = builtin::generated_name(prefix, &parent.to_string(), 63);
            set(parent, &["metadata", "name"], name);
        }
        if !self.catalog.derives {
            return Desired::default();
        }
        if let Some(creator) = self
            .requester()
            .filter(|_| kind.records_creator() && parent.annotation(marks::CREATED_BY).is_none())
        {
            set(parent, &["metadata", "annotations", marks::CREATED_BY], creator);
        }
        self.generate(kind, parent, known)
    }

    fn generate(&self, kind: &ParentKind, parent: &Value, known: &BTreeMap<ObjectRef, Value>) -> Desired {
        let find = |id: &ObjectRef, inputs: &Inputs| match self
            .catalog
            .singletons
            .iter()
            .find(|singleton| singleton.id() == *id)
        {
            Some(singleton) => singleton.object(None, inputs),
            None => known.get(id).filter(|_| !self.readable.contains_key(id)).cloned(),
        };
        let (own_namespace, apis) = (&self.sources.trellis_namespace, &self.apis);
        let desired = self.inputs(kind, parent).resolve_offline(&self.readable, find, |inputs| {
            kind.derive(parent, &Context { own_namespace, apis, inputs })
        });
        if *kind.api() == SHOOT && self.project_of(parent).is_none() && desired.homes.is_none() {
            let message = "its companions need its project: add the Project to the input, or pass --project";
            let waiting = vec![DefinitionProblem::new("", message)];
            return Desired { waiting, ..Desired::default() };
        }
        desired
    }
}
