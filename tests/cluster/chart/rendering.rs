//! `helm template`, with no cluster.

use serde_json::{Value, json};

use super::{find, names, read, render};
use crate::harness::{checkout, documents, helm_template};

/// `UPDATE_GENERATED=1` writes it.
#[test]
fn the_values_schema_holds_the_schema_of_the_configuration() {
    let path = "charts/trellis/values.schema.json";
    let parse = |path| serde_json::from_str::<Value>(&read(path)).unwrap();
    let mut config = parse("charts/trellis/files/config.schema.json");
    config.as_object_mut().unwrap().remove("$schema");
    let mut schema = parse(path);
    schema["properties"]["config"] = config;
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        std::fs::write(checkout(path), format!("{schema:#}\n")).unwrap();
    }
    assert!(parse(path) == schema, "{path} is out of date: run make generate");
}

#[test]
fn a_null_in_the_configuration_means_unset_to_the_chart_too() {
    let decided = |config: Value| {
        let objects = documents(&helm_template(&json!({"config": config})).ok());
        // These two hold the configuration as it was written, and its checksum.
        objects
            .into_iter()
            .filter(|object| object["kind"] != "ConfigMap" && object["kind"] != "Deployment")
            .collect::<Value>()
    };
    let nulls =
        json!({"derive": null, "projects": null, "companions": null, "builtins": {"shootNamespace": null}});
    assert_eq!(decided(nulls), decided(json!({})));
}

#[test]
fn rendering_is_repeatable_and_holds_no_key_and_no_hook() {
    let text = helm_template(&json!({})).ok();
    assert!(text == helm_template(&json!({})).ok(), "two renderings differ");
    for unwanted in ["kind: Secret\n", "PRIVATE KEY", "caBundle: ", "helm.sh/hook"] {
        assert!(!text.contains(unwanted), "{unwanted}");
    }
    let objects = documents(&text);
    let validating = find(&objects, "ValidatingWebhookConfiguration", "trellis");
    let service = json!({"namespace": "trellis-system", "name": "trellis", "port": 443});
    assert_eq!(validating["webhooks"][0]["clientConfig"], json!({"service": service}));
}

#[test]
fn with_a_url_there_are_no_pods_and_only_validation_has_the_secret() {
    let url = "https://trellis.example:8443/s3cret/";
    let objects = render(json!({"webhook": {"url": url}, "cleanup": {"hook": "Always"}}));
    for kind in ["Deployment", "Service", "Job", "PodDisruptionBudget", "PriorityClass"] {
        assert_eq!(names(&objects, kind), [""; 0], "{kind}");
    }
    for (kind, count, url) in [
        ("MutatingWebhookConfiguration", 2, "https://trellis.example:8443/mutate"),
        ("ValidatingWebhookConfiguration", 3, "https://trellis.example:8443/s3cret/validate"),
    ] {
        let webhooks = find(&objects, kind, "trellis")["webhooks"].as_array().unwrap();
        assert_eq!(webhooks.len(), count);
        assert!(
            webhooks.iter().all(|webhook| webhook["clientConfig"] == json!({"url": url})),
            "{webhooks:?}"
        );
    }
}

#[test]
fn a_changed_configuration_rolls_the_pods() {
    let pod = |values| find(&render(values), "Deployment", "trellis")["spec"]["template"].clone();
    let usual = pod(json!({}));
    assert_ne!(usual, pod(json!({"config": {"mode": "Warn"}})));
    assert_eq!(usual, pod(json!({"replicas": 3})));
}

#[test]
fn the_host_network_has_other_ports_and_a_tag_of_digits_stays_whole() {
    let objects =
        render(json!({"hostNetwork": true, "listen": {"address": "::"}, "image": {"tag": 20261225}}));
    let container = &find(&objects, "Deployment", "trellis")["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(container["args"][2], "--listen=[::]:10280");
    assert_eq!(container["args"][3], "--metrics-listen=[::]:10281");
    assert_eq!(container["image"], "trellis:20261225");
}

#[test]
fn cert_manager_issues_the_mounted_secret_and_injects_its_ca() {
    let objects = render(json!({"certificates": {"mode": "CertManager"}}));
    let certificate = &find(&objects, "Certificate", "trellis")["spec"];
    assert_eq!(certificate["dnsNames"], json!(["trellis.trellis-system.svc"]));
    find(&objects, "Issuer", certificate["issuerRef"]["name"].as_str().unwrap());
    let pod = &find(&objects, "Deployment", "trellis")["spec"]["template"]["spec"];
    assert_eq!(pod["volumes"][1]["secret"]["secretName"], certificate["secretName"]);
    for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
        let annotations = &find(&objects, kind, "trellis")["metadata"]["annotations"];
        assert_eq!(annotations["cert-manager.io/inject-ca-from"], "trellis-system/trellis");
    }
}

#[test]
fn each_guard_has_a_switch_and_the_hook_may_remove_each() {
    let guards = [
        ("companions", "trellis-companions"),
        ("crdDeletion", "trellis-crd-deletion"),
        ("marks", "trellis-marks"),
        ("parentDeletion", "trellis-parent-deletion"),
        ("pauseAndKeep", "trellis-pause-and-keep"),
        ("projectLabels", "trellis-project-labels"),
        ("registrations", "trellis-registrations"),
    ];
    for (switch, name) in guards {
        let switches: Value = guards.iter().map(|(other, _)| (*other, *other == switch)).collect();
        let objects = render(json!({"guards": switches, "cleanup": {"hook": "Always"}}));
        assert_eq!(names(&objects, "ValidatingAdmissionPolicy"), [name]);
        assert_eq!(names(&objects, "ValidatingAdmissionPolicyBinding"), [name]);
        let removable = &find(&objects, "ClusterRole", "trellis-cleanup")["rules"][2]["resourceNames"];
        assert!(removable.as_array().unwrap().contains(&name.into()), "{name}");
    }
}

