//! What a scan costs as a site grows: in backlog and in history.

use sandbox::State::{Draft, Scheduled, Success};
use sandbox::{Site, Watchdog, in_parallel};
use serde_json::json;

use crate::datacenter::{BOOKINGS, Datacenter, EXECUTIONS};
use crate::measure::{ROUNDS, idle_scan, medians, peak_memory};
use crate::results::{Results, Target};

const DAY: i64 = 24 * 60;

pub fn backlog(results: &mut Results) {
    eprintln!("Building a site of 100,000 overdue bookings");
    let datacenter = Datacenter::empty();
    let site = &datacenter.site;
    let draft = site.run().booking_document(Draft, -90 * DAY);
    datacenter.add_records(&datacenter.groups(100_000), BOOKINGS, [draft]);
    datacenter.add_indexes();
    results.figures("100,000 overdue bookings, and 20 no-shows of today", &[]);
    memory(results, site, "bookings", 64.0, &|measure| {
        let no_shows = in_parallel(&[(); 20], |()| site.run().booking(Scheduled).namespace());
        let peak = measure();
        datacenter.collect(&no_shows);
        peak
    });
}

pub fn history(results: &mut Results) {
    of_live_groups(results);
    of_other_groups(results);
}

fn of_live_groups(results: &mut Results) {
    eprintln!("Building a site of 100 live groups with 300,000 closed records");
    let datacenter = Datacenter::empty();
    let (site, live) = (&datacenter.site, datacenter.add_live(100));
    let (model, starts) = (site.run(), || (1..=500).map(|day| -day * DAY));
    let steps = starts().flat_map(|start| [start; 5]);
    datacenter.add_records(
        &live,
        EXECUTIONS,
        starts().map(|start| model.execution_document(Success, start)),
    );
    datacenter.add_records(
        &live,
        BOOKINGS,
        steps.map(|start| model.booking_document(Success, start)),
    );
    datacenter.add_namespaces(&live, false);
    datacenter.add_indexes();
    let [seconds] = medians(3, [&|| idle(site, "bookings", live.len())]);
    results
        .figures("100 live groups with 300,000 closed records", &[("bookings scan", seconds, "s")]);
    memory(results, site, "bookings", 64.0, &|measure| measure());
}

/// Scans a copy of the database as it stands, turn about with the original once that has grown.
fn of_other_groups(results: &mut Results) {
    let (aged, live) = Datacenter::large();
    let young = aged.copy();
    eprintln!("Writing 1,080,000 more records");
    aged.add_history(180_000);
    young.add_indexes();
    aged.add_indexes();
    let scan = |datacenter: &Datacenter| idle(&datacenter.site, "infra", live.len());
    let [before, after] = medians(ROUNDS, [&|| scan(&young), &|| scan(&aged)]);
    results.figures(
        "Ten times the history of other groups, with indexes",
        &[
            ("infra scan, 120,000 records", before, "s"),
            ("infra scan, 1,200,000 records", after, "s"),
            ("ratio", after / before, "×"),
        ],
    );
}

fn idle(site: &Site, which: &str, live: usize) -> f64 {
    idle_scan(&Watchdog::binary(), site, which, live)
}

/// Prepares the site, takes the measurement that it is given, and checks the result.
type Round<'a> = &'a dyn Fn(&dyn Fn() -> f64) -> f64;

/// Listing MinIO's accounts takes 64 MiB for Argon2 on any site, so the peak is also given without.
fn memory(results: &mut Results, site: &Site, which: &str, limit: f64, round: Round) {
    let measure = || peak_memory(site.command(&format!("scan --apply --only {which}")));
    for (parents, note) in [(json!([]), ", no account sweep"), (json!([site.storage().parent]), "")]
    {
        site.set("minio.main.account_parents", parents);
        let name = format!("peak of the {which} scan{note}");
        results.target(&name, round(&measure), "MiB", Target::AtMost(limit));
    }
}
