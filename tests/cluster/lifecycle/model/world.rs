//! The model: what the operator has declared, and what tenants have made.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    custom::definition,
    harness::{fixtures::*, *},
    support::*,
};

pub const PROJECTS: [&str; 2] = ["one", "two"];
/// Each slot holds one definition or none. With two for grants, deleting one may leave Trellis its rights.
pub const KINDS: [Kind; 4] = [CONFIG_MAP, SECRET, ROLE_BINDING, ROLE_BINDING];
pub const OBJECT_NAMES: [&str; 2] = ["a", "b"];
/// Valid as a ConfigMap's text and as a Secret's base64.
const THEIRS: &str = "dGhlaXJz";

pub fn home_of(project: &str) -> String {
    format!("kxc-proj-{project}")
}

#[derive(Debug)]
pub struct Definition {
    pub slot: usize,
    pub name: usize,
    pub object: &'static str,
    pub version: usize,
    /// Only Projects with the label `on`.
    pub selects: bool,
    pub retired: bool,
    /// It takes objects with the label `given`.
    pub adopts: bool,
}

impl Definition {
    pub fn new(slot: usize, serial: usize) -> Self {
        Self {
            slot,
            name: serial,
            object: OBJECT_NAMES[0],
            version: serial,
            selects: true,
            retired: false,
            adopts: false,
        }
    }

    pub fn mark(&self) -> String {
        format!("definition-{}", self.name)
    }

    pub fn matches(&self, project: &Value) -> bool {
        !self.retired && (!self.selects || label(project, "on").is_some())
    }

    pub fn object(&self, home: Option<&str>) -> Value {
        let body = match KINDS[self.slot] {
            ROLE_BINDING => {
                binding(ROLE_BINDING, None, CLUSTER_ROLE, "view", &format!("user-{}", self.version))
            }
            _ => json!({"data": {"value": format!("{:04}", self.version)}}),
        };
        let typed = if KINDS[self.slot] == SECRET { with(body, json!({"type": "Opaque"})) } else { body };
        with(typed, object(KINDS[self.slot], home, &format!("{}{}", self.object, self.slot)))
    }

    /// `found` is a tenant's, and writing the definition onto it would lose something.
    pub fn clashes_with(&self, found: &Value) -> bool {
        let differs = found["data"]["value"] == THEIRS
            || found["type"] == "example.com/other"
            || found["roleRef"]["name"] == "edit";
        differs && !(self.adopts && label(found, "given").is_some())
    }
}

pub fn tenants_object(slot: usize, name: &str, home: &str, clashes: bool, given: bool) -> Value {
    let body = match KINDS[slot] {
        ROLE_BINDING => {
            binding(ROLE_BINDING, None, CLUSTER_ROLE, if clashes { "edit" } else { "view" }, "friend")
        }
        SECRET => {
            json!({"data": {"own": THEIRS}, "type": if clashes { "example.com/other" } else { "Opaque" }})
        }
        _ if clashes => json!({"data": {"own": THEIRS, "value": THEIRS}}),
        _ => json!({"data": {"own": THEIRS}}),
    };
    let labels = json!({"metadata": {"labels": {"made-by": "tenant", "given": given.then_some("yes")}}});
    with(with(body, object(KINDS[slot], Some(home), &format!("{name}{slot}"))), labels)
}

pub struct World {
    pub definitions: [Option<Definition>; KINDS.len()],
    pub serial: usize,
    /// Homes and tenants' objects that must survive, by path, as they were made.
    pub precious: BTreeMap<String, Value>,
}

impl World {
    pub fn new() -> Self {
        let definitions = std::array::from_fn(|slot| (slot < 3).then(|| Definition::new(slot, slot)));
        Self { definitions, serial: KINDS.len(), precious: BTreeMap::new() }
    }

    pub fn defined(&self) -> impl Iterator<Item = &Definition> {
        self.definitions.iter().flatten()
    }

    pub fn values(&self) -> Value {
        let entry = |one: &Definition| {
            let keys = json!({
                "retired": one.retired,
                "selector": one.selects.then(|| json!({"matchLabels": {"on": "yes"}})),
                "adopt": one.adopts.then(|| json!({"matchLabels": {"given": "yes"}})),
            });
            with(definition(&one.mark(), KINDS[one.slot], one.object(None)), keys)
        };
        json!({"config": {"companions": self.defined().map(entry).collect::<Value>(), "reconciler": {"leaseDuration": "6s"}}})
    }
}
