//! The checks that the configuration's types cannot make.

use std::{fmt::Display, ops::RangeInclusive, time::Duration};

use super::{Config, Exposure, PolicyKind, Span};
use crate::{
    custom,
    kinds::shoot::companions::is_outdated_image,
    rules::{
        Quoted,
        cidr::Cidr,
        cron,
        names::{self, Format},
    },
};

const DAY: u64 = 24 * 3600;
pub(super) const MAX_COUNT: usize = 1_000_000;
/// How long the API server may take to store a parent after admitting it.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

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

const RANGE: Format = Format {
    wanted: "an address range without host bits, such as 10.0.0.0/16 or 2001:db8::/32",
    holds: |text| Cidr::parse(text).is_some_and(|range| range.to_string() == text),
};
const KIND_AND_NAME: Format = Format {
    wanted: "a kind and a name, such as ConfigMap/istio-ca-root-cert",
    holds: |text| {
        text.split_once('/')
            .is_some_and(|(kind, name)| kind.starts_with(char::is_uppercase) && !name.is_empty())
    },
};

/// What is wrong with a configuration: each a path and a message.
#[derive(Default)]
pub struct Problems(pub(super) Vec<(String, String)>);

impl Problems {
    pub fn add(&mut self, path: &str, message: impl Display) {
        self.0.push((path.into(), message.to_string()));
    }

    pub fn refuse_if(&mut self, wrong: bool, path: &str, message: impl Display) {
        if wrong {
            self.add(path, message);
        }
    }

    pub fn check(&mut self, path: &str, outcome: Result<(), String>) {
        if let Err(message) = outcome {
            self.add(path, message);
        }
    }

    pub fn format(&mut self, path: &str, text: &str, format: &Format) {
        self.check(path, conforms(text, format));
    }

    fn format_if_set(&mut self, path: &str, text: &str, format: &Format) {
        if !text.is_empty() {
            self.format(path, text, format);
        }
    }

    pub(super) fn range<T: PartialOrd + Display>(
        &mut self,
        path: &str,
        value: T,
        allowed: RangeInclusive<T>,
    ) {
        let message = format_args!("{value} is out of range: use {} to {}", allowed.start(), allowed.end());
        self.refuse_if(!allowed.contains(&value), path, message);
    }
}

pub fn conforms(text: &str, format: &Format) -> Result<(), String> {
    if (format.holds)(text) { Ok(()) } else { Err(format!("{} must be {}", Quoted(text), format.wanted)) }
}

impl Config {
    pub(super) fn check(&self, problems: &mut Problems) {
        self.check_amounts(problems);
        self.check_names(problems);
        self.check_aws(problems);
        self.certificates.check(problems);
        self.limits.check(problems);
        custom::check(self, problems);
    }

    fn check_amounts(&self, problems: &mut Problems) {
        problems.range("pendingGrace", self.pending_grace, Span::seconds(1)..=Span::seconds(30 * DAY));
        problems.range(
            "reconciler.leaseDuration",
            self.reconciler.lease_duration,
            Span::seconds(2)..=Span::seconds(3600),
        );
        problems.range("pendingLimits.perRequester", self.pending_limits.per_requester, 1..=MAX_COUNT);
        problems.range("pendingLimits.total", self.pending_limits.total, 1..=MAX_COUNT);
        problems.range("reconciler.rolloutRate", self.reconciler.rollout_rate as usize, 1..=MAX_COUNT);
        problems.range("reconciler.sweepLimit", self.reconciler.sweep_limit, 1..=MAX_COUNT);
    }

    fn check_names(&self, problems: &mut Problems) {
        problems.format_if_set("clusterIdentity", &self.cluster_identity, &WORD);
        problems.format_if_set("projects.ingressNamespace", &self.projects.ingress_namespace, &names::LABEL);
        for (index, namespace) in self.projects.also_allow.iter().enumerate() {
            problems.format(&format!("projects.alsoAllow[{index}]"), namespace, &names::LABEL);
        }
        for (index, range) in self.projects.allow_cidrs.iter().enumerate() {
            problems.format(&format!("projects.allowCIDRs[{index}]"), range, &RANGE);
        }
        for (index, object) in self.reconciler.platform_objects.iter().enumerate() {
            problems.format(&format!("reconciler.platformObjects[{index}]"), object, &KIND_AND_NAME);
        }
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
        problems.check("aws.backup.schedule", cron::parse(&backup.schedule));
    }

    /// Settings that are allowed but unwise, or that have no effect.
    pub fn warnings(&self) -> Vec<String> {
        let (shoots, aws) = (&self.shoots, &self.aws);
        let general = [
            (
                self.pending_grace.0 < REQUEST_TIMEOUT,
                "pendingGrace is below the API server's request timeout of 60s: the companions of a slow create may be swept",
            ),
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
            (
                !self.projects.allow_entities.is_empty() && self.projects.policy_kind != PolicyKind::Auto,
                "projects.allowEntities has no effect unless projects.policyKind is Auto",
            ),
            (!self.derive && !self.companions.is_empty(), "companions has no effect while derive is false"),
        ];
        let idle = self.companions.iter().filter(|definition| !(definition.parent.0.enabled)(self)).map(
            |definition| {
                format!(
                    "definition {:?} has no effect: {:?} is switched off",
                    definition.name, definition.parent
                )
            },
        );
        general.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.into()).chain(idle).collect()
    }
}
