//! Companions stay right after the create has returned, and no namespace is lost.

mod adoption;
mod cilium;
mod extension;
mod kept;
mod model;
mod races;
mod random;
mod release;
mod repair;
mod resilience;
mod restore;
mod rivals;
mod sweep;
