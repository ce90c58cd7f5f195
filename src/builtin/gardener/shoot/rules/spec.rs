//! The small fields directly under `spec`.

use crate::{
    base::{
        Cause, Quoted,
        names::{self, LABEL, SUBDOMAIN},
    },
    builtin::{
        common::{NamedResourceReference, labels, tolerations},
        gardener::shoot::types::{ControlPlane, Shoot, ShootSpec},
        typed::Case,
    },
    schema::{At, List, Seen, Text},
};

pub const SECRET: (&str, &str) = ("v1", "Secret");
pub const WORKLOAD_IDENTITY: (&str, &str) = ("security.gardener.cloud/v1alpha1", "WorkloadIdentity");
const PURPOSES: [&str; 5] = ["infrastructure", "evaluation", "testing", "development", "production"];

pub fn check(case: &Case<Shoot>) {
    let spec = case.new.spec();
    cloud_profile(spec, case.old.map(|old| old.spec()));
    spec.region().required();
    spec.provider().r#type().required().is_a(&LABEL);
    let in_garden = case.new.metadata().namespace().text() == "garden";
    spec.purpose().one_of(if in_garden { &PURPOSES } else { &PURPOSES[1..] });
    spec.seed_name().check("a seed's name, or be left out", |name| !name.is_empty());
    labels::selector(spec.seed_selector().match_labels(), spec.seed_selector().match_expressions());
    spec.exposure_class_name().is_a(&SUBDOMAIN);
    spec.scheduler_name().is_a(&LABEL);
    tolerations::check(spec.tolerations());
    let mut seen = Seen::default();
    for extension in spec.extensions().each() {
        extension.r#type().required().is_a(&LABEL);
        extension.r#type().or_empty().unique(&mut seen);
    }
    resources(spec.resources());
    control_plane(spec.control_plane());
    for receiver in spec.monitoring().alerting().email_receivers().each_unique() {
        receiver.check("an email address such as team@example.com", is_email);
    }
    if !spec.is_workerless() {
        bindings(spec);
        common_suffixes(spec.system_components().core_dns().rewriting().common_suffixes());
    }
}

fn cloud_profile(spec: At<ShootSpec>, old: Option<At<ShootSpec>>) {
    let (profile, legacy) = (spec.cloud_profile(), spec.cloud_profile_name());
    let is_plain = matches!(profile.kind().text(), "" | "CloudProfile");
    // Gardener drops a leftover that says nothing new, so that an upgrade to 1.34 passes.
    let is_leftover = is_plain
        && legacy.text() == profile.name().text()
        && old.is_some_and(|old| legacy.same_as(old.cloud_profile_name()));
    if !legacy.is_empty() && !is_leftover {
        legacy.gone_since(34, spec.effective_version(), "use spec.cloudProfile.name");
    }
    if (profile.is_set() || legacy.is_empty()) && profile.name().required().is_set() && !is_plain {
        profile.kind().one_of(&["CloudProfile", "NamespacedCloudProfile"]);
    }
}

fn bindings(spec: At<ShootSpec>) {
    let legacy = spec.secret_binding_name();
    match (legacy.is_empty(), spec.credentials_binding_name().is_empty()) {
        (true, true) if spec.control_plane_pool().is_some() => {}
        (true, true) => {
            legacy.missing("a Shoot with workers needs credentials: set spec.credentialsBindingName")
        }
        (true, false) => {}
        (false, false) => {
            legacy.forbidden("cannot be used together with spec.credentialsBindingName: remove it")
        }
        (false, true) => {
            legacy.gone_since(34, spec.effective_version(), "use spec.credentialsBindingName");
        }
    }
}

fn resources(resources: At<List<NamedResourceReference>>) {
    let mut seen = Seen::default();
    for resource in resources.each() {
        resource.name().required().unique(&mut seen);
        let reference = resource.resource_ref();
        let (api_version, kind) = (reference.api_version().required(), reference.kind().required());
        reference.name().required();
        if api_version.text().matches('/').count() > 1 {
            reference
                .invalid(format_args!("the apiVersion {} must be <group>/<version>", api_version.quoted()));
        } else {
            supported_kind(
                reference,
                (api_version.text(), kind.text()),
                &[SECRET, ("v1", "ConfigMap"), WORKLOAD_IDENTITY],
            );
        }
    }
}

/// Pairs of `apiVersion` and `kind`.
pub fn supported_kind<T>(reference: At<T>, given: (&str, &str), supported: &[(&str, &str)]) {
    if !supported.contains(&given) {
        let name = |(api_version, kind): &(&str, &str)| format!("{api_version} {kind}");
        let choices = supported.iter().map(name).collect::<Vec<_>>().join(", ");
        let given = Quoted(&name(&given)).to_string();
        reference.reject(Cause::NotSupported, format_args!("{given} is not supported: use one of {choices}"));
    }
}

fn control_plane(control_plane: At<ControlPlane>) {
    let tolerance = control_plane.high_availability().failure_tolerance().r#type();
    if control_plane.high_availability().is_set() {
        tolerance.or_empty().one_of(&["node", "zone"]);
    }
    let zones = control_plane.zones();
    zones.each_unique().for_each(drop);
    let (count, wanted) = (zones.as_set().len(), if tolerance.text() == "zone" { 3 } else { 1 });
    if count != 0 && count != wanted {
        zones.invalid(format_args!(
            "names {count} zones: the failure tolerance zone needs 3, and any other 1"
        ));
    }
}

fn is_email(text: &str) -> bool {
    let Some((user, domain)) = text.split_once('@') else { return false };
    let Some((parts, top)) = domain.rsplit_once('.') else { return false };
    !user.is_empty()
        && parts.split('.').all(|part| !part.is_empty() && names::is_made_of(part, "-"))
        && top.len() >= 2
        && top.bytes().all(|byte| byte.is_ascii_alphabetic())
}

fn common_suffixes(suffixes: At<List<Text>>) {
    let mut seen = Seen::default();
    for suffix in suffixes.each() {
        let bare = suffix.text().strip_prefix('.').unwrap_or(suffix.text());
        let is_domain = bare.contains('.') && names::is_subdomain(bare.strip_suffix('.').unwrap_or(bare));
        suffix.check("a lower-case domain with a dot in it, such as example.com", |_| is_domain);
        if seen.repeats(bare) {
            suffix.repeated(suffix.quoted());
        }
    }
}
