//! The keep marker. A value that cannot be understood keeps, since someone meant something by it.

use jiff::{Timestamp, civil::Date, tz::TimeZone};

pub const KEEP_MARKER: &str = "oc-watchdog/keep";

/// Ordered from weakest to strongest, so the maximum of a label and an annotation is the safe one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Marker {
    Until(Timestamp),
    Forever,
    Malformed(String),
}

impl Marker {
    /// `None` for `false`. A date keeps through the whole of that day, in UTC.
    pub fn parse(value: &str) -> Option<Self> {
        match value.trim() {
            "false" => None,
            "true" => Some(Self::Forever),
            other => {
                let until = other.parse().ok().or_else(|| end_of_day(other));
                Some(until.map_or_else(|| Self::Malformed(value.to_owned()), Self::Until))
            }
        }
    }

    pub fn holds(&self, now: Timestamp) -> bool {
        match self {
            Self::Until(until) => now < *until,
            Self::Forever | Self::Malformed(_) => true,
        }
    }
}

fn end_of_day(text: &str) -> Option<Timestamp> {
    // Only the full form: `27-01-05` or `20270105` may not mean what a parser would make of them.
    let day = text.parse::<Date>().ok().filter(|day| day.to_string() == text)?;
    Some(day.tomorrow().ok()?.to_zoned(TimeZone::UTC).ok()?.timestamp())
}
