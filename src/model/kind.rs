//! One kind of parent.

use serde_json::{Value, json};

use crate::{
    base::{ApiKind, NAMESPACE, Object, ObjectRef, Resource, Selector, pick, set},
    model::{
        Context, Desired, FINALIZER, Generator, Inputs, Mode, ParentHooks, ParentObject, Policy, WritePhase,
        marks, ordering,
    },
};

pub struct ParentKind {
    /// `<Kind>.<group>`, as in marks and the configuration.
    pub id: String,
    pub resource: Resource,
    pub namespaced: bool,
    /// Trellis defaults and validates it.
    pub is_admitted: bool,
    /// Trellis also gives it companions, a condition and a finalizer.
    pub derives: bool,
    pub mode: Mode,
    /// `None` for a built-in kind.
    pub declaration: Option<Declaration>,
    /// `None` if a parent has no Namespace of its own.
    pub home: Option<Home>,
    /// Its groups of built-in companions, on or off.
    pub groups: Vec<Group>,
    pub conventions: &'static Conventions,
    /// The defaults and rules that come with the kind.
    pub own_policy: Box<dyn Policy>,
    /// Those that users have added. Their defaults take precedence, and their rules see all defaults.
    pub added_policies: Vec<Box<dyn Policy>>,
    /// In order: a later one may extend or replace what an earlier one gave.
    pub generators: Vec<Box<dyn Generator>>,
    pub hooks: Box<dyn ParentHooks>,
}

/// What the configuration says about a kind that is not built in.
#[derive(Clone, Default)]
pub struct Declaration {
    pub selector: Selector,
    pub namespace_selector: Selector,
    /// Its parents are admitted while Trellis is down.
    pub fails_open: bool,
    /// Some expression reads `creator`.
    pub reads_creator: bool,
    /// It had companions under an earlier configuration, so its parents may still have the finalizer.
    pub is_former: bool,
}

/// The rules for a parent's own Namespace.
#[derive(Clone)]
pub struct Home {
    /// Trellis writes it. Otherwise that is left to another controller.
    pub is_written: bool,
    /// Whether an unmarked Namespace, the second argument, belongs to the parent, the first.
    pub evidence: fn(&Value, &Value) -> Evidence,
    /// Existing Namespaces with these labels may become homes.
    pub adopt: Option<Selector>,
    /// The labels and annotations that say whose it is. It loses them when it is kept.
    pub claiming_labels: &'static [&'static str],
    pub claiming_annotations: &'static [&'static str],
    /// While a parent of this kind lives in it, its own parent's deletion waits.
    pub residents: Option<ApiKind>,
    /// The definition whose objects isolate it from the network.
    pub isolation: Option<&'static str>,
    /// No tenant works in it, so an object with a built-in's name was made by the former controller.
    pub is_closed_to_tenants: bool,
}

/// How sure it is that an unmarked object belongs to a parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    None,
    /// Enough for a trusted requester, or for a parent that is stored already.
    Weak,
    Strong,
}

#[derive(Clone)]
pub struct Group {
    /// `builtin:<name>`, as in the marks of its companions.
    pub definition: &'static str,
    pub is_on: bool,
    /// A user's definition may take its place.
    pub is_replaceable: bool,
}

impl Group {
    /// As in the configuration.
    pub fn name(&self) -> &'static str {
        self.definition.trim_start_matches("builtin:")
    }
}

/// What Trellis honours of the controllers that it replaces or works beside.
pub struct Conventions {
    /// Annotations that mean the same as `trellis.garden/keep`.
    pub keep_annotations: &'static [&'static str],
    /// Field managers whose objects a built-in may take over.
    pub former_managers: &'static [&'static str],
    pub orders: &'static [Order],
}

/// When the companions of one kind are written and deleted, where that is not the usual time.
pub struct Order {
    pub kind: ApiKind,
    /// `None` stands for any definition.
    pub definition: Option<&'static str>,
    pub write: WritePhase,
    pub delete: DeletePhase,
}

/// A phase begins when all objects of the one before are gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DeletePhase {
    /// While the home still exists.
    Early,
    WithHome,
    /// When the home is gone.
    Late,
}

impl ParentKind {
    pub fn api(&self) -> &ApiKind {
        &self.resource.kind
    }

    pub fn is_namespace(&self) -> bool {
        *self.api() == NAMESPACE
    }

    pub fn is_declared(&self) -> bool {
        self.declaration.is_some()
    }

    /// A finalizer that nobody removes would keep a Deployment's Pods running, or a namespace from ever going.
    pub fn takes_finalizer(&self) -> bool {
        !self.api().is_of_kubernetes()
    }

    pub fn records_creator(&self) -> bool {
        self.declaration.as_ref().is_none_or(|declared| self.derives && declared.reads_creator)
    }

    /// Every replica keeps its parents in a cache.
    pub fn is_watched(&self) -> bool {
        self.derives || !self.is_declared()
    }

    pub fn is_former(&self) -> bool {
        self.declaration.as_ref().is_some_and(|declared| declared.is_former)
    }

    /// The label selector that narrows a list of its parents.
    pub fn label_query(&self) -> Option<String> {
        self.declaration.as_ref()?.selector.query()
    }

