//! Defaulting and validating a parent, and how a kind's policies are layered.

use std::borrow::Cow;

use json_patch::{AddOperation, PatchOperation, ReplaceOperation, jsonptr::Pointer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    base::{Object, Verdict, Violation, only_new},
    model::{Context, Inputs, ParentKind, ParentObject},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Mode {
    #[default]
    Enforce,
    Warn,
}

/// An object to default or validate, with what a policy may know beyond it.
#[derive(Clone, Copy)]
pub struct ReviewInput<'a> {
    pub object: &'a ParentObject<'a>,
    /// The stored object, on an update.
    pub old: Option<&'a ParentObject<'a>>,
    /// Empty for a cluster-scoped parent.
    pub namespace: &'a str,
    /// The creator, where the object's annotation does not say it yet.
    pub creator: Option<&'a str>,
    /// Varies the name that `generateName` gets. In a cluster it is the review's uid.
    pub name_entropy: &'a str,
    pub inputs: &'a Inputs,
    /// The request's `userInfo`. `None` where nobody asks, as for a stored parent.
    pub user: Option<&'a ParentObject<'a>>,
    /// On an update, report what the stored object breaks too.
    pub is_audit: bool,
}

/// Defaults and rules. Built-in kinds and users' entries both implement it.
pub trait Policy: Send + Sync {
    /// Appends to `patch`, which holds the defaults of the policies before this one.
    fn add_defaults(&self, input: &ReviewInput, patch: &mut Vec<PatchOperation>) -> Result<(), Violation>;

    /// A kind's own policy applies its defaults itself, and on an update reports only new violations.
    /// An added one is given a defaulted object, and reports all that it finds.
    fn validate(&self, input: &ReviewInput) -> Verdict;

    /// Both of the above. A policy that can do them in one reading of the object overrides this.
    fn validate_noting_defaults(
        &self,
        input: &ReviewInput,
    ) -> (Verdict, Result<Vec<PatchOperation>, Violation>) {
        let mut patch = Vec::new();
        (self.validate(input), self.add_defaults(input, &mut patch).map(|()| patch))
    }

    /// `false` if `validate` never finds anything, so that no object has to be prepared for it.
    fn has_rules(&self) -> bool {
        true
    }

    /// The names of the user's rules in it.
    fn rule_names(&self) -> Vec<&str> {
        Vec::new()
    }

    /// The kind's OpenAPI schema, if this policy knows it.
    fn schema(&self) -> Option<Value> {
        None
    }

    /// The fields that kubectl's strict validation would refuse.
    fn unknown_fields(&self, _object: &Value) -> Vec<Violation> {
        Vec::new()
    }
}

impl<'a> ReviewInput<'a> {
    /// A create by nobody in particular.
    pub fn new(object: &'a ParentObject<'a>, namespace: &'a str, inputs: &'a Inputs) -> Self {
        Self {
            object,
            old: None,
            namespace,
            creator: None,
            name_entropy: "",
            inputs,
            user: None,
            is_audit: false,
        }
    }

    /// Asks which rules a stored parent breaks.
    pub fn audit(stored: &'a ParentObject<'a>, inputs: &'a Inputs) -> Self {
        Self {
            old: Some(stored),
            is_audit: true,
            ..Self::new(stored, stored.tree().namespace().unwrap_or_default(), inputs)
        }
    }

    pub fn with_object(self, object: &'a ParentObject<'a>) -> Self {
        Self { object, ..self }
    }
}

impl ParentKind {
    /// The JSON patch with the defaults of all policies. It fails on an unreadable object.
    pub fn defaults(&self, input: &ReviewInput) -> Result<Vec<PatchOperation>, Violation> {
        let mut patch = self.own_defaults(input)?;
        match self.add_users_defaults(input, &mut patch)? {
            Some(defaulted) => Ok(json_patch::diff(input.object.whole_tree()?, &defaulted).0),
            None => Ok(patch),
        }
    }

