//! The metered walk over a compiled expression.

use std::{collections::HashMap, sync::Arc};

use cel::objects::{Key, Map, OptionalValue};
use serde_json::Value;

use super::{
    Datum, Expression, ExpressionError, Variable,
    compile::{Element, Loop, Node},
    values::{self, Budget, as_optional, mismatch, optional},
};

type Outcome = Result<Datum, ExpressionError>;

/// The variables of one definition for one parent, and the work that it has left.
pub struct Scope {
    /// A loop's result may be an error for a while: a later item can still decide `all` or `exists`.
    slots: Vec<Outcome>,
    pub budget: Budget,
}

impl Scope {
    pub fn new(object: &Datum, creator: &str) -> Self {
        let mut scope = Self { slots: vec![Ok(Datum::Null); Variable::ALL.len()], budget: Budget::default() };
        scope.set(Variable::Object, object.clone());
        scope.set(Variable::Creator, creator.into());
        scope
    }

    pub fn set(&mut self, variable: Variable, value: Datum) {
        let _ = self.store(variable as usize, Ok(value));
    }

    pub fn evaluate(&mut self, expression: &Expression) -> Outcome {
        self.value(&expression.program.root)
    }

    pub fn holds(&mut self, expression: &Expression) -> Result<bool, ExpressionError> {
        self.truth(&expression.program.root)
    }

    /// Null for an empty optional.
    pub fn json(&mut self, expression: &Expression) -> Result<Value, ExpressionError> {
        let value = self.evaluate(expression)?;
        values::to_json(&value, &mut self.budget, 0)
    }

    /// The items of a list, or the sorted keys of a map.
    pub fn items(&mut self, expression: &Expression) -> Result<Arc<Vec<Datum>>, ExpressionError> {
        let value = self.evaluate(expression)?;
        match as_optional(&value).unwrap_or(Some(&value)) {
            None | Some(Datum::Null) => Ok(Arc::default()),
            Some(range) => self.range(range),
        }
    }

    fn store(&mut self, slot: usize, value: Outcome) -> Outcome {
        self.slots.get_mut(slot).map_or(Ok(Datum::Null), |place| std::mem::replace(place, value))
    }

    fn truth(&mut self, node: &Node) -> Result<bool, ExpressionError> {
        match self.value(node)? {
            Datum::Bool(truth) => Ok(truth),
            other => Err(mismatch("true or false", &other).into()),
        }
    }

    fn value(&mut self, node: &Node) -> Outcome {
        self.budget.spend(1)?;
        match node {
            Node::Constant(value) => Ok(value.clone()),
            Node::Slot(slot) => self.slots.get(*slot).cloned().unwrap_or(Ok(Datum::Null)),
            Node::Select { from, key, optional } => self.select(from, key, *optional),
            Node::Has { from, key } => self.has(from, key),
            Node::List(elements) => self.list(elements),
            Node::Map(entries) => self.map(entries),
            Node::Conditional(parts) => {
                let [test, yes, no] = &**parts;
                let branch = if self.truth(test)? { yes } else { no };
                self.value(branch)
            }
            Node::Logic { decisive, sides } => self.logic(*decisive, sides).map(Datum::Bool),
            Node::NotFalse(test) => Ok(Datum::Bool(self.truth(test) != Ok(false))),
            Node::Loop(parts) => self.repeat(parts),
            Node::Append { slot, element } => self.append(*slot, element),
            Node::Matches { text, pattern } => match self.value(text)? {
                Datum::String(text) => {
                    self.budget.spend(text.len())?;
                    Ok(Datum::Bool(pattern.is_match(&text)))
                }
                other => Err(mismatch("a string", &other).into()),
            },
            Node::Call { function, arguments } => {
                let arguments =
                    arguments.iter().map(|node| self.value(node)).collect::<Result<Vec<_>, _>>()?;
                function.call(&arguments, &mut self.budget)
            }
        }
    }

