//! Joins the translated rules into one configuration, and leaves out those with which it would not load.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{
    Translated,
    definition::{Content, Draft},
    logic,
    output::{Entry, Values},
    policies::Rule,
    scope::Inputs,
    term::{Level, Shape, Term},
};
use crate::{
    base::{NAMESPACE, Object, set},
    config::Config,
    model::adoption::KYVERNO_LABELS,
};

pub struct Assembly<'a> {
    inputs: &'a Inputs,
    /// The kinds of parent that need no entry under `parents`, and have homes of their own.
    built_in: BTreeSet<String>,
}

/// A definition among those that are being joined.
#[derive(Clone, Copy)]
struct Member<'a> {
    rule: &'a Rule,
    name: &'a str,
    draft: &'a Draft,
}

impl<'a> Assembly<'a> {
    pub fn new(inputs: &'a Inputs) -> Self {
        Self {
            inputs,
            built_in: Config::default().catalog().kinds.iter().map(|kind| kind.id.clone()).collect(),
        }
    }

    /// Each rule that cannot stay, by its index, with the reason.
    pub fn refusals(&self, rules: &[Rule]) -> BTreeMap<usize, String> {
        let (mut refusals, mut accepted) = (BTreeMap::new(), Vec::<(usize, &Rule)>::new());
        // A rule may need the homes and the roles that others give, so those are tried first.
        let mut order: Vec<_> = rules.iter().enumerate().filter(|(_, rule)| rule.drafts.is_ok()).collect();
        order.sort_by_key(|(_, rule)| rank(rule));
        for (index, rule) in order {
            let needed = accepted.iter().map(|(_, other)| *other).filter(|other| may_need(rule, other));
            match self.load(&Vec::from_iter(needed.chain([rule]))) {
                Ok(()) => accepted.push((index, rule)),
                Err(reason) => drop(refusals.insert(index, reason.0)),
            }
        }
        // Some faults show only together, such as two rules that each make the other's parent.
        loop {
            let kept: Vec<_> = accepted.iter().map(|(_, rule)| *rule).collect();
            let load = |count: usize| self.load(kept.get(..count).unwrap_or_default());
            let Err(of_all) = load(kept.len()) else { return refusals };
            let culprit = Vec::from_iter(1..kept.len()).partition_point(|count| load(*count).is_ok());
            let Some((index, _)) = accepted.get(culprit) else { return refusals };
            refusals.insert(*index, load(culprit + 1).err().unwrap_or(of_all).0);
            accepted.remove(culprit);
        }
    }

    fn load(&self, rules: &[&Rule]) -> Translated<()> {
        let file = (String::new(), self.values(rules)?.to_yaml());
        Config::load(vec![file], true, None).map(drop).map_err(|error| {
            // The lines are those of a text that the user never sees.
            let first = error.0.lines().next().unwrap_or("");
            let reason = first
                .strip_prefix("line ")
                .and_then(|rest| rest.split_once(": "))
                .map_or(first, |(_, reason)| reason);
            format!("Trellis would refuse its translation: {reason}").into()
        })
    }

    pub fn values(&self, rules: &[&Rule]) -> Translated<Values> {
        let all: Vec<_> = rules.iter().flat_map(|rule| members(rule)).collect();
        let mut families: BTreeMap<_, Vec<_>> = BTreeMap::new();
        all.iter().for_each(|member| families.entry(member.draft.parent.api.id()).or_default().push(*member));
        let mut values = Values::default();
        for (id, family) in &families {
            values.parents.extend(self.parent(id, family, &mut values.doubts)?);
        }
        for member in &all {
            let family = families.get(&member.draft.parent.api.id()).map_or(&[][..], Vec::as_slice);
            let body = if member.draft.is_home() {
                home_metadata(member.draft)?
            } else {
                Some(self.companion(member, family)?)
            };
            let Some(mut body) = body else { continue };
            body["parent"] = member.draft.parent.api.id().into();
            let notes = member.draft.notes.iter().filter(|_| !member.draft.is_home()).cloned();
            let comments = [format!("From {}.", member.rule.title)].into_iter().chain(notes).collect();
            values.companions.push(Entry { name: member.name.into(), comments, body });
        }
        for name in BTreeSet::from_iter(all.iter().flat_map(|member| &member.draft.inputs)) {
            let entry = |body| Entry { name: name.clone(), comments: Vec::new(), body };
            values.inputs.extend(self.inputs.get(name).map(|input| entry(input.reference())));
        }
        Ok(values)
    }

