//! How a manifest differs from the object that a cluster would have stored for it.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::base::{NAME_LABEL, Object, ObjectRef, SECRET, set};

/// `namespace` is the one that it gets if it names none.
pub fn as_stored(mut object: Value, namespace: Option<&str>) -> Value {
    let id = ObjectRef::of(&object);
    if let Some(namespace) = namespace.filter(|_| id.namespace.is_none()) {
        set(&mut object, &["metadata", "namespace"], namespace);
    }
    if id.is_namespace() {
        set(&mut object, &["metadata", "labels", NAME_LABEL], id.name);
    } else if id.kind == SECRET {
        let plain = object.as_object_mut().and_then(|fields| fields.remove("stringData")).unwrap_or_default();
        for (key, text) in plain.as_object().into_iter().flatten() {
            set(&mut object, &["data", key], text.as_str().map(|text| BASE64_STANDARD.encode(text)));
        }
        let secret_type = object.text("/type").unwrap_or("Opaque").to_owned();
        set(&mut object, &["type"], secret_type);
    }
    object
}

/// A manifest in git lacks what a cluster wrote into the stored object, and `kubectl apply` keeps that.
pub fn adopt_server_fields(manifest: &mut Value, stored: &Value) {
    let came_from_cluster = stored.uid().is_some() || stored.text("/metadata/creationTimestamp").is_some();
    if !came_from_cluster || !manifest["metadata"].is_object() {
        return;
    }
    for field in ["uid", "resourceVersion", "creationTimestamp", "deletionTimestamp"] {
        if manifest["metadata"][field].is_null() && !stored["metadata"][field].is_null() {
            set(manifest, &["metadata", field], stored["metadata"][field].clone());
        }
    }
}
