//! Calls of functions, and of the macros that decide for themselves which arguments to evaluate.

use cel_core::{Expr, SpannedExpr};

use super::{Compiled, Compiler, require};
use crate::cel::{
    Datum, ExpressionError,
    budget::Budget,
    library::Function,
    pattern::Pattern,
    program::{Binding, Gathering, Loop, Node},
    types::{Known, Type},
};

/// A loop's name, its number of variables, and whether a filter may stand before its body.
const LOOPS: [(&str, usize, bool, Gathering); 14] = [
    ("all", 1, false, Gathering::All),
    ("all", 2, false, Gathering::All),
    ("exists", 1, false, Gathering::Exists),
    ("exists", 2, false, Gathering::Exists),
    ("exists_one", 1, false, Gathering::ExistsOne),
    ("exists_one", 2, false, Gathering::ExistsOne),
    ("existsOne", 1, false, Gathering::ExistsOne),
    ("existsOne", 2, false, Gathering::ExistsOne),
    ("filter", 1, false, Gathering::Filter),
    ("map", 1, true, Gathering::List),
    ("sortBy", 1, false, Gathering::SortBy),
    ("transformList", 2, true, Gathering::List),
    ("transformMap", 2, true, Gathering::Map),
    ("transformMapEntry", 2, true, Gathering::MapEntries),
];

fn variable_name(tree: &SpannedExpr) -> Result<String, ExpressionError> {
    let Expr::Ident(name) = &tree.node else { return Err("a macro's variable must be a plain name".into()) };
    Ok(name.clone())
}

impl Compiler {
    pub(super) fn call(&mut self, callee: &SpannedExpr, arguments: &[SpannedExpr]) -> Compiled {
        let listed: Vec<_> = arguments.iter().collect();
        match (self.qualified(callee).as_deref(), &callee.node, arguments) {
            (Some("has"), _, [field]) => self.has(field),
            (Some("cel.bind"), _, [name, value, body]) => self.bind(Binding::Plain, value, name, body),
            (Some(name @ ("math.greatest" | "math.least")), _, [_, _, ..]) => {
                let items = arguments
                    .iter()
                    .map(|item| cel_core::ListElement { expr: item.clone(), optional: false });
                self.function(
                    name,
                    &[&SpannedExpr::new(callee.id, Expr::List(items.collect()), callee.span.clone())],
                )
            }
            (Some(name), ..) if Function::exists(name) => self.function(name, &listed),
            (_, Expr::Ident(name) | Expr::RootIdent(name), _) => self.function(name, &listed),
            (_, Expr::Member { expr, field, optional: false }, _) => self.method(expr, field, arguments),
            _ => Err("only a function can be called".into()),
        }
    }

    fn method(&mut self, target: &SpannedExpr, name: &str, arguments: &[SpannedExpr]) -> Compiled {
        let found = LOOPS.iter().find(|(known, variables, may_filter, _)| {
            *known == name
                && (arguments.len() == variables + 1 || (*may_filter && arguments.len() == variables + 2))
        });
        match (name, arguments, found) {
            (.., Some(&(_, variables, _, gathers))) => {
                self.repeat(gathers, target, arguments.split_at(variables))
            }
            ("optMap", [variable, body], _) => self.bind(Binding::OptMap, target, variable, body),
            ("optFlatMap", [variable, body], _) => self.bind(Binding::OptFlatMap, target, variable, body),
            ("or" | "orValue", [other], _) => self.fallback(name == "orValue", target, other),
            _ if ["optMap", "optFlatMap", "or", "orValue"].contains(&name)
                || LOOPS.iter().any(|known| known.0 == name) =>
            {
                Err(format!("`{name}` does not take {} arguments", arguments.len()).into())
            }
            _ => {
                self.function(&format!(".{name}"), &[target].into_iter().chain(arguments).collect::<Vec<_>>())
            }
        }
    }

    /// The name of a method starts with a dot, and its receiver is its first argument.
    pub(super) fn function(&mut self, name: &str, arguments: &[&SpannedExpr]) -> Compiled {
        let (mut arguments, known): (Vec<_>, Vec<_>) =
            arguments.iter().map(|tree| self.node(tree)).collect::<Result<_, _>>()?;
        let function = Function::find(name, &known.iter().map(|known| known.kind).collect::<Vec<_>>())?;
        let compared = match (name, known.as_slice()) {
            ("==" | "!=", [left, right]) => Some((left, right)),
            ("in", [item, Known { kind: Type::List, inner: Some(items), .. }]) => Some((item, &**items)),
            _ => None,
        };
        if let Some((left, right)) = compared.filter(|(left, right)| !left.may_equal(right)) {
            return Err(format!(
                "`{name}` compares a value of type {} with one of type {}",
                left.kind, right.kind
            )
            .into());
        }
        if let ("<" | "<=" | ">" | ">=", [left, right]) = (name, known.as_slice())
            && !left.kind.orders_with(right.kind)
        {
            return Err(format!("`{name}` does not apply to ({}, {})", left.kind, right.kind).into());
        }
        match (name.trim_start_matches('.'), arguments.as_mut_slice()) {
            ("matches" | "find" | "findAll", [_, Node::Constant(pattern), ..]) => {
                if let Datum::String(text) = pattern {
                    *pattern = Datum::Pattern(Pattern::compile(text)?.into());
                }
            }
            ("format", [Node::Constant(Datum::String(text)), Node::List(values)]) => {
                let clauses = text.replace("%%", "").matches('%').count();
                if clauses != values.len() {
                    return Err(format!("`format` has {clauses} clauses, and {} values", values.len()).into());
                }
            }
            ("duration" | "timestamp", [Node::Constant(text)]) => {
                let arguments = [text.clone()];
                let value = function.call(&arguments, &mut Budget::default())?;
                return Ok((Node::Constant(value), Known::of(function.result())));
            }
            _ => {}
        }
        let result = match (name, known.into_iter().next()) {
            (".value", Some(optional)) => optional.unwrapped(),
            ("optional.of", Some(value)) => Known::holding(Type::Optional, value),
            _ => Known::of(function.result()),
        };
        Ok((Node::Call { function, arguments }, result))
    }

