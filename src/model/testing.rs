//! A made-up kind, `Team.example.com`, and a cluster in memory, for the planners' tests.
//!
//! A Team gets, by name: the home `team-dev`, the policy `isolation`, the claim `host` with its `route`,
//! the ConfigMap `note`, the RoleBinding `lead` and the `delivery`, which refers to the others.

use std::time::Duration;

use json_patch::PatchOperation;
use serde_json::{Value, json};

use super::plan::repair::{Situation, Verified};
use crate::{
    base::{
        ApiKind, Apis, CONFIG_MAP, GRANTS, NAMESPACE, NETWORK_POLICY, Object, ObjectRef, Resource, SERVICE,
        Verdict, Violation,
    },
    model::{
        Companion, Context, Conventions, DeletePhase, Desired, Evidence, Generator, Home, Inputs, Mode,
        Order, Parent, ParentHooks, ParentKey, ParentKind, Permission, Policy, PrunePolicy, ReviewInput,
        Step, WritePhase, marks,
    },
};

pub const NOW: &str = "2026-01-01T12:00:00Z";
const TEAM: ApiKind = ApiKind::fixed("example.com/v1", "Team");
pub const MEMBER: ApiKind = ApiKind::fixed("example.com/v1", "Member");
const DELIVERY: ApiKind = ApiKind::fixed("example.com/v1", "Delivery");

static CONVENTIONS: Conventions = Conventions {
    keep_annotations: &["example.com/keep"],
    former_managers: &["old-operator"],
    orders: &[
        Order { kind: DELIVERY, definition: None, write: WritePhase::Refer, delete: DeletePhase::Early },
        Order {
            kind: CONFIG_MAP,
            definition: Some("builtin:routing"),
            write: WritePhase::Claim,
            delete: DeletePhase::Late,
        },
    ],
};

struct Team;

impl ParentHooks for Team {}

impl Policy for Team {
    fn add_defaults(&self, _: &ReviewInput, _: &mut Vec<PatchOperation>) -> Result<(), Violation> {
        Ok(())
    }

    fn validate(&self, _: &ReviewInput) -> Verdict {
        Verdict::default()
    }
}

impl Generator for Team {
    fn generate(&self, _: &ParentKind, _: &Value, context: &Context, desired: &mut Desired) {
        let home = Some("team-dev");
        let binding =
            json!({"roleRef": {"kind": "ClusterRole", "name": "view"}, "subjects": [{"name": "lead"}]});
        let objects = [
            (
                "builtin:namespace",
                NAMESPACE.object(None, "team-dev", json!({"metadata": {"labels": {"team": "dev"}}})),
            ),
            (
                "builtin:isolation",
                NETWORK_POLICY.object(home, "isolation", json!({"spec": {"ingress": [{"from": [1]}]}})),
            ),
            ("builtin:routing", CONFIG_MAP.object(Some(context.own_namespace), "host", json!({}))),
            ("builtin:routing", SERVICE.object(home, "route", json!({}))),
            ("notes", CONFIG_MAP.object(home, "note", json!({"data": {"key": "ours"}}))),
            ("leads", GRANTS[2].kind.object(home, "lead", binding)),
            ("builtin:delivery", DELIVERY.object(home, "delivery", json!({}))),
        ];
        desired.homes = home.map(|home| vec![home.into()]);
        for (definition, object) in objects {
            desired.settled.insert(definition.into(), PrunePolicy::Prune);
            desired.companions.push(Companion::new(definition, object));
        }
    }

    fn writes(&self) -> Vec<Resource> {
        Vec::new()
    }

    fn has_output(&self) -> bool {
        true
    }

    fn further_permissions(&self) -> Vec<Permission> {
        Vec::new()
    }

    fn is_users(&self) -> bool {
        false
    }
}

impl Apis for Team {
    fn serves(&self, _: &ApiKind) -> bool {
        true
    }

    fn is_namespaced(&self, _: &ApiKind) -> Option<bool> {
        None
    }
}

pub fn team_kind() -> ParentKind {
    ParentKind {
        id: "Team.example.com".into(),
        resource: Resource::of(TEAM, "teams"),
        namespaced: false,
        is_admitted: true,
        derives: true,
        mode: Mode::Enforce,
        declaration: None,
        home: Some(Home {
            is_written: true,
            evidence: |_, namespace| {
                if namespace.label("team").is_some() { Evidence::Strong } else { Evidence::None }
            },
            adopt: None,
            claiming_labels: &["team"],
            claiming_annotations: &[],
            residents: Some(MEMBER),
            isolation: Some("builtin:isolation"),
            is_closed_to_tenants: false,
        }),
        groups: Vec::new(),
        conventions: &CONVENTIONS,
        own_policy: Box::new(Team),
        added_policies: Vec::new(),
        generators: vec![Box::new(Team)],
        hooks: Box::new(Team),
    }
}

