//! What must hold in the cluster, by the model alone.

use serde_json::Value;

use super::{
    is_marked,
    world::{KINDS, PROJECTS, World, home_of},
};
use crate::{
    harness::{fixtures::with, *},
    support::*,
};

/// This holds at every moment, so it fails at once.
pub fn nothing_is_lost(cluster: &Cluster, world: &World) {
    for (path, made) in &world.precious {
        let now = cluster.get(path).unwrap_or_else(|| panic!("{path} was deleted"));
        assert!(uid(&now) == uid(made) && !is_deleting(&now), "{path} was deleted or remade");
        for (key, value) in made["data"].as_object().into_iter().flatten() {
            assert_eq!(now["data"][key], *value, "{path} lost a value");
        }
    }
}

/// The bindings in a Project's home that name someone for whom no definition gives them.
pub fn unrevoked(cluster: &Cluster, world: &World, project: &Value) -> Vec<String> {
    let home = home_of(project["metadata"]["name"].as_str().unwrap());
    let is_derived = |found: &Value| {
        let mut given = world.defined().filter(|one| one.matches(project)).map(|one| one.object(Some(&home)));
        given.any(|wanted| path_of(&wanted) == path_of(found) && wanted["subjects"] == found["subjects"])
    };
    let bindings = cluster.list(ROLE_BINDING.within(&home));
    let granting =
        bindings.iter().filter(|found| is_marked(found) || found["subjects"].to_string().contains("user-"));
    granting.filter(|found| !is_derived(found)).map(path_of).collect()
}

/// This holds once Trellis has done its work. The error says what does not hold yet.
pub fn has_settled(cluster: &Cluster, trellis: &Replica, world: &World) -> Result<(), String> {
    let (mut failed, mut paused, mut kept) = (Vec::new(), 0, 0);
    for name in PROJECTS {
        let Some(project) = cluster.get(KUBEXCLOUD_PROJECT.named(name)) else {
            kept += usize::from(cluster.get(NAMESPACE.named(&home_of(name))).is_some());
            let bindings = cluster.list(ROLE_BINDING.within(&home_of(name)));
            require(!Value::from(bindings).to_string().contains(r#""name":"user-"#), || {
                format!("a grant outlives {name}")
            })?;
            continue;
        };
        paused += usize::from(annotation(&project, PAUSED).is_some());
        let (expected, said) =
            (expected_reason(cluster, world, &project)?, condition(&project, "CompanionsReady"));
        require(said["reason"] == expected, || format!("{name} should be {expected}, but says {said}"))?;
        failed.extend((expected == "Failed").then(|| format!("Project.cloud.kubexcloud.com/{name}")));
    }
    let gauges = [
        ("leader", 1),
        ("parents_failing", failed.len()),
        ("parents_paused", paused),
        ("kept_namespaces", kept),
    ];
    for (gauge, expected) in gauges {
        let value = trellis.metric(&format!("trellis_{gauge}"), &[]);
        require(value == expected as f64, || format!("{gauge} is {value}, not {expected}"))?;
    }
    let status: Value = serde_json::from_str(&cluster.trellis(&["status", "-o", "json"], "").ok()).unwrap();
    let shown = status["parents"].as_array().unwrap().iter().filter(|parent| parent["state"] == "failed");
    require(shown.map(|parent| &parent["parent"]).eq(&failed), || {
        format!("{failed:?} fail, but status says {status}")
    })
}

/// Checks the objects in the home, and returns the reason that the condition must give for them.
fn expected_reason(cluster: &Cluster, world: &World, project: &Value) -> Result<&'static str, String> {
    let home = home_of(project["metadata"]["name"].as_str().unwrap());
    let is_paused = annotation(project, PAUSED).is_some();
    let left = unrevoked(cluster, world, project);
    let may_revoke = world.defined().any(|one| KINDS[one.slot] == ROLE_BINDING);
    require(left.is_empty() || !may_revoke, || format!("{left:?} are still in force"))?;

    let (mut fails, mut lags) = (!left.is_empty(), false);
    for definition in world.defined() {
        let wanted = definition.matches(project).then(|| definition.object(Some(&home)));
        let is_its =
            |found: &Value| annotation(found, "trellis.garden/definition") == Some(&definition.mark());
        for found in cluster.list(KINDS[definition.slot].within(&home)) {
            let is_wanted = wanted.as_ref().is_some_and(|wanted| path_of(wanted) == path_of(&found));
            require(is_paused || is_wanted || !is_its(&found), || {
                format!("{} is left over", path_of(&found))
            })?;
        }
        let Some(wanted) = wanted else { continue };
        let found = cluster.get(path_of(&wanted)).unwrap_or_default();
        let is_bound =
            annotation(&found, "trellis.garden/parent-uid") == Some(uid(project)) && !is_pending(&found);
        if definition.clashes_with(&found) {
            fails = true;
        } else if with(found.clone(), wanted.clone()) != found || !is_its(&found) || !is_bound {
            require(is_paused, || format!("{} is not as derived: {found}", path_of(&wanted)))?;
            lags = true;
        }
    }
    require(cluster.get(NETWORK_POLICY.at(&home, POLICY)).is_some(), || format!("{home} is open"))?;
    Ok(match (fails, lags) {
        (true, _) => "Failed",
        (false, true) => "Paused",
        (false, false) => "Ready",
    })
}

pub fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise()) }
}
