//! `oc-watchdog report`

use std::time::Duration;

use jiff::Timestamp;

use super::moment;
use crate::cli::Failure;
use crate::cli::output::{RowsOutput, conclude};
use crate::model::text::{in_words, time};
use crate::plan::before;
use crate::query;
use crate::report::Usage;
use crate::scan::Engine;

const USUAL_PERIOD: Duration = Duration::from_hours(30 * 24);

/// Show what was freed, by creator and by cause, and what is held now, by creator and by reason
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  oc-watchdog report                                          Who leaves the most behind, and why?
  oc-watchdog report --since 2026-11-01 --until 2026-12-01    What did we free in November?")]
pub struct Args {
    /// From then: a duration such as 7d, a date, or an RFC 3339 time [default: 30d before --until]
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Timestamp>,

    /// Up to then; a date stands for its first moment, in UTC [default: now]
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    until: Option<Timestamp>,

    #[command(flatten)]
    output: RowsOutput,
}

impl Args {
    pub async fn execute(self, engine: &Engine) -> Result<(), Failure> {
        let store = engine.connections.store().await?;
        // A wrong database would otherwise read as an empty journal.
        let ((), now) = tokio::try_join!(store.require_collections(), store.time())?;
        let until = self.until.unwrap_or(now);
        let when = self.since.unwrap_or(before(until, USUAL_PERIOD))..until;
        if when.start > when.end {
            let [since, until] = [when.start, when.end].map(time);
            return Err(Failure::Usage(vec![format!(
                "--since is {since}, which is later than --until, {until}"
            )]));
        }
        let request = engine.request();
        let (freed, mut list) =
            tokio::try_join!(query::freed(engine, &when), query::list(engine, &request, None))?;
        let kept_for = engine.settings.journal.expire_after;
        if when.start < before(now, kept_for) {
            list.scan.warnings.insert(format!(
                "the journal keeps entries for {}, so earlier ones are not counted",
                in_words(kept_for)
            ));
        }
        let usage = Usage::new(when, freed, list);
        self.output.print(&usage, Usage::table, usage.csv())?;
        conclude(&usage.scan)
    }
}
