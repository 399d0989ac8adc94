//! The read-only commands: the status of a run, what was done to it, and what was freed.

pub mod explain;
pub mod history;
pub mod list;
pub mod report;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::Failure;
use crate::config::duration;
use crate::model::text::time;

/// A time, a date's first moment in UTC, or a duration before now.
fn moment(text: &str) -> Result<Timestamp, String> {
    let text = text.trim();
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

fn require_in_order(since: Option<Timestamp>, until: Option<Timestamp>) -> Result<(), Failure> {
    match since.zip(until).filter(|(since, until)| since > until) {
        Some((since, until)) => Err(Failure::Usage(vec![format!(
            "--since is {}, which is later than --until, {}",
            time(since),
            time(until)
        )])),
        None => Ok(()),
    }
}
