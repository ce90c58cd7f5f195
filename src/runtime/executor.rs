//! Runs the steps of a plan. Nothing else writes a companion.
//!
//! Each write holds only for the version that the planner saw, and is as gentle as the API server allows.

use serde_json::{Value, json};

use crate::{
    base::{ApiKind, Object, ObjectRef, Resource, managed_fields, set},
    cluster::{Api, ApiError, Served},
    model::{Action, Step, adoption, drift, marks, sharing},
    telemetry::METRICS,
};

/// What a step has led to.
#[derive(Default)]
pub struct Outcome {
    /// The object as it is now. `None` after a deletion.
    pub object: Option<Value>,
    /// A dry run has shown that the write would change nothing, so none was made.
    pub was_futile: bool,
    /// Another webhook has taken a mark off the object. This is the sentence that says so.
    pub rewritten: Option<String>,
}

/// Writes objects of one kind.
pub struct Executor {
    api: Api,
    resource: Resource,
}

pub async fn run(api: &Api, served: &Served, step: &Step) -> Result<Outcome, ApiError> {
    Executor::new(api, served, &step.id.kind)?.run(step).await
}

impl Executor {
    pub fn new(api: &Api, served: &Served, kind: &ApiKind) -> Result<Self, ApiError> {
        // A field that is dropped changes what a companion means: a NetworkPolicy without `from` admits everyone.
        Ok(Self { api: api.strict(), resource: served.require(kind)? })
    }

    async fn run(&self, step: &Step) -> Result<Outcome, ApiError> {
        let Step { action, seen, body, .. } = step;
        let outcome = match action {
            Action::Create => self.check_marks(step, self.api.create(&self.resource, body).await?).await?,
            Action::Replace => self.check_marks(step, self.recreate(seen, body).await?).await?,
            Action::TakeOver => self.check_marks(step, self.update(seen, body).await?).await?,
            Action::Update | Action::Repair => self.update_or_revoke(step).await?,
            Action::Confirm | Action::Adopt | Action::Patch | Action::Unmark => self.merge(step).await?,
            Action::Seize => self.seize(step).await?,
            Action::Activate => Outcome { object: Some(self.activate(step).await?), ..Outcome::default() },
            Action::GiveBack => Outcome { object: self.give_back(seen).await?, ..Outcome::default() },
            Action::Revoke => Outcome { object: self.revoke(seen).await?, ..Outcome::default() },
            Action::Delete => self.delete(seen).await.map(|()| Outcome::default())?,
        };
        match action {
            Action::Create | Action::Replace => self.count("create"),
            Action::TakeOver => self.count("take-over"),
            Action::Update | Action::Repair if !outcome.was_futile => self.count("update"),
            Action::Confirm => self.count("confirm"),
            Action::Adopt | Action::Seize => self.count("adopt"),
            Action::Unmark => self.count("unmark"),
            _ => {}
        }
        Ok(outcome)
    }

    fn count(&self, action: &str) {
        let labels = [("kind", self.resource.kind.kind.to_string()), ("action", action.into())];
        METRICS.companion_writes.get_or_create(&labels).inc();
    }

    /// Has the API server check a create. Nothing is stored.
    pub async fn try_create(&self, object: &Value) -> Result<(), ApiError> {
        self.api.dry_run().create(&self.resource, object).await.map(drop)
    }

    /// For an object whose Namespace does not exist yet: has the API server check its content in another one. What
    /// that Namespace's own policies or objects say to it does not count.
    pub async fn try_elsewhere(&self, object: &Value, namespace: &str) -> Result<(), ApiError> {
        let mut moved = object.clone();
        set(&mut moved, &["metadata", "namespace"], namespace);
        match self.try_create(&moved).await {
            Err(error) if error.is_malformed() => Err(error),
            _ => Ok(()),
        }
    }

    /// Has the API server check what `update` would do. Nothing is stored.
    pub async fn try_update(&self, live: &Value, wanted: &Value) -> Result<(), ApiError> {
        let api = self.api.dry_run();
        let Err(refusal) = self.try_write(live, wanted).await else { return Ok(()) };
        if !is_invalid(&refusal) {
            return Err(refusal);
        } else if api.merge(&self.resource, live, wanted.clone()).await.is_ok() {
            return Ok(());
        }
        self.try_remake(live, wanted, refusal).await
    }

    /// The object as `update` would leave it, if it takes the first way that `update` tries.
    async fn try_write(&self, live: &Value, wanted: &Value) -> Result<Value, ApiError> {
        match sharing::update(live, wanted) {
            Some(patch) => self.api.dry_run().merge_derived(&self.resource, live, patch).await,
            None => self.api.dry_run().apply(&self.resource, &while_unchanged(wanted, live)).await,
        }
    }

