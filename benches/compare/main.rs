//! The release binary against the tools that a user would pick instead, on one site in one run.
//! Every contestant's result is checked. `docs/performance.md` has the figures and the method.
//!
//! `cargo bench --bench compare [-- PART…]`. `BENCH_BINARY` names another binary to measure, and
//! `BENCH_EARLIER_BINARY` one that takes turns with it in the scans. `BENCH_SHRINK=10` divides the
//! sites of `teardown` and `scale` by ten, to try the harness quickly.

mod accounts;
mod baseline;
mod buckets;
mod datacenter;
mod growth;
mod measure;
mod quarter;
mod realistic;
mod results;
mod scale;
mod scans;
mod stencil;
mod stored;

use std::process::ExitCode;

use datacenter::Datacenter;
use results::Results;

type Part = (&'static str, fn(&mut Results));

const USUAL: [Part; 10] = [
    ("teardown", realistic::teardown),
    ("waiting", realistic::waiting),
    ("scans", scans::run),
    ("backlog", growth::backlog),
    ("history", growth::history),
    ("scale", scale::run),
    ("stored", stored::run),
    ("quarter", quarter::run),
    ("buckets", buckets::run),
    ("accounts", accounts::run),
];
const ONLY_BY_NAME: [Part; 2] = [("baseline", baseline::run), ("site", keep_the_site_up)];

fn main() -> ExitCode {
    let known = || USUAL.into_iter().chain(ONLY_BY_NAME);
    let names = std::env::args().skip(1).filter(|word| word != "--bench");
    let wanted: Option<Vec<_>> = names.map(|name| known().find(|part| part.0 == name)).collect();
    let Some(wanted) = wanted else {
        eprintln!("The parts are: {}", Vec::from_iter(known().map(|part| part.0)).join(" "));
        return ExitCode::from(2);
    };
    sandbox::use_untuned_servers();
    let mut results = Results::default();
    for (_, run) in if wanted.is_empty() { USUAL.into() } else { wanted } {
        run(&mut results);
    }
    let chart = concat!(env!("CARGO_TARGET_TMPDIR"), "/performance.svg");
    std::fs::write(chart, results.chart()).expect("the target directory is writable");
    println!("\nThe chart is in {chart}");
    ExitCode::SUCCESS
}

/// A site to profile on.
fn keep_the_site_up(_: &mut Results) {
    let (datacenter, _) = Datacenter::large();
    println!("Until Ctrl-C: OC_WATCHDOG_CONFIG={}", datacenter.site.settings_file().display());
    loop {
        std::thread::park();
    }
}
