//! `oc-watchdog pause` and `resume`, and what all orders have in common.

use std::time::Duration;

use jiff::Timestamp;

use super::Failure;
use super::output::{Output, complain};
use crate::backend;
use crate::config::duration;
use crate::model::{Directive, Order};
use crate::plan::after;
use crate::report::Receipt;
use crate::scan::{Engine, new_order_id};

/// Stop every expiry and delete, on every instance, within two seconds
#[derive(clap::Args)]
#[command(after_help = "\
Scans go on and report what they would do. Only `resume`, or the end of --for, ends a pause.

Examples:
  oc-watchdog pause --reason 'migrating the database'
  oc-watchdog pause --reason 'restoring a backup' --for 4h")]
pub(super) struct Pause {
    /// Why, for whoever finds the site paused
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: String,

    /// End the pause by itself after this long [default: never]
    #[arg(long = "for", value_name = "DURATION", value_parser = length)]
    length: Option<Duration>,

    #[command(flatten)]
    output: Output,
}

/// End every pause, and accept the groups that tripped the breaker
#[derive(clap::Args)]
#[command(after_help = "\
Groups that are in use stay held. To see what would go first, run `oc-watchdog scan`.

Examples:
  oc-watchdog resume
  oc-watchdog resume --reason 'the records are repaired'")]
pub(super) struct Resume {
    /// Why, for the history
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: Option<String>,

    #[command(flatten)]
    output: Output,
}

pub(super) fn reason(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("it must not be empty"),
        long if long.len() > 500 => Err("it must not be longer than 500 bytes"),
        text => Ok(text.to_owned()),
    }
}

pub(super) fn length(text: &str) -> Result<Duration, String> {
    Some(duration(text)?)
        .filter(|length| !length.is_zero())
        .ok_or_else(|| "it must be longer than zero".to_owned())
}

impl Pause {
    pub async fn execute(self, engine: &Engine) -> Result<(), Failure> {
        let now = site_time(engine).await?;
        let pause = Directive::Pause {
            until: self.length.map(|length| after(now, length)),
            tripped_by: Vec::new(),
        };
        let given = give(engine, vec![pause], Some(self.reason), now).await?;
        // The pause stands even if the other orders cannot be read, so that is only a warning.
        let pauses = engine.pauses().await.unwrap_or_else(|error| {
            complain("warning", &error.to_string());
            given.clone()
        });
        self.output.print(&receipt(given, Vec::new(), pauses), Receipt::table)
    }
}

impl Resume {
    pub async fn execute(self, engine: &Engine) -> Result<(), Failure> {
        let now = site_time(engine).await?;
        let ended = engine.pauses().await?;
        let resume = (!ended.is_empty()).then(|| Directive::Resume {
            ends: ended.iter().map(|pause| pause.id.clone()).collect(),
            accepts: ended.iter().flat_map(Order::tripped_by).cloned().collect(),
        });
        let given = give(engine, Vec::from_iter(resume), self.reason, now).await?;
        self.output.print(&receipt(given, ended, engine.pauses().await?), Receipt::table)
    }
}

fn receipt(given: Vec<Order>, ended: Vec<Order>, pauses: Vec<Order>) -> Receipt {
    Receipt { order: given.into_iter().next(), ended, pauses, ..Receipt::default() }
}

/// MongoDB's time. An order in the wrong database would bind nobody, so this fails
/// unless the database has bookings or a journal; in the middle of a restore it may lack either.
pub(super) async fn site_time(engine: &Engine) -> Result<Timestamp, Failure> {
    let store = engine.connections.store().await?;
    let now = store.time().await?;
    if !store.has_journal().await? {
        store.require_collections().await?;
    }
    Ok(now)
}

/// Stores the directives as this user's orders.
pub(super) async fn give(
    engine: &Engine,
    directives: Vec<Directive>,
    why: Option<String>,
    at: Timestamp,
) -> backend::Result<Vec<Order>> {
    let journal = &engine.settings.journal;
    let user =
        ["SUDO_USER", "USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
    let by = format!("{} on {}", user.as_deref().unwrap_or("an operator"), journal.instance);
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
