//! Mistakes in `parents` and in `exceptions`.

use std::collections::BTreeSet;

use super::{check_selector, expressions::Site, is_kind, suggestion};
use crate::{
    base::{ApiKind, Problems, names, openapi},
    cel::{Type, Variable},
    definitions::{DeclaredParent, Definitions},
    model::{Catalog, ParentKey},
};

/// Kinds that cannot be parents, each with the reason and the fix.
const UNFIT: [(&str, &str); 4] = [
    (
        "Pod",
        "many Pods are admitted and never stored, and Trellis's own could not start: use their Deployment, StatefulSet or Job",
    ),
    (
        "Event",
        "Trellis writes Events itself, and each would wait for it: use the object that the Event is about",
    ),
    (
        "Event.events.k8s.io",
        "Trellis writes Events itself, and each would wait for it: use the object that the Event is about",
    ),
    (
        "Lease.coordination.k8s.io",
        "every leader in the cluster would depend on Trellis: use the object that holds the Lease",
    ),
];

pub(super) fn unfit(id: &str) -> Option<String> {
    UNFIT.iter().find(|(kind, _)| *kind == id).map(|(_, why)| format!("{id} cannot be a parent, since {why}"))
}

impl Definitions<'_> {
    pub(super) fn check_parents(self, catalog: &Catalog, problems: &mut Problems) {
        let mut seen = BTreeSet::new();
        for (index, parent) in self.parents.iter().enumerate() {
            let path = format!("parents[{index}]");
            let at = |key: &str| format!("{path}.{key}");
            check_name(&path, parent, catalog, problems);
            problems.refuse_if(
                !seen.insert(&parent.kind),
                &at("kind"),
                "an earlier entry declares this kind too",
            );
            check_selector(&at("selector"), &parent.selector, problems);
            check_selector(&at("namespaceSelector"), &parent.namespace_selector, problems);
            let has_no_namespace = !parent.is_namespaced() && parent.kind != "Namespace";
            problems.refuse_if(
                has_no_namespace && !parent.namespace_selector.is_empty(),
                &at("namespaceSelector"),
                "is only for a namespaced kind",
            );
            parent.adopt.iter().for_each(|adopt| check_selector(&at("adopt"), adopt, problems));
            problems.refuse_if(
                parent.adopt.is_some() && parent.homes.is_none(),
                &at("adopt"),
                "needs `homes`: a definition has its own `adopt`",
            );
            let Some(homes) = &parent.homes else { continue };
            problems.refuse_if(
                parent.kind == "Namespace",
                &at("homes"),
                "a Namespace is its own home, and each new one would make more: remove this",
            );
            let fits =
                [Type::List, Type::String, Type::Optional].iter().any(|kind| homes.result().fits(*kind));
            problems.refuse_if(
                !fits,
                &at("homes"),
                format!("must give a list of names, not a value of type {}", homes.result()),
            );
            let site = Site {
                entry: &path,
                key: "homes",
                parent: catalog.kinds.iter().find(|kind| kind.id == parent.kind).map(AsRef::as_ref),
                variables: &[Variable::Object, Variable::Creator, Variable::Inputs],
                fills_secret: false,
            };
            self.check_expression(&site, homes, problems);
        }
        for (index, former) in self.former_parents.iter().enumerate() {
            check_name(&format!("formerParents[{index}]"), &former.into(), catalog, problems);
        }
    }

    pub(super) fn check_exceptions(self, catalog: &Catalog, problems: &mut Problems) {
        let rules =
            || self.rules.iter().map(|one| (one.name.as_str(), one.parent.as_str())).collect::<Vec<_>>();
        let companions =
            || self.companions.iter().map(|one| (one.name.as_str(), one.parent.as_str())).collect();
        for (index, exception) in self.exceptions.iter().enumerate() {
            let at = |key: &str| format!("exceptions[{index}]{key}");
            problems.refuse_if(exception.reason.trim().is_empty(), &at(".reason"), "must say why");
            problems.refuse_if(
                exception.parents.is_empty(),
                &at(".parents"),
                "must name at least one parent",
            );
            problems.refuse_if(
                exception.rules.is_empty() && exception.companions.is_empty(),
                &at(""),
                "needs `rules` or `companions`",
            );
            let mut kinds = Vec::new();
            for (index, parent) in exception.parents.iter().enumerate() {
                let kind =
                    catalog.locate(&ParentKey::from_mark(parent.as_str())).map(|(kind, _)| kind.id.as_str());
                let message = format!(
                    "{parent:?} names no parent: write <Kind>.<group>/<name>, with the namespace before the name if it has one"
                );
                problems.refuse_if(kind.is_none(), &at(&format!(".parents[{index}]")), message);
                kinds.extend(kind);
            }
            for (key, names, known) in
                [(".rules", &exception.rules, rules()), (".companions", &exception.companions, companions())]
            {
                let known = || {
                    known
                        .iter()
                        .filter(|(_, parent)| kinds.is_empty() || kinds.contains(parent))
                        .map(|(name, _)| *name)
                };
                for name in names.iter().filter(|name| known().all(|known| known != *name)) {
                    problems.add(
                        &at(key),
                        format!("these parents have none named {name:?}{}", suggestion(name, known())),
                    );
                }
            }
        }
    }
}

fn check_name(path: &str, parent: &DeclaredParent, catalog: &Catalog, problems: &mut Problems) {
    let (at, api): (_, ApiKind) = (|key: &str| format!("{path}.{key}"), parent.api());
    problems.format(&at("version"), &parent.version, &names::LABEL);
    parent.resource.iter().for_each(|resource| problems.format(&at("resource"), resource, &names::LABEL));
    if !is_kind(&api.kind) || (parent.kind.contains('.') && !names::is_subdomain(api.group())) {
        problems.add(
            &at("kind"),
            "must be like Team.acme.example, Deployment.apps or ConfigMap: use the kind, not its plural",
        );
    } else if let Some(why) = unfit(&parent.kind) {
        problems.add(&at("kind"), why);
    } else if catalog.kinds.iter().any(|kind| kind.id == parent.kind && !kind.is_declared()) {
        problems.add(&at("kind"), "is built in, and needs no declaration: remove this entry");
    } else if let Err(mistake) = openapi::of_kubernetes(&api)
        .map(drop)
        .or_else(|mistake| if api.version() == "v1" { Err(mistake) } else { Ok(()) })
    {
        let advice =
            "Write the kind with its group, as in Deployment.apps, and set `version` if it is not v1";
        problems.add(&at("kind"), format!("{}. {advice}", mistake.message.trim_end_matches('?')));
    }
}
