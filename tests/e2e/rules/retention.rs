//! The waits, their deadlines, and the clock in MongoDB.

use crate::prelude::*;

const CLOCKS: &str = "oc_watchdog_retention";

#[test]
fn by_default_a_run_loses_its_namespace_and_account_after_a_day_and_its_data_after_a_week() {
    let site = Site::shared().with_default_waits();
    let (run, time) = (site.run().ended(30 * 24).everything(), site.shift_time());
    site.watchdog("scan").exits(0).prints("Add --apply to store the deadlines");
    assert_eq!(site.find(CLOCKS, doc! {}), []);

    let lines = site.settle().lines(&run);
    assert!(
        lines.len() == 9 && lines.iter().all(|line| line.ends_with("kept retained")),
        "{lines:?}"
    );
    let started = run.clock();
    time.set(DAY - 10);
    let profile = site.profile(|| drop(site.settle()));
    let commands = profile.0.iter().map(|it| it.get_document("command").unwrap());
    let written = commands.filter_map(|it| it.get_document("q").ok()?.get_str("_id").ok());
    assert_eq!(Vec::from_iter(written.map(|id| id.split('/').next().unwrap())), ["heartbeat"; 2]);
    assert_eq!(run.clock(), started);
    run.assert_intact();

    for minutes in [DAY, 7 * DAY - 10] {
        time.set(minutes);
        site.settle();
        assert_eq!(run.left(), ["volume", "bucket"]);
    }
    time.set(7 * DAY);
    site.settle();
    run.assert_gone();
    site.settle();
    assert!(run.clock().is_some(), "another instance may see other resources");
    time.set(8 * DAY);
    site.settle();
    assert_eq!(run.clock(), None);
}

#[test]
fn each_resource_has_one_deadline_which_is_the_latest_of_its_holds() {
    let site = site_for_crowds().with_default_waits();
    let ended = site.run().ended(3).namespace().volume().bucket().account();
    let booked = site.run().booking_with(Success, 9 * 60, doc! {}).namespace();
    let cancelled = site.run().booking_with(Cancelled, 300 * DAY, doc! {}).namespace();
    let forgotten = site.run().ended(3).namespace().pod("Pending");
    let tagged = site.run().ended(3).bucket().keep("bucket", "true");
    let kept = ["--for 1h", "--for 30d", ""].map(|flags| {
        let run = site.run().ended(3).bucket();
        site.watchdog(&format!("keep {} {flags}", run.id)).exits(0);
        run
    });
    for scan in ["scan", "scan --only bookings", "scan --apply", "scan"] {
        let result = site.json(scan).exits(0);
        let namespaces =
            [&ended, &booked, &cancelled, &forgotten].map(|run| due_in(&result, run, "namespace"));
        assert_eq!(namespaces, [24, 34, 8 * 24, 48].map(Some), "{scan}");
        assert_eq!(result.lines(&booked), ["namespace kept booked"]);
        assert_eq!(
            kept.each_ref().map(|run| due_in(&result, run, "bucket")),
            [Some(168), Some(720), None]
        );
        assert_eq!(due_in(&result, &tagged, "bucket"), None);
    }
    let result = site.json("scan").exits(0);
    assert_eq!(
        ["account", "volume", "bucket"].map(|kind| due_in(&result, &ended, kind)),
        [24, 168, 168].map(Some)
    );

    let due = due_at(&result, &forgotten, "namespace").unwrap();
    site.watchdog("scan").exits(0).prints(&format!("due {due:.0}; in use"));
    let daemon = site.daemon();
    daemon.until_scanned(2);
    let status = daemon.get("/status").json();
    let upcoming = status["upcoming"]["first"].as_array().unwrap();
    let shown = |run: &Run| {
        upcoming.iter().rfind(|it| it["group"] == *run.id).map(|it| time(&it["due_at"]))
    };
    assert_eq!([shown(&forgotten), shown(&tagged)], [Some(due), None]);
    assert_eq!(shown(&kept[0]), due_at(&result, &kept[0], "bucket"));
    assert!(daemon.get("/").text().contains(&format!("datetime=\"{due:.0}\"")));
}

#[test]
fn the_daemon_marks_waits_and_sweeps_and_waiting_is_no_problem() {
    let site = Site::on(Mongo::shared(), Cluster::start(ClusterOptions::default()))
        .with_storage(Minio::start())
        .with_waits("20s");
    let run = site.run().ended(3).everything();
    let daemon = site.daemon();
    daemon.until_scanned(3);
    let status = daemon.get("/status").json();
    assert_eq!([&status["attention"]["groups"], &status["upcoming"]["groups"]], [0, 1]);
    assert!(status["headline"].as_str().unwrap().starts_with("All is well"), "{status}");

    let first_seen =
        run.clock().unwrap().get_datetime("finished_since").unwrap().timestamp_millis();
    daemon.process.until("it is swept", || run.is_gone());
    let first_delete =
        run.journal().iter().map(|it| it.get_datetime("at").unwrap().timestamp_millis()).min();
    assert!(first_delete.unwrap() >= first_seen + 20_000);
    let log = daemon.stop().exits(0).stderr;
    assert!(log.matches("waiting").count() == 1 && !log.contains("WARN"), "{log}");
}

