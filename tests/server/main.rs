//! `trellis serve` as a process, with certificate files and no cluster.

// clippy.toml lifts these only inside test functions, not in their helpers.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod certificates;
mod limits;
mod reviews;
mod shutdown;
mod support;

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tokio_rustls::client::TlsStream;

use self::support::{Endpoint, PATIENCE, Protocol};

const PROTOCOLS: [Protocol; 2] = [Protocol::Http1, Protocol::Http2];

/// An HTTP/1.1 request for `length` bytes whose headers the server has read.
async fn begin_upload(endpoint: &Endpoint, length: usize) -> TlsStream<TcpStream> {
    let mut stream = endpoint.tls(Protocol::Http1).await.unwrap();
    let head = format!(
        "POST /validate HTTP/1.1\r\nHost: trellis\r\nExpect: 100-continue\r\nContent-Length: {length}\r\n\r\n"
    );
    send(&mut stream, head).await;
    let mut go_on = [0; 25];
    stream.read_exact(&mut go_on).await.unwrap();
    assert_eq!(&go_on, b"HTTP/1.1 100 Continue\r\n\r\n");
    stream
}

async fn send(stream: &mut TlsStream<TcpStream>, bytes: impl AsRef<[u8]>) {
    stream.write_all(bytes.as_ref()).await.unwrap();
    stream.flush().await.unwrap();
}

/// All that the server says before it closes the connection, cleanly or not.
async fn last_words(mut stream: impl AsyncRead + Unpin) -> String {
    let mut bytes = Vec::new();
    let _ = tokio::time::timeout(PATIENCE, stream.read_to_end(&mut bytes)).await.expect("the server closes");
    String::from_utf8_lossy(&bytes).into()
}
