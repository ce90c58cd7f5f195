//! Names that come and go with Kubernetes's releases: feature gates, admission plugins and APIs.
//!
//! Each table has a line for each name, with one letter for each release from 1.32 on:
//!
//! | Letter | In that release |
//! |---|---|
//! | `-` | The name does not exist |
//! | `*` | It can have any value |
//! | `T`, `F` | It can only be true, or only false |
//! | `W` | It can only be true if the Shoot has workers |

use std::{collections::BTreeMap, sync::LazyLock};

use crate::{
    base::{Quoted, closest},
    builtin::gardener::shoot::types::ShootSpec,
    schema::{At, Map, Text, Version},
};

pub const OLDEST: u32 = 32;
pub const NEWEST: u32 = 36;

struct Table {
    noun: &'static str,
    rows: LazyLock<BTreeMap<&'static str, &'static [u8]>>,
}

fn rows(text: &'static str) -> BTreeMap<&'static str, &'static [u8]> {
    text.lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(letters, name)| (name, letters.as_bytes()))
        .collect()
}

static FEATURE_GATES: Table =
    Table { noun: "feature gate", rows: LazyLock::new(|| rows(include_str!("feature_gates.txt"))) };
static APIS: Table = Table { noun: "API", rows: LazyLock::new(|| rows(include_str!("runtime_config.txt"))) };
static PLUGINS: Table =
    Table { noun: "admission plugin", rows: LazyLock::new(|| rows(include_str!("admission_plugins.txt"))) };

impl Table {
    /// The name's letter. `None` if it was refused. Of an older release only the names are known, and of a newer one nothing.
    fn letter<T>(&self, at: At<T>, name: &str, version: Version) -> Option<u8> {
        let (noun, minor) = (self.noun, version.minor());
        if minor > NEWEST {
            return Some(b'*');
        }
        let Some(letters) = self.rows.get(name) else {
            match (!at.report().is_full()).then(|| closest(name, self.rows.keys().copied())).flatten() {
                Some(meant) => {
                    at.invalid(format_args!("{} is no known {noun}: did you mean {meant}?", Quoted(name)))
                }
                None => at.invalid(format_args!("{} is no known {noun}: remove it", Quoted(name))),
            }
            return None;
        };
        let letter = minor
            .checked_sub(OLDEST)
            .and_then(|column| letters.get(column as usize))
            .copied()
            .unwrap_or(b'*');
        if letter == b'-' {
            at.forbidden(format_args!("Kubernetes 1.{minor} has no {noun} {name}: remove it"));
        }
        (letter != b'-').then_some(letter)
    }

    fn switch(&self, at: At<bool>, name: &str, version: Version, has_workers: bool) {
        let locked = match self.letter(at, name, version) {
            Some(b'T') => true,
            Some(b'W') if has_workers => true,
            Some(b'F') => false,
            _ => return,
        };
        if at.is_true() != locked {
            at.forbidden(format_args!("can only be {locked} in Kubernetes 1.{}: remove it", version.minor()));
        }
    }
}

pub fn feature_gates(gates: At<Map<bool>>, version: Version) {
    gates.entries().for_each(|(name, gate)| FEATURE_GATES.switch(gate, name, version, true));
}

pub fn runtime_config(apis: At<Map<bool>>, version: Version, has_workers: bool) {
    apis.pairs().iter().for_each(|(name, _)| APIS.switch(apis.entry(name), name, version, has_workers));
}

/// Returns whether the release has it.
pub fn admission_plugin(name: At<Text>, version: Version) -> bool {
    PLUGINS.letter(name, name.text(), version).is_some()
}

pub fn warning(spec: At<ShootSpec>) -> Option<String> {
    let version = spec.effective_version();
    (version.minor() > NEWEST).then(|| {
        format!("spec.kubernetes.version: Trellis knows releases up to 1.{NEWEST}, so feature gates, admission plugins and runtimeConfig are not checked for {version}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_has_a_known_letter_for_each_release() {
        for (name, letters) in
            [&FEATURE_GATES, &APIS, &PLUGINS].into_iter().flat_map(|table| table.rows.iter())
        {
            assert!(
                letters.len() == (OLDEST..=NEWEST).count()
                    && letters.iter().all(|letter| b"-*TFW".contains(letter)),
                "{name}"
            );
        }
        assert_eq!(Version::ASSUMED.minor(), NEWEST);
    }
}
