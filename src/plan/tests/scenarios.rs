//! Whole scans of the runs that a site meets: records and resources in, the exact plan out.

use super::*;

#[test]
fn booking_that_never_started_is_closed_and_its_namespace_goes() {
    for (state, line) in [
        (Scheduled, "expire b1 to FAILURE"),
        (Draft, "expire b1 to FORGOTTEN"),
        (Delayed, "expire b1 to FORGOTTEN"),
    ] {
        world().booking(state).with([namespace()]).plans(&[line, "delete namespace <id>"]);
    }
}

#[test]
fn booking_started_three_days_ago_is_kept_and_reported_stale() {
    let world = world().booking_at(Started, Some(at(-3 * DAY))).with([namespace()]);
    world.plans(&["keep namespace <id>: stale"]);
}

#[test]
fn booking_still_to_come_keeps_its_namespace() {
    let world = world().booking_at(Scheduled, Some(at(30))).with([namespace()]);
    world.plans(&["keep namespace <id>: live"]);
}

#[test]
fn run_that_never_launched_loses_its_booking_and_its_namespace() {
    let world = world().execution(Scheduled).booking(Scheduled).with([namespace()]);
    world.plans(&["expire b1 to FAILURE", "delete namespace <id>"]);
}

#[test]
fn finished_run_loses_everything_and_its_volume_goes_after_the_claim() {
    let volume = retain_volume("scratch-<id>");
    finished()
        .with([bucket(), account(), volume.clone(), dead_node(), claim("scratch-<id>")])
        .with([namespace(), target("peer")])
        .plans(&[
            "delete target peer",
            "delete namespace <id>",
            "await claim data: with_namespace",
            "delete node admiralty-<id>-peer",
            "await volume scratch-<id>: claim_remains",
            "delete account key",
            "delete bucket <id>",
        ]);
    finished().with([volume]).plans(&["delete volume scratch-<id>"]);
}

#[test]
fn missed_done_event_frees_the_resources_and_leaves_the_booking() {
    let world = world().execution(Success).storage(Started).with([namespace(), bucket()]);
    world.plans(&["delete namespace <id>", "delete bucket <id>"]);
}

#[test]
fn leftovers_go_without_a_namespace() {
    finished().with([dead_node(), retain_volume("scratch-<id>"), bucket()]).plans(&[
        "delete node admiralty-<id>-peer",
        "delete volume scratch-<id>",
        "delete bucket <id>",
    ]);
}

#[test]
fn compute_provider_tears_down_on_bookings_alone() {
    world().booking(Success).with([namespace(), source(), binding()]).plans(&[
        "delete source peer",
        "delete namespace <id>",
        "delete binding admiralty-source-<id>-peer",
    ]);
}

#[test]
fn second_run_of_a_schedule_keeps_everything() {
    let world = world().execution_at(Success, Some(at(-DAY))).execution(Started);
    world.with([namespace(), target("peer"), dead_node()]).plans(&[
        "keep target peer: live",
        "keep namespace <id>: live",
        "keep node admiralty-<id>-peer: live",
    ]);
}

#[test]
fn overrunning_step_keeps_the_next_booking_and_the_namespace() {
    let world = world().booking(Success).booking(Started).booking(Scheduled).with([namespace()]);
    world.plans(&["leave b3: overrunning", "keep namespace <id>: live"]);
}

#[test]
fn execution_in_preparation_keeps_its_namespace_and_target() {
    let world = world().execution(InPreparation).with([namespace(), target("peer")]);
    world.plans(&["keep target peer: live", "keep namespace <id>: live"]);
}

#[test]
fn delayed_execution_keeps_its_namespace() {
    let world = world().execution_at(Delayed, Some(at(30))).booking(Success).with([namespace()]);
    world.plans(&["keep namespace <id>: live"]);
}

#[test]
fn running_pod_keeps_an_overdue_booking_and_its_namespace() {
    let world = world().booking(Scheduled).pod(running_pod()).with([namespace()]);
    world.plans(&["leave b1: signs_of_life", "keep namespace <id>: stale"]);
}

#[test]
fn object_keeps_an_overdue_storage_booking_and_its_bucket_until_the_booking_ends() {
    let world = world().storage(Scheduled).objects(an_object()).with([bucket()]);
    let world = world.at(at(50) - TICK);
    world.plans(&["leave b1: signs_of_life", "keep bucket <id>: stale"]);
    world.at(at(50)).plans(&["expire b1 to FAILURE", "delete bucket <id>"]);
}

#[test]
fn resources_without_a_record_are_kept_as_unclaimed() {
    world().with([namespace(), bucket(), dead_node(), retain_volume("scratch-<id>")]).plans(&[
        "keep namespace <id>: unclaimed",
        "keep node admiralty-<id>-peer: unclaimed",
        "keep volume scratch-<id>: unclaimed",
        "keep bucket <id>: unclaimed",
    ]);
}

#[test]
fn ready_node_is_kept() {
    finished().with([ready_node()]).plans(&["keep node admiralty-<id>-peer: node_ready"]);
}

#[test]
fn storage_booked_on_another_peer_is_kept() {
    finished().on_another_peer().with([namespace(), account(), bucket()]).plans(&[
        "delete namespace <id>",
        "keep account key: not_hosted_here",
        "keep bucket <id>: not_hosted_here",
    ]);
}

#[test]
fn look_alikes_and_a_shared_volume_are_kept() {
    finished()
        .with([bucket().called("backup-<id>").foreign(), namespace().called("<id>-copy").foreign()])
        .with([retain_volume("shared-dataset").foreign()])
        .plans(&[
            "keep namespace <id>-copy: look_alike",
            "keep volume shared-dataset: foreign_volume",
            "keep bucket backup-<id>: look_alike",
        ]);
}

#[test]
fn executions_id_that_is_no_uuid_is_given_no_namespace() {
    let mut inventory = Inventory::default();
    let attribution = Attribution::of("monitoring", GroupId::parse("monitoring"));
    inventory.add(attribution, namespace().called("monitoring"));

    let id = GroupId::of_record("monitoring");
    let world = world().booking(Success).with(inventory.of(&id).to_vec());
    let world = World { id, ..world };
    assert_eq!(world.label(), "finished");
    world.plans(&[]);
}

#[test]
fn booking_cancelled_for_next_month_frees_its_namespace_at_once() {
    let world = world().booking_at(Cancelled, Some(at(30 * DAY))).with([namespace()]);
    world.plans(&["delete namespace <id>"]);
}