    /// Only objects that hold nothing but what was derived are made anew, and only if the new object is valid: then
    /// its dry run fails on the name alone.
    async fn try_remake(&self, live: &Value, wanted: &Value, refusal: ApiError) -> Result<(), ApiError> {
        let kind = &self.resource.kind;
        let is_stateless = kind.holds_values()
            || kind.is_grant()
            || (marks::definer(wanted).is_some() && !kind.may_hold_data());
        if marks::is_borrowed(live) || !is_stateless {
            return Err(refusal);
        }
        self.try_create(wanted).await.or_else(|error| if error.is_conflict() { Ok(()) } else { Err(error) })
    }

    /// Whether this repair would change nothing. Nothing is stored.
    pub async fn is_futile(&self, repair: &Step) -> Result<bool, ApiError> {
        let live = self.read_unchanged(repair).await?;
        Ok(!self.would_change(&live, &repair.body).await?
            && marks::first_rewritten(&live, &repair.body).is_none())
    }

    /// The version that the planner saw, with all that a cache leaves out.
    async fn read_unchanged(&self, Step { id, seen, .. }: &Step) -> Result<Value, ApiError> {
        let live = self.api.get(&self.resource, id.namespace.as_deref(), &id.name).await?;
        live.filter(|live| live.resource_version() == seen.resource_version()).ok_or_else(|| changed(id))
    }

    /// Whether applying `wanted` would change anything. Nothing is stored.
    async fn would_change(&self, live: &Value, wanted: &Value) -> Result<bool, ApiError> {
        match self.try_write(live, wanted).await {
            Ok(after) => Ok(!drift::is_same(live, &after)),
            Err(error) if is_invalid(&error) => Ok(true),
            Err(error) => Err(error),
        }
    }

    /// A grant that has lost its marks could never be found again to end it, so it ends now.
    async fn check_marks(&self, step: &Step, written: Value) -> Result<Outcome, ApiError> {
        let rewritten =
            marks::first_rewritten(&written, &step.body).map(|key| marks::rewritten(&step.id, key));
        let object = match rewritten.is_some() && step.id.kind.is_grant() {
            true => self.revoke(&written).await?,
            false => Some(written),
        };
        Ok(Outcome { object, rewritten, was_futile: false })
    }

    async fn merge(&self, step: &Step) -> Result<Outcome, ApiError> {
        if let Some(trial) = &step.trial {
            self.api.dry_run().apply(&self.resource, trial).await?;
        }
        match self.api.merge(&self.resource, &step.seen, step.body.clone()).await {
            Err(error) if error.is_absent() => Err(changed(&step.id)),
            merged => Ok(Outcome { object: Some(merged?), ..Outcome::default() }),
        }
    }

    async fn seize(&self, step: &Step) -> Result<Outcome, ApiError> {
        let adopted = self.api.merge(&self.resource, &step.seen, step.body.clone()).await?;
        let object = match &step.trial {
            Some(wanted) => self.update(&adopted, wanted).await?,
            None => adopted,
        };
        Ok(Outcome { object: Some(object), ..Outcome::default() })
    }

    /// Usually the only other writer is the quota controller, which has then done the job.
    async fn activate(&self, Step { id, seen, body, .. }: &Step) -> Result<Value, ApiError> {
        match self.api.merge_status(&self.resource, seen, body.clone()).await {
            Err(error) if error.is_conflict() => {
                let live = self.api.get(&self.resource, id.namespace.as_deref(), &id.name).await?;
                live.filter(|live| !live["status"]["hard"].is_null()).ok_or(error)
            }
            written => written,
        }
    }

    /// A grant that cannot take its new form must not stay in force in its old one.
    async fn update_or_revoke(&self, step: &Step) -> Result<Outcome, ApiError> {
        let ends_it = |error: &ApiError| {
            let is_denied = matches!(error.code(), Some(400 | 403));
            is_invalid(error)
                || error.unknown_field().is_some()
                || (is_denied && drift::grants_more(&step.seen, &step.body))
        };
        match self.update_cached(step).await {
            Err(error) if step.id.kind.is_grant() && ends_it(&error) => {
                self.revoke(&step.seen).await?;
                Err(error)
            }
            updated => updated,
        }
    }

    async fn update_cached(&self, step: &Step) -> Result<Outcome, ApiError> {
        let Step { id, seen, body: wanted, .. } = step;
        // A rotation may reach thousands of copies, and this takes one call where an apply takes three.
        let is_only_ours =
            id.kind.holds_values() && !marks::is_borrowed(seen) && !managed_fields::is_shared(seen);
        if step.action == Action::Update && is_only_ours && sharing::recorded(seen).is_none() {
            match self
                .api
                .merge_derived(&self.resource, seen, sharing::patch(seen, wanted, &sharing::outline(seen)))
                .await
            {
                Err(error) if is_invalid(&error) || error.is_absent() => {}
                merged => return self.check_marks(step, merged?).await,
            }
        }
        let live = self.read_unchanged(step).await?;
        let was_futile = step.action == Action::Repair && !self.would_change(&live, wanted).await?;
        let now = if was_futile { live } else { self.update(&live, wanted).await? };
        Ok(Outcome { was_futile, ..self.check_marks(step, now).await? })
    }

