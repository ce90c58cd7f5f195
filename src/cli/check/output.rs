//! Findings as text, JSON or workflow commands.

use std::{
    cell::LazyCell,
    fmt::{self, Write},
    io::Write as _,
    ops::Range,
};

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use anstream::{AutoStream, ColorChoice, stream::RawStream};
use serde_json::json;

use super::{
    reading::{Parent, Problem},
    session::{Judged, Session},
};
use crate::{
    base::{
        Object, ObjectRef, Quoted,
        yaml::{Document, Lines},
    },
    cli::{manifests::Piece, printable},
};

/// A longer line is named but not shown.
const LONGEST_SHOWN_LINE: usize = 2000;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Each violation with its line
    Text,
    /// One result for each parent, with the defaulted object
    Json,
    /// Annotations for a GitHub workflow
    Github,
}

/// What one document gave.
#[derive(Default)]
pub struct Printed {
    pub findings: String,
    pub problems: Vec<Problem>,
    parents: usize,
    invalid: usize,
}

#[derive(Default)]
pub struct Tally {
    parents: usize,
    invalid: usize,
    unreadable: usize,
}

impl Tally {
    /// Counts, and tells standard error what was unreadable.
    pub fn add(&mut self, printed: &Printed) {
        self.parents += printed.parents;
        self.invalid += printed.invalid;
        self.unreadable += printed.problems.len();
        for problem in &printed.problems {
            let _ = writeln!(std::io::stderr(), "trellis: {problem}");
        }
    }

    pub fn exit_code(&self) -> u8 {
        if self.unreadable > 0 { 2 } else { (self.invalid > 0).into() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.place.map(|(line, column)| format!(":{line}:{column}")).unwrap_or_default();
        f.write_str(&printable(&format!("cannot read {}{place}: {}", self.file, self.message)))
    }
}

/// A violation or a warning, at its bytes in the piece.
struct Finding {
    is_error: bool,
    text: String,
    span: Range<usize>,
}

pub struct Printer {
    format: Format,
    renderer: Renderer,
}

impl Printer {
    pub fn new(format: Format, stream: &impl RawStream) -> Self {
        let is_plain = AutoStream::choice(stream) == ColorChoice::Never;
        Self { format, renderer: if is_plain { Renderer::plain() } else { Renderer::styled() } }
    }

    pub fn opening(&self) -> &str {
        if self.format == Format::Json { "{\"results\":[" } else { "" }
    }

    pub fn separator(&self, before: &Tally, next: &Printed) -> &str {
        if self.format == Format::Json && before.parents > 0 && next.parents > 0 { "," } else { "" }
    }

    pub fn closing(&self, tally: &Tally) -> String {
        let Tally { parents, invalid, unreadable } = *tally;
        let unreadable = if unreadable > 0 { format!(", {unreadable} unreadable") } else { String::new() };
        match self.format {
            Format::Json => "\n]}\n".into(),
            _ if parents == 0 => {
                format!("No parents found{unreadable}. For a kind of your own, give --values\n")
            }
            _ => format!("{} valid, {invalid} invalid{unreadable}\n", parents - invalid),
        }
    }

    /// Reads and judges one document.
    pub fn piece(&self, session: &Session, piece: Result<Piece, (String, String)>) -> (Printed, Vec<Judged>) {
        let (mut printed, mut all) = (Printed::default(), Vec::new());
        match piece {
            Err((file, message)) => printed.problems.push(Problem { file, place: None, message }),
            Ok(piece) => {
                let mut contents = session.read(&piece);
                let (lines, is_alone) =
                    (LazyCell::new(|| Lines::new(piece.text())), contents.parents.len() == 1);
                for mut parent in contents.parents {
                    let mut judged = session.judge(&mut parent, is_alone);
                    let Some(document) = contents.documents.get_mut(parent.document) else { continue };
                    let findings = findings(&mut judged, &parent, document);
                    if self.format == Format::Json {
                        json_result(&mut printed, piece.file(), &judged);
                    } else {
                        findings.iter().for_each(|finding| {
                            self.finding(&mut printed.findings, &piece, &lines, &judged, finding)
                        });
                    }
                    printed.parents += 1;
                    printed.invalid += usize::from(!judged.verdict.violations.is_empty());
                    all.push(judged);
                }
                printed.problems = contents.problems;
            }
        }
        for problem in printed.problems.iter().filter(|_| self.format == Format::Github) {
            workflow_command(
                &mut printed.findings,
                "error",
                &problem.file,
                problem.place,
                "Unreadable",
                &problem.message,
            );
        }
        (printed, all)
    }

