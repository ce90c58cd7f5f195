//! Writing the answer to a review.

use std::{borrow::Cow, fmt::Display};

use base64::{Engine, prelude::BASE64_STANDARD};
use json_patch::PatchOperation;
use serde::Serialize;
use serde_json::{Value, json};

use super::review::Review;
use crate::{
    base::{Cause, Violation},
    cluster::ApiError,
    model::ParentKind,
    runtime::resolver::ReadError,
};

/// Beyond these, nobody reads on, and the answer would be larger than the question.
const MOST_CAUSES: usize = 200;
const MOST_WARNINGS: usize = 64;
/// The API server cuts longer warnings.
const WARNING_LENGTH: usize = 256;

#[derive(Default)]
pub struct Allowed {
    pub patch: Vec<PatchOperation>,
    pub warnings: Vec<String>,
}

/// kubectl prints only the causes of a 422, and only the message of anything else.
#[derive(Debug)]
pub struct Refusal {
    pub code: u16,
    reason: &'static str,
    message: String,
    details: Box<Value>,
}

impl Refusal {
    fn new(code: u16, reason: &'static str, message: String) -> Self {
        Self { code, reason, message, details: Box::default() }
    }

    pub fn invalid(kind: &ParentKind, review: &Review, mut violations: Vec<Violation>) -> Self {
        if violations.len() > MOST_CAUSES {
            let more = violations.split_off(MOST_CAUSES).len();
            violations.push(Violation::new("spec", Cause::TooMany, format!("and {more} more violations")));
        }
        let all = violations.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
        let cause = |violation: &Violation| json!({"reason": violation.cause, "field": violation.field, "message": violation.message});
        let causes: Value = violations.iter().map(cause).collect();
        Self {
            details: Box::new(
                json!({"group": kind.api().group(), "kind": kind.api().kind, "name": review.name, "causes": causes}),
            ),
            ..Self::new(422, "Invalid", format!("{} {:?} is invalid: {all}", kind.id, review.name))
        }
    }

    pub fn unreadable(error: impl Display) -> Self {
        Self::new(400, "BadRequest", format!("the object cannot be read: {error}"))
    }

    pub fn too_large(message: String) -> Self {
        Self::new(413, "RequestEntityTooLarge", message)
    }

    pub fn conflict(message: String) -> Self {
        Self::new(409, "Conflict", message)
    }

    /// What the API server itself answers to a second create, since clients act on this reason.
    pub fn already_exists(kind: &ParentKind, name: &str) -> Self {
        let (group, resource) = (kind.api().group(), &kind.resource.plural);
        Self {
            details: Box::new(json!({"group": group, "kind": resource, "name": name})),
            ..Self::new(
                409,
                "AlreadyExists",
                format!("{} {name:?} already exists", kind.resource.qualified_name()),
            )
        }
    }

    pub fn forbidden(message: String) -> Self {
        Self::new(403, "Forbidden", message)
    }

    pub fn unavailable(message: &str) -> Self {
        Self::new(
            503,
            "ServiceUnavailable",
            format!("{message}. Try again; if it lasts, run `trellis doctor`"),
        )
    }

    pub fn too_many(message: String) -> Self {
        Self::new(429, "TooManyRequests", message)
    }

    /// A call to the API server went wrong. `what` says which.
    pub fn failed(what: impl Display, error: &ApiError) -> Self {
        match error.code() {
            Some(400 | 403 | 422) => {
                let advice = "Mend that and try again; `trellis doctor` shows permissions that Trellis lacks";
                Self::forbidden(format!("{what}: {error}. {advice}"))
            }
            _ => Self::unavailable(&format!("{what}: {error}")),
        }
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// For the log. Violations quote the user's values, so only their fields are named.
    pub fn summary(&self) -> String {
        match self.details["causes"].as_array() {
            Some(causes) => causes
                .iter()
                .take(5)
                .filter_map(|cause| cause["field"].as_str())
                .map(one_line)
                .collect::<Vec<_>>()
                .join(", "),
            None => one_line(&self.message).into(),
        }
    }
}

impl From<ReadError> for Refusal {
    fn from(ReadError { attempt, error }: ReadError) -> Self {
        Self::failed(format!("cannot {attempt}"), &error)
    }
}

/// The API server drops a warning that has a control character.
fn one_line(text: &str) -> Cow<'_, str> {
    if text.len() <= WARNING_LENGTH
        && text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~'))
    {
        return text.into();
    }
    text.chars().take(WARNING_LENGTH).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: Response<'a>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<Cow<'a, str>>,
}

pub fn encode(review: &Review, outcome: &Result<Allowed, Refusal>) -> Vec<u8> {
    let mut response = Response { uid: &review.uid, allowed: outcome.is_ok(), ..Response::default() };
    match outcome {
        Ok(Allowed { patch, warnings }) => {
            if !patch.is_empty() {
                response.patch_type = Some("JSONPatch");
                response.patch = serde_json::to_vec(patch).ok().map(|patch| BASE64_STANDARD.encode(patch));
            }
            response.warnings =
                warnings.iter().take(MOST_WARNINGS).map(|warning| one_line(warning)).collect();
            response.warnings.extend(
                warnings
                    .len()
                    .checked_sub(MOST_WARNINGS + 1)
                    .map(|more| format!("and {} more warnings", more + 1).into()),
            );
        }
        Err(Refusal { code, reason, message, details }) => {
            response.status = Some(
                json!({"status": "Failure", "code": code, "reason": reason, "message": message, "details": details}),
            );
        }
    }
    let mut bytes = Vec::with_capacity(512 + response.patch.as_ref().map_or(0, String::len));
    let envelope = Envelope { api_version: "admission.k8s.io/v1", kind: "AdmissionReview", response };
    // Nothing in it can fail to serialise.
    let _ = serde_json::to_writer(&mut bytes, &envelope);
    bytes
}
