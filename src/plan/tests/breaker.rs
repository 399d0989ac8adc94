//! When the daemon pauses itself, and when it must not.

use super::*;

#[derive(Default)]
struct Daemon(Memory);

impl Daemon {
    /// Scans the groups, and returns how many tripped the breaker and how many would be written to.
    fn scan(&mut self, groups: &[&[World]]) -> (usize, usize) {
        let worlds = groups.concat();
        let (snapshot, request, policy) =
            (snapshot_of(&worlds), daemon_request(200), &worlds[0].policy);
        self.0.reconcile(&[], worlds[0].orders.clone(), NOW);
        let (mut tally, mut tripped, mut written) =
            (Tally::new(request.caps.clone(), OrderId::new("trip")), 0, 0);
        for part in [Part::Expiry, Part::Cluster] {
            let plan = plan(
                &snapshot,
                &part,
                Rules { request: &request, policy, memory: &self.0 },
                &mut tally,
            );
            self.0.planned(&plan, &request, policy);
            tripped += plan.trip.map_or(0, |pause| pause.tripped_by().len());
            written += plan.groups.iter().filter(|group| group.has_writes()).count();
        }
        self.0.scanned(&tally, true, worlds[0].moment.now);
        (tripped, written)
    }
}

fn running(first: usize, count: usize) -> Vec<World> {
    many(first, count, &world().booking(Started).with([namespace()]))
}

fn failed(first: usize, count: usize) -> Vec<World> {
    many(first, count, &world().booking(Failure).with([namespace()]))
}

#[test]
fn it_needs_both_the_number_and_the_share() {
    for (turned, live, expected) in [(10, 23, (10, 0)), (10, 24, (0, 10)), (9, 0, (0, 9))] {
        let mut daemon = Daemon::default();
        daemon.scan(&[&running(0, turned + live)]);
        assert_eq!(daemon.scan(&[&failed(0, turned), &running(turned, live)]), expected);
    }
}

#[test]
fn churn_does_not_add_up_over_scans_and_a_backlog_never_counts() {
    let mut daemon = Daemon::default();
    let overdue = many(100, 20, &world().booking(Scheduled).with([namespace()]));
    assert_eq!(daemon.scan(&[&running(0, 18), &failed(50, 20), &overdue]).0, 0);
    assert_eq!(daemon.scan(&[&failed(0, 9), &running(9, 9), &failed(50, 20), &overdue]).0, 0);
    assert_eq!(daemon.scan(&[&failed(0, 18), &failed(50, 20), &overdue]).0, 0);
}

#[test]
fn it_trips_before_the_expiries_that_would_finish_the_groups_and_despite_a_spell_of_unknown() {
    let mut daemon = Daemon::default();
    daemon.scan(&[&running(0, 12)]);
    daemon.scan(&[&many(0, 12, &world().with([namespace()]))]);
    assert_eq!(
        daemon.scan(&[&many(0, 12, &world().booking(Scheduled).with([namespace()]))]),
        (12, 0)
    );
}

#[test]
fn groups_whose_resources_are_on_their_way_out_do_not_count() {
    let mut daemon = Daemon::default();
    daemon.scan(&[&running(0, 12)]);
    let going = world().booking(Success).with([
        namespace().terminating(NOW),
        claim("pv"),
        retain_volume("pv"),
    ]);
    assert_eq!(daemon.scan(&[&many(0, 12, &going)]).0, 0);
}

#[test]
fn groups_found_in_use_trip_it_once_and_a_resume_accepts_them_even_after_a_restart() {
    let in_use = world().booking(Failure).with([namespace()]).pod(running_pod());
    let (mut daemon, groups) = (Daemon::default(), many(0, 12, &in_use));
    assert_eq!([daemon.scan(&[&groups]).0, daemon.scan(&[&groups]).0], [12, 0]);
    let accepts = groups.iter().map(|world| world.id.clone()).collect();
    let resumed = many(0, 12, &in_use.ordered(Directive::Resume { ends: Vec::new(), accepts }));
    let mut restarted = Daemon::default();
    assert_eq!(restarted.scan(&[&resumed]), (0, 0));

    let later = |worlds: Vec<World>| {
        let orders = &resumed[0].orders;
        Vec::from_iter(
            worlds.into_iter().map(|world| World { orders: orders.clone(), ..world.at(at(5)) }),
        )
    };
    restarted.scan(&[&later(running(0, 12))]);
    assert_eq!(
        restarted.scan(&[&later(failed(0, 12))]).0,
        12,
        "a resume is not for their next run"
    );
}

#[test]
fn restart_does_not_count_pods_that_an_earlier_scan_has_met() {
    let met =
        world().booking(Failure).with([namespace()]).retaining(Retention::default()).at(at(60));
    assert_eq!(Daemon::default().scan(&[&many(0, 12, &met.clone().pod(running_pod()))]).0, 0);
    let newer = met.pod(pod_since(PodState::Running, at(30)));
    assert_eq!(Daemon::default().scan(&[&many(0, 12, &newer)]).0, 12);
}

/// Twelve failed groups, and the pause that they caused.
fn tripped() -> Vec<World> {
    let mut worlds = failed(0, 12);
    let tripped_by = worlds.iter().map(|world| world.id.clone()).collect();
    worlds[0] = worlds[0].clone().ordered(Directive::Pause { until: None, tripped_by });
    worlds
}

#[test]
fn resume_in_the_middle_of_a_scan_does_not_trip_it_again() {
    let mut daemon = Daemon::default();
    daemon.scan(&[&running(0, 12)]);
    let (worlds, request) = (tripped(), daemon_request(200));
    let rules = Rules { request: &request, policy: &worlds[0].policy, memory: &daemon.0 };
    let mut tally = Tally::new(request.caps.clone(), OrderId::new("trip"));
    assert_eq!(plan(&snapshot_of(&worlds), &Part::Cluster, rules, &mut tally).trip, None);
}

#[test]
fn pause_lifts_for_groups_that_are_gone_only_once_their_accounts_were_looked_for() {
    let mut worlds = tripped();
    worlds.iter_mut().for_each(|world| world.resources.clear());
    let mut snapshot = snapshot_of(&worlds);
    assert_eq!(orders_ended(&snapshot, &worlds[0]), [Ending::Lifted]);
    snapshot.coverage.servers.remove(&(ServerName::new(SERVER), Kind::Account));
    assert_eq!(orders_ended(&snapshot, &worlds[0]), []);
}
