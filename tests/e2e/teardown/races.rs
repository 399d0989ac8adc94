//! The site changes between a read and the write that was based on it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::prelude::*;

#[test]
fn a_booking_that_starts_before_the_update_stays_started() {
    let site = site_with_own_mongo();
    let run = site.run().booking(Scheduled).namespace();
    let bookings = format!("{}.booking", site.database.name());
    let until_update = site.mongo.fail(
        doc! { "failCommands": ["update"], "namespace": bookings, "blockConnection": true, "blockTimeMS": 5000 },
    );
    let scan = Watchdog::start(site.command("scan --apply --output json"));
    until_update();
    run.turn(Started);
    assert_eq!(scan.finish().exits(0).lines(&run), ["booking superseded records_changed"]);
    assert_eq!(run.booking_states(), [Started]);
    assert_eq!(outcomes(&run), ["superseded"]);
    run.assert_intact();
}

/// Starts the run's next execution while the scan's read number `read` of the records has the
/// executions but not yet the bookings. The reads are the summary, the search for misspelt ids, and
/// the records themselves.
fn start_amid_a_read(site: &Site, read: i32) -> (Run, Outcome) {
    let run =
        site.run().execution_at(Success, -DAY).booking_with(Scheduled, 1, doc! {}).namespace();
    // An unsettled entry makes the scan read the run in full, although it is healthy.
    let resource = doc! { "kind": "secret", "name": "old", "location": &run.id, "uid": "u1" };
    site.insert("oc_watchdog_journal", doc! {
        "group": &run.id, "outcome": "accepted", "updated_at": minutes_from_now(-DAY), "action": "delete", "resource": resource,
    });
    let bookings = format!("{}.booking", site.database.name());
    let until_bookings_are_asked_for = site.mongo.fail_after(
        read - 1,
        doc! { "failCommands": ["find"], "namespace": bookings, "blockConnection": true, "blockTimeMS": 3000 },
    );
    wait(site.database.run_command(doc! { "profile": 2 })).unwrap();
    let scan = Watchdog::start(site.command("scan --apply --only infra --output json"));
    until_bookings_are_asked_for();
    let read_of_executions =
        doc! { "appName": "oc-watchdog", "command.find": "workflow_execution" };
    eventually("the executions were read", || {
        site.find("system.profile", read_of_executions.clone()).len() == read as usize
    });

    // The scan now pairs the old executions with the new booking, which reads as a missed "done".
    let run = run.execution_at(Started, 0);
    site.update("booking", doc! {}, doc! { "state": Started });
    site.mongo.heal();
    (run, scan.finish().exits(0))
}

#[test]
fn a_run_that_starts_between_the_reads_of_the_two_collections_is_not_taken_for_finished() {
    let (run, result) = start_amid_a_read(&site_with_own_mongo(), 3);
    assert_eq!(result.lines(&run), ["namespace kept live"]);
    run.assert_intact();
}

#[test]
fn a_run_that_starts_amid_the_summary_is_found_healthy_by_the_full_read() {
    let (run, result) = start_amid_a_read(&site_with_own_mongo(), 1);
    assert_eq!((result.group(&run), &result.json()["live_groups"]), (Value::Null, &json!(1)));
    run.assert_intact();
}

#[test]
fn a_namespace_created_again_before_the_delete_survives_with_the_rest_of_its_group() {
    let site = Site::shared();
    let run = site.run().finished().namespace().dead_node().bucket();
    let (proxy, cluster, racer) = (site.proxy_cluster(), Arc::clone(&site.cluster), run.clone());
    proxy.before("DELETE", run.path("namespace"), move || {
        cluster.delete(racer.path("namespace"));
        eventually("the namespace is gone", || cluster.get(racer.path("namespace")).is_none());
        racer.namespace();
    });
    site.set("limits.call_timeout", "2m");
    let superseded =
        ["namespace", "node", "bucket"].map(|kind| format!("{kind} superseded changed"));
    assert_eq!(site.json("scan --apply").exits(0).lines(&run), superseded);
    run.assert_intact();
}

#[test]
fn no_delete_is_sent_two_seconds_after_a_queued_group_starts() {
    let site = site_with_own_cluster();
    let runs = finished_namespaces(&site, 150);
    site.set("kubernetes.concurrency", 4);
    let proxy = site.proxy_cluster();
    proxy.meddle(|call| {
        std::thread::sleep(Duration::from_millis(if call.method == "DELETE" { 400 } else { 0 }));
        None
    });
    let scan = Watchdog::start(site.command("scan --apply --output json"));
    eventually("deletes have begun", || !proxy.writes().is_empty());
    site.update("booking", doc! {}, doc! { "state": Started });
    let started_at = Instant::now();

    let totals = scan.finish().exits(0).json()["totals"].take();
    let deletes = proxy.writes();
    assert!(deletes.iter().all(|call| call.at < started_at + Duration::from_secs(2)));
    assert_eq!(
        (count_intact(&runs), &totals["kept"]),
        (150 - deletes.len(), &json!(150 - deletes.len()))
    );
}

