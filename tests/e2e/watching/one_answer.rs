//! `list`, `explain`, the page, `/status` and the metrics say the same of a run, and say so when it
//! is out of date or not known.

use std::sync::{Arc, RwLock};

use crate::prelude::*;

fn status(daemon: &Watchdog) -> Value {
    daemon.get("/status").json()
}

fn page_of(daemon: &Watchdog, run: &Run) -> String {
    let reply = daemon.get(&format!("/group?id={}", run.id));
    assert_eq!(reply.status, 200, "{}", reply.text());
    reply.text()
}

/// The ids that `list --reason` finds.
fn listed_for(site: &Site, reason: &str) -> Vec<Value> {
    let list = site.json(&format!("list --reason {reason}")).exits(0).json();
    list["groups"].as_array().unwrap().iter().map(|row| row["id"].clone()).collect()
}

/// A run whose node has just become due, and a proxy that refuses to delete it.
fn refused_delete(site: &Site) -> (Run, TimeShift, Proxy) {
    let run = site.run().ended(3).dead_node();
    let (time, cluster) = (site.shift_time(), site.proxy_cluster());
    site.settle();
    time.set(DAY);
    cluster.meddle(|call| refusal(403, "not today").filter(|_| call.method == "DELETE"));
    (run, time, cluster)
}

