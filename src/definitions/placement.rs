//! Where a rendered object goes, and what its metadata may hold.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value, json};

use crate::{
    base::{
        ApiKind, FormatError, NAMESPACE, Quoted, SECRET, SERVICE, conforms,
        names::{self, Format},
        set,
    },
    cel::Fault,
    model::marks,
};

/// The API server's limit on all annotations is 256 KiB; the marks need some of it.
const MAX_ANNOTATION_BYTES: usize = 250 << 10;

const GRANT_NAME: Format = Format {
    wanted: "1 to 253 characters, with no '/', '%' or control character",
    holds: |name| {
        let is_unsafe = |c: char| c == '/' || c == '%' || c.is_control();
        !matches!(name, "" | "." | "..") && name.len() <= 253 && !name.contains(is_unsafe)
    },
};

/// Rebuilds the metadata from what may be in it, so that no value can add anything else.
pub fn place(mut object: Value, kind: &ApiKind, namespace: Option<&str>) -> Result<Value, Fault> {
    let given = &object["metadata"];
    let name = given["name"].as_str().ok_or_else(|| Fault::new("metadata.name", "must be a string"))?;
    check_name(kind, name).map_err(|message| Fault::new("metadata.name", message))?;
    let mut metadata = json!({"name": name});
    if let Some(namespace) = namespace {
        set(&mut metadata, &["namespace"], namespace);
    }
    for section in ["labels", "annotations"] {
        let entries = entries(section, &given[section]).map_err(|fault| fault.under("metadata"))?;
        if !entries.is_empty() {
            set(&mut metadata, &[section], entries);
        }
    }
    set(&mut object, &["metadata"], metadata);
    if *kind == SECRET {
        encode_string_data(&mut object)?;
    }
    Ok(object)
}

pub fn check_name(kind: &ApiKind, name: &str) -> Result<(), FormatError> {
    let format = if kind.is_grant() {
        GRANT_NAME
    } else if *kind == NAMESPACE || *kind == SERVICE {
        names::LABEL
    } else {
        names::SUBDOMAIN
    };
    conforms(name, &format)
}

/// Valid `labels` or `annotations`. Marks are dropped: a map that is copied from the parent has some.
pub fn entries(section: &str, given: &Value) -> Result<Map<String, Value>, Fault> {
    let fault = |message: String| Fault::new(section, message);
    let mut entries = match given {
        Value::Null => Map::new(),
        Value::Object(entries) => entries.clone(),
        _ => return Err(fault("must be a map".into())),
    };
    entries.retain(|key, _| !marks::is_mark(key));
    let mut bytes = 0;
    for (key, value) in &entries {
        check_entry(section, key, value.as_str()).map_err(|error| fault(error.0))?;
        bytes += key.len() + value.as_str().map_or(0, str::len);
    }
    if bytes > MAX_ANNOTATION_BYTES {
        return Err(fault(format!("may have at most {MAX_ANNOTATION_BYTES} bytes in all")));
    }
    Ok(entries)
}

/// `value` is `None` if it is no string.
pub fn check_entry(section: &str, key: &str, value: Option<&str>) -> Result<(), FormatError> {
    let shown = Quoted(key);
    // The API server ignores case in the prefix of an annotation.
    let compared = if section == "labels" { key.into() } else { key.to_lowercase() };
    conforms(&compared, &names::KEY).map_err(|reason| format!("the key {reason}"))?;
    let value =
        value.ok_or_else(|| format!("the value of {shown} must be a string: quote it, or use string()"))?;
    if section == "labels" {
        conforms(value, &names::VALUE).map_err(|reason| format!("for {shown}, the value {reason}"))?;
    }
    Ok(())
}

/// The API server never returns `stringData`, so repair could not compare it.
fn encode_string_data(secret: &mut Value) -> Result<(), Fault> {
    let Some(plain) = secret.as_object_mut().and_then(|fields| fields.remove("stringData")) else {
        return Ok(());
    };
    let fault = || Fault::new("stringData", "must be a map of strings");
    for (key, value) in plain.as_object().ok_or_else(fault)? {
        set(secret, &["data", key], BASE64_STANDARD.encode(value.as_str().ok_or_else(fault)?));
    }
    Ok(())
}
