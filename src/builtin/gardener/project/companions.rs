//! A Gardener Project's Namespace and policies.

use serde_json::{Value, json};

use crate::{
    base::{NAMESPACE, Object, set},
    builtin::{
        BuiltinContext, BuiltinDesired,
        gardener::{KEEP_ANNOTATION, shoot::SHOOT},
        isolation::{self, PROJECT_NAMESPACE_GROUP},
    },
    model::{Desired, Evidence, Home, adoption, marks},
};

/// Gardener's own namespace. Only a trusted user may create the Project that has it.
pub const GARDEN: &str = "garden";
pub const ROLE: &str = "gardener.cloud/role";
pub const NAME: &str = "project.gardener.cloud/name";
const UID: &str = "namespace.gardener.cloud/project";
const CREATED: &str = "namespace.gardener.cloud/created-by-project-controller";

pub const HOME: Home = Home {
    is_written: true,
    evidence,
    adopt: None,
    claiming_labels: &[ROLE, NAME],
    claiming_annotations: &[UID, CREATED, KEEP_ANNOTATION],
    residents: Some(SHOOT),
    isolation: Some(isolation::DEFINITION),
    is_closed_to_tenants: false,
};

pub fn namespace_of(project: &Value) -> Option<&str> {
    project.text("/spec/namespace")
}

pub fn default_namespace(project: &str) -> String {
    format!("garden-{project}")
}

pub fn generate(project: &Value, context: &BuiltinContext, desired: &mut Desired) {
    let home = namespace_of(project).map_or_else(|| default_namespace(project.name()), Into::into);
    // Admission has the same rule, but a Project can be stored while the registration is off.
    if home != GARDEN && !home.starts_with("garden-") {
        return desired
            .fail_whole(format!("spec.namespace is {home:?}, but must be garden or start with garden-"));
    }
    let found = context.inputs.found(&NAMESPACE.named(None, &home));
    let adopted = found.is_some_and(|found| {
        found.flag(marks::ADOPTED) || (marks::parent_of(found).is_none() && !adoption::was_kept(found))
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
    if desired.add_home(context, &PROJECT_NAMESPACE_GROUP, namespace) {
        // Installing Trellis must cut no traffic.
        let isolated = home != GARDEN && (!adopted || context.settings.projects.isolate_adopted);
        isolation::derive(context, desired, &home, isolated);
    }
}

fn evidence(project: &Value, namespace: &Value) -> Evidence {
    let labelled = namespace.label(ROLE) == Some("project") && namespace.label(NAME) == Some(project.name());
    let anothers = namespace.annotation(UID).is_some_and(|uid| Some(uid) != project.uid());
    if labelled && !anothers { Evidence::Strong } else { Evidence::None }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::builtin::testing::Case;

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
    fn a_kept_namespace_is_isolated_again_whichever_project_gets_it() {
        let kept = |annotations| {
            NAMESPACE.object(None, "garden-dev", json!({"metadata": {"annotations": annotations}}))
        };
        let from = "Project.core.gardener.cloud/former";
        assert!(is_isolated(&Case::gardener("dev").with(kept(json!({marks::KEPT_FROM: from})))));
        assert!(!is_isolated(
            &Case::gardener("dev").with(kept(json!({marks::KEPT_FROM: from, marks::ADOPTED: "true"})))
        ));
    }

    #[test]
    fn a_namespace_needs_both_labels_and_no_other_projects_uid() {
        let of = |metadata| evidence(&Case::gardener("dev").parent, &json!({"metadata": metadata}));
        let labels = json!({ROLE: "project", NAME: "dev"});
        assert_eq!(of(json!({"labels": labels})), Evidence::Strong);
        assert_eq!(of(json!({"labels": {ROLE: "project"}})), Evidence::None);
        assert_eq!(of(json!({"labels": labels, "annotations": {UID: "another"}})), Evidence::None);
    }

    #[test]
    fn a_project_stored_with_another_namespace_gets_nothing() {
        let mut case = Case::gardener("dev");
        case.parent["spec"]["namespace"] = "monitoring".into();
        let desired = case.derive();
        assert!(desired.companions.is_empty());
        assert!(desired.refusals().any(|refusal| refusal.message.contains("spec.namespace")));
    }
}
