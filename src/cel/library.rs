//! Calls into the crates' operators and functions, paid for before they run.

use std::{
    cell::Cell,
    panic::{self, AssertUnwindSafe},
    sync::{Arc, LazyLock, Once},
};

use cel::{
    Context, ExecutionError, IdedExpr,
    common::ast::{CallExpr, Expr, operators},
};
use kube_cel::KubeCelExt;
use regex::{Regex, RegexBuilder};

use super::{
    Datum, ExpressionError,
    values::{self, Budget, as_optional, type_name},
};
use crate::base::sha256;

const CALL_STEPS: usize = 10;
const REGEX_STEPS: usize = 5_000;
const REGEX_BYTES: usize = 1 << 20;
/// The most that one `%.Nf` can print.
const PRECISION_BYTES: usize = 1 << 16;

static LIBRARY: LazyLock<Context<'static>> = LazyLock::new(|| {
    let mut library = Context::default().with_all();
    library.add_function("sha256", |text: Arc<String>| sha256(text.as_bytes()));
    library.add_function("dyn", |value: Datum| Ok::<_, ExecutionError>(value));
    library.add_function("bool", |value: Datum| match value {
        Datum::Bool(truth) => Ok(truth),
        Datum::String(text) if matches!(text.as_str(), "1" | "t" | "true" | "TRUE" | "True") => Ok(true),
        Datum::String(text) if matches!(text.as_str(), "0" | "f" | "false" | "FALSE" | "False") => Ok(false),
        _ => Err(ExecutionError::function_error("bool", "it is neither true nor false")),
    });
    library
});

/// A call whose arguments are the variables `0`, `1` and so on, the receiver first.
pub struct Function {
    name: String,
    call: IdedExpr,
}

impl Function {
    pub fn find(name: &str, is_method: bool, arguments: usize) -> Option<Self> {
        let tree = |expr| IdedExpr { id: 0, expr };
        let mut slots = (0_usize..).map(|index| tree(Expr::Ident(index.to_string())));
        let target = if is_method { slots.next().map(Box::new) } else { None };
        let call = CallExpr { func_name: name.into(), target, args: slots.take(arguments).collect() };
        let call = tree(Expr::Call(call));
        // The crate has no list of its functions, but it misses a function before its arguments.
        let unknown = Err(ExecutionError::undeclared_reference(name));
        (contained(|| LIBRARY.resolve(&call)) != Some(unknown)).then(|| Self { name: name.into(), call })
    }

    pub fn takes_pattern(&self) -> bool {
        matches!(self.name.as_str(), "matches" | "find" | "findAll")
    }

    pub fn call(&self, arguments: &[Datum], budget: &mut Budget) -> Result<Datum, ExpressionError> {
        if let Some(result) = self.shortcut(arguments, budget)? {
            return Ok(result);
        }
        let weights = arguments.iter().map(|value| budget.weigh(value)).collect::<Result<Vec<_>, _>>()?;
        budget.spend(CALL_STEPS.saturating_add(self.surcharge(arguments, &weights)))?;
        self.refuse_hazards(arguments)?;
        let outcome = contained(|| {
            let mut scope = LIBRARY.new_inner_scope();
            for (index, value) in arguments.iter().enumerate() {
                scope.add_variable_from_value(index.to_string(), value.clone());
            }
            scope.resolve(&self.call)
        });
        match outcome {
            Some(Ok(result)) => budget.weigh(&result).map(|_| result),
            Some(Err(error)) => Err(self.explain(&error, arguments).into()),
            None => Err(format!("`{}` cannot handle these values", self.shown()).into()),
        }
    }

    /// What needs no copy of its arguments. The crate would also count a string's size in bytes.
    fn shortcut(&self, arguments: &[Datum], budget: &mut Budget) -> Result<Option<Datum>, ExpressionError> {
        let size = |count: usize| Some(Datum::Int(i64::try_from(count).unwrap_or(i64::MAX)));
        Ok(match (self.name.as_str(), arguments) {
            (operators::LOGICAL_NOT, [Datum::Bool(truth)]) => Some(Datum::Bool(!truth)),
            (name @ (operators::EQUALS | operators::NOT_EQUALS), [left, right]) => {
                budget.weigh(left).and(budget.weigh(right))?;
                Some(Datum::Bool((left == right) == (name == operators::EQUALS)))
            }
            (operators::IN, [key, map @ Datum::Map(_)]) => {
                budget.weigh(key)?;
                Some(Datum::Bool(values::entry(map, key)?.is_some()))
            }
            // The crate lacks this conversion.
            ("string", [Datum::Bool(truth)]) => Some(Datum::String(truth.to_string().into())),
            ("size", [Datum::List(items)]) => size(items.len()),
            ("size", [Datum::Map(map)]) => size(map.map.len()),
            ("size", [Datum::String(text)]) => {
                budget.spend_bytes(text.len()).map(|()| size(text.chars().count()))?
            }
            ("orValue", [first, other]) => as_optional(first).map(|inner| inner.unwrap_or(other).clone()),
            _ => None,
        })
    }

