//! A run is decided whole, and nothing but an operator's explicit word brings a deadline forward.

use crate::prelude::*;

fn apply(site: &Site) -> Outcome {
    site.json("scan --apply").exits(0)
}

#[test]
fn all_of_a_run_waits_while_its_bucket_is_written_even_if_it_has_no_account() {
    let site = site_for_crowds().with_default_waits();
    let runs = [site.run().volume(), site.run().erasable_volume("1Gi")];
    let ([durable, erasable], time) = (runs.map(|run| run.ended(3).bucket()), site.shift_time());
    apply(&site);
    let write_all_week =
        |run| (1..=7).fold(run, |run: Run, day| run.old_object(&format!("day-{day}"), 6, -day));
    let [durable, erasable] = [durable, erasable].map(write_all_week);

    time.set(7 * DAY + 10);
    let result = apply(&site);
    durable.assert_intact();
    erasable.assert_intact();
    let deadlines = [(&durable, "volume"), (&durable, "bucket"), (&erasable, "namespace")];
    assert_eq!(deadlines.map(|(run, kind)| due_in(&result, run, kind)), [Some(14 * 24); 3]);

    time.set(14 * DAY + 30);
    apply(&site);
    assert_eq!(durable.left(), ["volume…"]);
    assert_eq!(erasable.left(), ["namespace…", "volume", "claim"]);
}

#[test]
fn all_of_a_run_with_an_open_upload_waits_in_a_backdated_scan() {
    let site = site_for_crowds().with_default_waits();
    let old = |run: Run| run.ended(30 * 24).bucket();
    let uploading = [site.run().volume(), site.run().erasable_volume("1Gi")].map(old);
    let quiet = old(site.run().namespace().volume());
    for run in &uploading {
        let upload = site.storage().server.s3.create_multipart_upload();
        wait(upload.bucket(&run.id).key("result").send()).unwrap();
    }
    site.watchdog("scan --apply --backdate").exits(0);
    uploading.iter().for_each(Run::assert_intact);
    assert_eq!(quiet.left(), ["namespace…", "volume…"]);
}

#[test]
fn a_run_keeps_the_longest_retention_period_that_a_scan_has_used_for_it() {
    let site = site_for_crowds().with_default_waits();
    let (run, time) = (site.run().ended(3).bucket(), site.shift_time());
    assert_eq!(due_in(&apply(&site), &run, "bucket"), Some(7 * 24));
    time.set(DAY);
    site.set("retention.bucket", "30d");
    assert_eq!(due_in(&apply(&site), &run, "bucket"), Some(30 * 24));

    time.set(10 * DAY);
    site.set("retention.bucket", "9d");
    let later = site.run().ended(3).bucket();
    let result = apply(&site);
    assert_eq!([&run, &later].map(|it| due_in(&result, it, "bucket")), [Some(720), Some(456)]);
    time.set(30 * DAY - 30);
    apply(&site);
    run.assert_intact();
    later.assert_gone();
    time.set(30 * DAY + 30);
    apply(&site);
    run.assert_gone();
}

#[test]
fn a_bucket_marker_that_lasts_only_minutes_of_the_last_day_gives_a_new_warning() {
    let site = site_for_crowds().with_default_waits();
    let (run, time) = (site.run().ended(3).bucket(), site.shift_time());
    apply(&site);
    time.set(7 * DAY - 60);
    let daemon = site.daemon();
    daemon.until_scanned(2);
    let run = run.keep("bucket", "true");
    daemon.until_scanned(2);
    wait(site.storage().server.s3.delete_bucket_tagging().bucket(&run.id).send()).unwrap();
    daemon.until_scanned(2);
    daemon.stop().exits(0);

    time.set(7 * DAY + 30);
    let result = apply(&site);
    run.assert_intact();
    assert_eq!(due_in(&result, &run, "bucket"), Some(8 * 24 - 1));
}

