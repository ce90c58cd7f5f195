//! What a Shoot brings with it: its control-plane namespace, and what goes into it.

mod aws;
mod exposure;
pub mod groups;
pub mod identity;
pub mod workloads;

use serde::Deserialize;
use serde_json::{Value, json};

pub use self::aws::is_outdated_image;
use self::groups::SHOOT_NAMESPACE_GROUP;
use super::SHOOT;
use crate::{
    base::{CONFIG_MAP, FieldPaths, NAMESPACE, Object, SECRET, message_error, narrowed, set},
    builtin::{
        BuiltinContext, BuiltinDesired, Settings,
        gardener::{
            project::{companions::ROLE, lookup},
            settings::{Exposure, ShootHome},
        },
    },
    model::{Desired, Evidence, Home, ParentKey, WatchedInput, marks},
};

pub const PROVIDER: &str = "shoot.gardener.cloud/provider";
/// A marked VirtualService of this name leads to an API server, whichever definition gives it.
pub const SNI_ROUTE: &str = "kube-apiserver";
pub const UID: &str = "shoot.gardener.cloud/uid";
const AVAILABILITY: &str = "high-availability-config.resources.gardener.cloud";

message_error! {
    /// Something in a stored Shoot keeps companions from being derived.
    ShootError
}

pub const HOME: Home = Home {
    is_written: true,
    evidence,
    adopt: None,
    claiming_labels: &[],
    claiming_annotations: &[],
    residents: None,
    isolation: None,
    is_closed_to_tenants: true,
};

pub fn reads(settings: &Settings) -> Vec<WatchedInput> {
    let input = |kind, name: &str, shared| WatchedInput { kind, name: name.into(), shared };
    let shoots = &settings.shoots;
    let is_routed = settings.builtins.routing && shoots.exposure == Exposure::Sni;
    let all = [
        (is_routed, input(NAMESPACE, &shoots.ingress_gateway.namespace, true)),
        (settings.has_readvertiser(), input(SECRET, aws::READVERTISER, false)),
        (
            settings.builtins.backup && settings.has_backup(),
            input(SECRET, &settings.aws.backup.secret_name, true),
        ),
        (settings.builtins.workloads, input(SECRET, workloads::CREDENTIALS, false)),
        (settings.builtins.workloads, input(CONFIG_MAP, workloads::CLOUD_CONFIG, false)),
    ];
    all.into_iter().filter(|(on, _)| *on).map(|(_, input)| input).collect()
}

fn evidence(_: &Value, namespace: &Value) -> Evidence {
    if namespace.label(ROLE) == Some("shoot") { Evidence::Weak } else { Evidence::None }
}

/// The Project's name from the technical ID, for a Shoot whose Project has gone with its CRD.
fn recorded_project(shoot: &Value) -> Option<&str> {
    let id = shoot.text("/status/technicalID")?;
    id.strip_prefix("shoot--")?.strip_suffix(shoot.name())?.strip_suffix("--")
}

/// The recorded name saves the search for a Project that the cache does not have.
fn project_name<'a>(shoot: &'a Value, context: &BuiltinContext<'a>) -> Option<&'a str> {
    let (namespace, inputs) = (shoot.namespace().unwrap_or_default(), context.inputs);
    let recorded = recorded_project(shoot);
    let is_suggested = lookup::suggestion(namespace, inputs).is_some();
    let found = || lookup::project_of(namespace, inputs, context.settings).found().map(Object::name);
    if is_suggested || recorded.is_none() { found().or(recorded) } else { recorded }
}

/// A Shoot, with what every group of its companions needs.
struct ControlPlane<'a> {
    shoot: &'a Value,
    project: &'a str,
    home: String,
    /// `status.uid`, which outlives a restore.
    uid: Option<&'a str>,
}

/// `generate` sees no other field of a Shoot, so an update that changes none of these needs no new companion.
pub const FIELDS: FieldPaths = &[
    &["metadata", "name"],
    &["metadata", "namespace"],
    &["metadata", "uid"],
    &["spec", "controlPlane"],
    &["spec", "dns"],
    &["spec", "extensions"],
    &["spec", "hibernation", "enabled"],
    &["spec", "networking", "type"],
    &["spec", "provider", "type"],
    &["status", "clusterIdentity"],
    &["status", "technicalID"],
    &["status", "uid"],
];

