//! The part of the configuration that the built-in kinds read.

use crate::{
    base::Problems,
    builtin::{Aws, Builtins, Infrastructures, Projects, Seed, Shoots},
    model::Mode,
};

/// Each field is the configuration's key of the same name.
#[derive(Clone, Debug, Default)]
#[cfg_attr(test, derive(serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct Settings {
    pub mode: Mode,
    pub derive: bool,
    pub cluster_identity: String,
    pub cluster_identity_namespace: String,
    pub projects: Projects,
    pub infrastructures: Infrastructures,
    pub shoots: Shoots,
    pub seed: Seed,
    pub aws: Aws,
    pub builtins: Builtins,
}

impl Settings {
    pub fn check(&self, problems: &mut Problems) {
        self.projects.check(problems);
        self.check_gardener(problems);
    }

    pub fn warnings(&self) -> Vec<&'static str> {
        self.gardener_warnings().chain(self.projects.warning()).collect()
    }
}
