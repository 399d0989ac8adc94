//! `oc-watchdog pause` and `resume`

use std::collections::BTreeSet;
use std::time::Duration;

use super::{Author, give, length, reason, rows, site_time};
use crate::cli::Failure;
use crate::cli::output::{Output, columns, complain};
use crate::model::{Directive, Order};
use crate::plan::{LONGEST_WARNING, after};
use crate::report::{Receipt, Row};
use crate::scan::Engine;

/// Stop all deleting and expiring, on every instance of the watchdog, within two seconds
#[derive(clap::Args)]
#[command(after_help = "\
Scans continue, and report what they would do. Every deadline moves later by the length of the pause.
Only `resume`, or the end of --for, ends it.

Examples:
  oc-watchdog pause --reason 'migrating the database'
  oc-watchdog pause --reason 'restoring a backup' --for 4h")]
pub struct Pause {
    /// Why; it is shown on the status page and in the history
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: String,

    /// End the pause automatically after this long [default: never]
    #[arg(long = "for", value_name = "DURATION", value_parser = length)]
    length: Option<Duration>,

    #[command(flatten)]
    author: Author,
    #[command(flatten)]
    output: Output,
}

/// End the pause, and list what is due to be deleted within a day
#[derive(clap::Args)]
#[command(after_help = "\
This also ends a pause that the watchdog gave itself (the circuit breaker). To see first what would
be deleted, run `oc-watchdog scan`.

Examples:
  oc-watchdog resume
  oc-watchdog resume --reason 'the records are repaired'")]
pub struct Resume {
    /// Why, for the history
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: Option<String>,

    #[command(flatten)]
    author: Author,
    #[command(flatten)]
    output: Output,
}

impl Pause {
    pub async fn execute(self, engine: &Engine) -> Result<(), Failure> {
        let now = site_time(engine).await?;
        let pause = Directive::Pause {
            until: self.length.map(|length| after(now, length)),
            tripped_by: Vec::new(),
        };
        let given = give(engine, vec![pause], &self.author, Some(self.reason), now).await?;
        // The pause is in effect even if the other orders cannot be read, so that is only a
        // warning.
        let pauses = engine.pauses().await.unwrap_or_else(|error| {
            complain("warning", &error.to_string());
            given.clone()
        });
        self.output.print(&Receipt::new(given, Vec::new(), pauses), |it| it.table(columns()))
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
        let given = give(engine, Vec::from_iter(resume), &self.author, self.reason, now).await?;
        let rows = if given.is_empty() { Vec::new() } else { rows(engine, engine.request()).await };
        let tripped_by = BTreeSet::from_iter(ended.iter().flat_map(Order::tripped_by));
        let accepted = rows.iter().filter(|row| tripped_by.contains(&row.id)).cloned().collect();
        // The scan has its own time, from which it counts a new warning.
        let tomorrow = after(engine.connections.store().await?.time().await?, LONGEST_WARNING);
        let is_due_soon = |row: &Row| row.due_at.is_some_and(|due| due <= tomorrow);
        let deadlines = rows.into_iter().filter(is_due_soon).collect();
        let receipt =
            Receipt { accepted, deadlines, ..Receipt::new(given, ended, engine.pauses().await?) };
        self.output.print(&receipt, |it| it.table(columns()))
    }
}
