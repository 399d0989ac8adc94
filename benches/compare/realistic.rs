//! The main site, as a busy peer has it: every run has pods, a claim, a volume, a Target with its
//! Secret, and a node, and a MinIO server holds the buckets of some.

use std::path::Path;

use sandbox::{Run, Watchdog, in_parallel};
use serde_json::json;

use crate::datacenter::{Datacenter, ids};
use crate::measure::{ROUNDS, idle_scan, medians, peak_memory, race, scan, shrunk, timed};
use crate::results::Results;
use crate::stencil;

const LIVE: usize = 600;
const DUE: usize = 200;
const LIVE_BUCKETS: usize = 200;
/// In minutes. The runs' booked time and then the longest default retention have passed by then.
const LATER: i64 = 8 * 24 * 60;
const PEERS: &str = "kubectl delete, then mc rb";

/// In each round a scan stores the deadlines, MongoDB's clock moves past them with no gap in
/// watching, and the next scan is timed.
pub fn teardown(results: &mut Results) {
    let [live, due, live_buckets] = [LIVE, DUE, LIVE_BUCKETS].map(shrunk);
    let title = format!("Tearing down {due} of {} realistic runs", live + due);
    eprintln!("Building a site of {} runs", live + due);
    let datacenter = Datacenter::empty().with_default_waits();
    let (live, due) = (datacenter.add_live_at(live, LATER), datacenter.add_live(due));
    let (site, minio) = (&datacenter.site, &datacenter.site.storage().server);
    datacenter.add_workloads(&live, |_| ());
    datacenter.add_buckets(&live[..live_buckets]);
    datacenter.finish(&due);
    datacenter.add_indexes();
    let clock = site.shift_time();

    let round = |tear_down: &dyn Fn() -> f64| {
        datacenter.add_workloads(&due, end_and_label);
        in_parallel(&due, |run| run.clone().bucket().object_named("result"));
        let seconds = tear_down();
        let targets = site.cluster.list("/apis/multicluster.admiralty.io/v1alpha1/targets");
        assert_eq!(targets.len(), live.len());
        assert_eq!(datacenter.buckets(), live_buckets);
        assert!(!in_parallel(&due, |run| minio.has_bucket(&run.id)).contains(&true));
        datacenter.collect(&due);
        stencil::remove_all(&site.cluster, &ids(&due));
        datacenter.forget();
        seconds
    };
    let peers = || {
        let (mut kubectl, mut mc) = (site.cluster.kubectl(), minio.mc_command());
        kubectl.args(["delete", "targets,ns", "-A", "--selector=due=true", "--wait=false"]);
        mc.args(["rb", "--force"]).args(due.iter().map(|run| format!("s/{}", run.id)));
        timed(kubectl).0 + timed(mc).0
    };
    let watchdog = |binary: &Path| {
        clock.set(0);
        idle_scan(binary, site, "infra", live.len());
        clock.set(LATER);
        timed(scan(binary, site, "")).0
    };
    let seconds = race(|binary| round(&|| watchdog(binary)), &[(PEERS, &|| round(&peers))]);
    results.contest(&title, &seconds);
    results.lead(&seconds, PEERS, 1.0);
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
    live.add_buckets(&runs[..LIVE_BUCKETS]);
    let waiting = live.copy().with_default_waits();
    waiting.finish(&runs);
    [&live, &waiting].iter().for_each(|datacenter| datacenter.add_indexes());
    waiting.site.watchdog("scan --apply").exits(0);

    let sites = [("live", &live.site, LIVE), ("waiting", &waiting.site, 0)];
    for which in ["bookings", "infra"] {
        let time = |(_, site, live)| move || idle_scan(&Watchdog::binary(), site, which, live);
        let [of_live, of_waiting] = medians(ROUNDS, [&time(sites[0]), &time(sites[1])]);
        let peak =
            peak_memory(scan(&Watchdog::binary(), &waiting.site, &format!("--only {which}")));
        results.figures(
            &format!("The {which} scan of 600 realistic runs"),
            &[("live", of_live, "s"), ("waiting", of_waiting, "s"), ("peak, waiting", peak, "MiB")],
        );
    }
    live.collect(&[]);
}
