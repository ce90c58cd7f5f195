//! `trellis import`
//!
//! `rules` and `generating` read Kyverno's two styles of policy into terms. `definition` makes drafts of those,
//! `assembly` joins the drafts that load, and `output` writes them.

mod assembly;
mod definition;
mod generating;
mod kinds;
mod logic;
mod output;
mod policies;
mod rules;
mod scope;
mod term;

use std::{io::Write, path::PathBuf, process::ExitCode};

use serde_json::Value;

use self::{assembly::Assembly, output::Values};
use super::{
    CommandError, Outcome,
    manifests::{self, Found, InputFiles},
    print, printable,
};
use crate::{
    base::{Quoted, message_error, yaml},
    config::Config,
};

/// Both expression parsers recurse. The limits on an expression keep them within this.
const STACK_BYTES: usize = 256 << 20;

/// Translate Kyverno's generate policies into the chart's values
///
/// The values go to standard output. If a rule cannot be translated, it is left out and named with the reason, and
/// the exit code is 1. Give the CRDs of custom kinds too: a policy does not say their scope or their plural.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// Files, folders, or - for standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
}

const EXAMPLES: &str = "Examples:
  trellis import policies/ > imported.yaml
  kubectl get clusterpolicies,crds -o yaml | trellis import - > imported.yaml";

message_error! {
    /// Why a rule is left out. It continues a sentence that starts with the rule's name.
    Refusal
}

type Translated<T> = Result<T, Refusal>;

pub fn run(options: Options) -> Outcome {
    let values = translate(&read(&options.paths)?)?;
    print(values.to_yaml())?;
    for omission in &values.omissions {
        let _ = writeln!(std::io::stderr(), "left out: {}", printable(omission));
    }
    for doubt in &values.doubts {
        let _ = writeln!(std::io::stderr(), "warning: {}", printable(doubt));
    }
    Ok(ExitCode::from(u8::from(!values.omissions.is_empty())))
}

/// A file that cannot be read may hold a policy, so it stops the command.
fn read(paths: &[PathBuf]) -> Result<Vec<Value>, CommandError> {
    let (catalog, mut documents) = (Config::default().catalog(), Vec::new());
    for piece in InputFiles::open(paths).pieces() {
        let piece = piece.map_err(|(name, reason)| printable(&format!("cannot read {name}: {reason}")))?;
        let fault = |line, message: &str| {
            printable(&format!("{}: line {}: {message}", piece.file(), piece.lines_before + line))
        };
        let parsed = yaml::parse_within(piece.text(), piece.alias_bytes);
        for document in parsed.map_err(|error| fault(error.line, &error.message))? {
            let has_rules = document.value["spec"]["rules"].is_array();
            for (_, found) in manifests::objects(&catalog, document.value) {
                match found {
                    Found::Other(object) => documents.push(object),
                    Found::NoManifest if has_rules => {
                        return Err(fault(1, "it has rules, but no apiVersion or no kind").into());
                    }
                    Found::Misspelt { message, .. } => return Err(fault(1, &message).into()),
                    Found::Parent(..) | Found::NoManifest => {}
                }
            }
        }
    }
    Ok(documents)
}

pub(super) fn translate(documents: &[Value]) -> Result<Values, CommandError> {
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || values(documents));
        let thread = thread.map_err(|error| format!("cannot start: {error}"))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn values(documents: &[Value]) -> Result<Values, CommandError> {
    let mut inputs = scope::Inputs::new();
    let mut rules = policies::translate(documents, &mut inputs);
    if rules.is_empty() {
        return Err("the files hold no Kyverno policy".into());
    }
    let assembly = Assembly::new(&inputs);
    let mut refusals = assembly.refusals(&rules);
    for (index, rule) in rules.iter_mut().enumerate() {
        refusals.remove(&index).into_iter().for_each(|reason| rule.drafts = Err(reason.into()));
    }
    let omissions =
        rules.iter().filter_map(|rule| Some(format!("{}: {}", rule.title, rule.drafts.as_ref().err()?)));
    Ok(Values {
        omissions: omissions.collect(),
        ..assembly.values(&Vec::from_iter(&rules)).map_err(|reason| reason.0)?
    })
}

/// A key that is not known could change what the rule means.
fn only_keys(place: &str, written: &Value, known: &[&str]) -> Translated<()> {
    let is_unset =
        |value: &Value| value.is_null() || value.as_object().is_some_and(|fields| fields.is_empty());
    match written {
        Value::Null => Ok(()),
        Value::Object(fields) => {
            match fields.iter().find(|(key, value)| !known.contains(&key.as_str()) && !is_unset(value)) {
                Some((key, _)) => Err(format!("the key {} of {place} is not translated", Quoted(key)).into()),
                None => Ok(()),
            }
        }
        _ => Err(format!("{place} must be a map").into()),
    }
}

/// An absent list is empty.
fn strings(written: &Value) -> Translated<Vec<&str>> {
    let strings = written.as_array().and_then(|items| items.iter().map(Value::as_str).collect());
    let strings = strings.or(written.is_null().then(Vec::new));
    strings.ok_or_else(|| format!("{} must be a list of strings", Quoted(&written.to_string())).into())
}
