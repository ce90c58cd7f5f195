//! The configuration's keys for Gardener's kinds. Doc comments here become the reference.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::shoot::{self, companions::is_outdated_image};
use crate::{
    base::{
        Problems, conforms, cron,
        names::{self, Format},
    },
    builtin::Settings,
};

const DOMAIN: Format =
    Format { wanted: "a DNS name in lower case, such as example.com", holds: names::is_host };
const WORD: Format = Format {
    wanted: "letters, digits, '-', '_', '.' or ':'",
    holds: |text| text.len() <= 253 && names::is_made_of(text, "-_.:"),
};
const IMAGE: Format = Format {
    wanted: "an image, such as example.com/aws-lb-readvertiser:0.8.0",
    holds: |text| names::is_made_of(text, "-_.:/@"),
};

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Infrastructures {
    /// Handle Infrastructures.
    pub enabled: bool,
}

impl Default for Infrastructures {
    fn default() -> Self {
        Self { enabled: true }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Shoots {
    /// Handle Shoots.
    pub enabled: bool,
    /// Where a Shoot's companions go. `Own` is for a garden, which has no control planes: only your definitions
    /// apply, in the namespace that the Shoot is in. A Shoot's groups under `builtins` must be off.
    pub home: ShootHome,
    /// How each Shoot's API server is reached.
    pub exposure: Exposure,
    /// Defaults `spec.dns.domain` to `<shoot>.<project>.<defaultDomain>`.
    pub default_domain: String,
    /// Gives each Shoot the host `api.<shoot>.<project>.internal.<internalDomain>`. `internal.` is
    /// left out if the domain already contains `internal`.
    pub internal_domain: String,
    pub ingress_gateway: IngressGateway,
    /// With SNI, add the EnvoyFilter that routes PROXY-protocol traffic on gateway port 8443.
    pub proxy_protocol_filter: bool,
}

impl Default for Shoots {
    fn default() -> Self {
        Self {
            enabled: true,
            home: ShootHome::ControlPlane,
            exposure: Exposure::ClusterIp,
            default_domain: String::new(),
            internal_domain: String::new(),
            ingress_gateway: IngressGateway::default(),
            proxy_protocol_filter: false,
        }
    }
}

impl Shoots {
    /// The Shoot's own name under `defaultDomain`.
    pub fn default_domain_of(&self, shoot: &str, project: &str) -> Option<String> {
        let domain = &self.default_domain;
        (!domain.is_empty()).then(|| format!("{shoot}.{project}.{domain}"))
    }

    pub fn has_domains(&self) -> bool {
        !self.default_domain.is_empty() || !self.internal_domain.is_empty()
    }

    /// The Shoot's own name under `internalDomain`.
    pub fn internal_domain_of(&self, shoot: &str, project: &str) -> Option<String> {
        let domain = &self.internal_domain;
        let infix = if domain.contains("internal") { "" } else { "internal." };
        (!domain.is_empty()).then(|| format!("{shoot}.{project}.{infix}{domain}"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Exposure {
    #[serde(rename = "ClusterIP")]
    ClusterIp,
    #[serde(rename = "SNI")]
    Sni,
    LoadBalancer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum ShootHome {
    ControlPlane,
    Own,
}

/// Istio's ingress gateway, for SNI.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct IngressGateway {
    /// Where its pods run.
    pub namespace: String,
    /// The labels of its pods. Yours replace the default; they are not merged with it.
    pub labels: BTreeMap<String, String>,
}

impl Default for IngressGateway {
    fn default() -> Self {
        Self { namespace: "istio-ingress".into(), labels: [("istio".into(), "ingressgateway".into())].into() }
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Seed {
    /// Where this cluster runs. `aws` enables the load balancer annotations, readvertiser and backup.
    pub provider: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Aws {
    /// The image of `aws-lb-readvertiser`, 0.4.0 or newer. There is no readvertiser unless it is set.
    pub readvertiser_image: String,
    pub load_balancer: LoadBalancer,
    pub backup: Backup,
}

/// Each API server's balancer, with `shoots.exposure: LoadBalancer`.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct LoadBalancer {
    /// `Classic` is for the cloud controller manager, and `NLB` for the AWS Load Balancer Controller.
    pub r#type: BalancerType,
    /// More annotations for the Service. They take precedence over Trellis's.
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum BalancerType {
    #[default]
    Classic,
    #[serde(rename = "NLB")]
    Nlb,
}

/// Backup of each Shoot's main etcd to S3. Set `bucket`, `region` and `secretName` together.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Backup {
    /// The S3 bucket.
    pub bucket: String,
    /// The bucket's region.
    pub region: String,
    /// A Secret in Trellis's namespace, with the keys `accessKeyID` and `secretAccessKey`.
    pub secret_name: String,
    /// A cron expression.
    pub schedule: String,
}

impl Default for Backup {
    fn default() -> Self {
        let schedule = "0 */24 * * *".into();
        Self { bucket: String::new(), region: String::new(), secret_name: String::new(), schedule }
    }
}

impl Settings {
    /// The API server's load balancer is one of AWS.
    pub fn has_aws_balancer(&self) -> bool {
        self.seed.provider == "aws" && self.shoots.exposure == Exposure::LoadBalancer
    }

    pub fn has_shoot_identities(&self) -> bool {
        self.derive
            && self.shoots.enabled
            && (self.builtins.cluster_identity || self.builtins.identity_delivery)
    }

    pub fn has_readvertiser(&self) -> bool {
        self.builtins.readvertiser && self.has_aws_balancer() && !self.aws.readvertiser_image.is_empty()
    }

    /// The namespace of the ConfigMap with this cluster's own identity.
    pub fn identity_namespace(&self) -> &str {
        if self.cluster_identity_namespace.is_empty() {
            "kube-system"
        } else {
            &self.cluster_identity_namespace
        }
    }

    pub fn has_backup(&self) -> bool {
        self.seed.provider == "aws" && !self.aws.backup.secret_name.is_empty()
    }

    pub(in crate::builtin) fn check_gardener(&self, problems: &mut Problems) {
        problems.format_if_set("clusterIdentity", &self.cluster_identity, &WORD);
        problems.format_if_set("clusterIdentityNamespace", &self.cluster_identity_namespace, &names::LABEL);
        problems.format_if_set("shoots.defaultDomain", &self.shoots.default_domain, &DOMAIN);
        problems.format_if_set("shoots.internalDomain", &self.shoots.internal_domain, &DOMAIN);
        let gateway = &self.shoots.ingress_gateway;
        problems.format("shoots.ingressGateway.namespace", &gateway.namespace, &names::LABEL);
        let message = "must not be empty: that would select every gateway";
        problems.refuse_if(gateway.labels.is_empty(), "shoots.ingressGateway.labels", message);
        for (key, value) in &gateway.labels {
            let path = format!("shoots.ingressGateway.labels.{key}");
            problems.check(&path, conforms(key, &names::KEY).and(conforms(value, &names::VALUE)));
        }
        problems.format_if_set("seed.provider", &self.seed.provider, &names::LABEL);
        for group in shoot::KIND
            .groups
            .iter()
            .filter(|group| self.shoots.home == ShootHome::Own && self.builtins.has(group))
        {
            let path = format!("builtins.{}", group.definition.trim_start_matches("builtin:"));
            problems.add(
                &path,
                "must be false while shoots.home is Own, since it needs a control plane's namespace",
            );
        }
        self.check_aws(problems);
    }

    fn check_aws(&self, problems: &mut Problems) {
        let (image, backup) = (&self.aws.readvertiser_image, &self.aws.backup);
        problems.format_if_set("aws.readvertiserImage", image, &IMAGE);
        let too_old = is_outdated_image(image) == Some(true);
        problems.refuse_if(too_old, "aws.readvertiserImage", "is too old: use 0.4.0 or newer");
        let keys = [
            ("bucket", &backup.bucket, &WORD),
            ("region", &backup.region, &names::LABEL),
            ("secretName", &backup.secret_name, &names::SUBDOMAIN),
        ];
        let any_set = keys.iter().any(|(_, value, _)| !value.is_empty());
        for (key, value, format) in keys {
            let path = format!("aws.backup.{key}");
            problems.refuse_if(
                any_set && value.is_empty(),
                &path,
                "is required: set bucket, region and secretName together",
            );
            problems.format_if_set(&path, value, format);
        }
        for key in self.aws.load_balancer.annotations.keys() {
            let path = format!("aws.loadBalancer.annotations.{key}");
            problems.check(&path, conforms(key, &names::KEY));
            problems.refuse_if(
                crate::model::marks::is_mark(key),
                &path,
                "is one of Trellis's own marks: remove it",
            );
        }
        problems.check("aws.backup.schedule", cron::parse(&backup.schedule));
    }

    pub(in crate::builtin) fn gardener_warnings(&self) -> impl Iterator<Item = &'static str> {
        let (shoots, aws) = (&self.shoots, &self.aws);
        let all = [
            (
                shoots.proxy_protocol_filter && shoots.exposure != Exposure::Sni,
                "shoots.proxyProtocolFilter has no effect unless shoots.exposure is SNI",
            ),
            (
                !aws.readvertiser_image.is_empty() && !self.has_aws_balancer(),
                "aws.readvertiserImage has no effect unless seed.provider is aws and shoots.exposure is LoadBalancer",
            ),
            (
                !aws.backup.secret_name.is_empty() && !self.has_backup(),
                "aws.backup has no effect unless seed.provider is aws",
            ),
        ];
        all.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text)
    }
}
