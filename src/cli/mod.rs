//! The commands: their flags, the files that they read, their output, and the wiring of the other layers.
//!
//! Every command exits with 0 if all is well, 1 if it has findings, and 2 if it could not run.

mod audit;
#[cfg(test)]
mod cel_cases;
mod check;
mod cleanup;
mod diff;
mod doctor;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
#[cfg(test)]
mod generated;
mod import;
mod installed;
mod manifests;
mod render;
mod serve;
mod status;
mod test;
mod why;

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use indicatif::{ProgressBar, ProgressFinish};

use crate::{
    base::message_error,
    cluster::Api,
    config::{Config, ConfigError},
    runtime::survey::{Scope, Survey, survey},
};

/// Defaults and validates Kubernetes objects, and creates what belongs with them before kubectl returns.
#[derive(Parser)]
#[command(name = "trellis", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "Examples:
  trellis check shoots/           Validate manifests, with no cluster
  trellis render project.yaml     Show what would be created
  trellis status                  Show parents and companions in the current cluster
  trellis why quota/main -n web   Explain where one object comes from
  trellis doctor                  Find out why admission is not working";

#[derive(Subcommand)]
enum Command {
    Serve(serve::Options),
    Check(check::Options),
    Render(render::Options),
    Test(test::Options),
    Import(import::Options),
    Status(status::Options),
    Why(why::Options),
    Audit(audit::Options),
    Diff(diff::Options),
    Doctor(doctor::Options),
    Cleanup(cleanup::Options),
    /// Print a shell's completion script
    Completions {
        /// The shell to complete for
        shell: clap_complete::Shell,
    },
}

message_error! {
    /// The command could not do its job. This is printed, and the exit code is 2.
    CommandError
}

type Outcome = Result<ExitCode, CommandError>;

/// Runs the `trellis` command with the process's arguments.
pub fn run() -> ExitCode {
    // Fails only if a provider is installed already.
    let _ = crate::runtime::certs::provider().install_default();
    let outcome = match parse().command {
        Command::Serve(options) => serve::run(options),
        Command::Check(options) => check::run(options),
        Command::Render(options) => render::run(options),
        Command::Test(options) => test::run(options),
        Command::Import(options) => import::run(options),
        Command::Status(options) => status::run(options),
        Command::Why(options) => why::run(options),
        Command::Audit(options) => audit::run(options),
        Command::Diff(options) => diff::run(options),
        Command::Doctor(options) => doctor::run(options),
        Command::Cleanup(options) => cleanup::run(options),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "trellis", &mut script);
            print(script).map(|()| ExitCode::SUCCESS)
        }
    };
    outcome.unwrap_or_else(|message| {
        let _ = writeln!(std::io::stderr(), "trellis: {message}");
        ExitCode::from(2)
    })
}

/// kubectl runs a program named `kubectl-trellis` as its plugin, and the help then says so.
fn parse() -> Cli {
    let program = std::env::args_os().next().map(PathBuf::from);
    let is_plugin =
        program.is_some_and(|path| path.file_stem().is_some_and(|name| name == "kubectl-trellis"));
    let command = if is_plugin { Cli::command().bin_name("kubectl trellis") } else { Cli::command() };
    Cli::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit())
}

/// Writes to standard output. A reader that has left is no error.
fn print(text: impl AsRef<[u8]>) -> Result<(), CommandError> {
    match std::io::stdout().write_all(text.as_ref()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write: {error}").into())
        }
        _ => Ok(()),
    }
}

/// Text from a file or a cluster, made safe for one line of a terminal.
fn printable(text: &str) -> String {
    text.chars().flat_map(|c| if c.is_control() { c.escape_default().collect() } else { vec![c] }).collect()
}

fn parse_config(text: &str) -> Result<Config, ConfigError> {
    Config::parse(text, std::env::var("INGRESS_NAMESPACE").ok().as_deref())
}

fn read_text(file: &Path) -> Result<(String, String), CommandError> {
    let name = file.display().to_string();
    let bytes = std::fs::read(file).map_err(|error| format!("cannot read {name}: {error}"))?;
    let text = manifests::decode(bytes).map_err(|error| format!("{name}: {error}"))?;
    Ok((name, text))
}

/// Trellis's configuration, in either form.
#[derive(Args, Clone, Default)]
#[group(multiple = false)]
struct ConfigOptions {
    /// Trellis's configuration: what the chart's values have under `config`
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The chart's values. Several files merge as in Helm
    #[arg(long, short = 'f', value_name = "FILE")]
    values: Vec<PathBuf>,
}

impl ConfigOptions {
    fn is_given(&self) -> bool {
        self.config.is_some() || !self.values.is_empty()
    }

    /// Without a file, the configuration that is installed in this namespace.
    async fn load_or_installed(
        &self,
        api: &Api,
        namespace: &str,
        flag: &str,
    ) -> Result<Config, CommandError> {
        if self.is_given() {
            return self.load();
        }
        installed::config(api, namespace).await.map_err(|fault| match fault {
            installed::Fault::Missing(found) => {
                format!("{found}. {flag} must name the namespace that Trellis is installed in. Or give its configuration with --values").into()
            }
            installed::Fault::Unread(found) | installed::Fault::Invalid(found) => found.into(),
        })
    }

    /// With no file, every key has its default.
    fn load(&self) -> Result<Config, CommandError> {
        let files =
            self.config.iter().chain(&self.values).map(|file| read_text(file)).collect::<Result<_, _>>()?;
        let ingress_namespace = std::env::var("INGRESS_NAMESPACE").ok();
        Ok(Config::load(files, !self.values.is_empty(), ingress_namespace.as_deref())
            .map_err(|error| error.0)?)
    }
}

/// Which cluster.
#[derive(Args)]
struct Connection {
    /// The kubeconfig [default: $KUBECONFIG, ~/.kube/config, then the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl Connection {
    async fn connect(&self) -> Result<Api, CommandError> {
        Api::connect(self.kubeconfig.as_deref(), self.context.as_deref())
            .await
            .map_err(|error| error.0.into())
    }
}

/// Where Trellis is installed.
#[derive(Args)]
struct ClusterOptions {
    #[command(flatten)]
    connection: Connection,
    /// The namespace that Trellis is installed in. It is no filter
    #[arg(long, short, value_name = "NS", env = "POD_NAMESPACE", default_value = DEFAULT_NAMESPACE)]
    namespace: String,
}

const DEFAULT_NAMESPACE: &str = "trellis-system";

impl ClusterOptions {
    async fn connect(&self) -> Result<Api, CommandError> {
        self.connection.connect().await
    }
}

/// Shows what is being done and how far that is, if standard error is a terminal. Dropping it clears the line.
fn progress_line() -> impl Fn(&str, usize, usize) {
    let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    move |work, done, total| spinner.set_message(format!("{work}: {done} of {total}"))
}

async fn take_survey(
    api: &Api,
    config: &Config,
    own_namespace: &str,
    scope: Scope<'_>,
) -> Result<Survey, CommandError> {
    let surveyed =
        survey(api, config.catalog(), config.pending_grace.0, own_namespace, scope, &progress_line()).await;
    surveyed.map_err(|error| error.to_string().into())
}

/// Runs a command that talks to a cluster and then ends.
fn block_on(command: impl Future<Output = Outcome>) -> Outcome {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(|error| format!("cannot start: {error}"))?.block_on(command)
}
