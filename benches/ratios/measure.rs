//! CPU time, memory and percentiles.

use std::{fs, time::Instant};

/// Seconds in two adjacent fields of `/proc/<process>/stat`, numbered as in proc(5).
fn cpu_fields(process: &str, first: usize) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let fields = stat.rsplit_once(") ").unwrap().1.split(' ').skip(first - 3).take(2);
    fields.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>()
        / rustix::param::clock_ticks_per_second() as f64
}

/// User and system time so far.
pub fn cpu_seconds(pid: u32) -> f64 {
    cpu_fields(&pid.to_string(), 14)
}

/// The same, of the processes that `parent` started and that still run.
pub fn family_cpu_seconds(parent: u32) -> f64 {
    let children = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")).unwrap();
    children.split_whitespace().map(|child| cpu_fields(child, 14)).sum()
}

/// The same, of the children that have ended.
pub fn children_cpu_seconds() -> f64 {
    cpu_fields("self", 16)
}

/// The most resident memory so far. `None` once the process has ended.
pub fn peak_mib(pid: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"))?;
    Some(kib.parse::<f64>().ok()? / 1024.0)
}

pub fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1000.0
}

/// By nearest rank.
pub fn percentile(samples: &[f64], percent: usize) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent).div_ceil(100) - 1]
}

/// The samples of sides 0 and 1, which take turns in going first. Round 0 only warms up.
pub fn interleave<T>(rounds: usize, mut run: impl FnMut(usize, usize) -> Vec<T>) -> [Vec<T>; 2] {
    let mut samples = [Vec::new(), Vec::new()];
    for round in 0..=rounds {
        for side in [round % 2, 1 - round % 2] {
            let taken = run(side, round);
            samples[side].extend(taken.into_iter().filter(|_| round > 0));
        }
    }
    samples
}
