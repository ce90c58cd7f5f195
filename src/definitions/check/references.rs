//! Mistakes in `inputs` and in `copy`.

use super::{check_kind, check_namespaces, check_selector, expressions::Site, in_a_circle};
use crate::{
    base::{Problems, names},
    cel::{Text, Variable},
    definitions::{Definitions, Reference, placement},
};

impl Definitions<'_> {
    pub(super) fn check_inputs(self, problems: &mut Problems) {
        let variables = &[Variable::Object, Variable::Home, Variable::Creator, Variable::Inputs];
        for (name, input) in self.inputs {
            let path = format!("inputs.{name}");
            problems.refuse_if(
                name.is_empty() || !names::is_made_of(name, "-_"),
                &path,
                "the name may have only letters, digits, '_' and '-'",
            );
            check_reference(&path, input, problems);
            for (key, _) in input.texts().filter(|(key, _)| ["as", "into"].contains(key)) {
                problems.add(&format!("{path}.{key}"), "is only for `copy`");
            }
            for (key, expression) in input.expressions("") {
                self.check_expression(
                    &Site { entry: &path, key: &key, parent: None, variables, fills_secret: false },
                    expression,
                    problems,
                );
            }
        }
        let needs = self.inputs.iter().map(|(name, input)| {
            let expressions = input.texts().flat_map(|(_, text)| text.expressions());
            (name.as_str(), expressions.flat_map(|one| one.first_fields(Variable::Inputs)).collect())
        });
        if let Some(name) = in_a_circle(needs.collect()) {
            problems.add(&format!("inputs.{name}"), "needs itself, by way of the inputs that it reads");
        }
    }
}

pub(super) fn check_copy(path: &str, copy: &Reference, problems: &mut Problems) {
    check_reference(path, copy, problems);
    problems.refuse_if(
        copy.r#as.is_some() && copy.name.is_none(),
        &format!("{path}.as"),
        "needs `name`: copies by selector keep their names",
    );
    if let Some(name) = copy.r#as.as_ref().and_then(Text::literal) {
        problems.check(&format!("{path}.as"), placement::check_name(&copy.api(), name));
    }
    if let Some(namespace) = copy.into.as_ref().and_then(Text::literal) {
        problems.format(&format!("{path}.into"), namespace, &names::LABEL);
    }
}

fn check_reference(path: &str, reference: &Reference, problems: &mut Problems) {
    let (at, kind) = (|key: &str| format!("{path}.{key}"), reference.api());
    check_kind(path, &kind, problems);
    reference.resource.iter().for_each(|resource| problems.format(&at("resource"), resource, &names::LABEL));
    reference.selector.iter().for_each(|selector| check_selector(&at("selector"), selector, problems));
    problems.refuse_if(
        reference.name.is_none() && reference.selector.is_none(),
        path,
        "needs `name` or `selector`",
    );
    if let Some(name) = reference.name.as_ref().and_then(Text::literal) {
        problems.check(&at("name"), placement::check_name(&kind, name));
    }
    check_namespaces(path, &reference.namespaces, problems);
    match &reference.namespace {
        None => problems.refuse_if(
            kind.is_of_kubernetes() && !kind.is_cluster_scoped(),
            &at("namespace"),
            "is required",
        ),
        Some(_) if kind.is_cluster_scoped() => {
            problems.add(&at("namespace"), format!("a {} has none: remove this", kind.kind))
        }
        Some(text) => text
            .literal()
            .into_iter()
            .for_each(|namespace| problems.format(&at("namespace"), namespace, &names::LABEL)),
    }
}
