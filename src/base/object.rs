//! Naming Kubernetes objects, and reading their metadata from raw JSON.

use std::{
    borrow::Cow,
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
};

use serde_json::Value;

use crate::base::NAMESPACE;

/// kubectl's copy of a whole manifest, a Secret's values included. Caches drop it, and expressions do not see it.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// An `apiVersion` and a `kind`. Two versions of one kind are equal: they name the same objects.
#[derive(Clone, Debug)]
pub struct ApiKind {
    pub api_version: Cow<'static, str>,
    pub kind: Cow<'static, str>,
}

impl ApiKind {
    pub const fn fixed(api_version: &'static str, kind: &'static str) -> Self {
        Self { api_version: Cow::Borrowed(api_version), kind: Cow::Borrowed(kind) }
    }

    pub fn new(api_version: &str, kind: &str) -> Self {
        Self { api_version: Cow::Owned(api_version.into()), kind: Cow::Owned(kind.into()) }
    }

    /// Empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version.rsplit_once('/').map_or("", |(group, _)| group)
    }

    pub fn version(&self) -> &str {
        self.api_version.rsplit_once('/').map_or(&self.api_version, |(_, version)| version)
    }

    /// `<Kind>.<group>`, as the marks and the configuration name it. A core kind has no group.
    pub fn id(&self) -> String {
        match self.group() {
            "" => self.kind.to_string(),
            group => format!("{}.{group}", self.kind),
        }
    }

    /// The reverse of [`Self::id`].
    pub fn from_id(id: &str, version: &str) -> Self {
        match id.split_once('.') {
            Some((kind, group)) => Self::new(&format!("{group}/{version}"), kind),
            None => Self::new(version, id),
        }
    }

    pub fn named(&self, namespace: Option<&str>, name: &str) -> ObjectRef {
        ObjectRef { kind: self.clone(), namespace: namespace.map(Into::into), name: name.into() }
    }

    /// `fields` with this type and name.
    pub fn object(&self, namespace: Option<&str>, name: &str, mut fields: Value) -> Value {
        set(&mut fields, &["apiVersion"], &*self.api_version);
        set(&mut fields, &["kind"], &*self.kind);
        set(&mut fields, &["metadata", "name"], name);
        if let Some(namespace) = namespace {
            set(&mut fields, &["metadata", "namespace"], namespace);
        }
        fields
    }

    fn identity(&self) -> (&str, &str) {
        (&self.kind, self.group())
    }
}

impl PartialEq for ApiKind {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && self.group() == other.group()
    }
}

impl Eq for ApiKind {}

impl Hash for ApiKind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl Ord for ApiKind {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl PartialOrd for ApiKind {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The name of one object. It prints as `Kind namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectRef {
    pub kind: ApiKind,
    pub namespace: Option<String>,
    pub name: String,
}

impl ObjectRef {
    pub fn of(object: &Value) -> Self {
        ApiKind::new(object.text("/apiVersion").unwrap_or(""), object.text("/kind").unwrap_or(""))
            .named(object.namespace(), object.name())
    }

    pub fn is_namespace(&self) -> bool {
        self.kind == NAMESPACE
    }

    /// `<Kind>.<group>/[<namespace>/]<name>`.
    pub fn path(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("{}/{namespace}/{}", self.kind.id(), self.name),
            None => format!("{}/{}", self.kind.id(), self.name),
        }
    }

    /// The Namespace that it is in.
    pub fn enclosing(&self) -> Option<Self> {
        self.namespace.as_deref().map(|name| NAMESPACE.named(None, name))
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind.kind, self.name),
            None => write!(f, "{} {}", self.kind.kind, self.name),
        }
    }
}

/// Tolerant readers: a value of the wrong type reads as absent.
pub trait Object {
    /// The non-empty string at a JSON pointer that holds no user's text.
    fn text(&self, pointer: &str) -> Option<&str>;
    /// The list at such a pointer.
    fn items(&self, pointer: &str) -> &[Value];
    fn label(&self, key: &str) -> Option<&str>;
    fn annotation(&self, key: &str) -> Option<&str>;

    fn name(&self) -> &str {
        self.text("/metadata/name").unwrap_or("")
    }

    fn namespace(&self) -> Option<&str> {
        self.text("/metadata/namespace")
    }

    fn uid(&self) -> Option<&str> {
        self.text("/metadata/uid")
    }

    fn resource_version(&self) -> Option<&str> {
        self.text("/metadata/resourceVersion")
    }

    fn is_deleting(&self) -> bool {
        self.text("/metadata/deletionTimestamp").is_some()
    }

    fn has_finalizer(&self, finalizer: &str) -> bool {
        self.items("/metadata/finalizers").iter().any(|entry| entry == finalizer)
    }

    /// The annotation is true by any spelling that Go's `strconv.ParseBool` accepts.
    fn flag(&self, key: &str) -> bool {
        matches!(self.annotation(key), Some("1" | "t" | "T" | "true" | "TRUE" | "True"))
    }
}

/// `Value::pointer` without its allocation per step; there are no escapes to undo.
fn walk<'a>(value: &'a Value, pointer: &str) -> Option<&'a Value> {
    pointer.split('/').skip(1).try_fold(value, |value, key| value.get(key))
}

impl Object for Value {
    fn text(&self, pointer: &str) -> Option<&str> {
        walk(self, pointer)?.as_str().filter(|text| !text.is_empty())
    }

    fn items(&self, pointer: &str) -> &[Value] {
        walk(self, pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    fn label(&self, key: &str) -> Option<&str> {
        self["metadata"]["labels"][key].as_str()
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self["metadata"]["annotations"][key].as_str()
    }
}

/// Sets a nested value, making the objects on the way. Unlike indexing, it cannot panic: whatever
/// stands in the way and is no object is replaced.
pub fn set(target: &mut Value, path: &[&str], value: impl Into<Value>) {
    let Some((key, rest)) = path.split_first() else {
        *target = value.into();
        return;
    };
    if !target.is_object() {
        *target = Value::Object(serde_json::Map::new());
    }
    if let Value::Object(map) = target {
        set(map.entry(*key).or_insert(Value::Null), rest, value);
    }
}
