//! The keep marker. A value that cannot be understood protects the resource, and so does a misspelt
//! key, since somebody meant to protect it.

use std::collections::BTreeMap;

use jiff::{Timestamp, civil::Date, tz::TimeZone};

use super::{Order, OrderId};

pub const KEEP_MARKER: &str = "oc-watchdog/keep";
/// Beside a marker that `keep` wrote: the order's id, and the value that it wrote.
pub const KEEP_NOTE: &str = "oc-watchdog/kept-by-order";

/// What `keep` wants of a resource's marker.
#[derive(Clone, Debug)]
pub enum Marking {
    /// Writes the order's marker, unless the one that is there lasts as long.
    Set {
        order: OrderId,
        until: Option<Timestamp>,
    },
    /// Replaces the watchdog's own marker with this order's, even if that ends sooner.
    Replace {
        order: OrderId,
        until: Option<Timestamp>,
    },
    Clear,
}

/// What that takes, given a resource's annotations or tags.
#[derive(Debug, PartialEq, Eq)]
pub enum MarkerEdit {
    Unneeded,
    /// A person's marker is in the way, and does not keep for as long.
    Obstructed,
    /// The new value of the marker and of the note. `None` removes one.
    Write([(&'static str, Option<String>); 2]),
}

impl Marking {
    pub fn of(order: &Order) -> Self {
        Self::Set { order: order.id.clone(), until: order.until() }
    }

    /// A marker is the watchdog's own only while it has the value that the note beside it gives.
    pub fn edit(&self, pairs: &BTreeMap<String, String>) -> MarkerEdit {
        let value = pairs.get(KEEP_MARKER).map(String::as_str);
        let noted = pairs.get(KEEP_NOTE).and_then(|note| Some(note.split_once(' ')?.1));
        let is_a_persons = value.is_some() && value != noted;
        let write = |marker, note| MarkerEdit::Write([(KEEP_MARKER, marker), (KEEP_NOTE, note)]);
        let (Self::Set { order, until } | Self::Replace { order, until }) = self else {
            return if is_a_persons || noted.is_none() {
                MarkerEdit::Unneeded
            } else {
                write(None, None)
            };
        };
        let lasts =
            value.and_then(Marker::parse) >= Some(until.map_or(Marker::Forever, Marker::Until));
        let only_replaces = matches!(self, Self::Replace { .. });
        if (only_replaces && (is_a_persons || value.is_none())) || (!only_replaces && lasts) {
            return MarkerEdit::Unneeded;
        }
        let value = until.map_or("true".to_owned(), |until| until.to_string());
        let note = format!("{order} {value}");
        if is_a_persons { MarkerEdit::Obstructed } else { write(Some(value), Some(note)) }
    }
}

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
