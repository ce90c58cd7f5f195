//! Kyverno's CEL, as Trellis's: variables are written out, and reads from the cluster become inputs.

use cel_core::{
    BinaryOp, Expr, SpannedExpr, UnaryOp,
    parser::{ParseOptions, parse_with_options},
};
use serde_json::Value;

use crate::{
    base::{ApiKind, Quoted, Selector},
    cli::import::{
        Translated, logic,
        scope::{Lookup, Scope},
        term::{Level, Shape, Term, is_identifier, listed},
    },
};

const MAX_BYTES: usize = 32 << 10;
/// The crate's parser recurses for these characters, so their number bounds its stack.
const MAX_NESTING: usize = 2048;
/// Functions that are written with a dot.
const LIBRARIES: [&str; 9] =
    ["base64", "math", "optional", "sets", "lists", "strings", "ip", "format", "cel"];
/// Macros whose first argument names a variable. With three or more arguments, so may the second.
const MACROS: &str = "all exists exists_one existsOne filter map sortBy optMap optFlatMap transformList transformMap transformMapEntry";

pub fn parse(source: &str) -> Translated<SpannedExpr> {
    if source.len() > MAX_BYTES || source.matches(['(', '[', '{', '!', '-', '?']).count() > MAX_NESTING {
        return Err(format!("the expression {} is too large", Quoted(source)).into());
    }
    parse_with_options(source, ParseOptions::without_macros()).into_result().map_err(|errors| {
        format!("{} is not CEL: {}", Quoted(source), errors.first().map_or("", |error| &error.message)).into()
    })
}

/// The receiver, the name and the arguments of a call.
pub fn as_call(tree: &SpannedExpr) -> Option<(Option<&SpannedExpr>, &str, &[SpannedExpr])> {
    let Expr::Call { expr, args } = &tree.node else { return None };
    match &expr.node {
        Expr::Ident(name) => Some((None, name, args)),
        Expr::Member { expr, field, .. } => Some((Some(expr), field, args)),
        _ => None,
    }
}

pub fn as_name(tree: &SpannedExpr) -> Option<&str> {
    let (Expr::Ident(name) | Expr::RootIdent(name)) = &tree.node else { return None };
    Some(name)
}

/// The name in `variables.<name>`.
pub fn as_variable(tree: &SpannedExpr) -> Option<&str> {
    let Expr::Member { expr, field, optional: false } = &tree.node else { return None };
    (as_name(expr) == Some("variables")).then_some(field)
}

pub fn translate(scope: &mut Scope, tree: &SpannedExpr) -> Translated<Term> {
    scope.limited(|scope| unlimited(scope, tree))
}

fn each(scope: &mut Scope, trees: &[SpannedExpr]) -> Translated<Vec<Term>> {
    trees.iter().map(|tree| translate(scope, tree)).collect()
}

fn unlimited(scope: &mut Scope, tree: &SpannedExpr) -> Translated<Term> {
    if let Some(name) = as_variable(tree) {
        return scope.variable(&format!("variables.{name}"));
    } else if let Some((receiver, name, arguments)) = as_call(tree) {
        return call(scope, receiver, name, arguments);
    }
    let mark = |is_optional: bool| if is_optional { "?" } else { "" };
    Ok(match &tree.node {
        Expr::Null => Term::Scalar(Value::Null),
        Expr::Bool(truth) => (*truth).into(),
        Expr::Int(number) => Term::Scalar((*number).into()),
        Expr::UInt(number) => Term::code(format!("{number}u"), Shape::Number),
        Expr::Float(number) => Term::Scalar((*number).into()),
        Expr::String(text) => text.as_str().into(),
        Expr::Ident(name) if name == "namespaceObject" => scope.namespace_object()?,
        Expr::Ident(name) | Expr::RootIdent(name) => scope.variable(name)?,
        Expr::List(items) if items.iter().all(|item| !item.optional) => {
            Term::List(items.iter().map(|item| translate(scope, &item.expr)).collect::<Result<_, _>>()?)
        }
        Expr::List(items) => {
            let items = items
                .iter()
                .map(|item| Ok(format!("{}{}", mark(item.optional), translate(scope, &item.expr)?.cel())));
            Term::code(format!("[{}]", items.collect::<Translated<Vec<_>>>()?.join(", ")), Shape::List)
        }
        Expr::Map(entries) => {
            let entries = entries.iter().map(|entry| {
                Ok((entry.optional, translate(scope, &entry.key)?, translate(scope, &entry.value)?))
            });
            let entries = entries.collect::<Translated<Vec<_>>>()?;
            let fixed = entries.iter().map(|(is_optional, key, value)| {
                Some((key.literal().filter(|_| !is_optional)?.to_owned(), value.clone()))
            });
            fixed.collect::<Option<_>>().map(Term::Map).unwrap_or_else(|| {
                let entries = entries.iter().map(|(is_optional, key, value)| {
                    format!("{}{}: {}", mark(*is_optional), key.cel(), value.cel())
                });
                Term::code(format!("{{{}}}", Vec::from_iter(entries).join(", ")), Shape::Map)
            })
        }
        Expr::Unary { op: UnaryOp::Not, expr } => logic::not(&translate(scope, expr)?),
        Expr::Unary { expr, .. } => Term::operation(
            format!("-{}", translate(scope, expr)?.within(Level::Primary)),
            Shape::Number,
            Level::Sum,
        ),
        Expr::Binary { op, left, right } => binary(translate(scope, left)?, *op, translate(scope, right)?),
        Expr::Ternary { cond, then_expr, else_expr } => logic::choose(
            &translate(scope, cond)?,
            &translate(scope, then_expr)?,
            &translate(scope, else_expr)?,
        ),
        Expr::Member { expr, field, optional } => {
            let from = translate(scope, expr)?;
            select(scope, &from, &field.as_str().into(), *optional)?
        }
        Expr::Index { expr, index, optional } => {
            let (from, key) = (translate(scope, expr)?, translate(scope, index)?);
            select(scope, &from, &key, *optional)?
        }
        _ => return Err("CEL's bytes and message literals are not translated".into()),
    })
}

