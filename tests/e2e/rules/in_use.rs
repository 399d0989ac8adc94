//! An unfinished pod outranks the records that say its run is over.

use jiff::{SignedDuration, Timestamp};

use crate::prelude::*;

const CLOCKS: &str = "oc_watchdog_retention";

/// When the default hold of 24 hours began, by the end that an applying scan gives for it.
#[track_caller]
fn held_since(site: &Site, run: &Run) -> Timestamp {
    let result = site.json("scan --apply").exits(0);
    assert_eq!(result.lines(run), ["namespace kept in_use"]);
    time(&result.group(run)["resources"][0]["reason"]["until"]) - SignedDuration::from_hours(24)
}

fn pod_created_at(run: &Run) -> Timestamp {
    time(&run.object("pod")["metadata"]["creationTimestamp"])
}

/// A pod's creation time is in whole seconds, so it takes this to be clearly later.
fn until_clearly_after(moment: Timestamp) {
    eventually("time has passed", || moment.duration_until(Timestamp::now()).as_secs() >= 2);
}

#[test]
fn a_group_is_held_whole_until_its_pod_ends() {
    let site = Site::shared();
    let run = site.run().finished().everything().pod("Running");
    let result = site.settle();
    let lines = result.lines(&run);
    assert!(
        lines.len() >= 8 && lines.iter().all(|line| line.ends_with("kept in_use")),
        "{lines:?}"
    );
    assert_eq!(run.journal(), []);
    run.assert_intact();

    run.end_pod();
    site.settle();
    run.assert_gone();
}

#[test]
fn a_pod_holds_its_group_in_every_phase_until_it_ends() {
    let site = site_for_crowds();
    let run = || site.run().finished().namespace();
    let active = [
        run().pod("Running"),
        run().pod("Unknown"),
        run().pending_pod("running", "waiting"),
        run().pending_pod("terminated", "waiting"),
        run().pending_pod("terminated", "running"),
        run().pod("Running").pod_with("tidy", json!({ "phase": "Succeeded" })),
        run().pod("Pending"),
        run().pending_pod("waiting", "waiting"),
    ];
    let idle = [run().pod("Succeeded"), run().pod("Failed")];
    let result = site.json("scan --apply").exits(0);
    assert_eq!(active.map(|run| result.lines(&run).concat()), ["namespace kept in_use"; 8]);
    assert_eq!(idle.map(|run| result.lines(&run).concat()), ["namespace pending"; 2]);
}

#[test]
fn an_init_container_keeps_an_overdue_booking_past_its_end() {
    let site = site_for_crowds();
    let overdue = || site.run().booking_with(Scheduled, -130, doc! {}).namespace();
    let fetching = overdue().pending_pod("running", "waiting");
    let unscheduled = overdue().pod("Pending");
    let result = site.json("scan --apply").exits(0);
    assert_eq!(result.lines(&fetching)[0], "booking kept signs_of_life");
    assert_eq!(fetching.booking_states(), [Scheduled]);
    fetching.assert_intact();
    assert_eq!(result.lines(&unscheduled), ["booking expired", "namespace kept in_use"]);
}

#[test]
fn the_hold_runs_from_when_the_group_was_first_seen_finished_and_then_ends() {
    let site = site_for_crowds();
    let run = site.run().finished().namespace().pod("Running");
    until_clearly_after(pod_created_at(&run));
    let since = held_since(&site, &run);
    assert!(since > pod_created_at(&run));
    until_clearly_after(since);
    assert_eq!(held_since(&site, &run).as_second(), since.as_second());

    site.shift_time().set(DAY);
    assert_eq!(site.json("scan --apply").exits(0).lines(&run), ["namespace pending"]);
}

#[test]
fn an_old_clock_from_a_backup_does_not_shorten_the_hold_of_a_new_pod() {
    let site = site_for_crowds();
    site.set("retention.namespace", "1h");
    let run = site.run().finished().namespace();
    assert_eq!(site.json("scan --apply").exits(0).lines(&run), ["namespace kept retained"]);
    site.update(CLOCKS, doc! {}, doc! { "finished_since": minutes_from_now(-2 * DAY) });
    let run = run.pod("Running");
    assert_eq!(held_since(&site, &run), pod_created_at(&run));
}

#[test]
fn zero_switches_the_hold_off_and_a_release_ends_it() {
    let site = site_for_crowds();
    let in_use = || site.run().finished().namespace().pod("Running");
    let (released, other) = (in_use(), in_use());
    let result = site.json(&format!("release {} --apply", released.id)).exits(0);
    assert_eq!(result.lines(&released), ["namespace pending"]);
    assert_eq!(site.json("scan --apply").exits(0).lines(&other), ["namespace kept in_use"]);

    site.set("retention.in_use", "0s");
    let later = in_use();
    let result = site.json("scan --apply").exits(0);
    assert_eq!(result.lines(&later), ["namespace pending"]);
    assert_eq!(result.lines(&other), ["namespace kept in_use"], "its hold had begun");
}

#[test]
fn pods_that_cannot_be_read_hold_the_group() {
    let site = site_for_crowds();
    let run = site.run().finished().namespace().bucket();
    let proxy = site.proxy_cluster();
    proxy.meddle(|call| refusal(500, "broken").filter(|_| call.is("GET", "/pods")));
    let lines = site.json("scan --apply").exits(1).lines(&run);
    assert!(
        lines.len() == 2 && lines.iter().all(|line| line.ends_with("life_unchecked")),
        "{lines:?}"
    );
    run.assert_intact();
}

#[test]
fn a_namespace_that_is_terminating_is_not_in_use() {
    let site = site_for_crowds();
    let run = site.run().finished().namespace().pod("Running").bucket();
    site.cluster.delete(run.path("namespace"));
    site.watchdog("scan --apply").exits(0);
    assert_eq!(run.left(), ["namespace…", "pod"]);
}

#[test]
fn a_pod_that_starts_after_the_plan_still_holds() {
    let site = site_for_crowds();
    let run = site.run().finished().namespace();
    let (proxy, racer) = (site.proxy_cluster(), run.clone());
    before_the_retry(&proxy, move || drop(racer.pod("Running")));
    assert_eq!(site.json("scan --apply").exits(0).lines(&run), ["namespace kept in_use"]);
    run.assert_intact();
}
