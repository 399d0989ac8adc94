//! Which runs get a look into their buckets, and what a write means for the rest of the run.

use super::*;

const FOR_WRITES: Option<BucketLook> = Some(BucketLook::Due { checks_writes: true });

/// Its namespace is due at minute 10, and its bucket at minute 60.
fn waiting() -> World {
    finished().retaining(retention(10, 0, 60)).with([namespace(), bucket()]).scanned()
}

fn look(world: &World) -> Option<BucketLook> {
    world.group_plan().bucket_look(&world.stored(), &applying(1).caps)
}

#[test]
fn buckets_are_listed_once_anything_with_a_retention_period_is_due() {
    assert_eq!(look(&waiting().at(at(10) - TICK)), None);
    assert_eq!(look(&waiting().at(at(10))), FOR_WRITES);
    assert_eq!(look(&waiting().at(at(10)).written(at(-5))), None, "the look was made already");
    assert_eq!(look(&World { resources: vec![namespace()], ..waiting().at(at(10)) }), None);
}

#[test]
fn writes_do_not_matter_without_retention_after_release_now_or_for_another_peers_storage() {
    let elsewhere = finished().on_another_peer().retaining(retention(10, 0, 60));
    for world in [
        finished().with([namespace(), bucket()]),
        waiting().with_release(Preview { with_volumes: false, now: true }),
        elsewhere.with([namespace(), bucket()]).scanned().at(at(10)),
    ] {
        assert_eq!(look(&world), Some(BucketLook::Due { checks_writes: false }));
    }
}

#[test]
fn released_run_gets_a_short_look_while_its_data_waits() {
    let world = waiting().with_release(Preview::default());
    let world = World { resources: vec![bucket()], ..world };
    assert_eq!(look(&world), Some(BucketLook::Released));
    assert_eq!(look(&world.at(at(60))), FOR_WRITES);
}

#[test]
fn write_moves_the_deadlines_in_the_cluster_too_also_just_before_the_delete() {
    let due = waiting().at(at(10));
    assert_eq!(due.clone().written(at(7)).due(Kind::Namespace), Some(17));
    assert!(due.group_plan().depends_on_writes(&namespace()));
    assert_eq!(due.refusal(&namespace(), &due.clone().written(at(-5))), None);
    assert_eq!(due.refusal(&namespace(), &due.clone().written(at(10))), Some("retained"));
}

#[test]
fn looks_stop_at_the_cap_and_a_run_that_had_none_is_not_admitted() {
    let world = waiting().at(at(10));
    assert_eq!(world.group_plan().bucket_look(&world.stored(), &applying(0).caps), None);
    let is_admitted = |world: World| {
        let mut plan = world.group_plan();
        plan.admit(&world.stored(), &mut applying(1).caps);
        plan.has_writes()
    };
    assert_eq!([world.clone(), world.written(at(-5))].map(is_admitted), [false, true]);
}

#[test]
fn bucket_that_was_too_large_is_listed_again_after_an_hour_or_by_a_command() {
    let mut world = waiting().at(at(60));
    world.activity.writes = Probe::Found(Writes { reach: Reach::TooLarge, ..Writes::default() });
    let world = World { timers: world.scanned().timers, ..waiting().at(at(120) - TICK) };
    world.plans(&["keep namespace <id>: too_large", "keep bucket <id>: too_large"]);
    assert_eq!(look(&world), None);

    let by_command = world.plan_for(&Request { backs_off: false, ..applying(1) });
    assert_eq!(by_command.bucket_look(&world.stored(), &applying(1).caps), FOR_WRITES);
    assert_eq!(look(&world.at(at(120))), FOR_WRITES);
}

#[test]
fn bucket_is_too_large_only_if_a_look_with_half_of_the_longest_time_did_not_get_through() {
    let after =
        |reach, had| Writes { reach, ..Writes::default() }.after(minutes(had), minutes(10)).reach;
    assert_eq!([4, 5].map(|had| after(Reach::CutShort, had)), [Reach::CutShort, Reach::TooLarge]);
    assert_eq!(after(Reach::Whole, 10), Reach::Whole);
}
