//! The parent kinds. Each folder holds one kind's types, defaults, rules and companions.

mod common;
pub mod gardener_project;
pub mod infrastructure;
pub mod kubexcloud_project;
mod review;
pub mod shoot;
#[cfg(test)]
mod tests;
mod user;

use json_patch::PatchOperation;

pub use self::common::metadata::generated_name;
use crate::{
    companion::Lifecycle,
    config::{Config, Mode},
    object::ApiKind,
    rules::shape::Shape,
    verdict::{Verdict, Violation},
};

/// Every parent kind.
pub static KINDS: [&Kind; 4] =
    [&kubexcloud_project::KIND, &gardener_project::KIND, &shoot::KIND, &infrastructure::KIND];

pub struct Kind {
    /// `<Kind>.<group>`, as in marks and the configuration.
    pub id: &'static str,
    pub api: ApiKind,
    pub plural: &'static str,
    pub namespaced: bool,
    pub enabled: fn(&Config) -> bool,
    pub lifecycle: &'static Lifecycle,
    pub shape: &'static Shape,
    rules: review::Rules,
}

/// An object to default or validate, with what the rules may know beyond it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// JSON.
    pub object: &'a str,
    /// JSON of the stored object, on an update.
    pub old: Option<&'a str>,
    /// The Gardener Project that owns a Shoot's namespace, where it is known.
    pub project: Option<&'a str>,
    /// The creator, where the object's annotation does not say it yet.
    pub creator: Option<&'a str>,
    /// Varies the name that `generateName` gets: the review's uid.
    pub seed: &'a str,
    pub config: &'a Config,
}

impl Kind {
    pub fn find(group: &str, kind: &str) -> Option<&'static Self> {
        KINDS.iter().copied().find(|known| known.api.kind == kind && known.api.group() == group)
    }

    pub fn by_id(id: &str) -> Option<&'static Self> {
        KINDS.iter().copied().find(|known| known.id == id)
    }

    /// The patch with the built-in and the user's defaults. It fails on an unreadable object.
    pub fn defaults(&self, subject: &Subject) -> Result<Vec<PatchOperation>, Violation> {
        user::with_defaults(self, subject, self.builtin_defaults(subject)?)
    }

    fn builtin_defaults(&self, subject: &Subject) -> Result<Vec<PatchOperation>, Violation> {
        (self.rules.defaults)(subject)
    }

    /// The object with [`Self::defaults`] applied.
    pub fn defaulted(&self, subject: &Subject) -> Result<serde_json::Value, Violation> {
        user::patched(subject.object, &self.defaults(subject)?)
    }

    /// The final word of the built-in and the user's rules: on an update only new violations count,
    /// and `Warn` mode has turned all but the binding ones into warnings.
    pub fn verdict(&self, subject: &Subject) -> Verdict {
        let mut verdict = user::verdict(self, subject);
        if subject.config.mode == Mode::Warn {
            let excused = verdict.violations.extract_if(.., |violation| !violation.binding);
            verdict.warnings.splice(..0, excused.map(|violation| violation.to_string()));
        }
        verdict
    }
}
