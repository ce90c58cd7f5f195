//! What `trellis import` does not translate, and how it says so.

use super::*;

#[test]
fn a_rule_that_cannot_be_translated_is_named_and_the_others_stay() {
    let says = |text: &str| json!({"generate": {"data": {"data": {"a": text}}}});
    let calls = |call: Value| with(says("{{ c }}"), json!({"context": [{"name": "c", "apiCall": call}]}));
    for (patch, reason) in [
        (json!({"generate": null, "validate": {"deny": {}}}), "no generate rule"),
        (json!({"match": {"resources": {"operations": ["DELETE"]}}}), "acts on DELETE"),
        (json!({"match": {"resources": {"kinds": ["Pod"]}}}), "Pod cannot be a parent"),
        (json!({"match": {"resources": {"kinds": ["Pod/exec"]}}}), "subresource"),
        (json!({"match": {"resources": {"kinds": ["ConfigMap"]}}}), "cannot be the parent's kind"),
        (json!({"match": {"resources": {"novel": true}}}), "the key \"novel\" of resources"),
        (json!({"exclude": {"clusterRoles": ["cluster-admin"]}}), "requester's roles"),
        (
            json!({"preconditions": [{"key": "{{ request.operation }}", "operator": "Equals", "value": "UPDATE"}]}),
            "hold for no object",
        ),
        (json!({"generate": {"namespace": "{{ request.name }}-more"}}), "computed namespace"),
        (says("{{ random('[a-z]{4}') }}"), "another value each time"),
        (says("{{ request.oldObject.metadata.name }}"), "request.oldObject"),
        (says("{{ request.object.status.phase }}"), "cannot read `status`"),
        (says("{{ x509_decode('a') }}"), "x509_decode()"),
        (json!({"generate": {"data": {"dtaa": {}}}}), "dtaa"),
        (says("{{ a b }}"), "is not JMESPath"),
        (says("$(./../name)"), "refers to another part"),
        (json!({"generate": {"data": {"data": {"{{ request.name }}": "a"}}}}), "is computed"),
        (calls(json!({"service": {"url": "https://example.com"}})), "calls no service"),
        (
            calls(json!({"urlPath": "/api/v1/namespaces/a/secrets/b", "jmesPath": "data.c"})),
            "reads a Secret's data",
        ),
        (says(&format!("{{{{ {}a{} }}}}", "(".repeat(5000), ")".repeat(5000))), "longer than"),
        (says(&format!("{{{{ {}request.name }}}}", "!".repeat(2000))), "nested more than"),
        (says(&format!("{{{{ request.name{} }}}}", " | [@, @]".repeat(60))), "too large"),
    ] {
        let run =
            import(&[policy(&[rule(with(patch, json!({"name": "bad"}))), rule(json!({"name": "good"}))])]);
        assert_left_out(&run, r#"ClusterPolicy "p", rule "bad""#, reason);
        assert_eq!(run.stderr.lines().count(), 1, "{}", run.stderr);
        assert!(run.stdout.contains("\n    p-good:\n") && !run.stdout.contains("p-bad:"), "{}", run.stdout);
    }
}

#[test]
fn a_generating_policy_that_cannot_be_translated_is_named() {
    let doubling = (0..100).map(
        |n| json!({"name": format!("v{}", n + 1), "expression": format!("[variables.v{n}, variables.v{n}]")}),
    );
    let mut variables =
        vec![json!({"name": "v0", "expression": "1"}), json!({"name": "own", "expression": "variables.own"})];
    for (expression, reason) in [
        ("generator.Apply('a', [http.Get('https://example.com')])".into(), "http.Get()"),
        ("generator.Apply('a', [object])".into(), "neither written out"),
        ("generator.Apply('a', variables.own)".into(), "too large"),
        (format!("{}true{}", "(".repeat(9000), ")".repeat(9000)), "too large"),
        (format!("generator.Apply({}1{}, [])", "[".repeat(2000), "]".repeat(2000)), "nested more than"),
    ] {
        let expression: String = expression;
        let policy = generating(json!({"variables": variables, "generate": [{"expression": expression}]}));
        assert_left_out(&import(&[policy]), r#"GeneratingPolicy "g""#, reason);
    }
    variables.extend(doubling);
    let policy = generating(
        json!({"variables": variables, "generate": [{"expression": "generator.Apply('a', [variables.v100])"}]}),
    );
    assert_left_out(&import(&[policy]), r#"GeneratingPolicy "g""#, "too large");
}

#[test]
fn rules_that_fail_only_together_lose_the_later_one() {
    let of = |name: &str, from: &str, to: &str| {
        rule(json!({"name": name, "match": {"resources": {"kinds": [from]}}, "generate": {"kind": to}}))
    };
    let run = import(&[policy(&[of("there", "Secret", "ConfigMap"), of("back", "ConfigMap", "Secret")])]);
    assert_left_out(&run, r#"ClusterPolicy "p", rule "back""#, "Trellis would refuse");
    assert!(run.stdout.contains("p-there:"));
}

#[test]
fn a_name_cannot_break_out_of_its_comment() {
    let name = "x\nreplicas: 0\u{2028}image: a\u{85}crds: b";
    let run = import(&[policy(&[rule(json!({"name": name})), json!({"name": format!("{name}2")})])]);
    let values: Value = serde_saphyr::from_str(&run.stdout).unwrap();
    assert_eq!(values.as_object().unwrap().keys().collect::<Vec<_>>(), ["config"]);
    assert!(!run.stdout.contains(['\u{2028}', '\u{85}']) && run.stderr.lines().count() == 1);
}

#[test]
fn other_policies_are_named_and_unreadable_files_stop_it() {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [policy(&[rule(json!({}))]), namespace("a", json!({}))]});
    let other = with(generating(json!({})), json!({"kind": "ValidatingPolicy"}));
    let folder = Folder::with(&[
        ("in/list.json", &list.to_string()),
        ("other.yaml", &other.to_string()),
        ("broken.yaml", "a: ["),
    ]);
    assert_eq!(folder.run("import in").code, 0);
    assert_left_out(&folder.run("import in other.yaml"), r#"ValidatingPolicy "g""#, "keep it in Kyverno");
    assert_left_out(&folder.run("import in in"), r#"ClusterPolicy "p""#, "the same name");
    for (run, message) in [
        (folder.run("import in broken.yaml"), "broken.yaml: line"),
        (folder.run("import in absent.yaml"), "cannot read absent.yaml"),
        (import(&[namespace("a", json!({}))]), "no Kyverno policy"),
    ] {
        assert!(run.code == 2 && run.stdout.is_empty() && run.stderr.contains(message), "{}", run.stderr);
    }
}
