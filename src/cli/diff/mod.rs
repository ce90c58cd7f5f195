//! `trellis diff`.

mod fields;

use std::{collections::BTreeMap, process::ExitCode};

use clap::Args;
use serde::Serialize;
use serde_json::Value;

use self::fields::FieldChange;
use super::{
    ClusterOptions, ConfigOptions, Outcome, block_on,
    status::{Entry, Format, is_abandoned, unread_note},
};
use crate::{
    base::Object,
    config::Config,
    model::{Action, Companion, marks, plan::prune::PruneAction, state::State},
    runtime::survey::{ParentReport, Survey},
};

/// Show what a configuration would create, adopt, change and prune in a cluster
///
/// It stores nothing, and works before Trellis is installed. It exits with 0 if nothing would change, 1 if
/// something would change or fail, and 2 on an error. The values of Secrets are never shown.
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
}

#[derive(Serialize)]
struct Change {
    parent: String,
    action: &'static str,
    #[serde(flatten)]
    entry: Entry,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fields: Vec<FieldChange>,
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
        let api = options.cluster.connect().await?;
        let survey = options.cluster.survey(&api, &config).await?;
        let mut plan = Plan::new(&survey, &config);
        for (parent, refusal) in survey.refusals(&api, &options.cluster.namespace).await {
            plan.failures.push(Remark::new(parent, refusal));
        }
        options.output.print(&plan, lines)?;
        Ok(ExitCode::from(u8::from(!plan.changes.is_empty() || !plan.failures.is_empty())))
    })
}

impl Plan {
    fn new(survey: &Survey, config: &Config) -> Self {
        let unread = unread_note(&survey.unread);
        let mut plan =
            Self { warnings: config.warnings().into_iter().chain(unread).collect(), ..Self::default() };
        for parent in survey.parents.iter().filter(|parent| !parent.object.is_deleting()) {
            plan.add_parent(parent, config);
        }
        plan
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
        self.changes.push(Change { parent: parent.key.to_string(), action, entry, fields });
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
        lines.extend(change.fields.iter().map(|field| format!("            {field}")));
    }
    for (word, remarks) in [("fail", &plan.failures), ("note", &plan.notes)] {
        for remark in remarks {
            by_parent.entry(&remark.parent).or_default().push(format!("  {word:<7} {}", remark.message));
        }
    }
    counts.extend((!plan.failures.is_empty()).then_some(("fail", plan.failures.len())));
    let counts: Vec<_> = counts.iter().map(|(action, count)| format!("{count} to {action}")).collect();
    let summary = if counts.is_empty() { "Nothing would change".into() } else { counts.join(", ") };
    let parents =
        by_parent.into_iter().flat_map(|(parent, lines)| [parent.to_owned()].into_iter().chain(lines));
    let warnings = plan.warnings.iter().map(|warning| format!("warning: {warning}"));
    parents.chain(warnings).chain([summary + "."]).collect()
}
