//! The cap, and each backend's share of it for retries.

use super::*;

/// The numbers of the runs that the cap admits, when they are taken in this order.
fn admitted(worlds: &[World], cap: usize) -> Vec<usize> {
    let (stored, mut caps) = (stored_of(worlds), applying(cap).caps);
    let is_admitted = |world: &&World| {
        let mut plan = world.plan_for(&Request { backs_off: false, ..applying(cap) });
        plan.admit(&stored, &mut caps);
        plan.has_writes()
    };
    worlds.iter().filter(is_admitted).map(|it| it.id.as_str()[32..].parse().unwrap()).collect()
}

fn failed(world: World) -> World {
    let resource = world.resources[0].clone();
    world.tried(&resource, Outcome::Failed)
}

#[test]
fn retries_go_behind_the_new_work_and_the_oldest_failure_is_first() {
    let mut worlds = many(0, 3, &finished().with([namespace()]));
    worlds[0] = failed(worlds[0].clone().at(at(-5)));
    worlds[1] = failed(worlds[1].clone().at(at(-9)));
    let stored = stored_of(&worlds);
    let [recent, old, new] = [0, 1, 2].map(|index| stored.last_failure(&worlds[index].id));
    assert!(new < old && old < recent);
}

#[test]
fn the_clusters_retries_leave_the_server_its_share() {
    let (namespaces, buckets) = (finished().with([namespace()]), finished().with([bucket()]));
    let retries = [many(1, 5, &namespaces), many(6, 1, &buckets)].concat().into_iter().map(failed);
    let worlds = [many(0, 1, &buckets), retries.collect()].concat();
    assert_eq!(admitted(&worlds, 4), [0, 1, 2, 6]);
}

#[test]
fn run_with_nothing_to_delete_takes_no_room() {
    let (kept, due) =
        (finished().with([namespace().marked("true")]), finished().with([namespace()]));
    assert_eq!(admitted(&[many(0, 3, &kept), many(3, 3, &due)].concat(), 2), [3, 4]);
}
