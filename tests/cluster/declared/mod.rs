//! Kinds that the configuration declares as parents.

mod gate;
mod others;
mod teams;

use serde_json::{Value, json};

use crate::harness::fixtures::{example, with};

pub const TEAMS: &str = "Team.acme.example";

/// Example values merged as by Helm, with short times and `config` on top.
pub fn examples(paths: &[&str], config: Value) -> Value {
    with(paths.iter().map(|path| example(path)).fold(json!({}), with), crate::support::brisk(config))
}
