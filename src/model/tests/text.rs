use std::time::Duration;

use super::timestamp;
use crate::model::text::*;

#[test]
fn what_would_steer_a_terminal_is_escaped_and_the_rest_is_left() {
    assert_eq!(printable("données \"a\\b\""), "données \"a\\b\"");
    assert_eq!(printable("é\n\u{1b}[2J"), r"é\n\u{1b}[2J");
    assert_eq!(printable("\u{2028}\u{202e}\u{2066}"), r"\u{2028}\u{202e}\u{2066}");
}

#[test]
fn shortened_text_fits_its_limit_and_is_cut_between_characters() {
    assert_eq!(shortened("abcdef", 6), "abcdef");
    assert_eq!(shortened("abcdefg", 6), "abc…");
    assert_eq!(shortened("éééé", 6), "é…");
}

#[test]
fn only_one_is_singular() {
    assert_eq!([0, 1, 2].map(|count| counted(count, "group")), ["0 groups", "1 group", "2 groups"]);
}

#[test]
fn time_is_printed_to_the_second_in_utc() {
    assert_eq!(time(timestamp("2026-06-01T14:00:00.9+02:00")), "2026-06-01T12:00:00Z");
}

#[test]
fn span_shows_its_largest_unit_and_the_next() {
    for (seconds, text) in [
        (12, "12s"),
        (60, "1m"),
        (61, "1m 1s"),
        (3600 + 59, "1h"),
        (2 * 3600 + 5 * 60 + 1, "2h 5m"),
        (3 * 86_400 + 4 * 3600 + 60, "3d 4h"),
    ] {
        assert_eq!(span(Duration::from_secs(seconds)), text);
    }
    assert_eq!(span(Duration::from_millis(250)), "250ms");
}
