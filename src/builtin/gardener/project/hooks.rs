//! Which Project may have which namespace, and a Project's phase.

use serde_json::{Value, json};

use super::{
    PROJECT,
    companions::{GARDEN, default_namespace, namespace_of},
};
use crate::{
    base::Object,
    model::{
        Inputs, Objection, Observed, ParentHooks, ParentKey, ParentObject, Progress, Question, ReviewInput,
        Status, claim,
    },
};

pub struct ProjectHooks;

impl ParentHooks for ProjectHooks {
    fn backfill(&self, project: &Value) -> Option<Value> {
        namespace_of(project)
            .is_none()
            .then(|| json!({"spec": {"namespace": default_namespace(project.name())}}))
    }

    fn index(&self) -> fn(&Value) -> Option<&str> {
        namespace_of
    }

    fn objections(&self, input: &ReviewInput) -> Vec<Objection> {
        let (project, old) = (input.object.tree(), input.old.map(ParentObject::tree));
        let Some(home) = namespace_of(project).filter(|home| old.and_then(namespace_of) != Some(home)) else {
            return Vec::new();
        };
        // Whoever has the Project of `garden` gets its grants there, and deletes it with the Project.
        let is_reserved = home == GARDEN && input.inputs.is_trusted() != Some(true);
        let reserved = is_reserved.then(|| {
            Objection::Forbidden(format!(
                "Namespace {GARDEN} is Gardener's own. {}: choose another spec.namespace",
                claim::ONLY_TRUSTED
            ))
        });
        let rival = old.is_none().then(|| rival(project, home, input.inputs)).flatten().map(|rival| {
            Objection::Conflict(format!("Namespace {home} belongs to {rival}. Choose another spec.namespace"))
        });
        reserved.into_iter().chain(rival).collect()
    }

    fn recorded_home<'a>(&self, project: &'a Value) -> Option<&'a str> {
        namespace_of(project)
    }

    fn status(&self, observed: &Observed, status: &mut Status) {
        status.set("observedGeneration", observed.generation());
        match observed.progress {
            Progress::Ready => status.set("phase", "Ready"),
            Progress::Waiting => status.set("phase", "Pending"),
            Progress::Failed => status.set("phase", "Failed"),
            Progress::Terminating => status.set("phase", "Terminating"),
            Progress::Paused | Progress::Migrated => {}
        }
    }
}

/// Another Project that names the same namespace.
fn rival(project: &Value, home: &str, inputs: &Inputs) -> Option<ParentKey> {
    let names = inputs.select(Question::Indexed(PROJECT, home.into()))?;
    let names_it =
        |name: &&String| inputs.found(&PROJECT.named(None, name)).and_then(namespace_of) == Some(home);
    names
        .iter()
        .filter(|name| *name != project.name())
        .find(names_it)
        .map(|name| ParentKey::new(&PROJECT, None, name))
}
