//! With default settings, a mistake in the records that is corrected within a day costs nothing.

use mongodb::bson::Document;

use crate::prelude::*;

const RECORDS: [&str; 2] = ["booking", "workflow_execution"];

fn default_site() -> Site {
    let site = site_for_crowds().with_default_waits();
    site.storage();
    site
}

/// Daily ones between two runs, with a namespace, a bucket and no pod.
fn schedules(site: &Site, count: usize) -> Vec<Run> {
    several(count, || site.run().ended(13).booked_again().namespace().bucket())
}

fn running(site: &Site, count: usize) -> Vec<Run> {
    several(count, || site.run().running().namespace())
}

fn watching(site: &Site) -> Watchdog {
    let daemon = site.daemon();
    daemon.until_scanned(1);
    daemon
}

fn close(site: &Site, runs: &[Run]) {
    let ids = Vec::from_iter(runs.iter().map(|run| &run.id));
    for collection in RECORDS {
        site.update(
            collection,
            doc! { "executions_id": { "$in": &ids } },
            doc! { "state": Failure },
        );
    }
}

/// The daemon believes the wrong records, and a scan almost a day later still deletes nothing.
#[track_caller]
fn assert_marked_and_spared(site: &Site, daemon: &Watchdog, runs: &[Run]) {
    eventually("they are marked, or lost", || {
        runs.iter().all(|run| run.clock().is_some() || !run.is_intact())
    });
    daemon.until_scanned(2);
    daemon.stop().exits(0);
    site.shift_time().set(DAY - 30);
    site.watchdog("scan --apply").exits(0);
    runs.iter().for_each(Run::assert_intact);
}

#[test]
fn a_restore_of_an_identical_dump_under_the_daemon() {
    let site = site_with_own_mongo().with_default_waits();
    let runs = several(3, || site.run().ended(13).namespace().bucket());
    let (history, records) = (site.run(), [Run::booking_document, Run::execution_document]);
    for (collection, record) in RECORDS.into_iter().zip(records) {
        site.insert_many(collection, (0..120_000).map(|_| record(&history, Success, -90 * DAY)));
    }
    // They are the last to be loaded, as the newest records are.
    let runs = in_parallel(&runs, |run| run.clone().booked_again());
    let (backup, daemon) = (site.back_up(), watching(&site));
    site.restore(&backup, "*");
    daemon.until_scanned(2);
    runs.iter().for_each(Run::assert_intact);
    assert_eq!(site.json("scan").exits(0).json()["live_groups"], 3);
}

#[test]
fn last_nights_bookings_are_restored_and_the_executions_not_yet() {
    let site = default_site();
    let (older, backup) = (several(2, || site.run().running().dead_node()), site.back_up());
    // Only its bookings tell that a schedule has a next run.
    let newer = several(4, || {
        site.run().ended(2).booking_with(Scheduled, 600, doc! {}).namespace().bucket()
    });
    let daemon = watching(&site);
    site.restore(&backup, "booking");
    assert_marked_and_spared(&site, &daemon, &newer);
    older.iter().for_each(Run::assert_intact);
}

#[test]
fn half_of_each_collection_is_loaded_and_then_the_rest() {
    let site = default_site();
    let (runs, daemon) = (schedules(&site, 3), watching(&site));
    let open: [Vec<Document>; 2] = RECORDS.map(|collection| {
        let open = site.find(collection, doc! { "state": Scheduled });
        wait(site.collection(collection).delete_many(doc! { "state": Scheduled })).unwrap();
        open
    });
    assert_marked_and_spared(&site, &daemon, &runs);
    RECORDS.into_iter().zip(open).for_each(|(collection, open)| site.insert_many(collection, open));
    site.settle();
    assert!(runs.iter().all(|run| run.clock().is_none() && run.is_intact()));
}

#[test]
fn a_script_closes_running_groups_without_pods_three_a_second() {
    let site = default_site();
    let (runs, daemon) = (running(&site, 24), watching(&site));
    for three in runs.chunks(3) {
        close(&site, three);
        std::thread::sleep(Duration::from_secs(1));
    }
    assert_marked_and_spared(&site, &daemon, &runs);
}

#[test]
fn one_write_closes_three_schedules() {
    let site = default_site();
    let (runs, daemon) = (schedules(&site, 3), watching(&site));
    close(&site, &runs);
    assert_marked_and_spared(&site, &daemon, &runs);
}

#[test]
fn one_write_closes_running_groups_without_pods_while_the_daemon_restarts() {
    let site = default_site();
    let runs = running(&site, 12);
    watching(&site).stop().exits(0);
    close(&site, &runs);
    assert_marked_and_spared(&site, &site.daemon(), &runs);
}

#[test]
fn one_write_closes_running_groups_on_a_site_with_many_stale_ones() {
    let site = default_site();
    several(40, || site.run().stale().dead_node());
    let (runs, daemon) = (running(&site, 12), watching(&site));
    close(&site, &runs);
    assert_marked_and_spared(&site, &daemon, &runs);
}

#[test]
fn a_steps_pod_ends_while_the_next_pulls_its_image() {
    let site = default_site();
    let run = site.run().running().namespace().pod_with("first", json!({ "phase": "Running" }));
    let daemon = watching(&site);
    run.turn(Success);
    daemon.until_scanned(2);
    run.end_pod();
    daemon.until_scanned(2);
    let run = run.pending_pod("waiting", "waiting");
    assert_eq!(site.json("scan").exits(0).lines(&run), ["namespace kept in_use"]);
    assert_marked_and_spared(&site, &daemon, &[run]);
}

#[test]
fn a_schedules_next_run_is_booked_after_the_last_one_closed() {
    let site = default_site();
    let (run, daemon) = (site.run().running().namespace().bucket(), watching(&site));
    run.turn(Success);
    eventually("it is marked, or lost", || run.clock().is_some() || !run.is_intact());
    let run = run.booked_again();
    eventually("its clock has ended", || run.clock().is_none());
    daemon.until_scanned(1);
    run.assert_intact();
}
