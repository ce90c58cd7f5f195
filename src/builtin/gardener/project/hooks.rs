//! Which Project may have which namespace, and a Project's phase.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    PROJECT,
    companions::{GARDEN, default_namespace, namespace_of},
};
use crate::{
    base::Object,
    model::{
        Access, Inputs, Objection, Observed, ParentHooks, ParentKey, ParentObject, Progress, Question,
        ReviewInput, Status, claim, marks,
    },
};

pub struct ProjectHooks(pub std::sync::Arc<crate::builtin::Settings>);

impl ParentHooks for ProjectHooks {
    fn backfill(&self, project: &Value) -> Option<Value> {
        namespace_of(project)
            .is_none()
            .then(|| json!({"spec": {"namespace": default_namespace(project.name())}}))
    }

    fn index(&self) -> fn(&Value) -> Option<&str> {
        namespace_of
    }

    fn objections(&self, input: &ReviewInput, user: &dyn Fn() -> Value) -> Vec<Objection> {
        let (project, old) = (input.object.tree(), input.old.map(ParentObject::tree));
        if old.is_some_and(|old| !may_manage_members(project, old, user, input.inputs)) {
            return vec![Objection::Forbidden(format!(
                "Only its owner, or a user with the verb manage-members on projects.core.gardener.cloud, may change the owner or the human members of Project {:?}",
                project.name()
            ))];
        }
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
        // Whoever makes the namespace runs the Project, and owns these fields.
        if !self.0.builtins.project_namespace {
            return status.omit_if_idle(observed);
        }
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

/// Whether the update leaves the owner and the human members alone, or the requester may change them.
fn may_manage_members(project: &Value, old: &Value, user: &dyn Fn() -> Value, inputs: &Inputs) -> bool {
    let identity = |subject: &Value| {
        ["/kind", "/namespace", "/name"].map(|field| subject.text(field).unwrap_or_default().to_owned())
    };
    let (owner, old_owner) = (identity(&project["spec"]["owner"]), identity(&old["spec"]["owner"]));
    let humans = |project: &Value| -> BTreeSet<_> {
        let is_human = |[kind, _, name]: &[String; 3]| {
            kind != "ServiceAccount" && !name.starts_with("system:serviceaccount:")
        };
        // The defaults make the owner a member.
        project
            .items("/spec/members")
            .iter()
            .map(identity)
            .filter(|member| is_human(member) && *member != owner)
            .collect()
    };
    if owner == old_owner && humans(project) == humans(old) {
        return true;
    }
    let (user, [kind, namespace, name]) = (user(), old_owner);
    let is_owner = match kind.as_str() {
        "User" => user["username"] == name,
        "Group" => user.items("/groups").iter().any(|group| *group == name),
        "ServiceAccount" => user["username"] == format!("system:serviceaccount:{namespace}:{name}"),
        // A Project that has no owner would have had its creator as one.
        _ => old.annotation(marks::CREATED_BY).is_some_and(|creator| user["username"] == creator),
    };
    let access = Access {
        verb: "manage-members",
        group: "core.gardener.cloud",
        resource: "projects",
        name: Some(project.name().into()),
    };
    is_owner || inputs.may(access) == Some(true)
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
