//! The annotations that ask Gardener for an operation.

mod list;
mod state;

use self::list::{Credential::*, Operation, Requests, Rotation, Step::*};
use crate::{
    base::{Cause, Quoted},
    builtin::{
        gardener::shoot::types::{Shoot, Status},
        typed::Case,
    },
    schema::{At, Seen, Text},
};

const NOW: &str = "gardener.cloud/operation";
const IN_MAINTENANCE: &str = "maintenance.gardener.cloud/operation";
const FORCE_DELETION: &str = "confirmation.gardener.cloud/force-deletion";
const HOPELESS_ERRORS: [&str; 5] = [
    "ERR_INFRA_UNAUTHENTICATED",
    "ERR_INFRA_UNAUTHORIZED",
    "ERR_INFRA_DEPENDENCIES",
    "ERR_CLEANUP_CLUSTER_RESOURCES",
    "ERR_CONFIGURATION_PROBLEM",
];

pub fn check(case: &Case<Shoot>, status: At<Status>) {
    force_deletion(case, status);
    let (meta, spec) = (case.new.metadata(), case.new.spec());
    let [mut now, later] =
        [NOW, IN_MAINTENANCE].map(|key| Requests::of(meta.annotations().entry(key), case.old.is_some()));
    if now.entries.is_empty() && later.entries.is_empty() {
        return;
    }
    if case.old.is_some_and(|old| spec.same_as(old.spec())) {
        now.drop_absorbed(spec, status);
    }
    let enabled = spec.hibernation().enabled();
    if let Some((text, _)) =
        later.entries.iter().find(|(_, operation)| enabled.is_true() && operation.is_awake_only())
    {
        enabled.forbidden(format_args!("the Shoot must stay awake for the maintenance operation {text}"));
    }
    if !is_well_formed(&now) || !is_well_formed(&later) {
        return;
    }
    let shared = now.entries.iter().map(|(text, _)| *text).collect::<Seen<_>>();
    if let Some((text, _)) = later.entries.iter().find(|(text, _)| shared.contains(text)) {
        meta.annotations()
            .forbidden(format_args!("{} is asked for both now and in maintenance: keep one", Quoted(text)));
    }
    conflicts(&now, &later, spec.effective_version().since(34));
    state::awake_and_encrypted(&now, spec, status);
    state::awake_and_encrypted(&later, spec, status);
    state::phases_and_pools(&now, spec, status);
    if !meta.is_deleting() {
        state::phases_and_pools(&later, spec, status);
    }
}

fn is_well_formed(requests: &Requests) -> bool {
    for (text, operation) in &requests.entries {
        match operation {
            Operation::Unknown => {
                let message = format_args!(
                    "{} is no operation: use one such as reconcile, retry or rotate-ca-start",
                    Quoted(text)
                );
                requests.at.reject(Cause::NotSupported, message);
            }
            Operation::Solo if requests.entries.len() > 1 => {
                requests.at.forbidden(format_args!("{text} cannot be combined with other operations"));
            }
            _ => continue,
        }
        return false;
    }
    true
}

fn conflicts(now: &Requests, later: &Requests, since_1_34: bool) {
    let (early, late) = (now.rotations(), later.rotations());
    for rotation in
        early.iter().chain(&late).filter(|rotation| matches!(rotation, Rotation(Etcd, Start | Complete)))
    {
        if since_1_34 {
            now.at.forbidden(format_args!(
                "{rotation} is not supported from Kubernetes 1.34: use rotate-etcd-encryption-key"
            ));
        }
    }
    let refuse =
        |at: At<Text>, ones: &[Rotation], others: &[Rotation], clash: fn(Rotation, Rotation) -> bool| {
            for one in ones {
                for other in others.iter().filter(|other| clash(*one, **other)) {
                    at.forbidden(format_args!("{one} cannot be combined with {other}: keep one"));
                }
            }
        };
    refuse(now.at, &early, &early, clash_in_one_list);
    refuse(later.at, &late, &late, clash_in_one_list);
    refuse(now.at, &early, &late, clash_across_lists);
    refuse(now.at, &late, &early, clash_across_lists);
}

fn clash_in_one_list(one: Rotation, other: Rotation) -> bool {
    match (one, other) {
        (Rotation(Etcd, Whole), Rotation(Etcd, Start))
        | (Rotation(All, Start), Rotation(_, StartWithoutRollout))
        | (Rotation(All, StartWithoutRollout), Rotation(Ca | ServiceAccountKey, Start)) => true,
        (Rotation(one, Start), Rotation(other, StartWithoutRollout)) => one == other,
        _ => false,
    }
}

fn clash_across_lists(one: Rotation, other: Rotation) -> bool {
    one.0 == All && other.0 != All && (one.1 == Complete) == (other.1 == Complete)
}

fn force_deletion(case: &Case<Shoot>, status: At<Status>) {
    let is_true = |flag: At<Text>| matches!(flag.text(), "1" | "t" | "T" | "true" | "TRUE" | "True");
    let flag = case.new.metadata().annotations().entry(FORCE_DELETION);
    let was_true = case.old.is_some_and(|old| is_true(old.metadata().annotations().entry(FORCE_DELETION)));
    if was_true && !is_true(flag) {
        flag.forbidden("a forced deletion cannot be taken back");
    } else if is_true(flag) && !was_true {
        let is_hopeless = status
            .last_errors()
            .each()
            .any(|error| HOPELESS_ERRORS.iter().any(|code| error.codes().has(code)));
        if !case.new.metadata().is_deleting() || !is_hopeless {
            flag.forbidden(format_args!(
                "is only for a deletion that has failed with one of {}",
                HOPELESS_ERRORS.join(", ")
            ));
        }
    }
}
