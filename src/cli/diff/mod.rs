//! `trellis diff`.

mod fields;

use std::{collections::BTreeMap, process::ExitCode};

use clap::Args;
use serde::Serialize;
use serde_json::{Value, json};

use self::fields::FieldChange;
use super::{
    ClusterOptions, ConfigOptions, Outcome,
    audit::Breach,
    block_on, installed, progress_line,
    status::{Entry, Format, is_abandoned, is_of_a_parent_kind, unread_note},
    take_survey,
};
use crate::{
    base::Object,
    config::Config,
    model::{Action, Companion, marks, plan::prune::PruneAction, state::State},
    runtime::survey::{ParentReport, Scope, Survey},
};

/// Show what a configuration would create, adopt, change and prune in a cluster
///
/// It stores nothing, and works before Trellis is installed. It exits with 0 if nothing would change, 1 if
/// something would change or fail, and 2 on an error. It also lists the parents that break your rules, which counts
/// as a change if the rule is new or differs from the installed one. The values of Secrets are never shown.
#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    config: ConfigOptions,
    /// The output format
    #[arg(long, short, value_enum, default_value_t)]
    output: Format,
}

#[derive(Default, Serialize)]
struct Plan {
    changes: Vec<Change>,
    /// What could not be derived or written.
    failures: Vec<Remark>,
    /// What waits, or is left as it is.
    notes: Vec<Remark>,
    warnings: Vec<String>,
    /// The user's rules that stored parents break.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    violations: Vec<Breach>,
    #[serde(skip)]
    examined: usize,
}

#[derive(Serialize)]
struct Change {
    parent: String,
    action: &'static str,
    #[serde(flatten)]
    entry: Entry,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fields: Vec<FieldChange>,
    /// The inputs that its definition has read, or the source that it is a copy of.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    inputs: Vec<String>,
}

#[derive(Serialize)]
struct Remark {
    parent: String,
    message: String,
}

pub fn run(options: Options) -> Outcome {
    if !options.config.is_given() {
        return Err("give the configuration to try, with --values or --config".into());
    }
    let config = options.config.load()?;
    block_on(async {
        let (api, namespace) = (options.cluster.connect().await?, &options.cluster.namespace);
        let scope = Scope { companions: true, rules: !config.rules.is_empty(), ..Scope::default() };
        let survey = take_survey(&api, &config, namespace, scope).await?;
        let mut plan = Plan::new(&survey, &config);
        let refusals = survey.refusals(&api, namespace, &progress_line()).await;
        plan.failures.extend(refusals.into_iter().map(|(parent, refusal)| Remark::new(parent, refusal)));
        let installed = installed::config(&api, namespace).await.ok();
        let mut homes = survey.parents.iter().flat_map(|parent| parent.desired.homes.iter().flatten());
        plan.warnings.extend((installed.is_none() && homes.any(|home| home == namespace)).then(|| {
            format!("{namespace} is a parent's home, but --namespace must name the namespace that Trellis is installed in")
        }));
        installed.iter().for_each(|installed| plan.add_abandoned(&survey, installed, &config));
        options.output.print(&plan, lines)?;
        let old_rules = installed.map(|installed| installed.rules).unwrap_or_default();
        let mut new_rules =
            config.rules.iter().filter(|rule| old_rules.iter().all(|old| json!(old) != json!(rule)));
        let breaks_anew = new_rules.any(|rule| plan.violations.iter().any(|breach| breach.rule == rule.name));
        Ok(ExitCode::from(u8::from(!plan.changes.is_empty() || !plan.failures.is_empty() || breaks_anew)))
    })
}

impl Plan {
    fn new(survey: &Survey, config: &Config) -> Self {
        let unread = unread_note(&survey.unread);
        let mut plan =
            Self { warnings: config.warnings().into_iter().chain(unread).collect(), ..Self::default() };
        let broken = survey.broken.iter().filter(|(_, violation)| violation.rule.is_some());
        plan.violations =
            broken.map(|(parent, violation)| Breach::new(parent, violation, config.mode)).collect();
        plan.examined = survey.examined;
        for parent in survey.parents.iter().filter(|parent| !parent.object.is_deleting()) {
            plan.add_parent(parent, config);
        }
        plan
    }

    /// The companions of the kinds that would stop being parents, as when a values file is forgotten.
    fn add_abandoned(&mut self, survey: &Survey, installed: &Config, config: &Config) {
        let (before, after) = (installed.catalog(), config.catalog());
        let unwatched = survey.orphans.iter().map(|(key, object)| (key, object));
        let watched = survey.parents.iter().flat_map(|parent| {
            parent.plan.pruning.surplus.iter().map(move |(_, object)| (&parent.key, object))
        });
        for (key, object) in unwatched.chain(watched) {
            if is_of_a_parent_kind(key, &before) && !is_of_a_parent_kind(key, &after) {
                let (parent, entry) = (key.to_string(), Entry::marked(object));
                self.changes.push(Change {
                    parent,
                    action: "abandon",
                    entry,
                    fields: Vec::new(),
                    inputs: Vec::new(),
                });
            }
        }
    }

