//! Reading an AdmissionReview. The objects stay text, so that an unreadable one leaves the uid readable.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::base::{Cursor, message_error};

message_error! {
    /// The body of a request is no AdmissionReview.
    NoReview
}

#[derive(Default)]
pub struct Review<'a> {
    pub uid: Cow<'a, str>,
    pub kind: GroupKind<'a>,
    pub operation: Operation,
    pub sub_resource: Cow<'a, str>,
    pub namespace: Cow<'a, str>,
    /// Empty while only `generateName` is known.
    pub name: Cow<'a, str>,
    pub is_dry_run: bool,
    /// As JSON.
    pub user_info: Option<&'a str>,
    object: Option<&'a str>,
    old_object: Option<&'a str>,
    options: Option<&'a str>,
}

#[derive(Default)]
pub struct GroupKind<'a> {
    pub group: Cow<'a, str>,
    pub kind: Cow<'a, str>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operation {
    #[default]
    Create,
    Update,
    Delete,
    Other,
}

impl Operation {
    fn named(name: &str) -> Self {
        let known = [Self::Create, Self::Update, Self::Delete];
        known.into_iter().find(|known| known.name() == name).unwrap_or(Self::Other)
    }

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

fn parse_or_null(json: Option<&str>) -> Value {
    json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

impl<'a> GroupKind<'a> {
    fn read(&mut self, key: &str, json: &mut Cursor<'a>) -> Option<()> {
        match key {
            "group" => self.group = json.string()?,
            "kind" => self.kind = json.string()?,
            _ => _ = json.value()?,
        }
        Some(())
    }
}

impl<'a> Review<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self, NoReview> {
        let text = std::str::from_utf8(body).map_err(|error| format!("the body is not UTF-8: {error}"))?;
        let mut review = Self::default();
        let read = Cursor::whole(text, |json| {
            json.object(&mut |json, key| match key {
                "request" => json.object(&mut |json, key| review.read(key, json)),
                _ => json.value().map(drop),
            })
        });
        let fault = match read {
            Ok(()) if !review.uid.is_empty() => return Ok(review),
            Ok(()) => "it has no request.uid".into(),
            Err(offset) => match serde_json::from_str::<IgnoredAny>(text) {
                Ok(_) => format!("the value at byte {offset} has the wrong type"),
                Err(error) => error.to_string(),
            },
        };
        Err(format!("the body is no AdmissionReview: {fault}").into())
    }

    fn read(&mut self, key: &str, json: &mut Cursor<'a>) -> Option<()> {
        match key {
            _ if json.is_null() => {}
            "uid" => self.uid = json.string()?,
            "kind" => json.object(&mut |json, key| self.kind.read(key, json))?,
            "operation" => self.operation = Operation::named(&json.string()?),
            "subResource" => self.sub_resource = json.string()?,
            "namespace" => self.namespace = json.string()?,
            "name" => self.name = json.string()?,
            "dryRun" => self.is_dry_run = json.bool()?,
            "userInfo" => self.user_info = Some(json.value()?),
            "options" => self.options = Some(json.value()?),
            "object" => self.object = Some(json.unchecked_value()?),
            // Unlike the new one, it is read leniently, which would hide that it is no JSON.
            "oldObject" => self.old_object = Some(json.value()?),
            _ => _ = json.value()?,
        }
        Some(())
    }

    /// Its reader must check that it is JSON. `null` if there is none.
    pub fn object(&self) -> &'a str {
        self.object.unwrap_or("null")
    }

    pub fn old(&self) -> Option<&'a str> {
        self.old_object.filter(|_| self.operation != Operation::Create)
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
