//! After an unusual gap in watching, or a restore, a backend's resources get a new warning.

use crate::plan::tests::*;

/// Its namespace and its bucket have been due since minute 100.
fn overdue() -> World {
    finished().setting(retention(100, 0, 100)).with([namespace(), bucket()]).scanned()
}

/// Last read at that minute, after these gaps.
fn read_at(minute: i64, gaps: &[(i64, i64)]) -> Option<Heartbeat> {
    let gaps = gaps.iter().map(|&(from, to)| Gap { from: at(from), to: at(to) }).collect();
    Some(Heartbeat { read_at: Some(at(minute)), warned_from: NOW, gaps })
}

/// What a scan at minute 9000 makes of the cluster's heartbeat, if the server was just read.
/// `known` is when this process last stored one.
fn checked(world: &World, of_cluster: Option<Heartbeat>, known: Option<i64>) -> Stored {
    let (mut stored, locations) = (world.stored(), [Location::Cluster, server()]);
    stored.heartbeats.extend(of_cluster.map(|it| (Location::Cluster, it)));
    stored.heartbeats.extend(read_at(8999, &[]).map(|it| (server(), it)));
    let known = known.map(|minute| (Location::Cluster, at(minute))).into_iter().collect();
    stored.check_heartbeats(locations.iter(), &known, &world.policy, at(9000));
    stored
}

/// Whether the namespace then gets a new warning. The bucket never does.
fn warns(world: World, of_cluster: Option<Heartbeat>, known: Option<i64>) -> bool {
    let timers = checked(&world, of_cluster, known).timers_of(&world.id).cloned();
    let world = World { timers, ..world.at(at(9000)) };
    assert_eq!(world.due(Kind::Bucket), Some(9000));
    world.due(Kind::Namespace) == Some(9100)
}

#[test]
fn gap_is_over_an_hour_and_over_two_intervals_of_the_infra_scan() {
    assert_eq!([8940, 8939].map(|it| warns(overdue(), read_at(it, &[]), None)), [false, true]);
    let mut seldom = overdue();
    seldom.policy.infra_interval = minutes(300);
    assert_eq!([8400, 8399].map(|it| warns(seldom.clone(), read_at(it, &[]), None)), [false, true]);
}

#[test]
fn deadlines_stand_if_a_gap_of_half_to_twice_the_length_ended_within_two_days() {
    let after_gap = |length, ago: i64| {
        warns(overdue(), read_at(8800, &[(8800 - ago - length, 8800 - ago)]), None)
    };
    assert_eq!([99, 100, 400, 401].map(|it| after_gap(it, DAY)), [true, false, false, true]);
    assert_eq!([2 * DAY, 2 * DAY + 1].map(|ago| after_gap(200, ago)), [false, true]);
}

#[test]
fn each_gap_is_stored_and_old_ones_are_forgotten() {
    let stored = checked(&overdue(), read_at(8800, &[(100, 300), (7400, 7600)]), None);
    assert_eq!(
        stored.heartbeats.get(&Location::Cluster),
        read_at(8800, &[(7400, 7600), (8800, 9000)]).as_ref()
    );
}

#[test]
fn daemon_that_lives_through_a_restore_notices_even_a_young_backup() {
    assert_eq!(
        [8998, 8996].map(|it| warns(overdue(), read_at(it, &[]), Some(8998))),
        [false, true]
    );
}

#[test]
fn missing_heartbeat_gives_a_warning_and_one_from_the_future_is_no_gap() {
    assert!(warns(overdue(), None, None));
    assert!(!warns(overdue(), read_at(20_000, &[]), None));
}

#[test]
fn gap_that_another_scan_has_found_voids_only_the_deadlines_from_before_it() {
    let found_at =
        |minute| read_at(8999, &[]).map(|it| Heartbeat { warned_from: at(minute), ..it });
    assert_eq!([0, 1].map(|minute| warns(overdue(), found_at(minute), None)), [false, true]);
    let from_the_future = checked(&overdue(), found_at(20_000), None);
    assert_eq!(from_the_future.heartbeats[&Location::Cluster].warned_from, at(9000));
}

#[test]
fn what_a_release_has_made_due_stays_due() {
    let released = overdue().with_release(Preview::default()).scanned();
    assert!(!warns(released, read_at(10, &[]), None));
}

#[test]
fn deadline_that_was_stored_after_a_release_had_ended_counts_as_any_other() {
    let released = || overdue().with_release(Preview::default()).scanned();
    let taken_back = released().cleared().ordered(keep(ID, None)).scanned().cleared();
    let lapsed = released().at(at(5)).execution(Success);
    for world in [taken_back, lapsed] {
        assert!(warns(world.scanned(), read_at(10, &[]), None));
    }
}
