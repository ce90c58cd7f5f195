//! A kubexcloud Project's Namespace and policy.

use serde_json::{Value, json};

use crate::{
    base::{NAMESPACE, Object},
    builtin::{
        BuiltinContext, BuiltinDesired,
        isolation::{self, PROJECT_NAMESPACE_GROUP},
    },
    model::{Desired, Evidence, Home},
};

const APP: &str = "app";
const PROJECT: &str = "project_cr";

pub const HOME: Home = Home {
    is_written: true,
    evidence,
    adopt: None,
    claiming_labels: &[APP, PROJECT],
    claiming_annotations: &[],
    residents: None,
    isolation: Some(isolation::DEFINITION),
    is_closed_to_tenants: false,
};

pub fn generate(project: &Value, context: &BuiltinContext, desired: &mut Desired) {
    let home = format!("kxc-proj-{}", project.name());
    let namespace =
        NAMESPACE.object(None, &home, json!({"metadata": {"labels": {APP: "kxc", PROJECT: project.name()}}}));
    if desired.add_home(context, &PROJECT_NAMESPACE_GROUP, namespace) {
        isolation::derive(context, desired, &home, true);
    }
}

fn evidence(project: &Value, namespace: &Value) -> Evidence {
    let labelled = namespace.label(APP) == Some("kxc") && namespace.label(PROJECT) == Some(project.name());
    if labelled { Evidence::Strong } else { Evidence::None }
}
