//! Trellis's own rules: the names that it derives can exist, and no Shoot takes another's host.

use crate::{
    base::{
        Cause,
        names::{self, LABEL, VALUE},
    },
    builtin::{
        Shoots,
        gardener::{settings::Exposure, shoot::types::Shoot},
        typed::Case,
    },
    schema::{At, Text},
};

/// Of the project and the Shoot together. Providers build the names of cloud resources from them.
pub const LONGEST_NAMES: usize = 21;

pub fn check(case: &Case<Shoot>) {
    let (name, spec) = (case.new.metadata().name(), case.new.spec().always_enforced());
    name.always_enforced().required().is_a(&LABEL).check("free of '--'", |name| !name.contains("--"));
    if let Some(project) = case.circumstances.project.filter(|_| names::is_label(name.text())) {
        home(name, project);
    }
    // These go into the labels of the control-plane namespace.
    spec.provider().r#type().is_a(&VALUE);
    spec.networking().r#type().is_a(&VALUE);
    for extension in spec.extensions().each() {
        extension.r#type().required().is_a(&VALUE);
    }
    if let Some(domain) = spec.dns().domain().if_set() {
        hosts(domain, name.text(), case.circumstances.project, &case.circumstances.settings.shoots);
    }
}

fn home(name: At<Text>, project: &str) {
    let length = project.len() + name.text().len();
    if length > LONGEST_NAMES {
        let message = format_args!(
            "{} and its project {project:?} have {length} characters together: use at most {LONGEST_NAMES}",
            name.quoted()
        );
        name.reject(Cause::TooLong, message);
    }
    let home = format!("shoot--{project}--{}", name.text());
    if !names::is_label(&home) {
        name.always_enforced()
            .invalid(format_args!("the namespace {home:?} cannot exist: it must be {}", LABEL.wanted));
    }
}

/// The `<project>` of `<shoot>.<project>.<rest>`.
pub fn project_in<'a>(domain: &'a str, shoot: &str) -> Option<&'a str> {
    Some(domain.strip_prefix(shoot)?.strip_prefix('.')?.split_once('.')?.0)
}

fn is_within(domain: &str, parent: &str) -> bool {
    !parent.is_empty()
        && domain.strip_suffix(parent).is_some_and(|head| head.is_empty() || head.ends_with('.'))
}

fn hosts(domain: At<Text>, shoot: &str, project: Option<&str>, settings: &Shoots) {
    let text = domain.text();
    if settings.exposure == Exposure::Sni {
        let wanted = "a DNS name that leaves room for api. in front: 249 characters, and 63 between dots";
        domain.check(wanted, |domain| names::is_host(&format!("api.{domain}")));
    }
    let shared = [&settings.default_domain, &settings.internal_domain];
    let Some(shared) =
        shared.into_iter().filter(|parent| is_within(text, parent)).max_by_key(|parent| parent.len())
    else {
        return;
    };
    // One shared domain may lie under the other, so either of the Shoot's own names passes.
    let own =
        |project| [settings.default_domain_of(shoot, project), settings.internal_domain_of(shoot, project)];
    let assumed = project.or_else(|| project_in(text, shoot));
    if !assumed.is_some_and(|project| own(project).iter().flatten().any(|own| own == text)) {
        let advice = match settings.default_domain_of(shoot, project.unwrap_or("<project>")) {
            Some(default) => format!("use {default}, or a domain of your own"),
            None => "use a domain of your own".into(),
        };
        domain.invalid(format_args!(
            "{} lies in {shared}, where each Shoot has one name: {advice}",
            domain.quoted()
        ));
    }
}
