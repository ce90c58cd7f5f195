//! JMESPath, as CEL.

use jmespath::ast::{Ast, Comparator};
use serde_json::{Value, json};

use super::{
    functions,
    substitution::{self, Piece},
};
use crate::{
    base::Quoted,
    cli::import::{
        Translated, logic,
        scope::Scope,
        term::{Level, Shape, Term},
    },
};

/// The crate's parser recurses, so this bounds its stack.
const MAX_BYTES: usize = 2048;
/// Stands on both sides of the number of a nested `{{ … }}` while the outer one is parsed.
const NESTED: &str = "__nested__";

/// `current` is what `@` stands for. Without it, names are the rule's variables.
pub fn translate(scope: &mut Scope, source: &str, current: Option<&Term>) -> Translated<Term> {
    if source.len() > MAX_BYTES || source.contains(NESTED) {
        return Err(format!(
            "the expression {} is longer than {MAX_BYTES} bytes, or holds {NESTED}",
            Quoted(source)
        )
        .into());
    }
    scope.limited(|scope| {
        let (mut outer, mut nested) = (String::new(), Vec::new());
        for piece in substitution::pieces(source) {
            match piece {
                Piece::Literal(literal) => outer.push_str(literal),
                Piece::Variable(inner) => {
                    outer.push_str(&format!("{NESTED}{}{NESTED}", nested.len()));
                    nested.push(translate(scope, inner, None)?);
                }
            }
        }
        let tree = jmespath::parse(&outer)
            .map_err(|error| format!("{} is not JMESPath: {}", Quoted(source), error.reason))?;
        Query { scope, nested }.node(&tree, current)
    })
}

struct Query<'q, 'a> {
    scope: &'q mut Scope<'a>,
    nested: Vec<Term>,
}

impl Query<'_, '_> {
    fn node(&mut self, tree: &Ast, current: Option<&Term>) -> Translated<Term> {
        let nested = &mut self.nested;
        self.scope.limited(|scope| {
            let mut query = Query { scope, nested: std::mem::take(nested) };
            let term = query.unlimited(tree, current);
            *nested = query.nested;
            term
        })
    }

    fn unlimited(&mut self, tree: &Ast, current: Option<&Term>) -> Translated<Term> {
        let here = || current.ok_or("an expression reads Kyverno's whole context");
        Ok(match tree {
            Ast::Identity { .. } => here()?.clone(),
            Ast::Field { name, .. } => self.field(name, current)?,
            Ast::Literal { value, .. } => self.literal(&json!(**value))?,
            Ast::Subexpr { lhs, rhs, .. } => {
                let left = self.node(lhs, current)?;
                self.node(rhs, Some(&left))?
            }
            Ast::Index { idx, .. } => item(here()?, *idx),
            Ast::Or { lhs, rhs, .. } => or_else(&self.node(lhs, current)?, &self.node(rhs, current)?),
            Ast::And { lhs, rhs, .. } => {
                let (left, right) = (self.node(lhs, current)?, self.node(rhs, current)?);
                match left.shape() == Shape::Bool && right.shape() == Shape::Bool {
                    true => logic::all([left, right]),
                    false => logic::choose(&is_truthy(&left), &or_null(&right), &or_null(&left)),
                }
            }
            Ast::Not { node, .. } => logic::not(&is_truthy(&self.node(node, current)?)),
            Ast::Comparison { comparator, lhs, rhs, .. } => {
                comparison(&self.node(lhs, current)?, comparator, &self.node(rhs, current)?)
            }
            Ast::MultiList { elements, .. } => {
                Term::List(self.nodes(elements, current)?.iter().map(or_null).collect())
            }
            Ast::MultiHash { elements, .. } => {
                let entries = elements
                    .iter()
                    .map(|pair| Ok((pair.key.clone(), or_null(&self.node(&pair.value, current)?))));
                Term::Map(entries.collect::<Translated<_>>()?)
            }
            Ast::Function { name, args, .. } => {
                let arguments = self.nodes(args, current)?;
                functions::call(self.scope, name, &arguments)?
            }
            Ast::Flatten { node, .. } => {
                or_empty(&self.node(node, current)?).method("flatten", &[], Shape::List)
            }
            Ast::ObjectValues { node, .. } => {
                let map = self.node(node, current)?;
                functions::call(self.scope, "values", &[map])?
            }
            Ast::Projection { lhs, rhs, .. } => {
                let list = self.node(lhs, current)?;
                self.projection(&list, rhs)?
            }
            Ast::Slice { .. } | Ast::Expref { .. } | Ast::Condition { .. } => {
                return Err("JMESPath's slices and `&` expressions are not translated".into());
            }
        })
    }

    fn nodes(&mut self, trees: &[Ast], current: Option<&Term>) -> Translated<Vec<Term>> {
        trees.iter().map(|tree| self.node(tree, current)).collect()
    }

    fn field(&mut self, name: &str, current: Option<&Term>) -> Translated<Term> {
        let key = self.filled(name);
        match (key.literal(), current) {
            (Some(name), None) => self.scope.variable(name),
            (Some(name), Some(from)) => self.scope.select(from, name),
            (None, Some(from)) => Ok(from.index(&key)),
            (None, None) => {
                Err("a nested {{ … }} stands for JMESPath itself, and not for a key or a text".into())
            }
        }
    }

