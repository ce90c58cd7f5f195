//! Reading an operation annotation.

use std::fmt;

use self::{Credential::*, Step::*};
use crate::{
    builtin::gardener::shoot::types::{ShootSpec, Status},
    schema::{At, Seen, Text},
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Credential {
    All,
    Ca,
    ServiceAccountKey,
    Etcd,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Start,
    StartWithoutRollout,
    Complete,
    /// Both steps at once, which only etcd's key has.
    Whole,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rotation(pub Credential, pub Step);

// In the order of the enums.
const CREDENTIALS: [(Credential, &str); 4] = [
    (All, "rotate-credentials"),
    (Ca, "rotate-ca"),
    (ServiceAccountKey, "rotate-serviceaccount-key"),
    (Etcd, "rotate-etcd-encryption-key"),
];
const STEPS: [(Step, &str); 4] = [
    (Start, "-start"),
    (StartWithoutRollout, "-start-without-workers-rollout"),
    (Complete, "-complete"),
    (Whole, ""),
];

impl Rotation {
    fn parse(text: &str) -> Option<Self> {
        let (credential, rest) = CREDENTIALS
            .iter()
            .find_map(|(credential, name)| Some((*credential, text.strip_prefix(name)?)))?;
        let (step, _) = STEPS.iter().find(|(_, suffix)| *suffix == rest)?;
        let impossible = if credential == Etcd { StartWithoutRollout } else { Whole };
        (*step != impossible).then_some(Self(credential, *step))
    }
}

impl fmt::Display for Rotation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", CREDENTIALS[self.0 as usize].1, STEPS[self.1 as usize].1)
    }
}

pub const ROLLOUT: &str = "rollout-workers";
pub const ROTATION_ROLLOUT: &str = "rotate-rollout-workers";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    /// It must stand alone.
    Solo,
    Reconcile,
    RotateObservability,
    RotateSsh,
    Rotate(Rotation),
    /// With its name.
    Rollout(&'static str),
    Unknown,
}

impl Operation {
    fn parse(text: &str) -> Self {
        match text {
            "maintain" | "retry" | "force-in-place-update" => Self::Solo,
            "reconcile" => Self::Reconcile,
            "rotate-observability-credentials" => Self::RotateObservability,
            "rotate-ssh-keypair" => Self::RotateSsh,
            _ if text.starts_with(ROLLOUT) => Self::Rollout(ROLLOUT),
            _ if text.starts_with(ROTATION_ROLLOUT) => Self::Rollout(ROTATION_ROLLOUT),
            _ => Rotation::parse(text).map_or(Self::Unknown, Self::Rotate),
        }
    }

    pub fn is_awake_only(self) -> bool {
        matches!(self, Self::Rotate(Rotation(credential, _)) if credential != Ca)
    }

    /// Rotating all credentials by this step does it too.
    fn is_part_of(self, step: Step) -> bool {
        match self {
            Self::Rotate(Rotation(Ca | ServiceAccountKey, own)) => own == step,
            Self::Rotate(Rotation(Etcd, own)) => (own == Complete) == (step == Complete),
            Self::RotateObservability | Self::RotateSsh => step != Complete,
            _ => false,
        }
    }
}

/// One annotation's entries, each with its text.
pub struct Requests<'a> {
    pub at: At<'a, Text>,
    pub entries: Vec<(&'a str, Operation)>,
}

impl<'a> Requests<'a> {
    /// Gardener removes repeats on an update only.
    pub fn of(at: At<'a, Text>, is_update: bool) -> Self {
        let mut seen = Seen::default();
        let texts = at
            .text()
            .split(';')
            .map(str::trim)
            .filter(|text| !(at.is_empty() || (is_update && seen.repeats(*text))));
        Self { at, entries: texts.map(|text| (text, Operation::parse(text))).collect() }
    }

    /// Without repeats, so there are at most twelve.
    pub fn rotations(&self) -> Vec<Rotation> {
        let rotation = |(_, operation): &(_, _)| {
            if let Operation::Rotate(rotation) = *operation { Some(rotation) } else { None }
        };
        let mut rotations: Vec<_> = self.entries.iter().filter_map(rotation).collect();
        rotations.sort_unstable();
        rotations.dedup();
        rotations
    }

    /// On an update that leaves the spec alone, Gardener takes these entries out before it validates.
    pub fn drop_absorbed(&mut self, spec: At<ShootSpec>, status: At<Status>) {
        let last = status.last_operation();
        if !last.is_set() {
            return;
        }
        if last.state().text() == "Failed" {
            if matches!(self.entries[..], [("retry", _)]) {
                self.entries.clear();
            }
            return;
        }
        let has_ssh =
            !spec.is_workerless() && spec.provider().workers_settings().ssh_access().enabled().is_true();
        let rotations = self.rotations();
        self.entries.retain(|&(_, operation)| {
            let is_included = rotations
                .iter()
                .any(|Rotation(credential, step)| *credential == All && operation.is_part_of(*step));
            !(is_included
                || operation == Operation::Reconcile
                || (operation == Operation::RotateSsh && !has_ssh))
        });
    }
}
