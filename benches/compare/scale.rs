//! Sites of 5,000 and 50,000 runs, four in five of them waiting: the scans, the daemon and its page.
//! Each site is built once, on servers of its own, so that all measurements can take turns.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use sandbox::{Call, Client, Proxy, Run, Site, Watchdog};

use crate::datacenter::Datacenter;
use crate::measure::{ROUNDS, assert_idle, binaries, command_of, median, shrunk, timed, watched};
use crate::results::{Results, Target};

const SMALL: usize = 5000;
const LARGE: usize = 50_000;
/// Each scan, and how many times the earlier binary's time it may take on the small site.
const SCANS: [(&str, f64); 2] = [("bookings", 1.25), ("infra", 1.5)];
const DAEMON_SCANS: usize = 3;
const RUNS_PER_NAME: usize = 5;
const LONGEST_SCAN: Duration = Duration::from_mins(10);

/// A binary with a database of its own, since two versions do not store the same documents.
struct Installation {
    name: &'static str,
    binary: PathBuf,
    site: Site,
    live: usize,
}

pub fn run(results: &mut Results) {
    let (small, _) = build(shrunk(SMALL));
    let (large, named) = build(shrunk(LARGE));
    for (which, limit) in SCANS {
        scans(results, which, limit, &small, &large);
    }
    drop(small);
    daemon_memory(results, &large);
    pages(results, &large, &named);
}

/// The workflow that a round searches for. Each round has its own, so that no cache can answer.
fn workflow(round: usize) -> String {
    format!("needle-{round}")
}

/// Returns the binaries in their steady state, and for each round one run of its workflow.
fn build(count: usize) -> (Vec<Installation>, Vec<Run>) {
    eprintln!("Building a site of {count} runs, four in five of them waiting");
    let datacenter = Datacenter::empty();
    let runs = datacenter.add_live(count);
    let (live, waiting) = runs.split_at(count / 5);
    datacenter.add_namespaces(&runs, false);
    datacenter.finish(waiting);
    datacenter.add_indexes();
    let name = |(round, runs): (usize, &[Run])| {
        runs.iter().for_each(|run| drop(run.clone().described(&workflow(round), "ada")));
        runs[0].clone()
    };
    let named = waiting.chunks(RUNS_PER_NAME).take(ROUNDS).enumerate().map(name).collect();

    let copies = Vec::from_iter(binaries().iter().skip(1).map(|_| datacenter.copy()));
    copies.iter().for_each(Datacenter::add_indexes);
    let install = |((name, binary), datacenter): (_, Datacenter)| {
        let site = datacenter.site.clone().with_default_waits();
        let installation = Installation { name, binary, site, live: live.len() };
        timed(installation.command("scan --apply"));
        datacenter.flush();
        installation
    };
    let datacenters = [datacenter].into_iter().chain(copies);
    (binaries().into_iter().zip(datacenters).map(install).collect(), named)
}

impl Installation {
    fn command(&self, arguments: &str) -> Command {
        command_of(&self.binary, &self.site, arguments)
    }

    /// The time and the peak memory of a scan that has nothing to do.
    fn idle_scan(&self, which: &str) -> [f64; 2] {
        let scan = watched(self.command(&format!("scan --apply --only {which} --output json")));
        assert_idle(&scan.output, self.live);
        [scan.seconds, scan.peak]
    }

    fn daemon(&self, schedule: &str) -> Watchdog {
        self.site.set("schedule.bookings", schedule);
        self.site.set("schedule.infra", schedule);
        Watchdog::start(self.command("run"))
    }
}

/// Each contestant's median of each figure. `measure` is also given the round's number.
fn in_turn<T, const N: usize>(
    contestants: &[T],
    measure: impl Fn(&T, usize) -> [f64; N],
) -> Vec<[f64; N]> {
    let round = |round| Vec::from_iter(contestants.iter().map(|it| measure(it, round)));
    let rounds = Vec::from_iter((0..ROUNDS).map(round));
    let of = |who: usize, figure: usize| median(rounds.iter().map(|it| it[who][figure]).collect());
    (0..contestants.len()).map(|who| std::array::from_fn(|figure| of(who, figure))).collect()
}

fn scans(
    results: &mut Results,
    which: &str,
    limit: f64,
    small: &[Installation],
    large: &[Installation],
) {
    let all = Vec::from_iter(small.iter().chain(large));
    let figures = in_turn(&all, |installation, _| installation.idle_scan(which));
    let (of_small, of_large) = figures.split_at(small.len());
    let ([small_time, _], [large_time, peak]) = (of_small[0], of_large[0]);
    let show = |count, figures: &[[f64; 2]]| {
        results.figures(&format!("The {which} scan of {count} runs with nothing due"), &[]);
        for (Installation { name, .. }, [seconds, peak]) in small.iter().zip(figures) {
            results.figure(name, *seconds, "s");
            results.figure(&format!("{name}, peak"), *peak, "MiB");
        }
    };

    show(shrunk(SMALL), of_small);
    if let Some([earlier, _]) = of_small.get(1) {
        let ratio = small_time / earlier;
        results.target("time beside the earlier binary's", ratio, "×", Target::AtMost(limit));
    }
    show(shrunk(LARGE), of_large);
    results.target("peak memory", peak, "MiB", Target::AtMost(160.0));
    let growth = large_time / small_time;
    results.target("time beside a tenth of the runs", growth, "×", Target::AtMost(12.0));
}

