//! The proof that admission works: the API server calls Trellis for a server-side dry run.
//!
//! The parent is an invalid one. That a valid one passes would not show that anybody was asked.

use std::sync::Arc;

use serde_json::json;

use super::{Fault, Finding, Installation, Problem, UPGRADE, unchecked};
use crate::{
    base::{Object, short_sha256},
    cluster::ApiError,
    model::{Mode, ParentKind, marks},
    runtime::certs::registration::{Registration, without_paths},
};

/// No namespace can be derived from a name with a dot, which is refused even in `Warn` mode.
const NAME: &str = "trellis.doctor";

pub async fn dry_run(installation: &Installation<'_>, registrations: &[Registration]) -> Finding {
    let mut finding = Ok("no enabled kind is served, so there is nothing to admit".into());
    let is_served = |kind: &&Arc<ParentKind>| installation.served.resource(kind.api()).is_some();
    // Only a built-in kind is sure to refuse the probe, which says the most.
    if let Some(declared) =
        installation.catalog.admitted().find(is_served).filter(|first| first.is_declared())
    {
        return try_declared(installation, registrations, declared).await;
    }
    for kind in installation.catalog.admitted().filter(|kind| !kind.is_declared()) {
        let Some(resource) = installation.served.resource(kind.api()) else { continue };
        let metadata = json!({"name": NAME, "namespace": kind.namespaced.then_some("default")});
        let parent = json!({"apiVersion": kind.api().api_version, "kind": kind.api().kind, "metadata": metadata, "spec": {}});
        let answer = installation.api.dry_run().until(deadline()).create(&resource, &parent).await;
        finding = judge(installation, registrations, kind, answer.err());
        // Something in front of Trellis stopped this kind, but another may get through.
        if !finding.as_ref().is_err_and(|problem| problem.fault == Fault::Unchecked) {
            return finding;
        }
    }
    try_valid(installation, registrations).await.unwrap_or(finding)
}

/// In a garden, Gardener refuses every invalid parent before Trellis sees it. A valid one that comes back with
/// Trellis's defaults shows that the mutating webhook was called, and the validating one fails closed.
async fn try_valid(installation: &Installation<'_>, registrations: &[Registration]) -> Option<Finding> {
    let (kind, resource) = installation
        .catalog
        .admitted()
        .filter(|kind| !kind.namespaced && !kind.is_declared())
        .find_map(|kind| Some((kind, installation.served.resource(kind.api())?)))?;
    let parent = kind.api().object(
        None,
        &format!("doc{}", short_sha256(jiff::Timestamp::now().to_string(), 7)),
        json!({"spec": {}}),
    );
    Some(match installation.api.dry_run().until(deadline()).create(&resource, &parent).await {
        Ok(admitted) if kind.derives && admitted.annotation(marks::CREATED_BY).is_none() => {
            let found = format!("{} came back from a dry run without Trellis's defaults", kind.id);
            Err(Fault::Unregistered.found(
                found,
                format!("look at the registrations' selectors and matchConditions, or {UPGRADE}"),
            ))
        }
        Ok(_) => Ok(format!("the API server calls Trellis, which admitted a dry run of {}", kind.id)),
        Err(error) => judge(installation, registrations, kind, Some(error)),
    })
}

/// Nothing is known about a valid object of this kind. But mutating webhooks are called before the schema is checked,
/// so any answer other than a failed call shows that Trellis can be reached.
async fn try_declared(
    installation: &Installation<'_>,
    registrations: &[Registration],
    kind: &ParentKind,
) -> Finding {
    let labels = kind.declaration.as_ref().map(|declared| &declared.selector.match_labels);
    let parent = kind.api().object(
        kind.namespaced.then_some("default"),
        "trellis-doctor",
        json!({"metadata": {"labels": labels}}),
    );
    match installation.api.dry_run().until(deadline()).create(&kind.resource, &parent).await {
        Err(error) if !matches!(error.code(), Some(409 | 422)) => {
            judge(installation, registrations, kind, Some(error))
        }
        _ => Ok(format!("no call to Trellis failed in a dry run of {}", kind.id)),
    }
}

/// Longer than the API server waits for a webhook, so that its own error arrives.
fn deadline() -> tokio::time::Instant {
    tokio::time::Instant::now() + std::time::Duration::from_secs(35)
}

