//! Every page shows an outage, a pause, wrong settings and a dry run.

use super::browser::quiet_daemon;
use crate::prelude::*;

#[test]
fn every_page_and_its_title_say_when_a_backend_or_the_daemon_freezes_and_when_that_is_over() {
    let site =
        Site::on(Mongo::start(), Cluster::without_controllers()).with_storage(Minio::start());
    let site = site.with_default_waits();
    site.set_short_timeout("5s");
    let run = site.run().ended(3).described("tides", "ada").bucket();
    let (daemon, browser) = (quiet_daemon(&site, "run"), Browser::start());
    let pages = [format!("/group?id={}", run.id), "/search?q=tides".to_owned(), "/".to_owned()];
    browser.open(&daemon.url(), &pages[0]);
    let title = || browser.evaluate("document.title").as_str().unwrap().to_owned();

    for (process, said) in [
        (&site.storage().server.process, "MinIO main” cannot be read"),
        (&site.mongo.process, "MongoDB cannot be read"),
        (&daemon.process, "The watchdog does not answer"),
    ] {
        process.signal("STOP");
        eventually(said, || title().contains(said));
        assert!(browser.text("body").contains(said));
        browser.screenshot(&format!("frozen-{}", said.split(' ').next().unwrap()));
        for page in pages.iter().filter(|_| said.starts_with("MinIO")) {
            assert_eq!(daemon.get(page).text().matches(said).count(), 2, "{page}");
        }
        process.signal("CONT");
        eventually("it is over", || title() == "tides · oc-watchdog");
        assert!(!browser.text("body").contains(said));
    }
}

#[test]
fn every_page_shows_a_pause_wrong_settings_and_a_dry_run() {
    let site = site_with_own_cluster();
    let run = site.run().running().described("tides", "ada").namespace();
    let daemon = quiet_daemon(&site, "run --dry-run");
    site.watchdog("pause --reason migration").exits(0);
    site.set("retention.buckets", "7d");
    daemon.process.signal("HUP");
    eventually("they are refused", || daemon.metric("settings_valid") == 0.0);
    for page in ["/", "/search?q=tides", &format!("/group?id={}", run.id), "/no/such/page"] {
        let page = daemon.get(page).text();
        let (head, body) = page.split_once("</title>").unwrap();
        for text in ["The new settings are wrong", "Paused", "Dry run"] {
            assert!(head.contains(text) && body.contains(text), "no {text} in {page}");
        }
    }
}
