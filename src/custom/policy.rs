//! The user's rules and defaults, evaluated for one parent.

use json_patch::{AddOperation, PatchOperation, jsonptr::PointerBuf};
use serde_json::{Value, json};

use super::{
    cel::{Datum, Expression, Scope, Variable},
    field::value_at,
    schema::{FieldDefault, Rule},
    template::Fault,
    view::{self, View},
};
use crate::{
    kinds::{Kind, Subject},
    object::Object,
    verdict::{Cause, Violation},
};

const MAX_MESSAGE_CHARS: usize = 1000;

fn read(json: &str) -> Result<Value, Violation> {
    serde_json::from_str(json).map_err(|error| unreadable(&error))
}

fn unreadable(error: &dyn std::error::Error) -> Violation {
    Violation::new("spec", Cause::Invalid, format!("the object cannot be read: {error}"))
}

/// What the user's rules say about one defaulted object.
pub fn violations(kind: &Kind, subject: &Subject) -> Vec<Violation> {
    let mut rules = subject.config.rules.iter().filter(|rule| rule.parent.is(kind)).peekable();
    if rules.peek().is_none() {
        return Vec::new();
    }
    let parent = match read(subject.object) {
        Ok(parent) => parent,
        Err(violation) => return vec![violation],
    };
    let old = subject.old.and_then(|old| read(old).ok()).map_or(Datum::Null, |old| view::stable_part(&old));
    let view = View::new(&parent, subject.creator);
    let violation = |rule: &Rule| {
        let name = &rule.name;
        let message = match complaint(rule, &view, &old) {
            Ok(complaint) => format!("{} (rule {name:?})", complaint?),
            Err(fault) => format!("rule {name:?} failed: {fault}"),
        };
        Some(Violation::new(&rule.field.text, Cause::Invalid, message))
    };
    rules.filter_map(violation).collect()
}

fn complaint(rule: &Rule, view: &View, old: &Datum) -> Result<Option<String>, Fault> {
    let lacks_creator = view.creator.is_none() && rule.expression.reads(Variable::Creator);
    if lacks_creator || !rule.selector.matches(view.parent) {
        return Ok(None);
    }
    let mut scope = view.scope();
    scope.set(Variable::OldObject, old.clone());
    if !view::holds(rule.when.as_ref(), &mut scope)? || is_met(&rule.expression, &mut scope)? {
        return Ok(None);
    }
    let message = rule.message.interpolate(&mut scope).map_err(|message| Fault::new("message", message))?;
    let one_line = message.trim().chars().map(|c| if c.is_control() { ' ' } else { c });
    Ok(Some(one_line.take(MAX_MESSAGE_CHARS).collect()))
}

fn is_met(expression: &Expression, scope: &mut Scope) -> Result<bool, Fault> {
    scope.holds(expression).map_err(|message| Fault::new("expression", message))
}

/// Appends the user's defaults to `patch`, which holds the built-in ones for `subject.object`.
pub fn add_defaults(
    kind: &Kind,
    subject: &Subject,
    patch: &mut Vec<PatchOperation>,
) -> Result<(), Violation> {
    let defaults = subject.config.defaults.iter().enumerate();
    let mut defaults = defaults.filter(|(_, default)| default.parent.is(kind)).peekable();
    if defaults.peek().is_none() {
        return Ok(());
    }
    // What the client and earlier defaults gave, and that with the built-in defaults.
    let mut given = read(subject.object)?;
    let mut parent = given.clone();
    json_patch::patch(&mut parent, patch).map_err(|error| unreadable(&error))?;
    let old = subject.old.and_then(|old| read(old).ok());
    if old.as_ref().is_some_and(Object::is_deleting) {
        return Ok(());
    }
    for (index, default) in defaults {
        let mut paths = default.field.expand(&parent);
        paths
            .retain(|path| value_at(&given, path).is_none() && !is_carried_over(path, &parent, old.as_ref()));
        if paths.is_empty() {
            continue;
        }
        let value = match value_of(default, &parent, subject) {
            Ok(value) => value,
            // A failure that predates the update must not block it.
            Err(_) if old.as_ref().is_some_and(|old| value_of(default, old, subject).is_err()) => continue,
            Err(fault) => {
                let message = format!("the default for it (defaults[{index}]) failed: {fault}");
                return Err(Violation::new(&default.field.text, Cause::Invalid, message));
            }
        };
        for path in paths.iter().filter(|_| !value.is_null()) {
            patch.extend(fill(&mut parent, path, &value));
            fill(&mut given, path, &value);
        }
    }
    Ok(())
}

/// The built-in defaults put the stored value back, as they do for `spec.namespace`.
fn is_carried_over(path: &[String], parent: &Value, old: Option<&Value>) -> bool {
    old.and_then(|old| value_at(old, path)).is_some_and(|stored| value_at(parent, path) == Some(stored))
}

/// Null if the default does not apply.
fn value_of(default: &FieldDefault, parent: &Value, subject: &Subject) -> Result<Value, Fault> {
    let view = View::new(parent, subject.creator);
    let lacks_creator = view.creator.is_none() && default.value.reads(Variable::Creator);
    if lacks_creator || !default.selector.matches(parent) {
        return Ok(Value::Null);
    }
    let mut scope = view.scope();
    if !view::holds(default.when.as_ref(), &mut scope)? {
        return Ok(Value::Null);
    }
    default.value.render(&mut scope).map_err(|fault| fault.under("value"))
}

/// Sets a field, with the maps on the way to it. `None` if something else stands there.
fn fill(object: &mut Value, path: &[String], value: &Value) -> Option<PatchOperation> {
    let exists = |length: &usize| path.get(..*length).is_some_and(|start| value_at(object, start).is_some());
    let existing = (1..path.len()).take_while(exists).count();
    let (start, missing) = path.split_at_checked(existing + 1)?;
    let value = missing.iter().rev().fold(value.clone(), |inner, key| json!({key: inner}));
    value_at(object, path.get(..existing)?)?.as_object()?;
    let operation = [PatchOperation::Add(AddOperation { path: PointerBuf::from_tokens(start), value })];
    json_patch::patch(object, &operation).ok()?;
    operation.into_iter().next()
}