    fn has(&mut self, field: &SpannedExpr) -> Compiled {
        let is_field = matches!(field.node, Expr::Member { optional: false, .. });
        match self.node(field)?.0 {
            Node::Select { from, key, .. } if is_field => {
                Ok((Node::Has { from, key }, Known::of(Type::Bool)))
            }
            _ => {
                Err("`has` takes a field, as in has(object.spec.size). For a key, write 'key' in the_map"
                    .into())
            }
        }
    }

    fn fallback(&mut self, unwraps: bool, first: &SpannedExpr, second: &SpannedExpr) -> Compiled {
        let (first, known) = self.typed(first, Type::Optional)?;
        let (second, other) = self.typed(second, if unwraps { Type::Dyn } else { Type::Optional })?;
        let (value, other) = (known.unwrapped(), if unwraps { other } else { other.unwrapped() });
        let either = Known { field: value.field.clone(), is_literal: false, ..Known::common([value, other]) };
        let known = if unwraps { either } else { Known::holding(Type::Optional, either) };
        Ok((Node::Fallback { unwraps, sides: [first, second].into() }, known))
    }

    fn bind(
        &mut self,
        binding: Binding,
        value: &SpannedExpr,
        name: &SpannedExpr,
        body: &SpannedExpr,
    ) -> Compiled {
        let is_plain = binding == Binding::Plain;
        let (value, known) = self.typed(value, if is_plain { Type::Dyn } else { Type::Optional })?;
        self.slots.push((variable_name(name)?, if is_plain { known } else { known.unwrapped() }));
        let (body, known) =
            self.typed(body, if binding == Binding::OptFlatMap { Type::Optional } else { Type::Dyn })?;
        self.slots.pop();
        let known = if binding == Binding::OptMap { Known::holding(Type::Optional, known) } else { known };
        Ok((Node::Bind(binding, [value, body].into()), known))
    }

    fn repeat(
        &mut self,
        gathers: Gathering,
        range: &SpannedExpr,
        (names, rest): (&[SpannedExpr], &[SpannedExpr]),
    ) -> Compiled {
        let ((range, over), outer) = (self.node(range)?, self.slots.len());
        if !matches!(over.kind, Type::List | Type::Map | Type::Dyn) {
            return Err(format!("a loop needs a list or a map, not a value of type {}", over.kind).into());
        }
        // A single variable is a list's item, but a map's key.
        let item =
            if over.kind == Type::Map && names.len() == 1 { Known::default() } else { over.child(None) };
        let key = (names.len() == 2)
            .then(|| Known::of(if over.kind == Type::List { Type::Int } else { Type::Dyn }));
        for (name, known) in names.iter().zip(key.into_iter().chain([item.clone()])) {
            let name = variable_name(name)?;
            if self.slot_of(&name).is_some_and(|slot| slot >= outer) {
                return Err(format!("both variables of the loop are named `{name}`").into());
            }
            self.slots.push((name, known));
        }
        let (body, filter) = rest.split_last().ok_or("the loop has no body")?;
        let filter =
            filter.first().map(|filter| self.typed(filter, Type::Bool)).transpose()?.map(|(node, _)| node);
        let (body, gives) = self.node(body)?;
        self.slots.truncate(outer);
        let (wanted, known) = match gathers {
            Gathering::All | Gathering::Exists | Gathering::ExistsOne => (Type::Bool, Known::of(Type::Bool)),
            Gathering::Filter => (Type::Bool, Known::holding(Type::List, item)),
            Gathering::SortBy => (Type::Dyn, Known::holding(Type::List, item)),
            Gathering::List => (Type::Dyn, Known::holding(Type::List, gives.clone())),
            Gathering::Map => (Type::Dyn, Known::holding(Type::Map, gives.clone())),
            Gathering::MapEntries => (Type::Map, Known::of(Type::Map)),
        };
        require(&gives, wanted)?;
        Ok((
            Node::Loop(Loop { gathers, range, has_two_variables: names.len() == 2, filter, body }.into()),
            known,
        ))
    }
}
