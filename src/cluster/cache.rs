//! What one watch has seen, kept as compact JSON text: parsed values would take ten times the memory.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use parking_lot::RwLock;
use serde_json::Value;

use super::packed::Packed;
use crate::{
    companion::{drift, marks},
    object::{ApiKind, Object, set},
};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Gives the value by which an object can be found besides its name.
pub type Indexer = fn(&Value) -> Option<&str>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Happened {
    /// It was there when the watch began.
    Listed,
    Added,
    Changed,
    Deleted,
    /// A listing has ended, and `object` is null. What came and went unseen before it has no event.
    Synced,
}

pub struct Change {
    pub happened: Happened,
    pub object: Value,
    /// The index value before the change.
    pub was: Option<Arc<str>>,
}

struct Entry {
    json: Packed,
    version: u64,
    index: Option<Arc<str>>,
    pending: bool,
    /// The last listing that had it.
    listing: u32,
}

#[derive(Default)]
struct Entries {
    by_key: HashMap<Arc<str>, Entry>,
    /// Pairs of index value and key.
    by_index: BTreeSet<(Arc<str>, Arc<str>)>,
    listing: u32,
    synced: bool,
}

impl Entries {
    fn remove(&mut self, key: &str) -> Option<Entry> {
        let (key, entry) = self.by_key.remove_entry(key)?;
        if let Some(index) = &entry.index {
            self.by_index.remove(&(index.clone(), key));
        }
        Some(entry)
    }

    fn insert(&mut self, key: Arc<str>, entry: Entry) -> Option<Entry> {
        let old = self.remove(&key);
        self.by_index.extend(entry.index.clone().map(|index| (index, key.clone())));
        self.by_key.insert(key, entry);
        old
    }
}

pub struct Cache {
    kind: ApiKind,
    indexer: Indexer,
    entries: RwLock<Entries>,
}

fn key(namespace: Option<&str>, name: &str) -> String {
    format!("{}/{name}", namespace.unwrap_or_default())
}

/// Resource versions of one resource are comparable numbers. 0 stands for one that is not.
pub(super) fn version(object: &Value) -> u64 {
    object.resource_version().and_then(|version| version.parse().ok()).unwrap_or(0)
}

impl Cache {
    pub fn new(kind: ApiKind, indexer: Indexer) -> Self {
        Self { kind, indexer, entries: RwLock::default() }
    }

    /// The first listing is complete, so what is not here did not exist a moment ago.
    pub fn is_synced(&self) -> bool {
        self.entries.read().synced
    }

    pub fn contains(&self, namespace: Option<&str>, name: &str) -> bool {
        self.entries.read().by_key.contains_key(key(namespace, name).as_str())
    }

    pub fn get(&self, namespace: Option<&str>, name: &str) -> Option<Value> {
        self.expand(self.entries.read().by_key.get(key(namespace, name).as_str())?)
    }

    pub fn indexed(&self, value: &str) -> Vec<Value> {
        let entries = self.entries.read();
        let keys = entries
            .by_index
            .range((Arc::from(value), Arc::from(""))..)
            .take_while(|(index, _)| **index == *value);
        keys.filter_map(|(_, key)| self.expand(entries.by_key.get(key)?)).collect()
    }

    /// The distinct index values.
    pub fn index_values(&self) -> Vec<Arc<str>> {
        let mut values: Vec<_> =
            self.entries.read().by_index.iter().map(|(index, _)| index.clone()).collect();
        values.dedup();
        values
    }

    /// Calls `visit` with each object's namespace and name.
    pub fn for_each_name(&self, mut visit: impl FnMut(Option<&str>, &str)) {
        for (namespace, name) in self.entries.read().by_key.keys().filter_map(|key| key.split_once('/')) {
            visit(Some(namespace).filter(|namespace| !namespace.is_empty()), name);
        }
    }

    pub fn count_pending(&self) -> usize {
        self.entries.read().by_key.values().filter(|entry| entry.pending).count()
    }

    /// Takes in the answer to a write, so that the next pass does not act on the version before it.
    /// It never adds an entry: the watch may already have reported that object's deletion.
    pub fn refresh(&self, object: Value) {
        let (key, mut entry, _) = self.compact(object);
        let mut entries = self.entries.write();
        if let Some(old) = entries.by_key.get(&key).filter(|old| old.version < entry.version) {
            entry.listing = old.listing;
            entries.insert(key, entry);
        }
    }

    pub(super) fn begin_listing(&self) {
        let mut entries = self.entries.write();
        entries.listing = entries.listing.wrapping_add(1);
    }

