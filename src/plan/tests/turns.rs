//! The caps, whose turn it is, and what is asked for on the way.

use super::*;
use crate::model::journal::{Action, Outcome, Unsettled};

/// The snapshot, with a delete of each of the first few groups having failed, the first longest ago.
fn with_failures(worlds: &[World], failures: usize) -> Snapshot {
    let entry = |(world, when): (&World, i64)| {
        let action = Action::Delete { resource: world.resources[0].id.clone() };
        let entry = Unsettled {
            action,
            outcome: Outcome::Failed,
            updated_at: at(when),
            emptying_began: false,
        };
        (world.id.clone(), vec![entry])
    };
    let unsettled = worlds.iter().zip(-1000..).take(failures).map(entry).collect();
    Snapshot { stored: Arc::new(Stored { unsettled, ..Stored::default() }), ..snapshot_of(worlds) }
}

/// The numbers of the groups that each part writes to, in order.
fn served(snapshot: &Snapshot, cap: usize) -> Vec<Vec<usize>> {
    let (request, policy, memory) = (daemon_request(cap), world().policy, Memory::default());
    let rules = Rules { request: &request, policy: &policy, memory: &memory };
    let mut caps = request.caps.clone();
    let serve = |part| {
        let groups = plan(snapshot, &part, rules, &mut caps)
            .groups
            .into_iter()
            .filter(GroupPlan::has_writes);
        groups.map(|group| group.id().as_str()[32..].parse().unwrap()).collect()
    };
    [Part::Cluster, server()].map(serve).into()
}

#[test]
fn retries_go_behind_the_new_work() {
    let worlds = many(0, 3, &finished().with([namespace()]));
    assert_eq!(served(&with_failures(&worlds, 1), 10), [vec![1, 2, 0], vec![]]);
}

#[test]
fn the_clusters_retries_take_turns_by_age_and_leave_the_server_its_share() {
    let (namespaces, buckets) = (finished().with([namespace()]), finished().with([bucket()]));
    let worlds = [many(0, 1, &buckets), many(1, 5, &namespaces), many(6, 1, &buckets)].concat();
    assert_eq!(served(&with_failures(&worlds, 6), 4), [vec![1, 2], vec![6, 0]]);
}

#[test]
fn closer_looks_stop_at_the_cap_and_a_group_that_had_none_is_not_admitted() {
    let snapshot =
        Snapshot { answered: [].into(), ..snapshot_of(&many(0, 50, &finished().with([bucket()]))) };
    let (request, policy, memory) = (daemon_request(3), world().policy, Memory::default());
    let rules = Rules { request: &request, policy: &policy, memory: &memory };
    assert_eq!(questions(&snapshot, &server(), rules, &request.caps).len(), 3);
    assert_eq!(served(&snapshot, 3), [[0; 0]; 2]);
}
