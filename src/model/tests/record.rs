use strum::IntoEnumIterator;

use super::*;

/// For each id, a booking, an execution and an unreadable record.
fn records(ids: &[&str]) -> Records {
    let mut records = Records::default();
    for &name in ids {
        let (id, state, start) = (RecordId::text(name), State::Started, None);
        records.executions.push(Execution { id: id.clone(), state, start });
        records.bookings.push(Booking {
            id,
            state,
            start,
            end: None,
            resource_type: None,
            resource_id: None,
            destination: None,
        });
        let (kind, problem) = (RecordKind::Booking, "no state".to_owned());
        records.unreadable.push(Unreadable { kind, id: name.to_owned(), problem });
    }
    records
}

#[test]
fn delayed_is_waiting_and_in_preparation_is_running() {
    let states = |phase| -> Vec<_> {
        State::iter().filter(|state| state.phase() == phase).map(|s| s.to_string()).collect()
    };
    assert_eq!(states(Phase::Waiting), ["DRAFT", "SCHEDULED", "DELAYED"]);
    assert_eq!(states(Phase::Running), ["STARTED", "IN_PREPARATION"]);
    assert_eq!(states(Phase::Closed), ["FAILURE", "SUCCESS", "FORGOTTEN", "CANCELLED"]);
}

#[test]
fn unreadable_records_are_counted_but_not_listed() {
    let listed: Vec<_> = records(&["a"]).iter().map(|record| record.to_string()).collect();
    assert_eq!(listed, ["execution a is STARTED", "booking a is STARTED"]);
    assert_eq!(records(&["a"]).len(), 3);
}

#[test]
fn two_reads_of_the_same_records_are_equal_once_sorted() {
    let mut reversed = records(&["b", "a"]);
    reversed.sort();
    assert_eq!(reversed, records(&["a", "b"]));
}