    /// A listing wins over any version, since etcd may have been restored to an earlier one.
    pub(super) fn put(&self, object: Value, listed: bool) -> Option<Change> {
        let (key, mut entry, object) = self.compact(object);
        let mut entries = self.entries.write();
        let known = entries.by_key.get(&key).map(|old| old.version).filter(|_| entry.version > 0);
        if !listed && known.is_some_and(|known| known >= entry.version) {
            return None;
        }
        entry.listing = entries.listing;
        let unchanged = known == Some(entry.version);
        let old = entries.insert(key, entry);
        let happened = match old {
            _ if !entries.synced => Happened::Listed,
            Some(_) => Happened::Changed,
            None => Happened::Added,
        };
        (!unchanged).then(|| Change { happened, object, was: old.and_then(|old| old.index) })
    }

    pub(super) fn delete(&self, object: Value) -> Option<Change> {
        let (key, gone, object) = self.compact(object);
        let mut entries = self.entries.write();
        // A newer object of the same name has been seen already.
        if gone.version > 0 && entries.by_key.get(&key).is_some_and(|old| old.version > gone.version) {
            return None;
        }
        Some(Change {
            happened: Happened::Deleted,
            object,
            was: entries.remove(&key).and_then(|old| old.index),
        })
    }

    /// Drops what the listing did not have, and reports each to `notify`.
    pub(super) fn end_listing(&self, notify: impl Fn(Change)) {
        let mut entries = self.entries.write();
        entries.synced = true;
        let listing = entries.listing;
        let keys: Vec<_> = entries
            .by_key
            .iter()
            .filter(|(_, entry)| entry.listing != listing)
            .map(|(key, _)| key.clone())
            .collect();
        let gone: Vec<_> = keys.iter().filter_map(|key| entries.remove(key)).collect();
        drop(entries);
        for entry in gone {
            if let Some(object) = self.expand(&entry) {
                notify(Change { happened: Happened::Deleted, object, was: entry.index });
            }
        }
    }

    fn compact(&self, mut object: Value) -> (Arc<str>, Entry, Value) {
        drift::summarise_managers(&mut object);
        if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
            annotations.remove(LAST_APPLIED);
        }
        if let Value::Object(fields) = &mut object {
            fields.retain(|field, _| field != "apiVersion" && field != "kind");
        }
        let json = Packed::new(&object);
        self.add_type(&mut object);
        let index = (self.indexer)(&object).map(Arc::from);
        let entry =
            Entry { json, version: version(&object), index, pending: marks::is_pending(&object), listing: 0 };
        (key(object.namespace(), object.name()).into(), entry, object)
    }

    fn expand(&self, entry: &Entry) -> Option<Value> {
        let mut object = entry.json.unpack()?;
        self.add_type(&mut object);
        Some(object)
    }

    fn add_type(&self, object: &mut Value) {
        set(object, &["apiVersion"], &*self.kind.api_version);
        set(object, &["kind"], &*self.kind.kind);
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use serde_json::json;

    use super::*;
    use crate::object::SECRET;

    fn object(name: &str, version: u64, team: &str) -> Value {
        SECRET.object(
            Some("home"),
            name,
            json!({"metadata": {"resourceVersion": version.to_string(), "labels": {"team": team}}}),
        )
    }

    fn cache() -> Cache {
        Cache::new(SECRET, |object| object.label("team"))
    }

    #[test]
    fn a_late_event_does_not_undo_a_write_and_a_late_write_makes_no_ghost() {
        let cache = cache();
        cache.put(object("a", 1, "old"), false);
        cache.refresh(object("a", 3, "new"));
        assert!(cache.put(object("a", 2, "old"), false).is_none());
        assert_eq!((cache.indexed("old").len(), cache.indexed("new").len()), (0, 1));
        assert!(cache.delete(object("a", 4, "new")).is_some());
        cache.refresh(object("a", 3, "new"));
        assert!(!cache.contains(Some("home"), "a") && cache.index_values().is_empty());
    }

    #[test]
    fn a_new_listing_reports_only_what_differs() {
        let cache = cache();
        for name in ["same", "changed", "gone"] {
            cache.put(object(name, 5, "t"), true);
        }
        cache.end_listing(|_| panic!("nothing is gone yet"));
        cache.begin_listing();
        assert!(cache.put(object("same", 5, "t"), true).is_none());
        assert_eq!(cache.put(object("changed", 2, "t"), true).unwrap().happened, Happened::Changed);
        let gone = RefCell::new(Vec::new());
        cache.end_listing(|change| gone.borrow_mut().push(change.object.name().to_owned()));
        assert_eq!(gone.into_inner(), ["gone"]);
    }
}
