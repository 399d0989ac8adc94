//! The read-only HTTP side.

use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse};
use axum::routing::get;
use axum::{Json, Router};
use jiff::Timestamp;
use tokio::net::TcpListener;

use super::board::Board;
use super::page;
use crate::scan::lock;

type Shared = State<Arc<Mutex<Board>>>;

pub(super) async fn serve(listener: TcpListener, board: Arc<Mutex<Board>>) {
    let routes = Router::new()
        .route("/", get(index))
        .route("/status", get(status))
        .route("/metrics", get(metrics))
        .route("/healthz", get(healthz))
        .route("/readyz", get(readyz))
        .with_state(board);
    if let Err(error) = axum::serve(listener, routes).await {
        tracing::error!(%error, "the HTTP server stopped");
    }
}

async fn index(State(board): Shared) -> impl IntoResponse {
    let status = lock(&board).status(Timestamp::now());
    // The page has no script, so even text that slipped past the escaping could run none.
    (
        [(
            header::CONTENT_SECURITY_POLICY,
            "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
        )],
        Html(page::render(&status).into_string()),
    )
}

async fn status(State(board): Shared) -> impl IntoResponse {
    Json(lock(&board).status(Timestamp::now()))
}

async fn metrics(State(board): Shared) -> impl IntoResponse {
    let board = lock(&board);
    let text = board.metrics.render(&board.view, Timestamp::now());
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}

async fn healthz(State(board): Shared) -> impl IntoResponse {
    probe(lock(&board).is_wedged().then(|| "a scan worker is wedged".to_owned()))
}

async fn readyz(State(board): Shared) -> impl IntoResponse {
    probe(lock(&board).unready())
}

fn probe(problem: Option<String>) -> (StatusCode, String) {
    match problem {
        Some(problem) => (
            StatusCode::SERVICE_UNAVAILABLE,
            format!("{}\n", crate::model::text::printable(&problem)),
        ),
        None => (StatusCode::OK, "ok\n".to_owned()),
    }
}
