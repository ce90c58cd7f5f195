//! Finding the Project that owns a namespace.

use serde_json::json;

use super::{
    PROJECT,
    companions::{NAME, namespace_of},
};
use crate::{
    base::{NAMESPACE, Object},
    builtin::Settings,
    model::{Answer, Inputs, Question},
};

pub fn question(namespace: &str) -> Question {
    Question::Indexed(PROJECT, namespace.into())
}

/// The name that the cache suggests, unless it has none or several.
pub fn suggestion<'a>(namespace: &str, inputs: &'a Inputs) -> Option<&'a str> {
    let [only] = inputs.select(question(namespace))? else { return None };
    Some(only)
}

/// Tries the cache's suggestion, and then the Namespace's label or the name that the default would give.
/// Without `derive`, Trellis may not read Namespaces.
pub fn project_of<'a>(namespace: &str, inputs: &'a Inputs, settings: &Settings) -> Answer<'a> {
    let named = |name: &str| match inputs.get(&PROJECT.named(None, name)) {
        Answer::Found(project) if namespace_of(project).unwrap_or_default() != namespace => Answer::Absent,
        answer => answer,
    };
    let suggested = suggestion(namespace, inputs).map_or(Answer::Absent, named);
    if !inputs.has_answer(&question(namespace)) {
        return Answer::NotFetched;
    } else if suggested != Answer::Absent {
        return suggested;
    }
    let labelled = match settings.derive.then(|| inputs.get(&NAMESPACE.named(None, namespace))) {
        Some(Answer::NotFetched) => return Answer::NotFetched,
        found => found.and_then(Answer::found).and_then(|found| found.label(NAME)),
    };
    named(labelled.unwrap_or(namespace.strip_prefix("garden-").unwrap_or(namespace)))
}

/// Where there is no cluster to ask: says that the Project `name` owns `namespace`.
pub fn assume(namespace: &str, name: &str, inputs: &mut Inputs) {
    inputs.answer_selection(question(namespace), vec![name.into()]);
    inputs.add(PROJECT.object(None, name, json!({"spec": {"namespace": namespace}})));
}
