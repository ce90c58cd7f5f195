//! `trellis diff`.

mod fields;

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode, sync::Arc};

use clap::Args;
use serde::Serialize;
use serde_json::Value;

use self::fields::FieldChange;
use super::{
    ClusterOptions, Outcome, block_on, load_config,
    status::{Entry, Format, is_abandoned, unread_note},
};
use crate::{
    cluster::survey::{CompanionReport, ParentReport, Survey, survey},
    companion::{
        marks,
        state::{State, Surplus},
    },
    config::{Config, is_builtin},
    object::Object,
};

/// Show what a configuration would create, adopt, change and prune in a cluster
///
/// It stores nothing, and works before Trellis is installed. It exits with 0 if nothing would change, 1 if
/// something would change or fail, and 2 on an error. The values of Secrets are never shown.
#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    cluster: ClusterOptions,
    /// The configuration to try
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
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
    let config = Arc::new(load_config(Some(&options.config))?);
    block_on(async {
        let api = options.cluster.connect().await?;
        let plan = Plan::new(&survey(&api, config.clone(), &options.cluster.namespace).await?, &config);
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
            let before = plan.changes.len();
            plan.add_parent(parent, config);
            if parent.object.flag(marks::PAUSED) {
                let revokes =
                    |change: &Change| change.entry.is_grant() && !matches!(change.action, "create" | "adopt");
                if plan.changes.extract_if(before.., |change| !revokes(change)).count() > 0 {
                    plan.notes.push(Remark::new(parent, "its changes wait while it is paused"));
                }
            }
        }
        plan
    }

    fn add_parent(&mut self, parent: &ParentReport, config: &Config) {
        self.failures.extend(parent.failed.iter().map(|failure| Remark::new(parent, &failure.message)));
        self.notes.extend(parent.waiting.iter().map(|wait| Remark::new(parent, &wait.message)));
        let is_taken = |report: &&CompanionReport| matches!(report.state, State::Taken(_));
        // Nothing goes into a home that is someone else's.
        if let Some(home) =
            parent.companions.first().filter(|home| home.companion.id.is_namespace()).filter(is_taken)
        {
            return self.add_companion(parent, home);
        }
        parent.companions.iter().for_each(|report| self.add_companion(parent, report));
        for (fate, object) in parent.surplus.iter().filter(|(_, object)| !object.is_deleting()) {
            let entry = Entry::marked(object);
            match fate {
                _ if marks::is_pending(object) => {}
                Surplus::Prune => self.add(parent, "prune", entry, Vec::new()),
                Surplus::Unmark | Surplus::GiveBack => self.add(parent, "unmark", entry, Vec::new()),
                Surplus::Stay if is_abandoned(object, config) => {
                    let message = format!("{entry} stays: its definition is deleted, not retired");
                    self.notes.push(Remark::new(parent, message));
                }
                Surplus::Stay => {}
            }
        }
    }

    fn add_companion(&mut self, parent: &ParentReport, report: &CompanionReport) {
        let companion = &report.companion;
        let entry = Entry::new(companion.id.clone(), &companion.definition);
        let live = report.live.as_ref().unwrap_or(&Value::Null);
        let fields = || fields::changes(live, &companion.object);
        // The home keeps its labels while a definition that may give them fails.
        let frozen = companion.id.is_namespace()
            && parent.failed.iter().any(|failure| !is_builtin(&failure.definition));
        match &report.state {
            State::InPlace | State::Unconfirmed => {}
            State::Outdated | State::Drifted if frozen => {}
            State::Missing | State::Terminating => self.add(parent, "create", entry, Vec::new()),
            State::Adoptable => self.add(parent, "adopt", entry, fields()),
            State::Obsolete => self.add(parent, "replace", entry, fields()),
            State::Outdated | State::Drifted => {
                let is_replaced = fields::is_immutable(live, &companion.object) && !marks::is_borrowed(live);
                let action = if is_replaced { "replace" } else { "change" };
                self.add(parent, action, entry, fields());
            }
            State::Taken(holder) => self.failures.push(Remark::new(parent, format!("{entry} {holder}"))),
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
