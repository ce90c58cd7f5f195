//! `trellis check` on many files, beside a tenth of them.

use std::{fs, path::Path, process::Stdio, thread, time::Duration};

use crate::{
    Plan,
    harness::program,
    measure::{children_cpu_seconds, interleave, milliseconds, peak_mib, percentile},
    shoot,
    table::{Goal, Table},
};

struct Run {
    seconds: f64,
    mib: f64,
    cores: f64,
}

pub fn run(plan: &Plan, table: &mut Table) {
    let counts = [plan.scaled(1000) * 10, plan.scaled(1000)];
    let folders = counts.map(|count| {
        let folder = tempfile::tempdir().unwrap();
        for index in 0..count {
            let yaml = serde_saphyr::to_string(&shoot::realistic("dev", &format!("s{index}"))).unwrap();
            fs::write(folder.path().join(format!("s{index}.yaml")), yaml).unwrap();
        }
        folder
    });
    let runs = interleave(7, |side, _| vec![check(folders[side].path())]);
    let median = |of: fn(&Run) -> f64| {
        runs.each_ref().map(|runs| percentile(&Vec::from_iter(runs.iter().map(of)), 50))
    };
    let what = format!("check of {} Shoots", counts[0]);
    table.compare(&format!("{what}: time / a tenth"), "s", median(|run| run.seconds), Goal::Ratio(10.0));
    table.compare(&format!("{what}: peak memory / a tenth"), "MiB", median(|run| run.mib), Goal::Ratio(1.25));
    table.state(&format!("{what}: cores busy"), "", median(|run| run.cores)[0], Goal::AtLeast(1.5));
}

fn check(folder: &Path) -> Run {
    let mut command = program(env!("CARGO_BIN_EXE_trellis"));
    command.arg("check").arg(folder).stdout(Stdio::null());
    let (before, mut mib) = (children_cpu_seconds(), 0.0);
    let elapsed = milliseconds(|| {
        let mut process = command.spawn().unwrap();
        while let Some(peak) = peak_mib(process.id()) {
            mib = peak;
            thread::sleep(Duration::from_millis(2));
        }
        assert!(process.wait().unwrap().success(), "the Shoots are not valid");
    });
    let seconds = elapsed / 1000.0;
    Run { seconds, mib, cores: (children_cpu_seconds() - before) / seconds }
}
