//! A survey in the words of `trellis status`. These types are its JSON.

use std::{collections::BTreeMap, fmt};

use serde::Serialize;
use serde_json::Value;

use crate::{
    base::{ApiKind, Object, ObjectRef},
    builtin::gardener::shoot::SHOOT,
    config::Config,
    definitions::Exception,
    model::{
        Catalog, Companion, DefinitionProblem, InputUse, ParentKey, Progress, condition, is_builtin, marks,
        plan::prune::PruneAction, state::State,
    },
    runtime::survey::{ParentReport, Survey},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tree {
    pub parents: Vec<Parent>,
    /// How many parents are in each state.
    pub summary: BTreeMap<&'static str, usize>,
    pub kept_namespaces: Vec<KeptNamespace>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overdue: Vec<String>,
    pub sni_routes: usize,
    pub unread: Vec<String>,
    #[serde(skip)]
    pub may_lack_routes: bool,
    /// There is a Shoot.
    #[serde(skip)]
    pub may_have_routes: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exceptions: Vec<Exemption>,
}

#[derive(Serialize)]
pub struct Exemption {
    #[serde(flatten)]
    pub exception: Exception,
    pub ended: bool,
}

impl Exemption {
    pub fn all(config: &Config) -> Vec<Self> {
        let exemption = |exception: &Exception| Self {
            ended: exception.has_ended(jiff::Timestamp::now()),
            exception: exception.clone(),
        };
        config.exceptions.iter().map(exemption).collect()
    }
}

impl fmt::Display for Exemption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Exception { name, parents, rules, companions, reason, until } = &self.exception;
        let from = rules
            .iter()
            .map(|rule| format!("rule {rule}"))
            .chain(companions.iter().map(|one| format!("definition {one}")));
        let name = name.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
        let end = until
            .map(|day| format!(", {} {day}", if self.ended { "ended" } else { "until" }))
            .unwrap_or_default();
        write!(
            f,
            "Exception{name}: {} from {}{end} ({reason})",
            parents.join(", "),
            from.collect::<Vec<_>>().join(", ")
        )
    }
}

/// An input, or the source of a copy. Its content is never shown.
#[derive(Serialize)]
pub struct Input {
    pub definition: String,
    object: String,
    found: bool,
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} ({}){}",
            self.object,
            self.definition,
            if self.found { "" } else { ": it does not exist" }
        )
    }
}

#[derive(Serialize)]
pub struct KeptNamespace {
    pub name: String,
    /// The parent that it has outlived.
    pub parent: String,
}

#[derive(Serialize)]
pub struct Parent {
    /// As in the marks.
    pub parent: String,
    pub state: &'static str,
    pub companions: Vec<Standing>,
    pub waiting: Vec<String>,
    pub failed: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<Input>,
}

/// An object, and the definition that gives or gave it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    api_version: String,
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    name: String,
    pub definition: String,
}

#[derive(Serialize)]
pub struct Standing {
    #[serde(flatten)]
    pub entry: Entry,
    pub state: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

const READY: &str = "ready";
const PENDING: &str = "pending";
const TAKEN: &str = "taken";
const ABANDONED: &str = "abandoned";
const UNMANAGED: &str = "unmanaged";

impl Tree {
    pub fn new(survey: Survey, config: &Config) -> Self {
        let mut parents: Vec<_> = survey.parents.iter().map(|report| Parent::new(report, config)).collect();
        let catalog = config.catalog();
        for objects in survey.orphans.chunk_by(|(one, _), (other, _)| one == other) {
            let Some((key, _)) = objects.first() else { continue };
            // Nobody has looked for a parent of another kind.
            let is_absent = is_of_a_parent_kind(key, &catalog);
            let companions =
                objects.iter().map(|(_, object)| Standing::without_parent(object, is_absent)).collect();
            let (waiting, failed, inputs) = Default::default();
            parents.push(Parent {
                parent: key.to_string(),
                state: if is_absent { "absent" } else { UNMANAGED },
                companions,
                waiting,
                failed,
                inputs,
            });
        }
        let mut summary = BTreeMap::new();
        parents.iter().for_each(|parent| *summary.entry(parent.state).or_default() += 1);
        let kept = |namespace: &Value| KeptNamespace {
            name: namespace.name().into(),
            parent: namespace.annotation(marks::KEPT_FROM).unwrap_or_default().into(),
        };
        let kept_namespaces = survey.kept.iter().map(kept).collect();
        Self {
            parents,
            summary,
            kept_namespaces,
            may_have_routes: survey.parents.iter().any(|report| *report.kind.api() == SHOOT),
            exceptions: Exemption::all(config),
            sni_routes: survey.sni_routes,
            unread: survey.unread,
            overdue: survey.overdue,
            may_lack_routes: survey.may_lack_routes,
        }
    }

    pub fn drop_ready(&mut self) {
        self.parents.retain_mut(|parent| {
            parent.companions.retain(|companion| companion.state != READY);
            parent.state != READY || !parent.companions.is_empty()
        });
    }
}

impl Parent {
    pub fn is_ready(&self) -> bool {
        self.state == READY
    }