pub fn generate(shoot: &Value, context: &BuiltinContext, desired: &mut Desired) {
    let shoot = &narrowed(shoot, FIELDS);
    if context.settings.shoots.home == ShootHome::Own {
        desired.homes = shoot.namespace().map(|own| vec![own.into()]);
        return;
    }
    let plane = match control_plane(shoot, context) {
        Ok(plane) => plane,
        Err(message) => return desired.fail_whole(message.0),
    };
    if !desired.add_home(context, &SHOOT_NAMESPACE_GROUP, namespace(&plane, context.settings)) {
        return;
    }
    desired.status.insert("technicalID".into(), plane.home.as_str().into());
    desired.status.extend(plane.uid.map(|uid| ("uid".into(), uid.into())));
    identity::derive(&plane, context, desired);
    aws::derive(&plane, context, desired);
    exposure::derive(&plane, context, desired);
}

fn control_plane<'a>(shoot: &'a Value, context: &BuiltinContext<'a>) -> Result<ControlPlane<'a>, ShootError> {
    check_shape(shoot)?;
    let project = project_name(shoot, context).ok_or_else(|| {
        format!("no Gardener Project has {:?} as its spec.namespace", shoot.namespace().unwrap_or_default())
    })?;
    let (current, legacy) =
        (format!("shoot--{project}--{}", shoot.name()), format!("shoot-{project}-{}", shoot.name()));
    // Whoever may write the status must not be able to point it at another Shoot's namespace.
    let home = match shoot.text("/status/technicalID") {
        Some(id) if id == legacy => legacy,
        Some(id) if id != current => {
            return Err(format!("status.technicalID is {id:?}, but must be {current} or {legacy}").into());
        }
        Some(_) => current,
        None if was_admitted_into(shoot, &current, context) => current,
        // A restore brings no status, so only the marks show that a home has the old form.
        None => match context.inputs.found(&NAMESPACE.named(None, &legacy)) {
            Some(found) if is_marked_for(shoot, found) && !marks::is_pending(found) => legacy,
            _ => current,
        },
    };
    let found = context.inputs.found(&NAMESPACE.named(None, &home));
    let recorded = found.filter(|found| !marks::is_pending(found)).and_then(|found| found.annotation(UID));
    let uid = shoot.text("/status/uid").or(recorded.filter(|uid| !uid.is_empty())).or(shoot.uid());
    Ok(ControlPlane { shoot, project, home, uid })
}

/// Admission made this home for this very Shoot, so it has already looked for one of the old form.
fn was_admitted_into(shoot: &Value, home: &str, context: &BuiltinContext) -> bool {
    let found = context.inputs.peek(&NAMESPACE.named(None, home)).found();
    found.is_some_and(|found| {
        is_marked_for(shoot, found) && found.annotation(marks::PARENT_UID) == shoot.uid()
    })
}

fn is_marked_for(shoot: &Value, found: &Value) -> bool {
    marks::parent_of(found) == Some(ParentKey::new(&SHOOT, shoot.namespace(), shoot.name()).as_str())
}

/// A field of the wrong type would read as absent, and what it had given would be pruned.
fn check_shape(shoot: &Value) -> Result<(), ShootError> {
    let spec = &shoot["spec"];
    let check = |field: &str, fits: bool| {
        if fits { Ok(()) } else { Err(format!("spec.{field} cannot be read").into()) }
    };
    check("provider.type", spec.text("/provider/type").is_some())?;
    check("dns", spec["dns"].is_null() || spec["dns"].is_object())?;
    check("dns.domain", Option::<&str>::deserialize(&spec["dns"]["domain"]).is_ok())?;
    check("hibernation.enabled", Option::<bool>::deserialize(&spec["hibernation"]["enabled"]).is_ok())
}

