//! From what a rule generates to a definition, whichever type of policy the rule is from.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{
    Translated,
    kinds::Kind,
    logic,
    scope::{Lookup, Scope, input_names, written},
    term::{Shape, Term},
};
use crate::{
    base::{NAMESPACE, Object, Selector, set},
    model::marks,
};

/// The most definitions that one rule may give.
pub const MAX_PER_RULE: usize = 100;

/// Which objects of the trigger's kind a rule is for.
pub struct Trigger {
    pub selector: Selector,
    pub when: Term,
}

pub enum Content {
    Object { kind: Kind, fields: BTreeMap<String, Term> },
    Copy { source: Lookup, name: Option<Term> },
}

/// One thing that a rule generates.
pub struct Target {
    pub when: Term,
    pub for_each: Option<Term>,
    pub namespace: Option<Term>,
    pub content: Content,
}

impl Target {
    pub fn new(namespace: Option<Term>, content: Content) -> Self {
        Self { when: true.into(), for_each: None, namespace, content }
    }

    pub fn kind(&self) -> &Kind {
        match &self.content {
            Content::Object { kind, .. } | Content::Copy { source: Lookup { kind, .. }, .. } => kind,
        }
    }

    /// A field at the top of the object that is written out.
    pub fn field(&self, key: &str) -> Option<&Term> {
        let Content::Object { fields, .. } = &self.content else { return None };
        fields.get(key)
    }

    pub fn name(&self) -> Option<&Term> {
        match &self.content {
            Content::Object { .. } => self.field("metadata")?.get("name"),
            Content::Copy { source, name } => name.as_ref().or(source.name.as_ref()),
        }
    }

    fn terms(&self) -> Vec<&Term> {
        let content: Vec<_> = match &self.content {
            Content::Object { fields, .. } => fields.values().collect(),
            Content::Copy { source, name } => source.terms().chain(name).collect(),
        };
        content.into_iter().chain([&self.when]).chain(&self.for_each).chain(&self.namespace).collect()
    }
}

/// A definition, but for what depends on the other rules.
pub struct Draft {
    pub parent: Kind,
    pub selector: Selector,
    /// Its `when` includes the trigger's.
    pub target: Target,
    pub is_in_own_namespace: bool,
    pub reads_namespace: bool,
    pub is_synchronized: bool,
    pub inputs: BTreeSet<String>,
    pub notes: Vec<String>,
}

pub fn check_operations(operations: &[&str]) -> Translated<()> {
    let has = |operation| operations.contains(&operation);
    match has("DELETE") || has("CONNECT") || !(operations.is_empty() || has("CREATE") || has("*")) {
        true => Err(format!(
            "it acts on {}, and Trellis gives objects to a parent for as long as that exists",
            operations.join(" and ")
        )
        .into()),
        false => Ok(()),
    }
}

impl Draft {
    pub fn new(
        scope: &mut Scope,
        trigger: &Trigger,
        mut target: Target,
        is_synchronized: bool,
        covers_existing: bool,
    ) -> Translated<Self> {
        let of_rule = scope.notes.clone();
        let own = scope.policy.namespace().filter(|_| super::policies::is_namespaced(scope.policy));
        let is_inside = own.map(|own| logic::compare(&scope.namespace(), "==", &own.into()));
        let when = logic::all(is_inside.into_iter().chain([trigger.when.clone(), target.when]));
        target.when = scope.limited(|_| Ok(when))?;
        if target.when.truth() == Some(false) {
            return Err("its conditions hold for no object that is created".into());
        }
        settle_namespace(&mut target, own)?;
        match &mut target.content {
            Content::Object { fields, .. } => tidy(scope, fields)?,
            Content::Copy { source, .. } => {
                scope.check_source(source)?;
                scope.note("A copy has none of its source's annotations, owners, or marks of Helm, Flux and Argo CD.");
            }
        }
        hide_own_output(scope, &mut target)?;
        let inputs = inputs_of(scope, &target);
        let of_inputs = || inputs.iter().filter_map(|name| scope.inputs.get(name)).flat_map(Lookup::terms);
        let reads = |path| target.terms().into_iter().chain(of_inputs()).any(|term| term.reads(path));
        let (reads_creator, reads_namespace) = (reads("creator"), reads("object.metadata.namespace"));
        if reads_creator {
            target.when = logic::all([
                logic::compare(&Term::code("creator", Shape::Text), "!=", &"".into()),
                target.when,
            ]);
            scope.note("The requester is the parent's creator. A parent that predates Trellis has none, so its object is NOT adopted: orphan it before you delete the policy.");
        } else if !covers_existing {
            scope.note("Parents that exist already get it too, unlike in the policy.");
        }
        note_lifecycle(scope, &target, is_synchronized, !inputs.is_empty());
        Ok(Self {
            parent: scope.trigger.clone(),
            selector: trigger.selector.clone(),
            is_in_own_namespace: target.namespace == Some(scope.namespace()),
            target,
            reads_namespace,
            is_synchronized,
            inputs,
            notes: std::mem::replace(&mut scope.notes, of_rule),
        })
    }

