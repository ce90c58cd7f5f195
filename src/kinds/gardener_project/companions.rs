//! A Gardener Project's Namespace, policy and phase.

use serde_json::{Value, json};

use crate::{
    companion::{
        Context, Derivation, Evidence, Home, Lifecycle, ParentKey, adoption,
        condition::{Observed, Progress, Status},
        isolation, marks,
    },
    config::Builtin,
    kinds::shoot,
    object::{NAMESPACE, Object, set},
};

/// Gardener's own namespace. Only a trusted user may create the Project that has it.
pub const GARDEN: &str = "garden";
pub const ROLE: &str = "gardener.cloud/role";
pub const NAME: &str = "project.gardener.cloud/name";
const UID: &str = "namespace.gardener.cloud/project";
const CREATED: &str = "namespace.gardener.cloud/created-by-project-controller";

pub static LIFECYCLE: Lifecycle = Lifecycle {
    derive,
    kinds: isolation::project_kinds,
    home: Some(Home {
        builtin: Builtin::ProjectNamespace,
        evidence,
        project_labels: &[ROLE, NAME],
        project_annotations: &[UID, CREATED, marks::UPSTREAM_KEEP],
        residents: Some(&shoot::KIND),
    }),
    backfill,
    status,
    ..Lifecycle::PLAIN
};

pub fn namespace_of(project: &Value) -> Option<&str> {
    project.text("/spec/namespace")
}

pub fn default_namespace(project: &str) -> String {
    format!("garden-{project}")
}

fn backfill(project: &Value) -> Option<Value> {
    namespace_of(project).is_none().then(|| json!({"spec": {"namespace": default_namespace(project.name())}}))
}

fn derive(project: &Value, context: &Context, derivation: &mut Derivation) {
    let home = namespace_of(project).map_or_else(|| default_namespace(project.name()), Into::into);
    // Admission has the same rule, but a Project can be stored while the registration is off.
    if home != GARDEN && !home.starts_with("garden-") {
        return derivation
            .fail_whole(format!("spec.namespace is {home:?}, but must be garden or start with garden-"));
    }
    let found = derivation.read(context, NAMESPACE.named(None, &home));
    let adopted = found.is_some_and(|found| {
        let returns = || adoption::is_returning(found, ParentKey::of(&super::KIND, project).as_str());
        found.flag(marks::ADOPTED) || (marks::parent_of(found).is_none() && !returns())
    });

    let mut namespace = NAMESPACE.object(
        None,
        &home,
        json!({"metadata": {"labels": {ROLE: "project", NAME: project.name()}}}),
    );
    if let Some(uid) = project.uid() {
        set(&mut namespace, &["metadata", "annotations", UID], uid);
    }
    if !adopted {
        set(&mut namespace, &["metadata", "annotations", CREATED], "true");
    }
    if derivation.add_home(context, Builtin::ProjectNamespace, namespace) {
        // Installing Trellis must cut no traffic.
        let isolated = home != GARDEN && (!adopted || context.config.projects.isolate_adopted);
        isolation::derive(context, derivation, &home, isolated);
    }
}

fn evidence(project: &Value, namespace: &Value) -> Evidence {
    let labelled = namespace.label(ROLE) == Some("project") && namespace.label(NAME) == Some(project.name());
    let anothers = namespace.annotation(UID).is_some_and(|uid| Some(uid) != project.uid());
    if labelled && !anothers { Evidence::Strong } else { Evidence::None }
}

fn status(observed: &Observed, status: &mut Status) {
    status.set("observedGeneration", observed.generation());
    match observed.progress {
        Progress::Ready => status.set("phase", "Ready"),
        Progress::Waiting => status.set("phase", "Pending"),
        Progress::Failed => status.set("phase", "Failed"),
        Progress::Terminating => status.set("phase", "Terminating"),
        Progress::Paused | Progress::Migrated => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::companion::testing::Case;

    fn is_isolated(case: &Case) -> bool {
        case.derive().companions.iter().any(|companion| companion.id.kind.kind == "NetworkPolicy")
    }

    #[test]
    fn garden_and_adopted_namespaces_are_not_isolated_unless_asked() {
        assert!(is_isolated(&Case::gardener("dev")));
        let adopted = Case::gardener("dev").with(NAMESPACE.object(None, "garden-dev", json!({})));
        assert!(!is_isolated(&adopted));
        assert!(is_isolated(&adopted.configured("projects: {isolateAdopted: true}")));
        let mut garden = Case::gardener("garden").configured("projects: {isolateAdopted: true}");
        garden.parent["spec"]["namespace"] = "garden".into();
        assert!(!is_isolated(&garden));
    }

    #[test]
    fn a_project_stored_with_another_namespace_gets_nothing() {
        let mut case = Case::gardener("dev");
        case.parent["spec"]["namespace"] = "monitoring".into();
        let derivation = case.derive();
        assert!(derivation.companions.is_empty());
        assert!(derivation.refusals().any(|refusal| refusal.message.contains("spec.namespace")));
    }
}
