//! The user's definitions as a generator: which of them match a parent, and what comes of each one's answer.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use super::{
    Common,
    evaluation::{Answer, Evaluation},
    reader::{Place, Reader, Reads, Stop},
    schema::Definition,
    view::View,
};
use crate::{
    base::{ApiKind, ObjectRef, Resource},
    cel::Variable,
    model::{
        Companion, Context, DefinitionProblem, Desired, Generator, InputUse, ParentKey, ParentKind,
        Permission, PrunePolicy, is_builtin,
    },
};

/// From all definitions together.
const MAX_OBJECTS_PER_HOME: usize = 256;
const MAX_OBJECTS: usize = 2560;

/// Ends a sentence about a definition that gives too much.
pub fn limit() -> String {
    format!(
        "all definitions together may give {MAX_OBJECTS_PER_HOME} for each home, and {MAX_OBJECTS} in all"
    )
}

/// A definition, with what can be worked out before any parent is seen.
pub struct Compiled {
    pub definition: Definition,
    pub kind: Option<ApiKind>,
    /// What its objects are made from. Its `when` may read more.
    pub reads: Reads,
    /// The definitions whose roles it may bind.
    pub binds: Vec<String>,
    reads_home: bool,
    /// The built-in group whose place it takes.
    replaced: Option<&'static str>,
}

/// The definitions for one kind of parent, each after those that it needs.
pub struct DefinedCompanions {
    definitions: Vec<Compiled>,
    common: Arc<Common>,
}

impl DefinedCompanions {
    pub(super) fn new(definitions: &[&Definition], kind: &ParentKind, common: Arc<Common>) -> Self {
        let compile = |definition: &Definition| {
            let expressions = definition.expressions();
            let giving =
                expressions.iter().filter(|(path, _)| path != "when").map(|(_, expression)| *expression);
            let all = Reads::of(expressions.iter().map(|(_, expression)| *expression), &common.inputs);
            let replaced = kind
                .groups
                .iter()
                .find(|group| group.is_on && definition.replaces.as_deref() == Some(group.name()));
            Compiled {
                kind: definition.kind(),
                reads: Reads::of(giving, &common.inputs),
                binds: definition
                    .bound_definitions(definitions)
                    .iter()
                    .map(|bound| bound.name.clone())
                    .collect(),
                reads_home: all.has(Variable::Home) || definition.home.is_some(),
                replaced: replaced.map(|group| group.definition),
                definition: Definition { copy: definition.source(), ..definition.clone() },
            }
        };
        let mut unplaced: BTreeMap<_, _> =
            definitions.iter().map(|one| (one.name.as_str(), compile(one))).collect();
        let mut ordered = Vec::new();
        definitions
            .iter()
            .for_each(|definition| place_in_order(&definition.name, &mut unplaced, &mut ordered));
        Self { definitions: ordered, common }
    }

    fn all(&self) -> impl Iterator<Item = &Definition> {
        self.definitions.iter().map(|compiled| &compiled.definition)
    }
}

fn place_in_order(name: &str, unplaced: &mut BTreeMap<&str, Compiled>, ordered: &mut Vec<Compiled>) {
    let Some(compiled) = unplaced.remove(name) else { return };
    compiled
        .definition
        .after
        .iter()
        .chain(&compiled.binds)
        .for_each(|needed| place_in_order(needed, unplaced, ordered));
    ordered.push(compiled);
}

impl Generator for DefinedCompanions {
    fn generate(&self, kind: &ParentKind, parent: &Value, context: &Context, desired: &mut Desired) {
        let (key, homes) = (ParentKey::of(kind, parent), desired.homes.clone());
        let place = Place {
            namespace: kind.namespace_of(parent),
            homes: homes.as_deref().unwrap_or_default(),
            home: None,
            owner: kind.home.as_ref().filter(|home| home.is_written).map(|_| key.as_str()),
        };
        let mut run = Run {
            common: &self.common,
            key: &key,
            view: View::recorded(parent, None),
            context,
            place,
            makes_homes: kind.home.is_some(),
            room: (MAX_OBJECTS_PER_HOME * place.homes.len().max(1)).min(MAX_OBJECTS),
            given: desired.companions.iter().map(|one| (one.id.clone(), one.definition.clone())).collect(),
            desired,
        };
        self.definitions.iter().for_each(|compiled| run.add(compiled));
    }

