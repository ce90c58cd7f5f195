//! Calls a webhook as an API server does, one connection at a time.

use std::{io, net::SocketAddr, sync::Arc};

use bytes::Bytes;
use http::{HeaderMap, Request};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::{
    ClientConfig, RootCertStore,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::Pair;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Http1,
    Http2,
}

#[derive(Clone)]
pub struct Endpoint {
    pub address: SocketAddr,
    /// The name to expect in the certificate.
    pub host: String,
    /// The CAs to trust, in PEM.
    pub bundle: String,
    pub client: Option<Pair>,
}

pub enum Connection {
    Http1(http1::SendRequest<Full<Bytes>>),
    Http2(http2::SendRequest<Full<Bytes>>),
}

#[derive(Debug)]
pub struct Answer {
    pub code: u16,
    pub headers: HeaderMap,
    pub text: String,
}

#[expect(deprecated, reason = "it is the provider that Trellis uses")]
pub fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

impl Pair {
    pub fn der(&self) -> (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>) {
        let certificate = CertificateDer::from_pem_slice(self.certificate.as_bytes()).unwrap();
        (vec![certificate], PrivateKeyDer::from_pem_slice(self.key.as_bytes()).unwrap())
    }
}

impl Endpoint {
    pub fn new(address: SocketAddr, bundle: String) -> Self {
        Self { address, host: address.ip().to_string(), bundle, client: None }
    }

    pub async fn tls(&self, protocol: Protocol) -> io::Result<TlsStream<TcpStream>> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(self.bundle.as_bytes()).flatten());
        let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let builder = builder.unwrap().with_root_certificates(roots);
        let mut config = match self.client.as_ref().map(Pair::der) {
            Some((chain, key)) => builder.with_client_auth_cert(chain, key).unwrap(),
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![if protocol == Protocol::Http2 { "h2" } else { "http/1.1" }.into()];
        let socket = TcpStream::connect(self.address).await?;
        socket.set_nodelay(true)?;
        TlsConnector::from(Arc::new(config)).connect(self.host.clone().try_into().unwrap(), socket).await
    }

    /// The certificate that it serves now, if the bundle trusts it.
    pub async fn leaf(&self) -> io::Result<CertificateDer<'static>> {
        Ok(self.tls(Protocol::Http1).await?.get_ref().1.peer_certificates().unwrap()[0].clone())
    }

    pub async fn connect(&self, protocol: Protocol) -> io::Result<Connection> {
        let stream = TokioIo::new(self.tls(protocol).await?);
        if protocol == Protocol::Http2 {
            let (sender, driver) =
                http2::handshake(TokioExecutor::new(), stream).await.map_err(io::Error::other)?;
            tokio::spawn(driver);
            return Ok(Connection::Http2(sender));
        }
        let (sender, driver) = http1::handshake(stream).await.map_err(io::Error::other)?;
        tokio::spawn(driver);
        Ok(Connection::Http1(sender))
    }

    /// One request, on a new HTTP/1.1 connection.
    pub async fn post(&self, path: &str, body: impl Into<Bytes>) -> io::Result<Answer> {
        self.connect(Protocol::Http1).await?.post(path, body).await
    }
}

impl Connection {
    pub async fn post(&mut self, path: &str, body: impl Into<Bytes>) -> io::Result<Answer> {
        self.send("POST", path, body.into()).await.map_err(io::Error::other)
    }

    pub async fn send(&mut self, method: &str, path: &str, body: Bytes) -> hyper::Result<Answer> {
        let request = Request::builder().method(method).header("Content-Type", "application/json");
        let response = match self {
            Self::Http1(sender) => {
                sender.ready().await?;
                sender
                    .send_request(request.uri(path).header("Host", "trellis").body(body.into()).unwrap())
                    .await?
            }
            Self::Http2(sender) => {
                sender
                    .send_request(request.uri(format!("https://trellis{path}")).body(body.into()).unwrap())
                    .await?
            }
        };
        let (head, body) = response.into_parts();
        let text = String::from_utf8_lossy(&body.collect().await?.to_bytes()).into();
        Ok(Answer { code: head.status.as_u16(), headers: head.headers, text })
    }

    pub fn is_closed(&self) -> bool {
        match self {
            Self::Http1(sender) => sender.is_closed(),
            Self::Http2(sender) => sender.is_closed(),
        }
    }
}

impl Answer {
    /// The `response` of a review that was answered for `uid`.
    #[track_caller]
    pub fn response(&self, uid: &str) -> Value {
        assert_eq!(self.code, 200, "{self:?}");
        let response = serde_json::from_str::<Value>(&self.text).unwrap()["response"].take();
        assert_eq!(response["uid"], uid, "{self:?}");
        response
    }

    #[track_caller]
    pub fn allowed(&self, uid: &str) {
        assert_eq!(self.response(uid)["allowed"], true, "{self:?}");
    }

    #[track_caller]
    pub fn rejected(&self, code: u16, text: &str) {
        assert!(self.code == code && self.text.contains(text), "expected {code} with {text:?}, got {self:?}");
    }
}
