//! Where each part of a configuration was written, so that a message can name the file and the line.

use std::collections::BTreeMap;

use crate::base::yaml::{self, Document};

#[derive(Default)]
pub struct Origins {
    /// Each file's name and text, and the places in it. A later one overrides an earlier one.
    pub(super) files: Vec<(String, String, Document)>,
    /// The files are the chart's values, which have the configuration under `config`.
    pub(super) are_values: bool,
    /// For each list that was written as a map, its keys in order.
    pub(super) keys: BTreeMap<&'static str, Vec<String>>,
}

impl std::fmt::Debug for Origins {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.files.iter().map(|(name, ..)| name)).finish()
    }
}

impl Origins {
    /// A path such as `rules[2].when`, as the user has it.
    pub fn as_written(&self, path: &str) -> String {
        let keyed = path.split_once('[').and_then(|(section, rest)| {
            let (index, rest) = rest.split_once(']')?;
            Some(format!("{section}.{}{rest}", self.keys.get(section)?.get(index.parse::<usize>().ok()?)?))
        });
        let prefix = if self.are_values { "config." } else { "" };
        format!("{prefix}{}", keyed.as_deref().unwrap_or(path)).trim_end_matches('.').into()
    }

    /// The file that has most of the path, and the line there.
    pub fn locate(&self, path: &str) -> Option<(&str, usize)> {
        let path = self.as_written(path);
        let (name, text, document) = self.files.iter().max_by_key(|(.., document)| document.reach(&path))?;
        Some((name, yaml::line_column(text, document.locate_key(&path).start).0))
    }

    /// One line: the place, the path and the message.
    pub fn describe(&self, path: &str, message: &str) -> String {
        let (file, line) =
            self.locate(path).map_or(("", String::new()), |(file, line)| (file, format!("line {line}")));
        let parts = [file, &line, &self.as_written(path), message].map(String::from);
        parts
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join(": ")
            .replace(char::is_control, " ")
    }
}
