//! After a time with no daemon, or a restore of old clocks, nothing is due for a while.

use crate::plan::tests::*;

/// When a namespace whose wait ended long ago is due, at minute 5000, and what the scan stores.
fn due(
    stored: Option<Attendance>,
    known: Option<i64>,
    is_daemon: bool,
) -> (i64, Option<Attendance>) {
    let world = finished().retaining(retention(100, 0, 0)).with([namespace()]).at(at(5000));
    let mut all = Stored {
        clocks: [(world.id.clone(), world.clock.unwrap().into())].into(),
        ..Stored::default()
    };
    all.attend(stored, known.map(at), is_daemon, at(5000));
    let world = World { clock: all.clock(&world.id), ..world };
    (world.due(Kind::Namespace).unwrap(), all.new_attendance)
}

fn attended(last: i64, back: Option<i64>) -> Option<Attendance> {
    Some(Attendance { last_at: at(last), back_at: back.map(at) })
}

#[test]
fn daemon_notices_a_time_that_is_over_an_hour_old_or_far_ahead_or_missing() {
    assert_eq!(due(attended(4940, None), None, true), (5000, None));
    for stored in [attended(4939, None), attended(9000, None), None] {
        assert_eq!(due(stored, None, true), (5100, attended(5000, Some(5000))));
    }
    assert_eq!(due(attended(4999, Some(4950)), None, true), (5050, None));
}

#[test]
fn daemon_that_lives_through_a_restore_notices_even_a_young_backup() {
    assert_eq!(due(attended(4998, None), Some(4998), true).0, 5000);
    assert_eq!(due(attended(4996, None), Some(4998), true).0, 5100);
}

#[test]
fn command_notices_each_absence_once_and_none_where_no_daemon_ever_ran() {
    assert_eq!(due(attended(10, None), None, false), (5100, attended(10, Some(5000))));
    assert_eq!(due(attended(10, Some(4000)), None, false), (5000, None));
    assert_eq!(due(None, None, false), (5000, None));
}

#[test]
fn first_daemon_takes_over_from_a_command_that_has_just_run() {
    let first = |newest_clock| Attendance::for_daemon(None, None, Some(at(newest_clock)), NOW);
    assert_eq!([first(-30).back_at, first(-90).back_at], [None, Some(NOW)]);
}
