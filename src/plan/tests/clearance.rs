//! Who gets a clearance, for what, and for how long.

use std::time::Instant;

use super::*;
use crate::testing::some_instant;

const LIFE: Duration = Duration::from_secs(2);
const OVER: Duration = Duration::new(2, 1);

/// Asks to delete what was planned in the world `planned`, given the `fresh` read.
fn to_tear_down(
    resource: &Resource,
    planned: &World,
    fresh: &World,
    read_at: Instant,
) -> Result<Clearance<Teardown>, Reason> {
    let World { authority, policy, moment, .. } = fresh;
    let (records, case) = (&planned.records, &fresh.case());
    Clearance::to_tear_down(resource, *authority, records, case, read_at, policy, *moment)
}

fn to_expire(world: &World, read_at: Instant) -> Result<Clearance<Expire>, Reason> {
    Clearance::to_expire(&world.case(), read_at, &world.policy, world.moment)
}

fn refusal(resource: Resource, planned: &World, fresh: &World) -> Option<&'static str> {
    to_tear_down(&resource, planned, fresh, some_instant()).err().map(|reason| reason.code())
}

#[test]
fn clearance_to_tear_down_lasts_two_seconds_from_the_read() {
    let read_at = some_instant();
    let clearance = to_tear_down(&namespace(), &finished(), &finished(), read_at).unwrap();
    assert!(clearance.covers(&namespace(), read_at));
    assert!(clearance.covers(&namespace(), read_at + LIFE));
    assert!(!clearance.covers(&namespace(), read_at + OVER));
}

#[test]
fn clearance_covers_one_incarnation_of_one_resource() {
    let read_at = some_instant();
    let clearance = to_tear_down(&namespace(), &finished(), &finished(), read_at).unwrap();
    assert!(!clearance.covers(&namespace().recreated(), read_at));
    assert!(!clearance.covers(&bucket(), read_at));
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
fn retention_holds_a_release_only_of_a_finished_group() {
    let release =
        |world: World| world.retaining(retention(10, 0, 0)).released().with([namespace()]);
    release(world()).plans(&["delete namespace <id>"]);
    release(finished()).plans(&["keep namespace <id>: retained"]);
}

#[test]
fn clearance_to_expire_covers_each_overdue_booking_for_two_seconds() {
    let mut world = world().booking(Scheduled).booking(Draft).booking(Delayed);
    world.records.bookings.reverse();
    let read_at = some_instant();
    let clearance = to_expire(&world, read_at).unwrap();
    let covered =
        |now| world.expiries().0.iter().filter(|expiry| clearance.covers(expiry, now)).count();
    assert_eq!(covered(read_at + LIFE), 3);
    assert_eq!(covered(read_at + OVER), 0);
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
    let world = world().booking(Scheduled).booking(Started);
    let refusal = to_expire(&world, some_instant()).err().map(|reason| reason.code());
    assert_eq!(refusal, Some("overrunning"));
}
