//! Stands in for a Service: one address that spreads connections over the replicas.

use std::{net::SocketAddr, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinHandle,
};

use super::RUNTIME;

pub struct Forwarder {
    address: SocketAddr,
    backends: Arc<Mutex<Vec<SocketAddr>>>,
    task: JoinHandle<()>,
}

impl Forwarder {
    pub fn start() -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let backends = Arc::<Mutex<Vec<SocketAddr>>>::default();
        let current = backends.clone();
        let task = RUNTIME.spawn(async move {
            for turn in 0_usize.. {
                let Ok((client, _)) = listener.accept().await else { continue };
                let backends = current.lock();
                // With no backend the connection is closed.
                if let Some(index) = turn.checked_rem(backends.len()) {
                    tokio::spawn(forward(client, backends[index]));
                }
            }
        });
        Self { address, backends, task }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Open connections stay where they are.
    pub fn route(&self, backend: SocketAddr, routed: bool) {
        let mut backends = self.backends.lock();
        backends.retain(|other| *other != backend);
        backends.extend(routed.then_some(backend));
    }
}

async fn forward(mut client: TcpStream, backend: SocketAddr) -> std::io::Result<()> {
    let mut server = TcpStream::connect(backend).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

impl Drop for Forwarder {
    fn drop(&mut self) {
        self.task.abort();
    }
}
