//! A GeneratingPolicy.

mod expression;
mod template;

use std::collections::BTreeMap;

use cel_core::{BinaryOp, Expr, SpannedExpr};
use serde_json::Value;

use self::expression::{as_call, as_name, as_variable, parse};
use super::{
    Translated,
    definition::{Content, Draft, MAX_PER_RULE, Target, Trigger, check_operations},
    kinds::{Kind, Kinds},
    logic, only_keys,
    scope::Scope,
    strings,
    term::{Shape, Term},
};
use crate::base::{ApiKind, NAMESPACE, Object, Quoted};

/// Each variable may wrap the one before it, so this bounds the depth of a value.
const MAX_VARIABLES: usize = 200;
const OF_SPEC: [&str; 8] = [
    "evaluation",
    "matchConstraints",
    "matchConditions",
    "variables",
    "generate",
    "webhookConfiguration",
    "useServerSideApply",
    "auditAnnotations",
];

pub fn trigger_kinds(known: &Kinds, policy: &Value) -> Translated<Vec<Kind>> {
    let mut found: Vec<Kind> = Vec::new();
    for rule in policy.items("/spec/matchConstraints/resourceRules") {
        let version = strings(&rule["apiVersions"])?.first().copied().unwrap_or("*");
        let (groups, plurals) = (strings(&rule["apiGroups"])?, strings(&rule["resources"])?);
        for plural in plurals {
            // Not every listed group has every listed resource.
            let kinds: Vec<_> =
                groups.iter().map(|group| known.by_plural(group, version, plural, policy)).collect();
            let is_certain = |kind: &Kind| kind.is_namespaced.is_some();
            let has_certain = kinds.iter().flatten().any(is_certain);
            for kind in kinds.into_iter().filter(|kind| !has_certain || kind.as_ref().is_ok_and(is_certain)) {
                let kind = kind?;
                found.extend(found.iter().all(|other| other.api != kind.api).then_some(kind));
            }
        }
    }
    Ok(found)
}

pub fn translate(scope: &mut Scope) -> Translated<Vec<Draft>> {
    let spec = &scope.policy["spec"];
    only_keys("spec", spec, &OF_SPEC)?;
    if spec.items("/variables").len() > MAX_VARIABLES {
        return Err(format!("it has more than {MAX_VARIABLES} variables").into());
    }
    scope.variables.insert("object".into(), Ok(scope.object()));
    scope.variables.insert("request".into(), Ok(Term::code("request", Shape::Request)));
    let mut trees = BTreeMap::new();
    for variable in spec.items("/variables") {
        let (name, tree) = (variable.text("/name").unwrap_or(""), tree_of(variable)?);
        let term = expression::translate(scope, &tree)
            .map_err(|reason| format!("variable {}: {reason}", Quoted(name)).into());
        scope.variables.insert(format!("variables.{name}"), term);
        trees.insert(name, tree);
    }
    let trigger = trigger(scope, spec)?;
    let mut walk = Walk { trees: &trees, targets: Vec::new(), steps: 0 };
    for entry in spec.items("/generate") {
        let Some(written) = entry.get("template") else {
            walk.action(scope, &tree_of(entry)?, &Place { when: true.into(), for_each: None })?;
            continue;
        };
        for object in template::objects(scope, written)? {
            let namespace = object.get("metadata").and_then(|metadata| metadata.get("namespace")).cloned();
            walk.targets.push(Target::new(namespace, content(scope, &object)?));
        }
    }
    let is_on = |key: &str| spec["evaluation"][key]["enabled"] == true;
    let draft = |target| Draft::new(scope, &trigger, target, is_on("synchronize"), is_on("generateExisting"));
    walk.targets.into_iter().map(draft).collect()
}

fn tree_of(entry: &Value) -> Translated<SpannedExpr> {
    parse(entry.text("/expression").ok_or("an entry has no expression")?)
}

