//! Companions stay right after the create has returned, and no namespace is lost.

/// Runs each scenario for a built-in kind and for a declared one.
macro_rules! for_both_sorts {
    ($($scenario:ident),*) => {$(
        mod $scenario {
            #[test]
            fn built_in() {
                super::$scenario(crate::lifecycle::Sort::BuiltIn);
            }

            #[test]
            fn declared() {
                super::$scenario(crate::lifecycle::Sort::Declared);
            }
        }
    )*};
}

mod adoption;
mod cilium;
mod extension;
mod kept;
mod model;
mod races;
mod random;
mod release;
mod repair;
mod resilience;
mod restore;
mod rivals;
mod sweep;

use serde_json::{Value, json};

use crate::{
    harness::{fixtures::*, *},
    support::*,
};

/// The kubexcloud Project, or a declared kind that is configured to get the same home and policy.
#[derive(Clone, Copy)]
enum Sort {
    BuiltIn,
    Declared,
}

impl Sort {
    fn kind(self) -> Kind {
        match self {
            Self::BuiltIn => KUBEXCLOUD_PROJECT,
            Self::Declared => TEAM,
        }
    }

    fn id(self) -> String {
        format!("{}.{}", self.kind().kind, self.kind().api_version.split_once('/').unwrap().0)
    }

    fn parent(self, name: &str) -> Value {
        match self {
            Self::BuiltIn => kubexcloud_project(name),
            Self::Declared => team(name, &[]),
        }
    }

    /// Adds the CRD, and gives the values.
    fn prepare(self, cluster: &Cluster) -> Value {
        let Self::Declared = self else { return brisk(json!({})) };
        cluster.add_crd(&example("teams/crd.yaml"));
        let spec = json!({"spec": {"podSelector": {}, "ingress": [{"from": [{"podSelector": {}}]}]}});
        let homes = "['kxc-proj-' + object.metadata.name]";
        brisk(json!({
            "parents": [{"kind": self.id(), "clusterScoped": true, "homes": homes, "adopt": {"matchLabels": {"app": "kxc"}}}],
            "companions": {"isolation": {"parent": self.id(), "object": with(object(NETWORK_POLICY, None, POLICY), spec)}},
        }))
    }
}
