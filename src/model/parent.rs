//! A parent: its name in the marks, and the object that every stage shares.

use std::{
    borrow::Cow,
    fmt,
    sync::{Arc, OnceLock},
};

use serde_json::Value;

use crate::{
    base::{ApiKind, Object, ObjectRef, Violation, decode},
    model::{Desired, ParentKind, marks},
};

/// A parent's name as the marks give it: `<Kind>.<group>/[<namespace>/]<name>`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ParentKey(Arc<str>);

impl ParentKey {
    pub fn new(kind: &ApiKind, namespace: Option<&str>, name: &str) -> Self {
        Self(kind.named(namespace, name).path().into())
    }

    pub fn of(kind: &ParentKind, parent: &Value) -> Self {
        Self::new(kind.api(), parent.namespace().filter(|_| kind.namespaced), parent.name())
    }

    /// Any text will do: a mark may be a later version's, or damaged. `Catalog::locate` tells.
    pub fn from_mark(mark: impl Into<Arc<str>>) -> Self {
        Self(mark.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The kind's id, the namespace and the name. `None` if no object could have that name.
    pub fn parts(&self) -> Option<(&str, Option<&str>, &str)> {
        let (id, rest) = self.0.split_once('/')?;
        let (namespace, name) =
            rest.split_once('/').map_or((None, rest), |(namespace, name)| (Some(namespace), name));
        let plausible = |part: &str| !matches!(part, "" | "." | "..") && !part.contains('/');
        (plausible(name) && namespace.is_none_or(plausible)).then_some((id, namespace, name))
    }
}

impl fmt::Display for ParentKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A parent, as the planners see it.
#[derive(Clone, Copy)]
pub struct Parent<'a> {
    pub kind: &'a ParentKind,
    pub key: &'a ParentKey,
    pub object: &'a Value,
    /// The namespaces that its companions go to.
    pub homes: &'a [String],
}

impl<'a> Parent<'a> {
    pub fn new(kind: &'a ParentKind, key: &'a ParentKey, object: &'a Value, desired: &'a Desired) -> Self {
        Self { kind, key, object, homes: desired.homes.as_deref().unwrap_or_default() }
    }

    pub fn has_marked(&self, object: &Value) -> bool {
        marks::parent_of(object) == Some(self.key.as_str())
    }

    /// The names of the Namespaces that go with this parent. There are none if it lives in someone else's.
    pub fn own_homes(&self) -> &'a [String] {
        if self.kind.home.is_some() { self.homes } else { &[] }
    }

    pub fn is_home(&self, id: &ObjectRef) -> bool {
        id.is_namespace() && self.own_homes().contains(&id.name)
    }

    pub fn is_in_home(&self, id: &ObjectRef) -> bool {
        id.namespace.as_ref().is_some_and(|namespace| self.own_homes().contains(namespace))
    }

    /// The parent is a Namespace, and this object is inside it.
    pub fn contains(&self, id: &ObjectRef) -> bool {
        self.kind.is_namespace() && id.namespace.as_deref() == Some(self.object.name())
    }

    /// A marked object is confirmed for this very parent, and not for an earlier one of its name.
    pub fn has_bound(&self, marked: &Value) -> bool {
        !marks::is_pending(marked) && marked.annotation(marks::PARENT_UID) == self.object.uid()
    }
}

/// A parent under review. Built-in rules read its text, and all else reads its tree. Whichever of the two
/// it was not given as is made when it is first needed, and only once.
pub struct ParentObject<'a> {
    given: Given<'a>,
    text: OnceLock<String>,
    /// With the reason why the tree is incomplete, if it is.
    tree: OnceLock<(Value, Option<String>)>,
}

enum Given<'a> {
    Text(&'a str),
    Tree(Cow<'a, Value>),
}

impl<'a> ParentObject<'a> {
    pub fn from_text(json: &'a str) -> Self {
        Self { given: Given::Text(json), text: OnceLock::new(), tree: OnceLock::new() }
    }

    pub fn from_tree(tree: Cow<'a, Value>) -> Self {
        Self { given: Given::Tree(tree), text: OnceLock::new(), tree: OnceLock::new() }
    }

    pub fn text(&self) -> &str {
        match &self.given {
            Given::Text(text) => text,
            Given::Tree(tree) => self.text.get_or_init(|| tree.to_string()),
        }
    }

    fn parsed(&self) -> (&Value, Option<&str>) {
        let (tree, fault) = match &self.given {
            Given::Tree(tree) => return (tree, None),
            Given::Text(text) => self.tree.get_or_init(|| match serde_json::from_str(text) {
                Ok(tree) => (tree, None),
                Err(error) => (decode(text.as_bytes()).unwrap_or_default(), Some(error.to_string())),
            }),
        };
        (tree, fault.as_deref())
    }

    /// As the reconciler would read it: what is nested too deeply is null, and so is text that is no JSON.
    pub fn tree(&self) -> &Value {
        self.parsed().0
    }

    /// For rules and defaults, which must not miss any part.
    pub fn whole_tree(&self) -> Result<&Value, Violation> {
        match self.parsed() {
            (tree, None) => Ok(tree),
            (_, Some(error)) => Err(Violation::unreadable(error)),
        }
    }

    pub fn into_tree(self) -> Value {
        match self.given {
            Given::Tree(tree) => tree.into_owned(),
            Given::Text(_) => self.tree().clone(),
        }
    }
}
