//! Parents and inputs for the built-in generators' tests.

use std::sync::Arc;

use serde_json::{Value, json};

use super::gardener::{
    infrastructure,
    project::{self, lookup},
    shoot::{self, companions::identity},
};
use crate::{
    base::{ApiKind, Apis, ObjectRef, yaml},
    builtin::{BuiltinKind, Settings},
    model::{Companion, Context, Desired, Inputs, Question, marks},
};

pub struct Case {
    pub parent: Value,
    kind: &'static BuiltinKind,
    existing: Vec<Value>,
    settings: Arc<Settings>,
    serves_all: bool,
}

impl Apis for Case {
    fn serves(&self, kind: &ApiKind) -> bool {
        self.serves_all || kind.is_of_kubernetes()
    }

    fn is_namespaced(&self, _: &ApiKind) -> Option<bool> {
        None
    }
}

impl Case {
    fn new(kind: &'static BuiltinKind, namespace: Option<&str>, name: &str, spec: Value) -> Self {
        let parent = kind.resource.kind.object(
            namespace,
            name,
            json!({"metadata": {"uid": "parent-uid"}, "spec": spec}),
        );
        let existing = vec![identity::config_map("kube-system", "my-garden", "seed")];
        Self { kind, parent, existing, settings: Arc::default(), serves_all: false }.configured("{}")
    }

    pub fn gardener(name: &str) -> Self {
        Self::new(&project::KIND, None, name, json!({"namespace": format!("garden-{name}")}))
    }

    /// Shoot `web` of Project `dev`.
    pub fn shoot(mut spec: Value) -> Self {
        spec["provider"] = json!({"type": "aws"});
        Self::new(&shoot::KIND, Some("garden-dev"), "web", spec)
    }

    pub fn infrastructure(provider: &str) -> Self {
        Self::new(&infrastructure::KIND, Some("shoot--dev--web"), "web", json!({"type": provider}))
    }

    pub fn configured(self, settings: &str) -> Self {
        let settings = serde_json::from_value(yaml::parse(settings).unwrap().remove(0).value).unwrap();
        Self { settings: Arc::new(Settings { derive: true, ..settings }), ..self }
    }

    pub fn serving_all(self) -> Self {
        Self { serves_all: true, ..self }
    }

    pub fn with(mut self, object: Value) -> Self {
        self.existing.push(object);
        self
    }

    fn evaluate(&self) -> (Desired, Inputs) {
        let mut inputs = Inputs::default();
        lookup::assume("garden-dev", "dev", &mut inputs);
        self.existing.iter().for_each(|object| inputs.add(object.clone()));
        let context = Context { own_namespace: "trellis-system", apis: self, inputs: &inputs };
        (self.kind.entry(&self.settings).derive(&self.parent, &context), inputs)
    }

    pub fn derive(&self) -> Desired {
        self.evaluate().0
    }

    pub fn asks_for(&self, id: ObjectRef) -> bool {
        self.evaluate().1.take_questions().contains(&Question::Object(id))
    }

    /// The first of its kind.
    pub fn companion(&self, kind: &str) -> Companion {
        let desired = self.derive();
        let found = desired.companions.iter().find(|companion| companion.id.kind.kind == kind);
        found.unwrap_or_else(|| panic!("no {kind} in {desired:?}")).clone()
    }

    pub fn confirmed(&self, kind: &str) -> Value {
        marks::confirmed(&self.companion(kind), &self.kind.entry(&self.settings), &self.parent)
    }
}
