//! From source text to a tree whose variables and functions are known to exist.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, ListExpr, MapExpr, operators},
    parser::Parser,
};
use regex::Regex;

use super::{
    Datum, ExpressionError, Variable,
    library::{self, Function},
    literal,
};

const MAX_LENGTH: usize = 4096;
const MAX_BRACKETS: u16 = 32;
const MAX_DEPTH: usize = 64;
/// The crate's parser recurses once for each operator, so `MAX_LENGTH` bounds its need.
const PARSER_STACK: usize = 128 << 20;

pub struct Program {
    pub root: Node,
    pub variables: Vec<Variable>,
}

pub enum Node {
    Constant(Datum),
    /// An index into the scope: the `Variable`s first, then two for each enclosing loop.
    Slot(usize),
    /// `a.b`, `a[b]`, `a.?b` or `a[?b]`.
    Select {
        from: Box<Node>,
        key: Box<Node>,
        optional: bool,
    },
    Has {
        from: Box<Node>,
        key: Datum,
    },
    List(Vec<Element>),
    Map(Vec<(Node, Element)>),
    Conditional(Box<[Node; 3]>),
    /// `||` if `decisive` is true, else `&&`.
    Logic {
        decisive: bool,
        sides: Box<[Node; 2]>,
    },
    NotFalse(Box<Node>),
    Loop(Box<Loop>),
    /// The step of `map` and `filter`, which grows the result in place.
    Append {
        slot: usize,
        element: Box<Node>,
    },
    Matches {
        text: Box<Node>,
        pattern: Regex,
    },
    Call {
        function: Function,
        arguments: Vec<Node>,
    },
}

pub struct Element {
    pub value: Node,
    pub optional: bool,
}

pub struct Loop {
    pub range: Node,
    pub start: Node,
    pub condition: Node,
    pub step: Node,
    pub result: Node,
}

pub fn compile(source: &str) -> Result<Program, ExpressionError> {
    if source.trim().is_empty() {
        return Err("the expression is empty".into());
    }
    if source.len() > MAX_LENGTH {
        return Err(format!("an expression may have at most {MAX_LENGTH} bytes").into());
    }
    let work = || library::contained(|| parse(source));
    let outcome = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(PARSER_STACK).spawn_scoped(scope, work);
        thread.map(|thread| thread.join().ok().flatten())
    });
    outcome
        .map_err(|error| format!("cannot start the expression parser: {error}"))?
        .unwrap_or_else(|| Err("invalid expression: it is incomplete, or has a stray character".into()))
}

fn parse(source: &str) -> Result<Program, ExpressionError> {
    let parser = Parser::new().enable_optional_syntax(true).max_recursion_depth(MAX_BRACKETS);
    let tree = parser.parse(&literal::respell(source)).map_err(|errors| match errors.errors.first() {
        Some(error) if error.pos.0 > 0 => {
            let message = error.msg.trim_start_matches("Syntax error: ");
            let message = message.split(" expecting {").next().unwrap_or(message);
            format!("invalid expression, at {}:{} of it: {message}", error.pos.0, error.pos.1)
        }
        _ => "invalid expression: it is malformed, or nested too deeply".into(),
    })?;
    let names = Variable::ALL.iter().map(|variable| variable.name().into()).collect();
    let mut compiler = Compiler { names, variables: Vec::new(), depth: 0 };
    let root = compiler.node(&tree)?;
    Ok(Program { root, variables: compiler.variables })
}

struct Compiler {
    /// The name of each slot.
    names: Vec<String>,
    variables: Vec<Variable>,
    depth: usize,
}

impl Compiler {
    fn node(&mut self, tree: &IdedExpr) -> Result<Node, ExpressionError> {
        if self.depth == MAX_DEPTH {
            return Err(format!("an expression may be nested at most {MAX_DEPTH} operations deep").into());
        }
        self.depth += 1;
        let node = match &tree.expr {
            Expr::Literal(literal) => {
                Node::Constant(Datum::try_from(literal.to_val().as_ref()).map_err(|error| error.to_string())?)
            }
            Expr::Ident(name) => Node::Slot(self.slot(name)?),
            Expr::Select(field) => {
                let (from, key) = (self.node(&field.operand)?, Datum::from(field.field.as_str()));
                refuse_status(&from, &key)?;
                match field.test {
                    true => Node::Has { from: from.into(), key },
                    false => {
                        Node::Select { from: from.into(), key: Node::Constant(key).into(), optional: false }
                    }
                }
            }
            Expr::List(list) => self.list(list)?,
            Expr::Map(map) => self.map(map)?,
            Expr::Comprehension(comprehension) => self.comprehension(comprehension)?,
            Expr::Call(call) => self.operator(call)?,
            Expr::Struct(_) | Expr::Unspecified => return Err(NO_MESSAGES.into()),
        };
        self.depth -= 1;
        Ok(node)
    }

