//! The mutating webhook for parents: defaults, the finalizer, and what Trellis records on a parent.

use json_patch::PatchOperation;
use serde_json::{Value, json};

use super::{
    ParentReview,
    answer::{Allowed, Refusal},
    tree,
};
use crate::{
    base::Object,
    model::{
        ParentKind, ParentObject,
        records::{Records, add},
    },
};

impl ParentReview<'_> {
    pub(super) async fn mutate(&self) -> Result<Allowed, Refusal> {
        if !self.review.operation.writes_object() {
            return Ok(Allowed::default());
        } else if self.admission.deriving().is_some() && (self.kind.derives || !self.kind.is_declared()) {
            return Box::pin(self.default_and_mark()).await;
        }
        let creator = self.old.is_none().then(|| self.review.username());
        let patch = self
            .evaluate(|inputs| self.kind.defaults(&self.input(creator.as_deref(), inputs)), Result::is_err)
            .await?;
        Ok(Allowed { patch: patch.map_err(|violation| self.invalid(vec![violation]))?, warnings: Vec::new() })
    }

    async fn default_and_mark(&self) -> Result<Allowed, Refusal> {
        let (object, old, requester) =
            (tree(&self.object)?, self.old.as_ref().map(tree).transpose()?, self.review.username());
        // The creator comes first, since the user's defaults may read it.
        let records = self
            .evaluate(|inputs| Records::for_write(self.kind, object, old, &requester, inputs), |_| false)
            .await?;
        let Some(records) = records else { return Ok(Allowed::default()) };
        let mut allowed =
            Allowed { patch: records.patch(object), warnings: records.warning.iter().cloned().collect() };
        let annotated = match allowed.patch.as_slice() {
            [] => None,
            patch => Some(ParentObject::from_tree(
                self.object.patched(patch).map_err(|violation| self.invalid(vec![violation]))?,
            )),
        };
        let given = annotated.as_ref().unwrap_or(&self.object);
        let defaults = self
            .evaluate(
                |inputs| self.kind.defaults(&self.input(records.creator, inputs).with_object(given)),
                Result::is_err,
            )
            .await?;
        allowed.patch.extend(defaults.map_err(|violation| self.invalid(vec![violation]))?);
        allowed.patch.extend(add_finalizer(self.kind, given.tree(), old));
        Ok(allowed)
    }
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
