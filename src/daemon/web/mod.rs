//! The read-only HTTP side: the status page and its JSON, the probes, and the metrics.

mod desk;
mod page;
mod server;
mod status;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use axum::extract::Query;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router, extract};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;

pub use server::ListenError;
pub(super) use server::Server;

use self::desk::{Desk, Question};
use self::page::Page;
use self::status::Summary;
use super::status::catch_up::CatchUp;
use super::status::metrics::Metrics;
use super::status::state::State;
use crate::model::text::{Search, printable};
use crate::scan::lock;
use crate::scan::lookup::LONGEST_NAME;

/// How long a visitor waits for the daemon to take in the latest orders.
const CATCH_UP_FOR: Duration = Duration::from_secs(3);

/// What the workers and the server have in common.
#[derive(Clone)]
pub(super) struct Shared {
    pub state: Arc<Mutex<State>>,
    pub metrics: Arc<Metrics>,
    pub desk: Arc<Desk>,
    pub catch_up: Arc<CatchUp>,
}

type Context = extract::State<Shared>;
type Parameters = Query<BTreeMap<String, String>>;

pub(super) fn routes(shared: Shared) -> Router {
    Router::new()
        .route("/", get(overview))
        .route("/search", get(search))
        .route("/group", get(group))
        .route("/status", get(status))
        .route("/metrics", get(scrape))
        .route("/healthz", get(healthz))
        .route("/readyz", get(readyz))
        .fallback(wrong_address)
        .with_state(shared)
}

impl Shared {
    pub fn new(state: State, metrics: Metrics) -> Self {
        let (state, desk) = (Arc::new(state.into()), Desk::new().into());
        Self { state, metrics: metrics.into(), desk, catch_up: Arc::default() }
    }

    fn status(&self) -> Summary {
        Summary::of(&lock(&self.state), Timestamp::now())
    }

    /// Waits a little for the journal to be read, and `with_scans` for the scans that an order has woken.
    async fn until_current(&self, with_scans: bool) {
        let wait = async {
            self.catch_up.until_read().await;
            while with_scans && lock(&self.state).ordered_at.is_some() {
                tokio::time::sleep(CATCH_UP_FOR / 100).await;
            }
        };
        if lock(&self.state).unready().is_none() {
            let _ = tokio::time::timeout(CATCH_UP_FOR, wait).await;
        }
    }

    async fn ask(
        &self,
        question: fn(String) -> Question,
        text: Option<&String>,
        headers: &HeaderMap,
    ) -> Response {
        let text = text.map_or("", |text| text.trim());
        if text.len() > LONGEST_NAME || Search::new(text).is_none() {
            return html(&self.status(), &page::bad_name());
        }
        self.until_current(false).await;
        let (has_settings, version) = {
            let state = lock(&self.state);
            (!state.workers.is_empty(), state.journal_version)
        };
        let is_refresh = headers.contains_key(page::REFRESH_HEADER);
        let answer = match has_settings {
            true => self.desk.ask(question(text.to_owned()), version, is_refresh).await,
            false => None,
        };
        html(&self.status(), &answer.unwrap_or_else(|| page::busy(text, has_settings).into()))
    }
}

async fn overview(shared: Context) -> Response {
    shared.until_current(true).await;
    let status = shared.status();
    html(&status, &page::overview(&status))
}

async fn search(shared: Context, headers: HeaderMap, Query(parameters): Parameters) -> Response {
    shared.ask(Question::Search, parameters.get("q"), &headers).await
}

async fn group(shared: Context, headers: HeaderMap, Query(parameters): Parameters) -> Response {
    shared.ask(Question::Group, parameters.get("id"), &headers).await
}

async fn wrong_address(shared: Context, address: Uri) -> Response {
    html(&shared.status(), &page::wrong_address(address.path()))
}

fn html(status: &Summary, page: &Page) -> Response {
    // Only the page's own script may run, so even text that slipped past the escaping could run none.
    static POLICY: LazyLock<String> = LazyLock::new(|| {
        let script = BASE64_STANDARD.encode(digest(&SHA256, page::SCRIPT.as_bytes()));
        format!(
            "default-src 'none'; script-src 'sha256-{script}'; connect-src 'self'; style-src 'unsafe-inline'; img-src data:; form-action 'self'"
        )
    });
    let headers =
        [(header::CONTENT_SECURITY_POLICY, &**POLICY), (header::CACHE_CONTROL, "no-store")];
    (page.status, headers, Html(page::document(status, page).into_string())).into_response()
}

async fn status(shared: Context) -> impl IntoResponse {
    shared.until_current(true).await;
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
