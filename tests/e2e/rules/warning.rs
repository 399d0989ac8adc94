//! However a resource loses its protection, `list` shows its deadline a warning period before it is
//! deleted.

use crate::prelude::*;

/// A site with default retention, whose clock can be moved.
fn site() -> (Site, TimeShift) {
    let site = site_for_crowds().with_default_waits();
    let time = site.shift_time();
    (site, time)
}

/// The run's deadline in rows such as those of `list`, in hours from now, to the nearest.
#[track_caller]
fn listed_in(rows: &Value, run: &Run) -> Option<i64> {
    let row = rows.as_array().unwrap().iter().find(|row| row["id"] == *run.id)?;
    let seconds = time(&row["due_at"]).as_second() - jiff::Timestamp::now().as_second();
    Some((seconds + 1800).div_euclid(3600))
}

fn listed(site: &Site, run: &Run) -> Option<i64> {
    listed_in(&site.json(&format!("list {}", run.id)).exits(0).json()["groups"], run)
}

/// Scans leave the run as it is until that day, as `list` says, and then only this is `left`.
#[track_caller]
fn assert_waits_until(day: i64, site: &Site, time: &TimeShift, run: &Run, left: &[&str]) {
    let before = run.left();
    site.watchdog("scan --apply").exits(0);
    assert_eq!((&run.left(), listed(site, run)), (&before, Some(day * 24)));
    time.set(day * DAY - 30);
    site.watchdog("scan --apply").exits(0);
    assert_eq!(run.left(), before);
    time.set(day * DAY + 30);
    site.watchdog("scan --apply").exits(0);
    assert_eq!(run.left(), left);
}

/// A daemon, and the webhook that takes its notifications.
struct Notifier {
    daemon: Watchdog,
    hook: Proxy,
}

impl Notifier {
    fn start(site: &Site) -> Self {
        let hook = Proxy::to(&site.cluster.url);
        hook.meddle(|_| Some(Reply::new(200, "ok")));
        site.set("notify.url", &*hook.url);
        let daemon = site.daemon();
        daemon.until_scanned(1);
        Self { daemon, hook }
    }

    fn has_warned_of(&self, run: &Run) -> bool {
        self.hook.calls().iter().any(|call| {
            let message: Value = serde_json::from_str(&call.body).unwrap();
            let mut notices = message["notices"].as_array().unwrap().iter();
            notices.any(|notice| notice["topic"] == "hold_ending" && notice["group"] == *run.id)
        })
    }

    /// The daemon sends a notification for each run before that hour, and deletes only after it.
    #[track_caller]
    fn assert_warns_until(&self, hour: i64, site: &Site, time: &TimeShift, runs: &[Run]) {
        self.daemon.until_scanned(2);
        for run in runs {
            run.assert_intact();
            assert_eq!(listed(site, run), Some(hour));
        }
        time.set(hour * 60 - 30);
        eventually("each is notified", || runs.iter().all(|run| self.has_warned_of(run)));
        self.daemon.until_scanned(2);
        runs.iter().for_each(Run::assert_intact);
        time.set(hour * 60 + 30);
        eventually("they are deleted", || count_intact(runs) == 0);
    }
}

#[test]
fn clearing_a_keep_gives_a_days_warning_and_a_notification() {
    let (site, time) = site();
    let run = site.run().ended(3).bucket();
    site.watchdog(&format!("keep {}", run.id)).exits(0);
    site.settle();
    time.set(10 * DAY);
    let notifier = Notifier::start(&site);
    site.watchdog(&format!("keep {} --clear", run.id)).exits(0);
    notifier.assert_warns_until(11 * 24, &site, &time, &[run]);
}

#[test]
fn losing_a_marker_gives_a_days_warning_and_a_notification() {
    let (site, time) = site();
    let annotated = site.run().ended(3).erasable_volume("1Gi").keep("namespace", "true");
    let tagged = site.run().ended(3).bucket().keep("bucket", "true");
    site.settle();
    time.set(10 * DAY);
    let notifier = Notifier::start(&site);
    let without_marker = json!({ "annotations": { "oc-watchdog/keep": null } });
    let annotated = annotated.metadata("namespace", without_marker);
    site.storage().server.mc(&["tag", "set", &format!("s/{}", tagged.id), "team=climate"]);
    notifier.assert_warns_until(11 * 24, &site, &time, &[annotated, tagged]);
}

#[test]
fn a_keep_that_ends_in_a_pause_has_the_time_that_it_had_left_up_to_a_day_and_a_notification() {
    let (site, time) = site();
    let [soon, later] = ["243h", "13d"].map(|length| {
        let run = site.run().ended(3).bucket();
        site.watchdog(&format!("keep {} --for {length}", run.id)).exits(0);
        run
    });
    site.settle();
    time.set(10 * DAY);
    site.watchdog("pause --reason migration").exits(0);
    time.set(15 * DAY);
    let notifier = Notifier::start(&site);
    site.watchdog("resume").exits(0);
    notifier.daemon.until_scanned(2);
    notifier.assert_warns_until(15 * 24 + 3, &site, &time, &[soon]);
    notifier.assert_warns_until(16 * 24, &site, &time, &[later]);
}

