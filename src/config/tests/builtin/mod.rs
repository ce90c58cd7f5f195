//! Each rule group, by tables: a change to a valid object, and exactly what is then refused.

mod aws;
mod components;
mod defaults;
mod projects;
mod properties;
mod shoot;
mod trellis;
mod updates;

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    base::{Object, ObjectRef, Verdict},
    builtin::gardener::project::lookup,
    config::Config,
    model::{Inputs, ParentKind, ParentObject, ReviewInput},
};

const SHOOT: &str = "
apiVersion: core.gardener.cloud/v1beta1
kind: Shoot
metadata: {name: web, namespace: garden-dev, resourceVersion: '7'}
spec:
  cloudProfile: {name: local}
  credentialsBindingName: local
  region: north
  kubernetes: {version: 1.34.3}
  networking: {type: calico, nodes: 10.8.0.0/16}
  provider:
    type: local
    workers: [{name: a, machine: {type: small}, minimum: 1, maximum: 3}]
";
const PROJECT: &str =
    "{apiVersion: core.gardener.cloud/v1beta1, kind: Project, metadata: {name: dev, resourceVersion: '7'}}";
const KUBEXCLOUD: &str = "{apiVersion: cloud.kubexcloud.com/v1alpha1, kind: Project, metadata: {name: dev}}";
const INFRASTRUCTURE: &str = "
apiVersion: extensions.gardener.cloud/v1alpha1
kind: Infrastructure
metadata: {name: web, namespace: shoot--dev--web, resourceVersion: '7'}
spec: {type: local, region: north, secretRef: {name: cloud}}
";
const DELETING: &str = "metadata: {deletionTimestamp: '2030-01-01T00:00:00Z'}";
const POOL: &str = "spec.provider.workers[0]";

fn yaml(text: &str) -> Value {
    let mut documents = crate::base::yaml::parse(text).unwrap_or_else(|error| panic!("{text}: {error}"));
    documents.pop().map_or_else(|| serde_json::json!({}), |document| document.value)
}

/// An object, and the circumstances in which it is admitted.
#[derive(Clone)]
struct Trial {
    object: Value,
    old: Option<Value>,
    project: Option<&'static str>,
    config: &'static str,
}

impl Trial {
    fn of(text: &str) -> Self {
        Self { object: yaml(text), old: None, project: None, config: "" }
    }

    /// Merges `change`, the inside of a flow map, at the field `at`. `null` removes a field.
    fn at(&self, at: &str, change: &str) -> Self {
        let mut changed = self.clone();
        let steps = at.split(['.', '[', ']']).filter(|step| !step.is_empty());
        let target = steps.fold(&mut changed.object, |value, step| match step.parse::<usize>() {
            Ok(index) => &mut value[index],
            Err(_) => &mut value[step],
        });
        json_patch::merge(target, &yaml(&format!("{{{change}}}")));
        changed
    }

    fn with(&self, change: &str) -> Self {
        self.at("", change)
    }

    fn version(&self, version: &str) -> Self {
        self.at("spec.kubernetes", &format!("version: '{version}'"))
    }

    /// What follows is an update of this object.
    fn stored(&self) -> Self {
        Self { old: Some(self.defaulted()), ..self.clone() }
    }

    fn run<R>(&self, call: impl Fn(&ParentKind, &ReviewInput) -> R) -> R {
        let (catalog, api) =
            (Config::parse(self.config, None).unwrap().catalog(), ObjectRef::of(&self.object).kind);
        let tree = |tree| ParentObject::from_tree(std::borrow::Cow::Borrowed(tree));
        let (object, old) = (&tree(&self.object), self.old.as_ref().map(tree));
        let (namespace, mut inputs) = (self.object.namespace().unwrap_or_default(), Inputs::default());
        self.project.inspect(|project| lookup::assume(namespace, project, &mut inputs));
        inputs.resolve_offline(
            &Default::default(),
            |_, _| None,
            |inputs| {
                let input = ReviewInput {
                    old: old.as_ref(),
                    name_entropy: "seed",
                    ..ReviewInput::new(object, namespace, inputs)
                };
                call(catalog.find(api.group(), &api.kind).unwrap(), &input)
            },
        )
    }

    fn defaulted(&self) -> Value {
        self.run(|kind, subject| kind.defaulted(subject)).unwrap()
    }

    fn verdict(&self) -> Verdict {
        self.run(ParentKind::verdict)
    }

    /// `expected` is `<field> <cause>` pairs joined by `, `. Fields under `at` are relative to it.
    #[track_caller]
    fn assert(&self, at: &str, expected: &str) {
        let violations = self.verdict().violations;
        let relative =
            |field: &str| field.strip_prefix(at).unwrap_or(field).trim_start_matches('.').to_owned();
        let pairs = violations
            .iter()
            .map(|found| format!("{} {:?}", relative(&found.field), found.cause).trim().to_owned());
        let expected = expected.split(", ").filter(|pair| !pair.is_empty()).map(String::from);
        assert_eq!(
            pairs.collect::<BTreeSet<_>>(),
            expected.collect(),
            "{violations:#?}\nfor {}",
            self.object
        );
    }

    #[track_caller]
    fn table(&self, at: &str, rows: &[(&str, &str)]) {
        for (change, expected) in rows {
            self.at(at, change).assert(at, expected);
        }
    }
}
