//! What a quarter's leftovers cost: many retention rules, and journal entries for disks, which never expire.

use mongodb::bson::doc;
use sandbox::Watchdog;
use serde_json::json;

use crate::datacenter::{Datacenter, JOURNAL};
use crate::measure::{ROUNDS, idle_scan, medians, shrunk, watched};
use crate::results::{Results, Target};
use crate::stored::multiply;

const RUNS: usize = 5000;
const RULES: usize = 50;
const DISKS: usize = 100_000;

pub fn run(results: &mut Results) {
    let fresh = Datacenter::empty();
    let (runs, disks) = (fresh.add_live(shrunk(RUNS)), shrunk(DISKS));
    let (live, waiting) = runs.split_at(runs.len() / 5);
    fresh.finish(waiting);
    let aged = fresh.copy();
    add_disks(&aged, disks);
    fresh.add_namespaces(&runs, false);

    let both = [fresh, aged].map(Datacenter::with_default_waits);
    let [fresh, aged] = both.each_ref().map(|datacenter| &datacenter.site);
    for number in 0..RULES {
        let workflow = format!("sweep-{number}-.*");
        for (key, value) in [("creator", ".*-team"), ("workflow", &workflow), ("bucket", "90d")] {
            aged.set(&format!("retention.rules.rule{number}.{key}"), value);
        }
    }
    for datacenter in &both {
        datacenter.add_indexes();
        datacenter.site.watchdog("scan --apply").exits(0);
        datacenter.flush();
    }

    for which in ["bookings", "infra"] {
        let scan = |site| idle_scan(&Watchdog::binary(), site, which, live.len());
        let [without, with] = medians(3 * ROUNDS, [&|| scan(fresh), &|| scan(aged)]);
        results.figures(
            &format!(
                "The {which} scan of {} runs, with {RULES} rules and {disks} disks",
                runs.len()
            ),
            &[("with them", with, "s"), ("without them", without, "s")],
        );
        results.target("ratio", with / without, "×", Target::AtMost(1.1));
    }
    for form in ["table", "json", "csv"] {
        let command = format!("report --disks --output {form}");
        let report = watched(aged.command(&command));
        assert!(report.output.lines().count() > disks, "a disk is missing");
        results.figures(&command, &[("time", report.seconds, "s")]);
        results.target("peak", report.peak, "MiB", Target::AtMost(256.0));
    }
}

/// Has the watchdog delete one Retain volume, and copies its entry for other runs.
fn add_disks(datacenter: &Datacenter, count: usize) {
    let site = &datacenter.site;
    let run = site.run().finished().volume();
    site.watchdog("scan --apply").exits(0);
    // The cluster has no controller that would remove the volume's finalizer.
    let run = run.metadata("volume", json!({ "finalizers": null }));
    site.watchdog("scan --apply").exits(0);
    let model = doc! { "group": &run.id, "resource.kind": "volume", "outcome": "done" };
    let group = doc! { "$concat": ["00000000-0000-4000-8000-", "$n"] };
    let fields = doc! { "_id": { "$concat": ["volume/", "$n"] }, "group": group };
    multiply(site, JOURNAL, &model, &fields, 1..count as i32);
}
