//! Whose is an object that has a companion's name, and what admission does about it.

use serde_json::Value;

use super::{
    Companion, Evidence, Facts, Owner, Step,
    adoption::{self, Ownership},
    marks,
};
use crate::object::{Object, ObjectRef};

/// Trellis never makes, marks or deletes these Namespaces.
pub fn is_protected(id: &ObjectRef, own_namespace: &str) -> bool {
    id.is_namespace() && (id.name == "default" || id.name.starts_with("kube-") || id.name == own_namespace)
}

/// A companion's name for a message. A host claim goes by its host, since its own name is a hash.
pub fn describe(companion: &Companion) -> String {
    match companion.object.text("/data/host").filter(|_| companion.step() == Step::Claim) {
        Some(host) => format!("the host {host}"),
        None => companion.id.to_string(),
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Holder {
    /// It is marked for this parent.
    Parent,
    Adoptable {
        needs_trust: bool,
    },
    /// It could be adopted, but that would lose someone's values. The text continues its name.
    Clash(String),
    /// Someone else has it. The text continues its name.
    Other(String),
}

pub fn holder(owner: &Owner, companion: &Companion, found: &Value, facts: &Facts) -> Holder {
    let unless_clash = |holder| adoption::clash(companion, found).map_or(holder, Holder::Clash);
    match marks::parent_of(found) {
        Some(parent) if parent != owner.key.as_str() => Holder::Other(format!("belongs to {parent}")),
        Some(_) if !marks::is_borrowed(found) => Holder::Parent,
        Some(_) if companion.adopts(found) => Holder::Adoptable { needs_trust: false },
        Some(_) => unless_clash(Holder::Parent),
        None => match adoption::evidence(owner, companion, found, facts) {
            Evidence::None => Holder::Other(unclaimed(owner, companion, found)),
            evidence => {
                let adoptable = Holder::Adoptable { needs_trust: evidence == Evidence::Weak };
                let is_borrowed = adoption::ownership(owner, companion, found, facts) == Ownership::Borrowed;
                if is_borrowed { unless_clash(adoptable) } else { adoptable }
            }
        },
    }
}

fn unclaimed(owner: &Owner, companion: &Companion, found: &Value) -> String {
    let why = match found.annotation(marks::KEPT_FROM) {
        Some(former) => format!("was kept when {former} was deleted"),
        None => "exists, and nothing shows that it is this parent's".into(),
    };
    if companion.id.is_namespace() { format!("{why}. {}", how_to_give(owner, &companion.id)) } else { why }
}

/// The command that gives a Namespace to a parent. Both names are DNS names, so a shell reads them as they are.
pub fn how_to_give(owner: &Owner, namespace: &ObjectRef) -> String {
    format!(
        "A trusted user can give it to this parent with `kubectl annotate namespace {} {}={}`",
        namespace.name,
        marks::ADOPT_BY,
        owner.key
    )
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Create,
    /// It is pending from an earlier try.
    TakeOver,
    Leave,
    Terminating,
    /// It stays as it is, and the parent's condition will say why.
    Warn(String),
    Refuse(String),
}

/// What admission does about one companion.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub action: Action,
    /// The action is for a trusted requester only. Anyone else is refused with these words.
    pub refusal_if_untrusted: Option<&'static str>,
}

/// Who asks, and for what.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub requester: &'a str,
    /// An update. On a create, the caller has made sure that no parent of this name is stored.
    pub parent_stored: bool,
    pub own_namespace: &'a str,
}

