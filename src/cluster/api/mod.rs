//! Calls to the API server, on raw JSON, each with a deadline.

mod error;
mod kubeconfig;

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::{Stream, TryStreamExt, stream};
use http::{Method, Request, Response, StatusCode, header};
use kube::client::ClientBuilder;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};
use tower::util::MapResponseLayer;

use self::error::withhold;
pub use self::error::{ApiError, ConnectError, describe};
use crate::{
    base::{
        ACCESS_REVIEWS, Object, Resource, decode, escape,
        managed_fields::{MANAGER, PATCH_MANAGER},
        set,
    },
    telemetry::METRICS,
};

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
static SELF_ACCESS_REVIEWS: Resource =
    Resource::fixed("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews");
const JSON: &str = "application/json";
pub(super) const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
pub(super) const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

/// Narrows a list. The default is everything, whole.
#[derive(Clone, Copy, Default)]
pub struct Query<'a> {
    pub namespace: Option<&'a str>,
    pub labels: Option<&'a str>,
    pub fields: Option<&'a str>,
    pub metadata_only: bool,
    /// Only the first page, of this size.
    pub limit: Option<usize>,
}

/// A cheap handle on one cluster.
#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    deadline: Option<Instant>,
    dry_run: bool,
    strict: bool,
    /// The last answer to any call, a watch included, was 401.
    unauthenticated: Arc<AtomicBool>,
}

impl Api {
    /// Without a file: `$KUBECONFIG`, `~/.kube/config`, then the pod's service account.
    pub async fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Self, ConnectError> {
        let mut config = kubeconfig::load(kubeconfig, context).await?;
        // kube's own retries can take minutes.
        config.default_retry = false;
        let agent = header::HeaderValue::from_static(concat!("trellis/", env!("CARGO_PKG_VERSION")));
        config.headers.push((header::USER_AGENT, agent));
        let unauthenticated = Arc::new(AtomicBool::new(false));
        let noted = unauthenticated.clone();
        let note_answer = MapResponseLayer::new(move |response: Response<_>| {
            noted.store(response.status() == StatusCode::UNAUTHORIZED, Ordering::Relaxed);
            response
        });
        let builder = ClientBuilder::try_from(config).map_err(|error| kubeconfig::explain(&error))?;
        Ok(Self {
            client: builder.with_layer(&note_answer).build(),
            deadline: None,
            dry_run: false,
            strict: false,
            unauthenticated,
        })
    }

    /// The API server no longer accepts these credentials.
    pub fn is_unauthenticated(&self) -> bool {
        self.unauthenticated.load(Ordering::Relaxed)
    }

    /// For watches, which have deadlines of their own.
    pub fn client(&self) -> &kube::Client {
        &self.client
    }

    /// A handle whose calls all end by `deadline`.
    pub fn until(&self, deadline: Instant) -> Self {
        Self { deadline: Some(deadline), ..self.clone() }
    }

    /// A handle whose writes are checked by the API server but not stored.
    pub fn dry_run(&self) -> Self {
        Self { dry_run: true, ..self.clone() }
    }

    pub fn is_dry_run(&self) -> bool {
        self.dry_run
    }

    /// A handle whose writes fail on a field that the kind does not have. Other handles let the API server
    /// drop it, as a status must for someone else's narrower CRD.
    pub fn strict(&self) -> Self {
        Self { strict: true, ..self.clone() }
    }

    /// Only a 404 is "absent".
    pub async fn get_path(&self, path: &str) -> Result<Option<Value>, ApiError> {
        or_absent(self.call("get", Method::GET, path, JSON, None).await)
    }

