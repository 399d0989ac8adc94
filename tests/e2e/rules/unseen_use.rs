//! Activity that leaves no pod and no object behind, and pods that only seem to be working.

use std::collections::BTreeSet;

use crate::prelude::*;

#[test]
fn a_job_whose_pods_come_and_go_between_scans_keeps_its_run_in_use() {
    let site = site_for_crowds().with_default_waits();
    let [busy, idle] = [(); 2].map(|()| site.run().ended(3).namespace());
    let time = site.shift_time();
    site.settle();

    let busy = busy.scheduled_event(DAY - 50).scheduled_event(DAY + 70);
    let idle = idle.failed_scheduling_event(DAY + 70);
    time.set(DAY + 75);
    let result = site.json("scan --apply").exits(0);
    assert_eq!(result.lines(&busy), ["namespace kept in_use"]);
    assert_eq!(due_in(&result, &busy, "namespace"), Some(49));
    assert_eq!(idle.left()[0], "namespace…");

    // The job stops, and Kubernetes removes its Events after an hour.
    let busy = busy.remove("event").remove("event");
    time.set(2 * DAY + 60);
    site.watchdog("scan --apply").exits(0);
    busy.assert_intact();
    time.set(2 * DAY + 80);
    site.watchdog("scan --apply").exits(0);
    assert_eq!(busy.left(), ["namespace…"]);
}

#[test]
fn a_pod_that_came_and_went_moves_every_deadline_of_its_run() {
    let site = site_for_crowds().with_default_waits();
    let (run, time) = (site.run().ended(3).namespace().volume(), site.shift_time());
    site.settle();
    let run = run.scheduled_event(600);
    time.set(605);
    let result = site.settle();
    assert_eq!(result.lines(&run), ["namespace kept retained", "volume kept retained"]);
    assert_eq!(
        ["namespace", "volume"].map(|kind| due_in(&result, &run, kind)),
        [Some(34), Some(178)]
    );
}

#[test]
fn a_pod_that_comes_and_goes_just_before_the_delete_saves_its_namespace() {
    let site = site_for_crowds().with_default_waits();
    let (run, time) = (site.run().ended(3).namespace(), site.shift_time());
    site.settle();
    time.set(DAY + 10);
    let (proxy, racer) = (site.proxy_cluster(), run.clone());
    before_the_retry(&proxy, move || drop(racer.scheduled_event(DAY + 10)));
    assert_eq!(site.json("scan --apply").exits(0).lines(&run), ["namespace kept in_use"]);
    run.assert_intact();
}

#[test]
fn a_delete_marker_is_a_write() {
    let site = site_for_crowds().with_default_waits();
    let server = &site.storage().server;
    let [marked, quiet] = [(); 2].map(|()| {
        let run = site.run().ended(30 * 24).bucket();
        server.mc(&["version", "enable", &format!("s/{}", run.id)]);
        run.old_object("log", 6, 30)
    });
    let deleted = wait(server.s3.delete_object().bucket(&marked.id).key("log").send()).unwrap();
    assert_eq!(deleted.delete_marker, Some(true));

    let result = site.json("scan --apply --backdate").exits(0);
    quiet.assert_gone();
    assert_eq!(due_in(&result, &marked, "bucket"), Some(168));
    let result = site.json("release --all retained --now --apply").exits(0);
    assert_eq!(result.json()["skipped"][0]["id"], *marked.id);
    marked.assert_intact();
}

#[test]
fn ten_pods_in_which_only_a_sidecar_runs_pause_nothing_and_ten_working_pods_do() {
    let site = site_for_crowds().with_default_waits();
    let time = site.shift_time();
    let ten_runs = |pods: &[(&str, Option<i32>)]| {
        let pods = Vec::from_iter(pods.iter().cycle().take(10));
        in_parallel(&pods, |(restart_policy, exit_code)| {
            site.run().ended(3).namespace().pod_with_sidecar(restart_policy, *exit_code)
        })
    };
    let pauses_at = |minutes| {
        time.set(minutes);
        let daemon = site.daemon();
        daemon.until_scanned(1);
        daemon.stop().exits(0);
        pauses(&site)
    };

    let over = ten_runs(&[("Never", Some(0)), ("Never", Some(1)), ("OnFailure", Some(0))]);
    let result = site.settle();
    over.iter().for_each(|run| assert_eq!(result.lines(run), ["namespace kept in_use"]));
    assert_eq!(pauses_at(15), [Value::Null; 0]);

    // A container that the kubelet will start again has not finished its work.
    let working = ten_runs(&[("Never", None), ("OnFailure", Some(1)), ("Always", Some(0))]);
    site.settle();
    let [pause] = pauses_at(30).try_into().unwrap();
    assert_eq!(
        serde_json::from_value::<BTreeSet<String>>(pause["tripped_by"].clone()).unwrap(),
        working.into_iter().map(|run| run.id).collect()
    );
}
