//! Which bookings are closed, and what makes that wait.

use super::*;

const EXPIRES: &[&str] = &["expire b1 to FAILURE"];
const ALIVE: &[&str] = &["leave b1: signs_of_life"];
const UNCHECKED: &[&str] = &["leave b1: life_unchecked"];

#[test]
fn expiry_carries_the_state_and_date_that_were_read() {
    let expiry =
        Expiry { booking: RecordId::text("b1"), start: at(-10), from: Delayed, to: Forgotten };
    assert_eq!(world().booking(Delayed).expiries(), (vec![expiry], None));
}

#[test]
fn booking_expires_only_after_the_whole_grace() {
    let world = world().booking_at(Scheduled, Some(NOW)).at(at(1));
    world.plans(&[]);
    world.at(at(1) + TICK).plans(EXPIRES);
}

#[test]
fn running_and_closed_bookings_are_never_written() {
    for state in RUNNING.into_iter().chain(CLOSED) {
        world().booking(state).at(at(30 * DAY)).plans(&[]);
    }
}

#[test]
fn executions_are_never_written() {
    for state in WAITING {
        world().execution(state).plans(&[]);
    }
}

#[test]
fn booking_without_a_date_never_expires() {
    world().booking_at(Scheduled, None).at(at(3650 * DAY)).plans(&[]);
}

#[test]
fn missed_run_of_a_schedule_expires_while_the_next_keeps_the_namespace() {
    let world = world().booking(Scheduled).booking_at(Scheduled, Some(at(DAY)));
    world.with([namespace()]).plans(&["expire b1 to FAILURE", "keep namespace <id>: live"]);
}

#[test]
fn expiry_waits_while_the_group_is_unknown() {
    let world = world().booking(Scheduled).unreadable(RecordKind::Execution);
    world.plans(&["leave b1: unreadable_record"]);
}

#[test]
fn expiry_waits_for_any_running_record() {
    for state in RUNNING {
        world().booking(Scheduled).booking(state).plans(&["leave b1: overrunning"]);
        world().booking(Scheduled).execution(state).plans(&["leave b1: overrunning"]);
    }
}

#[test]
fn finished_group_expires_despite_a_running_booking_or_pod() {
    let world = world().booking(Scheduled).execution(Success);
    world.clone().booking(Started).plans(EXPIRES);
    world.pod(running_pod()).plans(EXPIRES);
}

#[test]
fn nothing_expires_during_warm_up() {
    let world = world().booking(Scheduled).warming_up();
    world.plans(&["leave b1: warming_up"]);
    world.execution(Success).plans(&["leave b1: warming_up"]);
}

#[test]
fn running_pod_is_a_sign_of_life_long_after_the_booking_ended() {
    world().booking(Scheduled).pod(running_pod()).at(at(30 * DAY)).plans(ALIVE);
}

#[test]
fn idle_pod_is_a_sign_of_life_only_while_a_booking_has_its_end_ahead() {
    let world = || world().booking(Scheduled).pod(idle_pod());
    world().ending(Some(NOW + TICK)).plans(ALIVE);
    world().ending(Some(NOW)).plans(EXPIRES);
    world().ending(None).plans(EXPIRES);
    world().ending(Some(NOW)).booking(Success).plans(ALIVE);
}

#[test]
fn expiry_waits_when_pods_cannot_be_checked() {
    world().booking(Scheduled).pod(timed_out()).plans(UNCHECKED);
    world().booking(Scheduled).pod(Probe::NotMade).plans(UNCHECKED);
    world().storage(Scheduled).pod(timed_out()).plans(UNCHECKED);
}

#[test]
fn minio_matters_only_where_this_peer_may_host_the_storage() {
    let world = || world().objects(timed_out());
    world().storage(Scheduled).plans(UNCHECKED);
    world().storage(Scheduled).peer_unknown().plans(UNCHECKED);
    world().storage(Scheduled).on_another_peer().plans(EXPIRES);
    world().booking(Scheduled).plans(EXPIRES);
}

#[test]
fn minio_does_not_matter_once_every_booking_has_ended() {
    world().storage(Scheduled).ending(Some(NOW)).objects(timed_out()).plans(EXPIRES);
}

#[test]
fn signs_of_life_are_looked_for_only_where_they_decide_something() {
    let looks = |world: World| world.seen().rests_on_activity(&world.policy, world.moment);
    assert!(looks(world().booking(Scheduled)));
    assert!(looks(world().booking(Success).execution(Scheduled)));
    assert!(!looks(world().booking_at(Scheduled, Some(at(30)))));
    assert!(!looks(world().booking(Scheduled).booking(Started)));
    assert!(!looks(world().booking(Scheduled).execution(Success)));
    assert!(!looks(world().booking(Scheduled).unreadable(RecordKind::Booking)));
}

#[test]
fn waiting_expiry_names_the_sign_that_was_seen() {
    let why = |world: World| world.storage(Scheduled).expiries().1.expect("a wait").to_string();
    assert_eq!(
        why(world().pod(running_pod())),
        "it seems to have started: the pod named step is Running"
    );
    assert_eq!(
        why(world().pod(idle_pod())),
        "it seems to have started: pod step exists and the booking has not ended"
    );
    assert_eq!(
        why(world().objects(an_object())),
        "it seems to have started: bucket results contains objects and the booking has not ended"
    );
}
