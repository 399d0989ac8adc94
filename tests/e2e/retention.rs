//! Retention, and its clock in MongoDB.

use crate::prelude::*;

const CLOCKS: &str = "oc_watchdog_retention";

fn let_pass(site: &Site, minutes: i64) {
    site.update(CLOCKS, doc! {}, doc! { "finished_since": minutes_from_now(-minutes) });
}

#[test]
fn each_kind_waits_its_own_time_from_the_first_applying_scan_and_accounts_do_not() {
    let site = Site::shared();
    site.set("retention.namespace", "1h");
    site.set("retention.bucket", "1 day");
    let run = site
        .run()
        .execution_at(Success, -30 * DAY)
        .storage_booking(Success)
        .namespace()
        .bucket()
        .account();
    site.watchdog("scan").exits(0);
    assert_eq!(site.find(CLOCKS, doc! {}), []);

    assert_eq!(
        site.settle().lines(&run),
        ["namespace kept retained", "account gone", "bucket kept retained"]
    );
    let started = site.find(CLOCKS, doc! {});
    site.settle();
    assert_eq!(site.find(CLOCKS, doc! {}), started);

    let_pass(&site, 61);
    site.settle();
    assert_eq!(run.left(), ["bucket"]);
    let_pass(&site, DAY + 1);
    site.settle();
    run.assert_gone();
    site.settle();
    assert_eq!(site.find(CLOCKS, doc! {}), []);
}

#[test]
fn a_failed_group_has_its_own_retention() {
    let site = Site::shared();
    site.set("retention.failed.bucket", "7d");
    let failed = site.run().execution(Failure).storage_booking(Success).bucket();
    let succeeded = site.run().finished().bucket();
    site.settle();
    failed.assert_intact();
    succeeded.assert_gone();
}

#[test]
fn the_clock_starts_again_when_a_group_revives_seen_or_unseen() {
    let site = Site::shared();
    site.set("retention.volume", "1h");
    let [seen, unseen, quiet] = [(); 3].map(|()| site.run().finished().volume());
    site.settle();
    seen.turn(Started);
    site.settle();
    let_pass(&site, 61);
    seen.turn(Success);
    let unseen = unseen.execution_at(Success, -1);
    site.settle();
    seen.assert_intact();
    unseen.assert_intact();
    quiet.assert_gone();
}

#[test]
fn volume_retention_holds_the_namespace_only_if_the_data_would_go_with_it() {
    let site = Site::shared();
    site.set("retention.volume", "1h");
    let fragile = site
        .run()
        .finished()
        .namespace()
        .volume_named(&format!("pvc-{}", new_id()), "Delete")
        .claim();
    let durable = site.run().finished().namespace().volume().claim();
    site.settle();
    fragile.assert_intact();
    assert_eq!(durable.left(), ["volume"]);
}
