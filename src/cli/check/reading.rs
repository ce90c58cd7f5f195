//! From a document's text to the parents in it.

use std::sync::Arc;

use serde_json::Value;

use super::stored::as_stored;
use crate::{
    base::{
        Object, ObjectRef, set,
        yaml::{self, Document, Lines},
    },
    cli::manifests::{self, Found, Piece},
    model::{Catalog, ParentKind},
};

/// Something that cannot be read.
pub struct Problem {
    pub file: String,
    /// Line and column.
    pub place: Option<(usize, usize)>,
    pub message: String,
}

pub struct Parent {
    pub kind: Arc<ParentKind>,
    pub value: Value,
    /// Its document among [`Contents::documents`].
    pub document: usize,
    /// What the paths of its fields begin with in that document.
    pub prefix: String,
}

#[derive(Default)]
pub struct Contents {
    /// Emptied of their values; they still know the places.
    pub documents: Vec<Document>,
    pub parents: Vec<Parent>,
    pub others: Vec<Value>,
    pub problems: Vec<Problem>,
}

#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub catalog: &'a Catalog,
    /// For namespaced parents that name none.
    pub namespace: Option<&'a str>,
    pub skips_non_manifests: bool,
}

impl Reading<'_> {
    pub fn read(self, piece: &Piece) -> Contents {
        let mut contents = Contents::default();
        let problem = |(line, column): (usize, usize), message| Problem {
            file: piece.file().into(),
            place: Some((piece.lines_before + line, column)),
            message,
        };
        let documents = yaml::parse_within(piece.text(), piece.alias_bytes).unwrap_or_else(|error| {
            contents.problems.push(problem((error.line, error.column), error.message));
            Vec::new()
        });
        let lines = std::cell::LazyCell::new(|| Lines::new(piece.text()));
        for (index, mut document) in documents.into_iter().enumerate() {
            for (prefix, found) in manifests::objects(self.catalog, document.value.take()) {
                let place = |field| lines.line_column(document.locate(&format!("{prefix}{field}")).start);
                match found {
                    Found::Parent(..) if let Some(folder) = piece.patch_in() => {
                        let message = format!(
                            "this is a kustomize patch, and no whole object: run `kustomize build {} | trellis check -`",
                            folder.display()
                        );
                        contents.problems.push(problem(place("kind"), message));
                    }
                    Found::Parent(kind, mut value) => {
                        fill_empty_entries(&mut value);
                        self.settle_namespace(&kind, &mut value);
                        contents.parents.push(Parent { kind, value, document: index, prefix });
                    }
                    Found::Other(value) => contents.others.push(value),
                    Found::Misspelt { field, message } => {
                        contents.problems.push(problem(place(field), message))
                    }
                    Found::NoManifest if self.skips_non_manifests || piece.in_folder() => {}
                    Found::NoManifest => {
                        let message = "this is no Kubernetes object: it needs an apiVersion and a kind";
                        contents.problems.push(problem(place("kind"), message.into()));
                    }
                }
            }
            contents.documents.push(document);
        }
        contents
    }

    fn settle_namespace(self, kind: &ParentKind, parent: &mut Value) {
        let Some(metadata) = parent.get("metadata").filter(|metadata| metadata.is_object()) else { return };
        let is_unset = metadata["namespace"].is_null() || metadata["namespace"] == "";
        if let Some(namespace) = self.namespace.filter(|_| kind.namespaced && is_unset) {
            set(parent, &["metadata", "namespace"], namespace);
        } else if kind.is_declared() && kind.namespaced && is_unset {
            // Such a kind has no rule of its own that would ask for one.
            set(parent, &["metadata", "namespace"], "default");
        } else if kind.is_namespace() && !parent.name().is_empty() {
            *parent = as_stored(parent.take(), None);
        }
    }
}

/// The API server stores a label or an annotation that has no value as an empty text.
fn fill_empty_entries(object: &mut Value) {
    for section in ["/metadata/labels", "/metadata/annotations"] {
        let entries = object.pointer_mut(section).and_then(Value::as_object_mut).into_iter().flatten();
        entries.filter(|(_, value)| value.is_null()).for_each(|(_, value)| *value = "".into());
    }
}

impl Parent {
    pub fn id(&self) -> ObjectRef {
        self.kind.api().named(self.value.namespace().filter(|_| self.kind.namespaced), self.value.name())
    }
}
