//! A site as a busy peer has it: every live run has pods, a claim, a volume, a Target and a node,
//! other tenants have the same, and a marker keeps one finished run.

use sandbox::Watchdog;

use crate::datacenter::{Datacenter, ids};
use crate::measure::{binaries, idle_scan, peak_memory, race, scan};
use crate::results::{Results, Target};

const LIVE: usize = 1500;
const TENANTS: usize = 300;

pub fn run(results: &mut Results) {
    eprintln!("Building a site of {LIVE} live runs and {TENANTS} other tenants");
    let datacenter = Datacenter::empty();
    let (site, live) = (&datacenter.site, datacenter.add_live(LIVE));
    datacenter.add_workloads(&ids(&live));
    datacenter.add_buckets(&live[..200]);
    let tenants = Vec::from_iter((0..TENANTS).map(|number| format!("tenant-{number:04}")));
    datacenter.add_workloads(&Vec::from_iter(tenants.iter().map(String::as_str)));
    let kept = site.run().finished().workload().bucket().keep("namespace", "true");
    kept.end_pod();
    datacenter.add_indexes();

    for (which, title) in [
        ("bookings", "Bookings scan of 1,500 runs with all their resources"),
        ("infra", "Infra scan of 1,500 runs with all their resources"),
    ] {
        results.contest(title, &race(|binary| idle_scan(binary, site, which, LIVE), &[]));
    }
    let memory = |which| peak_memory(scan(&Watchdog::binary(), site, &format!("--only {which}")));
    results.figures(
        "Their peak memory",
        &[("bookings scan", memory("bookings"), "MiB"), ("infra scan", memory("infra"), "MiB")],
    );

    let meter = site.meter_cluster();
    results.figures("Bytes from Kubernetes for each live run, on the wire", &[]);
    for (which, limit) in [("bookings", 250.0), ("infra", 800.0)] {
        for (name, binary) in binaries() {
            let bytes = meter.bytes_of(|| {
                idle_scan(&binary, site, which, LIVE);
            });
            let each = bytes as f64 / LIVE as f64;
            results.target(&format!("{which} scan, {name}"), each, "", Target::AtMost(limit));
        }
    }
    kept.assert_intact();
}