    fn slot(&mut self, name: &str) -> Result<usize, ExpressionError> {
        let slot = self.names.iter().rposition(|known| known == name).ok_or_else(|| {
            format!(
                "unknown variable `{name}`: the parent is `object`, and text needs quotes, as in '{name}'"
            )
        })?;
        self.variables.extend(Variable::ALL.get(slot).filter(|variable| !self.variables.contains(variable)));
        Ok(slot)
    }

    fn list(&mut self, list: &ListExpr) -> Result<Node, ExpressionError> {
        let elements = list.elements.iter().enumerate().map(|(index, element)| {
            Ok(Element { value: self.node(element)?, optional: list.optional_indices.contains(&index) })
        });
        elements.collect::<Result<_, _>>().map(Node::List)
    }

    fn map(&mut self, map: &MapExpr) -> Result<Node, ExpressionError> {
        let entries = map.entries.iter().map(|entry| {
            let EntryExpr::MapEntry(entry) = &entry.expr else { return Err(NO_MESSAGES.into()) };
            Ok((
                self.node(&entry.key)?,
                Element { value: self.node(&entry.value)?, optional: entry.optional },
            ))
        });
        entries.collect::<Result<_, _>>().map(Node::Map)
    }

    fn comprehension(&mut self, tree: &ComprehensionExpr) -> Result<Node, ExpressionError> {
        let (range, start) = (self.node(&tree.iter_range)?, self.node(&tree.accu_init)?);
        let outer = self.names.len();
        self.names.extend([tree.accu_var.clone(), tree.iter_var.clone()]);
        let (condition, step) = (self.node(&tree.loop_cond)?, self.node(&tree.loop_step)?);
        let result = self.node(&tree.result)?;
        self.names.truncate(outer);
        Ok(Node::Loop(Loop { range, start, condition, step, result }.into()))
    }

    /// The calls that do not simply take the values of all their arguments.
    fn operator(&mut self, call: &CallExpr) -> Result<Node, ExpressionError> {
        Ok(match (call.func_name.as_str(), call.args.as_slice()) {
            (operators::CONDITIONAL, [test, yes, no]) => {
                Node::Conditional([self.node(test)?, self.node(yes)?, self.node(no)?].into())
            }
            (name @ (operators::LOGICAL_OR | operators::LOGICAL_AND), [left, right]) => Node::Logic {
                decisive: name == operators::LOGICAL_OR,
                sides: [self.node(left)?, self.node(right)?].into(),
            },
            (operators::NOT_STRICTLY_FALSE, [test]) => Node::NotFalse(self.node(test)?.into()),
            (name @ (operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT), [from, key]) => {
                let (from, key) = (self.node(from)?, self.node(key)?);
                if let Node::Constant(key) = &key {
                    refuse_status(&from, key)?;
                }
                Node::Select { from: from.into(), key: key.into(), optional: name != operators::INDEX }
            }
            (
                operators::ADD,
                [IdedExpr { expr: Expr::Ident(name), .. }, IdedExpr { expr: Expr::List(list), .. }],
            ) if let ("@result", [element]) = (name.as_str(), list.elements.as_slice()) => {
                Node::Append { slot: self.slot(name)?, element: self.node(element)?.into() }
            }
            _ => self.call(call)?,
        })
    }

    fn call(&mut self, call: &CallExpr) -> Result<Node, ExpressionError> {
        // `sets.contains(…)` parses as a method of a variable `sets`.
        let qualified = match call.target.as_deref().map(|target| &target.expr) {
            Some(Expr::Ident(prefix)) => {
                Function::find(&format!("{prefix}.{}", call.func_name), false, call.args.len())
            }
            _ => None,
        };
        let target = call.target.as_deref().filter(|_| qualified.is_none());
        let function = qualified
            .or_else(|| Function::find(&call.func_name, target.is_some(), call.args.len()))
            .ok_or_else(|| format!("unknown function `{}`", call.func_name))?;
        let mut arguments = target
            .into_iter()
            .chain(&call.args)
            .map(|tree| self.node(tree))
            .collect::<Result<Vec<_>, _>>()?;
        if let (true, [_, Node::Constant(Datum::String(pattern)), ..]) =
            (function.takes_pattern(), &arguments[..])
        {
            let pattern = library::regex(pattern)?;
            if call.func_name == "matches" && arguments.len() == 2 {
                return Ok(Node::Matches { text: arguments.swap_remove(0).into(), pattern });
            }
        }
        Ok(Node::Call { function, arguments })
    }
}

const NO_MESSAGES: &str = "there are no message types: write a map, as in {'key': 'value'}";

fn refuse_status(from: &Node, key: &Datum) -> Result<(), ExpressionError> {
    match (from, key) {
        (Node::Slot(slot), Datum::String(key))
            if *slot <= Variable::OldObject as usize && **key == "status" =>
        {
            Err("expressions cannot read `status`: it is not there yet when the parent is admitted".into())
        }
        _ => Ok(()),
    }
}
