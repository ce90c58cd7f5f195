//! The user's definitions, evaluated for one parent.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    conformity, placement,
    schema::{Definition, HomeMetadata},
    view::{self, View},
};
use crate::{
    base::{ApiKind, NAMESPACE, Object, Quoted, Resource, set},
    cel::{Fault, Scope, Template, Variable},
    model::{
        Companion, Context, DefinitionProblem, Desired, Generator, Group, Permission, PrunePolicy, marks,
    },
};

/// For one parent, from all definitions together.
const MAX_OBJECTS: usize = 256;

/// Why a definition has no answer.
enum Stop {
    Wait(String),
    Fail(String),
    /// It fails at one place in the definition.
    FailAt(Fault),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::FailAt(fault)
    }
}

/// All that a matching definition gives. Either all of it counts or none.
#[derive(Default)]
struct Answer {
    companions: Vec<Companion>,
    /// The home with the definition's additions, and its index among the companions.
    home: Option<(usize, Value)>,
}

/// The definitions for one kind of parent, in their order.
pub struct DefinedCompanions {
    pub definitions: Vec<Definition>,
    /// The kind's built-in groups that are switched on.
    pub replaceable: Vec<Group>,
}

impl Generator for DefinedCompanions {
    fn generate(&self, parent: &Value, context: &Context, desired: &mut Desired) {
        let view = View::new(parent, None);
        let mut room = MAX_OBJECTS;
        for definition in &self.definitions {
            let replaced =
                self.replaceable.iter().find(|group| definition.replaces.as_deref() == Some(group.name()));
            let replaced = replaced.map(|group| group.definition);
            match (Evaluation { definition, replaced, view: &view, context, desired, room }).answer() {
                Ok(answer) => {
                    let policy = if definition.keep { PrunePolicy::Keep } else { PrunePolicy::Prune };
                    desired.settled.insert(definition.name.clone(), policy);
                    let Some(answer) = answer else { continue };
                    room = room.saturating_sub(answer.companions.len());
                    accept(answer, replaced, desired);
                }
                Err(stop) => report(definition, stop, replaced, desired),
            }
        }
    }

    fn writes(&self) -> Vec<Resource> {
        self.definitions.iter().filter_map(Definition::resource).collect()
    }

    fn creates(&self) -> Vec<ApiKind> {
        self.definitions
            .iter()
            .filter(|definition| !definition.retired)
            .filter_map(Definition::kind)
            .collect()
    }

    fn has_output(&self) -> bool {
        self.definitions.iter().any(|definition| definition.object.is_some())
    }

    fn further_permissions(&self) -> Vec<Permission> {
        self.definitions.iter().flat_map(Definition::grant_permissions).collect()
    }

    fn is_users(&self) -> bool {
        true
    }
}

fn accept(answer: Answer, replaced: Option<&str>, desired: &mut Desired) {
    if let Some((index, object)) = answer.home
        && let Some(home) = desired.companions.get_mut(index)
    {
        home.object = object;
    }
    if let Some(builtin) = replaced {
        withdraw(builtin, desired);
        desired.settled.insert(builtin.into(), PrunePolicy::Prune);
    }
    desired.companions.extend(answer.companions);
}

fn report(definition: &Definition, stop: Stop, replaced: Option<&str>, desired: &mut Desired) {
    let name = &definition.name;
    let (field, reason) = match stop {
        // The parent is admitted, so a built-in that was to be replaced stands in.
        Stop::Wait(reason) => {
            return desired
                .waiting
                .push(DefinitionProblem::new(name, format!("definition {name:?} waits: {reason}")));
        }
        Stop::Fail(reason) => (String::new(), reason),
        Stop::FailAt(fault) => (fault.path.clone(), fault.to_string()),
    };
    let problem = DefinitionProblem {
        field,
        ..DefinitionProblem::new(name, format!("definition {name:?} failed: {reason}"))
    };
    if !definition.keep {
        desired.settled.insert(name.clone(), PrunePolicy::RevokeGrants);
    }
    if !definition.required {
        return desired.waiting.push(problem);
    }
    desired.failed.push(problem);
    // A new parent is refused. A stored one keeps whichever of the two it has.
    if let Some(builtin) = replaced {
        withdraw(builtin, desired);
        desired.settled.remove(builtin);
    }
}

fn withdraw(name: &str, desired: &mut Desired) {
    desired.companions.retain(|companion| companion.definition != name);
    desired.waiting.retain(|problem| problem.definition != name);
    desired.failed.retain(|problem| problem.definition != name);
}

struct Evaluation<'a, 'p> {
    definition: &'a Definition,
    /// The built-in group whose place it takes.
    replaced: Option<&'a str>,
    view: &'a View<'p>,
    context: &'a Context<'a>,
    desired: &'a Desired,
    /// How many more objects the parent may get.
    room: usize,
}

