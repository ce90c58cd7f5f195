//! Random sequences of everyday changes, with the invariants checked after each one.
//!
//! `make model` runs long ones. `TRELLIS_SEED` and `TRELLIS_STEPS` choose another.

mod invariants;
mod teams;
mod world;

use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};
use serde_json::{Value, json};

use self::world::{Definition, KINDS, OBJECT_NAMES, PROJECTS, World, home_of, tenants_object};
use crate::{custom::labelled, harness::*, support::*};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn random(seed: u64) -> TestRng {
    TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4))
}

struct Walk<'a> {
    cluster: &'a Cluster,
    trellis: Replica<'a>,
    tenant: Client,
    world: World,
    random: TestRng,
}

#[test]
fn the_invariants_hold_after_every_step() {
    let (seed, steps) = (setting("TRELLIS_SEED", 1), setting("TRELLIS_STEPS", 50));
    let cluster = Cluster::start();
    let world = World::new();
    let mut walk = Walk {
        trellis: cluster.run_trellis(world.values()),
        tenant: cluster.writer("tenant"),
        random: random(seed),
        cluster: &cluster,
        world,
    };
    PROJECTS.iter().for_each(|project| walk.create(project));
    for step in 0..steps {
        let done = walk.step();
        println!("seed {seed}, step {step}: {done}");
        eventually(&format!("the invariants hold after step {step} of seed {seed}"), || {
            invariants::nothing_is_lost(&cluster, &walk.world);
            invariants::has_settled(&cluster, &walk.trellis, &walk.world)
        });
    }
}

impl Walk<'_> {
    fn below(&mut self, bound: usize) -> usize {
        self.random.next_u32() as usize % bound
    }

    fn coin(&mut self) -> bool {
        self.below(2) == 0
    }

    /// Makes one change, and says which.
    fn step(&mut self) -> String {
        let project = PROJECTS[self.below(PROJECTS.len())];
        let Some(stored) = self.cluster.get(KUBEXCLOUD_PROJECT.named(project)) else {
            self.create(project);
            return format!("create {project}");
        };
        let (path, home) = (path_of(&stored), home_of(project));
        match self.below(20) {
            0..6 => self.change_definition(),
            6..10 => {
                let on = label(&stored, "on").is_none().then_some("yes");
                self.cluster.patch(&path, json!({"metadata": {"labels": {"on": on}}})).ok();
                format!("label {project} {on:?}")
            }
            10..14 => self.add_tenants_objects(&home),
            14 => {
                let grants = self.cluster.list(ROLE_BINDING.within(&home));
                for grant in grants.iter().filter(|grant| label(grant, "made-by").is_none()) {
                    let _ = self
                        .tenant
                        .patch(path_of(grant), json!({"metadata": {"finalizers": ["example.com/mine"]}}));
                }
                format!("put finalizers on the grants of {project}")
            }
            15 => {
                let paused = annotation(&stored, PAUSED).is_none().then_some("true");
                self.tenant.patch(&path, annotated(PAUSED, paused)).ok();
                format!("pause {project} {paused:?}")
            }
            16 => {
                self.cluster.drop_unreleased(&mut self.trellis, &stored);
                self.cluster.create(&restorable(&stored)).ok();
                format!("restore {project}")
            }
            17 | 18 if invariants::unrevoked(self.cluster, &self.world, &stored).is_empty() => {
                self.delete(project)
            }
            _ => {
                self.trellis.kill();
                self.trellis.restart();
                "kill and restart".into()
            }
        }
    }

    fn create(&mut self, project: &str) {
        let on = self.coin().then_some("yes");
        self.cluster.create(&labelled(project, json!({"on": on}))).ok();
        let home = self.cluster.must_get(NAMESPACE.named(&home_of(project)));
        self.world.precious.entry(path_of(&home)).or_insert(home);
    }

    fn delete(&mut self, project: &str) -> String {
        let (keep, home) = (self.coin(), home_of(project));
        let (path, namespace) = (KUBEXCLOUD_PROJECT.named(project), NAMESPACE.named(&home));
        // A home that has just returned gets its keep mark with its adoption.
        self.cluster
            .wait_for(&namespace, "is marked", |found| annotation(found, "trellis.garden/parent").is_some());
        self.cluster.patch(&namespace, annotated(KEEP, keep.then_some("true"))).ok();
        if !keep {
            self.cluster.wait_for(&path, "has no record of a keep mark", |found| {
                annotation(found, "trellis.garden/kept-home").is_none()
            });
            self.world.precious.retain(|path, _| !path.contains(&home));
        }
        self.cluster.delete(&path).ok();
        self.cluster.wait_until_gone(&path);
        assert_eq!(self.cluster.get(&namespace).is_some(), keep);
        format!("delete {project}, keep {keep}")
    }

    /// Under each name that is free and that a definition may come to have.
    fn add_tenants_objects(&mut self, home: &str) -> String {
        let slot = self.below(KINDS.len());
        let mut added = Vec::new();
        for name in OBJECT_NAMES {
            let (clashes, given) = (self.coin(), self.below(4) == 0);
            let answer = self.tenant.create(&tenants_object(slot, name, home, clashes, given));
            if answer.code != 409 {
                let object = answer.ok();
                added.push(format!("{} (clashes {clashes}, given {given})", path_of(&object)));
                self.world.precious.extend((!given).then(|| (path_of(&object), object)));
            }
        }
        format!("a tenant creates {added:?}")
    }

    fn change_definition(&mut self) -> String {
        let (slot, change, coin) = (self.below(KINDS.len()), self.below(6), self.coin());
        self.world.serial += 1;
        let serial = self.world.serial;
        let entry = &mut self.world.definitions[slot];
        match (entry.as_mut(), change) {
            (None, _) => *entry = Some(Definition { selects: coin, ..Definition::new(slot, serial) }),
            (Some(definition), 0) => definition.version = serial,
            (Some(definition), 1) => {
                (definition.name, definition.object) = (serial, OBJECT_NAMES[usize::from(coin)])
            }
            (Some(definition), 2) => definition.retired ^= true,
            (Some(definition), 3) => definition.adopts ^= true,
            (Some(_), _) => *entry = None,
        }
        let changed = format!("slot {slot} becomes {entry:?}");
        self.cluster.install(self.world.values());
        self.trellis.restart();
        changed
    }
}

fn is_marked(object: &Value) -> bool {
    annotation(object, "trellis.garden/parent").is_some()
}
