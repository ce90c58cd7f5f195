//! A seeded random walk. Set `TRELLIS_SEED` to try another.

use std::collections::{BTreeMap, BTreeSet};

use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};
use serde_json::{Value, json};

use crate::{
    harness::{fixtures::*, *},
    support::*,
};

const KINDS: [Kind; 4] = [NAMESPACE, NETWORK_POLICY, CONFIG_MAP, SERVICE];

/// Each parent with the paths of its companions, the home first.
fn candidates() -> Vec<(Value, Vec<String>)> {
    let isolated =
        |parent, home: String| (parent, vec![NAMESPACE.named(&home), NETWORK_POLICY.at(&home, POLICY)]);
    let of_index = |index: usize| {
        let (name, plane) = (format!("n{index}"), format!("shoot--base--n{index}"));
        let inside = [
            NAMESPACE.named(&plane),
            CONFIG_MAP.at(&plane, "cluster-identity"),
            SERVICE.at(&plane, "kube-apiserver"),
        ];
        [
            isolated(kubexcloud_project(&name), format!("kxc-proj-{name}")),
            isolated(gardener_project(&name), format!("garden-{name}")),
            (shoot("base", &name), inside.into()),
        ]
    };
    (0..5).flat_map(of_index).collect()
}

#[test]
fn any_sequence_ends_with_exactly_the_derived_companions() {
    let seed: u8 = std::env::var("TRELLIS_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let cluster = Cluster::start();
    let mut trellis = cluster.run_trellis(brisk(json!({"pendingGrace": "5s"})));
    cluster.create_ready(&gardener_project("base"));
    for kind in [KUBEXCLOUD_PROJECT, GARDENER_PROJECT, SHOOT] {
        cluster.refuse_labelled(kind);
    }
    let candidates = candidates();
    // The home that each stored parent had when its create returned.
    let mut homes = BTreeMap::new();
    for step in 0..250 {
        let index = random.next_u32() as usize % candidates.len();
        let (parent, companions) = &candidates[index];
        let victim = &companions[1 + random.next_u32() as usize % (companions.len() - 1)];
        let answer = match random.next_u32() % 50 {
            0..18 => cluster.create(parent),
            18..26 => cluster.create(&doomed(parent.clone())),
            26..30 => cluster.patch(path_of(parent), annotated("step", step.to_string())),
            30..35 => {
                cluster.patch(victim, json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": null}}}))
            }
            35..41 => cluster.delete(victim),
            41..45 => {
                homes.remove(&index).inspect(|home| drop(cluster.assert_alive(home)));
                cluster.delete(path_of(parent))
            }
            45..49 => {
                let _ = cluster.dry_run().create(parent);
                continue;
            }
            _ => {
                trellis.kill();
                trellis.restart();
                continue;
            }
        };
        if answer.code == 201 {
            companions.iter().for_each(|companion| drop(cluster.must_get(companion)));
            homes.insert(index, cluster.must_get(&companions[0]));
        }
    }
    // However the walk has ended, each name can be had again.
    for (index, (parent, companions)) in candidates.iter().enumerate().step_by(2) {
        homes.entry(index).or_insert_with(|| {
            eventually("the name is free", || cluster.create(parent).result());
            cluster.must_get(&companions[0])
        });
    }

    let base = [NAMESPACE.named("garden-base"), NETWORK_POLICY.at("garden-base", POLICY)];
    let expected: BTreeSet<_> =
        homes.keys().flat_map(|index| candidates[*index].1.clone()).chain(base).collect();
    eventually("exactly the derived companions exist", || {
        let found = cluster.companions(&KINDS);
        let paths: BTreeSet<_> = found.iter().map(path_of).collect();
        let odd: Vec<_> = paths
            .symmetric_difference(&expected)
            .cloned()
            .chain(found.iter().filter(|found| is_pending(found)).map(path_of))
            .collect();
        if odd.is_empty() { Ok(()) } else { Err(odd.join(" ")) }
    });
    for (index, home) in &homes {
        let parent = cluster.wait_until_ready(&candidates[*index].0);
        assert_eq!(annotation(&cluster.assert_alive(home), "trellis.garden/parent-uid"), Some(uid(&parent)));
    }
}
