//! Memory, backfill and repair on large clusters.

use std::{
    thread,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::{
    Plan, Row,
    harness::*,
    load::{CLIENTS, PROJECT, assert_ready, in_parallel, passes, start_cluster, values, wait_until_idle},
    measure::{milliseconds, peak_mib, percentile},
    table::{Goal, Table},
};

/// Repairs to time, on each side. Each has a Project of its own, or Trellis would suspect a fight.
const REPAIRS: usize = 15;

pub fn run_small(_: &Plan, table: &mut Table) {
    let cluster = start_cluster();
    let (trellis, api) = (cluster.run_trellis(json!({})), Client::clone(&cluster));
    in_parallel(CLIENTS, 100, |index| {
        drop(api.create(&fixtures::kubexcloud_project(&format!("p{index}"))).ok())
    });
    wait_until_idle(&trellis, 100);
    assert_ready(&api, KUBEXCLOUD_PROJECT, 100);
    table.state("Peak memory, 100 Projects", "MiB", peak_mib(trellis.pid()).unwrap(), Goal::AtMost(24.0));
}

/// One process, from its start until it is idle.
struct Life {
    seconds: f64,
    mib: f64,
}

struct Figures {
    backfill: Life,
    restart: Life,
    /// Milliseconds, during the backfill and after it.
    repairs: [Vec<f64>; 2],
}

pub fn run_large(plan: &Plan, table: &mut Table) {
    let shoots = plan.scaled(100) * 10;
    let tenth = plan.wants(Row::Large).then(|| Seeded::new(shoots / 10).measure());
    let seeded = Seeded::new(shoots);
    let full = seeded.measure();
    if let Some(tenth) = tenth {
        let what = format!("{} Projects, {shoots} Shoots", shoots * 10);
        let both = |of: fn(&Figures) -> f64| [of(&full), of(&tenth)];
        let memory = both(|figures| figures.backfill.mib.max(figures.restart.mib));
        table.state(
            &format!("{what}: peak memory, a restart included"),
            "MiB",
            memory[0],
            Goal::AtMost(64.0),
        );
        for (figure, unit, values) in [
            ("peak memory", "MiB", memory),
            ("backfill", "s", both(|figures| figures.backfill.seconds)),
            ("restart", "s", both(|figures| figures.restart.seconds)),
        ] {
            table.compare(&format!("{what}: {figure} / a tenth"), unit, values, Goal::Ratio(10.0));
        }
    }
    if plan.wants(Row::Repair) {
        assert!(!full.repairs[0].is_empty(), "the backfill ended before any repair: raise --scale");
        let what = format!("Repair during that backfill: median of {} / idle", full.repairs[0].len());
        table.compare(
            &what,
            "ms",
            full.repairs.each_ref().map(|times| percentile(times, 50)),
            Goal::Ratio(3.0),
        );
    }
    if plan.wants(Row::Unrelated) {
        let megabytes = plan.scaled(200);
        add_unrelated(&seeded.cluster, megabytes);
        let what = format!("Peak memory at a restart, {megabytes} MB of unrelated objects / none");
        table.compare(&what, "MiB", [seeded.live(|_| ()).mib, full.restart.mib], Goal::Ratio(1.1));
    }
}

/// A cluster whose parents were stored behind Trellis's back. That is the cheapest way to make them,
/// and leaves a backfill to measure.
struct Seeded {
    cluster: Cluster,
    projects: usize,
    shoots: usize,
}

impl Seeded {
    fn new(shoots: usize) -> Self {
        let (cluster, projects) = (start_cluster(), shoots * 10);
        let (mut trellis, api) = (cluster.run_trellis(values()), Client::clone(&cluster));
        api.create(&fixtures::namespace("istio-ingress")).ok();
        api.create(&fixtures::gardener_project(PROJECT)).ok();
        for index in 0..2 * REPAIRS {
            api.create(&fixtures::kubexcloud_project(&format!("repair-{index}"))).ok();
        }
        wait_until_idle(&trellis, 2 * REPAIRS);
        trellis.stop();
        drop(trellis);
        for registration in [MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS] {
            api.delete(registration.named("trellis")).ok();
        }
        cluster.settle_webhooks();
        in_parallel(CLIENTS, projects + shoots, |index| {
            let name = format!("n{index}");
            let is_project = index < projects;
            api.create(&if is_project {
                fixtures::kubexcloud_project(&name)
            } else {
                fixtures::aws_shoot(PROJECT, &name)
            })
            .ok();
        });
        cluster.install(values());
        eprintln!("       seeded {projects} Projects and {shoots} Shoots");
        Self { cluster, projects: projects + 2 * REPAIRS, shoots }
    }

    fn measure(&self) -> Figures {
        let mut busy = Vec::new();
        let backfill = self.live(|trellis| {
            let is_backfilling = || trellis.metric("trellis_parents_lagging", &[]) > 0.0;
            // A tiny one may be over before the replica is ready.
            eventually("the backfill begins", || is_backfilling() || passes(trellis) > self.projects as f64);
            for index in 0..REPAIRS {
                // Spreads the samples over the backfill.
                thread::sleep(Duration::from_micros(500) * self.projects as u32);
                let time = self.repair(index);
                if !is_backfilling() {
                    break;
                }
                busy.push(time);
            }
        });
        assert_ready(&self.cluster, KUBEXCLOUD_PROJECT, self.projects);
        assert_ready(&self.cluster, SHOOT, self.shoots);
        let restart = self.live(|_| ());
        let mut idle = Vec::new();
        self.live(|trellis| {
            wait_until_idle(trellis, self.projects + self.shoots);
            idle.extend((REPAIRS..2 * REPAIRS).map(|index| self.repair(index)));
        });
        Figures { backfill, restart, repairs: [busy, idle] }
    }

    fn live(&self, meanwhile: impl FnOnce(&Replica)) -> Life {
        let start = Instant::now();
        let mut trellis = self.cluster.start_trellis();
        meanwhile(&trellis);
        let seconds = (wait_until_idle(&trellis, self.projects + self.shoots) - start).as_secs_f64();
        let mib = peak_mib(trellis.pid()).unwrap();
        trellis.stop();
        Life { seconds, mib }
    }

    /// The time from the end of the delete until the policy can be read again.
    fn repair(&self, index: usize) -> f64 {
        let policies = self.cluster.list(CILIUM_POLICY.within(&format!("kxc-proj-repair-{index}")));
        let path = path_of(&policies[0]);
        self.cluster.delete(&path).ok();
        let start = Instant::now();
        milliseconds(|| {
            while self.cluster.get(&path).is_none() {
                assert!(start.elapsed() < Duration::from_secs(600), "{path} is not repaired");
                thread::sleep(Duration::from_millis(1));
            }
        })
    }
}

/// Half in ConfigMaps and half in Secrets, 100 kB each.
fn add_unrelated(api: &Client, megabytes: usize) {
    api.create(&fixtures::namespace("unrelated")).ok();
    let data = json!({"blob": "x".repeat(100_000)});
    in_parallel(4, megabytes * 10, |index| {
        let (kind, field) = if index % 2 == 0 { (CONFIG_MAP, "data") } else { (SECRET, "stringData") };
        let object = fixtures::object(kind, Some("unrelated"), &format!("n{index}"));
        api.create(&fixtures::with(object, json!({field: data}))).ok();
    });
}
