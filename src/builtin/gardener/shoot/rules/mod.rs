//! The rules of a Shoot, by subject.

mod addons;
mod api_server;
mod autoscalers;
pub(super) mod aws;
mod deprecated;
mod dns;
pub(super) mod homes;
mod kubelet;
mod kubernetes;
mod networking;
mod operations;
mod plugins;
mod profile;
mod releases;
mod schedules;
mod self_hosted;
mod spec;
mod update;
mod workerless;
mod workers;

use super::{
    complete, defaults,
    types::{Shoot, Status},
};
use crate::{
    base::names::LABEL,
    builtin::{
        Circumstances, Settings,
        common::metadata,
        gardener,
        gardener::project::lookup,
        typed::{Case, TypedRules},
    },
    model::{Answer, ReviewInput},
    schema::{At, Scope, Slot},
};

impl TypedRules for Shoot {
    const STAGES: &[fn(&Case<Self>)] =
        &[profile::completion, check, plugins::check, aws::config_update, aws::pool_update, aws::check];

    fn project<'a>(input: &ReviewInput<'a>, settings: &Settings, is_validating: bool) -> Answer<'a> {
        let is_needed = !settings.shoots.default_domain.is_empty()
            || (is_validating && (settings.derive || settings.shoots.has_domains()));
        // Where it costs nothing to know, it also bounds the length of a name.
        let is_known = || input.inputs.has_answer(&lookup::question(input.namespace));
        if is_needed || is_known() {
            lookup::project_of(input.namespace, input.inputs, settings)
        } else {
            Answer::Absent
        }
    }

    fn has_profiles(input: &ReviewInput) -> bool {
        let names = input.inputs.select(gardener::profile::question(input.old.is_none()));
        let has_profiles = names.is_some_and(|names| !names.is_empty());
        if has_profiles {
            super::offers::ask_for_profile(input);
        }
        has_profiles
    }

    fn late_defaults(shoot: &mut Slot<Self>, old: Option<At<Self>>, circumstances: &Circumstances) {
        super::plugin_defaults::apply(shoot, old, circumstances);
    }

    fn complete(shoot: &mut Slot<Self>, old: Option<At<Self>>, circumstances: &Circumstances) {
        complete::complete(shoot, old, circumstances);
    }

    fn defaults(shoot: &mut Slot<Self>) {
        defaults::defaults(shoot);
    }

    fn beside_stages(case: &Case<Self>) {
        profile::check(case);
    }

    fn invariants(case: &Case<Self>) {
        homes::check(case);
    }

    fn warnings(case: &Case<Self>) -> Vec<String> {
        let spec = case.new.spec();
        let mut warnings = deprecated::warnings(spec);
        warnings.extend(
            releases::warning(spec)
                .into_iter()
                .chain(autoscalers::fractions(spec))
                .chain(profile::warnings(case)),
        );
        warnings
    }
}

/// A client cannot set the status, so only the stored one counts.
fn stored_status(case: &Case<Shoot>) -> Option<Status> {
    case.old?.decoded_status()
}

fn check(case: &Case<Shoot>) {
    let (spec, old) = (case.new.spec(), case.old.map(|old| old.spec()));
    let stored = stored_status(case);
    let status = Scope::of("status", stored.as_ref(), spec.report());

    own_metadata(case);
    plugins::early(case);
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
    self_hosted::check(case);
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
