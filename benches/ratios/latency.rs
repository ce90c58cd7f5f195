//! Creates through the API server, beside a client that writes the same objects with no webhook.
//!
//! The baseline has a control plane of its own, or the reconciler would work on its objects too. It
//! writes the parent with its defaults, the Namespace and the rest one after another, as `kubectl apply` does.

use serde_json::{Value, json};

use crate::{
    Plan, Row,
    harness::*,
    load::{PROJECT, in_parallel, start_cluster, values, wait_until_idle, wait_until_quiet},
    measure::{cpu_seconds, family_cpu_seconds, interleave, percentile},
    shoot,
    table::{Goal, Table},
};

/// The name of the parent that the baseline copies.
const SAMPLE: &str = "zzsample";
const COMPANION_KINDS: [Kind; 10] = [
    NAMESPACE,
    CILIUM_POLICY,
    NETWORK_POLICY,
    CONFIG_MAP,
    SECRET,
    SERVICE,
    GATEWAY,
    VIRTUAL_SERVICE,
    DESTINATION_RULE,
    ENVOY_FILTER,
];

/// Turns are short and many, since a machine's speed drifts.
#[derive(Clone, Copy)]
struct Load {
    clients: usize,
    turns: usize,
    /// In one turn.
    creates: usize,
}

/// A parent as its user writes it, and all that is then stored.
struct Sample {
    given: Value,
    stored: Vec<Value>,
}

/// What the client writes on the side with Trellis.
#[derive(Clone, Copy, PartialEq)]
enum Sent {
    Parent,
    All,
}

/// One side's turn. All figures are milliseconds.
struct Turn {
    times: Vec<f64>,
    /// CPU for one create, while the clients were at work.
    control_plane: f64,
    trellis: f64,
}

fn report(table: &mut Table, what: &str, sides: &[Vec<Turn>; 2], goals: [Goal; 2]) {
    let times =
        sides.each_ref().map(|turns| turns.iter().flat_map(|turn| turn.times.clone()).collect::<Vec<_>>());
    for ((name, percent), goal) in [("median", 50), ("p99", 99)].into_iter().zip(goals) {
        let times = times.each_ref().map(|times| percentile(times, percent));
        table.compare(&what.replace("{}", name), "ms", times, goal);
    }
    let mean = |of: fn(&Turn) -> f64| {
        sides.each_ref().map(|turns| turns.iter().map(of).sum::<f64>() / turns.len() as f64)
    };
    let control_plane = mean(|turn| turn.control_plane);
    table.compare(&what.replace("{}", "the control plane's CPU"), "ms", control_plane, Goal::Report);
    let own = [mean(|turn| turn.trellis)[0], control_plane[1]];
    table.compare(&what.replace("{}", "Trellis's CPU"), "ms", own, Goal::Report);
}

struct Sides<'a> {
    hooked: &'a Cluster,
    trellis: Replica<'a>,
    bare: &'a Cluster,
}

pub fn run(plan: &Plan, table: &mut Table) {
    let (hooked, bare, port) = (start_cluster(), start_cluster(), free_port());
    let direct = fixtures::with(values(), json!({"webhook": {"url": format!("https://127.0.0.1:{port}")}}));
    hooked.install(direct.clone());
    let mut sides = Sides { hooked: &hooked, trellis: hooked.launch().port(port).start(), bare: &bare };
    for crd in documents(&helm_template(&json!({})).ok()).iter().filter(|object| object["kind"] == CRD.kind) {
        bare.wait_until_served(&bare.create(crd).ok());
    }
    hooked.create(&crate::shoot::profile()).ok();
    hooked.create(&fixtures::gardener_project(PROJECT)).ok();
    for cluster in [&hooked, &bare] {
        for namespace in [&format!("garden-{PROJECT}"), "istio-ingress", TRELLIS_NAMESPACE] {
            cluster.apply(&fixtures::namespace(namespace)).ok();
        }
    }
    let project = sides.sample(&fixtures::kubexcloud_project(SAMPLE));
    let load = |clients, turns, creates| Load { clients, turns, creates: plan.scaled(creates).max(clients) };
    let loads = [load(1, 20, 25), load(50, 10, 150)];
    if plan.wants(Row::Project) {
        for load in loads {
            let what = format!("Create a Project, {} at a time: {{}} / own writes", load.clients);
            report(
                table,
                &what,
                &sides.creates(&project, Sent::Parent, load),
                [Goal::Ratio(1.25), Goal::Ratio(1.5)],
            );
        }
    }
    if plan.wants(Row::Shoot) {
        let shoot = sides.sample(&fixtures::aws_shoot(PROJECT, SAMPLE));
        let what = format!("Create a Shoot with SNI, {} objects: {{}} / own writes", shoot.stored.len());
        report(
            table,
            &what,
            &sides.creates(&shoot, Sent::Parent, load(1, 20, 12)),
            [Goal::Ratio(1.0), Goal::Report],
        );
    }
    if plan.wants(Row::DryRun) {
        report(
            table,
            "Dry-run a Shoot: {} / a policy of 20 rules",
            &sides.dry_runs(plan.scaled(30)),
            [Goal::Ratio(2.0), Goal::Report],
        );
    }
    if plan.wants(Row::Sustained) {
        // So long that confirmations no longer wait for its end.
        let what = "Create Projects without a pause, 50 at a time: {} / own writes";
        report(
            table,
            what,
            &sides.creates(&project, Sent::Parent, load(50, 1, 2500)),
            [Goal::Ratio(1.8), Goal::Report],
        );
    }
    if plan.wants(Row::Floor) {
        // What the API server adds for two webhook calls alone: no guards, and the client writes all.
        hooked.install(fixtures::with(direct, json!({"config": {"derive": false}})));
        sides.trellis.restart();
        for load in loads {
            let what =
                format!("Floor, {} at a time: own writes with derive off: {{}} / own writes", load.clients);
            report(table, &what, &sides.creates(&project, Sent::All, load), [Goal::Report; 2]);
        }
        let what = "Floor of a dry run, with derive off: {} / a policy of 20 rules";
        report(table, what, &sides.dry_runs(plan.scaled(30)), [Goal::Report; 2]);
    }
}

