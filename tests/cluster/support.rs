//! Reading Trellis's marks, conditions and traces.

use serde_json::{Value, json};

use crate::harness::{fixtures::with, *};

pub const POLICY: &str = "allow-from-same-namespace-and-ingress";
pub const FINALIZER: &str = "trellis.garden/companions";
pub const KEEP: &str = "trellis.garden/keep";
pub const PAUSED: &str = "trellis.garden/paused";
const MANAGED: &str = "?labelSelector=app.kubernetes.io/managed-by=trellis";

pub fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap()
}

pub fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["labels"][key].as_str()
}

pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

pub fn annotated(key: &str, value: impl Into<Value>) -> Value {
    json!({"metadata": {"annotations": {key: value.into()}}})
}

/// `Cluster::refuse_labelled` refuses it.
pub fn doomed(object: Value) -> Value {
    with(object, json!({"metadata": {"labels": {"refuse": "yes"}}}))
}

pub fn is_pending(object: &Value) -> bool {
    label(object, "trellis.garden/pending").is_some()
}

pub fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

/// An object as a backup tool creates it again.
pub fn restorable(object: &Value) -> Value {
    let fresh =
        json!({"uid": null, "resourceVersion": null, "managedFields": null, "creationTimestamp": null});
    let object = with(object.clone(), json!({"metadata": fresh, "status": null}));
    if object["kind"] == "Service" {
        with(object, json!({"spec": {"clusterIP": null, "clusterIPs": null}}))
    } else {
        object
    }
}

/// What Trellis has changed in the cluster, besides its Lease.
pub fn lasting_writes(proxy: &Proxy) -> Vec<String> {
    let passing = ["/leases", "dryRun=All", "/subjectaccessreviews"];
    let lasting =
        proxy.writes().into_iter().filter(|call| !passing.iter().any(|part| call.path.contains(part)));
    lasting.map(|call| format!("{} {}", call.method, call.path)).collect()
}

/// Waits until the leader has done all that it knows of. Its queue serves a new parent after every
/// repair, so a few turns of the Lease with no other write show that it has come to rest.
pub fn wait_for_rest(proxy: &Proxy) {
    eventually("Trellis writes nothing but its Lease", || {
        proxy.clear();
        eventually("the Lease is renewed", || {
            proxy.writes().iter().filter(|call| call.path.contains("/leases")).count() >= 2
        });
        let writes = lasting_writes(proxy);
        if writes.is_empty() { Ok(()) } else { Err(writes.join("\n")) }
    });
}

/// Values with short times, and `config` on top.
pub fn brisk(config: Value) -> Value {
    json!({"config": with(json!({"pendingGrace": "2s", "reconciler": {"leaseDuration": "6s"}}), config)})
}

impl Client {
    #[track_caller]
    pub fn wait_until_ready(&self, parent: &Value) -> Value {
        self.wait_for(path_of(parent), "has its companions", |found| {
            let ready = condition(found, "CompanionsReady");
            ready["status"] == "True" && ready["observedGeneration"] == found["metadata"]["generation"]
        })
    }

    #[track_caller]
    pub fn create_ready(&self, parent: &Value) -> Value {
        self.create(parent).ok();
        self.wait_until_ready(parent)
    }

    #[track_caller]
    pub fn wait_until_unready(&self, parent: &Value, reason: &str, text: &str) -> Value {
        self.wait_for(path_of(parent), &format!("is not ready, for {reason} and {text:?}"), |found| {
            let ready = condition(found, "CompanionsReady");
            ready["status"] == "False"
                && ready["reason"] == reason
                && ready["message"].as_str().unwrap().contains(text)
        })
    }

    #[track_caller]
    pub fn wait_for_event(&self, reason: &str, text: &str) {
        let matches = |event: &Value| {
            event["reason"] == reason && event["note"].as_str().is_some_and(|note| note.contains(text))
        };
        eventually(&format!("there is an Event {reason} with {text:?}"), || {
            self.list(EVENT.all()).iter().any(matches)
        });
    }

    pub fn companions(&self, kinds: &[Kind]) -> Vec<Value> {
        kinds.iter().flat_map(|kind| self.list(format!("{}{MANAGED}", kind.all()))).collect()
    }

    /// Asserts that this very Namespace lives on.
    #[track_caller]
    pub fn assert_alive(&self, namespace: &Value) -> Value {
        let now = self.must_get(path_of(namespace));
        assert!(uid(&now) == uid(namespace) && !is_deleting(&now), "the namespace was lost: {now}");
        now
    }
}

impl Cluster {
    /// Runs `action` while the API server calls no webhook of Trellis.
    pub fn unregistered<T>(&self, action: impl FnOnce() -> T) -> T {
        let registrations =
            [MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS].map(|kind| self.must_get(kind.named("trellis")));
        for registration in &registrations {
            self.delete(path_of(registration)).ok();
        }
        self.settle_webhooks();
        let result = action();
        for registration in registrations {
            self.create(&with(registration, json!({"metadata": {"resourceVersion": null, "uid": null}})))
                .ok();
        }
        self.settle_webhooks();
        result
    }

    pub fn remove_parent_crd(&self, name: &str) {
        self.patch(CRD.named(name), annotated("confirmation.gardener.cloud/deletion", "true")).ok();
        self.delete(CRD.named(name)).ok();
        self.wait_until_gone(CRD.named(name));
    }

    /// A user whom RBAC lets write nearly anything, so that only Trellis or a guard can refuse.
    pub fn writer(&self, user: &str) -> Client {
        let verbs = ["get", "list", "create", "update", "patch", "delete", "deletecollection", "bind"];
        self.grant(user, None, json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}]));
        self.as_user(user)
    }

    /// Deletes a parent behind Trellis's back, so that its companions stay as they are.
    pub fn drop_unreleased(&self, trellis: &mut Replica, parent: &Value) {
        trellis.stop();
        self.patch(path_of(parent), json!({"metadata": {"finalizers": null}})).ok();
        self.delete(path_of(parent)).ok();
        trellis.restart();
    }

    /// Whether the user may read ConfigMaps in the namespace, as the role `view` allows.
    pub fn has_access(&self, user: &str, namespace: &str) -> bool {
        self.as_user(user).may(json!({"namespace": namespace, "resource": "configmaps", "verb": "get"}))
    }

    /// Lets a user create parents, and nothing else.
    pub fn tenant(&self, name: &str) -> Client {
        let groups = ["cloud.kubexcloud.com", "core.gardener.cloud"];
        self.grant(
            name,
            None,
            json!([{"apiGroups": groups, "resources": ["projects", "shoots"], "verbs": ["create"]}]),
        );
        self.as_user(name)
    }
}
