//! A VolumeSnapshot is data, and is deleted with its namespace. So the namespace waits as a volume does.

use std::sync::{Arc, Mutex, Weak};

use crate::prelude::*;

/// A site on a cluster that serves VolumeSnapshots. Tests that run at the same time share it.
fn site_with_snapshots() -> Site {
    static CLUSTER: Mutex<Weak<Cluster>> = Mutex::new(Weak::new());
    let mut shared = CLUSTER.lock().unwrap();
    let cluster = shared.upgrade().unwrap_or_else(|| {
        let cluster = Cluster::start(ClusterOptions::default());
        cluster.define_snapshots();
        cluster
    });
    *shared = Arc::downgrade(&cluster);
    Site::on(Mongo::shared(), cluster).with_default_waits()
}

#[test]
fn a_namespace_with_a_snapshot_waits_as_long_as_a_volume() {
    let site = site_with_snapshots();
    let (run, plain) =
        (site.run().ended(3).namespace().snapshot(), site.run().ended(3).namespace());
    let (time, result) = (site.shift_time(), site.settle());
    assert_eq!(result.lines(&run), ["namespace kept retained", "snapshot kept retained"]);
    assert_eq!(["namespace", "snapshot"].map(|kind| due_in(&result, &run, kind)), [Some(168); 2]);
    assert_eq!(due_in(&result, &plain, "namespace"), Some(24));
    site.json("doctor").exits(0).finds("kubernetes.snapshots", "ok", "");

    time.set(7 * DAY - 10);
    site.watchdog("scan --apply").exits(0);
    assert!(!plain.is_intact());
    run.assert_intact();
    time.set(7 * DAY + 10);
    assert_eq!(site.settle().lines(&run), ["namespace gone", "snapshot gone"]);
    run.assert_gone();
}

#[test]
fn a_marker_on_a_snapshot_protects_its_namespace_even_from_a_release() {
    let site = site_with_snapshots();
    let run = site.run().ended(3).namespace().snapshot().keep("snapshot", "true");
    let time = site.shift_time();
    site.settle();
    time.set(30 * DAY);
    let result = site.settle().prints("results");
    assert_eq!(result.lines(&run), ["namespace kept keep_marker", "snapshot kept keep_marker"]);
    site.watchdog(&format!("release {} --now --apply", run.id)).exits(1).complains("keep marker");
    run.assert_intact();
}

#[test]
fn a_plain_release_keeps_a_snapshot_for_its_retention_and_only_now_deletes_it_early() {
    let site = site_with_snapshots();
    let stale = || site.run().stale().namespace().snapshot().dead_node();
    let (waits, early, time) = (stale(), stale(), site.shift_time());
    let result = site.json(&format!("release {} {} --apply", waits.id, early.id)).exits(0);
    assert_eq!(due_in(&result, &waits, "namespace"), Some(168));
    assert_eq!([waits.left(), early.left()], [["namespace", "snapshot"]; 2]);

    let preview = site.watchdog(&format!("release {} --now", early.id)).exits(0);
    let destroyed = preview.stdout.split_once("cannot be undone").unwrap_or_default().1;
    assert!(destroyed.contains("results"), "{preview}");
    site.watchdog(&format!("release {} --now --apply", early.id)).exits(0);
    eventually("the snapshot is deleted with its namespace", || early.is_gone());

    time.set(7 * DAY - 10);
    site.settle();
    assert_eq!(waits.left(), ["namespace", "snapshot"]);
    time.set(7 * DAY + 10);
    site.settle();
    waits.assert_gone();
}

#[test]
fn a_snapshot_that_is_made_just_before_the_delete_saves_its_namespace() {
    let site = site_with_snapshots();
    let (run, time) = (site.run().ended(3).namespace(), site.shift_time());
    site.settle();
    time.set(DAY + 10);
    let (proxy, racer) = (site.proxy_cluster(), run.clone());
    before_the_retry(&proxy, move || drop(racer.snapshot()));
    site.watchdog("scan --apply").exits(0);
    assert_eq!(proxy.count("DELETE", run.path("namespace")), 1);
    assert_eq!(due_in(&site.settle(), &run, "snapshot"), Some(168));
    run.assert_intact();
}

#[test]
fn every_namespace_waits_as_long_as_a_volume_if_the_role_may_not_list_snapshots() {
    let site = site_with_snapshots();
    site.use_role_of("0.3.0");
    let (run, plain) =
        (site.run().ended(3).namespace().snapshot(), site.run().ended(3).namespace());
    let (released, time) = (site.run().stale().namespace().snapshot(), site.shift_time());
    site.json("doctor").exits(0).finds("kubernetes.snapshots", "warning", "every namespace");
    site.watchdog(&format!("release {} --apply", released.id)).exits(0);
    let (runs, result) = ([run, plain, released], site.settle());
    assert_eq!(runs.each_ref().map(|run| due_in(&result, run, "namespace")), [Some(168); 3]);

    time.set(7 * DAY - 10);
    site.settle();
    runs.iter().for_each(Run::assert_intact);
    time.set(7 * DAY + 10);
    site.settle();
    runs.iter().for_each(Run::assert_gone);
}

#[test]
fn a_namespace_is_not_deleted_while_listing_snapshots_fails() {
    let site = site_with_snapshots();
    let (run, time) = (site.run().ended(3).namespace(), site.shift_time());
    site.settle();
    let (run, proxy) = (run.snapshot(), site.proxy_cluster());
    proxy.meddle(|call| refusal(500, "broken").filter(|_| call.is("GET", "/volumesnapshots")));
    time.set(DAY + 10);
    site.watchdog("scan --apply").exits(1);
    run.assert_intact();
}

/// The API server checks rights first, so it answers the older role with 403 and not with 404.
#[test]
fn on_a_cluster_without_snapshots_a_namespace_waits_a_day_with_or_without_the_right() {
    for has_right in [true, false] {
        let site = site_for_crowds().with_default_waits();
        if !has_right {
            site.use_role_of("0.3.0");
        }
        let (run, time) = (site.run().ended(3).namespace(), site.shift_time());
        let found = site.json("doctor").exits(0).findings("kubernetes.snapshots");
        assert!(found.iter().all(|it| it.starts_with("ok")), "{found:?}");
        assert_eq!(due_in(&site.settle(), &run, "namespace"), Some(24));
        time.set(DAY + 10);
        site.watchdog("scan --apply").exits(0);
        assert_eq!(run.left(), ["namespace…"]);
    }
}
