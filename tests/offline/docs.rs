//! The manual's links lead somewhere, and its values load.

use std::{fs, path::PathBuf};

use regex::Regex;

use crate::support::{Folder, checkout};

fn pages() -> Vec<(PathBuf, String)> {
    let below = walkdir::WalkDir::new(checkout("docs")).into_iter().map(|entry| entry.unwrap().into_path());
    let files = below.filter(|path| path.is_file()).chain(["README.md", "CONTRIBUTING.md"].map(checkout));
    files.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// What GitHub makes of a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|letter| letter.is_alphanumeric() || " -_".contains(*letter));
    kept.collect::<String>().trim().to_lowercase().replace(' ', "-")
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let mut broken = Vec::new();
    for (page, text) in pages() {
        for found in link.captures_iter(&text) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_heading = |wanted: regex::Match| {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted.as_str())
            };
            if !target.exists() || !found.get(2).is_none_or(has_heading) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_example_of_values_loads() {
    let block = Regex::new(r"(?s)```yaml\n((?:# values.yaml\n)?config:\n.*?)```").unwrap();
    let mut count = 0;
    for (page, text) in pages() {
        for found in block.captures_iter(&text) {
            let run = Folder::with(&[("values.yaml", &found[1])]).run("check --values values.yaml");
            assert!(run.code == 0 && !run.stderr.contains("warning"), "{}: {}", page.display(), run.stderr);
            count += 1;
        }
    }
    assert!(count > 10, "only {count} were found");
}