fn judge(
    installation: &Installation,
    registrations: &[Registration],
    kind: &ParentKind,
    error: Option<ApiError>,
) -> Finding {
    let answered = Ok(format!("the API server calls Trellis, which answered a dry run of {}", kind.id));
    let Some(error) = error else {
        let is_lenient = kind.mode == Mode::Warn && kind.namespaced;
        let found = format!("an invalid {} passed a dry run, so Trellis did not judge it", kind.id);
        let fix =
            format!("look at the registrations' failurePolicy, selectors and matchConditions, or {UPGRADE}");
        return if is_lenient { answered } else { Err(Fault::Unregistered.found(found, fix)) };
    };
    let hooks = || registrations.iter().flat_map(|registration| &registration.hooks);
    // The API server prints the URL that it called.
    let message = without_paths(error.to_string(), hooks());
    let webhooks = registrations.iter().flat_map(|registration| registration.object.items("/webhooks"));
    let names: Vec<&str> = webhooks.filter_map(|webhook| webhook.text("/name")).collect();
    let says = |prefix| names.iter().any(|name| message.contains(&format!("{prefix} \"{name}\"")));
    if says("admission webhook") && error.code() == Some(422) {
        answered
    } else if says("admission webhook") {
        Err(Fault::Failing.found(message, logs(installation.namespace)))
    } else if says("failed calling webhook") {
        Err(diagnose(message, installation.namespace, hooks().any(|hook| hook.service.is_some())))
    } else if message.contains("failed calling webhook") {
        Err(Fault::Failing.found(message, "repair or remove that webhook; it is not one of Trellis's"))
    } else {
        Err(unchecked(&format!("a dry run of {}", kind.id), message))
    }
}

fn logs(namespace: &str) -> String {
    format!("read Trellis's /healthz, and its log with `kubectl -n {namespace} logs deployment/trellis`")
}

/// Reads the error of the API server's Go client.
fn diagnose(message: String, namespace: &str, has_service: bool) -> Problem {
    let says = |signs: &[&str]| signs.iter().any(|sign| message.contains(sign));
    let logs = logs(namespace);
    let (fault, fix) = if says(&["x509:", "unable to load root certificates"]) {
        let fix = "with certificates of your own, make caBundle hold their CA, and make them current and name \
                   the webhook's host; otherwise Trellis writes caBundle itself, so";
        (Fault::Untrusted, format!("{fix} {logs}"))
    } else if says(&["tls: access denied"]) {
        (Fault::Untrusted, format!("Trellis has no certificate to show yet: {logs}"))
    } else if says(&["tls: certificate required", "tls: unknown certificate", "tls: bad certificate"]) {
        let fix = "give the API server a client certificate from a CA in --client-ca-file, or drop that flag";
        (Fault::Untrusted, fix.into())
    } else if says(&["could not find the requested resource"]) {
        (Fault::Misconfigured, format!("Trellis does not serve the registration's path: {logs}"))
    } else if says(&["too many requests"]) {
        (Fault::Failing, "Trellis is overloaded: add replicas, or raise `limits` in its configuration".into())
    } else if !has_service {
        (Fault::Unreachable, "start `trellis serve` where webhook.url points, or correct that value".into())
    } else if says(&["no endpoints available", "connection refused"]) {
        let pods = format!("`kubectl -n {namespace} describe pods -l app.kubernetes.io/name=trellis`");
        (Fault::Unreachable, format!("no pod is ready: scale the Deployment up, or see why with {pods}"))
    } else if says(&["not found"]) {
        (Fault::Unreachable, format!("the Service is missing: {UPGRADE}"))
    } else {
        let fix = "let the control plane reach the pods' port through firewalls and NetworkPolicies; where it \
                   cannot reach the pod network at all, use the chart's hostNetwork option";
        (Fault::Unreachable, fix.into())
    };
    fault.found(message, fix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_failure_behind_a_service_has_its_own_fix() {
        for (message, fault, fix) in [
            ("no endpoints available for service \"trellis\"", Fault::Unreachable, "no pod is ready"),
            ("service \"trellis\" not found", Fault::Unreachable, "Service is missing"),
            ("context deadline exceeded", Fault::Unreachable, "firewalls"),
            ("x509: certificate has expired or is not yet valid", Fault::Untrusted, "caBundle"),
            ("remote error: tls: certificate required", Fault::Untrusted, "--client-ca-file"),
            ("the server could not find the requested resource", Fault::Misconfigured, "path"),
        ] {
            let problem = diagnose(message.into(), "ops", true);
            assert!(problem.fault == fault && problem.fix.contains(fix), "{message}: {}", problem.fix);
        }
    }
}
