//! Tolerations of seed taints.

use super::Toleration;
use crate::{
    base::names::{KEY, VALUE},
    schema::{At, List, Seen, Slot, Text},
};

const PROTECTED: &str = "seed.gardener.cloud/protected";

/// Tolerations, to ask whether they cover another.
#[derive(Default)]
pub struct Tolerated<'a>(Seen<(&'a str, Option<&'a Text>)>);

impl<'a> Tolerated<'a> {
    pub fn add(&mut self, toleration: At<'a, Toleration>) {
        self.0.repeats((toleration.key().text(), toleration.value().get()));
    }

    /// One without a value covers every value of its key.
    pub fn covers(&self, toleration: At<'a, Toleration>) -> bool {
        let key = toleration.key().text();
        self.0.contains(&(key, None)) || self.0.contains(&(key, toleration.value().get()))
    }
}

pub fn check(tolerations: At<'_, List<Toleration>>) -> Tolerated<'_> {
    let mut earlier = Tolerated::default();
    for toleration in tolerations.each() {
        toleration.key().required().is_a(&KEY);
        toleration.value().is_a(&VALUE);
        if earlier.covers(toleration) {
            toleration.repeated(toleration.key().quoted());
        }
        earlier.add(toleration);
    }
    earlier
}

/// The namespace `garden` may use protected seeds.
pub fn add_protected(mut tolerations: Slot<List<Toleration>>) {
    let is_it = |entry: &Toleration| entry.key.as_deref() == Some(PROTECTED) && entry.value.is_none();
    if !tolerations.get().is_some_and(|list| list.0.iter().any(is_it)) {
        tolerations.push(|mut entry| entry.key().fill(PROTECTED));
    }
}
