//! What one watch has seen, kept as compressed JSON text: parsed values would take many times the memory.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::{Arc, OnceLock},
};

use lz4_flex::block::{compress_prepend_size_with_dict, decompress_size_prepended_with_dict};
use parking_lot::{Mutex, RwLock};
use serde_json::Value;

use crate::base::{ApiKind, FieldPaths, LAST_APPLIED, Object, decode, managed_fields, set};

const DICTIONARY_BYTES: usize = 8 * 1024;
/// From this size, the content of an object is stored once for all objects that have the same.
const PAYLOAD_BYTES: usize = 1024;
const PAYLOAD_FIELDS: [&str; 3] = ["data", "binaryData", "spec"];

/// Gives the value by which an object can be found besides its name.
pub type Indexer = fn(&Value) -> Option<&str>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventType {
    /// It was there when the watch began.
    Listed,
    Added,
    Changed,
    Deleted,
    /// A listing has ended, and `object` is null. What came and went unseen before it has no event.
    Synced,
}

pub struct Change {
    pub event_type: EventType,
    pub object: Value,
    /// The index value before the change.
    pub was: Option<Arc<str>>,
    /// The object before an event of the type `Changed`.
    pub before: Option<Value>,
}

impl Change {
    /// An object has been written, and differs from before in no field but these.
    pub fn is_only_in(&self, fields: FieldPaths) -> bool {
        const BOOKKEEPING: FieldPaths = &[&["metadata", "resourceVersion"], &["metadata", "managedFields"]];
        let rest = |object: &Value| {
            let mut rest = object.clone();
            fields.iter().chain(BOOKKEEPING).for_each(|path| set(&mut rest, path, Value::Null));
            rest
        };
        self.before.as_ref().is_some_and(|before| rest(before) == rest(&self.object))
    }
}

