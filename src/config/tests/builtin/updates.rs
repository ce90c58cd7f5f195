use super::*;

const READY: &str = "status: {lastOperation: {type: Reconcile, state: Succeeded}, \
                     credentials: {encryptionAtRest: {provider: {type: aescbc}}}}";

#[test]
fn frozen_fields() {
    let given = "dns: {domain: a.example}, networking: {pods: 10.9.0.0/16}, controlPlane: {zones: [a]}";
    let base = Trial::of(SHOOT).at("spec", given).stored();
    base.table(
        "metadata",
        &[("uid: u, resourceVersion: null, finalizers: [gardener]", "uid Invalid, resourceVersion Invalid")],
    );
    base.table(
        "spec",
        &[
            ("", ""),
            (
                "region: x, schedulerName: x, provider: {type: x}",
                "region Invalid, schedulerName Invalid, provider.type Invalid",
            ),
            ("dns: null", "dns Invalid"),
            ("dns: {domain: b.example}", "dns.domain Invalid"),
            (
                "networking: {pods: null, nodes: 10.7.0.0/16, services: 10.6.0.0/16}",
                "networking.pods Invalid",
            ),
            ("networking: {ipFamilies: [IPv4, IPv6]}", ""),
            ("networking: {ipFamilies: [IPv6, IPv4]}", "networking.ipFamilies Forbidden"),
            ("controlPlane: {zones: [b]}", "controlPlane.zones Forbidden"),
            ("controlPlane: {zones: [b, a, c], highAvailability: {failureTolerance: {type: zone}}}", ""),
            ("kubernetes: {version: 1.35.0}", ""),
            ("kubernetes: {version: 1.36.0}", "kubernetes.version Forbidden"),
            ("kubernetes: {version: null}", ""),
            (
                "kubernetes: {version: 1.34.2}",
                "kubernetes.version Forbidden, provider.workers[0].kubernetes.version Forbidden",
            ),
        ],
    );
}

#[test]
fn a_deleting_shoot_keeps_its_spec_in_any_spelling() {
    let base = Trial::of(SHOOT).with(DELETING).stored();
    base.at("spec", "region: x").assert("", "spec Forbidden");
    base.at("metadata", "finalizers: [a/b]").assert("metadata", "finalizers Forbidden");
    base.at("spec", "extensions: [], kubernetes: {kubeAPIServer: {eventTTL: 60m}}").assert("", "");
}

#[test]
fn encryption_follows_the_status() {
    const AT: &str = "spec.kubernetes.kubeAPIServer.encryptionConfig";
    Trial::of(SHOOT).stored().table(AT, &[("resources: [configmaps]", "resources Forbidden")]);
    let ready = Trial::of(SHOOT).with(READY);
    ready.stored().table(
        AT,
        &[
            ("resources: [configmaps]", ""),
            ("provider: {type: secretbox}", ""),
            ("resources: [configmaps], provider: {type: secretbox}", "provider.type Forbidden"),
        ],
    );
    let rotating = ready.at("status.credentials.rotation.etcdEncryptionKey", "phase: Preparing").stored();
    rotating.table(AT, &[("resources: [configmaps]", "resources Forbidden")]);
    rotating.table("spec.hibernation", &[("enabled: true", "enabled Forbidden")]);
}