    fn finding(&self, out: &mut String, piece: &Piece, lines: &Lines, judged: &Judged, finding: &Finding) {
        let (line, column) = lines.line_column(finding.span.start);
        let (line, subject) =
            (piece.lines_before + line, printable(&ObjectRef::of(&judged.object).to_string()));
        if self.format == Format::Github {
            let level = if finding.is_error { "error" } else { "warning" };
            return workflow_command(out, level, piece.file(), Some((line, column)), &subject, &finding.text);
        }
        let file = if piece.file() == "-" { "<stdin>".into() } else { printable(piece.file()) };
        let title = if finding.is_error { Level::ERROR } else { Level::WARNING }
            .primary_title(printable(&finding.text));
        let (_, start, source) = lines.around(finding.span.start);
        let group =
            if source.len() > LONGEST_SHOWN_LINE || source.contains(|c: char| c.is_control() && c != '\t') {
                title.element(Origin::path(&file).line(line).char_column(column))
            } else {
                let [from, to] = [finding.span.start, finding.span.end]
                    .map(|at| source.floor_char_boundary(at.saturating_sub(start)));
                let annotation = AnnotationKind::Primary.span(from..to).label(&subject);
                title.element(Snippet::source(source).line_start(line).path(&file).annotation(annotation))
            };
        let _ = writeln!(out, "{}\n", self.renderer.render(&[group]));
    }
}

/// In the order of the file. A document's duplicate keys become warnings of its first parent.
fn findings(judged: &mut Judged, parent: &Parent, document: &mut Document) -> Vec<Finding> {
    let path = |field: &str| format!("{}{field}", parent.prefix);
    let mut findings = Vec::new();
    for (position, violation) in judged.verdict.violations.iter().enumerate() {
        let locate = if position < judged.unknown { Document::locate_key } else { Document::locate };
        findings.push(Finding {
            is_error: true,
            text: violation.to_string(),
            span: locate(document, &path(&violation.field)),
        });
    }
    for warning in &judged.verdict.warnings {
        // A warning about a field begins with its path.
        let field = warning.split([' ', ':']).next().unwrap_or("");
        findings.push(Finding {
            is_error: false,
            text: warning.clone(),
            span: document.locate_key(&path(field)),
        });
    }
    let twice = |(key, span): (String, _)| {
        (format!("the key {} is given twice, and only the last one counts", Quoted(&key)), span)
    };
    let doubts = document.doubts.drain(..).map(|(sentence, span)| (sentence.into(), span));
    for (text, span) in document.duplicates.drain(..).map(twice).chain(doubts) {
        judged.verdict.warnings.push(text.clone());
        findings.push(Finding { is_error: false, text, span });
    }
    findings.sort_by_key(|finding| finding.span.start);
    findings
}

fn json_result(printed: &mut Printed, file: &str, judged: &Judged) {
    let Judged { kind, object, verdict, .. } = judged;
    let fields = [
        ("file", json!(file)),
        ("apiVersion", json!(kind.api().api_version)),
        ("kind", json!(kind.api().kind)),
        ("namespace", json!(object.namespace())),
        ("name", json!(object.name())),
        ("allowed", json!(verdict.violations.is_empty())),
        ("errors", json!(verdict.violations)),
        ("warnings", json!(verdict.warnings)),
    ];
    let out = &mut printed.findings;
    out.push_str(if printed.parents > 0 { ",\n{" } else { "\n{" });
    for (name, value) in fields {
        let _ = write!(out, "\"{name}\":{value},");
    }
    let _ = write!(out, "\"object\":{}}}", serde_json::to_string(object).unwrap_or_default());
}

fn workflow_command(
    out: &mut String,
    level: &str,
    file: &str,
    place: Option<(usize, usize)>,
    title: &str,
    text: &str,
) {
    let data = |text: &str| printable(text).replace('%', "%25");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let place = place.map(|(line, column)| format!(",line={line},col={column}")).unwrap_or_default();
    let file = property(file.strip_prefix("./").unwrap_or(file));
    // Standard input is no file in the repository.
    let source = if file == "-" { String::new() } else { format!("file={file}{place},") };
    let _ = writeln!(out, "::{level} {source}title={}::{}", property(title), data(text));
}