    /// Makes `live` say what `wanted` says. Others' fields stay. `live` must have its `managedFields`.
    async fn update(&self, live: &Value, wanted: &Value) -> Result<Value, ApiError> {
        let Self { api, resource } = self;
        if let Some(patch) = sharing::update(live, wanted) {
            return match api.merge_derived(resource, live, patch).await {
                Err(error) if is_invalid(&error) => self.remake(live, wanted, error).await,
                merged => merged,
            };
        }
        let may_lose_fields = live.annotation(marks::DIGEST) != wanted.annotation(marks::DIGEST);
        let seen = match managed_fields::ownership_for_apply(live).filter(|_| may_lose_fields) {
            Some(patch) => api.merge(resource, live, patch).await?,
            None => live.clone(),
        };
        match api.apply(resource, &while_unchanged(wanted, &seen)).await {
            Err(error) if is_invalid(&error) => {}
            applied => return applied,
        }
        // An apply merges lists, which fails if someone has changed an item's key, such as a Service's
        // port. A merge patch replaces them.
        let refusal = match api.merge(resource, &seen, wanted.clone()).await {
            Err(error) if is_invalid(&error) => error,
            merged => return merged,
        };
        self.remake(&seen, wanted, refusal).await
    }

    /// For a `refusal` that only an immutable field can explain.
    async fn remake(&self, live: &Value, wanted: &Value, refusal: ApiError) -> Result<Value, ApiError> {
        self.try_remake(live, wanted, refusal).await?;
        self.recreate(live, wanted).await
    }

    async fn recreate(&self, seen: &Value, wanted: &Value) -> Result<Value, ApiError> {
        self.delete(seen).await?;
        self.api.create(&self.resource, wanted).await
    }

    /// A grant is in force for as long as it exists, so its finalizers are removed.
    async fn delete(&self, seen: &Value) -> Result<(), ApiError> {
        let Self { api, resource } = self;
        if !seen.is_deleting() {
            api.delete(resource, seen).await?;
            self.count("delete");
        }
        if !resource.kind.is_grant() {
            return Ok(());
        }
        let live = api.get(resource, seen.namespace(), seen.name()).await?;
        let Some(held) = live.filter(|live| live.uid() == seen.uid()) else { return Ok(()) };
        match api
            .merge(
                resource,
                &any_version(&held),
                json!({"metadata": {"uid": held.uid(), "finalizers": null}}),
            )
            .await
        {
            Err(error) if !error.is_absent() => Err(error),
            _ => Ok(()),
        }
    }

    /// Deletes Trellis's own grant whatever its version, so that its holder cannot keep it by writing to it. A
    /// borrowed one is given back, which can conflict. Returns what is left of it.
    async fn revoke(&self, seen: &Value) -> Result<Option<Value>, ApiError> {
        match marks::is_borrowed(seen) {
            true => self.give_back(seen).await,
            false => self.delete(&any_version(seen)).await.map(|()| None),
        }
    }

    /// Takes Trellis's fields and marks off a borrowed object, and puts back what they had replaced.
    async fn give_back(&self, seen: &Value) -> Result<Option<Value>, ApiError> {
        let Self { api, resource } = self;
        let restoration = adoption::restoration(seen);
        // The marks go last, so that a pass which is cut short is taken up again.
        let mut first = restoration.clone();
        set(&mut first, &["metadata", "labels", marks::MANAGED_BY], "trellis");
        let restored = match api.merge(resource, seen, first).await {
            Err(error) if error.is_absent() => return Ok(None),
            // The old values no longer fit the rest of the object. A grant must not lose its marks while it
            // still names those whose access is to end.
            Err(error) if is_invalid(&error) && !resource.kind.is_grant() => seen.clone(),
            merged => merged?,
        };
        let marks_only = resource.kind.object(seen.namespace(), seen.name(), marks::only(seen));
        let bare = match api.apply(resource, &while_unchanged(&marks_only, &restored)).await {
            // The object is not valid without Trellis's fields, so they stay.
            Err(error) if is_invalid(&error) => restored,
            applied => applied?,
        };
        let mut last = marks::removal(seen, None);
        set(&mut last, &["metadata", "labels", marks::MANAGED_BY], restoration.label(marks::MANAGED_BY));
        let given_back = api.merge(resource, &bare, last).await?;
        self.count("unmark");
        Ok(Some(given_back))
    }
}

fn while_unchanged(wanted: &Value, seen: &Value) -> Value {
    let mut object = wanted.clone();
    for field in ["uid", "resourceVersion"] {
        set(&mut object, &["metadata", field], seen["metadata"][field].clone());
    }
    object
}

fn is_invalid(error: &ApiError) -> bool {
    error.code() == Some(422)
}

/// Names the same object, but makes no precondition of its version.
fn any_version(seen: &Value) -> Value {
    let mut object = seen.clone();
    set(&mut object, &["metadata", "resourceVersion"], Value::Null);
    object
}

fn changed(id: &ObjectRef) -> ApiError {
    ApiError::status(409, "Conflict", format!("{id} has changed since it was read"))
}