#[test]
fn operations() {
    const NOW: &str = "metadata.annotations[gardener.cloud/operation]";
    let ask = |trial: &Trial, now: &str, later: &str| {
        trial.at(
            "metadata.annotations",
            &format!("gardener.cloud/operation: '{now}', maintenance.gardener.cloud/operation: '{later}'"),
        )
    };
    let ready = Trial::of(SHOOT).with(READY).stored();
    for (now, later, expected) in [
        ("reconcile; rotate-ca-start", "rotate-ssh-keypair", ""),
        ("retry;retry", "", ""),
        ("retry;maintain", "", "Forbidden"),
        ("restart", "restart", "NotSupported"),
        ("maintain", "maintain", "metadata.annotations Forbidden"),
        ("rotate-credentials-start;rotate-ca-start-without-workers-rollout", "", "Forbidden"),
        ("rotate-credentials-start;rotate-etcd-encryption-key-start", "", ""),
        ("rotate-ca-start", "rotate-credentials-start", "Forbidden"),
        ("", "rotate-etcd-encryption-key-start", "Forbidden"),
        ("rotate-ca-complete", "", "Forbidden"),
        ("rollout-workers=*", "", ""),
        ("rollout-workers=a,a,", "", "Duplicate, Required, Invalid"),
        ("rotate-rollout-workers=a", "", "Forbidden"),
    ] {
        ask(&ready, now, later).assert(NOW, expected);
    }
    // The status of a new Shoot does not count.
    ask(&Trial::of(SHOOT).with(READY), "rotate-ca-start", "").assert(NOW, "Forbidden");
    let prepared = Trial::of(SHOOT)
        .with(READY)
        .at("status.credentials.rotation.certificateAuthorities", "phase: Prepared");
    ask(&prepared.stored(), "rotate-ca-complete", "").assert(NOW, "");
    let asleep = ask(&ready, "", "rotate-serviceaccount-key-start").at("spec.hibernation", "enabled: true");
    asleep.assert("", "spec.hibernation.enabled Forbidden, metadata.annotations[maintenance.gardener.cloud/operation] Forbidden");
}

#[test]
fn forced_deletion() {
    const FORCE: &str = "confirmation.gardener.cloud/force-deletion";
    let force = |trial: &Trial, value| trial.at("metadata.annotations", &format!("{FORCE}: '{value}'"));
    let at = &format!("metadata.annotations[{FORCE}]");
    let deleting = Trial::of(SHOOT).with(DELETING);
    force(&deleting.stored(), "T").assert(at, "Forbidden");
    let forced =
        force(&deleting.at("status", "lastErrors: [{codes: [ERR_INFRA_DEPENDENCIES]}]").stored(), "T");
    forced.assert(at, "");
    force(&forced.stored(), "no").assert(at, "Forbidden");
}

#[test]
fn an_unreadable_stored_value_may_be_replaced_but_only_by_a_valid_one() {
    let valid = Trial::of(SHOOT).at(POOL, "maxSurge: 0, maxUnavailable: 1");
    let after = |broken: Trial| Trial { old: Some(broken.object), ..valid.clone() };
    after(valid.at("spec", "region: 7")).assert("spec", "");
    after(valid.at(POOL, "maxUnavailable: [1]"))
        .table(POOL, &[("maxUnavailable: 2", ""), ("maxUnavailable: 0", "maxUnavailable Invalid")]);
}

#[test]
fn only_a_change_that_no_generator_reads_is_known_to_add_no_companion() {
    let is_alike =
        |trial: Trial| trial.run(|kind, input| kind.derives_alike(input.old.unwrap(), input.object));
    let base = Trial::of(SHOOT).stored();
    assert!(is_alike(base.version("1.35.0").at(POOL, "maximum: 9")));
    assert!(!is_alike(base.at("spec", "dns: {domain: a.example}")));
    let config = "companions: [{name: a, parent: Shoot.core.gardener.cloud, object: \
                  {apiVersion: v1, kind: ConfigMap, metadata: {name: 'v${object.spec.kubernetes.version}'}}}]";
    assert!(!is_alike(Trial { config, ..base.version("1.35.0") }));
}

#[test]
fn a_project_that_cannot_be_read_lets_nothing_through() {
    let trial = Trial::of(SHOOT).stored().at("spec", "region: x");
    let refused = trial.run(|kind, input| {
        let mut inputs = Inputs::default();
        loop {
            let violations = kind.verdict(&ReviewInput { inputs: &inputs, ..*input }).violations;
            if !inputs.is_incomplete() {
                return violations;
            }
            inputs.take_questions().into_iter().for_each(|asked| inputs.answer_failure(asked, "down".into()));
        }
    });
    let said: Vec<_> = refused.iter().map(ToString::to_string).collect();
    assert_eq!(said, ["metadata.namespace: the Project of this namespace cannot be read: try again"]);
}
