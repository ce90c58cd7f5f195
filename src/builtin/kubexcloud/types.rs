//! The fields of kubexcloud's Project.

use crate::{
    builtin::common::{Condition, Metadata},
    schema::{Lazy, List, Skipped, shape::shapes},
};

shapes! {
    struct Project {
        /// The API group and version.
        api_version: Skipped,
        /// The kind.
        kind: Skipped,
        metadata: Metadata,
        /// It has no fields: the name says everything.
        spec: Spec = zero,
        /// What controllers report.
        status: Lazy<Status>,
    }

    struct Spec {}

    struct Status: Kept {
        /// `CompanionsReady` is Trellis's: it is `True` when all companions exist as derived.
        conditions: List<Condition>,
        /// The generation that this status describes.
        observed_generation: i64,
    }
}
