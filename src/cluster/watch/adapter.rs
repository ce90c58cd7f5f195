//! What kube's watcher is given: a client with deadlines and a pulse, and a type that takes any object.

use std::{borrow::Cow, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use http::{HeaderValue, Request, Response, header};
use http_body_util::{BodyExt as _, BodyStream, StreamBody};
use hyper::body::Frame;
use kube::{api::ObjectMeta, client::Body, core::DynamicResourceScope};
use serde::{Deserialize, Deserializer, de::Error as _};
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout};
use tower::BoxError;

use super::Pulse;
use crate::{
    base::Resource,
    cluster::api::{METADATA, METADATA_LIST},
};

const PAGE_TIMEOUT: Duration = Duration::from_secs(20);

/// kube gives a listing no deadline, and hides the bookmarks and reconnects that show that a quiet
/// watch is alive. This client adds the one and notes the other.
pub fn guarded(client: kube::Client, pulse: Arc<Pulse>, metadata_only: bool) -> kube::Client {
    let service = tower::service_fn(move |mut request: Request<Body>| {
        let (client, pulse) = (client.clone(), pulse.clone());
        async move {
            let watching = request.uri().query().is_some_and(|query| query.contains("watch=true"));
            if metadata_only {
                let accept = if watching { METADATA } else { METADATA_LIST };
                request.headers_mut().insert(header::ACCEPT, HeaderValue::from_static(accept));
            }
            let deadline = Instant::now() + PAGE_TIMEOUT;
            let (parts, mut body) = timeout(PAGE_TIMEOUT, client.send(request)).await??.into_parts();
            if !watching {
                body = tokio::time::timeout_at(deadline, body.collect_bytes()).await??.into();
            }
            let body = if parts.status.is_success() {
                with_pulse(body, pulse, watching).left_stream()
            } else {
                BodyStream::new(body).right_stream()
            };
            Ok::<_, BoxError>(Response::from_parts(parts, StreamBody::new(body)))
        }
    });
    kube::Client::new(service, "default")
}

/// Each frame is a sign of life, and so is a watch's orderly end: a quiet one may have no frame at all.
fn with_pulse(
    body: Body,
    pulse: Arc<Pulse>,
    watching: bool,
) -> impl Stream<Item = kube::Result<Frame<Bytes>>> {
    let opened = Instant::now();
    stream::unfold(Some((body, pulse)), move |open| async move {
        let (mut body, pulse) = open?;
        let frame = body.frame().await;
        match frame {
            Some(Err(_)) => return Some((frame?, None)),
            // A server that ends each watch at once is neither alive nor to be asked in a tight loop.
            None if watching && opened.elapsed() < Duration::from_secs(1) => {
                sleep(Duration::from_millis(100)).await
            }
            _ => pulse.beat(),
        }
        Some((frame?, Some((body, pulse))))
    })
}

/// Any object, left as text so that no content can fail a listing.
#[derive(Clone, Debug)]
pub struct Raw {
    pub json: Box<RawValue>,
    metadata: ObjectMeta,
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Head {
            metadata: Version,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Version {
            resource_version: Option<String>,
        }
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let head: Head = serde_json::from_str(json.get()).map_err(D::Error::custom)?;
        Ok(Self {
            json,
            metadata: ObjectMeta {
                resource_version: head.metadata.resource_version,
                ..ObjectMeta::default()
            },
        })
    }
}

impl kube::Resource for Raw {
    type DynamicType = Resource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &Resource) -> Cow<'_, str> {
        Cow::Borrowed(&resource.kind.kind)
    }

    fn group(resource: &Resource) -> Cow<'_, str> {
        resource.kind.group().into()
    }

    fn version(resource: &Resource) -> Cow<'_, str> {
        resource.kind.version().into()
    }

    fn plural(resource: &Resource) -> Cow<'_, str> {
        Cow::Borrowed(&resource.plural)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
