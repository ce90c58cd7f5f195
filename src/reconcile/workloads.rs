//! Keeps the controller managers' checksum annotations current, so that a rotation rolls their pods.

use serde_json::json;

use super::pass::{Halt, Pass};
use crate::{
    companion::{Derivation, marks},
    digest::sha256,
    kinds::shoot::{
        self,
        companions::workloads::{self, CLOUD_CONFIG, CONTROLLER_MANAGERS, CREDENTIALS, Surroundings},
    },
    object::{CONFIG_MAP, DEPLOYMENT, NAMESPACE, Object, SECRET},
};

impl Pass<'_> {
    pub async fn follow_checksums(&mut self, derivation: &Derivation) -> Result<(), Halt> {
        let (config, parent) = (self.lookup.config.clone(), self.parent.clone());
        let provider = parent.text("/spec/provider/type");
        let applies = self.kind.id == shoot::KIND.id && config.builtins.workloads && provider == Some("aws");
        let ours = |home: &&str| {
            self.lookup.found(&NAMESPACE.named(None, home)).and_then(marks::parent_of)
                == Some(self.key.as_str())
        };
        let Some(home) = derivation.home.as_deref().filter(|_| applies).filter(ours) else { return Ok(()) };

        let credentials = self.reconciler.cached(&SECRET.named(Some(home), CREDENTIALS)).flatten();
        let cloud_config = self.reconciler.cached(&CONFIG_MAP.named(Some(home), CLOUD_CONFIG)).flatten();
        let surroundings = Surroundings {
            config: &config,
            provider,
            backup_prefix: None,
            credentials: credentials.as_ref(),
            cloud_config: cloud_config.as_ref(),
        };
        let checksums = workloads::checksums(&surroundings);
        let given = (!checksums.is_empty()).then(|| sha256(json!(checksums).to_string()));
        if given.is_none() || given == self.memo.checksums {
            return Ok(());
        }
        // Admission gives a Deployment that comes later the checksums of its time.
        let ids = CONTROLLER_MANAGERS.map(|name| DEPLOYMENT.named(Some(home), name));
        self.lookup.fetch(ids.iter().cloned().collect()).await?;
        for id in &ids {
            let Some(before) = self.lookup.found(id) else { continue };
            let mut after = before.clone();
            workloads::configure(&mut after, &surroundings);
            if after != *before {
                self.may_write()?;
                let patch = json!({"spec": {"template": after["spec"]["template"]}});
                self.lookup
                    .api
                    .merge(&self.resource(id)?, before, patch)
                    .await
                    .map_err(Halt::at(format!("update {id}")))?;
            }
        }
        self.memo.checksums = given;
        Ok(())
    }
}
