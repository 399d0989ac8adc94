//! The keep marker. A value that cannot be understood keeps, and so does a key that is nearly right,
//! since someone meant something by it.

use jiff::{Timestamp, civil::Date, tz::TimeZone};

pub const KEEP_MARKER: &str = "oc-watchdog/keep";

/// Ordered from weakest to strongest, so the maximum of a label and an annotation is the safe one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Marker {
    Until(Timestamp),
    Forever,
    Malformed(String),
    /// Its key, which is nearly [`KEEP_MARKER`].
    Misspelt(String),
}

impl Marker {
    /// The strongest marker among labels, annotations or tags.
    pub fn among<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Option<Self> {
        let read = |(key, value)| match key {
            KEEP_MARKER => Self::parse(value),
            _ => is_nearly_the_key(key).then(|| Self::Misspelt(key.to_owned())),
        };
        pairs.into_iter().filter_map(read).max()
    }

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
            Self::Forever | Self::Malformed(_) | Self::Misspelt(_) => true,
        }
    }
}

/// In any case, with any separators, and with up to two letters wrong.
fn is_nearly_the_key(key: &str) -> bool {
    let letters = |key: &str| key.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let (key, right) = (letters(key), letters(KEEP_MARKER));
    key.len().abs_diff(right.len()) <= 4 && strsim::damerau_levenshtein(&key, &right) <= 2
}

fn end_of_day(text: &str) -> Option<Timestamp> {
    // Only the full form: `27-01-05` or `20270105` may not mean what a parser would make of them.
    let day = text.parse::<Date>().ok().filter(|day| day.to_string() == text)?;
    Some(day.tomorrow().ok()?.to_zoned(TimeZone::UTC).ok()?.timestamp())
}
