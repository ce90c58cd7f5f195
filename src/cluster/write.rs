//! Changing an existing companion, as gently as the API server allows.

use serde_json::Value;

use super::api::{Api, ApiError, Resource};
use crate::{
    companion::{drift, marks},
    metrics::METRICS,
    object::{ApiKind, CONFIG_MAP, Object, SECRET, set},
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
    // What is left is an immutable field. Only kinds that hold nothing but what was derived are made
    // anew, and only if the new object is valid: then its dry run fails on the name alone.
    let kind = &resource.kind;
    if !(*kind == CONFIG_MAP || *kind == SECRET || kind.is_grant()) {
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
    api.delete(resource, seen).await?;
    api.create(resource, wanted).await
}
