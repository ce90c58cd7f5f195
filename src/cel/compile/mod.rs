//! From source text to a program whose variables and functions exist, and whose types fit as far as they are known.

mod calls;

use cel_core::{
    BinaryOp, Expr, ListElement, MapEntry, SpannedExpr, UnaryOp,
    parser::{ParseOptions, parse_with_options},
};

use super::{
    Datum, ExpressionError, Variable,
    program::{Element, Node, Program},
    types::{FieldRead, Known, Type},
};

const MAX_LENGTH: usize = 4096;
const MAX_DEPTH: usize = 64;
/// The crate's parser recurses for each bracket and operator, so `MAX_LENGTH` bounds its need.
const PARSER_STACK: usize = 256 << 20;
/// An expression this short cannot nest deeply, and is parsed on the caller's stack.
const SHALLOW: usize = 8;

type Compiled = Result<(Node, Known), ExpressionError>;

pub fn compile(source: &str) -> Result<Program, ExpressionError> {
    if source.trim().is_empty() {
        return Err("the expression is empty".into());
    } else if source.len() > MAX_LENGTH {
        return Err(format!("an expression may have at most {MAX_LENGTH} bytes").into());
    } else if source.matches(|c: char| c.is_ascii_punctuation()).count() <= SHALLOW {
        return parse(source);
    }
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size(PARSER_STACK).spawn_scoped(scope, || parse(source));
        let thread = thread.map_err(|error| format!("cannot start the expression parser: {error}"))?;
        thread.join().unwrap_or_else(|_| Err("invalid expression".into()))
    })
}

fn parse(source: &str) -> Result<Program, ExpressionError> {
    let tree =
        parse_with_options(source, ParseOptions::without_macros()).into_result().map_err(|errors| {
            let Some(error) = errors.first() else { return "invalid expression".into() };
            let (line, column) = crate::base::yaml::line_column(source, error.span.start);
            format!("invalid expression, at {line}:{column} of it: {}", error.message)
        })?;
    let slot = |variable: &Variable| {
        let field = Some(FieldRead { variable: *variable, steps: Vec::new() });
        let is_text = matches!(variable, Variable::Home | Variable::Creator);
        (
            variable.name().into(),
            if is_text { Known::of(Type::String) } else { Known { field, ..Known::default() } },
        )
    };
    let mut compiler = Compiler { slots: Variable::ALL.iter().map(slot).collect(), ..Compiler::default() };
    let (root, known) = compiler.node(&tree)?;
    Ok(Program { root, result: known.kind, variables: compiler.variables, fields: compiler.fields })
}

#[derive(Default)]
struct Compiler {
    slots: Vec<(String, Known)>,
    variables: Vec<Variable>,
    fields: Vec<FieldRead>,
    depth: usize,
}

fn constant(value: impl Into<Datum<'static>>) -> (Node, Known) {
    let value = value.into();
    let known = Known { is_literal: true, ..Known::of(value.kind()) };
    (Node::Constant(value), known)
}

fn require(known: &Known, wanted: Type) -> Result<(), ExpressionError> {
    match known.kind.fits(wanted) {
        true => Ok(()),
        false => Err(format!("expected a value of type {wanted}, got one of type {}", known.kind).into()),
    }
}

impl Compiler {
    fn node(&mut self, tree: &SpannedExpr) -> Compiled {
        if self.depth == MAX_DEPTH {
            return Err(format!("an expression may be nested at most {MAX_DEPTH} operations deep").into());
        }
        self.depth += 1;
        let compiled = match &tree.node {
            Expr::Null => Ok(constant(Datum::Null)),
            Expr::Bool(truth) => Ok(constant(*truth)),
            Expr::Int(number) => Ok(constant(*number)),
            Expr::UInt(number) => Ok(constant(*number)),
            Expr::Float(number) => Ok(constant(*number)),
            Expr::String(text) => Ok(constant(text.as_str())),
            Expr::Bytes(bytes) => Ok(constant(Datum::Bytes(bytes.as_slice().into()))),
            Expr::Ident(name) | Expr::RootIdent(name) => self.identifier(name),
            Expr::List(items) => self.list(items),
            Expr::Map(entries) => self.map(entries),
            Expr::Unary { op, expr } => self.function(if *op == UnaryOp::Not { "!" } else { "-" }, &[expr]),
            Expr::Binary { op, left, right } => self.binary(*op, left, right),
            Expr::Ternary { cond, then_expr, else_expr } => self.conditional(cond, then_expr, else_expr),
            Expr::Member { expr, field, optional } => {
                match self.qualified(tree).and_then(|name| Type::named(&name)) {
                    Some(kind) => Ok(constant(Datum::Type(kind))),
                    None => self.select(expr, constant(field.as_str()), *optional),
                }
            }
            Expr::Index { expr, index, optional } => {
                self.node(index).and_then(|key| self.select(expr, key, *optional))
            }
            Expr::Call { expr, args } => self.call(expr, args),
            _ => Err("there are no message types: write a map, as in {'key': 'value'}".into()),
        };
        self.depth -= 1;
        compiled
    }

    fn slot_of(&self, name: &str) -> Option<usize> {
        self.slots.iter().rposition(|(known, _)| known == name)
    }

