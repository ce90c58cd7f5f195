//! A label selector, as users write it in the configuration.

use std::collections::BTreeMap;

use kube::core::{Expression, SelectorExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Selector {
    /// Labels that the object must have.
    pub match_labels: BTreeMap<String, String>,
    /// Requirements that its labels must all meet.
    pub match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Selector {
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    pub fn matches(&self, object: &Value) -> bool {
        let labels = || {
            let entries = object["metadata"]["labels"].as_object().into_iter().flatten();
            entries.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
        };
        self.is_empty() || self.compiled().matches(&labels())
    }

    /// As the API server takes it in a query. `None` if it selects everything.
    pub fn query(&self) -> Option<String> {
        (!self.is_empty()).then(|| self.compiled().to_string())
    }

    fn compiled(&self) -> kube::core::Selector {
        let equal =
            self.match_labels.iter().map(|(key, value)| Expression::Equal(key.clone(), value.clone()));
        equal.chain(self.match_expressions.iter().map(Expression::from)).collect()
    }
}

impl From<&Requirement> for Expression {
    fn from(requirement: &Requirement) -> Self {
        let (key, values) = (requirement.key.clone(), requirement.values.iter().cloned().collect());
        match requirement.operator {
            Operator::In => Self::In(key, values),
            Operator::NotIn => Self::NotIn(key, values),
            Operator::Exists => Self::Exists(key),
            Operator::DoesNotExist => Self::DoesNotExist(key),
        }
    }
}
