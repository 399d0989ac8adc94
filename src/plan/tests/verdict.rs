//! Unknown, live, stale or finished, and the boundaries between them.

use super::*;
use crate::plan::rules::verdict::Finish;

#[test]
fn group_without_records_is_unknown() {
    assert_eq!(world().verdict(), Verdict::Unknown(Reason::Unclaimed));
    assert_eq!(world().label(), "unknown");
}

#[test]
fn one_unreadable_record_makes_a_finished_group_unknown() {
    for kind in [RecordKind::Booking, RecordKind::Execution] {
        let world = finished().unreadable(kind).with([namespace()]);
        assert_eq!(world.label(), "unknown");
        world.plans(&["keep namespace <id>: unreadable_record"]);
    }
}

#[test]
fn closed_records_finish_a_group_whichever_kind_it_has() {
    for state in CLOSED {
        assert_eq!(world().execution(state).verdict(), Verdict::Finished(Finish::ExecutionsClosed));
        assert_eq!(world().booking(state).verdict(), Verdict::Finished(Finish::BookingsClosed));
    }
}

#[test]
fn running_execution_holds_its_group_whatever_else_is_closed() {
    for state in RUNNING {
        assert_eq!(finished().execution(state).label(), "live");
    }
}

#[test]
fn running_booking_holds_its_group_only_until_the_executions_are_closed() {
    for state in RUNNING {
        assert_eq!(world().booking(Success).booking(state).label(), "live");
        assert_eq!(world().execution(Scheduled).booking(state).label(), "live");
        assert_eq!(world().execution(Success).booking(state).label(), "finished");
    }
}

#[test]
fn waiting_booking_holds_closed_executions_until_its_grace_has_passed() {
    for state in WAITING {
        let world = world().execution(Success).booking_at(state, Some(NOW));
        assert_eq!(world.clone().at(at(1)).label(), "live");
        assert_eq!(world.at(at(1) + TICK).label(), "finished");
    }
}

#[test]
fn waiting_execution_holds_closed_bookings_until_its_grace_has_passed() {
    for state in WAITING {
        let world = world().booking(Success).execution_at(state, Some(NOW));
        assert_eq!(world.clone().at(at(1)).label(), "live");
        assert_eq!(world.at(at(1) + TICK).verdict(), Verdict::Finished(Finish::BookingsClosed));
    }
}

#[test]
fn next_run_of_a_schedule_holds_a_group_whose_last_run_never_launched() {
    let world = world().booking(Failure).execution(Scheduled);
    assert_eq!(world.execution_at(Scheduled, Some(at(DAY))).label(), "live");
}

#[test]
fn overdue_execution_counts_only_when_expiry_would_not_wait() {
    let world = || world().storage(Success).execution(Scheduled);
    assert_eq!(world().label(), "finished");
    assert_eq!(world().pod(running_pod()).label(), "stale");
    assert_eq!(world().pod(timed_out()).label(), "stale");
    assert_eq!(world().objects(an_object()).label(), "stale");
    assert_eq!(world().objects(timed_out()).label(), "stale");
    assert_eq!(world().warming_up().label(), "stale");
}

#[test]
fn closed_bookings_finish_a_group_during_warm_up() {
    assert_eq!(world().booking(Success).warming_up().label(), "finished");
}

#[test]
fn overdue_execution_without_bookings_is_stale_and_never_finished() {
    assert_eq!(world().execution(Scheduled).label(), "stale");
}

#[test]
fn record_without_a_date_holds_its_group_for_ever() {
    let later = at(3650 * DAY);
    assert_eq!(finished().booking_at(Scheduled, None).at(later).label(), "live");
    assert_eq!(finished().execution_at(Scheduled, None).at(later).label(), "live");
    assert_eq!(finished().execution_at(Started, None).at(later).label(), "live");
}

#[test]
fn date_at_the_end_of_time_is_never_overdue() {
    let world = finished().booking_at(Scheduled, Some(Timestamp::MAX));
    assert_eq!(world.at(Timestamp::MAX).label(), "live");
}

#[test]
fn running_record_turns_stale_once_stale_after_has_passed() {
    let world = world().execution_at(Started, Some(NOW));
    assert_eq!(world.clone().at(at(DAY)).label(), "live");
    assert_eq!(world.at(at(DAY) + TICK).label(), "stale");
}

#[test]
fn running_booking_turns_stale_once_its_end_has_passed() {
    let world = world().booking(Started).ending(Some(NOW));
    assert_eq!(world.label(), "live");
    assert_eq!(world.at(NOW + TICK).label(), "stale");
}

#[test]
fn one_current_record_keeps_a_group_from_being_stale() {
    let world = world().execution_at(Started, Some(at(-3 * DAY)));
    assert_eq!(world.booking_at(Scheduled, Some(at(30))).label(), "live");
}

#[test]
fn only_a_live_group_that_is_not_stale_is_healthy() {
    let worlds = [world().booking(Started), world().booking(Scheduled), finished(), world()];
    assert_eq!(worlds.map(|world| world.verdict().is_healthy()), [true, false, false, false]);
}

#[test]
fn verdict_names_only_the_records_that_hold_the_group() {
    let world = finished().booking(Started).booking(Scheduled).booking_at(Draft, Some(at(30)));
    assert_eq!(world.verdict().to_string(), "booking b4 is DRAFT");
}

#[test]
fn verdict_names_three_holders_and_counts_the_rest() {
    let three = world().booking(Started).booking(Scheduled).booking(Delayed);
    let named = "booking b1 is STARTED, booking b2 is SCHEDULED, booking b3 is DELAYED";
    assert_eq!(three.verdict().to_string(), named);
    let five = three.booking(Started).execution(Started);
    assert_eq!(five.verdict().to_string(), format!("{named} and 2 more"));
}

#[test]
fn verdict_says_why_a_group_is_finished_or_unknown() {
    let worlds = [finished(), world().booking(Success), world().unreadable(RecordKind::Booking)];
    assert_eq!(
        worlds.map(|world| world.verdict().to_string()),
        [
            "every execution has ended and no booking is scheduled",
            "every booking has ended and no execution is running or scheduled",
            "booking u1 is unreadable: state is 42",
        ]
    );
}
