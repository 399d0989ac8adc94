//! Nobody may miss a pause or a run in use: not on the page, in systemd, in metrics or in Events.

use super::daemon::under_systemd;
use crate::prelude::*;

/// The Events about a namespace, as `reason: note`, in no particular order.
fn events(site: &Site, namespace: &str) -> Vec<String> {
    let path = format!(
        "/apis/events.k8s.io/v1/namespaces/default/events?fieldSelector=regarding.name={namespace}"
    );
    let describe =
        |event: &Value| format!("{}: {}", event["reason"], event["note"]).replace('"', "");
    site.cluster.list(&path).iter().map(describe).collect()
}

#[test]
fn a_pause_shows_everywhere_without_waiting_for_a_scan_and_probes_stay_healthy() {
    let site = site_with_own_cluster();
    site.set("journal.instance", "dc1");
    let (daemon, told) = under_systemd(&site, "run");
    daemon.until_scanned(1);
    site.set("schedule.bookings", "0 0 1 1 *");
    site.set("schedule.infra", "0 0 1 1 *");
    daemon.process.signal("HUP");
    daemon.until_logged("reloaded");
    assert_eq!(
        (daemon.metric("paused"), &daemon.get("/status").json()["paused"]),
        (0.0, &json!(false))
    );

    site.watchdog("pause --reason <b>migration</b>").exits(0);
    eventually("the metric says so", || daemon.metric("paused") == 1.0);
    assert_eq!(daemon.metric("breaker_tripped"), 0.0);
    let status = daemon.get("/status").json();
    let author = "an operator on dc1";
    assert_eq!(status["pauses"][0]["by"], author);
    assert_eq!(
        [&status["paused"], &status["pauses"][0]["why"]],
        [&json!(true), &json!("<b>migration</b>")]
    );
    let headline = status["headline"].as_str().unwrap();
    assert!(
        headline.starts_with(&format!("Paused by {author}"))
            && headline.ends_with("<b>migration</b>")
    );
    eventually("systemd hears of it", || told(&format!("STATUS={headline}")) == 1);
    for path in ["/", "/search?q=x"] {
        let page = daemon.get(path).text();
        let (before_heading, _) = page.split_once("<h1").unwrap();
        assert!(
            before_heading.contains(&format!("Paused by {author}: &lt;b&gt;migration")),
            "{page}"
        );
    }
    assert_eq!([daemon.get("/healthz").status, daemon.get("/readyz").status], [200, 200]);

    site.watchdog("resume").exits(0);
    eventually("the metric says so", || daemon.metric("paused") == 0.0);
    assert!(!daemon.get("/").text().contains("Paused"));
    eventually("both have an Event", || events(&site, "default").len() == 2);
    let mut events = events(&site, "default");
    events.sort();
    assert_eq!(events, [format!("Paused: {headline}"), format!("Resumed: Resumed by {author}")]);
    let log = daemon.stop().exits(0).stderr;
    assert_eq!(
        ["<4>the site is paused", "<6>the site is resumed"].map(|line| log.matches(line).count()),
        [1, 1]
    );
}

#[test]
fn when_the_breaker_trips_its_pause_leads_and_each_group_in_use_has_an_event() {
    let site = site_with_own_cluster();
    site.set("breaker.min_groups", 3);
    site.set("breaker.after", "0s");
    let runs = in_parallel(&[(); 3], |()| site.run().booking(Started).namespace().pod("Running"));
    let daemon = site.daemon();
    daemon.until_scanned(2);
    site.update("booking", doc! {}, doc! { "state": Failure });

    eventually("it is paused", || daemon.metric("paused") == 1.0);
    daemon.until_scanned(2);
    let status = daemon.get("/status").json();
    assert!(status["headline"].as_str().unwrap().starts_with("Paused by the breaker"), "{status}");
    assert_eq!(daemon.metric("breaker_tripped"), 1.0);
    assert_eq!(daemon.metric(r#"backlog_groups{reason="in_use"}"#), 3.0);
    assert_eq!([daemon.get("/healthz").status, daemon.get("/readyz").status], [200, 200]);
    for run in &runs {
        eventually("it has an Event", || !events(&site, &run.id).is_empty());
        let events = events(&site, &run.id);
        assert!(events.len() == 1 && events[0].starts_with("InUse: in use"), "{events:?}");
    }

    site.update("booking", doc! {}, doc! { "state": Started });
    daemon.until_logged("the runs that tripped the breaker were repaired");
    assert_eq!(daemon.metric("paused"), 0.0);
}

#[test]
fn a_backlog_that_is_only_counted_is_one_line_a_gauge_and_behind_the_cap() {
    let site = site_with_own_cluster();
    site.set("bookings.start_grace", "0s");
    site.set("limits.expiries_per_scan", 100);
    let overdue = (0..1200).map(|_| site.run().booking_document(Draft, -30 * DAY));
    wait(site.collection("booking").insert_many(overdue)).unwrap();
    site.scan_every_second();
    let daemon = Watchdog::start(site.command("run --dry-run"));
    eventually("it has scanned thrice", || {
        daemon.metric(r#"scans_total{scan="bookings",result="success"}"#) >= 3.0
    });
    for (series, value) in [
        (r#"planned_actions{action="expire"}"#, 100.0),
        ("deferred_bookings", 1100.0),
        (r#"backlog_groups{reason="cap_reached"}"#, 1100.0),
    ] {
        assert_eq!(daemon.metric(series), value, "{series}");
    }
    assert_eq!(daemon.get("/status").json()["deferred_bookings"], 1100);
    assert!(daemon.get("/").text().contains("later scans to expire: 1100 overdue bookings"));
    let log = daemon.stop().exits(0).complains("deferred to later scans bookings=1100").stderr;
    assert_eq!(log.matches("cap_reached").count(), 1);
}
