//! A parent's status: what it should say, and the smallest patch that makes it say so.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::{
    base::{Object, ObjectRef},
    model::{Desired, Inputs, ParentKind},
};

pub const READY: &str = "CompanionsReady";

const IN_PLACE: &str = "In place: ";
/// Keeps the status small, whatever the API server or an expression had to say.
const MESSAGE_LIMIT: usize = 4096;

/// `CompanionsReady`'s reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Ready,
    Waiting,
    Failed,
    Paused,
    Migrated,
    Terminating,
}

/// Whether a kind's parents get `CompanionsReady`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConditionUse {
    /// Trellis knows the kind, and a status that cannot be written is a failure.
    Always,
    /// The status is another controller's, so Trellis gives way if the condition is refused, dropped or removed.
    IfKept,
    /// Kubernetes's own controllers take an unknown condition for a fault, or drop it.
    Never,
}

impl ParentKind {
    pub fn condition_use(&self) -> ConditionUse {
        match self.is_declared() {
            false => ConditionUse::Always,
            true if self.is_namespace() || !self.api().is_of_kubernetes() => ConditionUse::IfKept,
            true => ConditionUse::Never,
        }
    }
}

/// What one pass found.
pub struct Observed<'a> {
    pub parent: &'a Value,
    pub progress: Progress,
    pub desired: &'a Desired,
    pub inputs: &'a Inputs,
    pub in_place: &'a [ObjectRef],
    /// Sentences on what waits or fails.
    pub problems: &'a [String],
}

impl Observed<'_> {
    pub fn generation(&self) -> Value {
        self.parent["metadata"]["generation"].clone()
    }
}

pub fn find<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    object.items("/status/conditions").iter().find(|condition| condition["type"] == kind)
}

fn listed(id: &ObjectRef) -> String {
    format!("{} {}", id.kind.kind, id.name)
}

/// The message of `CompanionsReady`.
fn message(problems: &[String], in_place: &[ObjectRef]) -> String {
    let mut parts: Vec<_> = problems.iter().map(|problem| format!("{problem}.")).collect();
    if !in_place.is_empty() {
        parts.push(format!("{IN_PLACE}{}", in_place.iter().map(listed).collect::<Vec<_>>().join(", ")));
    } else if parts.is_empty() {
        parts.push("It needs no companions.".into());
    }
    parts.join(" ")
}

fn shortened(message: &str) -> &str {
    message.get(..message.floor_char_boundary(MESSAGE_LIMIT)).unwrap_or(message)
}

/// The condition is the very one that Trellis would write if all of `desired` were in place. So if one
/// of those companions is missing now, someone has deleted it.
pub fn was_complete(parent: &Value, desired: &Desired) -> bool {
    let mut all: Vec<_> = desired.companions.iter().map(|companion| companion.id.clone()).collect();
    all.sort();
    let problems: Vec<_> =
        desired.failed.iter().chain(&desired.waiting).map(|problem| problem.message.clone()).collect();
    find(parent, READY).is_some_and(|condition| condition["message"] == shortened(&message(&problems, &all)))
}

/// What the parent's condition says is wrong, if it has this reason and is about the current spec.
pub fn reported_problems(parent: &Value, reason: Progress) -> Option<&str> {
    let condition = find(parent, READY).filter(|condition| condition["reason"] == format!("{reason:?}"))?;
    let generation = &condition["observedGeneration"];
    let message = condition.text("/message")?;
    let problems = message.rsplit_once(IN_PLACE).map_or(message, |(problems, _)| problems);
    (generation.is_null() || *generation == parent["metadata"]["generation"]).then_some(problems)
}

pub fn rfc3339(time: Timestamp) -> String {
    format!("{time:.0}")
}

/// The status that a parent should have.
pub struct Status<'a> {
    parent: &'a Value,
    now: Timestamp,
    fields: Map<String, Value>,
    conditions: Vec<Value>,
    /// The status changes by itself after this long.
    pub recheck: Option<Duration>,
}

