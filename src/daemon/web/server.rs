//! The HTTP listener. No client can use up the descriptors or the memory that scans need:
//! connections are few, small and short.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;

const MAX_CONNECTIONS: usize = 128;
const MAX_HEADER_BYTES: usize = 32 * 1024;
const HEADER_TIMEOUT: Duration = Duration::from_secs(5);
/// For the whole exchange, so that it also ends a client that does not read its reply.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Server {
    routes: Router,
    listening: Option<Listening>,
}

struct Listening {
    wanted: SocketAddr,
    /// Differs from `wanted` when that has port 0.
    bound: SocketAddr,
    task: AbortOnDropHandle<()>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {0} (http.listen): {1}")]
pub struct ListenError(SocketAddr, std::io::Error);

impl Server {
    pub fn new(routes: Router) -> Self {
        Self { routes, listening: None }
    }

    /// Moves to `address` unless it is there already. `None` stops listening.
    pub async fn listen_on(&mut self, address: Option<SocketAddr>) -> Result<(), ListenError> {
        if let Some(earlier) = self.listening.take_if(|now| Some(now.wanted) != address) {
            close(earlier.task).await;
        }
        if let (Some(wanted), None) = (address, &self.listening) {
            let failed = |error| ListenError(wanted, error);
            let listener = TcpListener::bind(wanted).await.map_err(failed)?;
            let bound = listener.local_addr().map_err(failed)?;
            let task = AbortOnDropHandle::new(tokio::spawn(accept(listener, self.routes.clone())));
            self.listening = Some(Listening { wanted, bound, task });
        }
        Ok(())
    }

    pub fn address(&self) -> Option<String> {
        self.listening.as_ref().map(|listening| listening.bound.to_string())
    }
}

/// At the limit the oldest connection makes way. Were the newest made to wait instead, a probe
/// would queue behind every idle client, and the kubelet would restart a healthy daemon.
async fn accept(mut listener: TcpListener, routes: Router) {
    let mut connections = VecDeque::<AbortOnDropHandle<()>>::new();
    loop {
        // axum's `accept` retries after errors, such as too many open files.
        let (stream, _) = Listener::accept(&mut listener).await;
        connections.retain(|connection| !connection.is_finished());
        if connections.len() == MAX_CONNECTIONS
            && let Some(oldest) = connections.pop_front()
        {
            close(oldest).await;
        }
        connections.push_back(AbortOnDropHandle::new(tokio::spawn(answer(stream, routes.clone()))));
    }
}

async fn answer(stream: TcpStream, routes: Router) {
    let exchange = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(MAX_HEADER_BYTES)
        .keep_alive(false)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
    // What a client does wrong is not logged, or it could fill the log.
    let _ = tokio::time::timeout(CONNECTION_TIMEOUT, exchange).await;
}

/// Returns once the task's socket is closed.
async fn close(task: AbortOnDropHandle<()>) {
    task.abort();
    let _ = task.await;
}
