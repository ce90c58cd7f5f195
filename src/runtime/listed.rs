//! What a survey lists once, which spares reading it again for each parent that has it as an input.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use super::resolver::Caches;
use crate::{
    base::{ApiKind, Object, ObjectRef},
    cluster::{Api, Query, Served},
    model::{Catalog, ParentKind, Selection, Source},
};

#[derive(Default)]
pub struct Listed {
    objects: BTreeMap<ObjectRef, Arc<Value>>,
    index: BTreeMap<(ApiKind, String), Vec<String>>,
    /// The sources whose objects are all in `objects`.
    sources: Vec<Source>,
}

impl Listed {
    /// A source that cannot be listed is left out. Reading it then fails for each definition that needs it.
    pub async fn read(api: &Api, catalog: &Catalog, served: &Served) -> Self {
        let mut listed = Self::default();
        for source in &catalog.sources {
            let Some(resource) = served.resource(&source.resource.kind) else { continue };
            let (labels, fields) =
                (source.selector.query(), source.name.as_ref().map(|name| format!("metadata.name={name}")));
            let query = Query {
                namespace: source.namespace.as_deref(),
                labels: labels.as_deref(),
                fields: fields.as_deref(),
                ..Query::default()
            };
            if let Ok(objects) = api.list(&resource, query).await {
                listed
                    .objects
                    .extend(objects.into_iter().map(|object| (ObjectRef::of(&object), object.into())));
                listed.sources.push(source.clone());
            }
        }
        listed
    }

    pub fn add_parent(&mut self, kind: &ParentKind, parent: &Value) {
        if let Some(value) = kind.hooks.index()(parent) {
            self.index.entry((kind.api().clone(), value.into())).or_default().push(parent.name().into());
            self.objects.insert(ObjectRef::of(parent), parent.clone().into());
        }
    }
}

impl Caches for Listed {
    fn object(&self, id: &ObjectRef) -> Option<Option<Arc<Value>>> {
        let found = self.objects.get(id).cloned();
        (found.is_some() || self.sources.iter().any(|source| source.covers(id) && source.selector.is_empty()))
            .then_some(found)
    }

    fn indexed(&self, kind: &ApiKind, value: &str) -> Vec<String> {
        self.index.get(&(kind.clone(), value.into())).cloned().unwrap_or_default()
    }

    fn matching(&self, selection: &Selection) -> Option<Vec<Arc<Value>>> {
        self.sources.iter().any(|source| source.answers(selection)).then(|| selection.among(&self.objects))
    }
}
