//! `trellis cleanup`.

use std::process::ExitCode;

use serde_json::{Value, json};

use super::{ClusterOptions, Outcome, block_on, installed, print, printable, progress_line};
use crate::{
    base::{MUTATING, NAMESPACES, Object, ObjectRef, REGISTRATION_NAME, Resource, VALIDATING},
    cli::CommandError,
    cluster::{Api, ApiError, Query, lease},
    config::Config,
    model::{FINALIZER, ParentKey, ParentKind, marks},
};

const GUARDS: [Resource; 2] = [
    Resource::fixed(
        "admissionregistration.k8s.io/v1",
        "ValidatingAdmissionPolicyBinding",
        "validatingadmissionpolicybindings",
    ),
    Resource::fixed(
        "admissionregistration.k8s.io/v1",
        "ValidatingAdmissionPolicy",
        "validatingadmissionpolicies",
    ),
];
const GUARD_SELECTOR: &str = "app.kubernetes.io/name=trellis";

/// Remove Trellis's registrations, guards and finalizers, and stop its reconciler
///
/// It deletes no parent and no companion. `helm uninstall` runs it, and it is safe to repeat.
#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    cluster: ClusterOptions,
}

pub fn run(options: Options) -> Outcome {
    block_on(async {
        let api = options.cluster.connect().await?;
        unregister(&api).await?;
        // A running reconciler would put each finalizer back.
        let stopped = lease::stop_reconciler(&api, &options.cluster.namespace).await;
        stopped.map_err(|error| format!("cannot stop the reconciler: {error}"))?;
        print("stopped the reconciler\n")?;
        // With no kind switched on, a shared finalizer counts as ours only where Trellis has left its traces.
        for kind in &(Config { derive: false, ..Config::default() }).catalog().kinds {
            remove_finalizers(&api, kind).await?;
        }
        let declared = match installed::config(&api, &options.cluster.namespace).await {
            Ok(config) => Config { derive: true, ..config }.catalog().kinds,
            Err(installed::Fault::Missing(_)) => Vec::new(),
            // Such a configuration makes the pods crash, and the uninstall must work then too.
            Err(installed::Fault::Invalid(cause)) => {
                print(format!(
                    "warning: kinds under `parents` keep the finalizer {FINALIZER}: {}\n",
                    printable(&cause)
                ))?;
                Vec::new()
            }
            Err(installed::Fault::Unread(cause)) => {
                return Err(format!("cannot tell which further kinds may have the finalizer: {cause}").into());
            }
        };
        let may_have_it = |kind: &ParentKind| {
            kind.is_declared() && kind.takes_finalizer() && (kind.derives || kind.is_former())
        };
        for kind in declared.iter().filter(|kind| may_have_it(kind)) {
            remove_finalizers(&api, kind).await?;
        }
        open_gates(&api)
            .await
            .map_err(|error| format!("cannot remove the label {}: {error}", marks::PREPARING))?;
        Ok(ExitCode::SUCCESS)
    })
}

/// The label holds nothing without the registration, but would again after a new install.
async fn open_gates(api: &Api) -> Result<(), ApiError> {
    for gated in api
        .list(&NAMESPACES, Query { labels: Some(marks::PREPARING), metadata_only: true, ..Query::default() })
        .await?
    {
        let any_version = json!({"metadata": {"name": gated.name()}});
        match api
            .merge(&NAMESPACES, &any_version, json!({"metadata": {"labels": {marks::PREPARING: null}}}))
            .await
        {
            Err(error) if !error.is_absent() => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

async fn unregister(api: &Api) -> Result<(), CommandError> {
    for resource in [&MUTATING, &VALIDATING] {
        delete(api, resource, REGISTRATION_NAME).await?;
    }
    for resource in &GUARDS {
        let query = Query { labels: Some(GUARD_SELECTOR), metadata_only: true, ..Query::default() };
        for guard in api
            .list(resource, query)
            .await
            .map_err(|error| format!("cannot list {}: {error}", resource.plural))?
        {
            delete(api, resource, guard.name()).await?;
        }
    }
    Ok(())
}

async fn delete(api: &Api, resource: &Resource, name: &str) -> Result<(), CommandError> {
    let id = resource.kind.named(None, name);
    let failed = |error: ApiError| CommandError(printable(&format!("cannot delete {id}: {error}")));
    while let Some(found) = api.get(resource, None, name).await.map_err(failed)? {
        match api.delete(resource, &found).await {
            Err(error) if error.is_conflict() => {}
            deleted => {
                return deleted.map_err(failed).and_then(|()| {
                    print(format!("deleted {}\n", printable(&ObjectRef::of(&found).to_string())))
                });
            }
        }
    }
    Ok(())
}

async fn remove_finalizers(api: &Api, kind: &ParentKind) -> Result<(), CommandError> {
    let resource = &kind.resource;
    let mut removed = 0_usize;
    // A create that was admitted just before the registrations went may be stored only now.
    loop {
        let listed = api.list(resource, Query { metadata_only: true, ..Query::default() }).await;
        let listed = listed.map_err(|error| format!("cannot list {}: {error}", resource.qualified_name()))?;
        let (before, progress) = (removed, progress_line());
        let held = listed.iter().filter(|parent| !parent.items("/metadata/finalizers").is_empty());
        let total = held.clone().count();
        for (done, parent) in held.enumerate() {
            progress("removing finalizers", done, total);
            let failed = |error| {
                printable(&format!("cannot remove the finalizer of {}: {error}", ParentKey::of(kind, parent)))
            };
            removed += usize::from(remove_from(api, kind, parent).await.map_err(failed)?);
        }
        drop(progress);
        if removed == before {
            return print(format!("removed the finalizer from {removed} {}\n", resource.qualified_name()));
        }
    }
}

/// Returns whether it had one.
async fn remove_from(api: &Api, kind: &ParentKind, listed: &Value) -> Result<bool, ApiError> {
    let resource = &kind.resource;
    // The metadata is enough for Trellis's own finalizer, which saves a read for each parent.
    let only_ours = listed.items("/metadata/finalizers").len() == kind.held_finalizers(listed).len();
    let mut known = only_ours.then(|| listed.clone());
    loop {
        let parent = match known.take() {
            None => api.get(resource, listed.namespace(), listed.name()).await?,
            known => known,
        };
        let Some((parent, patch)) =
            parent.and_then(|parent| Some((parent.clone(), kind.finalizer_removal(&parent)?)))
        else {
            return Ok(false);
        };
        match api.merge(resource, &parent, patch).await {
            Err(error) if error.is_conflict() || error.is_absent() => {}
            merged => return merged.map(|_| true),
        }
    }
}
