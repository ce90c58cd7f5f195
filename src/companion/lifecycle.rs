//! What admission and the reconciler need to know about one parent kind.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    Context, Derivation,
    condition::{Observed, Status},
};
use crate::{
    config::{Builtin, Config},
    custom,
    kinds::{KINDS, Kind, shoot},
    object::{ApiKind, GRANTS, Object},
};

pub const FINALIZER: &str = "trellis.garden/companions";

pub struct Lifecycle {
    /// The built-in companions.
    pub derive: fn(&Value, &Context, &mut Derivation),
    /// Every kind that `derive` can give, or has to prune, under this configuration.
    pub kinds: fn(&Config) -> Vec<ApiKind>,
    /// Others' objects that `derive` reads, which are watched.
    pub inputs: fn(&Config) -> Vec<Input>,
    /// `None` if the parent has no Namespace of its own.
    pub home: Option<Home>,
    /// It lives in the namespace of a Gardener Project, whose name the derivation needs.
    pub in_project: bool,
    /// The finalizer that this parent should have.
    pub finalizer: fn(&Value, &Config) -> Option<&'static str>,
    /// A finalizer besides `FINALIZER` that is Trellis's to remove from this parent.
    pub borrowed_finalizer: fn(&Value, &Config) -> Option<&'static str>,
    /// Where Trellis is this parent's Gardener extension: the operation that is due.
    pub operation: fn(&Value, &Config) -> Option<Operation>,
    /// A merge patch with what admission would have filled in and the derivation needs.
    pub backfill: fn(&Value) -> Option<Value>,
    /// Adds the kind's own fields and conditions to the status.
    pub status: fn(&Observed, &mut Status),
}

impl Lifecycle {
    /// A kind that needs nothing special. Each kind overrides what it needs.
    pub const PLAIN: Self = Self {
        derive: |_, _, _| {},
        kinds: |_| Vec::new(),
        inputs: |_| Vec::new(),
        home: None,
        in_project: false,
        finalizer: |_, _| Some(FINALIZER),
        borrowed_finalizer: |_, _| None,
        operation: |_, _| None,
        backfill: |_| None,
        status: |observed, status| status.set("observedGeneration", observed.generation()),
    };
}

/// The rules for a parent's own Namespace.
pub struct Home {
    /// The switch of the Namespace.
    pub builtin: Builtin,
    /// Whether an unmarked Namespace, the second argument, is this parent's.
    pub evidence: fn(&Value, &Value) -> Evidence,
    /// What a kept Namespace loses besides the marks.
    pub project_labels: &'static [&'static str],
    pub project_annotations: &'static [&'static str],
    /// Parents of this kind inside it hold up the deletion.
    pub residents: Option<&'static Kind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    None,
    /// Enough for a trusted requester, or a stored parent.
    Weak,
    Strong,
}

/// Objects of one name that derivations read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Input {
    pub kind: ApiKind,
    pub name: String,
    /// One for all parents: cluster-scoped, or in Trellis's namespace. Otherwise one in each home.
    pub shared: bool,
}

/// The operations of Gardener's extension contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    WaitForState,
    Migrate,
    Migrated,
    Delete,
    Restore,
    Create,
    Reconcile,
}

impl Operation {
    pub fn has_companions(self) -> bool {
        !matches!(self, Self::WaitForState | Self::Migrate | Self::Migrated)
    }
}

impl Kind {
    pub fn derives(&self, config: &Config) -> bool {
        config.derive && (self.enabled)(config)
    }

    /// The finalizers on this parent that are Trellis's to remove.
    pub fn held_finalizers(&self, parent: &Value, config: &Config) -> Vec<&'static str> {
        let ours = [Some(FINALIZER), (self.lifecycle.borrowed_finalizer)(parent, config)];
        ours.into_iter().flatten().filter(|finalizer| parent.has_finalizer(finalizer)).collect()
    }

    /// The merge patch that removes them, and no others. `None` if there are none.
    pub fn finalizer_removal(&self, parent: &Value, config: &Config) -> Option<Value> {
        let held = self.held_finalizers(parent, config);
        let others = parent
            .items("/metadata/finalizers")
            .iter()
            .filter(|finalizer| !held.iter().any(|ours| *finalizer == ours));
        (!held.is_empty()).then(|| json!({"metadata": {"finalizers": others.collect::<Vec<_>>()}}))
    }
}

fn deriving(config: &Config) -> impl Iterator<Item = &'static Kind> {
    KINDS.iter().copied().filter(|kind| kind.derives(config))
}

/// Every kind of companion that this configuration writes or prunes. The chart grants the same.
pub fn kinds_in_use(config: &Config) -> Vec<ApiKind> {
    let built_in = deriving(config).flat_map(|kind| (kind.lifecycle.kinds)(config));
    let own = deriving(config).flat_map(|kind| custom::companion_kinds(kind, config));
    let mut seen = BTreeSet::new();
    let all = built_in.chain(shoot::companions::identity::seed_kinds(config)).chain(own);
    all.filter(|kind| seen.insert(kind.clone())).collect()
}

/// Those, and every kind of grant: a deleted definition's grants must be found, whatever their kind.
pub fn kinds_watched(config: &Config) -> Vec<ApiKind> {
    let mut kinds = kinds_in_use(config);
    let unused = GRANTS.into_iter().filter(|kind| config.derive && !kinds.contains(kind)).collect::<Vec<_>>();
    kinds.extend(unused);
    kinds
}

pub fn inputs_in_use(config: &Config) -> Vec<Input> {
    deriving(config).flat_map(|kind| (kind.lifecycle.inputs)(config)).collect()
}