fn namespace(plane: &ControlPlane, settings: &Settings) -> Value {
    let spec = &plane.shoot["spec"];
    let mut namespace = NAMESPACE.object(None, &plane.home, json!({}));
    let mut put = |field: &str, key: &str, value: Option<&str>| {
        if let Some(value) = value {
            set(&mut namespace, &["metadata", field, key], value);
        }
    };
    let seed = Some(settings.seed.provider.as_str()).filter(|provider| !provider.is_empty());
    put("labels", ROLE, Some("shoot"));
    put("labels", PROVIDER, spec.text("/provider/type"));
    put("labels", "networking.shoot.gardener.cloud/provider", spec.text("/networking/type"));
    put("labels", "seed.gardener.cloud/provider", seed);
    put("labels", "backup.gardener.cloud/provider", seed);
    put("labels", "pod-security.kubernetes.io/enforce", Some("privileged"));
    put("labels", &format!("{AVAILABILITY}/consider"), Some("true"));
    let enabled = spec.items("/extensions").iter().filter(|extension| extension["disabled"] != true);
    for extension in enabled.filter_map(|extension| extension.text("/type")) {
        put("labels", &format!("extensions.gardener.cloud/{extension}"), Some("true"));
    }

    let tolerance = spec.text("/controlPlane/highAvailability/failureTolerance/type");
    let zones =
        spec.items("/controlPlane/zones").iter().filter_map(Value::as_str).collect::<Vec<_>>().join(",");
    put("annotations", UID, plane.uid);
    put("annotations", &format!("{AVAILABILITY}/failure-tolerance-type"), tolerance.or(Some("")));
    put(
        "annotations",
        &format!("{AVAILABILITY}/zones"),
        Some(zones.as_str()).filter(|zones| !zones.is_empty()),
    );
    namespace
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::builtin::testing::Case;

    #[test]
    fn the_technical_id_may_be_the_old_form_but_not_anothers() {
        let with = |id: &str| {
            let mut case = Case::shoot(json!({}));
            case.parent["status"] = json!({"technicalID": id});
            case.derive()
        };
        assert_eq!(with("shoot-dev-web").home(), Some("shoot-dev-web"));
        let stolen = with("shoot--prod--web");
        assert!(stolen.companions.is_empty() && stolen.failed[0].message.contains("status.technicalID"));
    }

    #[test]
    fn a_restored_shoot_finds_its_old_form_home_by_the_marks() {
        let home = |parent: &str| {
            let marked = json!({"metadata": {"annotations": {marks::PARENT: parent, UID: "first-uid"}}});
            let desired =
                Case::shoot(json!({})).with(NAMESPACE.object(None, "shoot-dev-web", marked)).derive();
            json!([desired.home(), desired.status["uid"]])
        };
        assert_eq!(home("Shoot.core.gardener.cloud/garden-dev/web"), json!(["shoot-dev-web", "first-uid"]));
        assert_eq!(
            home("Shoot.core.gardener.cloud/garden-other/web"),
            json!(["shoot--dev--web", "parent-uid"])
        );
    }

    #[test]
    fn only_a_home_made_for_this_very_shoot_spares_the_search_for_an_old_form_one() {
        let searches = |parent_uid: &str| {
            let annotations = json!({
                marks::PARENT: "Shoot.core.gardener.cloud/garden-dev/web", marks::PARENT_UID: parent_uid,
            });
            let home =
                NAMESPACE.object(None, "shoot--dev--web", json!({"metadata": {"annotations": annotations}}));
            Case::shoot(json!({})).with(home).asks_for(NAMESPACE.named(None, "shoot-dev-web"))
        };
        assert!(!searches("parent-uid"));
        assert!(searches("uid-before-a-restore"));
    }

    #[test]
    fn an_unreadable_shoot_settles_nothing() {
        let desired = Case::shoot(json!({"dns": {"domain": 7}})).derive();
        assert!(desired.settled.is_empty());
        assert_eq!(desired.failed[0].message, "spec.dns.domain cannot be read");
    }

    #[test]
    fn only_enabled_extensions_label_the_namespace() {
        let spec = json!({"extensions": [{"type": "dns"}, {"type": "certs", "disabled": true}]});
        let namespace = Case::shoot(spec).companion("Namespace").object;
        assert_eq!(namespace.label("extensions.gardener.cloud/dns"), Some("true"));
        assert_eq!(namespace.label("extensions.gardener.cloud/certs"), None);
    }
}