fn trigger(scope: &mut Scope, spec: &Value) -> Translated<Trigger> {
    let constraints = &spec["matchConstraints"];
    let keys =
        ["resourceRules", "excludeResourceRules", "objectSelector", "namespaceSelector", "matchPolicy"];
    only_keys("matchConstraints", constraints, &keys)?;
    let mut conditions = vec![
        covered(scope, constraints.items("/resourceRules"))?,
        logic::not(&covered(scope, constraints.items("/excludeResourceRules"))?),
    ];
    // As in Kubernetes, it does not narrow other cluster-scoped kinds.
    let of_namespace = logic::selector(&constraints["namespaceSelector"])?;
    if !of_namespace.is_empty()
        && (scope.trigger.is_namespaced != Some(false) || scope.trigger.api == NAMESPACE)
    {
        conditions.push(logic::selects(
            &of_namespace,
            &scope.namespace_object()?.field("metadata").field("labels"),
        ));
    }
    for condition in spec.items("/matchConditions") {
        conditions.push(expression::translate(scope, &tree_of(condition)?)?);
    }
    Ok(Trigger { selector: logic::selector(&constraints["objectSelector"])?, when: logic::all(conditions) })
}

/// The condition on which one of these resource rules covers the trigger.
fn covered(scope: &Scope, rules: &[Value]) -> Translated<Term> {
    let mut conditions = Vec::new();
    for rule in rules {
        let lists = |key: &str, wanted: &str| {
            strings(&rule[key]).map(|all| all.contains(&wanted) || all.contains(&"*"))
        };
        if lists("apiGroups", scope.trigger.api.group())? && lists("resources", &scope.trigger.plural)? {
            check_operations(&strings(&rule["operations"])?)?;
            let names = strings(&rule["resourceNames"])?;
            conditions.push(if names.is_empty() {
                true.into()
            } else {
                logic::matches_any(&scope.metadata("name"), &names)
            });
        }
    }
    Ok(logic::any(conditions))
}

/// What the expressions around a call of `generator.Apply` say.
#[derive(Clone)]
struct Place {
    when: Term,
    for_each: Option<Term>,
}

impl Place {
    fn only_if(&self, condition: Term) -> Self {
        match &self.for_each {
            Some(list) if condition.reads("item") => {
                let list =
                    logic::over(list, "filter", &Term::code("item", Shape::Unknown), &condition, Shape::List);
                Self { when: self.when.clone(), for_each: Some(list) }
            }
            _ => Self { when: logic::all([self.when.clone(), condition]), ..self.clone() },
        }
    }
}

/// Finds the objects that an expression applies.
struct Walk<'w> {
    trees: &'w BTreeMap<&'w str, SpannedExpr>,
    targets: Vec<Target>,
    steps: usize,
}

