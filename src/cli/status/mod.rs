//! `trellis status`.

mod tree;

use std::process::ExitCode;

use clap::{Args, ValueEnum};
use serde::Serialize;

pub(super) use self::tree::{Entry, Exemption, Parent, Tree, is_abandoned, is_of_a_parent_kind};
use super::{ClusterOptions, ConfigOptions, Outcome, block_on, print, printable, take_survey};
use crate::{cli::CommandError, runtime::survey::Scope};

/// Show parents and their companions in a cluster, each with its state
///
/// Exits with 0 whatever the states are, and with 1 if you name a parent that does not exist.
#[derive(Args)]
pub struct Options {
    /// Only the parents of this name. It may also be team/web, or Team.acme.example/web as it is printed
    name: Option<String>,
    /// Only the parents with these labels, as in kubectl
    #[arg(long, short = 'l', value_name = "SELECTOR")]
    selector: Option<String>,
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
        let config = options.config.load_or_installed(&api, namespace, "--namespace").await?;
        let scope = Scope {
            name: options.name.as_deref(),
            labels: options.selector.as_deref(),
            companions: true,
            rules: false,
        };
        let mut tree = Tree::new(take_survey(&api, &config, namespace, scope).await?, &config);
        if options.name.is_some() || options.selector.is_some() {
            tree.exceptions.retain(|one| {
                tree.parents.iter().any(|parent| one.exception.parents.contains(&parent.parent))
            });
        }
        let is_unknown = options.name.is_some() && tree.parents.is_empty() && tree.kept_namespaces.is_empty();
        if options.problems {
            tree.drop_ready();
        }
        options.output.print(&tree, lines).map(|()| ExitCode::from(u8::from(is_unknown)))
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
    lines.extend(tree.exceptions.iter().map(ToString::to_string));
    lines.extend((!lines.is_empty()).then(String::new));
    lines.extend(unread_note(&tree.unread).map(|note| format!("Incomplete: {note}")));
    let counts: Vec<_> = tree.summary.iter().map(|(state, count)| format!("{count} {state}")).collect();
    lines.push(if counts.is_empty() {
        "No parents.".into()
    } else {
        format!("Parents: {}.", counts.join(", "))
    });
    lines.extend(match tree.sni_routes {
        0 if !tree.may_have_routes => None,
        0 if tree.may_lack_routes => Some("Whether an SNI route is deployed is unknown.".into()),
        0 => Some("No SNI route is deployed.".into()),
        count => Some(format!("SNI routes deployed: {count}.")),
    });
    lines
}

/// One line, since a user with narrow rights is refused dozens of kinds.
pub(super) fn unread_note(unread: &[String]) -> Option<String> {
    let some = unread.iter().take(3).cloned().collect::<Vec<_>>().join("; ");
    let more = unread.len().checked_sub(3).filter(|more| *more > 0).map(|more| format!("; and {more} more"));
    (!unread.is_empty()).then(|| format!("could not list {some}{}", more.unwrap_or_default()))
}

pub(super) fn parent_lines(parent: &Parent) -> Vec<String> {
    let companions = parent.companions.iter().map(|companion| {
        let detail = companion.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
        format!("{:<11} {}{detail}", companion.state, companion.entry)
    });
    let waiting = parent.waiting.iter().map(|message| format!("{:<11} {message}", "waiting"));
    let failed = parent.failed.iter().map(|message| format!("{:<11} {message}", "failed"));
    let inputs = parent.inputs.iter().map(|input| format!("{:<11} {input}", "input"));
    let branches: Vec<_> = companions.chain(inputs).chain(waiting).chain(failed).collect();
    let drawn = branches
        .iter()
        .enumerate()
        .map(|(index, branch)| format!("{} {branch}", if index + 1 == branches.len() { "└─" } else { "├─" }));
    [format!("{}  {}", parent.parent, parent.state)].into_iter().chain(drawn).collect()
}
