//! Running work outranks the records.

use crate::plan::tests::*;

fn in_use() -> World {
    finished()
        .retaining(retention(0, 0, 0))
        .with([namespace(), account(), bucket()])
        .pod(running_pod())
}

fn held_until(world: World) -> Option<Timestamp> {
    world.reason_for(Kind::Bucket).inspect(|reason| assert_eq!(reason.code(), "in_use"))?.until()
}

#[test]
fn every_unfinished_pod_holds_a_finished_group_whole_and_an_ended_one_holds_nothing() {
    use PodState::{Running, Starting, Unknown, Waiting, WorkEnded};
    for state in [Running, Unknown, Starting, WorkEnded, Waiting] {
        let held =
            ["keep namespace <id>: in_use", "keep account key: in_use", "keep bucket <id>: in_use"];
        in_use().pod(pod_since(state, at(-10))).plans(&held);
    }
    assert_eq!(held_until(in_use().pod(idle_pod())), None);
}

#[test]
fn hold_counts_from_the_latest_of_the_clock_the_pod_and_the_booked_end_and_stops_in_a_pause() {
    assert_eq!(held_until(in_use().at(at(DAY) - TICK)), Some(at(DAY)));
    assert_eq!(held_until(in_use().at(at(DAY))), None);
    let later = || in_use().at(at(3 * DAY));
    assert_eq!(
        held_until(later().pod(pod_since(PodState::Running, at(3 * DAY - 5)))),
        Some(at(4 * DAY - 5))
    );
    assert_eq!(held_until(in_use().at(at(DAY)).paused(60, 120)), Some(at(DAY + 60)));
    assert_eq!(held_until(in_use().setting(default_waits())), Some(at(DAY + 50)));
}

#[test]
fn forgotten_pod_goes_after_its_hold_and_one_wait() {
    let world = finished().ending(None).retaining(default_waits()).with([namespace()]);
    let world = world.pod(pod_since(PodState::Waiting, at(-10)));
    let hourly = (1..=48).scan(world, |world, hour| {
        *world = world.clone().at(at(hour * 60)).scanned();
        assert_eq!(world.due(Kind::Namespace), Some(2 * DAY));
        Some(world.reason_for(Kind::Namespace).map(|reason| reason.code()))
    });
    let expected = [vec![Some("in_use"); 23], vec![Some("retained"); 24], vec![None]];
    assert_eq!(Vec::from_iter(hourly), expected.concat());
}

#[test]
fn writer_that_goes_on_for_longer_than_a_pod_may_is_in_use_too() {
    let world = finished().ending(None).retaining(default_waits()).with([bucket()]).at(at(7 * DAY));
    let why = |written| world.clone().written(at(written)).reason_for(Kind::Bucket).unwrap().code();
    assert_eq!([DAY, DAY + 1].map(why), ["retained", "in_use"]);
}

#[test]
fn pods_that_were_not_read_hold_the_group() {
    for probe in [timed_out(), Probe::NotMade] {
        assert_eq!(in_use().pod(probe).reason_for(Kind::Bucket).unwrap().code(), "life_unchecked");
    }
}

#[test]
fn terminating_namespace_a_zero_setting_or_a_release_ends_the_hold() {
    let terminating = World { resources: vec![namespace().terminating(NOW), bucket()], ..in_use() };
    let switched_off = in_use().retaining(Retention::default());
    for world in [terminating, switched_off, in_use().released()] {
        assert_eq!(held_until(world), None);
    }
}

#[test]
fn volume_that_its_provisioner_has_yet_to_erase_is_left_to_it_and_then_stuck() {
    let volume = provisioned_volume(false, Some(NOW));
    for volume in [volume.clone(), Resource { owned: true, ..volume }] {
        let world = finished().with([volume]);
        world.clone().at(at(5) - TICK).plans(&["await volume pv: left_to_provisioner"]);
        world.clone().released().plans(&["await volume pv: left_to_provisioner"]);
        world.at(at(5)).plans(&["await volume pv: stuck"]);
    }
}
