//! Retention rules by creator and workflow.

use crate::prelude::*;

fn site_with_rules() -> Site {
    let site = site_for_crowds().with_default_waits();
    site.set("retention.rules.climate.creator", "climate-lab");
    site.set("retention.rules.climate.volume", "90d");
    site.set("retention.rules.ci.workflow", "ci-.*");
    site.set("retention.rules.ci.volume", "2h");
    site
}

#[test]
fn a_matching_rule_replaces_the_default_and_explain_and_the_page_name_it() {
    let (site, peer) = (site_with_rules(), new_id());
    site.insert("peer", doc! { "_id": &peer, "abstractobject": { "name": "climate-lab" } });
    let run = |workflow, creator| site.run().ended(3).described(workflow, creator).volume();
    let runs = [
        run("tides", "ada"),
        run("ci-lint", "ada"),
        run("tides", "climate-lab"),
        run("ci-lint", "climate-lab"),
        run("tides", &peer),
        site.run().ended(3).volume(),
    ];
    let time = site.shift_time();
    let result = site.json("scan --apply").exits(0);
    let hours = runs.each_ref().map(|run| due_in(&result, run, "volume").unwrap());
    assert_eq!(hours, [7 * 24, 2, 90 * 24, 90 * 24, 90 * 24, 90 * 24]);

    let named = "volume: 90 days, by retention.rules.climate.volume";
    site.watchdog(&format!("explain {}", runs[2].id)).exits(0).prints(named);
    let daemon = site.daemon();
    daemon.until_scanned(1);
    assert!(daemon.get(&format!("/group?id={}", runs[2].id)).text().contains(named));
    daemon.stop().exits(0);

    site.set("retention.rules.climate.volume", "1d");
    time.set(3 * 60);
    site.watchdog("scan --apply").exits(0);
    assert_eq!(runs.each_ref().map(Run::is_intact), [true, false, true, true, true, true]);
    assert_eq!(due_in(&site.json("scan").exits(0), &runs[2], "volume"), Some(90 * 24));
}

#[test]
fn a_rule_can_come_from_variables() {
    let site = site_for_crowds().with_default_waits();
    let run = site.run().ended(3).described("tides", "Équipe climat").volume();
    let mut scan = site.command("scan --output json");
    scan.env("OC_WATCHDOG_RETENTION__RULES__TEAM__CREATOR", "Équipe .*");
    scan.env("OC_WATCHDOG_RETENTION__RULES__TEAM__VOLUME", "30d");
    assert_eq!(due_in(&Outcome::of(&mut scan).exits(0), &run, "volume"), Some(30 * 24));
}

#[test]
fn a_wrong_pattern_or_period_is_refused_with_its_key() {
    let site = site_with_rules();
    for (key, value, complaint) in [
        ("rules.ci.workflow", "ci-(", "retention.rules.ci.workflow: is not a regular expression"),
        ("rules.ci.workflow", "a)|(b", "retention.rules.ci.workflow: is not a regular expression"),
        ("rules.ci.workflow", "", "retention.rules.ci.workflow: must not be empty"),
        ("rules.ci.bucket", "90", "retention.rules.ci.bucket: \"90\" has no unit"),
        ("rules.ci.buckets", "9d", "did you mean retention.rules.ci.bucket?"),
        ("rules.all.bucket", "9d", "retention.rules.all: needs a creator, a workflow or both"),
        ("rules.idle.creator", "ada", "retention.rules.idle: needs a period"),
        ("stale", "0s", "retention.stale: must be longer than zero, or \"never\""),
        ("unclaimed", "soon", "retention.unclaimed: \"soon\" is not a duration"),
    ] {
        site.set(&format!("retention.{key}"), value);
        site.watchdog("config").exits(2).complains(complaint);
        site.set(&format!("retention.{key}"), Value::Null);
        site.set("retention.rules.ci.workflow", "ci-.*");
    }
    site.watchdog("config").exits(0).prints("90d (90 days)");
}

#[test]
fn doctor_counts_each_rules_runs_and_warns_of_none_and_of_names_that_cannot_be_read() {
    let site = site_with_own_cluster().with_default_waits();
    site.set("retention.rules.ci.workflow", "ci-.*");
    site.set("retention.rules.ci.bucket", "2h");
    site.set("retention.rules.climate.creator", "Climate-Lab");
    site.set("retention.rules.climate.bucket", "90d");
    for workflow in ["ci-lint", "ci-test", "tides"] {
        site.run().finished().described(workflow, "climate-lab");
    }
    site.json("doctor")
        .exits(0)
        .finds("retention.rules.ci", "ok", "matches 2 of 3 runs")
        .finds("retention.rules.climate", "warning", "matches none")
        .prints(r#"set retention.stale = \"14d\""#);

    site.set("schema.fields.workflow_name", "title");
    let found = site.json("doctor").exits(0).findings("retention.rules.ci");
    assert!(found[1].starts_with("warning: the names of 3 runs cannot be read"), "{found:?}");
}

#[test]
fn a_peer_whose_name_cannot_be_read_gets_the_longest_rule_and_only_until_it_can() {
    let site = site_with_rules();
    site.set("peer.id", new_id());
    let [climate, other] = [new_id(), new_id()];
    let runs = [&climate, &other].map(|it| site.run().ended(3).described("ci-lint", it).volume());
    let _time = site.shift_time();
    let hours = || {
        let result = site.json("scan --apply").exits(0);
        runs.each_ref().map(|run| due_in(&result, run, "volume").unwrap())
    };
    wait(site.collection("peer").drop()).unwrap();
    assert_eq!(hours(), [90 * 24; 2]);
    site.insert_many("peer", [doc! { "_id": &climate }, doc! { "_id": &other, "name": "ci" }]);
    assert_eq!(hours(), [90 * 24, 2]);
}
