//! The defaults of a Gardener Project.

use super::{
    members::RBAC_GROUP,
    rules::LONGEST_NAME,
    types::{Project, ProjectMember},
};
use crate::{
    base::names,
    builtin::{
        Circumstances,
        common::{metadata, tolerations},
    },
    schema::{At, Slot, Text},
};

pub fn complete(project: &mut Slot<Project>, old: Option<At<Project>>, circumstances: &Circumstances) {
    metadata::settle_name(project.metadata(), circumstances.name_entropy, LONGEST_NAME);
    let metadata = project.get().and_then(|project| project.metadata.as_deref());
    // A deleting Project without a namespace has nothing to release, and must not come to claim one.
    let name =
        metadata.filter(|meta| meta.deletion_timestamp.is_none()).and_then(|meta| meta.name.as_deref());
    let derived =
        name.map(super::companions::default_namespace).filter(|namespace| names::is_label(namespace));
    let stored = old.and_then(|old| old.spec().namespace().get());
    if let Some(namespace) = stored.map(Text::as_str).or(derived.as_deref()) {
        project.spec().namespace().fill(namespace);
    }
}

pub fn defaults(project: &mut Slot<Project>) {
    let Some(mut spec) = project.spec().if_set() else { return };
    if let Some(mut owner) = spec.owner().if_set() {
        let is_person = is_person(&owner.kind());
        api_group(owner.api_group(), is_person);
    }
    spec.members().for_each(member);
    if spec.namespace().is("garden") {
        let mut lists = spec.tolerations();
        tolerations::add_protected(lists.defaults());
        tolerations::add_protected(lists.whitelist());
    }
}

fn member(mut member: Slot<ProjectMember>) {
    let is_person = is_person(&member.kind());
    api_group(member.api_group(), is_person);
    if member.role().is("") && member.roles().get().is_none_or(|roles| roles.0.is_empty()) {
        member.role().overwrite("viewer");
    }
}

fn is_person(kind: &Slot<Text>) -> bool {
    kind.is("User") || kind.is("Group")
}

fn api_group(mut group: Slot<Text>, is_person: bool) {
    if is_person && group.is("") {
        group.overwrite(RBAC_GROUP);
    }
}
