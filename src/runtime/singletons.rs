//! Inputs that Trellis creates if they are absent, and never changes.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;

use super::resolver::ReadError;
use crate::{
    base::ObjectRef,
    cluster::{Api, ApiError, Served},
    model::{Catalog, Inputs, Question, Singleton},
};

/// How long a read is relied on.
const LIFETIME: Duration = Duration::from_secs(30);

pub struct Singletons(Vec<Entry>);

struct Entry {
    id: ObjectRef,
    singleton: Arc<dyn Singleton>,
    /// The object, and when it was read.
    known: Mutex<Option<(Value, Instant)>>,
}

impl Singletons {
    pub fn new(catalog: &Catalog) -> Self {
        let entry = |singleton: &Arc<dyn Singleton>| Entry {
            id: singleton.id(),
            singleton: singleton.clone(),
            known: Mutex::default(),
        };
        Self(catalog.singletons.iter().map(entry).collect())
    }

    fn entry(&self, id: &ObjectRef) -> Option<&Entry> {
        self.0.iter().find(|entry| entry.id == *id)
    }

    pub fn recent(&self, id: &ObjectRef) -> Option<Value> {
        self.entry(id)?.recent()
    }

    /// The object, after creating it if it is absent. `None` if `id` is no singleton's.
    pub async fn ensure(
        &self,
        id: &ObjectRef,
        api: &Api,
        served: &Served,
    ) -> Option<Result<Value, ApiError>> {
        Some(Box::pin(self.entry(id)?.ensure(api, served)).await)
    }

    pub async fn ensure_eager(&self, api: &Api, served: &Served) -> Result<(), ReadError> {
        for entry in &self.0 {
            if entry.singleton.is_eager() {
                entry.ensure(api, served).await.map_err(ReadError::of(&entry.id))?;
            }
        }
        Ok(())
    }
}

impl Entry {
    fn recent(&self) -> Option<Value> {
        let known = self.known.lock();
        known.as_ref().filter(|(_, read)| read.elapsed() < LIFETIME).map(|(object, _)| object.clone())
    }

    async fn ensure(&self, api: &Api, served: &Served) -> Result<Value, ApiError> {
        if let Some(object) = self.recent() {
            return Ok(object);
        }
        let object = match read(api, served, &self.id).await? {
            Some(found) => found,
            None => self.create(api, served).await?,
        };
        *self.known.lock() = Some((object.clone(), Instant::now()));
        Ok(object)
    }

    async fn create(&self, api: &Api, served: &Served) -> Result<Value, ApiError> {
        let wanted = self.wanted(api, served).await?;
        // A preview, whose user may have no right to write, goes on with what a replica would create.
        if api.is_dry_run() {
            return Ok(wanted);
        }
        match api.create(&served.require(&self.id.kind)?, &wanted).await {
            Err(error) if error.is_conflict() => read(api, served, &self.id).await?.ok_or(error),
            created => created,
        }
    }

    async fn wanted(&self, api: &Api, served: &Served) -> Result<Value, ApiError> {
        let (earlier, mut inputs) = (self.known.lock().clone().map(|(object, _)| object), Inputs::default());
        self.singleton.object(earlier.as_ref(), &inputs);
        for question in inputs.take_questions() {
            if let Question::Object(id) = question {
                let found = read(api, served, &id).await?;
                inputs.answer(id, found);
            }
        }
        let lacking = || ApiError::status(404, "NotFound", "what it is made from does not exist".into());
        self.singleton.object(earlier.as_ref(), &inputs).ok_or_else(lacking)
    }
}

async fn read(api: &Api, served: &Served, id: &ObjectRef) -> Result<Option<Value>, ApiError> {
    api.get(&served.require(&id.kind)?, id.namespace.as_deref(), &id.name).await
}
