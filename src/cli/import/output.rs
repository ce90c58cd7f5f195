//! The values file, with its comments.

use serde_json::{Value, json};

use crate::{base::yaml, cli::printable};

const WIDTH: usize = 110;
/// Keys come in this order, and then all others.
const FIRST: &str = "parent apiVersion kind version resource clusterScoped name namespace metadata selector when \
                     forEach homes required repair bind adopt";
const INTRODUCTION: [&str; 4] = [
    "Values for Trellis's chart, from Kyverno's generate policies.",
    "`adopt` takes over what Kyverno has generated, and removes Kyverno's labels from it. `required: false` admits a parent whose object fails, as Kyverno does. Remove it to refuse such a parent instead.",
    "A definition holds for as long as its parent matches, whichever operations the rule listed. Namespaces named kube-*, and Trellis's own, get nothing. Kyverno's resourceFilters do not apply.",
    "",
];

pub struct Entry {
    pub name: String,
    pub comments: Vec<String>,
    pub body: Value,
}

#[derive(Default)]
pub struct Values {
    /// A sentence for each rule that is left out.
    pub omissions: Vec<String>,
    /// A sentence for each kind whose scope had to be assumed.
    pub doubts: Vec<String>,
    pub parents: Vec<Entry>,
    pub inputs: Vec<Entry>,
    pub companions: Vec<Entry>,
}

impl Values {
    pub fn to_yaml(&self) -> String {
        let mut out = String::new();
        INTRODUCTION.iter().for_each(|text| comment(&mut out, text, 0));
        for omission in &self.omissions {
            comment(&mut out, &format!("LEFT OUT: {omission}"), 0);
            out.push('\n');
        }
        let sections =
            [("parents", &self.parents), ("inputs", &self.inputs), ("companions", &self.companions)];
        out.push_str(if sections.iter().all(|(_, entries)| entries.is_empty()) {
            "config: {}\n"
        } else {
            "config:\n"
        });
        for (section, entries) in sections.into_iter().filter(|(_, entries)| !entries.is_empty()) {
            out.push_str(&format!("  {section}:\n"));
            for (place, entry) in entries.iter().enumerate() {
                out.push_str(if place == 0 { "" } else { "\n" });
                entry.comments.iter().for_each(|text| comment(&mut out, text, 4));
                field(&mut out, &entry.name, &entry.body, 4, true);
            }
        }
        out
    }
}

fn field(out: &mut String, key: &str, value: &Value, indent: usize, is_ordered: bool) {
    let inner = value.as_object().filter(|fields| is_ordered && !fields.is_empty());
    let text = match inner {
        Some(_) => yaml::to_yaml(&json!(key)).replace('\n', ":\n"),
        None => yaml::to_yaml(&json!({key: value})),
    };
    text.lines().for_each(|line| {
        out.push_str(&format!("{:1$}{line}\n", "", if line.is_empty() { 0 } else { indent }))
    });
    let mut fields: Vec<_> = inner.into_iter().flatten().collect();
    fields.sort_by_key(|(key, _)| FIRST.split(' ').position(|first| first == *key).unwrap_or(usize::MAX));
    for (key, value) in fields {
        field(out, key, value, indent + 2, ["object", "copy", "metadata"].contains(&key.as_str()));
    }
}

/// No text can end the comment: YAML 1.1 also breaks lines at characters that are no control characters.
fn comment(out: &mut String, text: &str, indent: usize) {
    let text = printable(text).replace(['\u{2028}', '\u{2029}', '\u{feff}', '\u{fffe}', '\u{ffff}'], " ");
    let mut length = 0;
    for word in text.split_whitespace() {
        if length == 0 || length + word.len() >= WIDTH {
            out.push_str(&format!("{}{:indent$}#", if length == 0 { "" } else { "\n" }, ""));
            length = indent + 1;
        }
        out.extend([" ", word]);
        length += word.len() + 1;
    }
    out.push('\n');
}
