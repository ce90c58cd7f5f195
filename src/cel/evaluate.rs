//! The metered walk over a compiled expression.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;
use smallvec::SmallVec;

use super::{
    Datum, Expression, ExpressionError, Variable,
    budget::Budget,
    datum::{Key, Map, Outcome},
    json::to_json,
    library,
    program::{Binding, Element, Gathering, Loop, Node},
};

/// The variables of one definition for one parent, and the work that it has left.
pub struct Scope<'a> {
    /// A bound value that has failed is an error only where it is read.
    slots: Vec<Outcome<'a>>,
    pub budget: Budget,
    /// The last name that was read from `inputs` without `?`, and is not there.
    pub missed_input: Option<String>,
}

impl Default for Scope<'_> {
    fn default() -> Self {
        Self {
            slots: vec![Ok(Datum::Null); Variable::ALL.len()],
            budget: Budget::default(),
            missed_input: None,
        }
    }
}

impl<'a> Scope<'a> {
    pub fn set(&mut self, variable: Variable, value: Datum<'a>) {
        if let Some(slot) = self.slots.get_mut(variable as usize) {
            *slot = Ok(value);
        }
    }

    pub fn holds(&mut self, expression: &Expression) -> Result<bool, ExpressionError> {
        self.truth(&expression.program.root)
    }

    /// Null for an empty optional.
    pub fn json(&mut self, expression: &Expression) -> Result<Value, ExpressionError> {
        to_json(&self.value(&expression.program.root)?, &mut self.budget, 0)
    }

