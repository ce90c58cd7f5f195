//! Other projects' CRDs: the real ones where they lie beside the checkout, else stand-ins with no schema.

use serde_json::{Value, json};

use super::{
    CILIUM_POLICY, CRD, Client, Cluster, DESTINATION_RULE, ENVOY_FILTER, GATEWAY, INFRASTRUCTURE, Kind,
    MANAGED_RESOURCE, VIRTUAL_SERVICE, eventually, fixtures, shared,
};

#[derive(Clone, Copy, Debug)]
pub enum Crds {
    Cilium,
    Istio,
    ManagedResource,
    /// Gardener's own. Install the chart with `crds.infrastructures=false`.
    Infrastructure,
}

impl Crds {
    fn kinds(self) -> &'static [Kind] {
        match self {
            Self::Cilium => &[CILIUM_POLICY],
            Self::Istio => &[GATEWAY, VIRTUAL_SERVICE, DESTINATION_RULE, ENVOY_FILTER],
            Self::ManagedResource => &[MANAGED_RESOURCE],
            Self::Infrastructure => &[INFRASTRUCTURE],
        }
    }
}

impl Kind {
    pub fn crd_name(self) -> String {
        format!("{}.{}", self.plural, self.api_version.split_once('/').unwrap().0)
    }

    /// A namespaced CRD that takes any content.
    pub fn stand_in(self) -> Value {
        let (group, version) = self.api_version.split_once('/').unwrap();
        let version = json!({
            "name": version,
            "served": true,
            "storage": true,
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
        });
        let names = json!({"kind": self.kind, "plural": self.plural});
        let spec = json!({"group": group, "scope": "Namespaced", "names": names, "versions": [version]});
        fixtures::with(fixtures::object(CRD, None, &self.crd_name()), json!({"spec": spec}))
    }
}

impl Cluster {
    /// Waits until they are served.
    pub fn install_crds(&self, sets: &[Crds]) {
        let create = |kind: &Kind| match shared(&format!("upstream/crds/{}.yaml", kind.crd_name())) {
            Some(file) => {
                let created =
                    self.kubectl(&["create", "--validate=false", "-ojson", "-f", file.to_str().unwrap()], "");
                serde_json::from_str(&created.ok()).unwrap()
            }
            None => self.create(&kind.stand_in()).ok(),
        };
        let created: Vec<Value> = sets.iter().flat_map(|set| set.kinds()).map(create).collect();
        created.iter().for_each(|crd| self.wait_until_served(crd));
    }

    /// Waits until they are gone. Gardener's Infrastructure needs the confirmation first.
    pub fn remove_crds(&self, sets: &[Crds]) {
        for kind in sets.iter().flat_map(|set| set.kinds()) {
            self.delete(CRD.named(&kind.crd_name())).ok();
            self.wait_until_gone(CRD.named(&kind.crd_name()));
        }
    }
}

impl Client {
    pub fn add_crd(&self, crd: &Value) {
        self.wait_until_served(&self.create(crd).ok());
    }

    /// Waits until a CRD's kind is in discovery and can be listed.
    pub fn wait_until_served(&self, crd: &Value) {
        let text = |pointer| crd.pointer(pointer).and_then(Value::as_str).unwrap();
        let root = format!("/apis/{}/{}", text("/spec/group"), text("/spec/versions/0/name"));
        let plural = text("/spec/names/plural");
        self.wait_for(&root, &format!("lists {plural}"), |api| {
            api["resources"]
                .as_array()
                .is_some_and(|all| all.iter().any(|resource| resource["name"] == plural))
        });
        // The version makes it a read from the watch cache, which answers 429 until it is filled.
        let path = format!("{root}/{plural}?resourceVersion=0");
        eventually(&format!("{plural} are served"), || self.request("GET", &path, None).result());
    }
}