    /// `None` if the kind needs no entry.
    fn parent(&self, id: &str, family: &[Member], doubts: &mut Vec<String>) -> Translated<Option<Entry>> {
        let Some(kind) = family.first().map(|member| &member.draft.parent) else { return Ok(None) };
        let homes: Vec<_> = family.iter().filter(|member| member.draft.is_home()).collect();
        let (mut body, mut comments) = (json!({"kind": id}), Vec::new());
        let fails_open = family.iter().all(|member| member.rule.fails_open);
        if let Some(other) =
            family.iter().find(|other| other.draft.parent.api.version() != kind.api.version())
        {
            let (one, other) = (kind.api.version(), other.draft.parent.api.version());
            return Err(format!(
                "Trellis sees {id} in one version, and the rules match both {one} and {other}"
            )
            .into());
        } else if homes.is_empty() && (self.built_in.contains(id) || (kind.api == NAMESPACE && !fails_open)) {
            return Ok(None);
        }
        let is_namespaced = kind.is_namespaced.unwrap_or_else(|| {
            let reads_namespace = family.iter().any(|member| member.draft.reads_namespace);
            let (scope, evidence) = if reads_namespace { ("namespaced", "a rule") } else { ("cluster-scoped", "no rule") };
            comments.push(format!(
                "Check this, or import again with the kind's CRD: it is taken to be {scope}, because {evidence} reads its namespace, and to have the plural {}.",
                kind.plural
            ));
            doubts.push(format!(
                "{id} is taken to be {scope}. If it is not, Trellis will refuse to create any. Import again with its CRD to be sure"
            ));
            reads_namespace
        });
        let mut put = |key: &str, value: Option<Value>| {
            value.into_iter().for_each(|value| set(&mut body, &[key], value))
        };
        put("version", (kind.api.version() != "v1").then(|| kind.api.version().into()));
        put("resource", kind.irregular_plural().map(Value::from));
        put("clusterScoped", (!is_namespaced && !kind.api.is_of_kubernetes()).then_some(true.into()));
        put("failurePolicy", fails_open.then(|| "Ignore".into()));
        if !homes.is_empty() {
            let policies = BTreeSet::from_iter(
                homes
                    .iter()
                    .filter_map(|home| home.rule.labels[format!("{KYVERNO_LABELS}policy-name")].as_str()),
            );
            let made_by =
                json!({"key": format!("{KYVERNO_LABELS}policy-name"), "operator": "In", "values": policies});
            put("homes", Some(joined(homes.iter().map(|home| home_names(home.draft))).into()));
            put("adopt", Some(json!({"matchExpressions": [made_by]})));
            comments.extend(homes.iter().map(|home| format!("A home is from {}.", home.rule.title)));
            comments.push(
                "Existing parents get their homes too, and a parent whose homes cannot be made is refused. A home that Trellis creates is deleted with its parent, whatever `synchronize` said. An adopted one stays."
                    .into(),
            );
        }
        Ok(Some(Entry { name: id.into(), comments, body }))
    }