impl Evaluation<'_, '_> {
    /// `None` if the definition does not match.
    fn answer(&self) -> Result<Option<Answer>, Stop> {
        let definition = self.definition;
        if definition.retired || !definition.selector.matches(self.view.parent) {
            return Ok(None);
        }
        let home =
            self.desired.home.as_deref().ok_or_else(|| Stop::Wait("the home is not known yet".into()))?;
        let mut scope = self.view.scope();
        scope.set(Variable::Home, home.into());
        if !view::holds(definition.when.as_ref(), &mut scope)? {
            return Ok(None);
        }
        if self.view.creator.is_none() && definition.gives(Variable::Creator) {
            return Err(Stop::Wait(format!(
                "it needs `creator`, and the parent has no {}",
                marks::CREATED_BY
            )));
        }
        let mut answer = Answer::default();
        if let Some(additions) = &definition.home {
            answer.home = Some(self.extended_home(additions, home, &mut scope)?);
        }
        if let (Some(template), Some(kind)) = (&definition.object, definition.kind()) {
            answer.companions = self.companions(template, &kind, home, &mut scope)?;
            self.refuse_duplicates(&answer.companions)?;
        }
        Ok(Some(answer))
    }

    fn extended_home(
        &self,
        additions: &HomeMetadata,
        home: &str,
        scope: &mut Scope,
    ) -> Result<(usize, Value), Stop> {
        let id = NAMESPACE.named(None, home);
        let found = self.desired.companions.iter().enumerate().find(|(_, companion)| companion.id == id);
        let (index, companion) = found.ok_or_else(|| Stop::Wait(format!("Trellis does not write {id}")))?;
        let mut namespace = companion.object.clone();
        for (section, template) in additions.sections() {
            let given = template.render(scope).map_err(|fault| fault.under(section).under("home"))?;
            for (key, value) in placement::entries(section, &given).map_err(|fault| fault.under("home"))? {
                if namespace["metadata"][section].get(&key).is_some_and(|earlier| *earlier != value) {
                    let message = format!("Trellis or an earlier definition sets {} already", Quoted(&key));
                    return Err(Fault::new(section, message).under("home").into());
                }
                set(&mut namespace, &["metadata", section, &key], value);
            }
        }
        Ok((index, namespace))
    }

    fn companions(
        &self,
        template: &Template,
        kind: &ApiKind,
        home: &str,
        scope: &mut Scope,
    ) -> Result<Vec<Companion>, Stop> {
        let (definition, apis) = (self.definition, self.context.apis);
        let items = definition.for_each.as_ref().map(|list| scope.items(list)).transpose();
        let items = items.map_err(|message| Fault::new("forEach", message))?;
        let count = items.as_ref().map_or(1, |items| items.len());
        if count > self.room {
            let message =
                format!("it gives {count} objects, and all definitions together may give {MAX_OBJECTS}");
            return Err(Stop::Fail(message));
        }
        if count > 0 && !apis.serves(kind) {
            return Err(Stop::Fail(format!(
                "the cluster does not serve {} of {}",
                kind.kind, kind.api_version
            )));
        }
        let offline = || !definition.cluster_scoped && !kind.is_cluster_scoped();
        let namespace = apis.is_namespaced(kind).unwrap_or_else(offline).then_some(home);
        let mut render = |index: usize| {
            let item = items.as_ref().and_then(|items| items.get(index));
            item.into_iter().for_each(|item| scope.set(Variable::Item, item.clone()));
            let object = template.render(scope).and_then(|object| placement::place(object, kind, namespace));
            let object = object.and_then(|object| self.conforming(kind, object));
            object.map_err(|fault| Stop::FailAt(fault.under("object").of_item(item.map(|_| index))))
        };
        (0..count).map(|index| render(index).and_then(|object| self.companion(object))).collect()
    }

    fn conforming(&self, kind: &ApiKind, object: Value) -> Result<Value, Fault> {
        let mistakes = self
            .definition
            .check_schema
            .then(|| conformity::mistakes(kind, &object, self.context.apis.schema(kind)));
        mistakes
            .into_iter()
            .flatten()
            .next()
            .map_or(Ok(object), |mistake| Err(Fault::new(&mistake.path, mistake.message)))
    }

    fn companion(&self, object: Value) -> Result<Companion, Stop> {
        let definition = self.definition;
        // The chart allows no other role, but Trellis may hold another's rights and so could bind it.
        if let Some(role) = object.text("/roleRef/name")
            && !definition.bind.is_empty()
            && !definition.bind.iter().any(|allowed| allowed == role)
        {
            return Err(Fault::new(
                "object.roleRef.name",
                format!("{} is not listed in `bind`", Quoted(role)),
            )
            .into());
        }
        let companion = Companion::new(&definition.name, object);
        let before_storage = companion.before_storage || definition.before_storage;
        Ok(Companion {
            required: definition.required,
            before_storage,
            adopt: definition.adopt.clone(),
            ..companion
        })
    }

    fn refuse_duplicates(&self, new: &[Companion]) -> Result<(), Stop> {
        let earlier =
            self.desired.companions.iter().filter(|other| Some(other.definition.as_str()) != self.replaced);
        let mut givers: BTreeMap<_, _> = earlier.map(|other| (&other.id, &other.definition)).collect();
        for Companion { id, definition, .. } in new {
            match givers.insert(id, definition) {
                None => {}
                Some(other) if other == definition => return Err(Stop::Fail(format!("two items give {id}"))),
                Some(other) => return Err(Stop::Fail(format!("{other:?} gives {id} too"))),
            }
        }
        Ok(())
    }
}
