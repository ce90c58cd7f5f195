//! Finds the rules in the documents, and translates each on its own.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    Translated,
    definition::{Draft, MAX_PER_RULE},
    generating,
    kinds::{Kind, Kinds},
    rules,
    scope::{Inputs, Scope},
};
use crate::{
    base::{Object, ObjectRef, Quoted, names, short_sha256},
    model::adoption::KYVERNO_LABELS,
};

/// A rule, or a whole policy of a type that has no rules.
pub struct Rule {
    /// Its name in a message.
    pub title: String,
    /// The labels that Kyverno puts on what the rule generates.
    pub labels: Value,
    pub fails_open: bool,
    /// Each definition with its name.
    pub drafts: Translated<Vec<(String, Draft)>>,
}

pub fn is_namespaced(policy: &Value) -> bool {
    policy["kind"] == "Policy" || policy["kind"] == "NamespacedGeneratingPolicy"
}

fn is_policy(document: &Value) -> bool {
    let api = ObjectRef::of(document).kind;
    ["kyverno.io", "policies.kyverno.io"].contains(&api.group())
        && (api.kind.ends_with("Policy") || api.kind == "PolicyException")
}

pub fn translate(documents: &[Value], inputs: &mut Inputs) -> Vec<Rule> {
    let mut translator =
        Translator { kinds: Kinds::new(documents), inputs, names: BTreeSet::new(), rules: Vec::new() };
    let mut seen = BTreeSet::new();
    for policy in documents.iter().filter(|document| is_policy(document)) {
        let refusal = match policy.text("/kind").unwrap_or("") {
            _ if policy.name().is_empty() => "it has no name",
            _ if !seen.insert(ObjectRef::of(policy)) => "an earlier document has the same name",
            _ if is_namespaced(policy) && policy.namespace().is_none() => {
                "it does not say which namespace it is in: set metadata.namespace"
            }
            "ClusterPolicy" | "Policy" if policy.items("/spec/rules").is_empty() => "it has no rules",
            "ClusterPolicy" | "Policy" => {
                policy.items("/spec/rules").iter().for_each(|rule| translator.add_rule(policy, rule));
                continue;
            }
            "GeneratingPolicy" | "NamespacedGeneratingPolicy" => {
                let kinds = generating::trigger_kinds(&translator.kinds, policy);
                translator.add(policy, None, kinds, generating::translate);
                continue;
            }
            "PolicyException" => {
                "exceptions are not translated: name the exempt parents under `exceptions`, or in `when`"
            }
            _ => "only generate policies are imported: keep it in Kyverno",
        };
        translator.add(policy, None, Err(refusal.into()), generating::translate);
    }
    translator.rules
}

struct Translator<'t> {
    kinds: Kinds,
    inputs: &'t mut Inputs,
    /// Those that definitions have so far.
    names: BTreeSet<String>,
    rules: Vec<Rule>,
}

impl Translator<'_> {
    fn add_rule(&mut self, policy: &Value, rule: &Value) {
        let kinds = match rule["generate"].as_object().is_some_and(|fields| !fields.is_empty()) {
            true => rules::trigger_kinds(&self.kinds, rule, policy),
            false => {
                Err("it is no generate rule: keep it in Kyverno, or write it under `rules` or `defaults`"
                    .into())
            }
        };
        self.add(policy, Some(rule.text("/name").unwrap_or("")), kinds, |scope| {
            rules::translate(scope, rule)
        });
    }

    fn add(
        &mut self,
        policy: &Value,
        rule: Option<&str>,
        kinds: Translated<Vec<Kind>>,
        translate: impl Fn(&mut Scope) -> Translated<Vec<Draft>>,
    ) {
        let namespace = policy.namespace().filter(|_| is_namespaced(policy));
        let drafts = kinds.and_then(|kinds| {
            let mut drafts = Vec::new();
            for kind in &kinds {
                drafts.extend(translate(&mut Scope::new(&self.kinds, policy, kind, self.inputs))?);
                if drafts.len() > MAX_PER_RULE {
                    return Err(format!("it would give more than {MAX_PER_RULE} definitions").into());
                }
            }
            let unrepeated =
                Some(policy.name()).filter(|name| !rule.is_some_and(|rule| rule.starts_with(name)));
            self.named(&Vec::from_iter([namespace, unrepeated, rule].into_iter().flatten()).join("-"), drafts)
        });
        // A GeneratingPolicy's objects have only the policy's name.
        let labels = [
            ("policy-name", Some(policy.name())),
            ("policy-namespace", rule.and(namespace)),
            ("rule-name", rule),
        ];
        let labels = labels.into_iter().filter_map(|(key, value)| {
            Some((
                format!("{KYVERNO_LABELS}{key}"),
                json!(value.filter(|value| key == "policy-name" || names::is_value(value))?),
            ))
        });
        let place = namespace.map(|namespace| format!("{namespace}/")).unwrap_or_default() + policy.name();
        let of_rule = rule.map(|rule| format!(", rule {}", Quoted(rule))).unwrap_or_default();
        let spec = &policy["spec"];
        self.rules.push(Rule {
            title: format!("{} {}{of_rule}", policy.text("/kind").unwrap_or(""), Quoted(&place)),
            labels: labels.collect(),
            fails_open: spec["failurePolicy"] == "Ignore"
                || spec["webhookConfiguration"]["failurePolicy"] == "Ignore",
            drafts,
        });
    }

    /// The definitions of one rule are told apart by what differs between them.
    fn named(&mut self, stem: &str, drafts: Vec<Draft>) -> Translated<Vec<(String, Draft)>> {
        let first = drafts.first().ok_or("it matches no kind, or generates nothing")?;
        let has_parents = drafts.iter().any(|draft| draft.parent.api != first.parent.api);
        let has_kinds = drafts.iter().any(|draft| draft.target.kind().api != first.target.kind().api);
        let mut named = Vec::new();
        for draft in drafts {
            let parts = [
                Some(stem),
                has_parents.then_some(&*draft.parent.api.kind),
                has_kinds.then_some(&*draft.target.kind().api.kind),
            ];
            let wish = Vec::from_iter(parts.into_iter().flatten()).join("-");
            let numbered = (2..).map(|serial| label(&format!("{wish}-{serial}")));
            let name = [label(&wish)]
                .into_iter()
                .chain(numbered)
                .find(|name| !self.names.contains(name))
                .unwrap_or_default();
            self.names.insert(name.clone());
            named.push((name, draft));
        }
        Ok(named)
    }
}

/// A DNS label that is as near to the text as can be.
fn label(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = Vec::from_iter(words).join("-").to_lowercase();
    match name.get(..54).filter(|_| name.len() > 63) {
        Some(start) => format!("{}-{}", start.trim_end_matches('-'), short_sha256(text, 8)),
        None => name,
    }
}
