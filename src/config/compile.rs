//! From the configuration to the catalog and the settings, and the checks that its types cannot make.

use std::sync::Arc;

use serde_json::json;

use super::{Config, ConfigError, load::report};
use crate::{
    base::{Problems, short_sha256},
    builtin,
    definitions::{CustomSchemas, Definitions},
    model::{Catalog, DefinitionProblem},
    runtime,
};

impl Config {
    pub fn catalog(&self) -> Catalog {
        let settings = Arc::new(self.builtin_settings());
        let mut kinds = builtin::kinds(&settings);
        kinds.extend(self.definitions().kinds(self.mode, self.derive));
        kinds.iter_mut().for_each(|kind| self.definitions().add_to(kind));
        let sources = self.definitions().sources(&kinds);
        let catalog = builtin::catalog(&settings, kinds);
        Catalog { reads_cluster: catalog.reads_cluster || !sources.is_empty(), sources, ..catalog }
    }

    pub fn settings(&self) -> runtime::Settings {
        runtime::Settings {
            pending_grace: self.pending_grace,
            pending_limits: self.pending_limits.clone(),
            reconciler: self.reconciler.clone(),
            revision: short_sha256(json!([env!("CARGO_PKG_VERSION"), self]).to_string(), 16),
        }
    }

    fn builtin_settings(&self) -> builtin::Settings {
        builtin::Settings {
            mode: self.mode,
            derive: self.derive,
            cluster_identity: self.cluster_identity.clone(),
            cluster_identity_namespace: self.cluster_identity_namespace.clone(),
            projects: self.projects.clone(),
            infrastructures: self.infrastructures.clone(),
            shoots: self.shoots.clone(),
            seed: self.seed.clone(),
            aws: self.aws.clone(),
            builtins: self.builtins.clone(),
        }
    }

    fn definitions(&self) -> Definitions<'_> {
        Definitions {
            parents: &self.parents,
            former_parents: &self.former_parents,
            inputs: &self.inputs,
            exceptions: &self.exceptions,
            companions: &self.companions,
            rules: &self.rules,
            defaults: &self.defaults,
        }
    }

    pub(super) fn check(&self, problems: &mut Problems) {
        self.settings().check(problems);
        self.builtin_settings().check(problems);
        self.certificates.check(problems);
        self.limits.check(problems);
        let catalog = self.catalog();
        self.definitions().check(&catalog, problems);
        if problems.0.is_empty() {
            problems.0.extend(self.definitions().conformity(&catalog, &|kind| catalog.schema(kind)).errors.0);
        }
        // A definition of its own parent's kind has been reported with its line.
        if let Some(cycle) = catalog.find_cycle().filter(|cycle| cycle.len() > 1) {
            let kinds = cycle.join(" and ");
            problems.add(
                "companions",
                format!("{kinds} would make each other without end: remove one of those definitions"),
            );
        }
    }

    /// Settings that are allowed but unwise, or that have no effect.
    pub fn warnings(&self) -> Vec<String> {
        let now = jiff::Timestamp::now();
        let is_idle = !self.derive && !self.companions.is_empty();
        let general = self.settings().warning().into_iter().chain(self.builtin_settings().warnings());
        let general = general.chain(is_idle.then_some("companions has no effect while derive is false"));
        let catalog = self.catalog();
        let unused = self
            .companions
            .iter()
            .filter(|definition| catalog.admitted().all(|kind| kind.id != definition.parent));
        let unused = unused
            .map(|one| format!("definition {:?} has no effect: {} is switched off", one.name, one.parent));
        let ended = self.exceptions.iter().enumerate().filter(|(_, one)| one.has_ended(now));
        let ended = ended.map(|(index, _)| {
            self.origins
                .describe(&format!("exceptions[{index}].until"), "has passed, so the exception has no effect")
        });
        general
            .map(Into::into)
            .chain(unused)
            .chain(ended)
            .chain(self.doubts(&catalog, &|kind| catalog.schema(kind)))
            .collect()
    }

    /// The kinds of the objects that definitions give.
    pub fn kinds_of_objects(&self) -> std::collections::BTreeSet<crate::base::ApiKind> {
        self.companions
            .iter()
            .filter(|definition| !definition.retired)
            .filter_map(|definition| definition.kind())
            .collect()
    }

    fn doubts(&self, catalog: &Catalog, schemas: CustomSchemas) -> Vec<String> {
        let found = self.definitions().conformity(catalog, schemas).warnings.0;
        found.iter().map(|(path, message)| self.origins.describe(path, message)).collect()
    }

    /// Holds the configuration against more schemas than are built in. Returns the warnings that this adds.
    pub fn check_against(
        &self,
        catalog: &Catalog,
        schemas: CustomSchemas,
    ) -> Result<Vec<String>, ConfigError> {
        let errors = self.definitions().conformity(catalog, schemas).errors;
        if !errors.0.is_empty() {
            return Err(report(&errors, &self.origins));
        }
        let (known, mut warnings) = (self.warnings(), self.doubts(catalog, schemas));
        warnings.retain(|warning| !known.contains(warning));
        Ok(warnings)
    }

    pub fn forget_origins(&mut self) {
        self.origins = Arc::default();
    }

    /// The problem's message, with the place in the user's file where the definition has its cause.
    pub fn explain(&self, problem: &DefinitionProblem) -> String {
        let index = self.companions.iter().position(|definition| definition.name == problem.definition);
        match index.and_then(|index| self.origins.locate(&format!("companions[{index}].{}", problem.field))) {
            Some((file, line)) if !file.is_empty() => format!("{} ({file}, line {line})", problem.message),
            _ => problem.message.clone(),
        }
    }
}
