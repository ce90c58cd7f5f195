//! `trellis render`

use std::{collections::BTreeMap, io::Write, process::ExitCode};

use serde_json::{Value, json};

use super::{
    Outcome,
    check::{
        Format, Printer, Tally,
        session::{Family, Judged, Session, Sources},
    },
    manifests::InputFiles,
    print, printable,
};
use crate::{
    base::{ObjectRef, SECRET, yaml},
    model::marks,
};

/// Print defaulted parents and their companions, with no cluster
///
/// Standard error says what is invalid and what waits for a cluster. The exit codes are those of check.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// Files, folders, or - for standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<std::path::PathBuf>,
    #[command(flatten)]
    sources: Sources,
    /// APIs that the cluster serves besides Kubernetes's own, as group/version or group/version/Kind
    #[arg(long, short, value_name = "API", value_delimiter = ',')]
    api_versions: Vec<String>,
    /// The output format
    #[arg(long, short, value_enum, default_value_t = Output::Yaml)]
    output: Output,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    /// One document for each object
    Yaml,
    /// A v1 List
    Json,
}

const EXAMPLES: &str = "Examples:
  trellis render project.yaml
  trellis render --api-versions cilium.io/v2 project.yaml
  trellis render --values values.yaml --project dev shoot.yaml";

pub fn run(options: Options) -> Outcome {
    let inputs = InputFiles::open(&options.paths);
    let session = Session::new(&options.sources, &inputs, None, Some(options.api_versions))?;
    session.print_remarks()?;
    let printer = Printer::new(Format::Text, &std::io::stderr());
    let (mut tally, mut parents) = (Tally::default(), Vec::new());
    for piece in inputs.pieces() {
        let (printed, judged) = printer.piece(&session, piece);
        tally.add(&printed);
        let _ = write!(std::io::stderr(), "{}", printed.findings);
        parents.extend(judged.into_iter().filter(|judged| judged.verdict.violations.is_empty()));
    }

    if parents.is_empty() && tally.exit_code() == 0 {
        let _ = write!(std::io::stderr(), "{}", printer.closing(&tally));
    }

    let known = known_objects(&session, &inputs, &parents);
    let (mut objects, mut all_derived) = (Vec::new(), true);
    for parent in parents {
        all_derived &= add_family(&session, parent, &known, &mut objects);
    }
    print(match options.output {
        Output::Yaml => objects.iter().map(|object| format!("---\n{}", yaml::to_yaml(object))).collect(),
        Output::Json => format!("{:#}\n", json!({"apiVersion": "v1", "kind": "List", "items": objects})),
    })?;
    Ok(ExitCode::from(tally.exit_code().max((!all_derived).into())))
}

/// What a built-in may read of the files. Secrets are left out, so that only a definition which names one can bring
/// its values into the output.
pub fn known_objects(
    session: &Session,
    inputs: &InputFiles,
    parents: &[Judged],
) -> BTreeMap<ObjectRef, Value> {
    let others = inputs.pieces().flatten().flat_map(|piece| session.read(&piece).others);
    let known = others
        .chain(parents.iter().map(|parent| parent.object.clone()))
        .map(|object| (ObjectRef::of(&object), object));
    known.filter(|(id, _)| id.kind != SECRET).collect()
}

/// Adds the parent and its companions, unless admission would refuse it for one of them.
fn add_family(
    session: &Session,
    parent: Judged,
    known: &BTreeMap<ObjectRef, Value>,
    objects: &mut Vec<Value>,
) -> bool {
    let families = session.families(&parent.kind, parent.object, known);
    for Family { parent, desired, .. } in &families {
        for (state, problems) in [("waiting", &desired.waiting), ("error", &desired.failed)] {
            for problem in problems {
                let line = format!("{state}: {}: {}", ObjectRef::of(parent), session.config.explain(problem));
                let _ = writeln!(std::io::stderr(), "{}", printable(&line));
            }
        }
    }
    let is_derived = families.iter().all(|family| family.desired.failed.is_empty());
    if is_derived {
        objects.extend(families.first().map(|family| family.parent.clone()));
        for Family { kind, parent, desired } in &families {
            objects
                .extend(desired.companions.iter().map(|companion| marks::confirmed(companion, kind, parent)));
        }
    }
    is_derived
}
