//! One definition, evaluated for one home of one parent.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    Reference,
    companions::Compiled,
    conformity, copy, placement,
    reader::{COPY, Found, Reader, Stop},
    schema::HomeMetadata,
    view::{SECRET_FIELDS, Sight},
};
use crate::{
    base::{ApiKind, Apis, JOB, NAMESPACE, Object, ObjectRef, Quoted, SECRET, set},
    cel::{Fault, Scope, Template, Variable},
    model::{Companion, Desired, Sharing, marks, role_of},
};

/// All that a matching definition gives. Either all of it counts or none.
#[derive(Default)]
pub struct Answer {
    pub companions: Vec<Companion>,
    /// Each home with the definition's additions, and its index among the desired companions.
    pub homes: Vec<(usize, Value)>,
}

impl Answer {
    /// Adds the answer for another home. Objects that come out identical are one.
    pub fn join(&mut self, more: Self) -> Result<(), Stop> {
        let earlier: BTreeMap<_, _> = self.companions.iter().map(|one| (&one.id, &one.object)).collect();
        let mut new = Vec::new();
        for companion in more.companions {
            match earlier.get(&companion.id) {
                None => new.push(companion),
                Some(object) if **object == companion.object => {}
                Some(_) => {
                    return Err(Stop::Fail(format!(
                        "two homes give {} differently: use `home` in its name",
                        companion.id
                    )));
                }
            }
        }
        self.companions.extend(new);
        self.homes.extend(more.homes);
        Ok(())
    }
}

pub struct Evaluation<'e, 'a, 'v> {
    pub compiled: &'e Compiled,
    pub reader: &'e mut Reader<'a, 'v>,
    pub apis: &'e dyn Apis,
    /// What the definitions before it gave.
    pub desired: &'e Desired,
    /// How many more objects the parent may get.
    pub room: usize,
}

fn is_namespaced(Compiled { definition, .. }: &Compiled, kind: &ApiKind, apis: &dyn Apis) -> bool {
    apis.is_namespaced(kind).unwrap_or_else(|| !definition.cluster_scoped && !kind.is_cluster_scoped())
}

impl<'a> Evaluation<'_, 'a, '_> {
    /// Its objects need a namespace, and name none.
    pub fn goes_home(compiled: &Compiled, apis: &dyn Apis) -> bool {
        let definition = &compiled.definition;
        let names_one = definition.namespace().is_some()
            || definition.copy.as_ref().is_some_and(|copy| copy.into.is_some());
        !names_one && compiled.kind.as_ref().is_some_and(|kind| is_namespaced(compiled, kind, apis))
    }

    /// `None` if its `when` is false.
    pub fn answer(&mut self) -> Result<Option<Answer>, Stop> {
        let Compiled { definition, reads, kind, .. } = self.compiled;
        if !self.reader.holds("when", definition.when.as_ref(), |_| {})? {
            return Ok(None);
        } else if self.reader.view.creator.is_none() && reads.has(Variable::Creator) {
            return Err(Stop::Wait(format!(
                "it needs `creator`, and the parent has no {}",
                marks::CREATED_BY
            )));
        }
        let (mut scope, mut answer) = (self.scope(Sight::Public)?, Answer::default());
        if let Some((additions, home)) = definition.home.as_ref().zip(self.reader.place.home) {
            answer.homes.push(self.extended_home(additions, home, &mut scope)?);
        }
        if let Some(kind) = kind {
            answer.companions = self.companions(kind, &mut scope)?;
        }
        let mut ids = BTreeSet::new();
        match answer.companions.iter().find(|companion| !ids.insert(&companion.id)) {
            Some(second) => Err(Stop::Fail(format!("two items give {}", second.id))),
            None => Ok(Some(answer)),
        }
    }