    fn literal(&self, value: &Value) -> Translated<Term> {
        match value {
            Value::String(text) => Ok(self.filled(text)),
            _ if value.to_string().contains(NESTED) => {
                Err("a nested {{ … }} stands inside a JSON literal".into())
            }
            _ => Ok(value.into()),
        }
    }

    /// The text, with the nested variables in their places.
    fn filled(&self, text: &str) -> Term {
        Term::text(text.split(NESTED).enumerate().map(|(place, part)| {
            let nested =
                part.parse().ok().filter(|_| place % 2 == 1).and_then(|index: usize| self.nested.get(index));
            nested.cloned().unwrap_or_else(|| part.into())
        }))
    }

    /// As in JMESPath, an item for which the right side gives nothing is dropped.
    fn projection(&mut self, list: &Term, right: &Ast) -> Translated<Term> {
        let (item, mut kept) = (self.scope.fresh(list.shape().of_items()), Vec::new());
        let right = match right {
            Ast::Condition { predicate, then, .. } => {
                kept.push(is_truthy(&self.node(predicate, Some(&item))?));
                then
            }
            other => other,
        };
        let value = self.node(right, Some(&item))?;
        kept.push(logic::exists(&value));
        // Only a list that the expression has built itself can hold a null.
        let may_be_null = list.reads("null");
        kept.insert(
            0,
            if may_be_null { logic::compare(&item, "!=", &Term::Scalar(Value::Null)) } else { true.into() },
        );
        let (condition, mut list) = (logic::all(kept), or_empty(list));
        if condition.truth() != Some(true) {
            list = logic::over(&list, "filter", &item, &condition, list.shape());
        }
        let shape = if value.shape() == Shape::Text { Shape::TextList } else { Shape::List };
        Ok(if value == item { list } else { logic::over(&list, "map", &item, &value, shape) })
    }
}

fn or_null(value: &Term) -> Term {
    value.or_if_absent(&Term::Scalar(Value::Null))
}

pub fn or_empty(list: &Term) -> Term {
    list.or_if_absent(&Term::List(Vec::new()))
}

fn item(list: &Term, index: i32) -> Term {
    match (list, usize::try_from(index)) {
        (Term::List(items), Ok(index)) => items.get(index).cloned().unwrap_or(Term::Scalar(Value::Null)),
        (_, Ok(index)) => list.index(&Term::Scalar(index.into())),
        (_, Err(_)) => {
            let from_end = format!("size({}) - {}", list.cel(), index.unsigned_abs());
            list.index(&Term::operation(from_end, Shape::Number, Level::Sum))
        }
    }
}

fn comparison(left: &Term, comparator: &Comparator, right: &Term) -> Term {
    let operator = match comparator {
        Comparator::Equal => return logic::compare(&or_null(left), "==", &or_null(right)),
        Comparator::NotEqual => return logic::compare(&or_null(left), "!=", &or_null(right)),
        Comparator::LessThan => "<",
        Comparator::LessThanEqual => "<=",
        Comparator::GreaterThan => ">",
        Comparator::GreaterThanEqual => ">=",
    };
    logic::all([logic::exists(left), logic::exists(right), logic::compare(left, operator, right)])
}

/// In JMESPath null, false and whatever is empty are false. Zero is true.
fn is_truthy(value: &Term) -> Term {
    match (value, value.shape()) {
        (Term::Scalar(known), _) => (!(known.is_null() || *known == false || *known == "")).into(),
        (Term::List(items), _) => (!items.is_empty()).into(),
        (Term::Map(fields), _) => (!fields.is_empty()).into(),
        (_, Shape::Bool) => value.or_if_absent(&false.into()),
        (_, Shape::Number) => logic::exists(value),
        (_, Shape::Text) => logic::compare(&value.or_if_absent(&"".into()), "!=", &"".into()),
        _ => logic::not(&logic::compare(
            &value.or_if_absent(&"".into()),
            "in",
            &(&json!(["", false, null, [], {}])).into(),
        )),
    }
}

/// `first || second`
fn or_else(first: &Term, second: &Term) -> Term {
    // A field is taken to have the type of its default. An empty one then equals an empty default.
    let replaces_only_absence = is_truthy(second).truth() == Some(false)
        || (second.shape() == Shape::Number && first.shape() != Shape::Text);
    match (first.shape(), second.shape()) {
        (Shape::Bool, Shape::Bool) => logic::any([is_truthy(first), is_truthy(second)]),
        _ if replaces_only_absence && first.optional().is_some() => first.or_if_absent(second),
        _ => {
            let mut chosen = logic::choose(&is_truthy(first), first, second);
            // In `a || b || c`, the first two may both be absent.
            if let (Term::Code(code), Some(optional)) = (&mut chosen, second.optional()) {
                let truthy = is_truthy(first).within(Level::Or);
                code.optional = Some(format!("({truthy} ? optional.of({}) : {optional})", first.cel()));
            }
            chosen
        }
    }
}
