//! The largest configuration and parents that the limits allow, each beside a tenth of it.

use serde_json::{Value, json};

use crate::{
    Plan,
    harness::{fixtures::*, *},
    load::wait_until_idle,
    measure::{interleave, milliseconds, peak_mib, percentile},
    table::{Goal, Table},
};

const TEAMS: &str = "Team.acme.example";

/// All but the first of the definitions are evaluated and give nothing.
fn values(definitions: usize) -> Value {
    let count = "int(object.metadata.labels.objects)";
    let first = json!({"name": "each", "parent": TEAMS, "forEach": format!("lists.range({count})"), "object": object(CONFIG_MAP, None, "n${item}")});
    let idle = |index| {
        let name = format!("idle-{index}");
        json!({"name": name, "parent": TEAMS, "when": format!("object.spec.lead == '{name}'"), "object": object(CONFIG_MAP, None, &name)})
    };
    let homes = "lists.range(int(object.metadata.labels.homes)).map(index, object.metadata.name + '-' + string(index))";
    let companions: Value = [first].into_iter().chain((1..definitions).map(idle)).collect();
    json!({"config": {"parents": {TEAMS: {"clusterScoped": true, "homes": homes}}, "companions": companions}})
}

pub fn run(plan: &Plan, table: &mut Table) {
    let cluster = Cluster::start();
    cluster.add_crd(&example("teams/crd.yaml"));
    let create = |trellis: &Replica, [homes, objects]: [usize; 2]| {
        let labels =
            json!({"metadata": {"labels": {"homes": homes.to_string(), "objects": objects.to_string()}}});
        let parent = with(team(&format!("t{}", cluster.serial()), &[]), labels);
        let time = milliseconds(|| drop(cluster.create(&parent).ok()));
        wait_until_idle(trellis, 1);
        time
    };
    let [many, few] = [1000, 100].map(|definitions| {
        let install =
            milliseconds(|| drop(cluster.try_install(values(plan.scaled(definitions))).ok())) / 1000.0;
        cluster.settle();
        let trellis = cluster.start_trellis();
        let times: Vec<_> = (0..7).map(|_| create(&trellis, [1, 1])).collect();
        [install, percentile(&times, 50), peak_mib(trellis.pid()).unwrap()]
    });
    for (index, (figure, unit)) in
        [("helm upgrade", "s"), ("a create", "ms"), ("peak memory", "MiB")].into_iter().enumerate()
    {
        table.compare(
            &format!("1000 definitions: {figure} / a tenth"),
            unit,
            [many[index], few[index]],
            Goal::Ratio(10.0),
        );
    }
    let trellis = cluster.start_trellis();
    for (what, sizes) in [("256 objects", [[1, 256], [1, 26]]), ("100 homes", [[100, 1], [10, 1]])] {
        let times = interleave(3, |side, _| vec![create(&trellis, sizes[side])]);
        let what = format!("Create a parent with {what} / a tenth");
        table.compare(&what, "ms", times.each_ref().map(|times| percentile(times, 50)), Goal::Ratio(10.0));
    }
    table.state("Peak memory through those", "MiB", peak_mib(trellis.pid()).unwrap(), Goal::Report);
}