pub fn decide(owner: &Owner, companion: &Companion, facts: &Facts, request: Request) -> Decision {
    let anyone = |action| Decision { action, refusal_if_untrusted: None };
    let trusted = |action, refusal| Decision {
        action,
        refusal_if_untrusted: (!request.parent_stored).then_some(refusal),
    };
    if is_protected(&companion.id, request.own_namespace) {
        return anyone(Action::Refuse("belongs to the cluster or to Trellis itself".into()));
    }
    let Some(found) = facts.get(&companion.id).and_then(Option::as_ref) else {
        return anyone(Action::Create);
    };
    if found.is_deleting() {
        return anyone(Action::Terminating);
    }
    match holder(owner, companion, found, facts) {
        Holder::Parent if !marks::is_pending(found) => {
            trusted(Action::Leave, "is left from an earlier parent of this name, and may hold its data")
        }
        Holder::Parent if found.annotation(marks::PENDING_BY) == Some(request.requester) => {
            anyone(Action::TakeOver)
        }
        Holder::Parent => trusted(Action::TakeOver, "is pending for another user's request for this name"),
        Holder::Adoptable { needs_trust: true } if found.annotation(marks::KEPT_FROM).is_some() => {
            trusted(Action::Leave, "was kept from an earlier parent, and may hold its data")
        }
        Holder::Adoptable { needs_trust: true } => trusted(Action::Leave, "exists, and would be adopted"),
        Holder::Adoptable { needs_trust: false } => anyone(Action::Leave),
        // Otherwise a tenant's object could keep an operator from changing the parent, and a kept home
        // whose users have changed an object could never return.
        Holder::Clash(why) => anyone(Action::Warn(why)),
        Holder::Other(who) => anyone(Action::Refuse(who)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{companion::testing::Case, object::NAMESPACE};

    fn decide_on(case: &Case, found: Value) -> (Action, bool) {
        let companion = case.companion(found["kind"].as_str().unwrap());
        let mut facts = case.facts.clone();
        facts.insert(companion.id.clone(), Some(found));
        let request = Request { requester: "tenant", parent_stored: false, own_namespace: "trellis-system" };
        let decision = decide(&case.owner(), &companion, &facts, request);
        (decision.action, decision.refusal_if_untrusted.is_some())
    }

    fn namespace(name: &str, metadata: Value) -> Value {
        let mut namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        namespace["metadata"]["name"] = name.into();
        namespace
    }

    #[test]
    fn leftovers_go_to_the_same_requester_or_a_trusted_one() {
        let case = Case::kubexcloud("dev");
        let pending = |by| {
            marks::pending(&case.companion("Namespace"), &case.owner(), None, by, jiff::Timestamp::UNIX_EPOCH)
        };
        assert_eq!(decide_on(&case, pending("tenant")), (Action::TakeOver, false));
        assert_eq!(decide_on(&case, pending("neighbour")), (Action::TakeOver, true));
        assert_eq!(decide_on(&case, case.confirmed("Namespace")), (Action::Leave, true));
    }

    #[test]
    fn a_gardener_namespace_needs_both_labels_and_no_other_projects_uid() {
        let case = Case::gardener("dev");
        let labels = json!({"gardener.cloud/role": "project", "project.gardener.cloud/name": "dev"});
        let action = |metadata| decide_on(&case, namespace("garden-dev", metadata)).0;
        assert_eq!(action(json!({"labels": labels})), Action::Leave);
        assert!(matches!(action(json!({"labels": {"gardener.cloud/role": "project"}})), Action::Refuse(_)));
        let annotations = json!({"namespace.gardener.cloud/project": "another"});
        assert!(matches!(action(json!({"labels": labels, "annotations": annotations})), Action::Refuse(_)));
        assert_eq!(
            action(json!({"labels": labels, "deletionTimestamp": "2026-01-01T00:00:00Z"})),
            Action::Terminating
        );
    }

    #[test]
    fn a_shoots_namespace_is_adopted_for_trusted_requesters_only() {
        let found = namespace("shoot--dev--web", json!({"labels": {"gardener.cloud/role": "shoot"}}));
        assert_eq!(decide_on(&Case::shoot(json!({})), found), (Action::Leave, true));
    }

    #[test]
    fn an_infrastructure_adopts_only_what_the_local_provider_wrote() {
        let case = Case::infrastructure("local");
        let written_by = |manager: &str| {
            let mut service = case.companion("Service").object;
            service["metadata"]["managedFields"] = json!([{"manager": manager}]);
            decide_on(&case, service).0
        };
        assert_eq!(written_by("gardener-extension-provider-local"), Action::Leave);
        assert!(matches!(written_by("kubectl"), Action::Refuse(_)));
    }

    #[test]
    fn system_namespaces_are_protected() {
        let protected = |name| is_protected(&NAMESPACE.named(None, name), "garden");
        assert!(protected("default") && protected("kube-new") && protected("garden"));
        assert!(!protected("garden-dev"));
    }
}
