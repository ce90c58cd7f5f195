//! Companions stay right after the create has returned, and no namespace is lost.

mod adoption;
mod cilium;
mod extension;
mod random;
mod release;
mod repair;
mod resilience;
mod sweep;
