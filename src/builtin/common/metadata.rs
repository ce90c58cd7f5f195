//! `metadata`, apart from the name: each kind has its own rule for that.

use super::{Metadata, labels};
use crate::{
    base::{
        Quoted,
        names::{self, KEY, LABEL},
    },
    schema::{At, Seen, Slot},
};

pub const FROZEN_BY_DELETION: &str = "cannot be changed while the object is being deleted";

pub fn check(metadata: At<Metadata>, old: Option<At<Metadata>>) {
    labels::labels(metadata.labels());
    labels::annotations(metadata.annotations());
    let finalizers = metadata.finalizers();
    for name in finalizers.items().iter().filter(|name| !names::is_key(name)) {
        finalizers.invalid(format_args!("{} must be {}", Quoted(name), KEY.wanted));
    }
    if finalizers.has("orphan") && finalizers.has("foregroundDeletion") {
        finalizers.invalid("orphan and foregroundDeletion contradict each other: keep one");
    }
    if let Some(old) = old {
        update(metadata, old);
    }
}

pub fn namespace(metadata: At<Metadata>) {
    metadata.namespace().required().is_a(&LABEL);
}

fn update(metadata: At<Metadata>, old: At<Metadata>) {
    for field in [<At<Metadata>>::name, <At<Metadata>>::namespace, <At<Metadata>>::uid] {
        field(metadata).or_empty().frozen(field(old).or_empty());
    }
    metadata.creation_timestamp().frozen(old.creation_timestamp());
    metadata.deletion_timestamp().frozen(old.deletion_timestamp());
    if metadata.resource_version().is_empty() {
        metadata.resource_version().invalid("is needed for an update: copy it from the stored object");
    }
    if old.is_deleting() {
        let known: Seen<_> = old.finalizers().items().iter().collect();
        for name in metadata.finalizers().items().iter().filter(|name| !known.contains(name)) {
            let message = format_args!("{} cannot be added while the object is being deleted", Quoted(name));
            metadata.finalizers().forbidden(message);
        }
    }
}

impl At<'_, Metadata> {
    pub fn is_deleting(self) -> bool {
        self.deletion_timestamp().is_set()
    }

    /// The API server has yet to make a name from `generateName`.
    pub fn awaits_name(self) -> bool {
        self.name().is_empty() && !self.generate_name().is_empty()
    }
}

/// Turns `generateName` into a name of at most `longest` characters.
pub fn settle_name(metadata: Slot<Metadata>, seed: &str, longest: usize) {
    let Some(mut metadata) = metadata.if_set() else { return };
    let prefix = metadata.get().and_then(|metadata| metadata.generate_name.as_deref()).unwrap_or("");
    let name = (!prefix.is_empty()).then(|| generated_name(prefix, seed, longest));
    if let Some(name) = name.filter(|_| metadata.name().is("")) {
        metadata.name().overwrite(name.as_str());
    }
}

/// Where room is short, the suffix shrinks from five characters to three before the prefix is cut.
pub fn generated_name(prefix: &str, seed: &str, longest: usize) -> String {
    // The API server's alphabet: without vowels, no words arise.
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let length = longest.saturating_sub(prefix.len()).clamp(3, 5);
    let kept = prefix.get(..prefix.floor_char_boundary(longest.saturating_sub(length).max(1))).unwrap_or("");
    let digest = ring::digest::digest(&ring::digest::SHA256, seed.as_bytes());
    let suffix =
        digest.as_ref().iter().take(length).map(|&byte| ALPHABET[usize::from(byte) % ALPHABET.len()]);
    kept.chars().chain(suffix.map(char::from)).collect()
}