    fn companion(&self, member: &Member, family: &[Member]) -> Translated<Value> {
        let Member { rule, draft, .. } = member;
        let homes = || family.iter().map(|other| other.draft).filter(|other| other.is_home());
        if let Some(namespace) = draft.target.namespace.as_ref().filter(|named| named.literal().is_none())
            && !draft.is_in_own_namespace
            && !homes().any(|home| home.target.name() == Some(namespace))
        {
            return Err(format!(
                "it writes into the computed namespace {}: write this definition yourself, and list the namespaces that it may give under `namespaces`",
                namespace.cel()
            )
            .into());
        }
        let has_other_homes = homes().next().is_some() || self.built_in.contains(&draft.parent.api.id());
        let mut body = draft.body(draft.is_in_own_namespace && !has_other_homes);
        body["adopt"] = json!({"matchLabels": rule.labels});
        if let Some(role) = draft
            .target
            .field("roleRef")
            .filter(|role| role.get("name").is_some_and(|name| name.literal().is_none()))
        {
            let makes_it = |other: &&Member| {
                other.draft.target.name() == role.get("name")
                    && role.get("kind") == Some(&(*other.draft.target.kind().api.kind).into())
            };
            let maker = family.iter().find(makes_it).ok_or("the role that it binds is computed: write this definition yourself, and list the roles that it may give under `bind`")?;
            body["bind"] = json!([maker.name]);
        }
        Ok(body)
    }
}

fn members(rule: &Rule) -> impl Iterator<Item = Member<'_>> {
    rule.drafts.iter().flatten().map(move |(name, draft)| Member { rule, name, draft })
}

fn rank(rule: &Rule) -> u8 {
    let of = |member: Member| match &member.draft.target.kind().api {
        _ if member.draft.is_home() => 0,
        api if api.is_grant() && !api.is_binding() => 1,
        _ => 2,
    };
    members(rule).map(of).min().unwrap_or(2)
}

/// The other rule gives a home or a role by a name that this one uses.
fn may_need(rule: &Rule, other: &Rule) -> bool {
    let used = members(rule).flat_map(|member| {
        let target = &member.draft.target;
        target.namespace.iter().chain(target.field("roleRef").and_then(|role| role.get("name")))
    });
    let used: Vec<_> = used.filter(|name| name.literal().is_none()).collect();
    rank(other) < 2
        && members(other).filter_map(|member| member.draft.target.name()).any(|name| used.contains(&name))
}

/// The list of the homes that one rule gives.
fn home_names(draft: &Draft) -> Term {
    let (target, item) = (&draft.target, Term::code("item", Shape::Unknown));
    let name = target.name().cloned().unwrap_or(Term::Scalar(Value::Null));
    let names = match &target.for_each {
        Some(list) => logic::over(list, "map", &item, &name, Shape::List),
        None => Term::List(vec![name]),
    };
    let selected = logic::selects(&draft.selector, &Term::code("object.metadata.labels", Shape::TextMap));
    logic::choose(&logic::all([selected, target.when.clone()]), &names, &Term::List(Vec::new()))
}

fn joined(lists: impl Iterator<Item = Term>) -> String {
    let mut parts = Vec::new();
    for list in lists {
        match (parts.last_mut(), list) {
            (Some(Term::List(earlier)), Term::List(more)) => earlier.extend(more),
            (_, list) => parts.push(list),
        }
    }
    Vec::from_iter(parts.iter().map(|part| part.within(Level::Primary))).join(" + ")
}

/// The definition that gives a home its labels and annotations, if it has any.
fn home_metadata(draft: &Draft) -> Translated<Option<Value>> {
    let Content::Object { fields, .. } = &draft.target.content else {
        return Err("it clones a Namespace, and a home takes only labels and annotations".into());
    };
    let mut home = json!({});
    for (section, entries) in ["labels", "annotations"]
        .map(|section| (section, fields.get("metadata").and_then(|all| all.get(section))))
    {
        match entries {
            Some(entries) if entries.reads("item") => {
                return Err("the labels or annotations of its Namespaces differ by element".into());
            }
            Some(entries) if entries.template() != json!({}) => home[section] = entries.template(),
            _ => {}
        }
    }
    let rest = Term::Map(fields.clone()).template();
    if !rest.items("/spec/finalizers").is_empty() || !rest.items("/metadata/finalizers").is_empty() {
        return Err("its Namespace has finalizers, and a home takes only labels and annotations".into());
    }
    let (name, names) = (Term::code("home", Shape::Text), home_names(draft));
    let when = match &names {
        Term::List(names) => logic::any(names.iter().map(|one| logic::compare(&name, "==", one))),
        _ => logic::compare(&name, "in", &names),
    };
    Ok((home != json!({})).then(|| json!({"when": when.cel(), "home": home})))
}