    /// Not every object of a declared kind is a parent. A namespace that is not known counts as selected.
    pub fn selects(&self, object: &Value, inputs: &Inputs) -> bool {
        let Some(Declaration { selector, namespace_selector, .. }) = &self.declaration else { return true };
        let namespace = self.namespace_of(object);
        let has_labels = |name: &str| match self.is_namespace() {
            true => namespace_selector.matches(object),
            false => inputs
                .found(&NAMESPACE.named(None, name))
                .is_none_or(|found| namespace_selector.matches(found)),
        };
        selector.matches(object)
            && namespace.is_none_or(|name| {
                !name.starts_with("kube-") && (namespace_selector.is_empty() || has_labels(name))
            })
    }

    /// Like `selects`, and nothing in Trellis's own namespace is a parent either.
    pub fn gives_companions_to(&self, object: &Value, context: &Context) -> bool {
        let is_own = self.is_declared() && self.namespace_of(object) == Some(context.own_namespace);
        !is_own && self.selects(object, context.inputs)
    }

    /// The namespace that a parent is in, or that it is.
    pub fn namespace_of<'a>(&self, object: &'a Value) -> Option<&'a str> {
        if self.is_namespace() { Some(object.name()) } else { object.namespace().filter(|_| self.namespaced) }
    }

    /// Everything that belongs with a defaulted parent.
    pub fn derive(&self, parent: &Value, context: &Context) -> Desired {
        if self.derives && self.has_companions() && self.hooks.has_companions(parent) {
            self.generate(parent, context)
        } else {
            Desired::default()
        }
    }

    /// Two versions of a parent surely have the same companions. This shows without deriving them.
    pub fn derives_alike(&self, one: &ParentObject, other: &ParentObject) -> bool {
        let fields = self.hooks.generator_fields().filter(|_| !self.has_defined_companions());
        let picked = fields.and_then(|fields| pick(one.text(), fields).zip(pick(other.text(), fields)));
        picked.is_some_and(|(one, other)| one == other)
    }

    /// What the generators give, even if the parent is to have no companions at present.
    pub fn generate(&self, parent: &Value, context: &Context) -> Desired {
        let mut desired = Desired { has_all_definitions: true, ..Desired::default() };
        desired.is_unselected = !self.gives_companions_to(parent, context);
        for generator in &self.generators {
            generator.generate(self, parent, context, &mut desired);
        }
        ordering::assign_ranks(&mut desired.companions);
        for companion in &mut desired.companions {
            if let Some(order) = self.order_of(&companion.id.kind, &companion.definition) {
                companion.phase = order.write;
            }
        }
        desired
    }

    fn order_of(&self, kind: &ApiKind, definition: &str) -> Option<&Order> {
        let applies =
            |order: &&Order| order.kind == *kind && order.definition.is_none_or(|only| only == definition);
        self.conventions.orders.iter().find(applies)
    }

    pub fn delete_phase(&self, marked: &Value) -> DeletePhase {
        let order = self.order_of(&ObjectRef::of(marked).kind, marks::definition_of(marked));
        order.map_or(DeletePhase::WithHome, |order| order.delete)
    }

    /// A parent or a companion is marked to outlive the parent.
    pub fn is_kept(&self, object: &Value) -> bool {
        object.flag(marks::KEEP) || self.conventions.keep_annotations.iter().any(|key| object.flag(key))
    }

    /// This object is one of the policies that isolate a home.
    pub fn isolates(&self, object: &Value) -> bool {
        let isolation = self.home.as_ref().and_then(|home| home.isolation);
        marks::parent_of(object).is_some() && isolation == Some(marks::definition_of(object))
    }

    /// This object's built-in group is switched off, so another controller may own it now.
    pub fn disowns(&self, marked: &Value) -> bool {
        self.groups.iter().any(|group| !group.is_on && group.definition == marks::definition_of(marked))
    }

    /// Some built-in group or definition gives objects to parents of this kind, or did.
    pub fn has_companions(&self) -> bool {
        self.generators.iter().any(|generator| generator.has_output())
    }

    /// A user's definition gives objects to parents of this kind, or did.
    pub fn has_defined_companions(&self) -> bool {
        self.generators.iter().any(|generator| generator.is_users() && generator.has_output())
    }

    /// The finalizers on this parent that are Trellis's to remove.
    pub fn held_finalizers(&self, parent: &Value) -> Vec<&'static str> {
        let ours = [Some(FINALIZER), self.hooks.shared_finalizer(self, parent)];
        ours.into_iter().flatten().filter(|finalizer| parent.has_finalizer(finalizer)).collect()
    }

    pub fn others_finalizers<'a>(&self, parent: &'a Value) -> Vec<&'a str> {
        let held = self.held_finalizers(parent);
        let all = parent.items("/metadata/finalizers").iter().filter_map(Value::as_str);
        all.filter(|finalizer| !held.contains(finalizer)).collect()
    }

    /// The merge patch that removes Trellis's finalizers, and no others. `None` if there are none.
    pub fn finalizer_removal(&self, parent: &Value) -> Option<Value> {
        let is_held = !self.held_finalizers(parent).is_empty();
        is_held.then(|| json!({"metadata": {"finalizers": self.others_finalizers(parent)}}))
    }

    /// The merge patch that gives a stored parent what admission would have: its finalizer, and any field
    /// that its companions depend on. `None` if it lacks nothing.
    pub fn preparation(&self, parent: &Value) -> Option<Value> {
        let mut patch = self.hooks.backfill(parent);
        if let Some(missing) =
            self.hooks.finalizer(self, parent).filter(|wanted| !parent.has_finalizer(wanted))
        {
            let finalizers: Value =
                parent.items("/metadata/finalizers").iter().cloned().chain([missing.into()]).collect();
            set(patch.get_or_insert_default(), &["metadata", "finalizers"], finalizers);
        }
        patch
    }
}
