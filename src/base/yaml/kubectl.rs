//! Where kubectl's parser, which follows YAML 1.1, and this one, which follows 1.2, disagree about syntax.

use std::ops::Range;

use super::{Error, Lines};

type Doubt = (&'static str, Range<usize>);

/// Stands for a lone `-` inside brackets, which the parser refuses. It is as long, so every place stays.
pub const DASH: &str = "_";

/// The text with what caused `error` replaced, if kubectl reads that. `is_in_brackets` says where the parser stood.
pub fn mended(text: &str, error: &Error, is_in_brackets: bool) -> Option<String> {
    let start: usize = text.split_inclusive('\n').take(error.line - 1).map(str::len).sum();
    let (_, _, line) = Lines::new(text).around(start);
    let mended_line = if error.message.contains("cannot start with '-'") {
        let is_lone = |at: &usize| {
            let (before, after) = line.split_at(*at);
            (before.trim().is_empty() || before.trim_end().ends_with(['[', '{', ',', ':']))
                && after[1..].trim_start().starts_with([',', ']', '}'])
                && before.chars().count() + 2 >= error.column
        };
        let (before, after) = line.split_at(line.match_indices('-').map(|(at, _)| at).find(is_lone)?);
        format!("{before}{DASH}{}", &after[1..])
    } else if is_in_brackets && error.message.starts_with("tabs disallowed") {
        format!(
            "{}{}",
            " ".repeat(line.len() - line.trim_start_matches([' ', '\t']).len()),
            line.trim_start_matches([' ', '\t'])
        )
    } else {
        return None;
    };
    (mended_line != line).then(|| format!("{}{mended_line}{}", &text[..start], &text[start + line.len()..]))
}

/// For a value without quotes inside `[ ]` or `{ }`.
pub fn doubt_in_brackets(value: &str) -> Option<&'static str> {
    (value.starts_with(':') || value.contains('?'))
        .then_some("inside brackets, kubectl misreads or refuses a value that starts with : or holds ?: put it in quotes")
}

/// For the text between two tokens, which holds indentation, comments, anchors and directives. `start` is its place.
pub fn doubt_between(gap: &str, start: usize, is_in_brackets: bool) -> Option<Doubt> {
    let mut offset = start;
    gap.split_inclusive('\n').find_map(|line| {
        let (place, code) =
            (offset..offset + line.trim_end_matches('\n').len(), line.split('#').next().unwrap_or_default());
        let is_whole_line = offset > start && line.ends_with('\n');
        offset += line.len();
        let is_odd = |anchor: &str| !crate::base::names::is_made_of(anchor, "-_");
        let mut anchors =
            code.split([' ', '\t', '\n', '[', '{', ',']).filter_map(|word| word.strip_prefix('&'));
        let sentence = if is_whole_line && !is_in_brackets && line.trim().is_empty() && line.contains('\t') {
            "kubectl refuses a line that holds only a tab: empty it"
        } else if line.starts_with("%YAML") {
            "kubectl refuses a %YAML line: remove it"
        } else {
            anchors.any(is_odd).then_some(
                "kubectl refuses an anchor with anything but letters, digits, - and _: rename it",
            )?
        };
        Some((sentence, place))
    })
}
