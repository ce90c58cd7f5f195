//! Which parents a definition, rule or default is for, and which objects a definition may adopt.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    kinds::{KINDS, Kind},
    object::Object,
};

/// A parent kind, written `<Kind>.<group>`.
#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Parent(pub &'static Kind);

impl Parent {
    pub fn is(self, kind: &Kind) -> bool {
        self.0.id == kind.id
    }
}

impl TryFrom<String> for Parent {
    type Error = String;

    fn try_from(id: String) -> Result<Self, String> {
        let known = || KINDS.map(|kind| kind.id).join(", ");
        Kind::by_id(&id).map(Self).ok_or_else(|| format!("{id:?} is no parent kind: use one of {}", known()))
    }
}

impl From<Parent> for String {
    fn from(parent: Parent) -> Self {
        parent.0.id.into()
    }
}

impl fmt::Debug for Parent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.id)
    }
}

impl JsonSchema for Parent {
    fn schema_name() -> Cow<'static, str> {
        "Parent".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "enum": KINDS.map(|kind| kind.id)})
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Selector {
    /// Labels that the object must have.
    pub match_labels: BTreeMap<String, String>,
    /// Requirements that its labels must all meet.
    pub match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    /// The label.
    pub key: String,
    /// As in any Kubernetes label selector.
    pub operator: Operator,
    /// For `In` and `NotIn`.
    #[serde(default)]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Selector {
    pub fn matches(&self, parent: &Value) -> bool {
        self.match_labels.iter().all(|(key, value)| parent.label(key) == Some(value))
            && self.match_expressions.iter().all(|requirement| requirement.is_met_by(parent))
    }
}

impl Requirement {
    fn is_met_by(&self, parent: &Value) -> bool {
        let label = parent.label(&self.key);
        let listed = self.values.iter().any(|value| Some(value.as_str()) == label);
        match self.operator {
            Operator::In => listed,
            Operator::NotIn => !listed,
            Operator::Exists => label.is_some(),
            Operator::DoesNotExist => label.is_none(),
        }
    }
}