impl Walk<'_> {
    fn step(&mut self) -> Translated<()> {
        self.steps += 1;
        if self.steps > 10 * MAX_PER_RULE { Err("its expressions are too large".into()) } else { Ok(()) }
    }

    fn action(&mut self, scope: &mut Scope, tree: &SpannedExpr, place: &Place) -> Translated<()> {
        self.step()?;
        match (&tree.node, as_call(tree)) {
            (Expr::Bool(_), _) => Ok(()),
            (Expr::Binary { op: BinaryOp::And, left, right }, _) if left.node != Expr::Bool(false) => {
                self.action(scope, left, place)?;
                self.action(scope, right, place)
            }
            (Expr::Ternary { cond, then_expr, else_expr }, _) => {
                let condition = expression::translate(scope, cond)?;
                self.action(scope, then_expr, &place.only_if(condition.clone()))?;
                self.action(scope, else_expr, &place.only_if(logic::not(&condition)))
            }
            (_, Some((Some(receiver), "Apply" | "apply", [namespace, objects])))
                if as_name(receiver) == Some("generator") =>
            {
                let namespace = expression::translate(scope, namespace)?;
                self.objects(scope, objects, &namespace, place)
            }
            (_, Some((Some(list), "all", [variable, body]))) => {
                self.repeat(scope, list, variable, place, |walk, scope, place| {
                    walk.action(scope, body, place)
                })
            }
            _ => Err("only generator.Apply is translated, alone or within all(), && and ? :".into()),
        }
    }

    fn objects(
        &mut self,
        scope: &mut Scope,
        tree: &SpannedExpr,
        namespace: &Term,
        place: &Place,
    ) -> Translated<()> {
        self.step()?;
        if let Some(tree) = as_variable(tree).and_then(|name| self.trees.get(name)) {
            return self.objects(scope, tree, namespace, place);
        }
        match (&tree.node, as_call(tree)) {
            (_, Some((None, "dyn", [inner]))) => self.objects(scope, inner, namespace, place),
            (Expr::Binary { op: BinaryOp::Add, left, right }, _) => {
                self.objects(scope, left, namespace, place)?;
                self.objects(scope, right, namespace, place)
            }
            (Expr::Ternary { cond, then_expr, else_expr }, _) => {
                let condition = expression::translate(scope, cond)?;
                self.objects(scope, then_expr, namespace, &place.only_if(condition.clone()))?;
                self.objects(scope, else_expr, namespace, &place.only_if(logic::not(&condition)))
            }
            (_, Some((Some(list), "map", [variable, body]))) => {
                self.repeat(scope, list, variable, place, |walk, scope, place| {
                    let object = expression::translate(scope, body)?;
                    walk.add(scope, &object, namespace, place)
                })
            }
            _ => match expression::translate(scope, tree)? {
                Term::List(objects) => {
                    objects.iter().try_for_each(|object| self.add(scope, object, namespace, place))
                }
                other => self.add(scope, &other, namespace, place),
            },
        }
    }

    /// A list that is written out gives a definition for each item, since each may have its own namespace.
    fn repeat(
        &mut self,
        scope: &mut Scope,
        list: &SpannedExpr,
        variable: &SpannedExpr,
        place: &Place,
        body: impl Fn(&mut Self, &mut Scope, &Place) -> Translated<()>,
    ) -> Translated<()> {
        let name = as_name(variable).ok_or("a macro's variable must be a plain name")?;
        let (items, place) = match expression::translate(scope, list)? {
            Term::List(items) => (items, place.clone()),
            _ if place.for_each.is_some() => {
                return Err("it nests loops, and a definition has one forEach".into());
            }
            list => {
                (vec![Term::code("item", Shape::Unknown)], Place { for_each: Some(list), ..place.clone() })
            }
        };
        let outer = scope.variables.remove(name);
        for item in items {
            self.step()?;
            scope.variables.insert(name.into(), Ok(item));
            body(self, scope, &place)?;
        }
        scope.variables.remove(name);
        scope.variables.extend(outer.map(|outer| (name.to_owned(), outer)));
        Ok(())
    }

    fn add(&mut self, scope: &Scope, object: &Term, namespace: &Term, place: &Place) -> Translated<()> {
        self.step()?;
        let Place { when, for_each } = place.clone();
        let namespace = Some(namespace.clone()).filter(|namespace| namespace.literal() != Some(""));
        self.targets.push(Target { when, for_each, namespace, content: content(scope, object)? });
        Ok(())
    }
}

fn content(scope: &Scope, object: &Term) -> Translated<Content> {
    if let Some(source) = scope.lookup_of(object.get("items").unwrap_or(object)) {
        return Ok(Content::Copy { source, name: None });
    }
    let literal = |key| object.get(key).and_then(Term::literal);
    match (object, literal("apiVersion").zip(literal("kind"))) {
        (Term::Map(fields), Some((version, kind))) => Ok(Content::Object {
            kind: scope.kinds.exact(ApiKind::new(version, kind)),
            fields: fields.clone(),
        }),
        _ => {
            Err("it applies an object that is neither written out with its kind nor fetched as it is".into())
        }
    }
}