    fn writes(&self) -> Vec<Resource> {
        self.all().filter_map(Definition::resource).collect()
    }

    fn creates(&self) -> Vec<ApiKind> {
        self.all().filter(|definition| !definition.retired).filter_map(Definition::kind).collect()
    }

    fn has_output(&self) -> bool {
        self.definitions.iter().any(|compiled| compiled.kind.is_some())
    }

    fn further_permissions(&self) -> Vec<Permission> {
        let all: Vec<_> = self.all().collect();
        all.iter().flat_map(|definition| definition.further_permissions(&all)).collect()
    }

    fn is_users(&self) -> bool {
        true
    }
}

/// All definitions for one parent.
struct Run<'a, 'd> {
    common: &'a Common,
    key: &'a ParentKey,
    view: View<'a>,
    context: &'a Context<'a>,
    place: Place<'a>,
    makes_homes: bool,
    /// How many more objects the parent may get.
    room: usize,
    /// The definition of each object so far.
    given: BTreeMap<ObjectRef, String>,
    desired: &'d mut Desired,
}

impl Run<'_, '_> {
    fn add(&mut self, compiled: &Compiled) {
        let definition = &compiled.definition;
        let answer = match self.why_unmatched(definition) {
            Some(reason) => Ok(Err(reason)),
            None => {
                let is_homeless = self.makes_homes && self.place.homes.is_empty();
                let reason = if is_homeless { "the parent has no home" } else { "its `when` is false" };
                self.answer(compiled).map(|answer| answer.ok_or_else(|| reason.into()))
            }
        };
        match answer {
            Err(stop) => return self.report(compiled, stop),
            Ok(Err(reason)) => self.desired.unmatched.push((definition.name.clone(), reason)),
            Ok(Ok(answer)) => self.accept(compiled, answer),
        }
        let policy = if definition.keep { PrunePolicy::Keep } else { PrunePolicy::Prune };
        self.desired.settled.insert(definition.name.clone(), policy);
    }

    fn why_unmatched(&self, definition: &Definition) -> Option<String> {
        let mut exceptions =
            self.common.exceptions.iter().filter(|one| one.companions.contains(&definition.name));
        match () {
            _ if self.desired.is_unselected => {
                Some("the selectors under `parents` leave this object out".into())
            }
            _ if definition.retired => Some("it is retired".into()),
            _ if !definition.selector.matches(self.view.parent) => Some("its selector does not match".into()),
            _ => exceptions
                .find(|one| one.covers(self.key.as_str(), self.context.inputs.now))
                .map(|one| format!("the parent is exempt: {}", one.reason)),
        }
    }

    /// `None` if it gives nothing for any home.
    fn answer(&mut self, compiled: &Compiled) -> Result<Option<Answer>, Stop> {
        let definition = &compiled.definition;
        if self.desired.homes.is_none() {
            return Err(Stop::Wait("the home is not known yet".into()));
        }
        // A parent whose list of homes is empty gets only what needs none. One that can have no home gets an error.
        let has_homes = self.makes_homes || !self.place.homes.is_empty();
        let needs_home = compiled.reads_home || Evaluation::goes_home(compiled, self.context.apis);
        let homes: Vec<_> = match needs_home && has_homes {
            true => self.place.homes.iter().map(|home| Some(home.as_str())).collect(),
            false => vec![None],
        };
        let mut all: Option<Answer> = None;
        for home in homes {
            let mut reader = Reader::new(
                &self.view,
                &self.common.inputs,
                self.context.inputs,
                Place { home, ..self.place },
            );
            let room = self.room.saturating_sub(all.as_ref().map_or(0, |all| all.companions.len()));
            let answer = Evaluation {
                compiled,
                reader: &mut reader,
                apis: self.context.apis,
                desired: self.desired,
                room,
            }
            .answer();
            let uses = reader.used.into_iter().map(|(object, is_found)| InputUse {
                definition: definition.name.clone(),
                object,
                is_found,
            });
            self.desired.inputs.extend(uses);
            if let Some(answer) = answer? {
                all.get_or_insert_default().join(answer)?;
            }
        }
        let Some(mut all) = all else { return Ok(None) };
        self.refuse_duplicates(compiled, &all.companions)?;
        self.order(definition, &mut all.companions)?;
        Ok(Some(all))
    }

