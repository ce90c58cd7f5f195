//! Whether the API server is told to call Trellis, for every kind that it handles.

use serde_json::Value;

use super::{Fault, Finding, Installation, Problem, UPGRADE, unchecked};
use crate::{
    base::{MUTATING, Object, REGISTRATION_NAME, Resource, VALIDATING},
    cluster::Api,
    model::{ParentKind, plan::sweep::GATE},
    runtime::certs::registration::Registration,
};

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

pub fn check_presence(registrations: &[Registration]) -> Vec<Finding> {
    let check = |resource: &Resource| match registrations.iter().find(|found| found.resource == resource) {
        None => {
            let name = resource.kind.named(None, REGISTRATION_NAME);
            Err(Fault::Unregistered
                .found(format!("{name} does not exist, so parents pass unchecked"), UPGRADE))
        }
        Some(found)
            if found.object.items("/webhooks").iter().any(|hook| hook["failurePolicy"] == "Ignore") =>
        {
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
        let lacking = registrations.iter().find(|registration| !covers(registration, kind))?;
        Some(Err(Fault::Unregistered.found(format!("{lacking} has no rule to create {}", kind.id), UPGRADE)))
    };
    installation.catalog.admitted().filter_map(|kind| check(kind)).collect()
}

fn covers(registration: &Registration, kind: &ParentKind) -> bool {
    let lists =
        |rule: &Value, list, wanted| rule.items(list).iter().any(|entry| entry == wanted || entry == "*");
    let hooks = registration.object.items("/webhooks").iter().filter(|hook| hook["name"] != GATE);
    hooks.flat_map(|hook| hook.items("/rules")).any(|rule| {
        lists(rule, "/apiGroups", kind.api().group())
            && lists(rule, "/resources", &*kind.resource.plural)
            && lists(rule, "/operations", "CREATE")
    })
}
