//! `spec.owner`, `spec.createdBy` and `spec.members`

use super::types::{ProjectMember, ProjectSpec, RbacSubject};
use crate::{
    base::{
        Cause,
        names::{LABEL, SUBDOMAIN},
    },
    schema::{At, Seen, Text},
};

pub const RBAC_GROUP: &str = "rbac.authorization.k8s.io";
const ROLES: [&str; 6] = ["owner", "admin", "viewer", "uam", "serviceaccountmanager", "extension:<name>"];
const LONGEST_EXTENSION_ROLE: usize = 20;

pub fn check(spec: At<ProjectSpec>) {
    for who in [spec.owner(), spec.created_by()].into_iter().filter_map(At::if_set) {
        subject(who.api_group(), who.kind(), who.namespace(), who.name());
    }
    let (mut seen, mut has_owner) = (Seen::default(), false);
    for member in spec.members().each() {
        let Some(identity) = identity(member) else {
            let name = member.name();
            name.invalid(format_args!("{} must be system:serviceaccount:<namespace>:<name>", name.quoted()));
            continue;
        };
        subject(member.api_group(), member.kind(), member.namespace(), member.name());
        if seen.repeats(identity) {
            member.repeated(member.name().quoted());
        }
        roles(member, &mut has_owner);
    }
}

/// For defaults, which see no report but their own.
pub fn is_valid_subject(who: At<RbacSubject>) -> bool {
    subject(who.api_group(), who.kind(), who.namespace(), who.name());
    who.report().take().is_empty()
}

pub fn is_valid_member(who: At<ProjectMember>) -> bool {
    subject(who.api_group(), who.kind(), who.namespace(), who.name());
    who.report().take().is_empty()
}

/// A service account can be written in two ways.
fn identity(member: At<'_, ProjectMember>) -> Option<[&str; 4]> {
    let (kind, name) = (member.kind().text(), member.name().text());
    match name.strip_prefix("system:serviceaccount:").filter(|_| kind == "User") {
        Some(account) => {
            account.split_once(':').map(|(namespace, name)| ["", "ServiceAccount", namespace, name])
        }
        None => Some([member.api_group().text(), kind, member.namespace().text(), name]),
    }
}

fn subject(api_group: At<Text>, kind: At<Text>, namespace: At<Text>, name: At<Text>) {
    let name = name.required();
    match kind.or_empty().one_of(&["User", "Group", "ServiceAccount"]).text() {
        "ServiceAccount" => {
            name.is_a(&SUBDOMAIN);
            namespace.required().is_a(&LABEL);
            if !api_group.is_empty() {
                api_group.reject(Cause::NotSupported, "must be empty for a ServiceAccount");
            }
        }
        "User" | "Group" => {
            api_group.or_empty().one_of(&[RBAC_GROUP]);
            namespace.not_when(!namespace.is_empty(), "only a ServiceAccount has a namespace: remove it");
        }
        _ => {}
    }
}

fn roles(member: At<ProjectMember>, has_owner: &mut bool) {
    let first = Some(member.role()).filter(|role| !role.is_empty());
    let further = member.roles().each().filter(|role| first.is_none_or(|first| first.text() != role.text()));
    let mut seen = Seen::default();
    for role in first.into_iter().chain(further) {
        role.unique(&mut seen);
        match role.text().strip_prefix("extension:") {
            Some(name) => extension_role(role, name),
            None => _ = role.one_of(&ROLES),
        }
        if role.text() == "owner" && std::mem::replace(has_owner, true) {
            role.forbidden("a Project has only one owner: give this member the role admin");
        }
    }
}

fn extension_role(role: At<Text>, name: &str) {
    if name.len() > LONGEST_EXTENSION_ROLE {
        let message = format_args!(
            "{} must have at most {LONGEST_EXTENSION_ROLE} characters after extension:",
            role.quoted()
        );
        role.reject(Cause::TooLong, message);
    }
    if matches!(name, "." | "..") || name.contains(['/', '%']) {
        role.invalid(format_args!("{} must not hold '/' or '%', or be named '.' or '..'", role.quoted()));
    }
}