    /// The object with [`Self::defaults`] applied.
    pub fn defaulted(&self, input: &ReviewInput) -> Result<Value, Violation> {
        let mut patch = self.own_defaults(input)?;
        let with_users = self.add_users_defaults(input, &mut patch)?;
        with_users.map_or_else(|| Ok(input.object.patched(&patch)?.into_owned()), Ok)
    }

    /// The final word of all policies. On an update only new violations count, and `Warn` mode has turned
    /// all but those that are always enforced into warnings.
    pub fn verdict(&self, input: &ReviewInput) -> Verdict {
        let mut verdict = if self.added_policies.is_empty() || !self.selects_reviewed(input) {
            self.own_policy.validate(input)
        } else {
            self.layered_verdict(input)
        };
        let only_warns = |violation: &mut Violation| {
            violation.rule.as_ref().is_some_and(|rule| rule.only_warns)
                || (self.mode == Mode::Warn && !violation.always_enforced)
        };
        let excused = verdict.violations.extract_if(.., only_warns);
        verdict.warnings.splice(..0, excused.map(|violation| violation.to_string()));
        verdict
    }

    /// The user's rules that a stored parent breaks, those that only warn included.
    pub fn broken_rules(&self, stored: &Value, inputs: &Inputs) -> Vec<Violation> {
        if !self.added_policies.iter().any(|policy| policy.has_rules()) || !self.selects(stored, inputs) {
            return Vec::new();
        }
        self.added_violations(&ReviewInput::audit(&ParentObject::from_tree(Cow::Borrowed(stored)), inputs))
    }

    /// Those, and the kind's own rules that it breaks.
    pub fn audit(&self, stored: &Value, context: &Context) -> Vec<Violation> {
        if !self.is_admitted || !self.gives_companions_to(stored, context) {
            return Vec::new();
        }
        let own = self
            .own_policy
            .validate(&ReviewInput::audit(&ParentObject::from_tree(Cow::Borrowed(stored)), context.inputs));
        [own.violations, self.broken_rules(stored, context.inputs)].concat()
    }

    fn selects_reviewed(&self, input: &ReviewInput) -> bool {
        !self.is_declared() || self.selects(input.object.tree(), input.inputs)
    }

    fn own_defaults(&self, input: &ReviewInput) -> Result<Vec<PatchOperation>, Violation> {
        let mut patch = Vec::new();
        self.own_policy.add_defaults(input, &mut patch).map(|()| patch)
    }

    /// `patch` holds the kind's own defaults. If an added policy has a default to give, the result is the
    /// object with all defaults. Otherwise `patch` is all that there is.
    fn add_users_defaults(
        &self,
        input: &ReviewInput,
        patch: &mut Vec<PatchOperation>,
    ) -> Result<Option<Value>, Violation> {
        let own = patch.len();
        for policy in self
            .added_policies
            .iter()
            .filter(|_| self.selects_reviewed(input) && !input.inputs.is_incomplete())
        {
            policy.add_defaults(input, patch)?;
        }
        let Some(users) = patch.get(own..).filter(|users| !users.is_empty()) else { return Ok(None) };
        // The kind's own defaults follow from other fields, as a node mask does from `maxPods`. So the
        // user's values go into the client's object, and the own defaults are worked out again from that.
        let mut given = input.object.whole_tree()?.clone();
        let all_fit = users.iter().all(|operation| match operation {
            PatchOperation::Add(AddOperation { path, value })
            | PatchOperation::Replace(ReplaceOperation { path, value }) => {
                graft(&mut given, path, value).is_some()
            }
            _ => false,
        });
        let layered = input.object.patched(patch)?.into_owned();
        let given =
            ParentObject::from_tree(if all_fit { Cow::Owned(given) } else { Cow::Borrowed(&layered) });
        let own_again = self.own_defaults(&input.with_object(&given))?;
        let mut defaulted = given.into_tree();
        json_patch::patch_unsafe(&mut defaulted, &own_again).map_err(Violation::unreadable)?;
        // Some own defaults apply only to an absent object. A user's default for one field of that
        // object does not switch them off.
        add_missing(&mut defaulted, layered);
        Ok(Some(defaulted))
    }

