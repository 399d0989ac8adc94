//! `scan --save`, `scan --apply --plan` and `scan --backdate`

use std::fs;

use crate::prelude::*;

/// Saves a plan made with these further flags, and returns its path.
fn save(site: &Site, flags: &str) -> String {
    let path = site.directory.join("plan.json").to_str().unwrap().to_owned();
    site.watchdog(&format!("scan --save {path} {flags}")).exits(0);
    path
}

fn apply(site: &Site, plan: &str) -> Outcome {
    site.json(&format!("scan --apply --plan {plan}"))
}

#[test]
fn a_long_plan_suggests_only_the_command_that_carries_out_that_very_plan() {
    let site = site_for_crowds();
    several(9, || site.run().finished().dead_node());
    let path = site.directory.join("plan.json").display().to_string();
    let saved = site.watchdog(&format!("scan --backdate --save {path}")).exits(0);
    saved.prints(&format!("→ oc-watchdog scan --apply --plan {path}"));
    site.watchdog("scan --backdate").exits(0).prints("→ this command with --apply");
}

#[test]
fn only_what_is_in_the_plan_is_carried_out() {
    let site = site_for_crowds();
    let finished = site.run().finished().dead_node();
    let no_show = site.run().booking(Scheduled).dead_node();
    let plan = save(&site, "");
    finished.assert_intact();
    assert_eq!(no_show.booking_states(), [Scheduled]);

    let finished = finished.bucket();
    let (late, late_no_show) = (site.run().finished().dead_node(), site.run().booking(Scheduled));
    let result = apply(&site, &plan).exits(0);
    assert_eq!(result.lines(&finished), ["node gone", "bucket kept not_in_plan"]);
    assert_eq!(result.lines(&no_show), ["booking expired", "node gone"]);
    assert_eq!(result.lines(&late), ["node kept not_in_plan"]);
    assert_eq!(finished.left(), ["bucket"]);
    late.assert_intact();
    assert_eq!(late_no_show.booking_states(), [Scheduled]);
}

#[test]
fn what_was_revived_marked_or_made_again_since_is_left_and_reported() {
    let site = site_for_crowds();
    let [revived, marked, remade] = [(); 3].map(|()| site.run().finished().dead_node());
    let unmarked = site.run().finished().dead_node().keep("node", "true");
    let plan = save(&site, "");
    revived.turn(Started);
    site.cluster.delete(remade.path("node"));
    let runs =
        [revived, marked.keep("node", "true"), remade.dead_node(), unmarked.keep("node", "false")];

    let result = apply(&site, &plan).exits(0);
    let reasons = ["live", "keep_marker", "not_in_plan", "not_in_plan"];
    assert_eq!(
        runs.each_ref().map(|run| result.lines(run).concat()),
        reasons.map(|reason| format!("node kept {reason}"))
    );
    runs.iter().for_each(Run::assert_intact);
}

#[test]
fn a_volume_that_waits_for_its_claim_is_part_of_the_plan() {
    let site = Site::shared();
    let run = site.run().finished().namespace().target().volume().claim();
    let plan = save(&site, "");
    site.watchdog(&format!("scan --apply --plan {plan} --wait 2m")).exits(0);
    run.assert_gone();
}

#[test]
fn another_sites_plan_is_refused() {
    let (site, other) = (site_for_crowds(), site_for_crowds());
    let run = site.run().finished().dead_node();
    other.run_named(&run.id).finished();
    let plan = save(&other, "");
    apply(&site, &plan).exits(2).complains(&plan).complains(other.database.name());
    run.assert_intact();
}

#[test]
fn a_damaged_plan_is_refused_by_name() {
    let site = site_for_crowds();
    let run = site.run().finished().dead_node();
    let plan = save(&site, "");
    let saved = fs::read_to_string(&plan).unwrap();
    let mut newer: Value = serde_json::from_str(&saved).unwrap();
    let version = ["version", "v"].into_iter().find(|field| newer[field] == 1).expect("a version");
    newer[version] = json!(2);
    for damaged in ["", "{}", "[]", "not JSON", &saved[..saved.len() / 2], &newer.to_string()] {
        fs::write(&plan, damaged).unwrap();
        apply(&site, &plan).exits(2).complains(&plan);
    }
    fs::remove_file(&plan).unwrap();
    apply(&site, &plan).exits(2).complains(&plan);
    run.assert_intact();
}

#[test]
fn backdating_counts_retention_from_the_latest_date_and_never_shortens_the_in_use_hold() {
    let site = site_for_crowds();
    site.set("retention.namespace", "7d");
    let started =
        |days: i64, fields| site.run().booking_with(Success, -days * DAY, fields).namespace();
    let runs = [
        started(30, doc! {}),
        started(30, doc! {}).pod("Running"),
        started(30, doc! { "expected_end_date": minutes_from_now(-DAY) }),
        started(30, doc! {}).execution_at(Success, -DAY),
        started(30, doc! { "expected_start_date": null, "expected_end_date": null }),
    ];
    assert_eq!(site.json("scan").exits(0).lines(&runs[0]), ["namespace kept retained"]);
    let result = site.json("scan --apply --backdate").exits(0);
    let fates = ["pending", "kept in_use", "kept retained", "kept retained", "kept retained"];
    assert_eq!(
        runs.map(|run| result.lines(&run).concat()),
        fates.map(|fate| format!("namespace {fate}"))
    );
}

#[test]
fn a_saved_plan_remembers_that_it_was_backdated_and_the_daemon_never_is() {
    let site = site_for_crowds();
    site.set("retention.namespace", "7d");
    let run = site.run().booking_with(Success, -30 * DAY, doc! {}).namespace();
    let plan = save(&site, "--backdate");
    site.watchdog("run --backdate").exits(2);
    let daemon = site.daemon();
    daemon.until_scanned(2);
    daemon.stop().exits(0);
    run.assert_intact();
    assert_eq!(apply(&site, &plan).exits(0).lines(&run), ["namespace pending"]);
}

#[test]
fn a_plan_names_each_groups_workflow_creator_and_size_and_one_without_them_is_carried_out() {
    let site = site_for_crowds();
    let run = site.run().finished().described("tides", "ada").dead_node().volume();
    let plan = save(&site, "");
    let mut saved: Value = serde_json::from_str(&fs::read_to_string(&plan).unwrap()).unwrap();
    let group = saved["groups"][&run.id].as_object_mut().unwrap();
    let named = ["workflow", "creator", "bytes"].map(|field| group.remove(field).unwrap());
    assert_eq!(named, [json!("tides"), json!("ada"), json!(1 << 30)]);
    fs::write(&plan, saved.to_string()).unwrap();
    assert_eq!(apply(&site, &plan).exits(0).lines(&run), ["node gone", "volume pending"]);
}
