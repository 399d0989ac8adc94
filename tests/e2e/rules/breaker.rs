//! The daemon pauses the site when running pods contradict many records, and at no other time.

use crate::prelude::*;

/// A site with the default waits, where pods contradict their records after a second.
fn impatient_site() -> Site {
    let site = site_for_crowds().with_default_waits();
    site.set("breaker.after", "1s");
    site
}

/// The same, where three runs are many.
fn small_site() -> Site {
    let site = impatient_site();
    site.set("breaker.min_groups", 3);
    site
}

fn with_pods(site: &Site, count: usize) -> Vec<Run> {
    several(count, || site.run().running().namespace().pod("Running"))
}

/// A daemon that has seen the site as it is now.
fn watching(site: &Site) -> Watchdog {
    let daemon = site.daemon();
    daemon.until_scanned(1);
    daemon
}

fn paused_by(site: &Site) -> Vec<String> {
    let mut by: Vec<_> =
        pauses(site).iter().map(|it| it["by"].as_str().unwrap().to_owned()).collect();
    by.dedup();
    by
}

#[track_caller]
fn assert_trips(site: &Site, daemon: &Watchdog) {
    eventually("the breaker alone pauses the site", || paused_by(site) == ["the breaker"]);
    daemon.until_scanned(2);
    assert_eq!(paused_by(site), ["the breaker"]);
}

#[track_caller]
fn assert_never_tripped(site: &Site) {
    let orders = site.json("history").exits(0).json()["orders"].to_string();
    assert!(!orders.contains("the breaker"), "{orders}");
}

#[track_caller]
fn assert_go_without_a_pause(site: &Site, runs: &[Run]) {
    eventually("they go, or it trips", || count_intact(runs) == 0 || !pauses(site).is_empty());
    assert_never_tripped(site);
}

#[test]
fn half_of_the_closed_groups_have_pods_so_the_other_half_stay_until_resume() {
    let site = impatient_site().with_waits("12m");
    site.set("retention.booked", "0s");
    site.set("breaker.after", "5m");
    let (busy, time) = (with_pods(&site, 12), site.shift_time());
    let idle = several(12, || site.run().running().dead_node());
    let daemon = watching(&site);
    site.turn_all(Failure);
    daemon.until_scanned(3);
    assert_never_tripped(&site);

    // It is a daemon that never saw them live that counts them.
    daemon.stop().exits(0);
    time.set(6);
    let daemon = watching(&site);
    assert_trips(&site, &daemon);
    let [pause] = pauses(&site).try_into().unwrap();
    assert_eq!(
        (&pause["until"], pause["tripped_by"].as_array().unwrap().len()),
        (&Value::Null, 12)
    );

    daemon.stop().exits(0);
    time.set(30 * DAY);
    assert_eq!(due_at(&site.json("scan --apply").exits(0), &idle[0], "node"), None);
    let daemon = watching(&site);
    assert_trips(&site, &daemon);
    assert_eq!(count_intact(&idle), 12);

    site.watchdog("resume").exits(0).prints("the breaker").prints(&busy[0].id);
    time.set(30 * DAY + 15);
    eventually("the others go", || count_intact(&idle) == 0);
    assert_eq!(paused_by(&site), [""; 0], "the groups that it showed do not trip it again");
    busy.iter().for_each(Run::assert_intact);
}

#[test]
fn a_slow_write_trips_it_as_a_quick_one_does() {
    let site = small_site();
    let (runs, daemon) = (with_pods(&site, 3), watching(&site));
    for run in &runs {
        assert_never_tripped(&site);
        run.turn(Failure);
        daemon.until_scanned(3);
    }
    assert_trips(&site, &daemon);
}

