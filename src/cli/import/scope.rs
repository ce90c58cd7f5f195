//! What the expressions of one rule can read, for one kind of trigger.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    Translated,
    kinds::{Kind, Kinds},
    term::{Shape, Term, is_identifier},
};
use crate::base::{NAMESPACE, Quoted, Selector, set};

/// Variables are written out where they are used, so a short policy could stand for a huge expression.
const MAX_BYTES: usize = 4 << 20;
const MAX_DEPTH: usize = 100;

/// Objects that a rule reads or copies.
#[derive(Clone)]
pub struct Lookup {
    pub kind: Kind,
    pub namespace: Option<Term>,
    pub name: Option<Term>,
    pub selector: Selector,
}

impl Lookup {
    /// As it stands under `inputs` or `copy`.
    pub fn reference(&self) -> Value {
        let mut reference = json!({"apiVersion": self.kind.api.api_version, "kind": self.kind.api.kind});
        let fields = [
            ("resource", self.kind.irregular_plural().map(Value::from)),
            ("namespace", self.namespace.as_ref().map(Term::template)),
            ("name", self.name.as_ref().map(Term::template)),
            ("selector", self.name.is_none().then(|| written(&self.selector))),
        ];
        fields
            .into_iter()
            .filter_map(|(key, field)| Some((key, field?)))
            .for_each(|(key, field)| set(&mut reference, &[key], field));
        reference
    }

    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        self.namespace.iter().chain(&self.name)
    }
}

/// A selector without its empty parts.
pub fn written(selector: &Selector) -> Value {
    let mut written = json!({});
    if !selector.match_labels.is_empty() {
        written["matchLabels"] = json!(selector.match_labels);
    }
    if !selector.match_expressions.is_empty() {
        let requirements = selector.match_expressions.iter().map(|one| match one.values.is_empty() {
            true => json!({"key": one.key, "operator": one.operator}),
            false => json!(one),
        });
        written["matchExpressions"] = requirements.collect();
    }
    written
}

/// The inputs of all rules, by name. Only those that a definition reads are written out.
pub type Inputs = BTreeMap<String, Lookup>;

pub struct Scope<'a> {
    pub kinds: &'a Kinds,
    pub policy: &'a Value,
    pub trigger: &'a Kind,
    pub inputs: &'a mut Inputs,
    /// One that cannot be translated counts only if it is used.
    pub variables: BTreeMap<String, Translated<Term>>,
    /// Where the meaning shifts.
    pub notes: Vec<String>,
    spent_bytes: usize,
    depth: usize,
    fresh_names: usize,
}

impl<'a> Scope<'a> {
    pub fn new(kinds: &'a Kinds, policy: &'a Value, trigger: &'a Kind, inputs: &'a mut Inputs) -> Self {
        let (variables, notes) = (BTreeMap::new(), trigger.inference.iter().cloned().collect());
        Self { kinds, policy, trigger, inputs, variables, notes, spent_bytes: 0, depth: 0, fresh_names: 0 }
    }

    pub fn note(&mut self, note: &str) {
        if !self.notes.iter().any(|known| known == note) {
            self.notes.push(note.into());
        }
    }

    /// Translates one part of an expression, within the limits on depth and size.
    pub fn limited(&mut self, translate: impl FnOnce(&mut Self) -> Translated<Term>) -> Translated<Term> {
        let too_large = || Err("its expressions are too large".into());
        if self.depth == MAX_DEPTH {
            return Err(format!("an expression is nested more than {MAX_DEPTH} deep").into());
        } else if self.spent_bytes > MAX_BYTES {
            return too_large();
        }
        self.depth += 1;
        let term = translate(self);
        self.depth -= 1;
        self.spent_bytes +=
            term.as_ref().map_or(0, |term| term.cel().len() + term.optional().map_or(0, str::len));
        if self.spent_bytes > MAX_BYTES { too_large() } else { term }
    }

    /// A macro's variable, which hides no other.
    pub fn fresh(&mut self, shape: Shape) -> Term {
        self.fresh_names += 1;
        Term::code(format!("x{}", self.fresh_names), shape)
    }