    /// A Namespace is a home of its parent, so that other definitions may write into it.
    pub fn is_home(&self) -> bool {
        self.target.kind().api == NAMESPACE
    }

    /// The keys that say what it gives. `goes_home` leaves the namespace to Trellis.
    pub fn body(&self, goes_home: bool) -> Value {
        let (target, kind, mut body) = (&self.target, self.target.kind(), json!({}));
        let namespace = target.namespace.as_ref().filter(|_| !goes_home).map(Term::template);
        let mut put = |path: &[&str], value: Option<Value>| {
            value.into_iter().for_each(|value| set(&mut body, path, value))
        };
        put(&["selector"], (!self.selector.is_empty()).then(|| written(&self.selector)));
        put(&["when"], target.when.truth().is_none().then(|| target.when.cel().into()));
        put(&["forEach"], target.for_each.as_ref().map(|list| list.cel().into()));
        put(&["required"], Some(false.into()));
        put(
            &["clusterScoped"],
            (target.namespace.is_none() && !kind.api.is_of_kubernetes()).then_some(true.into()),
        );
        let is_once = !self.is_synchronized && !kind.api.is_grant();
        put(&["repair"], is_once.then_some(false.into()));
        match &target.content {
            Content::Object { fields, .. } => {
                put(&["object"], Some(Term::Map(fields.clone()).template()));
                put(&["object", "apiVersion"], Some(json!(kind.api.api_version)));
                put(&["object", "kind"], Some(json!(kind.api.kind)));
                put(&["object", "metadata", "namespace"], namespace);
                put(&["resource"], kind.irregular_plural().map(Value::from));
            }
            Content::Copy { source, name } => {
                put(&["copy"], Some(source.reference()));
                put(&["copy", "as"], name.as_ref().filter(|_| *name != source.name).map(Term::template));
                put(&["copy", "into"], namespace);
            }
        }
        body
    }
}

/// `own` is the namespace of a namespaced policy, which generates nowhere else.
fn settle_namespace(target: &mut Target, own: Option<&str>) -> Translated<()> {
    let kind = target.kind().clone();
    match (kind.is_namespaced, &target.namespace) {
        (Some(false), _) => target.namespace = None,
        (_, None) if own.is_some() => target.namespace = own.map(Term::from),
        (Some(true), None) => return Err(format!("it gives the {} no namespace", kind.api.kind).into()),
        _ => {}
    }
    let leaves =
        |own| target.namespace.as_ref().is_none_or(|named| named.literal().is_some_and(|named| named != own));
    match own.is_some_and(leaves) {
        true => Err("a namespaced policy may generate only in its own namespace".into()),
        false => Ok(()),
    }
}

