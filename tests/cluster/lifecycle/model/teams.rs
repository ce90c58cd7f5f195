//! The same for a declared kind whose parents have several homes, which come and go.

use std::collections::BTreeMap;

use proptest::prelude::Rng;
use serde_json::{Value, json};

use super::{invariants::require, random, setting};
use crate::{
    declared::examples,
    harness::{fixtures::*, *},
    support::*,
};

const STAGES: [&str; 3] = ["dev", "test", "prod"];

/// What must survive, by path: homes, and tenants' work in them.
type Precious = BTreeMap<String, Value>;

fn homes_of(team: &Value) -> Vec<String> {
    let stages = team["spec"]["stages"].as_array().into_iter().flatten();
    stages
        .map(|stage| format!("{}-{}", team["metadata"]["name"].as_str().unwrap(), stage.as_str().unwrap()))
        .collect()
}

#[test]
fn the_invariants_hold_for_a_declared_kind_after_every_step() {
    let (seed, steps) = (setting("TRELLIS_SEED", 1), setting("TRELLIS_STEPS", 40));
    let cluster = Cluster::start();
    cluster.add_crd(&example("teams/crd.yaml"));
    let mut trellis =
        cluster.run_trellis(examples(&["teams/values.yaml", "recipes/namespace-baseline.yaml"], json!({})));
    cluster.refuse_labelled(TEAM);
    let (tenant, mut random, mut precious) = (cluster.writer("tenant"), random(seed), Precious::new());
    for step in 0..steps {
        let mut below = |bound: u32| random.next_u32() % bound;
        let name = ["one", "two"][below(2) as usize];
        let stages: Vec<_> = STAGES.into_iter().filter(|_| below(2) == 0).collect();
        let change = Change {
            cluster: &cluster,
            tenant: &tenant,
            name,
            stages: &stages,
            lead: format!("lead-{step}"),
        };
        let done = change.make(below(12), &mut trellis, &mut precious);
        println!("seed {seed}, step {step}: {name} {stages:?}: {done}");
        eventually(&format!("the invariants hold after step {step} of seed {seed}"), || {
            precious.values().for_each(|object| drop(cluster.assert_alive(object)));
            has_settled(&cluster, &precious)
        });
    }
}

struct Change<'a> {
    cluster: &'a Cluster,
    tenant: &'a Client,
    name: &'a str,
    stages: &'a [&'a str],
    lead: String,
}

impl Change<'_> {
    fn make(self, choice: u32, trellis: &mut Replica, precious: &mut Precious) -> &'static str {
        let Self { cluster, tenant, name, stages, lead } = self;
        let path = TEAM.named(name);
        let Some(stored) = cluster.get(&path) else {
            if choice < 4 {
                assert!(!cluster.create(&doomed(team(name, stages))).is_ok());
                return "a create is refused";
            }
            work_in(cluster, &cluster.create(&team(name, stages)).ok(), precious);
            return "create";
        };
        match choice {
            0..5 => {
                work_in(cluster, &cluster.patch(&path, json!({"spec": {"stages": stages}})).ok(), precious);
                "change the stages"
            }
            5 | 6 => {
                tenant.patch(&path, json!({"spec": {"lead": lead}})).ok();
                "change the lead"
            }
            7 => {
                for home in homes_of(&stored) {
                    cluster.delete(ROLE_BINDING.at(&home, "lead")).ok();
                    cluster.delete(LIMIT_RANGE.at(&home, "baseline")).ok();
                }
                "delete companions"
            }
            8 => {
                cluster.drop_unreleased(trellis, &stored);
                cluster.create(&restorable(&stored)).ok();
                "restore"
            }
            9 => {
                trellis.kill();
                trellis.restart();
                "kill and restart"
            }
            _ => {
                let is_kept =
                    |home: &String| annotation(&cluster.must_get(NAMESPACE.named(home)), KEEP).is_some();
                let going: Vec<_> = homes_of(&stored).into_iter().filter(|home| !is_kept(home)).collect();
                precious.retain(|path, _| !going.iter().any(|home| path.contains(home)));
                tenant.delete(&path).ok();
                cluster.wait_until_gone(&path);
                going.iter().for_each(|home| assert_eq!(cluster.get(NAMESPACE.named(home)), None));
                "delete"
            }
        }
    }
}

/// Each home exists when the write returns.
fn work_in(cluster: &Cluster, team: &Value, precious: &mut Precious) {
    for home in homes_of(team) {
        for object in
            [cluster.must_get(NAMESPACE.named(&home)), cluster.apply(&config_map(&home, "work")).ok()]
        {
            precious.entry(path_of(&object)).or_insert(object);
        }
    }
}

fn has_settled(cluster: &Cluster, precious: &Precious) -> Result<(), String> {
    let mut leads = BTreeMap::new();
    for team in cluster.list(TEAM.all()) {
        let said = condition(&team, "CompanionsReady");
        require(
            said["status"] == "True" && said["observedGeneration"] == team["metadata"]["generation"],
            || format!("{said}"),
        )?;
        leads.extend(
            homes_of(&team)
                .into_iter()
                .map(|home| (home, (team["spec"]["lead"].clone(), uid(&team).to_owned()))),
        );
    }
    for home in ["one", "two"].into_iter().flat_map(|name| STAGES.map(|stage| format!("{name}-{stage}"))) {
        let Some(found) = cluster.get(NAMESPACE.named(&home)) else { continue };
        require(precious.contains_key(&path_of(&found)), || format!("{home} is left over"))?;
        require(cluster.get(LIMIT_RANGE.at(&home, "baseline")).is_some(), || {
            format!("{home} lacks the baseline")
        })?;
        let granted =
            cluster.get(ROLE_BINDING.at(&home, "lead")).map(|binding| binding["subjects"][0]["name"].clone());
        let bound = annotation(&found, "trellis.garden/parent-uid")
            .filter(|_| !is_pending(&found))
            .map(str::to_owned);
        require((granted.clone(), bound.clone()) == leads.get(&home).cloned().unzip(), || {
            format!("{home} has {granted:?} and {bound:?}")
        })?;
        require(bound.is_some() != label(&found, "trellis.garden/kept").is_some(), || {
            format!("{home} is neither bound nor kept")
        })?;
    }
    Ok(())
}
