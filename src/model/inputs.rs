//! The only way in which a policy, generator or planner reads the cluster.
//!
//! Reading does no I/O. What has not been fetched is noted as a question, and the caller is evaluated
//! again once the resolver has the answer. The questions also tell the reconciler which parents to wake
//! when an object changes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    base::{ApiKind, ObjectRef, Resource, Selector},
    model::{Permission, Reach},
};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Question {
    /// One object, by name.
    Object(ObjectRef),
    /// The parents of a kind for which `ParentHooks::index` gives this value. A cache answers, so the
    /// names are only suggestions: read the object by name before relying on one.
    Indexed(ApiKind, String),
    /// At least one object of a kind in this namespace, if there is any. An empty namespace stands for all.
    AnyIn(ApiKind, String),
    /// Whether the authorizer allows the requester this.
    May(Access),
    /// All objects of a kind that have some labels.
    Matching(Selection),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Selection {
    pub kind: ApiKind,
    /// `None` for a cluster-scoped kind.
    pub namespace: Option<String>,
    pub selector: Selector,
}

impl Selection {
    pub fn among(&self, known: &BTreeMap<ObjectRef, Arc<Value>>) -> Vec<Arc<Value>> {
        let from_first = known.range(self.kind.named(self.namespace.as_deref(), "")..);
        let there = from_first.take_while(|(id, _)| id.kind == self.kind && id.namespace == self.namespace);
        there.map(|(_, object)| object).filter(|object| self.selector.matches(object)).cloned().collect()
    }
}

/// Objects that every replica watches, such as the configuration's inputs and the sources of its copies.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    pub resource: Resource,
    /// `None` stands for any namespace, and for any name.
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub selector: Selector,
}

impl Source {
    /// Every object of a resource.
    pub fn all(resource: Resource) -> Self {
        Self { resource, namespace: None, name: None, selector: Selector::default() }
    }

    /// Its watch reports this object, if the object has the labels.
    pub fn covers(&self, id: &ObjectRef) -> bool {
        self.resource.kind == id.kind
            && (self.namespace.is_none() || self.namespace == id.namespace)
            && self.name.as_ref().is_none_or(|name| *name == id.name)
    }

    pub fn answers(&self, selection: &Selection) -> bool {
        self.resource.kind == selection.kind
            && (self.namespace.is_none() || self.namespace == selection.namespace)
            && self.name.is_none()
            && self.selector == selection.selector
    }

    pub fn permission(&self) -> Permission {
        let reach = self.namespace.clone().map_or(Reach::Cluster, Reach::Namespace);
        Permission { name: self.name.clone(), reach, ..Permission::read(&self.resource) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Access {
    pub verb: &'static str,
    pub group: &'static str,
    pub resource: &'static str,
    pub name: Option<String>,
}

impl Access {
    /// Whoever has this is called trusted, and passes the guards.
    pub const OVERRIDE: Self =
        Self { verb: "override", group: "trellis.garden", resource: "companions", name: None };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer<'a> {
    Found(&'a Value),
    Absent,
    NotFetched,
}

impl<'a> Answer<'a> {
    pub fn found(self) -> Option<&'a Value> {
        let Self::Found(object) = self else { return None };
        Some(object)
    }
}

/// Objects of one name that generators read, and that the reconciler therefore watches.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WatchedInput {
    pub kind: ApiKind,
    pub name: String,
    /// One serves all parents: it is cluster-scoped, or in Trellis's namespace. Otherwise each home has one.
    pub shared: bool,
}

#[derive(Debug, Default)]
pub struct Inputs {
    /// `None` means that the object does not exist.
    objects: BTreeMap<ObjectRef, Option<Arc<Value>>>,
    selections: BTreeMap<Question, Vec<String>>,
    matches: BTreeMap<Selection, Vec<Arc<Value>>>,
    allowed: BTreeMap<Access, bool>,
    /// Why a question about a `Source` has no answer. Only the definitions and rules that read it are affected.
    failures: BTreeMap<Question, String>,
    asked: Mutex<BTreeSet<Question>>,
    pub now: Timestamp,
}

impl Inputs {
    pub fn at(now: Timestamp) -> Self {
        Self { now, ..Self::default() }
    }

    pub fn get(&self, id: &ObjectRef) -> Answer<'_> {
        self.asked.lock().insert(Question::Object(id.clone()));
        self.peek(id)
    }

    /// `None` both if it is absent and if it has not been fetched. That is safe under the resolver, which
    /// evaluates the caller again once it has the answer.
    pub fn found(&self, id: &ObjectRef) -> Option<&Value> {
        self.get(id).found()
    }

    /// The names that answer an `Indexed` or `AnyIn` question. `None` if they have not been fetched.
    pub fn select(&self, question: Question) -> Option<&[String]> {
        let names = self.selections.get(&question).map(Vec::as_slice);
        self.asked.lock().insert(question);
        names
    }

    /// In the order of their names. `None` if they have not been fetched.
    pub fn matching(&self, selection: &Selection) -> Option<&[Arc<Value>]> {
        self.asked.lock().insert(Question::Matching(selection.clone()));
        self.peek_matching(selection)
    }

    pub fn peek_matching(&self, selection: &Selection) -> Option<&[Arc<Value>]> {
        self.matches.get(selection).map(Vec::as_slice)
    }

    pub fn failure(&self, question: &Question) -> Option<&str> {
        self.failures.get(question).map(String::as_str)
    }

    /// `None` if the authorizer has not been asked yet.
    pub fn may(&self, access: Access) -> Option<bool> {
        let is_allowed = self.allowed.get(&access).copied();
        self.asked.lock().insert(Question::May(access));
        is_allowed
    }

    pub fn is_trusted(&self) -> Option<bool> {
        self.may(Access::OVERRIDE)
    }

    /// What is known already. Unlike `get`, this never has anything fetched.
    pub fn peek(&self, id: &ObjectRef) -> Answer<'_> {
        match self.objects.get(id) {
            Some(Some(object)) => Answer::Found(object),
            Some(None) => Answer::Absent,
            None => Answer::NotFetched,
        }
    }

