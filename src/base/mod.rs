//! The vocabulary of every other layer: names of objects, Kubernetes's own kinds and formats, violations,
//! and reading JSON and YAML.
//!
//! Nothing here knows a parent kind, does I/O or panics on any input.

pub mod cron;
mod digest;
mod duration;
mod error;
pub mod json;
mod kinds;
pub mod managed_fields;
pub mod names;
pub mod numbers;
mod object;
pub mod openapi;
mod problems;
mod quantity;
mod resource;
mod selector;
mod span;
mod violation;
pub mod yaml;

pub(crate) use self::error::message_error;
#[cfg(test)]
pub use self::kinds::{ADD_ON_GROUPS, CLUSTER_SCOPED};
pub use self::{
    digest::{sha256, short_sha256},
    duration::Duration,
    error::{FormatError, Quoted, closest},
    json::{Cursor, FieldPaths, decode, narrowed, pick},
    kinds::{
        ACCESS_REVIEWS, Apis, CA_SECRET_NAME, CONFIG_MAP, CONFIG_MAPS, CRDS, DEPLOYMENT, DEPLOYMENTS, EVENTS,
        GRANTS, JOB, LEASES, LIMIT_RANGE, MUTATING, NAME_LABEL, NAMESPACE, NAMESPACES, NETWORK_POLICIES,
        NETWORK_POLICY, QUOTA, REGISTRATION_NAME, SECRET, SECRETS, SERVICE, SERVICE_ACCOUNT, SERVICES,
        VALIDATING, VOLUME_CLAIM,
    },
    object::{ApiKind, LAST_APPLIED, Object, ObjectRef, set},
    problems::{MAX_COUNT, Problems, conforms},
    quantity::Quantity,
    resource::{Resource, escape, group_version_path},
    selector::{Operator, Selector},
    span::Span,
    violation::{BrokenRule, Cause, MAX_VIOLATIONS, Verdict, Violation, only_new},
};