    fn scope(&mut self, sight: Sight) -> Result<Scope<'a>, Stop> {
        self.reader.scope(self.compiled.reads.inputs.iter().map(String::as_str), sight)
    }

    fn render(
        &self,
        template: &Template,
        path: &str,
        scope: &mut Scope,
        sight: Sight,
    ) -> Result<Value, Stop> {
        template.render(scope).map_err(|fault| self.reader.blame(fault.under(path), scope, sight))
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
            let given = self.render(template, &format!("home.{section}"), scope, Sight::Public)?;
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

    fn companions(&mut self, kind: &ApiKind, scope: &mut Scope<'a>) -> Result<Vec<Companion>, Stop> {
        let definition = &self.compiled.definition;
        let fills_secret = *kind == SECRET && definition.object.is_some() && self.reader.has_secrets();
        let mut secret_scope = fills_secret.then(|| self.scope(Sight::WithSecrets)).transpose()?;
        let items_in = |scope: &mut Scope<'a>, sight| {
            let items = definition.for_each.as_ref().map(|list| scope.items(list)).transpose();
            items.map_err(|message| self.reader.blame(Fault::new("forEach", message), scope, sight))
        };
        let items = items_in(scope, Sight::Public)?;
        let secret_items =
            secret_scope.as_mut().map(|scope| items_in(scope, Sight::WithSecrets)).transpose()?.flatten();
        let count = items.as_ref().map_or(1, Vec::len);
        self.check_room(count)?;
        if secret_items.as_ref().is_some_and(|items| items.len() != count) {
            return Err(Fault::new("forEach", "must not depend on a Secret's values").into());
        } else if count > 0 && !self.apis.serves(kind) {
            return Err(Stop::Fail(format!(
                "the cluster does not serve {} of {}",
                kind.kind, kind.api_version
            )));
        }
        let mut companions = Vec::new();
        for index in 0..count {
            for (scope, items) in [(Some(&mut *scope), &items), (secret_scope.as_mut(), &secret_items)] {
                scope
                    .zip(items.as_ref().and_then(|items| items.get(index)))
                    .into_iter()
                    .for_each(|(scope, item)| scope.set(Variable::Item, item.clone()));
            }
            let objects = match (&definition.object, &definition.copy) {
                (Some(template), _) => {
                    self.object(template, kind, scope, secret_scope.as_mut()).map(|object| vec![object])
                }
                (None, Some(source)) => self.copies(source, kind, scope),
                (None, None) => Ok(Vec::new()),
            };
            let given = objects.and_then(|objects| {
                objects.into_iter().map(|object| self.companion(object, scope)).collect::<Result<Vec<_>, _>>()
            });
            companions.extend(given.map_err(|stop| match stop {
                Stop::FailAt(fault) => fault.of_item(items.as_ref().map(|_| index)).into(),
                other => other,
            })?);
            self.check_room(companions.len())?;
        }
        Ok(companions)
    }

    fn check_room(&self, count: usize) -> Result<(), Stop> {
        match count > self.room {
            true => Err(Stop::Fail(format!("it gives {count} objects, and {}", super::companions::limit()))),
            false => Ok(()),
        }
    }

    fn object(
        &self,
        template: &Template,
        kind: &ApiKind,
        scope: &mut Scope<'a>,
        secret_scope: Option<&mut Scope<'a>>,
    ) -> Result<Value, Stop> {
        let (definition, has_secrets) = (&self.compiled.definition, secret_scope.is_some());
        let object = match (template, secret_scope) {
            (Template::Map(fields), Some(secret_scope)) => {
                let field = |(key, field): (&String, _)| {
                    let path = format!("object.{key}");
                    let value = match SECRET_FIELDS.contains(&key.as_str()) {
                        true => self.render(field, &path, secret_scope, Sight::WithSecrets)?,
                        false => self.render(field, &path, scope, Sight::Public)?,
                    };
                    Ok((key.clone(), value))
                };
                fields
                    .iter()
                    .map(field)
                    .filter(|field| !matches!(field, Ok((_, Value::Null))))
                    .collect::<Result<_, Stop>>()?
            }
            _ => self.render(template, "object", scope, Sight::Public)?,
        };
        let is_literal = definition.namespace().is_some_and(|namespace| namespace.literal().is_some());
        let named = Some(&object["metadata"]["namespace"])
            .filter(|named| !named.is_null())
            .map(|named| named.as_str().unwrap_or_default().to_owned());
        let namespace = self
            .destination(kind, named, is_literal)
            .map_err(|message| Fault::new("object.metadata.namespace", message))?;
        let object =
            placement::place(object, kind, namespace.as_deref()).map_err(|fault| fault.under("object"))?;
        let mistakes =
            definition.check_schema.then(|| conformity::mistakes(kind, &object, self.apis.schema(kind)));
        match mistakes.into_iter().flatten().next() {
            Some(_) if has_secrets => Err(Fault::new("object", "").withheld().into()),
            Some(mistake) => Err(Fault::new(&mistake.path, mistake.message).under("object").into()),
            None => Ok(object),
        }
    }

    fn copies(
        &mut self,
        source: &Reference,
        kind: &ApiKind,
        scope: &mut Scope<'a>,
    ) -> Result<Vec<Value>, Stop> {
        let sources = match self.reader.find(source, COPY, scope)? {
            Found::One(object) => vec![object],
            Found::Many(all) => all,
        };
        self.check_room(sources.len())?;
        let name = source.r#as.as_ref().map(|name| self.reader.text("copy.as", name, scope)).transpose()?;
        let into = source.into.as_ref().map(|into| self.reader.text("copy.into", into, scope)).transpose()?;
        let is_literal = source.into.as_ref().is_some_and(|into| into.literal().is_some());
        let namespace =
            self.destination(kind, into, is_literal).map_err(|message| Fault::new("copy.into", message))?;
        let mut copies = Vec::new();
        for source in sources {
            let (id, name) = (ObjectRef::of(source), name.as_deref().unwrap_or(source.name()));
            // The namespace that holds the source needs no copy of it.
            if id != kind.named(namespace.as_deref(), name) {
                copies.push(
                    placement::place(copy::of(source, name), kind, namespace.as_deref())
                        .map_err(|fault| fault.under("copy"))?,
                );
            }
        }
        Ok(copies)
    }

    /// The namespace of an object that has `named` this one, or none.
    fn destination(
        &self,
        kind: &ApiKind,
        named: Option<String>,
        is_literal: bool,
    ) -> Result<Option<String>, String> {
        let place = self.reader.place;
        match named {
            _ if !is_namespaced(self.compiled, kind, self.apis) => Ok(None),
            Some(namespace) if is_literal => Ok(Some(namespace)),
            Some(namespace) => {
                place.allow(&namespace, &self.compiled.definition.namespaces).map(|()| Some(namespace))
            }
            None => place
                .home
                .map(|home| Some(home.into()))
                .ok_or_else(|| "is required, since the parent has no home".into()),
        }
    }

    fn companion(&self, object: Value, scope: &mut Scope) -> Result<Companion, Stop> {
        let definition = &self.compiled.definition;
        let after = self.bound_role(&object, scope)?.into_iter().collect();
        let companion = Companion::new(&definition.name, object);
        // A Job that expires would otherwise be made again, and so run again, without end.
        let expires =
            companion.id.kind == JOB && !companion.object["spec"]["ttlSecondsAfterFinished"].is_null();
        Ok(Companion {
            required: definition.required,
            before_storage: companion.before_storage || definition.before_storage,
            adopt: definition.adopt.clone(),
            after,
            is_once: !definition.repair || expires,
            sharing: if definition.shared { Sharing::Anything } else { companion.sharing },
            ..companion
        })
    }

    /// Holds a binding's role against `bind`: Trellis may hold the rights of other roles, and so could bind them.
    /// Returns the role if it must be this parent's own.
    fn bound_role(&self, object: &Value, scope: &mut Scope) -> Result<Option<ObjectRef>, Stop> {
        let Compiled { definition, binds, .. } = self.compiled;
        let Some(name) = object.text("/roleRef/name").filter(|_| !definition.bind.is_empty()) else {
            return Ok(None);
        };
        let role = role_of(object);
        let own = self
            .desired
            .companions
            .iter()
            .find(|other| Some(&other.id) == role.as_ref() && binds.contains(&other.definition));
        for entry in &definition.bind {
            let is_meant = match (entry.literal(), own) {
                (Some(listed), Some(own)) => listed == own.definition || listed == name,
                (Some(listed), None) => listed == name && !binds.iter().any(|bound| bound == listed),
                (None, Some(_)) => self.reader.text("bind", entry, scope)? == name,
                (None, None) => false,
            };
            if is_meant {
                return Ok(own.map(|own| own.id.clone()));
            }
        }
        match self.desired.problems().find(|problem| binds.contains(&problem.definition)) {
            Some(late) => Err(Stop::After(late.definition.clone())),
            None => {
                Err(Fault::new("object.roleRef.name", format!("{} is not listed in `bind`", Quoted(name)))
                    .into())
            }
        }
    }
}