/// Takes out of the metadata what Trellis sets, or does in another way.
fn tidy(scope: &mut Scope, fields: &mut BTreeMap<String, Term>) -> Translated<()> {
    let Some(Term::Map(metadata)) = fields.get_mut("metadata") else {
        return Err("the metadata of its object is not written out".into());
    };
    metadata.retain(|key, value| key != "namespace" && *value != Term::Scalar(Value::Null));
    if let Some(owners) = metadata.remove("ownerReferences") {
        let is_trigger = |owner: &Term| owner.get("uid") == Some(&scope.metadata("uid"));
        if !matches!(&owners, Term::List(owners) if owners.iter().all(is_trigger)) {
            return Err(
                "its object has an owner other than the trigger, and a definition sets no owners".into()
            );
        }
        scope.note("The owner reference to the parent is dropped: Trellis's marks say whose the object is.");
    }
    if let Some(Term::Map(labels)) = metadata.get_mut("labels")
        && labels.remove(marks::MANAGED_BY).is_some()
    {
        scope.note(&format!("The label {} is Trellis's to set.", marks::MANAGED_BY));
    }
    Ok(())
}

/// A condition such as "unless there is one already" would turn false as soon as it had given its object.
fn hide_own_output(scope: &mut Scope, target: &mut Target) -> Translated<()> {
    for name in BTreeSet::from_iter(input_names(&target.when)) {
        let is_in_reach = |input: &&Lookup| {
            input.kind.api == target.kind().api
                && (input.namespace.is_none() || input.namespace == target.namespace)
        };
        let Some(mut input) = scope.inputs.get(&name).filter(is_in_reach).cloned() else { continue };
        if input.name.is_some() && input.name.as_ref() == target.name() {
            return Err("its conditions read the very object that it generates".into());
        } else if input.name.is_some() {
            continue;
        }
        let others = json!({"matchExpressions": [{"key": marks::MANAGED_BY, "operator": "NotIn", "values": ["kyverno", "trellis"]}]});
        input.selector.match_expressions.extend(logic::selector(&others)?.match_expressions);
        let narrowed = scope.input(&format!("{name}OfOthers"), input)?.cel();
        let reads = regex::Regex::new(&format!(r"('(?:[^'\\]|\\.)*')|\binputs\.{name}\b"))
            .map_err(|error| error.to_string())?;
        if let Term::Code(code) = &mut target.when {
            let replace = |found: &regex::Captures| {
                found.get(1).map_or(narrowed.as_str(), |text| text.as_str()).to_owned()
            };
            code.source = reads.replace_all(&code.source, replace).into_owned();
        }
        scope.note("The condition reads objects of the kind that it gives. It does not see those that Trellis or Kyverno made, or it would undo itself.");
    }
    Ok(())
}

/// With those that the inputs read in turn.
fn inputs_of(scope: &Scope, target: &Target) -> BTreeSet<String> {
    let (mut all, mut open) =
        (BTreeSet::new(), Vec::from_iter(target.terms().into_iter().flat_map(input_names)));
    while let Some(name) = open.pop() {
        let input = scope.inputs.get(&name).filter(|_| all.insert(name.clone()));
        open.extend(input.into_iter().flat_map(Lookup::terms).flat_map(input_names));
    }
    all
}

fn note_lifecycle(scope: &mut Scope, target: &Target, is_synchronized: bool, has_inputs: bool) {
    let api = &target.kind().api;
    if !is_synchronized && api.is_grant() {
        scope.note("The policy does not synchronize, but Trellis always repairs a grant, and ends it when the parent stops matching.");
    }
    if is_synchronized && has_inputs {
        scope.note("It follows its inputs when they change, and waits while one is absent.");
    }
    if is_synchronized && matches!(&target.content, Content::Copy { source, .. } if source.name.is_some()) {
        scope.note("If the source is deleted, the copies stay.");
    }
    let is_unique = target.name().into_iter().chain(&target.namespace).any(|term| {
        ["object.metadata.name", "object.metadata.uid", "item"].iter().any(|path| term.reads(path))
    });
    if !is_unique {
        scope.note("If several parents give the same object, the first one owns it and the others report a conflict.");
    }
}