#[test]
fn mistakes_in_values_are_refused_by_name() {
    let definition = |object| json!({"config": {"companions": [{"name": "mine", "parent": "Shoot.core.gardener.cloud", "object": object}]}});
    let computed_role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "RoleBinding",
        "roleRef": {"kind": "ClusterRole", "name": "${object.metadata.name}"},
    });
    for (values, named) in [
        (json!({"config": {"pendingGrace": "1d"}}), "pendingGrace"),
        (json!({"image": {"tag": 0o123456}}), "read as the number 42798: put it in quotes"),
        (json!({"config": {"rules": {"a": {"selector": {"matchLabels": {"tier": null}}}}}}), "tier"),
        (json!({"replicaCount": 3}), "replicaCount"),
        (json!({"guards": {"mark": false}}), "mark"),
        (json!({"config": {"shoots": {"exposur": "SNI"}}}), "exposur"),
        (json!({"config": {"mode": "Audit"}}), "mode"),
        (json!({"webhook": {"url": "http://trellis.example"}}), "url"),
        (json!({"webhook": {"caBundle": "-----BEGIN CERTIFICATE-----"}}), "certificates.mode=ExistingSecret"),
        (json!({"certificates": {"mode": "ExistingSecret"}}), "certificates.secretName"),
        (json!({"certificates": {"mode": "ExistingSecret", "secretName": "tls"}}), "webhook.caBundle"),
        (json!({"hostNetwork": true, "listen": {"webhookPort": 10250}}), "kubelet"),
        (json!({"networkPolicy": {"enabled": true}}), "networkPolicy.apiServer"),
        (definition(computed_role), "\"mine\" computes the name of its role"),
        (definition(json!({"apiVersion": "v1", "kind": "${object.kind}"})), "literal apiVersion and kind"),
        (definition(json!({"apiVersion": "*/v1", "kind": "Any"})), "does not name one resource"),
    ] {
        helm_template(&values).failed(named);
    }
}

#[test]
fn alerts_and_dashboard_use_real_metrics_and_each_alert_has_its_advice() {
    let objects =
        render(json!({"monitoring": {"alerts": true, "dashboard": true, "labels": {"release": "own"}}}));
    let rules = find(&objects, "PrometheusRule", "trellis");
    assert_eq!(rules["metadata"]["labels"]["release"], "own");
    let manual = read("docs/how-to/operate.md");
    for rule in rules["spec"]["groups"][0]["rules"].as_array().unwrap() {
        let alert = rule["alert"].as_str().unwrap();
        assert!(manual.contains(&format!("| `{alert}` |")), "docs/how-to/operate.md lacks {alert}");
    }

    let dashboard =
        find(&objects, "ConfigMap", "trellis-dashboard")["data"]["trellis.json"].as_str().unwrap();
    let queries = format!("{rules} {}", serde_json::from_str::<Value>(dashboard).unwrap());
    let declarations = read("src/telemetry/metrics.rs");
    let metric = regex::Regex::new(r"trellis_([a-z_]+?)(_total|_bucket)?\b").unwrap();
    assert!(metric.is_match(&queries));
    for found in metric.captures_iter(&queries) {
        let declaration = declarations.lines().find(|line| line.starts_with(&format!("    {}: ", &found[1])));
        let declaration = declaration.unwrap_or_else(|| panic!("there is no metric {}", &found[0]));
        assert_eq!(declaration.contains("Counter"), found[0].ends_with("_total"), "{}", &found[0]);
    }
}

#[test]
fn a_key_with_no_value_counts_as_not_given() {
    let defaults = documents(&read("charts/trellis/values.yaml")).remove(0);
    let emptied =
        |value: &Value| value.as_object().map(|keys| keys.keys().map(|key| (key, Value::Null)).collect());
    let mut sections: Value = emptied(&defaults).unwrap();
    let mut keys: Value = defaults
        .as_object()
        .unwrap()
        .iter()
        .map(|(key, value)| (key, emptied(value).unwrap_or_default()))
        .collect();
    for values in [&mut sections, &mut keys] {
        values.as_object_mut().unwrap().remove("resources");
        assert!(render(values.clone()) == render(json!({})), "{values}");
    }
    let objects = render(json!({"resources": {"limits": null}}));
    let container = &find(&objects, "Deployment", "trellis")["spec"]["template"]["spec"]["containers"][0];
    assert!(container["resources"]["limits"].is_null() && container["resources"]["requests"].is_object());
}

#[test]
fn the_hook_checks_the_new_configuration_before_anything_changes() {
    let objects = render(json!({"configCheck": {"hook": "Always"}, "config": {"mode": "Warn"}}));
    let [job, map] = ["Job", "ConfigMap"].map(|kind| find(&objects, kind, "trellis-config-check"));
    assert_eq!(job["metadata"]["annotations"]["helm.sh/hook"], "pre-install,pre-upgrade");
    assert_eq!(job["spec"]["template"]["spec"]["containers"][0]["args"][0], "check");
    assert_eq!(map["data"], find(&objects, "ConfigMap", "trellis")["data"]);
}
