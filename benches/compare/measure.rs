//! Time and memory of whole commands.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use sandbox::{Site, Watchdog, command, output_of};
use serde_json::Value;

pub const EARLIER: &str = "the earlier binary";
pub const ROUNDS: usize = 5;

/// How long a command takes that has to succeed, and what it printed.
pub fn timed(mut command: Command) -> (f64, String) {
    let started = Instant::now();
    let output = output_of(&mut command);
    (started.elapsed().as_secs_f64(), output)
}

/// The binary under test, and then the earlier one if there is one.
pub fn binaries() -> Vec<(&'static str, PathBuf)> {
    let earlier = std::env::var_os("BENCH_EARLIER_BINARY").map(|path| (EARLIER, path.into()));
    [("oc-watchdog", Watchdog::binary())].into_iter().chain(earlier).collect()
}

pub fn scan(binary: &Path, site: &Site, flags: &str) -> Command {
    let mut scan = command(binary);
    scan.args(site.command(&format!("scan --apply {flags}")).get_args());
    scan
}

/// Times a scan that has to find so many live groups, and nothing to do.
pub fn idle_scan(binary: &Path, site: &Site, which: &str, live: usize) -> f64 {
    let (seconds, report) = timed(scan(binary, site, &format!("--only {which} --output json")));
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(report["live_groups"], live);
    let totals = report["totals"].as_object().unwrap();
    assert!(totals.iter().all(|(status, count)| status == "kept" || count == 0), "{totals:?}");
    seconds
}

/// Each contestant's median. They take turns, so that a slow spell of the machine hits all alike.
pub fn medians<const N: usize>(rounds: usize, contestants: [&dyn Fn() -> f64; N]) -> [f64; N] {
    let rounds: Vec<_> = (0..rounds).map(|_| contestants.map(|contestant| contestant())).collect();
    std::array::from_fn(|index| median(rounds.iter().map(|round| round[index]).collect()))
}

/// The medians of each of our binaries at `work` and of the peers, all taking turns.
pub fn race(
    work: impl Fn(&Path) -> f64,
    peers: &[(&'static str, &dyn Fn() -> f64)],
) -> Vec<(&'static str, f64)> {
    let ours = binaries();
    let names = ours.iter().map(|ours| ours.0).chain(peers.iter().map(|peer| peer.0));
    let mut times = Vec::from_iter(names.map(|name| (name, Vec::new())));
    for _ in 0..ROUNDS {
        let playing = peers.iter().map(|(_, peer)| peer());
        let turns = ours.iter().map(|(_, binary)| work(binary)).chain(playing);
        times.iter_mut().zip(turns).for_each(|((_, times), time)| times.push(time));
    }
    times.into_iter().map(|(name, times)| (name, median(times))).collect()
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// The peak resident size in MiB, from a run of its own since watching it takes time.
pub fn peak_memory(command: Command) -> f64 {
    let (watchdog, mut peak) = (Watchdog::start(command), 0.0);
    while let Some(so_far) = watchdog.process.mebibytes("VmHWM") {
        peak = so_far;
        std::thread::sleep(Duration::from_millis(1));
    }
    watchdog.finish().exits(0);
    peak
}