    /// A side that decides the answer hides an error on the other, whichever comes first.
    fn logic(&mut self, decisive: bool, [left, right]: &[Node; 2]) -> Result<bool, ExpressionError> {
        let left = self.truth(left);
        if left == Ok(decisive) {
            return left;
        }
        let right = self.truth(right);
        if right == Ok(decisive) { right } else { left.and(right) }
    }

    fn select(&mut self, from: &Node, key: &Node, asked_optional: bool) -> Outcome {
        let (from, key) = (self.value(from)?, self.value(key)?);
        self.budget.weigh(&key)?;
        match as_optional(&from) {
            Some(None) => Ok(optional(None)),
            Some(Some(inner)) => values::entry(inner, &key).map(optional),
            None if asked_optional => values::entry(&from, &key).map(optional),
            None => values::entry(&from, &key)?.ok_or_else(|| values::absent(&key).into()),
        }
    }

    fn has(&mut self, from: &Node, key: &Datum) -> Outcome {
        let from = self.value(from)?;
        let Some(inner) = as_optional(&from).unwrap_or(Some(&from)) else { return Ok(Datum::Bool(false)) };
        Ok(Datum::Bool(values::entry(inner, key)?.is_some()))
    }

    fn element(&mut self, element: &Element) -> Result<Option<Datum>, ExpressionError> {
        let value = self.value(&element.value)?;
        if !element.optional {
            return Ok(Some(value));
        }
        let inner = <&OptionalValue>::try_from(&value).map_err(|_| mismatch("an optional", &value))?;
        Ok(inner.value().cloned())
    }

    fn list(&mut self, elements: &[Element]) -> Outcome {
        let values = elements.iter().filter_map(|element| self.element(element).transpose());
        Ok(Datum::List(Arc::new(values.collect::<Result<_, _>>()?)))
    }

    fn map(&mut self, entries: &[(Node, Element)]) -> Outcome {
        let mut map = HashMap::with_capacity(entries.len());
        for (key, element) in entries {
            let key = self.value(key)?;
            self.budget.weigh(&key)?;
            let key: Key = key.try_into().map_err(|key| mismatch("a string as key", &key))?;
            map.extend(self.element(element)?.map(|value| (key, value)));
        }
        Ok(Datum::Map(Map { map: Arc::new(map) }))
    }

    fn range(&mut self, range: &Datum) -> Result<Arc<Vec<Datum>>, ExpressionError> {
        match range {
            Datum::List(items) => Ok(items.clone()),
            Datum::Map(map) => {
                let keys = values::sorted(map).into_iter().map(|(key, _)| Datum::from(key));
                let keys = Arc::new(keys.collect::<Vec<_>>());
                self.budget.weigh(&Datum::List(keys.clone()))?;
                Ok(keys)
            }
            other => Err(mismatch("a list or a map", other).into()),
        }
    }

    fn repeat(&mut self, parts: &Loop) -> Outcome {
        let range = self.value(&parts.range)?;
        let (items, start) = (self.range(&range)?, self.value(&parts.start)?);
        let slot = self.slots.len();
        self.slots.extend([Ok(start), Ok(Datum::Null)]);
        let result = self.steps(parts, &items, slot);
        self.slots.truncate(slot);
        result
    }

    fn steps(&mut self, parts: &Loop, items: &[Datum], slot: usize) -> Outcome {
        for item in items {
            if !self.truth(&parts.condition)? {
                break;
            }
            let _ = self.store(slot + 1, Ok(item.clone()));
            let so_far = self.value(&parts.step);
            let _ = self.store(slot, so_far);
        }
        self.value(&parts.result)
    }

    fn append(&mut self, slot: usize, element: &Node) -> Outcome {
        let mut so_far = self.store(slot, Ok(Datum::Null))?;
        if let Datum::List(items) = &mut so_far {
            Arc::make_mut(items).push(self.value(element)?);
        }
        Ok(so_far)
    }
}
