//! Keeps the Secret, the registrations, the leaf and the validation path in step.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use parking_lot::Mutex;
use time::OffsetDateTime;
use tokio::time::{Instant, sleep, timeout};

use super::{
    CertificateError, Credentials, Failure, Problem, path,
    registration::{Hook, Registration, without_paths},
    rotation::Rotation,
    secret,
    settings::Certificates,
};
use crate::{
    base::{MUTATING, REGISTRATION_NAME, Resource, VALIDATING, managed_fields},
    cluster::{Api, Listener, Spec, Watch, Watcher},
    telemetry::METRICS,
};

/// The time that an API server gets to notice a registration before this replica is ready.
const SETTLE: Duration = Duration::from_secs(1);
/// Any caller can ask for a pass, with an unknown path, so passes keep a distance.
const LEAST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(3);
const LONGEST_PATH_OVERLAP: Duration = Duration::from_secs(30);

/// Since when the registrations have led to this replica, or why they do not.
#[derive(Clone)]
pub struct Standing(Arc<Mutex<Result<Instant, CertificateError>>>);

impl Standing {
    pub fn check_settled(&self) -> Result<(), CertificateError> {
        match self.0.lock().clone()? {
            since if since.elapsed() < SETTLE => Err("the API server may not have seen them yet".into()),
            _ => Ok(()),
        }
    }
}

pub struct Keeper {
    api: Api,
    namespace: String,
    settings: Certificates,
    credentials: Arc<Credentials>,
    /// `None` with certificate files.
    rotation: Option<Rotation>,
    /// As last read. They outlast a failed read, so an API server that is down changes nothing.
    registrations: Option<Vec<Registration>>,
    pub standing: Standing,
    pub watcher: Arc<Watcher>,
}

impl Keeper {
    pub fn new(api: Api, namespace: &str, settings: &Certificates, credentials: Arc<Credentials>) -> Self {
        Self {
            watcher: Arc::new(Watcher::new(api.clone())),
            api,
            namespace: namespace.into(),
            settings: settings.clone(),
            rotation: credentials.leaf().is_none().then(|| Rotation::new(settings.clone())),
            credentials,
            registrations: None,
            standing: Standing(Arc::new(Mutex::new(Err("not read yet".into())))),
        }
    }

    pub async fn run(mut self, problem: Problem) {
        let _watches = self.watch();
        let mut retry = LEAST_PAUSE;
        loop {
            let result = self.pass().await;
            let distrust = self.update_standing(result.as_ref().err());
            let pause =
                if result.is_ok() { self.settings.period() } else { retry.min(self.settings.period()) };
            retry = if result.is_ok() { LEAST_PAUSE } else { (retry * 2).min(LONGEST_RETRY) };
            match result {
                Ok(()) => problem.report(distrust),
                Err(Failure::Raced) => {}
                Err(Failure::Other(message)) => problem.report(Some(message)),
            }
            tokio::join!(sleep(LEAST_PAUSE), async {
                let _ = timeout(pause, self.credentials.path.reread.notified()).await;
            });
        }
    }

    /// Each step does what it can without the others: leaves are renewed while the API server is
    /// down, and a bundle is healed while the Secret cannot be read.
    async fn pass(&mut self) -> Result<(), Failure> {
        let began = Instant::now();
        let read = self.read_registrations().await;
        self.credentials.path.was_read(began);
        let stored = if read.is_ok() { self.read_secret().await } else { Ok(()) };
        let renewed = self.renew_leaf();
        read?;
        let published = self.publish().await;
        stored.and(renewed).and(published)
    }

    async fn read(&self, resource: &'static Resource, name: &str) -> Result<Option<Registration>, Failure> {
        match self.api.get(resource, None, name).await {
            Ok(found) => Ok(found.map(|object| Registration::new(resource, object))),
            Err(error) => Err(Failure::of(format!("cannot read {}", resource.kind.named(None, name)), error)),
        }
    }

    async fn read_registrations(&mut self) -> Result<(), Failure> {
        let (mutating, validating) = tokio::try_join!(
            self.read(&MUTATING, REGISTRATION_NAME),
            self.read(&VALIDATING, REGISTRATION_NAME)
        )?;
        self.registrations = Some(mutating.into_iter().chain(validating).collect());
        self.observe();
        Ok(())
    }

    async fn read_secret(&mut self) -> Result<(), Failure> {
        // Without a registration, Trellis is being installed or removed: leave no Secret behind.
        let is_registered = self.hooks().next().is_some();
        if let Some(rotation) = self.rotation.as_mut().filter(|_| is_registered) {
            let stored = secret::load(&self.api, &self.namespace, self.settings.ca_lifetime.0).await?;
            rotation.adopt(stored, OffsetDateTime::now_utc());
        }
        Ok(())
    }

    fn hooks(&self) -> impl Iterator<Item = (&Registration, &Hook)> {
        let registrations = self.registrations.iter().flatten();
        registrations.flat_map(|registration| registration.hooks.iter().map(move |hook| (registration, hook)))
    }

    fn observe(&mut self) {
        let validating = self.hooks().filter(|(registration, _)| registration.validates());
        // A Service without a path is called on `/`, but only once there is a bundle.
        let paths: Vec<&str> = validating
            .filter_map(|(_, hook)| hook.path.as_deref().or((!hook.bundle.is_empty()).then_some("/")))
            .collect();
        let is_unregistered = !self.registrations.iter().flatten().any(Registration::validates);
        self.credentials.path.allow_plain(is_unregistered && self.rotation.is_none());
        self.credentials.path.set(&paths, self.settings.overlap.0.min(LONGEST_PATH_OVERLAP));
        if let Some(rotation) = &mut self.rotation {
            let hooks = self.registrations.iter().flatten().flat_map(|registration| &registration.hooks);
            rotation.observe(&hooks.map(|hook| &hook.bundle).collect::<Vec<_>>(), OffsetDateTime::now_utc());
        }
    }

