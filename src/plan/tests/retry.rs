//! When a failed delete is tried again.

use super::*;

fn failed() -> World {
    finished().with([namespace(), bucket()]).tried(&bucket(), Outcome::Failed)
}

#[test]
fn delay_doubles_from_a_minute_to_an_hour() {
    let mut world = finished().with([bucket()]);
    for delay in [1, 2, 4, 8, 16, 32].into_iter().chain([60; 40]) {
        world = world.tried(&bucket(), Outcome::Failed);
        let retry_at = world.reason_for(Kind::Bucket).and_then(|why| why.until()).unwrap();
        assert_eq!(elapsed(world.moment.now, retry_at), minutes(delay));
        world = world.at(retry_at);
    }
}

#[test]
fn only_the_delete_that_failed_waits_and_only_until_its_retry_time() {
    let world = failed().at(at(1) - TICK);
    world.plans(&["delete namespace <id>", "keep bucket <id>: backing_off"]);
    assert_eq!(
        world.reason_for(Kind::Bucket),
        Some(Reason::BackingOff { until: at(1), cause: "refused".to_owned() })
    );
    world.at(at(1)).plans(&["delete namespace <id>", "delete bucket <id>"]);
}

#[test]
fn only_a_delete_that_failed_or_was_blocked_waits() {
    use Outcome::{Accepted, Blocked, Failed, Open, Partial};
    let waits = |outcome| {
        finished().with([bucket()]).tried(&bucket(), outcome).reason_for(Kind::Bucket).is_some()
    };
    assert_eq!([Failed, Blocked].map(waits), [true; 2]);
    assert_eq!([Open, Accepted, Partial].map(waits), [false; 3]);
}

#[test]
fn command_retries_at_once_and_its_dry_run_still_shows_the_failure() {
    let (plan, none) =
        (failed().plan_for(&Request { backs_off: false, ..applying(1) }), Attempts::default());
    let (status, reason) = plan.outcome(&plan.steps[1], &none);
    assert_eq!((status, reason.map(Reason::code)), (Status::Planned, Some("backing_off")));
}

#[test]
fn recreated_resource_does_not_inherit_a_retry_time() {
    World { resources: vec![bucket().recreated()], ..failed() }.plans(&["delete bucket <id>"]);
}

#[test]
fn failure_that_was_stored_without_a_retry_time_is_retried_at_once() {
    let mut world = failed();
    world.unsettled[0].retry_at = None;
    assert_eq!(world.reason_for(Kind::Bucket), None);
}

#[test]
fn journal_shows_that_admiralty_is_restarting() {
    let world = finished().with([ready_node()]);
    let code = |world: &World| world.reason_for(Kind::Node).unwrap().code();
    assert_eq!(code(&world), "node_ready");
    assert_eq!(code(&world.clone().tried(&target("a"), Outcome::Accepted)), "agent_restarting");

    let stored = Stored { targets_deleted: [world.id.clone()].into(), ..Stored::default() };
    let plan = world.by_its_rules(|it| GroupPlan::decide(world.seen(), &stored, it, world.moment));
    assert_eq!(plan.steps[0].decision, Decision::Wait(Reason::AgentRestarting));
}

#[test]
fn node_waits_for_a_target_whose_delete_failed_and_does_not_show_its_retry_time() {
    let world = finished()
        .with([namespace(), target("peer"), dead_node()])
        .tried(&target("peer"), Outcome::Failed);
    let plan = world.plan_for(&applying(1));
    let node = plan.steps.iter().find(|step| step.resource.is(Kind::Node)).unwrap();
    assert!(matches!(node.decision, Decision::Wait(Reason::TargetRemains(_))), "{node:?}");
    assert_eq!(node.due_at, Some(world.moment.now));
}
