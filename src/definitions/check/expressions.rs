//! Holds one expression against the place where it stands.

use crate::{
    base::{Problems, SECRET},
    cel::{Expression, FieldRead, Type, Variable},
    definitions::{Definitions, Reference, reader::Reads, view::SECRET_FIELDS},
    model::ParentKind,
};

const OF_REQUEST: [&str; 2] = ["operation", "userInfo"];

pub struct Site<'a> {
    /// The path of the definition, rule or default, and the key in it.
    pub entry: &'a str,
    pub key: &'a str,
    pub parent: Option<&'a ParentKind>,
    pub variables: &'a [Variable],
    /// Its value goes into a Secret's data.
    pub fills_secret: bool,
}

impl Definitions<'_> {
    pub(super) fn check_expression(self, site: &Site, expression: &Expression, problems: &mut Problems) {
        let (path, result) = (format!("{}.{}", site.entry, site.key), expression.result());
        let is_condition = site.key == "when" || site.key == "expression";
        problems.refuse_if(
            is_condition && !result.fits(Type::Bool),
            &path,
            format!("must give true or false, not a value of type {result}"),
        );
        let known = || site.variables.iter().map(|variable| variable.name()).collect::<Vec<_>>().join(", ");
        for variable in expression.variables().iter().filter(|variable| !site.variables.contains(variable)) {
            problems.add(&path, format!("`{}` does not exist here, only {}", variable.name(), known()));
        }
        let needs_home =
            !expression.reads(Variable::Home) && Reads::of([expression], self.inputs).has(Variable::Home);
        problems.refuse_if(
            needs_home && !site.variables.contains(&Variable::Home),
            &path,
            "reads an input that needs `home`, which does not exist here",
        );
        self.check_input_names(&path, expression, problems);
        if let Some(wrong) =
            expression.first_fields(Variable::Request).find(|field| !OF_REQUEST.contains(field))
        {
            problems.add(&path, format!("`request` has no {wrong:?}, only {}", OF_REQUEST.join(" and ")));
        }
        let leaks = !is_condition
            && !site.fills_secret
            && expression.fields().iter().any(|read| self.is_secret_value(read, site.parent));
        problems.refuse_if(
            leaks,
            &path,
            "reads a Secret's data, which may go only into the `data` or `stringData` of a Secret",
        );
    }

    /// Trellis fetches what an expression names, so the names must be written out.
    fn check_input_names(self, path: &str, expression: &Expression, problems: &mut Problems) {
        let mut reads =
            expression.fields().iter().filter(|read| read.variable == Variable::Inputs).peekable();
        let is_whole = expression.reads(Variable::Inputs) && reads.peek().is_none();
        let is_computed = reads.any(|read| read.steps.first() == Some(&None));
        problems.refuse_if(
            is_whole || is_computed,
            path,
            "must name the input, as in inputs.tiers or inputs.?tiers",
        );
        if let Some(wrong) =
            expression.first_fields(Variable::Inputs).find(|name| !self.inputs.contains_key(*name))
        {
            let advice = super::suggestion(wrong, self.inputs.keys().map(String::as_str));
            problems.add(path, format!("`inputs` declares no {wrong:?}{advice}"));
        }
    }

    /// This only gives the mistake a message. `view::Sight` is what keeps the values in.
    fn is_secret_value(self, read: &FieldRead, parent: Option<&ParentKind>) -> bool {
        let is_values = |step: Option<&Option<String>>| {
            step.and_then(Option::as_deref).is_some_and(|key| SECRET_FIELDS.contains(&key))
        };
        match (read.variable, read.steps.as_slice()) {
            (Variable::Object | Variable::OldObject, steps) => {
                parent.is_some_and(|kind| *kind.api() == SECRET) && is_values(steps.first())
            }
            (Variable::Inputs, [Some(name), rest @ ..]) => {
                self.inputs.get(name).is_some_and(Reference::is_secret)
                    && is_values(rest.iter().find(|step| step.is_some()))
            }
            _ => false,
        }
    }
}