    /// A name with dots, such as `google.protobuf.Duration`, unless it starts with a variable.
    fn qualified(&self, tree: &SpannedExpr) -> Option<String> {
        let parts = std::iter::successors(Some(tree), |tree| match &tree.node {
            Expr::Member { expr, optional: false, .. } => Some(&**expr),
            _ => None,
        });
        let names = parts.map(|part| match &part.node {
            Expr::Member { field, optional: false, .. } => Some(field.as_str()),
            Expr::Ident(name) if self.slot_of(name).is_none() => Some(name.as_str()),
            _ => None,
        });
        let mut names = names.collect::<Option<Vec<_>>>()?;
        names.reverse();
        Some(names.join("."))
    }

    fn identifier(&mut self, name: &str) -> Compiled {
        let Some(slot) = self.slot_of(name) else {
            return Type::named(name).map(|kind| constant(Datum::Type(kind))).ok_or_else(|| {
                format!(
                    "unknown variable `{name}`: the parent is `object`, text needs quotes, as in '{name}', and a key \
                     with a dash needs brackets, as in labels['cost-centre']"
                )
                .into()
            });
        };
        self.variables.extend(Variable::ALL.get(slot).filter(|variable| !self.variables.contains(variable)));
        Ok((Node::Slot(slot), self.slots.get(slot).map(|(_, known)| known.clone()).unwrap_or_default()))
    }

    fn typed(&mut self, tree: &SpannedExpr, wanted: Type) -> Compiled {
        self.node(tree).and_then(|(node, known)| require(&known, wanted).map(|()| (node, known)))
    }

    fn element(
        &mut self,
        tree: &SpannedExpr,
        is_optional: bool,
    ) -> Result<(Element, Known), ExpressionError> {
        let (value, known) = self.typed(tree, if is_optional { Type::Optional } else { Type::Dyn })?;
        Ok((Element { value, is_optional }, if is_optional { known.unwrapped() } else { known }))
    }

    fn list(&mut self, items: &[ListElement]) -> Compiled {
        let items = items.iter().map(|item| self.element(&item.expr, item.optional));
        let (elements, known): (_, Vec<_>) = items.collect::<Result<_, _>>()?;
        Ok((Node::List(elements), Known::holding(Type::List, Known::common(known))))
    }

    fn map(&mut self, entries: &[MapEntry]) -> Compiled {
        let entries = entries.iter().map(|entry| {
            let ((key, _), (value, known)) =
                (self.node(&entry.key)?, self.element(&entry.value, entry.optional)?);
            Ok(((key, value), known))
        });
        let (entries, known): (_, Vec<_>) = entries.collect::<Result<_, ExpressionError>>()?;
        Ok((Node::Map(entries), Known::holding(Type::Map, Known::common(known))))
    }

    fn conditional(&mut self, test: &SpannedExpr, yes: &SpannedExpr, no: &SpannedExpr) -> Compiled {
        let (test, yes, no) = (self.typed(test, Type::Bool)?.0, self.node(yes)?, self.node(no)?);
        let known = Known { is_literal: false, ..Known::common([yes.1, no.1]) };
        Ok((Node::Conditional([test, yes.0, no.0].into()), known))
    }

    fn binary(&mut self, operator: BinaryOp, left: &SpannedExpr, right: &SpannedExpr) -> Compiled {
        let name = match operator {
            BinaryOp::And | BinaryOp::Or => {
                let sides = [self.typed(left, Type::Bool)?.0, self.typed(right, Type::Bool)?.0].into();
                return Ok((
                    Node::Logic { decisive: operator == BinaryOp::Or, sides },
                    Known::of(Type::Bool),
                ));
            }
            BinaryOp::Add => "+",
            BinaryOp::Sub => "-",
            BinaryOp::Mul => "*",
            BinaryOp::Div => "/",
            BinaryOp::Mod => "%",
            BinaryOp::Eq => "==",
            BinaryOp::Ne => "!=",
            BinaryOp::Lt => "<",
            BinaryOp::Le => "<=",
            BinaryOp::Gt => ">",
            BinaryOp::Ge => ">=",
            BinaryOp::In => "in",
        };
        self.function(name, &[left, right])
    }

    fn select(&mut self, from: &SpannedExpr, (key, key_known): (Node, Known), is_optional: bool) -> Compiled {
        let (from, known) = self.node(from)?;
        let (gives_optional, container) = (is_optional || known.kind == Type::Optional, known.unwrapped());
        match container.kind {
            Type::List if key_known.kind != Type::Uint => require(&key_known, Type::Int)?,
            Type::List | Type::Map | Type::Dyn => {}
            other => return Err(format!("a value of type {other} has no fields or items").into()),
        }
        let child =
            container.child(if let Node::Constant(Datum::String(key)) = &key { Some(key) } else { None });
        if let Some(field) = &child.field {
            let is_of_parent = matches!(field.variable, Variable::Object | Variable::OldObject);
            if is_of_parent && field.steps == [Some("status".into())] {
                return Err(
                    "expressions cannot read `status`: it is not there yet when the parent is admitted"
                        .into(),
                );
            }
            self.fields.push(field.clone());
        }
        let known = if gives_optional { Known::holding(Type::Optional, child) } else { child };
        Ok((Node::Select { from: from.into(), key: key.into(), is_optional }, known))
    }
}
