//! `oc-watchdog history`

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::Failure;
use super::groups::the_one;
use super::output::{Output, complain};
use crate::backend::mongo::HistoryFilter;
use crate::config::duration;
use crate::model::GroupId;
use crate::report::History;
use crate::scan::{self, Engine, lookup};

/// Show what the watchdog did and what it was ordered to, with who and why
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  oc-watchdog history --since 1d
  oc-watchdog history 6f1c0b0e-8a3d-4c57-9d3e-2b7a51e0c9aa --output json")]
pub(super) struct Args {
    /// A group id or a prefix of one, a booking or execution id, or a resource's name [default: all groups]
    id: Option<String>,

    /// Only entries since then: a duration such as 2h, a date, or an RFC 3339 time
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Timestamp>,

    /// At most this many of the latest entries
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,

    #[command(flatten)]
    output: Output,
}

fn moment(text: &str) -> Result<Timestamp, String> {
    let midnight = || {
        text.parse::<Date>()
            .ok()
            .filter(|day| day.to_string() == text)?
            .to_zoned(TimeZone::UTC)
            .ok()
    };
    match text.parse().ok().or_else(|| midnight().map(|midnight| midnight.timestamp())) {
        Some(time) => Ok(time),
        None => Ok(Timestamp::now().checked_sub(duration(text)?).unwrap_or(Timestamp::MIN)),
    }
}

impl Args {
    pub async fn execute(self, engine: &Engine) -> Result<(), Failure> {
        // A wrong database would otherwise read as an empty journal.
        engine.connections.store().await?.require_collections().await?;
        let mut group = None;
        if let Some(id) = self.id.as_deref().map(str::trim) {
            let mut groups = lookup::in_database(engine, id).await?;
            if groups.is_empty() {
                groups = lookup::recorded_under(engine, id).await?;
                groups.extend(GroupId::inside(id));
            }
            group = Some(the_one(engine, id, groups).await?);
        }
        let history =
            scan::history(engine, &HistoryFilter { group, since: self.since, limit: self.limit })
                .await?;
        history.warnings.iter().for_each(|warning| complain("warning", warning));
        self.output.print(&history, History::table)
    }
}
