//! Does what the tutorials say, in the playground that they use, and compares what is printed.
//!
//! A `yaml` block that begins with `# NAME` is saved as that file. In a `console` block, a line that begins with `$ `
//! is a command, and the lines below it are its whole output. There, `…` stands for any text within one line.

use std::{fs, process::Command};

use crate::harness::*;

const SEPARATOR: &str = "--- next command ---";

#[derive(Default)]
struct Tutorial {
    script: String,
    /// Each command, with the lines that it should print.
    commands: Vec<(String, Vec<String>)>,
}

impl Tutorial {
    fn read(page: &str) -> Self {
        let mut tutorial = Self::default();
        for block in fs::read_to_string(checkout(page)).unwrap().split("```").skip(1).step_by(2) {
            if let Some((name, _)) = block.strip_prefix("yaml\n# ").and_then(|rest| rest.split_once('\n')) {
                tutorial.script += &format!("cat >{name} <<'END'\n{}END\n", &block["yaml\n".len()..]);
            } else if let Some(session) = block.strip_prefix("console\n") {
                for line in session.replace("\\\n", "").lines() {
                    tutorial.add(line);
                }
            }
        }
        tutorial
    }

    fn add(&mut self, line: &str) {
        match line.strip_prefix("$ ") {
            Some(command) => {
                self.script += &format!("echo '{SEPARATOR}'\n{{ {command}; }} 2>&1\n");
                self.commands.push((command.to_owned(), Vec::new()));
            }
            None => self.commands.last_mut().unwrap().1.push(line.to_owned()),
        }
    }
}

fn fits(expected: &str, line: &str) -> bool {
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let pattern = regex::escape(&words(expected)).replace('…', ".*");
    regex::Regex::new(&format!("^{pattern}$")).unwrap().is_match(&words(line))
}

fn follow(page: &str) {
    let tutorial = Tutorial::read(page);
    let mut playground = Command::new(checkout("scripts/playground"));
    let printed = run(playground.args([env!("CARGO_BIN_EXE_trellis"), "bash", "-c", &tutorial.script]), "");
    let outputs: Vec<_> = printed.stdout.split(&format!("{SEPARATOR}\n")).skip(1).collect();
    assert!(outputs.len() > 5 && outputs.len() == tutorial.commands.len(), "{printed}");
    let differing = tutorial.commands.iter().zip(outputs).filter(|((_, expected), output)| {
        output.lines().count() != expected.len()
            || !expected.iter().zip(output.lines()).all(|(expected, line)| fits(expected, line))
    });
    let report: Vec<_> = differing.map(|((command, _), output)| format!("$ {command}\n{output}")).collect();
    assert!(report.is_empty(), "{page} shows something else for:\n{}", report.concat());
}

#[test]
fn teams_are_onboarded_as_the_tutorial_says() {
    follow("docs/tutorials/onboard-teams.md");
}

#[test]
fn a_first_shoot_goes_as_the_tutorial_says() {
    follow("docs/tutorials/first-shoot.md");
}