#[test]
fn it_lifts_by_itself_once_all_are_repaired_or_torn_down_but_not_while_one_is_unknown() {
    let site = small_site();
    let (runs, daemon) = (with_pods(&site, 3), watching(&site));
    site.turn_all(Failure);
    assert_trips(&site, &daemon);

    runs[..2].iter().for_each(|run| run.turn(Started));
    site.update("booking", doc! { "executions_id": &runs[2].id }, doc! { "state": "unreadable" });
    daemon.until_scanned(2);
    assert_eq!(paused_by(&site), ["the breaker"]);
    site.cluster.delete(runs[2].path("namespace"));
    eventually("it lifts", || pauses(&site).is_empty());
}

#[test]
fn it_trips_during_an_operators_pause_and_outlasts_it() {
    let site = small_site();
    let (_runs, daemon) = (with_pods(&site, 3), watching(&site));
    site.watchdog("pause --reason migration --for 5s").exits(0);
    site.turn_all(Failure);
    assert_trips(&site, &daemon);
}

#[test]
fn only_a_daemon_that_applies_gives_the_pause_and_the_others_say_that_it_would() {
    let site = small_site();
    several(3, || site.run().finished().namespace().pod("Running"));
    eventually("a scan warns", || site.watchdog("scan --apply").exits(0).mentions("breaker would"));
    site.watchdog("scan").exits(0).complains("breaker would");
    let dry_run = Watchdog::start(site.command("run --dry-run"));
    dry_run.until_logged("breaker would");
    dry_run.stop().exits(0);
    assert_never_tripped(&site);
    assert_trips(&site, &site.daemon());
}

#[test]
fn it_takes_a_share_of_the_live_groups_and_leaves_out_those_that_are_kept() {
    let site = small_site();
    site.set("breaker.percent", 50);
    let (runs, daemon) = (with_pods(&site, 8), watching(&site));
    site.watchdog(&format!("keep {}", runs[0].id)).exits(0);
    runs[..4].iter().for_each(|run| run.turn(Failure));
    daemon.until_scanned(4);
    assert_never_tripped(&site);
    runs[4].turn(Failure);
    assert_trips(&site, &daemon);
}

#[test]
fn zero_switches_it_off() {
    let site = impatient_site();
    site.set("breaker.min_groups", 0);
    let (_runs, daemon) = (with_pods(&site, 12), watching(&site));
    site.turn_all(Failure);
    daemon.until_scanned(4);
    assert_never_tripped(&site);
}

#[test]
fn twenty_runs_of_thirty_that_end_together_are_ordinary() {
    let site = impatient_site().with_waits("3s");
    let (runs, _daemon) = (with_pods(&site, 30), watching(&site));
    let (ended, running) = runs.split_at(20);
    ended.iter().for_each(Run::end_pod);
    let ids = Vec::from_iter(ended.iter().map(|run| &run.id));
    site.update(
        "workflow_execution",
        doc! { "executions_id": { "$in": ids } },
        doc! { "state": Success },
    );
    assert_go_without_a_pause(&site, ended);
    running.iter().for_each(Run::assert_intact);
}

#[test]
fn twelve_bookings_that_close_at_once_on_a_storage_peer_are_ordinary() {
    let site = impatient_site().with_waits("3s");
    site.set("kubernetes.enabled", false);
    let runs = several(12, || site.run().storage_booking(Started).bucket());
    let _daemon = watching(&site);
    site.turn_all(Success);
    assert_go_without_a_pause(&site, &runs);
}

#[test]
fn twelve_runs_that_never_start_are_ordinary() {
    let site = impatient_site().with_waits("3s");
    site.set("bookings.start_grace", "1s");
    let runs = several(12, || site.run().booking_with(Scheduled, 600, doc! {}).namespace());
    let daemon = watching(&site);
    daemon.until_scanned(2);
    site.update("booking", doc! {}, doc! { "expected_start_date": minutes_from_now(-1) });
    assert_go_without_a_pause(&site, &runs);
    assert!(runs.iter().all(|run| run.booking_states() == [Failure]));
}
