//! The read-only HTTP side: the status page and its JSON, the probes, and the metrics.

mod answers;
mod page;
mod server;
mod status;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use axum::extract::Query;
use axum::http::{StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router, extract};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;

pub use server::ListenError;
pub(super) use server::Server;

use self::answers::{Answers, Wanted};
use self::page::Page;
use self::status::Summary;
use super::status::catch_up::CatchUp;
use super::status::metrics::Metrics;
use super::status::state::DaemonState;
use crate::model::text::{Search, printable};
use crate::query::lookup::LONGEST_NAME;
use crate::scan::lock;

/// How long a visitor waits for the daemon to take in the latest orders.
const CATCH_UP_FOR: Duration = Duration::from_secs(3);

/// What the workers and the server have in common.
#[derive(Clone)]
pub(super) struct Shared {
    pub state: Arc<Mutex<DaemonState>>,
    pub metrics: Arc<Metrics>,
    pub answers: Arc<Answers>,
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
    pub fn new(state: DaemonState, metrics: Metrics) -> Self {
        let (state, answers) = (Arc::new(state.into()), Answers::new().into());
        Self { state, metrics: metrics.into(), answers, catch_up: Arc::default() }
    }

    fn status(&self) -> Summary {
        Summary::of(&lock(&self.state), Timestamp::now())
    }

    /// Waits a little for the journal to be read, and for the scans that an order has woken.
    async fn until_current(&self) {
        let wait = async {
            self.catch_up.until_read().await;
            while lock(&self.state).ordered_at.is_some() {
                tokio::time::sleep(CATCH_UP_FOR / 100).await;
            }
        };
        if lock(&self.state).unready().is_none() {
            let _ = tokio::time::timeout(CATCH_UP_FOR, wait).await;
        }
    }

    async fn ask(&self, wanted: Wanted, text: Option<&String>) -> Response {
        let text = text.map_or("", |text| text.trim());
        if text.len() > LONGEST_NAME || Search::new(text).is_none() {
            return html(&self.status(), &page::bad_name());
        }
        self.until_current().await;
        let page = self.answers.page(wanted, text, &self.state).await;
        html(&self.status(), &page)
    }
}

async fn overview(shared: Context) -> Response {
    shared.until_current().await;
    let status = shared.status();
    html(&status, &page::overview(&status))
}

async fn search(shared: Context, Query(parameters): Parameters) -> Response {
    let page = parameters.get("page").and_then(|number| number.parse().ok());
    shared.ask(Wanted::Matches(page.unwrap_or(1)), parameters.get("q")).await
}

async fn group(shared: Context, Query(parameters): Parameters) -> Response {
    shared.ask(Wanted::Run, parameters.get("id")).await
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
    shared.until_current().await;
    Json(shared.status())
}

async fn scrape(shared: Context) -> impl IntoResponse {
    let text = shared.metrics.render(&lock(&shared.state), Timestamp::now());
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}

async fn healthz(shared: Context) -> impl IntoResponse {
    probe(lock(&shared.state).is_hung().then(|| "a scan has hung".to_owned()))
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
