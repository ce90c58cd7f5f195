//! Expressions and templates: CEL with the Kubernetes libraries. No evaluation outruns its budget of steps.
//!
//! The `cel` crate parses, and supplies operators and functions. The walk over the tree is ours,
//! because the crate's has no cost limit, visits maps in random order, copies the whole object for
//! each field that it reads, and fails on `a.?b` where `b` is absent.

mod compile;
mod evaluate;
mod library;
mod literal;
mod template;
mod values;

use std::{borrow::Cow, fmt, sync::Arc};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use self::compile::Program;
pub use self::{
    evaluate::Scope,
    template::{Fault, Template, Text},
    values::{Datum, from_json},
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
}

impl Variable {
    const ALL: [Self; 5] = [Self::Object, Self::OldObject, Self::Home, Self::Creator, Self::Item];

    pub fn name(self) -> &'static str {
        match self {
            Self::Object => "object",
            Self::OldObject => "oldObject",
            Self::Home => "home",
            Self::Creator => "creator",
            Self::Item => "item",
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
mod tests;
