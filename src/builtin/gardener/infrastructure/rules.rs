//! The rules of an Infrastructure. It has no defaults, and its `providerConfig` is not examined.

use base64::{
    Engine,
    alphabet::STANDARD,
    engine::general_purpose::{GeneralPurpose, PAD},
};

use super::types::Infrastructure;
use crate::{
    base::names::SUBDOMAIN,
    builtin::{
        common::metadata,
        typed::{Case, TypedRules},
    },
};

impl TypedRules for Infrastructure {
    const STAGES: &[fn(&Case<Self>)] = &[check];

    /// The type decides which companions there are. This holds during deletion too, where Gardener
    /// refuses the whole change.
    fn invariants(case: &Case<Self>) {
        let Some(old) = case.old else { return };
        let (spec, old) = (case.new.spec().always_enforced(), old.spec());
        if !case.new.metadata().is_deleting() {
            spec.r#type().or_empty().frozen(old.r#type().or_empty());
        } else if spec.r#type().text() != old.r#type().text() {
            spec.forbidden(metadata::FROZEN_BY_DELETION);
        }
    }
}

fn check(case: &Case<Infrastructure>) {
    let (meta, spec) = (case.new.metadata(), case.new.spec());
    if !meta.awaits_name() {
        meta.name().required().is_a(&SUBDOMAIN);
    }
    metadata::namespace(meta);
    metadata::check(meta, case.old.map(|old| old.metadata()));
    spec.r#type().required();
    spec.region().required();
    spec.secret_ref().name().required();
    spec.ssh_public_key().check("in base64", is_base64);

    let Some(old) = case.old.map(|old| old.spec()) else { return };
    if meta.is_deleting() && !spec.same_as(old) {
        return spec.forbidden(metadata::FROZEN_BY_DELETION);
    }
    spec.r#type().or_empty().frozen(old.r#type().or_empty());
    spec.region().or_empty().frozen(old.region().or_empty());
}

/// As Go reads it: line breaks are skipped, and padding is required.
fn is_base64(text: &str) -> bool {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(&STANDARD, PAD.with_decode_allow_trailing_bits(true));
    LENIENT.decode(text.replace(['\r', '\n'], "")).is_ok()
}
