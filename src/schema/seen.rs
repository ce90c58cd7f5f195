//! A set that is cheap while it is small.

use std::{collections::HashSet, hash::Hash};

/// Finds repeats. Short lists, the usual case, are searched without hashing.
pub struct Seen<K> {
    few: Vec<K>,
    many: Option<HashSet<K>>,
}

impl<K> Default for Seen<K> {
    fn default() -> Self {
        Self { few: Vec::new(), many: None }
    }
}

impl<K: Eq + Hash> Seen<K> {
    pub fn contains(&self, key: &K) -> bool {
        self.few.contains(key) || self.many.as_ref().is_some_and(|many| many.contains(key))
    }

    /// Remembers the key, and says whether it was known.
    #[inline(never)]
    pub fn repeats(&mut self, key: K) -> bool {
        if self.contains(&key) {
            return true;
        }
        if self.few.len() < 8 {
            self.few.push(key);
        } else {
            self.many.get_or_insert_default().insert(key);
        }
        false
    }
}

impl<K: Eq + Hash> FromIterator<K> for Seen<K> {
    fn from_iter<I: IntoIterator<Item = K>>(keys: I) -> Self {
        let mut seen = Self::default();
        for key in keys {
            seen.repeats(key);
        }
        seen
    }
}
