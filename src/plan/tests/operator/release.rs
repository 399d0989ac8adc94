//! A release ends every wait but the data's.

use crate::plan::tests::*;

const PLAIN: Preview = Preview { with_volumes: false, now: false };
const AT_ONCE: Preview = Preview { with_volumes: false, now: true };

fn leftovers() -> [Resource; 5] {
    [namespace(), dead_node(), retain_volume("scratch-<id>"), account(), bucket()]
}

fn unclaimed() -> World {
    world().setting(default_waits()).with(leftovers())
}

fn waiting() -> World {
    finished().ending(None).retaining(default_waits()).with(leftovers()).scanned().at(at(60))
}

fn deadlines(world: &World) -> [i64; 5] {
    leftovers().map(|resource| world.due(resource.kind()).unwrap())
}

#[test]
fn data_waits_from_the_release_or_keeps_the_deadline_that_it_had() {
    assert_eq!(deadlines(&unclaimed().with_release(PLAIN)), [0, 0, 7 * DAY, 0, 7 * DAY]);
    assert_eq!(deadlines(&waiting().with_release(PLAIN)), [60, 60, 7 * DAY, 60, 7 * DAY]);
    assert_eq!(deadlines(&unclaimed().released()), deadlines(&unclaimed().with_release(PLAIN)));
}

#[test]
fn namespace_that_would_take_data_with_it_waits_too() {
    let world =
        world().setting(default_waits()).with([namespace(), target("t"), dead_node(), claim("pv")]);
    let world = world.with([dynamic_volume("pv").foreign()]).with_release(PLAIN);
    assert_eq!(
        [Kind::Target, Kind::Namespace, Kind::Node].map(|kind| world.due(kind)),
        [Some(7 * DAY); 3]
    );
}

#[test]
fn only_now_ends_that_wait_and_neither_a_shorter_setting_nor_another_release_moves_it() {
    let released = || unclaimed().with_release(PLAIN).at(at(DAY));
    assert_eq!(released().setting(Retention::default()).due(Kind::Bucket), Some(7 * DAY));
    assert_eq!(released().with_release(PLAIN).due(Kind::Bucket), Some(7 * DAY));
    assert_eq!(released().paused(60, 120).due(Kind::Bucket), Some(7 * DAY + 60));
    assert_eq!(deadlines(&released().with_release(AT_ONCE)), [DAY; 5]);
    assert_eq!(deadlines(&waiting().with_release(AT_ONCE)), [60; 5]);
}

#[test]
fn now_takes_a_bucket_that_is_too_large_to_look_into() {
    let mut world = waiting().at(at(8 * DAY));
    world.activity.writes = Probe::Found(Writes { reach: Reach::TooLarge, ..Writes::default() });
    assert_eq!(world.clone().with_release(PLAIN).reason_for(Kind::Bucket), Some(Reason::TooLarge));
    assert_eq!(world.with_release(AT_ONCE).reason_for(Kind::Bucket), None);
}

#[test]
fn it_lapses_on_any_sign_of_use_also_between_the_plan_and_the_delete() {
    let planned = unclaimed().with_release(AT_ONCE).at(at(5));
    let remade = Resource { created_at: Some(at(2)), ..namespace().recreated() };
    let remade = World { resources: vec![remade, bucket()], ..planned.clone() };
    assert_eq!(remade.reason_for(Kind::Bucket), Some(Reason::Unclaimed));
    for used in [
        planned.clone().written(at(2)),
        planned.clone().pod(idle_pod()),
        planned.clone().execution(Success),
    ] {
        assert_eq!(planned.refusal(&bucket(), &used), Some("release_lapsed"));
    }
    for unused in [planned.clone().written(at(-2)), planned.clone().written(at(9000 * DAY))] {
        assert_eq!(planned.refusal(&bucket(), &unused), None);
    }
}
