//! `release ID…`, `release --all` and `--with-volumes`

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::prelude::*;

#[track_caller]
fn assert_skipped(result: &Outcome, runs: &[Run]) {
    let skipped: Vec<Value> = serde_json::from_value(result.json()["skipped"].take()).unwrap();
    assert_eq!(
        BTreeSet::from_iter(skipped.iter().map(|group| group["id"].as_str().unwrap())),
        BTreeSet::from_iter(runs.iter().map(|run| &*run.id))
    );
    assert!(skipped.iter().all(|group| !group["why"].is_null()), "{skipped:?}");
    runs.iter().for_each(Run::assert_intact);
}

#[test]
fn several_groups_go_in_one_command() {
    let site = site_for_crowds();
    let (stale, unclaimed) = (site.run().stale().dead_node(), site.run().dead_node());
    let others = [site.run().stale().dead_node(), site.run().finished().dead_node()];
    let release = format!("release {} {}", stale.id, unclaimed.id);
    assert_eq!(site.json(&release).exits(0).json()["totals"]["planned"], 2);
    stale.assert_intact();

    let result = site.json(&format!("{release} --apply")).exits(0);
    assert_eq!([&stale, &unclaimed].map(|run| result.lines(run).concat()), ["node gone"; 2]);
    assert_skipped(&result, &[]);
    others.iter().for_each(Run::assert_intact);
}

#[test]
fn a_healthy_group_among_several_stops_them_all() {
    let site = site_for_crowds();
    let (stale, live) = (site.run().stale().dead_node(), site.run().running().dead_node());
    (site.watchdog(&format!("release {} {} --apply", stale.id, live.id)).exits(1))
        .complains(&format!("{} is live and not stale", live.id));
    assert_eq!(count_intact(&[stale, live]), 2);
}

#[test]
fn all_stale_groups_go_but_those_with_signs_of_life_markers_orders_or_fresh_objects() {
    let site = site_for_crowds();
    let stale = || site.run().stale();
    let released =
        [stale().dead_node(), stale().bucket(), stale().bucket().old_object("result", 6, 2)];
    let skipped = [
        stale().namespace().pod("Running"),
        stale().namespace().pending_pod("running", "waiting"),
        stale().namespace().dead_node().keep("node", "true"),
        stale().bucket().object_named("checkpoint"),
        stale().dead_node(),
    ];
    site.watchdog(&format!("keep {}", skipped[4].id)).exits(0);
    let others = [site.run(), site.run().running(), site.run().finished()].map(Run::dead_node);

    let table = site.watchdog("release --all stale").exits(0);
    assert!(skipped.iter().all(|run| table.mentions(&run.id[..8])), "{table}");
    released.iter().for_each(Run::assert_intact);

    assert_skipped(&site.json("release --all stale --apply").exits(0), &skipped);
    released.iter().for_each(Run::assert_gone);
    others.iter().for_each(Run::assert_intact);

    site.set("retention.in_use", "1s");
    site.watchdog("release --all stale --apply").exits(0);
    skipped[3].assert_gone();
}

/// On a shared cluster or MinIO server, this would release every other test's runs.
#[test]
fn all_unclaimed_groups_go_but_those_in_use_or_marked() {
    let site = site_with_own_cluster();
    let released = several(3, || site.run().namespace().dead_node());
    let skipped =
        [site.run().namespace().pod("Running"), site.run().namespace().keep("namespace", "true")];
    let unreadable = site.run().booking_with(Success, -10, doc! { "state": "unreadable" });
    let others = [unreadable, site.run().stale(), site.run().finished()].map(Run::dead_node);
    assert_skipped(&site.json("release --all unclaimed --apply").exits(0), &skipped);
    assert!(released.iter().all(|run| run.left() == ["namespace…"]));
    others.iter().for_each(Run::assert_intact);
}

#[test]
fn a_group_whose_pod_starts_after_it_was_chosen_is_left() {
    let site = site_with_own_cluster();
    let run = site.run().namespace();
    let (proxy, late, listings) = (site.proxy_cluster(), run.clone(), AtomicUsize::new(0));
    proxy.meddle(move |call| {
        let begins_a_scan = call.path.starts_with("/api/v1/namespaces?");
        if begins_a_scan && listings.fetch_add(1, Ordering::Relaxed) == 1 {
            late.clone().pod("Running");
        }
        None
    });
    let result = site.json("release --all unclaimed --apply").exits(0);
    assert_skipped(&result, &[run]);
}

#[test]
fn older_than_looks_at_the_newest_resource_as_well_as_the_records() {
    let site = site_for_crowds();
    let run = site.run().stale().dead_node();
    site.watchdog("release --all stale --older-than 1d --apply").exits(0);
    run.assert_intact();
    eventually("its node is old enough", || {
        site.watchdog("release --all stale --older-than 1s --apply").exits(0);
        run.is_gone()
    });
}

/// A site whose MinIO holds nothing else, and that has no cluster.
fn storage_only_site() -> Site {
    let site = site_for_crowds().with_default_waits().with_storage(Minio::start());
    site.set("kubernetes.enabled", false);
    site
}

