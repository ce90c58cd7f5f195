//! Files, folders and standard input, as a stream of documents.

use std::{
    fs::File,
    io::{self, Read},
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use walkdir::WalkDir;

use crate::base::{
    FormatError, Object, yaml,
    yaml::{line_column, split},
};

const MAX_FILE_BYTES: u64 = 128 << 20;

struct Source {
    name: String,
    text: String,
    in_folder: bool,
    /// The folder whose kustomization lists this file as a patch.
    patch_in: Option<PathBuf>,
}

/// The text of one document.
pub struct Piece {
    source: Arc<Source>,
    range: Range<usize>,
    /// The lines of the file that come before it.
    pub lines_before: usize,
    /// Its share of what the file's aliases may expand to.
    pub alias_bytes: usize,
}

impl Piece {
    pub fn file(&self) -> &str {
        &self.source.name
    }

    pub fn text(&self) -> &str {
        self.source.text.get(self.range.clone()).unwrap_or("")
    }

    /// It holds only comments and markers.
    pub fn is_blank(&self) -> bool {
        self.text()
            .lines()
            .map(|line| line.trim_start_matches(['-', '.']).trim())
            .all(|line| line.is_empty() || line.starts_with('#'))
    }

    pub fn patch_in(&self) -> Option<&Path> {
        self.source.patch_in.as_deref()
    }

    /// The file was found in a folder, and not named by the user.
    pub fn in_folder(&self) -> bool {
        self.source.in_folder
    }
}

/// A file's name, and why it cannot be read.
pub type Unreadable = (String, String);

enum Input {
    Path(PathBuf),
    /// A pipe can be read only once, so its text is kept.
    Kept(Result<Arc<Source>, Unreadable>),
}

pub struct InputFiles(Vec<Input>);

impl InputFiles {
    /// `-` is standard input.
    pub fn open(paths: &[PathBuf]) -> Self {
        let open = |path: &PathBuf| match path.to_str() {
            Some("-") => Input::Kept(read("-".into(), Ok(io::stdin()), false, None)),
            _ if path.is_file() || path.is_dir() => Input::Path(path.clone()),
            _ => Input::Kept(read_file(path, false, None)),
        };
        Self(paths.iter().map(open).collect())
    }

    /// In the order given, and by name within a folder. Only one file is open at a time.
    pub fn pieces(&self) -> impl Iterator<Item = Result<Piece, Unreadable>> {
        let sources = self.0.iter().flat_map(|input| -> Box<dyn Iterator<Item = _> + Send> {
            match input {
                Input::Kept(source) => Box::new([source.clone()].into_iter()),
                Input::Path(path) => Box::new(walk(path)),
            }
        });
        sources.flat_map(|source| {
            source.map_or_else(|unreadable| vec![Err(unreadable)], |source| pieces_of(&source))
        })
    }
}

fn pieces_of(source: &Arc<Source>) -> Vec<Result<Piece, Unreadable>> {
    let mut lines_before = 0;
    let ranges = split(&source.text);
    let has_anchor =
        |range: &&Range<usize>| source.text.get((*range).clone()).is_some_and(|text| text.contains('&'));
    let share = yaml::MAX_ALIAS_BYTES / ranges.iter().filter(has_anchor).count().max(1);
    let piece = |range: Range<usize>| {
        // In a large file, every document may still use aliases in proportion to its size.
        let alias_bytes = share.max(range.len() * 32);
        let piece = Piece { source: source.clone(), range, lines_before, alias_bytes };
        lines_before += piece.text().bytes().filter(|&byte| byte == b'\n').count();
        Ok(piece)
    };
    ranges.into_iter().map(piece).collect()
}

fn walk(root: &Path) -> impl Iterator<Item = Result<Arc<Source>, Unreadable>> {
    let is_manifest = |path: &Path| {
        path.extension().is_some_and(|ending| {
            ["yaml", "yml", "json"].iter().any(|known| ending.eq_ignore_ascii_case(known))
        })
    };
    let entries = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    let visible = entries
        .filter_entry(|entry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut patches = std::collections::HashMap::new();
    visible.filter_map(move |entry| match entry {
        Ok(entry) => {
            let in_folder = entry.depth() > 0;
            if entry.file_type().is_dir() {
                patches.extend(patches_in(entry.path()).map(|patch| (patch, entry.path().to_owned())));
            }
            (entry.path().is_file() && (!in_folder || is_manifest(entry.path())))
                .then(|| read_file(entry.path(), in_folder, patches.get(entry.path()).cloned()))
        }
        // A link back to a folder above adds nothing, and neither does a dead link to something else.
        Err(error) if error.loop_ancestor().is_some() => None,
        Err(error) => {
            let (path, cause) = (error.path().unwrap_or(root), error.io_error()?);
            (cause.kind() != io::ErrorKind::NotFound || is_manifest(path))
                .then(|| Err((path.display().to_string(), cause.to_string())))
        }
    })
}

/// The files that the folder's kustomization, if it has one, lists as patches.
fn patches_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let source = ["kustomization.yaml", "kustomization.yml", "Kustomization"]
        .iter()
        .find_map(|name| read_file(&folder.join(name), true, None).ok());
    let kustomization = source
        .and_then(|source| yaml::parse(&source.text).ok()?.pop())
        .map(|document| document.value)
        .unwrap_or_default();
    let entries =
        ["/patches", "/patchesStrategicMerge"].into_iter().flat_map(|list| kustomization.items(list));
    let paths: Vec<_> =
        entries.filter_map(|entry| Some(folder.join(entry.as_str().or(entry.text("/path"))?))).collect();
    paths.into_iter()
}

fn read_file(path: &Path, in_folder: bool, patch_in: Option<PathBuf>) -> Result<Arc<Source>, Unreadable> {
    let file = File::open(path)
        .and_then(|file| if file.metadata()?.len() > MAX_FILE_BYTES { Err(too_large()) } else { Ok(file) });
    read(path.display().to_string(), file, in_folder, patch_in)
}

fn too_large() -> io::Error {
    io::Error::other(format!("it is larger than the limit of {} MiB: split it", MAX_FILE_BYTES >> 20))
}

fn read(
    name: String,
    input: io::Result<impl Read>,
    in_folder: bool,
    patch_in: Option<PathBuf>,
) -> Result<Arc<Source>, Unreadable> {
    let mut bytes = Vec::with_capacity(8192);
    let text = match input.and_then(|input| input.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 > MAX_FILE_BYTES => Err(too_large().to_string()),
        Ok(_) => decode(bytes).map_err(String::from),
        Err(error) => Err(error.to_string()),
    };
    match text {
        Ok(text) => Ok(Arc::new(Source { name, text, in_folder, patch_in })),
        Err(reason) => Err((name, reason)),
    }
}

/// UTF-8 or UTF-16.
pub fn decode(bytes: Vec<u8>) -> Result<String, FormatError> {
    let (encoding, skipped) = match bytes.as_slice() {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, ..] | [_, 0, 0, 0, ..] => {
            return Err("it is not UTF-8 or UTF-16: save it as UTF-8".into());
        }
        [0, _, ..] => (UTF_16BE, 0),
        [_, 0, ..] => (UTF_16LE, 0),
        _ => Encoding::for_bom(&bytes).unwrap_or((UTF_8, 0)),
    };
    let bytes = match (encoding == UTF_8 && skipped == 0, bytes) {
        (true, bytes) => match String::from_utf8(bytes) {
            Ok(text) => return Ok(with_line_feeds(text)),
            Err(error) => error.into_bytes(),
        },
        (false, bytes) => bytes,
    };
    let (text, is_malformed) = encoding.decode_without_bom_handling(bytes.get(skipped..).unwrap_or(&[]));
    if is_malformed {
        let (line, _) = line_column(&text, text.find('\u{fffd}').unwrap_or(0));
        return Err(format!("line {line} is not valid {}: save the file as UTF-8", encoding.name()).into());
    }
    Ok(with_line_feeds(text.into_owned()))
}

/// To YAML a lone carriage return ends a line too. kubectl cuts a file at each `---` before it parses, so a comment
/// may follow that at once, and each document may have a byte order mark.
fn with_line_feeds(text: String) -> String {
    let respellings = [("\r\n", "\n"), ("\r", "\n"), ("\n\u{feff}", "\n"), ("\n---#", "\n--- #")];
    let text = text.strip_prefix("---#").map(|rest| format!("--- #{rest}")).unwrap_or(text);
    respellings
        .iter()
        .fold(text, |text, (odd, plain)| if text.contains(odd) { text.replace(odd, plain) } else { text })
}
