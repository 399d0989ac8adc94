//! Running work outranks the records.

use super::*;

fn in_use() -> World {
    finished()
        .retaining(Retention::default())
        .with([namespace(), account(), bucket()])
        .pod(running_pod())
}

fn held_until(world: World) -> Option<Timestamp> {
    world.reason_for(Kind::Bucket).inspect(|reason| assert_eq!(reason.code(), "in_use"))?.until()
}

#[test]
fn every_active_pod_holds_a_finished_group_whole_and_an_idle_one_holds_nothing() {
    for state in [PodState::Running, PodState::Unknown, PodState::Starting] {
        let held =
            ["keep namespace <id>: in_use", "keep account key: in_use", "keep bucket <id>: in_use"];
        in_use().pod(pod_since(state, at(-10))).plans(&held);
    }
    assert_eq!(held_until(in_use().pod(idle_pod())), None);
}

#[test]
fn hold_counts_from_the_latest_of_the_clock_the_pod_and_the_last_resume() {
    assert_eq!(held_until(in_use().at(at(DAY) - TICK)), Some(at(DAY)));
    assert_eq!(held_until(in_use().at(at(DAY))), None);
    let later = || in_use().at(at(3 * DAY));
    assert_eq!(
        held_until(later().pod(pod_since(PodState::Running, at(3 * DAY - 5)))),
        Some(at(4 * DAY - 5))
    );
    let resume = Directive::Resume { ends: Vec::new(), accepts: Vec::new() };
    assert_eq!(held_until(later().ordered(resume)), Some(at(4 * DAY)));
    let timed = Directive::Pause { until: Some(at(3 * DAY - 1)), tripped_by: Vec::new() };
    assert_eq!(held_until(in_use().ordered(timed).at(at(3 * DAY))), Some(at(4 * DAY - 1)));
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
    let mut switched_off = in_use();
    switched_off.policy.in_use = Duration::ZERO;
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
