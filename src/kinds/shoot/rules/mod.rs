//! The rules of a Shoot, by subject.

mod addons;
mod api_server;
mod autoscalers;
mod aws;
mod deprecated;
mod dns;
pub(super) mod homes;
mod kubelet;
mod kubernetes;
mod networking;
mod operations;
mod schedules;
mod spec;
mod update;
mod workerless;
mod workers;

use super::{
    complete, defaults,
    types::{Shoot, Status},
};
use crate::{
    kinds::{
        Subject,
        common::metadata,
        review::{Case, Parent},
    },
    rules::{At, Scope, Slot, decode::decode_leniently, names::LABEL},
};

impl Parent for Shoot {
    const STAGES: &[fn(&Case<Self>)] =
        &[check, networking::overlap, aws::config_update, aws::pool_update, aws::check];

    fn complete(shoot: &mut Slot<Self>, old: Option<At<Self>>, subject: &Subject) {
        complete::complete(shoot, old, subject);
    }

    fn defaults(shoot: &mut Slot<Self>) {
        defaults::defaults(shoot);
    }

    fn guards(case: &Case<Self>) {
        homes::check(case);
    }

    fn warnings(shoot: At<Self>) -> Vec<String> {
        deprecated::warnings(shoot.spec())
    }
}

fn check(case: &Case<Shoot>) {
    let (spec, old) = (case.new.spec(), case.old.map(|old| old.spec()));
    // A client cannot set the status, so only the stored one counts.
    let stored =
        case.old.and_then(|old| old.status().get()).map(|raw| decode_leniently::<Status>(raw.json()).0);
    let status = Scope::of("status", stored.as_ref(), spec.report());

    own_metadata(case);
    spec::check(case);
    dns::check(spec);
    networking::check(spec);
    kubernetes::check(spec, old);
    schedules::check(spec);
    if spec.is_workerless() {
        workerless::check(spec);
    } else {
        addons::check(spec);
        workers::check(spec, old);
    }
    operations::check(case, status.root());
    if let Some(old) = old {
        update::check(case.new, old, status.root());
    }
}

fn own_metadata(case: &Case<Shoot>) {
    let meta = case.new.metadata();
    meta.name().required().is_a(&LABEL).check("free of '--'", |name| !name.contains("--"));
    metadata::namespace(meta);
    metadata::check(meta, case.old.map(|old| old.metadata()));
    for finalizer in meta.finalizers().each().filter(|_| case.old.is_none()) {
        let is_gardeners = matches!(finalizer.text(), "gardener" | "gardener.cloud/reference-protection");
        finalizer.not_when(is_gardeners, "only Gardener adds this finalizer: remove it");
    }
}