#[test]
fn a_lingering_object_is_pending_and_counted_once_when_it_is_gone() {
    let site = Site::shared();
    let run = site
        .run()
        .finished()
        .dead_node()
        .metadata("node", json!({ "finalizers": ["example.org/hold"] }));
    let proxy = site.proxy_cluster();
    assert_eq!(site.json("scan --apply").exits(0).lines(&run), ["node pending"]);
    assert_eq!(site.json("scan --apply").exits(0).lines(&run), ["node pending terminating"]);
    assert_eq!((proxy.writes().len(), outcomes(&run)), (1, vec!["accepted".to_owned()]));

    let run = run.metadata("node", json!({ "finalizers": null }));
    assert_eq!(site.json("scan --apply").exits(0).lines(&run), ["node gone"]);
    assert_eq!(site.json("scan --apply").exits(0).group(&run), Value::Null);
    assert_eq!(outcomes(&run), ["done"]);
}

#[test]
fn a_marker_added_after_the_listing_still_keeps() {
    for kind in ["volume", "claim", "namespace"] {
        let site = Site::shared();
        let run = site.run().finished().namespace().volume().claim();
        let (proxy, racer) = (site.proxy_cluster(), run.clone());
        // The volume is read beside the claims, so a marker set during their read could be too late.
        let first_read_for_a_delete = match kind {
            "volume" => run.path("volume").to_owned(),
            _ => format!("{}/persistentvolumeclaims", run.id),
        };
        proxy.before("GET", &first_read_for_a_delete, move || drop(racer.keep(kind, "true")));
        site.settle();
        run.assert_intact();
    }
}

#[test]
fn a_bucket_tagged_just_before_its_delete_stays() {
    let site = Site::shared();
    let run = site.run().finished().bucket().object_named("result");
    let (proxy, racer) = (site.proxy_storage(), run.clone());
    proxy.before("GET", "uploads", move || drop(racer.keep("bucket", "true")));
    assert_eq!(site.settle().lines(&run), ["bucket kept keep_marker"]);
    run.assert_intact();
}

#[test]
fn a_retry_after_a_429_needs_a_new_clearance() {
    let site = Site::shared();
    let run = site.run().booking(Success).namespace();
    let (proxy, racer) = (site.proxy_cluster(), run.clone());
    proxy.meddle(move |call| {
        (call.method == "DELETE").then(|| racer.turn(Started))?;
        let mut reply = refusal(429, "too many requests")?;
        reply.headers.insert("retry-after", 2.into());
        Some(reply)
    });
    assert_eq!(site.json("scan --apply").exits(0).lines(&run), ["namespace kept live"]);
    assert_eq!(proxy.writes().len(), 1);
}

#[test]
fn two_instances_at_once_finish_the_job_and_journal_it_once() {
    let site = Site::shared();
    let finished = in_parallel(&[(); 4], |()| site.run().finished().everything());
    let live = site.run().execution(Started).storage_booking(Started).everything();
    let scans = [(); 2].map(|()| Watchdog::start(site.command("scan --apply --wait 2m")));
    scans.iter().for_each(|scan| drop(scan.finish().exits(0)));
    site.settle();
    for run in &finished {
        run.assert_gone();
        assert_eq!(outcomes(run), ["done"; 8]);
    }
    live.assert_intact();
}

#[test]
fn a_scan_killed_at_each_write_in_turn_is_finished_by_the_next() {
    let site = Site::shared();
    let run = site.run().finished().everything();
    let live = site.run().execution(Started).storage_booking(Started).everything();
    let proxies = [site.proxy_cluster(), site.proxy_storage()];
    let mut kills = 0;
    while !run.is_gone() {
        // Each scan dies as its first write leaves, so it never learns what became of it.
        let scan = Arc::new(Watchdog::start(site.command("scan --apply --wait 2m")));
        let has_written = Arc::new(AtomicBool::new(false));
        for proxy in &proxies {
            let (scan, has_written) = (Arc::clone(&scan), Arc::clone(&has_written));
            proxy.meddle(move |call| {
                (call.method == "DELETE").then(|| scan.process.kill())?;
                has_written.swap(true, Ordering::SeqCst).then(|| Reply::new(503, ""))
            });
        }
        kills += usize::from(scan.finish().code.is_none());
    }
    proxies.iter().for_each(Proxy::behave);
    site.settle();
    assert!(kills >= 8, "{kills}");
    assert_eq!(outcomes(&run), ["done"; 8]);
    live.assert_intact();
}
