//! An unusual gap in watching gives a new warning period. Regular downtime does not.

use crate::prelude::*;

/// Starts a daemon, lets it scan, and stops it.
fn watch(site: &Site) {
    let daemon = site.daemon();
    daemon.process.until("it has scanned", || {
        daemon.metric(r#"scans_total{scan="infra",result="success"}"#) >= 1.0
    });
    daemon.stop().exits(0);
}

#[test]
fn after_a_month_without_a_scan_everything_gets_a_days_warning() {
    let site = site_for_crowds().with_default_waits();
    let (run, time) = (site.run().ended(3).dead_node().bucket(), site.shift_time());
    site.settle();

    time.skip_to(30 * DAY);
    for scan in ["scan", "scan --apply"] {
        let result = site.json(scan).exits(0).prints("waiting for its warning period to end");
        assert_eq!(["node", "bucket"].map(|kind| due_in(&result, &run, kind)), [Some(31 * 24); 2]);
    }
    time.set(31 * DAY - 30);
    watch(&site);
    run.assert_intact();
    time.set(31 * DAY + 30);
    site.settle();
    run.assert_gone();
}

#[test]
fn an_hour_of_downtime_each_night_delays_a_delete_by_at_most_two_nights() {
    let site = site_for_crowds().with_default_waits();
    let (run, time) = (site.run().ended(3).dead_node().account(), site.shift_time());
    let be_down_until = |minutes| {
        time.set(minutes - 61);
        time.skip_to(minutes);
    };
    site.settle();
    for minutes in [DAY + 30, 2 * DAY] {
        be_down_until(minutes);
        watch(&site);
        run.assert_intact();
    }
    be_down_until(3 * DAY);
    site.daemon().process.until("it is deleted", || run.is_gone());
}

#[test]
fn a_nightly_scan_deletes_and_gives_a_new_warning_only_after_an_unusual_gap() {
    let site = site_for_crowds().with_default_waits();
    let (run, time) = (site.run().ended(3).dead_node().bucket(), site.shift_time());
    let left_on = |night: i64| {
        time.skip_to(night * (DAY + 1));
        site.settle();
        run.left()
    };
    assert_eq!([left_on(0), left_on(1)], [["node", "bucket"]; 2]);
    assert_eq!([left_on(2), left_on(3)], [["bucket"]; 2]);
    assert_eq!(left_on(8), ["bucket"], "five days are not the usual gap");
    assert_eq!(left_on(9), ["bucket"], "nor is one day, so long after the last such gap");
    assert_eq!(left_on(10), [""; 0]);
}

#[test]
fn a_cluster_that_refuses_the_login_for_the_whole_retention_period_gives_a_days_warning() {
    let site = site_for_crowds().with_default_waits();
    let run = site.run().ended(3).dead_node().volume();
    let (time, cluster) = (site.shift_time(), site.proxy_cluster());
    site.settle();
    cluster.meddle(|_| refusal(401, "Unauthorized"));
    time.skip_to(7 * DAY);
    site.watchdog("scan --apply").exits(1);
    time.set(9 * DAY);
    site.watchdog("scan --apply").exits(1);

    cluster.behave();
    let result = site.settle();
    assert_eq!(["node", "volume"].map(|kind| due_in(&result, &run, kind)), [Some(10 * 24); 2]);
    run.assert_intact();
    time.set(10 * DAY + 30);
    site.watchdog("scan --apply").exits(0);
    assert_eq!(run.left(), ["volume…"]);
}

#[test]
fn a_minio_server_that_is_down_for_the_whole_retention_period_gives_a_days_warning() {
    let site = site_for_crowds().with_default_waits();
    let run = site.run().ended(3).bucket().account();
    let (time, storage) = (site.shift_time(), site.proxy_storage());
    site.settle();
    storage.meddle(|_| Some(Reply::new(500, "")));
    time.skip_to(7 * DAY);
    site.watchdog("scan --apply").exits(1);
    time.set(9 * DAY);
    site.watchdog("scan --apply").exits(1);

    storage.behave();
    let result = site.settle();
    assert_eq!(["account", "bucket"].map(|kind| due_in(&result, &run, kind)), [Some(10 * 24); 2]);
    run.assert_intact();
    time.set(10 * DAY + 30);
    site.settle();
    run.assert_gone();
}

#[test]
fn a_restored_backup_with_a_wrong_record_gives_a_days_warning_where_only_commands_scan() {
    let site = site_for_crowds().with_default_waits();
    let (run, time) = (site.run().ended(3).account(), site.shift_time());
    site.settle();
    let backup = site.back_up();
    let run = run.booked_again();
    time.set(2 * DAY);
    site.settle();

    site.restore(&backup, "*");
    let result = site.settle();
    assert_eq!(result.lines(&run), ["account kept retained"]);
    assert_eq!(due_in(&result, &run, "account"), Some(3 * 24));
    run.assert_intact();
}

#[test]
fn a_daemon_that_runs_through_a_restore_gives_a_warning_however_young_the_backup_is() {
    let site = site_for_crowds().with_default_waits();
    let (run, time) = (site.run().ended(3).dead_node(), site.shift_time());
    site.settle();
    time.set(DAY - 15);
    let backup = site.back_up();
    let run = run.booked_again();
    let daemon = site.daemon();
    eventually("its clock has ended", || run.clock().is_none());
    time.set(DAY + 5);
    daemon.until_scanned(2);

    site.restore(&backup, "*");
    daemon.until_scanned(3);
    run.assert_intact();
    assert_eq!(due_in(&site.json("scan").exits(0), &run, "node"), Some(2 * 24));
}
