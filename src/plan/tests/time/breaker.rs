//! When the daemon pauses the site, and when it must not.

use crate::plan::tests::*;

/// Closed records and a running pod, ten minutes after the run was first seen so.
fn contradicted() -> World {
    let world = world().booking(Failure).setting(default_waits()).with([namespace()]);
    world.pod(running_pod())
}

/// So many runs like `world`, each first seen at [`NOW`], as they are at that time.
fn marked(count: usize, world: &World, now: Timestamp) -> Vec<World> {
    many(0, count, world).into_iter().map(|world| world.scanned().at(now)).collect()
}

/// The pause that one scan of these runs gives, beside so many healthy ones.
fn trip(worlds: &[World], healthy: usize) -> Option<Order> {
    breaker(worlds, healthy, Selection::Unhealthy, Completeness::Complete).trip
}

fn tripped_by(worlds: &[World], healthy: usize) -> usize {
    trip(worlds, healthy).map_or(0, |pause| pause.tripped_by().len())
}

#[test]
fn it_needs_the_number_the_share_and_the_time() {
    for (count, healthy, now, expected) in
        [(10, 23, at(10), 10), (10, 24, at(10), 0), (9, 0, at(10), 0), (10, 0, at(10) - TICK, 0)]
    {
        assert_eq!(tripped_by(&marked(count, &contradicted(), now), healthy), expected);
    }
    let mut switched_off = contradicted();
    switched_off.policy.breaker.min_groups = 0;
    assert_eq!(tripped_by(&marked(12, &switched_off, at(10)), 0), 0);
}

#[test]
fn only_a_pod_that_is_working_and_still_holds_its_group_contradicts_it() {
    let going = World { resources: vec![namespace().terminating(NOW)], ..contradicted() };
    for world in [
        contradicted().pod(Probe::Nothing),
        contradicted().pod(idle_pod()),
        contradicted().pod(pod_since(PodState::Waiting, at(-10))),
        contradicted().pod(pod_since(PodState::WorkEnded, at(-10))),
        going,
    ] {
        assert_eq!(tripped_by(&marked(12, &world, at(10)), 0), 0);
    }
    assert_eq!(tripped_by(&marked(12, &contradicted(), at(2 * DAY)), 0), 0);
}

#[test]
fn newer_pod_in_which_only_a_sidecar_runs_does_not_hide_one_that_is_working() {
    let pod = |state, created| PodSighting::of_one("step".to_owned(), state, at(created));
    let both = pod(PodState::Running, -10).and(pod(PodState::WorkEnded, -5));
    assert_eq!(tripped_by(&marked(12, &contradicted().pod(Probe::Found(both)), at(10)), 0), 12);
}

#[test]
fn kept_and_marked_groups_are_left_out() {
    let mut worlds = marked(12, &contradicted(), at(10));
    worlds[0] = worlds[0].clone().ordered(keep(worlds[1].id.as_str(), None));
    worlds[2].resources[0].marker = Some(Marker::Forever);
    assert_eq!(tripped_by(&worlds, 0), 10);
}

#[test]
fn every_scan_of_the_same_groups_gives_the_same_pause_and_none_while_that_stands() {
    let [first, later] =
        [10, 20].map(|minute| trip(&marked(12, &contradicted(), at(minute)), 0).unwrap());
    assert_eq!(first.id, later.id);
    let paused = World { orders: vec![first], ..contradicted() };
    assert_eq!(tripped_by(&marked(12, &paused, at(20)), 0), 0);
    assert_eq!(tripped_by(&marked(22, &paused, at(20)), 0), 10);
}

#[test]
fn resume_accepts_its_groups_until_they_are_first_seen_finished_again() {
    let accepts: Vec<_> = many(0, 12, &world()).into_iter().map(|world| world.id).collect();
    let resumed_at = |minute| {
        let resume = Directive::Resume { ends: Vec::new(), accepts: accepts.clone() };
        let world = contradicted().at(at(minute)).ordered(resume).at(NOW);
        tripped_by(&marked(12, &world, at(30)), 0)
    };
    assert_eq!([20, -20].map(resumed_at), [0, 12]);
}

#[test]
fn pause_lifts_for_groups_that_are_gone_only_once_their_accounts_were_looked_for() {
    let mut worlds = many(0, 12, &world().booking(Failure));
    let tripped_by = worlds.iter().map(|world| world.id.clone()).collect();
    worlds[0] = worlds[0].clone().ordered(Directive::Pause { until: None, tripped_by });
    let ended = |server| endings(breaker(&worlds, 0, Selection::Unhealthy, server));
    assert_eq!(ended(Completeness::Complete), [Ending::Lifted]);
    assert_eq!(ended(Completeness::Incomplete), []);
}

#[test]
fn only_a_scan_of_every_group_counts_and_it_does_so_without_a_server_too() {
    let worlds = marked(12, &contradicted(), at(10));
    for server in [Completeness::Complete, Completeness::Incomplete] {
        let trips = |selection| breaker(&worlds, 0, selection, server.clone()).trip.is_some();
        assert_eq!([Selection::Due, Selection::NamedOnly].map(trips), [false; 2]);
        assert_eq!([Selection::Unhealthy, Selection::All].map(trips), [true; 2]);
    }
}
