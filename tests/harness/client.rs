//! Blocking calls to the API server on raw JSON, over pooled connections.

use std::{fmt, path::Path};

use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};

use super::{PATIENCE, RUNTIME, collection_of, eventually, path_of};

const JSON: &str = "application/json";

/// Cheap to clone, and usable from many threads.
#[derive(Clone)]
pub struct Client {
    connections: kube::Client,
    headers: Vec<(&'static str, String)>,
    dry_run: bool,
}

#[derive(Clone, Debug)]
#[must_use = "check it, for example with ok() or refused()"]
pub struct Answer {
    pub code: u16,
    /// A string if the answer is not JSON.
    pub body: Value,
    pub warnings: Vec<String>,
}

impl Answer {
    pub fn is_ok(&self) -> bool {
        (200..300).contains(&self.code)
    }

    /// The body of a success.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(self.is_ok(), "{self}");
        self.body
    }

    /// For `eventually`.
    pub fn result(self) -> Result<Value, Self> {
        if self.is_ok() { Ok(self.body) } else { Err(self) }
    }

    /// Asserts a refusal with this code whose message holds `text`.
    #[track_caller]
    pub fn refused(&self, code: u16, text: &str) {
        assert!(
            self.code == code && self.message().contains(text),
            "expected {code} with {text:?}, got {self}"
        );
    }

    pub fn message(&self) -> &str {
        self.body["message"].as_str().unwrap_or_default()
    }

    /// The field and type of each cause, sorted.
    pub fn causes(&self) -> Vec<(&str, &str)> {
        let causes = self.body["details"]["causes"].as_array().into_iter().flatten();
        let mut causes: Vec<_> = causes
            .map(|cause| {
                (cause["field"].as_str().unwrap_or_default(), cause["reason"].as_str().unwrap_or_default())
            })
            .collect();
        causes.sort_unstable();
        causes
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.code, self.body)
    }
}

pub(super) fn load(kubeconfig: &Path) -> kube::Config {
    let file = Kubeconfig::read_from(kubeconfig).unwrap();
    RUNTIME.block_on(kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default())).unwrap()
}

pub(super) fn connect(mut config: kube::Config) -> kube::Client {
    let _runtime = RUNTIME.enter();
    config.default_retry = false;
    if config.cluster_url.host() == Some("127.0.0.1") {
        config.proxy_url = None;
    }
    kube::Client::try_from(config).unwrap()
}

impl Client {
    pub fn new(kubeconfig: &Path) -> Self {
        Self { connections: connect(load(kubeconfig)), headers: Vec::new(), dry_run: false }
    }

    /// Impersonates. The user has only the rights that the test grants.
    pub fn as_user(&self, user: &str) -> Self {
        Self { headers: vec![("Impersonate-User", user.into())], ..self.clone() }
    }

    /// Adds a group to `as_user`.
    pub fn in_group(mut self, group: &str) -> Self {
        self.headers.push(("Impersonate-Group", group.into()));
        self
    }

    /// A client whose writes are not stored.
    pub fn dry_run(&self) -> Self {
        Self { dry_run: true, ..self.clone() }
    }

