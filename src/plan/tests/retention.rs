//! How long a Finished group's resources are retained, and when the clock starts again.

use super::*;

#[test]
fn each_kind_is_retained_for_its_own_period() {
    let world = finished().retaining(retention(10, 20, 30));
    let world = world.with([namespace(), retain_volume("scratch-<id>"), bucket()]);
    for (kind, until) in [(Kind::Namespace, at(10)), (Kind::Volume, at(20)), (Kind::Bucket, at(30))]
    {
        let retained = Some(Reason::Retained { of: kind, until });
        assert_eq!(world.clone().at(until - TICK).reason_for(kind), retained);
        assert_eq!(world.clone().at(until).reason_for(kind), None);
    }
}

#[test]
fn retained_namespace_keeps_its_admiralty_link() {
    let world = finished().retaining(retention(10, 0, 0));
    world.with([namespace(), target("peer"), binding(), dead_node(), bucket()]).plans(&[
        "keep target peer: retained",
        "keep namespace <id>: retained",
        "keep binding admiralty-source-<id>-peer: retained",
        "keep node admiralty-<id>-peer: target_remains",
        "delete bucket <id>",
    ]);
}

#[test]
fn account_is_revoked_while_its_bucket_is_retained() {
    let world = finished().retaining(retention(0, 0, 10)).with([account(), bucket()]);
    world.plans(&["delete account key", "keep bucket <id>: retained"]);
}

#[test]
fn no_retention_holds_nothing_even_when_the_clock_steps_back() {
    let world = finished().retaining(retention(0, 0, 10)).with([namespace()]);
    world.at(at(-1)).plans(&["delete namespace <id>"]);
}

#[test]
fn any_failure_selects_the_failed_retention() {
    let plans = |world: World, expected| {
        let mut world = world.with([namespace()]);
        world.policy.failed_retention = retention(10, 0, 0);
        world.plans(expected);
    };
    plans(finished().booking(Cancelled).booking(Forgotten), &["delete namespace <id>"]);
    plans(finished().execution(Failure), &["keep namespace <id>: retained"]);
    plans(finished().booking(Failure), &["keep namespace <id>: retained"]);
    plans(world().booking(Scheduled), &["expire b1 to FAILURE", "keep namespace <id>: retained"]);
}

#[test]
fn volume_retention_holds_the_namespace_only_if_data_would_go_with_it() {
    let hold = |storage: &[Resource]| {
        let world = finished().retaining(retention(0, 20, 0)).with([namespace()]);
        world.with(storage.to_vec()).reason_for(Kind::Namespace)
    };
    let retained = Some(Reason::Retained { of: Kind::Volume, until: at(20) });
    assert_eq!(hold(&[claim("pv"), dynamic_volume("pv").foreign()]), retained);
    assert_eq!(hold(&[claim("unseen"), retain_volume("pv")]), retained);
    assert_eq!(hold(&[claim("pv"), retain_volume("pv")]), None);
    assert_eq!(hold(&[unbound_claim()]), None);
    assert_eq!(hold(&[]), None);
}

#[test]
fn namespace_reports_the_retention_that_ends_last() {
    for (periods, of) in
        [(retention(10, 20, 0), Kind::Volume), (retention(20, 10, 0), Kind::Namespace)]
    {
        let world = finished().retaining(periods).with([namespace(), claim("pv")]);
        assert_eq!(world.reason_for(Kind::Namespace), Some(Reason::Retained { of, until: at(20) }));
    }
}

#[test]
fn absurd_retention_lasts_until_the_end_of_time() {
    let world = finished().retaining(Retention { bucket: Duration::MAX, ..Retention::default() });
    let retained = Reason::Retained { of: Kind::Bucket, until: Timestamp::MAX };
    assert_eq!(world.with([bucket()]).reason_for(Kind::Bucket), Some(retained));
}

#[test]
fn policy_knows_whether_it_retains_anything() {
    let none = world().policy;
    assert!(!none.retains_anything());
    assert!(Policy { retention: retention(0, 1, 0), ..none }.retains_anything());
    assert!(Policy { failed_retention: retention(0, 0, 1), ..none }.retains_anything());
}

/// A group first seen Finished at [`NOW`], five minutes on.
fn retained() -> World {
    finished().retaining(retention(10, 0, 0)).at(at(5))
}

fn since(world: World) -> Option<Timestamp> {
    world.next_clock().map(|clock| clock.since)
}

#[test]
fn clock_runs_on_while_records_stay_or_are_purged() {
    assert_eq!(since(retained()), Some(NOW));
    let mut purged = retained();
    purged.records.executions.clear();
    assert_eq!(since(purged), Some(NOW));
}

#[test]
fn run_that_came_and_went_between_two_scans_restarts_the_clock() {
    assert_eq!(since(retained().execution(Success)), Some(at(5)));
    assert_eq!(since(retained().amend(|booking| booking.start = Some(at(2)))), Some(at(5)));
}

#[test]
fn revival_drops_the_clock() {
    assert_eq!(since(retained().execution(Started)), None);
    assert_eq!(since(retained().execution_at(Scheduled, Some(at(DAY)))), None);
    assert_eq!(since(retained().execution_at(Started, Some(at(-3 * DAY)))), None);
    assert_eq!(since(retained().execution(Scheduled).pod(running_pod())), None);
}

#[test]
fn being_unable_to_tell_is_no_revival() {
    assert_eq!(since(retained().unreadable(RecordKind::Booking)), Some(NOW));
    assert_eq!(since(retained().execution(Scheduled).warming_up()), Some(NOW));
    assert_eq!(since(retained().execution(Scheduled).pod(timed_out())), Some(NOW));
}

#[test]
fn last_date_is_not_known_when_cancelled_future_runs_have_pushed_it_out() {
    let old = world().execution_at(Success, Some(at(-90 * DAY)));
    let yesterday = old.execution_at(Cancelled, Some(at(-DAY)));
    let mut world =
        (1..=25).fold(yesterday, |world, day| world.execution_at(Cancelled, Some(at(day * DAY))));
    assert_eq!(world.records.last_date(NOW), Some(at(-DAY)));
    world.records.compact();
    assert_eq!(world.records.last_date(NOW), None);
}