    pub fn variable(&self, name: &str) -> Translated<Term> {
        let unknown = || Err(format!("Trellis has nothing like the variable {}", Quoted(name)).into());
        self.variables.get(name).cloned().unwrap_or_else(unknown)
    }

    pub fn object(&self) -> Term {
        Term::code("object", shape_of(self.trigger))
    }

    pub fn metadata(&self, field: &str) -> Term {
        self.object().field("metadata").field(field)
    }

    /// The namespace that the trigger is in, or is.
    pub fn namespace(&self) -> Term {
        match self.trigger.is_namespaced {
            _ if self.trigger.api == NAMESPACE => self.metadata("name"),
            Some(false) => "".into(),
            _ => self.metadata("namespace"),
        }
    }

    /// The Namespace that the trigger is in, or is.
    pub fn namespace_object(&mut self) -> Translated<Term> {
        match self.trigger.is_namespaced {
            _ if self.trigger.api == NAMESPACE => Ok(self.object()),
            Some(false) => {
                Err(format!("it reads the namespace of a {}, which has none", self.trigger.api.kind).into())
            }
            _ => {
                let (kind, name) = (self.kinds.exact(NAMESPACE), Some(self.namespace()));
                self.input(
                    "parentNamespace",
                    Lookup { kind, namespace: None, name, selector: Selector::default() },
                )
            }
        }
    }

    /// A field by name. Trellis derives from the stored parent, and so has only a part of the request.
    pub fn select(&mut self, from: &Term, name: &str) -> Translated<Term> {
        match (from.shape(), name) {
            (Shape::Request, "object") => Ok(self.object()),
            (Shape::Request, "name") => Ok(self.metadata("name")),
            (Shape::Request, "namespace") => Ok(self.namespace()),
            (Shape::Request, "userInfo") => Ok(Term::code("request.userInfo", Shape::UserInfo)),
            (Shape::Request, "operation") => {
                self.note("request.operation is read as CREATE, and the definition holds for as long as the parent matches.");
                Ok("CREATE".into())
            }
            (Shape::UserInfo, "username") => Ok(Term::code("creator", Shape::Text)),
            (Shape::Request | Shape::UserInfo, _) => Err(format!(
                "it reads {}, and Trellis knows only the stored object and the name of its creator",
                Quoted(&format!("{}.{name}", from.cel()))
            )
            .into()),
            _ => Ok(from.field(name)),
        }
    }

    /// Declares an input, under the name `wish` if that is free.
    pub fn input(&mut self, wish: &str, lookup: Lookup) -> Translated<Term> {
        self.check_source(&lookup)?;
        let shape = if lookup.name.is_some() { shape_of(&lookup.kind) } else { Shape::List };
        let (reference, wish) = (lookup.reference(), if is_identifier(wish) { wish } else { "source" });
        let mut name = wish.to_owned();
        for serial in 2.. {
            if self.inputs.get(&name).is_none_or(|taken| taken.reference() == reference) {
                break;
            }
            name = format!("{wish}{serial}");
        }
        self.inputs.insert(name.clone(), lookup);
        Ok(Term::code(format!("inputs.{name}"), shape))
    }

    pub fn check_source(&mut self, lookup: &Lookup) -> Translated<()> {
        lookup.kind.inference.iter().for_each(|inference| self.note(inference));
        match &lookup.namespace {
            Some(namespace) if namespace.literal().is_none() && *namespace != self.namespace() => Err(format!(
                "it reads from the computed namespace {}, and Trellis reads only from a fixed one or the parent's own",
                namespace.cel()
            )
            .into()),
            _ => Ok(()),
        }
    }

    /// The input that the term is, as a whole.
    pub fn lookup_of(&self, term: &Term) -> Option<Lookup> {
        self.inputs.get(term.cel().strip_prefix("inputs.")?).cloned()
    }
}

/// The names of the inputs that a term reads.
pub fn input_names(term: &Term) -> Vec<String> {
    term.paths()
        .iter()
        .filter_map(|path| Some(path.strip_prefix("inputs.")?.split('.').next()?.to_owned()))
        .collect()
}

fn shape_of(kind: &Kind) -> Shape {
    if kind.api.holds_values() { Shape::ObjectWithData } else { Shape::Object }
}
