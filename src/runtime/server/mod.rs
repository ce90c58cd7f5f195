//! The HTTPS server for reviews, and the plain one for probes and metrics.
//!
//! On shutdown it first *drains*: the listener still accepts, because a Service keeps sending for a
//! moment, but every connection is told to leave. Then it *closes*: running requests finish.

pub mod admin;
mod connection;
pub(super) mod limits;
mod pool;
mod request;

use std::{sync::Arc, time::Duration};

use tokio::{
    net::{TcpListener, TcpStream},
    sync::{Semaphore, mpsc},
};
use tokio_util::sync::CancellationToken;

use self::{
    limits::Limits,
    pool::{Pool, Share},
};
use crate::{
    runtime::{certs::Credentials, engine::Engine},
    telemetry::METRICS,
};

pub struct Server {
    engine: Engine,
    credentials: Arc<Credentials>,
    limits: Limits,
    buffers: Arc<Pool>,
    reviews: Semaphore,
    draining: CancellationToken,
    closing: CancellationToken,
}

impl Server {
    pub fn new(engine: Engine, credentials: Arc<Credentials>, limits: Limits) -> Arc<Self> {
        Arc::new(Self {
            engine,
            credentials,
            buffers: Pool::new(limits.buffered_bytes),
            reviews: Semaphore::new(limits.concurrent_requests),
            limits,
            draining: CancellationToken::new(),
            closing: CancellationToken::new(),
        })
    }

    /// Returns after `shut_down`, when the last connection has ended.
    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        let connections = Pool::new(self.limits.connections);
        let (open, mut all_closed) = mpsc::channel::<()>(1);
        while let Some((socket, share)) =
            self.closing.run_until_cancelled(accept(&listener, &connections)).await
        {
            let (server, open) = (self.clone(), open.clone());
            tokio::spawn(async move {
                connection::serve(server, socket, share).await;
                drop(open);
            });
        }
        drop((listener, open));
        all_closed.recv().await;
    }

    /// Drains for `delay`, then closes. Meanwhile the engine hands over its Lease.
    pub async fn shut_down(&self, delay: Duration) {
        self.draining.cancel();
        let close = async {
            tokio::time::sleep(delay).await;
            self.closing.cancel();
        };
        tokio::join!(self.engine.resign(), close);
    }

    pub fn is_draining(&self) -> bool {
        self.draining.is_cancelled()
    }
}

async fn accept(listener: &TcpListener, connections: &Arc<Pool>) -> (TcpStream, Share) {
    loop {
        match listener.accept().await {
            Ok((socket, _)) => match connections.take(1) {
                Some(share) => {
                    // Without it the connection still works, only slower.
                    let _ = socket.set_nodelay(true);
                    return (socket, share);
                }
                None => count_rejection("connections"),
            },
            Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
            // Most likely the process is out of file descriptors.
            Err(error) => {
                tracing::debug!(%error, "cannot accept a connection");
                count_rejection("accept");
                connections.evict_quietest();
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        }
    }
}

/// Anyone can cause these, so they are counted and not logged.
fn count_rejection(reason: &'static str) {
    METRICS.http_rejections.get_or_create(&[("reason", reason)]).inc();
}
