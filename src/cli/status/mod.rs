//! `trellis status`.

mod tree;

use std::process::ExitCode;

use clap::{Args, ValueEnum};
use serde::Serialize;

pub(super) use self::tree::{Entry, is_abandoned};
use self::tree::{Parent, Tree};
use super::{ClusterOptions, ConfigOptions, Outcome, block_on, installed, print, printable};
use crate::cli::CommandError;

/// Show parents and their companions in a cluster, each with its state
#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    config: ConfigOptions,
    /// Leave out what is ready
    #[arg(long)]
    problems: bool,
    /// The output format
    #[arg(long, short, value_enum, default_value_t)]
    output: Format,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(super) enum Format {
    #[default]
    Text,
    Json,
}

impl Format {
    pub(super) fn print<T: Serialize>(
        self,
        report: &T,
        lines: fn(&T) -> Vec<String>,
    ) -> Result<(), CommandError> {
        print(match self {
            Self::Text => lines(report).iter().map(|line| printable(line.trim_end()) + "\n").collect(),
            Self::Json => serde_json::to_string_pretty(report).map_err(|error| error.to_string())? + "\n",
        })
    }
}

pub fn run(options: Options) -> Outcome {
    block_on(async {
        let (api, namespace) = (options.cluster.connect().await?, &options.cluster.namespace);
        let config = match options.config.is_given() {
            true => options.config.load()?,
            false => installed::config(&api, namespace).await.map_err(|fault| match fault {
                installed::Fault::Missing(found) => {
                    format!("{found}: name Trellis's namespace with --namespace, or give --config")
                }
                installed::Fault::Unread(found) | installed::Fault::Invalid(found) => found,
            })?,
        };
        let mut tree = Tree::new(options.cluster.survey(&api, &config).await?, &config);
        if options.problems {
            tree.drop_ready();
        }
        options.output.print(&tree, lines).map(|()| ExitCode::SUCCESS)
    })
}

fn lines(tree: &Tree) -> Vec<String> {
    let mut lines: Vec<_> = tree.parents.iter().flat_map(parent_lines).collect();
    lines.extend(
        tree.kept_namespaces
            .iter()
            .map(|kept| format!("Namespace {}  kept, from {}", kept.name, kept.parent)),
    );
    lines.extend(tree.overdue.iter().map(|sentence| format!("Overdue: {sentence}.")));
    lines.extend((!lines.is_empty()).then(String::new));
    lines.extend(unread_note(&tree.unread).map(|note| format!("Incomplete: {note}")));
    let counts: Vec<_> = tree.summary.iter().map(|(state, count)| format!("{count} {state}")).collect();
    lines.push(if counts.is_empty() {
        "No parents.".into()
    } else {
        format!("Parents: {}.", counts.join(", "))
    });
    lines.push(match tree.sni_routes {
        0 if tree.may_lack_routes => "Whether an SNI route is deployed is unknown.".into(),
        0 => "No SNI route is deployed.".into(),
        count => format!("SNI routes deployed: {count}."),
    });
    lines
}

/// One line, since a user with narrow rights is refused dozens of kinds.
pub(super) fn unread_note(unread: &[String]) -> Option<String> {
    let first = unread.first()?;
    Some(format!("{} kinds could not be listed, such as {first}", unread.len()))
}

fn parent_lines(parent: &Parent) -> Vec<String> {
    let companions = parent.companions.iter().map(|companion| {
        let detail = companion.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
        format!("{:<11} {}{detail}", companion.state, companion.entry)
    });
    let waiting = parent.waiting.iter().map(|message| format!("{:<11} {message}", "waiting"));
    let failed = parent.failed.iter().map(|message| format!("{:<11} {message}", "failed"));
    let branches: Vec<_> = companions.chain(waiting).chain(failed).collect();
    let drawn = branches
        .iter()
        .enumerate()
        .map(|(index, branch)| format!("{} {branch}", if index + 1 == branches.len() { "└─" } else { "├─" }));
    [format!("{}  {}", parent.parent, parent.state)].into_iter().chain(drawn).collect()
}
