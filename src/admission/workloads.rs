//! The mutating webhook for the AWS workloads in a Shoot's home.

use tokio::time::Instant;

use super::{
    Admission,
    answer::{Allowed, Refusal},
    lookup,
    review::Review,
    validate::parse,
};
use crate::{
    companion::{ParentKey, marks},
    kinds::shoot::{
        self,
        companions::{
            PROVIDER, UID,
            workloads::{self, CLOUD_CONFIG, CONTROLLER_MANAGERS, CREDENTIALS, Surroundings},
        },
    },
    object::{CONFIG_MAP, NAMESPACE, Object, SECRET},
};

impl Admission {
    pub(super) async fn configure_workload(
        &self,
        review: &Review<'_>,
        deadline: Instant,
    ) -> Result<Allowed, Refusal> {
        let config = &*self.config;
        let applies = review.kind.group == "apps"
            && review.operation.writes_object()
            && config.builtins.workloads
            && shoot::KIND.derives(config);
        let Some(replica) = self.replica.as_deref().filter(|_| applies) else {
            return Ok(Allowed::default());
        };
        let before = parse(review.object())?;

        let home = NAMESPACE.named(None, &review.namespace);
        let credentials = SECRET.named(Some(&review.namespace), CREDENTIALS);
        let cloud_config = CONFIG_MAP.named(Some(&review.namespace), CLOUD_CONFIG);
        let inputs =
            CONTROLLER_MANAGERS.contains(&before.name()).then(|| [credentials.clone(), cloud_config.clone()]);
        let mut lookup = lookup(replica, deadline, None).await?;
        lookup.fetch(inputs.into_iter().flatten().chain([home.clone()]).collect()).await?;

        let of_shoot = |mark: &str| {
            ParentKey::from_mark(mark).parts().is_some_and(|(kind, ..)| kind.id == shoot::KIND.id)
        };
        let Some(home) = lookup.found(&home).filter(|home| marks::parent_of(home).is_some_and(of_shoot))
        else {
            return Ok(Allowed::default());
        };
        let backup_prefix = workloads::backup_prefix(home);
        if backup_prefix.is_none() && workloads::is_backed_up(&before, config) {
            return Err(Refusal::conflict(format!(
                "Namespace {} has no Shoot's UID in {UID}, so the backup would have no place of its own. \
                 Try again once the Shoot is ready",
                home.name()
            )));
        }
        let surroundings = Surroundings {
            backup_prefix: backup_prefix.as_deref(),
            config,
            provider: home.label(PROVIDER),
            credentials: lookup.found(&credentials),
            cloud_config: lookup.found(&cloud_config),
        };
        let mut after = before.clone();
        workloads::configure(&mut after, &surroundings);
        Ok(Allowed { patch: json_patch::diff(&before, &after).0, warnings: Vec::new() })
    }
}