    /// Every object that has been found.
    pub fn known(&self) -> impl Iterator<Item = &Value> {
        self.objects.values().flatten().map(Arc::as_ref)
    }

    pub fn has_answer(&self, question: &Question) -> bool {
        match question {
            _ if self.failures.contains_key(question) => true,
            Question::Matching(selection) => self.matches.contains_key(selection),
            Question::Object(id) => self.objects.contains_key(id),
            Question::Indexed(..) | Question::AnyIn(..) => self.selections.contains_key(question),
            Question::May(access) => self.allowed.contains_key(access),
        }
    }

    /// Something was asked for that is still missing, so any further work would be thrown away.
    pub fn is_incomplete(&self) -> bool {
        self.asked.lock().iter().any(|question| !self.has_answer(question))
    }

    /// The questions since the last call, answered or not.
    pub fn take_questions(&mut self) -> BTreeSet<Question> {
        std::mem::take(self.asked.get_mut())
    }

    pub fn answer(&mut self, id: ObjectRef, object: Option<Value>) {
        self.answer_shared(id, object.map(Arc::new));
    }

    pub fn answer_shared(&mut self, id: ObjectRef, object: Option<Arc<Value>>) {
        self.objects.insert(id, object);
    }

    pub fn add(&mut self, object: Value) {
        self.answer(ObjectRef::of(&object), Some(object));
    }

    pub fn answer_selection(&mut self, question: Question, names: Vec<String>) {
        self.selections.insert(question, names);
    }

    pub fn answer_matching(&mut self, selection: Selection, objects: Vec<Arc<Value>>) {
        self.matches.insert(selection, objects);
    }

    pub fn answer_failure(&mut self, question: Question, cause: String) {
        self.failures.insert(question, cause);
    }

    pub fn answer_access(&mut self, access: Access, is_allowed: bool) {
        self.allowed.insert(access, is_allowed);
    }

    pub fn retain_objects(&mut self, keeps: impl Fn(&ObjectRef) -> bool) {
        self.objects.retain(|id, _| keeps(id));
    }

    /// Evaluates where there is no cluster: an object that neither `known` nor `find` has is absent, and the
    /// requester has no special right.
    pub fn resolve_offline<T>(
        &mut self,
        known: &BTreeMap<ObjectRef, Arc<Value>>,
        find: impl Fn(&ObjectRef, &Self) -> Option<Value>,
        evaluate: impl Fn(&Self) -> T,
    ) -> T {
        loop {
            let result = evaluate(self);
            let mut open = self.take_questions();
            open.retain(|question| !self.has_answer(question));
            if open.is_empty() {
                return result;
            }
            for question in open {
                match question {
                    Question::Object(id) => {
                        let object = find(&id, self).map(Arc::new).or_else(|| known.get(&id).cloned());
                        self.answer_shared(id, object);
                    }
                    Question::Matching(selection) => {
                        let matching = selection.among(known);
                        self.answer_matching(selection, matching);
                    }
                    Question::May(access) => self.answer_access(access, false),
                    selection => self.answer_selection(selection, Vec::new()),
                }
            }
        }
    }
}
