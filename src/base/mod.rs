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
pub use self::{
    digest::{sha256, short_sha256},
    duration::Duration,
    error::{FormatError, Quoted, closest},
    json::{Cursor, decode},
    kinds::{
        ACCESS_REVIEWS, Apis, CONFIG_MAP, CONFIG_MAPS, CRDS, DEPLOYMENT, DEPLOYMENTS, EVENTS, GRANTS, LEASES,
        MUTATING, NAMESPACE, NAMESPACES, NETWORK_POLICIES, NETWORK_POLICY, REGISTRATION_NAME, SECRET,
        SECRETS, SERVICE, SERVICES, VALIDATING, VOLUME_CLAIM,
    },
    object::{ApiKind, Object, ObjectRef, set},
    problems::{MAX_COUNT, Problems, conforms},
    quantity::Quantity,
    resource::{Resource, escape, group_version_path},
    selector::{Operator, Selector},
    span::Span,
    violation::{Cause, MAX_VIOLATIONS, Verdict, Violation, only_new},
};