    fn refuse_duplicates(&self, compiled: &Compiled, new: &[Companion]) -> Result<(), Stop> {
        for Companion { id, .. } in new {
            if let Some(other) = self.given.get(id).filter(|other| Some(other.as_str()) != compiled.replaced)
            {
                return Err(Stop::Fail(format!("{other:?} gives {id} too")));
            }
        }
        Ok(())
    }

    /// Each object comes after those of the `after` definitions, but for the ones in the parent's other homes.
    fn order(&self, definition: &Definition, companions: &mut [Companion]) -> Result<(), Stop> {
        if let Some(late) =
            self.desired.problems().find(|problem| definition.after.contains(&problem.definition))
        {
            return Err(Stop::After(late.definition.clone()));
        }
        let is_home = |namespace: &Option<String>| {
            namespace.as_ref().is_some_and(|name| self.place.homes.contains(name))
        };
        let earlier =
            self.desired.companions.iter().filter(|other| definition.after.contains(&other.definition));
        for other in earlier {
            for companion in companions.iter_mut() {
                let (one, another) = (&companion.id.namespace, &other.id.namespace);
                companion
                    .after
                    .extend((one == another || !is_home(one) || !is_home(another)).then(|| other.id.clone()));
            }
        }
        Ok(())
    }

    fn accept(&mut self, compiled: &Compiled, answer: Answer) {
        for (index, object) in answer.homes {
            self.desired.companions.get_mut(index).into_iter().for_each(|home| home.object = object.clone());
        }
        if let Some(builtin) = compiled.replaced {
            self.withdraw(builtin);
            self.desired.settled.insert(builtin.into(), PrunePolicy::Prune);
        }
        self.room = self.room.saturating_sub(answer.companions.len());
        self.given.extend(answer.companions.iter().map(|one| (one.id.clone(), one.definition.clone())));
        self.desired.companions.extend(answer.companions);
    }

    fn report(&mut self, Compiled { definition, replaced, .. }: &Compiled, stop: Stop) {
        let name = &definition.name;
        let waits = matches!(stop, Stop::Wait(_) | Stop::Absent { .. } | Stop::After(_) | Stop::NotFetched);
        // A tenant must not be able to keep a grant by making its definition fail, or wait.
        let revokes = match &stop {
            Stop::Absent { is_computed, .. } => *is_computed,
            Stop::After(other) => {
                self.desired.problems().any(|one| one.definition == *other && one.ends_grants)
            }
            Stop::Wait(_) => {
                self.desired.homes.is_none()
                    && self.desired.problems().any(|one| is_builtin(&one.definition) && one.ends_grants)
            }
            Stop::Unread(_) | Stop::NotFetched => false,
            Stop::Fail(_) | Stop::FailAt(_) => true,
        };
        if revokes && !definition.keep {
            self.desired.settled.insert(name.clone(), PrunePolicy::RevokeGrants);
        }
        self.desired.lacks_home_metadata |= definition.home.is_some() && !matches!(stop, Stop::Wait(_));
        let problem = DefinitionProblem {
            field: if let Stop::FailAt(fault) = &stop { fault.path.clone() } else { String::new() },
            is_transient: matches!(stop, Stop::Unread(_)),
            ends_grants: revokes,
            ..DefinitionProblem::new(
                name,
                format!("definition {name:?} {}: {stop}", if waits { "waits" } else { "failed" }),
            )
        };
        // The parent is admitted, so a built-in that was to be replaced stands in.
        if waits || !definition.required {
            return self.desired.waiting.push(problem);
        }
        self.desired.failed.push(problem);
        // A new parent is refused. A stored one keeps whichever of the two it has.
        if let Some(builtin) = replaced {
            self.withdraw(builtin);
            self.desired.settled.remove(*builtin);
        }
    }

    fn withdraw(&mut self, name: &str) {
        self.given.retain(|_, definition| definition != name);
        self.desired.companions.retain(|companion| companion.definition != name);
        self.desired.waiting.retain(|problem| problem.definition != name);
        self.desired.failed.retain(|problem| problem.definition != name);
    }
}
