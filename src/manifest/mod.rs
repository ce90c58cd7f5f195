//! Manifests, read as kubectl reads them.

mod write;

pub use self::write::to_yaml;
