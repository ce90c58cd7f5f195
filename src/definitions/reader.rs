//! Gathers the inputs that one entry reads for one parent, and keeps each within what the operator has declared.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    Reference, placement,
    view::{self, Sight, View},
};
use crate::{
    base::{CA_SECRET_NAME, NAMESPACE, Object, ObjectRef, Quoted, SECRET},
    cel::{Datum, Expression, Fault, Scope, Text, Variable},
    model::{Answer, Inputs, Question, Selection, marks},
};

/// Where the source of a copy stands in a definition.
pub const COPY: &str = "copy";

/// Why an entry has no answer.
#[derive(Clone)]
pub enum Stop {
    Wait(String),
    /// An input or a source does not exist.
    Absent {
        object: String,
        is_computed: bool,
    },
    /// It comes after this definition, which waits or fails.
    After(String),
    /// It could not be read, which is never the same as absent.
    Unread(String),
    NotFetched,
    Fail(String),
    /// It fails at one place in the entry.
    FailAt(Fault),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::FailAt(fault)
    }
}

impl std::fmt::Display for Stop {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Wait(reason) | Self::Unread(reason) | Self::Fail(reason) => f.write_str(reason),
            Self::Absent { object, .. } => write!(f, "{object} does not exist"),
            Self::After(other) => write!(f, "it comes after {other:?}"),
            Self::NotFetched => f.write_str("an input has not been read yet"),
            Self::FailAt(fault) => fault.fmt(f),
        }
    }
}

/// What some expressions read, directly or through an input.
#[derive(Clone, Default)]
pub struct Reads {
    /// Those that they name themselves.
    pub inputs: BTreeSet<String>,
    variables: Vec<Variable>,
    pub has_user: bool,
}

impl Reads {
    pub fn of<'e>(
        expressions: impl IntoIterator<Item = &'e Expression>,
        declared: &BTreeMap<String, Reference>,
    ) -> Self {
        let (mut reads, mut open) = (Self::default(), Vec::new());
        for expression in expressions {
            reads.inputs.extend(expression.first_fields(Variable::Inputs).map(Into::into));
            reads.variables.extend(expression.variables());
            let mut of_request = expression.first_fields(Variable::Request).peekable();
            let is_whole = expression.reads(Variable::Request) && of_request.peek().is_none();
            reads.has_user |= is_whole || of_request.any(|field| field == "userInfo");
        }
        let mut seen = BTreeSet::new();
        open.extend(reads.inputs.iter().map(String::as_str));
        while let Some(name) = open.pop() {
            for (_, expression) in declared
                .get(name)
                .filter(|_| seen.insert(name))
                .into_iter()
                .flat_map(|input| input.expressions(""))
            {
                reads.variables.extend(expression.variables());
                open.extend(expression.first_fields(Variable::Inputs));
            }
        }
        reads
    }

    pub fn has(&self, variable: Variable) -> bool {
        self.variables.contains(&variable)
    }
}

#[derive(Clone)]
pub enum Found<'a> {
    One(&'a Value),
    Many(Vec<&'a Value>),
}

/// Where a parent's entries may read and write.
#[derive(Clone, Copy, Default)]
pub struct Place<'a> {
    /// The namespace that the parent is in, or is.
    pub namespace: Option<&'a str>,
    pub homes: &'a [String],
    /// The one that the entry runs for.
    pub home: Option<&'a str>,
    /// The parent's name in the marks, if its homes must have those marks to be its own.
    pub owner: Option<&'a str>,
}

impl Place<'_> {
    /// A tenant's text chooses among the parent's own namespaces and those that are `listed`.
    pub fn allow(&self, namespace: &str, listed: &[String]) -> Result<(), String> {
        if self.namespace == Some(namespace)
            || self.homes.iter().chain(listed).any(|allowed| allowed == namespace)
        {
            return Ok(());
        }
        Err(format!(
            "{} is not the parent's namespace or a home, and is not listed in `namespaces`",
            Quoted(namespace)
        ))
    }
}

pub struct Reader<'a, 'v> {
    pub view: &'v View<'a>,
    pub place: Place<'v>,
    declared: &'a BTreeMap<String, Reference>,
    inputs: &'a Inputs,
    gathered: BTreeMap<&'a str, Result<Found<'a>, Stop>>,
    /// Each object or selection that was asked for, and whether it is there.
    pub used: Vec<(String, bool)>,
}

