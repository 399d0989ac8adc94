//! The commands that store an order (a pause, a keep or a release), and the code that they share.

mod choice;
pub mod keep;
mod marking;
pub mod pause;
pub mod release;

use std::time::Duration;

use jiff::Timestamp;

use super::Failure;
use super::output::complain;
use crate::backend;
use crate::config::duration;
use crate::model::{Directive, Order};
use crate::plan::Request;
use crate::query;
use crate::report::{List, Row};
use crate::scan::{Engine, new_order_id};

fn reason(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("it must not be empty"),
        long if long.len() > 500 => Err("it must not be longer than 500 bytes"),
        text => Ok(text.to_owned()),
    }
}

fn length(text: &str) -> Result<Duration, String> {
    Some(duration(text)?)
        .filter(|length| !length.is_zero())
        .ok_or_else(|| "it must be longer than zero".to_owned())
}

/// MongoDB's time. An order in the wrong database would bind nobody, so this fails
/// unless the database has bookings or a journal; in the middle of a restore it may lack either.
async fn site_time(engine: &Engine) -> Result<Timestamp, Failure> {
    let store = engine.connections.store().await?;
    let now = store.time().await?;
    if !store.has_journal().await? {
        store.require_collections().await?;
    }
    Ok(now)
}

/// Who gives an order.
#[derive(clap::Args)]
struct Author {
    /// Your name, for the history [default: your login name]
    #[arg(long, value_name = "NAME", value_parser = author)]
    by: Option<String>,
}

fn author(text: &str) -> Result<String, &'static str> {
    match text.len() {
        0..=100 => reason(text),
        _ => Err("it must not be longer than 100 bytes"),
    }
}

/// Stores the directives as orders.
async fn give(
    engine: &Engine,
    directives: Vec<Directive>,
    author: &Author,
    why: Option<String>,
    at: Timestamp,
) -> backend::Result<Vec<Order>> {
    let login =
        || ["SUDO_USER", "USER", "LOGNAME"].into_iter().find_map(|it| std::env::var(it).ok());
    let user = author.by.clone().or_else(login);
    let instance = &engine.settings.journal.instance;
    let by = format!("{} on {instance}", user.as_deref().unwrap_or("an operator"));
    let order = |directive| Order {
        id: new_order_id(),
        at,
        by: by.clone(),
        why: why.clone(),
        directive,
        ended: None,
        ended_at: None,
    };
    let orders: Vec<_> = directives.into_iter().map(order).collect();
    engine.connections.store().await?.give(&orders, at).await?;
    Ok(orders)
}

/// The status of these runs after an order was stored. A read that fails now is only a warning.
async fn rows(engine: &Engine, request: Request) -> Vec<Row> {
    let request = Request { minio_time: Request::SHORT_MINIO_TIME, ..request };
    let (rows, problems) = match query::list(engine, &request, None).await {
        Ok(List { groups, scan }) => {
            let is_slow =
                scan.errors.is_empty() && !(scan.coverage.is_whole() && scan.idle.is_empty());
            let slow =
                is_slow.then(|| "MinIO was slow, and `oc-watchdog list` waits for it".to_owned());
            (groups, Vec::from_iter(scan.errors.iter().map(ToString::to_string).chain(slow)))
        }
        Err(error) => (Vec::new(), vec![error.to_string()]),
    };

    problems
        .iter()
        .for_each(|it| complain("warning", &format!("some deadlines are not shown: {it}")));
    rows
}
