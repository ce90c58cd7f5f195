//! The validating webhook: all rules first, then the companions.

use serde_json::{Value, json};

use super::{
    Call,
    answer::{Allowed, Refusal},
    provision::Provision,
    review::Operation,
};
use crate::{
    cluster::{Replica, api::Resource},
    companion::marks,
    json::decode,
    object::Object,
    verdict::{Cause, Violation},
};

pub(super) fn parse(json: &str) -> Result<Value, Refusal> {
    let object = decode(json.as_bytes()).map_err(Refusal::unreadable)?;
    if object.is_object() { Ok(object) } else { Err(Refusal::unreadable("it is no JSON object")) }
}

impl Call<'_> {
    pub(super) async fn validate(&self) -> Result<Allowed, Refusal> {
        match self.review.operation {
            Operation::Create | Operation::Update => {}
            Operation::Delete => return Box::pin(self.record_keep()).await,
            Operation::Other => return Ok(Allowed::default()),
        }
        let creating = self.review.operation == Operation::Create;
        let deriving = self.deriving();
        if !self.kind.lifecycle.in_project || !(deriving.is_some() || self.config().shoots.has_domains()) {
            return self.judge(None, None).await;
        }
        match deriving.filter(|_| creating) {
            Some((replica, _)) => Box::pin(self.judge_in_project(replica)).await,
            None => self.judge(self.project_name().await?, None).await,
        }
    }

    /// A new Shoot needs a living Project. The cache lags, so it only saves waiting for the live read: that
    /// runs beside the other reads, in [`Self::confirm_project`].
    async fn judge_in_project(&self, replica: &Replica) -> Result<Allowed, Refusal> {
        let Some(cached) = replica.cached_project(&self.review.namespace) else {
            let (project, homeless) = self.read_project().await?;
            return self.judge(project, homeless).await;
        };
        match self.judge(Some(cached.clone()), None).await {
            Err(refusal) if matches!(refusal.code, 409 | 422) => match self.read_project().await {
                Ok((project, homeless)) if homeless.is_some() || project != Some(cached) => {
                    self.judge(project, homeless).await
                }
                _ => Err(refusal),
            },
            outcome => outcome,
        }
    }

    async fn judge(&self, project: Option<String>, homeless: Option<Violation>) -> Result<Allowed, Refusal> {
        let creating = self.review.operation == Operation::Create;
        let creator = (creating && !self.config().rules.is_empty()).then(|| self.review.username());
        let mut verdict =
            self.kind.verdict(&self.subject(self.review.object(), project.as_deref(), creator.as_deref()));
        verdict.violations.extend(homeless);
        if !verdict.violations.is_empty() {
            return Err(Refusal::invalid(self.kind, self.review, verdict.violations));
        }
        if let Some((replica, _)) = self.deriving() {
            // The webhook for pending namespaces leaves parents to this one. A Shoot's Project is stored.
            if creating && !self.kind.lifecycle.in_project && self.kind.namespaced {
                Box::pin(self.admission.guard_pending_namespace(self.review, self.deadline)).await?;
            }
            verdict.warnings.extend(Box::pin(Provision::run(self, replica, project)).await?);
        }
        Ok(Allowed { patch: Vec::new(), warnings: verdict.warnings })
    }

    /// Stops a new Shoot before its first write, unless `presumed` is its living Project.
    pub(super) async fn confirm_project(&self, presumed: Option<&str>) -> Result<(), Refusal> {
        if !self.kind.lifecycle.in_project || self.review.operation != Operation::Create {
            return Ok(());
        }
        match self.read_project().await? {
            (project, None) if project.as_deref() == presumed => Ok(()),
            _ => Err(Refusal::conflict(format!(
                "the Project of namespace {} has just changed. Try again",
                self.review.namespace
            ))),
        }
    }

    /// The owning Project's name, and the violation if it cannot take a new Shoot.
    async fn read_project(&self) -> Result<(Option<String>, Option<Violation>), Refusal> {
        let project = self.live_project().await?;
        let message = match &project {
            None => Some(format!(
                "no Gardener Project has {:?} as its spec.namespace: create the Project first, or use a Project's namespace",
                self.review.namespace
            )),
            Some(project) if project.is_deleting() => {
                Some(format!("Project {:?} is being deleted, and takes no new Shoots", project.name()))
            }
            Some(_) => None,
        };
        let violation =
            message.map(|message| Violation::new("metadata.namespace", Cause::Forbidden, message).binding());
        Ok((project.map(|project| project.name().into()), violation))
    }

    /// The garbage collector drops its `orphan` finalizer at once, so the wish is written down here.
    /// That makes the API server review the deletion again, and then there is nothing to do.
    async fn record_keep(&self) -> Result<Allowed, Refusal> {
        let orphaning = self.review.orphans_dependents() && !self.review.is_dry_run;
        let Some(((_, api), old)) = self.deriving().filter(|_| orphaning).zip(self.review.old()) else {
            return Ok(Allowed::default());
        };
        let (old, resource) = (parse(old)?, Resource::of_parent(self.kind));
        let failed = |error| Refusal::failed("cannot record that the companions are to be kept", &error);
        while let Some(parent) = api.get(&resource, old.namespace(), old.name()).await.map_err(failed)? {
            let releases =
                !self.kind.held_finalizers(&parent, self.config()).is_empty() || !parent.is_deleting();
            if parent.uid() != old.uid() || marks::is_kept(&parent) || !releases {
                break;
            }
            match api
                .merge(&resource, &parent, json!({"metadata": {"annotations": {marks::KEEP: "true"}}}))
                .await
            {
                Err(error) if error.is_conflict() || error.is_absent() => {}
                Err(error) => return Err(failed(error)),
                Ok(_) => break,
            }
        }
        Ok(Allowed::default())
    }
}