#[test]
fn every_kind_of_bulk_release_skips_a_bucket_that_is_being_uploaded_to_or_was_just_written() {
    let site = storage_only_site();
    let s3 = &site.storage().server.s3;
    let kinds: [(_, fn(_) -> _); 3] =
        [("unclaimed", |run| run), ("stale", Run::stale), ("retained", |run| run.ended(3))];
    for (kind, with_records) in kinds {
        let bucket = || with_records(site.run()).bucket().old_object("log", 6, 2);
        let (quiet, uploading, written) = (bucket(), bucket(), bucket().object_named("result"));
        let upload = s3.create_multipart_upload().bucket(&uploading.id).key("result");
        let upload = wait(upload.send()).unwrap().upload_id;
        // So the writes come before the first scan that finds a run finished.
        site.settle();

        let result = site.json(&format!("release --all {kind} --now --apply")).exits(0);
        quiet.assert_gone();
        let part = s3.upload_part().bucket(&uploading.id).key("result").set_upload_id(upload);
        wait(part.part_number(1).body(vec![0; 10].into()).send()).unwrap();
        assert_skipped(&result, &[uploading, written]);
        result.prints("its bucket was written at");
    }
}

#[test]
fn a_short_older_than_does_not_release_a_bucket_that_was_written_within_the_last_day() {
    let site = storage_only_site();
    // The quiet bucket is made last, so the other one is old enough by the time that it is.
    let written = site.run().bucket().object_named("checkpoint");
    let quiet = site.run().bucket().old_object("result", 6, 2);
    let release = || site.json("release --all unclaimed --older-than 1s --now --apply").exits(0);
    eventually("the buckets are old enough", || {
        release();
        quiet.is_gone()
    });
    assert_skipped(&release(), &[written]);
}

#[test]
fn every_preview_says_when_each_bucket_was_last_written() {
    let site = site_for_crowds().with_default_waits();
    let empty = site.run().stale().bucket();
    let run = site.run().stale().bucket().old_object("a", 6, 5).old_object("b", 6, 2);
    let run = run.old_object("c", 6, 9);
    let newest = site.storage().server.s3.head_object().bucket(&run.id).key("b");
    let newest = wait(newest.send()).unwrap().last_modified.unwrap().secs();
    let day = jiff::Timestamp::from_second(newest).unwrap().strftime("%F");

    for runs in [&run.id, &format!("{} {} --now", run.id, empty.id), "--all stale"] {
        let preview = site.json(&format!("release {runs}")).exits(0);
        let written_at = time(&preview.resource(&run, "bucket")["last_written_at"]);
        assert_eq!(written_at.as_second(), newest, "{runs}");
        let table = site.watchdog(&format!("release {runs}")).exits(0);
        let table = table.prints(&format!("last written {day}"));
        assert_eq!(table.mentions("never written"), runs != run.id, "{table}");
    }
    assert_eq!(count_intact(&[run, empty]), 2);
}

#[test]
fn a_bulk_release_obeys_the_cap_and_says_what_it_left() {
    let site = site_for_crowds();
    site.set("limits.teardowns_per_scan", 2);
    let runs = several(5, || site.run().stale().dead_node());
    let result = site.json("release --all stale --apply").exits(0).prints("cap_reached");
    assert_eq!((count_intact(&runs), &result.json()["totals"]["deferred"]), (3, &json!(3)));
}

#[test]
fn a_wrong_choice_of_groups_is_a_usage_error() {
    let site = site_for_crowds();
    let run = site.run().stale().dead_node();
    for flags in ["--all", "--all live", &format!("--all stale {}", run.id)] {
        site.watchdog(&format!("release {flags} --apply")).exits(2);
    }
    run.assert_intact();
}

#[test]
fn with_volumes_takes_only_the_retain_volumes_that_a_provisioner_made() {
    let site = Site::shared();
    let stale = || site.run().stale();
    let released = stale().released_volume("1Gi");
    let bound = stale().namespace().provisioned_claim("1Gi");
    // Its name shows that it was made for an earlier claim, so its data may be somebody else's.
    let rebound = stale().namespace().provisioned_volume("Retain", "1Gi").claim();
    let by_hand = stale().volume_named(&format!("dataset-{}", &new_id()[..8]), "Retain");
    let marked = stale().released_volume("1Gi").keep("volume", "true");
    let unclaimed = site.run().namespace().provisioned_claim("1Gi");
    let result = site.json(&format!("release {} --apply", released.id)).exits(0);
    assert_eq!(result.lines(&released), ["volume kept foreign_volume"]);

    let ids =
        [&released, &bound, &rebound, &by_hand, &marked, &unclaimed].map(|run| &*run.id).join(" ");
    let told = site.watchdog(&format!("release {ids} --with-volumes --apply --wait 2m"));
    told.exits(1).complains(&format!("{} is not released: keep marker", marked.id));
    released.assert_gone();
    eventually("the volume follows its claim", || {
        site.settle();
        bound.is_gone() && unclaimed.is_gone()
    });
    assert_eq!(rebound.left(), ["volume"]);
    by_hand.assert_intact();
    marked.assert_intact();
}
