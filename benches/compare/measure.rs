//! Time and memory of whole commands.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use sandbox::{Site, Watchdog, command, output_of};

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

/// The size of a site, divided by `BENCH_SHRINK`.
pub fn shrunk(count: usize) -> usize {
    let divisor = std::env::var("BENCH_SHRINK").map_or(Ok(1), |divisor| divisor.parse());
    count / divisor.expect("BENCH_SHRINK is a whole number")
}

/// That binary with the site's settings.
pub fn command_of(binary: &Path, site: &Site, arguments: &str) -> Command {
    let mut command = command(binary);
    command.args(site.command(arguments).get_args());
    command
}

pub fn scan(binary: &Path, site: &Site, flags: &str) -> Command {
    command_of(binary, site, &format!("scan --apply {flags}"))
}

/// Times a scan that has to find so many live groups, and nothing to do.
pub fn idle_scan(binary: &Path, site: &Site, which: &str, live: usize) -> f64 {
    let (seconds, report) = timed(scan(binary, site, &format!("--only {which} --output json")));
    assert_idle(&report, live);
    seconds
}

pub fn assert_idle(report: &str, live: usize) {
    #[derive(serde::Deserialize)]
    struct Report {
        live_groups: usize,
        totals: BTreeMap<String, usize>,
    }
    let Report { live_groups, totals } = serde_json::from_str(report).unwrap();
    assert_eq!(live_groups, live);
    assert!(totals.iter().all(|(status, count)| status == "kept" || *count == 0), "{totals:?}");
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

pub fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

pub struct Watched {
    pub seconds: f64,
    /// The peak resident size, in MiB.
    pub peak: f64,
    pub output: String,
}

/// Runs a command that has to succeed, and looks at its memory every millisecond.
pub fn watched(command: Command) -> Watched {
    let started = Instant::now();
    let (watchdog, mut peak) = (Watchdog::start(command), 0.0);
    while let Some(so_far) = watchdog.process.mebibytes("VmHWM") {
        peak = so_far;
        std::thread::sleep(Duration::from_millis(1));
    }
    let seconds = started.elapsed().as_secs_f64();
    Watched { seconds, peak, output: watchdog.finish().exits(0).stdout }
}

pub fn peak_memory(command: Command) -> f64 {
    watched(command).peak
}