#[test]
fn a_pause_adds_only_its_own_time_however_pauses_overlap() {
    let site = site_for_crowds().with_default_waits();
    let [idle, busy] = [(); 2].map(|()| site.run().ended(3).namespace());
    let (busy, time) = (busy.pod("Running"), site.shift_time());
    let deadlines = || {
        let result = site.json("scan --apply").exits(0);
        [&idle, &busy].map(|run| due_in(&result, run, "namespace"))
    };
    assert_eq!(deadlines(), [Some(24), Some(48)]);
    for (night, hours) in [(60, 2), (600, 4)] {
        time.set(night);
        site.watchdog("pause --reason nightly").exits(0);
        site.watchdog("pause --reason audit --for 1h").exits(0);
        assert_eq!(deadlines(), [None; 2]);
        time.set(night + 120);
        site.watchdog("resume").exits(0);
        assert_eq!(deadlines(), [Some(24 + hours), Some(48 + hours)]);
    }
    time.set(DAY + 200);
    assert_eq!(site.json("scan --apply").exits(0).lines(&idle), ["namespace kept retained"]);
}

#[test]
fn a_shorter_setting_hastens_nothing_that_already_waits_and_a_longer_one_applies() {
    let site = site_for_crowds();
    site.set("retention.bucket", "7d");
    let (run, time) = (site.run().ended(3).bucket(), site.shift_time());
    site.settle();
    time.set(60);
    for (setting, hours) in [("7m", 168), ("0s", 168), ("30d", 720)] {
        site.set("retention.bucket", setting);
        assert_eq!(due_in(&site.settle(), &run, "bucket"), Some(hours), "{setting}");
    }
}

#[test]
fn a_hosts_clock_that_is_slow_or_fast_changes_no_wait_and_no_order() {
    for skew in [-3 * DAY, 3 * DAY] {
        let site = site_for_crowds().with_default_waits();
        site.shift_time().set(skew);
        let [run, kept] = [(); 2].map(|()| site.run().ended(30 * 24).dead_node());
        site.watchdog(&format!("keep {} --for 2d", kept.id)).exits(0);
        site.watchdog("pause --reason upgrade --for 2h").exits(0);
        let result = site.settle();
        let hours = [&run, &kept].map(|run| due_in(&result, run, "node").unwrap() - skew / 60);
        assert_eq!((hours, pauses(&site).len()), ([26, 48], 1));
        let daemon = site.daemon();
        eventually("the daemon shows the pause", || daemon.metric("paused") == 1.0);
    }
}

#[test]
fn a_backdate_stands_when_the_daemon_takes_over_and_a_plan_gives_it_only_to_what_it_saw() {
    let site = site_for_crowds().with_default_waits();
    let run = site.run().ended(3 * 24).bucket();
    let plan = site.directory.join("plan.json");
    site.watchdog(&format!("scan --backdate --save {}", plan.display())).exits(0);
    let unseen = site.run().ended(3 * 24).bucket();
    site.watchdog(&format!("scan --apply --plan {}", plan.display())).exits(0);
    site.daemon().until_scanned(2);
    let result = site.json("scan").exits(0);
    assert_eq!([&run, &unseen].map(|run| due_in(&result, run, "bucket")), [Some(96), Some(168)]);
}

#[test]
fn a_failed_group_has_its_own_retention() {
    let site = Site::shared();
    site.set("retention.failed.bucket", "7d");
    let failed = site.run().execution(Failure).storage_booking(Success).bucket();
    let succeeded = site.run().finished().bucket();
    site.settle();
    failed.assert_intact();
    succeeded.assert_gone();
}

#[test]
fn the_clock_starts_again_when_a_group_revives_seen_or_unseen() {
    let site = Site::shared();
    site.set("retention.volume", "1h");
    let [seen, unseen, unknown, quiet] = [(); 4].map(|()| site.run().finished().volume());
    site.settle();
    seen.turn(Started);
    site.update("booking", doc! { "executions_id": &unknown.id }, doc! { "state": "unreadable" });
    site.settle();
    site.shift_time().set(61);
    seen.turn(Success);
    unknown.turn(Success);
    let unseen = unseen.execution_at(Success, -1);
    site.settle();
    seen.assert_intact();
    unseen.assert_intact();
    unknown.assert_intact();
    quiet.assert_gone();
}

#[test]
fn volume_retention_holds_the_namespace_only_if_the_data_would_go_with_it() {
    let site = Site::shared();
    site.set("retention.volume", "1h");
    let fragile = site
        .run()
        .finished()
        .namespace()
        .volume_named(&format!("pvc-{}", new_id()), "Delete")
        .claim();
    let durable = site.run().finished().namespace().volume().claim();
    site.settle();
    fragile.assert_intact();
    assert_eq!(durable.left(), ["volume"]);
}
