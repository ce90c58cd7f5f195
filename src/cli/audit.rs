//! `trellis audit`.

use std::{collections::BTreeSet, process::ExitCode};

use serde::Serialize;

use super::{
    ClusterOptions, ConfigOptions, Outcome, block_on,
    status::{Exemption, Format, unread_note},
    take_survey,
};
use crate::{
    base::Violation,
    model::{Mode, ParentKey},
    runtime::survey::Scope,
};

/// List the stored parents that break a rule
///
/// It uses the installed configuration, or the one that you give. Rules that read the requester are skipped, since
/// nobody is asking. Exits with 0 if no parent breaks a rule, and 1 if one does.
#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    config: ConfigOptions,
    /// The output format
    #[arg(long, short, value_enum, default_value_t)]
    output: Format,
}

#[derive(Serialize)]
struct Audit {
    violations: Vec<Breach>,
    exceptions: Vec<Exemption>,
    /// How many parents were looked at.
    examined: usize,
    unread: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct Breach {
    pub parent: String,
    /// `builtin` for a rule that comes with the kind.
    pub rule: String,
    mode: Mode,
    field: String,
    message: String,
}

impl Breach {
    pub fn new(parent: &ParentKey, violation: &Violation, mode: Mode) -> Self {
        let only_warns = violation.rule.as_ref().is_some_and(|rule| rule.only_warns);
        Self {
            parent: parent.to_string(),
            rule: violation.rule.as_ref().map_or("builtin", |rule| &rule.name).into(),
            mode: if only_warns || (mode == Mode::Warn && !violation.always_enforced) {
                Mode::Warn
            } else {
                Mode::Enforce
            },
            field: violation.field.clone(),
            message: violation.message.clone(),
        }
    }

    pub fn count_parents<'a>(breaches: impl IntoIterator<Item = &'a Self>) -> usize {
        breaches.into_iter().map(|breach| &breach.parent).collect::<BTreeSet<_>>().len()
    }
}

impl std::fmt::Display for Breach {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{}: {}{}",
            self.field,
            self.message,
            if self.mode == Mode::Warn { ", which only warns" } else { "" }
        )
    }
}

pub fn run(options: Options) -> Outcome {
    block_on(async {
        let (api, namespace) = (options.cluster.connect().await?, &options.cluster.namespace);
        let config = options.config.load_or_installed(&api, namespace, "--namespace").await?;
        let survey = take_survey(&api, &config, namespace, Scope { rules: true, ..Scope::default() }).await?;
        let violations = survey
            .broken
            .iter()
            .map(|(parent, violation)| Breach::new(parent, violation, config.mode))
            .collect();
        let audit = Audit {
            violations,
            exceptions: Exemption::all(&config),
            examined: survey.examined,
            unread: survey.unread,
        };
        options.output.print(&audit, lines)?;
        Ok(ExitCode::from(u8::from(!audit.violations.is_empty())))
    })
}

fn lines(audit: &Audit) -> Vec<String> {
    let mut lines = Vec::new();
    for breaches in audit.violations.chunk_by(|one, other| one.parent == other.parent) {
        lines.extend(breaches.first().map(|first| first.parent.clone()));
        lines.extend(breaches.iter().map(|breach| format!("  {breach}")));
    }
    lines.extend(audit.exceptions.iter().map(ToString::to_string));
    lines.extend((!lines.is_empty()).then(String::new));
    lines.extend(unread_note(&audit.unread).map(|note| format!("Incomplete: {note}")));
    lines.push(format!(
        "{} of {} parents break a rule.",
        Breach::count_parents(&audit.violations),
        audit.examined
    ));
    lines
}
