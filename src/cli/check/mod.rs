//! `trellis check`

mod offline;
mod output;
mod parallel;
pub(super) mod reading;
pub(super) mod session;
mod stored;

use std::{path::PathBuf, process::ExitCode};

pub(super) use self::output::{Format, Printer, Tally};
use self::session::{Session, Sources};
use super::{Outcome, manifests::InputFiles, print};

/// Fill in defaults and validate manifests, with no cluster
///
/// Exits with 0 if all are valid, 1 if one is invalid, and 2 if something cannot be read.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// Files, folders, or - for standard input. With none, only the configuration is checked
    #[arg(value_name = "PATH", required_unless_present_any = ["config", "values"])]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    sources: Sources,
    /// The stored objects: check each manifest as an update of the one with its name
    #[arg(long, value_name = "FILE")]
    old: Option<PathBuf>,
    /// The output format
    #[arg(long, short, value_enum, default_value_t = Format::Text)]
    output: Format,
}

const EXAMPLES: &str = "Examples:
  trellis check shoots/
  trellis check --values values.yaml
  kustomize build . | trellis check -n garden-dev -
  kubectl get shoot web -n garden-dev -o yaml | trellis check --old - web.yaml
  trellis check -o github shoots/";

pub fn run(options: Options) -> Outcome {
    let stdin_uses = options.paths.iter().chain(&options.old).filter(|path| path.as_os_str() == "-");
    if stdin_uses.count() > 1 {
        return Err("standard input can be read only once: give - once".into());
    }
    let inputs = InputFiles::open(&options.paths);
    let session = Session::new(&options.sources, &inputs, options.old.as_ref(), None)?;
    session.print_remarks()?;
    if options.paths.is_empty() && options.output != Format::Json {
        return print("The configuration is valid\n").map(|()| ExitCode::SUCCESS);
    }
    let printer = Printer::new(options.output, &std::io::stdout());
    let mut tally = Tally::default();
    print(printer.opening())?;
    parallel::in_order(
        inputs.pieces(),
        |piece| printer.piece(&session, piece).0,
        |printed| {
            print(printer.separator(&tally, &printed))?;
            tally.add(&printed);
            print(printed.findings)
        },
    )?;
    print(printer.closing(&tally))?;
    Ok(ExitCode::from(tally.exit_code()))
}
