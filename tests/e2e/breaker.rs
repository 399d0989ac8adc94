//! The daemon pauses the site when many groups turn Finished at once, and at no other time.

use crate::prelude::*;

/// A site where three groups are many.
fn small_site() -> Site {
    let site = site_for_crowds();
    site.set("breaker.min_groups", 3);
    site
}

fn running_namespaces(site: &Site, count: usize) -> Vec<Run> {
    several(count, || site.run().running().namespace())
}

/// A daemon that has seen the site as it is now.
fn watching(site: &Site) -> Watchdog {
    let daemon = site.daemon();
    daemon.until_scanned(1);
    daemon
}

fn paused_by(site: &Site) -> Vec<String> {
    pauses(site).iter().map(|pause| pause["by"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn assert_trips(site: &Site, daemon: &Watchdog, runs: &[Run]) {
    eventually("the breaker alone pauses the site, or something is lost", || {
        paused_by(site) == ["the breaker"] || count_intact(runs) < runs.len()
    });
    daemon.until_scanned(2);
    runs.iter().for_each(Run::assert_intact);
    assert_eq!(paused_by(site), ["the breaker"]);
}

#[track_caller]
fn assert_never_tripped(site: &Site) {
    assert_eq!(site.json("history").exits(0).json()["orders"], json!([]));
}

#[track_caller]
fn assert_go_without_a_pause(site: &Site, runs: &[Run]) {
    eventually("they go, or it trips", || count_intact(runs) == 0 || !pauses(site).is_empty());
    assert_never_tripped(site);
}

#[test]
fn a_mass_write_over_running_pods_pauses_the_site_and_they_are_held_anew_after_resume() {
    let site = site_for_crowds();
    let runs = several(12, || site.run().running().namespace().pod("Running"));
    let daemon = watching(&site);
    site.turn_all(Failure);
    assert_trips(&site, &daemon, &runs);
    assert_eq!(pauses(&site)[0]["until"], Value::Null);

    let weekend_ago = doc! { "finished_since": minutes_from_now(-3 * DAY) };
    site.update("oc_watchdog_retention", doc! {}, weekend_ago);
    let resumed = jiff::Timestamp::now();
    let shown = site.watchdog("resume").exits(0).prints("the breaker");
    assert!(runs.iter().any(|run| shown.mentions(&run.id[..8])), "{shown}");
    daemon.until_scanned(3);
    assert_eq!(paused_by(&site), [""; 0], "the groups that it showed do not trip it again");
    let result = site.json("scan").exits(0);
    for run in &runs {
        assert_eq!(result.lines(run), ["namespace kept in_use"]);
        let until = time(&result.group(run)["resources"][0]["reason"]["until"]);
        assert!(until.as_second() >= resumed.as_second() + DAY * 60);
    }
}

#[test]
fn groups_without_pods_are_saved_across_a_restart_and_go_after_resume() {
    let site = site_for_crowds();
    let runs = several(21, || site.run().running().bucket());
    site.set("minio.main.account_parents", json!([]));
    let daemon = watching(&site);
    site.turn_all(Failure);
    assert_trips(&site, &daemon, &runs);

    daemon.stop().exits(0);
    let daemon = watching(&site);
    assert_trips(&site, &daemon, &runs);
    assert_eq!(site.json("scan --apply").exits(0).lines(&runs[0]), ["bucket kept paused"]);

    site.watchdog("resume").exits(0);
    eventually("they are gone", || runs.iter().all(Run::is_gone));
    assert_eq!(paused_by(&site), [""; 0]);
}

#[test]
fn a_restored_backup_costs_no_recurring_group_its_run_of_today() {
    let site = site_for_crowds();
    let yesterday = |run: Run| run.execution_at(Success, -DAY).booking_with(Success, -DAY, doc! {});
    let groups = several(12, || yesterday(site.run()));
    let backup = site.dump();
    let mut runs = in_parallel(&groups, |run| run.clone().running().namespace());
    let with_pods = in_parallel(&runs.split_off(6), |run| run.clone().pod("Running"));
    runs.extend(with_pods);
    let daemon = watching(&site);
    site.restore(&backup);
    assert_trips(&site, &daemon, &runs);
}

#[test]
fn a_spell_of_unknown_does_not_make_the_daemon_forget_what_was_live() {
    let site = small_site();
    let runs = running_namespaces(&site, 3);
    let daemon = watching(&site);
    site.update("booking", doc! {}, doc! { "state": "unreadable" });
    daemon.until_scanned(2);
    site.turn_all(Failure);
    assert_trips(&site, &daemon, &runs);
}

#[test]
fn bookings_that_all_become_overdue_at_once_are_not_expired() {
    let site = small_site();
    site.set("bookings.start_grace", "1s");
    let runs = several(3, || site.run().booking_with(Scheduled, 600, doc! {}).namespace());
    let daemon = watching(&site);
    daemon.until_scanned(2);
    site.update_at_once("booking", true, doc! { "expected_start_date": minutes_from_now(-600) });
    assert_trips(&site, &daemon, &runs);
    assert!(runs.iter().all(|run| run.booking_states() == [Scheduled]));
}

#[test]
fn retained_groups_count_and_it_lifts_by_itself_once_all_are_repaired_or_torn_down() {
    let site = small_site();
    site.set("retention.namespace", "1h");
    let runs = running_namespaces(&site, 3);
    let daemon = watching(&site);
    site.turn_all(Failure);
    assert_trips(&site, &daemon, &runs);

    runs[..2].iter().for_each(|run| run.turn(Started));
    daemon.until_scanned(2);
    assert_eq!(paused_by(&site), ["the breaker"]);
    site.cluster.delete(runs[2].path("namespace"));
    eventually("it lifts", || pauses(&site).is_empty());
}

#[test]
fn it_trips_during_an_operators_pause_and_outlasts_it() {
    let site = small_site();
    let runs = running_namespaces(&site, 3);
    let daemon = watching(&site);
    site.watchdog("pause --reason migration --for 5s").exits(0);
    site.turn_all(Failure);
    assert_trips(&site, &daemon, &runs);
}

#[test]
fn a_server_that_has_not_answered_counts_with_its_last_listing() {
    let site = small_site();
    let mut runs = several(2, || site.run().running().bucket());
    runs.push(site.run().running().namespace());
    site.set("minio.main.account_parents", json!([]));
    let proxy = site.proxy_storage();
    let daemon = watching(&site);
    proxy.meddle(|_| Some(Reply::new(500, "")));
    site.turn_all(Failure);
    assert_trips(&site, &daemon, &runs);
}

#[test]
fn a_cluster_that_does_not_answer_counts_with_the_groups_that_it_had() {
    let site = small_site();
    let mut runs = several(2, || site.run().running().namespace().bucket());
    runs.extend(running_namespaces(&site, 2));
    site.set("minio.main.account_parents", json!([]));
    let proxy = site.proxy_cluster();
    let daemon = watching(&site);
    proxy.meddle(|_| refusal(500, "not now"));
    site.turn_all(Failure);
    daemon.until_scanned(2);
    proxy.behave();
    assert_trips(&site, &daemon, &runs);
}

#[test]
fn groups_found_in_use_trip_only_a_daemon_that_applies_and_the_others_say_so() {
    let site = small_site();
    let runs = several(3, || site.run().finished().namespace().pod("Running"));
    let dry_run = Watchdog::start(site.command("run --dry-run"));
    dry_run.until_logged("breaker");
    dry_run.stop().exits(0);
    let scan = site.watchdog("scan").exits(0);
    assert!(scan.mentions("breaker"), "{scan}");
    assert_never_tripped(&site);
    assert_trips(&site, &site.daemon(), &runs);
}

#[test]
fn a_one_shot_scan_writes_no_pause_and_says_that_it_would_have() {
    let site = small_site();
    let runs = several(3, || site.run().finished().namespace().pod("Running"));
    let scan = site.watchdog("scan --apply").exits(0);
    assert!(scan.mentions("breaker"), "{scan}");
    assert_never_tripped(&site);
    runs.iter().for_each(Run::assert_intact);
}

#[test]
fn a_few_lost_done_events_are_ordinary() {
    let site = site_for_crowds();
    let runs = several(24, || site.run().running().dead_node());
    let _daemon = watching(&site);
    let (ended, running) = runs.split_at(3);
    let ids = Vec::from_iter(ended.iter().map(|run| &run.id));
    let of_ended = doc! { "executions_id": { "$in": ids } };
    site.update("workflow_execution", of_ended, doc! { "state": Success });
    assert_go_without_a_pause(&site, ended);
    running.iter().for_each(Run::assert_intact);
}

#[test]
fn it_takes_a_share_of_the_live_groups_as_well_as_a_number() {
    let site = small_site();
    site.set("breaker.percent", 50);
    let runs = running_namespaces(&site, 9);
    let daemon = watching(&site);
    let end = |runs: &[Run]| {
        let ids = Vec::from_iter(runs.iter().map(|run| &run.id));
        let of_runs = doc! { "$in": ["$executions_id", ids] };
        site.update_at_once("workflow_execution", of_runs, doc! { "state": Success });
    };
    end(&runs[..3]);
    assert_go_without_a_pause(&site, &runs[..3]);
    daemon.until_scanned(2);
    end(&runs[3..6]);
    assert_trips(&site, &daemon, &runs[3..]);
}

#[test]
fn a_backlog_trips_it_neither_at_the_first_start_nor_when_the_warm_up_ends() {
    let site = site_for_crowds();
    site.set("bookings.start_grace", "3s");
    let mut runs = several(20, || site.run().booking(Scheduled).namespace());
    runs.extend(several(10, || site.run().finished().dead_node()));
    let _daemon = site.daemon();
    assert_go_without_a_pause(&site, &runs);
}

#[test]
fn groups_whose_resources_are_on_their_way_out_have_not_turned() {
    let site = small_site();
    let torn_down = running_namespaces(&site, 3);
    let missed = running_namespaces(&site, 1);
    let daemon = watching(&site);
    torn_down.iter().for_each(|run| site.cluster.delete(run.path("namespace")));
    daemon.until_scanned(2);
    site.turn_all(Success);
    assert_go_without_a_pause(&site, &missed);
}

#[test]
fn zero_switches_it_off() {
    let site = site_for_crowds();
    site.set("breaker.min_groups", 0);
    let runs = several(12, || site.run().running().dead_node());
    let _daemon = watching(&site);
    site.turn_all(Failure);
    assert_go_without_a_pause(&site, &runs);
}