    /// The steps of functions whose time or result can far exceed their arguments.
    fn surcharge(&self, arguments: &[Datum], weights: &[usize]) -> usize {
        let weight = |index: usize| weights.get(index).copied().unwrap_or(1);
        match (self.name.as_str(), arguments) {
            ("lists.range", [Datum::Int(count), ..]) => usize::try_from(*count).unwrap_or(0),
            ("distinct", [Datum::List(items), ..]) => items.len().saturating_mul(weight(0)) / 16,
            ("sets.contains" | "sets.equivalent" | "sets.intersects" | "indexOf" | "lastIndexOf", _) => {
                weight(0).saturating_mul(weight(1)) / 16
            }
            ("replace", [Datum::String(text), Datum::String(from), ..]) => {
                text.matches(from.as_str()).count().saturating_mul(weight(2))
            }
            ("split", [Datum::String(text), Datum::String(separator), ..]) => {
                text.matches(separator.as_str()).count()
            }
            ("join", [Datum::List(items), ..]) => items.len().saturating_mul(weight(1)),
            ("format", [Datum::String(text), ..]) => {
                text.matches("%.").count().saturating_mul(PRECISION_BYTES / 4)
            }
            (_, [Datum::String(text), ..]) if self.takes_pattern() => {
                // Each match of `findAll` may scan the rest of the text again.
                let scans = if self.name == "findAll" { 1 + text.len() / 256 } else { 1 };
                REGEX_STEPS.saturating_add(text.len().saturating_mul(weight(1)).saturating_mul(scans))
            }
            _ => 0,
        }
    }

    /// Arguments for which the crate's answer is random, or its work has no bound.
    fn refuse_hazards(&self, arguments: &[Datum]) -> Result<(), ExpressionError> {
        match (self.name.as_str(), arguments) {
            ("join", [Datum::List(items), ..])
                if items.iter().any(|item| !matches!(item, Datum::String(_))) =>
            {
                Err("`join` takes a list of strings".into())
            }
            ("format", [_, values]) if holds_map(values) => Err("`format` cannot print a map".into()),
            ("quantity", [Datum::String(text)]) if has_huge_exponent(text) => {
                Err("the quantity's exponent is out of range".into())
            }
            (_, [_, Datum::String(pattern), ..]) if self.takes_pattern() => regex(pattern).map(drop),
            _ => Ok(()),
        }
    }

    fn shown(&self) -> &str {
        self.name.trim_matches(['_', '@'])
    }

    /// The crate's messages print whole values, maps in random order. Ours go into a status.
    fn explain(&self, error: &ExecutionError, arguments: &[Datum]) -> String {
        let name = self.shown();
        match error {
            ExecutionError::FunctionError { message, .. } if !arguments.iter().any(holds_map) => {
                format!("`{name}` failed: {}", crate::base::Quoted(message))
            }
            ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => {
                "division by zero".into()
            }
            ExecutionError::Overflow(..) => format!("`{name}` overflows"),
            _ => {
                let types: Vec<_> = arguments.iter().map(type_name).collect();
                format!("`{name}` does not apply to ({})", types.join(", "))
            }
        }
    }
}

fn holds_map(value: &Datum) -> bool {
    match value {
        Datum::Map(_) => true,
        Datum::List(items) => items.iter().any(holds_map),
        other => as_optional(other).flatten().is_some_and(holds_map),
    }
}

fn has_huge_exponent(quantity: &str) -> bool {
    let exponent = quantity.trim().rsplit_once(['e', 'E']).and_then(|(_, digits)| digits.parse::<i64>().ok());
    exponent.is_some_and(|exponent| exponent.unsigned_abs() > 18)
}

pub fn regex(pattern: &str) -> Result<Regex, ExpressionError> {
    RegexBuilder::new(pattern).size_limit(REGEX_BYTES).build().map_err(|error| {
        let text = error.to_string();
        let reason = text.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("invalid regular expression: {reason}").into()
    })
}

/// Runs code of the crates, which panic on some input. `None` if it did; nothing is printed.
pub fn contained<T>(work: impl FnOnce() -> T) -> Option<T> {
    thread_local!(static QUIET: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !QUIET.get() {
                report(info);
            }
        }));
    });
    let outer = QUIET.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    QUIET.set(outer);
    result.ok()
}
