//! Creates through the API server, beside a client that writes the same objects with no webhook.
//!
//! The baseline has a control plane of its own, or the reconciler would work on its objects too. It
//! writes the parent, the Namespace and the rest one after another, as `kubectl apply` does.

use serde_json::{Value, json};

use crate::{
    Plan, Row,
    harness::*,
    load::{PROJECT, in_parallel, start_cluster, values, wait_until_idle},
    measure::{interleave, percentile},
    shoot,
    table::{Goal, Table},
};

const ROUNDS: usize = 5;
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
    hooked.create(&fixtures::gardener_project(PROJECT)).ok();
    for cluster in [&hooked, &bare] {
        for namespace in [&format!("garden-{PROJECT}"), "istio-ingress", TRELLIS_NAMESPACE] {
            cluster.apply(&fixtures::namespace(namespace)).ok();
        }
    }
    let mut report = |what: &str, samples: &[Vec<f64>; 2], goals: [Goal; 2]| {
        for ((name, percent), goal) in [("median", 50), ("p99", 99)].into_iter().zip(goals) {
            let times = samples.each_ref().map(|samples| percentile(samples, percent));
            table.compare(&what.replace("{}", name), "ms", times, goal);
        }
    };
    let project = sides.sample(&fixtures::kubexcloud_project(SAMPLE));
    let loads = [(1, plan.scaled(60)), (50, plan.scaled(150).max(50))];
    if plan.wants(Row::Project) {
        for (clients, count) in loads {
            let what = format!("Create a Project, {clients} at a time: {{}} / own writes");
            report(&what, &sides.creates(&project, 1, clients, count), [Goal::Ratio(1.25), Goal::Ratio(1.5)]);
        }
    }
    if plan.wants(Row::Shoot) {
        let objects = sides.sample(&fixtures::aws_shoot(PROJECT, SAMPLE));
        let what = format!("Create a Shoot with SNI, {} objects: {{}} / own writes", objects.len());
        report(&what, &sides.creates(&objects, 1, 1, plan.scaled(30)), [Goal::Ratio(1.0), Goal::Report]);
    }
    if plan.wants(Row::DryRun) {
        report(
            "Dry-run a Shoot: {} / a policy of 20 rules",
            &sides.dry_runs(plan.scaled(60)),
            [Goal::Report; 2],
        );
    }
    if plan.wants(Row::Project) {
        // What the API server adds for two webhook calls alone: no guards, and the client writes all.
        hooked.install(fixtures::with(direct, json!({"config": {"derive": false}})));
        sides.trellis.restart();
        for (clients, count) in loads {
            let what = format!("Floor, {clients} at a time: own writes with derive off: {{}} / own writes");
            report(&what, &sides.creates(&project, project.len(), clients, count), [Goal::Report; 2]);
        }
    }
}

impl Sides<'_> {
    /// Creates `parent`, and returns it with its companions, as a client would write them.
    fn sample(&self, parent: &Value) -> Vec<Value> {
        let uid = self.hooked.create(parent).ok()["metadata"]["uid"].take();
        wait_until_idle(&self.trellis, 1);
        let found = COMPANION_KINDS.iter().flat_map(|kind| self.hooked.list(kind.all()));
        let companions =
            found.filter(|object| object["metadata"]["annotations"]["trellis.garden/parent-uid"] == uid);
        let written = companions.map(|object| {
            let metadata = json!({"uid": null, "resourceVersion": null, "creationTimestamp": null, "managedFields": null});
            let mut removed = json!({"metadata": metadata, "status": null});
            if object["kind"] == SERVICE.kind {
                removed["spec"] = json!({"clusterIP": null, "clusterIPs": null});
            }
            fixtures::with(object, removed)
        });
        let objects: Vec<Value> = [parent.clone()].into_iter().chain(written).collect();
        assert!(objects.len() >= 3, "companions are missing: {objects:?}");
        objects
    }

    /// On the side with Trellis, the client writes only the first `sent` objects.
    fn creates(&self, objects: &[Value], sent: usize, clients: usize, count: usize) -> [Vec<f64>; 2] {
        interleave(ROUNDS, |side, _| {
            let (api, objects): (&Client, _) =
                if side == 0 { (self.hooked, &objects[..sent]) } else { (self.bare, objects) };
            let copy = |_| objects.iter().map(renamed(self.hooked.serial())).collect::<Vec<_>>();
            let copies: Vec<_> = (0..count).map(copy).collect();
            let times = in_parallel(clients, count, |index| {
                copies[index].iter().for_each(|object| drop(api.create(object).ok()));
            });
            // What follows a create, in Trellis or the controller manager, must not run in the other's turn.
            wait_until_idle(&self.trellis, 1);
            times
        })
    }

    fn dry_runs(&self, count: usize) -> [Vec<f64>; 2] {
        shoot::policy().iter().for_each(|object| drop(self.bare.create(object).ok()));
        let apis = [self.hooked.dry_run(), self.bare.dry_run()];
        let invalid = shoot::realistic(PROJECT, "a--b");
        eventually("the policy is in force", || {
            apis[1].create(&invalid).message().contains("contains('--')")
        });
        let valid = shoot::realistic(PROJECT, "dry");
        interleave(ROUNDS, |side, _| in_parallel(1, count, |_| drop(apis[side].create(&valid).ok())))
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
