//! A Project's owner: who it is by default, and its place among the members.

use super::{
    members::{self, RBAC_GROUP},
    types::{Project, ProjectMember, ProjectSpec, RbacSubject},
};
use crate::{
    builtin::Circumstances,
    model::marks::CREATED_BY,
    schema::{At, Slot, Text},
};

const OWNER: &str = "owner";

/// The kind, API group, name and namespace.
type Identity = [Text; 4];

fn of_subject(subject: At<RbacSubject>) -> Identity {
    [subject.kind(), subject.api_group(), subject.name(), subject.namespace()]
        .map(|field| field.text().into())
}

fn of_member(member: At<ProjectMember>) -> Identity {
    [member.kind(), member.api_group(), member.name(), member.namespace()].map(|field| field.text().into())
}

/// Writes an identity into a subject or a member. It is a macro since those are two types with the same fields.
macro_rules! name {
    ($slot:ident, $identity:expr) => {{
        let [kind, api_group, name, namespace]: &Identity = $identity;
        $slot.kind().overwrite(kind.as_str());
        $slot.name().overwrite(name.as_str());
        if !$slot.api_group().is(api_group) {
            $slot.api_group().overwrite(api_group.as_str());
        }
        if !$slot.namespace().is(namespace) {
            $slot.namespace().overwrite(namespace.as_str());
        }
    }};
}

fn name_subject(mut subject: Slot<RbacSubject>, identity: &Identity) {
    name!(subject, identity);
}

fn roles(member: At<'_, ProjectMember>) -> impl Iterator<Item = &str> {
    let first = member.role().text();
    let further = member.roles().each().map(At::text).filter(move |role| *role != first);
    [first].into_iter().chain(further).filter(|role| !role.is_empty())
}

fn has_owner_role(member: &At<ProjectMember>) -> bool {
    roles(*member).any(|role| role == OWNER)
}

fn is_member(spec: At<ProjectSpec>) -> bool {
    let owner = of_subject(spec.owner());
    spec.members().each().any(|member| of_member(member) == owner)
}

pub fn defaults(project: &mut Slot<Project>, old: Option<At<Project>>, circumstances: &Circumstances) {
    let Some(old) = old else {
        on_create(project, circumstances);
        project.spec().members().for_each(|mut member| {
            let first = member.read(|member| roles(member).next().map(Text::from));
            first.into_iter().for_each(|first| member.role().fill(first.as_str()));
        });
        return join_members(project.spec());
    };
    let is_as_stored = |project: &Slot<Project>| project.read(|project| project.spec().same_as(old.spec()));
    if is_as_stored(project) {
        return;
    }
    // A manifest in git has neither of the two, and `kubectl replace` sends it as it is.
    let stored = old.spec();
    if stored.created_by().is_set() && project.read(|project| !project.spec().created_by().is_set()) {
        name_subject(project.spec().created_by(), &of_subject(stored.created_by()));
    }
    let was_defaulted = stored.created_by().is_set()
        && (stored.owner().same_as(stored.created_by())
            || project.read(|project| {
                project
                    .spec()
                    .members()
                    .each()
                    .find(has_owner_role)
                    .is_some_and(|member| of_member(member) == of_subject(stored.owner()))
            }));
    if was_defaulted && project.read(|project| !project.spec().owner().is_set()) {
        name_subject(project.spec().owner(), &of_subject(stored.owner()));
    }
    if !is_as_stored(project) && !project.read(|project| project.metadata().is_deleting()) {
        join_members(project.spec());
    }
}

fn on_create(project: &mut Slot<Project>, circumstances: &Circumstances) {
    // With `derive`, the annotation has been checked, and a restore may have given the first creator in it.
    let recorded = project.read(|project| project.metadata().annotations().entry(CREATED_BY).get().cloned());
    let creator = circumstances
        .creator
        .map(Text::from)
        .or(recorded.filter(|_| circumstances.settings.derive))
        .filter(|name| !name.is_empty());
    let creator = creator.map(|name| ["User".into(), RBAC_GROUP.into(), name, Text::default()]);
    if let Some(creator) = creator
        .as_ref()
        .filter(|creator| project.read(|project| of_subject(project.spec().created_by()) != **creator))
    {
        name_subject(project.spec().created_by(), creator);
    }
    let owner = project.read(|project| {
        let named = || {
            project
                .spec()
                .members()
                .each()
                .find(has_owner_role)
                .filter(|member| members::is_valid_member(*member))
                .map(of_member)
        };
        (!project.spec().owner().is_set()).then(|| named().or(creator))?
    });
    if let Some(owner) = owner {
        name_subject(project.spec().owner(), &owner);
    }
}

/// The owner becomes a member, and the only one with the role `owner`. What the rules refuse is left for them.
fn join_members(mut spec: Slot<ProjectSpec>) {
    let Some((owner, is_member, holders)) = spec.read(|spec| {
        let owner = spec.owner().if_set().filter(|owner| members::is_valid_subject(*owner))?;
        Some((
            of_subject(owner),
            is_member(spec),
            spec.members().each().flat_map(roles).filter(|role| *role == OWNER).count(),
        ))
    }) else {
        return;
    };
    if !is_member && holders == 0 {
        spec.members().push(|mut member| {
            member.role().overwrite("admin");
            member.roles().overwrite(&[OWNER][..]);
            name!(member, &owner);
        });
    } else if is_member && holders < 2 {
        spec.members().for_each(|mut member| {
            let changed = member.read(|member| {
                let is_owner = of_member(member) == owner;
                let others = roles(member).filter(|role| *role != OWNER);
                (is_owner != has_owner_role(&member))
                    .then(|| others.chain(is_owner.then_some(OWNER)).map(Text::from).collect::<Vec<_>>())
            });
            if let Some(all) = changed {
                let all: Vec<_> = all.iter().map(Text::as_str).collect();
                member.role().overwrite(all.first().copied().unwrap_or("viewer"));
                member.roles().overwrite(all.get(1..).unwrap_or_default());
            }
        });
    }
}

pub fn check(project: At<Project>) {
    let spec = project.spec();
    let is_left_out = spec.owner().is_set() && !is_member(spec) && !project.metadata().is_deleting();
    if let Some(holder) = spec.members().each().find(has_owner_role).filter(|_| is_left_out) {
        spec.owner().forbidden(format_args!(
            "is no member, while {} has the role owner: take that role away, or name that member here",
            holder.name().quoted()
        ));
    }
}