    fn new(report: &ParentReport, config: &Config) -> Self {
        let surplus =
            report.plan.pruning.surplus.iter().map(|(fate, object)| Standing::surplus(*fate, object, config));
        let companions: Vec<_> = report.companions().map(Standing::derived).chain(surplus).collect();
        let any = |test: fn(&str) -> bool| companions.iter().any(|companion| test(companion.state));
        let messages = |problems: &[DefinitionProblem]| {
            problems.iter().map(|one| one.message.clone()).collect::<Vec<_>>()
        };
        let (mut waiting, mut failed) = (messages(&report.desired.waiting), messages(&report.desired.failed));
        if report.kind.derives {
            failed.extend(only_in_condition(report, Progress::Failed));
            waiting.extend(only_in_condition(report, Progress::Terminating));
        }
        let state = match () {
            _ if report.object.is_deleting() => "deleting",
            _ if !report.kind.derives => UNMANAGED,
            _ if !failed.is_empty() || any(|state| state == TAKEN) => "failed",
            _ if report.object.flag(marks::PAUSED) => "paused",
            _ if any(|state| ![READY, ABANDONED, UNMANAGED].contains(&state)) => "lagging",
            _ if !report.desired.waiting.is_empty() => "waiting",
            _ => READY,
        };
        let input = |InputUse { definition, object, is_found }| Input { definition, object, found: is_found };
        let inputs = report.desired.inputs.iter().cloned().map(input).collect();
        Self { parent: report.key.to_string(), state, companions, waiting, failed, inputs }
    }
}

/// What the reconciler reports and no survey can find by reading, such as a write that fails.
fn only_in_condition(report: &ParentReport, reason: Progress) -> Option<String> {
    let shown = report.desired.problems().map(|one| &one.message).chain(&report.plan.fails);
    let problems = condition::reported_problems(&report.object, reason)?.to_owned();
    let rest = shown.fold(problems, |rest, shown| rest.replace(&format!("{shown}."), ""));
    Some(rest.trim().trim_end_matches('.').to_owned()).filter(|rest| !rest.is_empty())
}

impl Entry {
    pub fn new(id: ObjectRef, definition: &str) -> Self {
        let (api_version, kind) = (id.kind.api_version.into(), id.kind.kind.into());
        Self { api_version, kind, namespace: id.namespace, name: id.name, definition: definition.into() }
    }

    pub fn is(&self, id: &ObjectRef) -> bool {
        ApiKind::new(&self.api_version, &self.kind).named(self.namespace.as_deref(), &self.name) == *id
    }

    pub fn marked(object: &Value) -> Self {
        Self::new(ObjectRef::of(object), object.annotation(marks::DEFINITION).unwrap_or_default())
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let namespace = self.namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
        write!(f, "{} {namespace}{}", self.kind, self.name)?;
        if self.definition.is_empty() || is_builtin(&self.definition) {
            return Ok(());
        }
        write!(f, " ({})", self.definition)
    }
}

impl Standing {
    pub fn is_ready(&self) -> bool {
        self.state == READY
    }

    fn derived((companion, state): (&Companion, &State)) -> Self {
        let (state, detail) = match state {
            State::InPlace => (READY, None),
            State::HandedOver | State::Written => {
                (READY, Some("it was written once, and is the tenant's now".into()))
            }
            State::Missing => ("missing", None),
            State::Unconfirmed => (PENDING, None),
            State::Adoptable => ("adoptable", None),
            State::Outdated | State::Obsolete => ("outdated", None),
            State::Drifted => ("drifted", None),
            State::Terminating => ("terminating", None),
            State::Taken(holder) => (TAKEN, Some(format!("it {holder}"))),
        };
        Self { entry: Entry::new(companion.id.clone(), &companion.definition), state, detail }
    }

    fn surplus(fate: PruneAction, object: &Value, config: &Config) -> Self {
        let entry = Entry::marked(object);
        let (state, detail) = match fate {
            _ if object.is_deleting() => ("terminating", "no longer derived"),
            _ if marks::is_pending(object) => (PENDING, "written for an update that is not stored"),
            PruneAction::GiveBack => {
                ("surplus", "no longer derived, and will lose Trellis's fields and marks")
            }
            PruneAction::Prune => ("surplus", "no longer derived, and will be pruned"),
            PruneAction::Unmark => ("surplus", "no longer derived, and will lose its marks"),
            PruneAction::Stay if is_abandoned(object, config) => (ABANDONED, "definition deleted"),
            PruneAction::Stay => (UNMANAGED, "left as it is while its definition waits, fails or is off"),
        };
        Self { entry, state, detail: Some(detail.into()) }
    }

    fn without_parent(object: &Value, is_absent: bool) -> Self {
        let (state, detail) = match marks::pending_since(object) {
            _ if object.is_deleting() => ("terminating", None),
            _ if !is_absent => (ABANDONED, Some("its parent's kind gets no companions any more".into())),
            Some(since) => (PENDING, Some(format!("since {since:.0}"))),
            None => ("orphaned", Some("Trellis will not delete it".into())),
        };
        Self { entry: Entry::marked(object), state, detail }
    }
}

pub fn is_of_a_parent_kind(key: &ParentKey, catalog: &Catalog) -> bool {
    catalog.locate(key).is_some_and(|(kind, _)| kind.is_watched() && (kind.derives || !kind.is_declared()))
}

/// A user's definition gave the object, and the configuration no longer has it.
pub fn is_abandoned(object: &Value, config: &Config) -> bool {
    object.annotation(marks::DEFINITION).is_some_and(|name| {
        !is_builtin(name) && config.companions.iter().all(|definition| definition.name != name)
    })
}
