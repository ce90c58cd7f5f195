//! Gathers the context that a derivation asks for.

use std::{collections::BTreeSet, sync::Arc};

use futures::{StreamExt, stream};
use serde_json::Value;

use super::{
    Replica,
    api::{Api, ApiError, Resource},
    discovery::Served,
};
use crate::{
    companion::{self, Context, Derivation, Facts},
    config::Config,
    kinds::{
        Kind,
        shoot::{self, companions::identity},
    },
    object::{CONFIG_MAP, NAMESPACE, ObjectRef},
};

/// How many calls one parent has under way at once.
pub const CONCURRENCY: usize = 8;

#[derive(Debug, thiserror::Error)]
#[error("cannot read {id}: {error}")]
pub struct Unread {
    pub id: Box<ObjectRef>,
    pub error: ApiError,
}

pub struct Lookup {
    pub api: Api,
    pub config: Arc<Config>,
    pub own_namespace: String,
    pub served: Arc<Served>,
    pub project: Option<String>,
    pub cluster_identity: Option<String>,
    pub facts: Facts,
}

impl Lookup {
    pub async fn new(replica: &Replica, api: Api, project: Option<String>) -> Self {
        Self {
            api,
            config: replica.config.clone(),
            own_namespace: replica.own_namespace.clone(),
            served: replica.served().await,
            project,
            cluster_identity: None,
            facts: Facts::new(),
        }
    }

    /// Adds the cluster's identity, where the kind needs it.
    pub async fn learn_identity(&mut self, replica: &Replica, kind: &Kind) -> Result<(), Unread> {
        if kind.id == shoot::KIND.id {
            let id = || Box::new(CONFIG_MAP.named(Some("kube-system"), identity::NAME));
            let config_map =
                replica.identity.ensure(&self.api).await.map_err(|error| Unread { id: id(), error })?;
            self.cluster_identity = identity::value_of(&config_map).map(Into::into);
        }
        Ok(())
    }

    pub fn context(&self) -> Context<'_> {
        Context {
            config: &self.config,
            own_namespace: &self.own_namespace,
            apis: &*self.served,
            project: self.project.as_deref(),
            cluster_identity: self.cluster_identity.as_deref(),
            facts: &self.facts,
        }
    }

    /// Derives from the facts at hand.
    pub fn derive(&self, kind: &Kind, parent: &Value) -> Derivation {
        companion::derive(kind, parent, &self.context())
    }

    /// Derives until the facts hold what the derivation reads and every object that it gives.
    /// `cached` may answer in place of the API server.
    pub async fn derive_fully(
        &mut self,
        kind: &Kind,
        parent: &Value,
        cached: impl Fn(&ObjectRef) -> Option<Option<Value>>,
    ) -> Result<Derivation, Unread> {
        loop {
            let derivation = self.derive(kind, parent);
            let ids =
                derivation.needs.iter().chain(derivation.companions.iter().map(|companion| &companion.id));
            let mut unknown = BTreeSet::new();
            for id in ids {
                if !self.facts.contains_key(id) {
                    match cached(id) {
                        Some(answer) => drop(self.facts.insert(id.clone(), answer)),
                        None => drop(unknown.insert(id.clone())),
                    }
                }
            }
            self.fetch(unknown).await?;
            if derivation.needs.is_empty() {
                return Ok(derivation);
            }
        }
    }

    /// Reads these objects live, side by side. What would be in an absent Namespace is not asked for.
    pub async fn fetch(&mut self, ids: BTreeSet<ObjectRef>) -> Result<(), Unread> {
        let namespace_of = |id: &ObjectRef| id.namespace.as_deref().map(|name| NAMESPACE.named(None, name));
        let (inner, outer): (Vec<_>, Vec<_>) =
            ids.iter().partition(|id| namespace_of(id).is_some_and(|home| ids.contains(&home)));
        for batch in [outer, inner] {
            let mut reads = Vec::new();
            for id in batch {
                let homeless = namespace_of(id).is_some_and(|home| self.facts.get(&home) == Some(&None));
                match self.served.resource(&id.kind).filter(|_| !homeless) {
                    Some(resource) => reads.push(read(self.api.clone(), resource, id.clone())),
                    None => drop(self.facts.insert(id.clone(), None)),
                }
            }
            let mut answers = stream::iter(reads).buffer_unordered(CONCURRENCY);
            while let Some(answer) = answers.next().await {
                let (id, found) = answer?;
                self.facts.insert(id, found);
            }
        }
        Ok(())
    }

    pub fn found(&self, id: &ObjectRef) -> Option<&Value> {
        self.facts.get(id)?.as_ref()
    }

    /// Where to write an object of this name.
    pub fn resource(&self, id: &ObjectRef) -> Result<Resource, ApiError> {
        let message = || format!("{} of {} is not served", id.kind.kind, id.kind.api_version);
        self.served.resource(&id.kind).ok_or_else(|| ApiError::Status {
            code: 404,
            reason: "NotFound".into(),
            message: message(),
        })
    }
}

async fn read(api: Api, resource: Resource, id: ObjectRef) -> Result<(ObjectRef, Option<Value>), Unread> {
    match api.get(&resource, id.namespace.as_deref(), &id.name).await {
        Ok(found) => Ok((id, found)),
        Err(error) => Err(Unread { id: Box::new(id), error }),
    }
}
