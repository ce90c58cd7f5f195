//! The mutating webhook for parents: defaults, the creator and the finalizer.

use json_patch::{AddOperation, PatchOperation, RemoveOperation, jsonptr::PointerBuf};
use serde_json::{Value, json};

use super::{
    Call,
    answer::{Allowed, Refusal},
    is_trusted,
    validate::parse,
};
use crate::{cluster::api::Api, companion::marks::CREATED_BY, object::Object};

impl Call<'_> {
    pub(super) async fn mutate(&self) -> Result<Allowed, Refusal> {
        if !self.review.operation.writes_object() {
            return Ok(Allowed::default());
        }
        let needs_project = self.kind.lifecycle.in_project && !self.config().shoots.default_domain.is_empty();
        let project = if needs_project { self.project_name().await? } else { None };
        match self.deriving() {
            Some((_, api)) => Box::pin(self.default_and_mark(&api, project.as_deref())).await,
            None => {
                let creator = (!self.config().defaults.is_empty()).then(|| self.review.username());
                Ok(Allowed {
                    patch: self.defaults(self.review.object(), project.as_deref(), creator.as_deref())?,
                    warnings: Vec::new(),
                })
            }
        }
    }

    fn defaults(
        &self,
        object: &str,
        project: Option<&str>,
        creator: Option<&str>,
    ) -> Result<Vec<PatchOperation>, Refusal> {
        let patch = self.kind.defaults(&self.subject(object, project, creator));
        patch.map_err(|violation| Refusal::invalid(self.kind, self.review, vec![violation]))
    }

    async fn default_and_mark(&self, api: &Api, project: Option<&str>) -> Result<Allowed, Refusal> {
        let (mut object, old) = (parse(self.review.object())?, self.review.old().map(parse).transpose()?);
        let mut allowed = Allowed::default();
        // The creator comes first, since the user's defaults may read it.
        let creator = self.creator(api, &object, old.as_ref()).await?;
        if object.annotation(CREATED_BY).is_some_and(|sent| Some(sent) != creator.as_deref()) {
            allowed
                .warnings
                .push(format!("{CREATED_BY} cannot be chosen or changed, so the value sent was ignored"));
        }
        allowed.patch.extend(annotate_creator(&object, creator.as_deref()));
        json_patch::patch_unsafe(&mut object, &allowed.patch).map_err(Refusal::unreadable)?;
        allowed.patch.extend(self.defaults(&object.to_string(), project, creator.as_deref())?);
        allowed.patch.extend(self.add_finalizer(&object, old.as_ref()));
        Ok(allowed)
    }

    /// Only a trusted requester, such as a restore, may say who the creator was.
    async fn creator(
        &self,
        api: &Api,
        object: &Value,
        old: Option<&Value>,
    ) -> Result<Option<String>, Refusal> {
        if let Some(recorded) = old.and_then(|old| old.annotation(CREATED_BY)) {
            return Ok(Some(recorded.into()));
        }
        let requester = old.is_none().then(|| self.review.username()).filter(|name| !name.is_empty());
        match object.annotation(CREATED_BY) {
            Some(sent) if Some(sent) == requester.as_deref() || is_trusted(api, self.review).await? => {
                Ok(Some(sent.into()))
            }
            _ => Ok(requester),
        }
    }

    fn add_finalizer(&self, object: &Value, old: Option<&Value>) -> Option<PatchOperation> {
        if object.is_deleting() || old.is_some_and(Object::is_deleting) {
            return None;
        }
        // An update need not carry the status, which says whether an Infrastructure has migrated.
        let with_status = old.map(
            |old| json!({"metadata": object["metadata"], "spec": object["spec"], "status": old["status"]}),
        );
        let wanted = (self.kind.lifecycle.finalizer)(with_status.as_ref().unwrap_or(object), self.config());
        let carried = || self.kind.held_finalizers(old?, self.config()).first().copied();
        let finalizer = wanted.or_else(carried).filter(|finalizer| !object.has_finalizer(finalizer))?;
        Some(match object["metadata"]["finalizers"].is_array() {
            true => add(&["metadata", "finalizers", "-"], finalizer.into()),
            false => add(&["metadata", "finalizers"], json!([finalizer])),
        })
    }
}

fn add(path: &[&str], value: Value) -> PatchOperation {
    PatchOperation::Add(AddOperation { path: PointerBuf::from_tokens(path.iter().copied()), value })
}

fn annotate_creator(object: &Value, creator: Option<&str>) -> Option<PatchOperation> {
    let path = ["metadata", "annotations", CREATED_BY];
    match creator {
        _ if object.annotation(CREATED_BY) == creator => None,
        None => Some(PatchOperation::Remove(RemoveOperation { path: PointerBuf::from_tokens(path) })),
        Some(creator) if object["metadata"]["annotations"].is_object() => Some(add(&path, creator.into())),
        Some(creator) if object["metadata"].is_object() => {
            Some(add(&["metadata", "annotations"], json!({CREATED_BY: creator})))
        }
        Some(creator) => Some(add(&["metadata"], json!({"annotations": {CREATED_BY: creator}}))),
    }
}
