//! Waiting until the API server acts on what it has stored.
//!
//! Its admission and authorization read caches that lag. Each cache sees changes in order, so once
//! it acts on a marker that was written last, it acts on everything before.

use serde_json::{Value, json};

use super::{
    ADMISSION_POLICY, ADMISSION_POLICY_BINDING, CLUSTER_ROLE, CLUSTER_ROLE_BINDING, CONFIG_MAP, Cluster,
    Kind, MUTATING_WEBHOOKS, ROLE, ROLE_BINDING, VALIDATING_WEBHOOKS, eventually,
    fixtures::{binding, object, with},
    path_of,
};

impl Cluster {
    /// Waits until every change so far to RBAC, registrations and admission policies is in force.
    pub fn settle(&self) {
        self.settle_policies();
        self.settle_webhooks();
        self.settle_rbac();
    }

    pub fn settle_webhooks(&self) {
        for kind in [MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS] {
            let name = self.marker_name();
            // The Service does not exist, so the call fails inside the API server.
            let webhook = json!({
                "name": format!("{name}.example.com"),
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "clientConfig": {"service": {"namespace": "default", "name": name}},
                "objectSelector": {"matchLabels": {"marker": name}},
                "rules": [config_map_rule()],
            });
            self.await_refusal(&name, &[with(object(kind, None, &name), json!({"webhooks": [webhook]}))]);
        }
    }

    pub fn settle_policies(&self) {
        let name = self.marker_name();
        let matches = json!({"objectSelector": {"matchLabels": {"marker": name}}, "resourceRules": [config_map_rule()]});
        self.await_refusal(&name, &policy(&name, matches, "false"));
    }

    pub fn settle_rbac(&self) {
        for (role, role_binding, namespace) in
            [(CLUSTER_ROLE, CLUSTER_ROLE_BINDING, None), (ROLE, ROLE_BINDING, Some("default"))]
        {
            let name = self.marker_name();
            let rules = json!({"rules": [{"apiGroups": [""], "resources": ["markers"], "verbs": ["get"]}]});
            let markers = [
                with(object(role, namespace, &name), rules),
                binding(role_binding, namespace, role, &name, &name),
            ];
            self.await_markers(&markers, &|| {
                self.as_user(&name).may(json!({"namespace": namespace, "resource": "markers", "verb": "get"}))
            });
        }
    }

    /// Gives a user RBAC `rules`, in one namespace or in all, and waits until they hold.
    pub fn grant(&self, user: &str, namespace: Option<&str>, rules: Value) {
        let name = format!("granted-{}", self.serial());
        self.create(&with(object(CLUSTER_ROLE, None, &name), json!({"rules": rules}))).ok();
        self.bind(user, namespace, &name);
    }

    /// Gives a user a ClusterRole, in one namespace or in all, and waits until it holds.
    pub fn bind(&self, user: &str, namespace: Option<&str>, role: &str) {
        let kind = if namespace.is_some() { ROLE_BINDING } else { CLUSTER_ROLE_BINDING };
        self.create(&binding(kind, namespace, CLUSTER_ROLE, role, user)).ok();
        self.settle_rbac();
    }

    /// Refuses to create objects of `kind` with the label `refuse`, after Trellis has admitted them.
    /// It is another webhook, whose call fails. Delete `VALIDATING_WEBHOOKS.named(..)` of the result to stop.
    pub fn refuse_labelled(&self, kind: Kind) -> String {
        self.refuse(
            kind,
            json!({"objectSelector": {"matchExpressions": [{"key": "refuse", "operator": "Exists"}]}}),
        )
    }

    /// The same for the objects that these `selectors` of a webhook pick.
    pub fn refuse(&self, kind: Kind, selectors: Value) -> String {
        let name = format!("refuser-{}", self.serial());
        let group = kind.api_version.split_once('/').map_or("", |(group, _)| group);
        let webhook = json!({
            "name": "refuser.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"service": {"namespace": "default", "name": name}},
            "rules": [{"apiGroups": [group], "apiVersions": ["*"], "resources": [kind.plural], "operations": ["CREATE"]}],
        });
        self.create(&with(
            object(VALIDATING_WEBHOOKS, None, &name),
            json!({"webhooks": [with(webhook, selectors)]}),
        ))
        .ok();
        self.settle_webhooks();
        name
    }

    fn marker_name(&self) -> String {
        format!("marker-{}", self.serial())
    }

    fn await_refusal(&self, name: &str, markers: &[Value]) {
        let probe = with(
            object(CONFIG_MAP, Some("default"), "probe"),
            json!({"metadata": {"labels": {"marker": name}}}),
        );
        self.await_markers(markers, &|| self.dry_run().create(&probe).message().contains(name));
    }

    fn await_markers(&self, markers: &[Value], in_force: &dyn Fn() -> bool) {
        for marker in markers {
            self.create(marker).ok();
        }
        eventually(&format!("the API server acts on a new {}", markers[0]["kind"]), in_force);
        for marker in markers {
            self.delete(path_of(marker)).ok();
        }
    }
}

fn config_map_rule() -> Value {
    json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]})
}

fn policy(name: &str, matches: Value, expression: &str) -> [Value; 2] {
    let policy = json!({"spec": {"matchConstraints": matches, "validations": [{"expression": expression}]}});
    let binding = json!({"spec": {"policyName": name, "validationActions": ["Deny"]}});
    [
        with(object(ADMISSION_POLICY, None, name), policy),
        with(object(ADMISSION_POLICY_BINDING, None, name), binding),
    ]
}
