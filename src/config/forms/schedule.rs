//! A cron schedule in UTC that is known to fire.

use std::str::FromStr;
use std::time::Duration;

use chrono::DateTime;
use croner::Cron;
use croner::parser::{CronParser, Seconds};
use jiff::Timestamp;

#[derive(Clone, Debug)]
pub struct Schedule {
    expression: String,
    cron: Cron,
}

impl Schedule {
    /// With six fields, seconds first.
    pub fn expression(&self) -> &str {
        &self.expression
    }

    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let next =
            self.cron.find_next_occurrence(&DateTime::from_timestamp(time.as_second(), 0)?, false);
        Timestamp::from_second(next.ok()?.timestamp()).ok()
    }

    /// The time between the first two firings after `time`.
    pub fn interval(&self, time: Timestamp) -> Duration {
        let first = self.next_after(time);
        let firings = first.zip(first.and_then(|first| self.next_after(first)));
        firings
            .map_or(Duration::ZERO, |(first, second)| second.duration_since(first).unsigned_abs())
    }
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let fields: Vec<_> = text.split_whitespace().collect();
        let expression = match fields.len() {
            5 => format!("0 {}", fields.join(" ")),
            6 => fields.join(" "),
            _ => {
                return Err(format!(
                    "{text:?} is not cron with five fields, or six with seconds first"
                ));
            }
        };
        // The scheduler's own dialect, so that both agree on when it fires.
        let parser = CronParser::builder().seconds(Seconds::Required).dom_and_dow(true).build();
        let cron = parser
            .parse(&expression)
            .map_err(|error| format!("{text:?} is not valid cron: {error}"))?;
        let schedule = Self { expression, cron };
        match schedule.next_after(Timestamp::now()) {
            Some(_) => Ok(schedule),
            None => Err(format!("{text:?} never fires")),
        }
    }
}
