//! The page for the person on call, and that it agrees with the table, the JSON and the metrics.

use crate::prelude::*;

#[test]
fn a_dry_runs_page_table_json_and_metrics_count_the_same_plan() {
    let site = site_with_own_cluster();
    site.set("bookings.start_grace", "0s");
    for _ in 0..3 {
        let shared = format!("shared-{}", &new_id()[..8]);
        site.run().finished().namespace().dead_node().volume_named(&shared, "Retain");
        site.run().finished().volume();
    }
    site.run().booking(Scheduled).namespace().dead_node();
    site.watchdog("scan").exits(0).prints("1 to expire, 11 to delete");
    assert_eq!(site.json("scan").exits(0).json()["totals"]["planned"], 12);

    site.scan_every_second();
    let daemon = Watchdog::start(site.command("run --dry-run"));
    daemon.until_scanned(2);
    // Each of the two scans is the last to end now and then, and neither may change the count.
    for _ in 0..3 {
        daemon.until_scanned(1);
        let status = daemon.get("/status").json();
        assert_eq!(status["planned"], json!({ "deletes": 11, "expiries": 1 }));
        let planned = &status["in_progress"]["reasons"]["planned"];
        assert_eq!(
            [&planned["groups"], &planned["resources"], &status["attention"]["groups"]],
            [7, 11, 3]
        );
        assert_eq!(daemon.metric(r#"planned_actions{action="delete"}"#), 11.0);
        assert_eq!(daemon.metric(r#"planned_actions{action="expire"}"#), 1.0);
        assert_eq!(daemon.metric(r#"backlog_groups{reason="foreign_volume"}"#), 3.0);
        let page = daemon.get("/").text();
        assert!(
            page.contains("7 runs · 11 resources")
                && page.contains("1 overdue booking would be expired")
        );
    }
}

#[test]
fn a_group_that_only_waits_for_the_warm_up_is_not_stale() {
    let site = site_with_own_cluster();
    site.set("bookings.start_grace", "5m");
    site.run().booking(Scheduled).namespace();
    let stale = site.run().booking_with(Started, -3 * DAY, doc! {}).namespace();
    let daemon = site.daemon();
    daemon.until_scanned(3);
    assert_eq!(daemon.metric(r#"backlog_groups{reason="warming_up"}"#), 1.0);
    assert_eq!(daemon.metric(r#"backlog_groups{reason="stale"}"#), 1.0);
    assert_eq!(daemon.get("/status").json()["headline"], "1 run needs attention");
    let log = daemon.stop().exits(0).stderr;
    let warned: Vec<_> = log.lines().filter(|line| line.contains("needs attention")).collect();
    assert!(warned.len() == 1 && warned[0].contains(&stale.id), "{log}");
}

#[test]
fn the_chart_outlasts_a_restart_and_freed_bytes_are_counted_once() {
    let site = Site::on(Mongo::shared(), Cluster::start(ClusterOptions::default()));
    site.set("bookings.start_grace", "0s");
    let erased = site.run().booking(Scheduled).erasable_volume("1Gi");
    site.run().finished().dead_node().volume();
    let charted = |daemon: &Watchdog| {
        let hours = daemon.get("/status").json()["activity"].as_array().unwrap().clone();
        assert_eq!(hours.len(), 24);
        let total = |field| hours.iter().map(|hour| hour[field].as_u64().unwrap()).sum::<u64>();
        ["gone", "expired", "failed", "freed_bytes"].map(total)
    };
    let daemon = site.daemon();
    eventually("its namespace is gone", || erased.left() == ["volume"]);
    site.cluster.delete(erased.path("volume"));
    eventually("it is charted", || charted(&daemon) == [4, 1, 0, 1 << 30]);
    daemon.until_scanned(2);
    assert_eq!(daemon.metric(r#"freed_bytes_total{kind="volume"}"#), f64::from(1 << 30));
    daemon.stop().exits(0);

    let daemon = site.daemon();
    eventually("it is charted again", || charted(&daemon) == [4, 1, 0, 1 << 30]);
    assert!(daemon.get("/").text().contains("1.0 GiB freed"));
}

#[test]
fn it_agrees_with_the_command_line_at_once_after_an_order_and_shows_what_commands_tore_down() {
    let site = site_with_own_cluster().with_storage(Minio::start());
    site.set("retention.bucket", "7d");
    site.set("schedule.bookings", "0 0 1 1 *");
    site.set("schedule.infra", "0 0 1 1 *");
    let (stale, waiting) = (site.run().stale().dead_node(), site.run().finished().bucket());
    // Two first scans at once would each start the clock, a moment apart.
    site.settle();
    let daemon = Watchdog::start(site.command("run"));
    // The page waits only so long for the scan that an order wakes, and says so meanwhile.
    let status = || {
        let mut status = Value::Null;
        eventually("it is current", || {
            status = daemon.get("/status").json();
            status["rescanning"] == false
                && status["scans"].as_array().unwrap().iter().all(|it| it["running"] == false)
        });
        status
    };
    let page = |run: &Run| {
        let mut reply = Reply::new(503, "");
        eventually("it is answered", || {
            reply = daemon.get(&format!("/group?id={}", run.id));
            reply.status == 200
        });
        reply.text()
    };
    let deadline = || due_at(&site.json("scan").exits(0), &waiting, "bucket").unwrap();
    let is_shown = |due: jiff::Timestamp| {
        assert!(page(&waiting).contains(&format!(r#"datetime="{due:.0}""#)));
        assert_eq!(time(&status()["upcoming"]["first"][0]["due_at"]), due);
    };
    assert_eq!(status()["attention"]["groups"], 1);
    let usual = deadline();
    is_shown(usual);

    site.watchdog(&format!("keep {} --for 1h", waiting.id)).exits(0);
    is_shown(usual);
    site.watchdog(&format!("keep {} {} --for 30d", waiting.id, stale.id)).exits(0);
    assert!(
        deadline() > usual && page(&waiting).contains(&format!(r#"datetime="{:.0}""#, deadline()))
    );
    assert_eq!(status()["attention"]["groups"], 0);
    site.watchdog(&format!("keep {} {} --clear", waiting.id, stale.id)).exits(0);
    is_shown(usual);

    let late = several(3, || site.run().finished().described("etl", "ada").dead_node());
    site.watchdog("scan --apply").exits(0);
    eventually("they are shown", || {
        status()["recent_teardowns"].as_array().unwrap().len() == late.len()
    });
    assert_eq!(status()["recent_teardowns"][0]["creator"], "ada");
}
