//! Deadlines for stale and unclaimed runs.

use crate::prelude::*;

/// With a cluster of its own, since it deletes every unclaimed run that it finds.
fn unattended_site() -> (Site, TimeShift) {
    let site = site_with_own_cluster().with_default_waits();
    site.set("retention.stale", "14d");
    site.set("retention.unclaimed", "3d");
    let time = site.shift_time();
    (site, time)
}

#[test]
fn they_get_a_deadline_no_shorter_than_their_retention_and_no_record_is_changed() {
    let (site, time) = unattended_site();
    let (stale, unclaimed) =
        (site.run().stale().dead_node().volume(), site.run().dead_node().volume());
    let kept = site.run().stale().dead_node();
    site.watchdog(&format!("keep {}", kept.id)).exits(0);
    let records = stale.bookings();
    let result = site.json("scan --apply").exits(0);
    let hours = |run| ["node", "volume"].map(|kind| due_in(&result, run, kind).unwrap());
    assert_eq!([hours(&stale), hours(&unclaimed)], [[14 * 24; 2], [3 * 24, 7 * 24]]);
    assert_eq!(result.lines(&stale), ["node kept retained", "volume kept retained"]);
    site.watchdog(&format!("explain {}", stale.id)).exits(0).prints("14 days, by retention.stale");

    site.set("retention.stale", "1d");
    time.set(14 * DAY - 10);
    site.watchdog("scan --apply").exits(0);
    assert!(stale.is_intact() && unclaimed.left() == ["volume…"]);
    time.set(14 * DAY + 10);
    site.watchdog("scan --apply --only bookings").exits(0);
    assert_eq!((stale.left(), stale.bookings()), (vec!["volume…".to_owned()], records));
    assert_eq!(stale.journal()[0].get_str("cause").unwrap(), "stale");
    kept.assert_intact();
}

#[test]
fn by_default_they_stay_and_switching_it_on_starts_the_whole_period() {
    let (site, time) = unattended_site();
    site.set("retention.stale", "never");
    let run = site.run().stale().dead_node();
    site.settle();
    time.set(100 * DAY);
    assert_eq!(site.settle().lines(&run), ["node kept stale"]);
    site.set("retention.stale", "14d");
    assert_eq!(
        due_in(&site.json("scan --apply --backdate").exits(0), &run, "node"),
        Some(114 * 24)
    );
}

#[test]
fn an_unfinished_pod_or_booked_time_protects_for_as_long_as_it_lasts() {
    let (site, time) = unattended_site();
    let [stale, unclaimed] =
        [site.run().stale(), site.run()].map(|it| it.namespace().pod("Running"));
    let until = doc! { "expected_end_date": minutes_from_now(200 * DAY) };
    let booked = site.run().booking_with(Started, -3 * DAY, until).namespace();
    for day in [0, 100] {
        time.set(day * DAY);
        let result = site.settle();
        assert_eq!([result.lines(&stale), result.lines(&booked)], [["namespace kept stale"]; 2]);
        assert_eq!(result.lines(&unclaimed), ["namespace kept unclaimed"]);
    }
    stale.end_pod();
    assert_eq!(due_in(&site.settle(), &stale, "namespace"), Some(114 * 24));
}

#[test]
fn a_stale_run_that_finishes_gets_the_usual_retention_and_a_pause_moves_the_deadline() {
    let (site, time) = unattended_site();
    let (finishes, stays) = (site.run().stale().dead_node(), site.run().stale().dead_node());
    site.settle();
    site.watchdog("pause --reason maintenance").exits(0);
    time.set(2 * DAY);
    site.watchdog("resume").exits(0);
    finishes.turn(Success);
    let result = site.settle();
    assert_eq!(
        [&finishes, &stays].map(|run| due_in(&result, run, "node")),
        [72, 16 * 24].map(Some)
    );
}

#[test]
fn unclaimed_storage_goes_only_on_an_exclusive_server_and_only_once_it_is_no_longer_written() {
    let (site, time) = unattended_site();
    let site = site.with_storage(Minio::start());
    let run = site.run().bucket().account();
    site.settle();
    time.set(30 * DAY);
    assert_eq!(site.settle().lines(&run), ["account kept unclaimed", "bucket kept unclaimed"]);

    site.set("minio.main.exclusive", true);
    assert_eq!(due_in(&site.settle(), &run, "bucket"), Some(31 * 24), "a day's warning");
    let run = run.old_object("late", 6, -30);
    time.set(31 * DAY + 10);
    assert_eq!(due_in(&site.settle(), &run, "bucket"), Some(37 * 24));
    run.assert_intact();
    time.set(37 * DAY + 10);
    site.settle();
    run.assert_gone();
}

#[test]
fn nothing_unclaimed_gets_a_deadline_in_what_looks_like_the_wrong_database() {
    let (site, time) = unattended_site();
    let runs = several(10, || site.run().dead_node());
    for day in [0, 30] {
        time.set(day * DAY);
        site.watchdog("scan --apply").exits(0).complains("the wrong database");
    }
    let explained = site.json(&format!("explain {}", runs[0].id)).exits(0);
    assert_eq!(
        (explained.lines(&runs[0]), count_intact(&runs)),
        (vec!["node kept unclaimed".to_owned()], 10)
    );
    site.run().running().namespace();
    assert_eq!(due_in(&site.settle(), &runs[0], "node"), Some(33 * 24));
}

#[test]
fn a_stale_run_of_which_nothing_is_left_is_listed_as_gone() {
    let site = site_for_crowds();
    let run = site.run().stale().dead_node();
    site.watchdog(&format!("release {} --apply", run.id)).exits(0);
    let row = site.json(&format!("list {}", run.id)).exits(0).group(&run);
    assert_eq!([&row["verdict"], &row["reason"]], [&json!("gone"), &Value::Null]);
}

#[test]
fn a_database_that_looks_wrong_for_a_while_gives_a_new_warning_and_not_a_new_period() {
    let (site, time) = unattended_site();
    let (recorded, runs) =
        (site.run().running().dead_node(), several(10, || site.run().dead_node()));
    assert_eq!(due_in(&site.settle(), &runs[0], "node"), Some(3 * 24));
    recorded.remove("node");
    time.set(5 * DAY);
    site.watchdog("scan --apply").exits(0).complains("the wrong database");
    site.run().running().dead_node();
    assert_eq!(due_in(&site.settle(), &runs[0], "node"), Some(6 * 24));
    assert_eq!(count_intact(&runs), 10);
}

#[test]
fn a_job_that_keeps_moving_the_deadline_needs_attention() {
    let (site, time) = unattended_site();
    let run = site.run().booking_with(Started, -10 * DAY, doc! {}).namespace();
    time.set(-2 * DAY);
    site.settle();
    time.set(0);
    let run = run.pod("Running");
    assert_eq!(site.settle().lines(&run), ["namespace kept stale"]);
    run.end_pod();
    let result = site.settle();
    assert_eq!(result.lines(&run), ["namespace kept in_use"]);
    assert_eq!(due_in(&result, &run, "namespace"), Some(14 * 24));
}
