//! Holds what users wrote against schemas: each object against its kind's, and each field that an expression
//! reads or a default sets against the parent's.

use serde_json::Value;

use super::{
    Definitions, Reference,
    field::Step,
    parents::FailurePolicy,
    schema::{Definition, FieldDefault},
    view::METADATA,
};
use crate::{
    base::{
        ApiKind, Problems, closest,
        openapi::{self, Mistake, Schema},
    },
    cel::{Expression, Text, Variable},
    model::Catalog,
};

/// Gives the schema of a custom kind, where one is at hand.
pub type CustomSchemas<'a> = &'a dyn Fn(&ApiKind) -> Option<Value>;

/// A new node writes these before it can run a Pod.
const NEEDED_BY_NODES: [&str; 3] =
    ["Node", "CSINode.storage.k8s.io", "CertificateSigningRequest.certificates.k8s.io"];

#[derive(Default)]
pub struct Findings {
    pub errors: Problems,
    pub warnings: Problems,
}

impl Definitions<'_> {
    pub fn conformity(self, catalog: &Catalog, custom: CustomSchemas) -> Findings {
        let mut findings = Findings::default();
        for kind in &catalog.kinds {
            if !kind.is_declared() && self.named_parents().all(|parent| parent != kind.id) {
                continue;
            }
            let known = custom(kind.api()).or_else(|| kind.own_policy.schema());
            let schema = known.as_ref().map(Schema).or_else(|| openapi::of_kubernetes(kind.api()).ok()?);
            for (index, parent) in self.parents.iter().enumerate().filter(|(_, one)| one.kind == kind.id) {
                let homes = parent.homes.iter().map(|homes| ("homes".into(), homes));
                findings.check_reads(&format!("parents[{index}]"), homes.collect(), schema);
                findings.warnings.refuse_if(
                    NEEDED_BY_NODES.contains(&parent.kind.as_str()) && parent.failure_policy == FailurePolicy::Fail,
                    &format!("parents[{index}].kind"),
                    "while Trellis is down no node could join, and Trellis may need one to start: set `failurePolicy: Ignore`",
                );
            }
            for (index, definition) in
                self.companions.iter().enumerate().filter(|(_, one)| one.parent == kind.id)
            {
                let path = format!("companions[{index}]");
                findings.check_reads(&path, definition.expressions(), schema);
                findings.check_object(&path, definition, custom);
            }
            for (index, rule) in self.rules.iter().enumerate().filter(|(_, one)| one.parent == kind.id) {
                findings.check_reads(&format!("rules[{index}]"), rule.expressions(), schema);
            }
            for (index, default) in self.defaults.iter().enumerate().filter(|(_, one)| one.parent == kind.id)
            {
                let path = format!("defaults[{index}]");
                findings.check_reads(&path, default.expressions(), schema);
                schema.into_iter().for_each(|schema| findings.check_default(&path, default, schema));
            }
        }
        let copies = self.companions.iter().enumerate().filter(|(_, one)| one.check_schema && !one.retired);
        let copies =
            copies.filter_map(|(index, one)| Some((format!("companions[{index}].copy"), one.copy.as_ref()?)));
        for (path, reference) in
            self.inputs.iter().map(|(name, input)| (format!("inputs.{name}"), input)).chain(copies)
        {
            findings.check_reference(&path, reference);
        }
        findings
    }
}

/// The mistakes in an object of a definition. `custom` is the schema of its kind, if that is no kind of Kubernetes.
pub fn mistakes(kind: &ApiKind, object: &Value, custom: Option<Schema>) -> Vec<Mistake> {
    match custom.map_or_else(|| openapi::of_kubernetes(kind), |schema| Ok(Some(schema))) {
        Ok(schema) => schema.map(|schema| schema.mistakes(object)).unwrap_or_default(),
        Err(mistake) => vec![mistake],
    }
}

/// The schema at the end of the steps. An error has the path up to the step that leads nowhere.
fn follow<'a, 's>(
    schema: Schema<'a>,
    steps: impl Iterator<Item = Option<&'s str>>,
) -> Result<Option<Schema<'a>>, Mistake> {
    let (mut at, mut path) = (schema, String::new());
    for step in steps {
        path += &step.map_or("[*]".into(), |key| format!(".{key}"));
        match at.child(step) {
            Ok(Some(child)) => at = child,
            Ok(None) => return Ok(None),
            Err(message) => return Err(Mistake { path, message }),
        }
    }
    Ok(Some(at))
}

/// Tells how to get past a schema that is older than the cluster's.
fn with_way_out(message: String) -> String {
    let may_be_newer = message.starts_with("unknown field") || message.starts_with(openapi::RELEASE);
    match may_be_newer {
        true => format!("{message} (if your cluster has it, set `checkSchema: false`)"),
        false => message,
    }
}

