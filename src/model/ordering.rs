//! Which companions depend on which. They are written in that order, and deleted in reverse.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{
    base::{ApiKind, GRANTS, Object, ObjectRef, SERVICE_ACCOUNT},
    model::{Companion, is_builtin},
};

/// The role that a binding names.
pub fn role_of(binding: &Value) -> Option<ObjectRef> {
    let kind: &ApiKind =
        GRANTS.iter().map(|grant| &grant.kind).find(|kind| binding["roleRef"]["kind"] == *kind.kind)?;
    Some(
        kind.named(binding.namespace().filter(|_| !kind.is_cluster_scoped()), binding.text("/roleRef/name")?),
    )
}

fn subjects_of(binding: &Value) -> impl Iterator<Item = ObjectRef> {
    let accounts =
        binding.items("/subjects").iter().filter(|subject| subject["kind"] == *SERVICE_ACCOUNT.kind);
    accounts.filter_map(|account| {
        Some(
            SERVICE_ACCOUNT.named(account.text("/namespace").or(binding.namespace()), account.text("/name")?),
        )
    })
}

/// Workloads and custom resources alike name their account under this key, at any depth.
fn add_account_names<'a>(value: &'a Value, names: &mut BTreeSet<&'a str>) {
    match value {
        Value::Object(fields) => {
            names.extend(fields.get("serviceAccountName").and_then(Value::as_str));
            fields.values().for_each(|field| add_account_names(field, names));
        }
        Value::Array(items) => items.iter().for_each(|item| add_account_names(item, names)),
        _ => {}
    }
}

/// For each companion, the indices of those that it depends on.
fn dependencies(companions: &[Companion]) -> Vec<Vec<usize>> {
    let index: BTreeMap<_, _> = companions.iter().enumerate().map(|(at, one)| (&one.id, at)).collect();
    let mut bindings_of = BTreeMap::<_, Vec<_>>::new();
    for binding in companions.iter().filter(|one| one.id.kind.is_binding()) {
        subjects_of(&binding.object)
            .for_each(|account| bindings_of.entry(account).or_default().push(binding.id.clone()));
    }
    let of = |Companion { id, object, after, definition, .. }: &Companion| {
        let mut needed = after.clone();
        if id.kind.is_binding() {
            needed.extend(role_of(object).into_iter().chain(subjects_of(object)));
        } else if !is_builtin(definition) {
            let mut names = BTreeSet::new();
            add_account_names(&object["spec"], &mut names);
            for account in names.into_iter().map(|name| SERVICE_ACCOUNT.named(id.namespace.as_deref(), name))
            {
                needed.extend(bindings_of.get(&account).into_iter().flatten().cloned().chain([account]));
            }
        }
        needed.iter().filter_map(|id| index.get(id).copied()).collect()
    };
    companions.iter().map(of).collect()
}

pub(super) fn assign_ranks(companions: &mut [Companion]) {
    if companions.iter().all(|companion| is_builtin(&companion.definition)) {
        return;
    }
    let needs = dependencies(companions);
    let mut ranks = vec![None; companions.len()];
    let mut order: Vec<_> = (0..companions.len()).map(|at| (rank(at, &needs, &mut ranks), at)).collect();
    order.sort_unstable_by(|one, other| other.cmp(one));
    // Grants usually end before anything else is deleted. Only one that some other object works with has to stay.
    for (rank, at) in order {
        let is_ordered = companions[at].is_ordered || (rank > 0 && !companions[at].id.kind.is_grant());
        (companions[at].rank, companions[at].is_ordered) = (rank, is_ordered);
        for &needed in needs[at].iter().filter(|_| is_ordered) {
            companions[needed].is_ordered |= companions[needed].id.kind.is_grant();
        }
    }
}

/// A circle, which only `after` against an implied order can make, is cut where it closes.
fn rank(at: usize, needs: &[Vec<usize>], ranks: &mut [Option<usize>]) -> usize {
    if let Some(known) = ranks[at] {
        return known;
    }
    ranks[at] = Some(0);
    let own = needs[at].iter().map(|&needed| rank(needed, needs, ranks) + 1).max().unwrap_or(0);
    ranks[at] = Some(own);
    own
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn accounts_and_roles_come_before_their_users_and_only_a_grant_in_use_is_deleted_in_order() {
        let [_, _, binding, role] = GRANTS.each_ref().map(|grant| &grant.kind);
        let binds =
            |subject: Value| json!({"roleRef": {"kind": "Role", "name": "role"}, "subjects": [subject]});
        let widget = json!({"spec": {"template": {"serviceAccountName": "deployer"}}});
        let objects = [
            ApiKind::new("example.com/v1", "Widget").object(Some("a"), "app", widget),
            binding.object(Some("a"), "robot", binds(json!({"kind": "ServiceAccount", "name": "deployer"}))),
            binding.object(Some("a"), "person", binds(json!({"kind": "User", "name": "deployer"}))),
            role.object(Some("a"), "role", json!({})),
            SERVICE_ACCOUNT.object(Some("a"), "deployer", json!({})),
            SERVICE_ACCOUNT.object(Some("b"), "deployer", json!({})),
        ];
        let mut companions = objects.map(|object| Companion::new("mine", object));
        assign_ranks(&mut companions);
        assert_eq!(
            companions.map(|one| (one.rank, one.is_ordered)),
            [(2, true), (1, true), (1, false), (0, true), (0, false), (0, false)]
        );
    }
}
