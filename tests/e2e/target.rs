//! The cluster under test.

use std::{
    collections::BTreeSet,
    ops::Deref,
    path::PathBuf,
    process::Command,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::harness::{fixtures::with, *};

/// On every Project that the suite makes.
const OURS: &str = "trellis-e2e";

/// One test has it at a time. It starts and ends with no Trellis installed.
pub struct Target {
    admin: Client,
    kubeconfig: PathBuf,
    _turn: MutexGuard<'static, ()>,
}

pub fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: see make e2e"))
}

impl Target {
    pub fn take() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let kubeconfig = PathBuf::from(setting("E2E_KUBECONFIG"));
        let (admin, turn) = (Client::new(&kubeconfig), TURN.lock());
        let labels = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
        // Both fail where someone has a Trellis, which this suite would otherwise remove.
        assert_eq!(admin.get(VALIDATING_WEBHOOKS.named("trellis")), None, "this cluster has a Trellis");
        admin.create(&with(fixtures::namespace(TRELLIS_NAMESPACE), labels)).ok();
        Self { admin, kubeconfig, _turn: turn }
    }

    pub fn command(&self, name: &str) -> Command {
        let mut command = program(name);
        command.env("KUBECONFIG", &self.kubeconfig);
        command
    }

    pub fn kubectl(&self, arguments: &[&str], stdin: &str) -> Output {
        run(self.command("kubectl").args(["-n", TRELLIS_NAMESPACE]).args(arguments), stdin)
    }

    pub fn helm(&self, arguments: &[&str], stdin: &str) -> Output {
        run(self.command("helm").args(["-n", TRELLIS_NAMESPACE]).args(arguments), stdin)
    }

    /// The values that name the image under test.
    pub fn image(&self) -> Value {
        let image = setting("E2E_IMAGE");
        let (repository, tag) = image.rsplit_once(':').expect("E2E_IMAGE is NAME:TAG");
        json!({"image": {"repository": repository, "tag": tag}})
    }

    /// Installs or upgrades, with no more waiting than Helm's.
    pub fn install(&self, values: Value) -> Output {
        let arguments =
            ["upgrade", "--install", "trellis", "charts/trellis", "--wait", "--reset-values", "-f-"];
        self.helm(&arguments, &with(self.image(), values).to_string())
    }

    pub fn uninstall(&self) {
        self.helm(&["uninstall", "trellis", "--wait"], "").ok();
    }

    /// The names of the pods, once a rollout has ended and the old ones are gone.
    pub fn settled_pods(&self) -> BTreeSet<String> {
        self.kubectl(&["rollout", "status", "deployment/trellis", "--timeout=5m"], "").ok();
        let path =
            format!("{}?labelSelector=app.kubernetes.io/component=server", POD.within(TRELLIS_NAMESPACE));
        eventually("only ready pods are left", || {
            let pods = self.list(&path);
            let is_settled = |pod: &Value| {
                pod["metadata"]["deletionTimestamp"].is_null()
                    && pod["status"]["containerStatuses"][0]["ready"] == true
            };
            let names = pods.iter().map(|pod| pod["metadata"]["name"].as_str().unwrap().into());
            pods.iter().all(is_settled).then(|| names.collect())
        })
    }

    /// Creates a Project and reads its companions at once. Gives its path and its home.
    pub fn create_project(&self) -> Result<(String, String), String> {
        let metadata = json!({"metadata": {"name": null, "generateName": "e2e-", "labels": {OURS: "true"}}});
        let answer = self.create(&with(fixtures::kubexcloud_project(""), metadata));
        let project = answer.result().map_err(|answer| answer.to_string())?;
        let home = format!("kxc-proj-{}", project["metadata"]["name"].as_str().unwrap());
        self.policy_in(&home).ok_or_else(|| format!("{home} has no policy"))?;
        Ok((path_of(&project), home))
    }

    pub fn policy_in(&self, home: &str) -> Option<Value> {
        let name = "allow-from-same-namespace-and-ingress";
        self.get(NETWORK_POLICY.at(home, name))
    }

    /// Asserts that no create fails while `disrupt` runs, and that each Project still has its companions.
    pub fn with_steady_creates(&self, disrupt: impl FnOnce()) {
        let (done, attempts) = (CancellationToken::new(), AtomicUsize::new(0));
        let create = || {
            attempts.fetch_add(1, SeqCst);
            std::thread::sleep(Duration::from_millis(400));
            self.create_project()
        };
        let outcomes: Vec<_> = std::thread::scope(|scope| {
            let creates =
                scope.spawn(|| std::iter::from_fn(|| (!done.is_cancelled()).then(create)).collect());
            let stop = done.clone().drop_guard();
            disrupt();
            let so_far = attempts.load(SeqCst);
            eventually("creates go on", || attempts.load(SeqCst) > so_far + 5);
            drop(stop);
            creates.join().unwrap()
        });
        let failures: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
        assert!(
            failures.is_empty(),
            "{} of {} creates failed: {failures:#?}",
            failures.len(),
            outcomes.len()
        );
        for (_, home) in outcomes.iter().flatten() {
            assert!(self.policy_in(home).is_some(), "{home} has lost its policy");
        }
        println!("{} creates, none failed", outcomes.len());
    }

    fn remove_trellis(&self) {
        let ours = "--selector=app.kubernetes.io/name=trellis";
        let kinds = "clusterroles,clusterrolebindings,roles,rolebindings,priorityclasses,flowschemas,prioritylevelconfigurations";
        let _ = self.kubectl(&["delete", "deployments", ours, "--cascade=foreground"], "");
        let _ = run(self.command(env!("CARGO_BIN_EXE_trellis")).arg("cleanup"), "");
        let _ = self.kubectl(&["delete", kinds, ours, "--all-namespaces"], "");
        for project in self.list(format!("{}?labelSelector={OURS}", KUBEXCLOUD_PROJECT.all())) {
            let _ = self.delete(path_of(&project));
            let _ = self.delete(
                NAMESPACE.named(&format!("kxc-proj-{}", project["metadata"]["name"].as_str().unwrap())),
            );
        }
        let _ = self.kubectl(&["delete", "namespace", TRELLIS_NAMESPACE, "--timeout=20m"], "");
        // `kubectl apply` leaves them without the marks that let Helm take them back.
        let owner = ["meta.helm.sh/release-name=trellis", "meta.helm.sh/release-namespace=trellis-system"];
        let _ = self.kubectl(&["annotate", "crds", ours, owner[0], owner[1]], "");
    }
}

impl Deref for Target {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.admin
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.kubectl(&["get", "pods,events"], ""));
            eprintln!(
                "{}",
                self.kubectl(
                    &["logs", "--selector=app.kubernetes.io/name=trellis", "--tail=20", "--prefix"],
                    ""
                )
            );
        }
        self.remove_trellis();
    }
}
