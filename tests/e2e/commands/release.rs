//! `release`

use crate::prelude::*;

#[test]
fn a_stale_run_is_shown_then_torn_down_on_the_operators_word_alone() {
    let site = Site::shared();
    let stale =
        || site.run().booking_with(Started, -3 * DAY, doc! { "resource_type": 3 }).namespace();
    let (run, other) = (stale().pod("Running").bucket().account(), stale());
    let finished = site.run().finished().dead_node();
    let records = run.bookings();
    site.watchdog(&format!("release {}", run.id))
        .exits(0)
        .prints("the pod named step is Running")
        .prints("3 to delete");
    run.assert_intact();

    site.watchdog(&format!("release {} --apply --wait 2m", run.id)).exits(0);
    run.assert_gone();
    other.assert_intact();
    finished.assert_intact();
    assert_eq!(run.bookings(), records);
    assert_eq!(
        Vec::from_iter(run.journal().iter().map(|entry| entry.get_str("authority").unwrap())),
        ["operator"; 3]
    );
    site.watchdog("history").prints("released by the operator");
}

#[test]
fn resources_without_records_go_but_keep_markers_hold() {
    let site = Site::shared();
    let run = site.run().dead_node().volume().bucket().keep("volume", "true");
    let result = site.json(&format!("release {} --apply", run.id)).exits(0);
    assert_eq!(result.lines(&run), ["node gone", "volume kept keep_marker", "bucket gone"]);
    assert_eq!(run.left(), ["volume"]);
}

#[test]
fn an_overdue_booking_is_not_expired_by_it() {
    let site = Site::shared();
    let run = site.run().booking(Scheduled).dead_node();
    site.watchdog(&format!("release {} --apply", run.id)).exits(0);
    run.assert_gone();
    assert_eq!(run.booking_states(), [Scheduled]);
}

#[test]
fn a_healthy_live_group_and_anything_but_one_group_id_are_refused() {
    let site = Site::shared();
    let run = site.run().booking(Started).namespace();
    site.watchdog(&format!("release {} --apply", run.id))
        .exits(1)
        .complains("is live and not stale");
    let booking = run.bookings()[0].get_str("_id").unwrap().to_owned();
    for ids in ["", "kube-system", &booking, &format!("{} {}", run.id, new_id())] {
        site.watchdog(&format!("release {ids} --apply")).exits(2);
    }
    run.assert_intact();
}

#[test]
fn a_released_group_leaves_the_daemons_backlog_by_its_next_bookings_scan() {
    let site = Site::shared();
    let run = site.run().booking_with(Started, -3 * DAY, doc! {}).namespace();
    site.set("schedule.bookings", "* * * * * *");
    site.set("schedule.infra", "0 0 1 1 *");
    let daemon = Watchdog::start(site.command("run"));
    let stale = || daemon.metric(r#"backlog_groups{reason="stale"}"#);
    eventually("it is stale", || stale() == 1.0);
    site.watchdog(&format!("release {} --apply", run.id)).exits(0);
    eventually("it is not", || stale() == 0.0);
}