    pub async fn get(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<Value>, ApiError> {
        if name.is_empty() {
            // The path would name the whole collection.
            return Ok(None);
        }
        self.get_path(&resource.item(namespace, name)).await
    }

    pub async fn get_metadata(&self, resource: &Resource, name: &str) -> Result<Option<Value>, ApiError> {
        or_absent(self.call("get", Method::GET, &resource.item(None, name), METADATA, None).await)
    }

    /// Items carry their `apiVersion` and `kind`. A resource that is not served has none.
    pub async fn list(&self, resource: &Resource, query: Query<'_>) -> Result<Vec<Value>, ApiError> {
        self.pages(resource, query).try_concat().await
    }

    /// The same, a page at a time.
    pub fn pages<'a>(
        &'a self,
        resource: &'a Resource,
        query: Query<'a>,
    ) -> impl Stream<Item = Result<Vec<Value>, ApiError>> + 'a {
        stream::try_unfold(Some(String::new()), move |token| async move {
            match token {
                Some(token) => self.page(resource, query, &token).await.map(Some),
                None => Ok(None),
            }
        })
    }

    /// The page at `token`, which is empty for the first, and the token of the next.
    async fn page(
        &self,
        resource: &Resource,
        query: Query<'_>,
        token: &str,
    ) -> Result<(Vec<Value>, Option<String>), ApiError> {
        let mut path =
            format!("{}?limit={}", resource.collection(query.namespace), query.limit.unwrap_or(500));
        let token = Some(token).filter(|token| !token.is_empty());
        for (key, value) in
            [("labelSelector", query.labels), ("fieldSelector", query.fields), ("continue", token)]
        {
            if let Some(value) = value {
                path = format!("{path}&{key}={}", escape(value));
            }
        }
        let accept = if query.metadata_only { METADATA_LIST } else { JSON };
        let mut page = match self.call("list", Method::GET, &path, accept, None).await {
            Err(error) if error.is_absent() && token.is_none() => Value::Null,
            page => page?,
        };
        let mut items =
            page.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
        for item in &mut items {
            set(item, &["apiVersion"], &*resource.kind.api_version);
            set(item, &["kind"], &*resource.kind.kind);
        }
        Ok((items, page.text("/metadata/continue").filter(|_| query.limit.is_none()).map(Into::into)))
    }

    pub async fn create(&self, resource: &Resource, object: &Value) -> Result<Value, ApiError> {
        let path = format!("{}?fieldManager={MANAGER}", resource.collection(object.namespace()));
        self.write("create", Method::POST, resource, path, JSON, object).await
    }

    /// Asks the authorizer. `spec` is a SubjectAccessReview's.
    pub async fn is_allowed(&self, spec: Value) -> Result<bool, ApiError> {
        let kind = &ACCESS_REVIEWS.kind;
        let question = json!({"apiVersion": kind.api_version, "kind": kind.kind, "spec": spec});
        Ok(self.create(&ACCESS_REVIEWS, &question).await?["status"]["allowed"] == true)
    }

    /// Whether these credentials may list a resource in all namespaces.
    pub async fn may_list(&self, resource: &Resource) -> Result<bool, ApiError> {
        let attributes = json!({"verb": "list", "group": resource.kind.group(), "resource": resource.plural});
        let kind = &SELF_ACCESS_REVIEWS.kind;
        let question = json!({"apiVersion": kind.api_version, "kind": kind.kind, "spec": {"resourceAttributes": attributes}});
        Ok(self.create(&SELF_ACCESS_REVIEWS, &question).await?["status"]["allowed"] == true)
    }

    /// The object's `resourceVersion` is a precondition.
    pub async fn replace(&self, resource: &Resource, object: &Value) -> Result<Value, ApiError> {
        let path = format!("{}?fieldManager={MANAGER}", resource.item_of(object));
        self.write("update", Method::PUT, resource, path, JSON, object).await
    }

    /// Forced server-side apply. A `uid` or `resourceVersion` in the object is a precondition.
    pub async fn apply(&self, resource: &Resource, object: &Value) -> Result<Value, ApiError> {
        let path = format!("{}?fieldManager={MANAGER}&force=true", resource.item_of(object));
        self.write("patch", Method::PATCH, resource, path, "application/apply-patch+yaml", object).await
    }

    /// A JSON merge patch that holds only while the object is still `seen`.
    pub async fn merge(&self, resource: &Resource, seen: &Value, patch: Value) -> Result<Value, ApiError> {
        self.merge_at(resource, seen, "", PATCH_MANAGER, patch).await
    }

    /// The same for fields that Trellis derives, which a later apply may take away.
    pub async fn merge_derived(
        &self,
        resource: &Resource,
        seen: &Value,
        patch: Value,
    ) -> Result<Value, ApiError> {
        self.merge_at(resource, seen, "", MANAGER, patch).await
    }

    pub async fn merge_status(
        &self,
        resource: &Resource,
        seen: &Value,
        status: Value,
    ) -> Result<Value, ApiError> {
        self.merge_at(resource, seen, "/status", PATCH_MANAGER, json!({"status": status})).await
    }

    async fn merge_at(
        &self,
        resource: &Resource,
        seen: &Value,
        subresource: &str,
        manager: &str,
        mut patch: Value,
    ) -> Result<Value, ApiError> {
        if let Some(version) = seen.resource_version() {
            set(&mut patch, &["metadata", "resourceVersion"], version);
        }
        let path = format!("{}{subresource}?fieldManager={manager}", resource.item_of(seen));
        self.write("patch", Method::PATCH, resource, path, "application/merge-patch+json", &patch).await
    }

    /// Deletes the object only while it is still `seen`. One that is already gone is a success.
    pub async fn delete(&self, resource: &Resource, seen: &Value) -> Result<(), ApiError> {
        let options = json!({
            "preconditions": {"uid": seen.uid(), "resourceVersion": seen.resource_version()},
            "propagationPolicy": "Background",
            "dryRun": self.dry_run.then_some(["All"]),
        });
        let path = resource.item_of(seen);
        or_absent(self.call("delete", Method::DELETE, &path, JSON, Some((JSON, &options))).await).map(drop)
    }

    async fn write(
        &self,
        verb: &'static str,
        method: Method,
        resource: &Resource,
        mut path: String,
        content_type: &str,
        body: &Value,
    ) -> Result<Value, ApiError> {
        path.push_str(if self.strict { "&fieldValidation=Strict" } else { "&fieldValidation=Ignore" });
        if self.dry_run {
            path.push_str("&dryRun=All");
        }
        let answer = self.call(verb, method, &path, JSON, Some((content_type, body))).await;
        answer.map_err(|error| if resource.plural == "secrets" { withhold(error) } else { error })
    }

    async fn call(
        &self,
        verb: &'static str,
        method: Method,
        path: &str,
        accept: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<Value, ApiError> {
        let deadline = self.deadline.unwrap_or_else(|| Instant::now() + CALL_TIMEOUT);
        let mut pause = Duration::from_millis(100);
        let answer = loop {
            let mut asked_for = Duration::ZERO;
            let answer =
                timeout_at(deadline, self.send(method.clone(), path, accept, body, &mut asked_for)).await;
            let wait = pause.max(asked_for);
            match answer.unwrap_or(Err(ApiError::Timeout)) {
                // A 429 was not acted on, so any verb can be sent again.
                Err(error) if error.code() == Some(429) && Instant::now() + wait < deadline => {
                    sleep(wait).await
                }
                Err(_)
                    if method == Method::GET && !asked_for.is_zero() && Instant::now() + wait < deadline =>
                {
                    sleep(wait).await
                }
                answer => break answer,
            }
            pause *= 2;
        };
        let outcome = match answer.as_ref().map_err(ApiError::code) {
            Ok(_) => "ok",
            Err(Some(404)) => "absent",
            Err(Some(409)) => "conflict",
            Err(Some(400..429)) => "refused",
            Err(_) => "failed",
        };
        METRICS.api_requests.get_or_create(&[("verb", verb), ("outcome", outcome)]).inc();
        answer
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        body: Option<(&str, &Value)>,
        retry_after: &mut Duration,
    ) -> Result<Value, ApiError> {
        let transport = |error: &(dyn std::error::Error + 'static)| ApiError::Transport(describe(error));
        let request = Request::builder().method(method).uri(path).header(header::ACCEPT, accept);
        let request = match body {
            Some((content_type, body)) => {
                request.header(header::CONTENT_TYPE, content_type).body(body.to_string().into_bytes().into())
            }
            None => request.body(kube::client::Body::empty()),
        };
        let request = request.map_err(|error| transport(&error))?;
        let response = self.client.send(request).await.map_err(|error| transport(&error))?;
        let status = response.status();
        let seconds =
            response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        *retry_after = Duration::from_secs(seconds.map_or(0, |seconds: u32| seconds.into()));
        let bytes = response.into_body().collect_bytes().await.map_err(|error| transport(&error))?;
        let parsed = decode(&bytes);
        if status.is_success() {
            return parsed.map_err(|error| transport(&error));
        }
        let answer = parsed.unwrap_or_default();
        Err(ApiError::Status {
            code: status.as_u16(),
            reason: answer.text("/reason").unwrap_or_default().into(),
            message: answer
                .text("/message")
                .map_or_else(|| format!("the API server answered {status}"), Into::into),
        })
    }
}

fn or_absent(answer: Result<Value, ApiError>) -> Result<Option<Value>, ApiError> {
    match answer {
        Err(error) if error.is_absent() => Ok(None),
        answer => answer.map(Some),
    }
}
