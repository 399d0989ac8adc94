//! A proxy in front of the API server or MinIO, which records calls and lets a test meddle with them.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::response::Response;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::{Client, RUNTIME, Reply, wait};

#[derive(Clone, Debug)]
pub struct Call {
    pub method: String,
    /// With its query.
    pub path: String,
    pub accept: String,
    pub body: String,
    pub at: Instant,
}

impl Call {
    pub fn is(&self, method: &str, in_path: &str) -> bool {
        self.method == method && self.path.contains(in_path)
    }
}

type Rule = Arc<dyn Fn(&Call) -> Option<Reply> + Send + Sync>;

struct Shared {
    upstream: Client,
    calls: Mutex<Vec<Call>>,
    rule: Mutex<Rule>,
}

pub struct Proxy {
    pub url: String,
    shared: Arc<Shared>,
    server: JoinHandle<()>,
}

impl Proxy {
    pub fn to(upstream: &str) -> Self {
        let shared = Arc::new(Shared {
            upstream: Client::new(upstream, None),
            calls: Mutex::default(),
            rule: Mutex::new(Arc::new(|_| None)),
        });
        let listener = wait(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::clone(&shared);
        let routes = axum::Router::new().fallback(move |request| relay(state.clone(), request));
        let server = RUNTIME.spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { url, shared, server }
    }

    /// `rule` sees each call first, and may block. It answers the call itself, or lets it through.
    pub fn meddle(&self, rule: impl Fn(&Call) -> Option<Reply> + Send + Sync + 'static) {
        *self.shared.rule.lock().unwrap() = Arc::new(rule);
    }

    /// Runs `race` just before the first such call reaches the server.
    pub fn before(
        &self,
        method: &'static str,
        in_path: &str,
        race: impl FnOnce() + Send + 'static,
    ) {
        let (race, in_path) = (Mutex::new(Some(race)), in_path.to_owned());
        self.meddle(move |call| {
            let race = race.lock().unwrap().take_if(|_| call.is(method, &in_path));
            race?();
            None
        });
    }

    pub fn behave(&self) {
        self.meddle(|_| None);
    }

    /// The calls so far.
    pub fn calls(&self) -> Vec<Call> {
        self.shared.calls.lock().unwrap().clone()
    }

    pub fn count(&self, method: &str, in_path: &str) -> usize {
        self.calls().iter().filter(|call| call.is(method, in_path)).count()
    }

    /// A review of one's own rights is a POST that stores nothing, and is no write.
    pub fn writes(&self) -> Vec<Call> {
        let is_read = |call: &Call| {
            ["GET", "HEAD"].contains(&&*call.method) || call.is("POST", "selfsubjectaccessreviews")
        };
        self.calls().into_iter().filter(|call| !is_read(call)).collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn relay(shared: Arc<Shared>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let call = Call {
        method: head.method.to_string(),
        path: head.uri.to_string(),
        accept: head.headers.get("accept").map_or("", |kind| kind.to_str().unwrap()).to_owned(),
        body: String::from_utf8_lossy(&body).into_owned(),
        at: Instant::now(),
    };
    shared.calls.lock().unwrap().push(call.clone());
    let rule = Arc::clone(&shared.rule.lock().unwrap());
    let forward = move || shared.upstream.send(Request::from_parts(head, body.to_vec()));
    let reply = spawn_blocking(move || rule(&call).unwrap_or_else(forward)).await.unwrap();
    let mut response =
        Response::builder().status(reply.status).body(Body::from(reply.body)).unwrap();
    *response.headers_mut() = reply.headers;
    response.headers_mut().remove("transfer-encoding");
    response
}