pub fn context(inputs: &Inputs) -> Context<'_> {
    Context { own_namespace: "trellis-system", apis: &Team, inputs }
}

pub fn with(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

pub fn annotated(key: &str, value: impl Into<Value>) -> Value {
    json!({"metadata": {"annotations": {key: value.into()}}})
}

/// Each step as `Action name`, with what it requires in brackets.
pub fn summary<'a>(steps: impl IntoIterator<Item = &'a Step>) -> String {
    let line = |step: &Step| {
        let requires: String = step.requires.iter().map(|id| format!("[{}]", id.name)).collect();
        format!("{:?} {}{requires}", step.action, step.id.name)
    };
    steps.into_iter().map(line).collect::<Vec<_>>().join(", ")
}

/// The Team `dev`, and what exists.
pub struct World {
    pub kind: ParentKind,
    pub object: Value,
    pub desired: Desired,
    pub inputs: Inputs,
    pub verified: Verified,
    key: ParentKey,
}

impl World {
    /// Nothing exists.
    pub fn new() -> Self {
        let (kind, inputs) = (team_kind(), Inputs::at(NOW.parse().unwrap()));
        let object = TEAM.object(None, "dev", json!({"metadata": {"uid": "this"}}));
        let desired = kind.derive(&object, &context(&inputs));
        Self {
            key: ParentKey::of(&kind, &object),
            kind,
            object,
            desired,
            inputs,
            verified: Verified::default(),
        }
    }

    /// Every companion is in place.
    pub fn settled() -> Self {
        let mut world = Self::new();
        for companion in world.desired.companions.clone() {
            world.inputs.add(with(
                world.confirmed(&companion.id.name),
                json!({"metadata": {"uid": companion.id.name}}),
            ));
        }
        world
    }

    pub fn parent(&self) -> Parent<'_> {
        Parent::new(&self.kind, &self.key, &self.object, &self.desired)
    }

    pub fn companion(&self, name: &str) -> &Companion {
        self.desired.companions.iter().find(|companion| companion.id.name == name).unwrap()
    }

    pub fn confirmed(&self, name: &str) -> Value {
        marks::confirmed(self.companion(name), &self.kind, &self.object)
    }

    /// As admission wrote it at that time of day, for the request with this UID.
    pub fn pending(&self, name: &str, uid: &str, time: &str) -> Value {
        let time = format!("2026-01-01T{time}Z");
        let object =
            marks::pending(self.companion(name), &self.parent(), None, "tenant", time.parse().unwrap());
        let written = json!([{"manager": "trellis", "operation": "Update", "time": time}]);
        let stored = with(object, json!({"metadata": {"creationTimestamp": time, "managedFields": written}}));
        with(stored, annotated(marks::PARENT_UID, uid))
    }

    pub fn with(mut self, object: Value) -> Self {
        self.inputs.add(object);
        self
    }

    /// Merges `patch` into the object of that name. Null deletes it.
    pub fn changed(mut self, name: &str, patch: Value) -> Self {
        let found = self.inputs.known().find(|found| found.name() == name).unwrap().clone();
        self.inputs.answer(ObjectRef::of(&found), (!patch.is_null()).then(|| with(found, patch)));
        self
    }

    /// The object of that name as a tenant would have made it.
    pub fn tenants(self, name: &str, patch: Value) -> Self {
        let object = with(
            self.companion(name).object.clone(),
            json!({"metadata": {"managedFields": [{"manager": "kubectl"}]}}),
        );
        self.with(with(object, patch))
    }

    pub fn with_parent(mut self, patch: Value) -> Self {
        self.object = with(self.object, patch);
        self
    }

    pub fn undesired(mut self, name: &str) -> Self {
        self.desired.companions.retain(|companion| companion.id.name != name);
        self
    }

    pub fn marked(&self) -> Vec<Value> {
        self.inputs.known().filter(|found| self.parent().has_marked(found)).cloned().collect()
    }

    pub fn situation<'a>(&'a self, marked: &'a [Value]) -> Situation<'a> {
        Situation {
            parent: self.parent(),
            desired: &self.desired,
            marked,
            context: context(&self.inputs),
            grace: Duration::from_secs(120),
            verified: &self.verified,
            lost: &[],
        }
    }
}