#[test]
fn a_minio_outage_delays_only_the_runs_that_have_storage_here() {
    let site = site_for_crowds().with_default_waits();
    let stored_here = site.run().ended(3).dead_node().bucket();
    let elsewhere = doc! { "resource_type": 3, "dest_peer_id": new_id() };
    let others = [doc! {}, elsewhere].map(|it| site.run().booking_with(Success, -DAY, it));
    let others = others.map(Run::dead_node);
    let (time, storage) = (site.shift_time(), site.proxy_storage());
    apply(&site);

    storage.meddle(|_| Some(Reply::new(500, "")));
    time.set(DAY + 10);
    let result = site.json("scan --apply").exits(1);
    assert_eq!(result.lines(&stored_here), ["node failed read_failed"]);
    stored_here.assert_intact();
    others.iter().for_each(Run::assert_gone);

    storage.behave();
    apply(&site);
    assert_eq!(stored_here.left(), ["bucket"], "a short outage gives no new warning");
}

#[test]
fn a_minio_outage_delays_neither_a_release_with_now_nor_a_retention_period_of_zero() {
    let site = site_for_crowds().with_default_waits();
    let released = site.run().ended(3).dead_node().volume();
    let storage = site.proxy_storage();
    storage.meddle(|_| Some(Reply::new(500, "")));
    site.watchdog(&format!("release {} --now --apply", released.id)).exits(1).complains("500");
    assert_eq!(released.left(), ["volume…"]);

    site.set("retention.namespace", "0s");
    let run = site.run().ended(3).dead_node().volume();
    site.watchdog("scan --apply").exits(1);
    assert_eq!(run.left(), ["volume"]);
}

#[test]
fn a_stored_deadline_outlasts_a_failed_delete_and_the_cap() {
    let site = site_for_crowds().with_default_waits();
    let runs = several(3, || site.run().ended(3).dead_node());
    let (time, cluster) = (site.shift_time(), site.proxy_cluster());
    apply(&site);

    time.set(DAY + 10);
    cluster.meddle(|call| refusal(403, "not today").filter(|_| call.method == "DELETE"));
    site.watchdog("scan --apply").exits(1);
    assert_eq!((cluster.count("DELETE", "/nodes/"), count_intact(&runs)), (3, 3));
    cluster.behave();
    site.set("limits.teardowns_per_scan", 1);
    for intact in [2, 1, 0] {
        apply(&site);
        assert_eq!(count_intact(&runs), intact);
    }
}

#[test]
fn a_backdate_skips_the_warning_beyond_the_cap_too() {
    let site = site_for_crowds().with_default_waits();
    site.set("limits.teardowns_per_scan", 1);
    let runs = several(3, || site.run().ended(30 * 24).dead_node().bucket());
    for (flags, gone) in [("--backdate", 1), ("", 2), ("", 3)] {
        site.watchdog(&format!("scan --apply {flags}")).exits(0);
        assert_eq!(runs.iter().filter(|run| run.is_gone()).count(), gone);
    }
}

#[test]
fn a_backdate_does_not_skip_the_warning_of_what_a_keep_or_a_marker_protects() {
    let site = site_for_crowds().with_default_waits();
    let old = || site.run().ended(30 * 24).bucket();
    let (kept, marked, unprotected) = (old(), old().keep("bucket", "true"), old());
    site.watchdog(&format!("keep {}", kept.id)).exits(0);
    site.watchdog("scan --apply --backdate").exits(0);
    unprotected.assert_gone();

    site.watchdog(&format!("keep {} --clear", kept.id)).exits(0);
    let runs = [kept, marked.keep("bucket", "false")];
    let result = apply(&site);
    runs.iter().for_each(Run::assert_intact);
    assert_eq!(runs.map(|run| due_in(&result, &run, "bucket")), [Some(24); 2]);
}

#[test]
fn a_backdated_plan_skips_the_warning_only_of_what_it_lists() {
    let site = site_for_crowds().with_default_waits();
    let listed = site.run().ended(30 * 24).dead_node();
    let marked = site.run().ended(30 * 24).dead_node().volume().keep("volume", "true");
    let plan = site.directory.join("plan.json").display().to_string();
    site.watchdog(&format!("scan --backdate --save {plan}")).exits(0);
    let (listed, unmarked) = (listed.account(), marked.keep("volume", "false"));

    site.watchdog(&format!("scan --apply --plan {plan}")).exits(0);
    let result = apply(&site);
    assert_eq!([listed.left(), unmarked.left()], [["account"], ["volume"]]);
    let deadlines = [due_in(&result, &listed, "account"), due_in(&result, &unmarked, "volume")];
    assert_eq!(deadlines, [Some(24); 2]);
}
