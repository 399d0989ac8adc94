//! The main site, as a busy peer has it: every run has pods, a claim, a volume, a Target with its
//! Secret, and a node, and a MinIO server holds the buckets of some.

use std::path::Path;
use std::process::Command;

use sandbox::{Run, Watchdog};
use serde_json::json;

use crate::datacenter::{Datacenter, ids};
use crate::measure::{ROUNDS, binaries, idle_scan, medians, peak_memory, race, scan, timed};
use crate::results::{Results, Target};
use crate::stencil;

const LIVE: usize = 600;
const DUE: usize = 200;
const BYTES_FOR_EACH: [(&str, f64); 2] = [("bookings", 250.0), ("infra", 800.0)];

pub fn teardown(results: &mut Results) {
    eprintln!("Building a site of {} runs", LIVE + DUE);
    let datacenter = Datacenter::empty();
    let (site, live, due) = (&datacenter.site, datacenter.add_live(LIVE), datacenter.add_live(DUE));
    datacenter.add_workloads(&live, |_| ());
    datacenter.add_buckets(&live[..200]);
    datacenter.finish(&due);
    datacenter.add_indexes();

    let round = |command: Command| {
        datacenter.add_workloads(&due, end_and_label);
        let (seconds, _) = timed(command);
        let targets = site.cluster.list("/apis/multicluster.admiralty.io/v1alpha1/targets");
        assert_eq!(targets.len(), LIVE);
        datacenter.collect(&due);
        stencil::remove_all(&site.cluster, &ids(&due));
        datacenter.forget();
        seconds
    };
    let kubectl = || {
        let mut kubectl = site.cluster.kubectl();
        kubectl.args(["delete", "targets,ns", "-A", "--selector=due=true", "--wait=false"]);
        round(kubectl)
    };
    let watchdog = |binary: &Path| round(scan(binary, site, ""));
    let seconds = race(watchdog, &[("kubectl delete", &kubectl)]);
    results.contest("Tearing down 200 of 800 realistic runs", &seconds);
    results.lead(&seconds, "kubectl delete", 1.0);

    // The API server's own count, since a proxy would slow the scan and so add to its reads.
    for (name, binary) in binaries() {
        let [reads] = medians(
            ROUNDS,
            [&|| {
                datacenter.add_workloads(&due, end_and_label);
                let before = datacenter.reads_served();
                timed(scan(&binary, site, ""));
                let reads = datacenter.reads_served() - before;
                stencil::remove_all(&site.cluster, &ids(&due));
                datacenter.forget();
                reads / DUE as f64
            }],
        );
        results.target(
            &format!("reads for each group, {name}"),
            reads,
            "reads",
            Target::AtMost(2.0),
        );
    }
}

/// The label `due` hands kubectl the answer.
fn end_and_label(run: Run) {
    run.end_pod();
    let label = json!({ "labels": { "due": "true" } });
    run.metadata("namespace", label.clone()).metadata("target", label);
}

/// Two databases for one cluster: in one the runs are live, and in the other they wait.
pub fn waiting(results: &mut Results) {
    eprintln!("Building a site of {LIVE} runs, live and waiting");
    let live = Datacenter::empty();
    let runs = live.add_live(LIVE);
    live.add_workloads(&runs, |run| run.end_pod());
    live.add_buckets(&runs[..200]);
    let waiting = live.copy().with_default_waits();
    waiting.finish(&runs);
    [&live, &waiting].iter().for_each(|datacenter| datacenter.add_indexes());
    waiting.site.watchdog("scan --apply").exits(0);

    let sites = [("live", &live.site, LIVE), ("waiting", &waiting.site, 0)];
    for (which, _) in BYTES_FOR_EACH {
        let time = |(_, site, live)| move || idle_scan(&Watchdog::binary(), site, which, live);
        let [of_live, of_waiting] = medians(ROUNDS, [&time(sites[0]), &time(sites[1])]);
        let peak =
            peak_memory(scan(&Watchdog::binary(), &waiting.site, &format!("--only {which}")));
        results.figures(
            &format!("The {which} scan of 600 realistic runs"),
            &[("live", of_live, "s"), ("waiting", of_waiting, "s"), ("peak, waiting", peak, "MiB")],
        );
        if which == "bookings" {
            results.target("waiting beside live", of_waiting / of_live, "×", Target::AtMost(2.0));
        }
    }

    results.figures("Bytes from Kubernetes for each run, on the wire", &[]);
    for (state, site, live) in sites {
        let meter = site.meter_cluster();
        for (which, limit) in BYTES_FOR_EACH {
            let bytes = meter.bytes_of(|| {
                idle_scan(&Watchdog::binary(), site, which, live);
            });
            let each = bytes as f64 / LIVE as f64;
            results.target(&format!("{which} scan, {state}"), each, "", Target::AtMost(limit));
        }
    }
    live.collect(&[]);
}