#[test]
fn a_delete_that_keeps_failing_has_the_same_reason_everywhere_until_it_works() {
    let site = site_for_crowds().with_default_waits();
    let (run, time, cluster) = refused_delete(&site);
    let assert_commands_agree = || {
        assert_eq!(listed_for(&site, "backing_off"), [&*run.id]);
        let explained = site.json(&format!("explain {}", run.id)).exits(0);
        assert_eq!(explained.group(&run)["resources"][0]["reason"]["code"], "backing_off");
    };
    let daemon = site.daemon();
    let counts = || {
        let shown = status(&daemon)["attention"]["reasons"]["backing_off"]["groups"].as_f64();
        [shown.unwrap_or(0.0), daemon.metric(r#"backlog_groups{reason="backing_off"}"#)]
    };
    eventually("the delete has failed", || counts() == [1.0; 2]);
    assert_commands_agree();
    let page = page_of(&daemon, &run);
    assert!(page.contains("not today") && !page.contains("due now"), "{page}");

    let scans = || daemon.metric(r#"scans_total{scan="infra",result="success"}"#);
    let tries = cluster.count("DELETE", "");
    time.set(DAY + 60);
    let mut scans_at_retry = None;
    eventually("it was tried again, and scanned since", || {
        assert_eq!(counts(), [1.0; 2]);
        cluster.count("DELETE", "") > tries
            && scans() > *scans_at_retry.get_or_insert(scans()) + 1.0
    });

    daemon.stop().exits(0);
    time.set(DAY + 120);
    assert_commands_agree();
    cluster.behave();
    site.settle();
    run.assert_gone();
    assert_eq!(listed_for(&site, "backing_off"), [""; 0]);
}

#[test]
fn a_retry_time_outlasts_a_restart() {
    let site = site_for_crowds().with_default_waits();
    let (run, time, cluster) = refused_delete(&site);
    // Each failure doubles the delay, so the daemon's failure below delays by eight minutes.
    for _ in 0..3 {
        site.watchdog("scan --apply").exits(1).prints("not today");
    }
    time.set(DAY + 60);
    let daemon = site.daemon();
    eventually("the daemon has tried", || cluster.count("DELETE", "") == 4);
    daemon.until_scanned(2);
    daemon.stop().exits(0);

    cluster.behave();
    let daemon = site.daemon();
    daemon.until_scanned(2);
    assert_eq!(daemon.metric(r#"backlog_groups{reason="backing_off"}"#), 1.0);
    run.assert_intact();
    time.set(DAY + 70);
    eventually("it is deleted", || run.is_gone());
}

#[test]
fn a_command_knows_as_the_daemon_does_that_admiralty_restarts_after_a_target_is_deleted() {
    let site = Site::shared().with_default_waits();
    let (run, time) = (site.run().ended(3).namespace().target().ready_node(), site.shift_time());
    site.settle();
    time.set(DAY);
    let daemon = site.daemon();
    eventually("only the node is left", || run.left() == ["node"]);
    eventually("the daemon waits for the agent", || {
        daemon.metric(r#"backlog_groups{reason="agent_restarting"}"#) == 1.0
    });
    let explain = || site.json(&format!("explain {}", run.id)).exits(0);
    assert_eq!(explain().lines(&run), ["node pending agent_restarting"]);

    time.set(DAY + 60);
    eventually("the daemon has waited long enough", || {
        daemon.metric(r#"backlog_groups{reason="node_ready"}"#) == 1.0
    });
    assert_eq!(explain().prints("kubectl rollout restart").lines(&run), ["node kept node_ready"]);
}

#[test]
fn while_minio_cannot_be_read_the_last_known_figures_are_shown_as_out_of_date() {
    let site = site_for_crowds().with_default_waits();
    let runs = several(3, || site.run().stale().bucket());
    let (storage, daemon) = (site.proxy_storage(), site.daemon());
    let shown = || {
        let (status, page) = (status(&daemon), daemon.get("/").text());
        assert_eq!(status["out_of_date"], page.contains(r#"id="out-of-date""#), "{page}");
        json!([status["attention"]["reasons"]["stale"]["groups"], status["out_of_date"]])
    };
    daemon.until_scanned(2);
    assert_eq!(shown(), json!([3, false]));

    storage.meddle(|_| Some(Reply::new(500, "")));
    daemon.until_scanned(2);
    let read_at = time(&status(&daemon)["read_at"]);
    daemon.until_scanned(1);
    assert_eq!((shown(), time(&status(&daemon)["read_at"])), (json!([3, true]), read_at));
    let page = page_of(&daemon, &runs[0]);
    assert!(page.contains(r#"id="out-of-date""#) && page.contains("bucket"), "{page}");

    storage.behave();
    daemon.until_scanned(2);
    assert_eq!(shown(), json!([3, false]));
    assert!(time(&status(&daemon)["read_at"]) > read_at);
}

#[test]
fn until_the_first_infra_scan_has_ended_the_page_says_that_it_is_still_scanning() {
    let site = site_for_crowds().with_default_waits();
    site.set("limits.call_timeout", "5m");
    site.run().stale().bucket();
    let (storage, gate) = (site.proxy_storage(), Arc::new(RwLock::new(())));
    let (closed, waiting) = (gate.write().unwrap(), Arc::clone(&gate));
    storage.meddle(move |_| {
        drop(waiting.read());
        None
    });
    let daemon = site.daemon();
    eventually("a bookings scan has ended", || {
        daemon.metric(r#"scans_total{scan="bookings",result="success"}"#) >= 1.0
    });
    let page = daemon.get("/").text();
    assert!(page.contains("Scanning for the first time") && !page.contains("Nothing"), "{page}");
    assert_eq!(status(&daemon)["first_scan_running"], true);

    drop(closed);
    daemon.until_scanned(1);
    let status = status(&daemon);
    assert_eq!(status["first_scan_running"], false);
    assert_eq!(status["attention"]["reasons"]["stale"]["groups"], 1);
    assert!(!daemon.get("/").text().contains("Scanning for the first time"));
}

#[test]
fn after_a_pause_or_a_resume_while_kubernetes_is_down_what_is_due_is_shown_as_not_known() {
    let site = site_for_crowds().with_default_waits();
    several(3, || site.run().ended(3).dead_node());
    let (cluster, daemon) = (site.proxy_cluster(), site.daemon());
    daemon.until_scanned(2);
    for (order, is_paused, due) in [("pause --reason upgrade", true, 0), ("resume", false, 3)] {
        cluster.meddle(|_| refusal(500, "etcd is down"));
        daemon.until_scanned(2);
        site.watchdog(order).exits(0);
        eventually("the daemon has the order", || status(&daemon)["paused"] == is_paused);
        daemon.until_scanned(2);
        assert_eq!(status(&daemon)["outlook_known"], false, "{order}");
        assert!(daemon.get("/").text().contains("Not known"), "{order}");

        cluster.behave();
        daemon.until_scanned(2);
        let status = status(&daemon);
        assert_eq!(status["outlook_known"], true, "{order}");
        assert_eq!(status["outlook"]["next_day"]["groups"], due, "{order}");
    }
}

#[test]
fn a_runs_page_shows_its_deadline_after_the_scan_that_finds_its_marker_removed() {
    let site = site_for_crowds().with_default_waits();
    let run = site.run().ended(3).volume().keep("volume", "true");
    let daemon = site.daemon();
    daemon.until_scanned(2);
    assert!(page_of(&daemon, &run).contains("No deadline"));

    let run = run.metadata("volume", json!({ "annotations": null }));
    daemon.until_scanned(2);
    // As the open page asks for itself.
    let refresh = http::Request::get(format!("/group?id={}", run.id)).header("x-refresh", "1");
    let page = Client::new(&daemon.url(), None).send(refresh.body(Vec::new()).unwrap()).text();
    let due = due_at(&site.json(&format!("explain {}", run.id)).exits(0), &run, "volume").unwrap();
    let is_shown = page.contains(&format!(r#"datetime="{due:.0}""#));
    assert!(is_shown && !page.contains("No deadline"), "{page}");
}

#[test]
fn a_bucket_that_a_saved_plan_showed_as_waiting_is_still_retained_when_the_plan_is_applied() {
    let site = site_for_crowds().with_default_waits();
    let (run, time) = (site.run().ended(3).dead_node().bucket(), site.shift_time());
    site.settle();
    time.set(DAY);
    let plan = site.directory.join("plan.json").display().to_string();
    let saved = site.json(&format!("scan --save {plan}")).exits(0);
    assert_eq!(saved.lines(&run), ["node planned", "bucket kept retained"]);
    let applied = site.json(&format!("scan --apply --plan {plan}")).exits(0);
    assert_eq!(applied.lines(&run), ["node gone", "bucket kept retained"]);
    assert_eq!(due_at(&applied, &run, "bucket"), due_at(&saved, &run, "bucket"));
}

#[test]
fn the_search_and_a_runs_page_make_no_call_to_kubernetes_or_minio() {
    let site = site_for_crowds().with_default_waits();
    let runs = [site.run().ended(3), site.run().running(), site.run().stale()];
    let runs = runs.map(|run| run.described("tides", "ada").namespace().volume().bucket());
    // An Event about the stale run could be sent after the scan has ended.
    site.set("kubernetes.events", false);
    site.set("schedule.bookings", "0 0 1 1 *");
    site.set("schedule.infra", "0 0 1 1 *");
    let backends = [site.proxy_cluster(), site.proxy_storage()];
    let daemon = Watchdog::start(site.command("run"));
    eventually("the first scans have ended", || {
        let has_ended = |scan: &Value| scan["running"] == false && !scan["last"].is_null();
        let status = status(&daemon);
        status["first_scan_running"] == false
            && status["scans"].as_array().unwrap().iter().all(has_ended)
    });
    let before = Instant::now();

    let search = |text: &str| daemon.get(&format!("/search?q={text}")).text();
    for run in &runs {
        assert!(search("tides").contains(&run.id) && search(&run.id[..8]).contains(&run.id));
        assert!(page_of(&daemon, run).contains("tides"));
    }
    let volume = format!("scratch-{}", runs[0].id);
    assert!(page_of(&daemon, &runs[0]).contains(&volume) && search(&volume).contains("tides"));
    assert_eq!(daemon.get(&format!("/group?id={}", new_id())).status, 404);
    let calls = backends.iter().flat_map(Proxy::calls).filter(|call| call.at >= before);
    // The daemon checks every few seconds that both answer.
    const PINGS: [&str; 2] = ["/api/v1/namespaces?&limit=1", "/minio/health/cluster"];
    let paths = calls.map(|call| call.path).filter(|path| !PINGS.contains(&path.as_str()));
    assert_eq!(Vec::from_iter(paths), [""; 0]);
}
