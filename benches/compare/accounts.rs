//! The daemon on the large site, where 500 of the live groups have a bucket and an account.

use std::time::{Duration, Instant};

use sandbox::{Watchdog, eventually, in_parallel};

use crate::datacenter::Datacenter;
use crate::results::Results;

pub fn run(results: &mut Results) {
    let (Datacenter { site }, live) = Datacenter::large();
    eprintln!("Creating 500 service accounts");
    let hosted = in_parallel(&live[..500], |run| run.clone().bucket().account());
    let due = site.run().finished().namespace();
    let proxy = site.proxy_storage();
    site.set("schedule.bookings", "*/10 * * * * *");
    site.set("schedule.infra", "*/10 * * * * *");

    let started = Instant::now();
    let daemon = Watchdog::start(site.command("run"));
    eventually("the namespace is deleted", || !due.is_intact());
    let until_deleted = started.elapsed().as_secs_f64();
    let infra_scan = || daemon.get("/status").json()["scans"][1]["last"]["seconds"].as_f64();
    while infra_scan().is_none() {
        std::thread::sleep(Duration::from_secs(1));
    }
    let first = started.elapsed().as_secs_f64();
    daemon.until_scanned(6);
    let is_idle = || !daemon.get("/status").text().contains(r#""running":true"#);
    eventually("it is between scans", is_idle);
    let memory = |field| daemon.process.mebibytes(field).unwrap();
    results.figures(
        "The daemon with 5,000 live groups and 500 service accounts",
        &[
            ("from start-up to a due namespace's delete", until_deleted, "s"),
            ("until every policy has been read", first, "s"),
            ("seventh infra scan", infra_scan().unwrap(), "s"),
            ("policies read in all seven", proxy.count("GET", "info-service-account") as f64, ""),
            ("peak memory", memory("VmHWM"), "MiB"),
            ("memory between scans", memory("VmRSS"), "MiB"),
        ],
    );
    daemon.stop().exits(0);
    hosted.iter().for_each(sandbox::Run::assert_intact);
}