/// Both scans run all the time and side by side, which is when the daemon needs most.
fn daemon_memory(results: &mut Results, large: &[Installation]) {
    let count = shrunk(LARGE);
    results.figures(&format!("The daemon over {DAEMON_SCANS} infra scans of {count} runs"), &[]);
    let peak = |installation: &Installation| {
        let daemon = installation.daemon("* * * * * *");
        until_scanned(&daemon, DAEMON_SCANS);
        let peak = daemon.process.mebibytes("VmHWM").expect("the daemon runs");
        daemon.stop().exits(0);
        peak
    };
    results.target("peak memory", peak(&large[0]), "MiB", Target::AtMost(256.0));
    for earlier in &large[1..] {
        results.figure(&format!("{}, peak", earlier.name), peak(earlier), "MiB");
    }
}

/// Asks seldom, since each answer takes some of the daemon's time.
fn until_scanned(daemon: &Watchdog, count: usize) {
    let scans =
        |result| daemon.metric(&format!(r#"scans_total{{scan="infra",result="{result}"}}"#));
    let started = Instant::now();
    while scans("success") < count as f64 {
        assert_eq!(scans("failure"), 0.0, "a scan failed");
        assert!(started.elapsed() < LONGEST_SCAN * count as u32, "the scans do not end");
        std::thread::sleep(Duration::from_secs(1));
    }
}

/// A daemon that has scanned once and will not again, so that any further call is a page's.
struct Served<'a> {
    installation: &'a Installation,
    browser: Client,
    proxies: [Proxy; 2],
    _daemon: Watchdog,
}

impl<'a> Served<'a> {
    fn start(installation: &'a Installation) -> Self {
        let site = &installation.site;
        let proxies = [site.proxy_cluster(), site.proxy_storage()];
        let daemon = installation.daemon("0 0 29 2 *");
        until_scanned(&daemon, 1);
        let browser = Client::new(&daemon.url(), None);
        let is_idle = || !browser.get("/status").text().contains(r#""running":true"#);
        daemon.process.until("it is between scans", is_idle);
        Self { installation, browser, proxies, _daemon: daemon }
    }

    /// Every few seconds the daemon asks for one namespace and for MinIO's health, to see that both are up.
    fn calls(&self) -> usize {
        let is_ping = |call: &Call| {
            (call.path.starts_with("/api/v1/namespaces?") && call.path.ends_with("limit=1"))
                || call.path == "/minio/health/cluster"
        };
        self.proxies.iter().flat_map(Proxy::calls).filter(|call| !is_ping(call)).count()
    }

    /// Times a page that has to show the run.
    fn page(&self, path: &str, run: &Run) -> f64 {
        let started = Instant::now();
        let page = self.browser.get(path);
        let seconds = started.elapsed().as_secs_f64();
        assert!(page.status == 200 && page.text().contains(&run.id), "{path}: {}", page.text());
        seconds
    }
}

fn pages(results: &mut Results, large: &[Installation], named: &[Run]) {
    // Before the proxies are in the settings, since they would slow the command.
    let lists = in_turn(large, |installation, round| {
        let (seconds, rows) = timed(installation.command(&format!("list {}", workflow(round))));
        assert_eq!(rows.matches(&workflow(round)).count(), RUNS_PER_NAME, "{rows}");
        [seconds]
    });
    let served = Vec::from_iter(large.iter().map(Served::start));
    let calls_before = Vec::from_iter(served.iter().map(Served::calls));
    let pages = in_turn(&served, |served, round| {
        let run = &named[round];
        [format!("/search?q={}", workflow(round)), format!("/group?id={}", run.id)]
            .map(|path| served.page(&path, run))
    });

    for (index, served) in served.iter().enumerate() {
        let ([list], [search, page]) = (lists[index], pages[index]);
        let calls = (served.calls() - calls_before[index]) as f64;
        results.figures(
            &format!("Finding a run among {}, {}", shrunk(LARGE), served.installation.name),
            &[("list NAME", list, "s"), ("the search", search, "s"), ("a run's page", page, "s")],
        );
        let targets = [
            ("the search beside list NAME", search / list, "×", 1.0),
            ("a run's page beside list NAME", page / list, "×", 1.0),
            ("the pages' calls to Kubernetes and MinIO", calls, "", 0.0),
        ];
        for (name, value, unit, limit) in targets {
            match index {
                0 => results.target(name, value, unit, Target::AtMost(limit)),
                _ => results.figure(name, value, unit),
            }
        }
    }
}