impl Findings {
    fn check_reference(&mut self, path: &str, reference: &Reference) {
        if let Err(Mistake { path: key, message }) = openapi::of_kubernetes(&reference.api()) {
            self.warnings.add(&format!("{path}.{key}"), message);
        }
        let is_free = |name: &Text| name.whole().is_some_and(|name| name.reads(Variable::Object));
        let is_central = reference.namespace.as_ref().is_some_and(|namespace| namespace.literal().is_some())
            || !reference.namespaces.is_empty();
        self.warnings.refuse_if(
            reference.is_secret() && is_central && reference.selector.is_none() && reference.name.as_ref().is_some_and(is_free),
            &format!("{path}.name"),
            "a tenant can choose any Secret of that namespace: add a `selector`, or begin the name with a fixed text",
        );
    }

    fn check_object(&mut self, path: &str, definition: &Definition, custom: CustomSchemas) {
        let Some((object, kind)) = definition.object.as_ref().zip(definition.kind()) else { return };
        // A retired definition only prunes, so its kind may be one that is gone.
        if definition.check_schema && !definition.retired {
            for mistake in mistakes(&kind, &object.outline(), custom(&kind).as_ref().map(Schema)) {
                self.errors.add(&format!("{path}.object.{}", mistake.path), with_way_out(mistake.message));
            }
        }
        for (path, text) in object.texts(&format!("{path}.object")) {
            let mut variables =
                text.source().split("{{").skip(1).map(|rest| rest.split("}}").next().unwrap_or_default());
            let is_kyvernos =
                variables.any(|inside| inside.contains("request.") || inside.trim().starts_with("element"));
            self.warnings.refuse_if(
                is_kyvernos,
                &path,
                "Kyverno's {{ … }} stays as it is written here: write ${…}, as in ${object.metadata.name}",
            );
        }
    }

    fn check_default(&mut self, path: &str, default: &FieldDefault, parent: Schema) {
        let steps = default
            .field
            .steps
            .iter()
            .map(|step| if let Step::Key(key) = step { Some(key.as_str()) } else { None });
        if !default.check_schema || default.field.text.starts_with("metadata") {
            return;
        }
        let mut mistakes = Vec::new();
        match follow(parent, steps) {
            Ok(field) => field
                .into_iter()
                .for_each(|field| field.check(&default.value.outline(), "value", &mut mistakes)),
            Err(Mistake { path, message }) => {
                let message =
                    format!("the API server would drop {}: {message}", path.trim_start_matches('.'));
                mistakes.push(Mistake {
                    path: "field".into(),
                    message: format!("{message} (if your cluster has it, set `checkSchema: false`)"),
                });
            }
        }
        mistakes
            .into_iter()
            .for_each(|mistake| self.errors.add(&format!("{path}.{}", mistake.path), mistake.message));
    }

    fn check_reads(&mut self, entry: &str, expressions: Vec<(String, &Expression)>, parent: Option<Schema>) {
        for (key, expression) in expressions {
            let mut reads = expression
                .fields()
                .iter()
                .filter(|read| matches!(read.variable, Variable::Object | Variable::OldObject));
            let found = reads.find_map(|read| Some((read.variable, misread(&read.steps, parent)?)));
            if let Some((variable, (is_certain, Mistake { path, message }))) = found {
                let problems = if is_certain { &mut self.errors } else { &mut self.warnings };
                let message =
                    message.replace("remove it, or check its indentation", "the parent's schema lacks it");
                problems.add(&format!("{entry}.{key}"), format!("{}{path}: {message}", variable.name()));
            }
        }
    }
}

/// What is wrong with reading this field of the parent, and whether no newer schema could make it right.
fn misread(steps: &[Option<String>], parent: Option<Schema>) -> Option<(bool, Mistake)> {
    let mistake = |path: String, key, known: &[&'static str]| Mistake {
        path,
        message: openapi::unknown_field(key, known.iter().copied()),
    };
    match steps {
        [Some(first), Some(key), ..] if first == "metadata" && !METADATA.contains(&key.as_str()) => {
            let path = format!(".metadata.{key}");
            let unseen = || Mistake {
                path: path.clone(),
                message: format!("expressions see only {}", METADATA.join(", ")),
            };
            Some((
                true,
                closest(key, METADATA.into_iter())
                    .map_or_else(unseen, |_| mistake(path.clone(), key, &METADATA)),
            ))
        }
        [Some(first), ..] if matches!(first.as_str(), "metadata" | "apiVersion" | "kind") => None,
        [Some(first)]
            if closest(first, ["metadata"].into_iter()).is_some()
                && parent.is_none_or(|parent| !matches!(parent.child(Some(first)), Ok(Some(_)))) =>
        {
            Some((parent.is_some(), mistake(format!(".{first}"), first, &["metadata"])))
        }
        _ => follow(parent?, steps.iter().map(Option::as_deref))
            .err()
            .map(|found| (steps.len() == 1 && found.message.contains("did you mean"), found)),
    }
}
