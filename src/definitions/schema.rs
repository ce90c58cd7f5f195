//! What users write under `companions`, `rules` and `defaults`. Doc comments become the reference.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Reference, field::Field};
use crate::{
    base::{ApiKind, GRANTS, QUOTA, Resource, Selector},
    cel::{Expression, Template, Text},
    model::{Mode, Permission},
};

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Definition {
    /// A DNS label, unique among the definitions. Its objects are marked with it.
    pub name: String,
    /// The kind of parent: a built-in one, `Namespace`, or one under `parents`.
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
    /// The roles that a computed `roleRef.name` may give. The chart lets Trellis bind these. For a role that another
    /// definition makes, give that definition's name, or the role's name with its `${…}`.
    #[serde(default)]
    pub bind: Vec<Text>,
    /// The namespaces that a computed `namespace` may give, besides the parent's own and its homes.
    #[serde(default)]
    pub namespaces: Vec<String>,
    /// The names of definitions whose objects are written before this one's, and deleted after them.
    #[serde(default)]
    pub after: Vec<String>,
    /// `false`: the object is written once, and is then the tenant's. It is not guarded, repaired or made again.
    #[serde(default = "yes")]
    pub repair: bool,
    /// `true`: others may add fields and list entries. Trellis keeps only its own right.
    #[serde(default)]
    pub shared: bool,
    /// `false`: do not hold the object against Kubernetes's schemas. For a kind or a field that is newer than Trellis.
    #[serde(default = "yes")]
    pub check_schema: bool,
    /// The object, with `${…}` in its values. If it names no namespace, it goes to each home.
    pub object: Option<Template>,
    /// In the place of `object`: existing objects to copy. A copy follows its source.
    pub copy: Option<Reference>,
    /// Additions to each of the parent's own Namespaces.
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
        let Some(object) = &self.object else { return self.copy.as_ref().map(Reference::api) };
        Some(ApiKind::new(object.get("apiVersion")?.literal()?, object.get("kind")?.literal()?))
    }

    /// Where the API server keeps that kind, as far as the configuration can say.
    pub(super) fn resource(&self) -> Option<Resource> {
        Some(Resource::new(
            self.kind()?,
            self.resource.as_deref().or(self.copy.as_ref().and_then(|copy| copy.resource.as_deref())),
        ))
    }

    /// Its `copy`, with what the definition's own keys say about the source.
    pub(super) fn source(&self) -> Option<Reference> {
        let mut source = self.copy.clone()?;
        source.resource = self.resource.clone().or(source.resource);
        if source.namespaces.is_empty() && source.into.is_none() {
            source.namespaces = self.namespaces.clone();
        }
        Some(source)
    }

    /// The `metadata.namespace` of its object.
    pub(super) fn namespace(&self) -> Option<&Template> {
        self.object.as_ref()?.get("metadata")?.get("namespace")
    }

    pub(super) fn makes_roles(&self) -> bool {
        self.kind().is_some_and(|kind| kind.is_grant() && !kind.is_binding())
    }

    /// The definitions among `all` whose roles its `bind` stands for.
    pub(super) fn bound_definitions<'a>(&self, all: &[&'a Self]) -> Vec<&'a Self> {
        let is_meant = |other: &Self| {
            self.bind.iter().any(|entry| entry.literal().is_none_or(|name| name == other.name))
        };
        all.iter()
            .copied()
            .filter(|other| is_meant(other) && other.parent == self.parent && other.makes_roles())
            .collect()
    }

    /// What the API server asks of whoever writes its object, besides the usual. `all` are its parent's definitions.
    pub(super) fn further_permissions(&self, all: &[&Self]) -> Vec<Permission> {
        let Some(resource) = self.resource() else { return Vec::new() };
        if resource.kind == QUOTA {
            return vec![Permission::status(&resource)];
        } else if !resource.kind.is_binding() {
            return self
                .makes_roles()
                .then(|| Permission::new(&["escalate"], &resource))
                .into_iter()
                .collect();
        }
        let literal = |key| self.role_ref()?.get(key)?.literal();
        let roles = GRANTS.iter().filter(|grant| !grant.kind.is_binding());
        let roles = roles.filter(|grant| literal("kind").is_none_or(|kind| grant.kind.kind == kind));
        let may_bind = roles.map(|roles| Permission::new(&["bind"], roles));
        // RBAC cannot match a computed name. Trellis may write any such role already, so this adds nothing.
        if !self.bound_definitions(all).is_empty() {
            return may_bind.collect();
        }
        let names = || self.bind.iter().filter_map(Text::literal).chain(literal("name"));
        may_bind.flat_map(|permission| names().map(move |name| permission.clone().named(name))).collect()
    }

    /// The `roleRef` of a RoleBinding or ClusterRoleBinding.
    pub(super) fn role_ref(&self) -> Option<&Template> {
        self.object.as_ref().filter(|_| self.kind().is_some_and(|kind| kind.is_grant()))?.get("roleRef")
    }

    /// Each expression, with its path inside the definition.
    pub(super) fn expressions(&self) -> Vec<(String, &Expression)> {
        let mut all = keyed([("when", &self.when), ("forEach", &self.for_each)]);
        all.extend(self.object.iter().flat_map(|object| object.expressions("object")));
        all.extend(self.copy.iter().flat_map(|copy| copy.expressions("copy.")));
        all.extend(
            self.bind.iter().flat_map(Text::expressions).map(|expression| ("bind".into(), expression)),
        );
        let additions = self.home.iter().flat_map(HomeMetadata::sections);
        all.extend(
            additions.flat_map(|(section, template)| template.expressions(&format!("home.{section}"))),
        );
        all
    }
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// A DNS label, unique among the rules. A refusal names it.
    pub name: String,
    /// The kind of parent: a built-in one, `Namespace`, or one under `parents`.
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
    pub message: Text,
    /// `Warn`: a parent that breaks it is admitted with a warning, and counted.
    #[serde(default)]
    pub mode: Mode,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct FieldDefault {
    /// What a message calls it. Without one, its place in the list.
    pub name: Option<String>,
    /// `false`: do not hold the field against the parent's schema. For a field that is newer than Trellis.
    #[serde(default = "yes")]
    pub check_schema: bool,
    /// The kind of parent: a built-in one, `Namespace`, or one under `parents`.
    pub parent: String,
    /// Only parents with these labels.
    #[serde(default)]
    pub selector: Selector,
    /// Only parents for which this CEL condition holds.
    pub when: Option<Expression>,
    /// A label, an annotation or another field, such as one under `spec`. `[*]` stands for every item of a list.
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
