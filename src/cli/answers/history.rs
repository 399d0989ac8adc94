//! `oc-watchdog history`

use jiff::Timestamp;

use super::{moment, require_in_order};
use crate::backend::mongo::HistoryFilter;
use crate::cli::Failure;
use crate::cli::groups::{find, name, the_one};
use crate::cli::output::{RowsOutput, complain};
use crate::query;
use crate::report::History;
use crate::scan::Engine;

/// As many as can be printed within the memory that the deployments allow.
const MOST_ENTRIES: u32 = 50_000;

/// Show the audit trail: what was deleted, expired, paused, kept or released, by whom and why
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  oc-watchdog history --since 1d
  oc-watchdog history climate-lab
  oc-watchdog history --since 2026-10-01 --until 2027-01-01 --limit 50000 --output csv
  oc-watchdog history 6f1c0b0e-8a3d-4c57-9d3e-2b7a51e0c9aa --output json")]
pub struct Args {
    /// A run's id or its beginning, a resource's name, or part of a workflow's or a creator's name [default: all runs]
    #[arg(value_parser = name)]
    name: Option<String>,

    /// Only entries since then: a duration such as 2h, a date, or an RFC 3339 time
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Timestamp>,

    /// Only entries before then; a date means 00:00 UTC on that day
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    until: Option<Timestamp>,
    /// At most this many of the latest entries; up to 50000 can be shown
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,

    #[command(flatten)]
    output: RowsOutput,
}

impl Args {
    pub async fn execute(self, engine: &Engine) -> Result<(), Failure> {
        let Self { since, until, .. } = self;
        require_in_order(since, until)?;
        // A wrong database would otherwise read as an empty journal.
        engine.connections.store().await?.require_collections().await?;
        let mut groups = None;
        if let Some(name) = &self.name {
            let found = find(engine, name).await?;
            groups = Some(match found.is_by_prefix {
                true => vec![the_one(engine, name, &found).await?],
                false => Vec::from_iter(found.groups),
            });
        }
        let limit = self.limit.min(MOST_ENTRIES);
        let history =
            query::history(engine, &HistoryFilter { groups, since, until, limit }).await?;
        if history.more && limit < self.limit {
            return Err(Failure::Usage(vec![format!(
                "more than the limit of {MOST_ENTRIES} entries match; give a name, --since, --until or a lower --limit"
            )]));
        }
        history.warnings.iter().for_each(|warning| complain("warning", warning));
        if history.more && self.output.is_csv() {
            complain(
                "warning",
                &format!("only the latest {limit} entries are shown; raise --limit for more"),
            );
        }
        self.output.print(&history, History::table, history.csv())
    }
}