    /// Any call. `body` is a content type and its JSON.
    #[track_caller]
    pub fn request(&self, method: &str, path: &str, body: Option<(&str, &Value)>) -> Answer {
        let mut uri = path.to_owned();
        if self.dry_run && method != "GET" {
            uri += if path.contains('?') { "&dryRun=All" } else { "?dryRun=All" };
        }
        let mut request = http::Request::builder().method(method).uri(uri).header("User-Agent", "test");
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        let request = match body {
            Some((kind, body)) => {
                request.header("Content-Type", kind).body(body.to_string().into_bytes().into())
            }
            None => request.body(kube::client::Body::empty()),
        };
        let answer =
            RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, self.send(request.unwrap())).await });
        match answer {
            Ok(Ok(answer)) => answer,
            failure => panic!("{method} {path}: {failure:?}"),
        }
    }

    async fn send(&self, request: http::Request<kube::client::Body>) -> kube::Result<Answer> {
        let (head, body) = self.connections.send(request).await?.into_parts();
        let bytes = body.collect_bytes().await?;
        let warnings = head.headers.get_all("Warning").iter().map(|header| {
            let header = String::from_utf8_lossy(header.as_bytes());
            serde_json::from_str(header.trim_start_matches("299 - ")).unwrap_or_else(|_| header.into_owned())
        });
        Ok(Answer {
            code: head.status.as_u16(),
            body: serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into()),
            warnings: warnings.collect(),
        })
    }

    /// `None` for a 404. Any other failure fails the test.
    #[track_caller]
    pub fn get(&self, path: impl AsRef<str>) -> Option<Value> {
        let answer = self.request("GET", path.as_ref(), None);
        if answer.code == 404 { None } else { Some(answer.ok()) }
    }

    /// An object that must exist now.
    #[track_caller]
    pub fn must_get(&self, path: impl AsRef<str>) -> Value {
        self.request("GET", path.as_ref(), None).ok()
    }

    /// The items, each with its `apiVersion` and `kind`. None if the kind is not served.
    #[track_caller]
    pub fn list(&self, path: impl AsRef<str>) -> Vec<Value> {
        let Some(mut list) = self.get(path) else { return Vec::new() };
        let mut items: Vec<Value> = serde_json::from_value(list["items"].take()).unwrap_or_default();
        for item in &mut items {
            item["apiVersion"] = list["apiVersion"].clone();
            item["kind"] = list["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).into();
        }
        items
    }

    #[track_caller]
    pub fn create(&self, object: &Value) -> Answer {
        self.request("POST", &collection_of(object), Some((JSON, object)))
    }

    #[track_caller]
    pub fn replace(&self, object: &Value) -> Answer {
        self.request("PUT", &path_of(object), Some((JSON, object)))
    }

    /// Forced server-side apply, as field manager `test`.
    #[track_caller]
    pub fn apply(&self, object: &Value) -> Answer {
        let path = format!("{}?fieldManager=test&force=true", path_of(object));
        self.request("PATCH", &path, Some(("application/apply-patch+yaml", object)))
    }

    /// A JSON patch if `patch` is a list, else a merge patch. Append `/status` to the path for status.
    #[track_caller]
    pub fn patch(&self, path: impl AsRef<str>, patch: Value) -> Answer {
        let kind =
            if patch.is_array() { "application/json-patch+json" } else { "application/merge-patch+json" };
        self.request("PATCH", path.as_ref(), Some((kind, &patch)))
    }

    /// Does not wait. The path may be a collection, and may end in `?propagationPolicy=Orphan`.
    #[track_caller]
    pub fn delete(&self, path: impl AsRef<str>) -> Answer {
        self.request("DELETE", path.as_ref(), None)
    }

    /// Waits until the object exists and passes `check`, and returns it.
    #[track_caller]
    pub fn wait_for(&self, path: impl AsRef<str>, what: &str, check: impl Fn(&Value) -> bool) -> Value {
        let path = path.as_ref();
        eventually(&format!("{path} {what}"), || match self.get(path) {
            Some(object) if check(&object) => Ok(object),
            other => Err(other.unwrap_or_else(|| "nothing".into())),
        })
    }

    #[track_caller]
    pub fn wait_until_gone(&self, path: impl AsRef<str>) {
        let path = path.as_ref();
        eventually(&format!("{path} is gone"), || self.get(path).map_or(Ok(()), Err));
    }

    /// Whether this client may do something. `attributes` are those of an access review.
    #[track_caller]
    pub fn may(&self, attributes: Value) -> bool {
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": attributes},
        });
        self.create(&review).ok()["status"]["allowed"] == true
    }
}
