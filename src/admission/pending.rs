//! Writes into a Namespace that is still pending.
//!
//! The sweep deletes such a Namespace if its parent is never stored. It must not delete anyone's work with
//! it, and a creator who was refused must not be able to keep it. So every write into it is reviewed here.

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Admission, answer::Refusal, is_trusted, lookup, read_parent, review::Review, validate::parse};
use crate::{
    cluster::{Replica, api::NAMESPACES, write},
    companion::{ParentKey, marks, sweep},
    object::{NAMESPACE, Object, ObjectRef},
};

impl Admission {
    /// Allows the write only once the sweep is sure to spare the Namespace.
    pub(super) async fn guard_pending_namespace(
        &self,
        review: &Review<'_>,
        deadline: Instant,
    ) -> Result<(), Refusal> {
        let applies = self.config.derive && review.operation.writes_object() && !review.namespace.is_empty();
        let Some(replica) = self.replica.as_deref().filter(|_| applies) else { return Ok(()) };
        if sweep::is_platform_object(&self.config, &parse(review.object())?) {
            return Ok(());
        }
        let (api, id) = (replica.api.until(deadline), NAMESPACE.named(None, &review.namespace));
        loop {
            let found = api.get(&NAMESPACES, None, &id.name).await;
            let found = found.map_err(|error| Refusal::failed(format!("cannot read {id}"), &error))?;
            let Some(namespace) = found.filter(marks::is_pending) else { return Ok(()) };
            let Some(key) = marks::parent_of(&namespace).map(ParentKey::from_mark) else { return Ok(()) };
            let parent = read_parent(&api, &key).await?;
            let patch = match &parent {
                // The label goes, so later writes cost no call.
                Some(parent) if parent.uid() == namespace.annotation(marks::PARENT_UID) => {
                    marks::confirmation(parent)
                }
                Some(parent) if lives_in(replica, &key, parent, &namespace, deadline).await? => in_use(),
                _ if is_trusted(&api, review).await? => in_use(),
                _ => {
                    return Err(Refusal::forbidden(format!(
                        "{id} was made for {key}, whose create did not go through, so nothing can be written \
                         into it. Create that first"
                    )));
                }
            };
            let confirms = patch != in_use();
            if review.is_dry_run || !(confirms || namespace.flag(marks::UNUSED)) {
                return Ok(());
            }
            // The sweep deletes only the version that it has seen, so whichever of the two comes first wins.
            match api.merge(&NAMESPACES, &namespace, patch).await {
                Err(error) if error.is_conflict() || error.is_absent() => {}
                Err(error) => {
                    return Err(Refusal::failed(format!("cannot record that {id} is in use"), &error));
                }
                Ok(_) => {
                    write::count(&NAMESPACE, if confirms { "confirm" } else { "update" });
                    return Ok(());
                }
            }
        }
    }
}

fn in_use() -> Value {
    json!({"metadata": {"annotations": {marks::UNUSED: null}}})
}

/// The Namespace is the stored parent's home, although another try at the same name made it.
async fn lives_in(
    replica: &Replica,
    key: &ParentKey,
    parent: &Value,
    namespace: &Value,
    deadline: Instant,
) -> Result<bool, Refusal> {
    let Some((kind, ..)) = key.parts() else { return Ok(false) };
    let project = parent.namespace().and_then(|namespace| replica.cached_project(namespace));
    let mut lookup = lookup(replica, deadline, project).await?;
    lookup.facts.insert(ObjectRef::of(namespace), Some(namespace.clone()));
    Ok(lookup.derive(kind, parent).home.as_deref() == Some(namespace.name()))
}