    /// In a cluster the object has been defaulted before it is validated, so the first verdict stands and
    /// the object is read only once.
    fn layered_verdict(&self, input: &ReviewInput) -> Verdict {
        let (mut verdict, patch) = self.own_policy.validate_noting_defaults(input);
        if input.inputs.is_incomplete() {
            return verdict;
        }
        let added = patch.and_then(|mut patch| {
            let with_users = self.add_users_defaults(input, &mut patch)?;
            let is_changed = with_users.is_some();
            let defaulted = match with_users {
                Some(defaulted) => Cow::Owned(defaulted),
                None if self.added_policies.iter().any(|policy| policy.has_rules()) => {
                    input.object.patched(&patch)?
                }
                None => return Ok(Vec::new()),
            };
            let defaulted = ParentObject::from_tree(defaulted);
            if is_changed {
                verdict = self.own_policy.validate(&input.with_object(&defaulted));
            }
            Ok(only_new(self.added_violations(&input.with_object(&defaulted)), || {
                self.stored_violations(input)
            }))
        });
        match added {
            Ok(violations) => verdict.violations.extend(violations),
            Err(violation) if verdict.violations.contains(&violation) => {}
            Err(violation) => verdict.violations.push(violation),
        }
        verdict
    }

    fn added_violations(&self, defaulted: &ReviewInput) -> Vec<Violation> {
        self.added_policies.iter().flat_map(|policy| policy.validate(defaulted).violations).collect()
    }

    /// What the added policies would say to an update that changes nothing. A rule about the requester says
    /// nothing to that, so it is never excused. Nor is anything if the object was no parent before.
    fn stored_violations(&self, input: &ReviewInput) -> Vec<Violation> {
        let input = &ReviewInput { user: None, ..*input };
        let unchanged = input.old.map(|old| input.with_object(old));
        let Some(unchanged) = unchanged.filter(|unchanged| self.selects_reviewed(unchanged)) else {
            return Vec::new();
        };
        match self.defaulted(&unchanged) {
            Ok(defaulted) => {
                self.added_violations(&input.with_object(&ParentObject::from_tree(Cow::Owned(defaulted))))
            }
            Err(_) => self.added_violations(&unchanged),
        }
    }
}

impl ParentObject<'_> {
    /// Its tree after a JSON patch. An empty patch costs no copy.
    pub fn patched(&self, patch: &[PatchOperation]) -> Result<Cow<'_, Value>, Violation> {
        let mut tree = Cow::Borrowed(self.whole_tree()?);
        if !patch.is_empty() {
            json_patch::patch_unsafe(tree.to_mut(), patch).map_err(Violation::unreadable)?;
        }
        Ok(tree)
    }
}

fn add_missing(target: &mut Value, source: Value) {
    match (target, source) {
        (Value::Object(fields), Value::Object(source)) => {
            source
                .into_iter()
                .for_each(|(key, value)| add_missing(fields.entry(key).or_insert(Value::Null), value));
        }
        (Value::Array(items), Value::Array(source)) => {
            items.iter_mut().zip(source).for_each(|(item, value)| add_missing(item, value));
        }
        (absent @ Value::Null, value) => *absent = value,
        _ => {}
    }
}

/// Sets a value, making the objects on the way. It fails at a list entry that is not there.
fn graft(mut target: &mut Value, path: &Pointer, value: &Value) -> Option<()> {
    for token in path.tokens() {
        if target.is_null() && token.to_index().is_err() {
            *target = serde_json::Map::new().into();
        }
        target = match target {
            Value::Object(fields) => fields.entry(token.decoded()).or_insert(Value::Null),
            Value::Array(items) => items.get_mut(token.decoded().parse::<usize>().ok()?)?,
            _ => return None,
        };
    }
    value.clone_into(target);
    Some(())
}