    fn renew_leaf(&mut self) -> Result<(), Failure> {
        let hosts: BTreeSet<String> = self.hooks().map(|(_, hook)| hook.host.clone()).collect();
        let Some(rotation) = &mut self.rotation else { return Ok(()) };
        let renewed = rotation.renew(&hosts, OffsetDateTime::now_utc());
        if let Some(leaf) =
            renewed.map_err(|error| format!("cannot make a certificate for {hosts:?}: {error}"))?
        {
            self.credentials.serve(leaf);
        }
        if let Some(signer) = rotation.signer() {
            let expiry = METRICS.certificate_expiry_timestamp_seconds.get_or_create(&[("certificate", "ca")]);
            expiry.set(signer.not_after.unix_timestamp());
        }
        Ok(())
    }

    async fn publish(&mut self) -> Result<(), Failure> {
        let mut result = Ok(());
        let mut registrations = self.registrations.take().unwrap_or_default();
        for registration in &mut registrations {
            result = result.and(self.publish_to(registration).await);
        }
        self.registrations = Some(registrations);
        self.observe();
        result
    }

    async fn publish_to(&self, registration: &mut Registration) -> Result<(), Failure> {
        let now = OffsetDateTime::now_utc();
        let mut wanted = registration.hooks.clone();
        let new_path = path::random(now)?;
        for hook in &mut wanted {
            if let Some(rotation) = &self.rotation {
                hook.bundle = rotation.bundle(&hook.bundle, now);
            }
            let made = hook.path.as_deref().and_then(path::made_at);
            let is_due = made.is_none_or(|made| now - made >= self.settings.path_lifetime.0);
            if registration.validates() && hook.service.is_some() && is_due {
                hook.path = Some(new_path.clone());
            }
        }
        self.write(registration, &wanted).await
    }

    async fn write(&self, registration: &mut Registration, wanted: &[Hook]) -> Result<(), Failure> {
        if wanted != registration.hooks {
            let written =
                self.api.merge(registration.resource, &registration.object, registration.patch(wanted));
            // A policy that refuses the write may quote it.
            let written = written.await.map_err(|error| {
                match Failure::of(format!("cannot write {registration}"), error) {
                    Failure::Other(message) => {
                        without_paths(message, wanted.iter().chain(&registration.hooks)).into()
                    }
                    raced => raced,
                }
            })?;
            *registration = Registration::new(registration.resource, written);
            tracing::info!(%registration, "updated a registration");
        }
        // Helm 4 refuses to set a field that another manager owns, as it must when the certificate mode changes.
        if let Some(patch) = managed_fields::disowning(&registration.object) {
            let written = self.api.merge(registration.resource, &registration.object, patch).await;
            let written = written
                .map_err(|error| Failure::of(format!("cannot write {registration}"), error.without_text()))?;
            *registration = Registration::new(registration.resource, written);
        }
        Ok(())
    }

    /// Returns why the API server's next call would fail.
    fn update_standing(&self, failure: Option<&Failure>) -> Option<String> {
        let verdict = self.check_registrations();
        let mut standing = self.standing.0.lock();
        let is_unregistered = self.registrations.as_ref().is_some_and(Vec::is_empty);
        *standing = match (&verdict, failure, &*standing) {
            (Ok(()), _, Ok(since)) => Ok(*since),
            (Ok(()), _, Err(_)) => Ok(Instant::now()),
            // No call can come now, and the Service needs its endpoints when they are back.
            (Err(_), _, Ok(since)) if is_unregistered => Ok(*since),
            (Err(why), Some(Failure::Other(cause)), _) => Err(format!("{why}: {cause}").into()),
            (Err(why), ..) => Err(why.clone()),
        };
        verdict.err().map(String::from)
    }

    fn check_registrations(&self) -> Result<(), CertificateError> {
        let registrations = self.registrations.as_ref().ok_or("not read yet")?;
        if registrations.is_empty() && self.rotation.is_some() {
            return Err(format!("none is named {REGISTRATION_NAME}: install the chart").into());
        }
        let (leaf, now) = (self.credentials.leaf(), OffsetDateTime::now_utc());
        self.hooks().try_for_each(|(registration, hook)| {
            let leaf = leaf.as_ref().ok_or("there is no serving certificate yet")?;
            if registration.validates() && hook.path.is_none() {
                return Err(format!("{registration} has no path yet").into());
            }
            // The API server then uses its system's roots, which are unknown here.
            if hook.bundle.is_empty() && hook.service.is_none() && self.rotation.is_none() {
                return Ok(());
            }
            leaf.check_trust(&hook.bundle, &hook.host, now)
                .map_err(|why| format!("{registration}: {why}").into())
        })
    }

    /// Each change only asks for a pass, which reads for itself: a write must not rest on a cache.
    fn watch(&self) -> Vec<Arc<Watch>> {
        let credentials = self.credentials.clone();
        let listener: Listener = Arc::new(move |_| credentials.path.reread.notify_one());
        let mut objects = vec![(&MUTATING, None, REGISTRATION_NAME), (&VALIDATING, None, REGISTRATION_NAME)];
        objects.extend(self.rotation.is_some().then_some((
            &secret::SECRETS,
            Some(&*self.namespace),
            secret::NAME,
        )));
        let start = |(resource, namespace, name): (&Resource, _, _)| {
            let spec = Spec::named(resource.clone(), namespace, name, listener.clone());
            self.watcher.start(Spec { metadata_only: true, ..spec })
        };
        objects.into_iter().map(start).collect()
    }
}
