//! Scans of 5,000 namespaces: with nothing to do, with 500 to tear down, and as the site grows.

use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use mongodb::bson::doc;
use sandbox::{Site, State, command, scratch, tools, wait};
use serde_json::{Value, json};

use crate::datacenter::{Datacenter, RECORDS_PER_GROUP};
use crate::measure::{medians, peak_memory, timed};
use crate::results::Results;

const ROUNDS: usize = 7;
const INFRA_SCAN: &str = "scan --only infra --apply --output json";
const CUSTODIAN: [&str; 1] = ["c7n-kube==0.2.52"];

pub fn run(results: &mut Results) {
    let datacenter = Datacenter::build();
    let Datacenter { site, live } = &datacenter;
    let (few, rest) = live.split_at(500);
    datacenter.add_namespaces(few, false);
    let [small] = medians(ROUNDS, [&|| idle_scan(site, 500)]);
    let small_memory = peak_memory(site.command(INFRA_SCAN));
    datacenter.add_namespaces(rest, false);

    let [ours, theirs] = medians(ROUNDS, [&|| idle_scan(site, 5000), &|| timed(custodian(site)).0]);
    datacenter.collect(&[]);
    let seconds =
        [("oc-watchdog", ours), ("c7n-kube", theirs), ("one query per namespace", baseline(site))];
    results.contest("Infra scan of 5,000 namespaces with nothing to do", &seconds);
    let (reads, documents) = mongo_traffic(site);
    assert_eq!(documents, 5000 * RECORDS_PER_GROUP, "only groups that have resources are read");
    results.figures(
        "What that scan asks of MongoDB",
        &[("commands", reads as f64, ""), ("documents returned", documents as f64, "")],
    );
    results.figures(
        "Ten times the live groups",
        &[
            ("500 groups", small, "s"),
            ("5,000 groups", ours, "s"),
            ("peak memory, 500 groups", small_memory, "MiB"),
            ("peak memory, 5,000 groups", peak_memory(site.command(INFRA_SCAN)), "MiB"),
        ],
    );

    teardown(&datacenter, results);

    history(&datacenter, results);
}

/// Scans a copy of the database as it stands, turn about with the original once that has grown.
fn history(datacenter: &Datacenter, results: &mut Results) {
    let site = &datacenter.site;
    let young = Site::on(Arc::clone(&site.mongo), Arc::clone(&site.cluster));
    for name in ["booking", "workflow_execution"] {
        let copy = doc! { "$out": { "db": young.database.name(), "coll": name } };
        wait(site.collection(name).aggregate([copy])).unwrap();
    }
    datacenter.add_history(180_000);
    for site in [&young, site] {
        site.watchdog("doctor --create-indexes").exits(0);
        site.watchdog(INFRA_SCAN).exits(0);
    }
    let [indexed, aged] = medians(ROUNDS, [&|| idle_scan(&young, 4500), &|| idle_scan(site, 4500)]);
    results.figures(
        "Ten times the history, with indexes",
        &[
            ("120,000 records", indexed, "s"),
            ("1,200,000 records", aged, "s"),
            ("ratio", aged / indexed, "×"),
        ],
    );
}

fn idle_scan(site: &Site, live: usize) -> f64 {
    let (seconds, report) = timed(site.command(INFRA_SCAN));
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!((&report["live_groups"], &report["groups"]), (&json!(live), &json!([])));
    seconds
}

/// Leaves the site with 4,500 namespaces.
fn teardown(datacenter: &Datacenter, results: &mut Results) {
    let site = &datacenter.site;
    let due: Vec<_> = datacenter.live.iter().step_by(10).cloned().collect();
    datacenter.finish(&due);
    site.watchdog(INFRA_SCAN).exits(0);
    datacenter.collect(&due);
    let round = |command: Command| {
        datacenter.add_namespaces(&due, true);
        wait(site.collection("oc_watchdog_journal").delete_many(doc! {})).unwrap();
        let (seconds, _) = timed(command);
        datacenter.collect(&due);
        seconds
    };
    let watchdog = || {
        let seconds = round(site.command("scan --apply"));
        assert_eq!(
            site.find("oc_watchdog_journal", doc! { "outcome": "accepted" }).len(),
            due.len()
        );
        seconds
    };
    let kubectl = || {
        let mut kubectl = site.cluster.kubectl();
        kubectl.args(["delete", "namespace", "--selector=due=true", "--wait=false"]);
        round(kubectl)
    };
    let [ours, kubectl, custodian] =
        medians(ROUNDS, [&watchdog, &kubectl, &|| round(custodian(site))]);
    results.contest(
        "Tearing down 500 of them",
        &[("oc-watchdog", ours), ("kubectl delete", kubectl), ("c7n-kube", custodian)],
    );
}

fn custodian(site: &Site) -> Command {
    let directory = scratch("custodian");
    let due = json!({ "type": "value", "key": "metadata.labels.due", "value": "true" });
    let policy = json!({ "name": "due", "resource": "k8s.namespace", "filters": [due], "actions": ["delete"] });
    std::fs::write(directory.join("policy.json"), json!({ "policies": [policy] }).to_string())
        .unwrap();
    let mut custodian = command(tools::from_pypi(&CUSTODIAN, "custodian"));
    custodian.args(["run", "--output-dir=out", "--cache-period=0", "policy.json"]);
    custodian.current_dir(directory).env("KUBECONFIG", &site.cluster.admin_kubeconfig);
    custodian
}

/// The Go watchdogs' pattern: list the namespaces, then look up one execution for each. It runs once.
fn baseline(site: &Site) -> f64 {
    eprintln!("Running the baseline, which takes about a minute");
    let (started, executions) = (Instant::now(), site.collection("workflow_execution"));
    let namespaces = site.cluster.list("/api/v1/namespaces");
    let names = namespaces.iter().filter_map(|namespace| namespace["metadata"]["name"].as_str());
    let found =
        names.filter_map(|name| wait(executions.find_one(doc! { "executions_id": name })).unwrap());
    assert_eq!(
        found.filter(|execution| execution.get("state") == Some(&State::Started.into())).count(),
        5000
    );
    started.elapsed().as_secs_f64()
}

/// The commands that one idle scan sends and the documents that it gets, by MongoDB's profiler.
fn mongo_traffic(site: &Site) -> (usize, usize) {
    let profile = |level: i32| wait(site.database.run_command(doc! { "profile": level })).unwrap();
    // The default size would not hold the queries' lists of ids.
    wait(site.database.create_collection("system.profile").capped(true).size(64 << 20)).unwrap();
    profile(2);
    idle_scan(site, 5000);
    profile(0);
    let commands = site.find("system.profile", doc! { "appName": "oc-watchdog" });
    (
        commands.len(),
        commands.iter().map(|command| command.get_i32("nreturned").unwrap_or(0) as usize).sum(),
    )
}
