//! What Trellis adds to Gardener's rules.

use serde_json::json;

use super::*;
use crate::{base::MAX_VIOLATIONS, schema::shape::MAX_ENTRIES};

#[test]
fn only_new_violations_count() {
    let broken = Trial::of(SHOOT).at("spec", "purpose: x, extensions: [{type: a.b}]").stored();
    broken.table(
        "spec",
        &[
            ("seedName: a", ""),
            ("purpose: testing", ""),
            ("purpose: z", "purpose NotSupported"),
            ("extensions: [{type: c}, {type: a.b}]", ""),
            (
                "extensions: [{type: a.b}, {type: a.b}]",
                "extensions[1].type Invalid, extensions[1].type Duplicate",
            ),
            // An old violation does not hide the later stages.
            ("networking: {pods: 10.8.0.0/24}", "networking.pods Invalid"),
        ],
    );
}

#[test]
fn only_new_violations_of_the_users_rules_count() {
    let config =
        "rules: [{name: r, parent: Shoot.core.gardener.cloud, field: spec.purpose, message: not that,
      expression: \"object.spec.purpose != 'evaluation'\"}]";
    let shoot = Trial { config, ..Trial::of(SHOOT) };
    shoot.assert("spec", "purpose Invalid");
    Trial { old: Some(shoot.object.clone()), ..shoot.clone() }.assert("", "");
    shoot
        .at("spec", "purpose: testing")
        .stored()
        .at("spec", "purpose: null")
        .assert("spec", "purpose Invalid");
}

#[test]
fn an_undecodable_value_is_named_and_can_be_mended() {
    let valid = Trial { config: "mode: Warn", ..Trial::of(SHOOT) };
    let broken =
        valid.at(POOL, "maximum: '3'").at("spec.kubernetes", "version: 1.34, kubeAPIServer: {eventTTL: 1d}");
    let expected = "provider.workers[0].maximum Invalid, kubernetes.version Invalid, kubernetes.kubeAPIServer.eventTTL Invalid";
    broken.assert("spec", expected);
    assert!(broken.run(ParentKind::defaults).unwrap_err().always_enforced);

    let mending = Trial { old: Some(broken.at("spec", "region: 5").object), config: "", ..valid };
    mending.table("spec", &[("", ""), ("provider: {type: other}", "provider.type Invalid")]);
}

#[test]
fn warn_mode_refuses_only_what_protects_a_home_or_a_host() {
    let warn =
        |text| Trial { config: "{mode: Warn, shoots: {defaultDomain: example.com}}", ..Trial::of(text) };
    let lax = warn(SHOOT).at("spec", "region: null, provider: {type: A.b}");
    lax.assert("", "");
    assert_eq!(lax.verdict().warnings[0], "spec.region: is required and must not be empty");
    warn(SHOOT).table(
        "spec",
        &[
            (
                "provider: {type: 'a b'}, networking: {type: 'a b'}",
                "provider.type Invalid, networking.type Invalid",
            ),
            (
                "extensions: [{type: a/b}], dns: {domain: a.example.com}",
                "extensions[0].type Invalid, dns.domain Invalid",
            ),
        ],
    );
    warn(SHOOT).table("metadata", &[("name: a--b", "name Invalid")]);
    warn(PROJECT).table(
        "",
        &[
            ("metadata: {name: longer-than-ten}", ""),
            ("spec: {namespace: kube-system}", "spec.namespace Invalid"),
        ],
    );
    warn(PROJECT).stored().table("spec", &[("namespace: garden-x", "namespace Invalid")]);
    warn(INFRASTRUCTURE).stored().table("spec", &[("type: aws, region: x", "type Invalid")]);
    warn(INFRASTRUCTURE)
        .with(DELETING)
        .stored()
        .table("spec", &[("type: aws", "Forbidden"), ("region: x", "")]);
}

#[test]
fn a_shoots_name_must_fit_its_project() {
    let shoot = |project| Trial { project: Some(project), ..Trial::of(SHOOT) };
    shoot("ten-letter")
        .table("metadata", &[("name: eleven-long", ""), ("name: twelve-chars", "name TooLong")]);
    shoot("a.b").assert("metadata", "name Invalid");
}

#[test]
fn a_shoot_has_one_name_under_each_shared_domain() {
    let config = "shoots: {exposure: SNI, defaultDomain: example.com, internalDomain: seed.example.com}";
    let long_part = format!("{}.example.org", "a".repeat(64));
    // Whether it passes with the project known, and unknown.
    for (domain, passes) in [
        ("web.dev.example.com", [true, true]),
        ("web.dev.internal.seed.example.com", [true, true]),
        ("web.notexample.com", [true, true]),
        ("web.prod.example.com", [false, true]),
        ("web.prod.internal.seed.example.com", [false, true]),
        ("shop.dev.example.com", [false, false]),
        ("a.web.dev.example.com", [false, false]),
        ("example.com", [false, false]),
        (&long_part, [false, false]),
    ] {
        for (project, passes) in [Some("dev"), None].into_iter().zip(passes) {
            let shoot =
                Trial { project, config, ..Trial::of(SHOOT) }.at("spec.dns", &format!("domain: {domain}"));
            shoot.assert("spec.dns", if passes { "" } else { "domain Invalid" });
        }
    }
}

#[test]
fn deprecated_fields_warn() {
    let shoot = Trial::of(SHOOT).version("1.33.0").at("spec", "cloudProfileName: local");
    assert_eq!(
        shoot.verdict().warnings,
        ["spec.cloudProfileName is deprecated and ends with 1.34: use spec.cloudProfile"]
    );
}

#[test]
fn floods_are_bounded() {
    let mut shoot = Trial::of(SHOOT);
    shoot.object["spec"]["extensions"] = vec![json!({"type": "a"}); 3 * MAX_VIOLATIONS].into();
    assert_eq!(shoot.verdict().violations.len(), MAX_VIOLATIONS + 1);
    shoot.object["spec"]["extensions"] = vec![json!({}); MAX_ENTRIES + 1].into();
    shoot.assert("spec", "extensions Invalid");
}
