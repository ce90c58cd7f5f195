//! The mutating webhook for parents: defaults, the creator and the finalizer.

use json_patch::{AddOperation, PatchOperation, RemoveOperation, jsonptr::PointerBuf};
use serde_json::{Value, json};

use super::{
    ParentReview,
    answer::{Allowed, Refusal},
    tree,
};
use crate::{
    base::Object,
    model::{Inputs, ParentKind, ParentObject, marks::CREATED_BY},
};

impl ParentReview<'_> {
    pub(super) async fn mutate(&self) -> Result<Allowed, Refusal> {
        if !self.review.operation.writes_object() {
            return Ok(Allowed::default());
        } else if self.admission.deriving().is_some() {
            return Box::pin(self.default_and_mark()).await;
        }
        let creator = self.old.is_none().then(|| self.review.username());
        let patch =
            self.evaluate(|inputs| self.kind.defaults(&self.input(creator.as_deref(), inputs))).await?;
        Ok(Allowed { patch: patch.map_err(|violation| self.invalid(vec![violation]))?, warnings: Vec::new() })
    }

    async fn default_and_mark(&self) -> Result<Allowed, Refusal> {
        let (object, old) = (tree(&self.object)?, self.old.as_ref().map(tree).transpose()?);
        let mut allowed = Allowed::default();
        // The creator comes first, since the user's defaults may read it.
        let requester = old.is_none().then(|| self.review.username()).filter(|name| !name.is_empty());
        let creator = self.evaluate(|inputs| creator(object, old, requester.as_deref(), inputs)).await?;
        if object.annotation(CREATED_BY).is_some_and(|sent| Some(sent) != creator) {
            allowed
                .warnings
                .push(format!("{CREATED_BY} cannot be chosen or changed, so the value sent was ignored"));
        }
        allowed.patch.extend(annotate_creator(object, creator));
        let annotated = match allowed.patch.as_slice() {
            [] => None,
            patch => Some(ParentObject::from_tree(
                self.object.patched(patch).map_err(|violation| self.invalid(vec![violation]))?,
            )),
        };
        let given = annotated.as_ref().unwrap_or(&self.object);
        let defaults = self
            .evaluate(|inputs| self.kind.defaults(&self.input(creator, inputs).with_object(given)))
            .await?;
        allowed.patch.extend(defaults.map_err(|violation| self.invalid(vec![violation]))?);
        allowed.patch.extend(add_finalizer(self.kind, given.tree(), old));
        Ok(allowed)
    }
}

/// Only a trusted requester, such as a restore, may say who the creator was.
fn creator<'a>(
    object: &'a Value,
    old: Option<&'a Value>,
    requester: Option<&'a str>,
    inputs: &Inputs,
) -> Option<&'a str> {
    let sent = || {
        object
            .annotation(CREATED_BY)
            .filter(|sent| Some(*sent) == requester || inputs.is_trusted() == Some(true))
    };
    old.and_then(|old| old.annotation(CREATED_BY)).or_else(sent).or(requester)
}

fn add_finalizer(kind: &ParentKind, object: &Value, old: Option<&Value>) -> Option<PatchOperation> {
    if object.is_deleting() || old.is_some_and(Object::is_deleting) {
        return None;
    }
    // An update need not carry the status, on which the choice of finalizer may depend.
    let with_status = old
        .map(|old| json!({"metadata": object["metadata"], "spec": object["spec"], "status": old["status"]}));
    let wanted = kind.hooks.finalizer(kind, with_status.as_ref().unwrap_or(object));
    let carried = || kind.held_finalizers(old?).first().copied();
    let finalizer = wanted.or_else(carried).filter(|finalizer| !object.has_finalizer(finalizer))?;
    Some(match object["metadata"]["finalizers"].is_array() {
        true => add(&["metadata", "finalizers", "-"], finalizer.into()),
        false => add(&["metadata", "finalizers"], json!([finalizer])),
    })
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
