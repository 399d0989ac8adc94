//! The page for the person on call, and that it agrees with the table, the JSON and the metrics.

use crate::prelude::*;

const MARKUP: &str = "<img src=x onerror=alert(1)></b><h1>nightly & co</h1>";

fn named(site: &Site, state: State, starts_in: i64, workflow: &str) -> Run {
    let labels = doc! { "abstractobject": { "name": workflow, "creator_id": "ada" } };
    site.run().booking_with(state, starts_in, labels)
}

#[test]
fn in_a_browser_without_scripts_it_reads_well_narrow_and_wide_and_markup_stays_text() {
    let site = site_with_own_cluster();
    site.set("retention.volume", "2d");
    site.set("retention.failed.volume", "3h");
    let stale = named(&site, Started, -3 * DAY, MARKUP).namespace();
    let later = named(&site, Success, -10, &"long".repeat(40)).volume();
    let sooner = named(&site, Failure, -10, "etl").volume();
    let daemon = site.daemon();
    daemon.until_scanned(2);
    let browser = Browser::start();
    let is_tidy = || {
        let root = "document.documentElement";
        assert_eq!(browser.evaluate(&format!("{root}.scrollWidth - {root}.clientWidth")), 0);
        let counts = "['script', 'img', 'h1'].map(tag => document.querySelectorAll(tag).length)";
        assert_eq!(browser.evaluate(counts), json!([0, 0, 1]));
    };
    let until_heading = |text: &str| eventually(text, || browser.text("h1").contains(text));

    for (width, is_side_by_side) in [(360, false), (1280, true)] {
        browser.set_width(width);
        browser.open(&daemon.url());
        is_tidy();
        assert_eq!(browser.evaluate("innerWidth"), width);
        let tops = browser
            .evaluate("[...document.querySelector('.row').children].map(cell => cell.offsetTop)");
        assert_eq!(tops[0] == tops[2], is_side_by_side);
        let sections =
            browser.evaluate("[...document.querySelectorAll('main > section')].map(it => it.id)");
        assert_eq!(sections, json!(["attention", "upcoming", "kept", "activity", "recent"]));
        assert_eq!(browser.text("h1"), "1 group needs attention");
        assert_eq!(browser.text("#attention .about b"), MARKUP);
        assert_eq!(
            browser.text("#attention .command"),
            format!("oc-watchdog release {}", stale.id)
        );
        let first_due = browser.text("#upcoming .row");
        assert!(
            [&*sooner.id, "1.0 GiB", "In 2h 5"].iter().all(|part| first_due.contains(part)),
            "{first_due}"
        );
        assert!(browser.text("#upcoming .row + .row").contains(&later.id));
        assert!(browser.text("#upcoming .heading").contains("2 groups · 2 resources · 2.0 GiB"));

        browser.type_into("input", "</H1>");
        browser.click("button");
        until_heading("Groups that match “</H1>”");
        is_tidy();
        assert_eq!(browser.evaluate("document.querySelectorAll('.row').length"), 1);
        browser.click(".row a");
        until_heading(&stale.id);
        is_tidy();
        let shown = browser.text("main");
        let explained = site.watchdog(&format!("explain {}", stale.id)).exits(0).stdout;
        let booking = stale.bookings()[0].get_str("_id").unwrap().to_owned();
        for part in [&*booking, MARKUP, "Records", "Signs of life", "oc-watchdog release"] {
            assert!(shown.contains(part) && explained.contains(part), "{part} in\n{shown}");
        }
    }

    browser.open(&daemon.url());
    site.watchdog("pause --reason migration").exits(0);
    eventually("the page refreshes itself", || {
        browser.text("main > :first-child").contains("migration")
    });
    is_tidy();
}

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
            page.contains("7 groups · 11 resources")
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
    assert_eq!(daemon.get("/status").json()["headline"], "1 group needs attention");
    let log = daemon.stop().exits(0).stderr;
    let warned: Vec<_> = log.lines().filter(|line| line.contains("needs attention")).collect();
    assert!(warned.len() == 1 && warned[0].contains(&stale.id), "{log}");
}

#[test]
fn the_chart_outlasts_a_restart_and_freed_bytes_are_counted_once() {
    let site = Site::on(Mongo::shared(), Cluster::start(ClusterOptions::default()));
    site.set("bookings.start_grace", "0s");
    site.run().booking(Scheduled).volume();
    site.run().finished().dead_node();
    let charted = |daemon: &Watchdog| {
        let hours = daemon.get("/status").json()["activity"].as_array().unwrap().clone();
        assert_eq!(hours.len(), 24);
        let total = |field| hours.iter().map(|hour| hour[field].as_u64().unwrap()).sum::<u64>();
        ["gone", "expired", "failed", "freed_bytes"].map(total)
    };
    let daemon = site.daemon();
    eventually("it is charted", || charted(&daemon) == [2, 1, 0, 1 << 30]);
    daemon.until_scanned(2);
    assert_eq!(daemon.metric(r#"freed_bytes_total{kind="volume"}"#), f64::from(1 << 30));
    daemon.stop().exits(0);

    let daemon = site.daemon();
    eventually("it is charted again", || charted(&daemon) == [2, 1, 0, 1 << 30]);
    assert!(daemon.get("/").text().contains("1.0 GiB freed"));
}

#[test]
fn visitors_cannot_load_the_backends_without_bound() {
    let site = site_with_own_cluster();
    let run = site.run().booking(Started).namespace();
    let proxy = site.proxy_cluster();
    site.set("schedule.bookings", "0 0 1 1 *");
    site.set("schedule.infra", "0 0 1 1 *");
    let daemon = Watchdog::start(site.command("run"));
    let is_idle = || !daemon.get("/status").text().contains(r#""running":true"#);
    eventually("the first scans have ended", is_idle);
    let looks_at = |id: &str| proxy.count("GET", &format!("/namespaces/{id}"));
    let visit = |id: &String| daemon.get(&format!("/group?id={id}"));

    assert!(visit(&run.id).text().contains("STARTED"));
    let first_time = looks_at(&run.id);
    for _ in 0..20 {
        assert_eq!(visit(&run.id).status, 200);
        assert!(daemon.get(&format!("/search?q={}", &run.id[..8])).text().contains(&run.id));
    }
    assert!(first_time > 0 && looks_at(&run.id) == first_time);

    // While one look-up hangs, four visitors may wait and the rest are turned away at no cost.
    let (open, gate) = std::sync::mpsc::channel::<()>();
    let strangers: Vec<_> = (0..12).map(|_| new_id()).collect();
    proxy.before("GET", &strangers[0], move || gate.recv().unwrap());
    std::thread::scope(|scope| {
        let first = scope.spawn(|| visit(&strangers[0]).status);
        eventually("it hangs", || looks_at(&strangers[0]) > 0);
        let others: Vec<_> =
            strangers[1..].iter().map(|id| scope.spawn(|| visit(id).status)).collect();
        eventually("seven are turned away", || {
            others.iter().filter(|it| it.is_finished()).count() >= 7
        });
        assert!(strangers[1..].iter().all(|id| looks_at(id) == 0));
        open.send(()).unwrap();
        assert_eq!(first.join().unwrap(), 200);
        let refused =
            others.into_iter().map(|it| it.join().unwrap()).filter(|status| *status == 503);
        assert!(refused.count() >= 7);
    });
    assert!(strangers.iter().filter(|id| looks_at(id) > 0).count() <= 5);
    assert_eq!(daemon.get(&format!("/group?id={}", "x".repeat(300))).status, 400);
}
