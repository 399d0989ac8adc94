use super::*;
use crate::model::{MarkerEdit, Marking, OrderId};

#[test]
fn only_false_switches_a_marker_off() {
    assert_eq!(Marker::parse("false"), None);
    assert_eq!(Marker::parse(" false\n"), None);
    assert_eq!(Marker::parse("true"), Some(Marker::Forever));
}

#[test]
fn date_lasts_to_the_end_of_its_day_in_utc() {
    let until = Marker::Until(timestamp("2027-01-01T00:00:00Z"));
    assert_eq!(Marker::parse("2026-12-31"), Some(until));
}

#[test]
fn time_holds_until_that_moment_in_its_own_offset() {
    let marker = Marker::parse("2027-01-05T12:00:00+02:00").unwrap();
    assert!(marker.holds(timestamp("2027-01-05T09:59:59.999Z")));
    assert!(!marker.holds(timestamp("2027-01-05T10:00:00Z")));
    assert!(!marker.holds(timestamp("2027-01-05T10:00:01Z")));
}

#[test]
fn value_that_is_not_understood_keeps_for_ever() {
    for value in ["", "no", "False", "7d", "27-01-05", "20270105", "2027-02-30", "2027-01-05T12:00"]
    {
        let marker = Marker::parse(value).unwrap();
        assert_eq!(marker, Marker::Malformed(value.to_owned()));
        assert!(marker.holds(Timestamp::MAX));
    }
}

#[test]
fn last_day_of_the_calendar_keeps() {
    assert!(Marker::parse("9999-12-31").unwrap().holds(timestamp("9999-01-01T00:00:00Z")));
}

#[test]
fn greater_of_two_markers_keeps_for_longer() {
    let weakest_first = ["false", "2026-01-01", "2027-01-01", "true", "yes"].map(Marker::parse);
    assert!(weakest_first.is_sorted_by(|a, b| a < b));
}

/// What the marking does to a resource with that marker and note.
fn edit(marking: &Marking, marker: Option<&str>, note: Option<&str>) -> String {
    let pairs = [("oc-watchdog/keep", marker), ("oc-watchdog/kept-by-order", note)];
    let pairs =
        pairs.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?.to_owned())));
    match marking.edit(&pairs.collect()) {
        MarkerEdit::Write(pairs) => {
            pairs.map(|(_, value)| value.unwrap_or("-".to_owned())).join(", ")
        }
        other => format!("{other:?}"),
    }
}

#[test]
fn keep_changes_only_its_own_marker_and_never_shortens_one() {
    let set =
        Marking::Set { order: OrderId::new("new"), until: "2030-01-01T00:00:00Z".parse().ok() };
    let written = "2030-01-01T00:00:00Z, new 2030-01-01T00:00:00Z";
    for (marker, note, after_keep, after_clear) in [
        (None, None, written, "Unneeded"),
        (Some("2029-01-01"), Some("old 2029-01-01"), written, "-, -"),
        (Some("true"), Some("old true"), "Unneeded", "-, -"),
        (Some("true"), None, "Unneeded", "Unneeded"),
        (Some("2029-01-01"), None, "Obstructed", "Unneeded"),
        (Some("2029-06-01"), Some("old 2029-01-01"), "Obstructed", "Unneeded"),
    ] {
        assert_eq!(
            [&set, &Marking::Clear].map(|it| edit(it, marker, note)),
            [after_keep, after_clear]
        );
    }
    assert_eq!(Marker::among([("oc-watchdog/kept-by-order", "old true")]), None);
}

#[test]
fn replacing_shortens_only_the_watchdogs_own_marker_and_adds_none() {
    let replace =
        Marking::Replace { order: OrderId::new("new"), until: "2030-01-01T00:00:00Z".parse().ok() };
    let written = "2030-01-01T00:00:00Z, new 2030-01-01T00:00:00Z";
    for (marker, note, expected) in [
        (Some("true"), Some("old true"), written),
        (Some("2029-01-01"), Some("old 2029-01-01"), written),
        (None, None, "Unneeded"),
        (None, Some("old true"), "Unneeded"),
        (Some("true"), None, "Unneeded"),
        (Some("2029-06-01"), Some("old true"), "Unneeded"),
    ] {
        assert_eq!(edit(&replace, marker, note), expected, "{marker:?} with the note {note:?}");
    }
}

proptest::proptest! {
    #![proptest_config(crate::testing::fuzzing())]

    #[test]
    fn fuzz_a_marker_is_off_only_if_it_says_false_and_ends_only_at_a_date_that_it_gives(
        key in crate::testing::mutants(&[KEEP_MARKER]),
        value in crate::testing::mutants(&["true", "false", "2026-12-31", "9999-12-31", "2027-01-05T12:00:00.5+02:00"]),
    ) {
        let marker = Marker::among([(KEEP_MARKER, &*value), (&*key, "true")]);
        proptest::prop_assert!(marker.is_some() || value.trim() == "false");
        if let Some(Marker::Until(until)) = Marker::parse(&value) {
            let year = until.to_zoned(jiff::tz::TimeZone::UTC).year();
            let is_given = |year: i16| value.contains(&format!("{:04}-", year.abs()));
            proptest::prop_assert!((year - 1..=year + 1).any(is_given), "{until}");
        }
    }
}
