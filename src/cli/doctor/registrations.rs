//! Whether the API server is told to call Trellis, for every kind that it handles.

use serde_json::Value;

use super::{Fault, Finding, Installation, Problem, UPGRADE, unchecked};
use crate::{
    base::{MUTATING, Object, REGISTRATION_NAME, Resource, VALIDATING},
    cluster::Api,
    model::{ParentKind, plan::sweep::PENDING_WEBHOOK},
    runtime::certs::registration::Registration,
};

const GATE_WEBHOOK: &str = "gate.trellis.garden";

pub async fn read(api: &Api) -> Result<Vec<Registration>, Problem> {
    let mut registrations = Vec::new();
    for resource in [&MUTATING, &VALIDATING] {
        let found = api
            .get(resource, None, REGISTRATION_NAME)
            .await
            .map_err(|error| unchecked("the registrations", error))?;
        registrations.extend(found.map(|object| Registration::new(resource, object)));
    }
    Ok(registrations)
}

/// The chart lets the guard of shared companions fail open, and the user decides for each declared kind.
fn fails_open_unasked(hook: &Value) -> bool {
    let name = hook.text("/name").unwrap_or_default();
    let may =
        name.ends_with(".parents.trellis.garden") || [GATE_WEBHOOK, "shared.trellis.garden"].contains(&name);
    hook["failurePolicy"] == "Ignore" && !may
}

pub fn check_presence(registrations: &[Registration]) -> Vec<Finding> {
    let check = |resource: &Resource| match registrations.iter().find(|found| found.resource == resource) {
        None => {
            let name = resource.kind.named(None, REGISTRATION_NAME);
            Err(Fault::Unregistered
                .found(format!("{name} does not exist, so parents pass unchecked"), UPGRADE))
        }
        Some(found) if found.object.items("/webhooks").iter().any(fails_open_unasked) => {
            Err(Fault::Misconfigured.found(
                format!("{found} has failurePolicy Ignore, so parents pass unchecked whenever a call fails"),
                "once the emergency is over, set failurePolicy back to Fail",
            ))
        }
        Some(found) => Ok(format!("{found} exists and fails closed")),
    };
    [&MUTATING, &VALIDATING].map(check).into()
}

pub fn check_coverage(installation: &Installation, registrations: &[Registration]) -> Vec<Finding> {
    let check = |kind: &ParentKind| {
        if installation.served.resource(kind.api()).is_none() {
            return Some(Ok(format!("{} is enabled, but this cluster does not serve it", kind.id)));
        }
        if let Some(mistake) = installation.served.contradiction(&kind.resource, kind.namespaced) {
            let found = format!("{} under `parents` differs from the cluster's kind", kind.id);
            return Some(Err(Fault::Misconfigured.found(found, mistake)));
        }
        let declaration = kind.declaration.as_ref();
        let is_open = |registration: &&Registration| {
            hooks_for(registration, kind).any(|hook| hook["failurePolicy"] == "Ignore")
        };
        if let Some(open) = registrations
            .iter()
            .find(is_open)
            .filter(|_| declaration.is_some_and(|declared| !declared.fails_open))
        {
            let found =
                format!("{open} has failurePolicy Ignore for {}, and the configuration has Fail", kind.id);
            return Some(Err(Fault::Misconfigured.found(found, UPGRADE)));
        }
        let lacking =
            registrations.iter().find(|registration| hooks_for(registration, kind).next().is_none())?;
        Some(Err(Fault::Unregistered.found(format!("{lacking} has no rule to create {}", kind.id), UPGRADE)))
    };
    installation.catalog.admitted().filter_map(|kind| check(kind)).collect()
}

/// The webhooks that are asked about a create of this kind, as a parent.
fn hooks_for<'a>(registration: &'a Registration, kind: &ParentKind) -> impl Iterator<Item = &'a Value> {
    let lists = |rule: &Value, list, wanted: &str| {
        rule.items(list).iter().any(|entry| entry == wanted || entry == "*")
    };
    let covers = move |rule: &Value| {
        lists(rule, "/apiGroups", kind.api().group())
            && lists(rule, "/resources", &kind.resource.plural)
            && lists(rule, "/operations", "CREATE")
    };
    let is_for_parents = |hook: &Value| {
        hook.text("/name").is_some_and(|name| {
            ![PENDING_WEBHOOK, GATE_WEBHOOK].contains(&name) && !name.contains(".workloads.")
        })
    };
    registration
        .object
        .items("/webhooks")
        .iter()
        .filter(move |hook| is_for_parents(hook) && hook.items("/rules").iter().any(covers))
}