    /// The items of a list, or the sorted keys of a map. Null and an empty optional have none.
    pub fn items(&mut self, expression: &Expression) -> Result<Vec<Datum<'a>>, ExpressionError> {
        let range = match self.value(&expression.program.root)? {
            Datum::Null | Datum::Optional(None) => return Ok(Vec::new()),
            Datum::Optional(Some(inner)) => Arc::unwrap_or_clone(inner),
            range => range,
        };
        let is_map = matches!(range, Datum::Map(_));
        let items: Vec<_> =
            self.entries(&range)?.map(|(key, value)| if is_map { key } else { value }).collect();
        self.budget.spend(items.len()).map(|()| items)
    }

    fn truth(&mut self, node: &Node) -> Result<bool, ExpressionError> {
        truth(self.value(node)?)
    }

    fn value(&mut self, node: &Node) -> Outcome<'a> {
        self.budget.spend(1)?;
        match node {
            Node::Constant(value) => Ok(value.clone()),
            Node::Slot(slot) => self.slots.get(*slot).cloned().unwrap_or(Ok(Datum::Null)),
            Node::Select { from, key, is_optional } => self.select(from, key, *is_optional),
            Node::Has { from, key } => Ok(entry(&self.value(from)?, &self.value(key)?)?.is_some().into()),
            Node::List(elements) => {
                elements.iter().filter_map(|element| self.element(element).transpose()).collect()
            }
            Node::Map(entries) => self.map(entries),
            Node::Conditional(parts) => {
                let [test, yes, no] = &**parts;
                let branch = if self.truth(test)? { yes } else { no };
                self.value(branch)
            }
            Node::Logic { decisive, sides } => decide(*decisive, sides.iter().map(|side| self.truth(side))),
            Node::Fallback { unwraps, sides } => match self.value(&sides[0])? {
                Datum::Optional(Some(value)) if *unwraps => Ok(Arc::unwrap_or_clone(value)),
                Datum::Optional(None) => self.value(&sides[1]),
                present => Ok(present),
            },
            Node::Bind(binding, sides) => self.bind(*binding, sides),
            Node::Loop(parts) => self.repeat(parts),
            Node::Call { function, arguments } => {
                let arguments = arguments.iter().map(|node| self.value(node));
                function.call(&arguments.collect::<Result<SmallVec<[_; 2]>, _>>()?, &mut self.budget)
            }
        }
    }

    fn optional(&mut self, node: &Node) -> Result<Option<Datum<'a>>, ExpressionError> {
        match self.value(node)? {
            Datum::Optional(inner) => Ok(inner.map(Arc::unwrap_or_clone)),
            other => Err(other.mismatch("an optional, such as object.?spec")),
        }
    }

    fn select(&mut self, from: &Node, key: &Node, is_optional: bool) -> Outcome<'a> {
        let is_input = matches!(from, Node::Slot(slot) if *slot == Variable::Inputs as usize);
        let (from, key) = (self.value(from)?, self.value(key)?);
        self.budget.spend_bytes(key.text_length())?;
        match (entry(&from, &key)?, &from) {
            (found, _) if is_optional || matches!(from, Datum::Optional(_)) => Ok(found.into()),
            (Some(found), _) => Ok(found),
            (None, Datum::List(_)) => Err(format!("no such index: {}", key.shown()).into()),
            (None, Datum::Map(_)) => {
                if let (true, Datum::String(name)) = (is_input, &key) {
                    self.missed_input = Some(name.to_string());
                }
                Err(format!("no such key: {}", key.shown()).into())
            }
            (None, _) => Err(unreadable(&from, &key)),
        }
    }

    fn element(&mut self, element: &Element) -> Result<Option<Datum<'a>>, ExpressionError> {
        if element.is_optional { self.optional(&element.value) } else { self.value(&element.value).map(Some) }
    }

    fn map(&mut self, entries: &[(Node, Element)]) -> Outcome<'a> {
        let mut map = BTreeMap::new();
        for (key, element) in entries {
            let key = self.value(key)?;
            self.budget.spend_bytes(key.text_length())?;
            let key = Key::new(key)?;
            match self.element(element)? {
                Some(value) => map.insert(key, value),
                None => map.remove(&key),
            };
        }
        Ok(Datum::Map(Map::Built(map.into())))
    }

    fn bind(&mut self, binding: Binding, [value, body]: &[Node; 2]) -> Outcome<'a> {
        let value = match binding {
            Binding::Plain => self.value(value),
            _ if let Some(value) = self.optional(value)? => Ok(value),
            _ => return Ok(Datum::Optional(None)),
        };
        self.slots.push(value);
        let result = self.value(body);
        self.slots.pop();
        if binding == Binding::OptMap { result.map(|value| Some(value).into()) } else { result }
    }

    /// Each index or key, with its value.
    fn entries(
        &mut self,
        range: &Datum<'a>,
    ) -> Result<Box<dyn Iterator<Item = (Datum<'a>, Datum<'a>)> + 'a>, ExpressionError> {
        match range.clone() {
            Datum::List(items) => Ok(Box::new(
                (0..items.len()).filter_map(move |index| Some((index.into(), items.get(index)?))),
            )),
            Datum::Map(map) => Ok(Box::new(map.entries(&mut self.budget)?.into_iter())),
            other => Err(other.mismatch("a list or a map")),
        }
    }

    /// The value of a loop's body for one entry. `None` if the filter leaves that entry out.
    fn step(&mut self, parts: &Loop, key: &Datum<'a>, item: &Datum<'a>) -> Option<Outcome<'a>> {
        let outer = self.slots.len();
        self.slots
            .extend(parts.has_two_variables.then(|| Ok(key.clone())).into_iter().chain([Ok(item.clone())]));
        let is_wanted = parts.filter.as_ref().map_or(Ok(true), |filter| self.truth(filter));
        let result = is_wanted.and_then(|is_wanted| is_wanted.then(|| self.value(&parts.body)).transpose());
        self.slots.truncate(outer);
        result.transpose()
    }

    fn repeat(&mut self, parts: &Loop) -> Outcome<'a> {
        let range = self.value(&parts.range)?;
        let visits_keys = !parts.has_two_variables && matches!(range, Datum::Map(_));
        let mut steps = self.entries(&range)?.filter_map(|(key, value)| {
            let item = if visits_keys { key.clone() } else { value };
            Some(self.step(parts, &key, &item)?.map(|result| (key, item, result)))
        });
        let mut truths =
            steps.by_ref().map(|step| step.and_then(|(_, item, result)| Ok((item, truth(result)?))));
        match parts.gathers {
            Gathering::All | Gathering::Exists => {
                decide(parts.gathers == Gathering::Exists, truths.map(|step| Ok(step?.1)))
            }
            Gathering::ExistsOne => {
                let count =
                    truths.try_fold(0, |count, step| step.map(|(_, holds)| count + usize::from(holds)));
                Ok((count? == 1).into())
            }
            Gathering::Filter => truths
                .filter_map(|step| step.map(|(item, holds)| holds.then_some(item)).transpose())
                .collect(),
            Gathering::List => steps.map(|step| Ok(step?.2)).collect(),
            Gathering::SortBy => {
                let keyed =
                    steps.map(|step| step.map(|(_, item, key)| (key, item))).collect::<Result<_, _>>()?;
                library::sorted(keyed, &mut self.budget)
            }
            Gathering::Map => {
                let entries =
                    steps.map(|step| step.map(|(key, _, value)| (key, value))).collect::<Result<_, _>>()?;
                self.distinct_keys(entries)
            }
            Gathering::MapEntries => {
                let mut entries = Vec::new();
                for (.., result) in steps.collect::<Result<Vec<_>, _>>()? {
                    let Datum::Map(map) = result else { return Err(result.mismatch("a map")) };
                    entries.extend(map.entries(&mut self.budget)?);
                }
                self.distinct_keys(entries)
            }
        }
    }

    fn distinct_keys(&mut self, entries: Vec<(Datum<'a>, Datum<'a>)>) -> Outcome<'a> {
        let mut map = BTreeMap::new();
        for (key, value) in entries {
            self.budget.spend_bytes(key.text_length())?;
            if map.insert(Key::new(key.clone())?, value).is_some() {
                return Err(format!("the key {} is given twice", key.shown()).into());
            }
        }
        Ok(Datum::Map(Map::Built(map.into())))
    }
}

fn truth(value: Datum) -> Result<bool, ExpressionError> {
    let Datum::Bool(truth) = value else { return Err(value.mismatch("true or false")) };
    Ok(truth)
}

/// A part that decides the answer hides an error in another, whichever comes first.
fn decide<'a>(decisive: bool, parts: impl Iterator<Item = Result<bool, ExpressionError>>) -> Outcome<'a> {
    let mut undecided = Ok(!decisive);
    for part in parts {
        match part {
            Ok(truth) if truth == decisive => return Ok(decisive.into()),
            Err(error) if Budget::is_exhausted_by(&error) => return Err(error),
            other => undecided = undecided.and(other),
        }
    }
    undecided.map(Datum::Bool)
}

/// A map's field or a list's item, also through an optional. Any other value has no entries.
fn entry<'a>(from: &Datum<'a>, key: &Datum<'a>) -> Result<Option<Datum<'a>>, ExpressionError> {
    match from {
        Datum::Map(map) => Ok(map.get(key)),
        Datum::List(items) => {
            let index = key.whole_number().ok_or_else(|| unreadable(from, key))?;
            Ok(usize::try_from(index).ok().and_then(|index| items.get(index)))
        }
        Datum::Optional(Some(inner)) => entry(inner, key),
        _ => Ok(None),
    }
}

fn unreadable(from: &Datum, key: &Datum) -> ExpressionError {
    format!("cannot read {} from a value of type {}", key.shown(), from.kind()).into()
}
