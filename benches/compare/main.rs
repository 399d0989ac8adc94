//! The release binary against the tools that a user would pick instead, on one site in one run.
//! Every contestant's result is checked. `docs/performance.md` has the figures and the method.
//!
//! `cargo bench --bench compare [-- scans buckets accounts]`, or `-- site` for a site to profile on.

mod accounts;
mod buckets;
mod datacenter;
mod measure;
mod results;
mod scans;

use results::Results;

fn main() {
    let mut wanted: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    if wanted.is_empty() {
        wanted = ["scans", "buckets", "accounts"].map(String::from).into();
    }
    let mut results = Results::default();
    for part in wanted {
        match part.as_str() {
            "scans" => scans::run(&mut results),
            "buckets" => buckets::run(&mut results),
            "accounts" => accounts::run(&mut results),
            "site" => keep_the_site_up(),
            other => panic!("{other} is not one of scans, buckets, accounts and site"),
        }
    }
    let chart = concat!(env!("CARGO_TARGET_TMPDIR"), "/performance.svg");
    std::fs::write(chart, results.chart()).expect("the target directory is writable");
    println!("\nThe chart is in {chart}");
}

fn keep_the_site_up() -> ! {
    let datacenter = datacenter::Datacenter::build();
    datacenter.add_namespaces(&datacenter.live, false);
    println!("Until Ctrl-C: OC_WATCHDOG_CONFIG={}", datacenter.site.settings_file().display());
    loop {
        std::thread::park();
    }
}
