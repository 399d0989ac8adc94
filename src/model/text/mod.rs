//! Wording shared by reasons, logs and reports.

mod search;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

pub use search::Search;

use super::Kind;

/// Whether a terminal would obey it, it turns the direction of text, or a log reader would take it
/// for a new line.
pub fn steers(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes each character that [`steers`].
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(steers) {
        return text.into();
    }
    let escape = |c: char| if steers(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(escape).collect()
}

/// At most `limit` bytes of `text`, with an ellipsis where it was cut.
pub fn shortened(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit.saturating_sub('…'.len_utf8()))]).into()
}

/// `1 group`, `2 groups`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// As in `namespace, 2 volumes`.
pub fn kinds(all: impl IntoIterator<Item = Kind>) -> String {
    let mut counts = BTreeMap::new();
    all.into_iter().for_each(|kind| *counts.entry(kind).or_insert(0) += 1);
    let named = counts.into_iter().map(|(kind, count)| {
        if count == 1 { kind.to_string() } else { counted(count, kind.into()) }
    });
    Vec::from_iter(named).join(", ")
}

/// RFC 3339, to the second.
pub fn time(at: Timestamp) -> String {
    format!("{at:.0}")
}

/// The two largest units, as in `3d 4h` or `12s`.
pub fn span(duration: Duration) -> String {
    let units = units(duration).into_iter().skip_while(|(count, _)| *count == 0).take(2);
    let parts =
        units.filter(|(count, _)| *count > 0).map(|(count, unit)| format!("{count}{unit:.1}"));
    parts
        .reduce(|all, part| format!("{all} {part}"))
        .unwrap_or_else(|| format!("{}ms", duration.as_millis()))
}

/// `6 minutes`, `1 day 12 hours`: so that nobody takes `6m` for months.
pub fn in_words(duration: Duration) -> String {
    let parts = units(duration).into_iter().filter(|(count, _)| *count > 0);
    let parts = parts.map(|(count, unit)| counted(count as usize, unit));
    parts
        .reduce(|all, part| format!("{all} {part}"))
        .unwrap_or_else(|| format!("{} seconds", duration.as_secs_f64()))
}

fn units(duration: Duration) -> [(u64, &'static str); 4] {
    let seconds = duration.as_secs();
    [
        (seconds / 86_400, "day"),
        (seconds / 3600 % 24, "hour"),
        (seconds / 60 % 60, "minute"),
        (seconds % 60, "second"),
    ]
}

/// `512 B`, `1.5 GiB`.
pub fn size(bytes: u64) -> String {
    let units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    match bytes.checked_ilog(1024).unwrap_or(0) {
        0 => format!("{bytes} B"),
        power => {
            format!("{:.1} {}", bytes as f64 / 1024_u64.pow(power) as f64, units[power as usize])
        }
    }
}

/// The sum of the sizes that are known, or `None` if none is.
pub fn total(sizes: impl IntoIterator<Item = Option<u64>>) -> Option<u64> {
    sizes.into_iter().flatten().reduce(u64::saturating_add)
}

/// Quotes the text as one word for a shell.
pub fn quoted(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"./_-".contains(&byte);
    match !text.is_empty() && text.bytes().all(is_plain) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

/// A Kubernetes quantity, such as `10Gi`, `500M` or `1e9`, in bytes.
pub fn quantity(quantity: &str) -> Option<u64> {
    let number = quantity.trim_end_matches(char::is_alphabetic);
    let power = |prefix: &str| {
        ["", "K", "M", "G", "T", "P", "E"].iter().zip(0..).find(|(known, _)| **known == prefix)
    };
    let unit = match &quantity[number.len()..] {
        "m" => 0.001,
        "k" => 1000.0,
        suffix => match suffix.strip_suffix('i') {
            Some(prefix) => 1024_f64.powi(power(prefix)?.1),
            None => 1000_f64.powi(power(suffix)?.1),
        },
    };
    Some((number.parse::<f64>().ok()? * unit).ceil() as u64).filter(|bytes| *bytes > 0)
}
