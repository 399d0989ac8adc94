//! What ends a clock, and what moves it.

use crate::plan::tests::*;

/// A run first seen finished at [`NOW`], five minutes on.
fn waiting() -> World {
    finished().retaining(retention(10, 0, 60)).with([namespace(), bucket()]).scanned().at(at(5))
}

fn first_seen(world: World) -> Option<Timestamp> {
    world.next_clock().map(|clock| clock.first_seen)
}

#[test]
fn any_change_to_what_the_rules_read_starts_it_again() {
    assert_eq!(first_seen(waiting()), Some(NOW));
    let mut purged = waiting();
    purged.records.executions.clear();
    let changed = [
        purged,
        waiting().execution(Success),
        waiting().amend(|booking| booking.state = Cancelled),
        waiting().amend(|booking| booking.start = Some(at(-20))),
        waiting().ending(None),
        waiting().amend(|booking| booking.resource_type = None),
        waiting().amend(|booking| booking.resource_id = Some(RecordId::text("disk"))),
        waiting().on_another_peer(),
    ];
    assert_eq!(changed.map(first_seen), [Some(at(5)); 8]);
}

#[test]
fn change_deep_in_a_long_history_starts_it_again() {
    let history =
        (1..=50).fold(world(), |world, day| world.execution_at(Success, Some(at(-day * DAY))));
    let seen_again = |oldest: Timestamp| {
        let mut world = history.clone().retaining(retention(10, 0, 0)).at(at(5));
        world.records.executions[49].start = Some(oldest);
        world.records.compact();
        assert!(world.records.omitted_executions > 0);
        first_seen(world)
    };
    assert_eq!([at(-50 * DAY), at(-51 * DAY)].map(seen_again), [Some(NOW), Some(at(5))]);
}

#[test]
fn live_or_unknown_ends_it() {
    assert_eq!(first_seen(waiting().execution(Started)), None);
    assert_eq!(first_seen(waiting().execution_at(Started, Some(at(-3 * DAY)))), None);
    assert_eq!(first_seen(waiting().unreadable(RecordKind::Booking)), None);
    assert_eq!(first_seen(World { records: Records::default(), ..waiting() }), None);
}

#[test]
fn restart_or_a_failed_look_does_not_end_it_while_the_records_are_the_same() {
    let never_ran =
        || world().booking(Failure).execution(Scheduled).retaining(retention(10, 0, 0)).at(at(5));
    assert_eq!(first_seen(never_ran().warming_up()), Some(NOW));
    assert_eq!(first_seen(never_ran().pod(timed_out())), Some(NOW));
    assert_eq!(first_seen(never_ran().pod(running_pod())), None);
    assert_eq!(first_seen(never_ran().execution(Scheduled).warming_up()), None);
}

#[test]
fn clock_of_format_1_keeps_its_time_and_gains_the_rest() {
    let mut world = waiting();
    let clock = world.timers.as_mut().and_then(|timers| timers.clock.as_mut()).unwrap();
    (clock.records.checksum, clock.booked_end) = Default::default();
    assert_eq!(world.next_clock(), waiting().next_clock());
    assert_eq!(first_seen(world.execution(Success)), Some(at(5)));
}

#[test]
fn each_kind_of_work_moves_it_and_is_remembered_once_its_traces_have_gone() {
    let mut ended = PodSighting::of_one("step".to_owned(), PodState::Ended, at(-10));
    ended.last_end = Some(at(3));
    for worked in [
        waiting().with([Resource { created_at: Some(at(3)), ..source() }]),
        waiting().pod(pod_since(PodState::Ended, at(3))),
        waiting().pod(Probe::Found(ended)),
        waiting().at(at(3)).pod(pod_since(PodState::Waiting, at(-10))),
        waiting().written(at(3)),
    ] {
        let mut later = waiting();
        later.timers.as_mut().unwrap().clock = worked.next_clock();
        assert_eq!(
            [Kind::Namespace, Kind::Bucket].map(|kind| later.due(kind)),
            [Some(13), Some(63)]
        );
    }
}

#[test]
fn date_in_the_future_counts_as_now_once_and_hides_no_real_write() {
    let world = waiting().written(Timestamp::MAX).scanned();
    assert_eq!(world.due(Kind::Bucket), Some(65));
    assert_eq!(world.clone().at(at(30)).scanned().due(Kind::Bucket), Some(65));
    assert_eq!(world.at(at(30)).written(at(20)).due(Kind::Bucket), Some(80));
}

#[test]
fn backdate_counts_from_the_records_and_stands_but_not_over_later_work() {
    let made = |minute, resource| Resource { created_at: Some(at(minute)), ..resource };
    let old = world()
        .booking_at(Success, Some(at(-3 * DAY)))
        .amend(|it| it.resource_type = Some(STORAGE));
    let world = old.setting(default_waits()).with([made(-1, namespace()), bucket()]).backdated();
    assert_eq!(world.clone().at(at(5)).scanned().due(Kind::Bucket), Some(4 * DAY + 60));
    assert_eq!(world.reason_for(Kind::Namespace), None);

    assert_eq!(world.clone().written(at(-60)).due(Kind::Bucket), Some(7 * DAY - 60));
    assert_eq!(world.clone().pod(idle_pod()).due(Kind::Namespace), Some(DAY - 10));
    assert_eq!(world.clone().pod(running_pod()).due(Kind::Namespace), Some(2 * DAY));
    assert_eq!(world.at(at(5)).with([made(2, source())]).due(Kind::Namespace), Some(DAY + 2));
}

#[test]
fn it_outlives_its_resources_until_a_day_after_its_last_deadline() {
    let dropped_at = |now| {
        let world = World { resources: Vec::new(), ..waiting().at(now) };
        let (nothing, listed) = (Selected::default(), coverage(Completeness::Complete));
        let changes = world.by_its_rules(|rules| {
            TimerChanges::of_unselected(&nothing, &world.stored(), &listed, rules, now)
        });
        changes.dropped.len()
    };
    assert_eq!([at(DAY + 60) - TICK, at(DAY + 60)].map(dropped_at), [0, 1]);
}

#[test]
fn warm_up_spares_the_resources_of_an_overdue_booking_too() {
    let world = world().execution(Success).booking(Scheduled).with([namespace()]);
    world.clone().warming_up().plans(&["leave b1: warming_up", "keep namespace <id>: warming_up"]);
    world.plans(&["expire b1 to FAILURE", "delete namespace <id>"]);
}

#[test]
fn hosts_clock_can_delay_an_expiry_and_moves_no_deadline() {
    for skew in [-DAY, DAY] {
        let mut world = waiting();
        world.moment.host_now = at(skew);
        assert_eq!(world.due(Kind::Namespace), Some(10));
        let overdue = |start| World {
            moment: world.moment,
            ..crate::plan::tests::world().booking_at(Scheduled, Some(at(start)))
        };
        assert_eq!(
            [-10, 10].map(|start| overdue(start).expiries().0.len()),
            [usize::from(skew > 0), 0]
        );
    }
}
