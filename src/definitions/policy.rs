//! The user's rules and defaults, evaluated for one parent.

use std::{borrow::Cow, sync::Arc};

use json_patch::{AddOperation, PatchOperation, jsonptr::PointerBuf};
use serde_json::{Value, json};

use super::{
    Common,
    field::value_at,
    reader::{Place, Reader, Reads, Stop},
    schema::{FieldDefault, Rule},
    view::{self, SECRET_FIELDS, Sight, View},
};
use crate::{
    base::{ApiKind, BrokenRule, Cause, NAMESPACE, Object, SECRET, Verdict, Violation},
    cel::{Datum, Expression, Scope, Variable},
    model::{Mode, ParentKind, ParentObject, Policy, ReviewInput},
};

const MAX_MESSAGE_CHARS: usize = 1000;

/// The rules and defaults for one kind of parent.
pub struct DefinedPolicy {
    kind: ApiKind,
    is_namespaced: bool,
    /// Where Trellis records no creator, an annotation that names one is the tenant's own claim.
    records_creator: bool,
    rules: Vec<(Rule, Reads)>,
    /// Each with its place in the configuration's list.
    defaults: Vec<(usize, FieldDefault, Reads)>,
    common: Arc<Common>,
}

impl Policy for DefinedPolicy {
    fn add_defaults(&self, input: &ReviewInput, patch: &mut Vec<PatchOperation>) -> Result<(), Violation> {
        if self.defaults.is_empty() {
            return Ok(());
        }
        let old = input.old.and_then(|old| old.whole_tree().ok());
        // What the client and earlier defaults gave. Like `parent`, it is copied only if it changes.
        let mut given = Cow::Borrowed(input.object.whole_tree()?);
        let is_given = |(_, default, _): &(usize, FieldDefault, Reads)| default.field.is_set_in(&given);
        if old.is_some_and(Object::is_deleting) || self.defaults.iter().all(is_given) {
            return Ok(());
        }
        // The same with the kind's own defaults.
        let mut parent = input.object.patched(patch)?;
        for (index, default, reads) in &self.defaults {
            let value_for = |parent: &Value| self.value_of(default, reads, parent, input);
            let mut paths = default.field.expand(&parent);
            paths.retain(|path| value_at(&given, path).is_none() && !is_carried_over(path, &parent, old));
            // A default that the stored object would get too, but lacks, is newer than that object. Putting it
            // in now could change the spec behind the client's back, or break a rule that the object keeps.
            let is_newer =
                |old: &&Value| !paths.is_empty() && value_for(old).is_ok_and(|value| !value.is_null());
            if let Some(old) = old.filter(is_newer) {
                paths.retain(|path| !lacks(old, &parent, path));
            }
            if paths.is_empty() {
                continue;
            }
            let value = match value_for(&parent) {
                Ok(value) => value,
                Err(Stop::NotFetched) => return Ok(()),
                // A failure that predates the update must not block it.
                Err(_) if old.is_some_and(|old| value_for(old).is_err()) => continue,
                Err(fault) => {
                    let which = default.name.as_ref().map_or(format!("[{index}]"), |name| format!(".{name}"));
                    let message = format!("the default for it (defaults{which}) failed: {fault}");
                    return Err(Violation::new(&default.field.text, Cause::Invalid, message));
                }
            };
            let has_successor = self.defaults.last().is_some_and(|(last, ..)| last != index);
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

    fn rule_names(&self) -> Vec<&str> {
        self.rules.iter().map(|(rule, _)| rule.name.as_str()).collect()
    }
}

impl DefinedPolicy {
    pub(super) fn new(
        rules: &[&Rule],
        defaults: &[(usize, &FieldDefault)],
        kind: &ParentKind,
        common: Arc<Common>,
    ) -> Self {
        let reads = |expressions: Vec<(String, &Expression)>| {
            Reads::of(expressions.into_iter().map(|(_, expression)| expression), &common.inputs)
        };
        Self {
            kind: kind.api().clone(),
            is_namespaced: kind.namespaced,
            records_creator: kind.records_creator(),
            rules: rules.iter().map(|&rule| (rule.clone(), reads(rule.expressions()))).collect(),
            defaults: defaults
                .iter()
                .map(|&(index, default)| (index, default.clone(), reads(default.expressions())))
                .collect(),
            common,
        }
    }

    fn view<'a>(&self, parent: &'a Value, input: &ReviewInput<'a>) -> View<'a> {
        if self.records_creator {
            View::recorded(parent, input.creator)
        } else {
            View::new(parent, input.creator)
        }
    }

    fn reader<'a, 'v>(&'a self, view: &'v View<'a>, input: &ReviewInput<'a>) -> Reader<'a, 'v> {
        let namespace = if self.kind == NAMESPACE { view.parent.name() } else { input.namespace };
        let place = Place { namespace: Some(namespace).filter(|name| !name.is_empty()), ..Place::default() };
        Reader::new(view, &self.common.inputs, input.inputs, place)
    }

    fn violations(&self, parent: &Value, input: &ReviewInput) -> Vec<Violation> {
        let view = self.view(parent, input);
        let (old, mut reader) = (|| input.old?.whole_tree().ok(), self.reader(&view, input));
        let violation = |(rule, reads): &(Rule, Reads)| {
            let name = &rule.name;
            let applies = rule.selector.matches(parent) && !self.exempts(rule, parent, input);
            let message = match applies.then(|| complaint(rule, reads, &mut reader, input))? {
                Ok(complaint) => format!("{} (rule {name:?})", complaint?),
                Err(Stop::NotFetched) => return None,
                // These words keep an update from being excused because the stored parent cannot be checked either.
                Err(stop @ (Stop::Absent { .. } | Stop::Unread(_)))
                    if old().is_some_and(|old| is_affected(rule, old, parent)) =>
                {
                    format!("rule {name:?} cannot check this change: {stop}")
                }
                Err(stop) => format!("rule {name:?} failed: {stop}"),
            };
            let broken = BrokenRule { name: name.clone(), only_warns: rule.mode == Mode::Warn };
            Some(Violation {
                rule: Some(broken.into()),
                ..Violation::new(&rule.field.text, Cause::Invalid, message)
            })
        };
        self.rules.iter().filter_map(violation).collect()
    }

    fn exempts(&self, rule: &Rule, parent: &Value, input: &ReviewInput) -> bool {
        let key = || self.kind.named(self.is_namespaced.then_some(input.namespace), parent.name()).path();
        let mut exceptions = self.common.exceptions.iter().filter(|one| one.rules.contains(&rule.name));
        exceptions.any(|one| one.covers(&key(), input.inputs.now))
    }

    /// Null if the default does not apply.
    fn value_of(
        &self,
        default: &FieldDefault,
        reads: &Reads,
        parent: &Value,
        input: &ReviewInput,
    ) -> Result<Value, Stop> {
        let view = self.view(parent, input);
        let lacks_creator = view.creator.is_none() && default.value.reads(Variable::Creator);
        if lacks_creator || (reads.has_user && input.user.is_none()) || !default.selector.matches(parent) {
            return Ok(Value::Null);
        }
        let mut reader = self.reader(&view, input);
        if !reader.holds("when", default.when.as_ref(), |scope| {
            set_request(scope, reads, input, Sight::WithSecrets)
        })? {
            return Ok(Value::Null);
        }
        let fills_secret =
            self.kind == SECRET && SECRET_FIELDS.iter().any(|field| default.field.starts_with(field));
        let sight = if fills_secret { Sight::WithSecrets } else { Sight::Public };
        let mut scope = reader.scope(reads.inputs.iter().map(String::as_str), sight)?;
        set_request(&mut scope, reads, input, sight);
        default.value.render(&mut scope).map_err(|fault| reader.blame(fault.under("value"), &scope, sight))
    }
}

/// Sets `request` and `oldObject`, where they are read.
fn set_request<'a>(scope: &mut Scope<'a>, reads: &Reads, input: &ReviewInput<'a>, sight: Sight) {
    if reads.has(Variable::Request) {
        scope.set(Variable::Request, view::request(input.old.is_some(), input.user.map(ParentObject::tree)));
    }
    if reads.has(Variable::OldObject) {
        let old = input.old.and_then(|old| old.whole_tree().ok());
        scope.set(Variable::OldObject, old.map_or(Datum::Null, |old| view::stable_part(old, sight)));
    }
}

fn complaint<'a>(
    rule: &Rule,
    reads: &Reads,
    reader: &mut Reader<'a, '_>,
    input: &ReviewInput<'a>,
) -> Result<Option<String>, Stop> {
    let lacks_creator = reader.view.creator.is_none() && rule.expression.reads(Variable::Creator);
    let more = |scope: &mut Scope<'a>| set_request(scope, reads, input, Sight::WithSecrets);
    if lacks_creator
        || (reads.has_user && input.user.is_none())
        || !reader.holds("when", rule.when.as_ref(), more)?
        || reader.holds("expression", Some(&rule.expression), more)?
    {
        return Ok(None);
    }
    let mut scope = reader.scope(
        rule.message.expressions().flat_map(|one| one.first_fields(Variable::Inputs)),
        Sight::Public,
    )?;
    set_request(&mut scope, reads, input, Sight::Public);
    let message = reader.text("message", &rule.message, &mut scope)?;
    let one_line = message.trim().chars().map(|c| if c.is_control() { ' ' } else { c });
    Ok(Some(one_line.take(MAX_MESSAGE_CHARS).collect()))
}

/// The update changes the rule's field, or one that the rule reads.
fn is_affected(rule: &Rule, old: &Value, new: &Value) -> bool {
    let reads = rule.expression.fields().iter().filter(|read| read.variable == Variable::Object);
    let paths: Vec<Vec<String>> =
        reads.map(|read| read.steps.iter().cloned().map_while(|step| step).collect()).collect();
    let is_deepest =
        |path: &&Vec<String>| !paths.iter().any(|other| other.len() > path.len() && other.starts_with(path));
    let own = rule.field.expand(new);
    paths.iter().filter(is_deepest).chain(&own).any(|path| value_at(old, path) != value_at(new, path))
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
