//! What a Shoot needs besides rules and companions: a living Project, its status, and the AWS settings on
//! the workloads in its home.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    SHOOT,
    companions::{
        FIELDS, PROVIDER, UID, identity,
        workloads::{self, CLOUD_CONFIG, CONTROLLER_MANAGERS, CREDENTIALS, Surroundings},
    },
};
use crate::{
    base::{CONFIG_MAP, Cause, DEPLOYMENT, FieldPaths, NAMESPACE, Object, SECRET, Violation, sha256},
    builtin::{Settings, gardener::project::lookup},
    model::{
        Action, Configured, Inputs, Objection, Observed, Parent, ParentHooks, ReviewInput, Status, Step,
        Upkeep, WorkloadError, WorkloadHook, marks,
    },
};

pub struct ShootHooks(pub Arc<Settings>);

impl ShootHooks {
    /// With what the controller managers in `home` read.
    fn surroundings<'a>(
        &'a self,
        home: &str,
        provider: Option<&'a str>,
        inputs: &'a Inputs,
    ) -> Surroundings<'a> {
        Surroundings {
            settings: &self.0,
            provider,
            backup_prefix: None,
            credentials: inputs.found(&SECRET.named(Some(home), CREDENTIALS)),
            cloud_config: inputs.found(&CONFIG_MAP.named(Some(home), CLOUD_CONFIG)),
        }
    }
}

impl ParentHooks for ShootHooks {
    fn objections(&self, input: &ReviewInput, _: &dyn Fn() -> Value) -> Vec<Objection> {
        if input.old.is_some() {
            return Vec::new();
        }
        let message = match lookup::project_of(input.namespace, input.inputs, &self.0).found() {
            None => format!(
                "no Gardener Project has {:?} as its spec.namespace: create the Project first, or use a Project's namespace",
                input.namespace
            ),
            Some(project) if project.is_deleting() => {
                format!("Project {:?} is being deleted, and takes no new Shoots", project.name())
            }
            Some(_) => return Vec::new(),
        };
        vec![Objection::Invalid(
            Violation::new("metadata.namespace", Cause::Forbidden, message).always_enforced(),
        )]
    }

    fn lives_in_a_parents_home(&self) -> bool {
        true
    }

    fn generator_fields(&self) -> Option<FieldPaths> {
        Some(FIELDS)
    }

    fn recorded_home<'a>(&self, shoot: &'a Value) -> Option<&'a str> {
        shoot.text("/status/technicalID")
    }

    fn status(&self, observed: &Observed, status: &mut Status) {
        identity::status(observed, status);
        if !self.0.builtins.shoot_namespace {
            status.omit_if_idle(observed);
        }
    }

    /// Keeps the controller managers' checksum annotations current, so that a rotation rolls their pods.
    fn upkeep(&self, shoot: &Parent, inputs: &Inputs, done: Option<&str>) -> Option<Upkeep> {
        let provider = shoot.object.text("/spec/provider/type").filter(|provider| *provider == "aws")?;
        let is_own = |home: &&str| {
            inputs.peek(&NAMESPACE.named(None, home)).found().is_some_and(|home| shoot.has_marked(home))
        };
        let home =
            shoot.homes.first().map(String::as_str).filter(|_| self.0.builtins.workloads).filter(is_own)?;
        let surroundings = self.surroundings(home, Some(provider), inputs);
        let checksums = workloads::checksums(&surroundings);
        let fingerprint = sha256(json!(checksums).to_string());
        if inputs.is_incomplete() || checksums.is_empty() || done == Some(&fingerprint) {
            return None;
        }
        // A Deployment that comes later gets the checksums of its time at admission.
        let step = |name| {
            let before = inputs.found(&DEPLOYMENT.named(Some(home), name))?;
            let mut after = before.clone();
            workloads::configure(&mut after, &surroundings);
            (after != *before).then(|| {
                Step::on(Action::Patch, before, json!({"spec": {"template": after["spec"]["template"]}}))
            })
        };
        Some(Upkeep { steps: CONTROLLER_MANAGERS.into_iter().filter_map(step).collect(), fingerprint })
    }
}

impl WorkloadHook for ShootHooks {
    fn group(&self) -> &'static str {
        "apps"
    }

    fn configure(
        &self,
        namespace: &str,
        workload: &Value,
        inputs: &Inputs,
    ) -> Result<Configured, WorkloadError> {
        let surroundings = match CONTROLLER_MANAGERS.contains(&workload.name()) {
            true => self.surroundings(namespace, None, inputs),
            false => Surroundings {
                settings: &self.0,
                provider: None,
                backup_prefix: None,
                credentials: None,
                cloud_config: None,
            },
        };
        let of_a_shoot = format!("{}.{}/", SHOOT.kind, SHOOT.group());
        let is_a_shoots =
            |home: &&Value| marks::parent_of(home).is_some_and(|parent| parent.starts_with(&of_a_shoot));
        let mut configured = Configured { workload: workload.clone(), warnings: Vec::new() };
        let Some(home) = inputs.found(&NAMESPACE.named(None, namespace)).filter(is_a_shoots) else {
            return Ok(configured);
        };
        let prefix = workloads::backup_prefix(home);
        if prefix.is_none() && workloads::is_backed_up(workload, &self.0) {
            return Err(format!(
                "Namespace {namespace} has no Shoot's UID in {UID}, so the backup would have no place of its own. \
                 Try again once the Shoot is ready"
            )
            .into());
        }
        let surroundings =
            Surroundings { provider: home.label(PROVIDER), backup_prefix: prefix.as_deref(), ..surroundings };
        configured.warnings.extend(workloads::configure(&mut configured.workload, &surroundings));
        Ok(configured)
    }
}