impl<'a> Status<'a> {
    /// Starts from the parent's status, with `CompanionsReady` brought up to date.
    pub fn new(observed: &Observed<'a>) -> Self {
        let conditions = observed.parent.items("/status/conditions").to_vec();
        let mut status = Self {
            parent: observed.parent,
            now: observed.inputs.now,
            fields: Map::new(),
            conditions,
            recheck: None,
        };
        status.condition(
            READY,
            observed.progress == Progress::Ready,
            &format!("{:?}", observed.progress),
            &message(observed.problems, observed.in_place),
        );
        status
    }

    pub fn set(&mut self, field: &str, value: impl Into<Value>) {
        self.fields.insert(field.into(), value.into());
    }

    pub fn condition(&mut self, kind: &str, holds: bool, reason: &str, message: &str) {
        let message = shortened(message);
        let (status, generation) =
            (if holds { "True" } else { "False" }, &self.parent["metadata"]["generation"]);
        let old = find(self.parent, kind).unwrap_or(&Value::Null);
        // Someone else's CRD may prune the generation, which must not look like a change.
        let seen = old["observedGeneration"].is_null() || old["observedGeneration"] == *generation;
        if seen && old["status"] == status && old["reason"] == reason && old["message"] == message {
            return;
        }
        let now = rfc3339(self.now);
        let since = old.text("/lastTransitionTime").filter(|_| old["status"] == status).unwrap_or(&now);
        let new = json!({
            "type": kind, "status": status, "reason": reason, "message": message,
            "observedGeneration": generation, "lastTransitionTime": since, "lastUpdateTime": now,
        });
        match self.conditions.iter_mut().find(|condition| condition["type"] == kind) {
            Some(condition) => *condition = new,
            None => self.conditions.push(new),
        }
    }

    /// For a parent whose status is another controller's, which may take any unknown condition for a fault.
    pub fn omit_if_idle(&mut self, observed: &Observed) {
        if observed.desired.companions.is_empty() && observed.progress == Progress::Ready {
            self.remove_condition(READY);
        }
    }

    pub fn remove_condition(&mut self, kind: &str) {
        self.conditions.retain(|condition| condition["type"] != kind);
    }

    /// A merge patch for `status`, or `None` if it is right already.
    pub fn patch(mut self) -> Option<Value> {
        let current = &self.parent["status"];
        self.fields.retain(|field, value| current[field] != *value);
        if self.conditions != self.parent.items("/status/conditions") {
            self.fields.insert("conditions".into(), self.conditions.into());
        }
        (!self.fields.is_empty()).then_some(self.fields.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{base::NAMESPACE, model::Companion};

    fn patch(parent: &Value, progress: Progress, now: &str) -> Option<Value> {
        let in_place = [NAMESPACE.named(None, "home")];
        let (desired, inputs) = (&Desired::default(), &Inputs::at(now.parse().unwrap()));
        Status::new(&Observed { parent, progress, desired, inputs, in_place: &in_place, problems: &[] })
            .patch()
    }

    #[test]
    fn others_conditions_stay_and_a_settled_status_is_not_written_again() {
        let theirs = json!({"type": "APIServerAvailable", "status": "True", "codes": ["x"]});
        let mut parent = json!({"metadata": {"generation": 3}, "status": {"conditions": [theirs]}});
        parent["status"] = patch(&parent, Progress::Ready, "2026-01-01T00:00:00Z").unwrap();
        assert_eq!(parent["status"]["conditions"][0], theirs);
        assert_eq!(parent["status"]["conditions"][1]["observedGeneration"], 3);
        let desiring = |name| Desired {
            companions: vec![Companion::new("home", NAMESPACE.object(None, name, json!({})))],
            ..Desired::default()
        };
        assert!(was_complete(&parent, &desiring("home")) && !was_complete(&parent, &desiring("hom")));
        assert_eq!(patch(&parent, Progress::Ready, "2026-01-02T00:00:00Z"), None);

        parent["metadata"]["generation"] = 4.into();
        let next = patch(&parent, Progress::Ready, "2026-01-02T00:00:00Z").unwrap();
        assert_eq!(next["conditions"][1]["lastTransitionTime"], "2026-01-01T00:00:00Z");

        parent["status"]["conditions"][1].as_object_mut().unwrap().remove("observedGeneration");
        assert_eq!(
            patch(&parent, Progress::Ready, "2026-01-02T00:00:00Z"),
            None,
            "a pruned field is no change"
        );
    }
}
