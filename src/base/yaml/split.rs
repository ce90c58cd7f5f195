//! Cutting a file into documents before parsing, as kubectl does. They can then be read side by
//! side, and a broken one hides no other.

use std::ops::Range;

use serde::de::IgnoredAny;

pub fn looks_like_json(text: &str) -> bool {
    text.trim_start().starts_with('{')
}

/// The ranges cover the text.
pub fn split(text: &str) -> Vec<Range<usize>> {
    let mut starts = json_starts(text).unwrap_or_else(|| yaml_starts(text));
    starts.push(text.len());
    starts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

fn json_starts(text: &str) -> Option<Vec<usize>> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut starts = vec![0];
    while looks_like_json(text.get(values.byte_offset()..)?) && values.next()?.is_ok() {
        starts.push(values.byte_offset());
    }
    // What is left is white space, or broken JSON that gets a piece of its own.
    let rest = text.get(*starts.last()?..)?;
    (starts.len() > 1 && (rest.trim().is_empty() || looks_like_json(rest))).then_some(starts)
}

fn yaml_starts(text: &str) -> Vec<usize> {
    let (mut starts, mut offset, mut after_directive) = (vec![0], 0, false);
    for line in text.split_inclusive('\n') {
        // Files that were joined keep their byte order marks.
        let line_text = line.trim_start_matches('\u{feff}');
        let is_marker =
            line_text.strip_prefix("---").is_some_and(|rest| rest.starts_with([' ', '\t', '\r', '\n']));
        let is_directive = line.starts_with("%YAML ") || line.starts_with("%TAG ");
        if (is_marker || is_directive) && !after_directive && offset > 0 {
            starts.push(offset);
        }
        after_directive = is_directive || (after_directive && !is_marker);
        offset += line.len();
    }
    starts
}
