//! A compiled expression.

use super::{
    Datum, Variable,
    library::Function,
    types::{FieldRead, Type},
};

pub struct Program {
    pub root: Node,
    pub result: Type,
    pub variables: Vec<Variable>,
    pub fields: Vec<FieldRead>,
}

pub enum Node {
    Constant(Datum<'static>),
    /// An index into the scope: the `Variable`s first, then those of each enclosing macro.
    Slot(usize),
    /// `a.b`, `a[b]`, `a.?b` or `a[?b]`.
    Select {
        from: Box<Node>,
        key: Box<Node>,
        is_optional: bool,
    },
    Has {
        from: Box<Node>,
        key: Box<Node>,
    },
    List(Vec<Element>),
    Map(Vec<(Node, Element)>),
    Conditional(Box<[Node; 3]>),
    /// `||` if `decisive` is true, else `&&`.
    Logic {
        decisive: bool,
        sides: Box<[Node; 2]>,
    },
    /// `orValue` if it `unwraps`, else `or`. The second side runs only if the first is empty.
    Fallback {
        unwraps: bool,
        sides: Box<[Node; 2]>,
    },
    /// The second side runs with the value of the first in a new slot.
    Bind(Binding, Box<[Node; 2]>),
    Loop(Box<Loop>),
    Call {
        function: Function,
        arguments: Vec<Node>,
    },
}

pub struct Element {
    pub value: Node,
    pub is_optional: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    Plain,
    OptMap,
    OptFlatMap,
}

pub struct Loop {
    pub gathers: Gathering,
    pub range: Node,
    /// It has a slot for the index or key, and one for the value.
    pub has_two_variables: bool,
    pub filter: Option<Node>,
    pub body: Node,
}

/// What a loop makes of the values of its body.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gathering {
    All,
    Exists,
    ExistsOne,
    Filter,
    List,
    SortBy,
    Map,
    MapEntries,
}
