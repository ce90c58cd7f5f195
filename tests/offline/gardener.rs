//! Rules and objects that Gardener's recorded verdicts do not cover.

use serde_json::{Value, json};

use crate::support::{Folder, column, errors};

fn aws_shoot(patch: Value) -> Value {
    let zone =
        json!({"name": "a", "workers": "10.0.0.0/20", "public": "10.0.16.0/24", "internal": "10.0.17.0/24"});
    let config = json!({
        "apiVersion": "aws.provider.extensions.gardener.cloud/v1alpha1", "kind": "InfrastructureConfig",
        "networks": {"vpc": {"cidr": "10.0.0.0/16"}, "zones": [zone]},
    });
    let pool = json!({"name": "p", "machine": {"type": "m"}, "maximum": 1, "zones": ["a"], "volume": {"type": "gp3", "size": "9Gi"}});
    let mut shoot = json!({
        "apiVersion": "core.gardener.cloud/v1beta1", "kind": "Shoot", "metadata": {"name": "web", "namespace": "garden-dev"},
        "spec": {
            "cloudProfile": {"name": "aws"}, "credentialsBindingName": "aws", "region": "r", "kubernetes": {"version": "1.33.2"},
            "networking": {"type": "calico", "nodes": "10.0.0.0/16"},
            "provider": {"type": "aws", "infrastructureConfig": config, "workers": [pool]},
        },
    });
    json_patch::merge(&mut shoot["spec"], &patch);
    shoot
}

fn check(patch: Value) -> Value {
    Folder::with(&[]).pipe(&aws_shoot(patch).to_string(), "check -o json -").results().remove(0)
}

#[test]
fn doubtful_values_get_a_warning_and_no_refusal() {
    let fraction = json!({"kubeAPIServer": {"autoscaling": {"minAllowed": {"memory": "3000000000500m"}}}});
    let newer = json!({"version": "1.40.0", "kubeAPIServer": {"featureGates": {"Unheard": true}}});
    for (kubernetes, text) in [(fraction, "minAllowed"), (newer, "1.36")] {
        let result = check(json!({"kubernetes": kubernetes}));
        assert!(result["allowed"] == true && result["warnings"].to_string().contains(text), "{result}");
    }
}

#[test]
fn slips_are_refused_where_they_are() {
    let zone = |workers, public, internal| json!({"name": "a", "workers": workers, "public": public, "internal": internal});
    let zones = [
        zone("10.0.0.0/20", "10.0.16.0/24", "10.0.17.0/24"),
        zone("10.0.32.0/20", "10.0.48.0/24", "10.0.49.0/24"),
    ];
    let ipam = json!({"ipamController": {"enabled": true}});
    let api_server = |fields: Value| json!({"kubernetes": {"kubeAPIServer": fields}});
    for (patch, error, text) in [
        (
            json!({"provider": {"infrastructureConfig": {"networks": {"zones": zones}}}}),
            "spec.provider.infrastructureConfig.networks.zones[1].name FieldValueDuplicate",
            "\"a\"",
        ),
        (
            json!({"provider": {"controlPlaneConfig": ipam}}),
            "spec.provider.controlPlaneConfig FieldValueInvalid",
            "ipamController",
        ),
        (
            api_server(json!({"admissionPlugins": [{"name": "PodSecurty"}]})),
            "spec.kubernetes.kubeAPIServer.admissionPlugins[0].name FieldValueInvalid",
            "did you mean PodSecurity",
        ),
        (
            api_server(json!({"featureGates": {"SidecarContainer": true}})),
            "spec.kubernetes.kubeAPIServer.featureGates.SidecarContainer FieldValueInvalid",
            "did you mean SidecarContainers",
        ),
    ] {
        let result = check(patch);
        assert_eq!(errors(&result), [error.into()].into());
        assert!(result["errors"][0]["message"].as_str().unwrap().contains(text), "{result}");
    }
}

#[test]
fn an_nlb_faces_the_internet_and_takes_the_operators_annotations() {
    let config = "seed: {provider: aws}\nshoots: {exposure: LoadBalancer}\naws: {loadBalancer: {type: NLB, annotations: {team: ops}}}";
    let folder = Folder::with(&[("config.yaml", config), ("shoot.json", &aws_shoot(json!({})).to_string())]);
    let objects = folder.run("render --config config.yaml --project dev -o json shoot.json").list("items");
    let service = column(&objects, "/kind").iter().position(|kind| *kind == "Service").unwrap();
    let annotations = &objects[service]["metadata"]["annotations"];
    let of_balancer = |key: &str| &annotations[format!("service.beta.kubernetes.io/aws-load-balancer-{key}")];
    assert_eq!(
        [of_balancer("type"), of_balancer("scheme"), &annotations["team"]],
        ["external", "internet-facing", "ops"]
    );
}

#[test]
fn a_dual_stack_cloud_config_names_both_families() {
    let vpc = json!({"id": "vpc-1", "subnets": [{"purpose": "public", "id": "subnet-1", "zone": "a"}]});
    let infrastructure = json!({
        "apiVersion": "extensions.gardener.cloud/v1alpha1", "kind": "Infrastructure",
        "metadata": {"name": "web", "namespace": "shoot--dev--web"},
        "spec": {"type": "aws", "region": "r", "secretRef": {"name": "cloudprovider"}},
        "status": {"providerStatus": {"vpc": vpc}, "networking": {"nodes": ["10.0.0.0/16", "2001:db8::/56"]}},
    });
    let rendered = Folder::with(&[]).pipe(&infrastructure.to_string(), "render -o json -").stdout;
    assert!(rendered.contains(r#"NodeIPFamilies=\"ipv4\"\nNodeIPFamilies=\"ipv6\""#), "{rendered}");
}
