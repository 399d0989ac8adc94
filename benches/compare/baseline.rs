//! The Go watchdogs' pattern: list the namespaces, then look up one execution for each.

use std::time::Instant;

use mongodb::bson::doc;
use sandbox::{State, Watchdog, wait};

use crate::datacenter::{Datacenter, EXECUTIONS};
use crate::measure::{ROUNDS, idle_scan, medians};
use crate::results::Results;

pub fn run(results: &mut Results) {
    let (Datacenter { site }, live) = Datacenter::large();
    let [ours] = medians(ROUNDS, [&|| idle_scan(&Watchdog::binary(), &site, "infra", live.len())]);

    eprintln!("Running the baseline once, which takes about a minute");
    let (started, executions) = (Instant::now(), site.collection(EXECUTIONS));
    let namespaces = site.cluster.list("/api/v1/namespaces");
    let names = namespaces.iter().filter_map(|namespace| namespace["metadata"]["name"].as_str());
    let found =
        names.filter_map(|name| wait(executions.find_one(doc! { "executions_id": name })).unwrap());
    let running = found.filter(|execution| execution.get("state") == Some(&State::Started.into()));
    assert_eq!(running.count(), live.len());
    results.contest(
        "The idle infra scan beside the baseline",
        &[("oc-watchdog", ours), ("one query per namespace", started.elapsed().as_secs_f64())],
    );
}