#[test]
fn clearing_a_keep_prints_the_new_deadlines() {
    let (site, time) = site();
    let [old, printed] = [(); 2].map(|()| site.run().ended(3).bucket());
    site.watchdog(&format!("keep {} {}", old.id, printed.id)).exits(0);
    site.settle();
    time.set(10 * DAY);
    let young = site.run().ended(3).bucket();
    site.watchdog(&format!("keep {}", young.id)).exits(0);
    site.settle();

    let cleared = site.json(&format!("keep {} {} --clear", old.id, young.id)).exits(0).json();
    let deadlines = [&old, &young].map(|run| listed_in(&cleared["deadlines"], run));
    assert_eq!(deadlines, [Some(11 * 24), Some(17 * 24)]);
    site.watchdog(&format!("keep {} --clear", printed.id))
        .exits(0)
        .prints("DUE")
        .prints("retained");
}

#[test]
fn resume_prints_what_is_due_within_a_day() {
    let (site, time) = site();
    let (soon, later) = (site.run().ended(3).dead_node(), site.run().ended(3).bucket());
    site.settle();
    time.set(20 * 60);
    site.watchdog("pause --reason migration").exits(0);
    time.set(3 * DAY);
    let resumed = site.json("resume").exits(0).json();
    let deadlines = [&soon, &later].map(|run| listed_in(&resumed["deadlines"], run));
    assert_eq!(deadlines, [Some(3 * 24 + 4), None]);

    site.watchdog("pause --reason again").exits(0);
    let resumed = site.watchdog("resume").exits(0).prints(&soon.id[..8]);
    assert!(!resumed.mentions(&later.id[..8]), "{resumed}");
}

#[test]
fn clearing_a_creators_keeps_leaves_a_keep_that_was_given_for_one_run() {
    let (site, time) = site();
    let [held, other] = [(); 2].map(|()| site.run().ended(3).described("tides", "ada").bucket());
    with_name(&site, &format!("keep {} --reason", held.id), "legal hold").exits(0);
    site.watchdog("keep --creator ada").exits(0);
    site.settle();
    time.set(10 * DAY);
    site.watchdog("keep --creator ada --clear").exits(0);

    assert_waits_until(11, &site, &time, &other, &[]);
    assert_eq!(site.settle().prints("legal hold").lines(&held), ["bucket kept keep_order"]);
    let tags = site.storage().server.mc(&["tag", "list", &format!("s/{}", held.id)]);
    assert!(tags.contains("oc-watchdog/keep"), "its marker stays too: {tags}");
}

#[test]
fn a_plain_release_after_a_cleared_keep_leaves_the_data_its_warning() {
    let (site, time) = site();
    let run = site.run().ended(3).dead_node().volume().bucket().account();
    site.watchdog(&format!("keep {}", run.id)).exits(0);
    site.settle();
    time.set(10 * DAY);
    site.watchdog(&format!("keep {} --clear", run.id)).exits(0);
    site.watchdog(&format!("release {} --apply", run.id)).exits(0);
    assert_eq!(run.left(), ["volume", "bucket"]);
    assert_waits_until(11, &site, &time, &run, &["volume…"]);
}

#[test]
fn a_marker_that_came_after_a_release_with_now_gives_a_days_warning_when_it_is_lost() {
    let (site, time) = site();
    let (run, cluster) = (site.run().ended(3).volume(), site.proxy_cluster());
    cluster.meddle(|call| refusal(403, "not today").filter(|_| call.method == "DELETE"));
    site.watchdog(&format!("release {} --now --apply", run.id)).exits(1);
    let run = run.keep("volume", "true");
    cluster.behave();
    assert_eq!(site.settle().lines(&run), ["volume kept keep_marker"]);

    time.set(2 * DAY);
    assert_waits_until(3, &site, &time, &run.keep("volume", "false"), &["volume…"]);
}

#[test]
fn correcting_the_peer_id_gives_an_old_bucket_a_days_warning() {
    let (site, time) = site();
    site.set("peer.id", new_id());
    let run = site.run().ended(3).bucket();
    assert_eq!(site.settle().lines(&run), ["bucket kept not_hosted_here"]);
    time.set(10 * DAY);
    site.settle();
    site.set("peer.id", LOCAL_PEER);
    assert_waits_until(11, &site, &time, &run, &[]);
}

#[test]
fn a_new_account_of_an_old_run_gets_a_days_warning() {
    let (site, time) = site();
    let run = site.run().ended(3).bucket();
    site.settle();
    time.set(3 * DAY);
    assert_waits_until(4, &site, &time, &run.account(), &["bucket"]);
}

#[test]
fn adding_a_server_gives_its_old_buckets_a_days_warning() {
    let (site, time) = site();
    // Made through another site, so that this one has no server in its settings yet.
    let stored = site_for_crowds().run().bucket();
    let run = site.run_named(&stored.id).ended(3).dead_node();
    site.settle();
    time.set(7 * DAY + 10);
    site.settle();
    run.assert_gone();

    site.storage();
    assert_waits_until(8, &site, &time, &stored, &[]);
}
