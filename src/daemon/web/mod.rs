//! The read-only HTTP side: the status page and its JSON, the probes, and the metrics.

mod metrics;
mod page;
mod search;
mod server;
mod status;

use std::sync::{Arc, Mutex};

use axum::extract::Query;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router, extract};
use jiff::Timestamp;
use maud::Markup;
use serde::Deserialize;

pub(super) use metrics::Metrics;
pub use server::ListenError;
pub(super) use server::Server;

use self::status::Summary;
use super::status::explainer::Explainer;
use super::status::state::State;
use crate::model::GroupId;
use crate::model::text::{printable, shortened};
use crate::scan::lock;

const LONGEST_QUERY: usize = 256;

#[derive(Clone)]
struct Shared {
    state: Arc<Mutex<State>>,
    metrics: Arc<Metrics>,
    explainer: Arc<Explainer>,
}

type Context = extract::State<Shared>;

#[derive(Deserialize)]
struct SearchQuery {
    #[serde(default)]
    q: String,
}

#[derive(Deserialize)]
struct GroupQuery {
    id: String,
}

pub(super) fn routes(
    state: Arc<Mutex<State>>,
    metrics: Arc<Metrics>,
    explainer: Arc<Explainer>,
) -> Router {
    Router::new()
        .route("/", get(overview))
        .route("/search", get(search))
        .route("/group", get(group))
        .route("/status", get(status))
        .route("/metrics", get(scrape))
        .route("/healthz", get(healthz))
        .route("/readyz", get(readyz))
        .with_state(Shared { state, metrics, explainer })
}

impl Shared {
    fn status(&self) -> Summary {
        Summary::of(&lock(&self.state), Timestamp::now())
    }
}

async fn overview(shared: Context) -> Response {
    html(StatusCode::OK, page::overview(&shared.status()))
}

async fn search(shared: Context, Query(query): Query<SearchQuery>) -> Response {
    let query = shortened(query.q.trim(), LONGEST_QUERY);
    let matches = search::search(&lock(&shared.state), &query);
    html(StatusCode::OK, page::search(&shared.status(), &query, &matches))
}

async fn group(shared: Context, Query(query): Query<GroupQuery>) -> Response {
    if query.id.is_empty() || query.id.len() > LONGEST_QUERY {
        return (StatusCode::BAD_REQUEST, format!("id must be 1 to {LONGEST_QUERY} bytes long\n"))
            .into_response();
    }
    let group = GroupId::of_record(&query.id);
    let has_settings = !lock(&shared.state).workers.is_empty();
    let answer = if has_settings { shared.explainer.ask(&group).await } else { None };
    match answer {
        Some(answer) => html(StatusCode::OK, page::group(&shared.status(), &answer)),
        None => html(StatusCode::SERVICE_UNAVAILABLE, page::busy(&shared.status(), &group)),
    }
}

fn html(status: StatusCode, page: Markup) -> Response {
    // The pages have no script, so even text that slipped past the escaping could run none.
    const POLICY: &str =
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'";
    (status, [(header::CONTENT_SECURITY_POLICY, POLICY)], Html(page.into_string())).into_response()
}

async fn status(shared: Context) -> impl IntoResponse {
    Json(shared.status())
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
