//! kubexcloud has no rules of its own. The name must be fit for the namespace.

use super::types::Project;
use crate::{
    base::names::LABEL,
    builtin::{
        common::metadata,
        typed::{Case, TypedRules},
    },
};

const LONGEST_NAME: usize = 63 - "kxc-proj-".len();

impl TypedRules for Project {
    const STAGES: &[fn(&Case<Self>)] =
        &[|case| metadata::check(case.new.metadata(), case.old.map(|old| old.metadata()))];

    fn invariants(case: &Case<Self>) {
        let metadata = case.new.metadata();
        if metadata.awaits_name() {
            return;
        }
        let name = metadata.name().always_enforced().required();
        if name.text().len() > LONGEST_NAME || (name.is_set() && !(LABEL.holds)(name.text())) {
            name.invalid(format_args!(
                "{} cannot be part of the namespace kxc-proj-<name>: use at most {LONGEST_NAME} lower-case \
                 letters, digits or '-', with a letter or digit at both ends",
                name.quoted()
            ));
        }
    }
}
