//! Who gets a clearance, for what, and for how long.

use super::*;
use crate::testing::some_instant;

const JUST: Duration = Duration::from_nanos(1);

fn to_expire(world: &World, good_until: Instant) -> Result<Clearance<Expire>, Attempt> {
    world.by_its_rules(|rules| Clearance::to_expire(world.reread(good_until), rules))
}

fn refusal(resource: Resource, planned: &World, fresh: &World) -> Option<&'static str> {
    let [planned, fresh] = [planned, fresh].map(|world| world.clone().with([resource.clone()]));
    planned.refusal(&resource, &fresh)
}

#[test]
fn clearance_to_tear_down_lasts_as_long_as_its_evidence() {
    let (world, end) = (finished().with([namespace()]), some_instant());
    let clearance = world.clearance(&namespace(), &world, end).unwrap();
    assert!(clearance.covers(&namespace(), end));
    assert!(!clearance.covers(&namespace(), end + JUST));
}

#[test]
fn clearance_covers_one_incarnation_of_one_resource() {
    let (world, now) = (finished().with([namespace()]), some_instant());
    let clearance = world.clearance(&namespace(), &world, now).unwrap();
    assert!(!clearance.covers(&namespace().recreated(), now));
    assert!(!clearance.covers(&bucket(), now));
}

#[test]
fn verdict_clears_only_a_finished_group_and_the_operator_all_but_a_healthy_one() {
    for (world, by_verdict, by_operator) in [
        (finished(), None, None),
        (world().execution(Started), Some("live"), Some("live")),
        (world().execution(Scheduled), Some("stale"), None),
        (world(), Some("unclaimed"), None),
        (finished().unreadable(RecordKind::Booking), Some("unreadable_record"), None),
    ] {
        assert_eq!(refusal(namespace(), &world, &world), by_verdict);
        let world = world.released();
        assert_eq!(refusal(namespace(), &world, &world), by_operator);
    }
}

#[test]
fn group_that_revived_since_the_plan_gets_no_clearance() {
    assert_eq!(refusal(namespace(), &finished(), &finished().execution(Started)), Some("live"));
}

#[test]
fn pod_that_started_since_the_plan_withdraws_the_clearance() {
    let planned = world().booking(Failure).execution(Scheduled);
    assert_eq!(refusal(namespace(), &planned, &planned), None);
    assert_eq!(refusal(namespace(), &planned, &planned.clone().pod(running_pod())), Some("stale"));
}

#[test]
fn any_change_to_the_records_withdraws_the_clearance() {
    for fresh in [finished().execution(Failure), finished().on_another_peer(), world().released()] {
        assert_eq!(refusal(bucket(), &finished(), &fresh), Some("records_changed"));
    }
}

#[test]
fn nobody_clears_a_look_alike_or_a_group_whose_id_is_no_uuid() {
    for world in [finished(), finished().released()] {
        assert_eq!(refusal(namespace().foreign(), &world, &world), Some("look_alike"));
        let world = World { id: GroupId::of_record("monitoring"), ..world };
        assert_eq!(refusal(namespace().called("monitoring"), &world, &world), Some("look_alike"));
    }
}

#[test]
fn release_overrides_the_verdict_and_no_other_guard() {
    let stale = world().storage(Started).at(at(3 * DAY)).released();
    stale.with([namespace(), ready_node(), account(), bucket().marked("true")]).plans(&[
        "delete namespace <id>",
        "keep node admiralty-<id>-peer: node_ready",
        "delete account key",
        "keep bucket <id>: keep_marker",
    ]);
}

#[test]
fn release_leaves_a_healthy_group_alone() {
    world().booking(Started).released().with([namespace()]).plans(&["keep namespace <id>: live"]);
}

#[test]
fn clearance_to_expire_covers_each_overdue_booking_as_long_as_its_evidence() {
    let mut world = world().booking(Scheduled).booking(Draft).booking(Delayed);
    world.records.bookings.reverse();
    let end = some_instant();
    let clearance = to_expire(&world, end).unwrap();
    let covered =
        |now| world.expiries().0.iter().filter(|expiry| clearance.covers(expiry, now)).count();
    assert_eq!(covered(end), 3);
    assert_eq!(covered(end + JUST), 0);
}

#[test]
fn booking_that_moved_or_changed_state_is_not_cleared_to_expire() {
    let planned = &world().booking(Scheduled).expiries().0[0];
    let read_at = some_instant();
    for fresh in [
        world().booking(Delayed),
        world().booking(Success),
        world().booking_at(Scheduled, Some(at(-5))),
    ] {
        let clearance = to_expire(&fresh, read_at).unwrap();
        assert!(!clearance.includes(planned));
        assert!(!clearance.covers(planned, read_at));
    }
}

#[test]
fn expiry_that_must_wait_gets_no_clearance() {
    let overdue = || world().booking(Scheduled);
    for (world, code) in
        [(overdue().booking(Started), "overrunning"), (overdue().ordered(pause(None)), "paused")]
    {
        assert_eq!(
            to_expire(&world, some_instant()).unwrap_err().reason().map(Reason::code),
            Some(code)
        );
    }
}

#[test]
fn pod_or_order_that_came_since_the_plan_withdraws_every_delete() {
    let planned = finished().with([namespace(), dead_node(), account(), bucket()]);
    for (fresh, code) in [
        (planned.clone().pod(running_pod()), "in_use"),
        (planned.clone().ordered(pause(None)), "paused"),
        (planned.clone().ordered(keep(ID, None)), "keep_order"),
    ] {
        for resource in &planned.resources {
            assert_eq!(planned.refusal(resource, &planned), None);
            assert_eq!(planned.refusal(resource, &fresh), Some(code));
        }
    }
}
