//! `trellis why`.

use std::process::ExitCode;

use serde_json::Value;

use super::{
    CommandError, ConfigOptions, Connection, DEFAULT_NAMESPACE, Outcome,
    audit::Breach,
    block_on, print, printable,
    status::{Parent, Tree, parent_lines, unread_note},
    take_survey,
};
use crate::{
    base::{Apis, GRANTS, Object, ObjectRef, Quoted, REGISTRATION_NAME},
    cluster::{Api, Served, all_api_versions},
    config::Config,
    model::{ParentKey, marks},
    runtime::survey::Scope,
};

/// Explain one object
///
/// For a companion, it shows the parent, the definition, the inputs and the state. For a parent, it shows what is
/// missing and why. Exits with 0 if all is as it should be, and 1 if not.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The object, as in kubectl. It need not exist
    #[arg(value_name = "KIND/NAME")]
    object: String,
    /// The object's namespace [default: the context's]
    #[arg(long, short, value_name = "NS")]
    namespace: Option<String>,
    #[command(flatten)]
    connection: Connection,
    /// Trellis's own namespace [default: where the chart has installed it]
    #[arg(long, value_name = "NS")]
    trellis_namespace: Option<String>,
    #[command(flatten)]
    config: ConfigOptions,
}

const EXAMPLES: &str = "Examples:
  trellis why resourcequota/main -n web-prod
  trellis why team/web";

struct Inquiry<'a> {
    api: &'a Api,
    config: Config,
    own_namespace: String,
    lines: Vec<String>,
    is_fine: bool,
}

pub fn run(options: Options) -> Outcome {
    block_on(async {
        let api = options.connection.connect().await?;
        let (id, found) = locate(&api, &options).await?;
        let own_namespace = match options.trellis_namespace {
            Some(given) => given,
            None => installed_namespace(&api).await.unwrap_or_else(|| DEFAULT_NAMESPACE.into()),
        };
        let config = options.config.load_or_installed(&api, &own_namespace, "--trellis-namespace").await?;
        let is_parent = found.is_some() && config.catalog().admitted().any(|kind| *kind.api() == id.kind);
        let mut inquiry = Inquiry { api: &api, config, own_namespace, lines: Vec::new(), is_fine: true };
        if !is_parent || found.as_ref().is_some_and(|found| marks::parent_of(found).is_some()) {
            inquiry.explain_companion(&id, found.as_ref()).await?;
        }
        if is_parent {
            inquiry.explain_parent(&id).await?;
        }
        print(inquiry.lines.iter().map(|line| printable(line) + "\n").collect::<String>())?;
        Ok(ExitCode::from(u8::from(!inquiry.is_fine)))
    })
}

/// The namespace of the account that the chart's ClusterRoleBinding names.
async fn installed_namespace(api: &Api) -> Option<String> {
    let [bindings, ..] = &GRANTS;
    let binding = api.get(bindings, None, REGISTRATION_NAME).await.ok()??;
    Some(binding.items("/subjects").first()?.text("/namespace")?.into())
}

/// Where several kinds have the name, as the two Projects do, the one that has such an object is meant.
async fn locate(api: &Api, options: &Options) -> Result<(ObjectRef, Option<Value>), CommandError> {
    let (word, name) =
        options.object.split_once('/').ok_or("write the object as KIND/NAME, such as configmap/settings")?;
    let (namespace, name) = name
        .split_once('/')
        .map_or((options.namespace.as_deref(), name), |(namespace, name)| (Some(namespace), name));
    let mut served = Served::default();
    served.update(api, &all_api_versions(api).await.map_err(|error| error.to_string())?).await;
    let mut candidates = Vec::new();
    for resource in served.named(word) {
        let namespace = (served.is_namespaced(&resource.kind) == Some(true))
            .then(|| namespace.unwrap_or(api.client().default_namespace()));
        let id = resource.kind.named(namespace, name);
        let found = api
            .get(&resource, namespace, name)
            .await
            .map_err(|error| printable(&format!("cannot read {id}: {error}")))?;
        candidates.push((id, found));
    }
    candidates.sort_by_key(|(id, found)| (found.is_none(), !id.kind.is_of_kubernetes()));
    if let [(one, Some(_)), (other, Some(_)), ..] = candidates.as_slice() {
        return Err(
            printable(&format!("both {} and {} exist: give one of these", one.path(), other.path())).into()
        );
    }
    candidates.into_iter().next().ok_or_else(|| format!("the cluster serves no kind {}", Quoted(word)).into())
}

