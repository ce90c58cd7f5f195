//! Reading an AdmissionReview. The objects stay text, so that an unreadable one leaves the uid readable.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Review<'a> {
    #[serde(borrow)]
    pub uid: Cow<'a, str>,
    #[serde(borrow, default)]
    pub kind: GroupKind<'a>,
    #[serde(default)]
    pub operation: Operation,
    #[serde(borrow, default)]
    pub sub_resource: Cow<'a, str>,
    #[serde(borrow, default)]
    pub namespace: Cow<'a, str>,
    /// Empty while only `generateName` is known.
    #[serde(borrow, default)]
    pub name: Cow<'a, str>,
    dry_run: Option<bool>,
    #[serde(borrow)]
    user_info: Option<&'a RawValue>,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    #[serde(borrow)]
    old_object: Option<&'a RawValue>,
    #[serde(borrow)]
    options: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
pub struct GroupKind<'a> {
    #[serde(borrow, default)]
    pub group: Cow<'a, str>,
    #[serde(borrow, default)]
    pub kind: Cow<'a, str>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    #[default]
    Create,
    Update,
    Delete,
    #[serde(other)]
    Other,
}

impl Operation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
            Self::Other => "other",
        }
    }

    pub fn writes_object(self) -> bool {
        matches!(self, Self::Create | Self::Update)
    }
}

fn parse_or_null(raw: Option<&RawValue>) -> Value {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}

impl<'a> Review<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Envelope<'a> {
            #[serde(borrow)]
            request: Review<'a>,
        }
        let text = std::str::from_utf8(body).map_err(|error| format!("the body is not UTF-8: {error}"))?;
        let envelope: Envelope =
            serde_json::from_str(text).map_err(|error| format!("the body is no AdmissionReview: {error}"))?;
        Ok(envelope.request)
    }

    /// JSON. `null` if there is none.
    pub fn object(&self) -> &'a str {
        self.object.map_or("null", RawValue::get)
    }

    pub fn old(&self) -> Option<&'a str> {
        self.old_object.filter(|_| self.operation != Operation::Create).map(RawValue::get)
    }

    pub fn is_dry_run(&self) -> bool {
        self.dry_run == Some(true)
    }

    pub fn user(&self) -> Value {
        parse_or_null(self.user_info)
    }

    pub fn username(&self) -> String {
        self.user()["username"].as_str().unwrap_or_default().into()
    }

    /// A deletion with `--cascade=orphan`.
    pub fn orphans_dependents(&self) -> bool {
        let options = parse_or_null(self.options);
        options["propagationPolicy"] == "Orphan" || options["orphanDependents"] == true
    }
}
