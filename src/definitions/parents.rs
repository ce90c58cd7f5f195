//! Kinds that the configuration declares as parents, and their homes. Doc comments on keys become the reference.

use std::{collections::BTreeSet, sync::Arc};

use json_patch::PatchOperation;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Common, Definitions, placement,
    reader::{Place, Reader, Reads, Stop},
    view::{Sight, View},
};
use crate::{
    base::{ApiKind, NAMESPACE, NAMESPACES, Resource, Selector, Verdict, Violation},
    cel::{Expression, Fault, Variable},
    model::{
        Companion, Context, Conventions, Declaration, DefinitionProblem, Desired, Evidence, Generator, Home,
        Mode, Observed, ParentHooks, ParentKind, Permission, Policy, PrunePolicy, ReviewInput, Status,
    },
};

/// In the marks of a declared parent's homes.
const HOMES: &str = "builtin:homes";
const MAX_HOMES: usize = 100;

static NO_CONVENTIONS: Conventions = Conventions { keep_annotations: &[], former_managers: &[], orders: &[] };

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct DeclaredParent {
    /// `<Kind>.<group>`, such as `Team.acme.example` or `Deployment.apps`. A core kind has no group.
    pub kind: String,
    /// The API version in which expressions see it.
    #[serde(default = "first_version")]
    pub version: String,
    /// The kind's plural, where it is irregular.
    pub resource: Option<String>,
    /// `true`: its objects have no namespace. Trellis knows this of Kubernetes's own kinds.
    #[serde(default)]
    pub cluster_scoped: bool,
    /// Only objects with these labels are parents.
    #[serde(default)]
    pub selector: Selector,
    /// Only objects in namespaces with these labels are parents.
    #[serde(default)]
    pub namespace_selector: Selector,
    /// A CEL list of the namespaces to create for each parent. Without it, companions go to the parent's own namespace.
    pub homes: Option<Expression>,
    /// Existing namespaces with these labels may become homes. They are kept when their parent is deleted.
    pub adopt: Option<Selector>,
    /// `Ignore`: admit parents while Trellis is down, and give them their companions afterwards.
    #[serde(default)]
    pub failure_policy: FailurePolicy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum FailurePolicy {
    #[default]
    Fail,
    Ignore,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct FormerParent {
    /// As it stood under `parents`.
    pub kind: String,
    /// As it stood under `parents`.
    #[serde(default = "first_version")]
    pub version: String,
    /// As it stood under `parents`.
    pub resource: Option<String>,
    /// As it stood under `parents`.
    #[serde(default)]
    pub cluster_scoped: bool,
}

fn first_version() -> String {
    "v1".into()
}

impl DeclaredParent {
    pub fn api(&self) -> ApiKind {
        ApiKind::from_id(&self.kind, &self.version)
    }

    pub fn is_namespaced(&self) -> bool {
        !self.cluster_scoped && !self.api().is_cluster_scoped()
    }
}

impl From<&FormerParent> for DeclaredParent {
    fn from(FormerParent { kind, version, resource, cluster_scoped }: &FormerParent) -> Self {
        Self {
            kind: kind.clone(),
            version: version.clone(),
            resource: resource.clone(),
            cluster_scoped: *cluster_scoped,
            ..Self::default()
        }
    }
}

impl Definitions<'_> {
    /// The catalog's entries for declared kinds, before the definitions, rules and defaults are added to them.
    pub fn kinds(self, mode: Mode, derive: bool) -> Vec<ParentKind> {
        let is_declared = |id: &str| self.parents.iter().any(|parent| parent.kind == id);
        let implied =
            DeclaredParent { kind: NAMESPACE.id(), version: first_version(), ..DeclaredParent::default() };
        let is_implied = self.named_parents().any(|id| id == implied.kind) && !is_declared(&implied.kind);
        let current = self
            .parents
            .iter()
            .chain(is_implied.then_some(&implied))
            .map(|parent| self.kind(parent, mode, derive));
        let former = self.former_parents.iter().filter(|former| !is_declared(&former.kind));
        current
            .chain(
                former.map(|former| ParentKind {
                    is_admitted: false,
                    ..self.kind(&former.into(), mode, false)
                }),
            )
            .collect()
    }

    /// The `parent` of each definition, rule and default.
    pub(super) fn named_parents(&self) -> impl Iterator<Item = &str> {
        let named =
            self.companions.iter().map(|one| &one.parent).chain(self.rules.iter().map(|one| &one.parent));
        named.chain(self.defaults.iter().map(|one| &one.parent)).map(String::as_str)
    }

    /// Each expression that is evaluated for parents of this kind.
    fn expressions_for<'e>(&'e self, parent: &'e DeclaredParent) -> impl Iterator<Item = &'e Expression> {
        let of_companions =
            self.companions.iter().filter(|one| one.parent == parent.kind).flat_map(|one| one.expressions());
        let of_rules =
            self.rules.iter().filter(|one| one.parent == parent.kind).flat_map(|one| one.expressions());
        let of_defaults =
            self.defaults.iter().filter(|one| one.parent == parent.kind).flat_map(|one| one.expressions());
        of_companions
            .chain(of_rules)
            .chain(of_defaults)
            .map(|(_, expression)| expression)
            .chain(&parent.homes)
    }

    fn kind(self, parent: &DeclaredParent, mode: Mode, derive: bool) -> ParentKind {
        let has_definitions = self.companions.iter().any(|definition| definition.parent == parent.kind);
        let home = Home {
            is_written: true,
            evidence: |_, _| Evidence::None,
            adopt: parent.adopt.clone(),
            claiming_labels: &[],
            claiming_annotations: &[],
            residents: None,
            isolation: None,
            is_closed_to_tenants: false,
        };
        ParentKind {
            id: parent.kind.clone(),
            resource: Resource::new(parent.api(), parent.resource.as_deref()),
            namespaced: parent.is_namespaced(),
            is_admitted: true,
            derives: derive && (has_definitions || parent.homes.is_some()),
            mode,
            declaration: Some(Declaration {
                selector: parent.selector.clone(),
                namespace_selector: parent.namespace_selector.clone(),
                fails_open: parent.failure_policy == FailurePolicy::Ignore,
                reads_creator: Reads::of(self.expressions_for(parent), self.inputs).has(Variable::Creator),
                is_former: self.former_parents.iter().any(|former| former.kind == parent.kind),
            }),
            home: parent.homes.as_ref().map(|_| home),
            groups: Vec::new(),
            conventions: &NO_CONVENTIONS,
            own_policy: Box::new(Declared),
            added_policies: Vec::new(),
            generators: vec![Box::new(Homes { list: parent.homes.clone(), common: self.common() })],
            hooks: Box::new(Declared),
        }
    }
}

/// A declared kind brings no defaults and no rules, since its own schema has those.
struct Declared;

impl Policy for Declared {
    fn add_defaults(&self, _: &ReviewInput, _: &mut Vec<PatchOperation>) -> Result<(), Violation> {
        Ok(())
    }

    fn validate(&self, _: &ReviewInput) -> Verdict {
        Verdict::default()
    }
}

impl ParentHooks for Declared {
    /// The rest of the status, `observedGeneration` included, is another controller's.
    fn status(&self, observed: &Observed, status: &mut Status) {
        if observed.desired.is_unselected {
            status.remove_condition(crate::model::condition::READY);
        }
    }
}

/// Says where a declared parent's companions go, and gives the Namespaces for that.
struct Homes {
    list: Option<Expression>,
    common: Arc<Common>,
}

impl Homes {
    fn names(list: &Expression, reader: &mut Reader) -> Result<Vec<String>, Stop> {
        let mut scope = reader.scope(list.first_fields(Variable::Inputs), Sight::Public)?;
        let given = scope
            .json(list)
            .map_err(|message| reader.blame(Fault::new("homes", message), &scope, Sight::Public))?;
        let items = match given {
            Value::Null => Vec::new(),
            Value::Array(items) => items,
            one => vec![one],
        };
        if items.len() > MAX_HOMES {
            return Err(Fault::new(
                "homes",
                format!("it gives {} namespaces, and a parent may have {MAX_HOMES}", items.len()),
            )
            .into());
        }
        let name = |item: &Value| {
            let name = item.as_str().ok_or_else(|| Fault::new("homes", "must give a list of strings"))?;
            placement::check_name(&NAMESPACE, name).map_err(|message| Fault::new("homes", message))?;
            Ok(name.to_owned())
        };
        let (mut names, mut seen) =
            (items.iter().map(name).collect::<Result<Vec<_>, Fault>>()?, BTreeSet::new());
        names.retain(|name| seen.insert(name.clone()));
        Ok(names)
    }
}

impl Generator for Homes {
    fn generate(&self, kind: &ParentKind, parent: &Value, context: &Context, desired: &mut Desired) {
        let namespace = kind.namespace_of(parent);
        let names = match &self.list {
            _ if desired.is_unselected => Ok(Vec::new()),
            None => return desired.homes = Some(namespace.into_iter().map(Into::into).collect()),
            Some(list) => {
                let (view, place) = (View::recorded(parent, None), Place { namespace, ..Place::default() });
                Self::names(list, &mut Reader::new(&view, &self.common.inputs, context.inputs, place))
            }
        };
        match names {
            Ok(names) => {
                desired.settled.insert(HOMES.into(), PrunePolicy::Prune);
                desired.companions.extend(
                    names.iter().map(|name| Companion::new(HOMES, NAMESPACE.object(None, name, json!({})))),
                );
                desired.homes = Some(names);
            }
            Err(stop @ (Stop::Absent { .. } | Stop::NotFetched | Stop::Wait(_))) => {
                let problem = DefinitionProblem::new(HOMES, format!("its homes wait: {stop}"));
                let ends_grants = matches!(stop, Stop::Absent { is_computed: true, .. });
                desired.waiting.push(DefinitionProblem { ends_grants, ..problem });
            }
            Err(stop) => {
                desired.fail_whole(stop.to_string());
                match (desired.failed.last_mut(), stop) {
                    (Some(problem), Stop::Unread(_)) => problem.is_transient = true,
                    (Some(problem), _) => (problem.field, problem.ends_grants) = ("homes".into(), true),
                    (None, _) => {}
                }
            }
        }
    }

    fn writes(&self) -> Vec<Resource> {
        self.list.iter().map(|_| NAMESPACES).collect()
    }

    fn further_permissions(&self) -> Vec<Permission> {
        Vec::new()
    }

    fn is_users(&self) -> bool {
        true
    }
}
