//! Scans of 5,000 namespaces beside the peers: with nothing to do, and with 500 to tear down.

use std::path::Path;
use std::process::Command;

use mongodb::bson::doc;
use sandbox::{Run, Site, command, scratch, tools, wait};
use serde_json::json;

use crate::datacenter::{Datacenter, JOURNAL, ids};
use crate::measure::{idle_scan, race, scan, timed};
use crate::results::Results;
use crate::stencil;

const CUSTODIAN: [&str; 1] = ["c7n-kube==0.2.52"];

pub fn run(results: &mut Results) {
    let (datacenter, live) = Datacenter::large();
    let (site, (due, rest)) = (&datacenter.site, live.split_at(500));
    datacenter.add_buckets(&rest[..200]);
    let peer = || timed(custodian(site)).0;
    let idle = race(|binary| idle_scan(binary, site, "infra", 5000), &[("c7n-kube", &peer)]);
    datacenter.collect(&[]);
    results.contest("Infra scan of 5,000 namespaces with nothing to do", &idle);
    datacenter.finish(due);
    stencil::remove_namespaces(&site.cluster, &ids(due));
    teardown(
        "Tearing down 500 of 5,000 empty namespaces, without indexes",
        &datacenter,
        due,
        results,
    );
    datacenter.add_indexes();
    teardown("The same with indexes", &datacenter, due, results);
}

fn teardown(title: &str, datacenter: &Datacenter, due: &[Run], results: &mut Results) {
    let site = &datacenter.site;
    let round = |command: Command| {
        datacenter.add_namespaces(due, true);
        let (seconds, _) = timed(command);
        datacenter.collect(due);
        seconds
    };
    let watchdog = |binary: &Path| {
        let seconds = round(scan(binary, site, ""));
        let accepted =
            wait(site.collection(JOURNAL).count_documents(doc! { "outcome": "accepted" }));
        assert_eq!(accepted.unwrap(), due.len() as u64);
        datacenter.forget();
        seconds
    };
    let kubectl = || {
        let mut kubectl = site.cluster.kubectl();
        kubectl.args(["delete", "namespace", "--selector=due=true", "--wait=false"]);
        round(kubectl)
    };
    let seconds =
        race(watchdog, &[("kubectl delete", &kubectl), ("c7n-kube", &|| round(custodian(site)))]);
    results.contest(title, &seconds);
    results.lead(&seconds, "kubectl delete", 1.5);
    results.lead(&seconds, "c7n-kube", 5.0);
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
