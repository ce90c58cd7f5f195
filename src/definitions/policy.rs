//! The user's rules and defaults, evaluated for one parent.

use std::borrow::Cow;

use json_patch::{AddOperation, PatchOperation, jsonptr::PointerBuf};
use serde_json::{Value, json};

use super::{
    field::value_at,
    schema::{FieldDefault, Rule},
    view::{self, View},
};
use crate::{
    base::{Cause, Object, Verdict, Violation},
    cel::{Datum, Expression, Fault, Scope, Variable},
    model::{Policy, ReviewInput},
};

const MAX_MESSAGE_CHARS: usize = 1000;

/// The rules and defaults for one kind of parent.
pub struct DefinedPolicy {
    pub rules: Vec<Rule>,
    /// Each with its place in the configuration's list.
    pub defaults: Vec<(usize, FieldDefault)>,
}

impl Policy for DefinedPolicy {
    fn add_defaults(&self, input: &ReviewInput, patch: &mut Vec<PatchOperation>) -> Result<(), Violation> {
        if self.defaults.is_empty() {
            return Ok(());
        }
        let old = input.old.and_then(|old| old.whole_tree().ok());
        // What the client and earlier defaults gave. Like `parent`, it is copied only if it changes.
        let mut given = Cow::Borrowed(input.object.whole_tree()?);
        let is_given = |(_, default): &(usize, FieldDefault)| default.field.is_set_in(&given);
        if old.is_some_and(Object::is_deleting) || self.defaults.iter().all(is_given) {
            return Ok(());
        }
        // The same with the kind's own defaults.
        let mut parent = input.object.patched(patch)?;
        for (index, default) in &self.defaults {
            let mut paths = default.field.expand(&parent);
            paths.retain(|path| value_at(&given, path).is_none() && !is_carried_over(path, &parent, old));
            // A default that the stored object would get too, but lacks, is newer than that object. Putting it
            // in now could change the spec behind the client's back, or break a rule that the object keeps.
            let is_newer = |old: &&Value| {
                !paths.is_empty() && value_of(default, old, input.creator).is_ok_and(|value| !value.is_null())
            };
            if let Some(old) = old.filter(is_newer) {
                paths.retain(|path| !lacks(old, &parent, path));
            }
            if paths.is_empty() {
                continue;
            }
            let value = match value_of(default, &parent, input.creator) {
                Ok(value) => value,
                // A failure that predates the update must not block it.
                Err(_) if old.is_some_and(|old| value_of(default, old, input.creator).is_err()) => continue,
                Err(fault) => {
                    let which = default.name.as_ref().map_or(format!("[{index}]"), |name| format!(".{name}"));
                    let message = format!("the default for it (defaults{which}) failed: {fault}");
                    return Err(Violation::new(&default.field.text, Cause::Invalid, message));
                }
            };
            let has_successor = self.defaults.last().is_some_and(|(last, _)| last != index);
            for path in paths.iter().filter(|_| !value.is_null()) {
                patch.extend(fill(parent.to_mut(), path, &value));
                if has_successor {
                    fill(given.to_mut(), path, &value);
                }
            }
        }
        Ok(())
    }

    fn validate(&self, input: &ReviewInput) -> Verdict {
        let violations = match input.object.whole_tree() {
            Ok(parent) => self.violations(parent, input),
            Err(violation) => vec![violation],
        };
        Verdict { violations, warnings: Vec::new() }
    }

    fn has_rules(&self) -> bool {
        !self.rules.is_empty()
    }
}

impl DefinedPolicy {
    fn violations(&self, parent: &Value, input: &ReviewInput) -> Vec<Violation> {
        let old = input.old.filter(|_| self.has_rules()).and_then(|old| old.whole_tree().ok());
        let (view, old) = (View::new(parent, input.creator), old.map_or(Datum::Null, view::stable_part));
        let violation = |rule: &Rule| {
            let name = &rule.name;
            let message = match complaint(rule, &view, &old) {
                Ok(complaint) => format!("{} (rule {name:?})", complaint?),
                Err(fault) => format!("rule {name:?} failed: {fault}"),
            };
            Some(Violation::new(&rule.field.text, Cause::Invalid, message))
        };
        self.rules.iter().filter_map(violation).collect()
    }
}

fn complaint<'a>(rule: &Rule, view: &View<'a>, old: &Datum<'a>) -> Result<Option<String>, Fault> {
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

/// The built-in defaults put the stored value back, as they do for `spec.namespace`.
fn is_carried_over(path: &[String], parent: &Value, old: Option<&Value>) -> bool {
    old.and_then(|old| value_at(old, path)).is_some_and(|stored| value_at(parent, path) == Some(stored))
}

/// The stored object has the place that `path` has in `parent`, and no value there. An entry of a list is
/// matched by its `name`, if it has one, since entries move.
fn lacks(stored: &Value, parent: &Value, path: &[String]) -> bool {
    let Some((key, rest)) = path.split_first() else { return stored.is_null() };
    let (Some(entries), Ok(index)) = (parent.as_array(), key.parse::<usize>()) else {
        return lacks(&stored[key], &parent[key], rest);
    };
    let entry = entries.get(index).unwrap_or(&Value::Null);
    let by_name = || stored.as_array()?.iter().find(|other| other["name"] == entry["name"]);
    let matching = if entry["name"].is_string() { by_name() } else { stored.get(index) };
    matching.is_some_and(|stored| lacks(stored, entry, rest))
}

/// Null if the default does not apply.
fn value_of(default: &FieldDefault, parent: &Value, creator: Option<&str>) -> Result<Value, Fault> {
    let view = View::new(parent, creator);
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
