//! Expressions and templates: CEL with the Kubernetes libraries. No evaluation outruns its budget of steps.
//!
//! The `cel-core` crate parses. The rest is here, because no crate has a limit on cost, and none gives Kubernetes's
//! answers for regular expressions, durations, URLs and quantities. `tests/cluster/cel.rs` holds it against the API
//! server.

mod budget;
mod compare;
mod compile;
mod datum;
mod evaluate;
mod json;
mod library;
mod literal;
mod pattern;
mod program;
mod template;
mod types;

use std::{borrow::Cow, fmt, sync::Arc};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use self::program::Program;
pub use self::{
    datum::Datum,
    evaluate::Scope,
    template::{Fault, Template, Text},
    types::{FieldRead, Type},
};
use crate::base::message_error;

message_error! {
    /// An expression or template cannot be compiled, or fails for one object.
    ExpressionError
}

/// What an expression can read. Which of them exist depends on where it stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variable {
    Object,
    OldObject,
    Home,
    Creator,
    Item,
    Inputs,
    Request,
}

impl Variable {
    const ALL: [Self; 7] =
        [Self::Object, Self::OldObject, Self::Home, Self::Creator, Self::Item, Self::Inputs, Self::Request];

    pub fn name(self) -> &'static str {
        match self {
            Self::Object => "object",
            Self::OldObject => "oldObject",
            Self::Home => "home",
            Self::Creator => "creator",
            Self::Item => "item",
            Self::Inputs => "inputs",
            Self::Request => "request",
        }
    }
}

/// A compiled expression.
#[derive(Clone, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Expression {
    source: String,
    program: Arc<Program>,
}

impl Expression {
    pub fn compile(source: &str) -> Result<Self, ExpressionError> {
        Ok(Self { source: source.into(), program: Arc::new(compile::compile(source)?) })
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn reads(&self, variable: Variable) -> bool {
        self.program.variables.contains(&variable)
    }

    pub fn fields(&self) -> &[FieldRead] {
        &self.program.fields
    }

    /// The fields of a variable that it reads by name, such as `tiers` in `inputs.tiers.data`.
    pub fn first_fields(&self, variable: Variable) -> impl Iterator<Item = &str> {
        let reads = self.fields().iter().filter(move |read| read.variable == variable);
        reads.filter_map(|read| read.steps.first()?.as_deref())
    }

    /// The type of its value, as far as that is known before it runs.
    pub fn result(&self) -> Type {
        self.program.result
    }

    pub fn variables(&self) -> &[Variable] {
        &self.program.variables
    }
}

/// A key that holds one expression takes it bare, or as `${…}`.
impl TryFrom<String> for Expression {
    type Error = ExpressionError;

    fn try_from(text: String) -> Result<Self, ExpressionError> {
        Self::compile(text.trim().strip_prefix("${").and_then(|rest| rest.strip_suffix('}')).unwrap_or(&text))
    }
}

impl From<Expression> for String {
    fn from(expression: Expression) -> Self {
        expression.source
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.fmt(f)
    }
}

impl JsonSchema for Expression {
    fn schema_name() -> Cow<'static, str> {
        "Expression".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string"})
    }
}

#[cfg(test)]
pub mod tests;
#[cfg(test)]
pub use self::library::names as function_names;
