//! Which parents to wake when an input changes: those whose last pass asked for it, found or not.

use std::{
    collections::{BTreeSet, HashMap},
    hash::{BuildHasher, RandomState},
};

use parking_lot::Mutex;

use crate::model::{ParentKey, Question};

/// Questions are kept as hashes, to save memory. A collision only wakes a parent for nothing.
#[derive(Default)]
pub struct Dependents {
    hasher: RandomState,
    index: Mutex<Index>,
}

#[derive(Default)]
struct Index {
    by_question: BTreeSet<(u64, ParentKey)>,
    by_parent: HashMap<ParentKey, Vec<u64>>,
}

impl Dependents {
    pub fn record(&self, parent: &ParentKey, question: &Question) {
        let (mut index, hash) = (self.index.lock(), self.hasher.hash_one(question));
        if index.by_question.insert((hash, parent.clone())) {
            index.by_parent.entry(parent.clone()).or_default().push(hash);
        }
    }

    pub fn forget(&self, parent: &ParentKey) {
        let mut index = self.index.lock();
        for hash in index.by_parent.remove(parent).unwrap_or_default() {
            index.by_question.remove(&(hash, parent.clone()));
        }
    }

    pub fn of(&self, question: &Question) -> Vec<ParentKey> {
        let (index, hash) = (self.index.lock(), self.hasher.hash_one(question));
        let from_first = index.by_question.range((hash, ParentKey::from_mark(""))..);
        from_first.take_while(|(other, _)| *other == hash).map(|(_, parent)| parent.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::NAMESPACE;

    #[test]
    fn only_those_who_asked_are_woken_and_only_until_they_are_forgotten() {
        let about = |name| Question::Object(NAMESPACE.named(None, name));
        let (dependents, [one, two]) = (Dependents::default(), ["one", "two"].map(ParentKey::from_mark));
        for (parent, name) in [(&one, "a"), (&one, "b"), (&two, "b"), (&two, "b")] {
            dependents.record(parent, &about(name));
        }
        assert_eq!(["a", "b", "c"].map(|name| dependents.of(&about(name)).len()), [1, 2, 0]);
        dependents.forget(&one);
        assert_eq!((dependents.of(&about("a")), dependents.of(&about("b"))), (vec![], vec![two]));
    }
}
