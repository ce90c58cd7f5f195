//! What users write under `companions`, `rules` and `defaults`. Doc comments become the reference.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::field::Field;
use crate::{
    base::{ApiKind, GRANTS, Resource, Selector},
    cel::{Expression, Template, Text, Variable},
    model::Permission,
};

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Definition {
    /// A DNS label, unique among the definitions. Its objects are marked with it.
    pub name: String,
    /// The kind of parent.
    pub parent: String,
    /// Only parents with these labels.
    #[serde(default)]
    pub selector: Selector,
    /// Only parents for which this CEL condition holds.
    pub when: Option<Expression>,
    /// A CEL list. The object is made once for each item, which expressions read as `item`.
    pub for_each: Option<Expression>,
    /// `false`: if the object cannot be derived or written, admit the parent with a warning and keep trying.
    #[serde(default = "yes")]
    pub required: bool,
    /// `true`: a grant (an RBAC object), too, is written at admission, before the parent is stored.
    #[serde(default)]
    pub before_storage: bool,
    /// `true`: it matches no parent any more, so its objects are pruned. Delete it once they are gone.
    #[serde(default)]
    pub retired: bool,
    /// `true`: objects that it no longer gives lose their marks and stay, instead of being pruned.
    #[serde(default)]
    pub keep: bool,
    /// Existing objects with these labels become the definition's, as if Trellis had made them: they are
    /// overwritten, and later deleted. `{}` takes any.
    pub adopt: Option<Selector>,
    /// The group of built-in companions whose place it takes, for the parents that it matches.
    #[serde(default)]
    pub replaces: Option<String>,
    /// `true`: the object has no namespace. Only `render` needs this, and only for a custom resource.
    #[serde(default)]
    pub cluster_scoped: bool,
    /// The kind's plural, for the chart's permissions, where it is irregular.
    pub resource: Option<String>,
    /// The roles that a computed `roleRef.name` may give. The chart lets Trellis bind these.
    #[serde(default)]
    pub bind: Vec<String>,
    /// `false`: do not hold the object against Kubernetes's schemas. For a kind or a field that is newer than Trellis.
    #[serde(default = "yes")]
    pub check_schema: bool,
    /// The object, with `${…}` in its values. If it is namespaced, it goes to the parent's home.
    pub object: Option<Template>,
    /// Additions to the parent's own Namespace.
    pub home: Option<HomeMetadata>,
}

fn yes() -> bool {
    true
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HomeMetadata {
    /// Labels, with `${…}` in their values.
    pub labels: Option<Template>,
    /// Annotations, with `${…}` in their values.
    pub annotations: Option<Template>,
}

impl HomeMetadata {
    pub(super) fn sections(&self) -> impl Iterator<Item = (&'static str, &Template)> {
        let sections = [("labels", &self.labels), ("annotations", &self.annotations)];
        sections.into_iter().filter_map(|(name, template)| Some((name, template.as_ref()?)))
    }
}

impl Definition {
    /// The kind of its object, if it has one.
    pub fn kind(&self) -> Option<ApiKind> {
        let object = self.object.as_ref()?;
        Some(ApiKind::new(object.get("apiVersion")?.literal()?, object.get("kind")?.literal()?))
    }

    /// Where the API server keeps that kind, as far as the configuration can say.
    pub(super) fn resource(&self) -> Option<Resource> {
        let kind = self.kind()?;
        Some(Resource { plural: self.resource.clone().unwrap_or_else(|| kind.usual_plural()).into(), kind })
    }

    /// What the API server asks of whoever writes its role or its binding.
    pub(super) fn grant_permissions(&self) -> Vec<Permission> {
        let Some(role) = self.role_ref() else {
            let role = self.resource().filter(|resource| resource.kind.is_grant());
            return role.iter().map(|role| Permission::new(&["escalate"], role)).collect();
        };
        let literal = |key| role.get(key).and_then(Template::literal);
        let roles = GRANTS.iter().filter(|grant| grant.kind.kind.ends_with("Role"));
        let roles = roles.filter(|grant| literal("kind").is_none_or(|kind| grant.kind.kind == kind));
        let names = || self.bind.iter().map(String::as_str).chain(literal("name"));
        roles.flat_map(|roles| names().map(|name| Permission::new(&["bind"], roles).named(name))).collect()
    }

    /// The `roleRef` of a RoleBinding or ClusterRoleBinding.
    pub(super) fn role_ref(&self) -> Option<&Template> {
        self.object.as_ref().filter(|_| self.kind().is_some_and(|kind| kind.is_grant()))?.get("roleRef")
    }

    /// Each expression, with its path inside the definition.
    pub(super) fn expressions(&self) -> Vec<(String, &Expression)> {
        let mut all = keyed([("when", &self.when), ("forEach", &self.for_each)]);
        all.extend(self.object.iter().flat_map(|object| object.expressions("object")));
        let additions = self.home.iter().flat_map(HomeMetadata::sections);
        all.extend(
            additions.flat_map(|(section, template)| template.expressions(&format!("home.{section}"))),
        );
        all
    }

    /// The variable can end up in what the definition gives.
    pub(super) fn gives(&self, variable: Variable) -> bool {
        let additions = self.home.iter().flat_map(HomeMetadata::sections).map(|(_, template)| template);
        self.for_each.iter().any(|list| list.reads(variable))
            || self.object.iter().chain(additions).any(|template| template.reads(variable))
    }
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// A DNS label, unique among the rules. A refusal names it.
    pub name: String,
    /// The kind of parent.
    pub parent: String,
    /// Only parents with these labels.
    #[serde(default)]
    pub selector: Selector,
    /// Only parents for which this CEL condition holds.
    pub when: Option<Expression>,
    /// A CEL condition that a valid parent meets. On an update, `oldObject` is the stored parent; else null.
    pub expression: Expression,
    /// The field that a violation points to, such as `spec.purpose` or `metadata.labels[example.com/team]`.
    pub field: Field,
    /// What is wrong, and what would be right. It may hold `${…}`.
    #[schemars(with = "String")]
    pub message: Text,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct FieldDefault {
    /// What a message calls it. Without one, its place in the list.
    pub name: Option<String>,
    /// `false`: do not hold the field against the parent's schema. For a field that is newer than Trellis.
    #[serde(default = "yes")]
    pub check_schema: bool,
    /// The kind of parent.
    pub parent: String,
    /// Only parents with these labels.
    #[serde(default)]
    pub selector: Selector,
    /// Only parents for which this CEL condition holds.
    pub when: Option<Expression>,
    /// A label, an annotation or a field under `spec`. `[*]` stands for every item of a list.
    pub field: Field,
    /// What the field gets if the client left it out. It may hold `${…}`.
    pub value: Template,
}

impl Rule {
    pub(super) fn expressions(&self) -> Vec<(String, &Expression)> {
        let mut all = keyed([("when", &self.when)]);
        all.push(("expression".into(), &self.expression));
        all.extend(self.message.expressions().map(|expression| ("message".into(), expression)));
        all
    }
}

impl FieldDefault {
    pub(super) fn expressions(&self) -> Vec<(String, &Expression)> {
        [keyed([("when", &self.when)]), self.value.expressions("value")].concat()
    }
}

fn keyed<'a, const N: usize>(keys: [(&str, &'a Option<Expression>); N]) -> Vec<(String, &'a Expression)> {
    keys.into_iter().filter_map(|(key, expression)| Some((key.into(), expression.as_ref()?))).collect()
}