struct Entry {
    packed: Box<[u8]>,
    /// Large content, which `packed` then lacks.
    payload: Option<Arc<[u8]>>,
    /// Set by the first `get_shared`.
    parsed: OnceLock<Option<Arc<Value>>>,
    version: u64,
    index: Option<Arc<str>>,
    is_counted: bool,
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
    fn keys_under<'a>(&'a self, value: &'a str) -> impl Iterator<Item = &'a Arc<str>> {
        let from_value = self.by_index.range((Arc::from(value), Arc::from(""))..);
        from_value.take_while(move |(index, _)| **index == *value).map(|(_, key)| key)
    }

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

/// A thousand copies of one Secret hold one payload.
#[derive(Default)]
struct Payloads {
    known: HashSet<Arc<[u8]>>,
    /// Bytes added since the unused ones were last dropped, and the bytes that were left then.
    added: usize,
    kept: usize,
}

impl Payloads {
    fn share(&mut self, packed: &[u8]) -> Arc<[u8]> {
        if let Some(known) = self.known.get(packed) {
            return known.clone();
        }
        if self.added > self.kept / 2 {
            self.known.retain(|payload| Arc::strong_count(payload) > 1);
            (self.added, self.kept) = (0, self.known.iter().map(|payload| payload.len()).sum());
        }
        let payload = Arc::<[u8]>::from(packed);
        self.added += payload.len();
        self.known.insert(payload.clone());
        payload
    }
}

pub struct Cache {
    kind: ApiKind,
    indexer: Indexer,
    counts: fn(&Value) -> bool,
    /// The first object that was seen. Objects of one kind are much alike, so it compresses the others well.
    dictionary: OnceLock<Box<[u8]>>,
    entries: RwLock<Entries>,
    payloads: Mutex<Payloads>,
}

fn key(namespace: Option<&str>, name: &str) -> String {
    format!("{}/{name}", namespace.unwrap_or_default())
}

/// Resource versions of one resource are comparable numbers. 0 stands for one that is not.
pub fn version(object: &Value) -> u64 {
    object.resource_version().and_then(|version| version.parse().ok()).unwrap_or(0)
}

impl Cache {
    pub fn new(kind: ApiKind, indexer: Indexer, counts: fn(&Value) -> bool) -> Self {
        Self {
            kind,
            indexer,
            counts,
            dictionary: OnceLock::new(),
            entries: RwLock::default(),
            payloads: Mutex::default(),
        }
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

    /// For the few objects that every review reads: each version is parsed once, and stays parsed.
    pub fn get_shared(&self, namespace: Option<&str>, name: &str) -> Option<Arc<Value>> {
        let entries = self.entries.read();
        self.parsed(entries.by_key.get(key(namespace, name).as_str())?)
    }

    /// Like `indexed`, as `get_shared` is like `get`.
    pub fn indexed_shared(&self, value: &str) -> Vec<Arc<Value>> {
        let entries = self.entries.read();
        entries.keys_under(value).filter_map(|key| self.parsed(entries.by_key.get(key)?)).collect()
    }

    fn parsed(&self, entry: &Entry) -> Option<Arc<Value>> {
        entry.parsed.get_or_init(|| self.expand(entry).map(Arc::new)).clone()
    }

    pub fn indexed(&self, value: &str) -> Vec<Value> {
        let entries = self.entries.read();
        entries.keys_under(value).filter_map(|key| self.expand(entries.by_key.get(key)?)).collect()
    }

    /// The names of those objects, which costs no parsing.
    pub fn indexed_names(&self, value: &str) -> Vec<String> {
        let entries = self.entries.read();
        entries.keys_under(value).filter_map(|key| Some(key.split_once('/')?.1.into())).collect()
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

    /// How many objects `Spec::counts` holds for.
    pub fn count(&self) -> usize {
        self.entries.read().by_key.values().filter(|entry| entry.is_counted).count()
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
        let event_type = match old {
            _ if !entries.synced => EventType::Listed,
            Some(_) => EventType::Changed,
            None => EventType::Added,
        };
        drop(entries);
        (!unchanged).then(|| {
            let before = old.as_ref().and_then(|old| self.expand(old));
            Change { event_type, object, was: old.and_then(|old| old.index), before }
        })
    }

    pub(super) fn delete(&self, object: Value) -> Option<Change> {
        let (key, gone, object) = self.compact(object);
        let mut entries = self.entries.write();
        // A newer object of the same name has been seen already.
        if gone.version > 0 && entries.by_key.get(&key).is_some_and(|old| old.version > gone.version) {
            return None;
        }
        Some(Change {
            event_type: EventType::Deleted,
            object,
            was: entries.remove(&key).and_then(|old| old.index),
            before: None,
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
                notify(Change { event_type: EventType::Deleted, object, was: entry.index, before: None });
            }
        }
    }

    fn compact(&self, mut object: Value) -> (Arc<str>, Entry, Value) {
        managed_fields::summarise_managers(&mut object);
        if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
            annotations.remove(LAST_APPLIED);
        }
        if let Value::Object(fields) = &mut object {
            fields.retain(|field, _| field != "apiVersion" && field != "kind");
        }
        let json = object.to_string().into_bytes();
        let dictionary =
            self.dictionary.get_or_init(|| json.iter().copied().take(DICTIONARY_BYTES).collect());
        let pack = |json: &[u8]| compress_prepend_size_with_dict(json, dictionary);
        let parts = (json.len() > PAYLOAD_BYTES).then(|| split_off_payload(&object)).flatten();
        let payload = parts.as_ref().map(|(_, payload)| self.payloads.lock().share(&pack(payload)));
        // Copied, not shrunk: the allocator would keep the larger block.
        let packed = pack(parts.as_ref().map_or(&json, |(rest, _)| rest)).as_slice().into();
        let object = self.with_type(object);
        let index = (self.indexer)(&object).map(Arc::from);
        let entry = Entry {
            packed,
            payload,
            parsed: OnceLock::new(),
            version: version(&object),
            index,
            is_counted: (self.counts)(&object),
            listing: 0,
        };
        (key(object.namespace(), object.name()).into(), entry, object)
    }

    fn expand(&self, entry: &Entry) -> Option<Value> {
        let unpack = |packed: &[u8]| {
            decode(&decompress_size_prepended_with_dict(packed, self.dictionary.get()?).ok()?).ok()
        };
        let mut object = unpack(&entry.packed)?;
        if let Some(payload) = &entry.payload {
            object.as_object_mut()?.append(unpack(payload)?.as_object_mut()?);
        }
        Some(self.with_type(object))
    }

    pub(super) fn with_type(&self, mut object: Value) -> Value {
        set(&mut object, &["apiVersion"], &*self.kind.api_version);
        set(&mut object, &["kind"], &*self.kind.kind);
        object
    }
}

/// The JSON of an object without its content, and that of the content. `None` if that is small.
fn split_off_payload(object: &Value) -> Option<(Vec<u8>, Vec<u8>)> {
    let (payload, rest): (BTreeMap<_, _>, BTreeMap<_, _>) =
        object.as_object()?.iter().partition(|(field, _)| PAYLOAD_FIELDS.contains(&field.as_str()));
    let payload = serde_json::to_vec(&payload).ok().filter(|json| json.len() >= PAYLOAD_BYTES)?;
    Some((serde_json::to_vec(&rest).ok()?, payload))
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use serde_json::json;

    use super::*;
    use crate::base::SECRET;

    fn object(name: &str, version: u64, team: &str) -> Value {
        SECRET.object(
            Some("home"),
            name,
            json!({"metadata": {"resourceVersion": version.to_string(), "labels": {"team": team}}}),
        )
    }

    fn cache() -> Cache {
        Cache::new(SECRET, |object| object.label("team"), |_| false)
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
    fn a_change_of_the_status_is_told_from_any_other() {
        let cache = cache();
        let is_status = |version, team, status: &str| {
            let mut changed = object("a", version, team);
            changed["status"] = status.into();
            cache.put(changed, false).unwrap().is_only_in(&[&["status"]])
        };
        assert_eq!(
            [is_status(1, "t", "new"), is_status(2, "t", "used"), is_status(3, "u", "full")],
            [false, true, false]
        );
    }

    #[test]
    fn copies_share_their_payload_and_one_that_is_replaced_is_dropped() {
        let cache = cache();
        for version in 1..50 {
            for name in ["a", "b", "c"] {
                let mut copy = object(name, version, "t");
                copy["data"] = json!({"key": version.to_string().repeat(2000)});
                cache.put(copy, false);
            }
        }
        assert_eq!(cache.get(Some("home"), "b").unwrap()["data"]["key"], "49".repeat(2000));
        let payloads = &cache.payloads.lock().known;
        assert_eq!(payloads.iter().map(Arc::strong_count).max(), Some(4));
        assert!(payloads.len() <= 3, "{}", payloads.len());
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
        assert_eq!(cache.put(object("changed", 2, "t"), true).unwrap().event_type, EventType::Changed);
        let gone = RefCell::new(Vec::new());
        cache.end_listing(|change| gone.borrow_mut().push(change.object.name().to_owned()));
        assert_eq!(gone.into_inner(), ["gone"]);
    }
}
