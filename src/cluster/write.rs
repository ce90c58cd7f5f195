//! Changing, giving back and deleting an existing companion, as gently as the API server allows.

use serde_json::{Value, json};

use super::api::{Api, ApiError, Resource};
use crate::{
    companion::{adoption, drift, marks},
    metrics::METRICS,
    object::{ApiKind, Object, set},
};

pub fn count(kind: &ApiKind, action: &str) {
    METRICS
        .companion_writes
        .get_or_create(&[("kind", kind.kind.to_string()), ("action", action.into())])
        .inc();
}

fn while_unchanged(wanted: &Value, seen: &Value) -> Value {
    let mut object = wanted.clone();
    for field in ["uid", "resourceVersion"] {
        set(&mut object, &["metadata", field], seen["metadata"][field].clone());
    }
    object
}

fn is_invalid(error: &ApiError) -> bool {
    error.code() == Some(422)
}

/// Whether applying `wanted` would change anything. Nothing is stored.
pub async fn would_change(
    api: &Api,
    resource: &Resource,
    live: &Value,
    wanted: &Value,
) -> Result<bool, ApiError> {
    match api.dry_run().apply(resource, &while_unchanged(wanted, live)).await {
        Ok(after) => Ok(!drift::is_same(live, &after)),
        Err(error) if is_invalid(&error) => Ok(true),
        Err(error) => Err(error),
    }
}

/// Makes `live` say what `wanted` says, unless it has changed since it was read. Others' fields stay.
/// `live` must come from the API server, with its `managedFields`.
pub async fn update(api: &Api, resource: &Resource, live: &Value, wanted: &Value) -> Result<Value, ApiError> {
    let may_lose_fields = live.annotation(marks::DIGEST) != wanted.annotation(marks::DIGEST);
    let seen = match drift::ownership_for_apply(live).filter(|_| may_lose_fields) {
        Some(patch) => api.merge(resource, live, patch).await?,
        None => live.clone(),
    };
    match api.apply(resource, &while_unchanged(wanted, &seen)).await {
        Err(error) if is_invalid(&error) => {}
        applied => return applied,
    }
    // An apply merges lists, which fails if someone has changed an item's key, such as a Service's
    // port. A merge patch replaces them.
    let refusal = match api.merge(resource, &seen, wanted.clone()).await {
        Err(error) if is_invalid(&error) => error,
        merged => return merged,
    };
    // What is left is an immutable field. Only objects that hold nothing but what was derived are made
    // anew, and only if the new object is valid: then its dry run fails on the name alone.
    let kind = &resource.kind;
    if marks::is_borrowed(live) || !(kind.holds_values() || kind.is_grant()) {
        return Err(refusal);
    }
    match api.dry_run().create(resource, wanted).await {
        Err(error) if !error.is_conflict() => Err(error),
        _ => recreate(api, resource, &seen, wanted).await,
    }
}

pub async fn recreate(
    api: &Api,
    resource: &Resource,
    seen: &Value,
    wanted: &Value,
) -> Result<Value, ApiError> {
    delete(api, resource, seen).await?;
    api.create(resource, wanted).await
}

/// Deletes the object while it is still `seen`. A grant is in force for as long as it exists, so its
/// finalizers are removed.
pub async fn delete(api: &Api, resource: &Resource, seen: &Value) -> Result<(), ApiError> {
    if !seen.is_deleting() {
        api.delete(resource, seen).await?;
        count(&resource.kind, "delete");
    }
    if !resource.kind.is_grant() {
        return Ok(());
    }
    let live = api.get(resource, seen.namespace(), seen.name()).await?;
    let Some(held) = live.filter(|live| live.uid() == seen.uid()) else { return Ok(()) };
    match api
        .merge(resource, &any_version(&held), json!({"metadata": {"uid": held.uid(), "finalizers": null}}))
        .await
    {
        Err(error) if !error.is_absent() => Err(error),
        _ => Ok(()),
    }
}

/// Ends a grant, however often its holder writes to it meanwhile.
pub async fn revoke(api: &Api, resource: &Resource, seen: &Value) -> Result<(), ApiError> {
    if marks::is_borrowed(seen) {
        give_back(api, resource, seen).await.map(drop)
    } else {
        delete(api, resource, &any_version(seen)).await
    }
}

/// Names the same object, but makes no precondition of its version.
fn any_version(seen: &Value) -> Value {
    let mut object = seen.clone();
    set(&mut object, &["metadata", "resourceVersion"], Value::Null);
    object
}

/// Takes Trellis's fields and marks off a borrowed object, and puts back what they had replaced.
pub async fn give_back(api: &Api, resource: &Resource, seen: &Value) -> Result<Value, ApiError> {
    let restoration = adoption::restoration(seen);
    // The marks go last, so that a pass which is cut short is taken up again.
    let mut first = restoration.clone();
    set(&mut first, &["metadata", "labels", marks::MANAGED_BY], "trellis");
    let restored = api.merge(resource, seen, first).await?;
    let marks_only =
        while_unchanged(&resource.kind.object(seen.namespace(), seen.name(), marks::only(seen)), &restored);
    let bare = match api.apply(resource, &marks_only).await {
        // The object is not valid without them, so they stay.
        Err(error) if is_invalid(&error) => restored,
        applied => applied?,
    };
    let mut last = marks::removal(seen);
    set(&mut last, &["metadata", "labels", marks::MANAGED_BY], restoration.label(marks::MANAGED_BY));
    let given_back = api.merge(resource, &bare, last).await?;
    count(&resource.kind, "unmark");
    Ok(given_back)
}