fn select(scope: &mut Scope, from: &Term, key: &Term, is_optional: bool) -> Translated<Term> {
    let selected = match key.literal() {
        Some(name) if matches!(from, Term::Map(_)) && from.get(name).is_none() => from.index(key),
        Some(name) => scope.select(from, name)?,
        None => from.index(key),
    };
    let base = from.within(Level::Primary);
    Ok(match key.literal() {
        _ if !is_optional => selected,
        _ if matches!(from.shape(), Shape::Request | Shape::UserInfo) => {
            Term::code(format!("optional.of({})", selected.cel()), Shape::Unknown)
        }
        Some(name) if is_identifier(name) => Term::code(format!("{base}.?{name}"), Shape::Unknown),
        _ => Term::code(format!("{base}[?{}]", key.cel()), Shape::Unknown),
    })
}

fn binary(left: Term, operator: BinaryOp, right: Term) -> Term {
    let arithmetic = |left: &Term, left_level, symbol: &str, right: &Term| {
        let source = format!("{} {symbol} {}", left.within(left_level), right.within(Level::Primary));
        Term::operation(source, Shape::Unknown, Level::Sum)
    };
    match (operator, &left, &right) {
        (BinaryOp::Add, Term::List(first), Term::List(second)) => Term::List([&first[..], second].concat()),
        (BinaryOp::Add, ..) if left.shape() == Shape::Text || right.shape() == Shape::Text => {
            Term::text([left, right])
        }
        (BinaryOp::Add, ..) => arithmetic(&left, Level::Sum, "+", &right),
        (BinaryOp::Sub, ..) => arithmetic(&left, Level::Sum, "-", &right),
        (BinaryOp::Mul, ..) => arithmetic(&left, Level::Primary, "*", &right),
        (BinaryOp::Div, ..) => arithmetic(&left, Level::Primary, "/", &right),
        (BinaryOp::Mod, ..) => arithmetic(&left, Level::Primary, "%", &right),
        (BinaryOp::And, ..) => logic::all([left, right]),
        (BinaryOp::Or, ..) => logic::any([left, right]),
        (BinaryOp::Eq, ..) => logic::compare(&left, "==", &right),
        (BinaryOp::Ne, ..) => logic::compare(&left, "!=", &right),
        (BinaryOp::Lt, ..) => logic::compare(&left, "<", &right),
        (BinaryOp::Le, ..) => logic::compare(&left, "<=", &right),
        (BinaryOp::Gt, ..) => logic::compare(&left, ">", &right),
        (BinaryOp::Ge, ..) => logic::compare(&left, ">=", &right),
        (BinaryOp::In, ..) => logic::compare(&left, "in", &right),
    }
}