impl Inquiry<'_> {
    async fn explain_companion(&mut self, id: &ObjectRef, found: Option<&Value>) -> Result<(), CommandError> {
        // Without marks, any parent may want the name.
        let scope = Scope { name: found.and_then(marks::parent_of), companions: true, ..Scope::default() };
        let survey = take_survey(self.api, &self.config, &self.own_namespace, scope).await?;
        // A definition that waits or fails gives no names, so any of those for this namespace may be the cause.
        let mut causes = Vec::new();
        for parent in survey.parents.iter().filter(|_| found.is_none()) {
            if parent.desired.homes.iter().flatten().any(|home| id.namespace.as_ref() == Some(home)) {
                causes.push(format!("Its namespace gets companions from {}.", parent.key));
                causes.extend(parent.desired.problems().map(|problem| format!("  {}", problem.message)));
            }
        }
        let tree = Tree::new(survey, &self.config);
        let before = self.lines.len();
        tree.parents.iter().for_each(|parent| self.describe(id, parent));
        if self.lines.len() == before {
            self.is_fine &= found.is_some();
            self.lines.push(match found {
                None => format!("{id} does not exist, and no definition gives it at present."),
                Some(found) if marks::is_copy(found) => {
                    format!("{id} is no companion: its marks were copied from another object.")
                }
                Some(found) => match found.annotation(marks::KEPT_FROM) {
                    Some(former) => format!("{id} is no companion any more: it was kept from {former}."),
                    None => format!("{id} is no companion, and Trellis leaves it alone."),
                },
            });
            self.lines.extend(causes);
        }
        self.lines.extend(unread_note(&tree.unread).map(|note| format!("Incomplete: {note}")));
        Ok(())
    }

    fn describe(&mut self, id: &ObjectRef, parent: &Parent) {
        let Some(standing) = parent.companions.iter().find(|standing| standing.entry.is(id)) else { return };
        let (definition, detail) =
            (&standing.entry.definition, standing.detail.as_ref().map(|detail| format!(": {detail}")));
        self.is_fine &= standing.is_ready();
        self.lines.extend([
            id.to_string(),
            format!("  parent      {} ({})", parent.parent, parent.state),
            format!("  definition  {definition}"),
            format!("  state       {}{}", standing.state, detail.unwrap_or_default()),
        ]);
        let inputs = parent.inputs.iter().filter(|input| input.definition == *definition);
        self.lines.extend(inputs.map(|input| format!("  input       {input}")));
        let problems = parent
            .waiting
            .iter()
            .chain(&parent.failed)
            .filter(|problem| problem.contains(&format!("{definition:?}")));
        self.lines.extend(problems.map(|problem| format!("  problem     {problem}")));
    }

    async fn explain_parent(&mut self, id: &ObjectRef) -> Result<(), CommandError> {
        let key = ParentKey::from_mark(id.path());
        let scope = Scope { name: Some(key.as_str()), companions: true, rules: true, labels: None };
        let survey = take_survey(self.api, &self.config, &self.own_namespace, scope).await?;
        let unmatched = survey.parents.iter().flat_map(|report| &report.desired.unmatched);
        let mut remarks: Vec<_> = unmatched
            .map(|(definition, reason)| format!("Definition {definition:?} gives nothing: {reason}."))
            .collect();
        remarks.extend(survey.broken.iter().map(|(key, violation)| {
            format!("It breaks a rule. {}", Breach::new(key, violation, self.config.mode))
        }));
        self.is_fine &= survey.broken.is_empty();
        let has_definitions = self.config.catalog().locate(&key).is_some_and(|(kind, _)| kind.derives);
        let reason = match has_definitions {
            true => "it is in a system namespace, or the selectors under `parents` leave it out",
            false => "its kind has no definitions",
        };
        let tree = Tree::new(survey, &self.config);
        self.is_fine &= tree.parents.iter().all(Parent::is_ready);
        self.lines.extend(match tree.parents.first() {
            Some(parent) => parent_lines(parent),
            None => vec![format!("{key} gets no companions: {reason}.")],
        });
        self.lines.extend(remarks);
        let exceptions = tree
            .exceptions
            .iter()
            .filter(|one| one.exception.parents.iter().any(|parent| parent == key.as_str()));
        self.lines.extend(exceptions.map(ToString::to_string));
        Ok(())
    }
}
