//! `spec.maintenance` and `spec.hibernation`

use std::{collections::HashSet, sync::LazyLock};

use crate::{
    base::{Duration, cron, names},
    builtin::gardener::shoot::types::{HibernationSchedule, MaintenanceTimeWindow, ShootSpec},
    schema::{At, List, Seen},
};

const DAY: i64 = 24 * 3600;

pub fn check(spec: At<ShootSpec>) {
    time_window(spec.maintenance().time_window());
    let credentials = spec.maintenance().auto_rotation().credentials();
    let ssh = Some(credentials.ssh_keypair()).filter(|_| !spec.is_workerless());
    for entry in [credentials.observability(), credentials.etcd_encryption_key()].into_iter().chain(ssh) {
        let allowed = Duration::minutes(30)..=Duration::hours(2160);
        let holds = |period| period == Duration::ZERO || allowed.contains(&period);
        entry.rotation_period().must_be("from 30m to 2160h, or 0s for never", holds);
    }
    hibernation(spec.hibernation().schedules());
}

fn time_window(window: At<MaintenanceTimeWindow>) {
    let (begin, end) = (window.begin(), window.end());
    let Some((from, to)) = utc_seconds(begin.text()).zip(utc_seconds(end.text())) else {
        let (begin, end) = (begin.quoted(), end.quoted());
        return window.invalid(format_args!(
            "begin ({begin}) and end ({end}) must be HHMMSS+HHMM, such as 220000+0100"
        ));
    };
    let length = Duration::seconds((to - from - 1).rem_euclid(DAY) + 1);
    if !(Duration::minutes(30)..=Duration::hours(6)).contains(&length) {
        window.invalid(format_args!("must be from 30m to 6h long, not {length}"));
    }
}

fn utc_seconds(text: &str) -> Option<i64> {
    let pair = |at: usize, most: i64| {
        text.get(at..at + 2)
            .filter(|digits| names::is_digits(digits))?
            .parse::<i64>()
            .ok()
            .filter(|value| *value <= most)
    };
    let local = pair(0, 23)? * 3600 + pair(2, 59)? * 60 + pair(4, 59)?;
    let offset = pair(7, 24)? * 3600 + pair(9, 60)? * 60;
    match text.as_bytes() {
        [_, _, _, _, _, _, b'+', _, _, _, _] => Some(local - offset),
        [_, _, _, _, _, _, b'-', _, _, _, _] => Some(local + offset),
        _ => None,
    }
}

fn hibernation(schedules: At<List<HibernationSchedule>>) {
    let mut seen = Seen::default();
    for schedule in schedules.each() {
        if !schedule.start().is_set() && !schedule.end().is_set() {
            schedule.missing("needs a start, an end or both");
        }
        for time in [schedule.start(), schedule.end()].into_iter().filter_map(At::if_set) {
            match cron::parse(time.text()) {
                Ok(()) => _ = time.unique(&mut seen),
                Err(reason) => {
                    time.invalid(format_args!("{} is no cron expression: {reason}", time.quoted()))
                }
            }
        }
        schedule.location().check("a time zone such as Europe/Berlin or UTC, in exact case", is_location);
    }
}

fn is_location(name: &str) -> bool {
    // The bundled zones, so that the verdict is the same on every machine.
    static ZONES: LazyLock<HashSet<String>> = LazyLock::new(|| {
        jiff::tz::TimeZoneDatabase::bundled().available().map(|name| name.to_string()).collect()
    });
    matches!(name, "" | "UTC" | "Local") || ZONES.contains(name)
}