impl<'a, 'v> Reader<'a, 'v> {
    pub fn new(
        view: &'v View<'a>,
        declared: &'a BTreeMap<String, Reference>,
        inputs: &'a Inputs,
        place: Place<'v>,
    ) -> Self {
        Self { view, place, declared, inputs, gathered: BTreeMap::new(), used: Vec::new() }
    }

    /// A fresh budget, with the parent, the home and these inputs set. One that is absent is left out.
    pub fn scope<'n>(
        &mut self,
        names: impl IntoIterator<Item = &'n str>,
        sight: Sight,
    ) -> Result<Scope<'a>, Stop> {
        let (mut present, mut hindrance) = (Vec::new(), None);
        for (name, reference) in names.into_iter().filter_map(|name| self.declared.get_key_value(name)) {
            match self.gather(name, reference) {
                Ok(Found::One(object)) => present.push((name.as_str(), view::of_input(object, sight))),
                Ok(Found::Many(all)) => {
                    present.push((name, all.into_iter().map(|one| view::of_input(one, sight)).collect()))
                }
                // The others are still asked for, so that one round fetches them all.
                Err(stop @ (Stop::Unread(_) | Stop::NotFetched)) => hindrance = Some(stop),
                Err(_) => {}
            }
        }
        hindrance.map_or(Ok(()), Err)?;
        let mut scope = self.view.scope(sight);
        scope.set(Variable::Inputs, Datum::record(present));
        self.place.home.into_iter().for_each(|home| scope.set(Variable::Home, home.into()));
        Ok(scope)
    }

    /// What a failure in `scope` comes to: the absence of the input that it has missed, if it has missed one.
    pub fn blame(&self, fault: Fault, scope: &Scope, sight: Sight) -> Stop {
        match scope.missed_input.as_ref().and_then(|name| self.gathered.get(name.as_str())) {
            Some(Err(stop)) => stop.clone(),
            _ if sight == Sight::WithSecrets && self.has_secrets() => fault.withheld().into(),
            _ => fault.into(),
        }
    }

    pub fn has_secrets(&self) -> bool {
        view::is_secret(self.view.parent)
            || self.gathered.keys().any(|name| self.declared.get(*name).is_some_and(Reference::is_secret))
    }

    /// `more` sets the variables that only some entries have.
    pub fn holds(
        &mut self,
        key: &str,
        condition: Option<&Expression>,
        more: impl FnOnce(&mut Scope<'a>),
    ) -> Result<bool, Stop> {
        let Some(condition) = condition else { return Ok(true) };
        let mut scope = self.scope(condition.first_fields(Variable::Inputs), Sight::WithSecrets)?;
        more(&mut scope);
        scope
            .holds(condition)
            .map_err(|message| self.blame(Fault::new(key, message), &scope, Sight::WithSecrets))
    }

    fn gather(&mut self, name: &'a str, reference: &'a Reference) -> Result<Found<'a>, Stop> {
        if let Some(known) = self.gathered.get(name) {
            return known.clone();
        }
        // The configuration's check refuses such a circle. This ends one all the same.
        self.gathered.insert(name, Err(Stop::Fail(format!("the input {name} needs itself"))));
        let needed = reference
            .texts()
            .flat_map(|(_, text)| text.expressions())
            .flat_map(|one| one.first_fields(Variable::Inputs));
        let found = self
            .scope(needed, Sight::Public)
            .and_then(|mut scope| self.find(reference, &format!("inputs.{name}"), &mut scope));
        self.gathered.insert(name, found.clone());
        found
    }

    pub fn text(&self, path: &str, text: &Text, scope: &mut Scope) -> Result<String, Stop> {
        text.interpolate(scope).map_err(|message| self.blame(Fault::new(path, message), scope, Sight::Public))
    }

    /// The objects that a reference names. `path` is where it stands in the configuration.
    pub fn find(&mut self, reference: &Reference, path: &str, scope: &mut Scope) -> Result<Found<'a>, Stop> {
        let (kind, selector) = (reference.api(), reference.selector.clone().unwrap_or_default());
        let namespace = self.namespace_of(reference, &format!("{path}.namespace"), scope)?;
        let name = reference
            .name
            .as_ref()
            .map(|name| self.text(&format!("{path}.name"), name, scope))
            .transpose()?;
        // The operator has chosen a namespace that is written out or listed, whatever the parent calls its homes.
        let is_tenants_choice = reference.namespaces.is_empty()
            && reference.namespace.as_ref().is_some_and(|text| text.literal().is_none());
        let is_anothers = is_tenants_choice && self.is_anothers(namespace.as_deref())?;
        let Some(name) = name else {
            let labels = selector.query().map(|labels| format!(" with {labels}")).unwrap_or_default();
            let within = namespace.as_ref().map(|namespace| format!(" in {namespace}")).unwrap_or_default();
            let selection = Selection { kind, namespace, selector };
            let all = if is_anothers { Some(&[][..]) } else { self.inputs.matching(&selection) };
            let what = format!("every {}{within}{labels}", selection.kind.kind);
            let all = all.ok_or_else(|| self.hindrance(&Question::Matching(selection)))?;
            self.used.push((what, true));
            let is_readable =
                |one: &&Value| one.name() != CA_SECRET_NAME || !is_authority(&ObjectRef::of(one));
            return Ok(Found::Many(all.iter().map(AsRef::as_ref).filter(is_readable).collect()));
        };
        placement::check_name(&kind, &name)
            .map_err(|message| Fault::new(&format!("{path}.name"), message))?;
        let id = kind.named(namespace.as_deref(), &name);
        let object = match () {
            // At admission the parent is not stored yet.
            _ if id == ObjectRef::of(self.view.parent) => Some(self.view.parent),
            _ if is_anothers || is_authority(&id) => None,
            _ => self.get(&id)?.filter(|object| selector.matches(object)),
        };
        let what = selector.query().map_or_else(|| id.to_string(), |labels| format!("{id} with {labels}"));
        self.used.push((what.clone(), object.is_some()));
        // What drops out of a selector loses its copies, so there a missing source is nothing to wait for.
        if object.is_none() && path == COPY && reference.selector.is_some() {
            return Ok(Found::Many(Vec::new()));
        }
        object.map(Found::One).ok_or(Stop::Absent { object: what, is_computed: reference.is_computed() })
    }

    fn namespace_of(
        &self,
        reference: &Reference,
        path: &str,
        scope: &mut Scope,
    ) -> Result<Option<String>, Stop> {
        let Some(text) = &reference.namespace else { return Ok(None) };
        let namespace = self.text(path, text, scope)?;
        let allowed = match reference.namespaces.as_slice() {
            _ if text.literal().is_some() => Ok(()),
            [] => self.place.allow(&namespace, &[]),
            listed if listed.contains(&namespace) => Ok(()),
            _ => Err(format!("{} is not listed in `namespaces`", Quoted(&namespace))),
        };
        allowed.map_err(|message| Fault::new(path, message))?;
        Ok(Some(namespace))
    }

    /// Naming someone else's namespace as a home must not open it for reading.
    fn is_anothers(&self, namespace: Option<&str>) -> Result<bool, Stop> {
        let home = namespace.filter(|name| {
            self.place.namespace != Some(name) && self.place.homes.iter().any(|home| home == name)
        });
        let Some((home, owner)) = home.zip(self.place.owner) else { return Ok(false) };
        Ok(self
            .get(&NAMESPACE.named(None, home))?
            .is_some_and(|found| marks::parent_of(found) != Some(owner)))
    }

    fn get(&self, id: &ObjectRef) -> Result<Option<&'a Value>, Stop> {
        match self.inputs.get(id) {
            Answer::NotFetched => Err(self.hindrance(&Question::Object(id.clone()))),
            answer => Ok(answer.found()),
        }
    }

    fn hindrance(&self, question: &Question) -> Stop {
        self.inputs.failure(question).map_or(Stop::NotFetched, |cause| Stop::Unread(cause.into()))
    }
}

/// Whoever has the CA of a Trellis, in whichever namespace that runs, can pose as it.
fn is_authority(id: &ObjectRef) -> bool {
    id.kind == SECRET && id.name == CA_SECRET_NAME
}