    fn add_parent(&mut self, parent: &ParentReport, config: &Config) {
        let ParentReport { desired, plan, .. } = parent;
        self.failures
            .extend(desired.failed.iter().map(|failure| Remark::new(parent, config.explain(failure))));
        self.notes.extend(desired.waiting.iter().map(|wait| Remark::new(parent, &wait.message)));
        for (companion, state) in
            parent.companions().filter(|(companion, _)| !plan.blocked.contains(&companion.id))
        {
            self.add_companion(parent, companion, state);
        }
        let is_paused = parent.object.flag(marks::PAUSED);
        for (fate, object) in plan
            .pruning
            .surplus
            .iter()
            .filter(|(_, object)| !object.is_deleting() && !marks::is_pending(object))
        {
            let entry = Entry::marked(object);
            match fate {
                PruneAction::Stay if is_abandoned(object, config) => {
                    self.notes.push(Remark::new(
                        parent,
                        format!("{entry} stays: its definition is deleted, not retired"),
                    ));
                }
                PruneAction::Stay => {}
                _ if is_paused && parent.revocations.iter().all(|step| step.seen != *object) => {}
                PruneAction::Prune => self.add(parent, "prune", entry, Vec::new()),
                PruneAction::Unmark | PruneAction::GiveBack => self.add(parent, "unmark", entry, Vec::new()),
            }
        }
        self.notes.extend(
            plan.is_held_by_pause.then(|| Remark::new(parent, "its changes wait while it is paused")),
        );
    }

    fn add_companion(&mut self, parent: &ParentReport, companion: &Companion, state: &State) {
        let entry = Entry::new(companion.id.clone(), &companion.definition);
        let step = parent.plan.steps.iter().find(|step| step.id == companion.id);
        let live = step.map_or(&Value::Null, |step| &step.seen);
        let fields = || fields::changes(live, &companion.object);
        match (state, step.map(|step| step.action)) {
            (State::Taken(holder), _) => self.failures.push(Remark::new(parent, format!("{entry} {holder}"))),
            (State::Terminating, _) | (_, Some(Action::Create)) => {
                self.add(parent, "create", entry, Vec::new())
            }
            (_, Some(Action::Adopt)) => self.add(parent, "adopt", entry, fields()),
            (_, Some(Action::Replace)) => self.add(parent, "replace", entry, fields()),
            (_, Some(Action::Update | Action::Repair)) => {
                let is_replaced = fields::is_immutable(live, &companion.object) && !marks::is_borrowed(live);
                self.add(parent, if is_replaced { "replace" } else { "change" }, entry, fields());
            }
            _ => {}
        }
    }

    fn add(&mut self, parent: &ParentReport, action: &'static str, entry: Entry, fields: Vec<FieldChange>) {
        let inputs = parent.desired.inputs.iter().filter(|input| input.definition == entry.definition);
        let inputs = inputs.map(|input| input.object.clone()).collect();
        self.changes.push(Change { parent: parent.key.to_string(), action, entry, fields, inputs });
    }
}

impl Remark {
    fn new(parent: &ParentReport, message: impl Into<String>) -> Self {
        Self { parent: parent.key.to_string(), message: message.into() }
    }
}

fn lines(plan: &Plan) -> Vec<String> {
    let mut by_parent = BTreeMap::<&str, Vec<String>>::new();
    let mut counts = BTreeMap::<&str, usize>::new();
    for change in &plan.changes {
        *counts.entry(change.action).or_default() += 1;
        let lines = by_parent.entry(&change.parent).or_default();
        lines.push(format!("  {:<7} {}", change.action, change.entry));
        lines.extend(change.inputs.iter().map(|input| format!("            from {input}")));
        lines.extend(change.fields.iter().map(|field| format!("            {field}")));
    }
    for (word, remarks) in [("fail", &plan.failures), ("note", &plan.notes)] {
        for remark in remarks {
            by_parent.entry(&remark.parent).or_default().push(format!("  {word:<7} {}", remark.message));
        }
    }
    for breach in &plan.violations {
        by_parent.entry(&breach.parent).or_default().push(format!("  breaks  {breach}"));
    }
    counts.extend((!plan.failures.is_empty()).then_some(("fail", plan.failures.len())));
    let counts: Vec<_> = counts.iter().map(|(action, count)| format!("{count} to {action}")).collect();
    let changes = counts.join(", ");
    let summary = match Breach::count_parents(&plan.violations) {
        0 if changes.is_empty() => "Nothing would change".into(),
        0 => changes,
        breaking if changes.is_empty() => {
            format!("{breaking} of {} parents break a rule. No companion would change", plan.examined)
        }
        breaking => format!("{breaking} of {} parents break a rule. {changes}", plan.examined),
    };
    let parents =
        by_parent.into_iter().flat_map(|(parent, lines)| [parent.to_owned()].into_iter().chain(lines));
    let warnings = plan.warnings.iter().map(|warning| format!("warning: {warning}"));
    parents.chain(warnings).chain([summary + "."]).collect()
}