impl Sides<'_> {
    fn sample(&self, given: &Value) -> Sample {
        let parent = self.hooked.create(given).ok();
        let uid = parent["metadata"]["uid"].clone();
        wait_until_idle(&self.trellis, 1);
        let found = COMPANION_KINDS.iter().flat_map(|kind| self.hooked.list(kind.all()));
        let companions =
            found.filter(|object| object["metadata"]["annotations"]["trellis.garden/parent-uid"] == uid);
        let written = [parent].into_iter().chain(companions).map(|object| {
            let metadata = json!({"uid": null, "resourceVersion": null, "creationTimestamp": null, "managedFields": null});
            let mut removed = json!({"metadata": metadata, "status": null});
            if object["kind"] == SERVICE.kind {
                removed["spec"] = json!({"clusterIP": null, "clusterIPs": null});
            }
            fixtures::with(object, removed)
        });
        let stored: Vec<Value> = written.collect();
        assert!(stored.len() >= 3, "companions are missing: {stored:?}");
        Sample { given: given.clone(), stored }
    }

    fn creates(&self, sample: &Sample, sent: Sent, load: Load) -> [Vec<Turn>; 2] {
        let Load { clients, turns, creates: count } = load;
        interleave(turns, |side, _| {
            let api: &Client = [self.hooked, self.bare][side];
            let only_parent = side == 0 && sent == Sent::Parent;
            let objects = if only_parent { std::slice::from_ref(&sample.given) } else { &sample.stored };
            let copy = |_| objects.iter().map(renamed(self.hooked.serial())).collect::<Vec<_>>();
            let copies: Vec<_> = (0..count).map(copy).collect();
            let turn = self.turn(side, clients, count, |index| {
                copies[index].iter().for_each(|object| drop(api.create(object).ok()));
            });
            // What follows a create, in Trellis or the controller manager, must not run in the other's turn.
            wait_until_idle(&self.trellis, 1);
            wait_until_quiet([self.hooked, self.bare][side]);
            vec![turn]
        })
    }

    fn turn(&self, side: usize, clients: usize, count: usize, work: impl Fn(usize) + Sync) -> Turn {
        let plane = [self.hooked, self.bare][side].pid();
        let used = || [family_cpu_seconds(plane), cpu_seconds(self.trellis.pid())];
        let before = used();
        let times = in_parallel(clients, count, work);
        let after = used();
        let [control_plane, trellis] = [0, 1].map(|who| (after[who] - before[who]) * 1000.0 / count as f64);
        Turn { times, control_plane, trellis }
    }

    fn dry_runs(&self, count: usize) -> [Vec<Turn>; 2] {
        shoot::policy().iter().for_each(|object| drop(self.bare.apply(object).ok()));
        let apis = [self.hooked.dry_run(), self.bare.dry_run()];
        let invalid = shoot::realistic(PROJECT, "a--b");
        eventually("the policy is in force", || {
            apis[1].create(&invalid).message().contains("contains('--')")
        });
        let valid = shoot::realistic(PROJECT, "dry");
        interleave(10, |side, _| vec![self.turn(side, 1, count, |_| drop(apis[side].create(&valid).ok()))])
    }
}

/// Turns an object of the sample into that of another parent.
fn renamed(serial: usize) -> impl Fn(&Value) -> Value {
    move |object| {
        let mut copy: Value =
            serde_json::from_str(&object.to_string().replace(SAMPLE, &format!("n{serial}"))).unwrap();
        // A name with a hash in it does not hold the parent's.
        if path_of(&copy) == path_of(object) {
            copy["metadata"]["name"] =
                format!("{}-{serial}", object["metadata"]["name"].as_str().unwrap()).into();
        }
        copy
    }
}