/// A function that Trellis lacks is written out all the same, and is refused when the result is loaded.
fn call(
    scope: &mut Scope,
    receiver: Option<&SpannedExpr>,
    name: &str,
    arguments: &[SpannedExpr],
) -> Translated<Term> {
    let function =
        |name: &str, arguments: &[Term]| Term::code(format!("{name}({})", listed(arguments)), Shape::Unknown);
    let Some(receiver) = receiver else {
        return Ok(match (name, arguments) {
            ("dyn", [inner]) => translate(scope, inner)?,
            ("string", [inner]) => Term::text([translate(scope, inner)?]),
            ("has", [SpannedExpr { node: Expr::Member { expr, field, .. }, .. }]) => {
                let from = translate(scope, expr)?;
                let is_certain =
                    scope.select(&from, field)?.optional().is_none() && !matches!(from, Term::Map(_));
                let test = Term::code(format!("has({}.{field})", from.within(Level::Primary)), Shape::Bool);
                if is_certain && field != "namespace" { true.into() } else { test }
            }
            _ => function(name, &each(scope, arguments)?),
        });
    };
    match (as_name(receiver).filter(|library| !scope.variables.contains_key(*library)), name) {
        (Some("resource"), "Get" | "get" | "List" | "list") => {
            let arguments = each(scope, arguments)?;
            return read(scope, name.eq_ignore_ascii_case("get"), &arguments);
        }
        (Some("json"), "unmarshal") | (Some("yaml"), "parse") => {
            return Ok(function("fromYaml", &each(scope, arguments)?));
        }
        (Some("cel"), "bind") => return Ok(function("cel.bind", &with_variables(scope, arguments, 1, 2)?)),
        (Some(library), _) if LIBRARIES.contains(&library) => {
            return Ok(function(&format!("{library}.{name}"), &each(scope, arguments)?));
        }
        (Some(library), _) if library != "namespaceObject" => {
            return Err(format!("Trellis has nothing like {library}.{name}() in this place").into());
        }
        _ => {}
    }
    let receiver = translate(scope, receiver)?;
    // Kyverno takes `orValue` on a list that is no optional.
    if name == "orValue" && receiver.shape().is_list() {
        return Ok(receiver);
    }
    let variables = match arguments.len() {
        _ if !MACROS.split(' ').any(|known| known == name) => 0,
        3.. if name != "map" => 2,
        _ => 1,
    };
    Ok(receiver.method(name, &with_variables(scope, arguments, variables, variables)?, Shape::Unknown))
}

/// The first `count` arguments name variables, which exist from the argument `start` on.
fn with_variables(
    scope: &mut Scope,
    arguments: &[SpannedExpr],
    count: usize,
    start: usize,
) -> Translated<Vec<Term>> {
    let outside = each(scope, arguments.get(count..start).unwrap_or_default())?;
    let (mut terms, mut hidden) = (Vec::new(), Vec::new());
    for argument in arguments.iter().take(count) {
        let name = as_name(argument).ok_or("a macro's variable must be a plain name")?;
        let is_taken =
            ["object", "oldObject", "home", "creator", "item", "inputs", "request"].contains(&name);
        let variable = Term::code(if is_taken { format!("{name}_") } else { name.into() }, Shape::Unknown);
        hidden.push((name, scope.variables.insert(name.into(), Ok(variable.clone()))));
        terms.push(variable);
    }
    let inside = each(scope, arguments.get(start..).unwrap_or_default());
    for (name, outer) in hidden.into_iter().rev() {
        scope.variables.remove(name);
        scope.variables.extend(outer.map(|outer| (name.to_owned(), outer)));
    }
    Ok([terms, outside, inside?].concat())
}

/// `resource.Get(apiVersion, resource, namespace, name)`, or `resource.List` with optional labels for the name.
fn read(scope: &mut Scope, is_one: bool, arguments: &[Term]) -> Translated<Term> {
    let unfit = "it reads a computed kind or by computed labels, and an input has fixed ones";
    let [version, plural, namespace, rest @ ..] = arguments else { return Err(unfit.into()) };
    let (version, plural) = version.literal().zip(plural.literal()).ok_or(unfit)?;
    let api = ApiKind::new(version, "");
    let kind = scope.kinds.by_plural(api.group(), api.version(), plural, scope.policy)?;
    let (name, labels) = match rest {
        [name] if is_one => (Some(name.clone()), Default::default()),
        [] if !is_one => (None, Default::default()),
        [Term::Map(labels)] => {
            let fixed = labels.iter().map(|(key, value)| Some((key.clone(), value.literal()?.to_owned())));
            (None, fixed.collect::<Option<_>>().ok_or(unfit)?)
        }
        _ => return Err(unfit.into()),
    };
    let namespace = Some(namespace.clone()).filter(|namespace| namespace.literal() != Some(""));
    let wish =
        name.as_ref().and_then(Term::literal).filter(|name| is_identifier(name)).unwrap_or(plural).to_owned();
    let selector = Selector { match_labels: labels, ..Selector::default() };
    let input = scope.input(&wish, Lookup { kind, namespace, name, selector })?;
    Ok(if is_one { input } else { Term::Map([("items".into(), input)].into()) })
}
