//! After a time with no daemon, or a restore of old clocks, nothing is due for a day.

use crate::prelude::*;

#[test]
fn after_a_month_with_no_daemon_everything_waits_one_more_day() {
    let site = site_for_crowds().with_default_waits();
    let (run, time) = (site.run().ended(3).dead_node().bucket(), site.shift_time());
    site.daemon().until_scanned(2);

    time.set(30 * DAY);
    let daemon = site.daemon();
    daemon.until_scanned(2);
    daemon.stop().exits(0);
    let result = site.settle().prints("after a restore or a time with no daemon");
    assert_eq!(["node", "bucket"].map(|kind| due_in(&result, &run, kind)), [Some(31 * 24); 2]);

    // A command notices an absence once, so a site that has given up its daemon is still cleaned.
    time.set(40 * DAY);
    site.settle();
    run.assert_intact();
    time.set(41 * DAY);
    site.settle();
    run.assert_gone();
}

#[test]
fn old_clocks_from_a_backup_hasten_nothing() {
    let site = site_for_crowds().with_default_waits();
    let (run, time) = (site.run().ended(3).dead_node(), site.shift_time());
    site.daemon().until_scanned(2);
    let backup = site.back_up();
    let run = run.booked_again();
    time.set(2 * DAY);
    site.restore(&backup, "*");
    assert_eq!(site.settle().lines(&run), ["node kept retained"]);
    site.daemon().until_scanned(2);
    run.assert_intact();
}

#[test]
fn a_daemon_that_lives_through_the_restore_notices_even_a_young_backup() {
    let site = site_for_crowds().with_default_waits();
    site.set("retention.namespace", "100s");
    let (run, time) = (site.run().ended(3).dead_node(), site.shift_time());
    let daemon = site.daemon();
    daemon.until_scanned(2);
    let backup = site.back_up();
    let run = run.booked_again();
    eventually("its clock has ended", || run.clock().is_none());
    time.set(10);
    let is_stored = doc! { "_id": "attendance", "last_at": { "$gt": minutes_from_now(5) } };
    eventually("the time is stored", || {
        !site.find("oc_watchdog_retention", is_stored.clone()).is_empty()
    });

    site.restore(&backup, "*");
    daemon.until_scanned(3);
    assert_eq!(site.json("scan").exits(0).lines(&run), ["node kept retained"]);
    let back = doc! { "_id": "attendance", "back_at": { "$gt": minutes_from_now(5) } };
    assert_eq!(site.find("oc_watchdog_retention", back).len(), 1);
}
