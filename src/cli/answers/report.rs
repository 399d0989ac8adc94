//! `oc-watchdog report`

use std::time::Duration;

use jiff::Timestamp;

use super::{moment, require_in_order};
use crate::cli::Failure;
use crate::cli::output::{RowsOutput, conclude};
use crate::model::text::in_words;
use crate::plan::before;
use crate::query;
use crate::report::{Disks, Usage};
use crate::scan::Engine;

const USUAL_PERIOD: Duration = Duration::from_hours(30 * 24);

/// Show how much space was freed and how much is still held, by creator and by reason
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  oc-watchdog report                                          Who leaves the most behind, and why?
  oc-watchdog report --since 2026-11-01 --until 2026-12-01    What did we free in November?
  oc-watchdog report --disks --output csv                     Which disks are left to erase by hand?")]
pub struct Args {
    /// From then: a duration such as 7d, a date, or an RFC 3339 time [default: 30d before --until]
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Timestamp>,

    /// Up to then; a date means 00:00 UTC on that day [default: now]
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    until: Option<Timestamp>,

    /// List the disks of deleted volumes that nobody has erased; without --since, all of them
    #[arg(long)]
    disks: bool,
    #[command(flatten)]
    output: RowsOutput,
}

impl Args {
    pub async fn execute(self, engine: &Engine) -> Result<(), Failure> {
        let store = engine.connections.store().await?;
        // A wrong database would otherwise read as an empty journal.
        let ((), now) = tokio::try_join!(store.require_collections(), store.time())?;
        let until = self.until.unwrap_or(now);
        require_in_order(self.since, Some(until))?;
        if self.disks {
            let when = self.since.unwrap_or(Timestamp::MIN)..self.until.unwrap_or(Timestamp::MAX);
            let disks = query::disks(engine, &when).await?;
            return self.output.print(&disks, Disks::table, disks.csv());
        }
        let when = self.since.unwrap_or(before(until, USUAL_PERIOD))..until;
        let (freed, mut held) = tokio::try_join!(query::freed(engine, &when), query::held(engine))?;
        let kept_for = engine.settings.journal.expire_after;
        if when.start < before(now, kept_for) {
            held.warnings.insert(format!(
                "the journal keeps entries for {}, so earlier ones are not counted",
                in_words(kept_for)
            ));
        }
        let usage = Usage::new(when, freed, held);
        self.output.print(&usage, Usage::table, usage.csv())?;
        conclude(&usage.scan)
    }
}
