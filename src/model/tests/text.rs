use std::time::Duration;

use super::timestamp;
use crate::model::text::*;

#[test]
fn what_would_steer_a_terminal_is_escaped_and_the_rest_is_left() {
    assert_eq!(printable("données \"a\\b\""), "données \"a\\b\"");
    assert_eq!(printable("é\n\u{1b}[2J"), r"é\n\u{1b}[2J");
    assert_eq!(printable("\u{2028}\u{202e}\u{2066}"), r"\u{2028}\u{202e}\u{2066}");
    assert_eq!(printable("\u{61c}\u{200f}"), r"\u{61c}\u{200f}");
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

#[test]
fn a_capacity_is_read_in_every_notation_and_nonsense_is_unknown() {
    for (quantity, bytes) in [
        ("512", Some(512)),
        ("2k", Some(2000)),
        ("500M", Some(500_000_000)),
        ("1Ki", Some(1024)),
        ("1.5Gi", Some(3 << 29)),
        ("1e9", Some(1_000_000_000)),
        ("1288490188800m", Some(1_288_490_189)),
        ("0", None),
        ("-1Gi", None),
        ("lots", None),
        ("3Qi", None),
    ] {
        assert_eq!(crate::model::text::quantity(quantity), bytes, "{quantity}");
    }
}

#[test]
fn durations_in_words_name_every_unit() {
    let words = |seconds| crate::model::text::in_words(std::time::Duration::from_secs(seconds));
    assert_eq!(
        [0, 360, 86_400, 129_601].map(words),
        ["0 seconds", "6 minutes", "1 day", "1 day 12 hours 1 second"]
    );
}

#[test]
fn a_name_is_found_in_any_case_with_or_without_accents_and_with_any_spacing() {
    let (composed, decomposed) = ("Évaluation été", "E\u{301}valuation\u{a0}e\u{301}te\u{301}");
    for typed in
        ["evaluation ete", " ÉVALUATION\tÉTÉ ", composed, decomposed, "\u{feff}Evaluation  Ete"]
    {
        let search = Search::new(typed).unwrap();
        assert!(search.is_all_of(composed) && search.is_all_of(decomposed), "{typed}");
        assert_eq!(search.longest_word(), "evaluation");
    }
    let part = Search::new("tion et").unwrap();
    assert!(part.is_part_of(composed) && !part.is_all_of(composed) && !part.is_part_of("été"));
    assert!(Search::new("sea ice").unwrap().is_part_of("Sea-ice_forecast"));
    assert!(Search::new("МОДЕЛЬ").unwrap().is_part_of("климат-модель"));
    assert!(Search::new(" \0\u{200b}").is_none());
}
