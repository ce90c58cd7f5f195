//! A kubexcloud Project's Namespace and policy.

use serde_json::{Value, json};

use crate::{
    companion::{Context, Derivation, Evidence, Home, Lifecycle, isolation},
    config::Builtin,
    object::{NAMESPACE, Object},
};

const APP: &str = "app";
const PROJECT: &str = "project_cr";

pub static LIFECYCLE: Lifecycle = Lifecycle {
    derive,
    kinds: isolation::project_kinds,
    home: Some(Home {
        builtin: Builtin::ProjectNamespace,
        evidence,
        project_labels: &[APP, PROJECT],
        project_annotations: &[],
        residents: None,
    }),
    ..Lifecycle::PLAIN
};

fn derive(project: &Value, context: &Context, derivation: &mut Derivation) {
    let home = format!("kxc-proj-{}", project.name());
    let namespace =
        NAMESPACE.object(None, &home, json!({"metadata": {"labels": {APP: "kxc", PROJECT: project.name()}}}));
    if derivation.add_home(context, Builtin::ProjectNamespace, namespace) {
        isolation::derive(context, derivation, &home, true);
    }
}

fn evidence(project: &Value, namespace: &Value) -> Evidence {
    let labelled = namespace.label(APP) == Some("kxc") && namespace.label(PROJECT) == Some(project.name());
    if labelled { Evidence::Strong } else { Evidence::None }
}
