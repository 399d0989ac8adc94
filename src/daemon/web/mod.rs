//! The read-only HTTP side: the status page and its JSON, the probes, and the metrics.

mod metrics;
mod page;
mod server;
mod status;

use std::sync::{Arc, Mutex};

use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse};
use axum::routing::get;
use axum::{Json, Router, extract};
use jiff::Timestamp;

pub(super) use metrics::Metrics;
pub use server::ListenError;
pub(super) use server::Server;

use self::status::Status;
use super::state::State;
use crate::model::text::printable;
use crate::scan::lock;

#[derive(Clone)]
struct Shared {
    state: Arc<Mutex<State>>,
    metrics: Arc<Metrics>,
}

type Context = extract::State<Shared>;

pub(super) fn routes(state: Arc<Mutex<State>>, metrics: Arc<Metrics>) -> Router {
    Router::new()
        .route("/", get(index))
        .route("/status", get(status))
        .route("/metrics", get(scrape))
        .route("/healthz", get(healthz))
        .route("/readyz", get(readyz))
        .with_state(Shared { state, metrics })
}

async fn index(shared: Context) -> impl IntoResponse {
    // The page has no script, so even text that slipped past the escaping could run none.
    const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
    let status = Status::of(&lock(&shared.state), Timestamp::now());
    ([(header::CONTENT_SECURITY_POLICY, POLICY)], Html(page::render(&status).into_string()))
}

async fn status(shared: Context) -> impl IntoResponse {
    Json(Status::of(&lock(&shared.state), Timestamp::now()))
}

async fn scrape(shared: Context) -> impl IntoResponse {
    let text = shared.metrics.render(&lock(&shared.state), Timestamp::now());
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}

async fn healthz(shared: Context) -> impl IntoResponse {
    probe(lock(&shared.state).is_wedged().then(|| "a scan worker is wedged".to_owned()))
}

async fn readyz(shared: Context) -> impl IntoResponse {
    probe(lock(&shared.state).unready())
}

fn probe(problem: Option<String>) -> (StatusCode, String) {
    match problem {
        Some(problem) => (StatusCode::SERVICE_UNAVAILABLE, format!("{}\n", printable(&problem))),
        None => (StatusCode::OK, "ok\n".to_owned()),
    }
}
