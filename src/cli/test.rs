//! `trellis test`

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use serde_json::{Value, json};
use similar::TextDiff;
use walkdir::WalkDir;

use super::{
    CommandError, Outcome,
    check::{
        Format, Printer,
        session::{Judged, Session, Sources},
    },
    manifests::InputFiles,
    print, printable, read_text, render,
};
use crate::base::{ObjectRef, yaml};

/// Compare what a configuration gives with expected files, with no cluster
///
/// A case is a folder with input.yaml and expected.yaml. The first has parents, and any objects that they read. The
/// second has what should come of them: each defaulted parent and its companions, or its refusal. If the folder also
/// has old.yaml, the parents are updates of the ones in there. A user.yaml with `username` and `groups` says who
/// sends them. Exits with 0 if every case passes, and 1 if one fails.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// A case, or a folder that holds cases at any depth
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    sources: Sources,
    /// Write each expected.yaml, and compare nothing
    #[arg(long)]
    update: bool,
}

const EXAMPLES: &str = "Examples:
  trellis test --values values.yaml --update tests/
  trellis test --values values.yaml tests/";

const INPUT: &str = "input.yaml";
const USER: &str = "user.yaml";
const EXPECTED: &str = "expected.yaml";

pub fn run(options: Options) -> Outcome {
    let cases =
        options.folders.iter().map(|folder| cases_in(folder)).collect::<Result<Vec<_>, _>>()?.concat();
    let mut failed = 0;
    for case in &cases {
        let (actual, name) =
            (documents(&results(&options.sources, case)?), printable(&case.display().to_string()));
        if options.update {
            std::fs::write(case.join(EXPECTED), actual)
                .map_err(|error| format!("cannot write {name}/{EXPECTED}: {error}"))?;
            print(format!("wrote {name}\n"))?;
        } else if let Some(difference) = difference(case, &actual)? {
            failed += 1;
            print(format!("FAIL  {name}\n{difference}\n"))?;
        } else {
            print(format!("ok    {name}\n"))?;
        }
    }
    let passed = cases.len() - failed;
    print(if options.update {
        format!("{passed} written\n")
    } else {
        format!("{passed} passed, {failed} failed\n")
    })?;
    Ok(ExitCode::from(u8::from(failed > 0)))
}

fn cases_in(root: &Path) -> Result<Vec<PathBuf>, CommandError> {
    let mut cases = Vec::new();
    for entry in WalkDir::new(root).sort_by_file_name() {
        let folder = entry.map_err(|error| format!("cannot read {}: {error}", root.display()))?.into_path();
        if folder.join(INPUT).is_file() {
            cases.push(folder);
        } else if folder.join(EXPECTED).is_file() {
            return Err(format!("{} has {EXPECTED}, but no {INPUT}", folder.display()).into());
        }
    }
    if cases.is_empty() {
        Err(format!("{} holds no folder with an {INPUT}", root.display()).into())
    } else {
        Ok(cases)
    }
}

fn documents(values: &[Value]) -> String {
    values.iter().map(|value| format!("---\n{}", yaml::to_yaml(value))).collect()
}

/// Comments, quotes and the order of keys do not count.
fn difference(case: &Path, actual: &str) -> Result<Option<String>, CommandError> {
    if !case.join(EXPECTED).exists() {
        return Ok(Some(format!("  It has no {EXPECTED}: write one with --update")));
    }
    let (name, text) = read_text(&case.join(EXPECTED))?;
    let expected = yaml::parse(&text).map_err(|error| format!("{name}: {error}"))?;
    let expected = documents(&expected.into_iter().map(|document| document.value).collect::<Vec<_>>());
    Ok((expected != actual).then(|| {
        let lines = TextDiff::from_lines(expected.as_str(), actual)
            .unified_diff()
            .header("expected", "actual")
            .to_string();
        lines.lines().map(|line| format!("  {}\n", printable(line))).collect()
    }))
}

/// Companions are given without Trellis's marks, which would change with every other field.
fn results(sources: &Sources, case: &Path) -> Result<Vec<Value>, CommandError> {
    let (inputs, old) =
        (InputFiles::open(&[case.join(INPUT)]), Some(case.join("old.yaml")).filter(|old| old.exists()));
    let mut session = Session::new(sources, &inputs, old.as_ref(), None)?;
    session.remarks()?;
    if case.join(USER).exists() {
        let (name, text) = read_text(&case.join(USER))?;
        let user = yaml::parse(&text)
            .map_err(|error| format!("{name}: {error}"))?
            .pop()
            .map(|document| document.value);
        let is_user = |user: &Value| {
            user["username"].is_string() && (user["groups"].is_null() || user["groups"].is_array())
        };
        session.user = Some(
            user.filter(is_user)
                .ok_or_else(|| format!("{name} needs a `username`, and may have a list `groups`"))?,
        );
    }
    // A line that is added to the values must not fail a case.
    session.config.forget_origins();
    let (printer, mut parents) = (Printer::new(Format::Text, &std::io::stderr()), Vec::new());
    for piece in inputs.pieces() {
        let (printed, judged) = printer.piece(&session, piece);
        printed.problems.first().map_or(Ok(()), |problem| Err(problem.to_string()))?;
        parents.extend(judged);
    }
    if parents.is_empty() {
        return Err(format!("{} holds no parent", case.join(INPUT).display()).into());
    }
    let (known, mut results) = (render::known_objects(&session, &inputs, &parents), Vec::new());
    for Judged { kind, object, verdict, .. } in parents {
        let id = ObjectRef::of(&object).to_string();
        if !verdict.violations.is_empty() {
            results.push(json!({"refused": id, "errors": verdict.violations}));
            continue;
        }
        let families = session.families(&kind, object, &known);
        let problems = families.iter().flat_map(|family| family.desired.problems());
        let warnings: Vec<_> =
            verdict.warnings.iter().chain(problems.map(|problem| &problem.message)).collect();
        results.extend(families.first().map(|family| family.parent.clone()));
        results.extend(
            families
                .iter()
                .flat_map(|family| &family.desired.companions)
                .map(|companion| companion.object.clone()),
        );
        results.extend((!warnings.is_empty()).then(|| json!({"warned": id, "warnings": warnings})));
    }
    Ok(results)
}
