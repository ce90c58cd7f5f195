//! Parents and contexts for unit tests.

use serde_json::{Value, json};

use super::{Apis, Companion, Context, Derivation, Facts, Owner, ParentKey, derive, marks};
use crate::{
    config::Config,
    kinds::{Kind, gardener_project, infrastructure, kubexcloud_project, shoot},
    object::{ApiKind, ObjectRef},
};

pub struct Case {
    pub kind: &'static Kind,
    pub parent: Value,
    pub facts: Facts,
    key: ParentKey,
    home: String,
    config: Config,
    serves_all: bool,
}

impl Apis for Case {
    fn serves(&self, kind: &ApiKind) -> bool {
        self.serves_all || matches!(kind.group(), "" | "apps" | "networking.k8s.io")
    }

    fn is_namespaced(&self, _: &ApiKind) -> Option<bool> {
        None
    }
}

impl Case {
    fn new(kind: &'static Kind, namespace: Option<&str>, name: &str, home: String, spec: Value) -> Self {
        let parent =
            kind.api.object(namespace, name, json!({"metadata": {"uid": "parent-uid"}, "spec": spec}));
        let (key, config) = (ParentKey::of(kind, &parent), Config::parse("", None).unwrap());
        Self { kind, parent, facts: Facts::new(), key, home, config, serves_all: false }
    }

    pub fn kubexcloud(name: &str) -> Self {
        Self::new(&kubexcloud_project::KIND, None, name, format!("kxc-proj-{name}"), json!({}))
    }

    pub fn gardener(name: &str) -> Self {
        let home = format!("garden-{name}");
        Self::new(&gardener_project::KIND, None, name, home.clone(), json!({"namespace": home}))
    }

    /// Shoot `web` of Project `dev`.
    pub fn shoot(mut spec: Value) -> Self {
        spec["provider"] = json!({"type": "aws"});
        Self::new(&shoot::KIND, Some("garden-dev"), "web", "shoot--dev--web".into(), spec)
    }

    pub fn infrastructure(provider: &str) -> Self {
        let home = "shoot--dev--web";
        Self::new(&infrastructure::KIND, Some(home), "web", home.into(), json!({"type": provider}))
    }

    pub fn configured(self, yaml: &str) -> Self {
        Self { config: Config::parse(yaml, None).unwrap(), ..self }
    }

    pub fn serving_all(self) -> Self {
        Self { serves_all: true, ..self }
    }

    pub fn with(mut self, object: Value) -> Self {
        self.facts.insert(ObjectRef::of(&object), Some(object));
        self
    }

    pub fn owner(&self) -> Owner<'_> {
        Owner { kind: self.kind, key: &self.key, object: &self.parent, home: Some(&self.home) }
    }

    pub fn derive(&self) -> Derivation {
        let context = Context {
            config: &self.config,
            own_namespace: "trellis-system",
            apis: self,
            project: Some("dev"),
            cluster_identity: Some("my-garden"),
            facts: &self.facts,
        };
        derive(self.kind, &self.parent, &context)
    }

    /// The first of its kind.
    pub fn companion(&self, kind: &str) -> Companion {
        let derivation = self.derive();
        let found = derivation.companions.iter().find(|companion| companion.id.kind.kind == kind);
        found.unwrap_or_else(|| panic!("no {kind} in {derivation:?}")).clone()
    }

    pub fn confirmed(&self, kind: &str) -> Value {
        marks::confirmed(&self.companion(kind), self.kind, &self.parent)
    }
}
