//! Keeps and releases, and what a restore of the database cannot undo.

use crate::plan::tests::*;

/// The world with the order that `release --apply` would give now.
fn with_release(world: World, with_volumes: bool) -> World {
    world.with_release(Preview { with_volumes, now: false })
}

#[test]
fn keep_holds_a_whole_group_until_its_time_and_outranks_a_release() {
    let world = finished().with([dead_node(), bucket()]).ordered(keep(ID, Some(at(10))));
    let held = ["keep node admiralty-<id>-peer: keep_order", "keep bucket <id>: keep_order"];
    world.clone().at(at(10) - TICK).plans(&held);
    world.clone().released().plans(&held);
    assert_eq!(world.at(at(10)).reason_for(Kind::Bucket), None);
}

#[test]
fn release_stands_for_what_had_to_wait() {
    let volume = retain_volume("scratch-<id>");
    let world =
        with_release(world().with([namespace(), claim("scratch-<id>"), volume.clone()]), false);
    World { resources: vec![volume], ..world }.plans(&["delete volume scratch-<id>"]);
}

#[test]
fn release_covers_neither_what_was_marked_nor_what_came_later() {
    let world = with_release(world().with([dead_node(), bucket().marked("true")]), false);
    World { resources: vec![dead_node(), account(), bucket()], ..world }.plans(&[
        "delete node admiralty-<id>-peer",
        "keep account key: unclaimed",
        "keep bucket <id>: unclaimed",
    ]);
}

#[test]
fn release_lapses_with_a_changed_record_or_a_new_pod_and_waits_for_unread_pods() {
    let world = with_release(finished().with([namespace()]).pod(running_pod()), false);
    world.plans(&["delete namespace <id>"]);
    world.clone().execution(Success).plans(&["keep namespace <id>: in_use"]);
    world.clone().pod(pod_since(PodState::Running, at(-9))).plans(&["keep namespace <id>: in_use"]);
    world.pod(timed_out()).plans(&["keep namespace <id>: life_unchecked"]);
}

#[test]
fn only_a_release_with_volumes_takes_a_provisioned_volume_and_only_once_it_is_released() {
    let world = |volume| world().with([dead_node(), volume]);
    let why = |world: World| world.reason_for(Kind::Volume).map(|reason| reason.code());
    assert_eq!(why(with_release(world(provisioned_volume(true, Some(NOW))), true)), None);
    assert_eq!(
        why(with_release(world(provisioned_volume(true, None)), true)),
        Some("claim_remains")
    );
    assert_eq!(
        why(with_release(world(provisioned_volume(true, Some(NOW))), false)),
        Some("foreign_volume")
    );
    assert_eq!(
        why(with_release(world(retain_volume("shared").foreign()), true)),
        Some("foreign_volume")
    );
}

#[test]
fn brake_that_is_missing_is_lost_and_one_that_has_ended_is_forgotten() {
    let given = world().ordered(keep(ID, None)).ordered(pause(None)).orders;
    let (mut memory, groups) = (Memory::default(), [given[0].group().unwrap().clone()]);
    assert_eq!(memory.pauses(), None);
    memory.reconcile(&[], given.clone(), NOW);

    let (orders, lost) = memory.reconcile(&memory.protective_orders(&groups), Vec::new(), NOW);
    assert_eq!((orders.pauses(NOW).count(), lost), (1, given.clone()));

    let ended =
        given.iter().map(|order| Order { ended: Some(Ending::Countermanded), ..order.clone() });
    memory.reconcile(&memory.protective_orders(&groups), ended.collect(), NOW);
    assert_eq!(memory.reconcile(&memory.protective_orders(&groups), Vec::new(), NOW).1, []);
    assert_eq!(memory.pauses(), Some(Vec::new()));
}

#[test]
fn release_with_volumes_takes_a_volume_that_is_all_that_is_left_of_an_unclaimed_group() {
    let volume = provisioned_volume(true, Some(NOW));
    let world = with_release(world().with([namespace(), volume.clone()]), true);
    World { resources: vec![volume], ..world }.plans(&["delete volume pv"]);
}

#[test]
fn release_ends_although_a_marker_keeps_a_target_and_so_its_node() {
    let kept = vec![namespace(), target("t").marked("true"), dead_node()];
    let world = with_release(world().with(kept.clone()).with([bucket()]), false);
    let world = World { resources: kept, ..world };
    assert_eq!(world.orders_ended(Completeness::Complete), [Ending::Done]);
}

#[test]
fn lapse_is_recorded_while_a_server_is_down() {
    let world = with_release(world().with([namespace()]), false).pod(running_pod());
    assert_eq!(world.orders_ended(Completeness::Incomplete), [Ending::Lapsed]);
}

#[test]
fn bulk_release_leaves_a_stale_group_whose_bucket_is_filled_while_it_is_still_booked() {
    let objection = |end| {
        let stale = world().execution_at(Started, Some(at(-3 * DAY))).storage(Success);
        let world = stale.ending(Some(end)).with([bucket()]);
        let mut plan = world.group_plan();
        plan.seen.activity.filled_bucket = an_object();
        plan.objection(&Probe::Nothing, &Orders::default(), &world.policy, NOW)
    };
    assert!(objection(at(10)).is_some_and(|why| why.contains("contains objects")));
    assert_eq!(objection(at(-1)), None);
}

#[test]
fn bulk_release_skips_any_run_whose_bucket_was_written_within_the_in_use_period() {
    let stale = world().execution_at(Started, Some(at(-3 * DAY)));
    for (world, needs_whole_look) in [(world(), true), (stale, true), (finished(), false)] {
        let plan = world.clone().with([bucket()]).group_plan();
        let skips =
            |writes| plan.objection(&writes, &Orders::default(), &world.policy, NOW).is_some();
        let written = |date| world.clone().written(date).activity.writes;
        let dates = [at(-DAY), at(-DAY) + TICK, at(60)];
        assert_eq!(dates.map(|date| skips(written(date))), [false, true, true]);
        assert!(!skips(Probe::Found(Writes::default())));
        assert!(skips(timed_out()));
        let too_large = Writes { reach: Reach::TooLarge, ..Writes::default() };
        assert_eq!(skips(Probe::Found(too_large)), needs_whole_look);
    }
}
